#include "output/report/report_graph.h"

#include <math.h>

#include "output/text.h"

enum {
	MARGIN = 12,
	LEVEL_WIDTH = 11,
	FLAT_MARGIN = 16,
};

struct drawing {
	struct buffer *out;
	struct graph_printer *printer;
	const struct sheet *sheet;
	const struct graph_options *options;
	const struct branch *branches;
	size_t branch_count;
};

void graph_printer_free(struct graph_printer *printer)
{
	call_graph_free(&printer->graph);
	buffer_free(&printer->margin);
	vec_free(&printer->open);
	vec_free(&printer->ends);
}

void put_percent(struct buffer *out, uint64_t part, uint64_t whole, size_t width)
{
	double share = percent(part, whole), hundredths = round(share * 100);
	size_t start = out->size;

	/* Only printf knows which way a near tie goes. */
	if (share > 1e6 || fabs(share * 100 - hundredths) > 0.4999) {
		put_format(out, "%.2f", share);
	} else {
		put_decimal(out, (uint64_t)hundredths / 100, 0, ' ');
		put_char(out, '.');
		put_decimal(out, (uint64_t)hundredths % 100, 2, '0');
	}
	put_char(out, '%');
	insert_padding(out, start, width, ' ');
}

static void put_graph_frame(struct buffer *out, const struct graph_frame *frame)
{
	put_text(out, frame->name);
	if (*frame->line) {
		put_char(out, ' ');
		put_text(out, frame->line);
	}
	if (frame->is_inlined)
		put_text(out, INLINED_MARK);
}

static void put_frame(const struct drawing *drawing, const struct branch *branch, size_t index)
{
	uint32_t frame = drawing->printer->graph.frames.items[branch->first_frame + index];

	put_graph_frame(drawing->out, frame_at(drawing->sheet->report, frame));
}

static void put_weight(const struct drawing *drawing, struct weight weight, uint64_t whole)
{
	if (drawing->options->value == AS_PERCENT)
		put_percent(drawing->out, weight.period, whole, 0);
	else
		put_decimal(drawing->out,
			    drawing->options->value == AS_PERIOD ? weight.period : weight.samples,
			    0, ' ');
}

static uint64_t whole_period(const struct drawing *drawing)
{
	return drawing->sheet->events.items[0].whole.period;
}

static void put_margin(const struct drawing *drawing, size_t less)
{
	const struct buffer *margin = &drawing->printer->margin;

	put_bytes(drawing->out, margin->data, margin->size - MIN(less, margin->size));
}

static void put_lines(const struct drawing *drawing, const struct branch *branch, size_t first,
		      size_t end)
{
	for (size_t i = first; i < end; i++) {
		put_margin(drawing, 0);
		put_frame(drawing, branch, i);
		put_char(drawing->out, '\n');
	}
}

/* A branch that has all of the row's weight needs neither a share nor a level of its own. */
static bool has_trunk(const struct drawing *drawing, uint64_t period)
{
	return drawing->branch_count > 1 && drawing->branches[1].is_last &&
	       drawing->branches[1].total.period == period;
}

static void put_trunk(const struct drawing *drawing, const struct branch *trunk)
{
	size_t first = drawing->sheet->report->plan.omits_first_frame;
	size_t count = MIN(trunk->frame_count - first, drawing->options->limit ?: SIZE_MAX);

	if (!count)
		return;
	put_margin(drawing, 0);
	put_text(drawing->out, "|\n");
	put_margin(drawing, 0);
	put_text(drawing->out, "---");
	put_frame(drawing, trunk, first);
	put_char(drawing->out, '\n');
	put_text(&drawing->printer->margin, "   ");
	put_lines(drawing, trunk, first + 1, first + count);
}

/* A branch whose children are being drawn. The margin ends in the line that joins them. */
struct fork {
	uint32_t branch;
	uint64_t whole;	    /* what their shares are of */
	struct weight left; /* that none has accounted for yet */
};

typedef VEC(struct fork) fork_list;

static void put_twig(const struct drawing *drawing, const struct fork *fork, struct weight weight,
		     bool is_last)
{
	struct buffer *margin = &drawing->printer->margin;

	if (is_last && !margin->failed)
		margin->data[margin->size - LEVEL_WIDTH] = ' ';
	put_margin(drawing, LEVEL_WIDTH - 1);
	put_text(drawing->out, "--");
	put_weight(drawing, weight, fork->whole);
	put_text(drawing->out, "--");
}

static bool shows_rest(const struct drawing *drawing, const struct fork *fork)
{
	return drawing->options->style == GRAPH_FRACTAL && fork->left.period &&
	       fork->left.period != fork->whole;
}

static struct sonde_error *open_fork(const struct drawing *drawing, fork_list *forks, size_t branch,
				     uint64_t period)
{
	struct fork fork = {
		(uint32_t)branch,
		drawing->options->style == GRAPH_FRACTAL ? period : whole_period(drawing),
		{ period, drawing->branches[branch].below.samples },
	};

	put_text(&drawing->printer->margin, "|          ");
	TRY_ALLOC(vec_push(forks, fork));
	return buffer_check(&drawing->printer->margin);
}

static void close_fork(const struct drawing *drawing, fork_list *forks)
{
	const struct fork *fork = &forks->items[--forks->count];

	if (shows_rest(drawing, fork) &&
	    (fork->left.samples || drawing->options->value != AS_COUNT)) {
		put_twig(drawing, fork, fork->left, true);
		put_text(drawing->out, "[...]\n");
	}
	drawing->printer->margin.size -= LEVEL_WIDTH;
}

static void put_branch(const struct drawing *drawing, struct fork *fork,
		       const struct branch *branch)
{
	weight_add(&fork->left, weight_negated(branch->total));
	put_margin(drawing, 0);
	put_char(drawing->out, '\n');
	put_twig(drawing, fork, branch->total, branch->is_last && !shows_rest(drawing, fork));
	put_frame(drawing, branch, 0);
	put_char(drawing->out, '\n');
	put_lines(drawing, branch, 1, branch->frame_count);
}

static struct sonde_error *put_tree(const struct drawing *drawing, uint64_t period)
{
	AUTO_VEC fork_list forks = { 0 };
	size_t root = has_trunk(drawing, period), start = drawing->out->size;

	put_repeated(&drawing->printer->margin, ' ', MARGIN);
	if (root)
		put_trunk(drawing, &drawing->branches[root]);
	TRY(open_fork(drawing, &forks, root, period));
	for (size_t i = root + 1; i < drawing->branch_count; i++) {
		const struct branch *branch = &drawing->branches[i];

		while (forks.count > branch->level - root)
			close_fork(drawing, &forks);

		struct fork *fork = &forks.items[forks.count - 1];

		if (fork->branch != branch->parent ||
		    branch->rank >= (drawing->options->limit ?: UINT32_MAX))
			continue;
		put_branch(drawing, fork, branch);
		TRY(open_fork(drawing, &forks, i, branch->below.period));
	}
	while (forks.count)
		close_fork(drawing, &forks);
	if (drawing->out->size > start)
		put_char(drawing->out, '\n');
	return NULL;
}

/* The heaviest first; then a branch after those below it, and before its later siblings. */
static int compare_ends(const void *left, const void *right, void *context)
{
	const struct branch *branches = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = compare_u64(branch_self(&branches[b]).period, branch_self(&branches[a]).period);
	uint32_t earlier = MIN(a, b), later = MAX(a, b);

	if (order)
		return order;
	while (later > earlier)
		later = branches[later].parent;
	return later == earlier ? compare_u64(b, a) : compare_u64(a, b);
}

static struct sonde_error *put_path(const struct drawing *drawing, uint32_t end)
{
	struct graph_printer *printer = drawing->printer;
	const char *separator = drawing->sheet->report->plan.options->separator ?: ";";
	const char *before = " ";

	for (printer->open.count = 0; end; end = drawing->branches[end].parent)
		TRY_ALLOC(vec_push(&printer->open, end));
	while (printer->open.count) {
		const struct branch *branch =
			&drawing->branches[printer->open.items[--printer->open.count]];

		if (drawing->options->style == GRAPH_FLAT) {
			put_lines(drawing, branch, 0, branch->frame_count);
			continue;
		}
		for (size_t i = 0; i < branch->frame_count; i++, before = separator) {
			put_text(drawing->out, before);
			put_frame(drawing, branch, i);
		}
	}
	put_char(drawing->out, '\n');
	return NULL;
}

static struct sonde_error *put_paths(const struct drawing *drawing)
{
	struct graph_printer *printer = drawing->printer;

	printer->ends.count = 0;
	for (uint32_t i = 1; i < drawing->branch_count; i++)
		if (branch_self(&drawing->branches[i]).period >=
		    MAX(drawing->sheet->rules.least_period, 1))
			TRY_ALLOC(vec_push(&printer->ends, i));
	if (printer->ends.count)
		qsort_r(printer->ends.items, printer->ends.count, sizeof *printer->ends.items,
			compare_ends, (void *)drawing->branches);
	printer->ends.count = MIN(printer->ends.count, drawing->options->limit ?: SIZE_MAX);
	put_repeated(&printer->margin, ' ', FLAT_MARGIN);
	vec_each(end, &printer->ends) {
		const struct branch *branch = &drawing->branches[*end];

		if (drawing->options->style == GRAPH_FLAT) {
			put_repeated(drawing->out, ' ', LEVEL_WIDTH);
			put_weight(drawing, branch->total, whole_period(drawing));
			put_char(drawing->out, '\n');
		} else {
			put_weight(drawing, branch_self(branch), whole_period(drawing));
		}
		TRY(put_path(drawing, *end));
	}
	return NULL;
}

struct sonde_error *put_graph(struct buffer *out, struct graph_printer *printer,
			      const struct sheet *sheet, const struct row *row)
{
	TRY(call_graph_build(&printer->graph, &sheet->rows, row, &sheet->rules));

	struct drawing drawing = {
		out,
		printer,
		sheet,
		&sheet->report->plan.options->graph,
		printer->graph.branches.items,
		printer->graph.branches.count,
	};

	printer->margin.size = 0;
	TRY(sheet->rules.ignores_weight ? put_paths(&drawing)
					: put_tree(&drawing, row_period(sheet, row)));
	return buffer_check(&printer->margin);
}
