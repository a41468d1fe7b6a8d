/*
 * In a CoreSight trace of page_fault_loop, each fault must be taken at the load, and the thread
 * must go on at that same load. Only user mode is traced, which needs no privilege and no image of
 * the kernel; so a return shows as the address at which the trace begins again.
 */
#include <inttypes.h>
#include <sched.h>

#include "coresight/etm.h"
#include "doctor/check.h"
#include "doctor/page_fault_loop.h"
#include "doctor/precise_event.h"
#include "doctor/workloads.h"
#include "kernel/pmu_etm.h"
#include "kernel/pmu_rules.h"
#include "kernel/tasks.h"
#include "perfdata/auxtrace.h"

enum {
	RING_SIZE = KiB(32),
	AUX_SIZE = KiB(256),
	INSTRUCTION_SIZE = 4,
};

struct tally {
	uint64_t load; /* its PC */
	size_t bytes, faults, entries, returns;
	bool is_in_fault, has_lost_trace;
};

/* The trace is of this very process, but a wrong one may lead anywhere. */
static size_t read_own_code(void *context, uint64_t address, void *bytes, size_t size)
{
	(void)context;
	return thread_read_memory(getpid(), address, bytes, size);
}

static struct sonde_error *on_branch(void *context, const struct etm_branch *branch)
{
	struct tally *tally = context;

	tally->has_lost_trace |= branch->facts.gap == GAP_OVERFLOW;
	if (tally->is_in_fault && branch->to) {
		tally->returns += branch->to == tally->load;
		tally->is_in_fault = false;
	}
	if (branch->facts.exception == EXCEPTION_DATA_FAULT) {
		tally->faults++;
		tally->is_in_fault = branch->from == tally->load;
		tally->entries += tally->is_in_fault;
	}
	return NULL;
}

static struct sonde_error *describe_unit(const struct bare_event *bare, int cpu,
					 struct etm_unit *unit)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	CLEANUP(pmu_close) struct pmu pmu = { .directory = -1 };
	struct etm_registers read;

	TRY(pmu_open_for(&pmus, &bare->attr, &pmu));
	TRY(etm_read_unit(&pmu, &(struct event){ .attr = bare->attr }, cpu, &read));
	*unit = (struct etm_unit){ read.is_ete, read.configuration,  etm_usual_trace_id(cpu),
				   read.idr0,	read.idr1,	     read.idr2,
				   read.idr8,	read.authentication, read.architecture };
	return NULL;
}

/* Nothing is given back to the area, so no stretch of it wraps. */
static struct sonde_error *decode_stretch(const struct ring *ring, struct cursor aux,
					  struct etm_unit unit, struct tally *tally)
{
	uint64_t offset = take_u64(&aux), size = take_u64(&aux), flags = take_u64(&aux);
	struct sonde_bytes parts[2];

	ring_aux_parts(ring, offset, size, parts);
	tally->bytes += parts[0].size;
	tally->has_lost_trace |= (flags & PERF_AUX_FLAG_TRUNCATED) != 0;
	return etm_decode(&(struct etm_job){ unit, parts[0].data, parts[0].size,
					     aux_is_framed(flags), read_own_code, on_branch,
					     tally });
}

static struct sonde_error *decode(const struct bare_event *event, struct tally *tally)
{
	struct ring_pass pass = ring_begin(&event->ring);
	struct ring_scratch scratch;
	struct etm_unit unit;

	TRY(describe_unit(event, sched_getcpu(), &unit));
	for (const struct perf_event_header *record; (record = ring_next(&pass, &scratch));) {
		struct cursor body = record_body(record);

		if (record->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
			unit.trace_id = (uint8_t)take_u64(&body);
		else if (record->type == PERF_RECORD_LOST)
			tally->has_lost_trace = true;
		else if (record->type == PERF_RECORD_AUX)
			TRY(decode_stretch(&event->ring, body, unit, tally));
	}
	return NULL;
}

static struct sonde_error *open_tracer(struct bare_event *event)
{
	TRY(precise_open(event, "cs_etm//u", UNIT_ETM));
	TRY(bare_map(event, RING_SIZE));
	if (ring_map_aux(&event->ring, event->fd, AUX_SIZE))
		return NULL;
	return errno == ENOMEM ? etm_no_path(-1) : diagnose_map(AUX_SIZE, 1, errno);
}

struct sonde_error *check_abort_entry_exit(struct finding *finding)
{
	AUTO_EVENT struct bare_event event = { 0 };
	struct fault_tally sampled;
	void *page;

	TRY(open_tracer(&event));
	TRY(page_new(&page));
	/* So that the kernel, not the trace, says where the load is. */
	TRY(sample_fault_loop(page, &sampled));

	struct tally tally = { sampled.first_pc / INSTRUCTION_SIZE * INSTRUCTION_SIZE };

	bare_enable(&event);
	page_fault_loop(page, LOOP_FAULTS);
	bare_disable(&event);
	TRY(decode(&event, &tally));
	if (!tally.bytes)
		return error_new(
			ENODATA,
			"the sink got no trace" CURE
			"end any other session that uses it; the firmware may also forbid tracing");
	return conclude(finding,
			ok_if(tally.entries == LOOP_FAULTS && tally.returns == LOOP_FAULTS),
			"%d reads of a dropped page gave %zu data faults in the trace, %zu at the "
			"load's PC %#" PRIx64 ", of which %zu returned to it%s",
			LOOP_FAULTS, tally.faults, tally.entries, tally.load, tally.returns,
			tally.has_lost_trace ? "; some trace was lost" : "");
}
