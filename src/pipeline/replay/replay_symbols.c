#include "pipeline/replay/replay_symbols.h"

#include <sys/mman.h>

struct sonde_error *carried_symbols_init(struct carried_symbols *symbols,
					 const struct features *features)
{
	bool is_protobuf = !has_feature(features, FEATURE_SIMPLEPERF_FILES);
	struct cursor body = feature_body(features, is_protobuf ? FEATURE_SIMPLEPERF_FILES2
								: FEATURE_SIMPLEPERF_FILES);
	struct simpleperf_file file;

	/* A copy, as a later record could replace the feature. */
	put_bytes(&symbols->entries, body.pos, cursor_left(&body));
	TRY(buffer_check(&symbols->entries));
	body = cursor_over(symbols->entries.data, symbols->entries.size);
	while (take_simpleperf_file(&body, is_protobuf, &file)) {
		struct simpleperf_file probe = file;

		if (take_simpleperf_symbol(&probe, &(struct simpleperf_symbol){ 0 }))
			TRY_ALLOC(vec_push(&symbols->files, file));
	}
	return NULL;
}

void carried_symbols_free(struct carried_symbols *symbols)
{
	vec_free(&symbols->files);
	buffer_free(&symbols->entries);
}

static bool is_mapped_by(const struct simpleperf_file *file, const struct mmap_record *mmap)
{
	size_t length = cursor_left(&file->path);

	if (file->type == SIMPLEPERF_KERNEL)
		return starts_with(mmap->path, KERNEL_PATH);
	return length && strlen(mmap->path) == length &&
	       memcmp(mmap->path, file->path.pos, length) == 0;
}

/* What to add to the address of a symbol, to get its address in this mapping. */
static uint64_t bias_of(const struct simpleperf_file *file, const struct mmap_record *mmap)
{
	bool has_offset = file->first_offset != UINT64_MAX;

	switch (file->type) {
	case SIMPLEPERF_KERNEL_MODULE:
		return has_offset ? mmap->start + file->first_offset - file->first_address : 0;
	case SIMPLEPERF_ELF:
		return mmap->start + (has_offset ? file->first_offset - mmap->offset : 0) -
		       file->first_address;
	case SIMPLEPERF_DEX:
		return mmap->start - mmap->offset;
	default:
		return 0;
	}
}

static struct sonde_error *add_symbols(struct namer *namer, struct simpleperf_file file,
				       const struct mmap_record *mmap, const struct map *map)
{
	uint64_t bias = bias_of(&file, mmap) - map->start + map->offset;
	AUTO_BUFFER struct buffer name = { 0 };
	struct simpleperf_symbol symbol;

	while (take_simpleperf_symbol(&file, &symbol)) {
		uint64_t start = symbol.address + bias;

		name.size = 0;
		put_bytes(&name, symbol.name.pos, cursor_left(&symbol.name));
		TRY(namer_add(
			namer, map->module,
			(struct code_range){ start, start + symbol.size, buffer_text(&name) }));
	}
	return buffer_check(&name);
}

/* Only the pipeline knows which module it makes of a mapping. */
static struct sonde_error *name_mapping(struct pipeline *pipeline, struct simpleperf_file file,
					const struct mmap_record *mmap)
{
	struct machine *machine = &pipeline->machine;
	struct thread *thread = NULL;

	TRY(pipeline_run(pipeline));
	TRY(pipeline_catch_up(pipeline));
	if (!mmap->in_kernel)
		TRY(machine_thread(machine, mmap->pid, mmap->tid, &thread));

	const struct map *map = space_find(thread ? thread->process->space : machine->kernel_space,
					   mmap->start + mmap->length - 1);

	if (!map || !map->module || map->module->kind == MODULE_ANONYMOUS)
		return NULL;
	return add_symbols(&pipeline->namer, file, mmap, map);
}

struct sonde_error *carried_symbols_follow(struct carried_symbols *symbols,
					   struct pipeline *pipeline,
					   const struct perf_event_header *record)
{
	struct mmap_record mmap;

	if (!symbols->files.count ||
	    (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2))
		return NULL;
	TRY(mmap_decode(record, &mmap));
	if (!mmap.in_kernel && !(mmap.protection & PROT_EXEC))
		return NULL;
	vec_each(file, &symbols->files) {
		if (is_mapped_by(file, &mmap)) {
			struct simpleperf_file found = *file;

			*file = symbols->files.items[--symbols->files.count];
			return name_mapping(pipeline, found, &mmap);
		}
	}
	return NULL;
}
