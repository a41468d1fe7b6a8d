/* Printable names, each demangled and escaped once. They last as long as the labels do. */
#pragma once

#include "abi/catalog.h"
#include "process/module.h"

enum label_style {
	LABELS_FULL,  /* as perf has them, with parameters */
	LABELS_SHORT, /* for a summary: no parameters or template arguments, and no directories */
};

struct label {
	char *text;
	size_t size;
};

typedef VEC(struct label) label_cache;

/* All zeroes, but for the style. If memory runs out, labels are "" and labels_check fails. */
struct labels {
	enum label_style style;
	label_cache functions, modules, events;
	struct buffer raw, printable;

	/* These may be set before the first use. */
	bool keeps_mangled;
	bool places_unknown; /* code that has neither name nor bounds gets its module's name */
};

struct label label_of_function(struct labels *labels, const struct function *function);
struct label label_of_module(struct labels *labels, const struct module *module);
struct label label_of_event(struct labels *labels, const struct catalog_event *event);

/* Not kept: it lasts only until the next call for any label. */
const char *label_of_text(struct labels *labels, const char *text);

MUST_CHECK struct sonde_error *labels_check(const struct labels *labels);
void labels_free(struct labels *labels);

static inline void put_label(struct buffer *out, struct label label)
{
	put_bytes(out, label.text, label.size);
}
