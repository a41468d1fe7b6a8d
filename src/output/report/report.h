/* A profile in the layout of `perf report --stdio`, or the same rows as JSON. */
#pragma once

#include "analysis/wall_clock.h"
#include "output/report/report_keys.h"

enum graph_style {
	GRAPH_ABSOLUTE,
	GRAPH_FRACTAL,
	GRAPH_FLAT,
	GRAPH_FOLDED,
	GRAPH_NONE,
};

enum graph_order {
	ORDER_DEFAULT, /* callers first if there is a column of children */
	ORDER_CALLERS_FIRST,
	ORDER_CALLEES_FIRST,
};

enum graph_key {
	BY_FUNCTION,
	BY_ADDRESS,
	BY_LINE,
};

enum graph_value {
	AS_PERCENT,
	AS_PERIOD,
	AS_COUNT,
};

enum grouping {
	GROUPS_AS_RECORDED,
	GROUPS_FORCED, /* if none were recorded, all events are one */
	GROUPS_NONE,
};

/* What is counted. */
enum report_mode {
	MODE_AS_RECORDED, /* branches if there are any, and else samples */
	MODE_SAMPLES,
	MODE_BRANCHES,
	MODE_MEMORY, /* samples, by their latency */
};

struct graph_options {
	enum graph_style style;
	enum graph_order order;
	enum graph_key key;
	enum graph_value value;
	double threshold; /* percent */
	uint64_t limit;	  /* of a branch's children; 0 for none */
};

typedef VEC(const struct column_kind *) kind_list;

struct report_options {
	enum report_mode mode;
	enum weighing weighing;
	kind_list sort, fields;
	const char *sort_text;		   /* as it was given, or NULL */
	bool extends_sort, extends_fields; /* the defaults come first */
	VEC(uint64_t) widths;
	const char *separator;
	struct graph_options graph;
	enum grouping grouping;
	double percent_limit;
	uint64_t time_quantum, max_stack;
	struct pattern parents, last_callers; /* of -p and of --ignore-callees */
	const char *symbol_filter;
	bool has_parent;
	bool omits_children, omits_inlines, omits_unnamed, omits_others;
	bool shows_samples, shows_period, shows_modes;
	bool is_relative, is_quiet;
	bool keeps_mangled, has_full_paths, in_nanoseconds;
	bool as_json;
};

/* Runs the replay, and prints as it goes. */
MUST_CHECK struct sonde_error *print_report(struct replay *replay,
					    const struct report_options *options);
