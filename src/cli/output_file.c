#include "cli/output_file.h"

#include <signal.h>

#include "base/file.h"
#include "cli/shortage.h"
#include "kernel/names.h"
#include "pipeline/replay/replay_pieces.h"

static bool is_file_at(const struct stat *file, int folder, const char *path)
{
	struct stat other;

	return fstatat(folder, path, &other, AT_EMPTY_PATH) == 0 && other.st_dev == file->st_dev &&
	       other.st_ino == file->st_ino;
}

/* The recording at `recording` is the file, or is a folder that it belongs to. */
static bool is_part_of(const struct stat *file, int recording)
{
	AUTO_BUFFER struct buffer members = { 0 };

	sonde_error_free(names_from_directory(recording, ".", &members));
	for (const char *name = NULL; names_next(&members, &name);)
		if (starts_with(name, "data") && is_file_at(file, recording, name))
			return true;
	return is_file_at(file, recording, "");
}

static bool is_input(const struct replay *replay, int folder, const char *path)
{
	struct stat file;

	if (fstatat(folder, path, &file, AT_EMPTY_PATH) ||
	    !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)))
		return false;
	vec_each(member, &replay->snapshot.paths)
		if (is_file_at(&file, AT_FDCWD, *member))
			return true;
	for (const char *name = NULL; replay->pieces && names_next(replay->pieces->paths, &name);) {
		AUTO_CLOSE int recording = open(name, O_PATH | O_CLOEXEC);

		if (is_part_of(&file, recording))
			return true;
	}
	return is_part_of(&file, replay->fd);
}

struct sonde_error *protect_input(const struct replay *replay, const char *path)
{
	bool is_stdout = is_standard_output(path);
	AUTO_BUFFER struct buffer backup = { 0 };

	if (is_stdout ? is_input(replay, STDOUT_FILENO, "") : is_input(replay, AT_FDCWD, path))
		return error_new(EINVAL,
				 "the output would overwrite its input; give -o another name");
	put_format(&backup, "%s.old", path);
	if (!is_stdout && access(path, F_OK) == 0 &&
	    is_input(replay, AT_FDCWD, buffer_text(&backup)))
		return error_new(
			EINVAL,
			"%s would be renamed to %s, which is the input; give -o another name", path,
			buffer_text(&backup));
	return NULL;
}

static const char *volatile partial_file;

void output_abandon(void)
{
	if (partial_file)
		unlink(partial_file);
}

static void end_by_signal(int number)
{
	output_abandon();
	signal(number, SIG_DFL);
	raise(number);
}

/* Gives the signals that it guards against. */
static sigset_t guard_partial_file(void)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU };
	sigset_t guarded;

	sigemptyset(&guarded);
	signal(SIGXFSZ, SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		sigaddset(&guarded, endings[i]);
		if (signal(endings[i], end_by_signal) == SIG_IGN)
			signal(endings[i], SIG_IGN);
	}
	return guarded;
}

struct sonde_error *output_open(struct destination *destination, const char *path)
{
	sigset_t guarded = guard_partial_file(), earlier;
	struct stat status;

	/* A signal waits until the partial file's name is known. A FIFO has none, and may block. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		sigemptyset(&guarded);
	pthread_sigmask(SIG_BLOCK, &guarded, &earlier);

	struct sonde_error *error = destination_open(destination, path);

	partial_file = error ? NULL : destination->temporary;
	pthread_sigmask(SIG_SETMASK, &earlier, NULL);
	return error;
}

struct sonde_error *output_publish(struct destination *destination)
{
	TRY(shortage_check());
	partial_file = NULL;
	return destination_publish(destination);
}

void output_close(struct destination *destination)
{
	partial_file = NULL;
	destination_close(destination);
}

struct sonde_error *output_save(const struct buffer *contents, const char *path)
{
	CLEANUP(output_close) struct destination destination = { 0 };

	TRY(output_open(&destination, path));
	if (!file_write(destination.fd, contents->data, contents->size))
		return error_errno("cannot write to %s", path);
	return output_publish(&destination);
}
