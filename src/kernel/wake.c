/*
 * When to wake the caller. The kernel's wakeups merge, can be stolen by any poll, and come at
 * moments that nobody asked for. So they only prompt a look: the reasons are read from the rings.
 */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "kernel/sampler.h"

struct sonde_error *wake_watch(struct sonde_sampler *sampler, int fd)
{
	struct epoll_event event = { EPOLLIN, { .fd = fd } };

	if (epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, fd, &event) && errno != EEXIST)
		return error_errno("cannot watch a descriptor");
	return NULL;
}

static void set_timer(const struct sonde_sampler *sampler)
{
	uint64_t latency = sampler->options.max_latency_ns, now = clock_now(CLOCK_MONOTONIC);
	uint64_t waited = now - MIN(now, load_relaxed(sampler->empty_at));
	struct itimerspec timer = { .it_value = timespec_of(waited < latency ? latency - waited
									     : latency) };

	timerfd_settime(sampler->timer_fd, 0, &timer, NULL);
}

struct sonde_error *wake_init(struct sonde_sampler *sampler)
{
	sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (sampler->epoll_fd < 0)
		return error_errno("cannot watch the rings");
	if (!sampler->options.max_latency_ns)
		return NULL;
	sampler->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (sampler->timer_fd < 0)
		return error_errno("cannot make the deadline's timer");
	sampler->empty_at = clock_now(CLOCK_MONOTONIC);
	set_timer(sampler);
	return wake_watch(sampler, sampler->timer_fd);
}

/* Only the first descriptor that lives is watched, as each would be polled at every wakeup. */
void wake_follow_targets(struct sonde_sampler *sampler)
{
	for (; sampler->targets_can_end && sampler->hung_up < sampler->set.descriptors.count;
	     sampler->hung_up++) {
		struct pollfd state = { sampler->set.descriptors.items[sampler->hung_up].fd };

		if (TEMP_FAILURE_RETRY(poll(&state, 1, 0)) <= 0) {
			sonde_error_free(wake_watch(sampler, state.fd));
			return;
		}
	}
}

static bool targets_ended(const struct sonde_sampler *sampler)
{
	return sampler->hung_up && sampler->hung_up == sampler->set.descriptors.count;
}

/* The thread that made a CPU's ring has exited. Now only the writers tell of its wakeups. */
static void watch_writers(struct sonde_sampler *sampler, struct sampler_ring *ring)
{
	ring->watches_writers = true;
	vec_each(descriptor, &sampler->set.descriptors)
		if (descriptor->cpu == ring->cpu)
			sonde_error_free(wake_watch(sampler, descriptor->fd));
	vec_each(tracker, &sampler->trackers)
		if (tracker->cpu == ring->cpu)
			sonde_error_free(wake_watch(sampler, tracker->fd));
}

void wake_acknowledge(struct sonde_sampler *sampler, int fd, uint32_t events)
{
	if (fd == sampler->timer_fd) {
		set_timer(sampler);
	} else if (events & (EPOLLHUP | EPOLLERR)) { /* these never go away */
		epoll_ctl(sampler->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
		vec_each(ring, &sampler->rings)
			if (ring->fd == fd && ring->cpu != ANY_CPU && !ring->watches_writers)
				watch_writers(sampler, ring);
		wake_follow_targets(sampler);
	}
}

/* What waits in a ring. */
struct survey {
	struct ring_level tail, head;
	uint64_t last_truncated; /* where the last AUX record of a full area ends; or 0 */
};

static void count_records(const struct ring *ring, struct survey *survey)
{
	enum {
		AUX_FLAGS_AT = 24
	};

	for (uint64_t at = survey->tail.bytes; at < survey->head.bytes;) {
		const struct perf_event_header *header = ring_at(ring, at);
		const uint64_t *aux_flags = ring_at(ring, at + AUX_FLAGS_AT);

		/* It may be garbage: see survey_ring. */
		at += MAX(header->size & ~7U, sizeof *header);
		survey->head.samples += header->type == PERF_RECORD_SAMPLE;
		if (header->type == PERF_RECORD_AUX && *aux_flags & PERF_AUX_FLAG_TRUNCATED)
			survey->last_truncated = at;
	}
}

/* The largest number up to `later` whose low 32 bits are these. */
static uint64_t widen(uint32_t low_half, uint64_t later)
{
	return later - (uint32_t)(later - low_half);
}

/* Another thread may drain meanwhile, and the kernel reuse the space. Then we start again. */
static struct survey survey_ring(const struct sampler_ring *ring, bool counts)
{
	struct survey survey;
	uint64_t progress;

	do {
		progress = __atomic_load_n(&ring->progress, __ATOMIC_ACQUIRE);
		survey = (struct survey){ 0 };
		if (ring_keeps_aux(&ring->ring)) {
			survey.tail.aux_bytes = ring_aux_tail(&ring->ring);
			survey.head.aux_bytes = ring_aux_head(&ring->ring);
		}
		survey.head.bytes = ring_head(&ring->ring);
		survey.tail.bytes = widen((uint32_t)(progress >> 32), survey.head.bytes);
		survey.tail.samples = widen((uint32_t)progress, load_relaxed(ring->drained));
		survey.head.samples = survey.tail.samples;
		if (counts && survey.head.bytes - survey.tail.bytes <= ring->ring.size)
			count_records(&ring->ring, &survey);
		/* The records are read before this check. */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} while (progress != load_relaxed(ring->progress));
	return survey;
}

uint64_t wake_count_samples(const struct sonde_sampler *sampler)
{
	uint64_t samples = 0;

	vec_each(ring, &sampler->rings)
		samples += ring->backward.control ? load_relaxed(ring->drained)
						  : survey_ring(ring, true).head.samples;
	return samples;
}

static uint64_t sample_marks(const struct sonde_sampler_options *options, struct ring_level level)
{
	return options->wakeup_samples ? level.samples / options->wakeup_samples : 0;
}

/*
 * The kernel wakes once a mark is passed, not when it is reached. It also moves the mark by a byte
 * at each wakeup for samples. If we did not, its prompts would drift away from our marks.
 */
static uint64_t byte_marks(const struct sonde_sampler_options *options, struct ring_level level)
{
	uint64_t bytes = level.bytes - sample_marks(options, level);

	return bytes ? (bytes - 1) / byte_mark(options) : 0;
}

static uint64_t aux_marks(const struct sonde_sampler_options *options, struct ring_level level)
{
	return options->aux_size ? level.aux_bytes / options->wakeup_aux_bytes : 0;
}

static unsigned ring_reasons(const struct sonde_sampler_options *options,
			     const struct survey *survey, struct ring_level seen)
{
	bool counts_bytes = options->wakeup_bytes || !options->wakeup_samples;
	struct ring_level head = survey->head;
	unsigned reasons = 0;

	if (sample_marks(options, head) > sample_marks(options, seen))
		reasons |= SONDE_WAKE_SAMPLES;
	if (counts_bytes && byte_marks(options, head) > byte_marks(options, seen))
		reasons |= SONDE_WAKE_BYTES;
	/* The kernel's next prompt is half a ring away, and must still find room. */
	if (!counts_bytes && head.bytes - seen.bytes > options->ring_size / 4)
		reasons |= SONDE_WAKE_FILLING;
	if (survey->last_truncated > seen.bytes ||
	    aux_marks(options, head) > aux_marks(options, seen))
		reasons |= SONDE_WAKE_AUX;
	return reasons;
}

/* One look at all the rings. */
struct look {
	uint64_t now; /* 0 without a deadline */
	bool is_late, has_news;
};

static struct look begin_look(const struct sonde_sampler *sampler)
{
	uint64_t latency = sampler->options.max_latency_ns;
	uint64_t now = latency ? clock_now(CLOCK_MONOTONIC) : 0;

	return (struct look){ now,
			      now && now - MIN(now, load_relaxed(sampler->empty_at)) >= latency };
}

/* The reasons in what is neither drained nor signalled. Gives the ring's level in `head`. */
static unsigned look_at(const struct sonde_sampler_options *options, struct look *look,
			const struct sampler_ring *ring, struct ring_level *head)
{
	if (ring->backward.control)
		return 0;

	struct survey survey = survey_ring(ring, options->wakeup_samples || ring->ring.aux);
	struct ring_level seen = { MAX(survey.tail.bytes, ring->signalled.bytes),
				   MAX(survey.tail.samples, ring->signalled.samples),
				   MAX(survey.tail.aux_bytes, ring->signalled.aux_bytes) };
	bool has_news = survey.head.bytes > seen.bytes;

	*head = survey.head;
	look->has_news |= has_news;
	return ring_reasons(options, &survey, seen) |
	       (has_news && look->is_late ? SONDE_WAKE_DEADLINE : 0);
}

static unsigned find_reasons(struct sonde_sampler *sampler)
{
	struct look look = begin_look(sampler);
	struct ring_level head;
	unsigned reasons = targets_ended(sampler) ? SONDE_WAKE_ENDED : 0;

	vec_each(ring, &sampler->rings)
		reasons |= look_at(&sampler->options, &look, ring, &head);
	if (!look.has_news)
		store_relaxed(sampler->empty_at, look.now);
	if (sampler_has_spent(sampler, load_relaxed(sampler->budget_end)))
		reasons |= SONDE_WAKE_STOPPED;
	return reasons;
}

/* Each Nth sample gets a signal, however late we look. All other reasons share one. */
uint64_t wake_take_signals(struct sonde_sampler *sampler)
{
	const struct sonde_sampler_options *options = &sampler->options;
	uint64_t budget_end = load_relaxed(sampler->budget_end), nths = 0;
	/* Before the rings, so that a last sample that is also an Nth is not signalled twice. */
	bool is_due = budget_end != sampler->helper.signalled_budget_end &&
		      sampler_has_spent(sampler, budget_end);
	struct look look = begin_look(sampler);

	if (is_due)
		sampler->helper.signalled_budget_end = budget_end;
	vec_each(ring, &sampler->rings) {
		struct ring_level head = ring->signalled;
		unsigned reasons = look_at(options, &look, ring, &head);
		uint64_t own = sample_marks(options, head) - sample_marks(options, ring->signalled);

		if (reasons || own)
			ring->signalled = head;
		is_due |= reasons != 0;
		nths += own;
	}
	if (!look.has_news || look.is_late)
		store_relaxed(sampler->empty_at, look.now);
	return nths ?: is_due;
}

/* How long epoll_wait may sleep, in whole milliseconds. */
static int time_left(uint64_t deadline)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	return (int)((deadline - MIN(deadline, now) + NS_PER_MS - 1) / NS_PER_MS);
}

struct sonde_error *sonde_sampler_wait(struct sonde_sampler *sampler, int timeout_ms,
				       unsigned *reasons)
{
	uint64_t deadline =
		timeout_ms > 0 ? clock_now(CLOCK_MONOTONIC) + (uint64_t)timeout_ms * NS_PER_MS : 0;
	struct epoll_event ready[16];

	*reasons = 0;
	TRY(sampler_check_ours(sampler));
	if (sampler->options.delivery == SONDE_BY_SIGNAL)
		return error_new(EINVAL, "this sampler wakes by signal, and cannot be waited for");
	for (bool is_over = false; !(*reasons = find_reasons(sampler)) && !is_over;) {
		int timeout = deadline ? time_left(deadline) : timeout_ms;
		int count = epoll_wait(sampler->epoll_fd, ready, ARRAY_SIZE(ready), timeout);

		if (count < 0 && errno != EINTR)
			return error_errno("cannot wait for the rings");
		for (int i = 0; i < count; i++)
			wake_acknowledge(sampler, ready[i].data.fd, ready[i].events);
		is_over = count <= 0 || !timeout;
	}
	return NULL;
}

int sonde_sampler_fd(const struct sonde_sampler *sampler)
{
	return sampler->options.delivery == SONDE_BY_SIGNAL || !*sampler->is_ours
		       ? -1
		       : sampler->epoll_fd;
}
