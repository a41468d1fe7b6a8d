/* The features that Android's simpleperf adds. */
#pragma once

#include "perfdata/format.h"

/* A value of its meta info, or "". */
const char *simpleperf_info(const struct features *features, const char *key);

enum simpleperf_file_type {
	SIMPLEPERF_KERNEL,
	SIMPLEPERF_KERNEL_MODULE,
	SIMPLEPERF_ELF,
	SIMPLEPERF_DEX,
	SIMPLEPERF_SYMBOL_MAP,
};

/* A file that samples hit, and those of its symbols that they did. Text has no NUL. */
struct simpleperf_file {
	struct cursor path, symbols;
	uint64_t type;
	uint64_t first_address; /* of its code */
	uint64_t first_offset;	/* where that lies in the file or module; UINT64_MAX if unknown */
	bool is_protobuf;
};

struct simpleperf_symbol {
	struct cursor name;
	uint64_t address, size;
};

/* `files` is the body of FILES2 if `is_protobuf`, and else that of FILES. False at its end. */
bool take_simpleperf_file(struct cursor *files, bool is_protobuf, struct simpleperf_file *file);
bool take_simpleperf_symbol(struct simpleperf_file *file, struct simpleperf_symbol *symbol);
