#include "output/report/report_table.h"

#include "output/report/report_order.h"
#include "output/text.h"

static const char *line_of_frame(struct keys *keys, const struct row_code *code, enum graph_key key)
{
	if (keys_put_line(keys, &code->scope))
		return keys_keep_text(keys);
	if (key == BY_LINE)
		return "??:0";
	put_char(&keys->text, '+');
	put_decimal(&keys->text, code->site->offset - code->site->function->start, 0, ' ');
	return keys_keep_text(keys);
}

static struct sonde_error *find_frame(struct report *report, const struct row_code *code,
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

static bool gets_row(const struct report *report, const struct row_code *code)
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

static struct sonde_error *classify(void *context, const struct row_code *code, struct step *step)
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
