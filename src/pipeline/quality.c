#include "pipeline/quality.h"

#include <inttypes.h>

#include "perfdata/auxtrace.h"

/* The example is found by the Boyer-Moore majority vote, which needs no count for each module. */
static void tally_cut(struct cut_tally *tally, const struct module *module)
{
	tally->count++;
	if (!tally->example_lead)
		tally->example = module;
	tally->example_lead += tally->example == module ? 1 : -1;
}

void quality_set_stacks(struct quality *quality, const struct perf_event_attr *attr)
{
	quality->stack_size = attr->sample_stack_user;
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		quality->stack_mode = STACKS_UNWOUND;
	else if (has_stacks(attr))
		quality->stack_mode = STACKS_FRAME_POINTER;
}

/* Returns whether the sample is only a length of time: a wait, or running that none sampled. */
static bool add_wall_time(struct wall_quality *wall, const struct item *item)
{
	enum wall_state state = wall_state_of(item->event);
	uint64_t period = item->sample.period;

	if (!state)
		return false;
	if (state != WALL_RUNNING &&
	    item->record->misc & (MISC_STACK_AT_SWITCH | MISC_STACK_OF_SLEEPER))
		return true;
	wall->time[state] += period;
	if (item->end.cut)
		wall->cut[state] += period;
	if (wall_is_estimated(item))
		wall->estimated[state] += period;
	if (wall_lacks_stack(item))
		wall->without_stack[state] += period;
	return state != WALL_RUNNING || wall_lacks_stack(item);
}

static void add_sample(struct quality *quality, const struct item *item)
{
	const struct perf_event_attr *attr = &item->event->attr;

	if (attr->type == PERF_TYPE_SOFTWARE && add_wall_time(&quality->wall, item))
		return;
	quality->samples++;
	if (item->event->index == 0) {
		quality->sampled += item->sample.period;
		quality->counts_time = is_clock(attr);
	}
	if (!quality->stack_mode)
		quality_set_stacks(quality, attr);
	if (item->end.cut)
		tally_cut(&quality->cuts[item->end.cut],
			  item->depth > 1 ? item->frames[item->depth - 2].module : NULL);
	if (!item->leaf.function->symbol) {
		quality->unnamed++;
		item->leaf.module->unnamed_samples++;
	}
	for (size_t i = 1; i < item->depth; i++) {
		quality->callers++;
		quality->unnamed_callers += !item->frames[i].function->symbol;
	}
}

static void add_trace_gaps(struct trace_gaps *gaps, uint64_t flags)
{
	gaps->truncated += !!(flags & PERF_AUX_FLAG_TRUNCATED);
	gaps->partial += !!(flags & PERF_AUX_FLAG_PARTIAL);
	gaps->collided += !!(flags & PERF_AUX_FLAG_COLLISION);
}

void trace_gaps_describe(const struct trace_gaps *gaps, struct buffer *out)
{
	const struct {
		uint64_t count;
		const char *what;
	} all[] = {
		{ gaps->truncated, "lost data to a full buffer" },
		{ gaps->partial, "broke off inside a record" },
		{ gaps->collided, "dropped samples that collided" },
		{ gaps->overflows, "overflowed its unit" },
		{ gaps->absent, "is missing from the file" },
		{ gaps->damage, "could not be decoded" },
		{ gaps->without_code, "ran through code that could not be read" },
	};
	const char *before = "the trace ";

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		if (!all[i].count)
			continue;
		put_format(out, "%s%s in %" PRIu64 " place%s", before, all[i].what, all[i].count,
			   all[i].count == 1 ? "" : "s");
		before = ", ";
	}
	if (gaps->why_missing)
		put_format(out, " (%s%s%s)", gaps->image ? gaps->image->path : "",
			   gaps->image ? ": " : "", gaps->why_missing);
}

void quality_add(struct quality *quality, const struct item *item)
{
	switch (item->record->type) {
	case PERF_RECORD_SAMPLE:
		add_sample(quality, item);
		break;
	case PERF_RECORD_LOST:
		quality->dropped += lost_count(item->record);
		break;
	case PERF_RECORD_LOST_SAMPLES: /* perf's own have no time */
		*(item->sample.time ? &quality->dropped_by_pmu : &quality->dropped_in_sum) +=
			lost_count(item->record);
		break;
	case PERF_RECORD_AUX:
		add_trace_gaps(&quality->trace, aux_span_of(item->record).flags);
		break;
	case PERF_RECORD_THROTTLE:
		quality->throttles++;
		break;
	default:
		break;
	}
}

uint64_t quality_lost(const struct quality *quality)
{
	uint64_t dropped = MAX(quality->dropped, quality->dropped_in_sum);

	return dropped - MIN(dropped, quality->dropped_tracking) + quality->dropped_by_pmu;
}

uint64_t quality_cut(const struct quality *quality)
{
	uint64_t count = 0;

	for (size_t cause = 0; cause < CUT_CAUSES; cause++)
		count += quality->cuts[cause].count;
	return count;
}
