#include "process/module.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/hash.h"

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
	uint64_t seed;

	memcpy(&seed, id->build_id.bytes, sizeof seed);
	return hash_bytes(seed + id->inode, path, strlen(path));
}

static bool is_same_file(const struct file_id *a, const struct file_id *b)
{
	return build_id_equal(&a->build_id, &b->build_id) && a->major == b->major &&
	       a->minor == b->minor && a->inode == b->inode && a->generation == b->generation;
}

static struct sonde_error *add_module(struct modules *modules, enum module_kind kind,
				      const char *path, struct module **module)
{
	char kernel_name[KERNEL_MODULE_NAME_SIZE];
	AUTO_BUFFER struct buffer texts = { 0 };

	kernel_module_name(path, kernel_name);
	put_string(&texts, path);
	put_string(&texts, kind == MODULE_KERNEL && *path == '/' ? kernel_name : basename(path));
	TRY(buffer_check(&texts));
	TRY_ALLOC(vec_reserve(&modules->all, 1));
	TRY_ALLOC(*module = malloc(sizeof **module));
	**module = (struct module){
		.number = (uint32_t)modules->all.count,
		.kind = kind,
		.owner = modules,
		.path = texts.data,
		.name = texts.data + strlen(path) + 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	texts.data = NULL;
	modules->all.items[modules->all.count++] = *module;
	return NULL;
}

struct sonde_error *modules_renew_kernel(struct modules *modules)
{
	return add_module(modules, MODULE_KERNEL, KERNEL_PATH, &modules->kernel);
}

struct sonde_error *modules_init(struct modules *modules)
{
	*modules = (struct modules){ .finder = { &modules->search, .downloads = DOWNLOADS_INIT } };
	TRY(modules_renew_kernel(modules));
	TRY(add_module(modules, MODULE_UNMAPPED, "[unknown]", &modules->unmapped));
	return add_module(modules, MODULE_CUT, CUT_PATH, &modules->cut);
}

static void module_free(struct module *module)
{
	binary_free(module->binary);
	free(module->path);
	free(module);
}

void modules_free(struct modules *modules)
{
	vec_each(module, &modules->all)
		module_free(*module);
	vec_free(&modules->all);
	table_free(&modules->by_hash);
	successors_free(&modules->origin.successors);
	finder_free(&modules->finder);
}

void modules_set_recording(struct modules *modules, const struct features *features, int fd)
{
	modules->origin = origin_of(features, fd);
	modules->finder.is_for_replay = true;
}

static bool is_same_mapped(const struct module *module, const char *path, const struct file_id *id)
{
	return is_same_file(&module->id, id) && equal(module->path, path);
}

static struct sonde_error *add_mapped(struct modules *modules, enum module_kind kind,
				      const char *path, const struct file_id *id,
				      struct module **module)
{
	struct table_slot *slot = table_insert(&modules->by_hash, hash_of(path, id));

	TRY_ALLOC(slot);
	TRY(add_module(modules, kind, path, module));
	(*module)->id = *id;
	(*module)->next_with_hash = slot->pointer;
	slot->pointer = *module;
	return NULL;
}

static struct module *find_module(const struct modules *modules, const char *path,
				  const struct file_id *id)
{
	struct module *module = table_pointer(&modules->by_hash, hash_of(path, id));

	while (module && (module->kind == MODULE_DATA || !is_same_mapped(module, path, id)))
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
	if (equal(path, VDSO_PATH) || equal(path, VDSO32_PATH)) {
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

	TRY(add_mapped(modules, kind, path, id, module));
	if (expected)
		(*module)->found_build_id = expected->found_build_id;
	return NULL;
}

static struct sonde_error *get_memory(struct modules *modules, const char *path,
				      const struct file_id *id, bool is_shared,
				      struct module **module)
{
	for (*module = table_pointer(&modules->by_hash, hash_of(path, id)); *module;
	     *module = (*module)->next_with_hash)
		if ((*module)->kind == MODULE_DATA && (*module)->is_shared == is_shared &&
		    is_same_mapped(*module, path, id))
			return NULL;
	TRY(add_mapped(modules, MODULE_DATA, path, id, module));
	(*module)->is_shared = is_shared;
	return NULL;
}

struct sonde_error *modules_get_data(struct modules *modules, const struct mmap_record *mmap,
				     struct module *before, struct module **module)
{
	struct module *file = before && before->continues ? before->continues : before, *plain;

	if (mmap->flags & MAP_SHARED && mmap->file.inode + mmap->file.minor)
		return get_memory(modules, mmap->path, &mmap->file, true, module);
	/* A recorder may have told more of the file's identity where it maps the code. */
	if (file && file->kind == MODULE_FILE && !mmap->file.build_id.size &&
	    equal(file->path, mmap->path)) {
		*module = file;
		return NULL;
	}
	if (!is_anonymous(mmap->path, &mmap->file))
		return modules_get(modules, mmap->path, &mmap->file, false, module);
	TRY(get_memory(modules, mmap->path, &no_file, false, module));
	if (!file || file->kind != MODULE_FILE)
		return NULL;
	plain = *module;
	TRY(get_memory(modules, mmap->path, &(struct file_id){ .inode = file->number }, false,
		       module));
	(*module)->continues = file;
	(*module)->plain = plain;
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

static void remove_mapped(struct modules *modules, const struct module *module)
{
	struct table_slot *slot = table_find(&modules->by_hash, hash_of(module->path, &module->id));

	for (struct module *other = slot->pointer; other; other = other->next_with_hash)
		if (other->next_with_hash == module)
			other->next_with_hash = module->next_with_hash;
	if (slot->pointer == module)
		slot->pointer = module->next_with_hash;
	if (!slot->pointer)
		table_remove(&modules->by_hash, slot->key);
}

void modules_keep_wanted(struct modules *modules)
{
	uint32_t kept = 0;

	vec_each(entry, &modules->all) {
		struct module *module = *entry;

		if (module->is_wanted) {
			module->is_wanted = false;
			module->number = kept;
			modules->all.items[kept++] = module;
		} else {
			remove_mapped(modules, module);
			module_free(module);
		}
	}
	modules->all.count = kept;
}

void put_nameless_label(struct buffer *out, const struct function *function)
{
	if (has_bounds(function))
		put_format(out, "%s+0x%" PRIx64, function->module->name, function->start);
	else
		put_text(out, "[unknown]");
}
