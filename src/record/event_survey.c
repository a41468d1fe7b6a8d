#include "record/event_survey.h"

#include <stdio.h>

#include "abi/event_name.h"
#include "base/file.h"
#include "kernel/diagnose.h"
#include "kernel/event_set.h"
#include "kernel/names.h"
#include "kernel/pmu.h"
#include "kernel/probe.h"
#include "kernel/syscalls.h"
#include "kernel/tracefs.h"
#include "record/event_resolver.h"
#include "record/pfm_events.h"

static const char *const hardware_descriptions[] = {
	[PERF_COUNT_HW_CPU_CYCLES] = "core clock cycles, at the frequency of the moment",
	[PERF_COUNT_HW_INSTRUCTIONS] = "retired instructions",
	[PERF_COUNT_HW_CACHE_REFERENCES] = "accesses to a cache, usually the last level",
	[PERF_COUNT_HW_CACHE_MISSES] = "misses in a cache, usually the last level",
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = "retired branches",
	[PERF_COUNT_HW_BRANCH_MISSES] = "mispredicted branches",
	[PERF_COUNT_HW_BUS_CYCLES] = "cycles of the bus clock",
	[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "cycles spent waiting for instructions",
	[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "cycles spent waiting for data or execution units",
	[PERF_COUNT_HW_REF_CPU_CYCLES] = "cycles at a constant frequency",
};

static const char *const software_descriptions[] = {
	[PERF_COUNT_SW_CPU_CLOCK] = "nanoseconds, by the CPU's timer",
	[PERF_COUNT_SW_TASK_CLOCK] = "nanoseconds for which the task ran",
	[PERF_COUNT_SW_PAGE_FAULTS] = "all page faults",
	[PERF_COUNT_SW_CONTEXT_SWITCHES] = "switches from one task to another",
	[PERF_COUNT_SW_CPU_MIGRATIONS] = "moves of a task to another CPU",
	[PERF_COUNT_SW_PAGE_FAULTS_MIN] = "page faults that needed no I/O",
	[PERF_COUNT_SW_PAGE_FAULTS_MAJ] = "page faults that waited for I/O",
	[PERF_COUNT_SW_ALIGNMENT_FAULTS] = "unaligned accesses that the kernel fixed up",
	[PERF_COUNT_SW_EMULATION_FAULTS] = "instructions that the kernel emulated",
	[PERF_COUNT_SW_DUMMY] = "nothing; it carries records other than samples",
	[PERF_COUNT_SW_BPF_OUTPUT] = "what BPF programs write to it",
	[PERF_COUNT_SW_CGROUP_SWITCHES] = "switches to a task of another cgroup",
};

/* Explaining a refusal reads much of sysfs, and only the first is shown. */
static struct sonde_error *try_attr(const struct survey *survey, const struct perf_event_attr *attr,
				    struct place place)
{
	int fd = sys_event_open(attr, place.task, place.cpu, -1, 0);

	if (fd >= 0) {
		sys_event_close(fd);
		return NULL;
	}
	return survey->refusal ? error_errno("it does not open")
			       : diagnose_open(attr, place.task, place.cpu, errno);
}

/* Closing a tracepoint waits for an RCU grace period. To count one takes no more than this does. */
static bool may_count_tracepoints(void)
{
	struct perf_event_attr attr = dummy_attr();

	attr.exclude_kernel = attr.exclude_hv = 0;

	int fd = sys_event_open(&attr, 0, ANY_CPU, -1, 0);

	sys_event_close(fd);
	return fd >= 0;
}

/* It is never enabled. It is tried on this thread, in user mode, and last on its PMU's CPU. */
static struct sonde_error *try_event(const struct survey *survey, const struct event *event)
{
	struct place self = { 0, ANY_CPU }, cpu = { ALL_TASKS, cpus_from(&event->cpus, 0) };
	struct perf_event_attr attr = event->attr;

	attr.disabled = 1;

	struct perf_event_attr user_mode = attr;
	struct sonde_error *error = try_attr(survey, &attr, self);

	user_mode.exclude_kernel = user_mode.exclude_hv = 1;
	if (error && sonde_error_code(error) == EACCES && !event_needs_kernel(event)) {
		struct sonde_error *limited = try_attr(survey, &user_mode, self);

		if (!limited)
			sonde_error_free(TAKE(error));
		else if (sonde_error_code(limited) == ENOENT) /* privileges would not help */
			return error_first(limited, error);
		sonde_error_free(limited);
	}
	if (!error || cpu.cpu < 0)
		return error;
	sonde_error_free(error);
	return try_attr(survey, &attr, cpu);
}

static void free_events(struct sonde_events **events)
{
	sonde_events_free(*events);
}

static struct sonde_error *try_offer(const struct survey *survey, const struct offer *offer)
{
	CLEANUP(free_events) struct sonde_events *events = NULL;

	TRY(events_new_with_resolvers(&events));
	TRY(sonde_events_add(events, offer->name));
	if (offer->kind == KIND_TRACEPOINT && may_count_tracepoints())
		return NULL;
	vec_each(event, &events->list)
		TRY(try_event(survey, event));
	return NULL;
}

static void consider(struct survey *survey, const struct offer *offer)
{
	survey->known++;
	if (!survey->wants(survey->context, offer))
		return;

	/* There are thousands of tracepoints, and the first stands for all. */
	bool is_decided = offer->kind == KIND_TRACEPOINT && (survey->opened || survey->refusal);
	struct sonde_error *error = is_decided ? NULL : try_offer(survey, offer);

	survey->refusal = error_first(survey->refusal, error);
	if (is_decided ? !survey->opened : error != NULL)
		return;
	survey->opened++;
	survey->take(survey->context, offer);
}

static const char *describe(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_HARDWARE && attr->config < ARRAY_SIZE(hardware_descriptions))
		return hardware_descriptions[attr->config];
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config < ARRAY_SIZE(software_descriptions))
		return software_descriptions[attr->config];
	return NULL;
}

static bool is_name_of(const char *name, const struct perf_event_attr *attr)
{
	struct perf_event_attr named;

	return event_name_lookup(name, &named) && named.type == attr->type &&
	       named.config == attr->config;
}

static struct sonde_error *survey_generic(struct survey *survey, enum event_kind kind,
					  uint32_t type)
{
	AUTO_BUFFER struct buffer names = { 0 };
	struct perf_event_attr attr;

	event_name_list(&names);
	for (const char *name = NULL; names_next(&names, &name);) {
		if (!event_name_lookup(name, &attr) || attr.type != type)
			continue;

		struct offer offer = { kind, name, .description = describe(&attr) };
		const char *next = name;

		if (names_next(&names, &next) && is_name_of(next, &attr))
			offer.alias = name = next;
		consider(survey, &offer);
	}
	return buffer_check(&names);
}

static struct sonde_error *survey_pmu(struct survey *survey, const struct pmus *pmus,
				      const char *pmu_name)
{
	CLEANUP(pmu_close) struct pmu pmu;
	char name[2 * WORD_SIZE + 2], path[PATH_MAX], terms[256];

	TRY(pmu_open(pmus, pmu_name, &pmu));
	for (const char *alias = NULL; names_next(&pmu.aliases, &alias);) {
		snprintf(name, sizeof name, "%s/%s/", pmu_name, alias);
		snprintf(path, sizeof path, "events/%s", alias);

		bool has_terms = file_read_line(pmu.directory, path, terms, sizeof terms);

		consider(survey, &(struct offer){ KIND_PMU, name, NULL, has_terms ? terms : NULL });
	}
	return NULL;
}

static struct sonde_error *survey_pmus(struct survey *survey)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };

	TRY(pmus_load(&pmus));
	for (const char *name = NULL; names_next(&pmus.names, &name);) {
		struct sonde_error *error = survey_pmu(survey, &pmus, name);

		survey->refusal = error_first(survey->refusal, error);
	}
	return survey->known ? NULL : error_new(ENOENT, "no PMU names any in sysfs");
}

static struct sonde_error *consider_pfm(void *survey, const char *name, const char *description)
{
	consider(survey, &(struct offer){ KIND_PFM, name, NULL, description });
	return NULL;
}

static struct sonde_error *survey_pfm(struct survey *survey)
{
	TRY(pfm_events_each(consider_pfm, survey));
	return survey->known ? NULL
			     : error_new(ENOENT, "libpfm4 is missing or has no table for this CPU");
}

/* By their folders alone: to read the ID of each would take several times as long. */
static struct sonde_error *survey_system(struct survey *survey, int tracefs, const char *system)
{
	AUTO_BUFFER struct buffer entries = { 0 };
	char path[PATH_MAX], name[2 * WORD_SIZE];

	snprintf(path, sizeof path, "events/%s", system);
	TRY(names_from_directory(tracefs, path, &entries));
	for (const char *entry = NULL; names_next(&entries, &entry);) {
		if (equal(entry, "enable") || equal(entry, "filter"))
			continue;
		snprintf(name, sizeof name, "%s:%s", system, entry);
		consider(survey, &(struct offer){ KIND_TRACEPOINT, name });
	}
	return NULL;
}

static struct sonde_error *survey_tracepoints(struct survey *survey)
{
	AUTO_BUFFER struct buffer systems = { 0 };
	AUTO_CLOSE int tracefs = -1;

	TRY(tracefs_open(&tracefs));
	TRY(names_from_directory(tracefs, "events", &systems));
	/* The tracer's own records have rules of their own, and most do not open. */
	for (const char *system = NULL; names_next(&systems, &system);)
		if (!equal(system, "ftrace"))
			TRY(survey_system(survey, tracefs, system));
	return NULL;
}

static struct sonde_error *try_all(struct survey *survey, enum event_kind kind)
{
	switch (kind) {
	case KIND_HARDWARE:
		return survey_generic(survey, kind, PERF_TYPE_HARDWARE);
	case KIND_SOFTWARE:
		return survey_generic(survey, kind, PERF_TYPE_SOFTWARE);
	case KIND_CACHE:
		return survey_generic(survey, kind, PERF_TYPE_HW_CACHE);
	case KIND_PMU:
		return survey_pmus(survey);
	case KIND_PFM:
		return survey_pfm(survey);
	default:
		return survey_tracepoints(survey);
	}
}

struct sonde_error *survey_kind(struct survey *survey, enum event_kind kind)
{
	survey->known = survey->opened = 0;

	struct sonde_error *error = try_all(survey, kind);

	if (survey->opened)
		sonde_error_free(TAKE(survey->refusal));
	return error_first(error, TAKE(survey->refusal));
}
