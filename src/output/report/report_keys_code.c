/* The keys of the code that a sample was taken in, or that called it. */
#include "output/report/report_kinds.h"
#include "output/text.h"

/* To keys->text. As in perf, code that is made at run time is a module for each process. */
static void put_module_name(struct keys *keys, const struct module *module, pid_t pid)
{
	if (module->kind == MODULE_ANONYMOUS)
		put_format(&keys->text, "[JIT] tid %d", pid);
	else
		put_label(&keys->text, label_of_module(&keys->brief, module));
}

struct cell cell_of_module(struct keys *keys, const struct module *module, pid_t pid)
{
	uint32_t owner = module->kind == MODULE_ANONYMOUS ? (uint32_t)pid : 0;
	struct table_slot *name =
		table_insert(&keys->modules, (uint64_t)module->number << 32 | owner);

	keys->failed |= !name;
	if (name && !name->pointer) {
		put_module_name(keys, module, pid);
		name->pointer = (char *)keys_keep_text(keys);
	}
	return (struct cell){ module->kind == MODULE_UNMAPPED, name ? name->pointer : "" };
}

static struct cell module_of(struct keys *keys, const struct row_code *code)
{
	return cell_of_module(keys, code->site->module, code->pid);
}

/* Sites in the kernel's modules have addresses for offsets. */
static uint64_t offset_in_module(const struct keys *keys, const struct site *site)
{
	const struct kernel_part *part =
		kernel_part_of(&keys->replay->pipeline->machine.kernel, site->module);

	return site->offset - (part ? part->start : 0);
}

/* As in perf, an inlined function has a row for each function that it was inlined into. */
struct cell cell_of_function(struct keys *keys, const struct row_code *code)
{
	const char *name = keys_function_name(keys, code->scope.function);

	if (!name)
		return (struct cell){ true, "", offset_in_module(keys, code->site),
				      code->site->function };
	return (struct cell){ false, name, code->scope.function->is_inlined, code->site->function };
}

void put_long_address(struct buffer *out, uint64_t address)
{
	char digits[ADDRESS_DIGITS];

	for (size_t i = 0; i < sizeof digits; i++)
		digits[i] = "0123456789abcdef"[address >> (60 - 4 * i) & 0xf];
	if (address)
		put_text(out, "0x");
	put_bytes(out, digits, sizeof digits);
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

static struct cell offset_of(struct keys *keys, const struct row_code *code)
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

static void put_instead_of_line(struct keys *keys, const struct site *site, pid_t pid)
{
	if (site->function->symbol) {
		put_text(&keys->text, keys_function_name(keys, site->function));
		put_char(&keys->text, '+');
		put_decimal(&keys->text, site->offset - site->function->start, 0, ' ');
	} else if (site->module->kind != MODULE_UNMAPPED) {
		put_module_name(keys, site->module, pid);
		put_char(&keys->text, '[');
		put_hex(&keys->text, site->offset, 0);
		put_char(&keys->text, ']');
	} else {
		put_text(&keys->text, "??:0");
	}
}

struct cell cell_of_line(struct keys *keys, const struct row_code *code)
{
	if (!keys_put_line(keys, &code->scope))
		put_instead_of_line(keys, code->site, code->pid);
	return (struct cell){ .text = keys_keep_text(keys) };
}

static struct cell file_of(struct keys *keys, const struct row_code *code)
{
	const char *file = code->scope.file ?: "";

	return (struct cell){ .text = keys_keep(keys,
						keys->has_full_paths ? file : basename(file)) };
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
