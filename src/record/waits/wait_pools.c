#include "record/waits/wait_pools.h"

/* Anything longer is blocked at a tick, and still at the next. */
#define LONGEST_POOLED (10 * NS_PER_MS)

enum {
	/*
	 * Waits of under 131 microseconds are one class. Taking a stack lengthens a wait by
	 * several, which must not lift the witnesses out of their pool.
	 */
	SHORTEST_CLASS = 16,
	/* The length of a preemption says little about where it struck. */
	PREEMPTED_CLASSES_IN_ONE = 3,
	MOST_WITNESSES = 1024,
	/* Witnesses get at most this many times their weight; the rest is better left unplaced. */
	FURTHEST_STRETCH = 4,
};

static void forget_witnesses(struct wait_pool *pool)
{
	vec_each(witness, &pool->witnesses)
		wait_stack_free(witness->stack);
	vec_free(&pool->witnesses);
}

void wait_pools_free(wait_pools *pools)
{
	vec_each(pool, pools)
		forget_witnesses(pool);
	vec_free(pools);
}

bool is_too_long_to_pool(enum wall_state state, uint64_t length)
{
	return state == WALL_BLOCKED && length > LONGEST_POOLED;
}

struct wait_pool *wait_pools_get(wait_pools *pools, enum wall_state state, uint64_t length)
{
	unsigned class = 63 - (unsigned)__builtin_clzll(length | BIT(SHORTEST_CLASS));

	if (state == WALL_PREEMPTED)
		class /= PREEMPTED_CLASSES_IN_ONE;
	vec_each(pool, pools)
		if (pool->state == state && pool->length_class == class)
			return pool;
	return vec_push(pools, (struct wait_pool){ state, class }) ? &pools->items[pools->count - 1]
								   : NULL;
}

void wait_pool_add_time(struct wait_pool *pool, uint64_t time, uint64_t now)
{
	if (!pool->time)
		pool->held_since = now;
	pool->time += time;
}

void wait_pool_add_witness(struct wait_pool *pool, struct witness witness, uint64_t now)
{
	if (!pool->has_new_witnesses)
		forget_witnesses(pool);
	pool->has_new_witnesses = true;
	pool->witnessed_at = now;
	vec_each(known, &pool->witnesses)
		if (known->stack->hash == witness.stack->hash) {
			known->weight += witness.weight;
			wait_stack_free(witness.stack);
			return;
		}
	if (pool->witnesses.count == MOST_WITNESSES || !vec_push(&pool->witnesses, witness))
		wait_stack_free(witness.stack);
}

/* Rounds the running sum and not each share, so that nothing is lost. */
static struct sonde_error *share_by_weight(const struct wait_pool *pool, share_taker *take,
					   void *context)
{
	double total = 0, sum = 0;
	uint64_t given = 0;

	vec_each(witness, &pool->witnesses)
		total += witness->weight;

	double shared = MIN((double)pool->time, FURTHEST_STRETCH * total);

	vec_each(witness, &pool->witnesses) {
		sum += witness->weight;

		uint64_t due = (uint64_t)(shared * (sum / total));

		TRY(take(context, pool->state, witness->stack, due - given));
		given = due;
	}
	return take(context, pool->state, NULL, pool->time - given);
}

struct sonde_error *wait_pool_share(struct wait_pool *pool, uint64_t now, bool is_last,
				    share_taker *take, void *context)
{
	bool is_due = pool->has_new_witnesses || is_last || now - pool->held_since >= LONGEST_HOLD;

	pool->has_new_witnesses = false;
	if (pool->witnessed_at + LONGEST_HOLD < (pool->time ? pool->held_since : now))
		forget_witnesses(pool);
	if (!pool->time || !is_due)
		return NULL;
	TRY(share_by_weight(pool, take, context));
	pool->time = 0;
	return NULL;
}

struct sonde_error *wait_pool_renew(struct wait_pool *pool, const struct space *space, uint64_t now,
				    share_taker *take, void *context)
{
	bool is_outdated = false;

	vec_each(witness, &pool->witnesses)
		is_outdated |= wait_stack_is_outdated(witness->stack, space);
	if (!is_outdated)
		return NULL;
	TRY(wait_pool_share(pool, now, true, take, context));
	forget_witnesses(pool);
	return NULL;
}
