#include "unwind/unwinder.h"

#include "base/huge.h"
#include "unwind/expression.h"

enum {
	CACHE_BITS = 16,
	OFFSET_BITS = 40,
	REMEMBERED_FRAMES = 128,
	NEWEST_FRAMES_SIZE = KiB(2),
	PREFETCH_DISTANCE = 512,
	CACHE_LINE = 64,
	PLAUSIBLE_STACK_SIZE = MiB(64),
	MOST_DEEP_FRAMES = 7500, /* a record has room for these beside the kernel's */
};

struct cache_slot {
	uint64_t key; /* 0 if free: module 0 is the kernel, which is never unwound */
	struct rule rule;
};

_Static_assert(sizeof(struct cache_slot) == 32, "two slots to a cache line");

struct unwinder {
	struct cache_slot cache[BIT(CACHE_BITS)];
	const struct arch *arch;
	uint64_t preserved_mask;
	uint64_t last_frames[REMEMBERED_FRAMES]; /* the stack pointers of the last walk */
	size_t last_depth;
};

struct walk {
	struct unwinder *unwinder;
	const struct arch *arch;
	const struct unwind_input *input;
	struct stack_copy stack;
	struct registers registers;
	uint64_t pc;
	bool pc_is_return;
	bool lost_sp;	       /* its value is then only a lower bound */
	const struct map *map; /* that holds the pc */
	bool has_ended;
	enum cut_cause cut;
	uint64_t root;
	size_t prefetched; /* the offset in the copy where prefetch_ahead goes on */
};

struct sonde_error *unwinder_new(const struct arch *arch, struct unwinder **unwinder)
{
	TRY_ALLOC(*unwinder = huge_calloc(sizeof **unwinder));
	(*unwinder)->arch = arch;
	for (size_t i = 0; i < arch->preserved_count; i++)
		(*unwinder)->preserved_mask |= BIT(arch->preserved[i]);
	return NULL;
}

void unwinder_free(struct unwinder *unwinder)
{
	for (size_t i = 0; unwinder && i < ARRAY_SIZE(unwinder->cache); i++)
		rule_free(&unwinder->cache[i].rule);
	free(unwinder);
}

static void end_walk(struct walk *walk, enum cut_cause cut)
{
	walk->has_ended = true;
	walk->cut = cut;
}

static void unlock_module(struct module **module)
{
	pthread_mutex_unlock(&(*module)->lock);
}

/* Finds a place in its binary, whose lock the caller holds. False if there is no such file. */
static struct sonde_error *find_in_binary(const struct arch *arch, struct module *module,
					  uint64_t offset, uint64_t *address, bool *found)
{
	TRY(module_open(module));

	const struct binary *binary = module->binary;
	const struct segment *segment = binary && binary->machine == arch->elf_machine
						? binary_segment_at_offset(binary, offset)
						: NULL;

	*found = segment;
	if (segment)
		*address = offset - segment->offset + segment->address;
	return NULL;
}

static struct sonde_error *fill_slot(const struct arch *arch, struct module *module,
				     uint64_t offset, bool has_sp, struct cache_slot *slot,
				     bool *found)
{
	CLEANUP(unlock_module) struct module *locked = (pthread_mutex_lock(&module->lock), module);
	uint64_t address = 0;

	TRY(find_in_binary(arch, locked, offset, &address, found));
	if (!*found)
		return NULL;
	rule_free(&slot->rule);
	slot->key = 0;
	TRY(rule_at(arch, locked->binary, address, &slot->rule));
	if (!has_sp)
		rule_avoid_sp(arch, locked->binary, address, &slot->rule);
	return NULL;
}

/* The rule is NULL if the module's file cannot be had. It lasts until the next call. */
static struct sonde_error *find_rule(struct unwinder *unwinder, struct module *module,
				     uint64_t offset, bool has_sp, const struct rule **rule)
{
	uint64_t key = (uint64_t)!has_sp << 63 | (uint64_t)module->number << OFFSET_BITS |
		       (offset & (BIT(OFFSET_BITS) - 1));
	struct cache_slot *slot = &unwinder->cache[hash_to_bits(key, CACHE_BITS)];
	bool found = true;

	if (module->kind == MODULE_ANONYMOUS) {
		*rule = &unwinder->arch->frame_pointer;
		return NULL;
	}
	if (slot->key != key || !key)
		TRY(fill_slot(unwinder->arch, module, offset, has_sp, slot, &found));
	if (found)
		slot->key = key;
	*rule = found ? &slot->rule : NULL;
	return NULL;
}

struct sonde_error *unwinder_is_outermost(struct unwinder *unwinder, const struct frame *frame,
					  bool *is)
{
	const struct rule *rule;

	TRY(find_rule(unwinder, frame->module, frame->offset - frame->is_return, true, &rule));
	*is = rule && rule->kind == RULE_OUTERMOST;
	return NULL;
}

/* Why the copy lacks what a step needed, if that is what stopped it. */
static enum cut_cause cause_of_miss(const struct walk *walk, enum cut_cause otherwise)
{
	const struct stack_copy *stack = &walk->stack;

	if (walk->registers.values[walk->arch->sp] - stack->start > PLAUSIBLE_STACK_SIZE)
		return CUT_OTHER_STACK;
	if (!stack->missed || stack->missed - stack->start > PLAUSIBLE_STACK_SIZE)
		return otherwise;
	if (stack->deep)
		return deep_cause_of_miss(stack->deep->copy, stack->start, stack->missed,
					  CUT_TOO_DEEP);
	if (stack->missed + 8 - stack->start > walk->input->stack_limit)
		return CUT_TOO_DEEP;
	return CUT_COPY_STOPPED;
}

/* A save below the stack pointer has been popped again, though the CFI still lists it. */
static bool is_popped(const struct walk *walk, uint64_t address)
{
	return walk->stack.start - address - 1 < KiB(4);
}

static void set_known(struct registers *registers, unsigned number, bool known)
{
	registers->known = (registers->known & ~BIT(number)) | (uint64_t)known << number;
}

/* Both kinds of step leave the caller's registers in the walk, or fail. */
static bool step_by_offsets(struct walk *walk, const struct rule *rule)
{
	const struct arch *arch = walk->arch;
	struct registers *registers = &walk->registers;
	uint64_t cfa = registers->values[rule->cfa_register] + (uint64_t)rule->cfa_offset;
	uint64_t saves = cfa + (uint64_t)rule->save_offset;

	if (!register_known(registers, rule->cfa_register) || cfa < registers->values[arch->sp])
		return false;
	registers->known &= walk->unwinder->preserved_mask;
	for (unsigned left = rule->saved; left; left &= left - 1) {
		int i = __builtin_ctz(left);
		uint64_t address = saves + 8 * (uint64_t)rule->words[i];
		uint8_t number = arch->preserved[i];

		if (stack_read(&walk->stack, address, 8, &registers->values[number]))
			set_known(registers, number, true);
		else if (i == 0)
			return false;
		else if (!is_popped(walk, address))
			set_known(registers, number, false);
	}
	if (walk->stack.deep && rule->saved & 1)
		deep_note_return(walk->stack.deep,
				 (struct stack_word){ saves + 8 * (uint64_t)rule->words[0],
						      registers->values[arch->preserved[0]] });
	registers->values[arch->sp] = cfa;
	set_known(registers, arch->sp, true);
	return true;
}

static void restore(struct walk *walk, const struct cfi_rule *rule, uint64_t cfa, unsigned number,
		    struct registers *caller)
{
	bool in_memory = rule->kind == CFI_AT_OFFSET || rule->kind == CFI_AT_EXPRESSION;
	uint64_t value;
	bool found = cfi_rule_evaluate(rule, &walk->registers, &walk->stack, cfa, &value);

	if (found && in_memory && number != walk->arch->preserved[0] && is_popped(walk, value))
		return;
	found = found && (!in_memory || stack_read(&walk->stack, value, 8, &value));
	caller->values[number] = found ? value : 0;
	set_known(caller, number, found);
}

static bool step_by_row(struct walk *walk, const struct cfi_row *row)
{
	const struct arch *arch = walk->arch;
	struct registers caller = walk->registers;
	uint64_t cfa;

	if (walk->stack.deep) /* expressions may read anywhere in the frame */
		deep_note_return(walk->stack.deep, (struct stack_word){ 0 });
	/* A call overwrites the link register. */
	if (walk->pc_is_return && row->registers[arch->preserved[0]].kind == CFI_SAME_VALUE)
		return false;
	if (!cfi_rule_evaluate(&row->cfa, &walk->registers, &walk->stack, 0, &cfa))
		return false;
	caller.known &= walk->unwinder->preserved_mask;
	caller.values[arch->sp] = cfa;
	set_known(&caller, arch->sp, true);
	for (unsigned i = 0; i < arch->register_count; i++)
		if (row->registers[i].kind != CFI_SAME_VALUE)
			restore(walk, &row->registers[i], cfa, i, &caller);
	if (!register_known(&caller, arch->sp) || !register_known(&caller, arch->preserved[0]))
		return false;
	walk->registers = caller;
	return true;
}

/* A frame pointer restores only itself and the return address. */
static bool step_by_frame_pointer(struct walk *walk, const struct rule *rule)
{
	const struct arch *arch = walk->arch;

	walk->registers.known &= BIT(arch->sp) | BIT(arch->preserved[1]);
	if (walk->registers.values[rule->cfa_register] % 8 || !step_by_offsets(walk, rule))
		return false;
	walk->lost_sp = arch->makes_frame_record;
	set_known(&walk->registers, arch->sp, !walk->lost_sp);
	return true;
}

/* A signature takes the bits that no address of the process needs; how many, the kernel decides. */
static uint64_t without_signature(const struct walk *walk, uint64_t address)
{
	const struct space *space = walk->input->space;

	if (!walk->arch->signs_return_addresses)
		return address;
	return address & UINT64_MAX >> __builtin_clzll((space->maps[space->count - 1].end - 1) | 1);
}

/* Where a call has just left its return address: the link register, or the top of the stack. */
static bool read_fresh_return(struct walk *walk, uint64_t *address)
{
	const struct arch *arch = walk->arch;

	if (!arch->has_link_register)
		return stack_read(&walk->stack, walk->registers.values[arch->sp], 8, address);
	*address = without_signature(walk, walk->registers.values[arch->preserved[0]]);
	return register_known(&walk->registers, arch->preserved[0]);
}

/* Whether a function that has no frame could be running. */
static struct sonde_error *has_fresh_return(struct walk *walk, bool *has)
{
	uint64_t top = 0, address = 0;

	*has = false;
	if (walk->pc_is_return || !read_fresh_return(walk, &top))
		return NULL;

	const struct map *map = space_find(walk->input->space, top);

	if (!map || map->module->kind == MODULE_ANONYMOUS) {
		*has = map;
		return NULL;
	}

	CLEANUP(unlock_module)
	struct module *locked = (pthread_mutex_lock(&map->module->lock), map->module);

	TRY(find_in_binary(walk->arch, locked, offset_in(map, top), &address, has));
	*has = *has && walk->arch->follows_call(locked->binary, address);
	return NULL;
}

static struct sonde_error *step(struct walk *walk, const struct rule *rule, bool *stepped)
{
	const struct arch *arch = walk->arch;

	*stepped = false;
	switch (rule->kind) {
	case RULE_CLONE:
		*stepped = step_by_offsets(walk, rule);
		break;
	case RULE_LINKED:
		*stepped = !walk->pc_is_return &&
			   register_known(&walk->registers, arch->preserved[0]) &&
			   step_by_offsets(walk, rule);
		break;
	case RULE_LINKED_UNSIZED:
		TRY(has_fresh_return(walk, stepped));
		*stepped = *stepped && step_by_frame_pointer(walk, rule);
		break;
	case RULE_GENERAL:
		*stepped = step_by_row(walk, &rule->general->row);
		break;
	case RULE_FRAME_POINTER:
		*stepped = step_by_frame_pointer(walk, rule);
		break;
	case RULE_FRAMELESS:
	case RULE_MAYBE_FRAMELESS:
		TRY(has_fresh_return(walk, stepped));
		if (*stepped)
			*stepped = step_by_offsets(walk, rule);
		else if (rule->kind == RULE_MAYBE_FRAMELESS)
			*stepped = step_by_frame_pointer(walk, &arch->frame_pointer);
		break;
	default:
		break;
	}
	return NULL;
}

/* Steps out of a frame whose CFA counts from a frame pointer that was never seen. */
static struct sonde_error *step_by_frame_size(struct walk *walk, const struct frame *frame,
					      const struct rule *rule, bool *stepped)
{
	const struct arch *arch = walk->arch;
	struct walk at_return = *walk;
	uint64_t address = 0, cfa = 0;
	bool found;

	if (rule->kind != RULE_OFFSETS || rule->cfa_register != arch->preserved[1] ||
	    register_known(&walk->registers, rule->cfa_register) || !arch->cfa_from_sp)
		return NULL;
	{
		CLEANUP(unlock_module)
		struct module *locked = (pthread_mutex_lock(&frame->module->lock), frame->module);

		TRY(find_in_binary(arch, locked, frame->offset - frame->is_return, &address,
				   &found));
		if (found)
			cfa = arch->cfa_from_sp(locked->binary, address, rule,
						walk->registers.values[arch->sp]);
	}
	if (!cfa)
		return NULL;
	at_return.pc_is_return = false;
	at_return.registers.values[arch->sp] = cfa - 8;
	TRY(has_fresh_return(&at_return, &found));
	walk->registers.values[rule->cfa_register] = cfa - (uint64_t)rule->cfa_offset;
	set_known(&walk->registers, rule->cfa_register, found);
	*stepped = step_by_offsets(walk, rule);
	return NULL;
}

static bool is_outermost(const struct walk *walk, const struct rule *rule)
{
	return rule->kind == RULE_OUTERMOST ||
	       (rule->kind == RULE_CLONE && !walk->registers.values[walk->arch->syscall_result]);
}

/* False if the pc lies in no mapping. */
static bool find_map(struct walk *walk)
{
	if (map_holds(walk->map, walk->pc - walk->pc_is_return))
		return true;
	walk->pc = without_signature(walk, walk->pc);
	walk->map = space_find(walk->input->space, walk->pc - walk->pc_is_return);
	return walk->map;
}

/* Moves the walk from `frame` to its caller, or ends it. */
static struct sonde_error *leave_frame(struct walk *walk, struct frame *frame)
{
	const struct arch *arch = walk->arch;
	bool has_sp = !walk->lost_sp, stepped;
	const struct rule *rule;

	TRY(find_rule(walk->unwinder, frame->module, frame->offset - frame->is_return, has_sp,
		      &rule));
	if (!rule || is_outermost(walk, rule)) {
		end_walk(walk, rule ? CUT_NONE : CUT_NO_FILE);
		walk->root = rule && has_sp ? walk->registers.values[arch->sp] : 0;
		return NULL;
	}

	bool is_signal_frame = rule->kind == RULE_GENERAL && rule->general->is_signal_frame;
	enum cut_cause fault =
		rule->kind >= RULE_FRAME_POINTER || !has_sp ? CUT_NO_CFI : CUT_BAD_CFI;

	/* Nothing called the trampoline: a handler returns to its first instruction. */
	frame->is_return &= !is_signal_frame;
	walk->stack.missed = 0;
	walk->lost_sp = false;
	if (rule->kind == RULE_OFFSETS) /* nearly always, and a branch is faster than the switch */
		stepped = step_by_offsets(walk, rule);
	else
		TRY(step(walk, rule, &stepped));
	if (!stepped && walk->input->has_only_sp)
		TRY(step_by_frame_size(walk, frame, rule, &stepped));
	if (!stepped) {
		end_walk(walk, cause_of_miss(walk, fault));
		return NULL;
	}
	walk->pc = walk->registers.values[is_signal_frame ? arch->pc : arch->preserved[0]];
	walk->pc_is_return = !is_signal_frame;
	/* Coroutine libraries end their stacks with a return address of 0, and so does execve. */
	if (!find_map(walk))
		end_walk(walk, !walk->pc && rule->kind <= RULE_LINKED ? CUT_NONE : fault);
	return NULL;
}

static void load_registers(struct walk *walk)
{
	const struct arch *arch = walk->arch;
	const uint64_t *value = walk->input->registers.values;

	for (uint64_t left = walk->input->register_mask; left; left &= left - 1, value++) {
		int sampled = __builtin_ctzll(left);
		int number = arch->dwarf_by_sampled[sampled] - 1;

		if (sampled == arch->sampled_pc)
			walk->pc = *value;
		if (number >= 0) {
			walk->registers.values[number] = *value;
			set_known(&walk->registers, (unsigned)number, true);
		}
	}
	if (walk->input->has_only_sp)
		walk->registers.known &= BIT(arch->sp) | BIT(arch->pc);
}

/* A leaf that is all that can be known: its cause, or CUT_NONE if the walk can go on. */
static enum cut_cause cause_at_leaf(const struct walk *walk)
{
	const struct unwind_input *input = walk->input;

	if (input->stack_dropped)
		return CUT_OVERLOAD;
	/* Inside execve the registers still belong to the program that is gone. */
	if (!walk->map)
		return input->stack.size ? CUT_UNMAPPED : CUT_IN_EXEC;
	return input->registers.abi == PERF_SAMPLE_REGS_ABI_64 ? CUT_NONE : CUT_32_BIT;
}

static void prefetch_bytes(const struct stack_copy *stack, size_t from, size_t to)
{
	for (size_t at = from; at < MIN(to, stack->size); at += CACHE_LINE)
		__builtin_prefetch(stack->bytes + at);
}

/*
 * Each step waits for a cache miss in the copy, which the next one depends on. Most frames are
 * where they were in the last sample, and the rest are near the top, so their lines can be fetched
 * all at once.
 */
void unwinder_prefetch(const struct unwinder *unwinder, uint64_t sp, struct sonde_bytes copy)
{
	const struct stack_copy stack = { sp, copy.data, copy.size };

	prefetch_bytes(&stack, 0, NEWEST_FRAMES_SIZE);
	for (size_t i = 0; i < unwinder->last_depth; i++) {
		uint64_t top = unwinder->last_frames[i] - 8 - sp;

		if (top < stack.size) {
			__builtin_prefetch(stack.bytes + top);
			__builtin_prefetch(stack.bytes + top - MIN(top, 48));
		}
	}
}

/* The frame most likely ends within these bytes, which can arrive while its rule is looked up. */
static void prefetch_ahead(struct walk *walk)
{
	size_t at = walk->registers.values[walk->arch->sp] - walk->stack.start;

	prefetch_bytes(&walk->stack, MAX(at, walk->prefetched), at + PREFETCH_DISTANCE);
	walk->prefetched = MAX(walk->prefetched, at + PREFETCH_DISTANCE);
}

struct sonde_error *unwind(struct unwinder *unwinder, const struct unwind_input *input,
			   frame_list *frames, struct stack_end *end)
{
	struct walk walk = { unwinder, unwinder->arch, input, .prefetched = NEWEST_FRAMES_SIZE };
	size_t room = input->deep ? MOST_DEEP_FRAMES : input->stack.size / 8 + 2;
	enum cut_cause endless = input->deep ? CUT_BEYOND_LIMIT : CUT_BAD_CFI;

	TRY_ALLOC(vec_reserve(frames, room));
	load_registers(&walk);
	walk.stack = (struct stack_copy){ walk.registers.values[walk.arch->sp], input->stack.data,
					  input->stack.size, .deep = input->deep };
	walk.map = space_find(input->space, walk.pc);
	*end = (struct stack_end){ cause_at_leaf(&walk) };
	if (end->cut) {
		struct map nowhere = { .module = input->unmapped };

		if (end->cut != CUT_IN_EXEC)
			frame_set(&frames->items[frames->count++], walk.map ?: &nowhere, walk.pc,
				  false);
		return NULL;
	}
	unwinder_prefetch(unwinder, walk.stack.start, input->stack);
	unwinder->last_depth = 0;
	for (; !walk.has_ended && room; room--) {
		struct frame *frame = &frames->items[frames->count++];

		frame_set(frame, walk.map, walk.pc, walk.pc_is_return);
		prefetch_ahead(&walk);
		TRY(leave_frame(&walk, frame));
		if (unwinder->last_depth < REMEMBERED_FRAMES)
			unwinder->last_frames[unwinder->last_depth++] =
				walk.registers.values[walk.arch->sp];
	}
	*end = (struct stack_end){ walk.has_ended ? walk.cut : endless, walk.root,
				   walk.stack.start + walk.stack.size, walk.stack.missed };
	return NULL;
}
