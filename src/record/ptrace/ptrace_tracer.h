/*
 * Sampling without perf_event. Each CPU on which the command runs gets a thread of ours, a sentry,
 * whose timer preempts whatever runs there. If that was one of the command's threads, the sentry
 * traces it for just as long as it takes to copy its registers and stack. So sleepers are never
 * touched, and between two samples the command is not traced at all. A thread is owed one sample
 * for each period of its CPU time. One more thread of ours, the scout, finds those that wake or
 * start on a CPU whose sentry sleeps.
 */
#pragma once

#include "record/options.h"
#include "record/ptrace/ptrace_maps.h"

enum {
	PTRACE_STACK_LIMIT = MiB(2),
	PTRACE_CHAIN_LIMIT = 1000,
};

struct traced_process {
	struct known_maps maps;
	pid_t parent;
	clockid_t clock;
	uint64_t explained; /* atomic: the part of its CPU time that is in its threads' accounts */
	uint64_t last_time; /* of its clock, when the scout looked */
	size_t threads, active_threads;
	size_t inspectors; /* atomic: children that will trace it, as LeakSanitizer's does */
	bool needs_sweep, is_inspector;
};

/* The first three members are under the tracer's lock; the rest belong to whoever claims it. */
struct traced_thread {
	bool is_claimed, is_active;
	int cpu; /* where it was last seen */

	struct traced_process *process;
	struct thread_files files;
	struct thread_stat stat;
	struct thread_status status;
	struct thread_turns turns;
	bool is_gone;
	unsigned idle_looks; /* in a row that found no new CPU time */
	uint64_t cpu_time;
	int64_t owed;	       /* CPU time that no sample stands for yet */
	unsigned repeats;      /* stops in a row that have made it repeat a call */
	uint64_t spared_until; /* the CPU time before which it is not stopped again */

	/* What the journal knows. */
	char name[COMM_SIZE];
	uint64_t program, faults;
};

typedef VEC(struct traced_thread *) thread_list;

/* An id that is not in /proc: either gone already, or not quite born. */
struct pending_id {
	pid_t id;
	uint64_t since, next_try;
};

struct births {
	pthread_mutex_t lock; /* of the next three; it is taken before the tracer's */
	bool has_begun;
	pid_t last_id;
	VEC(struct pending_id) pending;
	int last_id_fd, most_fds;
	pid_t most_ids;
};

struct tracer {
	const struct record_options *options;
	struct journal journal;
	struct stack_roots *roots;
	struct births births;
	pid_t command;
	uint64_t period;
	uint64_t counted;	      /* atomic: CPU time while sampling was on */
	bool is_on, is_ending;	      /* atomic */
	bool was_ever_off, has_scout; /* the recorder's own */
	pthread_t scout;

	pthread_mutex_t lock; /* of all below, and of the counts of threads in a process */
	pthread_cond_t changed;
	struct table threads, processes;
	thread_list active;    /* those that have run lately */
	struct table sentries; /* by CPU */
};

/* For a command that has not been released yet. Start it after the exec. */
MUST_CHECK struct sonde_error *tracer_new(const struct record_options *options, pid_t command,
					  const struct catalog *catalog, struct stack_roots *roots,
					  struct tracer **result);
void tracer_start(struct tracer *tracer);
void tracer_switch(struct tracer *tracer, bool is_on);
void tracer_collect(struct tracer *tracer, struct backlog *backlog);

/* Lets go of all threads. What is in the journal can still be collected. */
void tracer_stop(struct tracer *tracer);
void tracer_free(struct tracer *tracer);

/* The CPU time that the samples should cover. */
uint64_t tracer_cpu_time(const struct tracer *tracer);
bool tracer_has_survivors(const struct tracer *tracer);

/* ptrace_births.c */
void births_open(struct tracer *tracer);
void births_close(struct tracer *tracer);
void births_begin(struct tracer *tracer); /* with the command */
void births_find_new(struct tracer *tracer);

/* Whether that id will be tried again. The caller holds births->lock. */
bool births_is_pending(const struct births *births, pid_t id);

/* ptrace_census.c */

/* Adds a task if it is the command's. False if that cannot be told yet. */
bool census_consider(struct tracer *tracer, pid_t id);
void census_close(struct tracer *tracer);

/* Looks at the dormant threads of those processes that have used more than their accounts show. */
void census_sweep(struct tracer *tracer);

/* Adds a claimed thread's new CPU time to its account. False if there was none. */
bool census_account(struct tracer *tracer, struct traced_thread *thread);

/* Gives up a claim. The thread may be freed. */
void census_release(struct tracer *tracer, struct traced_thread *thread);

/* ptrace_sentry.c */

/* Starts that CPU's sentry, or keeps it ticking. The caller holds the tracer's lock. */
void sentry_wake(struct tracer *tracer, int cpu);
void sentries_stop(struct tracer *tracer);

/*
 * An exec waits until its process's other threads are reaped, and a sentry that attaches waits for
 * the exec. So another thread has to reap those that have died in a sentry's hold.
 */
void sentries_reap(struct tracer *tracer);

/* ptrace_sample.c: turns what a stopped thread is owed into samples. */
struct cpu_state;
void sample_thread(struct tracer *tracer, struct traced_thread *thread,
		   const struct cpu_state *state, struct buffer *stack);
