#include "cli/diff_file.h"

#include <signal.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/file.h"
#include "record/destination.h"

static bool has_ending(const char *path, const char *ending)
{
	return !strcasecmp(strrchr(path, '.') ?: "", ending);
}

struct sonde_error *check_diff_file_name(const char *path)
{
	if (has_ending(path, ".folded"))
		return NULL;
	return error_new(EINVAL, "'%s' does not end in .folded", path);
}

static bool is_input(const struct replay *replay, const char *path)
{
	struct stat input, file;

	return fstat(replay->fd, &input) == 0 && stat(path, &file) == 0 &&
	       input.st_dev == file.st_dev && input.st_ino == file.st_ino;
}

struct sonde_error *spare_inputs(const struct comparison *comparison, const char *path)
{
	AUTO_BUFFER struct buffer backup = { 0 };

	put_format(&backup, "%s.old", path);
	for (enum side side = BEFORE; side < SIDES; side++)
		if (is_input(comparison->replays[side], path) ||
		    is_input(comparison->replays[side], buffer_text(&backup)))
			return error_new(EINVAL,
					 "%s would overwrite an input; give -o another name", path);
	return NULL;
}

/* So that no signal leaves half a file. */
static void hold_endings(sigset_t *held)
{
	sigaddset(held, SIGHUP);
	sigaddset(held, SIGINT);
	sigaddset(held, SIGTERM);
	sigprocmask(SIG_BLOCK, held, NULL);
}

static void release_signals(const sigset_t *held)
{
	sigprocmask(SIG_UNBLOCK, held, NULL);
}

static struct sonde_error *save(const struct buffer *contents, const char *path)
{
	CLEANUP(release_signals) sigset_t held;
	CLEANUP(destination_close) struct destination destination = { 0 };

	sigemptyset(&held);
	TRY(destination_open(&destination, path));
	if (destination.temporary)
		hold_endings(&held);
	if (!file_write(destination.fd, contents->data, contents->size))
		return error_errno("cannot write to %s", path);
	return destination_publish(&destination);
}

struct sonde_error *write_diff_file(struct comparison *comparison, const char *path)
{
	AUTO_BUFFER struct buffer contents = { 0 };

	TRY(put_diff_folded(&contents, &comparison->diff));
	signal(SIGXFSZ, SIG_IGN);
	return save(&contents, path);
}
