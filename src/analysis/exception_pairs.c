#include "analysis/exception_pairs.h"

enum {
	/* No kernel nests so deep: the returns must be missing from the trace. */
	DEEPEST = 64,
};

struct open_exception {
	struct occurrence occurrence;
	uint64_t step;
	bool is_thumb;
	bool has_hidden_handler; /* tracing stops in the kernel, so no return will come */
};

struct exception_stack {
	struct exception_queue *queue;
	VEC(struct open_exception) open;
};

struct exception_queue {
	struct table stacks; /* by tid */
	int32_t tid;	     /* that runs */

	/* The steps at which these last happened. */
	uint64_t switched, paused, lost;
};

/* Finds the key's object, or adds one of `size` zeroes. NULL if memory ran out. */
static void *object_at(struct table *table, uint32_t key, size_t size)
{
	struct table_slot *slot = table_insert(table, key);

	if (slot && !slot->pointer && !(slot->pointer = calloc(1, size))) {
		table_remove(table, key);
		return NULL;
	}
	return slot ? slot->pointer : NULL;
}

static struct open_exception *top_of(const struct exception_stack *stack)
{
	return stack && stack->open.count ? &stack->open.items[stack->open.count - 1] : NULL;
}

static struct sonde_error *pass_on(struct pairer *pairer, const struct open_exception *open)
{
	return open->occurrence.site ? pairer->sink(pairer->context, &open->occurrence) : NULL;
}

static struct sonde_error *pop(struct pairer *pairer, struct exception_stack *stack)
{
	return pass_on(pairer, &stack->open.items[--stack->open.count]);
}

static struct sonde_error *give_up_all(struct pairer *pairer, struct exception_stack *stack)
{
	while (top_of(stack))
		TRY(pop(pairer, stack));
	return NULL;
}

/* Whether the queue has had no gap that could hide the exception's return. */
static bool is_whole_since(const struct exception_queue *queue, const struct open_exception *open)
{
	return queue->lost < open->step && (open->has_hidden_handler || queue->paused < open->step);
}

/* A gap only notes its step, so that it costs the same however many threads there are. */
static struct sonde_error *give_up_lost(struct pairer *pairer, struct exception_stack *stack)
{
	const struct open_exception *top = top_of(stack);

	return top && !is_whole_since(stack->queue, top) ? give_up_all(pairer, stack) : NULL;
}

static enum resumption resumption_at(const struct open_exception *open, uint64_t target)
{
	uint64_t distance = target - open->occurrence.from;

	if (!distance)
		return RESUMES_SAME;
	return distance == 4 || (distance == 2 && open->is_thumb) ? RESUMES_NEXT
								  : RESUMES_ELSEWHERE;
}

/* Whether the target itself shows that the return is that of the stack's innermost exception. */
static bool awaits(const struct exception_stack *stack, uint64_t target)
{
	return top_of(stack) && resumption_at(top_of(stack), target) != RESUMES_ELSEWHERE;
}

/* Whether the thread cannot have returned unseen, on another CPU, and come back in another call. */
static bool has_stayed(const struct pairer *pairer, const struct exception_stack *stack,
		       const struct exception_stack *home)
{
	const struct open_exception *top = top_of(stack);

	return stack->queue->switched <= top->step ||
	       (home == stack && pairer->latest_loss < top->step);
}

static struct sonde_error *resume(struct pairer *pairer, struct exception_stack *stack,
				  uint64_t target)
{
	struct open_exception *top = top_of(stack);

	top->occurrence.resumed_at = target;
	top->occurrence.resumption = (uint8_t)resumption_at(top, target);
	top->occurrence.is_inferred = top->has_hidden_handler;
	return pop(pairer, stack);
}

/* The thread that the queue runs has come back to `target`, which is 0 if it is not known. */
static struct sonde_error *come_back(struct pairer *pairer, struct exception_queue *queue,
				     uint64_t target)
{
	struct exception_stack *here = table_pointer(&queue->stacks, (uint32_t)queue->tid);
	struct exception_stack *home = table_pointer(&pairer->homes, (uint32_t)queue->tid);

	TRY(give_up_lost(pairer, here));
	TRY(give_up_lost(pairer, home));
	if (target && awaits(here, target))
		return resume(pairer, here, target);
	if (target && awaits(home, target) && is_whole_since(queue, top_of(home)))
		return resume(pairer, home, target); /* it has moved to this CPU */
	if (!top_of(here))
		return NULL;
	return target && has_stayed(pairer, here, home) ? resume(pairer, here, target)
							: pop(pairer, here);
}

/* Without the kernel's code, ETE does not show a return from the kernel to itself. */
static struct sonde_error *give_up_above(struct pairer *pairer, struct exception_stack *stack,
					 uint8_t level)
{
	while (top_of(stack) && top_of(stack)->occurrence.level > level)
		TRY(pop(pairer, stack));
	return NULL;
}

static struct sonde_error *follow_return(struct pairer *pairer, struct exception_queue *queue,
					 const struct item *item)
{
	uint8_t level = item->traced.facts.target_level;
	uint32_t tid = (uint32_t)queue->tid;

	if (!item->sample.ip && item->sample.address) {
		TRY(give_up_above(pairer, table_pointer(&queue->stacks, tid), level));
		TRY(give_up_above(pairer, table_pointer(&pairer->homes, tid), level));
	}
	return come_back(pairer, queue, item->sample.address);
}

/* Where a trace without the kernel takes up a thread again, or 0 if this item is no such start. */
static uint64_t restart_address(const struct item *item)
{
	if (!item->event->attr.exclude_kernel || item->traced.facts.level)
		return 0;
	if (item->traced.facts.gap == GAP_NO_CODE || item->traced.facts.exception)
		return item->sample.ip;
	return item->branch_flags & IS_TRACE_BEGIN ? item->sample.address : 0;
}

struct sonde_error *pairer_follow(struct pairer *pairer, const struct item *item)
{
	struct exception_queue *queue =
		object_at(&pairer->queues, item->traced.queue, sizeof *queue);
	const struct flow_facts *facts = &item->traced.facts;

	TRY_ALLOC(queue);
	pairer->step++;
	if (loses_trace(facts->gap)) {
		*(facts->gap == GAP_PAUSED ? &queue->paused : &queue->lost) = pairer->step;
		pairer->latest_loss = pairer->step;
		return NULL;
	}
	if (queue->tid != item->sample.tid) {
		queue->tid = item->sample.tid;
		queue->switched = pairer->step;
	}
	if (facts->is_exception_return)
		return follow_return(pairer, queue, item);

	uint64_t restart = restart_address(item);

	return restart ? come_back(pairer, queue, restart) : NULL;
}

/* Code that runs at a level is no longer in the handler of an exception from above it. */
static struct sonde_error *make_room(struct pairer *pairer, struct exception_stack *stack,
				     uint8_t level)
{
	TRY(level ? give_up_lost(pairer, stack) : give_up_all(pairer, stack));
	TRY(give_up_above(pairer, stack, level));
	if (top_of(stack) && stack->open.count == DEEPEST) {
		TRY(pass_on(pairer, stack->open.items));
		vec_remove(&stack->open, 0, 1);
	}
	return NULL;
}

struct sonde_error *pairer_enter(struct pairer *pairer, const struct item *item,
				 const struct occurrence *occurrence)
{
	struct exception_queue *queue = table_pointer(&pairer->queues, item->traced.queue);
	struct exception_stack *stack =
		object_at(&queue->stacks, (uint32_t)queue->tid, sizeof *stack);
	struct open_exception open = {
		*occurrence,
		pairer->step,
		item->traced.facts.isa == ISA_T32,
		item->event->attr.exclude_kernel && !occurrence->level && !item->sample.address,
	};

	TRY_ALLOC(stack);
	stack->queue = queue;
	TRY(make_room(pairer, stack, occurrence->level));
	TRY_ALLOC(vec_push(&stack->open, open));
	if (occurrence->level || queue->tid <= 0)
		return NULL;

	struct table_slot *home = table_insert(&pairer->homes, (uint32_t)queue->tid);

	TRY_ALLOC(home);
	home->pointer = stack;
	return NULL;
}

struct sonde_error *pairer_finish(struct pairer *pairer)
{
	table_each(slot, &pairer->queues) {
		struct exception_queue *queue = slot->pointer;

		table_each(stack, &queue->stacks)
			TRY(give_up_all(pairer, stack->pointer));
	}
	return NULL;
}

static void queue_free(struct exception_queue *queue)
{
	table_each(slot, &queue->stacks) {
		struct exception_stack *stack = slot->pointer;

		vec_free(&stack->open);
		free(stack);
	}
	table_free(&queue->stacks);
	free(queue);
}

void pairer_free(struct pairer *pairer)
{
	table_each(slot, &pairer->queues)
		queue_free(slot->pointer);
	table_free(&pairer->queues);
	table_free(&pairer->homes);
}
