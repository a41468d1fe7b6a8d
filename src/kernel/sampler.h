/* The inside of a sampler, which the files of its parts share. */
#pragma once

#include <pthread.h>

#include <sonde/sampler.h>

#include "abi/catalog.h"
#include "abi/word_map.h"
#include "kernel/event_set.h"
#include "kernel/fork_guard.h"
#include "kernel/probe.h"
#include "kernel/ring.h"
#include "kernel/twins.h"

enum {
	DEFAULT_FREQUENCY = 999, /* out of step with anything that runs each millisecond */
	RUN_LENGTH = 32,	 /* how many samples of one size are decoded at once */
	TRACKING_FLAGS = SONDE_TRACK_TASKS | SONDE_TRACK_CODE | SONDE_TRACK_DATA,
};

/* How much a ring had got at some moment, since its start. */
struct ring_level {
	uint64_t bytes, samples, aux_bytes;
};

struct sampler_ring {
	struct ring ring; /* what is drained */
	/* If samples overwrite: the kernel's ring, of which `ring` is a copy. */
	struct ring backward;
	uint64_t copied_until;
	int cpu, fd;
	bool owns_fd;
	bool watches_writers; /* as `fd` may hang up while they live */
	uint64_t drained;     /* atomic: samples */
	/* Atomic, and one word so that they agree: the low halves of the tail and of `drained`. */
	uint64_t progress;
	bool holds_space;
	uint64_t held_until; /* how far it has been drained, if it holds its space */
	uint64_t aux_head_at_drain;
	bool may_have_dropped;	     /* atomic: it has been crowded, or paused */
	struct ring_level signalled; /* the helper thread's own */
};

/* One ring's part in a drain. */
struct drain_lane {
	struct sampler_ring *ring;
	struct ring_pass pass;
	uint64_t samples;  /* since its space was last given back */
	uint64_t required; /* where an ordered drain must get to */
	uint64_t time;	   /* of its next record, in an ordered drain */
};

/* Stands between the kernel and a caller who wants signals that the kernel cannot send. */
struct signal_helper {
	bool is_running;
	pthread_t thread;
	pthread_mutex_t lock; /* keeps it out while targets are attached */
	int stop_fd, pipe[2];
	uint64_t signalled_budget_end;
};

struct sonde_sampler {
	struct sonde_sampler_options options; /* with the defaults filled in */
	struct abilities abilities;
	struct cpus online_cpus, sampled_cpus;
	const bool *is_ours; /* in a page that a fork wipes */

	struct event_set set;
	struct word_map word_map; /* all zeroes unless drains may take the fast path */
	struct table event_by_id;
	struct perf_event_attr tracker_attr;
	VEC(struct descriptor) trackers;
	VEC(struct sampler_ring) rings;
	struct fork_guard fork_guard;
	struct twins twins;
	/* Set before attaching: new trace replaces the oldest, and AUX records bring no bytes. */
	bool overwrites_aux;

	/* Waking. */
	int epoll_fd, timer_fd;
	bool targets_can_end;
	size_t hung_up;	   /* how many of the set's first descriptors have lost their tasks */
	uint64_t empty_at; /* atomic: no waiting record is older than this */
	struct signal_helper helper;

	/* Atomic, for any thread or signal handler. */
	unsigned drain_state;
	bool is_enabled, has_budget;
	uint64_t budget_end; /* the number of the overflow at which stop_after stops */
	bool kernel_counts_down;
	uint64_t delivered, reported_lost;
	uint64_t twin_samples, excess_samples; /* drained, but not delivered */

	/* For whoever is draining. */
	VEC(struct drain_lane) lanes;
	const struct sampler_ring *draining; /* of the record that is being handed over */
	struct sonde_record run[RUN_LENGTH]; /* filled, with the pointers, at the first run */
	const struct sonde_record *run_pointers[RUN_LENGTH];
	struct ring_scratch scratch;
};

#define load_relaxed(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define store_relaxed(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

/* Lists the events as they were opened. The trackers' ids count as the first event's. */
MUST_CHECK struct sonde_error *sampler_describe(const struct sonde_sampler *sampler,
						struct catalog *catalog);

MUST_CHECK struct sonde_error *sampler_check_ours(const struct sonde_sampler *sampler);

/* sampler_budget.c */
void sampler_choose_countdown(struct sonde_sampler *sampler);
/* Whether stop_after has come to `budget_end`, drained or not. Async-signal-safe. */
bool sampler_has_spent(const struct sonde_sampler *sampler, uint64_t budget_end);
/* True for the one call that grants a budget: the first, or the next after it is spent. */
bool sampler_renew_budget(struct sonde_sampler *sampler);

/* sampler_plan.c: from options to attrs. */
MUST_CHECK struct sonde_error *sampler_plan(struct sonde_sampler *sampler);
void events_set_rates(struct sonde_events *events, uint64_t period, uint64_t frequency);
struct perf_event_attr ring_owner_attr(const struct sonde_sampler *sampler, bool is_backward);
uint32_t byte_mark(const struct sonde_sampler_options *options);

/* sampler_attach.c */
MUST_CHECK struct sonde_error *sampler_make_cpu_rings(struct sonde_sampler *sampler);

/* drain.c: these keep drains out. */
void drain_lock(struct sonde_sampler *sampler);
void drain_unlock(struct sonde_sampler *sampler);

/*
 * From now on drains give no space back, so that the records stay where they are, all but those
 * that were put together in sampler->scratch. For a caller that drains from one thread.
 */
void sampler_hold_space(struct sonde_sampler *sampler);
bool sampler_holds_much(const struct sonde_sampler *sampler);
void sampler_release_space(struct sonde_sampler *sampler);

/*
 * Unless a ring may have dropped a record, a clock's `lost` is only the late ticks that Linux 7.3
 * counts there too. Ask after reading it. Async-signal-safe.
 */
bool sampler_may_have_dropped(const struct sonde_sampler *sampler);

/* wake.c */
MUST_CHECK struct sonde_error *wake_init(struct sonde_sampler *sampler);
MUST_CHECK struct sonde_error *wake_watch(struct sonde_sampler *sampler, int fd);
void wake_follow_targets(struct sonde_sampler *sampler);
void wake_acknowledge(struct sonde_sampler *sampler, int fd, uint32_t events);
/* For the helper thread: how many signals have fallen due since it last asked. */
uint64_t wake_take_signals(struct sonde_sampler *sampler);
/* How many samples the rings have ever held, drained or not. Async-signal-safe. */
uint64_t wake_count_samples(const struct sonde_sampler *sampler);

/* wake_signal.c */
MUST_CHECK struct sonde_error *signals_start(struct sonde_sampler *sampler);
MUST_CHECK struct sonde_error *signals_connect(const struct sonde_sampler *sampler, int fd);
void signals_stop(struct sonde_sampler *sampler);
