#include "process/code_images.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/untrusted.h"
#include "binary/damage.h"
#include "coresight/snapshot.h"
#include "process/code.h"

static void image_free(struct code_image *image)
{
	if (image->bytes)
		munmap(image->bytes, image->size);
	vec_free(&image->parts);
}

void code_images_free(struct code_images *images)
{
	for (size_t i = 0; images->modules && i < images->count; i++)
		image_free(&images->modules[i]);
	free(TAKE(images->modules));
	image_free(&images->kcore);
}

static void map_file(struct code_image *image, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return;

	void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return;
	image->bytes = bytes;
	image->size = (size_t)status.st_size;
}

static struct sonde_error *add_part(struct code_image *image, uint64_t place, uint64_t offset,
				    uint64_t size)
{
	if (offset < image->size)
		TRY_ALLOC(vec_push(
			&image->parts,
			(struct image_part){ place, offset, MIN(size, image->size - offset) }));
	return NULL;
}

/* In the kernel's space, an offset is the address itself. */
static struct sonde_error *load_kernel_file(struct code_image *image, const struct elf_file *file,
					    uint64_t moved)
{
	GElf_Phdr header;

	map_file(image, file->fd);
	for (int i = 0; gelf_getphdr(file->elf, i, &header); i++)
		if (header.p_type == PT_LOAD)
			TRY(add_part(image, header.p_vaddr + moved, header.p_offset,
				     header.p_filesz));
	return NULL;
}

struct sonde_error *code_images_init(struct code_images *images)
{
	struct quest quest = { 0 };

	images->count = images->namer->machine->modules.all.count;
	TRY_ALLOC(images->modules = calloc(images->count, sizeof *images->modules));
	quest_try(&quest, "%s/kcore_dir/kcore", images->recording);
	if (!quest.found.elf)
		return NULL;

	struct sonde_error *error = load_kernel_file(&images->kcore, &quest.found, 0);

	elf_file_close(&quest.found);
	return error;
}

static bool lies_in(const char *real_path, const char *folder)
{
	AUTO_FREE char *real = realpath(folder, NULL);

	return real && starts_with(real_path, real) &&
	       (equal(real, "/") || real_path[strlen(real)] == '/');
}

/* It cuts the path short as it climbs. */
static bool lies_in_snapshot(char *real_path)
{
	for (char *slash; (slash = strrchr(real_path, '/'));) {
		AUTO_BUFFER struct buffer head = { 0 };
		struct stat status;

		*slash = '\0';
		put_format(&head, "%s/" SNAPSHOT_HEAD, real_path);
		if (lstat(buffer_text(&head), &status) == 0 &&
		    !could_be_planted(buffer_text(&head), status.st_uid))
			return true;
	}
	return false;
}

/*
 * A trace shows the bytes of its code, and any file could pass for a dump of memory. So what counts
 * is where the file really lies, and not what the recording says of itself.
 */
static bool may_be_dump(int fd, const char *path, const char *symfs)
{
	char link[32];

	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);

	AUTO_FREE char *real = realpath(link, NULL) ?: realpath(path, NULL);

	return real && ((symfs && lies_in(real, symfs)) || lies_in_snapshot(real));
}

/* A dump of memory has no headers. Its bytes from `offset` on are at `place`. */
static struct sonde_error *load_dump(struct module *module, const char *file, uint64_t place,
				     uint64_t offset, struct code_image *image)
{
	const char *symfs = module->owner->search.symfs;
	const struct file_id *id = &module->id;
	AUTO_BUFFER struct buffer path = { 0 };

	if (module_build_id(module)->size || *file == '[' ||
	    (module->kind == MODULE_KERNEL && strstr(file, ".ko")))
		return NULL;
	put_format(&path, "%s%s", symfs ?: "", file);
	if (!symfs && origin_has_inode(&module->owner->origin, id) &&
	    !leads_to_inode(buffer_text(&path), id))
		return NULL;

	AUTO_CLOSE int fd = open_regular_file(buffer_text(&path));

	if (fd < 0)
		return NULL;
	if (!module->owner->origin.is_snapshot && module->kind == MODULE_FILE &&
	    starts_like_elf(fd))
		return NULL; /* it has been refused for not being the one that ran */
	image->is_refused = !may_be_dump(fd, buffer_text(&path), symfs);
	if (image->is_refused)
		return NULL;
	map_file(image, fd);
	module->was_found |= image->size != 0;
	return add_part(image, place, offset, image->size);
}

static struct sonde_error *load(struct code_images *images, struct module *module,
				struct code_image *image)
{
	TRY(module->kind == MODULE_KERNEL ? namer_load(images->namer, module)
					  : module_open(module));

	const struct binary *binary = module->binary;
	const struct kernel_part *part = kernel_part_of(&images->namer->machine->kernel, module);

	if ((!binary || module->owner->origin.is_snapshot) && module->kind == MODULE_FILE)
		TRY(load_dump(module, module->path, 0, 0, image));
	else if (!binary && part && !part->is_function)
		TRY(load_dump(module, part->file, part->start, part->offset, image));
	if (image->bytes || !binary || binary->lacks_code)
		return NULL;
	if (module->kind != MODULE_KERNEL) {
		map_file(image, binary->file.fd);
		return add_part(image, 0, 0, image->size);
	}
	if (!binary->segments.count)
		return NULL;
	return load_kernel_file(image, &binary->file,
				binary->segments.items->offset - binary->segments.items->address);
}

static struct sonde_error *load_once(struct code_images *images, struct module *module)
{
	struct code_image *image = &images->modules[module->number];
	struct sonde_error *error = NULL;

	if (__atomic_load_n(&image->is_loaded, __ATOMIC_ACQUIRE))
		return NULL;
	pthread_mutex_lock(images->lock);
	if (!image->is_loaded)
		error = load(images, module, image);
	__atomic_store_n(&image->is_loaded, true, __ATOMIC_RELEASE);
	pthread_mutex_unlock(images->lock);
	return error;
}

static bool find_window(const struct code_image *image, const struct map *map, uint64_t address,
			struct code_window *window)
{
	uint64_t place = address - map->start + map->offset;

	vec_each(part, &image->parts) {
		uint64_t into = place - part->place;

		if (into >= part->size)
			continue;

		uint64_t before = MIN(into, address - map->start);
		uint64_t after = MIN(part->size - into, map->end - address);

		*window = (struct code_window){ address - before, before + after,
						(uint8_t *)image->bytes + part->offset + into -
							before };
		return true;
	}
	return false;
}

static const char *why_lacks_code(const struct module *module, const struct code_image *image)
{
	if (image->is_refused && !module->binary)
		return "it is neither an ELF file nor in a snapshot's folder; if you trust the "
		       "recording, --symfs says where such code may lie";
	if (module->owner->origin.is_snapshot)
		return "the snapshot has no dump of it that can be read";
	if (module == module->owner->kernel)
		return "the kernel's code needs 'record --kcore', or its vmlinux (-k)";
	if (module->kind == MODULE_KERNEL)
		return "the kernel's code needs 'record --kcore'";
	if (image->parts.count)
		return "its file ends before that address";
	return why_module_lacks_code(module) ?: "its file cannot be mapped";
}

struct sonde_error *code_images_find(struct code_images *images, const struct map *map,
				     uint64_t address, struct code_window *window,
				     const char **why_missing)
{
	struct module *module = map->module;
	const struct code_image *image = &images->modules[module->number];

	*window = (struct code_window){ 0 };
	/* The copy comes first, as the kernel patches its own code. */
	if (module->kind == MODULE_KERNEL && find_window(&images->kcore, map, address, window))
		return NULL;
	TRY(load_once(images, module));
	if (!find_window(image, map, address, window))
		*why_missing = why_lacks_code(module, image);
	return NULL;
}
