/* Machines described by sysfs trees, and checks of what a list of events means on them. */
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "kernel/events.h"

#include "support.h"

#define ON_PLAIN_MACHINE(test) cmocka_unit_test_setup(test, use_plain_machine)
#define AUTO_EVENTS CLEANUP(free_events)

static char root[PATH_MAX / 2];
static struct sonde_error *(*new_events)(struct sonde_events **events);

static inline void use_machine(const char *machine)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s/%s", root, machine);
	setenv("SYSFS_PATH", path, true);
}

/* Writes a file of the machine in use. */
static inline void describe(const char *pmu, const char *file, const char *line)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s/bus/event_source/devices/%s/%s", getenv("SYSFS_PATH"), pmu,
		 file);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	assert_true(dprintf(fd, "%s\n", line) > 0);
}

static inline void describe_pmu(const char *pmu, const char *type)
{
	describe(pmu, "type", type);
	describe(pmu, "format/event", "config:0-7,32-35");
	describe(pmu, "format/umask", "config:8-15");
	describe(pmu, "format/edge", "config:18");
	describe(pmu, "format/ldlat", "config1:0-15");
}

static inline void describe_core(const char *pmu, const char *type, const char *cpus)
{
	describe_pmu(pmu, type);
	describe(pmu, "events/cpu-cycles", "event=0x3c");
	describe(pmu, "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
	if (cpus)
		describe(pmu, "cpus", cpus);
}

static inline void describe_uncore(const char *pmu, const char *type)
{
	describe_pmu(pmu, type);
	describe(pmu, "cpumask", "0,4");
	describe(pmu, "events/cas_count_read", "event=0x04,umask=0x03");
	describe(pmu, "events/cas_count_read.scale", "6.103515625e-5");
}

static inline int describe_machines(void **state)
{
	(void)state;
	snprintf(root, sizeof root, "%s/sonde-events-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	assert_non_null(mkdtemp(root));

	use_machine("plain");
	describe_core("cpu", "4", NULL);
	describe("cpu", "format/wide", "config2:0-63");
	describe("cpu", "format/filter", "config9:0-63");
	describe("cpu", "format/damaged", "config:60-70");
	describe("cpu", "events/param", "event=0x1,umask=?");
	describe("software", "type", "1");
	describe("tracepoint", "type", "2");
	describe("typeless", "format/event", "config:0-7");
	describe_pmu("msr", "9");
	describe("msr", "events/tsc", "event=0x00");
	describe_uncore("uncore_imc_2", "22");
	describe_uncore("uncore_imc_10", "30");

	use_machine("hybrid");
	describe_core("cpu_core", "4", "0-3");
	describe("cpu_core", "events/slots", "event=0x00,umask=0x4");
	describe_core("cpu_atom", "10", "4-7");
	describe_core("cpu_lowpower", "11", ""); /* all offline */

	use_machine("big.LITTLE");
	describe_core("armv8_cortex_a53", "7", "0-3");
	describe_core("armv8_cortex_a72", "8", "4-5");

	use_machine("arm");
	describe_core("armv8_pmuv3_0", "7", "0-3");
	return 0;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
			       struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static inline int remove_machines(void **state)
{
	(void)state;
	return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline int use_plain_machine(void **state)
{
	(void)state;
	use_machine("plain");
	new_events = sonde_events_new;
	return 0;
}

static inline void free_events(struct sonde_events **events)
{
	sonde_events_free(*events);
}

static inline struct sonde_events *parse(const char *text)
{
	struct sonde_events *events;

	assert_ok(new_events(&events));
	assert_ok(sonde_events_add(events, text));
	return events;
}

/* "TYPE:CONFIG" in hexadecimal, and then whatever else is not at its default. */
static inline void put_summary(struct buffer *out, const struct event *event, size_t index)
{
	const struct perf_event_attr *attr = &event->attr;
	const struct {
		const char *label;
		uint64_t value;
	} details[] = {
		{ "config1", attr->config1 },
		{ "config2", attr->config2 },
		{ "bp_type", attr->bp_type },
		{ attr->freq ? "freq" : "period", attr->sample_period },
		{ "-user", attr->exclude_user },
		{ "-kernel", attr->exclude_kernel },
		{ "-hv", attr->exclude_hv },
		{ "-idle", attr->exclude_idle },
		{ "-host", attr->exclude_host },
		{ "-guest", attr->exclude_guest },
		{ "precise", attr->precise_ip },
		{ "most_precise", event->most_precise },
		{ "pinned", attr->pinned },
		{ "exclusive", attr->exclusive },
		{ "sample_type", attr->sample_type },
		{ "weak", event->weak_group },
		{ "cpus", event->cpus.words[0] },
		{ "member", index - event->leader },
	};

	put_format(out, "%x:%" PRIx64, attr->type, (uint64_t)attr->config);
	for (size_t i = 0; i < ARRAY_SIZE(details); i++) {
		if (details[i].value)
			put_format(out, " %s", details[i].label);
		if (details[i].value > 1)
			put_format(out, "=%" PRIx64, details[i].value);
	}
}

static inline void expect(const char *text, const char *summaries)
{
	AUTO_EVENTS struct sonde_events *events = parse(text);
	AUTO_BUFFER struct buffer found = { 0 };

	for (size_t i = 0; i < sonde_events_count(events); i++) {
		assert_int_equal(sonde_events_attr(events, i)->size, 128);
		put_text(&found, i ? "; " : "");
		put_summary(&found, &events->list.items[i], i);
	}
	if (!equal(buffer_text(&found), summaries))
		fail_msg("%s gave '%s', not '%s'", text, buffer_text(&found), summaries);
}

static inline void expect_names(const char *text, const char *names)
{
	AUTO_EVENTS struct sonde_events *events = parse(text);
	AUTO_BUFFER struct buffer found = { 0 };

	for (size_t i = 0; i < sonde_events_count(events); i++)
		put_format(&found, "%s%s", i ? " " : "", sonde_events_name(events, i));
	assert_string_equal(buffer_text(&found), names);
}

static inline void expect_error(const char *text, const char *part)
{
	AUTO_EVENTS struct sonde_events *events = parse("dummy");
	struct sonde_error *error = sonde_events_add(events, text);
	const char *message = error ? sonde_error_message(error) : "no error";

	if (!strstr(message, part))
		fail_msg("%s gave '%s', without '%s'", text, message, part);
	assert_int_equal(sonde_events_count(events), 1);
	sonde_error_free(error);
}
