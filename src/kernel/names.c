#include "kernel/names.h"

#include <ctype.h>
#include <dirent.h>
#include <strings.h>

enum {
	LONGEST_COMPARED = 127,
};

bool names_next(const struct buffer *names, const char **name)
{
	if (!names->size || names->failed)
		return false;
	*name = *name ? *name + strlen(*name) + 1 : names->data;
	return *name < names->data + names->size;
}

size_t names_count(const struct buffer *names)
{
	size_t count = 0;

	for (const char *name = NULL; names_next(names, &name);)
		count++;
	return count;
}

const char *names_find(const struct buffer *names, const char *name)
{
	for (const char *known = NULL; names_next(names, &known);)
		if (strcasecmp(known, name) == 0)
			return known;
	return NULL;
}

struct sonde_error *names_from_directory(int directory, const char *path, struct buffer *names)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandirat(directory, path, &entries, NULL, versionsort);

	if (count < 0 && errno != ENOENT && errno != ENOTDIR)
		return error_errno("cannot list %s", path);
	for (int i = 0; i < count; i++) {
		if (entries[i]->d_name[0] != '.')
			put_string(names, entries[i]->d_name);
		free(entries[i]);
	}
	return buffer_check(names);
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped to turn `a` into `b`. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_length = strlen(a), b_length = strlen(b);
	size_t rows[3][LONGEST_COMPARED + 1];

	if (b_length > LONGEST_COMPARED)
		return SIZE_MAX;
	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3],
		       *two_above = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

const char *names_nearest(const struct buffer *known, const char *name)
{
	size_t length = strlen(name);
	size_t least = length < 5 ? 2 : length / 3 + 2; /* this far, it is a different word */
	const char *nearest = NULL, *longer = NULL;

	for (const char *candidate = NULL; names_next(known, &candidate);) {
		size_t distance = edit_distance(name, candidate);

		if (distance < least) {
			least = distance;
			nearest = candidate;
		}
		if (!longer && length > 2 && starts_with(candidate, name))
			longer = candidate;
	}
	return nearest ?: longer;
}

struct sonde_error *names_error_unknown(const char *kind, const char *name,
					const struct buffer *known)
{
	const char *nearest = names_nearest(known, name);

	if (!nearest)
		return error_new(ENOENT, "unknown %s '%s'", kind, name);
	return error_new(ENOENT, "unknown %s '%s'; did you mean '%s'?", kind, name, nearest);
}

struct sonde_error *names_error_unsupported(const char *kind, const char *name,
					    const struct buffer *known)
{
	AUTO_BUFFER struct buffer list = { 0 };
	const char *nearest = names_nearest(known, name);

	for (const char *one = NULL; names_next(known, &one);)
		put_format(&list, "%s%s", list.size ? ", " : "", one);
	if (nearest)
		return error_new(EINVAL,
				 "the %s '%s' is not supported; did you mean '%s'?\nThese are: %s",
				 kind, name, nearest, buffer_text(&list));
	return error_new(EINVAL, "the %s '%s' is not supported; these are: %s", kind, name,
			 buffer_text(&list));
}
