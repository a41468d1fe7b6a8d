/* The model of a memory access, against the kernel's own names for the bits. */
#include <sonde/access.h>

#include "support.h"

#define S PERF_MEM_S

static struct sonde_access decode(uint64_t fields, struct sonde_sample sample)
{
	struct sonde_access access = { sizeof access };

	sonde_access_decode(&(struct perf_event_attr){ .sample_type = fields }, &sample, &access);
	return access;
}

static struct sonde_access of_source(uint64_t source)
{
	return decode(PERF_SAMPLE_DATA_SRC, (struct sonde_sample){ .data_source = source });
}

TEST(not_available_is_unknown)
{
	struct sonde_access access = of_source(S(OP, NA) | S(LVL, NA) | S(SNOOP, NA) | S(LOCK, NA) |
					       S(TLB, NA) | S(LVLNUM, NA) | S(BLK, NA));

	assert_false(access.operation || access.level || access.outcome || access.snoop);
	assert_false(access.tlb || access.tlb_outcome || access.blocked || access.is_locked);
	assert_string_equal(sonde_level_name(access.level), "N/A");
}

TEST(each_field_is_read)
{
	struct sonde_access access = of_source(
		S(OP, STORE) | S(LVL, MISS) | S(LVLNUM, PMEM) | S(REMOTE, REMOTE) | S(HOPS, 2) |
		S(SNOOP, HITM) | S(SNOOPX, FWD) | S(LOCK, LOCKED) | S(TLB, L2) | S(TLB, WK) |
		S(TLB, MISS) | S(BLK, ADDR) | UINT64_C(9) << 46);

	assert_int_equal(access.operation, SONDE_OPERATION_STORE);
	assert_int_equal(access.level, SONDE_LEVEL_PERSISTENT);
	assert_int_equal(access.outcome, SONDE_OUTCOME_MISS);
	assert_int_equal(access.distance, SONDE_DISTANCE_SOCKET);
	assert_int_equal(access.snoop, SONDE_SNOOP_MODIFIED | SONDE_SNOOP_FORWARDED);
	assert_int_equal(access.tlb, SONDE_TLB_L2 | SONDE_TLB_WALKER);
	assert_int_equal(access.tlb_outcome, SONDE_OUTCOME_MISS);
	assert_int_equal(access.blocked, SONDE_BLOCK_ADDRESS);
	assert_int_equal(access.region, 9);
	assert_true(access.is_remote && access.is_locked);
}

TEST(a_level_number_outranks_the_old_bits)
{
	assert_int_equal(of_source(S(LVL, L3) | S(LVLNUM, L4)).level, SONDE_LEVEL_L4);
	assert_int_equal(of_source(S(LVL, L3) | S(LVLNUM, NA)).level, SONDE_LEVEL_L3);
	assert_int_equal(of_source(S(LVL, LFB)).level, SONDE_LEVEL_FILL_BUFFER);
	assert_int_equal(of_source(S(LVL, REM_RAM2)).level, SONDE_LEVEL_RAM);
	assert_true(of_source(S(LVL, REM_RAM2)).is_remote);
	assert_false(of_source(S(LVL, L3) | S(LVL, REM_CCE1)).is_remote);
}

TEST(a_weight_has_parts_only_as_a_struct)
{
	struct sonde_sample sample = { .weight = 0x0003000200000001 };
	struct sonde_access parts = decode(PERF_SAMPLE_WEIGHT_STRUCT, sample);

	assert_int_equal(parts.latency, 1);
	assert_int_equal(parts.instruction_latency, 2);
	assert_int_equal(parts.retire_latency, 3);
	assert_int_equal(decode(PERF_SAMPLE_WEIGHT, sample).latency, sample.weight);
	assert_int_equal(decode(PERF_SAMPLE_WEIGHT, sample).instruction_latency, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(not_available_is_unknown),
		cmocka_unit_test(each_field_is_read),
		cmocka_unit_test(a_level_number_outranks_the_old_bits),
		cmocka_unit_test(a_weight_has_parts_only_as_a_struct),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
