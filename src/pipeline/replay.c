#include "pipeline/replay.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
	RECORDS_PER_RUN = 1024, /* perf's rounds can be too short to share among threads */
};

static struct sonde_error *open_input(struct replay *replay, bool any_owner)
{
	struct stat status;

	replay->fd = equal(replay->path, "-") ? dup(STDIN_FILENO)
					      : open(replay->path, O_RDONLY | O_CLOEXEC);
	if (replay->fd < 0 || fstat(replay->fd, &status))
		return error_new(errno, "%s", strerror(errno));
	if (S_ISDIR(status.st_mode))
		return error_new(EISDIR, "it is a directory");
	if (!any_owner && S_ISREG(status.st_mode) && status.st_uid && status.st_uid != geteuid())
		return error_new(EPERM, "it belongs to another user; -f reads it all the same");
	TRY(reader_new(replay->fd, &replay->reader));
	return pipeline_new(reader_catalog(replay->reader), false, &replay->pipeline);
}

struct sonde_error *replay_open(struct replay *replay, const char *path, bool any_owner)
{
	*replay = (struct replay){ path, -1 };

	struct sonde_error *error = open_input(replay, any_owner);

	return error ? error_wrap(error, "cannot read %s", path) : NULL;
}

void replay_close(struct replay *replay)
{
	pipeline_free(TAKE(replay->pipeline));
	reader_free(TAKE(replay->reader));
	if (replay->path)
		close_descriptor(&replay->fd);
}

static struct sonde_error *expect_build_ids(struct pipeline *pipeline, struct cursor entries)
{
	while (cursor_left(&entries)) {
		struct build_id_entry entry = take_build_id_entry(&entries);

		TRY(modules_expect(&pipeline->machine.modules, entry.path, &entry.id,
				   entry.in_kernel));
	}
	return NULL;
}

const char *replay_arch(const struct replay *replay)
{
	struct cursor body = feature_body(reader_features(replay->reader), FEATURE_ARCH);

	return take_sized_string(&body);
}

static struct sonde_error *run_pipeline(struct replay *replay,
					struct sonde_error *(*run)(struct pipeline *pipeline))
{
	replay->pipeline->arch = arch_by_name(replay_arch(replay));
	TRY(run(replay->pipeline));
	reader_recycle(replay->reader);
	return NULL;
}

static struct sonde_error *feed(struct replay *replay)
{
	struct pipeline *pipeline = replay->pipeline;
	const struct perf_event_header *record;

	TRY(expect_build_ids(pipeline,
			     feature_body(reader_features(replay->reader), FEATURE_BUILD_ID)));
	for (size_t since_run = 0;; since_run++) {
		TRY(reader_next(replay->reader, &record));
		if (!record)
			return run_pipeline(replay, pipeline_finish);
		if (replay->on_read)
			TRY(replay->on_read(pipeline->sink_context, record,
					    reader_record_offset(replay->reader)));
		if (record->type == RECORD_BUILD_ID)
			TRY(expect_build_ids(pipeline, cursor_over(record, record->size)));
		TRY(pipeline_add(pipeline, record));
		if (record->type == RECORD_FINISHED_ROUND && since_run >= RECORDS_PER_RUN) {
			TRY(run_pipeline(replay, pipeline_run));
			since_run = 0;
		}
	}
}

struct sonde_error *replay_run(struct replay *replay, item_sink *sink, void *context)
{
	replay->pipeline->sink = sink;
	replay->pipeline->sink_context = context;

	struct sonde_error *error = feed(replay);
	int code = error ? sonde_error_code(error) : 0;

	/* These two are the file's faults; others are the sink's, or the machine's. */
	return code == EBADMSG || code == ENOTSUP ? error_wrap(error, "%s", replay->path) : error;
}
