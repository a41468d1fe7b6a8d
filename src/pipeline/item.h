/* What the pipeline delivers: a record, with all that is known about it at its time. */
#pragma once

#include "abi/catalog.h"
#include "pipeline/stack_loan.h"
#include "unwind/stack.h"

struct item {
	const struct perf_event_header *record;
	const struct catalog_event *event;
	struct sonde_sample sample; /* of other records, their trailer */
	struct module *mapped;	    /* of a mapping of code */

	char comm[COMM_SIZE]; /* of a sample or a switch */

	/* The rest is set for samples only. */
	struct frame leaf; /* at sample.ip, from which the stack's first frame may have skidded */
	/*
	 * Leaf first. Those of the kernel come before those of the user, and a cut stack ends in a
	 * frame of the module [cut]. Where no stack was recorded there is just the leaf.
	 */
	struct frame *frames;
	size_t depth;
	struct stack_end end;
	struct stack_loan *loan; /* if set, it has the bytes of sample.stack */
};

/* The item lasts until the sink returns. */
typedef struct sonde_error *item_sink(void *context, const struct item *item);

static inline bool has_stacks(const struct perf_event_attr *attr)
{
	return attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}
