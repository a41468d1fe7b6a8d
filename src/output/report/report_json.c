#include "output/report/report_graph.h"
#include "output/report/report_text.h"
#include "output/text.h"

static void json_frame(struct json *json, const struct graph_frame *frame)
{
	json_open(json, NULL, '{');
	json_text(json, "name", frame->name);
	if (*frame->line)
		json_text(json, "srcline", frame->line);
	if (frame->is_inlined)
		json_bool(json, "inlined", true);
	json_close(json, '}');
}

/* A list, not a nest, as many readers cannot take one that is deep. */
static void json_graph(struct json *json, const struct report *report,
		       const struct call_graph *graph)
{
	for (size_t i = 1; i < graph->branches.count; i++) {
		const struct branch *branch = &graph->branches.items[i];

		json_open(json, NULL, '{');
		if (branch->parent)
			json_number(json, "parent", branch->parent - 1);
		else
			json_text(json, "parent", NULL);
		json_number(json, "period", branch->total.period);
		json_number(json, "samples", branch->total.samples);
		json_number(json, "self", branch_self(branch).period);
		json_open(json, "frames", '[');
		for (size_t at = 0; at < branch->frame_count; at++)
			json_frame(json,
				   frame_at(report, graph->frames.items[branch->first_frame + at]));
		json_close(json, ']');
		json_close(json, '}');
	}
}

static void json_key(struct json *json, const struct sheet *sheet, const struct row *row,
		     const struct column *column, struct buffer *text)
{
	const struct column_kind *kind = column->kind;
	struct cell cell = shown_cell(sheet, row, column);

	if (kind->is_count) {
		json_number(json, kind->name, cell.rank);
		return;
	}
	if (kind->marks_inlined) {
		json_bool(json, "kernel",
			  cell.function && cell.function->module->kind == MODULE_KERNEL);
		json_bool(json, "inlined", cell_is_inlined(kind, cell));
	}
	text->size = 0;
	put_cell(text, sheet, row, column);

	const char *value = buffer_text(text) + (kind->has_mark && !text->failed ? MARK_WIDTH : 0);

	json_text(json, kind->name, value + strspn(value, " "));
}

static void json_keys(struct json *json, const struct sheet *sheet, const struct row *row,
		      struct buffer *text)
{
	for (const struct column *column = sheet->report->plan.columns; column->kind; column++)
		if (!column->kind->of_cost)
			json_key(json, sheet, row, column, text);
}

static void json_costs(struct json *json, const struct plan *plan, const struct row_cost *cost)
{
	json_number(json, "samples", cost->self.samples);
	json_number(json, "self", cost->self.period);
	json_number(json, "self_in_kernel", cost->in_kernel);
	if (plan->has_children)
		json_number(json, "children", cost->children);
}

struct sonde_error *print_sheet_json(struct json *json, const struct sheet *sheet)
{
	CLEANUP(call_graph_free) struct call_graph graph = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };

	json_number(json, "samples", sheet->events.items[0].whole.samples);
	json_number(json, "period", sheet->events.items[0].whole.period);
	json_open(json, "rows", '[');
	vec_each(row, &sheet->order) {
		json_open(json, NULL, '{');
		json_keys(json, sheet, *row, &text);
		json_costs(json, &sheet->report->plan, costs_of(&sheet->rows, *row));
		if (row_has_graph(sheet, *row)) {
			TRY(call_graph_build(&graph, &sheet->rows, *row, &sheet->rules));
			json_open(json, "graph", '[');
			json_graph(json, sheet->report, &graph);
			json_close(json, ']');
		}
		json_close(json, '}');
		TRY(print_if_long(json->out));
	}
	json_close(json, ']');
	return buffer_check(&text);
}
