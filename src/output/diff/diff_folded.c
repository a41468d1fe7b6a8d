#include <inttypes.h>

#include "analysis/wall_clock.h"
#include "output/diff/diff.h"
#include "output/text.h"

/* A semicolon would split the frame in two. */
static void put_frame(struct buffer *out, const char *name)
{
	size_t start = out->size;

	put_printable(out, name);
	for (size_t at = start; at < out->size; at++)
		if (out->data[at] == ';')
			out->data[at] = ':';
}

struct sonde_error *put_diff_folded(struct buffer *out, const struct diff *diff)
{
	const struct trie_node *nodes = diff->stacks.nodes.items;
	AUTO_VEC VEC(uint32_t) path = { 0 };
	uint64_t sums[SIDES] = { 0 };

	for (uint32_t leaf = 1; leaf < diff->ends.count; leaf++) {
		const struct diff_cost *costs = diff->ends.items[leaf].costs;

		if (!costs[BEFORE].samples && !costs[AFTER].samples)
			continue;
		for (uint32_t at = leaf; at; at = nodes[at].parent)
			TRY_ALLOC(vec_push(&path, nodes[at].key));
		while (path.count) {
			put_frame(out, diff->functions.items[path.items[--path.count]].name);
			put_char(out, path.count ? ';' : ' ');
		}
		for (enum side side = BEFORE; side < SIDES; side++)
			put_format(out, "%" PRIu64 "%c",
				   diff->is_wall_clock
					   ? next_microseconds(&sums[side], costs[side].period)
					   : costs[side].period,
				   side == BEFORE ? ' ' : '\n');
	}
	return buffer_check(out);
}
