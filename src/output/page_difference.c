#include "output/page_difference.h"

#include "analysis/diff.h"
#include "output/page_facts.h"
#include "output/page_lines.h"

struct comparison {
	const struct page_side *sides;
	struct page_stacks stacks;
	struct page_rows rows; /* the event of each is its side */
};

static void comparison_free(struct comparison *comparison)
{
	page_stacks_free(&comparison->stacks);
	page_rows_free(&comparison->rows);
}

static const struct event_profile *profile_at(const struct page_side *side)
{
	return profile_of(side->profile, side->event);
}

static struct sonde_error *add_side(struct comparison *comparison, enum side side)
{
	const struct profile *profile = comparison->sides[side].profile;
	const struct trie *stacks = &profile_at(&comparison->sides[side])->stacks;
	AUTO_FREE uint32_t *calls = calloc(stacks->nodes.count + 1, sizeof *calls);

	TRY_ALLOC(calls);
	for (size_t i = 1; i < stacks->nodes.count; i++) {
		const struct trie_node *node = &stacks->nodes.items[i];

		if (is_context(node))
			continue;
		calls[i] = calls[is_bare_leaf(node) ? stacks->nodes.items[node->parent].parent
						    : node->parent];
		TRY(page_stacks_descend(&comparison->stacks, side, site_of(profile, node)->site,
					&calls[i]));
		if (node->weight.samples)
			TRY(page_rows_add(&comparison->rows,
					  (struct page_row){ .stack = calls[i],
							     .event = side,
							     .weight = node->weight }));
	}
	return NULL;
}

static void pack_heading(struct packer *packer, const struct page_side sides[2])
{
	static const char *const names[] = { "before", "after" };
	struct weight before = profile_at(&sides[BEFORE])->taken;
	struct json *json = &packer->json;

	pack_title(packer, sides[AFTER].replay);
	json_open(json, "facts", '[');
	for (enum side side = BEFORE; side <= AFTER; side++)
		pack_pair(packer, names[side], sides[side].replay->path);
	json_close(json, ']');
	json_open(json, "trust", '[');
	for (enum side side = BEFORE; side <= AFTER; side++) {
		pack_pair(packer, names[side], sides[side].replay->path);
		pack_trust(packer, sides[side].replay);
	}
	json_close(json, ']');
	json_open(json, "difference", '{');
	for (enum side side = BEFORE; side <= AFTER; side++)
		pack_text(packer, names[side], sides[side].replay->path);
	json_number(json, "samplesBefore", before.samples);
	json_number(json, "weightBefore", before.period);
	json_close(json, '}');
}

/* One event and one thread, and nothing of what only a single recording has. */
static void pack_scope(struct packer *packer, const struct comparison *comparison)
{
	const struct page_side *after = &comparison->sides[AFTER];
	struct json *json = &packer->json;

	json_open(json, "events", '[');
	pack_event(packer, &after->replay->pipeline->catalog->events.items[after->event],
		   profile_at(after)->taken);
	json_close(json, ']');
	json_open(json, "threads", '[');
	pack_thread(packer, -1, -1, "all", "all");
	json_close(json, ']');
	pack_time(packer, &comparison->rows);
	pack_lines(packer, &(struct page_lines){ 0 }, &comparison->stacks);
	json_open(json, "sources", '[');
	json_close(json, ']');
	json_text(json, "memory", NULL);
	json_text(json, "exceptions", NULL);
}

static struct weight weight_on(const struct page_row *row, enum side side)
{
	return row->event == side ? row->weight : (struct weight){ 0 };
}

static void pack_samples(struct packer *packer, const struct page_rows *rows)
{
	json_open(&packer->json, "samples", '{');
	pack_row_places(packer, rows);
	pack_column(packer, "event", row, &rows->all, 0);
	pack_column(packer, "count", row, &rows->all, weight_on(row, AFTER).samples);
	pack_column(packer, "weight", row, &rows->all, weight_on(row, AFTER).period);
	pack_column(packer, "countBefore", row, &rows->all, weight_on(row, BEFORE).samples);
	pack_column(packer, "weightBefore", row, &rows->all, weight_on(row, BEFORE).period);
	json_close(&packer->json, '}');
}

struct sonde_error *put_difference_page(struct buffer *out, const struct page_side sides[2],
					function_matcher *match, void *context)
{
	CLEANUP(comparison_free) struct comparison comparison = { sides };
	CLEANUP(packer_free) struct packer packer;

	packer_init(&packer);
	TRY(page_stacks_init(&comparison.stacks, false));
	comparison.stacks.match = match;
	comparison.stacks.match_context = context;
	TRY(add_side(&comparison, BEFORE));
	TRY(add_side(&comparison, AFTER));
	pack_heading(&packer, sides);
	TRY(pack_stacks(&packer, &comparison.stacks));
	TRY(page_rows_finish(&comparison.rows, &comparison.stacks));
	pack_scope(&packer, &comparison);
	pack_samples(&packer, &comparison.rows);
	return packer_finish(&packer, out);
}
