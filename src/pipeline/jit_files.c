#include "pipeline/jit_files.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/untrusted.h"
#include "kernel/tasks.h"

#define FILE_CLOCK_LAG (20 * NS_PER_MS) /* files are stamped with the time of the last tick */
#define EXIT_LAG (10 * NS_PER_S)

struct jit_files *jit_files_new(pid_t pid)
{
	struct jit_files *files = malloc(sizeof *files);

	if (files)
		*files = (struct jit_files){
			pid, pid, .root = -1, .tmp = -1, .map = -1, .dump = -1
		};
	return files;
}

void jit_files_close(struct jit_files *files)
{
	close_descriptor(&files->root);
	close_descriptor(&files->tmp);
	close_descriptor(&files->map);
	close_descriptor(&files->dump);
}

void jit_files_free(struct jit_files *files)
{
	if (!files)
		return;
	jit_files_close(files);
	free(files->dump_path);
	free(files);
}

/* By the clock of the boot; UINT64_MAX if the process is gone. */
static uint64_t start_time(int process)
{
	struct thread_stat stat;

	return thread_stat_read(process, "stat", &stat) ? stat.started_at : UINT64_MAX;
}

static long last_number_of(const char *status, const char *key, long otherwise)
{
	const char *line = strstr(status, key);
	const char *end = line ? strchrnul(line + 1, '\n') : NULL;
	const char *tab = line ? memrchr(line, '\t', (size_t)(end - line)) : NULL;

	return tab ? strtol(tab, NULL, 10) : otherwise;
}

void jit_files_visit(struct jit_files *files, uint64_t seen_at, bool is_live)
{
	AUTO_BUFFER struct buffer status = { 0 };
	char path[32];

	snprintf(path, sizeof path, "/proc/%d", files->pid);

	AUTO_CLOSE int process = open(path, O_PATH | O_CLOEXEC);
	uint64_t started = start_time(process);

	if (started == UINT64_MAX || started > seen_at)
		return;
	files->born = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME) + started;
	files->root = openat(process, "root", O_PATH | O_CLOEXEC);
	files->tmp = openat(files->root, "tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	sonde_error_free(file_read(process, "status", &status));
	if (files->root >= 0)
		files->own_pid =
			(pid_t)last_number_of(buffer_text(&status), "\nNSpid:", files->pid);
	if (is_live)
		files->user = (uid_t)last_number_of(buffer_text(&status), "\nUid:", 0);
}

static void doubt(struct jit_rules *rules, const char *path, const char *why)
{
	if (!*rules->doubt)
		snprintf(rules->doubt, sizeof rules->doubt, "%s %s", path, why);
}

/* Anyone can put a file in /tmp, and so choose names, or have us copy another file's lines. */
static const char *objection(const struct jit_files *files, const struct jit_rules *rules,
			     const struct stat *status)
{
	uid_t owner = status->st_uid;

	if (!S_ISREG(status->st_mode) || status->st_nlink > 1)
		return "is not used, as it is a link or no regular file";
	if (is_other_user(owner) && owner != rules->recording_owner && owner != files->user &&
	    !rules->any_owner)
		return rules->recording ? "is not used, as it belongs to another user; -f uses it"
					: "is not used, as it belongs to another user";
	return NULL;
}

/* Replaces *fd if it succeeds. `shown` is the path for messages. */
static bool open_trusted(const struct jit_files *files, struct jit_rules *rules, int folder,
			 const char *path, const char *shown, struct stat *status, int *fd)
{
	int opened = open_regular_at(folder, path, O_NOFOLLOW, status);

	if (!status->st_mode)
		return false;

	const char *why = objection(files, rules, status) ?: opened < 0 ? "cannot be read" : NULL;

	if (why) {
		doubt(rules, shown, why);
		close_descriptor(&opened);
		return false;
	}
	close_descriptor(fd);
	*fd = opened;
	return true;
}

static bool open_path(const struct jit_files *files, struct jit_rules *rules, const char *folder,
		      size_t folder_length, const char *rest, int *fd)
{
	char path[PATH_MAX];
	struct stat status;

	return snprintf(path, sizeof path, "%.*s%s", (int)folder_length, folder, rest) < PATH_MAX &&
	       open_trusted(files, rules, AT_FDCWD, path, path, &status, fd);
}

static bool open_in_symfs(const struct jit_files *files, struct jit_rules *rules, const char *path,
			  int *fd)
{
	return rules->symfs &&
	       open_path(files, rules, rules->symfs, strlen(rules->symfs), path, fd);
}

static void open_map(struct jit_files *files, struct jit_rules *rules)
{
	char path[32];
	struct stat status;

	snprintf(path, sizeof path, "/tmp/perf-%d.map", files->own_pid);

	bool is_chosen = open_in_symfs(files, rules, path, &files->map);

	if (!is_chosen)
		open_trusted(files, rules, files->tmp, files->tmp < 0 ? path : basename(path), path,
			     &status, &files->map);
	if (files->map < 0 || fstat(files->map, &status))
		return;
	if (nanoseconds(status.st_mtim) + FILE_CLOCK_LAG < files->born) {
		doubt(rules, path, "is not used, as it is older than the process");
		close_descriptor(&files->map);
	} else if (!is_chosen && files->died &&
		   nanoseconds(status.st_mtim) > files->died + EXIT_LAG) {
		doubt(rules, path,
		      "was written after the process had ended: unless it is a copy, "
		      "its names are another's");
	}
}

static void open_dump(struct jit_files *files, struct jit_rules *rules)
{
	const char *path = files->dump_path, *recording = rules->recording;
	struct stat status;

	if (!path || files->dump >= 0 || open_in_symfs(files, rules, path, &files->dump))
		return;
	if (!open_trusted(files, rules, files->root, path + (files->root >= 0), path, &status,
			  &files->dump) &&
	    recording)
		open_path(files, rules, recording, (size_t)(basename(recording) - recording),
			  basename(path), &files->dump);
}

bool is_jitdump_path(const char *path)
{
	const char *name = basename(path), *suffix = strstr(name, ".dump");

	return *path == '/' && starts_with(name, "jit-") && suffix &&
	       (equal(suffix, ".dump") || equal(suffix, ".dump (deleted)"));
}

struct sonde_error *jit_files_set_dump(struct jit_files *files, struct jit_rules *rules,
				       const char *path)
{
	if (files->dump_path)
		return NULL;
	TRY_ALLOC(files->dump_path = strdup(path));
	strstr(basename(files->dump_path), ".dump")[strlen(".dump")] = '\0';
	if (files->root >= 0) /* while what is mounted in there can be reached */
		open_dump(files, rules);
	return NULL;
}

static uint64_t version_of(int fd)
{
	struct stat status;

	return fd < 0 || fstat(fd, &status)
		       ? 0
		       : nanoseconds(status.st_mtim) + (uint64_t)status.st_size + status.st_ino;
}

uint64_t jit_files_open(struct jit_files *files, struct jit_rules *rules)
{
	open_map(files, rules);
	open_dump(files, rules);
	return version_of(files->map) + version_of(files->dump);
}

struct sonde_error *jit_files_read(const struct jit_files *files, const struct jit_rules *rules,
				   jit_code_sink *sink, void *context)
{
	if (files->dump >= 0)
		TRY(jitdump_read(files->dump, rules->clock_is_monotonic, sink, context));
	return files->map >= 0 ? perf_map_read(files->map, sink, context) : NULL;
}
