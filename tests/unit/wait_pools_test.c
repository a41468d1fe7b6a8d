/* The estimate for waits without stacks, on simulated waits whose places are known. */
#include "record/waits/wait_pools.h"

#include "support.h"

enum {
	PLACES = 4,
	STRIDE = 13,
	WAITS = 40000,
};

struct sums {
	uint64_t by_place[PLACES], unplaced;
};

static struct sonde_error *add_share(void *context, enum wall_state state, struct wait_stack *stack,
				     uint64_t time)
{
	struct sums *sums = context;

	assert_int_equal(state, WALL_BLOCKED);
	*(stack ? &sums->by_place[stack->hash] : &sums->unplaced) += time;
	return NULL;
}

static void add_witness(struct wait_pool *pool, size_t place, uint64_t weight, uint64_t now)
{
	struct wait_stack *stack = calloc(1, sizeof *stack);

	assert_non_null(stack);
	stack->hash = place;
	wait_pool_add_witness(pool, (struct witness){ stack, (double)weight }, now);
}

static void share_all(wait_pools *pools, uint64_t now, bool is_last, struct sums *sums)
{
	vec_each(pool, pools)
		assert_ok(wait_pool_share(pool, now, is_last, add_share, sums));
}

/* Goes round some places, each with a typical length of its own, and gives the time in all. */
static uint64_t simulate(uint64_t seed, size_t places, struct sums *truth, struct sums *found)
{
	uint64_t typical[PLACES], now = 0;
	wait_pools pools = { 0 };

	for (size_t place = 0; place < places; place++)
		typical[place] = 2000 + random_below(&seed, 400000);
	for (size_t i = 0; i < WAITS; i++) {
		size_t place = i % places;
		uint64_t length = typical[place] + random_below(&seed, typical[place] / 2);
		struct wait_pool *pool = wait_pools_get(&pools, WALL_BLOCKED, length);

		assert_non_null(pool);
		now += length;
		truth->by_place[place] += length;
		if (i % STRIDE) {
			wait_pool_add_time(pool, length, now);
		} else {
			found->by_place[place] += length;
			add_witness(pool, place, length * STRIDE, now);
		}
		if (now % (100 * NS_PER_MS) < length)
			share_all(&pools, now, false, found);
	}
	share_all(&pools, now, true, found);
	wait_pools_free(&pools);
	return now;
}

TEST(sum_is_exact_and_each_place_is_within_two_points)
{
	for (uint64_t seed = 1; seed <= 30; seed++) {
		struct sums truth = { 0 }, found = { 0 };
		uint64_t total = simulate(seed * 7919, 2 + seed % (PLACES - 1), &truth, &found);
		uint64_t sum = found.unplaced;

		for (size_t place = 0; place < PLACES; place++) {
			assert_in_range(found.by_place[place] + total / 50, truth.by_place[place],
					truth.by_place[place] + total / 25);
			sum += found.by_place[place];
		}
		assert_int_equal(sum, total);
	}
}

TEST(witness_of_long_ago_or_of_another_length_gets_nothing)
{
	wait_pools pools = { 0 };
	struct sums found = { 0 };

	add_witness(wait_pools_get(&pools, WALL_BLOCKED, NS_PER_MS), 0, NS_PER_S, 0);
	share_all(&pools, NS_PER_MS, false, &found);
	wait_pool_add_time(wait_pools_get(&pools, WALL_BLOCKED, NS_PER_MS), 5, NS_PER_S);
	add_witness(wait_pools_get(&pools, WALL_BLOCKED, 4 * NS_PER_MS), 1, NS_PER_S, NS_PER_S);
	share_all(&pools, NS_PER_S, true, &found);
	assert_int_equal(found.unplaced, 5);
	wait_pools_free(&pools);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sum_is_exact_and_each_place_is_within_two_points),
		cmocka_unit_test(witness_of_long_ago_or_of_another_length_gets_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
