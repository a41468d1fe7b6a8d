/* Which of the real changes is above the user's limit. */
#pragma once

#include "analysis/diff/diff_noise.h"

/* Sets the most telling one: of a function's own cost, else of a total, else of the whole. */
void diff_find_regression(const struct diff *diff, const struct diff_rules *rules,
			  struct diff_outcome *outcome);
