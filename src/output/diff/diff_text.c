#include <math.h>

#include "output/amounts.h"
#include "output/diff/diff.h"
#include "output/labels.h"
#include "output/text.h"

#define USUAL_LIMIT 0.1

enum {
	FIGURES_WIDTH = 44,
	MODULE_WIDTH = 20,
	WIDEST_NAME = 80,
	OTHER_ROWS = 14, /* than those of the tables */
	FEWEST_ROWS = 3,
	NOISE_ROWS = 8, /* a table is filled up to this with changes that are not real */
};

struct printer {
	struct buffer *out;
	const struct comparison *comparison;
	struct screen screen;
	struct labels labels;
	struct buffer cell;
};

static void printer_free(struct printer *printer)
{
	labels_free(&printer->labels);
	buffer_free(&printer->cell);
}

static int compare_changes(const struct change *a, const struct change *b)
{
	double left = fabs(excess_of(a)), right = fabs(excess_of(b));

	return !a->verdict - !b->verdict ?: (left < right) - (left > right);
}

static int by_self(const void *left, const void *right)
{
	const struct diff_function *const *a = left, *const *b = right;

	return compare_changes(&(*a)->self, &(*b)->self) ?: (*a > *b) - (*a < *b);
}

static int by_total(const void *left, const void *right)
{
	const struct diff_function *const *a = left, *const *b = right;

	return compare_changes(&(*a)->total, &(*b)->total) ?: (*a > *b) - (*a < *b);
}

struct sonde_error *rank_changes(const struct diff *diff, bool of_totals, diff_ranking *ranking)
{
	vec_each(function, &diff->functions)
		if (function->total.costs[BEFORE].samples || function->total.costs[AFTER].samples)
			TRY_ALLOC(vec_push(ranking, function));
	vec_sort(ranking, of_totals ? by_total : by_self);
	return NULL;
}

static double size_that_matters(const struct diff_rules *rules)
{
	return rules->has_limit && rules->limit > 0 ? rules->limit : USUAL_LIMIT;
}

bool is_too_short(const struct comparison *comparison)
{
	return comparison->outcome.visible > size_that_matters(&comparison->rules);
}

static void put_side(struct printer *printer, enum side side)
{
	const struct comparison *comparison = printer->comparison;
	const struct catalog_event *event = comparison->sources[side].event;
	const struct diff_cost *whole = &comparison->diff.whole.costs[side];
	struct buffer *out = printer->out;

	put_text(out, side == BEFORE ? "Before  " : "After   ");
	put_printable(out, comparison->replays[side]->path);
	put_text(out, ", ");
	put_printable(out, event->name);
	put_text(out, ": ");
	put_amount(out, event, (struct weight){ whole->period, whole->samples });
	put_char(out, '\n');
	if (is_wall_clock(event)) {
		put_text(out, "        ");
		put_split(out, &profile_of(comparison->sources[side].profile, event->index)->split);
		put_char(out, '\n');
	}
}

void put_whole_change(struct buffer *out, const struct comparison *comparison)
{
	const struct change *whole = &comparison->diff.whole;

	put_format(out, "%+.1f%%, %s; unchanged functions drifted by %+.1f%%\n",
		   100 * growth_of(whole),
		   comparison->rules.only_shares ? "not tested"
		   : whole->verdict		 ? "a real change"
						 : "within noise",
		   100 * (comparison->outcome.drift - 1));
}

static void put_growth(struct buffer *out, double growth)
{
	if (!isfinite(growth))
		put_format(out, " %8s", "-");
	else if (growth < 9)
		put_format(out, " %+7.1f%%", 100 * growth);
	else
		put_format(out, " %7.0fx", growth + 1);
}

static const char *mark_of(const struct diff_function *function, const struct change *change)
{
	if (!change->verdict)
		return "noise";
	if (is_only_in(function, change->verdict == GAINED ? AFTER : BEFORE))
		return change->verdict == GAINED ? "new" : "gone";
	return change->verdict == GAINED ? "gained" : "lost";
}

static size_t name_width(const struct printer *printer)
{
	size_t left = printer->screen.columns - FIGURES_WIDTH - 1;

	return MIN(left > 2 * MODULE_WIDTH ? left - MODULE_WIDTH - 2 : left, WIDEST_NAME);
}

static bool shows_modules(const struct printer *printer)
{
	return FIGURES_WIDTH + name_width(printer) + 2 + MODULE_WIDTH < printer->screen.columns;
}

static void put_row(struct printer *printer, const struct diff_function *function,
		    const struct change *change)
{
	const struct change *whole = &printer->comparison->diff.whole;
	struct buffer *out = printer->out;

	for (enum side side = BEFORE; side < SIDES; side++)
		put_format(out, "%6.1f%% ",
			   percent(change->costs[side].period, whole->costs[side].period));
	put_growth(out, growth_of(change));
	put_growth(out, net_growth_of(change));
	put_format(out, "  %-6s  ", mark_of(function, change));
	printer->cell.size = 0;
	put_at_most(&printer->cell, label_of_text(&printer->labels, function->name),
		    name_width(printer));
	put_aligned(out, buffer_text(&printer->cell),
		    shows_modules(printer) ? -(int)name_width(printer) - 2 : 0);
	if (shows_modules(printer))
		put_at_most(out, label_of_text(&printer->labels, function->function->module->name),
			    MODULE_WIDTH);
	put_char(out, '\n');
}

static struct sonde_error *put_table(struct printer *printer, bool of_totals, size_t rows)
{
	AUTO_VEC diff_ranking ranking = { 0 };
	size_t shown = 0, hidden = 0;

	TRY(rank_changes(&printer->comparison->diff, of_totals, &ranking));
	put_text(printer->out, "\n Before   After      Cost      Net          ");
	put_aligned(printer->out, of_totals ? "With all that they call" : "By their own cost",
		    shows_modules(printer) ? -(int)name_width(printer) - 2 : 0);
	put_text(printer->out, shows_modules(printer) ? "Module\n" : "\n");
	vec_each(function, &ranking) {
		const struct change *change = of_totals ? &(*function)->total : &(*function)->self;

		if (shown >= (change->verdict ? rows : MIN(rows, NOISE_ROWS))) {
			hidden += change->verdict != WITHIN_NOISE;
		} else if (change->costs[BEFORE].period || change->costs[AFTER].period) {
			put_row(printer, *function, change);
			shown++;
		}
	}
	if (hidden)
		put_format(printer->out, "%*s(%zu more have changed; --json lists all)\n",
			   FIGURES_WIDTH, "", hidden);
	return NULL;
}

static void put_sensitivity(const struct printer *printer)
{
	const struct comparison *comparison = printer->comparison;
	struct buffer *out = printer->out;
	double visible = comparison->outcome.visible, whole = comparison->diff.whole.visible;

	put_char(out, '\n');
	if (is_too_short(comparison))
		put_format(
			out,
			"The recordings are too short or noisy to be sure of seeing %g%% in a "
			"function.\nRecord more samples, or on a quiet machine, lower --noise.\n",
			100 * size_that_matters(&comparison->rules));
	if (visible < 9)
		put_format(out, "A growth would show from %.0f%% in the costliest function",
			   100 * visible);
	else
		put_text(out, "Not even a tenfold growth would show in a function");
	if (whole < 9)
		put_format(out, ", and from %.0f%% in the whole", 100 * whole);
	put_text(out, ".\n");
}

static void put_regression(struct buffer *out, const struct comparison *comparison)
{
	const struct diff_function *culprit = comparison->outcome.culprit;
	const struct change *change = comparison->outcome.regression;

	put_text(out, "Regression: ");
	if (!culprit) {
		put_format(out, "the whole run's cost grew by %.1f%%", 100 * growth_of(change));
	} else if (!change->costs[BEFORE].period) {
		put_printable(out, culprit->name);
		put_format(out, " has a new cost, %.1f%% of the earlier run's",
			   100 * excess_of(change) / change->drift /
				   (double)comparison->diff.whole.costs[BEFORE].period);
	} else {
		put_format(out, "the %s cost of ", change == &culprit->self ? "own" : "total");
		put_printable(out, culprit->name);
		put_format(out, " grew by %.1f%%, net of drift", 100 * net_growth_of(change));
	}
	put_format(out, "; the limit is %g%%.\n", 100 * comparison->rules.limit);
}

void put_verdict(struct buffer *out, const struct comparison *comparison)
{
	size_t changed = comparison->outcome.changed;

	if (changed)
		put_format(out, "%zu function%s changed beyond noise.\n", changed,
			   changed == 1 ? "" : "s");
	else if (comparison->diff.whole.verdict)
		put_text(out, "The whole has changed, but no function stands out.\n");
	else
		put_text(out, "No change beyond noise.\n");
	if (comparison->outcome.regression)
		put_regression(out, comparison);
	else if (comparison->rules.has_limit)
		put_format(
			out,
			"Passed: no real growth above %g%% in %sa function's cost, net of drift.\n",
			100 * comparison->rules.limit,
			comparison->rules.only_shares ? "" : "the whole run's cost or in ");
}

struct sonde_error *put_diff_text(struct buffer *out, const struct comparison *comparison,
				  struct screen screen)
{
	CLEANUP(printer_free) struct printer printer = { out, comparison, screen };
	size_t tables = comparison->diff.has_totals ? 2 : 1;
	size_t other_rows = OTHER_ROWS + SIDES * is_wall_clock(comparison->sources[AFTER].event);
	size_t rows = MAX((screen.rows - MIN(screen.rows, other_rows)) / tables, FEWEST_ROWS);

	put_side(&printer, BEFORE);
	put_side(&printer, AFTER);
	put_text(out, "Whole   ");
	put_whole_change(out, comparison);
	TRY(put_table(&printer, false, rows));
	if (comparison->diff.has_totals)
		TRY(put_table(&printer, true, rows));
	put_sensitivity(&printer);
	put_verdict(out, comparison);
	return buffer_check(&printer.cell) ?: labels_check(&printer.labels);
}
