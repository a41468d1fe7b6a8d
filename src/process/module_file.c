/* Finds the very file that a module was mapped from. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/untrusted.h"
#include "binary/damage.h"
#include "process/module.h"

#define DELETED " (deleted)"

enum {
	MAX_VDSO_SIZE = KiB(64),
};

struct attempt {
	struct module *module;
	char path[PATH_MAX]; /* what it was called before any deletion */
	const char *root;    /* under which we are looking, or NULL */
	char process_root[48];
	bool is_elsewhere; /* it has only a listed build ID, and its path leads to another inode */
	bool was_refused;  /* an ELF file that had the path */
	bool is_hopeless;  /* even its build ID may be another file's */
};

static bool has_only_listed_id(const struct module *module)
{
	return module->found_build_id.size && !module->id.build_id.size && !module->sighting.pid;
}

static bool is_live_file(const struct module *module, const struct binary *binary)
{
	struct stat status;

	return module->kind == MODULE_VDSO ||
	       (fstat(binary->file.fd, &status) == 0 && is_same_inode(&status, &module->id) &&
		(!module->modified || module->modified == nanoseconds(status.st_mtim)));
}

static bool is_mapped_file(const struct attempt *attempt, const struct binary *binary)
{
	const struct module *module = attempt->module;
	const struct build_id *expected = module_build_id(module);
	const struct origin *origin = &module->owner->origin;

	/* The offsets of its segments are inferred. */
	if (binary->lacks_code && module->extent.size && !extent_is_code_of(module->extent, binary))
		return false;
	if (attempt->is_elsewhere && !extent_is_code_of(module->extent, binary))
		return false; /* the header may list the path once for each container */
	if (expected->size)
		return build_id_equal(expected, &binary->build_id);
	if (module->named_by_recorder)
		return is_version_noted(binary->file.fd, &module->id);
	if (module->sighting.pid)
		return is_live_file(module, binary);
	if (module->kind == MODULE_VDSO)
		return origin->is_this_kernel;
	return origin_admits(origin, binary, attempt->path, &module->id, module->extent,
			     attempt->root);
}

static void keep_if_mapped_file(struct attempt *attempt)
{
	struct module *module = attempt->module;

	if (module->binary && !is_mapped_file(attempt, module->binary)) {
		binary_free(TAKE(module->binary));
		attempt->was_refused = true;
	}
}

static struct sonde_error *try_file(struct attempt *attempt, struct elf_file file)
{
	TRY(binary_adopt(file, &attempt->module->binary));
	keep_if_mapped_file(attempt);
	return NULL;
}

static struct sonde_error *try_path(struct attempt *attempt, const char *folder, const char *name)
{
	struct quest quest = { &attempt->module->owner->finder };

	if (attempt->module->binary)
		return NULL;
	quest_try(&quest, "%s%s%s", folder, *folder && *name != '/' ? "/" : "", name);
	return try_file(attempt, quest.found);
}

/* These reach into a container, and to a file that has been deleted or replaced. */
static struct sonde_error *try_through_process(struct attempt *attempt)
{
	const struct sighting *seen = &attempt->module->sighting;
	char process[32], mapping[64];

	snprintf(process, sizeof process, "/proc/%d/", seen->pid);
	snprintf(mapping, sizeof mapping, "map_files/%" PRIx64 "-%" PRIx64, seen->start, seen->end);
	snprintf(attempt->process_root, sizeof attempt->process_root, "%sroot", process);
	attempt->root = attempt->process_root;
	TRY(try_path(attempt, attempt->root, attempt->path));
	TRY(try_path(attempt, process, mapping));
	return try_path(attempt, process, "exe");
}

static struct sonde_error *try_own_path(struct attempt *attempt)
{
	struct module *module = attempt->module;

	if (attempt->root) {
		TRY(try_path(attempt, attempt->root, attempt->path));
		return try_path(attempt, attempt->root, basename(attempt->path));
	}
	TRY(try_path(attempt, "", attempt->path));
	if (module->sighting.pid)
		return module->binary ? NULL : try_through_process(attempt);
	attempt->is_hopeless = module->binary && has_only_listed_id(module) &&
			       origin_doubts_listed_id(&module->owner->origin, module->binary,
						       &module->id, module->extent);
	if (attempt->is_hopeless)
		binary_free(TAKE(module->binary));
	return NULL;
}

static struct elf_file copy_from_process(const struct sighting *seen)
{
	size_t size = MIN(seen->end - seen->start, MAX_VDSO_SIZE);
	AUTO_FREE void *image = malloc(size);
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/mem", seen->pid);

	AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
	bool was_read = image && pread(memory, image, size, (off_t)seen->start) == (ssize_t)size;

	return elf_file_of_image(was_read ? image : NULL, size);
}

/* We have only the 64-bit one mapped ourselves. Some distributions install the other. */
static struct sonde_error *try_running_vdso(struct attempt *attempt)
{
	struct module *module = attempt->module;
	struct quest quest = { &module->owner->finder };
	struct utsname here;

	if (equal(module->path, VDSO_PATH)) {
		TRY(binary_open_vdso(&module->binary));
		keep_if_mapped_file(attempt);
		return NULL;
	}
	if (module->sighting.pid)
		return try_file(attempt, copy_from_process(&module->sighting));
	if (uname(&here) == 0)
		quest_try(&quest, "/lib/modules/%s/vdso/vdso32.so", here.release);
	return try_file(attempt, quest.found);
}

/* A debug file comes last: it has the names, but neither the CFI nor the PLT. */
static struct sonde_error *try_by_build_id(struct attempt *attempt)
{
	struct module *module = attempt->module;
	struct quest quest = { &module->owner->finder, *module_build_id(module) };
	const char *root = attempt->root ?: "", *name = basename(attempt->path);

	quest_try_cache(&quest, module->kind == MODULE_VDSO ? "vdso" : "elf");
	quest_try_debug_folder(&quest, root, "");
	quest_try_download(&quest, DOWNLOAD_BINARY, name);
	quest_try_debug_folder(&quest, root, ".debug");
	quest_try_debug_folder(&quest, "", ".debug");
	quest_try_cache(&quest, "debug");
	if (quest.id.size && module->kind == MODULE_FILE) {
		quest_try(&quest, "%s%s.debug", root, attempt->path);
		quest_try(&quest, "%s" DEBUG_FOLDER "%s.debug", root, attempt->path);
	}
	quest_try_download(&quest, DOWNLOAD_DEBUG_FILE, name);
	return try_file(attempt, quest.found);
}

static struct sonde_error *finish(const struct attempt *attempt)
{
	struct module *module = attempt->module;
	struct binary *binary = module->binary;

	module->was_found = true;
	if (module->sighting.pid)
		module->found_build_id = binary->build_id;
	binary->finder = &module->owner->finder;
	TRY_ALLOC(binary->path = strdup(attempt->path));
	TRY_ALLOC(!attempt->root || (binary->root = strdup(attempt->root)));
	return NULL;
}

static void copy_undeleted(char path[PATH_MAX], const char *mapped)
{
	size_t length = strlen(mapped);

	if (length > strlen(DELETED) && equal(mapped + length - strlen(DELETED), DELETED))
		length -= strlen(DELETED);
	snprintf(path, PATH_MAX, "%.*s", (int)length, mapped);
}

/* A listed build ID is that of the last file to have had the path. */
static struct sonde_error *judge_listed_id(struct attempt *attempt)
{
	struct module *module = attempt->module;

	attempt->is_elsewhere = has_only_listed_id(module) && module->id.inode &&
				module->extent.size && !leads_to_inode(attempt->path, &module->id);
	if (!attempt->is_elsewhere)
		return NULL;
	return successors_find(&module->owner->origin.successors, module->path, &module->id,
			       &attempt->is_hopeless);
}

/* On another host, most files differ. */
static void warn_of_refusal(const struct module *module)
{
	const struct modules *owner = module->owner;
	AUTO_BUFFER struct buffer text = { 0 };

	if (!owner->search.warn || !owner->origin.is_this_kernel || module->named_by_recorder)
		return;
	put_format(&text, "%s may not be the file that ran, so it lends no names; --symfs %s",
		   module->path,
		   module->id.build_id.size ? "names a folder that has the right one"
					    : "names a folder whose file is trusted");
	owner->search.warn(buffer_text(&text));
}

/* Programs map other kinds of file too, but only ELF has a build ID. */
static void warn_if_not_elf(const struct attempt *attempt)
{
	const struct module *module = attempt->module;
	AUTO_BUFFER struct buffer path = { 0 };

	if (!module->owner->search.warn || !module_build_id(module)->size)
		return;
	put_format(&path, "%s%s", attempt->root ?: "", attempt->path);

	AUTO_CLOSE int fd = open_regular_file(buffer_text(&path));

	if (fd < 0 || starts_like_elf(fd))
		return;
	put_text(&path, " has no ELF header at offset 0, so it lends no names");
	module->owner->search.warn(buffer_text(&path));
}

struct sonde_error *module_open(struct module *module)
{
	if (module->open_tried || (module->kind != MODULE_FILE && module->kind != MODULE_VDSO))
		return NULL;
	module->open_tried = true;

	struct attempt attempt = { module, .root = module->owner->search.symfs };
	/* Only a converter writes a relative path. */
	bool is_path = *module->path == '/' ||
		       (*module->path != '[' && !module->id.inode && !module->sighting.pid);

	copy_undeleted(attempt.path, module->path);
	TRY(judge_listed_id(&attempt));
	if (module->kind == MODULE_VDSO)
		TRY(try_running_vdso(&attempt));
	else if (is_path && !attempt.is_hopeless)
		TRY(try_own_path(&attempt));
	if (!module->binary && !attempt.is_hopeless && !module->sighting.pid)
		TRY(try_by_build_id(&attempt));
	if (module->binary)
		return finish(&attempt);
	if (module->kind == MODULE_FILE && (attempt.was_refused || attempt.is_hopeless))
		warn_of_refusal(module);
	else if (module->kind == MODULE_FILE)
		warn_if_not_elf(&attempt);
	return NULL;
}
