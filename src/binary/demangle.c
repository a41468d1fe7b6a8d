#include "binary/demangle.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#define LTO_TAG ".llvm."

enum {
	MAX_DEMANGLED_SIZE = KiB(256),
};

typedef int demangler(const char *symbol, int options, demangle_callbackref append, void *context);

struct printing {
	struct buffer *out;
	size_t size;
	jmp_buf give_up;
};

/* Each reference to an earlier part can double a name, and only a jump stops a demangler. */
static void append(const char *text, size_t size, void *context)
{
	struct printing *printing = context;

	printing->size += size;
	if (printing->size > MAX_DEMANGLED_SIZE)
		longjmp(printing->give_up, 1);
	put_bytes(printing->out, text, size);
}

static bool try_demangler(demangler *demangle, struct buffer *out, const char *symbol, int options)
{
	struct printing printing = { out };
	size_t start = out->size;

	if (!setjmp(printing.give_up))
		if (demangle(symbol, options, append, &printing))
			return true;
	out->size = start;
	return false;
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
	/* Rust first, as its older names are valid C++ too. */
	if (!try_demangler(rust_demangle_callback, out, symbol, options))
		return try_demangler(cplus_demangle_v3_callback, out, symbol, options);
	put_rust_suffix(out, rust_suffix(symbol));
	return true;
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
