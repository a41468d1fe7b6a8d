/* Makes samples and gaps of steps. As in perf, a run's instructions precede the branch to it. */
#include "pipeline/trace/trace_etm.h"
#include "pipeline/trace/trace_stacks.h"

enum {
	RECORD_AUXTRACE_ERROR = 72,
};

struct emission {
	struct coresight *coresight;
	struct etm_stream *stream;
	const struct timed_step *timed;
	const struct itrace *options;
	struct pipeline *pipeline;
};

/* An instruction that has run. */
struct instruction {
	uint64_t address;
	uint8_t isa, level;
	const struct traced_thread *thread;
};

static uint64_t kernel_start(const struct emission *emission)
{
	const struct kernel_layout *kernel = &emission->pipeline->machine.kernel;
	bool is_32_bit = kernel->landmark.address && kernel->image_end <= UINT32_MAX;

	return is_32_bit ? kernel->landmark.address : BIT(63);
}

static struct sonde_error *draft(const struct emission *emission, size_t event,
				 const struct traced_thread *thread, uint64_t ip,
				 struct item **drafted)
{
	/* A snapshot's process has the kernel's images too. */
	bool in_kernel = ip >= kernel_start(emission) && !space_find(thread->space, ip);

	TRY(pipeline_draft(emission->pipeline, event, in_kernel, drafted));

	struct item *item = *drafted;

	item->sample.time = emission->timed->time;
	item->sample.pid = thread->pid;
	item->sample.tid = thread->tid;
	item->sample.cpu = emission->stream->cpu->number;
	item->sample.ip = ip;
	item->branch_flags = emission->timed->step.branch.flags;
	item->traced.queue = emission->stream->number;
	memcpy(item->comm, thread->comm, sizeof item->comm);
	return NULL;
}

static bool wants_stacks(const struct emission *emission)
{
	return emission->coresight->kinds & ITRACE_INSTRUCTIONS &&
	       (emission->options->branch_depth || emission->options->chain_depth);
}

static struct sonde_error *get_stacks(const struct emission *emission,
				      const struct traced_thread *thread,
				      struct trace_stacks **stacks)
{
	struct table_slot *slot = table_insert(&emission->stream->stacks, (uint32_t)thread->tid);

	TRY_ALLOC(slot && (slot->pointer ||
			   (slot->pointer = trace_stacks_new(emission->options->branch_depth))));
	*stacks = slot->pointer;
	return NULL;
}

void etm_stream_forget_stacks(struct etm_stream *stream)
{
	table_each(slot, &stream->stacks)
		free(slot->pointer);
	table_free(&stream->stacks);
}

static void read_code(const struct emission *emission, struct instruction instruction,
		      struct flow_facts *facts)
{
	struct view *view = &emission->coresight->view;

	facts->isa = instruction.isa;
	view_revisit(view, instruction.thread);
	read_instruction(view_read, view, instruction.address, facts);
}

static struct sonde_error *emit_instruction(const struct emission *emission,
					    struct instruction instruction)
{
	uint64_t chain[MAX_ITRACE_DEPTH + 1];
	struct trace_stacks *stacks;
	struct item *item;

	TRY(draft(emission, emission->coresight->instruction_event, instruction.thread,
		  instruction.address, &item));
	item->sample.period = emission->stream->instructions;
	emission->stream->instructions = 0;
	item->traced.facts =
		(struct flow_facts){ .isa = instruction.isa, .level = instruction.level };
	if (emission->options->wants_code)
		read_code(emission, instruction, &item->traced.facts);
	if (wants_stacks(emission)) {
		TRY(get_stacks(emission, instruction.thread, &stacks));
		item->sample.branches = stacks->branches + stacks->first;
		item->sample.branch_count = stacks->branch_count;
		item->sample.chain = chain;
		item->sample.chain_length =
			trace_stacks_chain(stacks, instruction.address, kernel_start(emission),
					   chain, emission->options->chain_depth + 1);
	}
	return pipeline_add_draft(emission->pipeline, instruction.thread->space);
}

static void skip(const struct emission *emission, struct instruction *instruction, uint64_t count)
{
	struct flow_facts facts = { 0 };

	if (instruction->isa != ISA_T32) {
		instruction->address += 4 * count;
		return;
	}
	for (; count; count--) {
		read_code(emission, *instruction, &facts);
		instruction->address += facts.code_size;
	}
}

static struct sonde_error *emit_run(const struct emission *emission)
{
	const struct etm_step *step = &emission->timed->step;
	struct instruction instruction = { step->branch.to, step->run_isa, step->run_level,
					   step->run_owner };
	struct etm_stream *stream = emission->stream;
	uint64_t period = emission->coresight->period, left = step->run_length;

	for (uint64_t due; (due = period - stream->instructions) <= left; left -= due) {
		skip(emission, &instruction, due - 1);
		stream->instructions = period;
		TRY(emit_instruction(emission, instruction));
		skip(emission, &instruction, 1);
	}
	stream->instructions += left;
	return NULL;
}

/* Where the trace breaks off, this keeps the branches that came since the last sample. */
static struct sonde_error *emit_last_instruction(const struct emission *emission)
{
	const struct etm_step *step = &emission->timed->step;
	const struct flow_facts *facts = &step->branch.facts;

	return emit_instruction(emission, (struct instruction){ step->branch.from, facts->isa,
								facts->level, step->source_owner });
}

static struct sonde_error *emit_instructions(const struct emission *emission)
{
	const struct etm_step *step = &emission->timed->step;
	struct trace_stacks *stacks;

	if (wants_stacks(emission)) {
		TRY(get_stacks(emission, step->source_owner, &stacks));
		trace_stacks_follow(stacks, step);
	}
	if (step->branch.flags & IS_TRACE_END && step->branch.from &&
	    emission->options->branch_depth)
		return emit_last_instruction(emission);
	return emit_run(emission);
}

static bool is_wanted_branch(const struct coresight *coresight, const struct timed_step *timed)
{
	const struct etm_branch *branch = &timed->step.branch;

	if (branch->facts.exception || branch->facts.is_exception_return)
		return coresight->kinds & ITRACE_EXCEPTIONS ||
		       branch->flags & coresight->branch_filter;
	return timed->step.is_taken && !timed->is_last && branch->flags & coresight->branch_filter;
}

static struct sonde_error *emit_branch(const struct emission *emission)
{
	const struct etm_step *step = &emission->timed->step;
	const struct traced_thread *thread = step->source_owner;
	const struct perf_branch_entry itself = { step->branch.from, step->branch.to };
	struct item *item;

	TRY(draft(emission, emission->coresight->branch_event, thread, step->branch.from, &item));
	item->sample.address = step->branch.to;
	item->sample.period = 1;
	item->traced.facts = step->branch.facts;
	if (emission->options->branch_depth && !emission->options->is_given) { /* for report -b */
		item->sample.branches = &itself;
		item->sample.branch_count = step->branch.from && step->branch.to;
	}
	return pipeline_add_draft(emission->pipeline, thread->space);
}

static void count_gap(struct trace_gaps *gaps, const struct timed_step *timed)
{
	enum gap_cause cause = timed->step.branch.facts.gap;

	gaps->overflows += cause == GAP_OVERFLOW;
	gaps->damage += cause == GAP_DAMAGED;
	gaps->without_code += cause == GAP_NO_CODE;
	if (cause == GAP_NO_CODE && !gaps->image) {
		gaps->image = timed->image;
		gaps->why_missing = timed->why_missing;
	}
}

static struct sonde_error *emit_gap(const struct emission *emission)
{
	static const struct perf_event_header header = { RECORD_AUXTRACE_ERROR,
							 .size = sizeof header };
	const struct timed_step *timed = emission->timed;
	struct coresight *coresight = emission->coresight;
	struct etm_stream *stream = emission->stream;
	enum gap_cause cause = timed->step.branch.facts.gap;
	struct item *item;

	/* Each address in code that is missing brings another. */
	if (cause == GAP_NO_CODE && stream->is_without_code && stream->last_image == timed->image)
		return NULL;
	stream->is_without_code = cause == GAP_NO_CODE;
	stream->last_image = timed->image;
	count_gap(&coresight->gaps, timed);
	if (loses_trace(cause))
		etm_stream_forget_stacks(stream);
	if (!(coresight->kinds &
	      (cause == GAP_PAUSED ? ITRACE_EXCEPTIONS : ITRACE_EXCEPTIONS | ITRACE_GAPS)))
		return NULL;
	TRY(draft(emission, coresight->source_event, timed->step.source_owner,
		  timed->step.branch.from, &item));
	item->record = &header;
	item->traced.facts = timed->step.branch.facts;
	item->traced.image = timed->image;
	item->traced.why_missing = timed->why_missing;
	return pipeline_add_draft(emission->pipeline, NULL);
}

struct sonde_error *coresight_emit(struct coresight *coresight, struct etm_stream *stream,
				   const struct timed_step *step)
{
	const struct emission emission = { coresight, stream, step, &coresight->trace->options,
					   coresight->trace->pipeline };

	if (step->step.branch.facts.gap)
		return emit_gap(&emission);
	stream->is_without_code = false;
	if (coresight->kinds & ITRACE_INSTRUCTIONS)
		TRY(emit_instructions(&emission));
	return is_wanted_branch(coresight, step) ? emit_branch(&emission) : NULL;
}
