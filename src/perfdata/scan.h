/* A pass of its own over a recording, for what must be known before its turn. */
#pragma once

#include "perfdata/reader.h"

/* The record lasts until this returns. Its time is as reader_record_time gives it. */
typedef struct sonde_error *scan_sink(void *context, const struct perf_event_header *record,
				      uint64_t time);

/* Gives each record of this type in a file or folder. */
MUST_CHECK struct sonde_error *scan_records(int fd, uint32_t type, scan_sink *sink, void *context);
