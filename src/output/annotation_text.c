#include <inttypes.h>

#include "binary/demangle.h"
#include "output/annotation.h"
#include "output/site_text.h"
#include "output/text.h"

#define LEAST_LISTED_PERCENT 0.5

enum {
	PERCENT_WIDTH = 8,
	PERIOD_WIDTH = 12,
	LATENCY_WIDTH = 8,
	REMARK_COLUMN = 40, /* from the start of an instruction's text */
	RAW_BYTES_WIDTH = 24,
	MAX_JUMPS_LISTED = 4,
	WIDEST_NAME = 100,
};

struct listing {
	struct buffer *out;
	struct annotation_printer *printer;
	const struct annotation_style *style;
	const struct annotation *annotation;
	const struct cost *total;
	size_t events, margin, address_width;
	VEC(uint32_t) path; /* from an instruction's line outwards */
};

static void listing_free(struct listing *listing)
{
	vec_free(&listing->path);
}

static const struct cost *recorded(const struct listing *listing, size_t event)
{
	return &listing->printer->hot->events.items[event].recorded;
}

static double percent_of(const struct listing *listing, const struct cost *costs, size_t event)
{
	const struct cost *whole =
		listing->style->is_global ? recorded(listing, event) : &listing->total[event];

	return listing->style->counts_samples
		       ? percent(costs[event].weight.samples, whole->weight.samples)
		       : percent(costs[event].weight.period, whole->weight.period);
}

static double greatest_percent(const struct listing *listing, const struct cost *costs)
{
	double greatest = 0;

	for (size_t event = 0; event < listing->events; event++)
		greatest = MAX(greatest, percent_of(listing, costs, event));
	return greatest;
}

static bool has_samples(const struct listing *listing, const struct cost *costs)
{
	for (size_t event = 0; event < listing->events; event++)
		if (costs[event].weight.samples)
			return true;
	return false;
}

static uint64_t mean_latency(const struct cost *cost)
{
	return (cost->latency + cost->timed / 2) / cost->timed;
}

static size_t cost_width(const struct listing *listing)
{
	return listing->style->unit == COST_AS_PERIOD ? PERIOD_WIDTH : PERCENT_WIDTH;
}

static void put_cost(struct listing *listing, const struct cost *costs, size_t event)
{
	const struct weight *weight = &costs[event].weight;

	if (listing->style->unit == COST_AS_SAMPLES)
		put_decimal(listing->out, weight->samples, 0, ' ');
	else if (listing->style->unit == COST_AS_PERIOD)
		put_decimal(listing->out, weight->period, 0, ' ');
	else if (weight->samples)
		put_format(listing->out, "%.2f", percent_of(listing, costs, event));
	else
		put_text(listing->out, "0.00");
}

static void put_columns(struct listing *listing, const struct cost *costs)
{
	struct buffer *out = listing->out;

	for (size_t event = 0; event < listing->events; event++) {
		put_char(out, ' ');

		size_t start = out->size;

		put_cost(listing, costs, event);
		insert_padding(out, start, cost_width(listing) - 1, ' ');
		if (costs[event].timed)
			put_format(out, " %*" PRIu64 " %*" PRIu64, LATENCY_WIDTH - 1,
				   mean_latency(&costs[event]), LATENCY_WIDTH - 1,
				   costs[event].timed);
		else if (recorded(listing, event)->timed)
			put_repeated(out, ' ', 2 * (size_t)LATENCY_WIDTH);
	}
}

/* For a row that has nothing in the columns. */
static struct buffer *begin_row(struct listing *listing)
{
	put_repeated(listing->out, ' ', listing->margin);
	put_text(listing->out, " : ");
	return listing->out;
}

static void put_place(struct listing *listing, const char *file, uint32_t line)
{
	put_file_line(listing->out, file ?: "??", line, listing->style->has_full_paths);
}

static struct label module_label(struct listing *listing)
{
	struct annotation_printer *printer = listing->printer;

	return label_of_module(listing->style->has_full_paths ? &printer->full : &printer->brief,
			       listing->annotation->function->module);
}

struct ranked_place {
	double percent;
	const struct annotated_place *place;
};

static int hottest_first(const void *a, const void *b)
{
	const struct ranked_place *first = a, *second = b;

	if (first->percent != second->percent)
		return first->percent > second->percent ? -1 : 1;
	return first->place < second->place ? -1 : first->place > second->place;
}

static struct sonde_error *put_hottest_lines(struct listing *listing)
{
	AUTO_VEC VEC(struct ranked_place) ranking = { 0 };
	struct buffer *out = listing->out;

	vec_each(place, &listing->annotation->places) {
		struct ranked_place ranked = { greatest_percent(listing, place->costs), place };

		if (ranked.percent > LEAST_LISTED_PERCENT)
			TRY_ALLOC(vec_push(&ranking, ranked));
	}
	vec_sort(&ranking, hottest_first);
	put_format(out, "\nSorted summary for file %s\n%s\n\n",
		   label_of_module(&listing->printer->full, listing->annotation->function->module)
			   .text,
		   "----------------------------------------------");
	vec_each(ranked, &ranking) {
		put_columns(listing, ranked->place->costs);
		put_char(out, ' ');
		put_place(listing, ranked->place->file, ranked->place->line);
		put_char(out, '\n');
	}
	if (!ranking.count)
		put_format(out, " Nothing higher than %.1f%%\n", LEAST_LISTED_PERCENT);
	return NULL;
}

static void put_heading(struct listing *listing)
{
	static const char *const units[] = { "Percent", "Samples", "Period" };
	const struct annotation_style *style = listing->style;
	struct buffer *out = listing->out;
	size_t start = out->size;
	uint64_t samples = 0;

	for (size_t event = 0; event < listing->events; event++) {
		put_aligned(out, units[style->unit], (int)cost_width(listing));
		if (recorded(listing, event)->timed)
			put_format(out, "%*s%*s", LATENCY_WIDTH, "Latency", LATENCY_WIDTH, "Timed");
	}
	put_format(out, " |\tSource code & Disassembly of %s for ", module_label(listing).text);
	for (size_t event = 0; event < listing->events; event++) {
		put_text(out, event ? ", " : "");
		put_label(out, label_of_hot_event(listing->printer, event));
		samples += listing->total[event].weight.samples;
	}
	put_format(out, " (%" PRIu64 " sample%s, percent: %s %s)\n", samples,
		   samples == 1 ? "" : "s", style->is_global ? "global" : "local",
		   style->counts_samples ? "hits" : "period");
	put_repeated(out, '-', out->size - start);
	put_char(out, '\n');
}

/* Not in the columns, so that those add up to the whole. */
static void put_line_costs(struct listing *listing, const struct cost *costs)
{
	struct buffer *out = listing->out;

	if (!has_samples(listing, costs))
		return;
	for (size_t event = 0; event < listing->events; event++) {
		put_text(out, event ? ", " : " [");
		put_cost(listing, costs, event);
		put_text(out, listing->style->unit == COST_AS_PERCENT ? "%" : "");
		if (costs[event].timed)
			put_format(out, " latency %" PRIu64, mean_latency(&costs[event]));
	}
	put_char(out, ']');
}

static void put_title(struct listing *listing)
{
	const struct annotation *annotation = listing->annotation;

	put_format(begin_row(listing), "%016" PRIx64 " <%s>:", annotation->code.address,
		   label_of_function(&listing->printer->full, annotation->function).text);
	for (size_t event = 0; event < listing->events; event++)
		put_format(listing->out, "%s %.2f%%", event ? "," : "",
			   percent(listing->total[event].weight.period,
				   recorded(listing, event)->weight.period));
	put_text(listing->out, " of the recording\n");
	if (annotation->code.why_missing)
		put_format(begin_row(listing), "No code: %s.\n", annotation->code.why_missing);
}

/* Once for each file. */
static struct sonde_error *put_source_warnings(struct listing *listing)
{
	CLEANUP(table_free) struct table warned = { 0 };
	struct source_code code;

	vec_each(line, &listing->annotation->lines) {
		TRY(source_find(&listing->printer->sources, &line->scope, &code));
		if (code.state == SOURCE_FOUND || table_find(&warned, (uintptr_t)code.path))
			continue;
		TRY_ALLOC(table_insert(&warned, (uintptr_t)code.path));
		put_text(begin_row(listing), code.state == SOURCE_MISSING
						     ? "Source not found: "
						     : "Source may have changed since the build: ");
		put_printable(listing->out, code.path);
		put_char(listing->out, '\n');
	}
	return NULL;
}

static struct sonde_error *put_line(struct listing *listing, const struct annotated_line *line)
{
	struct buffer *out = begin_row(listing);
	struct source_code code;

	if (line->depth > 1) {
		put_repeated(out, ' ', 2 * (size_t)(line->depth - 1));
		put_start_of(out,
			     label_of_function(&listing->printer->brief, line->scope.function).text,
			     WIDEST_NAME);
		put_text(out, " inlined, ");
	}
	put_place(listing, line->scope.file, line->scope.line);
	if (line->depth)
		put_line_costs(listing, line->total);
	TRY(source_find(&listing->printer->sources, &line->scope, &code));
	if (code.text && *(code.text += strspn(code.text, " \t"))) {
		put_text(out, "  ");
		put_source_text(out, code.text);
	}
	put_char(out, '\n');
	return NULL;
}

/* The lines that lead to `next`, from where they part from those that led to `last`. */
static struct sonde_error *put_lines(struct listing *listing, uint32_t last, uint32_t next)
{
	const struct annotated_line *lines = listing->annotation->lines.items;

	listing->path.count = 0;
	do {
		TRY_ALLOC(vec_push(&listing->path, next));
		next = lines[next].parent;
		while (lines[last].depth > lines[next].depth)
			last = lines[last].parent;
	} while (next != last);
	while (listing->path.count)
		TRY(put_line(listing, &lines[listing->path.items[--listing->path.count]]));
	return NULL;
}

void put_target(struct buffer *out, struct labels *labels, const struct target *target)
{
	AUTO_BUFFER struct buffer name = { 0 };

	put_text(out, target->is_slot ? "*" : "");
	if (target->function) {
		put_label(out, label_of_function(labels, target->function));
	} else if (target->symbol && labels->keeps_mangled) {
		put_printable(out, target->symbol);
	} else if (target->symbol) {
		put_demangled(&name, target->symbol, labels->style == LABELS_FULL);
		put_printable(out, buffer_text(&name));
	}
	if (target->offset) {
		put_char(out, '+');
		put_address(out, target->offset);
	}
}

static void put_reference(struct listing *listing, const struct annotated_instruction *annotated)
{
	const struct instruction *instruction = &annotated->instruction;
	const struct target *target = &annotated->target;
	struct buffer *out = listing->out;
	bool is_local_jump = instruction->reference == REFERS_BY_JUMP &&
			     target->function == listing->annotation->function;

	if (instruction->reference == REFERS_TO_DATA &&
	    listing->annotation->code.machine != EM_AARCH64) {
		put_text(out, "  # ");
		put_hex(out, instruction->target, 0);
	}
	if (!target->function && !target->symbol)
		return;
	put_text(out, " <");
	if (is_local_jump) {
		put_char(out, '+');
		put_address(out, target->offset);
		put_text(out, instruction->target > instruction->address ? "> v" : "> ^");
		return;
	}
	/* A short name would not tell a function from its cold part. */
	put_target(out,
		   instruction->reference == REFERS_BY_JUMP ? &listing->printer->full
							    : &listing->printer->brief,
		   target);
	put_char(out, '>');
}

static void put_jumps_here(struct listing *listing, const struct annotated_instruction *target)
{
	const struct annotated_instruction *all = listing->annotation->instructions.items;
	size_t count = 0;

	for (uint32_t jump = target->first_jump_here; jump; jump = all[jump - 1].next_jump_there) {
		if (count++ >= MAX_JUMPS_LISTED)
			continue;
		put_text(listing->out, count == 1 ? " <- " : ", ");
		put_hex(listing->out, all[jump - 1].instruction.address, 0);
	}
	if (count > MAX_JUMPS_LISTED)
		put_format(listing->out, " and %zu more", count - MAX_JUMPS_LISTED);
}

static void put_instruction(struct listing *listing, const struct annotated_instruction *annotated)
{
	const struct annotation *annotation = listing->annotation;
	const struct scope *scope = &annotation->lines.items[annotated->line].scope;
	struct cursor bytes = instruction_bytes(annotation, &annotated->instruction);
	struct buffer *out = listing->out;

	put_columns(listing, annotated->costs);
	put_text(out, " :   ");
	put_hex(out, annotated->instruction.address, listing->address_width);
	put_text(out, cursor_left(&bytes) ? ":  " : ":");

	size_t start = out->size;

	if (listing->style->shows_bytes && cursor_left(&bytes)) {
		put_hex_bytes(out, bytes.pos, cursor_left(&bytes), " ");
		put_char(out, ' ');
		append_padding(out, start, RAW_BYTES_WIDTH);
		start = out->size;
	}
	put_text(out, instruction_text(annotation, annotated));
	put_reference(listing, annotated);
	if (annotated->first_jump_here)
		append_padding(out, start, REMARK_COLUMN);
	put_jumps_here(listing, annotated);
	if (annotated->samples_inside)
		put_format(out, " (%" PRIu32 " sample%s past its first byte)",
			   annotated->samples_inside, annotated->samples_inside == 1 ? "" : "s");
	if (listing->style->lists_lines && scope->file && has_samples(listing, annotated->costs)) {
		put_text(out, " // ");
		put_place(listing, scope->file, scope->line);
	}
	put_char(out, '\n');
}

static void measure(struct listing *listing)
{
	const struct annotation *annotation = listing->annotation;
	size_t last = annotation->instructions.count - 1;

	for (size_t event = 0; event < listing->events; event++)
		listing->margin += cost_width(listing) +
				   (recorded(listing, event)->timed ? 2 * LATENCY_WIDTH : 0);
	for (uint64_t rest = annotation->instructions.items[last].instruction.address; rest;
	     rest >>= 4)
		listing->address_width++;
}

struct sonde_error *put_annotation(struct buffer *out, struct annotation_printer *printer,
				   const struct annotation *annotation)
{
	CLEANUP(listing_free)
	struct listing listing = { out,
				   printer,
				   &printer->style,
				   annotation,
				   annotation->lines.items[0].total,
				   printer->hot->events.count };
	uint32_t last_line = 0;

	measure(&listing);
	if (printer->style.lists_lines)
		TRY(put_hottest_lines(&listing));
	put_heading(&listing);
	put_title(&listing);
	if (!printer->style.omits_source)
		TRY(put_source_warnings(&listing));
	vec_each(instruction, &annotation->instructions) {
		if (instruction->line != last_line && !printer->style.omits_source)
			TRY(put_lines(&listing, last_line, instruction->line));
		last_line = instruction->line;
		put_instruction(&listing, instruction);
	}
	return labels_check(&printer->full) ?: labels_check(&printer->brief);
}
