/* Packs a page's JSON and its columns of numbers into HTML, as web/profile.d.ts describes. */
#pragma once

#include "output/json.h"

/* What goes before and after the data. The build makes them of web/. */
extern const char page_head[], page_tail[];

/* It must stay where it is. */
struct packer {
	struct json json; /* within the outermost object */
	struct buffer text, columns;
	struct buffer values; /* of the next column, as uint64_t */
};

void packer_init(struct packer *packer);
void packer_free(struct packer *packer);

/* Makes a column of packer->values, and empties those. */
void pack_values(struct packer *packer, const char *key);

/* A column with the `value` of each `item` of a VEC. */
#define pack_column(packer, key, item, vec, value)         \
	do {                                               \
		vec_each(item, vec)                        \
			put_u64(&(packer)->values, value); \
		pack_values(packer, key);                  \
	} while (0)

/* Appends the whole page. */
MUST_CHECK struct sonde_error *packer_finish(struct packer *packer, struct buffer *out);
