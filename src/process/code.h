/* The machine code of a function, from nothing but the file or the kernel that ran. */
#pragma once

#include "process/namer.h"

/* All zeroes, but for the namer. */
struct code_reader {
	struct namer *namer;
	struct table data_names; /* by module number */
	bool tried_kcore;
	struct elf_file kcore;
};

struct code {
	uint64_t address; /* of the function: as it was linked, if its file is at hand */
	uint16_t machine;
	struct buffer bytes;
	const char *why_missing; /* set if there are no bytes */
};

/* What lies at an address that code refers to. All zeroes if nothing is known. */
struct target {
	const struct function *function;
	uint64_t offset;    /* from the start of either */
	const char *symbol; /* mangled; set where there is no function */
	bool is_slot;	    /* the address is that of a pointer to it */
};

/* Free the bytes even if this fails. */
MUST_CHECK struct sonde_error *code_read(struct code_reader *reader,
					 const struct function *function, struct code *code);

/* `address` is of the same kind as that of the module's code. */
MUST_CHECK struct sonde_error *code_target(struct code_reader *reader, struct module *module,
					   uint64_t address, struct target *target);
void code_reader_free(struct code_reader *reader);

/* For a module that has been loaded, and whose code could not be read. NULL if it has its file. */
const char *why_module_lacks_code(const struct module *module);
