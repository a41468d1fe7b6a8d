/* The ini files of a trace snapshot. Names of sections and keys match in any case. */
#pragma once

#include <strings.h>

#include "base/buffer.h"
#include "base/vec.h"

struct ini_entry {
	const char *section; /* entries under one heading share the pointer */
	const char *key;     /* without what follows it in parentheses */
	char *value;
	unsigned line;
};

/* All zeroes is an empty one. */
struct ini {
	const char *name;
	struct buffer text;
	VEC(struct ini_entry) entries;
};

static inline bool same_name(const char *a, const char *b)
{
	return strcasecmp(a, b) == 0;
}

/* `name` is for messages, and must last. Free it even if this fails. */
MUST_CHECK struct sonde_error *ini_read(struct ini *ini, int fd, const char *name);
void ini_free(struct ini *ini);

/* NULL if it is absent or empty. */
const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key);
MUST_CHECK struct sonde_error *ini_need(const struct ini *ini, const char *section, const char *key,
					const struct ini_entry **entry);

/* The value, or "". */
const char *ini_text(const struct ini *ini, const char *section, const char *key);

/* Leaves the number alone if `entry` is NULL. */
MUST_CHECK struct sonde_error *ini_number(const struct ini *ini, const struct ini_entry *entry,
					  uint64_t *number);

/* Cuts the next item off a list with commas. NULL at its end. */
char *ini_take_item(char **list);
