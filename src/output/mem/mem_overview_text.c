#include <inttypes.h>

#include "output/mem/mem_overview.h"
#include "output/memory_text.h"
#include "output/text.h"
#include "output/trust.h"

enum {
	NUMBER_WIDTH = 8,
	PERCENTILE_WIDTH = 6,
	DETAIL_WIDTH = 22,
	NARROWEST_NAME = 24,
	WIDEST_NAME = 60,
	IDS_WIDTH = 15,
	USES_PER_ROW = 2, /* a line shows this many uses for each row that a table has */
};

struct page {
	struct buffer *out;
	struct overview *overview;
	size_t rows, columns;
	struct buffer cell;
	id_list tids, cpus;
};

static const struct {
	const char *name, *detail;
} titles[BREAKDOWNS] = {
	[BY_LEVEL] = { "Level", "" },
	[BY_TLB] = { "TLB", "" },
	[BY_CODE] = { "Function", "Module" },
	[BY_SOURCE_LINE] = { "Source line", "Function" },
	[BY_VARIABLE] = { "Variable", "Module" },
	[BY_MAPPING] = { "Mapping", "" },
};

static void page_free(struct page *page)
{
	buffer_free(&page->cell);
	vec_free(&page->tids);
	vec_free(&page->cpus);
}

static void put_cycles(struct buffer *out, uint64_t cycles, int width)
{
	if (cycles)
		put_format(out, " %*" PRIu64, width - 1, cycles);
	else
		put_aligned(out, "-", width);
}

/* The name fills `width` only if a detail follows. */
static void put_names(struct buffer *out, const char *name, const char *detail, size_t width)
{
	size_t shown = MIN(text_width(name), width);

	put_text(out, "  ");
	put_at_most(out, name, *detail ? width : width + 2 + DETAIL_WIDTH);
	if (*detail) {
		put_repeated(out, ' ', width - shown + 2);
		put_at_most(out, detail, DETAIL_WIDTH);
	}
	put_char(out, '\n');
}

static struct sonde_error *put_numbers(struct buffer *out, const struct mem_row *row,
				       struct access_cost whole, bool has_percentiles)
{
	struct percentiles latency;

	put_format(out, "%7.1f%%", percent(row->cost.weighted.accesses, whole.weighted.accesses));
	if (!whole.timed)
		return NULL;
	if (row->cost.timed)
		put_format(out, "%7.1f%%",
			   percent(row->cost.weighted.latency, whole.weighted.latency));
	else
		put_aligned(out, "-", NUMBER_WIDTH);
	put_cycles(out, access_cost_mean(row->cost), PERCENTILE_WIDTH);
	if (!has_percentiles)
		return NULL;
	TRY(latencies_percentiles(&row->latencies, &latency));
	put_cycles(out, latency.p50, PERCENTILE_WIDTH);
	put_cycles(out, latency.p90, PERCENTILE_WIDTH);
	put_cycles(out, latency.p99, PERCENTILE_WIDTH);
	put_cycles(out, latency.max, PERCENTILE_WIDTH);
	return NULL;
}

static size_t name_width(const struct page *page, size_t used)
{
	used += 2 + 2 + DETAIL_WIDTH + 1;
	return MIN(MAX(page->columns - MIN(page->columns, used), NARROWEST_NAME), WIDEST_NAME);
}

/* Levels and TLB results are few, and all are shown. */
static struct sonde_error *put_table(struct page *page, const struct event_accesses *event,
				     enum breakdown breakdown)
{
	CLEANUP(mem_rows_free) struct mem_rows rows;
	struct buffer *out = page->out;
	bool is_of_sources = breakdown < BY_CODE;

	TRY(mem_rows_make(&rows, page->overview, event, breakdown));
	if (!rows.all.count)
		return NULL;

	size_t start = out->size + 1;

	put_text(out, event->whole.timed ? "\nAccesses Latency  Mean" : "\nAccesses");
	put_text(out, event->whole.timed && is_of_sources ? "   p50   p90   p99   Max" : "");

	size_t width = name_width(page, out->size - start);

	put_names(out, titles[breakdown].name, titles[breakdown].detail, width);
	for (size_t i = 0; i < rows.all.count && (is_of_sources || i < page->rows); i++) {
		const struct mem_row *row = &rows.all.items[i];

		TRY(put_numbers(out, row, event->whole, is_of_sources));
		if (breakdown == BY_LEVEL)
			put_format(out, "  %-5s  %s\n", row->detail, row->name);
		else
			put_names(out, row->name, row->detail, width);
	}
	return NULL;
}

static struct sonde_error *put_event_heading(struct page *page, const struct catalog_event *event,
					     const struct event_accesses *accesses)
{
	struct buffer *out = page->out;
	bool is_one = accesses->whole.samples == 1;
	struct percentiles latency;

	put_format(out, "\n%s: ", label_of_event(&page->overview->labels, event).text);
	put_count(out, accesses->whole.samples);
	if (counts_page_faults(&event->attr))
		put_format(out, " sampled page fault%s; these have no level or latency",
			   is_one ? "" : "s");
	else
		put_text(out, is_one ? " sampled access" : " sampled accesses");
	if (accesses->others) {
		put_text(out, ", beside ");
		put_count(out, accesses->others);
		put_text(out, " of other instructions");
	}
	put_char(out, '\n');
	if (!accesses->whole.timed)
		return NULL;
	TRY(event_percentiles(accesses, &latency));
	put_text(out, "Latency in cycles");
	if (accesses->whole.timed < accesses->whole.samples) {
		put_text(out, ", of the ");
		put_count(out, accesses->whole.timed);
		put_text(out, " that have one");
	}
	put_format(out, ": p50 %" PRIu64 ", p90 %" PRIu64 ", p99 %" PRIu64 ", max %" PRIu64 "\n",
		   latency.p50, latency.p90, latency.p99, latency.max);
	return NULL;
}

/* As in "0-3,7"; or, if that is too long, as in "(12)". */
static void put_ids(struct page *page, const id_list *ids)
{
	struct buffer *cell = &page->cell;
	struct ranges ranges = { cell };

	cell->size = 0;
	vec_each(id, ids)
		ranges_add(&ranges, *id);
	ranges_end(&ranges);
	if (cell->size > IDS_WIDTH) {
		cell->size = 0;
		put_format(cell, "(%zu)", ids->count);
	}
	put_text(page->out, "  ");
	put_aligned(page->out, ids->count ? buffer_text(cell) : "-", -IDS_WIDTH);
}

static struct sonde_error *put_use(struct page *page, const struct contended_line *line,
				   const struct line_use *use)
{
	struct overview *overview = page->overview;
	const struct site *site = site_at(overview, use->touches->site);
	const struct function *data = data_at(overview, use->touches->data);
	const struct traffic *traffic = &use->traffic;
	struct buffer *out = page->out;

	put_format(out, "%8" PRIu64 " %6" PRIu64 " %6" PRIu64 " %6" PRIu64,
		   use->touches->place - line->place, traffic->cost.samples - traffic->stores,
		   traffic->stores, traffic->transfers);
	put_cycles(out, access_cost_mean(traffic->cost), PERCENTILE_WIDTH);
	TRY(list_touchers(&overview->accesses.sharing, use, &page->tids, &page->cpus));
	put_ids(page, &page->tids);
	put_ids(page, &page->cpus);
	put_text(out, "  ");
	put_at_most(out, label_of_function(&overview->labels, site->function).text, WIDEST_NAME);
	put_char(out, ' ');
	if (!put_line_of_site(out, overview, site))
		put_address(out, site->offset);
	if (data->is_variable) {
		put_text(out, ", ");
		put_at_most(out, label_of_function(&overview->labels, data).text, WIDEST_NAME);
		put_char(out, '+');
		put_address(out, use->touches->data_offset);
	}
	put_char(out, '\n');
	return NULL;
}

static int compare_uses(const void *left, const void *right)
{
	const struct line_use *a = left, *b = right;

	return compare_u64(b->traffic.transfers + b->traffic.stores,
			   a->traffic.transfers + a->traffic.stores) ?:
	       compare_u64(b->traffic.cost.samples, a->traffic.cost.samples)			     ?:
	       compare_u64((uintptr_t)a->touches, (uintptr_t)b->touches);
}

static int compare_use_places(const void *left, const void *right)
{
	const struct line_use *a = left, *b = right;

	return compare_u64((uintptr_t)a->touches, (uintptr_t)b->touches);
}

/* Shows the busiest uses, by offset. */
static struct sonde_error *put_line(struct page *page, const struct contended_line *line)
{
	struct line_use *uses = &page->overview->contention.uses.items[line->first_use];
	const struct module *module = data_at(page->overview, uses->touches->data)->module;
	size_t shown = MIN(line->use_count, USES_PER_ROW * page->rows);
	struct buffer *out = page->out;

	put_format(out, "\n%s%#" PRIx64 " in ", module->is_shared ? "Offset " : "", line->place);
	put_printable(out, module->path);
	if (line->pid)
		put_format(out, ", pid %d", line->pid);
	put_format(out, ": %s sharing\n", sharing_kind_name(line->kind));
	put_format(out, "  Offset  Loads Stores   %s  Mean  %-*s  %-*s  Code, and variable\n",
		   is_arm(replay_arch(page->overview->replay)) ? "Peer" : "HITM", IDS_WIDTH,
		   "Threads", IDS_WIDTH, "CPUs");
	qsort(uses, line->use_count, sizeof *uses, compare_uses);
	qsort(uses, shown, sizeof *uses, compare_use_places);
	for (size_t i = 0; i < shown; i++)
		TRY(put_use(page, line, &uses[i]));
	if (shown < line->use_count)
		put_format(out, "  (%zu more)\n", line->use_count - shown);
	return NULL;
}

static struct sonde_error *put_contention(struct page *page)
{
	const struct sharing *sharing = &page->overview->accesses.sharing;
	const struct contention *contention = &page->overview->contention;
	size_t shown = MIN(contention->lines.count, page->rows);

	if (!sharing->touchers.count)
		return NULL;
	put_format(page->out,
		   "\nContended cache lines, of %" PRIu64 " bytes: ", sharing->line_size);
	put_count(page->out, contention->lines.count);
	put_text(page->out, shown < contention->lines.count ? "; the worst follow\n" : "\n");
	for (size_t i = 0; i < shown; i++)
		TRY(put_line(page, &contention->lines.items[i]));
	return NULL;
}

struct sonde_error *put_overview_text(struct buffer *out, struct overview *overview, size_t rows,
				      size_t columns)
{
	CLEANUP(page_free) struct page page = { out, overview, rows, columns };
	const struct replay *replay = overview->replay;

	put_printable(out, replay->path);
	put_char(out, '\n');
	for (size_t i = 0; i < overview->accesses.events.count; i++) {
		const struct event_accesses *event = &overview->accesses.events.items[i];

		if (!event->whole.samples)
			continue;
		TRY(put_event_heading(&page, &replay->pipeline->catalog->events.items[i], event));
		for (enum breakdown breakdown = 0; breakdown < BREAKDOWNS; breakdown++)
			TRY(put_table(&page, event, breakdown));
	}
	if (lacks_data_mappings(overview))
		put_text(out, "\nThe recording has no mappings of data, so data has no names: "
			      "record with -d\n");
	TRY(put_contention(&page));
	put_char(out, '\n');
	put_trust(out, replay->pipeline, replay_damage(replay), columns);
	return buffer_check(&page.cell);
}
