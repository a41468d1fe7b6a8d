/* A thread's last branches and open calls, as its trace has shown them. */
#pragma once

#include <linux/perf_event.h>

#include "coresight/etm_flow.h"

enum {
	MOST_OPEN_CALLS = 1024, /* the outermost are forgotten */
};

struct trace_stacks {
	size_t call_count;
	struct open_call {
		uint64_t return_address;
		bool is_exception;
	} calls[MOST_OPEN_CALLS];

	/* The newest branch comes first, and they move up once they have reached the start. */
	size_t depth, first, branch_count;
	struct perf_branch_entry branches[];
};

/* Free it with free(). NULL if memory ran out. */
struct trace_stacks *trace_stacks_new(size_t branch_depth);
void trace_stacks_follow(struct trace_stacks *stacks, const struct etm_step *step);

/* Writes up to `room` words, at least 2, as a sample's chain has them; and gives how many. */
size_t trace_stacks_chain(const struct trace_stacks *stacks, uint64_t ip, uint64_t kernel_start,
			  uint64_t *chain, size_t room);
