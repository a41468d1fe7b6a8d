/* One block of text for each sample, as perf prints it, or one line of JSON. */
#pragma once

#include "output/fields.h"
#include "pipeline/replay/replay.h"

enum time_origin {
	TIME_AS_RECORDED,
	TIME_SINCE_FIRST,
	TIME_SINCE_PREVIOUS,
};

struct script_options {
	struct field_choice fields;
	bool hides_stacks, hides_inlines;
	size_t max_stack;
	bool nanoseconds;
	enum time_origin time_origin;
	bool is_narrow;		 /* perf's latency format */
	unsigned shown_branches; /* if not 0, only those with one of these `enum branch_flag` */
	size_t module_width;	 /* in the column of `callindent` */
	bool has_full_paths, keeps_mangled;
	uint64_t records; /* a bit for each of the kernel's types that is shown besides samples */
	bool shows_rounds;
	bool as_json;
	void (*before_writing)(void); /* may be NULL */
};

/* Adds to the user's --itrace what these options need of a trace. It sets `shown_branches`. */
struct itrace script_itrace(struct script_options *options, struct itrace itrace);

/* Runs the replay, and prints to standard output. */
MUST_CHECK struct sonde_error *print_script(struct replay *replay,
					    const struct script_options *options);
