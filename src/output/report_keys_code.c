/* The keys of the code that a sample was taken in, or that called it. */
#include "output/report_kinds.h"
#include "output/text.h"

struct cell cell_of_module(struct keys *keys, const struct module *module)
{
	struct table_slot *name = table_insert(&keys->modules, module->number);

	keys->failed |= !name;
	if (name && !name->pointer)
		name->pointer = (char *)keys_keep(keys, label_of_module(&keys->brief, module).text);
	return (struct cell){ module->kind == MODULE_UNMAPPED, name ? name->pointer : "" };
}

static struct cell module_of(struct keys *keys, const struct code *code)
{
	return cell_of_module(keys, code->site->module);
}

/* Sites in the kernel's modules have addresses for offsets. */
static uint64_t offset_in_module(const struct keys *keys, const struct site *site)
{
	const struct kernel_part *part =
		kernel_part_of(&keys->replay->pipeline->machine.kernel, site->module);

	return site->offset - (part ? part->start : 0);
}

/* As in perf, an inlined function has a row for each function that it was inlined into. */
struct cell cell_of_function(struct keys *keys, const struct code *code)
{
	const char *name = keys_function_name(keys, code->scope.function);

	if (!name)
		return (struct cell){ true, "", offset_in_module(keys, code->site),
				      code->site->function };
	return (struct cell){ false, name, code->scope.function->is_inlined, code->site->function };
}

void put_long_address(struct buffer *out, uint64_t address)
{
	put_text(out, address ? "0x" : "");

	size_t start = out->size;

	put_hex(out, address, 0);
	insert_padding(out, start, ADDRESS_DIGITS, '0');
}

void put_function_cell(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	(void)keys;
	put_mark(out, cell->function->module->kind == MODULE_KERNEL ? 'k' : '.');
	if (*cell->text)
		put_text(out, cell->text);
	else
		put_long_address(out, cell->detail);
}

static struct cell offset_of(struct keys *keys, const struct code *code)
{
	struct cell cell = cell_of_function(keys, code);

	if (!cell.rank)
		cell.detail |= (code->site->offset - code->site->function->start) << 1;
	return cell;
}

static void put_offset(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	put_function_cell(out, keys, cell);
	if (cell->rank)
		return;
	put_text(out, "+0x");
	put_hex(out, cell->detail >> 1, 0);
}

static void put_instead_of_line(struct keys *keys, const struct site *site)
{
	if (site->function->symbol) {
		put_text(&keys->text, keys_function_name(keys, site->function));
		put_char(&keys->text, '+');
		put_decimal(&keys->text, site->offset - site->function->start, 0, ' ');
	} else if (site->module->kind != MODULE_UNMAPPED) {
		put_label(&keys->text, label_of_module(&keys->brief, site->module));
		put_char(&keys->text, '[');
		put_hex(&keys->text, site->offset, 0);
		put_char(&keys->text, ']');
	} else {
		put_text(&keys->text, "??:0");
	}
}

struct cell cell_of_line(struct keys *keys, const struct code *code)
{
	if (!keys_put_line(keys, &code->scope))
		put_instead_of_line(keys, code->site);
	return (struct cell){ .text = keys_keep_text(keys) };
}

static struct cell file_of(struct keys *keys, const struct code *code)
{
	keys_put_file(keys, code->scope.file ?: "");
	return (struct cell){ .text = keys_keep_text(keys) };
}

const struct column_kind code_kinds[] = {
	{ "dso", "Shared Object", .of_code = module_of, .is_padded = true },
	{ "symbol", "Symbol", .of_code = cell_of_function, .put = put_function_cell,
	  .has_mark = true, .marks_inlined = true },
	{ "srcline", "Source:Line", .of_code = cell_of_line, .wants = WANT_LINES },
	{ "srcfile", "Source File", .of_code = file_of, .wants = WANT_LINES },
	{ "symoff", "Symbol Offset", .of_code = offset_of, .put = put_offset, .is_uncounted = true,
	  .has_mark = true, .marks_inlined = true },
	{ NULL },
};
