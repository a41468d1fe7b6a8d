/* Reads perf.data, from a file or a pipe, compressed or not, finished or not. */
#pragma once

#include "perfdata/format.h"

struct reader;

/* The descriptor stays the caller's, and open while the reader is. */
MUST_CHECK struct sonde_error *reader_new(int fd, struct reader **reader);
void reader_free(struct reader *reader);

/* A pipe describes itself in records, so these two can grow as it is read. */
const struct catalog *reader_catalog(const struct reader *reader);
const struct features *reader_features(const struct reader *reader);

/*
 * The next record in the order of the file, aligned to 8 bytes; NULL at the end. Damage ends
 * the records without an error, and reader_damage then describes it.
 */
MUST_CHECK struct sonde_error *reader_next(struct reader *reader,
					   const struct perf_event_header **record);

/* Where the last record starts in the file, or the compressed record that it came out of. */
uint64_t reader_record_offset(const struct reader *reader);

/* Records last until this is called. It frees those before the last FINISHED_ROUND but one. */
void reader_recycle(struct reader *reader);

/* The same, but it frees every record that has been given. */
void reader_recycle_all(struct reader *reader);

/* Once the records have ended: why they may not be all that was recorded, or NULL. */
const char *reader_damage(const struct reader *reader);
