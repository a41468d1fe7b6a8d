/* Which samples the user has asked for. All zeroes takes every one; so does an empty list. */
#pragma once

#include "kernel/cpus.h"
#include "kernel/tasks.h"
#include "pipeline/item.h"
#include "process/site.h"

/* Both ends are in it. */
struct time_span {
	uint64_t start, end;
	bool is_share; /* they are parts of the recording, where all of it is NS_PER_S */
};

typedef VEC(struct time_span) span_list;
typedef VEC(char *) name_list;

struct filter {
	span_list times;
	struct cpus cpus;
	bool has_cpus;
	task_list pids, tids;
	name_list comms, modules, functions;
	VEC(uint64_t) addresses; /* what `functions` are if read as hex */
};

/* Turns the spans that are shares into times. */
void filter_set_duration(struct filter *filter, uint64_t first, uint64_t last);

/* Call it whenever `functions` has changed. */
MUST_CHECK struct sonde_error *filter_find_addresses(struct filter *filter);

/* A sample that fails this counts as not recorded; one that fails those below, as not shown. */
bool filter_takes_moment(const struct filter *filter, const struct sonde_sample *sample);
bool filter_takes_task(const struct filter *filter, const struct item *item);

/* It demangles, so keep the answer. A function may be named with or without its parameters. */
bool filter_takes_code(const struct filter *filter, const struct module *module,
		       const struct function *function);

/* Processes share one module for their JIT code, so that needs this as well. */
bool filter_takes_jit_of(const struct filter *filter, pid_t pid);

static inline bool is_other_code(const struct filter *filter, const struct site *site, pid_t pid)
{
	return site->is_in_other_code ||
	       (site->module->kind == MODULE_ANONYMOUS && !filter_takes_jit_of(filter, pid));
}

/* Whether the leaf, or the start of its function, lay at one of the addresses. */
bool filter_takes_address(const struct filter *filter, const struct frame *leaf);

static inline bool is_other_leaf(const struct filter *filter, const struct frame *leaf, pid_t pid)
{
	return is_other_code(filter, leaf->site, pid) && !filter_takes_address(filter, leaf);
}

static inline bool filter_has_code(const struct filter *filter)
{
	return filter->modules.count || filter->functions.count;
}

void filter_free(struct filter *filter);
