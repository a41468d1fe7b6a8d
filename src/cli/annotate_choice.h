/* Which of the sampled functions the name on annotate's command line stands for. */
#pragma once

#include "analysis/annotation.h"

typedef VEC(const struct hot_function *) hot_function_list;

/*
 * Reading the kernel's symbols takes a third of a short run. A C function may have a namesake
 * there, but one of C++ or Rust is looked for there only if no other module has it.
 */
bool is_of_cxx_or_rust(const char *name);

/* For a pipeline that has run without WANT_NAMES, because of the above. */
MUST_CHECK struct sonde_error *name_sites_for(struct pipeline *pipeline, const char *name);

/* The hottest first. If there is none, the error says what is known of the name. */
MUST_CHECK struct sonde_error *choose_functions(struct annotator *annotator, const char *name,
						hot_function_list *chosen);
