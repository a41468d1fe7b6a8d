#include "analysis/diff/diff_stretches.h"

#include "process/site.h"

/* A slot's number holds both counts. */
#define ONE_SELF UINT64_C(1)
#define ONE_TOTAL (UINT64_C(1) << 32)

typedef VEC(const struct function *) function_path; /* outermost first */

static uint64_t key_of(size_t event, uint32_t id)
{
	return (uint64_t)event << 32 | id;
}

static struct sonde_error *count(struct stretches *stretches, size_t event,
				 const struct function *function, uint64_t amount)
{
	struct table_slot *slot = table_insert(&stretches->counts, key_of(event, function->index));

	TRY_ALLOC(slot);
	slot->number += amount;
	return NULL;
}

/* Makes the path that of the sample, and counts the functions from where the two part. */
static struct sonde_error *follow(struct stretches *stretches, const struct item *item,
				  function_path *path)
{
	const struct function *last_leaf = path->count ? path->items[path->count - 1] : NULL;
	size_t length = 0;

	for (size_t frame = MAX(item->depth, 1); frame--;) {
		const struct site *site = frame ? item->frames[frame].site : item->leaf.site;

		for (size_t scope = site->scope_count; scope--; length++) {
			const struct function *function = site->scopes[scope].function;

			if (length < path->count && path->items[length] == function)
				continue;
			path->count = length;
			TRY_ALLOC(vec_push(path, function));
			TRY(count(stretches, item->event->index, function, ONE_TOTAL));
		}
	}
	path->count = length;

	const struct function *leaf = item->leaf.site->scopes[0].function;

	return leaf == last_leaf ? NULL : count(stretches, item->event->index, leaf, ONE_SELF);
}

struct sonde_error *stretches_add(struct stretches *stretches, const struct item *item)
{
	struct table_slot *slot = table_insert(
		&stretches->paths, key_of(item->event->index, (uint32_t)item->sample.tid));

	TRY_ALLOC(slot);
	slot->pointer = slot->pointer ?: calloc(1, sizeof(function_path));

	function_path *path = slot->pointer;

	TRY_ALLOC(path);
	if (!is_filtered_out(item))
		return follow(stretches, item, path);
	path->count = 0;
	return NULL;
}

struct stretch_count stretches_of(const struct stretches *stretches, size_t event,
				  const struct function *function)
{
	const struct table_slot *slot =
		table_find(&stretches->counts, key_of(event, function->index));
	uint64_t both = slot ? slot->number : 0;

	return (struct stretch_count){ (uint32_t)both, (uint32_t)(both / ONE_TOTAL) };
}

struct sonde_error *stretches_move_self(struct stretches *stretches, size_t event,
					const struct function *from, const struct function *to)
{
	uint64_t moved = stretches_of(stretches, event, from).self * ONE_SELF;

	return count(stretches, event, from, -moved) ?: count(stretches, event, to, moved);
}

void stretches_free(struct stretches *stretches)
{
	table_each(slot, &stretches->paths) {
		function_path *path = slot->pointer;

		if (path)
			vec_free(path);
		free(path);
	}
	table_free(&stretches->paths);
	table_free(&stretches->counts);
}
