/* Why stacks are cut and samples have no name, and what the user can do about it. */
#pragma once

#include "pipeline/quality.h"

struct reason {
	const char *key; /* in JSON */
	const char *cause, *cure;
	bool names_module; /* the cause goes on with an example */
};

extern const struct reason cut_reasons[CUT_CAUSES];

const struct reason *unnamed_reason(const struct module *module);
