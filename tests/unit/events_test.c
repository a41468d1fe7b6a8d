/*
 * The event syntax, on machines described by sysfs trees. The expected numbers are the kernel's
 * ABI, and what `SYSFS_PATH=TREE perf record -vv` shows for such trees.
 */
#include "abi/event_name.h"

#include "event_machines.h"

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
		ON_PLAIN_MACHINE(values_survive_any_format),
		ON_PLAIN_MACHINE(garbage_adds_events_or_nothing),
	};

	return cmocka_run_group_tests(tests, describe_machines, remove_machines);
}
