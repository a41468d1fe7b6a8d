#include "analysis/exception_table.h"
#include "output/exceptions.h"
#include "output/report/summary_frame.h"
#include "output/site_text.h"
#include "output/text.h"

enum {
	OTHER_ROWS = 6, /* for the title, the notes on gaps, and the prompt */
	FEWEST_INSTRUCTIONS = 5,
	NARROWEST_NAME = 20,
	WIDEST_NAME = 60,
};

static const char *const resumption_titles[RESUMPTIONS] = { "Same", "Next", "Elsewhere",
							    "Unknown" };

struct summary {
	struct buffer out, cell;
	struct labels labels;
	const struct exception_options *options;
	struct exception_table table;
	size_t count_width, resumed_widths[RESUMPTIONS]; /* 0 for a column that would be empty */
	size_t kind_width, name_width, line_width;
};

static void summary_free(struct summary *summary)
{
	buffer_free(&summary->out);
	buffer_free(&summary->cell);
	labels_free(&summary->labels);
	exception_table_free(&summary->table);
}

static const char *count_text(struct summary *summary, uint64_t count)
{
	summary->cell.size = 0;
	put_count(&summary->cell, count);
	return count ? buffer_text(&summary->cell) : "-";
}

static size_t number_width(struct summary *summary, uint64_t most, const char *title)
{
	size_t digits = strlen(count_text(summary, most));

	return most ? 2 + MAX(digits, strlen(title)) : 0;
}

/* Gives the width of all the columns of numbers. */
static size_t measure_numbers(struct summary *summary)
{
	const struct exception_counts *whole = &summary->table.whole;
	size_t sum = summary->count_width = number_width(summary, whole->all, "Count");

	for (size_t i = 0; i < RESUMPTIONS; i++) {
		summary->resumed_widths[i] =
			number_width(summary, whole->resumed[i], resumption_titles[i]);
		sum += summary->resumed_widths[i];
	}
	return sum;
}

/* Where the screen is narrow the lines give way, and then the starts of the names. */
static void measure(struct summary *summary, size_t rows)
{
	size_t used = measure_numbers(summary), name = strlen("Instruction"), line = 0;

	summary->kind_width = strlen("Kind");
	for (size_t i = 0; i < rows; i++) {
		const struct exception_row *row = &summary->table.rows.items[i];
		size_t its_name =
			text_width(site_name(&summary->cell, &summary->labels, row->site));
		size_t its_line = text_width(site_line(&summary->cell, row->site, false) ?: "");

		summary->kind_width = MAX(summary->kind_width, strlen(exception_name(row->kind)));
		name = MAX(name, MIN(its_name, WIDEST_NAME));
		line = MAX(line, its_line);
	}
	used += summary->kind_width + (line ? 7 : 5); /* with the spaces between, and a margin */

	size_t columns = summary->options->screen.columns, room = columns - MIN(columns, used);
	size_t for_name = MAX(room - MIN(room / 2, line), NARROWEST_NAME);

	summary->name_width = MIN(name, for_name);
	room -= MIN(room, summary->name_width);
	summary->line_width = room < MIN(line, NARROWEST_NAME / 2) ? 0 : MIN(line, room);
}

static void put_number_titles(struct summary *summary)
{
	put_char(&summary->out, '\n');
	put_aligned(&summary->out, "Count", (int)summary->count_width);
	for (size_t i = 0; i < RESUMPTIONS; i++)
		if (summary->resumed_widths[i])
			put_aligned(&summary->out, resumption_titles[i],
				    (int)summary->resumed_widths[i]);
}

static void put_numbers(struct summary *summary, const struct exception_counts *counts)
{
	put_aligned(&summary->out, count_text(summary, counts->all), (int)summary->count_width);
	for (size_t i = 0; i < RESUMPTIONS; i++)
		if (summary->resumed_widths[i])
			put_aligned(&summary->out, count_text(summary, counts->resumed[i]),
				    (int)summary->resumed_widths[i]);
}

static size_t count_kinds(const struct exception_table *table)
{
	size_t kinds = 0;

	for (size_t kind = 0; kind < EXCEPTION_KINDS; kind++)
		kinds += table->kinds[kind].all > 0;
	return kinds;
}

static void put_kinds(struct summary *summary)
{
	put_number_titles(summary);
	put_text(&summary->out, "  Kind\n");
	for (enum exception_kind kind = 0; kind < EXCEPTION_KINDS; kind++) {
		if (!summary->table.kinds[kind].all)
			continue;
		put_numbers(summary, &summary->table.kinds[kind]);
		put_format(&summary->out, "  %s\n", exception_name(kind));
	}
}

static void put_row(struct summary *summary, const struct exception_row *row)
{
	struct buffer *out = &summary->out;
	bool has_line = summary->line_width && row->site->scopes->file;

	put_numbers(summary, &row->counts);
	put_summary_column(out, exception_name(row->kind), summary->kind_width, false);
	put_summary_column(out, site_name(&summary->cell, &summary->labels, row->site),
			   summary->name_width, !has_line);
	if (has_line)
		put_summary_column(out, site_line(&summary->cell, row->site, false),
				   summary->line_width, true);
	put_char(out, '\n');
}

static void put_instructions(struct summary *summary, size_t rows)
{
	struct buffer *out = &summary->out;
	size_t others = summary->table.rows.count - rows;

	put_number_titles(summary);
	put_summary_column(out, "Kind", summary->kind_width, false);
	put_summary_column(out, "Instruction", summary->name_width, !summary->line_width);
	put_text(out, summary->line_width ? "  Line\n" : "\n");
	for (size_t i = 0; i < rows; i++)
		put_row(summary, &summary->table.rows.items[i]);
	if (others)
		put_format(out, "  and %s more; --top N shows them\n", count_text(summary, others));
}

static void put_heading(struct summary *summary)
{
	uint64_t count = summary->table.whole.all;

	if (!count) {
		put_text(&summary->out, ": no exceptions\n");
		return;
	}
	put_format(&summary->out, ": %s %s\n", count_text(summary, count),
		   count == 1 ? "exception, and where it resumes"
			      : "exceptions, and where they resume");
	if (summary->table.inferred)
		put_text(&summary->out,
			 "The kernel is not traced: they resume where the trace starts again.\n");
}

static void put_tables(struct summary *summary)
{
	const struct exception_table *table = &summary->table;
	size_t kinds = count_kinds(table), room = summary->options->screen.rows;
	size_t used = OTHER_ROWS + (kinds > 1 ? HEADING_ROWS + kinds : 0) + HEADING_ROWS;
	size_t rows = summary->options->rows ?: MAX(room, used + FEWEST_INSTRUCTIONS) - used;

	rows = MIN(rows, table->rows.count);
	measure(summary, rows);
	if (kinds > 1)
		put_kinds(summary);
	if (rows)
		put_instructions(summary, rows);
}

struct sonde_error *print_exceptions(struct replay *replay, const struct exception_options *options)
{
	CLEANUP(summary_free)
	struct summary summary = {
		.labels = { LABELS_SHORT, .keeps_mangled = options->keeps_mangled },
		.options = options,
	};

	TRY(exception_table_fill(&summary.table, replay, options->kinds));
	put_printable(&summary.out, replay->path);
	put_heading(&summary);
	put_tables(&summary);
	TRY(buffer_check(&summary.cell) ?: labels_check(&summary.labels));
	return print_buffer(&summary.out);
}
