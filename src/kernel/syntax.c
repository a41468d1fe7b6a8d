#include "kernel/syntax.h"

#include <strings.h>

#include "kernel/modifiers.h"

#define SPACE " \t\r\n"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS LETTERS DIGITS "_-.@*?[]!"

static bool whole_number(const char *digits, int base, uint64_t *number)
{
	if (!*digits || digits[strspn(digits, base == 16 ? DIGITS "abcdefABCDEF" : DIGITS)])
		return false;
	errno = 0;
	*number = strtoull(digits, NULL, base);
	return errno == 0;
}

static const char *after_0x(const char *word)
{
	return strncasecmp(word, "0x", 2) == 0 ? word + 2 : NULL;
}

bool syntax_number(const char *word, uint64_t *number)
{
	const char *hex = after_0x(word);

	return hex ? whole_number(hex, 16, number) : whole_number(word, 10, number);
}

bool syntax_raw(const char *word, uint64_t *config)
{
	return word[0] == 'r' && whole_number(after_0x(word + 1) ?: word + 1, 16, config);
}

static struct sonde_error *expected(const struct parser *parser, const char *what)
{
	return error_new(EINVAL, "bad event syntax: expected %s\n  %s\n  %*s^", what, parser->text,
			 (int)(parser->pos - parser->text), "");
}

/* The next character that is not white space. */
static char peek(struct parser *parser)
{
	parser->pos += strspn(parser->pos, SPACE);
	return *parser->pos;
}

static bool accept(struct parser *parser, char c)
{
	if (peek(parser) != c)
		return false;
	parser->pos++;
	return true;
}

static struct sonde_error *take(struct parser *parser, size_t length, const char *what,
				char word[WORD_SIZE])
{
	if (!length)
		return expected(parser, what);
	if (length >= WORD_SIZE)
		return expected(parser, "a shorter word");
	memcpy(word, parser->pos, length);
	word[length] = '\0';
	parser->pos += length;
	return NULL;
}

static struct sonde_error *parse_name(struct parser *parser, const char *what, char name[WORD_SIZE])
{
	peek(parser);
	return take(parser, strspn(parser->pos, NAME_CHARACTERS), what, name);
}

static struct sonde_error *parse_number(struct parser *parser, const char *what, uint64_t *number)
{
	char word[WORD_SIZE];

	TRY(parse_name(parser, what, word));
	if (syntax_number(word, number))
		return NULL;
	parser->pos -= strlen(word);
	return expected(parser, what);
}

static struct sonde_error *parse_value(struct parser *parser, char value[WORD_SIZE])
{
	if (!accept(parser, '\''))
		return take(parser, strcspn(parser->pos, ",/{}'" SPACE), "a value", value);
	TRY(take(parser, strcspn(parser->pos, "'"), "a value", value));
	return accept(parser, '\'') ? NULL : expected(parser, "a closing quote");
}

static struct sonde_error *parse_terms(struct parser *parser, struct terms *terms)
{
	do {
		struct term term = { 0 };

		TRY(parse_name(parser, "a term", term.name));
		if (accept(parser, '='))
			TRY(parse_value(parser, term.value));
		TRY_ALLOC(vec_push(&terms->list, term));
	} while (accept(parser, ','));
	return NULL;
}

/* If a colon and a word made only of `characters` come next, takes them. */
static bool accept_suffix(struct parser *parser, const char *characters, char word[WORD_SIZE])
{
	struct parser ahead = *parser;

	if (!accept(&ahead, ':'))
		return false;
	peek(&ahead);

	size_t length = strspn(ahead.pos, NAME_CHARACTERS);

	if (!length || length >= WORD_SIZE || strspn(ahead.pos, characters) < length)
		return false;
	*(char *)mempcpy(word, ahead.pos, length) = '\0';
	parser->pos = ahead.pos + length;
	return true;
}

static bool comes_next(struct parser *parser, const char *characters)
{
	return peek(parser) && strchr(characters, *parser->pos);
}

static struct sonde_error *parse_modifiers(struct parser *parser, bool needs_colon,
					   char letters[WORD_SIZE])
{
	if ((!accept(parser, ':') && needs_colon) || !comes_next(parser, LETTERS))
		return NULL;
	TRY(parse_name(parser, "modifiers", letters));
	return modifiers_check(letters);
}

static struct sonde_error *parse_breakpoint(struct parser *parser, struct event_spec *event)
{
	event->form = FORM_BREAKPOINT;
	TRY(parse_number(parser, "an address, such as 0x1000", &event->breakpoint.address));

	struct parser ahead = *parser; /* a slash may also open the terms */

	if (accept(&ahead, '/') && comes_next(&ahead, DIGITS)) {
		*parser = ahead;
		TRY(parse_number(parser, "a length in bytes", &event->breakpoint.length));
	}
	ahead = *parser;
	if (!accept(&ahead, ':') || !comes_next(&ahead, "rwx"))
		return NULL;
	*parser = ahead;
	return take(parser, strspn(parser->pos, "rwx"), "an access", event->breakpoint.access);
}

/* What follows NAME: is a tracepoint, unless it could be modifiers. */
static void accept_tracepoint(struct parser *parser, struct event_spec *event)
{
	struct parser ahead = *parser;

	if (accept_suffix(&ahead, NAME_CHARACTERS, event->tracepoint) &&
	    !modifiers_recognized(event->tracepoint)) {
		*parser = ahead;
		event->form = FORM_TRACEPOINT;
	}
}

static char *copy_without_space(const char *start, const char *end)
{
	char *copy = calloc((size_t)(end - start) + 1, 1);

	for (char *to = copy; copy && start < end; start++)
		if (!strchr(SPACE, *start))
			*to++ = *start;
	return copy;
}

/* Whether the word up to a colon is a path, as in bin/prog:main but not in cpu/event=1/:u. */
static bool is_path(const char *start, const char *colon)
{
	size_t length = (size_t)(colon - start);

	return memchr(start, '/', length) && colon[-1] != '/' &&
	       (strchr("./", *start) || !memchr(start, '=', length));
}

/* Where a head ends whose first colon is at `colon`: before its terms or modifiers. */
static const char *end_of_head(const char *colon)
{
	const char *end = colon + strcspn(colon, ",{}/" SPACE);
	const char *last = memrchr(colon, ':', (size_t)(end - colon));
	char letters[WORD_SIZE] = "";

	if (*end == '/' || last == colon || last[-1] == ':' || end - last > WORD_SIZE)
		return end;
	memcpy(letters, last + 1, (size_t)(end - last - 1));
	return modifiers_recognized(letters) ? last : end;
}

/* The length of the foreign head at `start`, or 0 if there is none. */
static size_t foreign_length(const char *start)
{
	const char *colon = start + strcspn(start, ":,{}" SPACE);

	if (*colon != ':' || colon == start || starts_with(start, "mem:"))
		return 0;

	const char *end = end_of_head(colon);
	bool has_slash = memchr(start, '/', (size_t)(colon - start));
	bool is_native = start + strspn(start, NAME_CHARACTERS) == colon &&
			 colon + 1 + strspn(colon + 1, NAME_CHARACTERS) == end;

	return (has_slash ? is_path(start, colon) : !is_native) ? (size_t)(end - start) : 0;
}

static struct sonde_error *parse_head(struct parser *parser, struct event_spec *event)
{
	peek(parser);

	size_t length = foreign_length(parser->pos);

	if (length) {
		event->form = FORM_FOREIGN;
		parser->pos += length;
		return NULL;
	}
	TRY(parse_name(parser, "an event", event->name));
	if (equal(event->name, "mem") && accept(parser, ':'))
		return parse_breakpoint(parser, event);
	accept_tracepoint(parser, event);
	return NULL;
}

static struct sonde_error *parse_event(struct parser *parser, struct item_spec *item)
{
	TRY_ALLOC(vec_push(&item->events, (struct event_spec){ 0 }));

	struct event_spec *event = &item->events.items[item->events.count - 1];
	const char *start = parser->pos;

	TRY(parse_head(parser, event));
	TRY_ALLOC(event->head = copy_without_space(start, parser->pos));
	event->has_slashes = accept(parser, '/');
	if (event->has_slashes && !accept(parser, '/')) {
		TRY(parse_terms(parser, &event->terms));
		if (!accept(parser, '/'))
			return expected(parser, "',' or '/'");
	}
	TRY(parse_modifiers(parser, !event->has_slashes && !*event->breakpoint.access,
			    event->modifiers));
	TRY_ALLOC(event->text = copy_without_space(start, parser->pos));
	return NULL;
}

/* A group may have a name, which means nothing. */
static bool accept_group_start(struct parser *parser)
{
	struct parser ahead = *parser;

	peek(&ahead);
	ahead.pos += strspn(ahead.pos, NAME_CHARACTERS);
	if (!accept(&ahead, '{'))
		return false;
	*parser = ahead;
	return true;
}

static struct sonde_error *parse_group(struct parser *parser, struct item_spec *item)
{
	do
		TRY(parse_event(parser, item));
	while (accept(parser, ','));
	if (!accept(parser, '}'))
		return expected(parser, "',' or '}'");
	return parse_modifiers(parser, true, item->modifiers);
}

static struct sonde_error *expect_end(struct parser *parser)
{
	return peek(parser) ? expected(parser, "',' or the end") : NULL;
}

struct sonde_error *syntax_next_item(struct parser *parser, struct item_spec *item)
{
	item->is_group = accept_group_start(parser);
	TRY(item->is_group ? parse_group(parser, item) : parse_event(parser, item));
	parser->done = !accept(parser, ',');
	return parser->done ? expect_end(parser) : NULL;
}

void item_spec_free(struct item_spec *item)
{
	vec_each(event, &item->events) {
		free(event->text);
		free(event->head);
		terms_free(&event->terms);
	}
	vec_free(&item->events);
}

struct sonde_error *syntax_terms(const char *text, struct terms *terms)
{
	struct parser parser = parser_over(text);

	TRY(parse_terms(&parser, terms));
	return expect_end(&parser);
}

void terms_free(struct terms *terms)
{
	vec_free(&terms->list);
}
