/* All samples, summed by event, context and stack of sites. Every report is drawn from this. */
#pragma once

#include "analysis/address_sums.h"
#include "analysis/call_tree.h"
#include "analysis/trie.h"
#include "analysis/waiters.h"
#include "process/site.h"

/*
 * Under the root of `stacks` are the contexts, and under those the frames, outermost first. The
 * last node of a stack has its weight, and is where the sample was taken.
 */
struct event_profile {
	struct weight taken;	 /* by the filter */
	struct weight recorded;	 /* those that it leaves out too */
	struct wall_split split; /* of the periods that are taken, if it is a wall clock */
	struct trie stacks;
	VEC(uint32_t) contexts;		/* their nodes, or 0 */
	struct address_sums by_address; /* if the profile keeps them */
};

struct seen_site {
	const struct site *site; /* NULL if it is in no stack */
	uint64_t address;	 /* in the first sample that had it */
	pid_t pid;		 /* the process, if the code was made at run time; else 0 */
};

static inline struct seen_site seen_at(const struct item *item, const struct frame *frame)
{
	return (struct seen_site){ frame->site, frame->address,
				   frame->module->kind == MODULE_ANONYMOUS ? item->sample.pid : 0 };
}

/* All zeroes is an empty one. */
struct profile {
	/* For the caller to set. */
	size_t max_stack; /* 0 keeps every frame */
	bool omits_stacks;
	bool counts_samples;  /* each as a period of 1 */
	bool omits_unnamed;   /* frames, and samples that were taken in one */
	bool keeps_addresses; /* of lone samples */

	VEC(struct event_profile) events; /* by catalog index, up to the last that was sampled */
	VEC(struct seen_site) sites;	  /* see number_site */
	struct table own_sites;		  /* the numbers of those that have a pid */
};

/* Takes any item. Samples are kept apart by `context`, a small number of the caller's choice. */
MUST_CHECK struct sonde_error *profile_add(struct profile *profile, const struct item *item,
					   uint32_t context);

/* Takes a sample, and counts it with another period than its own. */
MUST_CHECK struct sonde_error *profile_add_as(struct profile *profile, const struct item *item,
					      uint32_t context, uint64_t period);

/* A sample that the filter takes, for a profile that omits stacks. */
struct lone_sample {
	size_t event;
	struct seen_site leaf;
	uint64_t period;
	uint64_t address; /* if the profile keeps those */
};

/* Many at once, so that the waits for memory overlap. */
MUST_CHECK struct sonde_error *profile_add_lone(struct profile *profile,
						const struct lone_sample *samples,
						const uint32_t *contexts, size_t count);

/* Call this after the last sample, if it keeps addresses. */
MUST_CHECK struct sonde_error *profile_sort_addresses(struct profile *profile);
void profile_free(struct profile *profile);

/* An empty one if the event has no samples. */
const struct event_profile *profile_of(const struct profile *profile, size_t event);

/* The stacks of all contexts, as functions. The weights are periods. Free it even if this fails. */
MUST_CHECK struct sonde_error *profile_call_tree(const struct profile *profile, size_t event,
						 struct call_tree *tree);

static inline bool is_context(const struct trie_node *node)
{
	return !node->parent;
}

/* Whether it is where a sample was taken, but no frame: after a skid, or without a stack. */
static inline bool is_bare_leaf(const struct trie_node *node)
{
	return node->key & 1;
}

/* The node of a frame's caller, or its context. A leaf replaces the frame that skidded from it. */
static inline uint32_t caller_node(const struct trie *stacks, const struct trie_node *node)
{
	const struct trie_node *parent = &stacks->nodes.items[node->parent];

	return is_bare_leaf(node) && !is_context(parent) ? parent->parent : node->parent;
}

static inline const struct seen_site *site_of(const struct profile *profile,
					      const struct trie_node *node)
{
	return &profile->sites.items[node->key >> 1];
}
