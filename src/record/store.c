#include "record/store.h"

#include "abi/sample.h"
#include "record/aux_records.h"
#include "record/existing.h"
#include "record/stack_holes.h"

static const struct perf_event_attr *stored_attr(const struct store *store, const struct item *item)
{
	return &store->catalog.events.items[item->event->index].attr;
}

static struct introduction introduction_at(struct store *store, uint64_t time)
{
	return (struct introduction){ writer_records(store->writer),
				      &store->catalog.events.items->attr, time };
}

static struct sonde_error *need_kernel_maps(struct store *store)
{
	struct existing existing = { writer_records(store->writer),
				     &store->catalog.events.items->attr };

	if (store->has_kernel_maps)
		return NULL;
	store->has_kernel_maps = true;
	return existing_put_kernel(&existing, &store->pipeline->namer.kallsyms);
}

static struct sonde_error *note_module(struct store *store, const struct module *module)
{
	if (table_find(&store->noted_modules, module->number))
		return NULL;
	TRY_ALLOC(table_insert(&store->noted_modules, module->number));
	note_put_module(writer_records(store->writer), module);
	/* Only now, so that a run that never samples the kernel does not wait for kallsyms. */
	return module->kind == MODULE_KERNEL ? need_kernel_maps(store) : NULL;
}

static struct sonde_error *note_new_functions(struct store *store)
{
	const struct namer *namer = &store->pipeline->namer;

	for (; store->noted_functions < namer->functions.count; store->noted_functions++) {
		const struct function *function = namer->functions.items[store->noted_functions];

		TRY(note_module(store, function->module));
		if (function != function->module->unknown)
			note_put_function(writer_records(store->writer), function);
	}
	return NULL;
}

/* Of those that were sampled for the unwinder, the ones that the user asked for. */
static void choose_registers(const struct store *store, const struct item *item, uint64_t *values)
{
	for (uint64_t left = store->user_registers; left; left &= left - 1)
		*values++ = register_value(item->sample.user_registers,
					   item->event->attr.sample_regs_user,
					   (unsigned)__builtin_ctzll(left));
}

static struct sonde_error *store_sample(struct store *store, const struct item *item)
{
	struct sonde_sample sample = item->sample;
	struct jit_run *run = jit_run_at(&store->pipeline->jit, sample.pid, sample.time);
	uint64_t registers[64];

	if (item->end.cut == CUT_COPY_STOPPED)
		fill_stack_hole(item);
	TRY(note_new_functions(store));
	if (run)
		TRY(jit_names_add(&store->jit_names, run, item, writer_records(store->writer)));
	TRY(stored_chain_set(&store->chain, item));
	choose_registers(store, item, registers);
	sample.user_registers.values = registers;
	sample.chain = store->chain.items;
	sample.chain_length = store->chain.count;
	sample_encode(writer_records(store->writer), item->record->misc & ~MISC_LIVE_ONLY,
		      stored_attr(store, item), &sample);
	store->first_sample_time = store->first_sample_time ?: sample.time;
	store->last_sample_time = sample.time;
	return NULL;
}

/* The file gives the build ID if the kernel did not. */
static struct sonde_error *store_code_mapping(struct store *store, const struct item *item)
{
	struct mmap_record mmap;

	TRY(mmap_decode(item->record, &mmap));
	TRY(module_open(item->mapped));
	if (item->mapped->kind != MODULE_ANONYMOUS)
		mmap.file = module_file_id(item->mapped);
	mmap_encode(writer_records(store->writer), &mmap, stored_attr(store, item), &item->sample);
	return NULL;
}

static struct sonde_error *store_cut_mapping(struct store *store, const struct item *item)
{
	struct comm_record comm;

	TRY(comm_decode(item->record, &comm));

	struct mmap_record cut = cut_mapping(comm.pid, comm.tid);

	if (comm.is_exec && has_stacks(&item->event->attr))
		mmap_encode(writer_records(store->writer), &cut, stored_attr(store, item),
			    &item->sample);
	return NULL;
}

static struct sonde_error *admit(struct store *store, const struct item *item, bool *is_admitted)
{
	struct introduction introduction = introduction_at(store, item->sample.time);

	return members_admit(&store->members, store->pipeline, item, &introduction, is_admitted);
}

static struct sonde_error *store_item(void *context, const struct item *item)
{
	struct store *store = context;
	bool is_admitted = true;

	store->last_time = MAX(store->last_time, item->sample.time);
	/* Anything but a whole stack forgets the root, so a wrong one does not last. */
	if (item->record->type != PERF_RECORD_MMAP2)
		stack_roots_set(&store->roots, item->sample.tid, item->end.root);
	if (store->keeps_to_members)
		TRY(admit(store, item, &is_admitted));
	if (!is_admitted)
		return NULL;
	if (item->record->type == PERF_RECORD_SAMPLE)
		TRY(store_sample(store, item));
	else if (item->mapped)
		TRY(store_code_mapping(store, item));
	else
		put_bytes(writer_records(store->writer), item->record, item->record->size);
	if (item->record->type == PERF_RECORD_COMM)
		TRY(store_cut_mapping(store, item));
	return writer_flush_if_full(store->writer);
}

static struct sonde_error *describe_stored_event(struct store *store,
						 const struct catalog_event *event)
{
	struct catalog *stored = &store->catalog;
	struct perf_event_attr attr = event->attr;

	attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_STACK_USER |
					(store->user_registers ? 0 : PERF_SAMPLE_REGS_USER));
	attr.sample_regs_user = store->user_registers;
	attr.sample_stack_user = 0;
	attr.exclude_callchain_user = 0;
	TRY(catalog_add(stored, &attr, event->name));
	stored->events.items[event->index].leader = event->leader;
	vec_each(id, &event->ids)
		TRY(catalog_add_id(stored, event->index, *id));
	return NULL;
}

static struct sonde_error *start_writer(struct store *store, const struct writer_options *options)
{
	store->is_piped = options->as_pipe;
	TRY(writer_new(options, &store->catalog, &store->features, &store->writer));
	note_put_start(writer_records(store->writer), &store->pipeline->quality);
	return NULL;
}

struct sonde_error *store_open(struct store *store, struct pipeline *pipeline,
			       const struct writer_options *options)
{
	const struct perf_event_attr *attr = &pipeline->catalog->events.items->attr;

	store->pipeline = store->jit_names.pipeline = pipeline;
	pipeline->jit.rules.clock_is_monotonic = has_monotonic_clock(attr);
	pipeline->sink = store_item;
	pipeline->sink_context = store;
	if (catalog_samples(pipeline->catalog, PERF_SAMPLE_BRANCH_STACK))
		pipeline->wants |= WANT_BRANCHES;
	vec_each(event, &pipeline->catalog->events)
		TRY(describe_stored_event(store, event));
	return start_writer(store, options);
}

/* Nothing is decoded here, so there is no telling whether the trace has the kernel in it. */
struct sonde_error *store_describe_trace(struct store *store, const struct sonde_sampler *sampler)
{
	AUTO_BUFFER struct buffer records = { 0 };

	TRY(aux_put_description(&records, sampler));
	TRY(writer_put_plain(store->writer, records.data, records.size));
	TRY(need_kernel_maps(store));
	return writer_flush(store->writer);
}

void store_close(struct store *store)
{
	writer_free(store->writer);
	catalog_free(&store->catalog);
	features_free(&store->features);
	table_free(&store->noted_modules);
	jit_names_free(&store->jit_names);
	members_free(&store->members);
	vec_free(&store->chain);
}

static uint64_t growth(uint64_t before, uint64_t now)
{
	return now - MIN(before, now);
}

/* The kernel counts a loss at once, but its LOST record may go to the next file. */
static uint64_t tracking_dropped_here(const struct store *store)
{
	const struct quality *earlier = &store->earlier, *all = &store->pipeline->quality;

	return MIN(growth(earlier->dropped_tracking, all->dropped_tracking),
		   growth(earlier->dropped, all->dropped));
}

/* The pipeline counts for the whole run, and the note for this file alone. */
static struct sonde_error *note_quality(struct store *store)
{
	const struct quality *earlier = &store->earlier;
	struct quality own = store->pipeline->quality;

	own.counted = growth(earlier->counted, own.counted);
	own.dropped_tracking = tracking_dropped_here(store);
	own.wall.lost = growth(earlier->wall.lost, own.wall.lost);
	for (size_t cause = 0; cause < CUT_CAUSES; cause++) {
		struct cut_tally *tally = &own.cuts[cause];

		tally->count -= earlier->cuts[cause].count;
		if (!tally->count)
			tally->example = NULL;
		if (tally->example)
			TRY(note_module(store, tally->example));
	}
	note_put_quality(writer_records(store->writer), &own);
	return NULL;
}

struct sonde_error *store_flush(struct store *store)
{
	const struct quality *quality = &store->pipeline->quality;

	TRY(jit_names_update(&store->jit_names, false, writer_records(store->writer)));
	if (quality->samples == store->samples_at_flush)
		return writer_flush(store->writer);
	store->samples_at_flush = quality->samples;
	/*
	 * A reader holds records back until a second round has ended, which an idle target would
	 * put off for good. Ours are in order already, so in a pipe the note gets a round of its
	 * own.
	 */
	if (store->is_piped)
		TRY(writer_flush(store->writer));
	TRY(note_quality(store));
	return writer_flush(store->writer);
}

void store_forget_names(struct store *store)
{
	namer_forget(&store->pipeline->namer);
	table_free(&store->noted_modules);
	store->noted_functions = 0;
}

struct sonde_error *store_end_file(struct store *store)
{
	struct buffer *times = &store->features.bodies[FEATURE_SAMPLE_TIME];

	TRY(jit_names_settle(&store->jit_names, writer_records(store->writer)));
	TRY(note_quality(store));
	put_u64(times, store->first_sample_time);
	put_u64(times, store->last_sample_time);
	return writer_finish(store->writer);
}

static void forget_file(struct store *store)
{
	struct quality *quality = &store->pipeline->quality;
	uint64_t dropped_tracking = store->earlier.dropped_tracking + tracking_dropped_here(store);

	store->earlier = *quality;
	store->earlier.dropped_tracking = dropped_tracking;
	for (size_t cause = 0; cause < CUT_CAUSES; cause++)
		quality->cuts[cause].example_lead = 0;
	store_forget_names(store);
	store->has_kernel_maps = false;
	store->first_sample_time = store->last_sample_time = 0;
	store->features.bodies[FEATURE_SAMPLE_TIME].size = 0;
	writer_retire(TAKE(store->writer));
}

struct sonde_error *store_begin_file(struct store *store, const struct writer_options *options)
{
	forget_file(store);
	TRY(start_writer(store, options));

	struct introduction introduction = introduction_at(store, store->last_time);

	introduce_machine(&introduction, store->pipeline,
			  store->keeps_to_members ? &store->members.processes : NULL);
	return writer_flush(store->writer);
}

struct sonde_error *store_finish(struct store *store, uint64_t dropped)
{
	const struct catalog_event *first = store->catalog.events.items;
	struct quality *quality = &store->pipeline->quality;
	struct buffer *out = writer_records(store->writer);

	TRY(jit_names_update(&store->jit_names, true, out));
	if (dropped > quality->dropped) {
		lost_encode(
			out, dropped - quality->dropped, &first->attr,
			&(struct sonde_sample){ first->ids.items[0], .time = store->last_time });
		quality->dropped = dropped;
	}
	return store_end_file(store);
}
