/* Interned paths of numbers: each distinct path from the root is one node, with a weight. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "base/vec.h"

struct weight {
	uint64_t period, samples;
};

static inline void weight_add(struct weight *sum, struct weight weight)
{
	sum->period += weight.period;
	sum->samples += weight.samples;
}

/* It wraps around, so that adding it takes the weight away. */
static inline struct weight weight_negated(struct weight weight)
{
	return (struct weight){ -weight.period, -weight.samples };
}

struct trie_node {
	uint32_t key, parent;
	uint32_t recent; /* the child that was last asked for */
	bool is_in_table;
	struct weight weight;
};

/*
 * Node 0 is the root, and a parent comes before its children. Most nodes have one child, or are
 * asked for the same one again, so a child enters the table only when a sibling displaces it.
 */
struct trie {
	VEC(struct trie_node) nodes;
	struct table children;
};

MUST_CHECK struct sonde_error *trie_init(struct trie *trie);
void trie_free(struct trie *trie);

MUST_CHECK struct sonde_error *trie_turn(struct trie *trie, uint32_t key, uint32_t *node);

/* Adds a child that the caller keeps track of: trie_descend never finds it. */
MUST_CHECK struct sonde_error *trie_add(struct trie *trie, uint32_t parent, uint32_t key,
					uint32_t *node);

/* Moves `node` to its child for `key`, which is added if it is new. */
MUST_CHECK static inline struct sonde_error *trie_descend(struct trie *trie, uint32_t key,
							  uint32_t *node)
{
	uint32_t recent = trie->nodes.items[*node].recent;

	if (!recent || trie->nodes.items[recent].key != key)
		return trie_turn(trie, key, node);
	*node = recent;
	return NULL;
}
