/* The samples of a thread that is stopped. */
#include "record/ptrace/ptrace_cpu.h"
#include "record/ptrace/ptrace_tracer.h"
#include "unwind/deep_copy.h"

enum {
	FOREIGN_STACK_COPY = KiB(64),
	PLAUSIBLE_DEPTH = MiB(16),
	ENTRY_BYTES = 64, /* an entry point may look above its stack pointer */
};

/*
 * The first thread's stack ends at its arguments, and glibc and musl put a new thread's own data
 * just above its stack. Other stacks, such as those of coroutines, have no known end.
 */
static size_t stack_extent(const struct tracer *tracer, const struct traced_thread *thread,
			   const struct cpu_state *state)
{
	uint64_t to_top = MIN(thread->stat.stack_start + ENTRY_BYTES - state->sp,
			      state->thread_pointer - state->sp);
	size_t size =
		to_top <= PLAUSIBLE_DEPTH ? MIN(to_top, PTRACE_STACK_LIMIT) : FOREIGN_STACK_COPY;

	size = stack_roots_trim(tracer->roots, thread->files.tid, state->sp, size);
	if (size > FOREIGN_STACK_COPY / 2) /* the backlog keeps only whole pages of a deep stack */
		size = roundup(state->sp + size, DEEP_PAGE) - state->sp;
	return align8(MIN(size, tracer->options->stack_size ?: size));
}

static struct sonde_bytes copy_stack(pid_t tid, uint64_t sp, size_t size, struct buffer *stack)
{
	char *room = buffer_room(stack, size);

	return (struct sonde_bytes){ room,
				     room ? thread_read_memory(tid, sp, room, size) & ~7UL : 0 };
}

/* Each frame starts with its caller's frame pointer and its return address. */
static size_t follow_frame_pointers(const struct cpu_state *state, struct sonde_bytes stack,
				    uint64_t *chain)
{
	size_t word = state->is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t), length = 0;
	uint64_t frame = state->frame_pointer, lowest = 0;

	chain[length++] = PERF_CONTEXT_USER;
	chain[length++] = state->pc;
	while (length <= PTRACE_CHAIN_LIMIT && stack.size >= 2 * word) {
		uint64_t offset = frame - state->sp, caller = 0;

		if (offset < lowest || offset > stack.size - 2 * word)
			break;
		memcpy(&frame, (const char *)stack.data + offset, word);
		memcpy(&caller, (const char *)stack.data + offset + word, word);
		chain[length++] = caller & (BIT(48) - 1); /* without arm64's signature */
		lowest = offset + 2 * word;
	}
	return length;
}

static void tell_name_and_maps(struct tracer *tracer, struct traced_thread *thread, uint64_t pc)
{
	struct known_maps *maps = &thread->process->maps;
	const struct thread_stat *stat = &thread->stat;
	pid_t tid = thread->files.tid;
	uint64_t program = known_maps_follow_exec(maps, &tracer->journal, tid, stat);

	if (program != thread->program)
		stack_roots_set(tracer->roots, tid, 0);
	if (program != thread->program || !equal(thread->name, stat->name))
		journal_put_comm(&tracer->journal,
				 (struct comm_record){ maps->pid, tid, false, stat->name });
	known_maps_update(
		maps, &tracer->journal, tid,
		(struct map_clues){ pc, thread->status.code_size,
				    stat->faults != thread->faults || stat->has_siblings });
	memcpy(thread->name, stat->name, sizeof thread->name);
	thread->program = program;
	thread->faults = stat->faults;
}

/*
 * A thread is sampled as soon as it is owed anything. That advance makes up, on average, for what
 * it will run after its last sample, which is most of a short life.
 */
static size_t settle_account(const struct tracer *tracer, struct traced_thread *thread)
{
	int64_t period = (int64_t)tracer->period, count = MAX(thread->owed / period, 1);

	thread->owed -= count * period;
	return (size_t)count;
}

void sample_thread(struct tracer *tracer, struct traced_thread *thread,
		   const struct cpu_state *state, struct buffer *stack)
{
	enum stack_mode mode = tracer->options->stack_mode;
	uint64_t registers[MOST_SAMPLED_REGISTERS], chain[PTRACE_CHAIN_LIMIT + 1];
	struct sonde_sample sample = {
		.pid = thread->process->maps.pid,
		.tid = thread->files.tid,
		.cpu = thread->stat.cpu,
		.ip = state->pc,
		.period = tracer->period,
		.chain = chain,
		.user_registers = { .abi = state->is_32_bit ? PERF_SAMPLE_REGS_ABI_32
							    : PERF_SAMPLE_REGS_ABI_64,
				    .values = registers },
	};

	tell_name_and_maps(tracer, thread, state->pc);
	cpu_state_sample(state, registers);
	if (mode == STACKS_FRAME_POINTER || (mode == STACKS_UNWOUND && !state->is_32_bit))
		sample.stack = copy_stack(sample.tid, state->sp,
					  stack_extent(tracer, thread, state), stack);
	if (mode == STACKS_FRAME_POINTER)
		sample.chain_length = follow_frame_pointers(state, sample.stack, chain);
	if (mode == STACKS_UNWOUND)
		sample.stack_room = MAX(sample.stack.size, 8);
	else
		sample.stack.size = 0;
	journal_put_samples(&tracer->journal, sample, settle_account(tracer, thread));
}
