#include "output/report/report_table.h"

#include "output/report/report_order.h"
#include "output/text.h"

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

static struct sonde_error *add_waiting(struct report *report)
{
	struct waiting *waiting = &report->waiting;
	size_t count = waiting->count;
	uint32_t contexts[MOST_AT_ONCE];

	waiting->count = 0;
	TRY(intern_many(&report->contexts, waiting->contexts,
			report->plan.context_words * sizeof *waiting->contexts, count, contexts));
	return profile_add_lone(&report->profile, waiting->samples, contexts, count);
}

static struct sonde_error *add_later(struct report *report, const struct item *item,
				     uint64_t period)
{
	struct waiting *waiting = &report->waiting;
	const struct column *address = report->plan.address;
	uint64_t *words = waiting->contexts + waiting->count * report->plan.context_words;
	struct lone_sample *sample = &waiting->samples[waiting->count++];
	struct site *site = item->leaf.site;

	*sample = (struct lone_sample){ item->event->index, seen_at(item, &item->leaf), period };
	/* Its sites would end in one row anyway. */
	if (report->plan.is_by_function && site->function->symbol) {
		struct table_slot *first =
			table_insert(&waiting->first_sites, (uintptr_t)site->function);

		TRY_ALLOC(first);
		sample->leaf.site = first->pointer = first->pointer ?: site;
	}
	spell_context(report, item, words);
	if (address) {
		sample->address = words[address->word];
		words[address->word] = 0;
	}
	return waiting->count < MOST_AT_ONCE ? NULL : add_waiting(report);
}

static struct sonde_error *add_sample(struct report *report, const struct item *item,
				      uint64_t period)
{
	uint64_t words[MAX_COLUMNS * CELL_WORDS];
	uint32_t context;

	if (is_filtered_out(item))
		return profile_add_as(&report->profile, item, 0, period);
	if (report->profile.omits_stacks)
		return add_later(report, item, period);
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

/* The sample counts as taken in the outermost of the last callers, if its stack has any. */
static struct sonde_error *add_without_callees(struct report *report, const struct item *item,
					       uint64_t period)
{
	struct keys *keys = &report->keys;

	for (size_t i = item->depth; i--;) {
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
	if (report->plan.options->last_callers.is_compiled)
		return add_without_callees(report, &moved, item->sample.period);
	return add_sample(report, &moved, item->sample.period);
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

	if (report->plan.options->last_callers.is_compiled)
		return add_without_callees(report, item, period);
	return add_sample(report, item, period);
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
	TRY_ALLOC(report->waiting.contexts =
			  calloc(MOST_AT_ONCE * plan->context_words + 1, sizeof(uint64_t)));
	TRY(wall_clock_run(replay, add_item, report));
	TRY(add_waiting(report));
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
	free(report->waiting.contexts);
	table_free(&report->waiting.first_sites);
}

static const char *line_of_frame(struct keys *keys, const struct code *code, enum graph_key key)
{
	if (keys_put_line(keys, &code->scope))
		return keys_keep_text(keys);
	if (key == BY_LINE)
		return "??:0";
	put_char(&keys->text, '+');
	put_decimal(&keys->text, code->site->offset - code->site->function->start, 0, ' ');
	return keys_keep_text(keys);
}

static struct sonde_error *find_frame(struct report *report, const struct code *code,
				      uint32_t *number)
{
	const struct function *function = code->scope.function;
	enum graph_key key = report->plan.options->graph.key;
	const char *name = keys_function_name(&report->keys, function);
	struct graph_frame frame = {
		.name = name,
		.line = name && key != BY_FUNCTION ? line_of_frame(&report->keys, code, key) : "",
		.offset = !name || key == BY_ADDRESS ? code->site->offset : function->start,
		.module = function->module->number,
		.is_inlined = function->is_inlined,
		.is_named = name != NULL,
	};

	if (!name) {
		put_text(&report->keys.text, code->address ? "0x" : "");
		put_hex(&report->keys.text, code->address, 0);
		frame.name = keys_keep_text(&report->keys);
	}
	return intern(&report->frames, &frame, sizeof frame, number);
}

static bool gets_row(const struct report *report, const struct code *code)
{
	const struct filter *filter = &report->keys.replay->pipeline->filter;

	if (code->is_sampled)
		return true;
	if (code->pid && !filter_takes_jit_of(filter, code->pid))
		return false;
	return report->plan.has_children &&
	       (!filter_has_code(filter) ||
		filter_takes_code(filter, code->site->module, code->scope.function));
}

struct classing {
	struct report *report;
	bool has_unnamed;
};

static struct sonde_error *classify(void *context, const struct code *code, struct step *step)
{
	struct classing *classing = context;
	struct report *report = classing->report;
	struct cell cells[MAX_COLUMNS];

	*step = (struct step){ NO_PLACE };
	if (report->plan.has_graphs && !code->is_sampled)
		TRY(find_frame(report, code, &step->frame));
	if (!gets_row(report, code))
		return NULL;
	classing->has_unnamed |= !code->scope.function->symbol;
	for (const struct column *column = report->plan.columns; column->kind; column++)
		if (column->kind->of_code)
			cells[column->word / CELL_WORDS] =
				column->kind->of_code(&report->keys, code);
	return intern(&report->places, cells, report->plan.place_words * sizeof(uint64_t),
		      &step->place);
}

void put_cell(struct buffer *out, const struct sheet *sheet, const struct row *row,
	      const struct column *column)
{
	struct cell cell = shown_cell(sheet, row, column);

	if (column->kind->put)
		column->kind->put(out, &sheet->report->keys, &cell);
	else
		put_text(out, cell.text);
}

/* perf's order of siblings that weigh the same. */
static bool comes_before(const void *context, uint32_t left, uint32_t right)
{
	const struct report *report = context;
	const struct graph_frame *a = frame_at(report, left), *b = frame_at(report, right);
	enum graph_key key = report->plan.options->graph.key;
	int order = key == BY_LINE ? strcmp(a->line, b->line) : 0;

	if (!order && key != BY_ADDRESS && a->is_named && b->is_named &&
	    (a->is_inlined || b->is_inlined))
		order = strcmp(a->name, b->name);
	return (order ?: compare_u64(a->module, b->module) ?: compare_u64(a->offset, b->offset)) > 0;
}

static struct graph_rules rules_of(const struct sheet *sheet)
{
	const struct plan *plan = &sheet->report->plan;
	const struct graph_options *options = &plan->options->graph;
	double share = options->threshold / 100;
	double least = (double)sheet->events.items[0].whole.period * share;
	bool is_fractal = options->style == GRAPH_FRACTAL;

	return (struct graph_rules){
		.callers_first = plan->callers_first,
		.least_period = is_fractal ? 0 : (uint64_t)MIN(least, 0x1p63),
		.least_share = is_fractal ? share : 0,
		.ignores_weight = !plan->options->as_json &&
				  (options->style == GRAPH_FLAT || options->style == GRAPH_FOLDED),
		.comes_before = comes_before,
		.context = sheet->report,
		.frame_count = sheet->report->frames.all.count,
	};
}

bool row_passes_filter(const struct sheet *sheet, const struct row *row)
{
	const struct plan *plan = &sheet->report->plan;
	const char *wanted = plan->options->symbol_filter;

	return !wanted || strstr(cell_of(sheet, row, plan->symbol).text, wanted);
}

static void leave_out_of_wholes(struct sheet *sheet)
{
	vec_each(row, &sheet->rows.all)
		for (size_t i = 0; i < sheet->events.count && !row_passes_filter(sheet, row); i++)
			sheet->events.items[i].whole.period -=
				costs_of(&sheet->rows, row)[i].self.period;
}

static bool row_is_shown(const struct sheet *sheet, const struct row *row)
{
	const struct plan *plan = &sheet->report->plan;

	if (!row_passes_filter(sheet, row))
		return false;
	if (plan->options->omits_others && plan->parent && cell_of(sheet, row, plan->parent).rank)
		return false;
	return plan->options->percent_limit <= 0 ||
	       (float)percent(row_period(sheet, row), sheet->events.items[0].whole.period) >=
		       (float)plan->options->percent_limit;
}

static struct sonde_error *add_event(struct sheet *sheet, size_t index)
{
	const struct report *report = sheet->report;
	const struct event_profile *sums = profile_of(&report->profile, index);
	struct sheet_event event = {
		&report->keys.replay->pipeline->catalog->events.items[index],
		report->plan.options->is_relative ? sums->taken : sums->recorded,
	};
	const struct table_slot *stacks = table_find(&report->branch_stacks, index);

	if (stacks)
		event.whole.samples = stacks->number;
	TRY_ALLOC(vec_push(&sheet->events, event));
	return NULL;
}

struct sonde_error *sheet_init(struct sheet *sheet, struct report *report, const size_t *events,
			       size_t event_count)
{
	const struct report_options *options = report->plan.options;
	struct classing classing = { report };

	*sheet = (struct sheet){ report };
	for (size_t i = 0; i < event_count; i++)
		TRY(add_event(sheet, events[i]));
	TRY(rows_build(&sheet->rows, &report->profile, events, event_count,
		       (struct classifier){ classify, &classing }));
	sheet->has_unnamed = classing.has_unnamed && !options->symbol_filter;
	if (options->symbol_filter && options->is_relative)
		leave_out_of_wholes(sheet);
	TRY_ALLOC(vec_reserve(&sheet->order, sheet->rows.all.count));
	vec_each(row, &sheet->rows.all)
		if (row_is_shown(sheet, row))
			sheet->order.items[sheet->order.count++] = row;
	TRY(sheet_sort(sheet));
	sheet->rules = rules_of(sheet);
	return keys_check(&report->keys);
}

void sheet_free(struct sheet *sheet)
{
	vec_free(&sheet->events);
	rows_free(&sheet->rows);
	vec_free(&sheet->order);
}

uint64_t row_period(const struct sheet *sheet, const struct row *row)
{
	return costs_of(&sheet->rows, row)->children;
}

bool row_has_graph(const struct sheet *sheet, const struct row *row)
{
	return sheet->report->plan.has_graphs && row->most_callers &&
	       row_period(sheet, row) >= sheet->rules.least_period;
}
