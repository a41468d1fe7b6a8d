/* Which of the sampled functions the name on annotate's command line stands for. */
#pragma once

#include "analysis/annotation.h"

typedef VEC(const struct hot_function *) hot_function_list;

/* The hottest first. If there is none, the error says what is known of the name. */
MUST_CHECK struct sonde_error *choose_functions(struct annotator *annotator, const char *name,
						hot_function_list *chosen);
