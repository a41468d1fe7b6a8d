#include "pipeline/trace/trace_stacks.h"

struct trace_stacks *trace_stacks_new(size_t branch_depth)
{
	struct trace_stacks *stacks =
		malloc(sizeof *stacks + 2 * branch_depth * sizeof *stacks->branches);

	if (!stacks)
		return NULL;
	stacks->depth = branch_depth;
	stacks->call_count = stacks->first = stacks->branch_count = 0;
	return stacks;
}

static void add_branch(struct trace_stacks *stacks, const struct etm_branch *branch)
{
	if (!stacks->first) {
		memcpy(stacks->branches + stacks->depth, stacks->branches,
		       stacks->branch_count * sizeof *stacks->branches);
		stacks->first = stacks->depth;
	}
	stacks->branches[--stacks->first] = (struct perf_branch_entry){ branch->from, branch->to };
	stacks->branch_count = MIN(stacks->branch_count + 1, stacks->depth);
}

static void enter(struct trace_stacks *stacks, struct open_call call)
{
	if (stacks->call_count == MOST_OPEN_CALLS) {
		stacks->call_count /= 2;
		memcpy(stacks->calls, stacks->calls + stacks->call_count, sizeof stacks->calls / 2);
	}
	stacks->calls[stacks->call_count++] = call;
}

/* What only looks like a return matches no call. An exception may return anywhere. */
static void leave(struct trace_stacks *stacks, const struct etm_branch *branch)
{
	for (size_t i = stacks->call_count; i--;) {
		const struct open_call *call = &stacks->calls[i];

		if (branch->facts.is_exception_return ? call->is_exception
						      : call->return_address == branch->to) {
			stacks->call_count = i;
			return;
		}
	}
}

void trace_stacks_follow(struct trace_stacks *stacks, const struct etm_step *step)
{
	const struct etm_branch *branch = &step->branch;
	uint64_t next = branch->from + step->source_size;

	if (!step->is_taken || !branch->to)
		return;
	if (stacks->depth && branch->from)
		add_branch(stacks, branch);
	if (branch->flags & IS_CALL && next != branch->to)
		enter(stacks, (struct open_call){ next, branch->facts.exception });
	else if (branch->flags & (IS_RETURN | IS_TRACE_BEGIN))
		leave(stacks, branch);
}

size_t trace_stacks_chain(const struct trace_stacks *stacks, uint64_t ip, uint64_t kernel_start,
			  uint64_t *chain, size_t room)
{
	uint64_t context = 0;
	size_t length = 0;

	for (size_t i = stacks->call_count + 1; i--;) {
		uint64_t address = i == stacks->call_count ? ip : stacks->calls[i].return_address;
		uint64_t wanted = address >= kernel_start ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;

		if (length + (wanted != context) >= room)
			break;
		if (wanted != context)
			chain[length++] = context = wanted;
		chain[length++] = address;
	}
	return length;
}
