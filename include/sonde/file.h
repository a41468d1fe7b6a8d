/*
 * Reading and writing perf.data. One thread at a time may use a reader or a writer, and none of
 * these functions is async-signal-safe.
 */
#ifndef SONDE_FILE_H
#define SONDE_FILE_H

#include <sonde/sampler.h>

struct sonde_reader;

enum sonde_reader_flag {
	/* Give the records as they lie in the file, not by time. */
	SONDE_FILE_ORDER = 1 << 0,
};

struct sonde_reader_options {
	size_t size;
	uint64_t flags;
};

/*
 * Opens a file, or the folder of `perf record --threads`. `options` may be NULL. A file must not
 * shrink while it is read, as it is mapped.
 */
SONDE_API struct sonde_error *sonde_reader_open(const char *path,
						const struct sonde_reader_options *options,
						struct sonde_reader **reader);

/*
 * The descriptor stays the caller's, who may close it at once. A file is read from its start.
 * On a pipe this waits for the first of the kernel's records, which ends the stream's header.
 * If the pipe brings a file, all of that is first copied to an unnamed one in TMPDIR.
 */
SONDE_API struct sonde_error *sonde_reader_open_fd(int fd,
						   const struct sonde_reader_options *options,
						   struct sonde_reader **reader);

SONDE_API void sonde_reader_close(struct sonde_reader *reader);

/*
 * The next record, or NULL at the end. All that it points to lasts until the next call. Types from
 * 64 up are the recorder's, not the kernel's: they have no time, and their event is 0.
 *
 * Time order holds two of the file's rounds in memory; file order holds one record.
 */
SONDE_API struct sonde_error *sonde_reader_next(struct sonde_reader *reader,
						const struct sonde_record **record);

/*
 * Damage is no error: what can be read is delivered. Once the records have ended, this says why
 * they may not be all that was recorded, or gives NULL.
 */
SONDE_API const char *sonde_reader_damage(const struct sonde_reader *reader);

/*
 * The next four describe the recording. A stream may add to that as it is read, so names, attrs,
 * text and bytes last only until the next call of sonde_reader_next.
 */
SONDE_API const struct sonde_events *sonde_reader_events(const struct sonde_reader *reader);

enum sonde_file_text {
	SONDE_FILE_HOST_NAME,
	SONDE_FILE_KERNEL_RELEASE,
	SONDE_FILE_RECORDER_VERSION,
	SONDE_FILE_ARCHITECTURE,
	SONDE_FILE_CPU_MODEL,
};

/* NULL if the file does not say. */
SONDE_API const char *sonde_reader_text(const struct sonde_reader *reader,
					enum sonde_file_text which);

/* A word of the recorder's command line, or NULL after the last. */
SONDE_API const char *sonde_reader_argument(const struct sonde_reader *reader, size_t index);

/* Any feature section, undecoded, by its bit in the file's header. Empty if it is absent. */
SONDE_API struct sonde_bytes sonde_reader_feature(const struct sonde_reader *reader, unsigned bit);

struct sonde_writer;

struct sonde_writer_options {
	size_t size;

	/* Where the records will come from: set one. It is used only while the writer is opened. */
	const struct sonde_sampler *sampler; /* with all its targets attached */
	const struct sonde_reader *reader;

	const char *const *command_line; /* ends in NULL; default: the reader's, or none */
	int64_t compression_level;	 /* zstd's, from 1 to 22; default: no compression */
};

/* Replaces the file's contents. A new file is for its owner's eyes only. */
SONDE_API struct sonde_error *sonde_writer_open(const char *path,
						const struct sonde_writer_options *options,
						struct sonde_writer **writer);

/*
 * The descriptor stays the caller's, who may close it at once. Unless it is at the start of a
 * regular file and does not append, it gets the form that perf writes to pipes.
 */
SONDE_API struct sonde_error *sonde_writer_open_fd(int fd,
						   const struct sonde_writer_options *options,
						   struct sonde_writer **writer);

/*
 * Takes a record from the sampler or reader, in the order in which that gave them; any may be left
 * out. AUX data is refused. After a failure, every call on the writer fails in the same way.
 */
SONDE_API struct sonde_error *sonde_writer_add(struct sonde_writer *writer,
					       const struct sonde_record *record);

/* The same as a sonde_record_handler, whose context is the writer. A failure stops the drain. */
SONDE_API bool sonde_writer_handle(void *writer, const struct sonde_record *record);

/*
 * Writes out what was added, and notes that every ring has been emptied since the last call. That
 * lets readers sort without holding the whole file. Call it after a drain that ran to its end, but
 * never with SONDE_OVERWRITE. A reader's rounds come among its records, and need no call.
 */
SONDE_API struct sonde_error *sonde_writer_end_round(struct sonde_writer *writer);

/* Finishes the file, and frees the writer even if that fails. */
SONDE_API struct sonde_error *sonde_writer_close(struct sonde_writer *writer);

#endif
