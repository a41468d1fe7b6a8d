#include "cli/input_paths.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/untrusted.h"
#include "binary/elf_file.h"
#include "cli/cli.h"
#include "coresight/snapshot.h"
#include "kernel/names.h"
#include "perfdata/format.h"

#define SWAPPED_MAGIC "2ELIFREP"

/* One that is cut short may have just a part of it. */
static bool starts_like_recording(const char *path)
{
	AUTO_CLOSE int fd = open_regular_file(path);
	char start[sizeof PERFDATA_MAGIC - 1];
	ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof start);

	return size >= 0 && (!memcmp(start, PERFDATA_MAGIC, (size_t)size) ||
			     !memcmp(start, SWAPPED_MAGIC, (size_t)size));
}

/* As `record --kcore` and `perf record --threads` make them. */
static bool is_recording_folder(const char *path)
{
	AUTO_BUFFER struct buffer head = { 0 };
	struct stat status;

	put_format(&head, "%s/data", path);
	return is_snapshot(path) ||
	       (stat(buffer_text(&head), &status) == 0 && S_ISREG(status.st_mode));
}

/* One that we may not read is taken for a recording, so that an error tells of it. */
static bool is_member(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return false;
	if (S_ISDIR(status.st_mode))
		return is_recording_folder(path);
	return status.st_size && (starts_like_recording(path) || access(path, R_OK));
}

static struct sonde_error *add_members(const char *folder, struct buffer *paths)
{
	AUTO_BUFFER struct buffer names = { 0 }, path = { 0 };
	const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
	size_t size = paths->size;

	TRY(names_from_directory(AT_FDCWD, folder, &names));
	for (const char *name = NULL; names_next(&names, &name); path.size = 0) {
		put_format(&path, "%s%s%s", folder, slash, name);
		if (is_member(buffer_text(&path)))
			put_string(paths, buffer_text(&path));
	}
	if (paths->size == size)
		return error_new(ENOENT,
				 "cannot read %s: it is a directory that holds no recording, and "
				 "no snapshot.ini",
				 folder);
	return buffer_check(&path);
}

static struct sonde_error *add_path(const char *path, struct buffer *paths)
{
	struct stat status;

	if (stat(path, &status))
		return error_errno("cannot read %s", path);
	if (S_ISDIR(status.st_mode) && !is_recording_folder(path))
		return add_members(path, paths);
	put_string(paths, path);
	return NULL;
}

static struct sonde_error *add_word(const char *word, struct buffer *paths)
{
	CLEANUP(globfree) glob_t matches = { 0 };

	if (equal(word, "-")) {
		put_string(paths, word);
		return NULL;
	}
	if (!strpbrk(word, "*?[{") || access(word, F_OK) == 0)
		return add_path(word, paths);
	if (glob(word, GLOB_BRACE | GLOB_TILDE, NULL, &matches))
		return error_new(ENOENT, "no file matches '%s'", word);
	for (size_t i = 0; i < matches.gl_pathc; i++)
		TRY(add_path(matches.gl_pathv[i], paths));
	return NULL;
}

bool names_recordings(const char *word)
{
	AUTO_BUFFER struct buffer paths = { 0 };
	struct sonde_error *error = add_word(word, &paths);

	sonde_error_free(error);
	for (const char *path = NULL; names_next(&paths, &path);)
		if (equal(path, "-") || starts_like_recording(path) || is_member(path))
			return true;
	/* These are no symbols, and so deserve an error that speaks of files. */
	return strstr(word, "perf.data") || equal(strrchr(word, '.') ?: "", ".data") ||
	       (strpbrk(word, "./") && paths.size);
}

static bool is_foreign(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, R_OK) == 0 &&
	       !starts_like_recording(path) && !is_snapshot(path);
}

static struct sonde_error *keep_distinct(const struct buffer *found, struct buffer *paths)
{
	CLEANUP(table_free) struct table seen = { 0 };
	const char *repeated = NULL;

	for (const char *path = NULL; names_next(found, &path);) {
		struct stat status = { 0 };

		if (is_foreign(path))
			return error_new(EINVAL, "cannot read %s: it is no recording", path);
		stat(path, &status);

		uint64_t file = hash_bytes(status.st_dev, &status.st_ino, sizeof status.st_ino);
		struct table_slot *slot = table_insert(&seen, file);

		TRY_ALLOC(slot);
		if (slot->number++ && status.st_ino)
			repeated = path;
		else
			put_string(paths, path);
	}
	if (repeated)
		say("a file that is named twice, as %s is, counts once", repeated);
	return buffer_check(paths);
}

struct sonde_error *find_recordings(const struct buffer *words, struct buffer *paths)
{
	AUTO_BUFFER struct buffer found = { 0 };

	TRY(buffer_check(words));
	for (const char *word = NULL; names_next(words, &word);)
		TRY(add_word(word, &found));
	TRY(buffer_check(&found));
	if (names_count(&found) > 1)
		return keep_distinct(&found, paths);
	put_bytes(paths, found.data, found.size);
	return buffer_check(paths);
}
