#include "analysis/diff/diff_names.h"

#include <stdio.h>

#include "binary/demangle.h"

/* Whether compilers append this to the names of a function's copies and parts. */
static bool is_clone_suffix(const char *suffix)
{
	static const char *const numbered[] = { ".constprop.", ".isra.",  ".part.",
						".cold.",      ".llvm.",  ".lto_priv.",
						".__uniq.",    ".clone.", ".specialized.",
						".localalias." };

	for (size_t i = 0; i < ARRAY_SIZE(numbered); i++)
		if (starts_with(suffix, numbered[i]))
			return strspn(suffix + strlen(numbered[i]), "0123456789ABCDEF");
	return equal(suffix, ".cold") || equal(suffix, ".localalias") ||
	       equal(suffix, ".argprom") || equal(suffix, ".argelim");
}

static void drop_suffixes(char *symbol)
{
	char *version = strchr(symbol, '@');

	if (version && version > symbol && !equal(version, "@plt") && !strchr(symbol, ' '))
		*version = '\0';
	for (size_t at = strlen(symbol); at-- > 1;)
		if (symbol[at] == '.' && is_clone_suffix(symbol + at))
			symbol[at] = '\0';
}

/* Where the ".so" of a library's name is, or NULL. */
static const char *library_ending(const char *name)
{
	const char *ending = name;

	while ((ending = strstr(ending, ".so")) && ending[3] && ending[3] != '.')
		ending++;
	return ending;
}

static void put_module_name(struct buffer *out, const struct module *module)
{
	const char *name = module->kind == MODULE_ANONYMOUS ? ANONYMOUS_PATH : module->name;
	const char *ending = library_ending(name);

	if (*name == '[')
		put_text(out, name);
	else
		put_format(out, "[%.*s]",
			   (int)(ending ? (size_t)(ending - name) + 3 : strlen(name)), name);
}

void put_lasting_name(struct buffer *out, const struct function *function,
		      const struct module *alias)
{
	if (!function->symbol) {
		put_module_name(out, alias ?: function->module);
		return;
	}

	AUTO_FREE char *symbol = strdup(function->symbol);

	if (!symbol) {
		out->failed = true;
		return;
	}
	drop_suffixes(symbol);
	put_demangled(out, symbol, false);
}

/* Past the last "::" that is outside all brackets. */
static const char *last_part(const char *name)
{
	const char *part = name;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		depth += !!strchr("<({", *at) - !!strchr(">)}", *at);
		if (!depth && starts_with(at, "::"))
			part = at + 2;
	}
	return part;
}

const char *unscoped_name(const struct function *function, const char *name)
{
	const char *symbol = function->symbol ?: "", *part = last_part(name);
	char as_static[32];

	if (part == name || !starts_with(symbol, "_Z"))
		return NULL;
	snprintf(as_static, sizeof as_static, "L%zu%.8s", strcspn(part, "<"), part);
	*strchrnul(as_static, '<') = '\0';
	return starts_with(symbol, "_ZZ") || strstr(symbol, "_GLOBAL__N_") ||
			       strstr(symbol, as_static)
		       ? part
		       : NULL;
}

static bool has_module_named(const struct modules *modules, const char *name)
{
	vec_each(module, &modules->all)
		if (equal((*module)->name, name))
			return true;
	return false;
}

static const struct modules *modules_of(const struct profile *profile)
{
	vec_each(seen, &profile->sites)
		if (seen->site)
			return seen->site->module->owner;
	return NULL;
}

const struct module *only_own_program(const struct profile *profile, const struct profile *other)
{
	const struct modules *others = modules_of(other);
	const struct module *own = NULL;

	vec_each(seen, &profile->sites) {
		const struct module *module = seen->site ? seen->site->module : NULL;

		if (!others || !module || module == own || module->kind != MODULE_FILE ||
		    library_ending(module->name) || has_module_named(others, module->name))
			continue;
		if (own && !equal(own->name, module->name))
			return NULL;
		own = module;
	}
	return own;
}
