#include "output/browser/browser_listing.h"

enum {
	HEADING_LINES = 2,
};

struct sonde_error *lister_new(struct pipeline *pipeline, bool keeps_mangled,
			       struct lister **result)
{
	struct lister *lister = *result = calloc(1, sizeof *lister);

	TRY_ALLOC(lister);
	*lister = (struct lister){
		.annotator = annotator_of(pipeline, &lister->hot, SYNTAX_ATT),
		.printer = { .catalog = pipeline->catalog,
			     .hot = &lister->hot,
			     .full = { LABELS_FULL, .keeps_mangled = keeps_mangled },
			     .brief = { LABELS_SHORT, .keeps_mangled = keeps_mangled } },
	};
	return NULL;
}

void lister_free(struct lister *lister)
{
	if (!lister)
		return;
	annotation_printer_free(&lister->printer);
	annotator_free(&lister->annotator);
	hot_spots_free(&lister->hot);
	free(lister);
}

static bool lies_in(const struct site *site, const struct function *function)
{
	for (size_t i = 0; i < site->scope_count; i++)
		if (site->scopes[i].function == function)
			return true;
	return false;
}

const struct function *function_to_list(const struct profile *profile, size_t event,
					const struct function *function)
{
	CLEANUP(table_free) struct table periods = { 0 };
	const struct function *host = function;
	uint64_t most = 0;

	if (!function->is_inlined)
		return function;
	vec_each(node, &profile_of(profile, event)->stacks.nodes) {
		const struct site *site = is_context(node) ? NULL : site_of(profile, node)->site;
		struct table_slot *sum = site && lies_in(site, function)
						 ? table_insert(&periods, site->function->index)
						 : NULL;

		if (sum && (sum->number += node->weight.period) >= most) {
			most = sum->number;
			host = site->function;
		}
	}
	return host;
}

static int by_offset(const void *a, const void *b)
{
	return compare_u64(((const struct spot *)a)->key, ((const struct spot *)b)->key);
}

static struct sonde_error *find_spots(struct hot_spots *hot, const struct profile *profile,
				      size_t event, const struct function *function)
{
	const struct event_profile *samples = profile_of(profile, event);

	hot->events.count = hot->spots.count = 0;
	TRY_ALLOC(vec_push(&hot->events, (struct hot_event){ event, { samples->taken } }));
	vec_each(node, &samples->stacks.nodes) {
		const struct site *site = node->weight.period ? site_of(profile, node)->site : NULL;

		if (site && site->function == function)
			TRY_ALLOC(vec_push(&hot->spots, (struct spot){ site->offset, site,
								       .cost = { node->weight } }));
	}
	vec_sort(&hot->spots, by_offset);
	return NULL;
}

struct sonde_error *put_listing(struct buffer *out, struct lister *lister,
				const struct profile *profile, size_t event,
				const struct function *function)
{
	CLEANUP(annotation_free) struct annotation annotation = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	struct hot_spots *hot = &lister->hot;

	TRY(find_spots(hot, profile, event, function));
	TRY(annotate(&lister->annotator,
		     &(struct hot_function){ function, hot->spots.items, hot->spots.count },
		     &annotation));
	if (!annotation.instructions.count) {
		put_format(out, " No code: %s.\n", annotation.code.why_missing ?: "it is empty");
		return NULL;
	}
	TRY(put_annotation(&text, &lister->printer, &annotation));
	TRY(buffer_check(&text));

	const char *rest = buffer_text(&text);

	for (int i = 0; i < HEADING_LINES; i++)
		rest = strchr(rest, '\n') + 1;
	put_text(out, rest);
	return NULL;
}
