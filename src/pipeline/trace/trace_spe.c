/* Arm SPE's records as samples. One record is a sample of each event that it fits. */
#include <sonde/spe.h>

#include "abi/sample.h"
#include "pipeline/trace/trace.h"
#include "precise/access.h"
#include "precise/spe_info.h"

#define OP(name) SONDE_SPE_OP_##name

/* In perf's order. One that names neither events nor traits takes every record. */
static const struct spe_event {
	const char *name;
	enum itrace_kind kind;
	uint32_t events, traits;
} all_events[] = {
	{ "l1d-miss", ITRACE_FIRST_CACHE, SONDE_SPE_L1D_MISS },
	{ "l1d-access", ITRACE_FIRST_CACHE, SONDE_SPE_L1D_ACCESS },
	{ "llc-miss", ITRACE_LAST_CACHE, SONDE_SPE_LLC_MISS },
	{ "llc-access", ITRACE_LAST_CACHE, SONDE_SPE_LLC_ACCESS },
	{ "tlb-miss", ITRACE_TLB, SONDE_SPE_TLB_MISS },
	{ "tlb-access", ITRACE_TLB, SONDE_SPE_TLB_ACCESS },
	{ "branch", ITRACE_BRANCHES, .traits = OP(BRANCH) },
	{ "remote-access", ITRACE_REMOTE, SONDE_SPE_REMOTE },
	{ "memory", ITRACE_MEMORY, .traits = OP(MEMORY) },
	{ "instructions", ITRACE_INSTRUCTIONS },
};

struct spe {
	struct spe_event events[ARRAY_SIZE(all_events)]; /* those that are wanted */
	size_t count, first_index;
	uint64_t period;
};

struct spe_queue {
	struct sonde_spe_decoder *decoder;
	const struct sonde_spe_record *record;
	struct perf_branch_entry branches[2];
	size_t branch_count;
	struct spe_cpu cpu;
	uint64_t passed_over; /* since the last record that the period took */
};

static struct sonde_error *add_events(struct trace *trace, struct catalog_event source)
{
	struct perf_event_attr attr = trace_attr(trace, &source);
	struct spe *spe = trace->state;

	attr.sample_period = spe->period;
	attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
	for (size_t i = 0; i < ARRAY_SIZE(all_events); i++) {
		const struct spe_event *event = &all_events[i];

		if (event->kind == ITRACE_BRANCHES && trace->options.branch_depth) {
			attr.sample_type |= PERF_SAMPLE_BRANCH_STACK; /* of all that follow too */
			attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
		}
		if (event->kind == ITRACE_INSTRUCTIONS)
			attr.config = PERF_COUNT_HW_INSTRUCTIONS;
		if (!(trace->options.kinds & event->kind))
			continue;
		TRY(trace_add_event(trace, &source, &attr, event->name));
		spe->events[spe->count++] = *event;
	}
	return NULL;
}

static struct sonde_error *start(struct trace *trace)
{
	const struct catalog *catalog = trace->pipeline->catalog;
	const struct buffer *info = &reader_description(trace->reader)->trace_info;
	uint32_t type = spe_info_of(cursor_over(info->data, info->size)).pmu_type;
	struct spe *spe;

	if (trace->options.period_is_time)
		return error_new(EINVAL, "Arm SPE takes an --itrace period only in records, such "
					 "as i10i");
	if (trace->options.chain_depth || trace->options.kinds & (ITRACE_CALLS | ITRACE_RETURNS))
		return error_new(EINVAL,
				 "--itrace: '%c' is not supported for Arm SPE, which has only some "
				 "of the branches",
				 trace->options.chain_depth	       ? 'g'
				 : trace->options.kinds & ITRACE_CALLS ? 'c'
								       : 'r');
	TRY_ALLOC(trace->state = spe = malloc(sizeof *spe));
	*spe = (struct spe){ .first_index = catalog->events.count,
			     .period = trace->options.period ?: 1 };
	vec_each(event, &catalog->events)
		if (event->attr.type == type)
			return add_events(trace, *event);
	return error_new(EBADMSG, "its Arm SPE trace belongs to none of its events; --no-itrace "
				  "reads the rest");
}

static struct sonde_error *open_queue(struct trace *trace, struct trace_queue *queue)
{
	struct spe_queue *state;

	TRY_ALLOC(queue->state = state = calloc(1, sizeof *state));
	state->cpu = spe_cpu_of(reader_description(trace->reader), queue->cpu);
	return sonde_spe_decoder_new(&state->decoder);
}

static void close_queue(struct trace_queue *queue)
{
	struct spe_queue *state = queue->state;

	if (state)
		sonde_spe_decoder_free(state->decoder);
	free(state);
}

static bool has_packet(const struct sonde_spe_record *record, enum sonde_spe_packet_kind kind)
{
	return record->packets & BIT(kind);
}

static bool find(struct trace *trace, struct trace_queue *queue, uint64_t *time)
{
	struct spe_queue *state = queue->state;

	while (!(state->record = sonde_spe_next(state->decoder))) {
		const struct trace_piece *piece = trace_take_piece(trace, queue);

		if (!piece)
			return false;
		sonde_spe_feed(state->decoder, piece->bytes, piece->size);
	}
	if (trace->is_timed && trace->clock->multiplier &&
	    has_packet(state->record, SONDE_SPE_TIMESTAMP))
		*time = trace_clock_time(trace->clock, state->record->timestamp);
	else
		*time = trace_piece_time(queue);
	return true;
}

/* Before SPE told calls and returns, most indirect branches were returns. */
static bool is_return(uint32_t traits)
{
	return !(traits & OP(CALL)) && traits & (OP(RETURN) | OP(INDIRECT));
}

static uint16_t branch_flags_of(const struct sonde_spe_record *record)
{
	uint32_t traits = record->operation.traits;

	if (!(traits & OP(BRANCH)))
		return 0;
	return IS_BRANCH | (traits & OP(CALL) ? IS_CALL : 0) | (is_return(traits) ? IS_RETURN : 0) |
	       (traits & OP(CONDITIONAL) ? IS_CONDITIONAL : 0) |
	       (record->events & SONDE_SPE_MISPREDICTED ? IS_MISPREDICTED : 0) |
	       (record->events & SONDE_SPE_NOT_TAKEN ? IS_NOT_TAKEN : 0) |
	       (record->events & SONDE_SPE_IN_TRANSACTION ? IS_IN_TRANSACTION : 0);
}

static unsigned branch_type_of(uint32_t traits)
{
	bool is_conditional = traits & OP(CONDITIONAL);

	if (traits & OP(CALL))
		return is_conditional ? PERF_BR_COND_CALL : PERF_BR_CALL;
	if (is_return(traits))
		return is_conditional ? PERF_BR_COND_RET : PERF_BR_RET;
	if (is_conditional)
		return PERF_BR_COND;
	return traits & OP(JUMP) ? PERF_BR_UNCOND : PERF_BR_UNKNOWN;
}

/* The operation itself, if it is a branch, and the target of the branch before. */
static size_t fill_branches(const struct sonde_spe_record *record, size_t most,
			    struct perf_branch_entry branches[2])
{
	uint64_t previous = record->addresses[SONDE_SPE_PREVIOUS_TARGET];
	size_t count = 0;

	if (record->operation.traits & OP(BRANCH)) {
		branches[count++] = (struct perf_branch_entry){
			.from = record->addresses[SONDE_SPE_PC],
			.to = record->addresses[SONDE_SPE_TARGET],
			.mispred = !!(record->events & SONDE_SPE_MISPREDICTED),
			.predicted = !(record->events & SONDE_SPE_MISPREDICTED),
			.in_tx = !!(record->events & SONDE_SPE_IN_TRANSACTION),
			.cycles = record->latencies[SONDE_SPE_TOTAL_LATENCY],
			.type = branch_type_of(record->operation.traits),
			.reserved = record->events & SONDE_SPE_NOT_TAKEN ? BRANCH_NOT_TAKEN : 0,
		};
	}
	if (previous && count < most)
		branches[count++] = (struct perf_branch_entry){ .to = previous };
	return count;
}

static bool fits(const struct spe_event *event, const struct sonde_spe_record *record)
{
	return event->kind == ITRACE_INSTRUCTIONS || record->events & event->events ||
	       record->operation.traits & event->traits;
}

static struct sonde_error *emit_one(struct trace *trace, const struct spe_queue *state,
				    size_t index, const struct thread *thread)
{
	const struct sonde_spe_record *record = state->record;
	const struct spe *spe = trace->state;
	enum itrace_kind kind = spe->events[index].kind;
	bool is_about_code = kind & (ITRACE_BRANCHES | ITRACE_INSTRUCTIONS);
	struct item *item;

	TRY(pipeline_draft(trace->pipeline, spe->first_index + index, trace->sample.ip & BIT(63),
			   &item));
	item->sample = trace->sample;
	item->sample.address =
		record->addresses[is_about_code ? SONDE_SPE_TARGET : SONDE_SPE_DATA_VIRTUAL];
	if (is_about_code) {
		item->sample.branch_count = state->branch_count;
		item->sample.branches = state->branch_count ? state->branches : NULL;
		item->branch_flags = branch_flags_of(record);
	}
	memcpy(item->comm, thread->comm, sizeof item->comm);
	return pipeline_add_draft(trace->pipeline, thread->process->space);
}

static struct sonde_error *emit(struct trace *trace, struct trace_queue *queue, uint64_t time)
{
	const struct spe *spe = trace->state;
	struct spe_queue *state = queue->state;
	const struct sonde_spe_record *record = state->record;

	if (++state->passed_over < spe->period)
		return NULL;
	state->passed_over = 0;

	struct sonde_sample *sample = &trace->sample;
	struct thread *thread;

	sample->time = trace->is_timed ? time : 0;
	sample->ip = record->addresses[SONDE_SPE_PC];
	sample->period = spe->period;
	sample->weight = record->latencies[SONDE_SPE_TOTAL_LATENCY];
	sample->data_source =
		sonde_spe_data_source(record, state->cpu.midr, state->cpu.known_events);
	sample->transaction = record->operation.traits & OP(ATOMIC) ? LOAD_ALSO_STORES : 0;
	sample->physical_address = record->addresses[SONDE_SPE_DATA_PHYSICAL];
	if (trace->options.branch_depth)
		state->branch_count =
			fill_branches(record, trace->options.branch_depth, state->branches);
	trace_set_origin(trace, queue,
			 has_packet(record, SONDE_SPE_CONTEXT) ? (int32_t)record->context : -1,
			 sample);
	TRY(machine_thread(&trace->pipeline->machine, sample->pid, sample->tid, &thread));
	for (size_t i = 0; i < spe->count; i++)
		if (fits(&spe->events[i], record))
			TRY(emit_one(trace, state, i, thread));
	return NULL;
}

static uint64_t count_damage(const struct trace_queue *queue)
{
	const struct spe_queue *state = queue->state;

	return sonde_spe_damage(state->decoder);
}

const struct trace_decoder spe_decoder = {
	start, open_queue, close_queue, find, emit, count_damage,
};
