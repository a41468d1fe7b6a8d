/* Reads perf.data, from a file, a pipe or a folder, compressed or not, finished or not. */
#pragma once

#include "perfdata/description.h"

struct reader;

/* The descriptor stays the caller's, and open while the reader is. */
MUST_CHECK struct sonde_error *reader_new(int fd, struct reader **reader);
void reader_free(struct reader *reader);

/* That of a stream has only its first two fields set. */
const struct file_header *reader_header(const struct reader *reader);

/* The records that a stream starts with have been read into these. Later ones may add to them. */
const struct description *reader_description(const struct reader *reader);
const struct catalog *reader_catalog(const struct reader *reader);
const struct features *reader_features(const struct reader *reader);

/* For samples that are made of other records. Events move. */
MUST_CHECK struct sonde_error *reader_add_event(struct reader *reader,
						const struct perf_event_attr *attr,
						const char *name, uint64_t id);

/* Has `prepare` called before each such change. */
void reader_before_change(struct reader *reader, struct sonde_error *(*prepare)(void *context),
			  void *context);

/*
 * The next record in the order of the file, aligned to 8 bytes; NULL at the end. Damage ends
 * a file's records without an error, and reader_damage then describes it.
 */
MUST_CHECK struct sonde_error *reader_next(struct reader *reader,
					   const struct perf_event_header **record);

/* The same, but it also gives NULL rather than wait for a pipe. */
MUST_CHECK struct sonde_error *reader_next_if_ready(struct reader *reader,
						    const struct perf_event_header **record);
bool reader_has_ended(const struct reader *reader);
bool reader_is_pipe(const struct reader *reader);

/*
 * The trace that came with the last record, an AUXTRACE. That of a pipe lasts until the next
 * record, and is empty unless it is decodable; that of a file lasts as long as the reader.
 */
struct cursor reader_trace(const struct reader *reader);

/* `time` is that of the newest record before it. */
typedef struct sonde_error *trace_sink(void *context, const struct perf_event_header *record,
				       struct cursor trace, uint64_t time);

/* Gives every AUXTRACE record of a file or folder, in a pass of its own. */
MUST_CHECK struct sonde_error *reader_scan_traces(struct reader *reader, trace_sink *sink,
						  void *context);

/* Gives back the memory of the mapped files. What is still in use comes back by itself. */
void reader_drop_pages(struct reader *reader);

/* Where the last record starts in its file, or the compressed record that it came out of. */
uint64_t reader_record_offset(const struct reader *reader);

/* The time of the last record. One that has none gets the horizon, and a trace the newest. */
uint64_t reader_record_time(const struct reader *reader);

/* No record that is yet to come is older than this. */
uint64_t reader_horizon(const struct reader *reader);

/*
 * Keeps the horizon moving where rounds do not, by reading the files once more. From then on, those
 * of a folder take turns. Call it after each record.
 */
MUST_CHECK struct sonde_error *reader_look_ahead(struct reader *reader, size_t threads);

/* The times of the first and the last sample. It fails for a pipe that does not tell them. */
MUST_CHECK struct sonde_error *reader_sample_times(struct reader *reader, size_t threads,
						   uint64_t *first, uint64_t *last);

/* Records last until one of these frees them: those before the last FINISHED_ROUND but one, */
void reader_recycle(struct reader *reader);

/* or those that are older than `time`, after `delay` more calls, */
void reader_recycle_by_time(struct reader *reader, uint64_t time, unsigned delay);

/* or all that have been given. */
void reader_recycle_all(struct reader *reader);

/* How many records of this type were given as their contents, and not as themselves. */
uint64_t reader_unpacked(const struct reader *reader, uint32_t type);

/* In bytes. The size of a pipe is 0. */
void reader_progress(const struct reader *reader, uint64_t *done, uint64_t *size);

/* Once the records have ended: why they may not be all that was recorded, or NULL. */
const char *reader_damage(const struct reader *reader);
