#include "analysis/tally.h"

#include <math.h>

#include "abi/sample.h"
#include "kernel/cgroup.h"

#define HARDWARE(name) PERF_COUNT_HW_##name
#define LOADS(cache, result) \
	(PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_##result << 16)
#define LOAD_MISSES(cache) PERF_TYPE_HW_CACHE, LOADS(cache, MISS), LOADS(cache, ACCESS)

/* Events that are shown as a share of another of their type. */
static const struct share {
	uint32_t type, part, whole;
	enum ratio_kind kind;
	const char *unit;
} shares[] = {
	{ PERF_TYPE_HARDWARE, HARDWARE(INSTRUCTIONS), HARDWARE(CPU_CYCLES), RATIO_PER_CYCLE,
	  "insn per cycle" },
	{ PERF_TYPE_HARDWARE, HARDWARE(STALLED_CYCLES_FRONTEND), HARDWARE(CPU_CYCLES),
	  RATIO_PERCENT, "frontend cycles idle" },
	{ PERF_TYPE_HARDWARE, HARDWARE(STALLED_CYCLES_BACKEND), HARDWARE(CPU_CYCLES), RATIO_PERCENT,
	  "backend cycles idle" },
	{ PERF_TYPE_HARDWARE, HARDWARE(BRANCH_MISSES), HARDWARE(BRANCH_INSTRUCTIONS), RATIO_PERCENT,
	  "of all branches" },
	{ PERF_TYPE_HARDWARE, HARDWARE(CACHE_MISSES), HARDWARE(CACHE_REFERENCES), RATIO_PERCENT,
	  "of all cache refs" },
	{ LOAD_MISSES(L1D), RATIO_PERCENT, "of all L1-dcache accesses" },
	{ LOAD_MISSES(L1I), RATIO_PERCENT, "of all L1-icache accesses" },
	{ LOAD_MISSES(LL), RATIO_PERCENT, "of all LL-cache accesses" },
	{ LOAD_MISSES(DTLB), RATIO_PERCENT, "of all dTLB cache accesses" },
	{ LOAD_MISSES(ITLB), RATIO_PERCENT, "of all iTLB cache accesses" },
};

void series_add(struct series *series, double value)
{
	double deviation = value - series->mean;

	series->mean += deviation / (double)++series->count;
	series->squared_deviations += deviation * (value - series->mean);
}

double series_error(const struct series *series)
{
	double count = (double)series->count;

	return count > 1 ? sqrt(series->squared_deviations / (count - 1) / count) : 0;
}

double series_error_percent(const struct series *series)
{
	return series->mean > 0 ? 100 * series_error(series) / series->mean : 0;
}

static struct sonde_error *add_rows(struct tally *tally, const struct sonde_events *events)
{
	for (size_t i = tally->rows.count; i < sonde_events_count(events); i++) {
		struct tally_row row = { .attr = *sonde_events_attr(events, i) };

		TRY_ALLOC(vec_reserve(&tally->rows, 1));
		TRY_ALLOC(row.name = strdup(sonde_events_name(events, i)));
		tally->rows.items[tally->rows.count++] = row;
		if (events_have_cgroups(events))
			TRY_ALLOC(tally->rows.items[i].cgroup =
					  strdup(events->list.items[i].cgroup ?: ""));
	}
	return NULL;
}

struct sonde_error *tally_add(struct tally *tally, const struct lap *lap)
{
	TRY(add_rows(tally, sonde_counter_events(lap->counter)));
	for (size_t i = 0; i < tally->rows.count; i++) {
		struct tally_row *row = &tally->rows.items[i];
		struct sonde_count count = { sizeof count };

		sonde_counter_get(lap->counter, i, &count);
		row->is_supported |= count.state != SONDE_NOT_SUPPORTED;
		row->time_enabled += count.time_enabled;
		row->time_running += count.time_running;
		/* Where nothing ran the count is 0, but without a turn on the PMU it is unknown. */
		if (count.time_running || !count.time_enabled)
			series_add(&row->value, (double)count.scaled);
	}
	series_add(&tally->elapsed, (double)lap->length);
	tally->end = lap->end;
	tally->user_time = lap->user_time;
	tally->system_time = lap->system_time;
	return NULL;
}

void tally_clear(struct tally *tally)
{
	vec_each(row, &tally->rows) {
		free(row->name);
		free(row->cgroup);
	}
	vec_free(&tally->rows);
	*tally = (struct tally){ 0 };
}

/* On a hybrid CPU the upper half of config names the PMU. */
static bool is_event(const struct perf_event_attr *attr, uint32_t type, uint32_t config)
{
	return attr->type == type && (uint32_t)attr->config == config;
}

static bool have_same_cgroup(const struct tally_row *a, const struct tally_row *b)
{
	return equal(a->cgroup ?: "", b->cgroup ?: "");
}

static bool have_same_scope(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return a->config >> 32 == b->config >> 32 && a->exclude_user == b->exclude_user &&
	       a->exclude_kernel == b->exclude_kernel && a->exclude_hv == b->exclude_hv &&
	       a->exclude_host == b->exclude_host && a->exclude_guest == b->exclude_guest &&
	       a->exclude_idle == b->exclude_idle;
}

static struct ratio share_of(const struct tally *tally, const struct tally_row *part,
			     const struct share *share)
{
	double factor = share->kind == RATIO_PERCENT ? 100 : 1;

	vec_each(row, &tally->rows)
		if (is_event(&row->attr, share->type, share->whole) &&
		    have_same_scope(&row->attr, &part->attr) && have_same_cgroup(row, part) &&
		    row->value.mean > 0)
			return (struct ratio){ share->kind,
					       factor * part->value.mean / row->value.mean,
					       share->unit };
	return (struct ratio){ RATIO_NONE };
}

static struct ratio rate_of(const struct tally_row *row, double cpu_time)
{
	static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };
	double rate = row->value.mean / cpu_time;
	size_t unit = 0;

	if (is_event(&row->attr, PERF_TYPE_HARDWARE, HARDWARE(CPU_CYCLES)))
		return (struct ratio){ RATIO_RATE, rate, "GHz" };
	for (rate *= NS_PER_S; rate > 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
		rate /= 1000;
	return (struct ratio){ RATIO_RATE, rate, units[unit] };
}

struct ratio tally_ratio(const struct tally *tally, const struct tally_row *row)
{
	if (!row->time_running)
		return (struct ratio){ RATIO_NONE };
	if (is_clock(&row->attr))
		return (struct ratio){ RATIO_RATE, row->value.mean / MAX(tally->elapsed.mean, 1),
				       "CPUs utilized" };
	for (const struct share *share = shares; share < shares + ARRAY_SIZE(shares); share++)
		if (is_event(&row->attr, share->type, share->part))
			return share_of(tally, row, share);
	vec_each(clock, &tally->rows)
		if (is_clock(&clock->attr) && have_same_cgroup(clock, row) && clock->value.mean > 0)
			return rate_of(row, clock->value.mean);
	return (struct ratio){ RATIO_NONE };
}
