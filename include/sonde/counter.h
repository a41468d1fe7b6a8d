/*
 * Counting. A counter opens events on its targets, and gives each event's sum over all of them.
 * Only one thread may use a counter at a time. The child of a fork may read and close it.
 */
#ifndef SONDE_COUNTER_H
#define SONDE_COUNTER_H

#include <stdbool.h>
#include <stdint.h>

#include <sonde/events.h>
#include <sonde/target.h>

struct sonde_counter;

enum sonde_counter_flag {
	/* Add the threads and processes that a target starts. */
	SONDE_COUNT_CHILDREN = 1 << 0,
	/* The target's next exec enables counting. */
	SONDE_COUNT_FROM_EXEC = 1 << 1,
	/* An event that this machine cannot count is no error, and its group does without it. */
	SONDE_COUNT_SKIP_UNSUPPORTED = 1 << 2,
};

struct sonde_counter_options {
	size_t size;
	uint64_t flags;
	const char *cpus; /* for cgroups and CPUs, such as "0-3,8"; default: all */
};

/*
 * Copies the events. Where only user mode may be counted, events that do not ask for the kernel
 * are limited to that, and get ":u" in their names.
 */
SONDE_API struct sonde_error *sonde_counter_new(const struct sonde_events *events,
						const struct sonde_counter_options *options,
						struct sonde_counter **counter);
SONDE_API void sonde_counter_close(struct sonde_counter *counter);

/* Any number of times. A new target waits for the next enable. On failure nothing is added. */
SONDE_API struct sonde_error *sonde_counter_attach(struct sonde_counter *counter,
						   const struct sonde_target *target);

/* The events as they were opened. */
SONDE_API const struct sonde_events *sonde_counter_events(const struct sonde_counter *counter);

/* Async-signal-safe. */
SONDE_API void sonde_counter_enable(struct sonde_counter *counter);
SONDE_API void sonde_counter_disable(struct sonde_counter *counter);

/*
 * Takes the counts since the last reset or lap, each group's together, for sonde_counter_get.
 * A thread that counts itself, without its children, needs no system call where the kernel allows.
 */
SONDE_API struct sonde_error *sonde_counter_read(struct sonde_counter *counter);

/* Reads, and starts again from zero at that same instant, so that laps add up to the whole. */
SONDE_API struct sonde_error *sonde_counter_lap(struct sonde_counter *counter);

/* Sets the values and times to zero, also those of children that have exited. */
SONDE_API struct sonde_error *sonde_counter_reset(struct sonde_counter *counter);

enum sonde_count_state {
	SONDE_COUNTED,
	SONDE_NOT_COUNTED,   /* no target ran while it was enabled, or it never got the PMU */
	SONDE_NOT_SUPPORTED, /* it is open on no target */
};

struct sonde_count {
	size_t size;
	uint64_t value;
	/* Events that outnumber the PMU's counters take turns. This estimates the whole count. */
	uint64_t scaled;
	uint64_t time_enabled, time_running; /* ns, summed over threads or CPUs */
	enum sonde_count_state state;
	bool by_rdpmc; /* it was read from the PMU's register, without a system call */
};

/* What the last read or lap found for the event at `index`. */
SONDE_API void sonde_counter_get(const struct sonde_counter *counter, size_t index,
				 struct sonde_count *count);

#endif
