#include "record/address_filters.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/file.h"
#include "binary/kallsyms.h"
#include "binary/lookup.h"
#include "kernel/diagnose.h"
#include "kernel/syntax.h"
#include "record/function_events.h"

#define SPACE " \t\r\n"

struct landmark {
	char word[PATH_MAX];   /* empty if it was not given */
	char choice[PATH_MAX]; /* among symbols of one name; likewise */
};

struct filter {
	char action[PATH_MAX], file[PATH_MAX];
	struct landmark start, end;
};

/* Addresses in the kernel, or offsets in a file. */
struct extent {
	uint64_t start, size;
};

static bool accept(const char **text, char sign)
{
	*text += strspn(*text, SPACE);
	if (**text != sign)
		return false;
	++*text;
	return true;
}

static struct sonde_error *take_word(const char **text, const char *ends, const char *what,
				     char word[PATH_MAX])
{
	*text += strspn(*text, SPACE);

	size_t length = strcspn(*text, ends);

	if (!length || length >= PATH_MAX)
		return error_new(EINVAL, "expected %s %s%s%s", what, **text ? "at '" : "at the end",
				 *text, **text ? "'" : "");
	*(char *)mempcpy(word, *text, length) = '\0';
	*text += length;
	return NULL;
}

static struct sonde_error *take_landmark(const char **text, struct landmark *mark)
{
	TRY(take_word(text, SPACE ",/@#", "a symbol or a number", mark->word));
	return accept(text, '#') ? take_word(text, SPACE ",/@", "a number or g", mark->choice)
				 : NULL;
}

static bool is_range(const struct filter *filter)
{
	return equal(filter->action, "filter") || equal(filter->action, "tracestop");
}

static struct sonde_error *take_filter(const char **text, struct filter *filter)
{
	TRY(take_word(text, SPACE ",", "filter, start or stop", filter->action));
	if (!is_range(filter) && !equal(filter->action, "start") && !equal(filter->action, "stop"))
		return error_new(EINVAL, "'%s' is none of filter, start and stop", filter->action);
	TRY(take_landmark(text, &filter->start));
	if (accept(text, '/'))
		TRY(take_landmark(text, &filter->end));
	if (accept(text, '@'))
		TRY(take_word(text, SPACE ",", "a file", filter->file));
	accept(text, ',');
	*text += strspn(*text, SPACE);
	return NULL;
}

/* The table of kallsyms knows each function's size, but only one of its names. */
static struct sonde_error *find_in_kernel(const char *name, symbol_table *found)
{
	CLEANUP(kallsyms_free) struct kallsyms kallsyms = { 0 };
	AUTO_BUFFER struct buffer list = { 0 };
	size_t length = strlen(name);

	TRY(kallsyms_load(&kallsyms));
	if (!kallsyms.image.count)
		return error_new(EPERM,
				 "/proc/kallsyms hides the kernel's addresses" CURE
				 "run as root; or if '%s' is a program's, add @ FILE",
				 name);
	TRY(file_read(AT_FDCWD, "/proc/kallsyms", &list));
	for (const char *line = buffer_text(&list); *line; line = strchrnul(line + 1, '\n')) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);
		struct code_range code = { address, address };

		if (strnlen(rest, 3) < 3 || !strchr("tTwW", rest[1]) ||
		    strncmp(rest + 3, name, length) != 0 || !strchr(SPACE, rest[3 + length]))
			continue;
		if (!symbols_find(&kallsyms.image, address, &code))
			symbols_find(&kallsyms.added, address, &code);
		TRY_ALLOC(vec_push(found,
				   (struct symbol){ address, name, (uint32_t)(code.end - address),
						    .info = GELF_ST_INFO(rest[1] == 'T' ? STB_GLOBAL
											: STB_LOCAL,
									 STT_FUNC) }));
	}
	return found->count ? NULL
			    : error_new(ENOENT,
					"the kernel has no function '%s'" CURE
					"if it is a program's, add @ FILE",
					name);
}

/* The copies that a compiler has made of a function count only if it is gone itself. */
static struct sonde_error *find_in_file(struct binary *binary, const char *name,
					symbol_table *found)
{
	size_t exact = 0;

	TRY(binary_lookup(binary, name, found));
	vec_each(symbol, found)
		if (equal(symbol->name, name))
			found->items[exact++] = *symbol;
	found->count = exact ?: found->count;
	return NULL;
}

static int by_address(const void *a, const void *b)
{
	return compare_u64(((const struct symbol *)a)->start, ((const struct symbol *)b)->start);
}

/* NULL if the landmark does not single one out. */
static const struct symbol *choose(const struct landmark *mark, symbol_table *found)
{
	uint64_t nth = 0;

	vec_sort(found, by_address);
	if (!*mark->choice)
		return found->count == 1 ? found->items : NULL;
	if (strcasecmp(mark->choice, "g") != 0 && !syntax_number(mark->choice, &nth))
		return NULL;
	vec_each(symbol, found)
		if (nth ? symbol + 1 - found->items == (ptrdiff_t)nth
			: GELF_ST_BIND(symbol->info) == STB_GLOBAL)
			return symbol;
	return NULL;
}

static struct sonde_error *find_symbol(struct binary *binary, const struct landmark *mark,
				       struct extent *extent)
{
	AUTO_VEC symbol_table found = { 0 };

	TRY(binary ? find_in_file(binary, mark->word, &found) : find_in_kernel(mark->word, &found));

	const struct symbol *symbol = choose(mark, &found);

	if (!symbol)
		return error_new(EINVAL,
				 "the number of functions called '%s' is %zu" CURE
				 "choose by address, from '%s #1' on, or the global one with #g",
				 mark->word, found.count, mark->word);
	*extent = (struct extent){ symbol->start, symbol->size };
	if (!binary)
		return NULL;

	const struct segment *segment = binary_segment_at(binary, symbol->start);

	if (!segment)
		return error_new(EINVAL, "the code of '%s' is not in this file", mark->word);
	extent->start += segment->offset - segment->address;
	return NULL;
}

static struct sonde_error *find_whole_file(const struct filter *filter, struct extent *extent)
{
	struct stat status;

	if (!*filter->file || *filter->end.word)
		return error_new(EINVAL, "* stands for a whole file, as in 'filter * @ FILE'");
	if (stat(filter->file, &status))
		return error_errno("cannot read it");
	*extent = (struct extent){ 0, (uint64_t)status.st_size };
	return NULL;
}

/* A number after the slash is a size, and a symbol is the last one in the range. */
static struct sonde_error *find_extent(const struct filter *filter, struct extent *extent)
{
	CLEANUP(close_program) struct binary *binary = NULL;
	struct extent last = { 0 };

	if (equal(filter->start.word, "*"))
		return find_whole_file(filter, extent);
	if (*filter->file)
		TRY(open_program(filter->file, &binary));
	if (!syntax_number(filter->start.word, &extent->start))
		TRY(find_symbol(binary, &filter->start, extent));
	if (!is_range(filter))
		extent->size = 0;
	if (!*filter->end.word || syntax_number(filter->end.word, &extent->size))
		return NULL;
	TRY(find_symbol(binary, &filter->end, &last));
	if (last.start < extent->start)
		return error_new(EINVAL, "'%s' comes before '%s'", filter->end.word,
				 filter->start.word);
	extent->size = last.start + last.size - extent->start;
	return NULL;
}

static struct sonde_error *put_filter(struct buffer *out, struct filter *filter)
{
	struct extent extent = { 0 };
	char path[PATH_MAX] = "";

	if (*filter->file && !find_program(filter->file, path))
		return error_new(ENOENT, "cannot find %s; give its path", filter->file);
	if (*filter->file)
		memcpy(filter->file, path, sizeof path);

	struct sonde_error *error = find_extent(filter, &extent);

	if (error)
		return *filter->file ? error_wrap(error, "%s", filter->file) : error;
	if (is_range(filter) && !extent.size)
		return error_new(EINVAL,
				 "the size of '%s' is not known; give it, as in '%s %s / 0x100'",
				 filter->start.word, filter->action, filter->start.word);
	put_format(out, "%s%s 0x%" PRIx64, out->size ? "," : "",
		   equal(filter->action, "tracestop") ? "stop" : filter->action, extent.start);
	if (extent.size)
		put_format(out, "/0x%" PRIx64, extent.size);
	if (*filter->file)
		put_format(out, "@%s", filter->file);
	return NULL;
}

struct sonde_error *address_filters_translate(const char *text, struct buffer *out)
{
	do {
		struct filter filter = { 0 };

		TRY(take_filter(&text, &filter));
		TRY(put_filter(out, &filter));
	} while (*text);
	return buffer_check(out);
}
