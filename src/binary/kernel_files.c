#include "binary/kernel_files.h"

#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/file.h"
#include "base/table.h"

/* The search for one file. */
struct hunt {
	const struct search *search;
	const struct build_id *id;
	struct binary **binary;
};

struct hex {
	char text[2 * BUILD_ID_MAX_SIZE + 1];
};

static struct hex hex_of(const struct build_id *id)
{
	struct hex hex = { 0 };

	for (size_t i = 0; i < id->size; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
	return hex;
}

static enum packing packing_of(int fd)
{
	char magic[4] = { 0 };

	if (pread(fd, magic, sizeof magic, 0) < 0)
		return PACKING_NONE;
	if (memcmp(magic, "\3757zX", sizeof magic) == 0)
		return PACKING_XZ;
	return memcmp(magic, "\x28\xb5\x2f\xfd", sizeof magic) == 0 ? PACKING_ZSTD : PACKING_NONE;
}

/* Exchanges the descriptor of a compressed file for one of its contents. */
static struct sonde_error *unpack_file(int *fd)
{
	CLEANUP(contents_free) struct contents contents = { .packing = packing_of(*fd) };
	AUTO_BUFFER struct buffer packed = { 0 };
	char path[32];

	if (contents.packing == PACKING_NONE)
		return NULL;
	snprintf(path, sizeof path, "/proc/self/fd/%d", *fd);
	sonde_error_free(file_read(AT_FDCWD, path, &packed));
	close_descriptor(fd);
	contents.bytes = (const uint8_t *)packed.data;
	contents.size = packed.size;
	if (contents.packing == PACKING_ZSTD)
		contents.unpacked_size = ZSTD_getFrameContentSize(packed.data, packed.size);
	TRY(contents_unpack(&contents));
	*fd = memfd_create("module", MFD_CLOEXEC);
	if (*fd >= 0 && !file_write(*fd, contents.bytes, contents.size))
		close_descriptor(fd);
	return NULL;
}

/* A module has no segments, and so its note is found only by section. */
static bool has_build_id(const struct binary *binary, const struct build_id *id)
{
	struct contents note = section_contents(binary->file.elf, ".note.gnu.build-id");
	struct build_id in_section = build_id_in_notes(note.bytes, note.size);

	return build_id_equal(id, in_section.size ? &in_section : &binary->build_id);
}

PRINTF_LIKE(2) static struct sonde_error *try_file(const struct hunt *hunt, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	if (*hunt->binary)
		return NULL;
	va_start(arguments, format);
	vsnprintf(path, sizeof path, format, arguments);
	va_end(arguments);

	int fd = open_regular_file(path);

	TRY(unpack_file(&fd));
	TRY(binary_open(fd, hunt->binary));
	if (*hunt->binary && (!has_section((*hunt->binary)->file.elf, ".symtab") ||
			      (hunt->id->size && !has_build_id(*hunt->binary, hunt->id))))
		binary_free(TAKE(*hunt->binary));
	return NULL;
}

static const char *root_of(const struct search *search)
{
	return search->symfs ?: "";
}

static struct sonde_error *try_by_build_id(const struct hunt *hunt)
{
	const char *cache = hunt->search->build_id_cache;
	struct hex hex = hex_of(hunt->id);

	TRY(try_file(hunt, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", root_of(hunt->search),
		     hex.text, hex.text + 2));
	if (!cache)
		return NULL;
	TRY(try_file(hunt, "%s/.build-id/%.2s/%s/debug", cache, hex.text, hex.text + 2));
	return try_file(hunt, "%s/.build-id/%.2s/%s/elf", cache, hex.text, hex.text + 2);
}

/* Of every installed release, as the build ID tells them apart. */
static struct sonde_error *try_installed_kernels(const struct hunt *hunt)
{
	CLEANUP(globfree) glob_t found = { 0 };
	char pattern[PATH_MAX];

	snprintf(pattern, sizeof pattern,
		 "%s/{usr/lib/debug/boot/vmlinux*,usr/lib/debug/lib/modules/*/vmlinux,"
		 "boot/vmlinux*,lib/modules/*/build/vmlinux,vmlinux}",
		 root_of(hunt->search));
	if (glob(pattern, GLOB_BRACE, NULL, &found))
		return NULL;
	for (size_t i = 0; i < found.gl_pathc; i++)
		TRY(try_file(hunt, "%s", found.gl_pathv[i]));
	return NULL;
}

struct symbol_walk {
	Elf *elf;
	Elf_Data *table;
	size_t names;
	int next;
};

static struct symbol_walk walk_symbols(Elf *elf)
{
	GElf_Shdr header = { 0 };
	Elf_Data *table = elf_getdata(section_named(elf, ".symtab", &header), NULL);

	return (struct symbol_walk){ elf, table, header.sh_link };
}

static bool next_symbol(struct symbol_walk *walk, GElf_Sym *symbol, const char **name)
{
	if (!gelf_getsym(walk->table, walk->next++, symbol))
		return false;
	*name = elf_strptr(walk->elf, walk->names, symbol->st_name) ?: "";
	return true;
}

static bool move_segments(struct binary *binary, struct landmark landmark)
{
	struct symbol_walk walk = walk_symbols(binary->file.elf);
	const char *name;

	for (GElf_Sym symbol; next_symbol(&walk, &symbol, &name);) {
		if (!equal(name, landmark.is_stext ? "_stext" : "_text"))
			continue;
		vec_each(segment, &binary->segments)
			segment->offset = segment->address - symbol.st_value + landmark.address;
		return true;
	}
	return false;
}

static void refuse_vmlinux(const struct search *search, const char *reason)
{
	char text[PATH_MAX + 128];

	snprintf(text, sizeof text, "%s is not used, as %s", search->vmlinux, reason);
	if (search->vmlinux && search->warn)
		search->warn(text);
}

struct sonde_error *find_vmlinux(const struct search *search, const struct build_id *id,
				 struct landmark landmark, struct binary **binary)
{
	struct hunt hunt = { search, id, binary };

	*binary = NULL;
	if (!landmark.address) {
		refuse_vmlinux(search, "the recording does not say where the kernel was loaded");
		return NULL;
	}
	if (search->vmlinux)
		TRY(try_file(&hunt, "%s", search->vmlinux));
	if (*binary && move_segments(*binary, landmark))
		return NULL;
	binary_free(TAKE(*binary));
	refuse_vmlinux(search, "it is not an ELF file with the symbols of the recorded kernel");
	if (!id->size)
		return NULL;
	TRY(try_by_build_id(&hunt));
	TRY(try_installed_kernels(&hunt));
	if (*binary && !move_segments(*binary, landmark))
		binary_free(TAKE(*binary));
	return NULL;
}

struct sonde_error *find_cached_kallsyms(const struct search *search, const struct build_id *id,
					 struct kallsyms *kallsyms)
{
	char path[PATH_MAX];

	if (!search->build_id_cache || !id->size)
		return NULL;
	snprintf(path, sizeof path, "%s/" KERNEL_PATH "/%s/kallsyms", search->build_id_cache,
		 hex_of(id).text);
	return kallsyms_load_file(kallsyms, path);
}

/*
 * The kernel lays the lasting code of a module out in the order of its sections. It decides itself
 * on the size of a PLT, and on whether exit code lasts, so what follows those has no known place.
 */
static struct sonde_error *place_sections(Elf *elf, struct table *places)
{
	uint64_t next = 0;
	GElf_Shdr header;
	const char *name;

	for (Elf_Scn *section = NULL; next_section(elf, &section, &header, &name);) {
		if (!(header.sh_flags & SHF_EXECINSTR) || starts_with(name, ".init"))
			continue;
		if (starts_with(name, ".exit") || strstr(name, "plt") || strstr(name, "stubs") ||
		    strstr(name, "ftrace_trampoline"))
			break;

		struct table_slot *slot = table_insert(places, elf_ndxscn(section));
		uint64_t alignment = header.sh_addralign ?: 1;

		TRY_ALLOC(slot);
		slot->number = roundup(next, alignment);
		next = slot->number + header.sh_size;
	}
	return NULL;
}

static bool is_more_public(const struct symbol *a, const struct symbol *b)
{
	return GELF_ST_BIND(a->info) == STB_GLOBAL && GELF_ST_BIND(b->info) != STB_GLOBAL;
}

static struct sonde_error *place_symbols(Elf *elf, symbol_table *symbols)
{
	CLEANUP(table_free) struct table places = { 0 };
	struct symbol_walk walk = walk_symbols(elf);
	const char *name;

	TRY(place_sections(elf, &places));
	for (GElf_Sym entry; next_symbol(&walk, &entry, &name);) {
		const struct table_slot *place = table_find(&places, entry.st_shndx);

		if (place && entry.st_size && GELF_ST_TYPE(entry.st_info) == STT_FUNC)
			TRY_ALLOC(vec_push(symbols, (struct symbol){ place->number + entry.st_value,
								     name, (uint32_t)entry.st_size,
								     .info = entry.st_info }));
	}
	return symbols_index(symbols, is_more_public);
}

struct sonde_error *find_ko_file(const struct search *search, const struct build_id *id,
				 const char *path, struct ko_file *file)
{
	struct hunt hunt = { search, id, &file->binary };

	if (!id->size)
		return NULL;
	TRY(try_by_build_id(&hunt));
	if (path[0] == '/')
		TRY(try_file(&hunt, "%s%s", root_of(search), path));
	return file->binary ? place_symbols(file->binary->file.elf, &file->symbols) : NULL;
}

void ko_file_free(struct ko_file *file)
{
	binary_free(TAKE(file->binary));
	vec_free(&file->symbols);
}

void kernel_module_name(const char *path, char name[KERNEL_MODULE_NAME_SIZE])
{
	const char *file = basename(path), *suffix = strstr(file, ".ko");

	if (!suffix || path[0] == '[') {
		snprintf(name, KERNEL_MODULE_NAME_SIZE, "%s", file);
		return;
	}
	snprintf(name, KERNEL_MODULE_NAME_SIZE, "[%.*s]", (int)(suffix - file), file);
	while ((name = strchr(name, '-')))
		*name = '_';
}
