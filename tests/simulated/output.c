/* Fills the rings and AUX areas that the caller sees, and wakes it, as the kernel would. */
#include "simulated.h"

static void wake(struct sim_event *writer)
{
	writer->wakeups++;
	each_event(event)
		if (event->ring == writer->ring && event->bell >= 0)
			TEMP_FAILURE_RETRY(write(event->bell, "", 1));
}

static void copy_in(const uint8_t *area, size_t area_size, uint64_t at, const void *bytes,
		    size_t size)
{
	size_t offset = at % area_size, first = MIN(size, area_size - offset);

	memcpy((uint8_t *)area + offset, bytes, first);
	memcpy((uint8_t *)area, (const uint8_t *)bytes + first, size - first);
}

static void append(const struct ring *ring, const void *bytes, size_t size)
{
	uint64_t head = ring->control->data_head;

	copy_in(ring->data, ring->size, head, bytes, size);
	__atomic_store_n(&ring->control->data_head, head + size, __ATOMIC_RELEASE);
}

static bool is_nth_sample(const struct sim_event *event)
{
	uint64_t *count = &event->ring->samples_since_wakeup;

	if (event->attr.watermark || !event->attr.wakeup_events ||
	    ++*count < event->attr.wakeup_events)
		return false;
	*count = 0;
	return true;
}

void output_record(struct sim_event *event, const void *record)
{
	const struct perf_event_header *header = record;
	struct sim_ring *ring = event->ring;
	struct perf_event_mmap_page *control = ring->shown.control;
	uint64_t used = control->data_head - __atomic_load_n(&control->data_tail, __ATOMIC_ACQUIRE);
	AUTO_BUFFER struct buffer loss = { 0 };
	struct sonde_sample trailer;

	if (ring->unreported_loss && sample_decode(&event->attr, header, &trailer))
		lost_encode(&loss, ring->unreported_loss, &event->attr, &trailer);
	if (used + loss.size + header->size >= ring->shown.size) {
		ring->unreported_loss++;
		event->lost++;
		return;
	}
	if (loss.size)
		append(&ring->shown, loss.data, loss.size);
	ring->unreported_loss = 0;
	append(&ring->shown, record, header->size);
	event->samples += header->type == PERF_RECORD_SAMPLE;

	bool is_nth = header->type == PERF_RECORD_SAMPLE && is_nth_sample(event);
	bool passes_mark = control->data_head > ring->next_wakeup;

	ring->next_wakeup += is_nth + (passes_mark ? ring->watermark : 0);
	if (is_nth || passes_mark)
		wake(event);
}

/* The copy of the stack gives way to what the driver has added. */
static void encode(struct buffer *out, const struct sim_event *event, const struct tick *tick)
{
	struct sonde_sample sample = tick->sample;
	size_t most = RECORD_MAX_SIZE - sizeof tick->branches - sizeof tick->raw - KiB(1) / 2 -
		      sample.chain_length * sizeof *sample.chain;

	if (sample.branch_count || event->attr.sample_type & PERF_SAMPLE_RAW) {
		sample.stack_room = MIN(sample.stack_room, most);
		sample.stack.size = MIN(sample.stack.size, most);
	}
	sample_encode(out, tick->misc, &event->attr, &sample);
}

void output_sample(struct sim_event *event, const struct tick *tick)
{
	AUTO_BUFFER struct buffer record = { 0 };

	encode(&record, event, tick);
	output_record(event, record.data);
}

static void release_held(struct sim_event *event)
{
	for (size_t at = 0; at < event->held.size;) {
		const struct perf_event_header *record = (const void *)(event->held.data + at);

		output_record(event, record);
		at += record->size;
	}
	event->held.size = event->held_count = 0;
}

void output_held(struct sim_event *event, const struct tick *tick, size_t capacity)
{
	encode(&event->held, event, tick);
	event->batched++;
	if (++event->held_count == capacity)
		release_held(event);
}

void output_words(struct sim_event *event, uint32_t type, const uint64_t *words, size_t size,
		  const struct sonde_sample *trailer)
{
	AUTO_BUFFER struct buffer record = { 0 };

	record_begin(&record, type, 0);
	put_bytes(&record, words, size);
	trailer_encode(&record, &event->attr, trailer);
	record_end(&record, 0);
	output_record(event, record.data);
}

/* The record comes first, and then the head moves. */
static void commit_trace(struct sim_event *event, const struct sonde_sample *trailer,
			 uint64_t flags)
{
	struct sim_ring *ring = event->ring;
	struct perf_event_mmap_page *control = ring->shown.control;
	uint64_t head = control->aux_head + ring->aux_written;
	bool overwrites = ring->shown.overwrites_aux;
	uint64_t words[] = { overwrites ? head : control->aux_head, ring->aux_written,
			     flags | event->aux_flags | (overwrites ? PERF_AUX_FLAG_OVERWRITE : 0) |
				     (setting("SIMULATED_COLLISIONS") ? PERF_AUX_FLAG_COLLISION
								      : 0) };

	output_words(event, PERF_RECORD_AUX, words, sizeof words, trailer);
	__atomic_store_n(&control->aux_head, head, __ATOMIC_RELEASE);
	ring->aux_written = 0;
	if (flags & PERF_AUX_FLAG_TRUNCATED ||
	    (!overwrites && head / ring->aux_watermark > ring->aux_wakeups))
		wake(event);
	ring->aux_wakeups = head / ring->aux_watermark;
}

void output_trace(struct sim_event *event, const struct tick *tick, const struct buffer *bytes)
{
	struct sim_ring *ring = event->ring;
	const struct ring *shown = &ring->shown;
	const struct sonde_sample *sample = &tick->sample;
	uint64_t at = shown->control->aux_head + ring->aux_written;
	uint64_t task = (uint32_t)sample->pid | (uint64_t)sample->tid << 32;

	if (!shown->aux || event->is_stopped)
		return;
	if (!event->last.tid) {
		output_words(event, PERF_RECORD_ITRACE_START, &task, sizeof task, sample);
		event->last = *sample;
	}
	if (!shown->overwrites_aux && at + bytes->size - ring_aux_tail(shown) > shown->aux_size) {
		event->is_stopped = true;
		event->truncations++;
		commit_trace(event, sample, PERF_AUX_FLAG_TRUNCATED);
		return;
	}
	copy_in(shown->aux, shown->aux_size, at, bytes->data, bytes->size);
	ring->aux_written += bytes->size;
	event->traced++;
	if ((at + bytes->size) / ring->aux_watermark > ring->aux_wakeups)
		commit_trace(event, sample, 0);
}

void output_flush(struct sim_event *event)
{
	if (event->ring)
		release_held(event);
	if (event->ring && event->ring->aux_written && event->last.tid &&
	    event->pmu->driver->has_aux)
		commit_trace(event, &event->last, 0);
	event->last = (struct sonde_sample){ 0 };
}
