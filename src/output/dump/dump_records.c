/* The records of which the dump says more than record_text.c does, or says it another way. */
#include <inttypes.h>

#include "output/attr_text.h"
#include "output/dump/dump_parts.h"
#include "output/dump/header.h"
#include "output/record_text.h"
#include "output/text.h"

enum {
	UPDATE_UNIT,
	UPDATE_SCALE,
	UPDATE_NAME,
	UPDATE_CPUS
};
enum {
	CPUS_AS_LIST,
	CPUS_AS_MASK,
	CPUS_AS_RANGE
};

enum {
	MISC_LOST_BY_BPF = 1 << 15,
	ANY_CPU = UINT16_MAX,
};

static void dump_unhandled(struct buffer *out, const struct dumped *dumped)
{
	(void)dumped;
	put_text(out, UNHANDLED);
}

static void dump_lost(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);

	put_format(out, ": id:%" PRIu64 ": lost:%" PRIu64 "\n", take_u64(&body),
		   lost_count(dumped->record));
}

static void dump_lost_samples(struct buffer *out, const struct dumped *dumped)
{
	put_format(out, ": id:%" PRIu64 ": lost samples :%" PRIu64 "%s\n", dumped->sample.id,
		   lost_count(dumped->record),
		   dumped->record->misc & MISC_LOST_BY_BPF ? " (BPF)" : "");
}

static void dump_attr(struct buffer *out, const struct dumped *dumped)
{
	static const struct attr_style style = { ", ", ", ", " = " };
	const struct reader *reader = dumped->replay->reader;
	struct cursor body = record_body(dumped->record), ids = body;

	take_attr(&ids);
	body.end = ids.pos;

	const struct catalog_event *event = catalog_by_id(reader_catalog(reader), take_u64(&ids));
	struct attr_source attr = { body, event ? event->name : NULL,
				    feature_body(reader_features(reader), FEATURE_PMU_MAPPINGS) };

	put_attr_text(out, &attr, &style);
}

static void dump_feature(struct buffer *out, const struct dumped *dumped)
{
	AUTO_BUFFER struct buffer lines = { 0 };
	struct cursor body = record_body(dumped->record);
	uint64_t feature = take_u64(&body);

	if (put_feature(&lines, dumped->replay, feature, body))
		put_format(out, ", %s", buffer_text(&lines));
}

static void dump_id_index(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);
	uint64_t count = take_u64(&body);
	const int64_t(*entries)[4] = take_array(&body, count, sizeof *entries);
	const int64_t(*guests)[2] = take_array(&body, count, sizeof *guests);

	put_format(out, " nr: %" PRIu64 "\n", count);
	for (size_t i = 0; entries && i < count; i++) {
		put_format(out,
			   " ... id: %" PRIu64 "  idx: %" PRId64 "  cpu: %" PRId64
			   "  tid: %" PRId64,
			   (uint64_t)entries[i][0], entries[i][1], entries[i][2], entries[i][3]);
		if (guests)
			put_format(out, "  machine_pid: %" PRId64 "  vcpu: %" PRIu64, guests[i][0],
				   (uint64_t)guests[i][1]);
		put_char(out, '\n');
	}
}

static void dump_threads(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);
	uint64_t count = take_u64(&body);

	put_format(out, " nr: %" PRIu64 " thread%s: ", count, count > 1 ? "s" : "");
	for (size_t i = 0; i < count && cursor_left(&body); i++) {
		put_format(out, "%s%d", i ? ", " : "", (int32_t)take_u64(&body));
		take_bytes(&body, COMM_SIZE);
	}
	put_text(out, "\n" UNHANDLED);
}

static void put_cpus(struct buffer *out, struct cursor body)
{
	struct ranges cpus = { out };
	uint16_t form = take_u16(&body);
	uint16_t count = take_u16(&body); /* of a range: whether it has "any CPU" too */

	if (form == CPUS_AS_LIST) {
		for (; count && cursor_left(&body); count--) {
			uint16_t cpu = take_u16(&body);

			if (cpu == ANY_CPU)
				put_text(out, count > 1 ? "-1," : "-1");
			else
				ranges_add(&cpus, cpu);
		}
	} else if (form == CPUS_AS_MASK) {
		uint64_t word_size = take_u16(&body);

		take_bytes(&body, word_size == sizeof(uint64_t) ? 4 : 0); /* padding */
		ranges_add_bitmap(&cpus, take_cursor(&body, count * word_size));
	} else if (form == CPUS_AS_RANGE) {
		put_text(out, count & 0xff ? "-1," : "");
		cpus.first = take_u16(&body);
		cpus.end = take_u16(&body) + 1U;
	}
	ranges_end(&cpus);
	put_char(out, '\n');
}

static void dump_cpus(struct buffer *out, const struct dumped *dumped)
{
	put_text(out, ": ");
	put_cpus(out, record_body(dumped->record));
	put_text(out, UNHANDLED);
}

static void dump_event_update(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);
	uint64_t kind = take_u64(&body);
	double scale;

	put_format(out, "\n... id:    %" PRIu64 "\n... ", take_u64(&body));
	if (kind == UPDATE_SCALE) {
		take_copy(&body, &scale, sizeof scale);
		put_format(out, "scale: %f\n", scale);
	} else if (kind == UPDATE_UNIT || kind == UPDATE_NAME) {
		put_text(out, kind == UPDATE_UNIT ? "unit:  " : "name:  ");
		put_printable(out, take_string(&body));
		put_char(out, '\n');
	} else if (kind == UPDATE_CPUS) {
		put_cpus(out, body);
	} else {
		put_text(out, "unknown type\n");
	}
}

static void dump_time_conversion(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);

	put_format(out, "\n... Time Shift      %" PRIu64 "\n", take_u64(&body));
	put_format(out, "... Time Multiplier %" PRIu64 "\n", take_u64(&body));
	put_format(out, "... Time Zero       %" PRIu64 "\n", take_u64(&body));
	if (cursor_left(&body)) {
		put_format(out, "... Time Cycles     %" PRIu64 "\n", take_u64(&body));
		put_format(out, "... Time Mask       %#" PRIx64 "\n", take_u64(&body));
		put_format(out, "... Cap Time Zero   %d\n", take_u8(&body));
		put_format(out, "... Cap Time Short  %d\n", take_u8(&body));
	}
	put_text(out, UNHANDLED);
}

static void dump_stat_config(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);
	uint64_t terms[3] = { 0 }; /* by tag */

	for (uint64_t left = take_u64(&body); left && cursor_left(&body); left--) {
		uint64_t tag = take_u64(&body), value = take_u64(&body);

		if (tag < ARRAY_SIZE(terms))
			terms[tag] = value;
	}
	put_format(out, "\n... aggr_mode %d\n... scale     %d\n... interval  %u\n" UNHANDLED,
		   (int)terms[0], (int)terms[2], (unsigned)terms[1]);
}

static void dump_stat(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);
	uint64_t id = take_u64(&body);
	int32_t cpu = (int32_t)take_u32(&body), thread = (int32_t)take_u32(&body);
	uint64_t value = take_u64(&body), enabled = take_u64(&body), running = take_u64(&body);

	put_format(out, "\n... id %" PRIu64 ", cpu %d, thread %d\n", id, cpu, thread);
	put_format(out,
		   "... value %" PRIu64 ", enabled %" PRIu64 ", running %" PRIu64 "\n" UNHANDLED,
		   value, enabled, running);
}

static void dump_stat_round(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);
	bool is_final = take_u64(&body);

	put_format(out, "\n... time %" PRIu64 ", type %s\n" UNHANDLED, take_u64(&body),
		   is_final ? "FINAL" : "INTERVAL");
}

static void dump_nothing(struct buffer *out, const struct dumped *dumped)
{
	(void)out;
	(void)dumped;
}

static dump_printer *const printers[] = {
	[PERF_RECORD_LOST] = dump_lost,
	[PERF_RECORD_THROTTLE] = dump_unhandled,
	[PERF_RECORD_UNTHROTTLE] = dump_unhandled,
	[PERF_RECORD_READ] = dump_read,
	[PERF_RECORD_SAMPLE] = dump_sample,
	[PERF_RECORD_LOST_SAMPLES] = dump_lost_samples,
	[RECORD_DEFERRED_CHAIN] = dump_deferred_chain,
	[RECORD_ATTR] = dump_attr,
	[RECORD_TRACING_DATA] = dump_nothing,
	[RECORD_BUILD_ID] = dump_nothing,
	[SHOWN_ID_INDEX] = dump_id_index,
	[RECORD_AUXTRACE_INFO] = dump_aux_info,
	[RECORD_AUXTRACE] = dump_aux_data,
	[SHOWN_THREAD_MAP] = dump_threads,
	[SHOWN_CPU_MAP] = dump_cpus,
	[SHOWN_STAT_CONFIG] = dump_stat_config,
	[SHOWN_STAT] = dump_stat,
	[SHOWN_STAT_ROUND] = dump_stat_round,
	[RECORD_EVENT_UPDATE] = dump_event_update,
	[RECORD_TIME_CONV] = dump_time_conversion,
	[RECORD_FEATURE] = dump_feature,
	[SHOWN_FINISHED_INIT] = dump_unhandled,
};

void dump_record(struct buffer *out, const struct dumped *dumped)
{
	uint32_t type = dumped->record->type;

	if (type >= ARRAY_SIZE(printers) || !printers[type] ||
	    (type < RECORD_FIRST_USER_TYPE && !dumped->event)) {
		put_record_text(out, dumped->record);
		return;
	}
	put_text(out, "PERF_RECORD_");
	put_text(out, record_name(type));
	printers[type](out, dumped);
}
