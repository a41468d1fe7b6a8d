#include "process/module.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

static const struct file_id no_file;

static bool is_anonymous(const char *path, const struct file_id *id)
{
	static const char *const prefixes[] = { "//anon",  "/dev/zero", "/anon_hugepage",
						"/memfd:", "/SYSV",	"[heap]",
						"[stack",  "[anon",	ANONYMOUS_PATH };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(path, prefixes[i]))
			return !id->build_id.size; /* a memfd may hold a program */
	return false;
}

static uint64_t hash_of(const char *path, const struct file_id *id)
{
	uint64_t hash;

	memcpy(&hash, id->build_id.bytes, sizeof hash);
	for (hash += id->inode; *path; path++)
		hash = hash * 33 + (uint8_t)*path;
	return hash >> 1; /* never TABLE_FREE */
}

static bool is_same_file(const struct file_id *a, const struct file_id *b)
{
	return build_id_equal(&a->build_id, &b->build_id) && a->major == b->major &&
	       a->minor == b->minor && a->inode == b->inode && a->generation == b->generation;
}

static struct sonde_error *add_module(struct modules *modules, enum module_kind kind,
				      const char *path, struct module **module)
{
	AUTO_FREE char *copy = strdup(path);

	TRY_ALLOC(copy && vec_reserve(&modules->all, 1));
	TRY_ALLOC(*module = malloc(sizeof **module));
	**module = (struct module){
		.number = (uint32_t)modules->all.count,
		.kind = kind,
		.path = TAKE(copy),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	modules->all.items[modules->all.count++] = *module;
	return NULL;
}

struct sonde_error *modules_init(struct modules *modules)
{
	*modules = (struct modules){ 0 };
	TRY(add_module(modules, MODULE_KERNEL, KERNEL_PATH, &modules->kernel));
	TRY(add_module(modules, MODULE_UNMAPPED, "[unknown]", &modules->unmapped));
	return add_module(modules, MODULE_CUT, CUT_PATH, &modules->cut);
}

void modules_free(struct modules *modules)
{
	vec_each(module, &modules->all) {
		binary_free((*module)->binary);
		free((*module)->path);
		free(*module);
	}
	vec_free(&modules->all);
	table_free(&modules->by_hash);
}

static struct module *find_module(const struct modules *modules, const char *path,
				  const struct file_id *id)
{
	struct module *module = table_pointer(&modules->by_hash, hash_of(path, id));

	while (module && !(is_same_file(&module->id, id) && equal(module->path, path)))
		module = module->next_with_hash;
	return module;
}

struct sonde_error *modules_get(struct modules *modules, const char *path, const struct file_id *id,
				bool in_kernel, struct module **module)
{
	enum module_kind kind = in_kernel ? MODULE_KERNEL : MODULE_FILE;

	if (starts_with(path, KERNEL_PATH) || equal(path, CUT_PATH)) {
		*module = equal(path, CUT_PATH) ? modules->cut : modules->kernel;
		return NULL;
	}
	if (equal(path, VDSO_PATH)) {
		kind = MODULE_VDSO;
	} else if (is_anonymous(path, id)) { /* one for all, or each process would add its own */
		kind = MODULE_ANONYMOUS;
		path = ANONYMOUS_PATH;
		id = &no_file;
	}
	*module = find_module(modules, path, id);
	if (*module)
		return NULL;

	const struct module *expected = find_module(modules, path, &no_file);
	struct table_slot *slot = table_insert(&modules->by_hash, hash_of(path, id));

	TRY_ALLOC(slot);
	TRY(add_module(modules, kind, path, module));
	(*module)->id = *id;
	if (expected)
		(*module)->found_build_id = expected->found_build_id;
	(*module)->next_with_hash = slot->pointer;
	slot->pointer = *module;
	return NULL;
}

struct sonde_error *modules_expect(struct modules *modules, const char *path,
				   const struct build_id *id, bool in_kernel)
{
	struct module *module;

	TRY(modules_get(modules, path, &no_file, in_kernel, &module));
	module->found_build_id = *id;
	return NULL;
}

void modules_close_unused(struct modules *modules)
{
	vec_each(entry, &modules->all) {
		struct module *module = *entry;

		if (!module->in_use) {
			binary_free(TAKE(module->binary));
			module->open_tried = false;
		}
		module->in_use = false;
	}
}

static bool is_mapped_file(const struct module *module, const struct binary *binary)
{
	const struct build_id *expected = module_build_id(module);
	struct stat status;

	if (expected->size)
		return build_id_equal(expected, &binary->build_id);
	if (module->named_by_recorder)
		return false; /* it may have been rebuilt, and nothing would tell */
	if (module->kind == MODULE_VDSO)
		return module->sighting.pid; /* a recording may be another kernel's */
	if (!module->sighting.pid)
		return true;
	return fstat(binary->file.fd, &status) == 0 && is_same_inode(&status, &module->id) &&
	       (!module->modified || module->modified == nanoseconds(status.st_mtim));
}

static void keep_if_mapped_file(struct module *module)
{
	if (module->binary && !is_mapped_file(module, module->binary))
		binary_free(TAKE(module->binary));
	module->was_found |= module->binary != NULL;
	if (module->binary && module->sighting.pid)
		module->found_build_id = module->binary->build_id;
}

static struct sonde_error *try_path(struct module *module, const char *path)
{
	if (module->binary)
		return NULL;
	TRY(binary_open(open_regular_file(path), &module->binary));
	keep_if_mapped_file(module);
	return NULL;
}

/* These reach into a container, and to a file that has been deleted or replaced. */
static struct sonde_error *try_through_process(struct module *module)
{
	const struct sighting *seen = &module->sighting;
	char path[PATH_MAX + 32];

	snprintf(path, sizeof path, "/proc/%d/root%s", seen->pid, module->path);
	TRY(try_path(module, path));
	snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, seen->pid,
		 seen->start, seen->end);
	TRY(try_path(module, path));
	snprintf(path, sizeof path, "/proc/%d/exe", seen->pid);
	return try_path(module, path);
}

struct sonde_error *module_open(struct module *module)
{
	if (module->open_tried)
		return NULL;
	module->open_tried = true;
	if (module->kind == MODULE_VDSO) {
		TRY(binary_open_vdso(&module->binary));
		keep_if_mapped_file(module);
	} else if (module->kind == MODULE_FILE && module->path[0] == '/') {
		TRY(try_path(module, module->path));
		if (module->sighting.pid)
			TRY(try_through_process(module));
	}
	return NULL;
}

const char *module_name(const struct module *module)
{
	return basename(module->path);
}
