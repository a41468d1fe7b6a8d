/*
 * The way that the last sample's stack took through some tree. Samples in a row share most of
 * their outer frames, so the next one need only be followed from where it parts from that way.
 */
#pragma once

#include "pipeline/item.h"
#include "process/site.h"

struct path_step {
	const struct site *site;
	uint32_t node; /* that it leads to */
};

/* Outermost first. */
typedef VEC(struct path_step) stack_path;

static inline size_t stack_levels(const struct item *item)
{
	return MAX(item->depth, 1);
}

/* Level 0 is the outermost. The leaf takes the place of the frame that skidded from it. */
static inline const struct site *site_at_level(const struct item *item, size_t level)
{
	return level + 1 < item->depth ? item->frames[item->depth - 1 - level].site
				       : item->leaf.site;
}

/* Keeps the steps that the item's first `levels` share. Returns where those lead from `root`. */
static inline uint32_t path_keep_shared(stack_path *path, const struct item *item, size_t levels,
					uint32_t root)
{
	size_t most = MIN(path->count, levels), shared = 0;

	while (shared < most && path->items[shared].site == site_at_level(item, shared))
		shared++;
	path->count = shared;
	return shared ? path->items[shared - 1].node : root;
}
