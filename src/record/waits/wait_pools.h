/*
 * Shares out the time of a thread's waits whose stacks were not taken. Waits are pooled by their
 * state and rough length, and a pool's time goes to the stacks of its own waits that were taken
 * lately. So the sum stays exact, and a wait never goes under the stack of a much longer or shorter
 * one.
 */
#pragma once

#include "pipeline/wall.h"
#include "record/waits/wait_stack.h"

/* For how long time may be held back, in the hope of a stack. */
#define LONGEST_HOLD (300 * NS_PER_MS)

/* A stack that was taken, and so stands for others of its pool. */
struct witness {
	struct wait_stack *stack;
	double weight; /* the time that its waits are likely to stand for */
};

struct wait_pool {
	enum wall_state state;
	unsigned length_class;
	uint64_t time, held_since;
	VEC(struct witness) witnesses;
	uint64_t witnessed_at;
	bool has_new_witnesses;
};

typedef VEC(struct wait_pool) wait_pools;

void wait_pools_free(wait_pools *pools);

/* Such a wait has its own stack, or none. */
bool is_too_long_to_pool(enum wall_state state, uint64_t length);

/* Finds the pool for such a wait, or adds it. NULL if memory ran out. */
struct wait_pool *wait_pools_get(wait_pools *pools, enum wall_state state, uint64_t length);

void wait_pool_add_time(struct wait_pool *pool, uint64_t time, uint64_t now);

/* Takes the stack over. */
void wait_pool_add_witness(struct wait_pool *pool, struct witness witness, uint64_t now);

/* The stack is NULL for time that has no witness. */
typedef struct sonde_error *share_taker(void *context, enum wall_state state,
					struct wait_stack *stack, uint64_t time);

/* Hands out the pool's time, unless it is worth waiting for a witness and `is_last` allows that. */
MUST_CHECK struct sonde_error *wait_pool_share(struct wait_pool *pool, uint64_t now, bool is_last,
					       share_taker *take, void *context);

/* If one of its witnesses is outdated in that space, hands out its time and starts anew. */
MUST_CHECK struct sonde_error *wait_pool_renew(struct wait_pool *pool, const struct space *space,
					       uint64_t now, share_taker *take, void *context);
