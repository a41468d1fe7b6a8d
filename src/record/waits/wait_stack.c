#include "record/waits/wait_stack.h"

#include "base/hash.h"

static bool is_in_kernel(const struct frame *frame)
{
	return frame->module->kind == MODULE_KERNEL;
}

/* Every switch passes through these, which say nothing about its cause. */
static bool is_schedulers(const struct frame *frame)
{
	const char *name = is_in_kernel(frame) ? frame->function->symbol ?: "" : "";

	return equal(name, "__schedule") || equal(name, "schedule") || starts_with(name, "perf_") ||
	       starts_with(name, "__perf_");
}

static void release(const struct frame *frames, size_t count)
{
	for (size_t i = 0; i < count; i++)
		frames[i].module->holders--;
}

static void drop_newest(struct wait_stack *stack, size_t count)
{
	struct frame *leaf = stack->frames;

	release(stack->frames, count);
	stack->depth -= count;
	memmove(stack->frames, stack->frames + count, stack->depth * sizeof *stack->frames);
	/* Readers take a chain's first address as it is. */
	leaf->address -= leaf->is_return;
	leaf->offset -= leaf->is_return;
	leaf->is_return = false;
	stack->hash = 0;
	for (size_t i = 0; i < stack->depth; i++)
		stack->hash = hash_mix(stack->hash, stack->frames[i].address);
}

struct wait_stack *wait_stack_new(const struct item *item)
{
	struct wait_stack *stack = malloc(sizeof *stack + item->depth * sizeof *item->frames);
	size_t count = 0;

	if (!stack)
		return NULL;
	stack->end = item->end;
	stack->depth = item->depth;
	memcpy(stack->frames, item->frames, item->depth * sizeof *item->frames);
	for (size_t i = 0; i < item->depth; i++)
		item->frames[i].module->holders++;
	while (count + 1 < item->depth && is_schedulers(&item->frames[count]))
		count++;
	drop_newest(stack, count);
	return stack;
}

void wait_stack_free(struct wait_stack *stack)
{
	if (stack)
		release(stack->frames, stack->depth);
	free(stack);
}

bool wait_stack_is_outdated(const struct wait_stack *stack, const struct space *space)
{
	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++) {
		const struct map *map =
			frame->module->kind == MODULE_FILE
				? space_find(space, frame->address - frame->is_return)
				: NULL;

		if (map && map->module != frame->module && map->module->kind == MODULE_FILE)
			return true;
	}
	return false;
}

void wait_stack_drop_kernel(struct wait_stack *stack)
{
	size_t count = 0;

	while (count < stack->depth && is_in_kernel(&stack->frames[count]))
		count++;
	if (count + !!stack->end.cut < stack->depth)
		drop_newest(stack, count);
}
