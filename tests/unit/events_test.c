/*
 * The event syntax, on machines described by sysfs trees. The expected numbers are the kernel's
 * ABI, and what `SYSFS_PATH=TREE perf record -vv` shows for such trees.
 */
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "abi/event_name.h"
#include "base/cursor.h"
#include "base/file.h"
#include "kernel/events.h"
#include "kernel/tracefs.h"
#include "kernel/tracing_data.h"
#include "record/event_resolver.h"
#include "record/pfm_events.h"

#include "support.h"

#define AUTO_EVENTS CLEANUP(free_events)

static char root[PATH_MAX / 2];
static struct sonde_error *(*new_events)(struct sonde_events **events);

static void use_machine(const char *machine)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s/%s", root, machine);
	setenv("SYSFS_PATH", path, true);
}

/* Writes a file of the machine in use. */
static void describe(const char *pmu, const char *file, const char *line)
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

static void describe_pmu(const char *pmu, const char *type)
{
	describe(pmu, "type", type);
	describe(pmu, "format/event", "config:0-7,32-35");
	describe(pmu, "format/umask", "config:8-15");
	describe(pmu, "format/edge", "config:18");
	describe(pmu, "format/ldlat", "config1:0-15");
}

static void describe_core(const char *pmu, const char *type, const char *cpus)
{
	describe_pmu(pmu, type);
	describe(pmu, "events/cpu-cycles", "event=0x3c");
	describe(pmu, "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
	if (cpus)
		describe(pmu, "cpus", cpus);
}

static void describe_uncore(const char *pmu, const char *type)
{
	describe_pmu(pmu, type);
	describe(pmu, "cpumask", "0,4");
	describe(pmu, "events/cas_count_read", "event=0x04,umask=0x03");
	describe(pmu, "events/cas_count_read.scale", "6.103515625e-5");
}

static int describe_machines(void **state)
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

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static int remove_machines(void **state)
{
	(void)state;
	return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static int use_plain_machine(void **state)
{
	(void)state;
	use_machine("plain");
	new_events = sonde_events_new;
	return 0;
}

static void free_events(struct sonde_events **events)
{
	sonde_events_free(*events);
}

static struct sonde_events *parse(const char *text)
{
	struct sonde_events *events;

	assert_ok(new_events(&events));
	assert_ok(sonde_events_add(events, text));
	return events;
}

/* "TYPE:CONFIG" in hexadecimal, and then whatever else is not at its default. */
static void put_summary(struct buffer *out, const struct event *event, size_t index)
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

static void expect(const char *text, const char *summaries)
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

static void expect_names(const char *text, const char *names)
{
	AUTO_EVENTS struct sonde_events *events = parse(text);
	AUTO_BUFFER struct buffer found = { 0 };

	for (size_t i = 0; i < sonde_events_count(events); i++)
		put_format(&found, "%s%s", i ? " " : "", sonde_events_name(events, i));
	assert_string_equal(buffer_text(&found), names);
}

static void expect_error(const char *text, const char *part)
{
	AUTO_EVENTS struct sonde_events *events = parse("dummy");
	struct sonde_error *error = sonde_events_add(events, text);
	const char *message = error ? sonde_error_message(error) : "no error";

	if (!strstr(message, part))
		fail_msg("%s gave '%s', without '%s'", text, message, part);
	assert_int_equal(sonde_events_count(events), 1);
	sonde_error_free(error);
}

TEST(symbolic_names)
{
	expect("cycles,cpu-cycles,CYCLES,instructions", "0:0; 0:0; 0:0; 0:1");
	expect("branches,branch-instructions,branch-misses,ref-cycles", "0:4; 0:4; 0:5; 0:9");
	expect("cpu-clock,task-clock,faults,cs,migrations,dummy", "1:0; 1:1; 1:2; 1:3; 1:4; 1:9");
	expect("r1a8,rFFFFFFFFFFFFFFFF", "4:1a8; 4:ffffffffffffffff");
	use_machine("without-sysfs");
	expect("cycles,cs", "0:0; 1:3");
	expect_error("cpu/event=1/", "no PMU called cpu");
}

TEST(cache_names)
{
	expect("L1-dcache-load-misses,LLC-loads,dTLB-store-misses", "3:10000; 3:2; 3:10103");
	expect("L1-dcache,l1d-miss,branch-loads,node-prefetches", "3:0; 3:10000; 3:5; 3:206");
	expect("Data-TLB-speculative-read-refs,branch-load-misses", "3:203; 3:10005");
	expect_error("L1-icache-stores", "unknown event");
	expect_error("iTLB-prefetches", "unknown event");
	expect_error("LLC-loads-", "unknown event");
}

static void expect_description(struct perf_event_attr attr, const char *expected)
{
	AUTO_BUFFER struct buffer name = { 0 };

	event_name_describe(&attr, &name);
	assert_string_equal(buffer_text(&name), expected);
}

TEST(descriptions)
{
	static const char *const names[] = {
		"cycles:u", "cpu-clock", "LLC-loads:kpp", "dTLB-store-misses:G", "mem:0x10:rw:u",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_EVENTS struct sonde_events *events = parse(names[i]);

		expect_description(*sonde_events_attr(events, 0), names[i]);
	}
	expect_description((struct perf_event_attr){ .config = 0xa00000001 }, "instructions");
	expect_description((struct perf_event_attr){ .type = 4, .config = 0x1a8 }, "raw 0x1a8");
	expect_description((struct perf_event_attr){ .type = 3, .config = 99 },
			   "type 3 config 0x63");
}

TEST(pmu_terms)
{
	expect("cpu/event=0x1cd,umask=2/", "4:1000002cd");
	expect("cpu/edge/,cpu/event=010/,cpu//", "4:40000; 4:a; 4:0");
	expect("cpu/r1a8/,cpu/r0x1a8,edge/,msr/r2/", "4:1a8; 4:401a8; 9:2");
	expect("cpu/event=2,config=0x100,config1=5/", "4:102 config1=5");
	expect("cpu/wide=0xffffffffffffffff/", "4:0 config2=ffffffffffffffff");
	expect("cpu/cycles/,cpu/LLC-loads/,software/cs/", "0:0; 3:2; 1:3");
	expect_error("cpu/event=0x1000/", "the maximum is 4095 (0xfff)");
	expect_error("cpu/wide=0x10000000000000000/", "64-bit number");
	expect_error("cpu/event=-1/", "64-bit number");
	expect_error("msr/cycles/", "unknown term 'cycles'");
	expect_error("cpu/damaged=1/", "not a range of bits");
	expect_error("typeless/event=1/", "typeless/type");
}

TEST(aliases)
{
	expect("cpu/mem-loads/,MEM-LOADS", "4:1cd config1=3; 4:1cd config1=3");
	expect("cpu/cpu-cycles/,cpu/event=cpu-cycles/,tsc", "4:3c; 4:3c; 9:0");
	expect("cpu/param,umask=3/,param/umask=4/", "4:301; 4:401");
	expect_error("cpu/param/", "cpu/param,umask=VALUE/");
	expect_error("cpu/mem-loads,cpu-cycles/", "two events");
	expect_error("cpu/mem-loads=2/", "takes no value");
	expect_error("cas_count_read.scale", "unknown event");
}

/* Here we part from perf, which ORs the alias's 3 with the 30 and asks for 31. */
TEST(a_term_replaces_the_value_in_an_alias)
{
	expect("cpu/mem-loads,ldlat=30/", "4:1cd config1=1e");
	expect("cpu/ldlat=30,mem-loads/", "4:1cd config1=1e");
	expect("mem-loads/ldlat=30/", "4:1cd config1=1e");
}

TEST(uncore_families)
{
	const char *both = "16:304 cpus=11; 1e:304 cpus=11";

	expect("cas_count_read", both);
	expect("uncore_imc/cas_count_read/", both);
	expect("imc/cas_count_read/", both);
	expect("uncore_*/event=4,umask=3/", both);
	expect("uncore_imc_2/event=4/", "16:4 cpus=11");
	expect_names("imc/event=4,edge/", "uncore_imc_2/event=4,edge/ uncore_imc_10/event=4,edge/");
}

TEST(common_terms)
{
	expect("cpu-clock/period=100000/u", "1:0 period=186a0 -kernel -hv");
	expect("cycles/freq=99/,r1a8/config1=2/:k", "0:0 freq=63; 4:1a8 config1=2 -user -hv");
	expect_names("cs/name=switches/u,cpu/event=1,name='a, b/c'/", "switches a, b/c");
	expect_error("cs/period=0/", "at least 1");
	expect_error("cs/name/", "needs a value");
}

TEST(what_we_lack_is_refused_by_name)
{
	expect_error("cycles/call-graph=fp/", "'call-graph' is not supported");
	expect_error("cpu/event=1,no-inherit/", "'no-inherit' is not supported");
	expect_error("cpu/filter=1/", "config9, which is not supported");
	expect_error("cpu/@sink/", "'@sink' is not supported");
	expect_error("cycles:ub", "'b' is not supported");
	expect_error("duration_time", "'duration_time' is not supported");
	expect_error("inst_retired.any", "vendor's tables");
}

TEST(modifiers)
{
	expect("cs:u,cs:k,cs:h,cs:uk",
	       "1:3 -kernel -hv; 1:3 -user -hv; 1:3 -user -kernel; 1:3 -hv");
	expect("cs:G,cs:H,cs:GH,cs:I,cs:", "1:3 -host; 1:3 -guest; 1:3; 1:3 -idle; 1:3");
	expect("cs:p,cs:ppp,cs:P", "1:3 precise; 1:3 precise=3; 1:3 precise=3 most_precise");
	expect("cs:SDWe", "1:3 pinned exclusive sample_type=10 weak");
	expect_error("cs:uu", "'u' is given twice");
	expect_error("cs:pppp", "3 is the most");
	expect_error("cs:x", "unknown modifier 'x'");
	expect_error("mem-loads:ux", "unknown modifier 'x'");
	expect_error("cpu//z", "unknown modifier 'z'");

	AUTO_EVENTS struct sonde_events *events = parse("cs:ukh,cs:GH");
	const struct event *list = events->list.items;

	assert_true(list[0].chose_privilege && !list[0].chose_guest);
	assert_true(!list[1].chose_privilege && list[1].chose_guest);
}

TEST(groups)
{
	expect("dummy,{cs,faults},named{cs,faults}", "1:9; 1:3; 1:2 member; 1:3; 1:2 member");
	expect("{cs:k,faults}:u", "1:3 -hv; 1:2 -kernel -hv member");
	expect("{cs:p,faults}:pp", "1:3 precise=3; 1:2 precise=2 member");
	expect("{cs:G,faults}:H", "1:3; 1:2 -guest member");
	expect("{cs,faults}:De", "1:3 pinned exclusive; 1:2 member");
	expect("{cs,faults}:SW", "1:3 sample_type=10 weak; 1:2 sample_type=10 weak member");
	expect_error("{cs:pp,faults}:pp", "3 is the most");

	AUTO_EVENTS struct sonde_events *events = parse("dummy");

	assert_ok(sonde_events_add(events, "{cs,faults}"));
	assert_int_equal(events->list.items[2].leader, 1);
}

TEST(white_space)
{
	expect_names(" cs , { faults :u,\tcpu/ event = 1, edge /k } :p\n",
		     "cs faults:u cpu/event=1,edge/k");
}

TEST(hybrid_events)
{
	use_machine("hybrid");
	expect("cycles", "0:a00000000 cpus=f0; 0:400000000 cpus=f");
	expect("LLC-load-misses", "3:a00010002 cpus=f0; 3:400010002 cpus=f");
	expect("r1a8", "a:1a8 cpus=f0; 4:1a8 cpus=f");
	expect("mem-loads", "a:1cd config1=3 cpus=f0; 4:1cd config1=3 cpus=f");
	expect("cpu_atom/instructions/,slots,cs", "0:a00000001 cpus=f0; 4:400 cpus=f; 1:3");
	expect_names("cycles:u", "cpu_atom/cycles/u cpu_core/cycles/u");
	expect_names("r1a8/period=9/", "cpu_atom/r1a8,period=9/ cpu_core/r1a8,period=9/");
	expect_error("cpu_lowpower/cycles/", "is online");
	expect_error("cpu/event=1/", "use cpu_atom or cpu_core");

	use_machine("big.LITTLE");
	expect("instructions", "0:700000001 cpus=f; 0:800000001 cpus=30");
	use_machine("arm");
	expect("instructions,r11,armv8_pmuv3/r11/", "0:1; 4:11; 7:11 cpus=f");
}

TEST(hybrid_groups)
{
	use_machine("hybrid");
	expect("{cycles,cs}:D", "0:a00000000 pinned cpus=f0; 1:3 cpus=f0 member; "
				"0:400000000 pinned cpus=f; 1:3 cpus=f member");
	expect("{slots,cycles}", "4:400 cpus=f; 0:400000000 cpus=f member; 0:a00000000 cpus=f0");
	expect("{cs,faults}", "1:3; 1:2 member");
}

TEST(breakpoints)
{
	expect("mem:0x1000", "5:0 config1=1000 config2=4 bp_type=3");
	expect("mem:4096/8:w:u", "5:0 config1=1000 config2=8 bp_type=2 -kernel -hv");
	expect("mem:0x1000:k", "5:0 config1=1000 config2=4 bp_type=3 -user -hv");
	expect("mem:0x1000/2:r/period=5/", "5:0 config1=1000 config2=2 bp_type period=5");
	expect("mem:0x1000/period=5/", "5:0 config1=1000 config2=4 bp_type=3 period=5");
#ifdef __x86_64__
	expect("mem:0x1000:x", "5:0 config1=1000 config2=8 bp_type=4");
#endif
	expect_error("mem:0x1000:rx", "r, w, rw or x");
	expect_error("mem:0x1000:ww", "r, w, rw or x");
	expect_error("mem:main", "expected an address");
}

TEST(misspellings)
{
	expect_error("cs,cycels:u", "unknown event 'cycels'; did you mean 'cycles'?");
	expect_error("L1-dcache-load-mises", "'L1-dcache-load-misses'?");
	expect_error("mem_loads", "'mem-loads'?");
	expect_error("cpu/mem-load/", "'mem-loads'?");
	expect_error("cpu/umaks=1/", "'umask'?");
	expect_error("cs/peroid=1/", "'period'?");
	expect_error("mrs/tsc/", "'msr'?");
	expect_error("msr", "is a PMU");
}

TEST(syntax_errors)
{
	expect_error("", "expected an event");
	expect_error("cs,,faults", "expected an event\n  cs,,faults\n     ^");
	expect_error("cpu/event=1", "expected ',' or '/'\n  cpu/event=1\n             ^");
	expect_error("cpu/event=/", "expected a value");
	expect_error("cs/name='a/", "expected a closing quote");
	expect_error("{cs,faults", "expected ',' or '}'");
	expect_error("{cs,{faults}}", "expected an event");
	expect_error("cs faults", "expected ',' or the end");
}

TEST(renaming_for_user_mode)
{
	static const char *const cases[][2] = {
		{ "cycles", "cycles:u" },
		{ "cycles:pp", "cycles:ppu" },
		{ "cpu/event=1/", "cpu/event=1/u" },
		{ "cpu/event=1/P", "cpu/event=1/Pu" },
		{ "mem:0x10/8", "mem:0x10/8:u" },
		{ "mem:0x10:w", "mem:0x10:w:u" },
		{ "cs/name=sched:sched_switch/", "sched:sched_switch:u" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_EVENTS struct sonde_events *events = parse(cases[i][0]);

		assert_ok(event_rename_user_only(events->list.items));
		assert_string_equal(sonde_events_name(events, 0), cases[i][1]);
	}
}

TEST(cpu_lists)
{
	static const char *const bad[] = { "a", "1,", ",1", "3-1", "1-", "-1", "1 2", "0-8192" };
	AUTO_BUFFER struct buffer members = { 0 };
	struct cpus cpus;

	assert_ok(cpus_parse("0,62-65, 8191\n", &cpus));
	cpus_each(cpu, &cpus)
		put_format(&members, "%d ", cpu);
	assert_string_equal(buffer_text(&members), "0 62 63 64 65 8191 ");
	assert_int_equal(cpus_count(&cpus), 6);
	assert_true(cpus_has(&cpus, 64));
	assert_false(cpus_has(&cpus, 1) || cpus_has(&cpus, -1) || cpus_has(&cpus, CPUS_MAX));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct sonde_error *error = cpus_parse(bad[i], &cpus);

		assert_non_null(error);
		sonde_error_free(error);
	}
	assert_ok(cpus_online(&cpus)); /* which the described machine has no file for */
	assert_int_equal(cpus_count(&cpus), sysconf(_SC_NPROCESSORS_ONLN));
}

static int tracefs_or_skip(void)
{
	int tracefs;
	struct sonde_error *error = tracefs_open(&tracefs);

	if (error) {
		print_message("%s\n", sonde_error_message(error));
		sonde_error_free(error);
		skip();
	}
	return tracefs;
}

TEST(tracepoints)
{
	AUTO_CLOSE int tracefs = tracefs_or_skip();
	long id = file_read_number(tracefs, "events/sched/sched_switch/id", -1);
	char summary[64];

	snprintf(summary, sizeof summary, "2:%lx period=3 -user -hv", id);
	expect("sched:sched_switch/period=3/k", summary);
	expect_names("sched:sched_switch:k", "sched:sched_switch");
	expect_names("sch?d:sched_wakeup*", "sched:sched_wakeup sched:sched_wakeup_new");
	expect_error("sched:sched_swich", "did you mean 'sched:sched_switch'?");
	expect_error("shed:sched_switch", "did you mean 'sched:sched_switch'?");
	expect_error("sched:enable", "unknown tracepoint");
	expect_error("sched:nothing*", "unknown tracepoint");
}

static void expect_file(struct cursor *data, int tracefs, const char *path)
{
	AUTO_BUFFER struct buffer contents = { 0 };

	assert_ok(file_read(tracefs, path, &contents));
	assert_int_equal(take_u64(data), contents.size);
	assert_true(contents.size <= cursor_left(data));
	assert_memory_equal(take_bytes(data, contents.size), contents.data, contents.size);
}

TEST(tracing_data)
{
	AUTO_CLOSE int tracefs = tracefs_or_skip();
	AUTO_EVENTS struct sonde_events *events =
		parse("cs,sched:sched_switch,task:task_rename,sched:sched_wakeup/name=w/"
		      ",sched:sched_switch");
	AUTO_BUFFER struct buffer body = { 0 };

	assert_ok(tracing_data_build(events, &body));

	struct cursor data = cursor_over(body.data, body.size);

	assert_string_equal(take_string(&data), "\027\010Dtracing0.6");
	assert_int_equal(take_u8(&data), BYTE_ORDER == BIG_ENDIAN);
	assert_int_equal(take_u8(&data), sizeof(long));
	assert_int_equal(take_u32(&data), sysconf(_SC_PAGESIZE));
	assert_string_equal(take_string(&data), "header_page");
	expect_file(&data, tracefs, "events/header_page");
	assert_string_equal(take_string(&data), "header_event");
	expect_file(&data, tracefs, "events/header_event");
	assert_int_equal(take_u32(&data), 0); /* ftrace's own formats */
	assert_int_equal(take_u32(&data), 2);
	assert_string_equal(take_string(&data), "sched");
	assert_int_equal(take_u32(&data), 2);
	expect_file(&data, tracefs, "events/sched/sched_switch/format");
	expect_file(&data, tracefs, "events/sched/sched_wakeup/format");
	assert_string_equal(take_string(&data), "task");
	assert_int_equal(take_u32(&data), 1);
	expect_file(&data, tracefs, "events/task/task_rename/format");
	assert_int_equal(take_u32(&data), 0); /* kernel symbols */
	take_bytes(&data, take_u32(&data));   /* printk formats */
	assert_int_equal(take_u64(&data), 0); /* command lines */
	assert_false(data.overrun);
	assert_int_equal(cursor_left(&data), 0);
}

TEST(no_tracing_data_without_tracepoints)
{
	AUTO_EVENTS struct sonde_events *events = parse("cs,cycles");
	AUTO_BUFFER struct buffer body = { 0 };

	assert_ok(tracing_data_build(events, &body));
	assert_int_equal(body.size, 0);
}

/* xorshift64, so that a failure is the same everywhere. */
/* Gives cpu/scattered/ the bits of `mask` in config1, as ranges. */
static void describe_scattered(uint64_t mask)
{
	AUTO_BUFFER struct buffer format = { 0 };

	for (int bit = 0; bit < 64; bit++) {
		int first = bit;

		while (bit < 64 && mask & BIT(bit))
			bit++;
		if (bit > first)
			put_format(&format, "%s%d-%d", format.size ? "," : "config1:", first,
				   bit - 1);
	}
	describe("cpu", "format/scattered", buffer_text(&format));
}

static uint64_t gather(uint64_t bits, uint64_t mask)
{
	uint64_t value = 0;

	for (int bit = 63; bit >= 0; bit--)
		if (mask & BIT(bit))
			value = value << 1 | (bits >> bit & 1);
	return value;
}

TEST(values_survive_any_format)
{
	uint64_t seed = 1;
	char text[96];

	for (int round = 0; round < 300; round++) {
		uint64_t mask = next_random(&seed), others = next_random(&seed);
		uint64_t most = gather(mask, mask), value = next_random(&seed) & most;

		describe_scattered(mask);
		snprintf(text, sizeof text, "cpu/scattered=%" PRIu64 ",config1=%#" PRIx64 "/",
			 value, others);

		AUTO_EVENTS struct sonde_events *events = parse(text);
		uint64_t config = sonde_events_attr(events, 0)->config1;

		assert_int_equal(gather(config, mask), value);
		assert_int_equal(config & ~mask, others & ~mask);
		snprintf(text, sizeof text, "cpu/scattered=%" PRIu64 "/", most + 1);
		expect_error(text, "too large");
	}
}

static void put_garbage(struct buffer *text, uint64_t *seed)
{
	static const char *const pieces[] = {
		",",	  ",",	  "/",	       "/",    "{",	"}",	 ":",	 "=",	   " ",
		"'",	  "u",	  "pp",	       "0x",   "7",	"?",	 "..",	 "cs",	   "cs",
		"cycles", "r1a8", "cpu_core/", "mem:", "slots", "event", "name", "period",
	};

	for (uint64_t count = next_random(seed) % 8; count; count--) {
		uint64_t pick = next_random(seed) % (ARRAY_SIZE(pieces) + 1);

		if (pick < ARRAY_SIZE(pieces))
			put_text(text, pieces[pick]);
		else
			put_repeated(text, (char)next_random(seed), count % 2 ? 1 : 254 + count);
	}
}

TEST(garbage_adds_events_or_nothing)
{
	AUTO_EVENTS struct sonde_events *events = parse("dummy");
	uint64_t seed = 2;

	use_machine("hybrid");
	for (int round = 0; round < 5000; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		size_t before = sonde_events_count(events);

		put_garbage(&text, &seed);

		struct sonde_error *error = sonde_events_add(events, buffer_text(&text));

		if (error)
			assert_int_equal(sonde_events_count(events), before);
		else
			assert_true(sonde_events_count(events) > before);
		sonde_error_free(error);
	}
	assert_true(sonde_events_count(events) > 50); /* some of it made sense */
}

/* Encodes a name as its length, which shows just what was asked. */
static struct sonde_error *resolve_to_length(void *type, const char *name,
					     struct sonde_events *found)
{
	struct perf_event_attr attr = { .type = *(uint32_t *)type, .config = strlen(name) };

	if (starts_with(name, "bad"))
		return sonde_resolver_error(EINVAL, "100% wrong");
	return starts_with(name, "cycel") ? NULL : sonde_events_add_attr(found, name, &attr);
}

static struct sonde_error *new_with_length_resolver(struct sonde_events **events)
{
	static uint32_t uncore_imc_2 = 22;

	TRY(sonde_events_new(events));
	sonde_events_set_resolver(*events, resolve_to_length, &uncore_imc_2);
	return NULL;
}

TEST(a_resolver_gets_the_unknown_names)
{
	new_events = new_with_length_resolver;
	expect("cs,tsc", "1:3; 9:0");
	expect("a.b,a:bc,/a/b:c,a/b:c+4%return",
	       "16:3 cpus=11; 16:4 cpus=11; 16:6 cpus=11; 16:e cpus=11");
	expect("./a:u,./a:b::u,a::b:c=1", "16:5 cpus=11; 16:8 cpus=11; 16:8 cpus=11");
	expect("./a:b:k", "16:5 -user -hv cpus=11");
	expect("./a:b/period=3,umask=1/k", "16:105 period=3 -user -hv cpus=11");
	expect("uncore_imc_2/a.b,umask=1/", "16:103 cpus=11");
	expect_names("{/a:b:u, c.d/name=e/}", "/a:b:u e");
	expect_error("cpu/a.b/", "'a.b' is not an event of cpu");
	expect_error("a.b,bad:name", "100% wrong");
	expect_error("cycels", "did you mean 'cycles'?");
}

static struct sonde_error *count_name(void *count, const char *name, const char *description)
{
	(void)name, (void)description;
	++*(size_t *)count;
	return NULL;
}

/* The encodings are those of Intel's manual for Skylake. */
TEST(names_from_libpfm4)
{
	size_t count = 0;

	setenv("LIBPFM_FORCE_PMU", "skl", true);
	assert_ok(pfm_events_each(count_name, &count));
	if (!count) {
		print_message("this build of libpfm4 has no tables for x86\n");
		skip();
	}
	new_events = events_new_with_resolvers;
	expect("mem_load_retired.l3_miss,MEM_LOAD_RETIRED:L3_MISS,skl::MEM_LOAD_RETIRED:L3_MISS",
	       "4:20d1; 4:20d1; 4:20d1");
	expect("br_misp_retired.all_branches,uops_issued.any", "4:c5; 4:10e");
	expect("mem_load_retired.l3_miss:k,MEM_LOAD_RETIRED:L3_MISS:k=1",
	       "4:20d1 -user -hv; 4:20d1 -user -hv");
	expect("UOPS_ISSUED:ANY:u:k", "4:10e -hv");
	expect("UOPS_ISSUED:ANY:c=1:i,UOPS_ISSUED:ANY:c=1:e", "4:180010e; 4:104010e");
	expect("cpu/uops_issued.any,edge,period=3/", "4:4010e period=3");
	expect_error("mem_load_retired.l3_mis", "did you mean 'mem_load_retired.l3_miss'?");
	expect_error("mem_laod_retired.l3_miss", "did you mean 'mem_load_retired.l3_miss'?");
	expect_error("UOPS_ISSUED:ANY:c=999", "libpfm4 refuses");
	expect_error("cycels", "did you mean 'cycles'?");
	expect_error("cs:x", "unknown modifier 'x'");
}

#define ON_PLAIN_MACHINE(test) cmocka_unit_test_setup(test, use_plain_machine)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_PLAIN_MACHINE(symbolic_names),
		ON_PLAIN_MACHINE(cache_names),
		ON_PLAIN_MACHINE(descriptions),
		ON_PLAIN_MACHINE(pmu_terms),
		ON_PLAIN_MACHINE(aliases),
		ON_PLAIN_MACHINE(a_term_replaces_the_value_in_an_alias),
		ON_PLAIN_MACHINE(uncore_families),
		ON_PLAIN_MACHINE(common_terms),
		ON_PLAIN_MACHINE(what_we_lack_is_refused_by_name),
		ON_PLAIN_MACHINE(modifiers),
		ON_PLAIN_MACHINE(groups),
		ON_PLAIN_MACHINE(white_space),
		ON_PLAIN_MACHINE(hybrid_events),
		ON_PLAIN_MACHINE(hybrid_groups),
		ON_PLAIN_MACHINE(breakpoints),
		ON_PLAIN_MACHINE(misspellings),
		ON_PLAIN_MACHINE(syntax_errors),
		ON_PLAIN_MACHINE(renaming_for_user_mode),
		ON_PLAIN_MACHINE(cpu_lists),
		ON_PLAIN_MACHINE(tracepoints),
		ON_PLAIN_MACHINE(tracing_data),
		ON_PLAIN_MACHINE(no_tracing_data_without_tracepoints),
		ON_PLAIN_MACHINE(a_resolver_gets_the_unknown_names),
		ON_PLAIN_MACHINE(names_from_libpfm4),
		ON_PLAIN_MACHINE(values_survive_any_format),
		ON_PLAIN_MACHINE(garbage_adds_events_or_nothing),
	};

	return cmocka_run_group_tests(tests, describe_machines, remove_machines);
}
