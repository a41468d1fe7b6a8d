#include "cli/annotate_choice.h"

#include "binary/demangle.h"
#include "binary/lookup.h"
#include "kernel/names.h"
#include "output/labels.h"

enum {
	MAX_LISTED = 5,
};

struct choice {
	struct annotator *annotator;
	const char *name;
	struct labels brief;
	struct buffer spelling, list;
	size_t listed;
};

static void choice_free(struct choice *choice)
{
	labels_free(&choice->brief);
	buffer_free(&choice->spelling);
	buffer_free(&choice->list);
}

/* Without its version, and what a compiler adds for a part or a copy of a function. */
static size_t stem_size(const char *symbol)
{
	static const char *const suffixes[] = { ".cold",  ".part.",	".isra.",  ".constprop.",
						".llvm.", ".lto_priv.", ".__uniq." };
	size_t size = strstr(symbol, "@plt") ? strlen(symbol) : strcspn(symbol, "@");

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		const char *suffix = strstr(symbol, suffixes[i]);

		if (suffix)
			size = MIN(size, (size_t)(suffix - symbol));
	}
	return size;
}

static const char *demangled(struct choice *choice, const char *symbol, bool with_parameters)
{
	choice->spelling.size = 0;
	put_demangled(&choice->spelling, symbol, with_parameters);
	return buffer_text(&choice->spelling);
}

static bool is_symbol(struct choice *choice, const char *symbol)
{
	if (equal(symbol, choice->name))
		return true;
	if (starts_with(choice->name, "_Z"))
		return false;
	return equal(demangled(choice, symbol, false), choice->name) ||
	       (strchr(choice->name, '(') && equal(demangled(choice, symbol, true), choice->name));
}

/* In any spelling that a report has for it. */
static bool is_named(struct choice *choice, const struct function *function)
{
	choice->spelling.size = 0;
	put_nameless_label(&choice->spelling, function);
	if ((has_bounds(function) || !function->symbol) &&
	    equal(buffer_text(&choice->spelling), choice->name))
		return true;
	if (!function->symbol)
		return false;

	AUTO_FREE char *stem = strndup(function->symbol, stem_size(function->symbol));

	return is_symbol(choice, function->symbol) ||
	       (stem && !equal(stem, function->symbol) && is_symbol(choice, stem)) ||
	       (strstr(choice->name, "<>") &&
		equal(label_of_function(&choice->brief, function).text, choice->name));
}

bool is_of_cxx_or_rust(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R") || strpbrk(name, ":(<");
}

static struct sonde_error *name_sites(struct pipeline *pipeline, bool in_kernel)
{
	AUTO_VEC VEC(struct site *) sites = { 0 };

	vec_each(site, &pipeline->sites.all)
		if (((*site)->module->kind == MODULE_KERNEL) == in_kernel)
			TRY_ALLOC(vec_push(&sites, *site));
	return describe_sites(&pipeline->describer, WANT_NAMES, sites.items, sites.count);
}

struct sonde_error *name_sites_for(struct pipeline *pipeline, const char *name)
{
	CLEANUP(choice_free) struct choice choice = { NULL, name, { LABELS_SHORT } };

	TRY(name_sites(pipeline, false));
	vec_each(function, &pipeline->namer.functions)
		if ((*function)->module->kind != MODULE_KERNEL && is_named(&choice, *function))
			return NULL;
	return name_sites(pipeline, true);
}

static void list_name(struct choice *choice, const char *name)
{
	if (choice->listed < MAX_LISTED)
		put_format(&choice->list, "%s'%s'", choice->listed ? ", " : "", name);
	else if (choice->listed == MAX_LISTED)
		put_text(&choice->list, " and others");
	choice->listed++;
}

static const char *brief_name(struct choice *choice, const struct hot_function *hot)
{
	return label_of_function(&choice->brief, hot->function).text;
}

/* Looks among all symbols of the module, as the name may be an alias of one that was sampled. */
static struct sonde_error *look_in_module(struct choice *choice, struct module *module,
					  hot_function_list *chosen, const struct module **owner)
{
	AUTO_VEC symbol_table found = { 0 };

	TRY(namer_load(&choice->annotator->pipeline->namer, module));
	if (module->binary)
		sonde_error_free(binary_lookup(module->binary, choice->name, &found));
	if (found.count && !*owner)
		*owner = module;
	vec_each(symbol, &found) {
		const struct segment *segment = binary_segment_at(module->binary, symbol->start);

		vec_each(hot, &choice->annotator->hot->functions)
			if (segment && hot->function->module == module &&
			    hot->function->start - segment->offset ==
				    symbol->start - segment->address)
				TRY_ALLOC(vec_push(chosen, hot));
	}
	return NULL;
}

static struct sonde_error *look_in_modules(struct choice *choice, hot_function_list *chosen,
					   const struct module **owner)
{
	CLEANUP(table_free) struct table seen = { 0 };

	vec_each(hot, &choice->annotator->hot->functions) {
		struct module *module = hot->function->module;

		if (table_find(&seen, module->number))
			continue;
		TRY_ALLOC(table_insert(&seen, module->number));
		TRY(look_in_module(choice, module, chosen, owner));
	}
	return NULL;
}

/* Whether any of its samples lies in an inlined function of that name. */
static struct sonde_error *has_inlined(struct choice *choice, const struct hot_function *hot,
				       bool *has)
{
	*has = false;
	for (size_t i = 0; i < hot->spot_count && !*has; i++) {
		struct site site = { hot->function->module, hot->spots[i].site->offset };

		TRY(describe_sites(&choice->annotator->describer, WANT_INLINES,
				   &(struct site *){ &site }, 1));
		for (size_t scope = 0; scope + 1 < site.scope_count; scope++)
			*has |= is_named(choice, site.scopes[scope].function);
	}
	return NULL;
}

static struct sonde_error *list_hosts(struct choice *choice)
{
	bool is_host;

	vec_each(hot, &choice->annotator->hot->functions) {
		TRY(has_inlined(choice, hot, &is_host));
		if (is_host)
			list_name(choice, brief_name(choice, hot));
	}
	return NULL;
}

static struct sonde_error *explain_unknown(struct choice *choice)
{
	AUTO_BUFFER struct buffer sampled = { 0 };

	vec_each(hot, &choice->annotator->hot->functions) {
		put_string(&sampled, brief_name(choice, hot));
		if (strcasestr(brief_name(choice, hot), choice->name))
			list_name(choice, brief_name(choice, hot));
	}
	if (choice->listed)
		return error_new(ENOENT, "no sampled function is called '%s'; did you mean %s?",
				 choice->name, buffer_text(&choice->list));
	TRY(buffer_check(&sampled));
	return names_error_unknown("or unsampled function", choice->name, &sampled);
}

struct sonde_error *choose_functions(struct annotator *annotator, const char *name,
				     hot_function_list *chosen)
{
	CLEANUP(choice_free) struct choice choice = { annotator, name, { LABELS_SHORT } };
	const struct module *owner = NULL;

	vec_each(hot, &annotator->hot->functions)
		if (is_named(&choice, hot->function))
			TRY_ALLOC(vec_push(chosen, hot));
	if (!chosen->count)
		TRY(look_in_modules(&choice, chosen, &owner));
	if (chosen->count)
		return buffer_check(&choice.spelling);
	TRY(list_hosts(&choice));
	if (choice.listed)
		return error_new(ENOENT,
				 "'%s' has samples only where it was inlined; annotate %s instead",
				 name, buffer_text(&choice.list));
	if (owner)
		return error_new(ENOENT, "'%s' in %s has no samples", name, owner->name);
	return explain_unknown(&choice);
}
