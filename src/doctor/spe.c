/* The packets of SPE must arrive in the AUX area, decode, and tell of a known load. */
#include <inttypes.h>

#include <sonde/spe.h>

#include "doctor/check.h"
#include "doctor/precise_event.h"
#include "doctor/workloads.h"
#include "kernel/missing.h"
#include "kernel/names.h"
#include "kernel/pmu_rules.h"

/* Without jitter, the period could fall on the same other instruction of the loop each time. */
#define EVENT "arm_spe/load_filter=1,jitter=1/u"

enum {
	PERIOD = 0x4000,
};

struct tally {
	uint64_t bytes, records, hits;
};

static void free_decoder(struct sonde_spe_decoder **decoder)
{
	sonde_spe_decoder_free(*decoder);
}

static bool is_known_load(const struct sonde_spe_record *record)
{
	return record->operation.traits & SONDE_SPE_OP_LOAD &&
	       is_in_load_loop(record->addresses[SONDE_SPE_PC]) &&
	       is_load_loop_data(record->addresses[SONDE_SPE_DATA_VIRTUAL]);
}

static void drain(struct bare_event *event, struct sonde_spe_decoder *decoder, struct tally *tally)
{
	uint64_t tail = ring_aux_tail(&event->ring), head = ring_aux_head(&event->ring);
	struct sonde_bytes parts[2];

	ring_aux_parts(&event->ring, tail, head - tail, parts);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		sonde_spe_feed(decoder, parts[i].data, parts[i].size);
		for (const struct sonde_spe_record *record; (record = sonde_spe_next(decoder));) {
			tally->records++;
			tally->hits += is_known_load(record);
		}
	}
	tally->bytes += head - tail;
	ring_release_aux(&event->ring, head);
	bare_drain(event, PERF_RECORD_AUX);
}

/* Asked first, as the error of an event would quote terms that the user never typed. */
static struct sonde_error *find_pmu(void)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };

	TRY(pmus_load(&pmus));
	for (const char *name = NULL; names_next(&pmus.names, &name);)
		if (unit_named(name) == UNIT_SPE)
			return NULL;
	return missing_unit(UNIT_SPE, ENOENT);
}

struct sonde_error *check_spe(struct finding *finding)
{
	AUTO_EVENT struct bare_event event = { { .sample_period = PERIOD } };
	CLEANUP(free_decoder) struct sonde_spe_decoder *decoder = NULL;
	struct tally tally = { 0 };

	TRY(find_pmu());
	TRY(precise_open(&event, EVENT, UNIT_SPE));
	TRY(bare_map(&event, 0));
	if (!ring_map_aux(&event.ring, event.fd, SMALL_AUX_SIZE))
		return diagnose_map(SMALL_AUX_SIZE, 1, errno);
	TRY(sonde_spe_decoder_new(&decoder));
	/* The driver hands its trace over when the event stops. */
	for (uint64_t deadline = precise_deadline();
	     tally.hits < ENOUGH_HITS && has_time_left(deadline);) {
		bare_enable(&event);
		load_loop(LOOP_LOADS);
		bare_disable(&event);
		drain(&event, decoder, &tally);
	}
	return conclude(finding, ok_if(tally.hits >= ENOUGH_HITS),
			"%" PRIu64 " bytes of trace gave %" PRIu64 " records, %" PRIu64
			" being a loop's load from %#" PRIx64,
			tally.bytes, tally.records, tally.hits, load_loop_data());
}
