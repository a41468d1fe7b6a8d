#include "binary/go.h"

#include <dwarf.h>

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

enum {
	TEXT_IN_MODULE_DATA = 22 * 8,
	IS_OUTERMOST = 1, /* the flags of a function */
	SWITCHES_STACK = 2,
};

/* As 64-bit programs have it. The offsets count from its start. */
struct header {
	uint32_t magic;
	uint8_t padding[2], instruction_size, pointer_size;
	uint64_t function_count, file_count, text;
	uint64_t names, units, files, values, functions;
};

struct go_table {
	struct header header;
	struct cursor bytes;
	uint64_t address;
	struct section_label section;
	uint64_t offset; /* in that */
};

struct go_function {
	uint64_t start, end;
	const char *name;
	struct cursor frame_sizes;
	uint8_t flags;
};

static struct cursor bytes_from(const struct go_table *table, uint64_t offset)
{
	struct cursor bytes = table->bytes;

	take_bytes(&bytes, offset);
	return bytes;
}

static bool read_header(struct go_table *table)
{
	const struct header *header = &table->header;
	struct cursor bytes = table->bytes;

	take_copy(&bytes, &table->header, sizeof *header);
	return (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) &&
	       !header->padding[0] && !header->padding[1] && header->pointer_size == 8 &&
	       header->functions < cursor_left(&table->bytes) &&
	       header->function_count < cursor_left(&table->bytes) / 8;
}

/* Some linkers leave a pointer 0, for the loader to fill in. */
static uint64_t pointer_at(const struct binary *binary, uint64_t address)
{
	uint64_t value;

	binary_read(binary, address, &value, sizeof value);
	if (value)
		return value;
	for (struct cursor entries =
		     contents_cursor(section_contents(binary->file.elf, ".rela.dyn"));
	     cursor_left(&entries);) {
		Elf64_Rela entry;

		take_copy(&entries, &entry, sizeof entry);
		if (entry.r_offset == address)
			return (uint64_t)entry.r_addend;
	}
	return 0;
}

/* Since Go 1.26 the header leaves this to the runtime's module data. */
static uint64_t find_text(const struct binary *binary, const struct go_table *table)
{
	GElf_Shdr module;

	if (section_named(binary->file.elf, ".go.module", &module))
		return pointer_at(binary, module.sh_addr + TEXT_IN_MODULE_DATA);
	return pointer_at(binary, table->address + offsetof(struct header, text));
}

static bool find_table(const struct binary *binary, struct go_table *table)
{
	/* A C linker merges the table of a position-independent program into the last. */
	static const char *const homes[] = { ".gopclntab", ".data.rel.ro.gopclntab",
					     ".data.rel.ro" };

	if (!has_section(binary->file.elf, ".go.buildinfo"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(homes); i++) {
		struct contents home = elf_file_section(&binary->file, homes[i]);

		for (size_t at = 0; at < home.size; at += 8) {
			table->bytes = cursor_over(home.bytes + at, home.size - at);
			table->address = home.address + at;
			table->section = home.label;
			table->offset = at;
			if (read_header(table))
				return (table->header.text = find_text(binary, table));
		}
	}
	return false;
}

static bool read_function(const struct go_table *table, uint64_t index,
			  struct go_function *function)
{
	const struct header *header = &table->header;
	struct cursor entry = bytes_from(table, header->functions + 8 * index);

	function->start = header->text + take_u32(&entry);

	struct cursor details = bytes_from(table, header->functions + take_u32(&entry));

	function->end = header->text + take_u32(&entry); /* where the next one starts */
	take_u32(&details);				 /* its start again */

	struct cursor name = bytes_from(table, header->names + take_u32(&details));

	take_u64(&details); /* arguments and deferred calls */

	uint32_t frame_sizes = take_u32(&details);

	take_bytes(&details, header->magic == MAGIC_1_18 ? 17 : 21); /* lines, and its kind */
	function->flags = take_u8(&details);
	function->name = take_string(&name);
	function->frame_sizes =
		bytes_from(table, frame_sizes ? header->values + frame_sizes : UINT64_MAX);
	if (!entry.overrun && !details.overrun && !name.overrun && function->start <= function->end)
		return function->start < function->end;
	report_damage(&table->section, table->offset + header->functions + 8 * index);
	return false;
}

struct sonde_error *go_add_symbols(const struct binary *binary, symbol_table *symbols)
{
	struct go_function function;
	struct go_table table;

	if (!find_table(binary, &table))
		return NULL;
	for (uint64_t i = 0; i < table.header.function_count; i++)
		if (read_function(&table, i, &function))
			TRY_ALLOC(vec_push(
				symbols,
				(struct symbol){ function.start, function.name,
						 (uint32_t)(function.end - function.start),
						 .info = GELF_ST_INFO(STB_LOCAL, STT_FUNC) }));
	return NULL;
}

static void put_uleb(struct buffer *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		put_u8(out, (uint8_t)(value | 0x80));
	put_u8(out, (uint8_t)value);
}

/* DWARF's numbers for the registers. */
struct convention {
	uint8_t sp, return_column;
	bool has_link_register;
};

static void put_rule(struct buffer *out, uint8_t operation, uint8_t column, uint64_t operand)
{
	put_u8(out, operation);
	put_u8(out, column);
	if (operation != DW_CFA_same_value && operation != DW_CFA_undefined)
		put_uleb(out, operand);
}

static void put_row(struct buffer *out, const struct convention *abi, uint32_t frame_size)
{
	uint64_t size = frame_size + (abi->has_link_register ? 0 : UINT64_C(8));

	put_rule(out, DW_CFA_def_cfa, abi->sp, size);
	if (abi->has_link_register)
		put_rule(out, size ? DW_CFA_offset_extended : DW_CFA_same_value, abi->return_column,
			 size / 8);
}

/* Each step is a change of size, with its sign in the lowest bit, and how far that size holds. */
static void put_rows(struct buffer *out, const struct convention *abi, struct cursor steps,
		     uint64_t instructions)
{
	uint32_t size = UINT32_MAX;

	for (uint64_t change; instructions && (change = take_uleb(&steps));) {
		uint64_t length = take_uleb(&steps);

		if (!length || length > instructions)
			return;
		instructions -= length;
		size += (uint32_t)(change >> 1 ^ -(change & 1));
		put_row(out, abi, size);
		put_u8(out, DW_CFA_advance_loc4);
		put_u32(out, (uint32_t)length);
	}
}

static void end_entry(struct buffer *out, size_t start)
{
	uint32_t length = (uint32_t)(out->size - start - sizeof length);

	if (!out->failed)
		memcpy(out->data + start, &length, sizeof length);
}

static void put_cie(struct buffer *out, const struct convention *abi, uint8_t instruction_size)
{
	put_u32(out, 0);
	put_u32(out, DW_CIE_ID_32);
	put_u8(out, 1); /* the version */
	put_string(out, "");
	put_uleb(out, instruction_size);
	put_u8(out, -8 & 0x7f); /* offsets count words, downwards */
	put_u8(out, abi->return_column);
	if (!abi->has_link_register)
		put_rule(out, DW_CFA_offset_extended, abi->return_column, 1);
	end_entry(out, 0);
}

static void put_fde(struct buffer *out, const struct convention *abi,
		    const struct go_function *function)
{
	size_t start = out->size;

	put_u64(out, 0); /* its length, and where the CIE is */
	put_u64(out, function->start);
	put_u64(out, function->end - function->start);
	/* mcall never returns. Other switches leave their callers on a stack that we lack. */
	if (function->flags & IS_OUTERMOST || equal(function->name, "runtime.mcall")) {
		put_rule(out, DW_CFA_def_cfa, abi->sp, 0);
		put_rule(out, DW_CFA_undefined, abi->return_column, 0);
	} else if (!(function->flags & SWITCHES_STACK)) {
		put_rows(out, abi, function->frame_sizes, function->end - function->start);
	}
	end_entry(out, start);
}

struct sonde_error *go_put_frames(struct buffer *out, const struct binary *binary)
{
	static const struct convention x86_64 = { 7, 16 }, arm64 = { 31, 30, true };
	const struct convention *abi = binary->machine == EM_X86_64 ? &x86_64 : &arm64;
	struct go_function function;
	struct go_table table;

	if ((binary->machine != EM_X86_64 && binary->machine != EM_AARCH64) ||
	    !find_table(binary, &table))
		return NULL;
	put_cie(out, abi, table.header.instruction_size);
	/* Functions share their steps, so a damaged table could make far more than it holds. */
	for (uint64_t i = 0;
	     i < table.header.function_count && out->size < 4 * cursor_left(&table.bytes); i++)
		if (read_function(&table, i, &function) && cursor_left(&function.frame_sizes))
			put_fde(out, abi, &function);
	return buffer_check(out);
}
