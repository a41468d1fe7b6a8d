/*
 * Makes up the records that tell a file of tasks whose start it has missed. They come from the
 * pipeline's machine and not from /proc, which is ahead of the samples.
 */
#pragma once

#include "pipeline/pipeline.h"

/* The records have the time, and the trailer that `attr` asks for. */
struct introduction {
	struct buffer *out;
	const struct perf_event_attr *attr;
	uint64_t time;
};

void introduce_comm(const struct introduction *introduction, struct comm_record comm);
void introduce_mmap(const struct introduction *introduction, struct mmap_record mmap);

/* A process as if it had just exec'd, and mapped all of `space`. */
void introduce_process(const struct introduction *introduction, pid_t pid, const char *name,
		       const struct space *space);
void introduce_thread(const struct introduction *introduction, pid_t pid, pid_t tid,
		      const char *name);

/* A BPF program, or a trampoline. */
void introduce_kernel_function(const struct introduction *introduction, uint64_t address,
			       uint32_t size, const char *name);

/* A FORK or an EXIT. */
void introduce_task_record(const struct introduction *introduction, uint32_t type,
			   struct task_record task);

/*
 * For the start of a file: the code that the kernel has added, and the processes that may still be
 * sampled at introduction->time; if `only` is given, those whose pids it has.
 */
void introduce_machine(const struct introduction *introduction, const struct pipeline *pipeline,
		       const struct table *only);
