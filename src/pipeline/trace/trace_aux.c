#include "pipeline/trace/trace_aux.h"

#include <sys/mman.h>

#include "base/file.h"

void aux_free(struct aux *aux)
{
	table_each(slot, &aux->buffers) {
		struct aux_buffer *buffer = slot->pointer;

		if (buffer)
			vec_free(&buffer->pieces);
		free(buffer);
	}
	table_free(&aux->buffers);
	table_free(&aux->starts);
	vec_free(&aux->fragments);
	if (aux->spilled)
		munmap(aux->spilled, aux->spill_size);
	if (aux->has_spill)
		close_descriptor(&aux->spill);
}

static uint64_t owner_key(int32_t cpu, int32_t tid)
{
	return cpu >= 0 ? (uint64_t)cpu : BIT(32) | (uint32_t)tid;
}

static struct sonde_error *spill_failed(void)
{
	return error_errno("cannot keep the pipe's trace in %s", temporary_folder());
}

static struct sonde_error *spill(struct aux *aux, struct aux_piece *piece, size_t size)
{
	if (!aux->has_spill)
		aux->spill = open_unnamed_file();
	aux->has_spill = true;
	if (aux->spill < 0 || !file_write(aux->spill, TAKE(piece->bytes), size))
		return spill_failed();
	piece->spill_offset = aux->spill_size;
	aux->spill_size += size;
	return NULL;
}

struct sonde_error *aux_add_piece(struct aux *aux, struct auxtrace_record record,
				  struct cursor bytes, bool lasts, uint64_t moment)
{
	size_t size = MIN(cursor_left(&bytes), UINT64_MAX - record.offset);
	struct aux_piece piece = { record.offset, record.offset + size, bytes.pos,
				   .moment = moment };

	if (!size)
		return NULL;

	struct table_slot *slot = table_insert(&aux->buffers, owner_key(record.cpu, record.tid));

	TRY_ALLOC(slot &&
		  (slot->pointer || (slot->pointer = calloc(1, sizeof(struct aux_buffer)))));

	struct aux_buffer *buffer = slot->pointer;

	*buffer = (struct aux_buffer){ record.queue, record.cpu, record.tid, buffer->pieces };
	if (!lasts)
		TRY(spill(aux, &piece, size));
	TRY_ALLOC(vec_push(&buffer->pieces, piece));
	return NULL;
}

struct sonde_error *aux_follow(struct aux *aux, const struct perf_event_header *record,
			       const struct sonde_sample *trailer, uint64_t moment)
{
	uint64_t key = owner_key(trailer->cpu, trailer->tid);
	const struct table_slot *before = table_find(&aux->starts, key);
	uint64_t first_moment = before ? before->number : moment;
	struct table_slot *slot = table_insert(&aux->starts, key);

	TRY_ALLOC(slot);
	slot->number = moment;
	if (record->type != PERF_RECORD_AUX)
		return NULL;

	struct aux_span span = aux_span_of(record);
	struct fragment fragment = {
		.start = span.start,
		.end = span.end,
		.flags = span.flags,
		.first_moment = first_moment,
		.last_moment = moment,
		.time = trailer->time,
		.cpu = trailer->cpu,
		.pid = trailer->pid,
		.tid = trailer->tid,
	};

	TRY_ALLOC(span.start == span.end || vec_push(&aux->fragments, fragment));
	return NULL;
}

static int compare_pieces(const void *left, const void *right)
{
	const struct aux_piece *a = left, *b = right;

	return compare_u64(a->start, b->start) ?: compare_u64(a->end, b->end) ?: compare_u64(a->moment, b->moment);
}

/* They overlap by their padding, and where one snapshot repeats another. The later one wins. */
static void arrange_pieces(const struct aux *aux, struct aux_buffer *buffer)
{
	struct aux_piece *pieces = buffer->pieces.items;
	size_t count = 0;

	vec_sort(&buffer->pieces, compare_pieces);
	vec_each(piece, &buffer->pieces) {
		struct aux_piece *last = count ? &pieces[count - 1] : NULL;

		piece->bytes = piece->bytes ?: aux->spilled + piece->spill_offset;
		if (last && piece->end < last->end)
			continue;
		if (last)
			last->end = MIN(last->end, piece->start);
		count -= last && last->start == last->end;
		pieces[count++] = *piece;
	}
	buffer->pieces.count = count;
}

/* Keeps the last unbroken run of it that the file has. */
static bool clip(struct fragment *fragment, const struct aux_buffer *buffer)
{
	const struct aux_piece *pieces = buffer->pieces.items;
	size_t count = partition_point(i, buffer->pieces.count, pieces[i].start < fragment->end);

	if (!count || pieces[count - 1].end <= fragment->start)
		return false;

	const struct aux_piece *last = &pieces[count - 1], *first = last;

	while (first > pieces && first->start > fragment->start && first[-1].end == first->start)
		first--;
	fragment->lacks_start = first->start > fragment->start;
	fragment->lacks_end = last->end < fragment->end;
	fragment->start = MAX(fragment->start, first->start);
	fragment->end = MIN(fragment->end, last->end);
	return true;
}

static struct aux_buffer *buffer_of(const struct aux *aux, const struct fragment *fragment)
{
	struct aux_buffer *buffer =
		table_pointer(&aux->buffers, owner_key(fragment->cpu, fragment->tid))
			?: table_pointer(&aux->buffers, owner_key(-1, fragment->tid));

	if (!buffer && fragment->cpu < 0 && aux->buffers.count == 1)
		table_each(slot, &aux->buffers)
			buffer = slot->pointer;
	return buffer;
}

/* For a buffer that has no AUX records. */
static struct sonde_error *add_pieces_as_fragments(struct aux *aux, const struct aux_buffer *buffer)
{
	vec_each(piece, &buffer->pieces)
		TRY_ALLOC(vec_push(&aux->fragments,
				   (struct fragment){ buffer, piece->start, piece->end,
						      .first_moment = piece->moment,
						      .last_moment = piece->moment,
						      .cpu = buffer->cpu, .pid = -1,
						      .tid = buffer->tid }));
	return NULL;
}

static struct sonde_error *map_spill(struct aux *aux)
{
	void *bytes = mmap(NULL, aux->spill_size, PROT_READ, MAP_PRIVATE, aux->spill, 0);

	if (bytes == MAP_FAILED)
		return spill_failed();
	aux->spilled = bytes;
	return NULL;
}

struct sonde_error *aux_finish(struct aux *aux)
{
	if (aux->has_spill)
		TRY(map_spill(aux));
	table_each(slot, &aux->buffers)
		arrange_pieces(aux, slot->pointer);
	vec_each(fragment, &aux->fragments) {
		struct aux_buffer *buffer = buffer_of(aux, fragment);

		if (buffer && clip(fragment, buffer)) {
			fragment->buffer = buffer;
			buffer->has_fragments = true;
		}
	}
	table_each(slot, &aux->buffers)
		if (!((struct aux_buffer *)slot->pointer)->has_fragments)
			TRY(add_pieces_as_fragments(aux, slot->pointer));
	return NULL;
}

size_t fragment_read(const struct fragment *fragment, uint64_t start, uint8_t *out, size_t size)
{
	if (!fragment->buffer || start >= fragment->end)
		return 0;

	const struct aux_piece *pieces = fragment->buffer->pieces.items;
	const struct aux_piece *piece =
		&pieces[partition_point(i, fragment->buffer->pieces.count, pieces[i].end <= start)];

	size = MIN(size, fragment->end - start);
	for (size_t done = 0, part; done < size; done += part, piece++) {
		part = MIN(size - done, piece->end - (start + done));
		memcpy(out + done, piece->bytes + (start + done - piece->start), part);
	}
	return size;
}

void aux_drop_pages(const struct aux *aux)
{
	if (aux->spilled)
		madvise(aux->spilled, aux->spill_size, MADV_DONTNEED);
}
