#include "record/aux_records.h"

#include "kernel/pmu_rules.h"

static const struct trace_source *const sources[] = { &spe_source };

/* The kernel rewrites these under a sequence lock. */
static void put_clock(struct buffer *out, const volatile struct perf_event_mmap_page *control)
{
	struct perf_event_mmap_page page;

	do {
		page.lock = __atomic_load_n(&control->lock, __ATOMIC_ACQUIRE);
		page.capabilities = control->capabilities;
		page.time_shift = control->time_shift;
		page.time_mult = control->time_mult;
		page.time_zero = control->time_zero;
		page.time_cycles = control->time_cycles;
		page.time_mask = control->time_mask;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} while (page.lock != control->lock || page.lock % 2);
	if (!page.cap_user_time_zero)
		return;

	size_t start = record_begin(out, RECORD_TIME_CONV, 0);

	put_u64(out, page.time_shift);
	put_u64(out, page.time_mult);
	put_u64(out, page.time_zero);
	put_u64(out, page.time_cycles);
	put_u64(out, page.time_mask);
	put_u8(out, page.cap_user_time_zero);
	put_u8(out, page.cap_user_time_short);
	record_end(out, start);
}

static struct sonde_error *put_info(struct buffer *out, const struct trace_source *source,
				    const struct sonde_sampler *sampler)
{
	size_t start = record_begin(out, RECORD_AUXTRACE_INFO, 0);

	put_u32(out, source->type);
	put_u32(out, 0);
	TRY(source->put_info(out, sampler));
	if (out->size - start > RECORD_MAX_SIZE)
		return error_new(E2BIG, "a recording cannot describe the trace of so many CPUs; "
					"choose some with -C");
	record_end(out, start);
	return NULL;
}

struct sonde_error *aux_put_description(struct buffer *out, const struct sonde_sampler *sampler)
{
	put_clock(out, sampler->rings.items->ring.control);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (events_use(&sampler->set.events, sources[i]->unit))
			TRY(put_info(out, sources[i], sampler));
	return buffer_check(out);
}

void aux_put_piece(struct buffer *out, const struct sonde_record *aux, bool is_of_its_thread)
{
	struct cursor body = record_body(aux->header);
	size_t size = aux->aux[0].size + aux->aux[1].size;
	struct auxtrace_record piece = {
		.size = align8(size),
		.offset = take_u64(&body),
		.reference = aux->sample.time,
		.queue = (uint32_t)aux->sample.cpu,
		.tid = is_of_its_thread ? aux->sample.tid : -1,
		.cpu = aux->sample.cpu,
	};

	if (!size)
		return;

	size_t start = record_begin(out, RECORD_AUXTRACE, 0);

	put_bytes(out, &piece, offsetof(struct auxtrace_record, cpu) + sizeof piece.cpu);
	record_end(out, start);
	put_bytes(out, aux->aux[0].data, aux->aux[0].size);
	put_bytes(out, aux->aux[1].data, aux->aux[1].size);
	put_repeated(out, 0, piece.size - size);
}
