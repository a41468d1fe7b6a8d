/* A page's call tree, with its functions and their modules, of one recording or of two. */
#pragma once

#include "analysis/trie.h"
#include "output/labels.h"
#include "output/page/page_packer.h"
#include "process/site.h"

typedef VEC(uint32_t) number_list;

/* Gives functions that match the same number, below UINT64_MAX. Side 0 is the earlier. */
typedef uint64_t function_identifier(const void *context, size_t side,
				     const struct function *function);

struct page_function {
	const struct function *function; /* NULL for the root */
	uint32_t side, number;
	const char *name, *short_name;
};

struct page_stacks {
	function_identifier *identify; /* for the caller to set, if there are two sides */
	const void *identify_context;

	struct trie tree; /* its keys are the numbers of functions */
	VEC(struct page_function) functions;
	struct table by_identity;
	struct {
		number_list numbers; /* by the index of the function; 0 if it has none yet */
		struct labels full, brief;
	} sides[2];

	/* Set by pack_stacks: what the page calls each node, and each function. */
	number_list node_places, function_places;
};

/* Free them even if this fails. */
MUST_CHECK struct sonde_error *page_stacks_init(struct page_stacks *stacks, bool keeps_mangled);
void page_stacks_free(struct page_stacks *stacks);

/* Moves `node` down through the site's function, and through those that are inlined there. */
MUST_CHECK struct sonde_error *page_stacks_descend(struct page_stacks *stacks, size_t side,
						   const struct site *site, uint32_t *node);

/* Writes "modules", "functions" and "stacks". Nothing may be added after. */
MUST_CHECK struct sonde_error *pack_stacks(struct packer *packer, struct page_stacks *stacks);

/* The list's item at `index`, up to which it grows by zeroes. NULL if memory ran out. */
static inline uint32_t *number_at(number_list *list, size_t index)
{
	while (list->count <= index)
		if (!vec_push(list, 0))
			return NULL;
	return &list->items[index];
}
