/* What the user asks of a recording. Zero leaves a choice to the recorder. */
#pragma once

#include "kernel/events.h"
#include "pipeline/quality.h"
#include "record/targets.h"

#define HIGHEST_FREQUENCY UINT64_MAX

struct record_options {
	struct sonde_events *events; /* the recorder adds to it, and changes it */
	uint64_t frequency, period;
	uint64_t user_registers; /* a mask of those to keep in the file */
	uint64_t interrupt_registers;
	uint64_t fields;   /* further PERF_SAMPLE_ bits */
	uint64_t branches; /* PERF_SAMPLE_BRANCH_ bits */
	enum stack_mode stack_mode;
	bool lbr_stacks; /* beside the kernel's chain */
	uint32_t stack_size;
	clockid_t clock;
	bool has_clock, data_addresses, sample_cpu, switch_events, weights;
	bool only_user, only_kernel;
	bool off_cpu; /* the time that threads are blocked or preempted too */

	size_t ring_size;
	size_t aux_size; /* of each AUX area; after plan_options, 0 if no event fills one */
	uint32_t wakeup_samples, wakeup_bytes;
	uint64_t max_latency;

	struct targets targets;
	bool no_inherit, per_thread;

	bool overwrite, starts_disabled;
	bool snapshots, snapshot_at_end; /* of a trace that overwrites itself */
	size_t snapshot_size;		 /* for each AUX area; 0 for all that it holds */
	VEC(uint64_t) toggles; /* when sampling goes on, off, on..., in ns from the start */
	const char *control;
	uint64_t duration;

	const char *output;
	int compression_level; /* 0 for none */
	bool chose_compression;
	bool kcore;			   /* the output is a folder, with a copy of the kernel */
	uint64_t switch_time, switch_size; /* after which the next file starts */
	bool switch_on_signal;
	size_t most_files;   /* of those that are finished */
	char **command_line; /* our own, for the file's header */

	/* Told, in one line, of each way in which the recording is less than it could be. */
	PRINTF_LIKE(1) void (*notify)(const char *format, ...);
	void (*warn)(const char *text); /* of damaged binaries, from any thread; may be NULL */
};

static inline bool starts_enabled(const struct record_options *options)
{
	return !options->starts_disabled && !options->toggles.count;
}

static inline bool switches_output(const struct record_options *options)
{
	return options->switch_time || options->switch_size || options->switch_on_signal;
}

static inline bool chooses_wakeups(const struct record_options *options)
{
	return options->wakeup_samples || options->wakeup_bytes || options->max_latency;
}

/*
 * Left to itself the recorder looks often, so that the files of short-lived programs are still
 * there. Beside the user's own policy it looks just enough that a kill loses under a second.
 */
static inline uint64_t max_latency(const struct record_options *options)
{
	return options->max_latency ?: (chooses_wakeups(options) ? 500 : 25) * NS_PER_MS;
}
