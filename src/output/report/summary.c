#include "output/report/summary.h"

#include "analysis/ranking.h"
#include "output/amounts.h"
#include "output/labels.h"
#include "output/report/summary_frame.h"
#include "output/text.h"

enum {
	SHARE_WIDTH = 8, /* " 100.0% " */
	NARROWEST_NAME = 16,
	NARROWEST_WITH_SPLIT_AND_MODULES = 100,
	MODULE_WIDTH = 22,
	WIDEST_NAME = 80,
	ROWS_PER_PATH = 3,
	TRUNK_SHARE = 90, /* percent */
	TRUNK_SHOWN = 2,
};

#define CALLS " > "

struct summary {
	struct buffer *out;
	const struct profile *profile;
	size_t columns;
	struct labels labels;
	struct buffer cell;
	struct weight whole; /* of the event being shown */
	const struct call_tree *tree;
	bool is_wall_clock;
};

static void summary_free(struct summary *summary)
{
	labels_free(&summary->labels);
	buffer_free(&summary->cell);
}

static void put_share(const struct summary *summary, uint64_t weight)
{
	put_format(summary->out, "%6.1f%% ", percent(weight, summary->whole.period));
}

static const char *name_within(struct summary *summary, const struct function *function,
			       size_t width)
{
	const char *mark = function->is_inlined ? INLINED_MARK : "";

	summary->cell.size = 0;
	put_at_most(&summary->cell, label_of_function(&summary->labels, function).text,
		    width - strlen(mark));
	put_text(&summary->cell, mark);
	return buffer_text(&summary->cell);
}

static void put_split_shares(const struct summary *summary, const struct wall_split *split)
{
	for (enum wall_state state = WALL_RUNNING; state < WALL_STATES; state++) {
		if (split->in[state])
			put_share(summary, split->in[state]);
		else
			put_format(summary->out, "%*s ", SHARE_WIDTH - 1, "-");
	}
}

static void put_table(struct summary *summary, bool by_total, const struct function_cost *costs,
		      size_t count)
{
	struct buffer *out = summary->out;
	bool has_split = summary->is_wall_clock;
	bool has_modules = !has_split || summary->columns >= NARROWEST_WITH_SPLIT_AND_MODULES;
	size_t others = (has_split ? 5 : 2) * SHARE_WIDTH + (has_modules ? MODULE_WIDTH + 3 : 2);
	size_t width = MIN(MAX(summary->columns, others + NARROWEST_NAME) - others, WIDEST_NAME);
	int padding = has_modules ? -(int)width - 2 : 0;

	put_text(out,
		 has_split ? "\n   Self   Total Running Blocked Preempt  " : "\n   Self   Total  ");
	put_aligned(out,
		    by_total ? "Functions with all that they call" : "Functions by their own cost",
		    padding);
	put_text(out, has_modules ? "Module\n" : "\n");
	for (const struct function_cost *cost = costs; cost < costs + count; cost++) {
		put_share(summary, cost->self);
		put_share(summary, cost->total);
		if (has_split)
			put_split_shares(summary,
					 by_total ? &cost->total_split : &cost->self_split);
		put_char(out, ' ');
		put_aligned(out, name_within(summary, cost->function, width), padding);
		if (has_modules)
			put_at_most(out,
				    label_of_module(&summary->labels, cost->function->module).text,
				    MODULE_WIDTH);
		put_char(out, '\n');
	}
}

/* The columns of the states say the same, and most of the kernel's frames are in every wait. */
static void drop_means_of_waiting(cost_list *costs)
{
	size_t kept = 0;

	vec_each(cost, costs)
		if (cost->total_split.in[WALL_RUNNING] > cost->total / 2 ||
		    (cost->function->module->kind != MODULE_KERNEL && !is_wait(cost->function)))
			costs->items[kept++] = *cost;
	costs->count = kept;
}

static void put_top_by_self(struct summary *summary, cost_list *costs, size_t rows)
{
	rank_by_self(costs);
	put_table(summary, false, costs->items,
		  partition_point(i, MIN(rows, costs->count), costs->items[i].self));
}

/* Nearly every stack starts with the same functions. Where room is short, the outer ones go. */
static void put_top_by_total(struct summary *summary, cost_list *costs, size_t rows)
{
	if (summary->is_wall_clock)
		drop_means_of_waiting(costs);
	rank_by_total(costs);

	uint64_t period = summary->whole.period;
	size_t trunk = partition_point(i, costs->count,
				       percent(costs->items[i].total, period) >= TRUNK_SHARE);
	size_t notable =
		partition_point(i, costs->count, percent(costs->items[i].total, period) >= 1);
	size_t skipped = MIN(trunk - MIN(trunk, TRUNK_SHOWN), notable - MIN(notable, rows));

	put_table(summary, true, costs->items + skipped, MIN(rows, costs->count - skipped));
}

/* Puts the names as wrapped lines, with a gap for `hidden` of them. Returns how many lines. */
static size_t put_names(struct summary *summary, const function_list *path, size_t hidden)
{
	struct buffer *out = summary->out;
	size_t width = summary->columns - SHARE_WIDTH - strlen(CALLS) - 1;
	size_t gap_at = (path->count - hidden + 2) / 3; /* what is near the leaf matters most */
	size_t lines = 1, column = 0;

	for (size_t i = 0; i < path->count; i++) {
		const char *name = name_within(summary, path->items[i], width / 2);

		if (hidden && i == gap_at) {
			summary->cell.size = 0;
			put_format(&summary->cell, "(%zu more)", hidden);
			name = buffer_text(&summary->cell);
			i += hidden - 1;
		}
		if (column && column + text_width(name) > width) {
			out->size -= !out->failed; /* the space that ends CALLS */
			put_format(out, "\n%*s", SHARE_WIDTH + 1, "");
			column = 0;
			lines++;
		}
		put_text(out, name);
		put_text(out, i + 1 < path->count ? CALLS : "\n");
		column += text_width(name) + strlen(CALLS);
	}
	return lines;
}

/* Hides as few names as will make it fit, and returns how many lines it takes. */
static size_t put_path(struct summary *summary, const function_list *path, size_t rows)
{
	size_t start = summary->out->size, most = rows * summary->columns / (1 + strlen(CALLS));

	for (size_t hidden = path->count - MIN(path->count, most);; hidden++) {
		size_t lines = put_names(summary, path, hidden);

		if (lines <= rows || hidden + 2 >= path->count)
			return lines;
		summary->out->size = start;
	}
}

/* The scheduler's frames would push the function that waits out of sight. */
static void drop_kernel_of_wait(function_list *path)
{
	size_t user = 0;

	while (user < path->count && path->items[user]->module->kind != MODULE_KERNEL)
		user++;
	if (user && user < path->count && is_wait(path->items[path->count - 1])) {
		path->items[user] = path->items[path->count - 1];
		path->count = user + 1;
	}
}

static struct sonde_error *put_hot_paths(struct summary *summary, size_t rows)
{
	CLEANUP(hot_paths_free) struct hot_paths paths;
	AUTO_VEC function_list path = { 0 };

	TRY(hot_paths_find(summary->tree, &paths));
	put_text(summary->out,
		 "\n  Share  Hottest paths, outermost caller first, recursion folded\n");
	for (size_t rank = 0; rank < paths.leaves.count && rows > 1; rank++) {
		TRY(hot_path_at(&paths, rank, &path));
		drop_kernel_of_wait(&path);
		put_share(summary, paths.leaves.items[rank]->self);
		put_char(summary->out, ' ');

		size_t lines = put_path(summary, &path, MIN(rows, ROWS_PER_PATH));

		rows -= MIN(rows, lines);
	}
	return NULL;
}

static void put_event_heading(struct summary *summary, const struct catalog_event *event)
{
	struct buffer *out = summary->out;

	put_char(out, '\n');
	put_label(out, label_of_event(&summary->labels, event));
	put_text(out, ": ");
	if (summary->profile->counts_samples)
		put_sample_count(out, summary->whole.samples);
	else
		put_amount(out, event, summary->whole);
	put_char(out, '\n');
	if (summary->is_wall_clock) {
		put_split(out, &profile_of(summary->profile, event->index)->split);
		put_char(out, '\n');
	}
}

static struct sonde_error *put_event(void *context, const struct catalog_event *event, size_t rows)
{
	struct summary *summary = context;
	const struct profile *profile = summary->profile;

	if (!profile_of(profile, event->index)->taken.samples)
		return NULL;

	CLEANUP(call_tree_free) struct call_tree tree;
	AUTO_VEC cost_list costs = { 0 };

	TRY(profile_call_tree(profile, event->index, &tree));
	summary->tree = &tree;
	summary->whole = profile_of(profile, event->index)->taken;
	summary->is_wall_clock = is_wall_clock(event);
	rows -= rows && summary->is_wall_clock;
	put_event_heading(summary, event);
	TRY(function_costs(summary->tree, &costs));
	if (!costs.count)
		return NULL;

	/* On a small screen the totals go first, as the first table has some; then the paths. */
	size_t tables =
		has_stacks(&event->attr) ? MIN(rows / (HEADING_ROWS + FEWEST_ROWS + 1), 3) : 1;
	size_t each = MAX(rows / MAX(tables, 1), HEADING_ROWS + FEWEST_ROWS) - HEADING_ROWS;

	put_top_by_self(summary, &costs, each);
	if (tables > 2)
		put_top_by_total(summary, &costs, each);
	return tables > 1 ? put_hot_paths(summary, each + rows % tables) : NULL;
}

struct sonde_error *put_summary(struct buffer *out, const struct replay *replay,
				const struct profile *profile, struct screen screen,
				bool keeps_mangled)
{
	CLEANUP(summary_free)
	struct summary summary = {
		out, profile, screen.columns, { LABELS_SHORT, .keeps_mangled = keeps_mangled }
	};
	size_t sampled = 0;

	vec_each(event, &profile->events)
		sampled += event->taken.samples > 0;
	TRY(put_summary_frame(out, replay, screen, sampled, put_event, &summary));
	return buffer_check(&summary.cell) ?: labels_check(&summary.labels);
}
