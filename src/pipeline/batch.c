#include "pipeline/batch.h"

#include "abi/growth.h"
#include "pipeline/pipeline.h"

enum {
	BATCH_ITEMS = 2048,
	BATCH_FRAMES = 1 << 15, /* they should stay in a cache until they are delivered */
	STACK_BYTES_PER_FRAME = 256,
	PART_ITEMS = 64,
};

void batch_count_sample(struct batch *batch, const struct sonde_sample *sample)
{
	batch->stack_copies += sample->stack.size != 0;
	batch->likely_frames += sample->stack.size / STACK_BYTES_PER_FRAME + sample->chain_length +
				2 * sample->branch_count;
}

struct sonde_error *batch_keep_branches(struct batch *batch, struct sonde_sample *sample)
{
	/* They must not move. A branch counts as two frames, so a full batch has room to spare. */
	TRY_ALLOC(batch->branches.capacity || vec_reserve(&batch->branches, BATCH_FRAMES));
	sample->branch_count = MIN(sample->branch_count, BATCH_FRAMES / 2);
	sample->branches = memcpy(batch->branches.items + batch->branches.count, sample->branches,
				  sample->branch_count * sizeof *sample->branches);
	batch->branches.count += sample->branch_count;
	return NULL;
}

struct sonde_error *batch_keep_chain(struct batch *batch, struct sonde_sample *sample)
{
	TRY_ALLOC(batch->chains.capacity || vec_reserve(&batch->chains, (size_t)2 * BATCH_FRAMES));
	sample->chain_length = MIN(sample->chain_length, BATCH_FRAMES);

	const void *chain = sample->chain; /* which is not aligned if it lies in raw data */

	sample->chain = memcpy(batch->chains.items + batch->chains.count, chain,
			       sample->chain_length * sizeof *sample->chain);
	batch->chains.count += sample->chain_length;
	return NULL;
}

bool batch_is_full(const struct batch *batch)
{
	return batch->all.count >= BATCH_ITEMS || batch->likely_frames >= BATCH_FRAMES;
}

void batch_clear(struct batch *batch)
{
	vec_each(pending, &batch->all) {
		space_release(pending->spaces.user);
		space_release(pending->spaces.kernel);
	}
	for (size_t i = 0; i < MAX_THREADS; i++)
		batch->frames[i].count = 0;
	batch->all.count = batch->branches.count = batch->chains.count = 0;
	batch->framed = batch->stack_copies = batch->likely_frames = 0;
}

void batch_free(struct batch *batch)
{
	batch_clear(batch);
	vec_free(&batch->all);
	vec_free(&batch->branches);
	vec_free(&batch->chains);
	for (size_t i = 0; i < MAX_THREADS; i++)
		vec_free(&batch->frames[i]);
}

size_t batch_parts(const struct batch *batch)
{
	return howmany(batch->all.count - batch->framed, PART_ITEMS);
}

/* What lies at an address of JIT code depends on the time. A file may hold such code too. */
static bool find_site(const struct sites *sites, struct frame *frame, bool has_jit)
{
	if (frame->site && !has_jit) /* it is a copy of the last sample's frame */
		return true;
	frame->site = NULL;
	if (frame->module->kind == MODULE_ANONYMOUS)
		return false;

	struct site *site = sites_find(sites, frame->module, frame->offset, frame->is_return);

	if (!site || (has_jit && !site->function->symbol))
		return false;
	frame->site = site;
	frame->function = site->function;
	return true;
}

static struct sonde_error *frame_sample(struct pipeline *pipeline, struct pending *pending,
					size_t thread)
{
	struct framer *framer = &pipeline->framers[thread];
	frame_list *frames = framer->frames;
	size_t first = frames->count;

	TRY(framer_add(framer, pending->spaces, &pending->item));
	pending->thread = (uint32_t)thread;
	pending->first_frame = (uint32_t)first;
	pending->frame_count = (uint32_t)(frames->count - first);
	if (pipeline->machine.is_live)
		return NULL;

	bool has_sites = find_site(&pipeline->sites, &pending->item.leaf, pending->has_jit);

	if (!(framer->wants & WANT_STACKS)) /* so its stack is its leaf */
		frames->items[first++] = pending->item.leaf;
	for (size_t i = first; i < frames->count; i++)
		has_sites &= find_site(&pipeline->sites, &frames->items[i], pending->has_jit);
	pending->lacks_sites = !has_sites;
	return NULL;
}

struct sonde_error *batch_frame(struct pipeline *pipeline, struct batch *batch, size_t part,
				size_t thread)
{
	struct pending *all = batch->all.items;
	size_t first = batch->framed + part * PART_ITEMS;
	size_t end = MIN(first + PART_ITEMS, batch->all.count);

	for (size_t i = first; i < end; i++) {
		if (i + 1 < end && all[i + 1].item.sample.stack.size)
			framer_prefetch(&pipeline->framers[thread], &all[i + 1].item);
		if (is_sample(&all[i].item))
			TRY(frame_sample(pipeline, &all[i], thread));
	}
	return NULL;
}

typedef struct sonde_error *frame_step(struct pipeline *pipeline, const struct item *item,
				       struct frame *frame);

static inline struct sonde_error *for_each_frame(struct pipeline *pipeline, struct pending *pending,
						 frame_step *step)
{
	struct item *item = &pending->item;

	TRY(step(pipeline, item, &item->leaf));
	for (size_t i = 0; i < pending->frame_count; i++)
		TRY(step(pipeline, item, &item->frames[i]));
	return NULL;
}

/* Only once all are found, as a list moves while it grows. */
static void give_frames(const struct pipeline *pipeline, struct batch *batch,
			struct pending *pending)
{
	item_set_frames(&pending->item, batch->frames[pending->thread].items + pending->first_frame,
			pipeline->wants);
}

static struct sonde_error *add_site(struct pipeline *pipeline, const struct item *item,
				    struct frame *frame)
{
	if (frame->site)
		return NULL;
	TRY(jit_locate(&pipeline->jit, item, frame));
	return sites_get(&pipeline->sites, frame->module, frame->offset, frame->is_return,
			 &frame->site);
}

static struct sonde_error *take_function(struct pipeline *pipeline, const struct item *item,
					 struct frame *frame)
{
	(void)pipeline, (void)item;
	frame->function = frame->site->function;
	return NULL;
}

static struct sonde_error *describe_from(struct pipeline *pipeline, size_t first)
{
	struct site **new = pipeline->sites.all.items + first;
	size_t count = pipeline->sites.all.count - first;

	TRY(describe_sites(&pipeline->describer, pipeline->wants, new, count));
	for (size_t i = 0; i < count && pipeline->wants & WANT_LINES; i++)
		jit_add_line(&pipeline->jit, new[i]);
	for (size_t i = 0; i < count; i++)
		new[i]->is_in_other_code =
			!filter_takes_code(&pipeline->filter, new[i]->module, new[i]->function);
	return NULL;
}

struct sonde_error *batch_describe(struct pipeline *pipeline, struct batch *batch)
{
	size_t known = pipeline->sites.all.count;

	vec_each(pending, &batch->all)
		if (pending->lacks_sites) {
			give_frames(pipeline, batch, pending);
			TRY(for_each_frame(pipeline, pending, add_site));
		}
	return pipeline->sites.all.count > known ? describe_from(pipeline, known) : NULL;
}

static struct sonde_error *emit_for_each_counter(struct pipeline *pipeline, struct pending *pending)
{
	struct item *item = &pending->item;
	const struct perf_event_attr *attr = &item->event->attr;
	struct growth growth;

	for (size_t i = 0; i < counters_count(attr->read_format, item->sample.counters); i++) {
		TRY(counter_growth(&pipeline->last_counts, pipeline->catalog, attr, &item->sample,
				   i, &growth));
		item->event = growth.event;
		item->sample.period = growth.amount;
		if (item->event && !pending->only_counts)
			TRY(pipeline->sink(pipeline->sink_context, item));
	}
	return NULL;
}

struct sonde_error *batch_deliver(struct pipeline *pipeline, struct batch *batch)
{
	vec_each(pending, &batch->all) {
		struct item *item = &pending->item;

		if (pending->lacks_sites)
			TRY(for_each_frame(pipeline, pending, take_function));
		if (is_sample(item)) {
			give_frames(pipeline, batch, pending);
			item->is_in_other_code =
				is_other_leaf(&pipeline->filter, &item->leaf, item->sample.pid);
		}
		if (!pending->only_counts)
			quality_add(&pipeline->quality, item);
		if (reads_counters(&item->event->attr, &item->sample))
			TRY(emit_for_each_counter(pipeline, pending));
		else
			TRY(pipeline->sink(pipeline->sink_context, item));
	}
	return NULL;
}

static struct sonde_error *name_frame(struct pipeline *pipeline, const struct item *item,
				      struct frame *frame)
{
	(void)item;
	return namer_find_frame(&pipeline->namer, frame->module, frame->offset, frame->is_return,
				&frame->function);
}

struct sonde_error *batch_name(struct pipeline *pipeline, struct batch *batch)
{
	vec_each(pending, &batch->all) {
		struct item *item = &pending->item;

		if (is_sample(item)) {
			give_frames(pipeline, batch, pending);
			TRY(for_each_frame(pipeline, pending, name_frame));
			forgive_start_code(item);
		}
		quality_add(&pipeline->quality, item);
		TRY(pipeline->sink(pipeline->sink_context, item));
	}
	return NULL;
}
