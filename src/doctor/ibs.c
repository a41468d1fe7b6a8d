/* The registers of IBS must arrive, decode, and tell of the loop that ran and of its data. */
#include <inttypes.h>

#include <sonde/ibs.h>

#include "doctor/check.h"
#include "doctor/precise_event.h"
#include "doctor/workloads.h"

enum {
	PERIOD = 0x4000,
	RING_SIZE = KiB(64),
};

struct tally {
	size_t samples, decoded, hits;
};

typedef void sample_judge(struct sonde_bytes raw, struct tally *tally);

static void judge_op(struct sonde_bytes raw, struct tally *tally)
{
	const uint32_t needed = SONDE_IBS_OP_HAS_IP | SONDE_IBS_OP_HAS_ADDRESS;
	struct sonde_ibs_op op = { sizeof op };

	if (!sonde_ibs_op_decode(raw, (struct sonde_ibs_cpu){ 0 }, &op))
		return;
	tally->decoded++;
	tally->hits += (op.valid & needed) == needed && op.is_load && is_in_load_loop(op.ip) &&
		       is_load_loop_data(op.address);
}

static void judge_fetch(struct sonde_bytes raw, struct tally *tally)
{
	struct sonde_ibs_fetch fetch = { sizeof fetch };

	if (!sonde_ibs_fetch_decode(raw, (struct sonde_ibs_cpu){ 0 }, &fetch))
		return;
	tally->decoded++;
	tally->hits += is_in_load_loop(fetch.address);
}

static struct sonde_error *drain(struct bare_event *event, sample_judge *judge, struct tally *tally)
{
	struct ring_pass pass = ring_begin(&event->ring);
	struct ring_scratch scratch;
	struct sonde_sample sample;

	for (const struct perf_event_header *record; (record = ring_next(&pass, &scratch));) {
		if (record->type != PERF_RECORD_SAMPLE)
			continue;
		TRY(sonde_sample_decode(&event->attr, record, &sample));
		tally->samples++;
		judge(sample.raw, tally);
	}
	ring_release(&pass);
	return NULL;
}

/* Newer kernels let anyone sample user mode; older ones let only root sample, and both modes. */
static struct sonde_error *open_either(struct bare_event *event, const char *pmu)
{
	AUTO_BUFFER struct buffer name = { 0 };

	put_format(&name, "%s//u", pmu);
	TRY(buffer_check(&name));

	struct sonde_error *error = precise_open(event, buffer_text(&name), UNIT_IBS);

	if (!error)
		return NULL;
	sonde_error_free(error);
	name.size--;
	return precise_open(event, buffer_text(&name), UNIT_IBS);
}

static struct sonde_error *sample_loop(const char *pmu, sample_judge *judge, struct tally *tally)
{
	AUTO_EVENT struct bare_event event = {
		{ .sample_period = PERIOD, .sample_type = PERF_SAMPLE_RAW },
	};

	TRY(open_either(&event, pmu));
	TRY(bare_map(&event, RING_SIZE));
	for (uint64_t deadline = precise_deadline();
	     tally->hits < ENOUGH_HITS && has_time_left(deadline);) {
		bare_enable(&event);
		load_loop(LOOP_LOADS);
		bare_disable(&event);
		TRY(drain(&event, judge, tally));
	}
	return NULL;
}

static bool is_good(const struct tally *tally)
{
	return tally->decoded == tally->samples && tally->hits >= ENOUGH_HITS;
}

struct sonde_error *check_ibs(struct finding *finding)
{
	struct tally ops = { 0 }, fetches = { 0 };

	TRY(sample_loop("ibs_op", judge_op, &ops));
	TRY(sample_loop("ibs_fetch", judge_fetch, &fetches));
	return conclude(finding, ok_if(is_good(&ops) && is_good(&fetches)),
			"%zu of %zu ops decoded, %zu being a loop's load from %#" PRIx64
			"; %zu of %zu fetches, %zu being in the loop",
			ops.decoded, ops.samples, ops.hits, load_loop_data(), fetches.decoded,
			fetches.samples, fetches.hits);
}
