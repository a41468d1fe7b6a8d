#include "record/pfm_events.h"

#include <ctype.h>
#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>

#include "kernel/names.h"

#define FUNCTION(name) __typeof__(pfm_##name) *name
#define LOAD(name) (pfm->name = dlsym(library, "pfm_" #name))

struct pfm {
	FUNCTION(initialize);
	FUNCTION(strerror);
	FUNCTION(get_pmu_info);
	FUNCTION(get_event_next);
	FUNCTION(get_event_info);
	FUNCTION(get_event_attr_info);
	FUNCTION(get_os_event_encoding);
};

struct walk {
	pfm_visitor *visit;
	void *context;
	struct pfm pfm;
};

/* On first use, and for good: relocating its tables would triple every command's page faults. */
static bool pfm_load(struct pfm *pfm)
{
	void *library = dlopen("libpfm.so.4", RTLD_NOW);

	return library && LOAD(initialize) && LOAD(strerror) && LOAD(get_pmu_info) &&
	       LOAD(get_event_next) && LOAD(get_event_info) && LOAD(get_event_attr_info) &&
	       LOAD(get_os_event_encoding) && pfm->initialize() == PFM_SUCCESS;
}

static struct sonde_error *visit_name(const struct walk *walk, const pfm_pmu_info_t *pmu,
				      const pfm_event_info_t *event,
				      const pfm_event_attr_info_t *mask)
{
	bool is_qualified = pmu->type != PFM_PMU_TYPE_CORE;
	char name[256];

	snprintf(name, sizeof name, "%s%s%s%s%s", is_qualified ? pmu->name : "",
		 is_qualified ? "::" : "", event->name, mask ? "." : "", mask ? mask->name : "");
	for (char *letter = name; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return walk->visit(walk->context, name, mask ? mask->desc : event->desc);
}

static struct sonde_error *visit_event(const struct walk *walk, const pfm_pmu_info_t *pmu,
				       int index)
{
	pfm_event_info_t event = { .size = sizeof event };
	bool has_masks = false;

	if (walk->pfm.get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
		return NULL;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof mask };

		if (walk->pfm.get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &mask) !=
			    PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		has_masks = true;
		TRY(visit_name(walk, pmu, &event, &mask));
	}
	return has_masks ? NULL : visit_name(walk, pmu, &event, NULL);
}

struct sonde_error *pfm_events_each(pfm_visitor *visit, void *context)
{
	struct walk walk = { visit, context };

	if (!pfm_load(&walk.pfm))
		return NULL;
	for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof pmu };

		if (walk.pfm.get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		for (int index = pmu.first_event; index >= 0;
		     index = walk.pfm.get_event_next(index))
			TRY(visit_event(&walk, &pmu, index));
	}
	return NULL;
}

static struct sonde_error *collect_name(void *names, const char *name, const char *description)
{
	(void)description;
	put_string(names, name);
	return buffer_check(names);
}

static struct sonde_error *unknown_event(const char *name)
{
	AUTO_BUFFER struct buffer known = { 0 };

	TRY(pfm_events_each(collect_name, &known));
	if (known.size)
		return names_error_unknown("event", name, &known);
	return error_new(
		ENOENT,
		"unknown event '%s', and libpfm4 is missing or has no table for this CPU; give its "
		"encoding, as in cpu/event=0xc0,umask=0/",
		name);
}

static struct sonde_error *explain(const struct pfm *pfm, const char *name, int status)
{
	bool is_surely_ours = name[strcspn(name, ".:")] == '.' || strstr(name, "::");

	if (status == PFM_ERR_NOTFOUND || status == PFM_ERR_NOINIT)
		return is_surely_ours ? unknown_event(name) : NULL;
	if (status == PFM_ERR_ATTR && !strchr(name, '='))
		return unknown_event(name);
	return error_new(EINVAL, "libpfm4 refuses '%s': %s; `sonde list pfm` shows the names", name,
			 pfm->strerror(status));
}

struct sonde_error *pfm_events_resolve(const char *name, struct sonde_events *found)
{
	struct perf_event_attr attr = { .size = sizeof attr };
	pfm_perf_encode_arg_t encoding = { .attr = &attr, .size = sizeof encoding };
	struct pfm pfm;

	if (!pfm_load(&pfm))
		return explain(&pfm, name, PFM_ERR_NOINIT);

	int status =
		pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding);

	if (status != PFM_SUCCESS)
		return explain(&pfm, name, status);
	/* libpfm4 excludes these unasked, which some PMUs refuse. */
	attr.exclude_hv = attr.exclude_user || attr.exclude_kernel;
	attr.exclude_guest = 0;
	return sonde_events_add_attr(found, name, &attr);
}
