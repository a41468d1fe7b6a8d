/* The processes and threads that run now, from /proc. */
#pragma once

#include "abi/record.h"
#include "base/error.h"
#include "base/vec.h"

typedef VEC(pid_t) task_list;

MUST_CHECK struct sonde_error *list_processes(task_list *processes);

/* Adds none if the process is gone. */
MUST_CHECK struct sonde_error *list_threads(pid_t pid, task_list *threads);

/* The process that a thread belongs to, or -1 if there is no such thread. */
pid_t process_of_thread(pid_t tid);

/* What a thread's file "stat" tells. Times are in ns. */
struct thread_stat {
	char name[COMM_SIZE];
	char state; /* the letter that ps shows */
	bool has_siblings, is_kernel_thread;
	int cpu, exit_signal;
	uint64_t faults, cpu_time;
	uint64_t started_at;		  /* since the boot */
	uint64_t code_start, stack_start; /* these change at an exec */
};

/* These fail if the thread is gone. `path` is relative to `folder` or AT_FDCWD. */
bool thread_stat_parse(const char *text, struct thread_stat *stat);
bool thread_stat_read(int folder, const char *path, struct thread_stat *stat);

static inline bool thread_stat_is_dead(const struct thread_stat *stat)
{
	return stat->state == 'Z' || stat->state == 'X';
}

/* Gives the number of bytes that could be read: all those before the first unmapped page. */
size_t thread_read_memory(pid_t tid, uint64_t address, void *bytes, size_t size);
