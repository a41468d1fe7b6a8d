/* With wakeup_events = N, every Nth sample must wake the reader, and no other. */
#include <sys/epoll.h>

#include "doctor/bare_event.h"
#include "doctor/check.h"
#include "doctor/workloads.h"

enum {
	BATCH = 16,
	BATCHES = 3, /* they stay below half of the ring, which wakes a reader too */
	PATIENCE_MS = 200,
};

/* The process has faults of its own, so the ring, not the loop, says when a wakeup is due. */
static struct sonde_error *fault_and_listen(struct finding *finding, struct bare_event *event,
					    int epoll, void *page)
{
	for (size_t samples = 0; samples < (size_t)BATCH * BATCHES;) {
		size_t before = samples;

		bare_enable(event);
		page_fault_loop(page, 1);
		bare_disable(event);
		samples += bare_drain(event, PERF_RECORD_SAMPLE);
		if (samples == before)
			return conclude(finding, CHECK_FAILED, "a page fault gave no sample");

		struct epoll_event ready;
		bool is_due = samples / BATCH > before / BATCH;
		int timeout = is_due ? PATIENCE_MS : 0;
		bool woke = TEMP_FAILURE_RETRY(epoll_wait(epoll, &ready, 1, timeout)) > 0;

		if (woke != is_due)
			return conclude(finding, CHECK_FAILED,
					"with wakeup_events=%d, sample %zu gave %s wakeup", BATCH,
					samples, woke ? "a" : "no");
	}
	return conclude(finding, CHECK_OK, "%d samples gave one wakeup and %d none, %d times over",
			BATCH, BATCH - 1, BATCHES);
}

struct sonde_error *check_wakeup_events(struct finding *finding)
{
	AUTO_EVENT struct bare_event event = { page_fault_attr() };
	void *page;

	event.attr.wakeup_events = BATCH;
	TRY(page_new(&page));
	TRY(bare_open(&event, 0));
	TRY(bare_map(&event, 0));

	/* poll would only read a flag; epoll learns of nothing but a real wakeup. */
	AUTO_CLOSE int epoll = epoll_create1(EPOLL_CLOEXEC);

	if (epoll < 0 ||
	    epoll_ctl(epoll, EPOLL_CTL_ADD, event.fd, &(struct epoll_event){ EPOLLIN }))
		return error_errno("cannot use epoll");
	return fault_and_listen(finding, &event, epoll, page);
}
