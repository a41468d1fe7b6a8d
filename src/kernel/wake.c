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

/* Only the first descriptor whose tasks live is watched, as each would be polled at every wakeup.
 */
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

void wake_acknowledge(struct sonde_sampler *sampler, int fd, uint32_t events)
{
	if (fd == sampler->timer_fd) {
		set_timer(sampler);
	} else if (events & (EPOLLHUP | EPOLLERR)) { /* these never go away */
		epoll_ctl(sampler->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
		wake_follow_targets(sampler);
	}
}

/* What waits in a ring. */
struct survey {
	uint64_t tail, head;
	uint64_t samples;
	uint64_t last_nth;	 /* where the last sample ends whose number is a multiple; or 0 */
	uint64_t last_truncated; /* likewise for the AUX record of an area that ran full */
};

static void count_records(const struct sonde_sampler *sampler, const struct ring *ring,
			  uint32_t phase, struct survey *survey)
{
	enum {
		AUX_FLAGS_AT = 24
	};

	for (uint64_t at = survey->tail; at < survey->head;) {
		const struct perf_event_header *header = ring_at(ring, at);
		const uint64_t *aux_flags = ring_at(ring, at + AUX_FLAGS_AT);

		at += MAX(header->size & ~7U,
			  sizeof *header); /* it may be garbage: see survey_ring */
		if (header->type == PERF_RECORD_AUX && *aux_flags & PERF_AUX_FLAG_TRUNCATED)
			survey->last_truncated = at;
		if (header->type != PERF_RECORD_SAMPLE)
			continue;
		survey->samples++;
		if (++phase == sampler->options.wakeup_samples) {
			survey->last_nth = at;
			phase = 0;
		}
	}
}

/* Another thread may drain meanwhile, and the kernel reuse the space. Then we start again. */
static struct survey survey_ring(const struct sonde_sampler *sampler,
				 const struct sampler_ring *ring)
{
	const struct sonde_sampler_options *options = &sampler->options;
	struct survey survey;
	uint64_t progress;

	do {
		progress = __atomic_load_n(&ring->progress, __ATOMIC_SEQ_CST);
		survey = (struct survey){ .head = ring_head(&ring->ring) };
		survey.tail = survey.head -
			      MIN((uint32_t)(survey.head - (progress >> 32)), ring->ring.size);
		if (options->wakeup_samples || options->stop_after || ring->ring.aux)
			count_records(sampler, &ring->ring, (uint32_t)progress, &survey);
	} while (progress != __atomic_load_n(&ring->progress, __ATOMIC_SEQ_CST));
	return survey;
}

/* The kernel wakes once a mark is passed, not when it is reached. */
static uint64_t marks_passed(uint64_t position, uint64_t step)
{
	return position ? (position - 1) / step : 0;
}

static unsigned ring_reasons(const struct sonde_sampler_options *options,
			     const struct sampler_ring *ring, const struct survey *survey,
			     uint64_t seen)
{
	uint64_t step = options->wakeup_bytes
				?: options->wakeup_samples ? 0
							   : options->ring_size / 2;
	unsigned reasons = 0;

	if (survey->last_nth > seen)
		reasons |= SONDE_WAKE_SAMPLES;
	if (step && marks_passed(survey->head, step) > marks_passed(seen, step))
		reasons |= SONDE_WAKE_BYTES;
	/* The kernel's next prompt is half a ring away, and must still find room. */
	if (!step && survey->head - seen > options->ring_size / 4)
		reasons |= SONDE_WAKE_FILLING;
	if (ring->ring.aux) {
		uint64_t aux_seen = MAX(ring_aux_tail(&ring->ring), ring->aux_signalled_until);

		if (survey->last_truncated > seen ||
		    ring_aux_head(&ring->ring) / options->wakeup_aux_bytes >
			    aux_seen / options->wakeup_aux_bytes)
			reasons |= SONDE_WAKE_AUX;
	}
	return reasons;
}

static void note_signalled(struct sampler_ring *ring, const struct survey *survey,
			   uint64_t aux_head)
{
	ring->signalled_until = survey->head;
	ring->aux_signalled_until = aux_head;
}

unsigned wake_reasons(struct sonde_sampler *sampler, bool only_new)
{
	const struct sonde_sampler_options *options = &sampler->options;
	uint64_t now = options->max_latency_ns ? clock_now(CLOCK_MONOTONIC) : 0;
	bool is_late =
		now && now - MIN(now, load_relaxed(sampler->empty_at)) >= options->max_latency_ns;
	uint64_t samples = 0;
	unsigned reasons = 0;
	bool has_news = false;

	vec_each(ring, &sampler->rings) {
		if (ring->backward.control)
			continue;

		uint64_t aux_head = ring->ring.aux ? ring_aux_head(&ring->ring) : 0;
		struct survey survey = survey_ring(sampler, ring);
		uint64_t seen = MAX(survey.tail, ring->signalled_until);
		unsigned own = ring_reasons(options, ring, &survey, seen);

		if (is_late && survey.head > seen)
			own |= SONDE_WAKE_DEADLINE;
		if (own && only_new)
			note_signalled(ring, &survey, aux_head);
		has_news |= survey.head > seen;
		samples += survey.samples;
		reasons |= own;
	}
	if (!has_news || (is_late && only_new))
		store_relaxed(sampler->empty_at, now);

	/* After the survey, so that a drain in between cannot hide samples from both. */
	uint64_t remaining = load_relaxed(sampler->remaining);

	if (options->stop_after && samples >= remaining && (!only_new || (has_news && remaining)))
		reasons |= SONDE_WAKE_STOPPED;
	if (!only_new && targets_ended(sampler))
		reasons |= SONDE_WAKE_ENDED;
	return reasons;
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
	for (bool is_over = false; !(*reasons = wake_reasons(sampler, false)) && !is_over;) {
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
