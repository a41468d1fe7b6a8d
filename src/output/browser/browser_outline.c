#include "output/browser/browser_outline.h"

#include "base/hash.h"
#include "output/report/summary.h"
#include "output/text.h"

enum {
	SHARES_WIDTH = 19, /* with the mark */
	WAITS_WIDTH = 16,
	INDENT = 2,
	NARROWEST_NAME = 16,
	WIDEST_NAME = 160,
	MODULE_WIDTH = 20,
	NARROWEST_WITH_MODULES = 72,
};

/* A row that is yet to be added, with the trails that lead on from it. */
struct branch {
	struct outline_row row;
	const struct trail *trails;
	size_t count;
};

static uint64_t key_under(uint64_t parent, const struct function *function)
{
	return hash_mix(hash_mix(parent, 1), function->index) >> 1;
}

static enum fold fold_of(const struct outline *outline, uint64_t key, enum fold otherwise)
{
	const struct table_slot *slot = table_find(&outline->folds, key);

	return slot ? (enum fold)slot->number : otherwise;
}

static int heaviest_first(const void *left, const void *right)
{
	const struct outline_row *a = left, *b = right;

	return compare_u64(b->total, a->total)
		       ?: compare_u64(a->function->index, b->function->index);
}

static struct branch gather(const struct outline_row *parent, const struct trail *first,
			    const struct trail *end)
{
	struct branch branch = { { first->function, .key = key_under(parent->key, first->function),
				   .depth = parent->depth + 1 },
				 first };

	for (; first < end && first->function == branch.row.function; first++, branch.count++) {
		branch.row.self += first->self;
		branch.row.total += first->total;
	}
	return branch;
}

static struct sonde_error *add_branch(struct outline *outline, struct branch *branch,
				      enum fold fold)
{
	AUTO_VEC trail_list next = { 0 };
	AUTO_VEC VEC(struct branch) children = { 0 };
	bool goes_on =
		trails_go_on(&outline->index, branch->trails, branch->count, outline->direction);

	branch->row.mark = " +-"[goes_on + (goes_on && fold != FOLD_CLOSED)];
	TRY_ALLOC(vec_push(&outline->rows, branch->row));
	if (branch->row.mark != '-')
		return NULL;
	TRY(trails_step(&outline->index, branch->trails, branch->count, outline->direction, &next));
	for (size_t at = 0; at < next.count; at += children.items[children.count - 1].count)
		TRY_ALLOC(vec_push(&children,
				   gather(&branch->row, next.items + at, next.items + next.count)));
	vec_sort(&children, heaviest_first);
	vec_each(child, &children)
		TRY(add_branch(outline, child,
			       fold_of(outline, child->row.key,
				       fold == FOLD_ALL_OPEN ? fold : FOLD_CLOSED)));
	return NULL;
}

static bool is_found(struct outline *outline, const struct function *function)
{
	const char *text = buffer_text(&outline->search);

	return !*text || strcasestr(label_of_function(&outline->labels, function).text, text) ||
	       strcasestr(label_of_module(&outline->labels, function->module).text, text);
}

struct sonde_error *outline_lay_out(struct outline *outline)
{
	AUTO_VEC trail_list trails = { 0 };
	enum fold usual = outline->opens_functions ? FOLD_OPEN : FOLD_CLOSED;

	outline->rows.count = 0;
	vec_each(cost, &outline->costs) {
		if (!is_found(outline, cost->function))
			continue;
		trails.count = 0;
		TRY(trails_start(&outline->index, cost->function, outline->direction, &trails));

		struct branch branch = { { cost->function, cost->self, cost->total,
					   key_under(0, cost->function), .cost = cost },
					 trails.items,
					 trails.count };

		TRY(add_branch(outline, &branch, fold_of(outline, branch.row.key, usual)));
	}
	return labels_check(&outline->labels);
}

void outline_rank(struct outline *outline)
{
	if (outline->is_by_total)
		rank_by_total(&outline->costs);
	else
		rank_by_self(&outline->costs);
}

struct sonde_error *outline_load(struct outline *outline, const struct profile *profile,
				 size_t event)
{
	call_index_free(&outline->index);
	call_tree_free(&outline->tree);
	outline->costs.count = outline->rows.count = 0;
	outline->period = profile_of(profile, event)->taken.period;
	TRY(profile_call_tree(profile, event, &outline->tree));
	TRY(call_index_init(&outline->index, &outline->tree));
	TRY(function_costs(&outline->tree, &outline->costs));
	outline_rank(outline);
	return outline_lay_out(outline);
}

struct sonde_error *outline_fold(struct outline *outline, size_t row, enum fold fold)
{
	const struct outline_row *rows = outline->rows.items;

	for (size_t i = row + 1; i < outline->rows.count && rows[i].depth > rows[row].depth; i++)
		table_remove(&outline->folds, rows[i].key);

	struct table_slot *slot = table_insert(&outline->folds, rows[row].key);

	TRY_ALLOC(slot);
	slot->number = fold;
	return outline_lay_out(outline);
}

void outline_free(struct outline *outline)
{
	labels_free(&outline->labels);
	buffer_free(&outline->search);
	table_free(&outline->folds);
	call_index_free(&outline->index);
	call_tree_free(&outline->tree);
	vec_free(&outline->costs);
	vec_free(&outline->rows);
}

static size_t name_width(const struct outline *outline, size_t width)
{
	size_t taken = SHARES_WIDTH + (outline->is_wall_clock ? WAITS_WIDTH : 0) +
		       (width < NARROWEST_WITH_MODULES ? 0 : MODULE_WIDTH + 2);

	return MIN(MAX(width, taken + NARROWEST_NAME) - taken, WIDEST_NAME);
}

size_t outline_levels_to_hide(const struct outline *outline, size_t depth, size_t width)
{
	return depth - MIN(depth, name_width(outline, width) / 2 / INDENT);
}

void put_outline_heading(struct buffer *out, const struct outline *outline, size_t width)
{
	put_text(out, outline->is_by_total ? "    Self  [Total]" : "   [Self]  Total ");
	put_text(out, outline->is_wall_clock ? "Blocked Preempt   " : "  ");
	put_aligned(out, "Function",
		    width < NARROWEST_WITH_MODULES ? 0 : -(int)name_width(outline, width));
	put_text(out, width < NARROWEST_WITH_MODULES ? "" : "  Module");
}

/* They are parts of the cost that the rows are ordered by. */
static void put_waits(struct buffer *out, const struct outline *outline,
		      const struct function_cost *cost)
{
	if (!cost) {
		put_repeated(out, ' ', WAITS_WIDTH);
		return;
	}

	const uint64_t *in = (outline->is_by_total ? &cost->total_split : &cost->self_split)->in;

	put_format(out, "%6.2f%% %6.2f%% ", percent(in[WALL_BLOCKED], outline->period),
		   percent(in[WALL_PREEMPTED], outline->period));
}

void put_outline_row(struct buffer *out, struct outline *outline, const struct outline_row *row,
		     size_t width, size_t hidden_levels)
{
	AUTO_BUFFER struct buffer name = { 0 };
	size_t indent = MIN(INDENT * (row->depth - MIN(row->depth, hidden_levels)),
			    name_width(outline, width) - NARROWEST_NAME);
	size_t room = name_width(outline, width) - indent;
	const char *remark = row->function->is_inlined ? INLINED_MARK : "";

	put_format(out, " %6.2f%% %6.2f%% ", percent(row->self, outline->period),
		   percent(row->total, outline->period));
	if (outline->is_wall_clock)
		put_waits(out, outline, row->cost);
	put_format(out, "%*s%c ", (int)indent, "", row->mark);
	put_at_most(&name, label_of_function(&outline->labels, row->function).text,
		    room - strlen(remark));
	put_text(&name, remark);
	put_aligned(out, buffer_text(&name), width < NARROWEST_WITH_MODULES ? 0 : -(int)room);
	if (width < NARROWEST_WITH_MODULES)
		return;
	put_text(out, "  ");
	put_at_most(out, label_of_module(&outline->labels, row->function->module).text,
		    MODULE_WIDTH);
}
