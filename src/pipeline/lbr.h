/* Call stacks that the CPU keeps in its last branch records, as `--call-graph lbr` asks for. */
#pragma once

#include "pipeline/item.h"

/* If so, the user's part of its call chain is to be ignored. */
static inline bool has_lbr_stack(const struct item *item)
{
	return item->event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       item->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

/* Appends the user's frames, for such an item. */
MUST_CHECK struct sonde_error *lbr_add_stack(frame_list *frames, const struct item *item,
					     const struct space *user, struct module *unmapped);
