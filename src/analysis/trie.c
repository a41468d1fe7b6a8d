#include "analysis/trie.h"

struct sonde_error *trie_init(struct trie *trie)
{
	*trie = (struct trie){ 0 };
	TRY_ALLOC(vec_push(&trie->nodes, (struct trie_node){ 0 }));
	return NULL;
}

void trie_free(struct trie *trie)
{
	vec_free(&trie->nodes);
	table_free(&trie->children);
}

static uint64_t edge_key(uint32_t parent, uint32_t key)
{
	return (uint64_t)parent << 32 | key;
}

static struct sonde_error *put_in_table(struct trie *trie, uint32_t index)
{
	struct trie_node *node = &trie->nodes.items[index];

	if (node->is_in_table)
		return NULL;

	struct table_slot *edge = table_insert(&trie->children, edge_key(node->parent, node->key));

	TRY_ALLOC(edge);
	edge->number = index;
	node->is_in_table = true;
	return NULL;
}

struct sonde_error *trie_add(struct trie *trie, uint32_t parent, uint32_t key, uint32_t *node)
{
	*node = (uint32_t)trie->nodes.count;
	TRY_ALLOC(*node < INT32_MAX && vec_push(&trie->nodes, (struct trie_node){ key, parent }));
	return NULL;
}

struct sonde_error *trie_turn(struct trie *trie, uint32_t key, uint32_t *node)
{
	uint32_t parent = *node, displaced = trie->nodes.items[parent].recent;
	const struct table_slot *edge = NULL;

	if (displaced) {
		TRY(put_in_table(trie, displaced));
		edge = table_find(&trie->children, edge_key(parent, key));
	}
	if (edge)
		*node = (uint32_t)edge->number;
	else
		TRY(trie_add(trie, parent, key, node));
	trie->nodes.items[parent].recent = *node;
	return NULL;
}
