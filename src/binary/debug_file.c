/* Finds the files that hold what was stripped from a binary. */
#include <libdeflate.h>
#include <stdio.h>

#include "base/untrusted.h"
#include "binary/binary.h"

struct debug_link {
	const struct binary *binary;
	uint32_t checksum;
	bool looks_beside; /* the binary, where others may be able to write */
};

static const char *symfs_of(const struct binary *binary)
{
	return binary->finder ? binary->finder->search->symfs : NULL;
}

/* With the slash that ends it. */
static int folder_length(const char *path)
{
	return (int)(basename(path) - path);
}

/* The binary itself has the right build ID too, and lies where its debug file might. */
static bool has_more(const struct binary *binary, Elf *candidate)
{
	return (has_section(candidate, ".debug_info") &&
		!has_section(binary->file.elf, ".debug_info")) ||
	       (has_section(candidate, ".symtab") && !has_section(binary->file.elf, ".symtab"));
}

static bool is_debug_file(const struct quest *quest, const struct elf_file *file)
{
	return has_more(quest->context, file->elf);
}

static uint32_t checksum_of(int fd)
{
	uint8_t block[KiB(32)];
	uint32_t checksum = 0;
	ssize_t size;

	for (off_t at = 0; (size = pread(fd, block, sizeof block, at)) > 0; at += size)
		checksum = libdeflate_crc32(checksum, block, (size_t)size);
	return checksum;
}

/* Neither a build ID nor a checksum is a secret, so anyone can make a file that fits. */
static bool is_planted_beside(const struct binary *binary, int fd)
{
	struct stat own, other;

	return fstat(binary->file.fd, &own) || fstat(fd, &other) ||
	       (other.st_uid != own.st_uid && could_be_planted(binary->path, other.st_uid));
}

static void warn_of_planted(const struct binary *binary)
{
	AUTO_BUFFER struct buffer text = { 0 };

	put_format(&text, "the debug file beside %s is not used, as it belongs to another user",
		   binary->path);
	if (binary->finder && binary->finder->search->warn)
		binary->finder->search->warn(buffer_text(&text));
}

static bool is_linked_file(const struct quest *quest, const struct elf_file *file)
{
	const struct debug_link *link = quest->context;
	struct build_id id = elf_build_id(file->elf);

	if (!has_more(link->binary, file->elf))
		return false;
	if (link->looks_beside && is_planted_beside(link->binary, file->fd)) {
		warn_of_planted(link->binary);
		return false;
	}
	return id.size && link->binary->build_id.size ? build_id_equal(&id, &link->binary->build_id)
						      : checksum_of(file->fd) == link->checksum;
}

static struct elf_file follow_debug_link(const struct binary *binary)
{
	struct cursor bytes = contents_cursor(section_contents(binary->file.elf, ".gnu_debuglink"));
	const char *name = take_string(&bytes), *root = binary->root ?: "", *path = binary->path;

	take_bytes(&bytes, 3 - strlen(name) % 4);

	struct debug_link link = { binary, take_u32(&bytes), .looks_beside = !*root };
	struct quest quest = { binary->finder, .accepts = is_linked_file, .context = &link };

	if (bytes.overrun || !path)
		return quest.found;
	quest_try(&quest, "%s%.*s%s", root, folder_length(path), path, name);
	quest_try(&quest, "%s%.*s.debug/%s", root, folder_length(path), path, name);
	link.looks_beside = false;
	quest_try(&quest, "%s" DEBUG_FOLDER "%.*s%s", root, folder_length(path), path, name);
	if (symfs_of(binary))
		quest_try(&quest, "%s/%s", symfs_of(binary), name);
	return quest.found;
}

static void try_by_build_id(struct quest *quest, const struct binary *binary)
{
	if (binary->root)
		quest_try_debug_folder(quest, binary->root, ".debug");
	quest_try_debug_folder(quest, "", ".debug");
	quest_try_cache(quest, "debug");
	quest_try_cache(quest, "elf"); /* it may have been stripped since */
}

static struct quest quest_for_debug_file(const struct binary *binary)
{
	return (struct quest){ binary->finder, binary->build_id, is_debug_file, binary };
}

static bool is_whole(const struct binary *binary)
{
	return has_section(binary->file.elf, ".debug_info") &&
	       has_section(binary->file.elf, ".symtab");
}

static struct elf_file find_at_hand(const struct binary *binary)
{
	struct quest quest = quest_for_debug_file(binary);

	try_by_build_id(&quest, binary);
	if (binary->path && quest.id.size) {
		quest_try(&quest, "%s" DEBUG_FOLDER "%s.debug", binary->root ?: "", binary->path);
		quest_try(&quest, "%s" DEBUG_FOLDER "%s", binary->root ?: "", binary->path);
	}
	return quest.found.elf ? quest.found : follow_debug_link(binary);
}

const struct elf_file *binary_debug_file_at_hand(struct binary *binary)
{
	if (!binary->debug.tried && !is_whole(binary))
		binary->debug.file = find_at_hand(binary);
	binary->debug.tried = true;
	return &binary->debug.file;
}

const struct elf_file *binary_debug_file(struct binary *binary)
{
	if (!binary_debug_file_at_hand(binary)->elf && !binary->debug.tried_download &&
	    !is_whole(binary)) {
		struct quest quest = quest_for_debug_file(binary);

		quest_try_download(&quest, DOWNLOAD_DEBUG_FILE, basename(binary->path ?: ""));
		binary->debug.file = quest.found;
	}
	binary->debug.tried_download = true;
	return &binary->debug.file;
}

const struct elf_file *binary_dwarf_file(struct binary *binary)
{
	const struct elf_file *debug = binary_debug_file(binary);

	return has_section(debug->elf, ".debug_info") ? debug : &binary->file;
}

/* Beside the file itself, not beside a link in .build-id that led to it. */
static void try_beside(struct quest *quest, int fd, const char *name)
{
	char path[32], target[PATH_MAX] = "";

	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	if (readlink(path, target, sizeof target - 1) > 0)
		quest_try(quest, "%.*s%s", folder_length(target), target, name);
}

struct elf_file binary_find_companion(struct binary *binary, const char *path,
				      const struct build_id *id)
{
	struct quest quest = { binary->finder, id ? *id : (struct build_id){ 0 } };
	const char *root = binary->root ?: "", *home = binary->path ?: "";
	const char *relative = *path == '/' ? basename(path) : path;

	if (*path == '/')
		quest_try(&quest, "%s%s", root, path);
	try_beside(&quest, binary_dwarf_file(binary)->fd, relative);
	try_beside(&quest, binary->file.fd, relative);
	if (*home == '/')
		quest_try(&quest, "%s%.*s%s", root, folder_length(home), home, relative);
	if (symfs_of(binary))
		quest_try(&quest, "%s/%s", symfs_of(binary), basename(path));
	try_by_build_id(&quest, binary);
	quest_try_download(&quest, DOWNLOAD_DEBUG_FILE, basename(home));
	return quest.found;
}
