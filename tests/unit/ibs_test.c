/* The public IBS decoder, on registers from real machines and on damaged ones. */
#include <limits.h>
#include <sonde/ibs.h>

#include "support.h"

static const struct sonde_ibs_cpu zen2 = { 0x17, 0x31 }, zen3 = { 0x19, 0x01 },
				  zen4 = { 0x19, 0x11 };

enum {
	OLD_CAPABILITIES = 0x3ff,
	ZEN4_CAPABILITIES = 0xbff,
	OP_SAMPLE = 3 << 17,
};

struct __attribute__((packed)) raw {
	uint32_t capabilities;
	uint64_t registers[9];
};

static struct sonde_bytes bytes_of(const struct raw *raw, size_t registers)
{
	return (struct sonde_bytes){ raw, sizeof raw->capabilities + registers * sizeof(uint64_t) };
}

/* The given column of the `nth` line that has `key`. */
static void read_cell(const char *table, const char *key, int nth, int column, char cell[512])
{
	char path[PATH_MAX], line[1024] = "", *rest = line;
	const char *corpus = getenv("SONDE_CORPUS");
	FILE *file;

	if (!corpus || !*corpus) {
		print_message("SONDE_CORPUS is not set\n");
		skip();
	}
	snprintf(path, sizeof path, "%s/ibs/%s.tsv", corpus, table);
	assert_non_null(file = fopen(path, "re"));
	while (nth >= 0 && fgets(line, sizeof line, file))
		nth -= !!strstr(line, key);
	fclose(file);
	assert_int_equal(nth, -1);
	while (column--)
		strsep(&rest, "\t");
	snprintf(cell, 512, "%s", strsep(&rest, "\t"));
}

static uint64_t real_register(const char *name, int nth)
{
	char cell[512];

	read_cell("registers", name, nth, 2, cell);
	return strtoull(cell, NULL, 16);
}

static struct sonde_sample real_sample(const char *pmu, uint64_t record[32])
{
	const struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
			       PERF_SAMPLE_RAW,
	};
	struct sonde_sample sample;
	char hex[512] = "";

	read_cell("records", pmu, 0, 4, hex);
	for (size_t i = 0; hex[2 * i] && hex[2 * i + 1]; i++)
		((uint8_t *)record)[i] =
			(uint8_t)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	assert_ok(sonde_sample_decode(&attr, (const void *)record, &sample));
	return sample;
}

static struct sonde_ibs_op real_op(int nth, uint32_t capabilities, struct sonde_ibs_cpu cpu)
{
	struct raw raw = {
		capabilities,
		{ real_register("\tibs_op_ctl\t", nth), 0, real_register("\tibs_op_data\t", nth),
		  real_register("\tibs_op_data2\t", nth), real_register("\tibs_op_data3\t", nth) }
	};
	struct sonde_ibs_op op = { sizeof op };

	assert_true(sonde_ibs_op_decode(bytes_of(&raw, 8), cpu, &op));
	return op;
}

static struct sonde_access access_of(const struct sonde_ibs_op *op)
{
	struct sonde_access access = { sizeof access };

	assert_true(sonde_ibs_op_access(op, &access));
	return access;
}

TEST(real_records_agree_with_their_own_ip_and_period)
{
	uint64_t record[32];
	struct sonde_sample sample = real_sample("ibs_fetch\t", record);
	struct sonde_ibs_fetch fetch = { sizeof fetch };
	struct sonde_ibs_op op = { sizeof op };
	struct sonde_access access = { sizeof access };

	assert_true(sonde_ibs_fetch_decode(sample.raw, zen2, &fetch));
	assert_int_equal(fetch.address, sample.ip);
	assert_in_range(fetch.max_count, sample.period - 15, sample.period + 15);
	assert_int_equal(fetch.latency, 190);
	assert_false(fetch.valid & SONDE_IBS_FETCH_HAS_PHYSICAL);

	sample = real_sample("ibs_op\t", record);
	assert_true(sonde_ibs_op_decode(sample.raw, zen2, &op));
	assert_int_equal(op.ip, sample.ip);
	assert_in_range(op.max_count, sample.period - 15, sample.period + 15);
	assert_false(op.valid & (SONDE_IBS_OP_HAS_ADDRESS | SONDE_IBS_OP_HAS_BRANCH_TARGET));
	assert_false(sonde_ibs_op_access(&op, &access));
}

TEST(real_stores)
{
	struct sonde_ibs_op op = real_op(0, OLD_CAPABILITIES, zen2);

	assert_int_equal(op.max_count, 10000000);
	assert_int_equal(op.count, 158);
	assert_true(op.counts_ops);
	assert_int_equal(op.width, 4);
	assert_int_equal(access_of(&op).operation, SONDE_OPERATION_STORE);
	assert_int_equal(access_of(&op).level, SONDE_LEVEL_L1);

	op = real_op(2, ZEN4_CAPABILITIES, zen4);
	assert_true(op.is_microcode && op.l1_tlb_hit_2m && op.l1_miss && op.l2_miss);
	assert_int_equal(op.tag_to_retire, 597);
	assert_int_equal(op.width, 32);
	assert_int_equal(op.open_requests, 12);
	assert_int_equal(access_of(&op).level, SONDE_LEVEL_UNKNOWN);
}

TEST(real_loads)
{
	struct sonde_ibs_op op = real_op(1, ZEN4_CAPABILITIES, zen4);
	struct sonde_access access = access_of(&op);

	assert_true(op.l3_miss_only && op.no_miss_buffer && op.l1_tlb_hit_1g);
	assert_int_equal(op.source, SONDE_IBS_SOURCE_NEAR_CACHE);
	assert_int_equal(access.level, SONDE_LEVEL_ANY_CACHE);
	assert_int_equal(access.distance, SONDE_DISTANCE_CORE);
	assert_int_equal(access.snoop, SONDE_SNOOP_MODIFIED);
	assert_int_equal(access.latency, 104);
	assert_int_equal(access.instruction_latency, 113);

	op = real_op(3, ZEN4_CAPABILITIES, zen4);
	access = access_of(&op);
	assert_int_equal(op.completion_to_retire, 512);
	assert_int_equal(access.level, SONDE_LEVEL_RAM);
	assert_false(access.is_remote);
	assert_int_equal(access.latency, 476);
	assert_int_equal(access.tlb, SONDE_TLB_L1);
	assert_int_equal(access.tlb_outcome, SONDE_OUTCOME_HIT);
}

TEST(real_fetches)
{
	struct raw raw = { OLD_CAPABILITIES, { real_register("\tibs_fetch_ctl\t", 0) } };
	struct sonde_ibs_fetch fetch = { sizeof fetch };

	assert_true(sonde_ibs_fetch_decode(bytes_of(&raw, 4), zen2, &fetch));
	assert_int_equal(fetch.max_count, 1048560);
	assert_int_equal(fetch.latency, 7);
	assert_int_equal(fetch.page_size, 4096);
	assert_true(fetch.is_randomized && fetch.is_complete && !fetch.icache_miss);

	raw = (struct raw){ ZEN4_CAPABILITIES, { real_register("\tibs_fetch_ctl\t", 1) } };
	assert_true(sonde_ibs_fetch_decode(bytes_of(&raw, 4), zen4, &fetch));
	assert_int_equal(fetch.latency, 199);
	assert_true(fetch.icache_miss && fetch.l2_miss && fetch.op_cache_miss && fetch.l3_miss);
}

TEST(a_fetch_at_zero_is_no_sample_under_erratum_1197)
{
	struct raw raw = { OLD_CAPABILITIES, { BIT(48) | BIT(49) } };
	struct sonde_ibs_fetch fetch = { sizeof fetch };

	assert_true(sonde_ibs_fetch_decode(bytes_of(&raw, 4), zen2, &fetch));
	assert_false(sonde_ibs_fetch_decode(bytes_of(&raw, 4), zen3, &fetch));
}

TEST(optional_registers_go_by_capabilities)
{
	struct raw raw = { SONDE_IBS_CAN_OP_DATA4, { OP_SAMPLE, [2] = BIT(37), [7] = 7, 8 } };
	struct sonde_ibs_op op = { sizeof op };

	assert_true(sonde_ibs_op_decode(bytes_of(&raw, 8), zen2, &op));
	assert_int_equal(op.data4, 7);
	assert_false(op.valid & SONDE_IBS_OP_HAS_BRANCH_TARGET);

	raw.capabilities |= SONDE_IBS_CAN_BRANCH_TARGET;
	assert_true(sonde_ibs_op_decode(bytes_of(&raw, 9), zen2, &op));
	assert_int_equal(op.branch_target, 7);
	assert_int_equal(op.data4, 8);
}

TEST(no_byte_beyond_the_sample_is_read)
{
	struct sonde_ibs_fetch fetch = { sizeof fetch };
	struct sonde_ibs_op op = { sizeof op };
	struct raw raw;

	memset(&raw, 0xff, sizeof raw);
	for (size_t size = 0; size <= sizeof raw; size++) {
		AUTO_FREE void *copy = exact_copy(&raw, size);
		struct sonde_bytes bytes = { copy, size };

		assert_int_equal(sonde_ibs_fetch_decode(bytes, zen4, &fetch), size >= 28);
		assert_int_equal(sonde_ibs_op_decode(bytes, zen4, &op), size >= 60);
	}
}

TEST(an_older_callers_struct_is_not_overrun)
{
	struct raw raw = { OLD_CAPABILITIES, { OP_SAMPLE, 0x1234 } };
	struct sonde_ibs_op op = { offsetof(struct sonde_ibs_op, address), .address = 99 };

	assert_true(sonde_ibs_op_decode(bytes_of(&raw, 8), zen2, &op));
	assert_int_equal(op.ip, 0x1234);
	assert_int_equal(op.address, 99);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(real_records_agree_with_their_own_ip_and_period),
		cmocka_unit_test(real_stores),
		cmocka_unit_test(real_loads),
		cmocka_unit_test(real_fetches),
		cmocka_unit_test(a_fetch_at_zero_is_no_sample_under_erratum_1197),
		cmocka_unit_test(optional_registers_go_by_capabilities),
		cmocka_unit_test(no_byte_beyond_the_sample_is_read),
		cmocka_unit_test(an_older_callers_struct_is_not_overrun),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
