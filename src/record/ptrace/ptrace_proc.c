#include "record/ptrace/ptrace_proc.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>

struct thread_files thread_files_of(pid_t tid, int most_fds)
{
	return (struct thread_files){ tid, { -1, -1, -1, -1 }, most_fds };
}

void thread_files_close(struct thread_files *files, enum thread_file first)
{
	for (size_t i = first; i < THREAD_FILES; i++)
		close_descriptor(&files->fds[i]);
}

static bool read_text(struct thread_files *files, enum thread_file file, char *text, size_t room)
{
	static const char *const names[] = { "schedstat", "stat", "status", "sched" };
	int *fd = &files->fds[file];
	char path[64];

	if (*fd < 0) {
		snprintf(path, sizeof path, "/proc/%d/task/%d/%s", files->tid, files->tid,
			 names[file]);
		*fd = open(path, O_RDONLY | O_CLOEXEC);
	}

	ssize_t size = *fd < 0 ? -1 : pread(*fd, text, room - 1, 0);

	if (*fd > files->most_fds)
		close_descriptor(fd);
	text[MAX(size, 0)] = '\0';
	return size > 0;
}

bool thread_read_stat(struct thread_files *files, struct thread_stat *stat)
{
	char text[1024];

	read_text(files, FILE_STAT, text, sizeof text);
	return thread_stat_parse(text, stat) && !thread_stat_is_dead(stat);
}

/* A kernel without CONFIG_SCHED_INFO tells it only in hundredths of a second. */
bool thread_read_cpu_time(struct thread_files *files, uint64_t *time)
{
	struct thread_stat stat;
	char text[80];

	if (read_text(files, FILE_SCHEDSTAT, text, sizeof text)) {
		*time = strtoull(text, NULL, 10);
		return true;
	}
	if (!thread_read_stat(files, &stat))
		return false;
	*time = stat.cpu_time;
	return true;
}

static uint64_t number_after(const char *text, const char *label, int base)
{
	const char *line = strstr(text, label);

	return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

bool thread_read_status(struct thread_files *files, struct thread_status *status)
{
	char text[KiB(16)]; /* it lists the user's groups */

	if (!read_text(files, FILE_STATUS, text, sizeof text))
		return false;
	*status = (struct thread_status){
		.pid = (pid_t)number_after(text, "\nTgid:", 10),
		.parent = (pid_t)number_after(text, "\nPPid:", 10),
		.code_size =
			number_after(text, "\nVmExe:", 10) + number_after(text, "\nVmLib:", 10),
		.turns.sleeps = number_after(text, "\nvoluntary_ctxt_switches:", 10),
		.turns.preemptions = number_after(text, "\nnonvoluntary_ctxt_switches:", 10),
		.ignored = number_after(text, "\nSigIgn:", 16),
		.caught = number_after(text, "\nSigCgt:", 16),
	};
	return true;
}

/* Its lines are a label, spaces, a colon and a number. Times are milliseconds, to six places. */
static uint64_t sched_value(const char *text, const char *label)
{
	const char *colon = strchr(strstr(text, label) ?: "", ':');
	char *rest;

	if (!colon)
		return 0;

	uint64_t value = strtoull(colon + 1, &rest, 10);

	return *rest == '.' ? value * NS_PER_MS + strtoull(rest + 1, NULL, 10) : value;
}

/* Before Linux 6.15, the first file needs CONFIG_SCHED_DEBUG. */
bool thread_read_turns(struct thread_files *files, struct thread_turns *turns)
{
	struct thread_status status;
	char text[KiB(4)];

	if (read_text(files, FILE_SCHED, text, sizeof text)) {
		*turns = (struct thread_turns){ sched_value(text, "\nse.exec_start"),
						sched_value(text, "\nnr_voluntary_switches"),
						sched_value(text, "\nnr_involuntary_switches") };
		return true;
	}
	if (!thread_read_status(files, &status))
		return false;
	*turns = status.turns;
	return true;
}

uint64_t thread_read_auxv(pid_t tid, uint64_t type)
{
	Elf64_auxv_t entries[64];
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/auxv", tid);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, entries, sizeof entries);

	for (ssize_t i = 0; i < size / (ssize_t)sizeof *entries; i++)
		if (entries[i].a_type == type)
			return entries[i].a_un.a_val;
	return 0;
}
