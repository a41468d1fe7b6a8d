#include "pipeline/replay/replay_restart.h"

#include "base/clock.h"
#include "base/hash.h"

#define MARGIN NS_PER_S /* between the mapping of a file and the first sample */

/* What is known of the step from one recording to the next. */
struct step {
	bool has_same_writer; /* sonde carries its names, and judges files by other rules */
	bool has_same_host, has_same_kernel;
	uint64_t start, end; /* of both together, by the wall clock */
	struct table listed; /* the hashes of the next one's build IDs, by that of the path */
};

static void step_free(struct step *step)
{
	table_free(&step->listed);
}

static uint64_t hash_of_path(const char *path)
{
	return hash_bytes(0, path, strlen(path));
}

static uint64_t hash_of_id(const struct build_id *id)
{
	return id->size ? hash_bytes(0, id->bytes, id->size) : 0;
}

static struct sonde_error *list_build_ids(struct table *listed, const struct buffer *entries)
{
	for (struct cursor list = cursor_over(entries->data, entries->size); cursor_left(&list);) {
		struct build_id_entry entry = take_build_id_entry(&list);
		struct table_slot *slot = table_insert(listed, hash_of_path(entry.path));

		TRY_ALLOC(slot);
		slot->number = hash_of_id(&entry.id);
	}
	return NULL;
}

/* For a module whose mappings give no build ID: whether both recordings judge its file alike. */
static bool is_same_file_still(const struct step *step, const struct module *module)
{
	const struct table_slot *slot = table_find(&step->listed, hash_of_path(module->path));
	uint64_t was = hash_of_id(&module->found_build_id), is = slot ? slot->number : 0;
	struct stat status;

	if (was && is)
		return was == is;
	if (!was && !is && !module->open_tried)
		return true;
	if (stat(module->path, &status))
		return was == is;

	uint64_t changed = nanoseconds(status.st_ctim);

	/* perf lists only what was hit. */
	if (was != is)
		return changed < step->start && is_same_inode(&status, &module->id);
	return changed < step->start || changed > step->end;
}

static bool is_lasting(const struct step *step, const struct module *module)
{
	if (module->kind == MODULE_ANONYMOUS || module->kind == MODULE_DATA)
		return true;
	if (!step->has_same_writer || (module->kind == MODULE_KERNEL && !step->has_same_kernel))
		return false;
	return module->id.build_id.size ||
	       (step->has_same_host && is_same_file_still(step, module));
}

/* The others stay valid, but no mapping finds them any more. */
static void keep_lasting_modules(const struct step *step, struct modules *modules)
{
	table_each(slot, &modules->by_hash) {
		struct module *module = slot->pointer;

		slot->pointer = NULL;
		while (module) {
			struct module *next = module->next_with_hash;

			module->extent.time = 0;
			if (is_lasting(step, module)) {
				module->next_with_hash = slot->pointer;
				slot->pointer = module;
			} else if (!module->id.build_id.size && !module->named_by_recorder) {
				module->open_tried = true; /* the next recording cannot judge it */
			}
			module = next;
		}
	}
}

/* The symbols of the running kernel stay loaded, as they may fit this boot too. */
static struct sonde_error *renew_kernel(struct namer *namer)
{
	kernel_names_free(&namer->kernel);
	namer->kernel = (struct kernel_names){ namer->machine, &namer->kallsyms,
					       PTHREAD_MUTEX_INITIALIZER };
	return modules_renew_kernel(&namer->machine->modules);
}

static struct sonde_error *forget_processes(struct pipeline *pipeline)
{
	jit_restart(&pipeline->jit);
	notes_free(&pipeline->notes);
	pipeline->notes = (struct notes){ 0 };
	table_free(&pipeline->last_counts);
	return machine_restart(&pipeline->machine);
}

struct sonde_error *restart_for(struct restarts *restarts, struct pipeline *pipeline,
				const struct piece *piece)
{
	const struct piece *last = restarts->last;
	uint64_t kernel = restarts->kernel;

	restarts->last = piece;
	restarts->kernel = piece->kernel;
	if (!last)
		return NULL;

	CLEANUP(step_free)
	struct step step = {
		.has_same_writer = last->by_sonde == piece->by_sonde,
		.has_same_host = last->host == piece->host && last->system == piece->system,
		.start = MIN(wall_time_of(last, last->first), wall_time_of(piece, piece->first)) -
			 MARGIN,
		.end = MAX(wall_time_of(last, last->last), wall_time_of(piece, piece->last)) +
		       MARGIN,
	};

	step.has_same_kernel = step.has_same_writer && step.has_same_host &&
			       (!piece->uses_kernel || (kernel && kernel == piece->kernel));
	if (step.has_same_kernel)
		restarts->kernel = kernel;
	else
		TRY(renew_kernel(&pipeline->namer));
	TRY(list_build_ids(&step.listed, &piece->build_ids));
	keep_lasting_modules(&step, &pipeline->machine.modules);
	return forget_processes(pipeline);
}
