/*
 * Sampling. A sampler opens events on its targets and gathers their records in rings. It wakes its
 * caller when the caller's policy says so, and hands out the records without copying them.
 *
 * Only one thread may attach, wait or close at a time. Any thread, and any signal handler, may
 * call the functions marked async-signal-safe. In the child of a fork a sampler delivers nothing
 * and changes nothing for the parent; the child may only close it.
 */
#ifndef SONDE_SAMPLER_H
#define SONDE_SAMPLER_H

#include <signal.h>
#include <stdbool.h>

#include <sonde/events.h>
#include <sonde/sample.h>
#include <sonde/target.h>

struct sonde_sampler;

enum sonde_sampler_flag {
	/* Follow the threads and processes that a target starts. Implies SONDE_TRACK_TASKS. */
	SONDE_INHERIT = 1 << 0,
	/* One ring for each attached thread, not for each CPU. The kernel cannot inherit those. */
	SONDE_RING_PER_THREAD = 1 << 1,
	/* The target's next exec enables sampling, or only tracking. */
	SONDE_ENABLE_ON_EXEC = 1 << 2,
	SONDE_TRACK_ON_EXEC = 1 << 3,
	/* Each drain merges the rings by time. */
	SONDE_ORDERED = 1 << 4,
	/* New samples replace the oldest, and are read by sonde_sampler_snapshot. */
	SONDE_OVERWRITE = 1 << 5,
	/* Further records. The first three come even while sampling is disabled. */
	SONDE_TRACK_TASKS = 1 << 6, /* COMM, FORK and EXIT */
	SONDE_TRACK_CODE = 1 << 7,  /* MMAP2 */
	SONDE_TRACK_DATA = 1 << 8,  /* MMAP2, for what is not executable */
	SONDE_TRACK_SWITCHES = 1 << 9,
};

enum sonde_delivery {
	SONDE_BY_WAIT, /* sonde_sampler_wait, alone or with sonde_sampler_fd */
	/*
	 * A signal, whose si_code is POLL_IN or POLL_HUP. Each Nth sample sends one; other reasons
	 * may share one, and the targets' end sends none. A real-time signal that finds its queue
	 * full becomes a SIGIO, so handle or block that too.
	 */
	SONDE_BY_SIGNAL,
	/*
	 * A SIGTRAP for every overflow, in the thread that caused it, before it runs on. An exec
	 * removes the events, and SONDE_INHERIT follows only threads. Linux 5.13.
	 */
	SONDE_BY_TRAP,
};

struct sonde_sampler_options {
	size_t size;
	uint64_t flags;

	/* For events whose text sets neither. Default: every hit of a probe, or else 999 Hz. */
	uint64_t period, frequency;
	/* PERF_SAMPLE_ bits, added to each event's own. Default: IP, TID and TIME. */
	uint64_t sample_type;
	const char *cpus; /* where to sample, such as "0-3,8"; default: all */
	size_t ring_size; /* bytes, rounded up to a power of two; default: 256 KiB */
	size_t aux_size; /* likewise, of the first event's AUX area; default: 128 KiB for a trace */

	/*
	 * When to wake, counted for each ring from its start. Any may be combined. Without the
	 * first two, wakeup_bytes is half the ring. With both, the kernel puts the next mark for
	 * bytes off by one byte at each wakeup for samples.
	 */
	uint32_t wakeup_samples; /* at every Nth sample */
	uint32_t wakeup_bytes;	 /* each time that this many more bytes of any records are passed */
	uint64_t wakeup_aux_bytes; /* likewise for the AUX area; default: half of it */
	uint64_t max_latency_ns;   /* before any record has waited longer; default: no deadline */
	uint64_t stop_after;	   /* overflows in all, after which it wakes and disables itself */

	/* How to wake. */
	enum sonde_delivery delivery;
	int signal;	       /* default: SIGIO */
	int64_t signal_thread; /* a tid; default: any thread of this process */
	uint64_t trap_data;    /* for sonde_trap_decode to give back */
};

/*
 * Copies the events. Where only user mode may be sampled, events that do not ask for the kernel
 * are limited to that, and get ":u" in their names. Too little locked memory is ENOMEM.
 */
SONDE_API struct sonde_error *sonde_sampler_new(const struct sonde_events *events,
						const struct sonde_sampler_options *options,
						struct sonde_sampler **sampler);

/* Any number of times, before it is first enabled. NULL is this thread. On failure, close it. */
SONDE_API struct sonde_error *sonde_sampler_attach(struct sonde_sampler *sampler,
						   const struct sonde_target *target);

/*
 * The events as they were opened, which is what a record's event refers to. They differ in number
 * or order from those given only where a PMU demands it: a trace's event comes first, and Intel's
 * mem-loads may get mem-loads-aux before it.
 */
SONDE_API const struct sonde_events *sonde_sampler_events(const struct sonde_sampler *sampler);

/*
 * Async-signal-safe. After stop_after has stopped it, enabling allows as many samples again.
 * Where the kernel cannot count down, as for several rings, or for breakpoints and tracepoints on
 * kernels that cannot restart them, it is the drain that disables, and counts the excess as lost.
 * Enable before that drain, and the excess goes to the new allowance.
 */
SONDE_API void sonde_sampler_enable(struct sonde_sampler *sampler);
SONDE_API void sonde_sampler_disable(struct sonde_sampler *sampler);

enum sonde_wake_reason {
	SONDE_WAKE_SAMPLES = 1 << 0,
	SONDE_WAKE_BYTES = 1 << 1,
	SONDE_WAKE_AUX = 1 << 2,
	SONDE_WAKE_DEADLINE = 1 << 3,
	SONDE_WAKE_FILLING = 1 << 4, /* a ring might overflow before wakeup_samples is reached */
	SONDE_WAKE_STOPPED = 1 << 5, /* stop_after is reached */
	SONDE_WAKE_ENDED = 1 << 6, /* all targets have exited, with all that inherited from them */
};

/*
 * Waits until the policy says to wake, and gives the reasons. They hold until the records are
 * drained; the last two hold after that too. They are 0 after `timeout_ms` (-1: never), or when a
 * signal handler has run.
 */
SONDE_API struct sonde_error *sonde_sampler_wait(struct sonde_sampler *sampler, int timeout_ms,
						 unsigned *reasons);

/*
 * For the caller's own poll or epoll loop; -1 with SONDE_BY_SIGNAL. When it is readable, call
 * sonde_sampler_wait with a timeout of 0, and drain if that gives a reason. It may give none: the
 * kernel also wakes at each half ring, and the deadline's timer always runs. Polling it uses up a
 * wakeup, and so does adding it to an epoll set: do that before enabling, and drain to the end.
 */
SONDE_API int sonde_sampler_fd(const struct sonde_sampler *sampler);

/* All that the record points to lasts until it returns. Return false to stop after this one. */
typedef bool sonde_record_handler(void *context, const struct sonde_record *record);

/*
 * Hands each waiting record to `handle`, once, and returns how many. Async-signal-safe, and keeps
 * errno. If another call is draining, that one takes over the work and this one returns 0.
 */
SONDE_API size_t sonde_sampler_drain(struct sonde_sampler *sampler, sonde_record_handler *handle,
				     void *context);

/* Return false to stop after these. */
typedef bool sonde_batch_handler(void *context, const struct sonde_record *const *records,
				 size_t count);

/*
 * The same, with several records to a call where they are samples of one fixed size. That is a
 * little faster for a handler that can keep its state in registers.
 */
SONDE_API size_t sonde_sampler_drain_batches(struct sonde_sampler *sampler,
					     sonde_batch_handler *handle, void *context);

/*
 * As sonde_sampler_drain, but it waits for its turn, so all that came before it is delivered when
 * it returns. Hence no signal handler or record handler may call it.
 */
SONDE_API size_t sonde_sampler_flush(struct sonde_sampler *sampler, sonde_record_handler *handle,
				     void *context);

/* With SONDE_OVERWRITE: flushes, and adds the samples since the last one that are still there. */
SONDE_API size_t sonde_sampler_snapshot(struct sonde_sampler *sampler, sonde_record_handler *handle,
					void *context);

struct sonde_sampler_totals {
	size_t size;
	uint64_t delivered; /* samples */
	/* Records that found their ring full. Before Linux 6.0 a loss at the very end is missed. */
	/* Samples beyond stop_after, or left at closing, count too; overwritten ones do not. */
	uint64_t lost;		/* samples, and switches */
	uint64_t lost_tracking; /* the others; before Linux 6.0 they count as `lost` */
	uint64_t count;		/* of the first event; 0 if it cannot be known */
};

SONDE_API void sonde_sampler_get_totals(const struct sonde_sampler *sampler,
					struct sonde_sampler_totals *totals);

/*
 * Disables the sampler, hands what is left to `handle`, fills in `totals` and frees it. Either
 * may be NULL. A signal may still be pending, so first see to it that no handler uses the sampler.
 */
SONDE_API void sonde_sampler_close(struct sonde_sampler *sampler, sonde_record_handler *handle,
				   void *context, struct sonde_sampler_totals *totals);

struct sonde_trap {
	uint64_t data;	  /* the option trap_data */
	uint64_t address; /* that a breakpoint or page fault hit */
	uint32_t type;	  /* the event's */
	bool is_late;	  /* SIGTRAP was blocked when it happened */
};

/* `siginfo` is a handler's siginfo_t. False if no event caused the signal. Async-signal-safe. */
SONDE_API bool sonde_trap_decode(const void *siginfo, struct sonde_trap *trap);

#endif
