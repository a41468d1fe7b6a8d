/* Ties copies to samples in a simulated ring, and reads stacks from their pages. */
#include <linux/bpf.h>
#include <linux/version.h>

#include "record/deep/deep_records.h"
#include "record/deep/deep_ring.h"
#include "support.h"
#include "unwind/deep_walk.h"

enum {
	CPUS = 3,
	STRIDE = BPF_RINGBUF_HDR_SZ + sizeof(struct deep_entry),
	RING_SIZE = 1 << 20, /* it is never lapped */
	SAMPLES = 10000,
	SP = 0x7000,
};

struct simulation {
	struct deep_program program;
	struct deep_ring ring;
	uint64_t head, tail, now, last_run[CPUS];
	VEC(struct deep_query) waiting[CPUS];
	const struct deep_entry *truth[3 * SAMPLES]; /* by the sample's time */
	size_t found;
	unsigned seed;
};

static unsigned below(struct simulation *simulation, unsigned limit)
{
	return (unsigned)rand_r(&simulation->seed) / 16 % limit;
}

/* All samples look alike, so only their order can tell them apart. */
static const struct deep_entry *run_program(struct simulation *simulation, uint32_t cpu)
{
	uint32_t *length = (void *)(simulation->program.entries + simulation->head);
	struct deep_entry *entry = (void *)(length + 2);
	uint64_t before = simulation->last_run[cpu];

	simulation->last_run[cpu] = ++simulation->now;
	if (!below(simulation, 3))
		return NULL;
	*length = sizeof *entry;
	*entry = (struct deep_entry){ simulation->now, before, SP, cpu };
	simulation->head += STRIDE;
	return entry;
}

static void take_sample(struct simulation *simulation, uint32_t cpu, uint64_t *lost)
{
	bool runs_first = simulation->ring.runs_first;
	const struct deep_entry *entry = runs_first ? run_program(simulation, cpu) : NULL;
	uint64_t time = ++simulation->now;

	simulation->truth[time] = runs_first ? entry : run_program(simulation, cpu);
	if (!below(simulation, 10)) {
		++*lost;
		return;
	}
	assert_true(vec_push(&simulation->waiting[cpu],
			     (struct deep_query){ cpu, 1, time, SP, .drops = *lost }));
}

static void drain(struct simulation *simulation, uint32_t cpu)
{
	vec_each(query, &simulation->waiting[cpu]) {
		bool follows_loss = simulation->ring.lanes.items[cpu].drops != query->drops;
		const struct deep_entry *entry = deep_ring_find(&simulation->ring, query);

		if (entry || !simulation->ring.runs_first || !follows_loss)
			assert_ptr_equal(entry, simulation->truth[query->time]);
		simulation->found += entry != NULL;
	}
	simulation->waiting[cpu].count = 0;
	deep_ring_release(&simulation->ring);
}

static void simulate(bool runs_first)
{
	AUTO_FREE struct simulation *simulation = calloc(1, sizeof *simulation);
	AUTO_FREE char *entries = calloc(1, RING_SIZE);
	struct deep_lane lanes[CPUS] = { 0 };
	uint64_t lost[CPUS] = { 0 };

	simulation->program = (struct deep_program){ .ring_size = RING_SIZE,
						     .tail = &simulation->tail,
						     .head = &simulation->head,
						     .entries = entries };
	simulation->ring = (struct deep_ring){ &simulation->program, runs_first, { lanes, CPUS } };
	for (size_t i = 0; i < SAMPLES; i++) {
		uint32_t cpu = below(simulation, CPUS);

		take_sample(simulation, cpu, &lost[cpu]);
		if (!below(simulation, 8))
			drain(simulation, below(simulation, CPUS));
	}
	assert_in_range(simulation->found, SAMPLES / 2, SAMPLES);
	assert_in_range(simulation->head - simulation->tail, 0, 500 * STRIDE);
	for (size_t cpu = 0; cpu < CPUS; cpu++)
		vec_free(&simulation->waiting[cpu]);
}

static void copies_go_to_their_own_samples_whatever_is_lost(void **state)
{
	(void)state;
	simulate(false);
	simulate(true);
}

static void words_are_read_across_pages_and_never_from_holes(void **state)
{
	static uint8_t stack[SURE_STACK_ROOM + 3 * DEEP_PAGE];
	const uint64_t sp = 0x10008, first = (sp + SURE_STACK_ROOM) / DEEP_PAGE * DEEP_PAGE;
	AUTO_BUFFER struct buffer out = { 0 };
	uint64_t value;

	(void)state;
	for (size_t i = 0; i < sizeof stack; i++)
		stack[i] = (uint8_t)(i % 251);
	deep_copy_put_rest(&out, sp, (struct sonde_bytes){ stack, sizeof stack });

	struct deep_copy *copy = (void *)out.data;
	struct deep_walk walk = { copy };

	assert_int_equal(copy->count, 3);
	copy->pages[2].address += DEEP_HOLE;
	for (uint64_t at = first - 16; at < first + 4 * (uint64_t)DEEP_PAGE; at++) {
		bool is_there = at >= first && at + 8 <= first + 2 * (uint64_t)DEEP_PAGE;

		assert_int_equal(deep_read(&walk, at, 8, &value), is_there);
		if (is_there)
			assert_memory_equal(&value, stack + (at - sp), 8);
	}
	assert_int_equal(deep_cause_of_miss(copy, sp, copy->pages[2].address + 7, CUT_TOO_DEEP),
			 CUT_COPY_STOPPED);
}

static void kernel_versions_are_those_of_the_source(void **state)
{
	(void)state;
	assert_int_equal(kernel_version("6.1.0-18-amd64", "#1 SMP Debian 6.1.76-1 (2024-02-01)"),
			 KERNEL_VERSION(6, 1, 76));
	assert_int_equal(kernel_version("6.8.0-31-generic", "#31-Ubuntu SMP"),
			 KERNEL_VERSION(6, 8, 0));
	assert_int_equal(kernel_version("6.1.300", ""), KERNEL_VERSION(6, 1, 255));
	assert_int_equal(kernel_version("7.0-rc1", ""), KERNEL_VERSION(7, 0, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(copies_go_to_their_own_samples_whatever_is_lost),
		cmocka_unit_test(words_are_read_across_pages_and_never_from_holes),
		cmocka_unit_test(kernel_versions_are_those_of_the_source),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
