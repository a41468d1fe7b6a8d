#include "analysis/waiters.h"

static const char *const runtime_libraries[] = {
	"libc.so",  "libc-2.",	 "libpthread", "librt.",  "librt-",  "ld-linux", "ld-musl", "ld-2.",
	"libgcc_s", "libstdc++", "libc++",     "libgomp", "libomp.", "libstd-",	 NULL,
};

/* For runtimes that are linked in: names that C reserves, C++'s and Rust's std, and Go's. */
static const char *const runtime_symbols[] = {
	"__",	    "pthread_", "_ZSt",	      "_ZNSt",	   "_ZNKSt",
	"_ZN3std",  "_ZN4core", "_ZN5alloc",  "runtime.",  "runtime/",
	"syscall.", "sync.",	"time.Sleep", "internal/", NULL,
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

/* In Rust's newer mangling, a crate is "Cs", a hash, "_" and its name. A path starts with one. */
static bool is_of_rust_std(const char *symbol)
{
	const char *crate = starts_with(symbol, "_R") ? strstr(symbol, "Cs") : NULL;
	const char *name = crate ? strchr(crate, '_') : NULL;

	return name && (starts_with(name, "_3std") || starts_with(name, "_4core"));
}

const char *state_name(enum wall_state state)
{
	return state == WALL_BLOCKED	 ? "blocked"
	       : state == WALL_PREEMPTED ? "preempted"
					 : "running";
}

bool is_means_of_waiting(const struct function *function)
{
	const struct module *module = function->module;
	const char *symbol = function->symbol ?: "";

	if (module->kind != MODULE_FILE)
		return module->kind != MODULE_ANONYMOUS;
	return starts_with_any(module->name, runtime_libraries) ||
	       starts_with_any(symbol, runtime_symbols) || is_of_rust_std(symbol);
}

const struct frame *waiter_of(const struct item *item)
{
	if (is_wait(item->leaf.site->function))
		for (size_t i = 1; i < item->depth; i++)
			if (!is_means_of_waiting(item->frames[i].site->function))
				return &item->frames[i];
	return &item->leaf;
}
