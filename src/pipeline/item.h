/* What the pipeline delivers: a record, with all that is known about it at its time. */
#pragma once

#include "abi/catalog.h"
#include "coresight/flow.h"
#include "pipeline/stack_loan.h"
#include "unwind/stack.h"

/* Of a sample or a gap that is made of an instruction trace. All zeroes of any other item. */
struct traced {
	struct flow_facts facts; /* with the instruction's bytes if itrace.wants_code is set */
	uint32_t queue; /* exceptions nest within one: it is a CPU's trace, or a thread's */

	/* Of GAP_NO_CODE: what is mapped at sample.ip, or NULL, and why it has no code. */
	const struct module *image;
	const char *why_missing;
};

struct item {
	const struct perf_event_header *record; /* of a sample made of a trace, only a header */
	const struct catalog_event *event;
	struct sonde_sample sample; /* of other records, their trailer */
	struct module *mapped;	    /* of a mapping of code */

	char comm[COMM_SIZE];  /* of the thread in `sample`, once the record has had effect */
	bool is_of_other_task; /* the filter rejects its task; a sample then has no stack */
	struct traced traced;

	/* The rest is set for samples only. */
	struct frame leaf; /* at sample.ip, from which the stack's first frame may have skidded */
	/*
	 * Leaf first. Those of the kernel come before those of the user, and a cut stack ends in a
	 * frame of the module [cut]. Where no stack was recorded there is just the leaf.
	 */
	struct frame *frames;
	size_t depth;
	struct frame *branch_frames; /* under WANT_BRANCHES: each source, then its target */
	struct frame *data;	     /* under WANT_DATA: at sample.address */
	struct stack_end end;
	bool is_in_other_code;	 /* the filter rejects its leaf */
	uint16_t branch_flags;	 /* a sum of `enum branch_flag` */
	struct stack_loan *loan; /* if set, it has the bytes of sample.stack */
};

/* The item lasts until the sink returns. */
typedef struct sonde_error *item_sink(void *context, const struct item *item);

static inline bool is_sample(const struct item *item)
{
	return item->record->type == PERF_RECORD_SAMPLE;
}

/*
 * A gap comes under ITRACE_GAPS or ITRACE_EXCEPTIONS. It is no sample, its record is only a header
 * of type AUXTRACE_ERROR, and `sample` has its cpu, pid, tid, time, and ip if that is known.
 */
static inline bool is_gap(const struct item *item)
{
	return item->traced.facts.gap;
}

static inline bool is_filtered_out(const struct item *item)
{
	return item->is_of_other_task || item->is_in_other_code;
}

static inline bool has_stacks(const struct perf_event_attr *attr)
{
	return attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}
