#include "kernel/tasks.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/uio.h>

#include "base/file.h"

/* As proc(5) numbers them. */
enum stat_field {
	STAT_STATE = 3,
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS = 10,
	STAT_MAJOR_FAULTS = 12,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME = 15,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_CODE_START = 26,
	STAT_STACK_START = 28,
	STAT_EXIT_SIGNAL = 38,
	STAT_CPU = 39,
};

enum {
	PF_KTHREAD = 0x200000, /* among the flags */
};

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

/* The name may hold anything, but nothing after it has a ')'. */
bool thread_stat_parse(const char *text, struct thread_stat *stat)
{
	uint64_t fields[STAT_CPU + 1] = { 0 }, tick = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	char *name = strchr(text, '('), *name_end = name ? strrchr(name, ')') : NULL;

	if (!name_end || strlen(name_end) < strlen(") R"))
		return false;

	char *rest = name_end + strlen(") R");

	for (size_t i = STAT_STATE + 1; i < ARRAY_SIZE(fields); i++)
		fields[i] = strtoull(rest, &rest, 10);
	*stat = (struct thread_stat){
		.state = name_end[2],
		.has_siblings = fields[STAT_THREADS] > 1,
		.is_kernel_thread = fields[STAT_FLAGS] & PF_KTHREAD,
		.cpu = (int)fields[STAT_CPU],
		.exit_signal = (int)fields[STAT_EXIT_SIGNAL],
		.faults = fields[STAT_MINOR_FAULTS] + fields[STAT_MAJOR_FAULTS],
		.cpu_time = (fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME]) * tick,
		.started_at = fields[STAT_START_TIME] * tick,
		.code_start = fields[STAT_CODE_START],
		.stack_start = fields[STAT_STACK_START],
	};
	memcpy(stat->name, name + 1, MIN((size_t)(name_end - name - 1), sizeof stat->name - 1));
	return true;
}

bool thread_stat_read(int folder, const char *path, struct thread_stat *stat)
{
	char text[1024];

	return file_read_line(folder, path, text, sizeof text) && thread_stat_parse(text, stat);
}

/* Some seccomp filters allow ptrace, and forget process_vm_readv. */
static ssize_t read_memory_file(pid_t tid, uint64_t address, void *bytes, size_t size)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/mem", tid);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return pread(fd, bytes, size, (off_t)address);
}

size_t thread_read_memory(pid_t tid, uint64_t address, void *bytes, size_t size)
{
	ssize_t got = process_vm_readv(tid, &(struct iovec){ bytes, size }, 1,
				       &(struct iovec){ (void *)(uintptr_t)address, size }, 1, 0);

	if (got < 0 && (errno == EPERM || errno == ENOSYS))
		got = read_memory_file(tid, address, bytes, size);
	return (size_t)MAX(got, 0);
}
