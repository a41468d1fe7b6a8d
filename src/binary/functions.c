#include "binary/functions.h"

#include "binary/aliases.h"
#include "binary/cfi.h"
#include "binary/go.h"
#include "binary/plt.h"

struct table_kind {
	uint32_t type;
	const char *name, *strings; /* for messages */
};

static const struct table_kind full_table = { SHT_SYMTAB, ".symtab", ".strtab" };
static const struct table_kind dynamic_table = { SHT_DYNSYM, ".dynsym", ".dynstr" };
static const struct table_kind mini_table = { SHT_SYMTAB, ".symtab in .gnu_debugdata",
					      ".strtab in .gnu_debugdata" };

static Elf_Scn *section_of_type(Elf *elf, uint32_t type, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	const char *name;

	while (next_section(elf, &section, header, &name))
		if (header->sh_type == type)
			return section;
	return NULL;
}

static bool is_code(const struct binary *binary, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !symbol->st_name ||
	    symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
		return false;

	const struct segment *segment = binary_segment_at(binary, symbol->st_value);

	return segment && segment->is_executable;
}

static bool is_variable(const struct binary *binary, const GElf_Sym *symbol)
{
	return GELF_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_name &&
	       symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
	       binary_data_offset(binary, symbol->st_value);
}

/* How far a symbol that has no size can reach: to the end of its section, if that has the flag. */
static uint64_t size_bound(Elf *elf, const GElf_Sym *symbol, uint64_t flag)
{
	GElf_Shdr section;

	if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & flag) || symbol->st_value - section.sh_addr >= section.sh_size)
		return 0;
	return section.sh_addr + section.sh_size - symbol->st_value;
}

static struct sonde_error *add_symbol(Elf *elf, const GElf_Sym *entry, const char *name,
				      uint64_t section_flag, symbol_table *to)
{
	uint64_t size = entry->st_size ?: size_bound(elf, entry, section_flag);
	struct symbol symbol = {
		.start = entry->st_value,
		.name = name,
		.size = (uint32_t)MIN(size, UINT32_MAX),
		.size_is_bound = !entry->st_size,
		.info = entry->st_info,
	};

	/* Arm's $x and $d only tell code from data. */
	if (size && !(symbol.size_is_bound && *name == '$'))
		TRY_ALLOC(vec_push(to, symbol));
	return NULL;
}

/* gelf_getsym's checks and conversions cost an eighth of loading a large table. */
static bool read_symbol(Elf_Data *table, bool is_64_bit, size_t index, GElf_Sym *symbol)
{
	if (!is_64_bit)
		return gelf_getsym(table, (int)index, symbol);
	if (index >= table->d_size / sizeof *symbol)
		return false;
	memcpy(symbol, (const char *)table->d_buf + index * sizeof *symbol, sizeof *symbol);
	return true;
}

/* For a symbol that is not wanted: whether it is a function that lies outside its own section. */
static bool is_misplaced(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr section;

	if (GELF_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
	    symbol->st_shndx >= SHN_LORESERVE || !symbol->st_size)
		return false;
	return !gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) ||
	       (section.sh_flags & SHF_EXECINSTR &&
		symbol->st_value - section.sh_addr >= section.sh_size);
}

/* NULL unless all strings in there end. */
static const Elf_Data *read_names(const struct elf_file *file, size_t section, const char *name)
{
	const Elf_Data *names = elf_getdata(elf_getscn(file->elf, section), NULL);
	size_t size = names && names->d_buf ? names->d_size : 0;

	if (size && ((const char *)names->d_buf)[size - 1] == '\0')
		return names;
	report_damage(&(struct section_label){ file->log, name, size }, size ? size - 1 : 0);
	return NULL;
}

/* Adds functions if `to` is the binary's own table, and else variables. */
static struct sonde_error *add_symbols(struct binary *binary, const struct elf_file *file,
				       const struct table_kind *kind, symbol_table *to)
{
	bool of_code = to == &binary->symbols.table;
	Elf *elf = file->elf;
	GElf_Shdr header;
	Elf_Data *table = elf_getdata(section_of_type(elf, kind->type, &header), NULL);
	const Elf_Data *names =
		table && table->d_size ? read_names(file, header.sh_link, kind->strings) : NULL;
	bool is_64_bit = gelf_getclass(elf) == ELFCLASS64;
	GElf_Sym entry;

	if (!names)
		return NULL;
	TRY_ALLOC(vec_reserve(to, table->d_size / sizeof entry));
	for (size_t i = 0; read_symbol(table, is_64_bit, i, &entry); i++) {
		bool is_wanted = of_code ? is_code(binary, &entry) : is_variable(binary, &entry);

		if (entry.st_name >= names->d_size ||
		    (of_code && !is_wanted && is_misplaced(elf, &entry)))
			report_damage(
				&(struct section_label){ file->log, kind->name, table->d_size },
				i * (is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)));
		else if (is_wanted)
			TRY(add_symbol(elf, &entry, (const char *)names->d_buf + entry.st_name,
				       of_code ? SHF_EXECINSTR : SHF_ALLOC, to));
	}
	return NULL;
}

/* MiniDebugInfo is a small, packed ELF file with the functions that .dynsym leaves out. */
static struct sonde_error *add_mini_symbols(struct binary *binary)
{
	struct contents *image = &binary->symbols.mini_image;

	*image = elf_file_section(&binary->file, ".gnu_debugdata");
	TRY(contents_unpack(image));
	if (!image->size)
		return NULL;
	binary->symbols.mini_elf = elf_memory(image->allocation, image->size);
	if (elf_kind(binary->symbols.mini_elf) != ELF_K_ELF)
		report_damage(&image->label, 0);
	return add_symbols(binary,
			   &(struct elf_file){ -1, binary->symbols.mini_elf, binary->file.log },
			   &mini_table, &binary->symbols.table);
}

static struct sonde_error *add_full_table(struct binary *binary, symbol_table *to)
{
	TRY(add_symbols(binary, &binary->file, &full_table, to));
	return to->count ? NULL : add_symbols(binary, binary_debug_file(binary), &full_table, to);
}

static struct sonde_error *load_symbols(struct binary *binary)
{
	symbol_table *table = &binary->symbols.table;

	binary->symbols.tried = true;
	TRY(add_full_table(binary, table));
	if (!table->count) {
		TRY(add_mini_symbols(binary));
		TRY(go_add_symbols(binary, table));
	}
	/* Even beside a full table, as that may have been stripped in part. */
	TRY(add_symbols(binary, &binary->file, &dynamic_table, table));
	return aliases_index(table, &binary->symbols.aliases);
}

struct sonde_error *binary_variables(struct binary *binary, symbol_table *variables)
{
	AUTO_VEC symbol_table aliases = { 0 };

	TRY(add_full_table(binary, variables));
	TRY(add_symbols(binary, &binary->file, &dynamic_table, variables));
	return aliases_index(variables, &aliases);
}

/* A symbol without a size also ends where the CFI starts another function. */
static uint64_t symbol_end(struct binary *binary, const struct symbol *symbol)
{
	uint64_t end = symbol->start + symbol->size;

	return symbol->size_is_bound ? MIN(end, cfi_next_function(binary, symbol->start)) : end;
}

static struct code_range symbol_or_cfi_range(struct binary *binary, uint64_t address)
{
	const symbol_table *table = &binary->symbols.table;
	size_t count = symbols_up_to(table, address);
	uint64_t gap_start = count ? symbol_end(binary, &table->items[count - 1]) : 0;
	uint64_t gap_end = count < table->count ? table->items[count].start : UINT64_MAX;
	struct fde fde;

	if (address < gap_start)
		return (struct code_range){ table->items[count - 1].start, gap_start,
					    aliases_choose(&binary->symbols.aliases,
							   &table->items[count - 1]) };
	if (cfi_find(binary, address, &fde))
		return (struct code_range){ MAX(fde.start, gap_start), MIN(fde.end, gap_end) };
	return (struct code_range){ 0 };
}

struct sonde_error *binary_function_at(struct binary *binary, uint64_t address,
				       struct code_range *range)
{
	struct plt_stub stub;

	TRY(cfi_load(binary));
	if (!binary->symbols.tried)
		TRY(load_symbols(binary));
	if (!plt_stub_at(binary, address, &stub)) {
		*range = symbol_or_cfi_range(binary, address);
		return NULL;
	}
	*range = stub.range;
	if (stub.resolver)
		range->name = symbol_or_cfi_range(binary, stub.resolver).name;
	return NULL;
}
