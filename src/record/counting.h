/* Counts the events of a command, of running tasks or of CPUs, once or again and again. */
#pragma once

#include <sonde/counter.h>

#include "record/cpu_watch.h"
#include "record/signals.h"
#include "record/targets.h"

struct counting_options {
	struct sonde_events *events; /* the defaults are added to it */
	unsigned detail;	     /* how many sets of cache events to add */
	struct targets targets;
	bool no_inherit;
	uint64_t interval; /* ns, or 0 */
};

/* One run, or one interval of it. Times are in ns. */
struct lap {
	const struct sonde_counter *counter; /* holds the counts */
	uint64_t end, length;		     /* the end is measured from the start of the run */
	uint64_t user_time, system_time;     /* the command's, once it has ended */
};

typedef struct sonde_error *lap_handler(void *context, const struct lap *lap);

struct counting {
	const struct counting_options *options;
	struct heritage heritage;
	struct signals signals;
	struct command command; /* its status is that of the last run */
	struct cpu_watch cpu_watch;
	bool kernel_denied;
	bool was_told_to_end;
};

/* It is to be closed even on failure. */
MUST_CHECK struct sonde_error *counting_start(struct counting *counting,
					      const struct counting_options *options);
void counting_close(struct counting *counting);

/* One run: until the command or else the tasks have ended, or a signal says so. */
MUST_CHECK struct sonde_error *counting_run(struct counting *counting, lap_handler *handle,
					    void *context);
