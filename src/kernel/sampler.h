/*
 * Opens events on threads or CPUs, and gathers their records in one ring for each CPU.
 * Beside the caller's events it opens a tracker, which reports forks, execs and mappings.
 */
#pragma once

#include "abi/catalog.h"
#include "abi/sample.h"
#include "kernel/probe.h"

struct sampler;

struct sampler_options {
	struct abilities abilities;
	struct cpus cpus;	  /* tracked: a task may map on one CPU what it runs on another */
	struct cpus sampled_cpus; /* among those */
	size_t ring_size;	  /* bytes: a power of two, and a page or more */
	uint32_t
		watermark; /* the descriptor becomes readable each time that this much is written */
	bool inherit;	   /* follow the threads and processes that the targets start */
	bool track_on_exec;  /* start tracking when the target execs, not at once */
	bool sample_on_exec; /* likewise sampling, which otherwise waits for sampler_enable */
	bool track_data_mappings;
};

/*
 * Maps the rings. The events must agree on the fields of their trailers and on their clock, and
 * must outlast the sampler, which lowers `most_precise` ones and splits weak groups as needed.
 */
MUST_CHECK struct sonde_error *sampler_new(struct sonde_events *events,
					   const struct sampler_options *options,
					   struct sampler **sampler);
void sampler_free(struct sampler *sampler);

MUST_CHECK struct sonde_error *sampler_attach_cpus(struct sampler *sampler);
MUST_CHECK struct sonde_error *sampler_attach_thread(struct sampler *sampler, pid_t tid);
MUST_CHECK struct sonde_error *sampler_attach_process(struct sampler *sampler, pid_t pid);

/* Lists the events as they were opened. The tracker's ids count as the first event's. */
MUST_CHECK struct sonde_error *sampler_describe(const struct sampler *sampler,
						struct catalog *catalog);

void sampler_enable(struct sampler *sampler, bool enabled);

/* For poll(). A wakeup shows only once, so drain after each. */
int sampler_fd(const struct sampler *sampler);

/* The record lasts until the handler returns. */
typedef struct sonde_error *record_handler(void *context, const struct perf_event_header *record);

/* Makes one pass over all rings. */
MUST_CHECK struct sonde_error *sampler_drain(struct sampler *sampler, record_handler *handle,
					     void *context);

/* Whether all attached threads have exited, with all that inherited from them. */
bool sampler_targets_gone(struct sampler *sampler);

struct sampler_totals {
	uint64_t first_event_count;	      /* 0 if some threads may have been counted twice */
	uint64_t lost_samples, lost_tracking; /* both 0 without abilities.lost_counts */
};

struct sampler_totals sampler_totals(const struct sampler *sampler);
