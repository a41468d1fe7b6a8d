/* The decoders that take bytes: of records, IBS and SPE. */
#include <sonde/spe.h>

#include "abi/sample.h"
#include "fuzz.h"
#include "output/ibs_json.h"
#include "output/ibs_text.h"
#include "output/spe_text.h"

enum {
	IBS_FETCH_TYPE = 10,
	IBS_OP_TYPE = 11,
};

/* What is decoded and encoded once must not change a second time. */
static void check_encoding(const struct perf_event_attr *attr, const struct sonde_sample *sample)
{
	AUTO_BUFFER struct buffer first = { 0 }, second = { 0 };
	struct sonde_sample again;

	sample_encode(&first, 0, attr, sample);
	REQUIRE(sample_decode(attr, (const void *)first.data, &again));
	sample_encode(&second, 0, attr, &again);
	REQUIRE(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
}

static void decode_record(const struct perf_event_attr *attr,
			  const struct perf_event_header *record)
{
	bool is_whole = record_is_whole(attr, record);
	struct sonde_sample sample;
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;

	record_id(attr, record);
	record_time(attr, record);
	lost_count(record);
	if (succeeds(mmap_decode(record, &mmap)))
		touch_text(mmap.path);
	if (succeeds(comm_decode(record, &comm)))
		touch_text(comm.name);
	succeeds(task_decode(record, &task));
	if (!sample_decode(attr, record, &sample)) {
		REQUIRE(!is_whole || record->type != PERF_RECORD_SAMPLE);
		return;
	}
	if (record->type != PERF_RECORD_SAMPLE)
		return;
	for (size_t i = 0; i < counters_count(attr->read_format, sample.counters); i++)
		counters_at(attr->read_format, sample.counters, i);
	sample_stack_limit(attr, record, &sample);
	check_encoding(attr, &sample);
}

/* An attr, and then a record's type and misc, and its body. */
static void take_record(struct cursor input)
{
	struct perf_event_attr attr;

	take_copy(&input, &attr, sizeof attr);
	input = cursor_over(input.pos, MIN(cursor_left(&input), KiB(32)));
	if (cursor_left(&input) < sizeof(struct perf_event_header))
		return;

	AUTO_FREE struct perf_event_header *record = exact_copy(input);

	record->size = (uint16_t)cursor_left(&input);
	decode_record(&attr, record);
}

/* A CPU, and then a sample's raw data. */
static void take_ibs(struct cursor input)
{
	struct recorded_ibs ibs = { IBS_FETCH_TYPE, IBS_OP_TYPE };
	AUTO_BUFFER struct buffer out = { 0 };

	take_copy(&input, &ibs.cpu, sizeof ibs.cpu);

	AUTO_FREE void *raw = exact_copy(input);
	struct sonde_sample sample = { .raw = { raw, cursor_left(&input) } };

	for (uint32_t type = IBS_FETCH_TYPE; type <= IBS_OP_TYPE; type++) {
		struct perf_event_attr attr = { .type = type, .sample_type = PERF_SAMPLE_RAW };

		put_ibs_registers(&out, &ibs, &attr, sample.raw);
		json_ibs_registers(&(struct json){ &out }, &ibs, &attr, sample.raw);
		complete_from_registers(&ibs, &attr, &sample);
	}
}

static void decode_spe_records(struct cursor trace, size_t piece_size, uint64_t midr)
{
	struct sonde_spe_decoder *decoder;

	REQUIRE(succeeds(sonde_spe_decoder_new(&decoder)));
	while (cursor_left(&trace)) {
		struct cursor piece = take_cursor(&trace, MIN(piece_size, cursor_left(&trace)));
		AUTO_FREE void *bytes = exact_copy(piece);

		sonde_spe_feed(decoder, bytes, cursor_left(&piece));
		for (const struct sonde_spe_record *one; (one = sonde_spe_next(decoder));)
			sonde_spe_data_source(one, midr, UINT64_MAX);
	}
	sonde_spe_decoder_free(decoder);
}

/* A MIDR, the size of a piece, and the trace. */
static void take_spe(struct cursor input)
{
	AUTO_BUFFER struct buffer out = { 0 };
	uint64_t midr = take_u32(&input);
	size_t piece_size = take_u8(&input) + 1U;

	decode_spe_records(input, piece_size, midr);
	for (size_t at = 0; at < cursor_left(&input); out.size = 0)
		at += put_spe_packet(&out, input, at, midr);
}

void fuzz_records(struct cursor input)
{
	static fuzz_target *const kinds[] = { take_record, take_ibs, take_spe };
	uint8_t choice = take_choice(&input);

	kinds[choice % ARRAY_SIZE(kinds)](input);
}
