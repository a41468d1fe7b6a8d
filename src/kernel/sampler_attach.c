/*
 * Opens a sampler's events on its targets, and joins them to rings.
 *
 * A ring belongs to a dummy event. For a CPU's ring that is on our own thread, so it does not hang
 * up when a target exits. Only a ring with an AUX area must belong to the event that fills it.
 */
#include "kernel/diagnose.h"
#include "kernel/pmu_etm.h"
#include "kernel/pmu_rules.h"
#include "kernel/sampler.h"
#include "kernel/syscalls.h"

enum {
	OUR_THREAD = 0,
};

static bool has_flag(const struct sonde_sampler *sampler, uint64_t flag)
{
	return sampler->options.flags & flag;
}

static struct sonde_error *map_aux(const struct sonde_sampler *sampler, struct sampler_ring *ring,
				   size_t count)
{
	size_t size = sampler->options.aux_size;

	if (sampler->overwrites_aux ? ring_map_overwriting_aux(&ring->ring, ring->fd, size)
				    : ring_map_aux(&ring->ring, ring->fd, size))
		return NULL;
	if (errno == ENOMEM && events_use(&sampler->set.events, UNIT_ETM))
		return etm_no_path(ring->cpu);
	return error_wrap(diagnose_map(size, count, errno), "the AUX area");
}

static struct sonde_error *map_ring(struct sonde_sampler *sampler, struct sampler_ring *ring,
				    bool is_backward)
{
	size_t size = sampler->options.ring_size;
	size_t count =
		ring->cpu == ANY_CPU ? sampler->rings.count + 1 : cpus_count(&sampler->online_cpus);

	if (is_backward ? !ring_map_backward(&ring->backward, ring->fd, size)
			: !ring_map(&ring->ring, ring->fd, size))
		return diagnose_map(size, count, errno);
	if (is_backward) {
		TRY_ALLOC(ring_make_copy(&ring->ring, size));
		return NULL;
	}
	if (sampler->options.aux_size && !ring->owns_fd)
		TRY(map_aux(sampler, ring, count));
	return wake_watch(sampler, ring->fd);
}

/* Takes over `fd` if it `owns_fd`, even on failure. */
static struct sonde_error *add_ring(struct sonde_sampler *sampler, struct sampler_ring ring,
				    bool is_backward)
{
	bool has_room = vec_reserve(&sampler->lanes, sampler->rings.count + 1) &&
			vec_reserve(&sampler->rings, 1);
	struct sonde_error *error =
		has_room ? map_ring(sampler, &ring, is_backward) : error_no_memory();

	/* Closing the sampler looks into each of its rings. */
	if (ring.ring.control) {
		sampler->rings.items[sampler->rings.count++] = ring;
	} else {
		ring_unmap(&ring.backward);
		sys_event_close(ring.owns_fd ? ring.fd : -1);
	}
	return error;
}

static struct sonde_error *add_dummy_ring(struct sonde_sampler *sampler, struct place place,
					  bool is_backward)
{
	struct perf_event_attr attr = ring_owner_attr(sampler, is_backward);
	struct descriptor owner;
	struct sonde_error *error = descriptor_open(&attr, place, -1, &owner);

	if (error)
		return error_wrap(error, "cannot make a ring");
	return add_ring(sampler,
			(struct sampler_ring){ .cpu = place.cpu, .fd = owner.fd, .owns_fd = true },
			is_backward);
}

/* Forks and mappings must not be overwritten, so then they get a ring of their own. */
static struct sonde_error *add_rings_for(struct sonde_sampler *sampler, struct place place)
{
	bool overwrites = has_flag(sampler, SONDE_OVERWRITE);

	if (overwrites && has_flag(sampler, TRACKING_FLAGS))
		TRY(add_dummy_ring(sampler, place, false));
	return add_dummy_ring(sampler, place, overwrites);
}

struct sonde_error *sampler_make_cpu_rings(struct sonde_sampler *sampler)
{
	if (has_flag(sampler, SONDE_RING_PER_THREAD) || sampler->options.aux_size)
		return NULL;
	cpus_each(cpu, &sampler->online_cpus)
		TRY(add_rings_for(sampler, (struct place){ OUR_THREAD, cpu }));
	return NULL;
}

/* The last one made, which for a thread's own ring is that thread's. */
static const struct sampler_ring *find_ring(const struct sonde_sampler *sampler, int cpu,
					    bool is_backward)
{
	for (size_t i = sampler->rings.count; i--;) {
		const struct sampler_ring *ring = &sampler->rings.items[i];

		if (ring->cpu == cpu && !!ring->backward.control == is_backward)
			return ring;
	}
	return NULL;
}

static struct sonde_error *join(struct sonde_sampler *sampler, const struct descriptor *descriptor,
				bool is_tracker)
{
	const struct sampler_ring *ring = find_ring(
		sampler, descriptor->cpu, !is_tracker && has_flag(sampler, SONDE_OVERWRITE));
	struct table_slot *slot = table_insert(&sampler->event_by_id, descriptor->id);

	TRY_ALLOC(slot && ring);
	slot->number = descriptor->event;
	if (descriptor->fd != ring->fd &&
	    sys_event_ioctl(descriptor->fd, PERF_EVENT_IOC_SET_OUTPUT, (uintptr_t)ring->fd))
		return error_errno("cannot join an event to its ring");
	if (ring->watches_writers)
		TRY(wake_watch(sampler, descriptor->fd));
	return signals_connect(sampler, descriptor->fd);
}

static struct sonde_error *open_tracker(struct sonde_sampler *sampler, struct place place)
{
	TRY_ALLOC(vec_reserve(&sampler->trackers, 1));

	struct descriptor *tracker = &sampler->trackers.items[sampler->trackers.count];
	struct sonde_error *error = descriptor_open(&sampler->tracker_attr, place, -1, tracker);

	if (error)
		return error_wrap(error, "cannot follow the target");
	sampler->trackers.count++;
	return join(sampler, tracker, true);
}

/* Each kind of core may have a PMU of its own, and so another event that comes first. */
static bool owns_aux(const struct sonde_sampler *sampler, const struct descriptor *first)
{
	return sampler->options.aux_size &&
	       (first->event == 0 ||
		event_fills_aux(&sampler->set.events.list.items[first->event]));
}

/* For a place whose ring could not be made ahead, and whose events start at `first`. */
static struct sonde_error *make_late_ring(struct sonde_sampler *sampler, struct place place,
					  size_t first)
{
	const struct descriptor *descriptors = sampler->set.descriptors.items;

	if (first < sampler->set.descriptors.count && owns_aux(sampler, &descriptors[first]))
		return add_ring(sampler,
				(struct sampler_ring){ .cpu = place.cpu,
						       .fd = descriptors[first].fd,
						       .watches_writers = true },
				false);
	return add_rings_for(
		sampler, place.cpu == ANY_CPU ? place : (struct place){ OUR_THREAD, place.cpu });
}

static struct sonde_error *open_on_cpu(struct sonde_sampler *sampler, struct place place)
{
	size_t first = sampler->set.descriptors.count;
	bool is_any = place.cpu == ANY_CPU;

	/* Tracking goes on every CPU, as a task may map on one what it runs on another. */
	if (is_any || cpus_has(&sampler->sampled_cpus, place.cpu))
		TRY(event_set_open(&sampler->set, place));
	if (is_any || !find_ring(sampler, place.cpu, has_flag(sampler, SONDE_OVERWRITE)))
		TRY(make_late_ring(sampler, place, first));
	for (size_t i = first; i < sampler->set.descriptors.count; i++)
		TRY(join(sampler, &sampler->set.descriptors.items[i], false));
	return has_flag(sampler, TRACKING_FLAGS) ? open_tracker(sampler, place) : NULL;
}

static struct sonde_error *open_place(void *context, struct place place)
{
	struct sonde_sampler *sampler = context;
	bool needs_task =
		has_flag(sampler, SONDE_RING_PER_THREAD | SONDE_INHERIT | SONDE_TRACK_ON_EXEC) ||
		sampler->options.delivery == SONDE_BY_TRAP;

	if (needs_task && !is_task(place))
		return error_new(EINVAL,
				 "inheriting, waiting for an exec, traps and a thread's own ring "
				 "all need a thread or process as their target");
	sampler->targets_can_end &= is_task(place);
	if (has_flag(sampler, SONDE_RING_PER_THREAD))
		return open_on_cpu(sampler, place);
	cpus_each(cpu, &sampler->online_cpus)
		TRY(open_on_cpu(sampler, (struct place){ place.task, cpu, place.flags }));
	if (has_flag(sampler, SONDE_TRACK_ON_EXEC))
		fork_guard_protect(&sampler->fork_guard, place.task);
	return NULL;
}

static struct sonde_error *attach(struct sonde_sampler *sampler, const struct sonde_target *target)
{
	bool found_late = false;

	TRY(target_open(target, open_place, sampler, &found_late));
	if (found_late && has_flag(sampler, SONDE_INHERIT))
		TRY(twins_expect(&sampler->twins,
				 sampler->rings.count * sampler->set.events.list.count));
	wake_follow_targets(sampler);
	sampler_choose_countdown(sampler);
	return NULL;
}

struct sonde_error *sonde_sampler_attach(struct sonde_sampler *sampler,
					 const struct sonde_target *target)
{
	TRY(sampler_check_ours(sampler));
	pthread_mutex_lock(&sampler->helper.lock);
	drain_lock(sampler);

	struct sonde_error *error = attach(sampler, target);

	drain_unlock(sampler);
	pthread_mutex_unlock(&sampler->helper.lock);
	return error;
}
