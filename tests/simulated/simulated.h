/*
 * A simulated kernel with the PMUs that SYSFS_PATH describes, linked in place of syscalls.c.
 *
 * Each hardware event stands on a real clock event on its real target, so pids, times, mappings
 * and stacks are true, and the real kernel applies the rules that all events share. A thread takes
 * each tick of that clock to the PMU's driver, which makes a sample or some trace of it.
 * tests/system/simulated.py lists the settings.
 */
#pragma once

#include <pthread.h>

#include "abi/sample.h"
#include "kernel/cpus.h"
#include "kernel/ring.h"

struct sim_event;

/* A sample of the real clock, for a driver to rewrite. */
struct tick {
	struct sonde_sample sample;
	uint16_t misc;
	struct perf_branch_entry branches[32];
	uint8_t raw[80];
};

struct driver {
	int (*init)(struct sim_event *event); /* gives an errno, or 0 */
	void (*on_tick)(struct sim_event *event, struct tick *tick);
	bool has_aux;					  /* and then it is exclusive too */
	bool ticks_at_faults;				  /* and not by the clock */
	bool (*takes_aux)(const struct sim_event *event); /* NULL for always */
	int (*check_filter)(const struct sim_event *event, const char *filter); /* NULL for none */
};

extern const struct driver intel_driver, amd_driver, ibs_driver, arm_driver, spe_driver, etm_driver;

struct sim_pmu {
	char name[64];
	int directory;
	uint32_t type;
	struct cpus cpus; /* empty for all */
	const struct driver *driver;
};

struct sim_ring {
	struct ring real, shown;
	uint64_t watermark, next_wakeup, samples_since_wakeup, unreported_loss;

	uint64_t aux_written; /* beyond the head, until it is committed */
	uint64_t aux_watermark, aux_wakeups;
	struct ring aux_charge; /* a real ring, so that the area counts as locked memory */
};

struct sim_event {
	struct sim_event *next, *leader;
	struct perf_event_attr attr, real_attr;
	pid_t task;
	int cpu;
	const struct sim_pmu *pmu; /* NULL for an event that the real kernel has */
	int fd, bell;		   /* the ends of a pipe, of which the caller polls the first */
	int real_fd;
	uint64_t id;
	struct sim_ring *ring;

	bool was_joined;    /* to a ring, and so was no mere trial */
	bool is_silent;	    /* it never overflows */
	bool may_batch;	    /* it qualifies for multi-entry PEBS */
	bool is_stopped;    /* by a full AUX area */
	unsigned seed;	    /* of its operations */
	struct buffer held; /* samples that the hardware has not handed over yet */
	size_t held_count;
	struct sonde_sample last; /* the previous tick, while its thread runs on; or zeroes */
	uint64_t config3, aux_flags;
	char *filter;
	struct cpus identified; /* those whose trace ID it has told */
	uint64_t samples, batched, lost, wakeups, traced, truncations;
};

/* machine.c */
const struct sim_pmu *pmu_named(const char *name);
const struct sim_pmu *pmu_for(const struct perf_event_attr *attr, int cpu);
bool pmu_covers(const struct sim_pmu *pmu, int cpu);
bool pmu_has(const struct sim_pmu *pmu, const char *file);
long pmu_number(const struct sim_pmu *pmu, const char *file);
uint64_t setting(const char *name); /* from the environment; 0 if unset */

/* kernel.c. The lock is held whenever a driver runs. */
extern pthread_mutex_t kernel_lock;
extern struct sim_event *all_events;

#define each_event(event) for (struct sim_event *event = all_events; event; event = event->next)

struct sim_event *event_by_fd(int fd);

static inline void unlock(pthread_mutex_t **lock)
{
	int saved_errno = errno;

	pthread_mutex_unlock(*lock);
	errno = saved_errno;
}

#define HOLD_KERNEL_LOCK                                                               \
	CLEANUP(unlock) __attribute__((unused)) pthread_mutex_t *held_ = &kernel_lock; \
	pthread_mutex_lock(held_)

/* pump.c */
void pump_watch(struct sim_event *event);
void pump_all(void);
void pump_forget(void); /* in the child of a fork */

/* output.c */
void output_record(struct sim_event *event, const void *record);
void output_words(struct sim_event *event, uint32_t type, const uint64_t *words, size_t size,
		  const struct sonde_sample *trailer);
void output_sample(struct sim_event *event, const struct tick *tick);
void output_held(struct sim_event *event, const struct tick *tick, size_t capacity);
void output_trace(struct sim_event *event, const struct tick *tick, const struct buffer *bytes);
void output_flush(struct sim_event *event); /* as when its task leaves the CPU */

/* operations.c: what the simulated CPU is found doing. */
enum operation_kind {
	LOAD = 1 << 0,
	STORE = 1 << 1,
	BRANCH = 1 << 2,
	ANY_KIND = LOAD | STORE | BRANCH,
};

enum level {
	L1,
	L2,
	L3,
	RAM,
};

enum {
	ISSUE_LATENCY = 3, /* what an instruction takes beyond its access */
	PAGE = 4096,
};

#define PHYSICAL(address) ((address) % PAGE + BIT(32))

struct operation {
	enum operation_kind kind;
	enum level level;
	uint16_t latency;
	bool misses_tlb;
	uint64_t address;
};

/* False if none passes the filters. */
bool next_operation(struct sim_event *event, unsigned kinds, uint64_t least_latency,
		    struct operation *operation);
void describe_access(const struct sim_event *event, const struct operation *operation,
		     struct sonde_sample *sample);
int check_branch_filter(const struct sim_event *event);
void add_branches(const struct sim_event *event, struct tick *tick);
void make_precise(const struct sim_event *event, struct tick *tick);

static inline bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static inline bool has_branches(const struct sim_event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK;
}

static inline bool in_kernel(const struct tick *tick)
{
	return (tick->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

/* The hardware's counter, as a ring's control page relates it to the time of samples. */
enum {
	COUNTER_SHIFT = 10,
	NS_PER_COUNT = 2,
	COUNTER_START = 1000000,
};

static inline uint64_t counter_at(uint64_t time)
{
	return (time - COUNTER_START) / NS_PER_COUNT;
}
