#include "kernel/tasks.h"

#include <dirent.h>
#include <stdio.h>

#include "base/file.h"

static struct sonde_error *list_numbered_entries(const char *path, task_list *tasks)
{
	DIR *directory = opendir(path);
	bool kept = true;

	if (!directory)
		return errno == ENOENT || errno == ESRCH ? NULL
							 : error_errno("cannot list %s", path);
	for (const struct dirent *entry; kept && (entry = readdir(directory));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		kept = id <= 0 || vec_push(tasks, id);
	}
	closedir(directory);
	return kept ? NULL : error_no_memory();
}

struct sonde_error *list_processes(task_list *processes)
{
	return list_numbered_entries("/proc", processes);
}

struct sonde_error *list_threads(pid_t pid, task_list *threads)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/task", pid);
	return list_numbered_entries(path, threads);
}

pid_t process_of_thread(pid_t tid)
{
	static const char label[] = "\nTgid:";
	char path[32], status[512];

	snprintf(path, sizeof path, "/proc/%d/status", tid);

	const char *line = file_read_line(AT_FDCWD, path, status, sizeof status)
				   ? strstr(status, label)
				   : NULL;

	return line ? (pid_t)strtol(line + strlen(label), NULL, 10) : -1;
}
