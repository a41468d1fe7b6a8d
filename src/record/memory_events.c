#include "record/memory_events.h"

#include <inttypes.h>

#include "kernel/diagnose.h"
#include "kernel/missing.h"
#include "kernel/names.h"
#include "kernel/sampler.h"

enum {
	USUAL_LATENCY = 30, /* as in perf; it leaves out most hits in the first two caches */
};

static uint64_t least_latency(const struct memory_request *request)
{
	return request->has_latency ? request->least_latency : USUAL_LATENCY;
}

static void put_pebs(const struct pmu *pmu, const struct memory_request *request,
		     struct buffer *list)
{
	if (pmu_cap(pmu, "max_precise") <= 0)
		return;
	if (request->operations & MEMORY_LOADS && names_find(&pmu->aliases, "mem-loads"))
		put_format(list, "%s/mem-loads,ldlat=%" PRIu64 "/P,", pmu->name,
			   least_latency(request));
	if (request->operations & MEMORY_STORES && names_find(&pmu->aliases, "mem-stores"))
		put_format(list, "%s/mem-stores/P,", pmu->name);
}

static void put_ibs(const struct memory_request *request, struct buffer *list)
{
	if (request->least_latency)
		put_format(list, "ibs_op/ldlat=%" PRIu64 "/,", request->least_latency);
	else
		put_text(list, "ibs_op//,");
}

/* Without jitter, a loop whose length divides the period would show one instruction. */
static void put_spe(const struct pmu *pmu, const struct memory_request *request,
		    struct buffer *list)
{
	put_format(list, "%s/jitter=1", pmu->name);
	if (request->operations & MEMORY_STORES)
		put_text(list, ",store_filter=1");
	if (request->operations & MEMORY_LOADS)
		put_format(list, ",load_filter=1,min_latency=%" PRIu64, least_latency(request));
	put_text(list, "/,");
}

static struct sonde_error *put_events(const struct memory_request *request, struct buffer *list)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };

	TRY(pmus_load(&pmus));
	for (const char *name = NULL; names_next(&pmus.names, &name);) {
		CLEANUP(pmu_close) struct pmu pmu;

		TRY(pmu_open(&pmus, name, &pmu));
		if (pmu.is_offline)
			continue;
		if (pmu.is_core)
			put_pebs(&pmu, request, list);
		else if (equal(name, "ibs_op"))
			put_ibs(request, list);
		else if (unit_named(name) == UNIT_SPE)
			put_spe(&pmu, request, list);
	}
	if (!list->size)
		return missing_unit(UNIT_NONE, ENOENT);
	list->size--; /* the last comma */
	return buffer_check(list);
}

/* Opens them as a sampler would, but on one CPU, with no ring, and never enabled. */
static struct sonde_error *try_to_open(const char *list, bool on_cpus)
{
	CLEANUP(event_set_free) struct event_set set = { 0 };
	struct abilities abilities;
	struct cpus online;

	TRY(sonde_events_add(&set.events, list));
	TRY(probe_abilities(&set.events, on_cpus, &abilities));
	if (!abilities.kernel_mode)
		TRY(event_set_limit_to_user_mode(&set));
	events_set_rates(&set.events, 0, 0);
	TRY(rules_find_units(&set.events));
	TRY(rules_apply(&set.events));
	TRY(cpus_online(&online));

	int cpu = cpus_from(&set.events.list.items->cpus, 0);

	return event_set_open(&set, (struct place){ on_cpus ? ALL_TASKS : 0,
						    cpu < 0 ? cpus_from(&online, 0) : cpu });
}

struct sonde_error *memory_events_find(const struct memory_request *request, bool on_cpus,
				       struct buffer *list)
{
	AUTO_BUFFER struct buffer plain = { 0 };

	/* Without the user's latency, a mistake in which must not pass for missing hardware. */
	TRY(put_events(&(struct memory_request){ request->operations }, &plain));
	TRY(try_to_open(buffer_text(&plain), on_cpus));
	return put_events(request, list);
}

static struct sonde_error *add_page_faults(struct sonde_error *cause,
					   struct record_options *options)
{
	AUTO_BUFFER struct buffer reason = { 0 };

	put_on_one_line(&reason, sonde_error_message(cause));
	sonde_error_free(cause);
	options->notify("recording page faults and their addresses, not loads and stores: %s",
			buffer_text(&reason));
	options->weights = false;
	if (!options->frequency && !options->period)
		options->period = 1;
	return sonde_events_add(options->events, "page-faults");
}

struct sonde_error *memory_events_add(const struct memory_request *request,
				      struct record_options *options)
{
	AUTO_BUFFER struct buffer list = { 0 };
	struct sonde_error *error =
		memory_events_find(request, targets_cpus(&options->targets), &list);

	if (error)
		return add_page_faults(error, options);

	bool is_ibs = starts_with(buffer_text(&list), "ibs_op");

	error = sonde_events_add(options->events, buffer_text(&list));
	if (error && is_ibs && sonde_error_code(error) == ENOENT) {
		sonde_error_free(error);
		return error_new(ENOTSUP, "--ldlat: IBS filters by latency only from Zen 5 and "
					  "Linux 6.15 on");
	}
	if (!error && is_ibs && request->operations != MEMORY_BOTH)
		options->notify("IBS cannot choose between loads and stores, so both are recorded");
	return error;
}
