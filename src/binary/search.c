#include "binary/search.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/untrusted.h"

void finder_free(struct finder *finder)
{
	downloads_free(&finder->downloads);
	table_free(&finder->damaged_files);
}

static bool is_wanted(const struct quest *quest, const struct elf_file *file)
{
	struct build_id id = quest->id.size ? elf_build_id(file->elf) : quest->id;

	return build_id_equal(&id, &quest->id) && (!quest->accepts || quest->accepts(quest, file));
}

/* `name` is for messages. */
static void try_descriptor(struct quest *quest, int fd, const char *name)
{
	struct finder *finder = quest->finder;
	AUTO_FREE struct damage_log *log = fd >= 0 ? damage_log_new(finder, name) : NULL;
	struct stat status;
	bool is_inspected = log && starts_like_elf(fd) && fstat(fd, &status) == 0;

	quest->found = elf_file_open(fd, finder && finder->is_for_replay);
	if (is_inspected)
		report_damaged_headers(log, quest->found.elf, (uint64_t)status.st_size);
	if (quest->found.elf)
		quest->found.log = TAKE(log);
	if (quest->found.elf && !is_wanted(quest, &quest->found))
		elf_file_close(&quest->found);
}

void quest_try(struct quest *quest, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	if (quest->found.elf)
		return;
	va_start(arguments, path_format);

	int length = vsnprintf(path, sizeof path, path_format, arguments);

	va_end(arguments);
	if ((size_t)length < sizeof path)
		try_descriptor(quest, open_regular_file(path), path);
}

void quest_try_debug_folder(struct quest *quest, const char *root, const char *suffix)
{
	struct build_id_text id = build_id_text(&quest->id);

	if (quest->id.size)
		quest_try(quest, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s%s", root, id.digits,
			  id.digits + 2, suffix);
}

/* An entry was once the file itself, and older versions of perf padded a short ID with zeroes. */
static void try_cache_in(struct quest *quest, const char *folder, const char *within,
			 const char *name)
{
	for (struct build_id id = quest->id;; id.size = BUILD_ID_MAX_SIZE) {
		struct build_id_text text = build_id_text(&id);
		const char *head = text.digits, *tail = head + 2;

		quest_try(quest, "%s%s/.build-id/%.2s/%s/%s", folder, within, head, tail, name);
		quest_try(quest, "%s%s/.build-id/%.2s/%s", folder, within, head, tail);
		if (id.size == BUILD_ID_MAX_SIZE)
			return;
	}
}

void quest_try_cache(struct quest *quest, const char *name)
{
	if (!quest->finder || !quest->id.size)
		return;

	const struct search *search = quest->finder->search;

	if (search->build_id_cache)
		try_cache_in(quest, search->build_id_cache, "", name);
	if (search->symfs)
		try_cache_in(quest, search->symfs, "/.debug", name);
}

void quest_try_download(struct quest *quest, enum download_kind kind, const char *label)
{
	struct finder *finder = quest->finder;
	char name[PATH_MAX];

	if (quest->found.elf || !quest->id.size || !finder || !finder->is_for_replay)
		return;
	snprintf(name, sizeof name, "debuginfod's file for %s", label);
	try_descriptor(quest, download(&finder->downloads, finder->search, kind, &quest->id, label),
		       name);
}
