/* The units of a file, and the references that lead from one entry to another. */
#pragma once

#include "binary/dwarf/dwarf_die.h"

/* The result is NULL if `elf_file` has no DWARF, and does not depend on it staying open. */
MUST_CHECK struct sonde_error *dwarf_file_open(const struct elf_file *elf_file, bool split,
					       struct dwarf_file **file);
void dwarf_file_free(struct dwarf_file *file);

/* Reads the header of the unit at an offset. False at the end, or if it is damaged. */
bool dwarf_unit_at(struct dwarf_file *file, uint64_t offset, struct dwarf_unit *unit);

typedef struct sonde_error *unit_visitor(void *context, const struct dwarf_unit *unit,
					 const struct root_attributes *root);

/* Fills file->units, unless that is done. `visit`, which may be NULL, sees each as it is added. */
MUST_CHECK struct sonde_error *dwarf_list_units(struct dwarf_file *file, unit_visitor *visit,
						void *context);

/*
 * The linkage name of the function that a reference leads to, or else its name, or NULL.
 * Where there is no linkage name, as for lambdas, `declaration` tells namesakes apart.
 */
MUST_CHECK struct sonde_error *dwarf_function_name(struct dwarf_unit *unit,
						   struct dwarf_value reference, const char **name,
						   uint64_t *declaration);
