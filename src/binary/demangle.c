#include "binary/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#define LTO_TAG ".llvm."

static void append(const char *text, size_t size, void *out)
{
	put_bytes(out, text, size);
}

/* What tools have added to a Rust symbol, such as ".cold". Older names have dots inside too. */
static const char *rust_suffix(const char *symbol)
{
	if (starts_with(symbol, "_R"))
		return strchrnul(symbol, '.');
	for (const char *hash = symbol; (hash = strstr(hash, "17h")); hash++)
		if (strspn(hash + 3, "0123456789abcdef") == 16 && hash[19] == 'E')
			return hash + 20;
	return "";
}

/* Without the number that ThinLTO appends, which tells a reader nothing. */
static void put_rust_suffix(struct buffer *out, const char *suffix)
{
	const char *tag = strstr(suffix, LTO_TAG), *number = tag ? tag + strlen(LTO_TAG) : NULL;
	bool is_last = number && !number[strspn(number, "0123456789ABCDEF")];

	put_bytes(out, suffix, is_last ? (size_t)(tag - suffix) : strlen(suffix));
}

/* Only these two entry points of libiberty are known to carry its linking exception. */
static bool try_demanglers(struct buffer *out, const char *symbol, int options)
{
	size_t start = out->size;

	/* Rust first, as its older names are valid C++ too. */
	if (rust_demangle_callback(symbol, options, append, out)) {
		put_rust_suffix(out, rust_suffix(symbol));
		return true;
	}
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
