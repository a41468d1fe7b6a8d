#include "cli/output_file.h"

#include <signal.h>

#include "base/file.h"
#include "kernel/names.h"

static bool is_file_at(const struct stat *file, int folder, const char *path)
{
	struct stat other;

	return fstatat(folder, path, &other, AT_EMPTY_PATH) == 0 && other.st_dev == file->st_dev &&
	       other.st_ino == file->st_ino;
}

static bool is_input(const struct replay *replay, int folder, const char *path)
{
	AUTO_BUFFER struct buffer members = { 0 };
	struct stat file;

	if (fstatat(folder, path, &file, AT_EMPTY_PATH) ||
	    !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)))
		return false;
	vec_each(member, &replay->snapshot.paths)
		if (is_file_at(&file, AT_FDCWD, *member))
			return true;
	sonde_error_free(names_from_directory(replay->fd, ".", &members));
	for (const char *name = NULL; names_next(&members, &name);)
		if (starts_with(name, "data") && is_file_at(&file, replay->fd, name))
			return true;
	return is_file_at(&file, replay->fd, "");
}

struct sonde_error *spare_input(const struct replay *replay, const char *path)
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

static const char *volatile half_file;

static void end_by_signal(int number)
{
	if (half_file)
		unlink(half_file);
	signal(number, SIG_DFL);
	raise(number);
}

static void guard_half_file(const char *path)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGTERM };

	half_file = path;
	signal(SIGXFSZ, SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (signal(endings[i], end_by_signal) == SIG_IGN)
			signal(endings[i], SIG_IGN);
}

struct sonde_error *output_open(struct destination *destination, const char *path)
{
	TRY(destination_open(destination, path));
	guard_half_file(destination->temporary);
	return NULL;
}

struct sonde_error *output_publish(struct destination *destination)
{
	half_file = NULL;
	return destination_publish(destination);
}

void output_close(struct destination *destination)
{
	half_file = NULL;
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
