/* The browser's annotation: what `sonde annotate` prints, with costs that come from a profile. */
#pragma once

#include "analysis/profile.h"
#include "output/annotation.h"

struct lister {
	struct hot_spots hot; /* of one function and one event */
	struct annotator annotator;
	struct annotation_printer printer;
};

MUST_CHECK struct sonde_error *lister_new(struct pipeline *pipeline, bool keeps_mangled,
					  struct lister **lister);
void lister_free(struct lister *lister);

/* The function itself; or if it is inlined, the one in which it costs most. */
const struct function *function_to_list(const struct profile *profile, size_t event,
					const struct function *function);

/* Printable lines. Those of instructions start with their percentage, and others with ':'. */
MUST_CHECK struct sonde_error *put_listing(struct buffer *out, struct lister *lister,
					   const struct profile *profile, size_t event,
					   const struct function *function);
