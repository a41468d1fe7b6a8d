/* The parts of the dump. Each appends what follows "PERF_RECORD_NAME", up to its last newline. */
#pragma once

#include "pipeline/replay/replay.h"

/* Types that only the dump looks at. */
enum {
	SHOWN_ID_INDEX = 69,
	SHOWN_THREAD_MAP = 73,
	SHOWN_CPU_MAP = 74,
	SHOWN_STAT_CONFIG = 75,
	SHOWN_STAT = 76,
	SHOWN_STAT_ROUND = 77,
	SHOWN_FINISHED_INIT = 82,
	SHOWN_BPF_METADATA = 84,
};

/* perf's word for a record that its report has no use for. */
#define UNHANDLED ": unhandled!\n"

struct dumped {
	const struct replay *replay;
	const struct perf_event_header *record;
	const struct catalog_event *event; /* NULL for a recorder's record, or an unknown event */
	struct sonde_sample sample;	   /* of other records of the kernel's, their trailer */
};

typedef void dump_printer(struct buffer *out, const struct dumped *dumped);

/* dump_sample.c; these need the event. */
dump_printer dump_sample, dump_deferred_chain, dump_read;

/* dump_aux.c */
dump_printer dump_aux_info, dump_aux_data;

/* The packets of the AUXTRACE record that was read last. It prints `out` whenever that is full. */
MUST_CHECK struct sonde_error *print_trace(struct buffer *out, const struct dumped *dumped);

/* dump_records.c: any record, with its name. */
dump_printer dump_record;
