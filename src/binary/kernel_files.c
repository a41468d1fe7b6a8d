#include "binary/kernel_files.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/table.h"
#include "base/untrusted.h"

enum {
	MAX_PACKED_SIZE = MiB(256),
};

static bool has_symbols(const struct quest *quest, const struct elf_file *file)
{
	(void)quest;
	return has_section(file->elf, ".symtab");
}

static const char *root_of(const struct finder *finder)
{
	return finder->search->symfs ?: "";
}

static void try_by_build_id(struct quest *quest)
{
	quest_try_debug_folder(quest, root_of(quest->finder), ".debug");
	quest_try_cache(quest, "debug");
	quest_try_cache(quest, "elf");
}

/* Of every installed release, as the build ID tells them apart. */
static void try_installed_kernels(struct quest *quest)
{
	CLEANUP(globfree) glob_t found = { 0 };
	char pattern[PATH_MAX];

	snprintf(pattern, sizeof pattern,
		 "%s/{usr/lib/debug/boot/vmlinux*,usr/lib/debug/lib/modules/*/vmlinux,"
		 "boot/vmlinux*,lib/modules/*/build/vmlinux,vmlinux}",
		 root_of(quest->finder));
	if (glob(pattern, GLOB_BRACE, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		quest_try(quest, "%s", found.gl_pathv[i]);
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

static struct sonde_error *adopt_vmlinux(struct quest *quest, struct landmark landmark,
					 struct binary **binary)
{
	struct elf_file file = quest->found;

	quest->found.elf = NULL;
	TRY(binary_adopt(file, binary));
	if (*binary && !move_segments(*binary, landmark))
		binary_free(TAKE(*binary));
	return NULL;
}

struct sonde_error *find_vmlinux(struct finder *finder, const struct build_id *id,
				 struct landmark landmark, struct binary **binary)
{
	const struct search *search = finder->search;
	struct quest quest = { finder, *id, has_symbols };

	*binary = NULL;
	if (!landmark.address) {
		refuse_vmlinux(search, "the recording does not say where the kernel was loaded");
		return NULL;
	}
	if (search->vmlinux) {
		quest_try(&quest, "%s", search->vmlinux);
		TRY(adopt_vmlinux(&quest, landmark, binary));
	}
	if (*binary)
		return NULL;
	refuse_vmlinux(search, "it is not an ELF file with the symbols of the recorded kernel");
	if (!id->size)
		return NULL;
	try_by_build_id(&quest);
	try_installed_kernels(&quest);
	return adopt_vmlinux(&quest, landmark, binary);
}

struct sonde_error *download_vmlinux(struct finder *finder, const struct build_id *id,
				     struct landmark landmark, struct binary **binary)
{
	struct quest quest = { finder, *id, has_symbols };

	if (landmark.address)
		quest_try_download(&quest, DOWNLOAD_DEBUG_FILE, "vmlinux");
	return adopt_vmlinux(&quest, landmark, binary);
}

struct sonde_error *find_cached_kallsyms(const struct search *search, const struct build_id *id,
					 struct kallsyms *kallsyms)
{
	char path[PATH_MAX];

	if (!search->build_id_cache || !id->size)
		return NULL;
	snprintf(path, sizeof path, "%s/" KERNEL_PATH "/%s/kallsyms", search->build_id_cache,
		 build_id_text(id).digits);
	return kallsyms_load_file(kallsyms, path);
}

/*
 * The kernel lays a module's code out in the order of its sections, without .init. It alone knows
 * the size of a PLT, and whether .exit is kept, so what follows those has no known place.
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

static struct contents packed_contents(const struct buffer *file)
{
	struct contents contents = { (const uint8_t *)file->data, file->size };

	if (file->size >= 4 && memcmp(file->data, "\3757zX", 4) == 0) {
		contents.packing = PACKING_XZ;
	} else if (file->size >= 4 && memcmp(file->data, "\x28\xb5\x2f\xfd", 4) == 0) {
		contents.packing = PACKING_ZSTD;
		contents.unpacked_size = ZSTD_getFrameContentSize(file->data, file->size);
	}
	return contents;
}

static struct sonde_error *try_compressed(struct quest *quest, const char *path)
{
	AUTO_BUFFER struct buffer packed = { 0 };
	struct stat status;
	AUTO_CLOSE int fd = quest->found.elf ? -1 : open_regular_at(AT_FDCWD, path, 0, &status);

	if (fd < 0 || !status.st_size || (size_t)status.st_size > MAX_PACKED_SIZE)
		return NULL;
	put_file_start(&packed, fd, (size_t)status.st_size);

	CLEANUP(contents_free) struct contents contents = packed_contents(&packed);

	TRY(contents_unpack(&contents));
	quest->found = elf_file_of_image(contents.bytes, contents.size);

	struct build_id id =
		quest->found.elf ? elf_build_id(quest->found.elf) : (struct build_id){ 0 };

	if (!build_id_equal(&id, &quest->id))
		elf_file_close(&quest->found);
	return NULL;
}

struct sonde_error *find_ko_file(struct finder *finder, const struct build_id *id, const char *path,
				 struct ko_file *ko)
{
	const char *cache = finder->search->build_id_cache;
	struct quest quest = { finder, *id, has_symbols };
	struct build_id_text text = build_id_text(id);
	char own[PATH_MAX], cached[PATH_MAX];

	if (!id->size)
		return NULL;
	snprintf(own, sizeof own, "%s%s", root_of(finder), path);
	snprintf(cached, sizeof cached, "%s/.build-id/%.2s/%s/elf", cache ?: "", text.digits,
		 text.digits + 2);
	try_by_build_id(&quest);
	quest_try(&quest, "%s", own);
	TRY(try_compressed(&quest, own));
	TRY(try_compressed(&quest, cached));
	ko->file = quest.found;
	return ko->file.elf ? place_symbols(ko->file.elf, &ko->symbols) : NULL;
}

void ko_file_free(struct ko_file *ko)
{
	elf_file_close(&ko->file);
	vec_free(&ko->symbols);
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
