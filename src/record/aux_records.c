#include "record/aux_records.h"

#include "kernel/pmu_rules.h"

static const struct trace_source *const sources[] = { &spe_source, &etm_source };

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
