/* What the parts of `script` share: its state, and one record on its way out. */
#pragma once

#include "abi/registers.h"
#include "output/script/script_calls.h"
#include "output/script/script_code.h"
#include "output/script/script_frames.h"
#include "output/script/script_past.h"
#include "output/script/script_rounds.h"
#include "output/script/script_source.h"
#include "output/tracepoint/tracepoint_formats.h"
#include "precise/access.h"

/* How the samples of one event are printed. */
struct layout {
	field_set chosen;
	struct frame_style *style;
	struct frame_style *target_style; /* set for branches: one end, with no line */
	bool names_address;		  /* `addr` is shown with its symbol and module */
	struct buffer name;		  /* padded, and with its colon */

	/* Each of many recordings may have other fields, and other formats. */
	bool is_fitted;			   /* to the current one */
	field_set fields;		   /* those of `chosen` that it has */
	const struct trace_format *format; /* NULL unless it is to be printed */

	/* The start of the last heading, which the next one is likely to share. */
	struct task_key {
		char comm[COMM_SIZE];
		int32_t pid, tid, cpu;
	} task;
	struct buffer task_text;
};

struct script {
	const struct script_options *options;
	const struct replay *replay;
	struct field_choice fields; /* those of the options, fitted to the recording */
	struct buffer out, scratch;
	struct labels labels;
	VEC(struct layout) layouts; /* by event */
	VEC(struct frame_style *) styles;
	size_t name_width, data_source_width;
	uint64_t time_origin;
	uint64_t wall_offset; /* from the times of records to the time of day */
	struct trace_formats formats;
	struct source_lines sources;
	bool needs_past;
	struct past past;
	struct rounds rounds;
	struct calls calls;
	struct speller speller;
};

struct entry {
	struct script *script;
	const struct item *item;
	struct layout *layout;
	field_set fields;
	uint64_t time; /* as it is shown */
	const struct frame *frames;
	size_t depth;
	size_t call_depth;	     /* under the field `callindent` */
	struct spelled *instruction; /* under INSTRUCTION_FIELDS */
};

MUST_CHECK struct sonde_error *put_sample_entry(const struct entry *entry);
void put_record_entry(const struct entry *entry);
void put_gap_entry(const struct entry *entry);
MUST_CHECK struct sonde_error *json_entry(const struct entry *entry);

/* Parts of those. */
void put_data_address(struct buffer *out, const struct entry *entry);
void put_branch(struct buffer *out, const struct entry *entry);
void put_instruction(struct buffer *out, const struct entry *entry);
void put_gap_text(struct buffer *out, const struct traced *gap);

/* A letter for the mode, and one for each flag that the record's type has. */
void put_misc_letters(struct buffer *out, const struct perf_event_header *record);

/* The name of the lowest register in `mask`. */
static inline const char *first_register(const struct entry *entry, uint64_t mask)
{
	const char *arch = replay_arch(replay_current(entry->script->replay));

	return register_name(arch, (unsigned)__builtin_ctzll(mask)) ?: "unknown";
}

/* With its two latencies, where the event has them. */
static inline union perf_sample_weight weight_of(const struct item *item)
{
	return (union perf_sample_weight){ .full = item->sample.weight };
}

static inline uint64_t main_weight(const struct item *item)
{
	return sample_latency(&item->event->attr, &item->sample);
}

static inline struct trace_record trace_record_of(const struct entry *entry)
{
	return (struct trace_record){ &entry->script->formats.context, entry->item->sample.raw };
}
