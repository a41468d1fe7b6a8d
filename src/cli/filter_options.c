#include "cli/filter_options.h"

#include <ctype.h>

#include "base/file.h"

#define SPACES " \t\r\n"
#define FILE_PREFIX "file://"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Reads a decimal fraction in billionths. A double would round a time in nanoseconds. */
static bool take_billionths(const char **text, uint64_t *value)
{
	const char *at = *text + strspn(*text, SPACES);
	uint64_t whole = 0, fraction = 0, unit = NS_PER_S;

	if (!isdigit((unsigned char)at[*at == '.']))
		return false;
	for (; isdigit((unsigned char)*at) && whole < UINT32_MAX; at++)
		whole = whole * 10 + (uint64_t)(*at - '0');
	if (*at == '.')
		while (isdigit((unsigned char)*++at))
			fraction += (unit /= 10) * (uint64_t)(*at - '0');
	*text = at;
	return !isdigit((unsigned char)*at) && !__builtin_mul_overflow(whole, NS_PER_S, value) &&
	       !__builtin_add_overflow(*value, fraction, value);
}

static bool take_sign(const char **text, char sign)
{
	const char *at = *text + strspn(*text, SPACES);

	if (*at == sign)
		*text = at + 1;
	return *at == sign;
}

static bool take_share(const char **text, uint64_t *share)
{
	uint64_t percent;

	if (!take_billionths(text, &percent) || !take_sign(text, '%'))
		return false;
	*share = percent / 100;
	return true;
}

/* "10%-20%"; "10%/2", which is the same; or "10%", the first such slice. */
static bool take_shares(const char **text, struct time_span *span)
{
	uint64_t slice = NS_PER_S;

	if (!take_share(text, &span->start))
		return false;
	if (take_sign(text, '-')) {
		if (!take_share(text, &span->end))
			return false;
	} else {
		if (take_sign(text, '/') && (!take_billionths(text, &slice) || slice % NS_PER_S))
			return false;
		if (!slice || __builtin_mul_overflow(span->start, slice / NS_PER_S, &span->end))
			return false;
		span->start = span->end - span->start;
	}
	take_sign(text, ',');
	return span->end <= NS_PER_S;
}

/* "START,STOP", either of which may be left out. White space parts one span from the next. */
static bool take_times(const char **text, struct time_span *span)
{
	bool has_start = take_billionths(text, &span->start);

	span->end = UINT64_MAX;
	if (!take_sign(text, ','))
		return has_start;
	take_billionths(text, &span->end);
	return !**text || strchr(SPACES, **text);
}

struct sonde_error *parse_time_spans(const char *text, struct filter *filter)
{
	bool is_share = strchr(text, '%');
	const char *rest = text;

	do {
		struct time_span span = { .is_share = is_share };

		if (!(is_share ? take_shares(&rest, &span) : take_times(&rest, &span)))
			return error_new(EINVAL,
					 "'%s' is not like 1.5,2.25 (seconds), 0%%-10%% or 10%%/2",
					 text);
		if (span.start > span.end)
			return error_new(EINVAL, "'%s' ends before it starts", text);
		TRY_ALLOC(vec_push(&filter->times, span));
	} while (rest[strspn(rest, SPACES)]);
	return NULL;
}

static struct sonde_error *add_name(name_list *names, const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (start < end && isspace((unsigned char)end[-1]))
		end--;
	if (start == end)
		return NULL;
	TRY_ALLOC(vec_reserve(names, 1) &&
		  (names->items[names->count] = strndup(start, (size_t)(end - start))));
	names->count++;
	return NULL;
}

static struct sonde_error *add_lines_of(const char *path, name_list *names)
{
	AUTO_BUFFER struct buffer contents = { 0 };

	TRY(file_read(AT_FDCWD, path, &contents));

	const char *line = buffer_text(&contents);

	line += starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	for (const char *end; *line; line = end + !!*end) {
		end = strchrnul(line, '\n');
		TRY(add_name(names, line, end));
	}
	return NULL;
}

/* The commas in a C++ name's brackets are its own. */
static const char *end_of_name(const char *name)
{
	size_t depth = 0;
	const char *at;

	for (at = name; *at && (depth || *at != ','); at++) {
		if (*at == '(' || *at == '<')
			depth++;
		else if ((*at == ')' || *at == '>') && depth)
			depth--;
	}
	return depth ? strchrnul(name, ',') : at; /* as in operator< */
}

struct sonde_error *parse_name_list(const char *text, name_list *names)
{
	size_t before = names->count;

	for (const char *end; *text; text = end + !!*end) {
		end = end_of_name(text);
		TRY(add_name(names, text, end));
		if (names->count > before &&
		    starts_with(names->items[names->count - 1], FILE_PREFIX)) {
			AUTO_FREE char *entry = names->items[--names->count];

			TRY(add_lines_of(entry + strlen(FILE_PREFIX), names));
		}
	}
	return names->count > before ? NULL : error_new(EINVAL, "the list is empty");
}
