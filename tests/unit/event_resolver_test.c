/* Names that the event syntax leaves to a resolver: a made-up one, and libpfm4. */
#include "record/event_resolver.h"
#include "record/pfm_events.h"

#include "event_machines.h"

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_PLAIN_MACHINE(a_resolver_gets_the_unknown_names),
		ON_PLAIN_MACHINE(names_from_libpfm4),
	};

	return cmocka_run_group_tests(tests, describe_machines, remove_machines);
}
