/* Writes perf.data. Whatever has been flushed can be read, even if the file is never finished. */
#pragma once

#include "perfdata/format.h"

struct writer;

struct writer_options {
	int fd;		       /* stays the caller's */
	bool as_pipe;	       /* the form that needs no seeking: features first, no table */
	int compression_level; /* zstd's; 0 for none */
};

/* Adds its own features to `features`, which must last until writer_finish. */
MUST_CHECK struct sonde_error *writer_new(const struct writer_options *options,
					  const struct catalog *catalog, struct features *features,
					  struct writer **writer);
void writer_free(struct writer *writer);

/* The same, but it takes its own features out again, so that they can serve another file. */
void writer_retire(struct writer *writer);

/* Where the caller appends whole records. */
struct buffer *writer_records(struct writer *writer);

/* Writes the records appended so far, and ends the round: abi/order.h says what that promises. */
MUST_CHECK struct sonde_error *writer_flush(struct writer *writer);

/* The same, but only if there are enough of them to compress well. */
MUST_CHECK struct sonde_error *writer_flush_if_full(struct writer *writer);

/* Like that, but the round goes on, so the records may be in any order. */
MUST_CHECK struct sonde_error *writer_spill_if_full(struct writer *writer);

/* Writes whole records without compression, ahead of those that are appended but not flushed. */
MUST_CHECK struct sonde_error *writer_put_plain(struct writer *writer, const void *records,
						size_t size);

/* The same for an AUXTRACE record and the bytes that follow it. A file gets an index of these. */
MUST_CHECK struct sonde_error *writer_put_trace(struct writer *writer,
						const struct perf_event_header *record);

/* The record alone. Its bytes must come next, through writer_put_plain. */
MUST_CHECK struct sonde_error *writer_start_trace(struct writer *writer,
						  const struct perf_event_header *record);

MUST_CHECK struct sonde_error *writer_finish(struct writer *writer);

/* How many bytes have been written. */
uint64_t writer_size(const struct writer *writer);
