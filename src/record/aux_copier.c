#include "record/aux_copier.h"

#include "kernel/sampler.h"

enum {
	FRAME_SIZE = 16, /* CoreSight's frames can be read only from their start */
};

struct sonde_error *aux_copier_init(struct aux_copier *copier, const struct sonde_sampler *sampler,
				    const struct record_options *options)
{
	*copier = (struct aux_copier){ sampler, !targets_cpus(&options->targets) };
	if (!options->snapshots)
		return NULL;
	copier->snapshot_size = MIN(options->snapshot_size ?: SIZE_MAX, sampler->options.aux_size);
	while (copier->waiting.count < sampler->rings.count)
		TRY_ALLOC(vec_push(&copier->waiting, (piece_list){ 0 }));
	return NULL;
}

void aux_copier_free(struct aux_copier *copier)
{
	vec_each(pieces, &copier->waiting)
		vec_free(pieces);
	vec_free(&copier->waiting);
}

static void put_piece(struct buffer *out, const struct ring *ring, struct auxtrace_record piece)
{
	struct sonde_bytes parts[2];

	ring_aux_parts(ring, piece.offset, piece.size, parts);

	size_t size = parts[0].size + parts[1].size;

	if (!size)
		return;

	size_t start = record_begin(out, RECORD_AUXTRACE, 0);

	piece.size = align8(size);
	put_bytes(out, &piece, offsetof(struct auxtrace_record, cpu) + sizeof piece.cpu);
	record_end(out, start);
	put_bytes(out, parts[0].data, parts[0].size);
	put_bytes(out, parts[1].data, parts[1].size);
	put_repeated(out, 0, piece.size - size);
}

static uint64_t end_of(const struct auxtrace_record *piece)
{
	return piece->offset + piece->size;
}

/* Where a snapshot would start if the area's head were at `head`. */
static uint64_t horizon(const struct aux_copier *copier, uint64_t head)
{
	return head - MIN(head, copier->snapshot_size);
}

static bool remember(const struct aux_copier *copier, piece_list *pieces,
		     struct auxtrace_record piece)
{
	uint64_t oldest = horizon(copier, end_of(&piece));
	size_t gone = partition_point(i, pieces->count, end_of(&pieces->items[i]) <= oldest);

	if (gone > pieces->count / 2)
		vec_remove(pieces, 0, gone);
	return vec_push(pieces, piece);
}

void aux_copy(struct aux_copier *copier, const struct sonde_record *aux, struct buffer *out)
{
	const struct sampler_ring *ring = copier->sampler->draining;
	size_t index = (size_t)(ring - copier->sampler->rings.items);
	struct cursor body = record_body(aux->header);
	uint64_t offset = take_u64(&body), size = take_u64(&body);
	struct auxtrace_record piece = {
		.size = size,
		.offset = ring->ring.overwrites_aux ? offset - size : offset,
		.reference = aux->sample.time,
		.queue = ring->cpu == ANY_CPU ? (uint32_t)index : (uint32_t)ring->cpu,
		.tid = copier->traces_threads ? aux->sample.tid : -1,
		.cpu = ring->cpu,
	};

	if (!ring->ring.overwrites_aux)
		put_piece(out, &ring->ring, piece);
	else if (size)
		out->failed |= !remember(copier, &copier->waiting.items[index], piece);
}

void aux_copy_snapshot(struct aux_copier *copier, struct buffer *out)
{
	for (size_t i = 0; i < copier->waiting.count; i++) {
		const struct ring *ring = &copier->sampler->rings.items[i].ring;
		uint64_t oldest = horizon(copier, ring_aux_head(ring));

		vec_each(piece, &copier->waiting.items[i]) {
			uint64_t end = end_of(piece);

			if (piece->offset < oldest) {
				piece->size = (end - MIN(end, oldest)) / FRAME_SIZE * FRAME_SIZE;
				piece->offset = end - piece->size;
			}
			put_piece(out, ring, *piece);
		}
		copier->waiting.items[i].count = 0;
	}
	copier->snapshots++;
}
