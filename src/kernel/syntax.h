/*
 * The grammar of event lists. It does no I/O, and leaves what the names mean to resolve.h.
 *
 *	list:	item [, item]...
 *	item:	event | [NAME] { event [, event]... } [:MODIFIERS]
 *	event:	head [:MODIFIERS] | head / [terms] / [[:]MODIFIERS]
 *		| mem:ADDRESS[/LENGTH]:ACCESS MODIFIERS, in one word
 *	head:	NAME | SYSTEM:NAME | mem:ADDRESS[/LENGTH][:ACCESS] | foreign
 *	foreign: any other word with a colon, such as ./prog:main+4 or skl::UOPS_ISSUED:c=1
 *	terms:	NAME[=VALUE] [, NAME[=VALUE]]...
 */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/vec.h"

enum {
	WORD_SIZE = NAME_MAX + 1, /* most words name files */
};

struct term {
	char name[WORD_SIZE];
	char value[WORD_SIZE]; /* empty if it has none */
};

struct terms {
	VEC(struct term) list;
};

enum event_form {
	FORM_NAME,
	FORM_TRACEPOINT,
	FORM_BREAKPOINT,
	FORM_FOREIGN, /* only the caller's resolver can know it */
};

struct event_spec {
	char *text; /* as it was typed, less white space */
	char *head; /* likewise, less terms and modifiers */
	enum event_form form;
	char name[WORD_SIZE];	    /* of an event, a PMU or a system of tracepoints */
	char tracepoint[WORD_SIZE]; /* within that system */
	struct {
		uint64_t address, length; /* the length may be 0, for the default */
		char access[WORD_SIZE];
	} breakpoint;
	bool has_slashes;
	struct terms terms;
	char modifiers[WORD_SIZE];
};

/* One item of a list: a group, or a single event. */
struct item_spec {
	VEC(struct event_spec) events;
	bool is_group;
	char modifiers[WORD_SIZE];
};

struct parser {
	const char *text, *pos;
	bool done;
};

static inline struct parser parser_over(const char *text)
{
	return (struct parser){ text, text, false };
}

/* Reads one item and the comma after it, or sets parser->done. Free the item even on failure. */
MUST_CHECK struct sonde_error *syntax_next_item(struct parser *parser, struct item_spec *item);
void item_spec_free(struct item_spec *item);

/* Reads terms that stand alone, as in a PMU's alias. Free them even on failure. */
MUST_CHECK struct sonde_error *syntax_terms(const char *text, struct terms *terms);
void terms_free(struct terms *terms);

/* Decimal, or hexadecimal after 0x. False for anything else, or more than 64 bits. */
bool syntax_number(const char *word, uint64_t *number);

/* A raw event, such as r1a8 or r0x1a8. */
bool syntax_raw(const char *word, uint64_t *config);
