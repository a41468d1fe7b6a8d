/* The writer of <sonde/file.h>: describes a sampler or a reader, and takes its records. */
#include <fcntl.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/sized.h"
#include "base/untrusted.h"
#include "kernel/sampler.h"
#include "perfdata/host.h"
#include "perfdata/public_reader.h"
#include "perfdata/writer.h"

#define AUTO_WRITER CLEANUP(free_writer)

/* What perf 6.1 knows. It stops at a later record, and in a stream at a later feature. */
enum {
	LAST_PORTABLE_RECORD = 82,
	LAST_PORTABLE_FEATURE = 31,
};

struct sonde_writer {
	struct writer_options settings;
	struct catalog catalog;
	struct features features;
	struct writer *file;
	struct sonde_error *failure;
};

static void free_writer(struct sonde_writer **variable)
{
	struct sonde_writer *writer = *variable;

	if (!writer)
		return;
	writer_free(writer->file);
	catalog_free(&writer->catalog);
	features_free(&writer->features);
	sonde_error_free(writer->failure);
	close_descriptor(&writer->settings.fd);
	free(writer);
}

static struct sonde_error *describe_sampler(struct sonde_writer *writer,
					    const struct sonde_sampler *sampler)
{
	TRY(sampler_describe(sampler, &writer->catalog));

	const struct catalog_event *first = writer->catalog.events.items;

	if (!first->ids.count)
		return error_new(EINVAL, "attach the sampler before opening a writer for it");
	if (first->attr.use_clockid)
		features_describe_clock(&writer->features, first->attr.clockid);
	return features_describe_host(&writer->features, sonde_sampler_events(sampler));
}

/* A copy drops the features that describe one file's layout, or that the writer makes anew. */
static bool is_copied(size_t feature)
{
	return feature != FEATURE_EVENT_DESC && feature != FEATURE_AUXTRACE &&
	       feature != FEATURE_DIR_FORMAT && feature != FEATURE_COMPRESSED;
}

static struct sonde_error *describe_reader(struct sonde_writer *writer, const struct reader *reader)
{
	const struct buffer *bodies = reader_features(reader)->bodies;

	vec_each(event, &reader_catalog(reader)->events) {
		TRY(catalog_add(&writer->catalog, &event->attr, event->name));
		vec_each(id, &event->ids)
			TRY(catalog_add_id(&writer->catalog, event->index, *id));
	}
	for (size_t feature = 0; feature <= LAST_PORTABLE_FEATURE; feature++)
		if (is_copied(feature))
			put_bytes(&writer->features.bodies[feature], bodies[feature].data,
				  bodies[feature].size);
	if (has_feature(reader_features(reader), FEATURE_BRANCH_STACK))
		features_describe_branches(&writer->features);
	return NULL;
}

/* All that can be done before the destination is touched. */
static struct sonde_error *prepare(struct sonde_writer *writer,
				   const struct sonde_writer_options *options)
{
	if (!options->sampler == !options->reader)
		return error_new(EINVAL, "a writer needs either a sampler or a reader");
	if (options->compression_level < 0 || options->compression_level > ZSTD_maxCLevel())
		return error_new(EINVAL, "the compression level must be from 0 to %d",
				 ZSTD_maxCLevel());
	writer->settings.compression_level = (int)options->compression_level;
	TRY(options->sampler ? describe_sampler(writer, options->sampler)
			     : describe_reader(writer, options->reader->file));
	vec_each(event, &writer->catalog.events)
		event->attr.size = PERF_ATTR_SIZE_VER7;
	if (options->command_line)
		features_describe_command_line(&writer->features, options->command_line);
	return NULL;
}

static bool is_read_by(const struct sonde_reader *reader, const struct stat *file)
{
	struct stat source;

	return reader && fstat(reader->fd, &source) == 0 && source.st_dev == file->st_dev &&
	       source.st_ino == file->st_ino;
}

static struct sonde_error *start(struct sonde_writer *writer, const struct sonde_reader *reader)
{
	int fd = writer->settings.fd;
	struct stat status;

	if (fstat(fd, &status))
		return error_errno("cannot write the recording");
	if (S_ISREG(status.st_mode) && is_read_by(reader, &status))
		return error_new(EINVAL, "a recording cannot be copied onto itself");
	writer->settings.as_pipe = !S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_CUR) != 0 ||
				   fcntl(fd, F_GETFL) & O_APPEND;
	if (!writer->settings.as_pipe && ftruncate(fd, 0))
		return error_errno("cannot write the recording");
	return writer_new(&writer->settings, &writer->catalog, &writer->features, &writer->file);
}

/* On `path`, or without one on `fd`. */
static struct sonde_error *open_writer(const char *path, int fd,
				       const struct sonde_writer_options *given,
				       struct sonde_writer **writer)
{
	AUTO_WRITER struct sonde_writer *opened = NULL;
	struct sonde_writer_options options;

	*writer = NULL;
	TRY(sized_import(&options, sizeof options, given));
	TRY_ALLOC(opened = calloc(1, sizeof *opened));
	opened->settings.fd = -1;
	TRY(prepare(opened, &options));
	if (path)
		TRY(open_output(path, O_CREAT, 0600, &opened->settings.fd));
	else
		opened->settings.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (opened->settings.fd < 0)
		return error_errno("cannot use descriptor %d", fd);
	TRY(start(opened, options.reader));
	*writer = TAKE(opened);
	return NULL;
}

struct sonde_error *sonde_writer_open(const char *path, const struct sonde_writer_options *options,
				      struct sonde_writer **writer)
{
	return open_writer(path, -1, options, writer);
}

struct sonde_error *sonde_writer_open_fd(int fd, const struct sonde_writer_options *options,
					 struct sonde_writer **writer)
{
	return open_writer(NULL, fd, options, writer);
}

static struct sonde_error *add_record(struct sonde_writer *writer,
				      const struct sonde_record *record)
{
	const struct perf_event_header *header = record->header;

	if (record->aux[0].size || header->type == RECORD_AUXTRACE)
		return error_new(ENOTSUP, "AUX data cannot be written; leave its records out");
	if (record->event >= writer->catalog.events.count)
		return error_new(EINVAL, "a record's event is not among the writer's");
	if (header->type == RECORD_FINISHED_ROUND)
		return writer_flush(writer->file);
	if (header->type <= LAST_PORTABLE_RECORD)
		put_bytes(writer_records(writer->file), header, header->size);
	return writer_spill_if_full(writer->file);
}

static struct sonde_error *repeat_failure(const struct sonde_writer *writer)
{
	const struct sonde_error *failure = writer->failure;

	return failure ? error_new(sonde_error_code(failure), "%s", sonde_error_message(failure))
		       : NULL;
}

bool sonde_writer_handle(void *writer, const struct sonde_record *record)
{
	struct sonde_writer *self = writer;

	self->failure = self->failure ?: add_record(self, record);
	return !self->failure;
}

struct sonde_error *sonde_writer_add(struct sonde_writer *writer, const struct sonde_record *record)
{
	sonde_writer_handle(writer, record);
	return repeat_failure(writer);
}

struct sonde_error *sonde_writer_end_round(struct sonde_writer *writer)
{
	writer->failure = writer->failure ?: writer_flush(writer->file);
	return repeat_failure(writer);
}

struct sonde_error *sonde_writer_close(struct sonde_writer *writer)
{
	if (!writer)
		return NULL;

	struct sonde_error *error = TAKE(writer->failure) ?: writer_finish(writer->file);

	free_writer(&writer);
	return error;
}
