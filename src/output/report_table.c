#include "output/report_table.h"

#include "output/text.h"

static struct sonde_error *add_item(void *context, const struct item *item)
{
	struct report *report = context;
	struct cell cells[MAX_COLUMNS];
	uint32_t number = 0;

	TRY(keys_follow(&report->keys, item));
	if (is_sample(item) && !is_filtered_out(item)) {
		for (const struct column *column = report->plan.columns; column->kind; column++)
			if (column->kind->of_sample)
				cells[column->cell] = column->kind->of_sample(&report->keys, item);
		TRY(intern(&report->contexts, cells, report->plan.sample_cells * sizeof *cells,
			   &number));
	}
	return profile_add(&report->profile, item, number);
}

struct sonde_error *report_gather(struct report *report, struct replay *replay,
				  const struct report_options *options)
{
	const struct plan *plan = &report->plan;

	*report = (struct report){ 0 };
	TRY(plan_init(&report->plan, options, replay->pipeline));
	report->keys = (struct keys){
		.replay = replay,
		.needs = plan->needs,
		.parent_pattern = &options->parent_pattern,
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
		.omits_unnamed = options->omits_unnamed,
	};
	replay->pipeline->wants = plan->wants;
	TRY(keys_prepare(&report->keys));
	TRY(replay_run(replay, add_item, report));
	return keys_check(&report->keys);
}

void report_free(struct report *report)
{
	keys_free(&report->keys);
	profile_free(&report->profile);
	interner_free(&report->contexts);
	interner_free(&report->places);
	interner_free(&report->frames);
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
		.module = code->site->module->number,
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
			cells[column->cell] = column->kind->of_code(&report->keys, code);
	return intern(&report->places, cells, report->plan.code_cells * sizeof *cells,
		      &step->place);
}

const struct cell *cell_of(const struct sheet *sheet, const struct row *row,
			   const struct column *column)
{
	const struct cell *cells = column->kind->of_sample
					   ? interned_at(&sheet->report->contexts, row->context)
					   : interned_at(&sheet->report->places, row->place);

	return &cells[column->cell];
}

void put_cell(struct buffer *out, const struct sheet *sheet, const struct row *row,
	      const struct column *column)
{
	const struct cell *cell = cell_of(sheet, row, column);

	if (column->kind->put)
		column->kind->put(out, &sheet->report->keys, cell);
	else
		put_text(out, cell->text);
}

/* Of two rows with the same children, the caller has the longer paths below it. */
static int compare_depths(const struct plan *plan, const struct row *a, const struct row *b)
{
	if (!plan->has_graphs)
		return 0;
	return plan->callers_first ? compare_u64(b->most_callees, a->most_callees)
				   : compare_u64(a->most_callers, b->most_callers);
}

static int compare_in(const struct sheet *sheet, const struct column *column, const struct row *a,
		      const struct row *b)
{
	const struct column_kind *kind = column->kind;

	if (!kind->of_cost) {
		const struct cell *x = cell_of(sheet, a, column), *y = cell_of(sheet, b, column);

		return compare_u64(x->rank, y->rank)
			       ?: x->text == y->text ? 0
						     : strcmp(x->text, y->text);
	}

	const struct row_cost *x = costs_of(&sheet->rows, a), *y = costs_of(&sheet->rows, b);

	if (column == sheet->report->plan.children)
		return compare_u64(y->children, x->children)
			       ?: compare_depths(&sheet->report->plan, a, b);
	for (size_t i = 0; i < sheet->events.count; i++)
		if (kind->of_cost(&x[i]) != kind->of_cost(&y[i]))
			return compare_u64(kind->of_cost(&y[i]), kind->of_cost(&x[i]));
	return 0;
}

static int compare_details(const struct cell *a, const struct cell *b)
{
	return (a->function ? compare_u64(a->function->start, b->function->start) : 0)
		       ?: compare_u64(a->detail, b->detail);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = *(const struct row *const *)left,
			 *b = *(const struct row *const *)right;
	const struct sheet *sheet = context;
	const struct plan *plan = &sheet->report->plan;
	int order = 0;

	for (size_t i = 0; i < plan->sort_count && !order; i++)
		order = compare_in(sheet, plan->sorted_by[i], a, b);
	for (size_t i = 0; i < plan->sort_count && !order; i++)
		if (plan->sorted_by[i]->kind->of_code)
			order = compare_details(cell_of(sheet, a, plan->sorted_by[i]),
						cell_of(sheet, b, plan->sorted_by[i]));
	return order ?: (a > b) - (a < b);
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

static bool row_is_shown(const struct sheet *sheet, const struct row *row)
{
	const struct plan *plan = &sheet->report->plan;
	double share = percent(row_period(sheet, row), sheet->events.items[0].whole.period);

	if (plan->options->omits_others && plan->parent && cell_of(sheet, row, plan->parent)->rank)
		return false;
	return (float)share >= (float)plan->options->percent_limit;
}

static struct sonde_error *add_event(struct sheet *sheet, size_t index)
{
	const struct report *report = sheet->report;
	const struct event_profile *sums = profile_of(&report->profile, index);
	struct sheet_event event = {
		&report->keys.replay->pipeline->catalog->events.items[index],
		report->plan.options->is_relative ? sums->taken : sums->recorded,
	};

	TRY_ALLOC(vec_push(&sheet->events, event));
	return NULL;
}

struct sonde_error *sheet_init(struct sheet *sheet, struct report *report, const size_t *events,
			       size_t event_count)
{
	struct classing classing = { report };

	*sheet = (struct sheet){ report };
	for (size_t i = 0; i < event_count; i++)
		TRY(add_event(sheet, events[i]));
	TRY(rows_build(&sheet->rows, &report->profile, events, event_count,
		       (struct classifier){ classify, &classing }));
	sheet->has_unnamed = classing.has_unnamed;
	vec_each(row, &sheet->rows.all)
		TRY_ALLOC(!row_is_shown(sheet, row) || vec_push(&sheet->order, row));
	if (sheet->order.count)
		qsort_r(sheet->order.items, sheet->order.count, sizeof(const struct row *),
			compare_rows, sheet);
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
