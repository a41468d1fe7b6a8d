/* No LOST record tells of the samples dropped at the very end. PERF_FORMAT_LOST must. */
#include <inttypes.h>

#include "doctor/bare_event.h"
#include "doctor/check.h"
#include "doctor/workloads.h"

struct sonde_error *check_lost_counts(struct finding *finding)
{
	AUTO_EVENT struct bare_event event = { page_fault_attr(), .since = "6.0" };
	struct counter faults;
	void *page;

	event.attr.read_format = FORMAT_LOST;
	TRY(page_new(&page));
	TRY(bare_open(&event, 0));
	TRY(bare_map(&event, 0));
	bare_enable(&event);
	page_fault_loop(page, event.ring.size / 16); /* a sample takes 24 bytes */
	bare_disable(&event);
	TRY(bare_read(&event, &faults));

	size_t stored = bare_drain(&event, PERF_RECORD_SAMPLE);

	return conclude(finding, ok_if(faults.lost && stored + faults.lost == faults.value),
			"of %" PRIu64 " samples, a full ring held %zu, and %" PRIu64
			" were counted as lost",
			faults.value, stored, faults.lost);
}
