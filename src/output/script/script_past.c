#include "output/script/script_past.h"

#include "output/text.h"

struct sonde_error *past_init(struct past *past, const struct replay *replay)
{
	past->is_started = true;
	TRY(machine_init(&past->machine, false));
	modules_set_recording(&past->machine.modules, reader_features(replay->reader), replay->fd);
	past->machine.modules.search = replay->pipeline->machine.modules.search;
	past->machine.modules.search.warn = NULL; /* or all would be said twice */
	return namer_init(&past->namer, &past->machine);
}

void past_free(struct past *past)
{
	if (!past->is_started)
		return;
	machine_free(&past->machine);
	namer_free(&past->namer);
	table_each(slot, &past->cgroups)
		free(slot->pointer);
	table_free(&past->cgroups);
}

static struct sonde_error *add_cgroup(struct past *past, struct cursor body)
{
	struct table_slot *slot = table_insert(&past->cgroups, take_u64(&body) & INT64_MAX);
	AUTO_BUFFER struct buffer path = { 0 };

	TRY_ALLOC(slot);
	put_printable(&path, take_string(&body));
	free(slot->pointer);
	TRY_ALLOC(slot->pointer = strdup(buffer_text(&path)));
	return buffer_check(&path);
}

static struct sonde_error *update(struct past *past, const struct item *item)
{
	struct module *mapped;

	return machine_update(&past->machine, item->record, item->sample.time, &mapped);
}

/* The pipeline may know a build ID that the record lacks. */
static struct sonde_error *map_kernel_code(struct past *past, const struct item *item)
{
	const struct module *module = item->mapped;

	if (module && module_build_id(module)->size)
		TRY(modules_expect(&past->machine.modules, module->path, module_build_id(module),
				   true));
	return update(past, item);
}

struct sonde_error *past_follow(struct past *past, const struct item *item)
{
	switch (item->record->type) {
	case PERF_RECORD_CGROUP:
		return add_cgroup(past, record_body(item->record));
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return record_in_kernel(item->record) ? map_kernel_code(past, item) : NULL;
	default:
		return update(past, item);
	}
}

const char *past_cgroup(const struct past *past, uint64_t id)
{
	return table_pointer(&past->cgroups, id & INT64_MAX) ?: "unknown";
}

const char *past_kernel_function(void *context, uint64_t address, uint64_t *offset)
{
	struct past *past = context;
	struct map whole = { .module = past->machine.modules.kernel };
	const struct map *map = space_find(past->machine.kernel_space, address) ?: &whole;
	struct function *function;
	struct sonde_error *error =
		namer_find(&past->namer, map->module, offset_in(map, address), &function);

	if (error) {
		sonde_error_free(error);
		return NULL;
	}
	*offset = offset_in(map, address) - function->start;
	return function->symbol;
}
