/* Each fault of the workload must be sampled once, at its one instruction and with its address. */
#include "doctor/page_fault_loop.h"

#include <inttypes.h>

#include "doctor/bare_event.h"
#include "doctor/check.h"
#include "doctor/workloads.h"

enum {
	RING_SIZE = KiB(16),
};

struct watched_page {
	uintptr_t address;
	struct fault_tally *tally;
};

static void tally_fault(void *context, const struct sonde_sample *sample)
{
	const struct watched_page *page = context;
	struct fault_tally *tally = page->tally;

	if (sample->address != page->address)
		return;
	if (!tally->faults++)
		tally->first_pc = sample->ip;
	tally->at_first_pc += sample->ip == tally->first_pc;
}

struct sonde_error *sample_fault_loop(void *page, struct fault_tally *tally)
{
	AUTO_EVENT struct bare_event event = { page_fault_attr() };

	*tally = (struct fault_tally){ 0 };
	TRY(bare_open(&event, 0));
	TRY(bare_map(&event, RING_SIZE));
	bare_enable(&event);
	page_fault_loop(page, LOOP_FAULTS);
	bare_disable(&event);
	return bare_each_sample(&event, tally_fault,
				&(struct watched_page){ (uintptr_t)page, tally });
}

struct sonde_error *check_page_fault_loop(struct finding *finding)
{
	struct fault_tally tally;
	void *page;

	TRY(page_new(&page));
	TRY(sample_fault_loop(page, &tally));
	return conclude(
		finding,
		ok_if(tally.faults == LOOP_FAULTS && tally.at_first_pc == LOOP_FAULTS &&
		      tally.first_pc),
		"%d reads of a dropped page gave %zu faults with its address, %zu of them at "
		"PC %#" PRIx64,
		LOOP_FAULTS, tally.faults, tally.at_first_pc, tally.first_pc);
}
