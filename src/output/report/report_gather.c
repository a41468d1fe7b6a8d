/* Sums the samples of a replay by the keys of a report. */
#include "output/report/report_table.h"

static void spell_context(struct report *report, const struct item *item, uint64_t *words)
{
	for (const struct column *column = report->plan.columns; column->kind; column++) {
		if (column->kind->number_of) {
			words[column->word] = column->kind->number_of(item);
		} else if (column->kind->of_sample) {
			struct cell cell = column->kind->of_sample(&report->keys, item);

			memcpy(&words[column->word], &cell, sizeof cell);
		}
	}
	if (report->plan.is_by_function)
		words[report->plan.context_words - 1] = (uintptr_t)item->leaf.site->function;
}

static struct sonde_error *add_batch(struct report *report)
{
	struct sample_batch *batch = &report->batch;
	size_t count = batch->count;
	uint32_t contexts[MOST_AT_ONCE];

	batch->count = 0;
	TRY(intern_many(&report->contexts, batch->contexts,
			report->plan.context_words * sizeof *batch->contexts, count, contexts));
	return profile_add_lone(&report->profile, batch->samples, contexts, count);
}

static struct sonde_error *add_to_batch(struct report *report, const struct item *item,
					uint64_t period)
{
	struct sample_batch *batch = &report->batch;
	const struct column *address = report->plan.address;
	uint64_t *words = batch->contexts + batch->count * report->plan.context_words;
	struct lone_sample *sample = &batch->samples[batch->count++];
	struct site *site = item->leaf.site;

	*sample = (struct lone_sample){ item->event->index, seen_at(item, &item->leaf), period };
	/* A function's sites would end in one row anyway, so its first stands for all. */
	if (report->plan.is_by_function && site->function->symbol) {
		struct table_slot *first =
			table_insert(&batch->first_sites, (uintptr_t)site->function);

		TRY_ALLOC(first);
		sample->leaf.site = first->pointer = first->pointer ?: site;
	}
	spell_context(report, item, words);
	if (address) {
		sample->address = words[address->word];
		words[address->word] = 0;
	}
	return batch->count < MOST_AT_ONCE ? NULL : add_batch(report);
}

static struct sonde_error *add_sample(struct report *report, const struct item *item,
				      uint64_t period)
{
	uint64_t words[MAX_COLUMNS * CELL_WORDS];
	uint32_t context;

	if (is_filtered_out(item))
		return profile_add_as(&report->profile, item, 0, period);
	if (report->profile.omits_stacks)
		return add_to_batch(report, item, period);
	spell_context(report, item, words);
	TRY(intern(&report->contexts, words, report->plan.context_words * sizeof *words, &context));
	return profile_add_as(&report->profile, item, context, period);
}

static void move_leaf(const struct report *report, struct item *item, const struct frame *leaf)
{
	item->leaf = *leaf;
	item->is_in_other_code =
		is_other_code(&report->keys.replay->pipeline->filter, leaf->site, item->sample.pid);
}

/* Each counts as a sample that was taken at its target. */
static struct sonde_error *add_branches(struct report *report, const struct item *item)
{
	struct table_slot *stacks = table_insert(&report->branch_stacks, item->event->index);
	struct item branch = *item;

	TRY_ALLOC(stacks);
	stacks->number += item->sample.branch_count > 0;
	for (size_t i = 0; i < item->sample.branch_count; i++) {
		branch.sample.branches = &item->sample.branches[i];
		branch.branch_frames = &item->branch_frames[2 * i];
		move_leaf(report, &branch, &branch.branch_frames[1]);
		TRY(add_sample(report, &branch, 1));
	}
	return NULL;
}

/* The sample counts as taken in the outermost frame that --ignore-callees matches, if any. */
static struct sonde_error *add_without_callees(struct report *report, const struct item *item,
					       uint64_t period)
{
	struct keys *keys = &report->keys;

	for (size_t i = keys->last_callers.pattern->is_compiled ? item->depth : 0; i--;) {
		if (!keys_match(keys, &keys->last_callers, item->frames[i].site->function))
			continue;

		struct item cut = *item;

		cut.frames += i;
		cut.depth -= i;
		move_leaf(report, &cut, cut.frames);
		return add_sample(report, &cut, period);
	}
	return add_sample(report, item, period);
}

/* A wait counts as taken in its waiter. Its stack stays whole. */
static struct sonde_error *add_wall_time(struct report *report, const struct item *item)
{
	struct item moved = *item;

	if (!is_filtered_out(item))
		report->split.in[state_at(item->leaf.site->function)] += item->sample.period;
	moved.leaf = *waiter_of(item);
	return add_without_callees(report, &moved, item->sample.period);
}

static struct sonde_error *add_item(void *context, const struct item *item)
{
	struct report *report = context;
	enum report_mode mode = report->plan.mode;

	TRY(keys_follow(&report->keys, item));
	if (!is_sample(item))
		return NULL;
	if (mode == MODE_BRANCHES)
		return add_branches(report, item);
	if (is_wall_clock(item->event))
		return add_wall_time(report, item);

	uint64_t period = mode == MODE_MEMORY ? latency_of(item) ?: 1 : item->sample.period;

	return add_without_callees(report, item, period);
}

struct sonde_error *report_gather(struct report *report, struct replay *replay,
				  const struct report_options *options)
{
	const struct plan *plan = &report->plan;

	*report = (struct report){ 0 };
	TRY(plan_init(&report->plan, options, replay));
	report->keys = (struct keys){
		.replay = replay,
		.needs = plan->needs,
		.parents = { &options->parents },
		.last_callers = { &options->last_callers },
		.time_quantum = options->time_quantum,
		.in_nanoseconds = options->in_nanoseconds,
		.has_full_paths = options->has_full_paths,
		.callers_first = plan->callers_first,
		.full = { LABELS_FULL, .keeps_mangled = options->keeps_mangled },
		.brief = { LABELS_SHORT },
	};
	report->profile = (struct profile){
		.max_stack = options->max_stack,
		.omits_stacks = !plan->has_children && !plan->has_graphs,
		.counts_samples = options->weighing == WEIGH_SAMPLES,
		.omits_unnamed = options->omits_unnamed,
		.keeps_addresses = plan->address,
	};
	replay->pipeline->wants = plan->wants;
	TRY(keys_prepare(&report->keys));
	TRY_ALLOC(report->batch.contexts =
			  calloc(MOST_AT_ONCE * plan->context_words + 1, sizeof(uint64_t)));
	TRY(wall_clock_run(replay, add_item, report));
	TRY(add_batch(report));
	if (plan->address)
		TRY(profile_sort_addresses(&report->profile));
	return keys_check(&report->keys);
}

void report_free(struct report *report)
{
	keys_free(&report->keys);
	profile_free(&report->profile);
	interner_free(&report->contexts);
	interner_free(&report->places);
	interner_free(&report->frames);
	table_free(&report->branch_stacks);
	free(report->batch.contexts);
	table_free(&report->batch.first_sites);
}
