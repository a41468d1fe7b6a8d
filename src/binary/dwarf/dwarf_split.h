/* DWARF that lies in further files: dwz's supplement, .dwo files, and their package. */
#pragma once

#include "binary/binary.h"
#include "binary/dwarf/dwarf_units.h"

/* Sets file->supplement, if the file names one and that very one is found. */
MUST_CHECK struct sonde_error *dwarf_open_supplement(struct dwarf_file *file,
						     struct binary *binary);

/* The .dwp file, or NULL. */
MUST_CHECK struct sonde_error *dwarf_open_package(struct binary *binary, const char *binary_path,
						  struct dwarf_file **package);

/* The .dwo file that a skeleton names, or NULL. It may be of another build. */
MUST_CHECK struct sonde_error *
dwarf_open_dwo(struct binary *binary, const struct dwarf_unit *skeleton, struct dwarf_file **dwo);

/* Finds a skeleton's other half in a .dwo or .dwp file, which may be NULL. */
bool dwarf_find_split_unit(struct dwarf_file *file, const struct dwarf_unit *skeleton,
			   struct dwarf_unit *unit);
