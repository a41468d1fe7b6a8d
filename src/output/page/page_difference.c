#include "output/page/page_difference.h"

#include "output/amounts.h"
#include "output/page/page_facts.h"
#include "output/page/page_lines.h"

struct page_side {
	const struct replay *replay; /* after its run */
	const struct profile *profile;
	size_t event;
};

struct diff_page {
	const struct comparison *comparison;
	struct page_side sides[SIDES];
	struct page_stacks stacks;
	struct page_rows rows; /* the event of each is its side */
};

static void diff_page_free(struct diff_page *page)
{
	page_stacks_free(&page->stacks);
	page_rows_free(&page->rows);
}

static const struct event_profile *profile_at(const struct page_side *side)
{
	return profile_of(side->profile, side->event);
}

static struct sonde_error *add_side(struct diff_page *page, enum side side)
{
	const struct profile *profile = page->sides[side].profile;
	const struct trie *stacks = &profile_at(&page->sides[side])->stacks;
	AUTO_FREE uint32_t *calls = calloc(stacks->nodes.count + 1, sizeof *calls);

	TRY_ALLOC(calls);
	for (size_t i = 1; i < stacks->nodes.count; i++) {
		const struct trie_node *node = &stacks->nodes.items[i];

		if (is_context(node))
			continue;
		calls[i] = calls[caller_node(stacks, node)];
		TRY(page_stacks_descend(&page->stacks, side, site_of(profile, node)->site,
					&calls[i]));
		if (node->weight.samples)
			TRY(page_rows_add(&page->rows,
					  (struct page_row){ .stack = calls[i],
							     .event = side,
							     .weight = node->weight }));
	}
	return NULL;
}

static void pack_side(struct packer *packer, const char *key, const struct page_side *side)
{
	const struct catalog_event *event =
		&side->replay->pipeline->catalog->events.items[side->event];
	AUTO_BUFFER struct buffer amount = { 0 };

	put_format(&amount, "%s: ", event->name);
	put_amount(&amount, event, profile_at(side)->taken);
	if (is_wall_clock(event)) {
		put_text(&amount, ": ");
		put_split(&amount, &profile_at(side)->split);
	}
	json_open(&packer->json, key, '{');
	json_untrusted_text(&packer->json, "path", side->replay->path);
	json_untrusted_text(&packer->json, "amount", buffer_text(&amount));
	json_open(&packer->json, "trust", '[');
	pack_trust(packer, side->replay);
	json_close(&packer->json, ']');
	json_close(&packer->json, '}');
	packer->text.failed |= amount.failed;
}

/* What `put` writes, on one line. */
static void pack_sentences(struct packer *packer, const char *key,
			   const struct comparison *comparison,
			   void (*put)(struct buffer *, const struct comparison *))
{
	AUTO_BUFFER struct buffer text = { 0 };

	put(&text, comparison);
	text.size -= text.size > 0;
	for (size_t i = 0; i < text.size; i++)
		if (text.data[i] == '\n')
			text.data[i] = ' ';
	json_text(&packer->json, key, buffer_text(&text));
	packer->text.failed |= text.failed;
}

/* What the later run costs, if the earlier costs 1 and nothing drifts. */
static double scale_of(const struct comparison *comparison)
{
	if (comparison->rules.only_shares)
		return 1;
	return (growth_of(&comparison->diff.whole) + 1) / comparison->outcome.drift;
}

static void pack_heading(struct packer *packer, const struct diff_page *page)
{
	struct json *json = &packer->json;

	pack_title(packer, page->sides[AFTER].replay);
	json_open(json, "facts", '[');
	json_close(json, ']');
	json_open(json, "trust", '[');
	json_close(json, ']');
	json_open(json, "difference", '{');
	pack_side(packer, "before", &page->sides[BEFORE]);
	pack_side(packer, "after", &page->sides[AFTER]);
	pack_sentences(packer, "whole", page->comparison, put_whole_change);
	pack_sentences(packer, "verdict", page->comparison, put_verdict);
	json_real(json, "scale", scale_of(page->comparison));
	json_bool(json, "isTooShort", is_too_short(page->comparison));
	json_close(json, '}');
}

/* One event and one thread, and nothing of what only a single recording has. */
static void pack_scope(struct packer *packer, const struct diff_page *page)
{
	const struct page_side *after = &page->sides[AFTER];
	struct json *json = &packer->json;

	json_open(json, "events", '[');
	pack_event(packer, &after->replay->pipeline->catalog->events.items[after->event],
		   profile_at(after)->taken, false);
	json_close(json, ']');
	json_open(json, "threads", '[');
	pack_thread(packer, -1, -1, "all", "all");
	json_close(json, ']');
	pack_time(packer, &page->rows);
	pack_lines(packer, &(struct page_lines){ 0 }, &page->stacks);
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
	pack_column(packer, "weightBefore", row, &rows->all, weight_on(row, BEFORE).period);
	json_close(&packer->json, '}');
}

static uint64_t identify(const void *context, size_t side, const struct function *function)
{
	const struct diff *diff = context;
	const struct table_slot *slot = table_find(&diff->numbers[side], function->index);

	/* One that is not in the diff matches no other. */
	return slot ? slot->number : (side + 1) << 32 | function->index;
}

struct sonde_error *put_comparison_page(struct buffer *out, struct comparison *comparison)
{
	CLEANUP(diff_page_free) struct diff_page page = { comparison };
	CLEANUP(packer_free) struct packer packer;

	for (enum side side = BEFORE; side < SIDES; side++)
		page.sides[side] = (struct page_side){ comparison->replays[side],
						       comparison->sources[side].profile,
						       comparison->sources[side].event->index };
	packer_init(&packer);
	TRY(page_stacks_init(&page.stacks, false));
	page.stacks.identify = identify;
	page.stacks.identify_context = &comparison->diff;
	TRY(add_side(&page, BEFORE));
	TRY(add_side(&page, AFTER));
	pack_heading(&packer, &page);
	TRY(pack_stacks(&packer, &page.stacks));
	TRY(page_rows_finish(&page.rows, &page.stacks));
	pack_scope(&packer, &page);
	pack_samples(&packer, &page.rows);
	return packer_finish(&packer, out);
}
