#include "binary/lookup.h"

#include "binary/demangle.h"
#include "kernel/names.h"

static struct sonde_error *add_table(Elf *elf, Elf_Data *table, size_t names, symbol_table *all)
{
	GElf_Sym entry;

	for (int i = 0; gelf_getsym(table, i, &entry); i++) {
		int type = GELF_ST_TYPE(entry.st_info);

		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry.st_shndx == SHN_UNDEF)
			continue;

		struct symbol symbol = {
			.start = entry.st_value,
			.name = elf_strptr(elf, names, entry.st_name),
			.size = (uint32_t)MIN(entry.st_size, UINT32_MAX),
			.info = entry.st_info,
		};

		if (symbol.name)
			TRY_ALLOC(vec_push(all, symbol));
	}
	return NULL;
}

static struct sonde_error *add_functions(Elf *elf, symbol_table *all)
{
	GElf_Shdr header;
	const char *name;

	for (Elf_Scn *section = NULL; next_section(elf, &section, &header, &name);)
		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
			TRY(add_table(elf, elf_getdata(section, NULL), header.sh_link, all));
	return NULL;
}

/* Appends, with its NUL, what the source calls it. A piece of a function keeps its symbol. */
static void put_source_name(struct buffer *names, const char *symbol)
{
	static const char *const suffixes[] = { "@", ".isra.", ".constprop.", ".lto_priv.",
						".llvm." };
	size_t start = names->size;

	if (strstr(symbol, ".cold") || strstr(symbol, ".part.")) {
		put_string(names, symbol);
		return;
	}
	put_demangled(names, symbol, false);
	for (size_t i = 0; i < ARRAY_SIZE(suffixes) && names->size > start; i++) {
		const char *suffix = memmem(names->data + start, names->size - start, suffixes[i],
					    strlen(suffixes[i]));

		if (suffix)
			names->size = (size_t)(suffix - names->data);
	}
	put_char(names, '\0');
}

static bool has_address(const symbol_table *symbols, uint64_t address)
{
	vec_each(symbol, symbols)
		if (symbol->start == address)
			return true;
	return false;
}

struct sonde_error *binary_lookup(struct binary *binary, const char *name, symbol_table *found)
{
	AUTO_VEC symbol_table all = { 0 };
	AUTO_BUFFER struct buffer known = { 0 };

	TRY(add_functions(binary->file.elf, &all));
	TRY(add_functions(binary_debug_file(binary)->elf, &all));
	vec_each(symbol, &all) {
		size_t source_name = known.size;

		put_source_name(&known, symbol->name);
		TRY(buffer_check(&known));
		if ((equal(symbol->name, name) || equal(known.data + source_name, name)) &&
		    !has_address(found, symbol->start))
			TRY_ALLOC(vec_push(found, *symbol));
	}
	if (found->count)
		return NULL;
	if (!all.count)
		return error_new(ENOENT, "it has no symbols; install its debug file, or give an "
					 "offset in the file, as in PATH:0x1139");
	vec_each(symbol, &all)
		put_string(&known, symbol->name);
	return names_error_unknown("function", name, &known);
}
