/* The copy of the running kernel that --kcore puts beside a recording, in perf's form. */
#pragma once

#include "binary/kallsyms.h"

#define KCORE_FOLDER "kcore_dir"

/* Fills the KCORE_FOLDER in `folder` with kcore, kallsyms and modules. Loads `kallsyms`. */
MUST_CHECK struct sonde_error *kcore_copy(const char *folder, struct kallsyms *kallsyms);

/* False if there was none, or it has other files too. */
bool kcore_remove(int folder);
