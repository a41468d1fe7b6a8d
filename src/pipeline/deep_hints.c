#include "pipeline/deep_hints.h"

#include "pipeline/stack_loan.h"

enum {
	LARGE_FRAME = 4 * DEEP_PAGE,
};

#define load_hint(hint) __atomic_load_n(&(hint), __ATOMIC_RELAXED)
#define store_hint(hint, value) __atomic_store_n(&(hint), value, __ATOMIC_RELAXED)

const struct deep_copy *deep_copy_of(const struct perf_event_header *live_sample)
{
	const void *next = (const char *)live_sample + live_sample->size;

	return live_sample->misc & MISC_DEEP_COPY ? next : NULL;
}

static void set_large_frame(struct deep_hints *hints, struct frame_bounds frame)
{
	store_hint(hints->large.below.address, frame.below.address);
	store_hint(hints->large.below.value, frame.below.value);
	store_hint(hints->large.above.address, frame.above.address);
	store_hint(hints->large.above.value, frame.above.value);
}

static void learn_from_whole(const struct deep_walk *walk, uint64_t root, uint64_t sp)
{
	struct deep_hints *hints = walk->copy->hints;
	struct frame_bounds largest = walk->largest;

	store_hint(hints->root, root);
	if (sp <= load_hint(hints->too_deep))
		store_hint(hints->too_deep, 0);
	if (largest.above.address - largest.below.address >= LARGE_FRAME &&
	    !load_hint(hints->large_misleads))
		set_large_frame(hints, largest);
}

/* The walk needed an address that was left out. */
static void withdraw(const struct deep_copy *copy, uint64_t missed)
{
	struct deep_hints *hints = copy->hints;

	if (load_hint(hints->large.below.address) < missed &&
	    missed < load_hint(hints->large.above.address)) {
		store_hint(hints->large_misleads, true);
		set_large_frame(hints, (struct frame_bounds){ 0 });
	} else {
		store_hint(hints->root, 0);
	}
}

void deep_hints_update(const struct deep_walk *walk, const struct stack_end *end, uint64_t sp)
{
	const struct deep_copy *copy = walk->copy;
	struct deep_hints *hints = copy->hints;

	/* Until a root is known, each copy goes too far. That counts once. */
	if (walk->was_needed || end->cut == CUT_BEYOND_LIMIT)
		store_hint(hints->wasted_pages, 0);
	else if (!end->root || end->root != load_hint(hints->root))
		__atomic_add_fetch(&hints->wasted_pages, copy->count, __ATOMIC_RELAXED);
	if (!end->cut)
		learn_from_whole(walk, end->root, sp);
	else if (end->cut == CUT_BEYOND_LIMIT && copy->count && sp > load_hint(hints->too_deep))
		store_hint(hints->too_deep, sp);
	else if (end->cut == CUT_TOO_DEEP)
		withdraw(copy, end->hole_end);
}
