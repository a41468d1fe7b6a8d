#include "output/report/report_text.h"

#include "base/parallel.h"
#include "output/report/report_graph.h"
#include "output/text.h"

enum {
	NANOSECONDS_WIDTH = 16,
	ROWS_PER_PIECE = 256,
	PIECES_PER_THREAD = 16,
	PRECEDENT_BITS = 4,
};

struct field {
	const struct column *column;
	const char *heading;
	size_t width;
	size_t event_width; /* of a cost, for each event of the group */
	bool is_cut;	    /* to its width */
	bool is_padded;
	size_t of_stem; /* how many fields, from this one on, a row has from its stem */
};

/* Some rows, of which only the last may have a call graph. */
struct piece {
	size_t first, end;
	struct buffer text;
};

struct layout {
	const struct sheet *sheet;
	const char *separator;
	struct field fields[MAX_COLUMNS];
	size_t field_count;
	struct piece pieces[MAX_THREADS * PIECES_PER_THREAD];
	struct graph_printer printers[MAX_THREADS];
};

static void layout_free(struct layout *layout)
{
	for (size_t i = 0; i < ARRAY_SIZE(layout->pieces); i++)
		buffer_free(&layout->pieces[i].text);
	for (size_t i = 0; i < ARRAY_SIZE(layout->printers); i++)
		graph_printer_free(&layout->printers[i]);
}

/* perf widens the modules' column as soon as a function has no name. */
static bool has_wide_modules(const struct sheet *sheet)
{
	const struct report_options *options = sheet->report->plan.options;

	return !options->separator && !options->widths.count && sheet->has_unnamed &&
	       !sheet->report->keys.replay->pipeline->filter.modules.count;
}

static size_t cell_width(const struct sheet *sheet, const struct row *row,
			 const struct column *column, struct buffer *text)
{
	struct cell cell = cell_of(sheet, row, column);

	if (column->kind->width_of)
		return column->kind->width_of(&cell);
	text->size = 0;
	put_cell(text, sheet, row, column);
	return text->size;
}

/* Rows under the percent limit count too, as in perf. */
static size_t natural_width(const struct sheet *sheet, const struct column *column)
{
	AUTO_BUFFER struct buffer text = { 0 };
	size_t width = MAX(column->kind->width, strlen(column->kind->heading));

	if (column_is(column, "dso") && has_wide_modules(sheet))
		width = WIDE_MODULES;
	if (column_is(column, "time") && sheet->report->keys.in_nanoseconds)
		width = NANOSECONDS_WIDTH;
	if (column->kind->is_uncounted)
		return width;

	/* Many rows share a place. This only saves time, so it may fail. */
	AUTO_FREE bool *is_measured =
		column->kind->of_code ? calloc(sheet->report->places.all.count + 1, sizeof(bool))
				      : NULL;

	vec_each(row, distinct_rows(&sheet->rows)) {
		if ((is_measured && is_measured[row->place]) || !row_passes_filter(sheet, row))
			continue;
		if (is_measured)
			is_measured[row->place] = true;

		size_t needed = cell_width(sheet, row, column, &text);

		width = MAX(width, needed);
	}
	return width;
}

static struct field field_of(const struct sheet *sheet, size_t index)
{
	const struct plan *plan = &sheet->report->plan;
	const struct column *column = &plan->columns[index];
	const struct column_kind *kind = column->kind;
	size_t given = index < plan->options->widths.count ? plan->options->widths.items[index] : 0;
	bool is_self = plan->has_children && !has_own_fields(plan->options) &&
		       column_is(column, "overhead");
	struct field field = {
		.column = column,
		.heading = is_self ? "Self" : kind->heading,
		.event_width = MAX(given, kind->width),
		.is_cut = given,
		.is_padded = kind->is_padded || index + 1 < plan->column_count,
	};

	if (kind->of_cost)
		field.width = sheet->events.count * field.event_width;
	else
		field.width = given ?: natural_width(sheet, column);
	return field;
}

/* Never within a character. */
static void cut_to(struct buffer *out, size_t start, size_t width)
{
	if (out->size - start <= width)
		return;
	for (out->size = start + width; out->size > start && (out->data[out->size] & 0xc0) == 0x80;)
		out->size--;
}

static void put_headings(struct buffer *out, const struct layout *layout)
{
	const struct field *end = layout->fields + layout->field_count;

	put_text(out, "# ");
	for (const struct field *field = layout->fields; field < end; field++) {
		put_text(out, field == layout->fields ? "" : layout->separator ?: "  ");

		size_t start = out->size;

		put_text(out, field->heading);
		cut_to(out, start, field->width);
		if (field->column->kind->of_cost)
			insert_padding(out, start, field->width, ' ');
		else
			append_padding(out, start, field->width);
	}
	put_char(out, '\n');
	if (layout->separator)
		return;
	for (const struct field *field = layout->fields; field < end; field++) {
		put_text(out, field == layout->fields ? "# " : "  ");
		put_repeated(out, '.', field->width);
	}
	put_text(out, "\n#\n");
}

static void put_costs(struct buffer *out, const struct layout *layout, const struct field *field,
		      const struct row *row)
{
	const struct sheet *sheet = layout->sheet;
	const struct column_kind *kind = field->column->kind;
	size_t width = layout->separator ? 0 : field->event_width - 1;

	for (size_t i = 0; i < sheet->events.count; i++) {
		uint64_t cost = kind->of_cost(&costs_of(&sheet->rows, row)[i]);

		put_char(out, ' ');
		if (kind->is_share)
			put_percent(out, cost, sheet->events.items[i].whole.period, width);
		else
			put_decimal(out, cost, width, ' ');
	}
}

static void put_key(struct buffer *out, const struct layout *layout, const struct field *field,
		    const struct row *row)
{
	size_t start = out->size;

	put_cell(out, layout->sheet, row, field->column);
	if (field->is_cut)
		cut_to(out, start, field->width);
	for (size_t i = start; layout->separator && i < out->size; i++)
		if (out->data[i] == *layout->separator)
			out->data[i] = '.';
	if (field->column->kind->marks_inlined &&
	    cell_is_inlined(field->column->kind, cell_of(layout->sheet, row, field->column)))
		put_text(out, INLINED_MARK);
}

static void put_field(struct buffer *out, const struct layout *layout, const struct field *field,
		      const struct row *row)
{
	put_text(out, !layout->separator ? "  " : field > layout->fields ? layout->separator : "");

	size_t start = out->size;

	if (field->column->kind->of_cost)
		put_costs(out, layout, field, row);
	else
		put_key(out, layout, field, row);
	if (field->is_padded)
		append_padding(out, start, field->width);
}

/* Where a piece has a field's text for some value. Most keys have few values, in many rows. */
struct precedent {
	uint64_t value;
	uint32_t start, size;
};

struct precedents {
	struct precedent by_value[1 << PRECEDENT_BITS], by_stem[1 << PRECEDENT_BITS];
};

/* False unless one number settles the field's text. */
static bool find_value(const struct sheet *sheet, const struct column *column,
		       const struct row *row, uint64_t *value)
{
	const struct column_kind *kind = column->kind;

	if (kind->of_code)
		*value = row->place;
	else if (kind->number_of)
		*value = shown_cell(sheet, row, column).rank;
	else if (kind->of_cost)
		*value = kind->of_cost(costs_of(&sheet->rows, row));
	return !kind->of_sample && (!kind->of_cost || sheet->events.count == 1);
}

static inline bool put_precedent(struct buffer *out, const struct precedent *known, uint64_t value)
{
	if (!known->size || known->value != value || !buffer_room(out, known->size))
		return false;
	put_bytes(out, out->data + known->start, known->size);
	return true;
}

static void set_precedent(struct precedent *known, uint64_t value, size_t start, size_t end)
{
	if (end <= UINT32_MAX)
		*known = (struct precedent){ value, (uint32_t)start, (uint32_t)(end - start) };
}

static void repeat_field(struct buffer *out, const struct layout *layout, const struct field *field,
			 const struct row *row, struct precedents *seen)
{
	uint64_t value = 0;
	bool repeats = find_value(layout->sheet, field->column, row, &value);
	struct precedent *known = &seen->by_value[hash_to_bits(value, PRECEDENT_BITS)];
	size_t start = out->size;

	if (put_precedent(out, known, value))
		return;
	put_field(out, layout, field, row);
	if (repeats)
		set_precedent(known, value, start, out->size);
}

static void repeat_stem(struct buffer *out, const struct layout *layout, const struct field *first,
			const struct row *row, struct precedents *seen)
{
	struct precedent *known = &seen->by_stem[hash_to_bits(row->stem, PRECEDENT_BITS)];
	size_t start = out->size;

	if (put_precedent(out, known, row->stem))
		return;
	for (size_t i = 0; i < first->of_stem; i++)
		repeat_field(out, layout, &first[i], row, &seen[i]);
	set_precedent(known, row->stem, start, out->size);
}

static void put_row(struct buffer *out, const struct layout *layout, const struct row *row,
		    struct precedents *seen)
{
	for (size_t i = 0; i < layout->field_count; i += layout->fields[i].of_stem ?: 1) {
		if (layout->fields[i].of_stem)
			repeat_stem(out, layout, &layout->fields[i], row, &seen[i]);
		else
			repeat_field(out, layout, &layout->fields[i], row, &seen[i]);
	}
	put_char(out, '\n');
}

/* In their order, rows lie all over memory. Each step needs what the one before has fetched. */
static void prefetch_rows(const struct sheet *sheet, const struct piece *piece)
{
	const struct interner *contexts = &sheet->report->contexts;
	const struct row *const *rows = sheet->order.items;

	for (size_t i = piece->first; i < piece->end; i++) {
		__builtin_prefetch(costs_of(&sheet->rows, rows[i]));
		prefetch_bytes((const char *)rows[i], sizeof *rows[i] - 1);
	}
	for (size_t i = piece->first; i < piece->end; i++)
		__builtin_prefetch(&contexts->all.items[rows[i]->context]);
	for (size_t i = piece->first; i < piece->end; i++) {
		const struct interned *context = &contexts->all.items[rows[i]->context];

		prefetch_bytes(context->bytes, context->size);
	}
}

static struct sonde_error *put_piece(void *context, size_t index, size_t thread)
{
	struct layout *layout = context;
	const struct sheet *sheet = layout->sheet;
	struct piece *piece = &layout->pieces[index];
	struct precedents seen[MAX_COLUMNS];

	memset(seen, 0, layout->field_count * sizeof *seen);
	prefetch_rows(sheet, piece);
	for (size_t i = piece->first; i < piece->end; i++) {
		const struct row *row = sheet->order.items[i];

		put_row(&piece->text, layout, row, seen);
		if (row_has_graph(sheet, row))
			TRY(put_graph(&piece->text, &layout->printers[thread], sheet, row));
	}
	return NULL;
}

static size_t end_of_piece(const struct sheet *sheet, size_t first)
{
	size_t end = first + 1;

	while (end < MIN(sheet->order.count, first + ROWS_PER_PIECE) &&
	       !row_has_graph(sheet, sheet->order.items[end - 1]))
		end++;
	return end;
}

static struct sonde_error *print_rows(struct layout *layout)
{
	size_t threads = usable_threads();

	for (size_t next = 0, count; next < layout->sheet->order.count;) {
		for (count = 0;
		     count < threads * PIECES_PER_THREAD && next < layout->sheet->order.count;
		     count++) {
			layout->pieces[count].first = next;
			layout->pieces[count].end = next = end_of_piece(layout->sheet, next);
		}
		TRY(parallel_for(count, MIN(count, threads), put_piece, layout));
		for (size_t i = 0; i < count; i++)
			TRY(print_buffer(&layout->pieces[i].text));
	}
	return NULL;
}

static void find_fields_of_stem(struct layout *layout, const struct column *address)
{
	for (size_t i = layout->field_count, run = 0; i--;) {
		const struct column *column = layout->fields[i].column;
		bool is_own = column == address || column->kind->of_cost || column->kind->is_summed;

		layout->fields[i].of_stem = run = is_own ? 0 : run + 1;
	}
}

struct sonde_error *print_sheet(struct buffer *out, const struct sheet *sheet)
{
	const struct plan *plan = &sheet->report->plan;
	CLEANUP(layout_free) struct layout layout = { sheet, plan->options->separator };

	for (size_t i = 0; i < plan->column_count; i++)
		if (!plan->columns[i].is_hidden)
			layout.fields[layout.field_count++] = field_of(sheet, i);
	if (plan->address)
		find_fields_of_stem(&layout, plan->address);
	if (!plan->options->is_quiet)
		put_headings(out, &layout);
	TRY(print_buffer(out));
	return print_rows(&layout);
}
