#include "output/labels.h"

#include <ctype.h>

#include "binary/demangle.h"
#include "output/text.h"

const char *label_of_text(struct labels *labels, const char *text)
{
	labels->printable.size = 0;
	put_printable(&labels->printable, text);
	return buffer_text(&labels->printable);
}

static bool is_cached(const label_cache *cache, size_t index)
{
	return index < cache->count && cache->items[index].text;
}

static struct label remember(struct labels *labels, label_cache *cache, size_t index,
			     const char *text)
{
	static char nothing[] = "";
	char *copy = strdup(label_of_text(labels, text));

	while (cache->count <= index && vec_push(cache, (struct label){ 0 }))
		continue;
	if (copy && index < cache->count)
		return cache->items[index] = (struct label){ copy, strlen(copy) };
	free(copy);
	labels->printable.failed = true;
	return (struct label){ nothing, 0 };
}

/* The length of "operator<<" or its like, if the word at `at` is that; or else 0. */
static size_t operator_length(const char *name, size_t at)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "<<", ">>",
					     "<=",  ">=",  "->",  "<",	">" };
	static const char word[] = "operator";

	if ((at && (isalnum((unsigned char)name[at - 1]) || name[at - 1] == '_')) ||
	    !starts_with(name + at, word))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (starts_with(name + at + strlen(word), signs[i]))
			return strlen(word) + strlen(signs[i]);
	return 0;
}

/* Leaves "<>" for the arguments of each template, but keeps Rust's "<A as B>" and "<impl A>". */
static void drop_template_arguments(struct buffer *name)
{
	const char *text = buffer_text(name);
	size_t kept = 0, depth = 0;

	for (size_t at = 0, length; text[at]; at += length) {
		length = operator_length(text, at) ?: starts_with(text + at, "->") ? 2 : 1;

		bool opens =
			text[at] == '<' &&
			(depth || (at && text[at - 1] != '<' && !starts_with(text + at, "<impl ")));

		depth -= depth && text[at] == '>';
		if (!depth) {
			memmove(name->data + kept, text + at, length);
			kept += length;
		}
		depth += opens;
	}
	name->size = kept;
}

struct label label_of_function(struct labels *labels, const struct function *function)
{
	struct buffer *raw = &labels->raw;
	bool is_short = labels->style == LABELS_SHORT;

	if (is_cached(&labels->functions, function->index))
		return labels->functions.items[function->index];
	raw->size = 0;
	if (function->symbol && labels->keeps_mangled)
		put_text(raw, function->symbol);
	else if (function->symbol)
		put_demangled(raw, function->symbol, !is_short);
	else if (labels->places_unknown && !has_bounds(function) &&
		 function->module->kind != MODULE_UNMAPPED)
		put_format(raw, "[unknown] in %s", function->module->name);
	else
		put_nameless_label(raw, function);
	if (is_short && function->symbol && (function->symbol[0] == '_' || function->is_inlined))
		drop_template_arguments(raw);
	return remember(labels, &labels->functions, function->index, buffer_text(raw));
}

struct label label_of_module(struct labels *labels, const struct module *module)
{
	if (is_cached(&labels->modules, module->number))
		return labels->modules.items[module->number];
	return remember(labels, &labels->modules, module->number,
			labels->style == LABELS_SHORT ? module->name : module->path);
}

struct label label_of_event(struct labels *labels, const struct catalog_event *event)
{
	if (is_cached(&labels->events, event->index))
		return labels->events.items[event->index];
	return remember(labels, &labels->events, event->index, event->name);
}

struct sonde_error *labels_check(const struct labels *labels)
{
	return buffer_check(&labels->raw) ?: buffer_check(&labels->printable);
}

static void free_cache(label_cache *cache)
{
	vec_each(label, cache)
		free(label->text);
	vec_free(cache);
}

void labels_free(struct labels *labels)
{
	free_cache(&labels->functions);
	free_cache(&labels->modules);
	free_cache(&labels->events);
	buffer_free(&labels->raw);
	buffer_free(&labels->printable);
}
