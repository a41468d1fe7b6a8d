#include "binary/dwarf/dwarf_inlines.h"

#include "binary/dwarf/dwarf_units.h"

enum {
	MAX_NESTING = 1024,
	NO_CALL = -1,
	OTHER_FUNCTION = -2,
};

/* Those of one function. */
struct calls {
	VEC(struct inlined_call) all; /* callers first */
	struct spans spans;	      /* owned by indexes */
};

/* Code can be nested in a type or in another function, so no entry's children can be skipped. */
static struct sonde_error *index_functions(struct inlines *inlines)
{
	struct die_reader reader;
	struct die_attributes function;

	TRY(die_reader_start(&reader, inlines->unit, inlines->unit->root));
	while (next_die(&reader)) {
		if (reader.kind->tag != DW_TAG_subprogram || !reader.kind->has_addresses) {
			skip_attributes(&reader);
			continue;
		}
		read_attributes(&reader, &function);
		TRY(spans_add_die(&inlines->functions, inlines->unit, &function, reader.offset));
	}
	if (reader.bytes.overrun)
		vec_free(&inlines->functions.all);
	inlines->is_indexed = true;
	return spans_sort(&inlines->functions);
}

static struct sonde_error *add_call(struct calls *calls, struct die_reader *reader, int32_t caller)
{
	struct die_attributes die;

	read_attributes(reader, &die);

	struct inlined_call call = { die.origin, .file = (uint32_t)die.call_file.number,
				     .line = (uint32_t)die.call_line.number };

	if (!die.call_file.form)
		call.file = UINT32_MAX;
	if (caller != NO_CALL) {
		call.depth = calls->all.items[caller].depth + 1;
		call.outward = (uint32_t)calls->all.count - (uint32_t)caller;
	}
	TRY(spans_add_die(&calls->spans, reader->unit, &die, calls->all.count));
	TRY_ALLOC(vec_push(&calls->all, call));
	return NULL;
}

static struct sonde_error *read_calls(struct dwarf_unit *unit, uint64_t function,
				      struct calls *calls)
{
	int32_t callers[MAX_NESTING]; /* what the entries at each level lie in */
	size_t level = 0;
	struct die_reader reader;

	TRY(die_reader_start(&reader, unit, function));
	while (level < MAX_NESTING && next_die(&reader)) {
		int32_t inside = level ? callers[level - 1] : NO_CALL;

		if (reader.kind->tag == DW_TAG_inlined_subroutine && inside != OTHER_FUNCTION) {
			TRY(add_call(calls, &reader, inside));
			inside = (int32_t)calls->all.count - 1;
		} else {
			skip_attributes(&reader);
		}
		if (reader.kind->tag == DW_TAG_subprogram && level)
			inside = OTHER_FUNCTION;
		if (reader.kind->has_children)
			callers[level++] = inside;
		else if (!level || (!reader.kind->tag && !--level))
			break;
	}
	if (level) {
		vec_free(&calls->spans.all);
		dwarf_report_damage(&unit->file->sections, DEBUG_INFO, function);
	}
	return spans_sort(&calls->spans);
}

static struct sonde_error *calls_of(struct inlines *inlines, uint64_t function,
				    struct calls **calls)
{
	struct table_slot *slot = table_insert(&inlines->calls, function);

	TRY_ALLOC(slot);
	*calls = slot->pointer;
	if (*calls)
		return NULL;
	TRY_ALLOC(*calls = slot->pointer = calloc(1, sizeof **calls));
	return read_calls(inlines->unit, function, *calls);
}

static struct inlined_call *innermost_call(struct calls *calls, uint64_t address)
{
	struct inlined_call *best = NULL;

	for (const struct span *span = NULL; (span = spans_next(&calls->spans, address, span));)
		if (!best || calls->all.items[span->owner].depth > best->depth)
			best = &calls->all.items[span->owner];
	return best;
}

struct sonde_error *inlines_find(struct inlines *inlines, uint64_t address,
				 const struct inlined_call **call)
{
	struct calls *calls;

	*call = NULL;
	if (!inlines->is_indexed)
		TRY(index_functions(inlines));

	const struct span *function = spans_find(&inlines->functions, address);

	if (!function)
		return NULL;
	TRY(calls_of(inlines, function->owner, &calls));

	struct inlined_call *innermost = innermost_call(calls, address);

	for (struct inlined_call *each = innermost; each;
	     each = (struct inlined_call *)outer_call(each)) {
		if (!each->name)
			TRY(dwarf_function_name(inlines->unit, each->callee, &each->name,
						&each->declaration));
		if (!each->name || !*each->name)
			return NULL;
	}
	*call = innermost;
	return NULL;
}

void inlines_free(struct inlines *inlines)
{
	table_each(slot, &inlines->calls) {
		struct calls *calls = slot->pointer;

		if (calls) {
			vec_free(&calls->all);
			vec_free(&calls->spans.all);
		}
		free(calls);
	}
	table_free(&inlines->calls);
	vec_free(&inlines->functions.all);
}
