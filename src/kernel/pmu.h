/* The PMUs that sysfs describes. SYSFS_PATH in the environment stands in for /sys. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "kernel/cpus.h"
#include "kernel/syntax.h"

/* All zeroes until pmus_load, so that events which need no PMU cost no I/O. */
struct pmus {
	char *path;
	struct buffer names;
	struct buffer cores; /* those that come with a list of CPUs, one for each kind of core */
};

struct pmu {
	const char *name;
	int directory;
	uint32_t type;
	bool is_core;
	bool is_hybrid;	  /* one of several core PMUs */
	bool is_offline;  /* it lists its CPUs, and there are none */
	struct cpus cpus; /* empty for anywhere */
	struct buffer fields, aliases;
};

/* The bits of an attr that a term sets. */
struct pmu_field {
	char config[16]; /* "config", "config1" and so on */
	uint64_t mask;
};

const char *sysfs_root(void);

/* Does nothing the second time. */
MUST_CHECK struct sonde_error *pmus_load(struct pmus *pmus);
void pmus_free(struct pmus *pmus);
bool pmus_are_hybrid(const struct pmus *pmus);

/* These append names. A pattern may have wildcards, or leave out "uncore_" and a final "_0". */
MUST_CHECK struct sonde_error *pmus_matching(const struct pmus *pmus, const char *pattern,
					     struct buffer *names);
MUST_CHECK struct sonde_error *pmus_with_alias(const struct pmus *pmus, const char *alias,
					       struct buffer *names);
MUST_CHECK struct sonde_error *pmus_all_aliases(const struct pmus *pmus, struct buffer *aliases);

/* The name of the PMU that has this type, or NULL. */
const char *pmus_with_type(const struct pmus *pmus, uint32_t type);

/* `name` must outlive the PMU, which is to be closed even on failure. */
MUST_CHECK struct sonde_error *pmu_open(const struct pmus *pmus, const char *name, struct pmu *pmu);
void pmu_close(struct pmu *pmu);

/* Loads `pmus`, and opens the one that would take `attr`. If none would, `pmu` is untouched. */
MUST_CHECK struct sonde_error *pmu_open_for(struct pmus *pmus, const struct perf_event_attr *attr,
					    struct pmu *pmu);

/* A file in its caps folder: as text, or as a number that is -1 if there is no such file. */
bool pmu_read_cap(const struct pmu *pmu, const char *name, char *text, size_t size);
long pmu_cap(const struct pmu *pmu, const char *name);

/* `name` is one of pmu->fields, or of pmu->aliases. */
MUST_CHECK struct sonde_error *pmu_read_field(const struct pmu *pmu, const char *name,
					      struct pmu_field *field);
MUST_CHECK struct sonde_error *pmu_read_alias(const struct pmu *pmu, const char *name,
					      struct terms *terms);
