/* The keys of a branch, from a sample's branch stack. */
#include "output/report/report_kinds.h"
#include "output/text.h"

enum end {
	SOURCE,
	TARGET,
};

static struct row_code code_at(const struct item *item, enum end end)
{
	const struct frame *frame = &item->branch_frames[end];
	struct row_code code = { frame->site, frame->address, frame->site->scopes[0],
				 .pid = item->sample.pid };

	code.scope.function = frame->site->function;
	return code;
}

static struct cell module_at(struct keys *keys, const struct item *item, enum end end)
{
	return cell_of_module(keys, item->branch_frames[end].site->module, item->sample.pid);
}

/* In the order of their addresses; those without a name come last. */
static struct cell function_at(struct keys *keys, const struct item *item, enum end end)
{
	struct row_code code = code_at(item, end);
	struct cell cell = cell_of_function(keys, &code);

	cell.rank = cell.rank ? BIT(63) | cell.detail : cell.function->start & INT64_MAX;
	return cell;
}

static struct cell address_at(struct keys *keys, const struct item *item, enum end end)
{
	struct row_code code = code_at(item, end);
	struct cell cell = cell_of_function(keys, &code);

	cell.rank = code.site->offset;
	return cell;
}

static void put_place(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	put_function_cell(out, keys, cell);
	if (!*cell->text || cell->rank == cell->function->start)
		return;
	put_char(out, '+');
	put_address(out, cell->rank - cell->function->start);
}

static struct cell line_at(struct keys *keys, const struct item *item, enum end end)
{
	struct row_code code = code_at(item, end);
	struct table_slot *line = table_insert(&keys->lines, code.site->index);

	keys->failed |= !line;
	if (line && !line->pointer)
		line->pointer = (char *)cell_of_line(keys, &code).text;
	return (struct cell){ .text = line ? line->pointer : "" };
}

#define DEFINE_ENDS(name)                                                          \
	static struct cell name##_from(struct keys *keys, const struct item *item) \
	{                                                                          \
		return name##_at(keys, item, SOURCE);                              \
	}                                                                          \
	static struct cell name##_to(struct keys *keys, const struct item *item)   \
	{                                                                          \
		return name##_at(keys, item, TARGET);                              \
	}
DEFINE_ENDS(module)
DEFINE_ENDS(function)
DEFINE_ENDS(address)
DEFINE_ENDS(line)

/* These three give the letter that is shown, or 0 if the hardware does not say. */
static uint64_t prediction_of(const struct item *item)
{
	return item->sample.branches->predicted ? 'N' : item->sample.branches->mispred ? 'Y' : 0;
}

static uint64_t transaction_of(const struct item *item)
{
	return item->sample.branches->in_tx ? 'T' : '.';
}

static uint64_t abort_of(const struct item *item)
{
	return item->sample.branches->abort ? 'A' : '.';
}

static void put_letter(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	(void)keys;
	if (cell->rank)
		put_char(out, (char)cell->rank);
	else
		put_text(out, "N/A");
}

static uint64_t cycles_of(const struct item *item)
{
	return item->sample.branches->cycles;
}

static void put_cycles(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	(void)keys;
	if (cell->rank)
		put_decimal(out, cell->rank, 0, ' ');
	else
		put_char(out, '-');
}

#define MODULE .needs = NEEDS_BRANCH, .is_padded = true, .is_descending = true
#define FUNCTION .needs = NEEDS_BRANCH, .has_mark = true
#define LINE .needs = NEEDS_BRANCH, .wants = WANT_LINES, .is_padded = true
#define NUMBER .needs = NEEDS_BRANCH, .is_padded = true, .is_uncounted = true

const struct column_kind branch_kinds[] = {
	{ "dso_from", "Source Shared Object", .of_sample = module_from, MODULE },
	{ "dso_to", "Target Shared Object", .of_sample = module_to, MODULE },
	{ "symbol_from", "Source Symbol", .of_sample = function_from, .put = put_function_cell,
	  FUNCTION },
	{ "symbol_to", "Target Symbol", .of_sample = function_to, .put = put_function_cell,
	  FUNCTION },
	{ "mispredict", "Branch Mispredicted", .number_of = prediction_of, .put = put_letter,
	  NUMBER },
	{ "abort", "Transaction abort", .number_of = abort_of, .put = put_letter, NUMBER },
	{ "in_tx", "Branch in transaction", .number_of = transaction_of, .put = put_letter,
	  NUMBER },
	{ "cycles", "Basic Block Cycles", .number_of = cycles_of, .put = put_cycles, NUMBER,
	  .is_count = true, .is_descending = true },
	{ "srcline_from", "From Source:Line", .of_sample = line_from, LINE },
	{ "srcline_to", "To Source:Line", .of_sample = line_to, LINE },
	{ "addr_from", "Source Address", .of_sample = address_from, .put = put_place, FUNCTION },
	{ "addr_to", "Target Address", .of_sample = address_to, .put = put_place, FUNCTION },
	{ NULL },
};
