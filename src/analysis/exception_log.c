#include "analysis/exception_log.h"

#include "base/file.h"

enum {
	WINDOW = 4096,
};

/* An array by number. The window has its end, from `first` on, and the file has the rest. */
struct exception_log {
	struct occurrence *window;
	uint64_t first, count;
	int fd;
};

static void log_free(struct exception_log *log)
{
	free(log->window);
	close_descriptor(&log->fd);
}

static struct sonde_error *store(struct exception_log *log, uint64_t number,
				 const struct occurrence *occurrences, size_t count)
{
	if (log->fd < 0)
		log->fd = open_unnamed_file();
	if (log->fd < 0 || lseek(log->fd, (off_t)(number * sizeof *occurrences), SEEK_SET) < 0 ||
	    !file_write(log->fd, occurrences, count * sizeof *occurrences))
		return error_errno("cannot write a temporary file in %s (TMPDIR)",
				   temporary_folder());
	return NULL;
}

static struct sonde_error *add(void *context, const struct occurrence *occurrence)
{
	struct exception_log *log = context;

	log->count++;
	if (occurrence->number < log->first)
		return store(log, occurrence->number, occurrence, 1);
	for (; occurrence->number - log->first >= WINDOW; log->first += WINDOW)
		TRY(store(log, log->first, log->window, WINDOW));
	log->window[occurrence->number - log->first] = *occurrence;
	return NULL;
}

static struct sonde_error *read_out(struct exception_log *log, occurrence_sink *sink, void *context)
{
	const size_t size = WINDOW * sizeof *log->window;

	if (log->first)
		TRY(store(log, log->first, log->window, WINDOW));
	for (uint64_t number = 0; number < log->count; number++) {
		off_t offset = (off_t)(number * sizeof *log->window);

		if (log->first && number % WINDOW == 0 &&
		    pread(log->fd, log->window, size, offset) != (ssize_t)size)
			return error_errno("cannot read a temporary file (TMPDIR)");
		TRY(sink(context, &log->window[number % WINDOW]));
	}
	return NULL;
}

struct sonde_error *list_exceptions(struct replay *replay, unsigned kinds, occurrence_sink *sink,
				    void *context)
{
	CLEANUP(log_free)
	struct exception_log log = { calloc(WINDOW, sizeof *log.window), .fd = -1 };

	TRY_ALLOC(log.window);
	TRY(find_exceptions(replay, kinds, add, &log));
	return read_out(&log, sink, context);
}
