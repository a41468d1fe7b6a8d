/* What IBS saw of instruction fetches, by function: cache and TLB misses, and latency. */
#pragma once

#include "pipeline/replay/replay.h"

struct fetch_report_options {
	double percent_limit; /* leave out functions with a smaller share of the latency */
	bool as_json, keeps_mangled;
};

/* Whether an event of the recording is ibs_fetch, with raw samples. */
bool has_fetch_samples(const struct replay *replay);

/* Runs the replay. It fails, saying how to record them, if there are no such samples. */
MUST_CHECK struct sonde_error *print_fetch_report(struct replay *replay,
						  const struct fetch_report_options *options);
