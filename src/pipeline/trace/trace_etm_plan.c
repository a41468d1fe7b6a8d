/* Finds whose trace each fragment holds. CPUs that share a sink turn up in each other's buffers. */
#include "coresight/deframe.h"
#include "pipeline/trace/trace_etm.h"

enum {
	BLOCK_SIZE = KiB(4),
	SCANNED_PER_DROP = MiB(1),
};

struct plan {
	struct coresight *coresight;
	struct table streams; /* by buffer and CPU */
	uint64_t rank, scanned;
};

static struct sonde_error *get_stream(struct plan *plan, const struct fragment *fragment,
				      const struct etm_cpu *cpu, struct etm_stream **stream)
{
	struct coresight *coresight = plan->coresight;
	const struct aux_buffer *buffer = fragment->buffer;
	uint64_t thread = buffer && buffer->cpu < 0 ? (uint64_t)(uint32_t)buffer->tid + 1 : 0;
	struct table_slot *slot = table_insert(
		&plan->streams, thread << 24 | (uint64_t)(cpu - coresight->info.cpus.items));

	TRY_ALLOC(slot);
	if ((*stream = slot->pointer))
		return NULL;
	TRY_ALLOC(vec_reserve(&coresight->streams, 1) && (*stream = malloc(sizeof **stream)));
	**stream = (struct etm_stream){
		{ etm_stream_fill },
		coresight,
		cpu,
		(uint32_t)coresight->streams.count,
		.view = { &coresight->history, &coresight->trace->pipeline->machine,
			  &coresight->images },
	};
	slot->pointer = coresight->streams.items[coresight->streams.count++] = *stream;
	return NULL;
}

static struct sonde_error *add_stretch(struct plan *plan, const struct fragment *fragment,
				       const struct etm_cpu *cpu)
{
	struct etm_stream *stream;

	TRY(get_stream(plan, fragment, cpu, &stream));
	TRY_ALLOC(vec_push(&stream->stretches, (struct stretch){ fragment, plan->rank++ }));
	return NULL;
}

static void find_ids(struct plan *plan, const struct fragment *fragment, bool seen[TRACE_IDS])
{
	uint8_t block[BLOCK_SIZE];
	size_t size;

	for (uint64_t at = fragment->start;
	     (size = fragment_read(fragment, at, block, sizeof block)); at += size) {
		for (size_t i = 0; i + FRAME_SIZE <= size; i += FRAME_SIZE)
			frame_note_ids(block + i, seen);
		if ((plan->scanned += size) < SCANNED_PER_DROP)
			continue;
		plan->scanned = 0;
		reader_drop_pages(plan->coresight->trace->reader);
		aux_drop_pages(&plan->coresight->aux);
	}
}

static struct sonde_error *add_framed(struct plan *plan, struct fragment *fragment,
				      const struct etm_cpu *own)
{
	bool seen[TRACE_IDS] = { 0 };
	uint64_t rank = plan->rank;

	if (fragment->lacks_start && !fragment->lacks_end)
		fragment->start += (fragment->end - fragment->start) % FRAME_SIZE;
	find_ids(plan, fragment, seen);
	for (size_t id = 0; id < TRACE_IDS; id++) {
		const struct etm_cpu *cpu =
			seen[id] ? etm_cpu_by_id(&plan->coresight->info, (uint8_t)id, own) : NULL;

		if (cpu)
			TRY(add_stretch(plan, fragment, cpu));
	}
	/* Less may be only the padding of a sink that was flushed. */
	plan->coresight->gaps.damage +=
		plan->rank == rank && fragment->end - fragment->start >= BLOCK_SIZE;
	return NULL;
}

static struct sonde_error *add_fragment(struct plan *plan, struct fragment *fragment)
{
	const struct etm_info *info = &plan->coresight->info;
	const struct etm_cpu *own = etm_cpu_by_number(info, fragment->cpu);
	bool is_whole = fragment->buffer && !fragment->lacks_start && !fragment->lacks_end;
	bool is_overwritten = fragment->flags & PERF_AUX_FLAG_OVERWRITE;

	plan->coresight->gaps.absent += !is_whole && !is_overwritten;
	if (!fragment->buffer && is_overwritten)
		return NULL;
	if (fragment->buffer && aux_is_framed(fragment->flags))
		return add_framed(plan, fragment, own);
	return add_stretch(plan, fragment, own ?: info->cpus.items);
}

static int compare_by_moment(const void *left, const void *right)
{
	const struct fragment *a = left, *b = right;

	return compare_u64(a->last_moment, b->last_moment) ?: compare_u64((uint32_t)a->cpu, (uint32_t)b->cpu) ?: compare_u64(a->start, b->start);
}

/* As perf has them. */
static int compare_by_buffer(const void *left, const void *right)
{
	const struct fragment *a = left, *b = right;

	return compare_u64(a->buffer ? a->buffer->number : (uint32_t)a->cpu,
			   b->buffer ? b->buffer->number : (uint32_t)b->cpu)
		       ?: compare_by_moment(a, b);
}

struct sonde_error *coresight_plan(struct coresight *coresight)
{
	struct plan plan = { coresight };
	struct sonde_error *error = NULL;

	vec_sort(&coresight->aux.fragments,
		 coresight->has_timestamps ? compare_by_moment : compare_by_buffer);
	vec_each(fragment, &coresight->aux.fragments)
		error = error ?: add_fragment(&plan, fragment);
	table_free(&plan.streams);
	return error;
}
