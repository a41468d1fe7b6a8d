#include "pipeline/frames.h"

#include "abi/deferred.h"
#include "abi/sample.h"
#include "pipeline/deep_hints.h"
#include "pipeline/lbr.h"
#include "pipeline/wall.h"
#include "process/variables.h"

void framer_free(struct framer *framer)
{
	unwinder_free(framer->unwinder);
}

static uint64_t context_of(const struct perf_event_header *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return PERF_CONTEXT_KERNEL;
	case PERF_RECORD_MISC_USER:
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return PERF_CONTEXT_USER;
	default:
		return PERF_CONTEXT_GUEST; /* or a hypervisor: we have the code of neither */
	}
}

static void locate(struct frame *frame, const struct machine *machine, struct spaces spaces,
		   uint64_t context, uint64_t address, bool is_return)
{
	bool in_kernel = context == PERF_CONTEXT_KERNEL;
	struct map otherwise = { .module = in_kernel ? machine->modules.kernel
						     : machine->modules.unmapped };
	const struct map *map = NULL;

	if (in_kernel || context == PERF_CONTEXT_USER)
		map = space_find(in_kernel ? spaces.kernel : spaces.user, address - is_return);
	frame_set(frame, map ?: &otherwise, address, is_return);
}

static bool can_unwind(const struct framer *framer, const struct item *item)
{
	return framer->arch && item->sample.user_registers.abi &&
	       item->event->attr.sample_type & PERF_SAMPLE_STACK_USER;
}

static struct sonde_error *need_unwinder(struct framer *framer)
{
	return framer->unwinder ? NULL : unwinder_new(framer->arch, &framer->unwinder);
}

/* The kernel does not say why its walk along frame pointers ended. */
static struct sonde_error *judge_chain(struct framer *framer, struct item *item, size_t length)
{
	const struct frame *last = &framer->frames->items[framer->frames->count - 1];
	bool is_whole = true;

	if (framer->arch && last->module->kind != MODULE_KERNEL) {
		TRY(need_unwinder(framer));
		TRY(unwinder_is_outermost(framer->unwinder, last, &is_whole));
	}
	if (length == item->event->attr.sample_max_stack)
		item->end.cut = CUT_CHAIN_LIMIT;
	else if (!is_whole)
		item->end.cut = CUT_CHAIN_BROKEN;
	return NULL;
}

/* How many of the addresses before `end` are also the outermost callers of the last chain. */
static size_t count_shared(const struct known_callers *last, const struct space *space,
			   const uint64_t *end, size_t length)
{
	size_t most = last->space == space ? MIN(last->count, length) : 0, count = 0;

	while (count < most && *(end - count - 1) == *(last->chain_end - count - 1))
		count++;
	return count;
}

/*
 * Takes what follows the first user address of a recording's chain, up to the next context. Most of
 * that is as in the sample before, whose frames are copied with their sites. Returns how many.
 */
static size_t add_callers(struct framer *framer, struct spaces spaces, const uint64_t *chain,
			  size_t length)
{
	frame_list *frames = framer->frames;
	struct frame *added = frames->items + frames->count;
	size_t shared = count_shared(&framer->last, spaces.user, chain + length, length), count = 0;

	for (; count < length - shared && chain[count] < PERF_CONTEXT_MAX; count++)
		locate(&added[count], framer->machine, spaces, PERF_CONTEXT_USER, chain[count],
		       !framer->chains_are_finished);
	if (count == length - shared) {
		memcpy(added + count, frames->items + framer->last.frames_end - shared,
		       shared * sizeof *added);
		count = length;
	}
	frames->count += count;
	framer->last = (struct known_callers){ spaces.user, chain + count, frames->count, count };
	return count;
}

static struct sonde_error *add_chain(struct framer *framer, struct spaces spaces, struct item *item)
{
	const struct sonde_sample *sample = &item->sample;
	uint64_t context = context_of(item->record);
	size_t addresses = 0, in_context = 0, end = sample->chain_length;

	if (framer->chains_are_finished && end && !sample->chain[end - 1])
		end--; /* that is the mark of a cut */
	TRY_ALLOC(vec_reserve(framer->frames, sample->chain_length));
	for (size_t i = 0; i < sample->chain_length; i++) {
		uint64_t address = sample->chain[i];

		if (address >= PERF_CONTEXT_MAX) {
			context = address;
			in_context = 0;
			continue;
		}

		bool in_user = context == PERF_CONTEXT_USER;
		bool is_finished = in_user && framer->chains_are_finished;

		if (in_user && (can_unwind(framer, item) || has_lbr_stack(item)))
			return NULL;
		if (is_finished && i == end) {
			item->end.cut = CUT_UNRECORDED;
			return NULL;
		}

		struct frame *frame = &framer->frames->items[framer->frames->count];

		locate(frame, framer->machine, spaces, context, address,
		       in_context++ && !is_finished);
		/* The kernel takes whatever is in the frame pointer register for one. */
		if (framer->machine->is_live && frame->is_return &&
		    frame->module->kind == MODULE_UNMAPPED) {
			item->end.cut = CUT_CHAIN_BROKEN;
			return NULL;
		}
		framer->frames->count++;
		addresses++;
		if (in_user && !framer->machine->is_live)
			i += add_callers(framer, spaces, sample->chain + i + 1, end - i - 1);
	}
	if (context == CONTEXT_USER_DEFERRED)
		item->end.cut = CUT_UNRECORDED;
	return framer->machine->is_live && addresses ? judge_chain(framer, item, addresses) : NULL;
}

static uint64_t user_sp(const struct framer *framer, const struct item *item)
{
	return register_value(item->sample.user_registers, item->event->attr.sample_regs_user,
			      framer->arch->sampled_sp);
}

static struct sonde_bytes stack_of(const struct item *item)
{
	return (struct sonde_bytes){ item->loan ? loan_bytes(item->loan) : item->sample.stack.data,
				     item->sample.stack.size };
}

void framer_prefetch(const struct framer *framer, const struct item *item)
{
	if (framer->unwinder && can_unwind(framer, item))
		unwinder_prefetch(framer->unwinder, user_sp(framer, item), stack_of(item));
}

static struct sonde_error *add_unwound(struct framer *framer, struct spaces spaces,
				       struct item *item)
{
	const struct perf_event_attr *attr = &item->event->attr;
	const struct sonde_sample *sample = &item->sample;
	size_t start = framer->frames->count;
	const struct deep_copy *copy = framer->machine->is_live ? deep_copy_of(item->record) : NULL;
	struct deep_walk deep;
	struct unwind_input input = {
		.space = spaces.user,
		.unmapped = framer->machine->modules.unmapped,
		.registers = sample->user_registers,
		.register_mask = attr->sample_regs_user,
		.stack_limit = sample_stack_limit(attr, item->record, sample),
		.stack_dropped = !sample->stack_room,
		.has_only_sp = item->record->misc & MISC_STACK_OF_SLEEPER,
		.deep = copy ? &deep : NULL,
	};

	TRY(need_unwinder(framer));
	do {
		framer->frames->count = start;
		deep = (struct deep_walk){ copy };
		input.stack = stack_of(item);
		TRY(unwind(framer->unwinder, &input, framer->frames, &item->end));
	} while (item->loan && !loan_replace(item->loan, input.stack.data, NULL));
	if (copy && copy->hints)
		deep_hints_update(&deep, &item->end, user_sp(framer, item));
	return NULL;
}

static struct sonde_error *add_stack(struct framer *framer, struct spaces spaces, struct item *item)
{
	frame_list *frames = framer->frames;
	size_t start = frames->count;
	bool has_user_part = can_unwind(framer, item) || has_lbr_stack(item);

	TRY(add_chain(framer, spaces, item));
	/* perf's DWARF recordings may leave out the kernel's chain, but never its leaf. */
	if (frames->count == start && (record_in_kernel(item->record) || !has_user_part))
		TRY_ALLOC(vec_push(frames, item->leaf));
	if (can_unwind(framer, item))
		TRY(add_unwound(framer, spaces, item));
	else if (has_lbr_stack(item))
		TRY(lbr_add_stack(frames, item, spaces.user, framer->machine->modules.unmapped));
	if (item->end.cut)
		TRY_ALLOC(
			vec_push(frames, (struct frame){ .module = framer->machine->modules.cut }));
	return NULL;
}

/* For an address that comes without a context. */
static struct sonde_error *add_address(struct framer *framer, const struct map *in_user,
				       const struct space *kernel, uint64_t address)
{
	const struct map nowhere = { .module = framer->machine->modules.unmapped };

	TRY_ALLOC(vec_reserve(framer->frames, 1));
	frame_set(&framer->frames->items[framer->frames->count++],
		  in_user ?: space_find(kernel, address) ?: &nowhere, address, false);
	return NULL;
}

static struct sonde_error *add_branches(struct framer *framer, struct spaces spaces,
					const struct sonde_sample *sample)
{
	for (size_t i = 0; i < 2 * sample->branch_count; i++) {
		uint64_t address =
			i % 2 ? sample->branches[i / 2].to : sample->branches[i / 2].from;

		TRY(add_address(framer, space_find(spaces.user, address), spaces.kernel, address));
	}
	return NULL;
}

/*
 * A site for each address of data would be one for nearly each sample. So until name_data, the
 * frame has the offset that stands for all of its module's data, and its own in place of its
 * address.
 */
static struct sonde_error *add_data(struct framer *framer, struct spaces spaces, uint64_t address)
{
	const struct modules *modules = &framer->machine->modules;
	const struct map *code = space_find(spaces.user, address);
	const struct map *map = code ?: spaces.user ? space_find(spaces.user->data, address) : NULL;

	TRY(add_address(framer, map, spaces.kernel, address));

	struct frame *data = &framer->frames->items[framer->frames->count - 1];

	if (code && code->module->kind != MODULE_ANONYMOUS)
		return NULL;
	/* The kernel's mapping may end with its code. */
	if (address >= BIT(63) && equal(data->module->path, modules->unmapped->path))
		data->module = modules->kernel;
	data->address = data->offset;
	data->offset = DATA_OFFSET;
	return NULL;
}

/* For a frame that has its site. Doing it again changes nothing. */
static void name_data(struct frame *data, uint64_t address)
{
	struct module *module = data->site->module;

	if (data->offset == DATA_OFFSET)
		data->offset = data->address;
	data->address = address;
	if (data->site->function->symbol)
		return;

	struct function *variable = variable_at(module, data->offset);

	if (variable)
		data->function = variable;
	else if (module->plain)
		data->function = module->plain->unknown;
	else if (module == module->owner->kernel && !is_in_kernel_image(module, address))
		data->function = module->owner->unmapped->unknown;
	data->module = data->function->module;
	if (data->module == module->plain)
		data->offset = address;
}

struct sonde_error *framer_add(struct framer *framer, struct spaces spaces, struct item *item)
{
	const struct sonde_sample *sample = &item->sample;
	size_t start = framer->frames->count;

	locate(&item->leaf, framer->machine, spaces, context_of(item->record), sample->ip, false);
	if (framer->wants & WANT_STACKS && !item->is_of_other_task)
		TRY(add_stack(framer, spaces, item));
	else
		TRY_ALLOC(vec_push(framer->frames, item->leaf));
	item->depth = framer->frames->count - start;
	if (framer->wants & WANT_BRANCHES)
		TRY(add_branches(framer, spaces, sample));
	if (!(framer->wants & WANT_DATA))
		return NULL;
	if (item->branch_flags & IS_BRANCH) /* its address is code */
		return add_address(framer, space_find(spaces.user, sample->address), spaces.kernel,
				   sample->address);
	return add_data(framer, spaces, sample->address);
}

void item_set_frames(struct item *item, struct frame *frames, unsigned wants)
{
	item->frames = frames;
	frames += item->depth;
	if (wants & WANT_BRANCHES) {
		item->branch_frames = frames;
		frames += 2 * item->sample.branch_count;
	}
	if (wants & WANT_DATA)
		item->data = frames;
	if (item->data && item->data->site && !(item->branch_flags & IS_BRANCH))
		name_data(item->data, item->sample.address);
}

void forgive_start_code(struct item *item)
{
	static const char *const starters[] = { "__libc_start_", "start_thread", "runtime.goexit" };

	if (item->end.cut != CUT_CHAIN_BROKEN)
		return;

	const char *last = item->frames[item->depth - 2].function->symbol ?: "";

	for (size_t i = 0; i < ARRAY_SIZE(starters); i++) {
		if (starts_with(last, starters[i])) {
			item->end.cut = CUT_NONE;
			item->depth--;
		}
	}
}
