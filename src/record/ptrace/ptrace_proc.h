/* What /proc tells of a thread without disturbing it. */
#pragma once

#include "kernel/tasks.h"

enum thread_file {
	FILE_SCHEDSTAT,
	FILE_STAT,
	FILE_STATUS,
	FILE_SCHED,
	THREAD_FILES,
};

/* The files open when they are first read, and stay open, as that makes a read thrice as fast. */
struct thread_files {
	pid_t tid;
	int fds[THREAD_FILES];
	int most_fds; /* a descriptor beyond this is not kept */
};

enum {
	CODE_START_ABSENT = 0, /* in the middle of an exec or an exit */
	CODE_START_HIDDEN = 1, /* the thread is not ours to see */
};

struct thread_turns {
	uint64_t last_ran; /* by its CPU's own clock; 0 if the kernel does not tell */
	uint64_t sleeps, preemptions;
};

struct thread_status {
	pid_t pid, parent;
	uint64_t code_size;
	struct thread_turns turns;
	uint64_t ignored, caught; /* signals, as masks */
};

struct thread_files thread_files_of(pid_t tid, int most_fds);

/* Closes those from `first` on. */
void thread_files_close(struct thread_files *files, enum thread_file first);

/* These fail if the thread is gone. */
bool thread_read_cpu_time(struct thread_files *files, uint64_t *time);
bool thread_read_stat(struct thread_files *files, struct thread_stat *stat);
bool thread_read_status(struct thread_files *files, struct thread_status *status);
bool thread_read_turns(struct thread_files *files, struct thread_turns *turns);

/* An entry of the auxiliary vector, or 0. */
uint64_t thread_read_auxv(pid_t tid, uint64_t type);
