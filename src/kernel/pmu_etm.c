#include "kernel/pmu_etm.h"

#include <stdio.h>

#include "base/file.h"
#include "kernel/diagnose.h"
#include "kernel/names.h"
#include "kernel/terms.h"

enum {
	ETE_ARCHITECTURE = 0x5a13, /* the low half of TRCDEVARCH */
	WORD_ID = 4,		   /* the size of an ID that can hold a thread's */
};

/* In TRCCONFIGR. */
enum option {
	BROADCAST = 1 << 3,
	CYCLE_COUNTS = 1 << 4,
	CONTEXT_ID = 1 << 6,
	CONTEXT_ID_AS_VMID = 1 << 7 | 1 << 15,
	TIMESTAMPS = 1 << 11,
	RETURN_STACK = 1 << 12,
};

static const struct {
	enum option option;
	const char *term, *what;
} options[] = {
	{ BROADCAST, "branch_broadcast", "branch broadcast" },
	{ CYCLE_COUNTS, "cycacc", "cycle counts" },
	{ CONTEXT_ID, "contextid1", "context IDs" },
	{ CONTEXT_ID_AS_VMID, "contextid2", "context IDs of EL2" },
	{ TIMESTAMPS, "timestamp", "timestamps" },
	{ RETURN_STACK, "retstack", "return stack" },
};

static struct sonde_error *list_sinks(const struct pmu *pmu, struct buffer *sinks)
{
	TRY(names_from_directory(pmu->directory, "sinks", sinks));
	if (sinks->size)
		return NULL;
	return error_new(ENODEV, "CoreSight has no sink to collect the trace" CURE
				 "sudo modprobe -a coresight-trbe coresight-tmc coresight-funnel "
				 "coresight-replicator; the firmware must describe one too");
}

struct sonde_error *etm_find_sink(const struct pmu *pmu, const char *name, uint64_t *id)
{
	AUTO_BUFFER struct buffer sinks = { 0 }, list = { 0 };
	char path[PATH_MAX], text[32];

	TRY(list_sinks(pmu, &sinks));
	for (const char *sink = NULL; names_next(&sinks, &sink);)
		put_format(&list, "%s%s", list.size ? ", " : "", sink);
	if (!names_find(&sinks, name))
		return error_new(ENODEV, "there is no sink '%s'; this machine has %s", name,
				 buffer_text(&list));
	snprintf(path, sizeof path, "sinks/%s", names_find(&sinks, name));
	if (!file_read_line(pmu->directory, path, text, sizeof text) || !syntax_number(text, id))
		return error_new(EINVAL, "cannot read a number from %s/%s", pmu->name, path);
	return NULL;
}

/* -1 if the unit has no such file. */
static int64_t read_register(const struct pmu *pmu, int cpu, const char *file)
{
	char path[64], text[32];

	snprintf(path, sizeof path, "cpu%d/%s", cpu, file);
	return file_read_line(pmu->directory, path, text, sizeof text) ? strtoll(text, NULL, 0)
								       : -1;
}

struct sonde_error *etm_apply(const struct pmu *pmu, struct event *event)
{
	AUTO_BUFFER struct buffer sinks = { 0 };
	struct cpus online;

	TRY(cpus_online(&online));
	event->cpus = (struct cpus){ 0 };
	cpus_each(cpu, &online) {
		if (read_register(pmu, cpu, "trcidr/trcidr0") >= 0)
			event->cpus.words[cpu / 64] |= BIT(cpu % 64);
		else if (read_register(pmu, cpu, "mgmt/etmccer") >= 0)
			return error_new(
				ENOTSUP,
				"CPU %d has an ETMv3 or a PTM; only ETMv4 and ETE are supported",
				cpu);
	}
	if (!cpus_count(&event->cpus))
		return error_new(ENODEV,
				 "CoreSight has no trace unit for any CPU" CURE
				 "sudo modprobe coresight-etm4x; the firmware must describe the "
				 "units too, and a hypervisor hides them");
	if (cpus_count(&event->cpus) < cpus_count(&online))
		event->note = "some CPUs have no trace unit, and what runs there is not traced";
	event->attr.freq = 0;
	event->attr.sample_period = 1;
	return list_sinks(pmu, &sinks);
}

static struct sonde_error *read_configuration(const struct pmu *pmu, const struct event *event,
					      uint32_t *configuration)
{
	uint64_t is_on;

	*configuration = 0;
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		const char *term = options[i].term;

		/* Before Linux 5.12 there was only the one kind. */
		if (options[i].option == CONTEXT_ID && !names_find(&pmu->fields, term))
			term = "contextid";
		TRY(terms_get(pmu, term, event, &is_on));
		*configuration |= is_on ? options[i].option : 0;
	}
	return NULL;
}

struct sonde_error *etm_read_unit(const struct pmu *pmu, const struct event *event, int cpu,
				  struct etm_registers *unit)
{
	const struct {
		const char *file;
		uint32_t *value;
	} needed[] = { { "trcidr/trcidr0", &unit->idr0 },
		       { "trcidr/trcidr1", &unit->idr1 },
		       { "trcidr/trcidr2", &unit->idr2 },
		       { "trcidr/trcidr8", &unit->idr8 },
		       { "mgmt/trcauthstatus", &unit->authentication } };

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
		int64_t value = read_register(pmu, cpu, needed[i].file);

		if (value < 0)
			return error_errno("cannot read %s/cpu%d/%s", pmu->name, cpu,
					   needed[i].file);
		*needed[i].value = (uint32_t)value;
	}
	unit->architecture = (uint32_t)MAX(read_register(pmu, cpu, "mgmt/trcdevarch"), 0);
	unit->is_ete = (uint16_t)unit->architecture == ETE_ARCHITECTURE;
	unit->timestamp_source = read_register(pmu, cpu, "ts_source");
	return read_configuration(pmu, event, &unit->configuration);
}

static uint32_t bits(uint32_t value, unsigned lowest, unsigned count)
{
	return value >> lowest & ((1U << count) - 1);
}

static uint32_t options_of(const struct etm_registers *unit)
{
	bool has_wide_vmid = bits(unit->idr2, 29, 2) && bits(unit->idr2, 10, 5) >= WORD_ID;

	return (bits(unit->idr0, 5, 1) ? BROADCAST : 0) |
	       (bits(unit->idr0, 7, 1) ? CYCLE_COUNTS : 0) |
	       (bits(unit->idr0, 9, 1) ? RETURN_STACK : 0) |
	       (bits(unit->idr0, 24, 5) ? TIMESTAMPS : 0) |
	       (bits(unit->idr2, 5, 5) == WORD_ID ? CONTEXT_ID : 0) |
	       (has_wide_vmid ? CONTEXT_ID_AS_VMID : 0);
}

static struct sonde_error *check_unit(const struct pmu *pmu, const struct event *event, int cpu)
{
	struct etm_registers unit = { 0 };

	TRY(etm_read_unit(pmu, event, cpu, &unit));
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (unit.configuration & ~options_of(&unit) & options[i].option)
			return error_new(
				ENOTSUP,
				"the trace unit of CPU %d has no %s" CURE "give the term %s=0%s",
				cpu, options[i].what, options[i].term,
				options[i].option & (CONTEXT_ID | CONTEXT_ID_AS_VMID | TIMESTAMPS)
					? ", and best --per-thread, which does without them"
					: "");
	return NULL;
}

/* `contextid` stands for the kind that holds the thread at the kernel's exception level. */
static struct sonde_error *check_level(const struct pmu *pmu, const struct event *event)
{
	struct pmu_field own, of_el2;
	uint64_t wants_el2;

	TRY(terms_get(pmu, "contextid2", event, &wants_el2));
	if (!wants_el2)
		return NULL;
	TRY(pmu_read_field(pmu, "contextid", &own));
	TRY(pmu_read_field(pmu, "contextid2", &of_el2));
	return own.mask == of_el2.mask
		       ? NULL
		       : error_new(ENOTSUP, "contextid2 needs a kernel that runs at EL2" CURE
					    "use contextid");
}

static struct sonde_error *fit(struct event *event, const struct cpus *cpus, bool per_cpu)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	CLEANUP(pmu_close) struct pmu pmu = { .directory = -1 };
	bool has_unit = false;

	TRY(pmu_open_for(&pmus, &event->attr, &pmu));
	if (per_cpu) {
		TRY(terms_set_default(&pmu, "timestamp", 1, event));
		TRY(terms_set_default(&pmu, "contextid", 1, event));
	}
	TRY(check_level(&pmu, event));
	cpus_each(cpu, cpus) {
		if (!event_counts_on(event, cpu))
			continue;
		TRY(check_unit(&pmu, event, cpu));
		has_unit = true;
	}
	return has_unit ? NULL : error_new(ENODEV, "none of the chosen CPUs has a trace unit");
}

struct sonde_error *etm_fit(struct event *event, const struct cpus *cpus, bool per_cpu)
{
	struct sonde_error *error = fit(event, cpus, per_cpu);

	return error ? error_wrap(error, "cannot open %s", event->name) : NULL;
}

struct sonde_error *etm_no_path(int cpu)
{
	char source[32] = "any CPU";

	if (cpu >= 0)
		snprintf(source, sizeof source, "CPU %d", cpu);
	return error_new(ENOMEM,
			 "CoreSight has no path from %s to the sink, or no memory for it" CURE
			 "leave the sink to the kernel, or name another; its links need "
			 "sudo modprobe -a coresight-funnel coresight-replicator",
			 source);
}
