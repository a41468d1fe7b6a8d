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

static void judge_op(void *context, const struct sonde_sample *sample)
{
	struct tally *tally = context;
	const uint32_t needed = SONDE_IBS_OP_HAS_IP | SONDE_IBS_OP_HAS_ADDRESS;
	struct sonde_ibs_op op = { sizeof op };

	tally->samples++;
	if (!sonde_ibs_op_decode(sample->raw, (struct sonde_ibs_cpu){ 0 }, &op))
		return;
	tally->decoded++;
	tally->hits += (op.valid & needed) == needed && op.is_load && is_in_load_loop(op.ip) &&
		       is_load_loop_data(op.address);
}

static void judge_fetch(void *context, const struct sonde_sample *sample)
{
	struct tally *tally = context;
	struct sonde_ibs_fetch fetch = { sizeof fetch };

	tally->samples++;
	if (!sonde_ibs_fetch_decode(sample->raw, (struct sonde_ibs_cpu){ 0 }, &fetch))
		return;
	tally->decoded++;
	tally->hits += is_in_load_loop(fetch.address);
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

static struct sonde_error *sample_loop(const char *pmu, sample_visitor *judge, struct tally *tally)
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
		TRY(bare_each_sample(&event, judge, tally));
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
