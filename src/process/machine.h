/* The threads of the profiled machine and the code that they have mapped, as time goes on. */
#pragma once

#include "process/kernel_layout.h"

struct process {
	pid_t pid;
	size_t threads, live_threads;
	struct space *space;
	uint64_t last_exit; /* of a thread */
};

struct thread {
	struct process *process;
	char comm[COMM_SIZE];
	bool has_exited;
	bool awaits_code; /* it has exec'd, and mapped nothing yet */
	bool is_missing;  /* from the running system, though no EXIT has come */
};

enum {
	/* A thread is sampled on its way out after its EXIT record, so the last few are kept. */
	LINGERING_THREADS = 512,
};

struct machine {
	bool is_live;	      /* its processes run now, here */
	bool keeps_data;      /* its mappings, even if it is live */
	uint64_t wall_offset; /* from the times of records to the wall clock, or 0 if unknown */
	struct modules modules;
	struct table threads, processes;
	struct space *kernel_space;
	struct kernel_layout kernel;
	pid_t lingering[LINGERING_THREADS];
	size_t exits;

	/* An exec that gains privileges loses its events, which looks like an exit. */
	size_t escapes;
	char escaped[COMM_SIZE]; /* the last such program */
};

MUST_CHECK struct sonde_error *machine_init(struct machine *machine, bool is_live);
void machine_free(struct machine *machine);

/* For another recording: forgets all threads and mappings, and keeps the modules. */
MUST_CHECK struct sonde_error *machine_restart(struct machine *machine);

/* Finds the thread, or adds it. */
MUST_CHECK struct sonde_error *machine_thread(struct machine *machine, pid_t pid, pid_t tid,
					      struct thread **thread);

/* Also of a thread that is not known. */
void thread_name(const struct machine *machine, pid_t tid, char comm[COMM_SIZE]);

/* Takes MMAP, MMAP2, KSYMBOL, COMM, FORK and EXIT. `mapped` is the code of an MMAP, or NULL. */
MUST_CHECK struct sonde_error *machine_update(struct machine *machine,
					      const struct perf_event_header *record, uint64_t time,
					      struct module **mapped);

/* Opens the file of a live mapping before the record has its turn, as it may soon be deleted. */
MUST_CHECK struct sonde_error *
machine_open_ahead(struct machine *machine, const struct perf_event_header *record, uint64_t time);

/* Closes the files that no live process has had mapped since the last call. */
void machine_tidy(struct machine *machine);
