/*
 * What a binary's DWARF says of an address: the functions inlined there, and their lines. It is
 * read a unit at a time, as addresses call for it. Threads may look in different units at once.
 */
#pragma once

#include "binary/binary.h"

/* One of the functions that an address lies in. Its strings last as long as the source. */
struct source_scope {
	const char *inlined; /* its name; NULL for the function that the others were inlined into */
	uint64_t declaration; /* differs between functions of one name */
	const char *file;     /* NULL if it is not known */
	uint32_t line;
};

typedef VEC(struct source_scope) source_scopes;

struct source;
struct source_unit;

/* The source is NULL if the binary has no DWARF. `path` is the binary's, and must last. */
MUST_CHECK struct sonde_error *source_open(struct binary *binary, const char *path,
					   struct source **source);
void source_free(struct source *source);

/* The bytes of DWARF, as a measure of the work ahead. Ask before source_index. */
size_t source_size(const struct source *source);

/* Finds out which unit holds which code. This is the slow part of opening, and needs no binary. */
MUST_CHECK struct sonde_error *source_index(struct source *source);

/* NULL if no unit holds the address. Only one thread may call it at a time. */
MUST_CHECK struct sonde_error *source_unit_at(struct source *source, struct binary *binary,
					      uint64_t address, struct source_unit **unit);

/* Appends one scope or more, innermost first. Without `inlines`, it has the innermost's line. */
MUST_CHECK struct sonde_error *source_describe(struct source_unit *unit, uint64_t address,
					       bool inlines, bool lines, source_scopes *scopes);
