#include "binary/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

static void append(const char *text, size_t size, void *out)
{
	put_bytes(out, text, size);
}

/* Only these two entry points of libiberty are known to carry its linking exception. */
static bool try_demanglers(struct buffer *out, const char *symbol, int options)
{
	size_t start = out->size;

	/* Rust first, as its older names are valid C++ too. */
	if (rust_demangle_callback(symbol, options, append, out))
		return true;
	out->size = start;
	if (cplus_demangle_v3_callback(symbol, options, append, out))
		return true;
	out->size = start;
	return false;
}

void put_demangled(struct buffer *out, const char *symbol, bool with_parameters)
{
	const char *suffix = strchrnul(symbol, '@'); /* a version, or "@plt" */
	AUTO_FREE char *bare = *symbol == '_' ? strndup(symbol, (size_t)(suffix - symbol)) : NULL;

	if (bare && try_demanglers(out, bare, with_parameters ? DMGL_PARAMS | DMGL_ANSI : 0))
		put_text(out, suffix);
	else
		put_text(out, symbol);
}
