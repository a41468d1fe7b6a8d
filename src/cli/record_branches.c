#include "cli/record_branches.h"

#include <linux/perf_event.h>
#include <strings.h>

#include "cli/options.h"
#include "kernel/names.h"

/* In the order of their bits. */
static const char *const names[] = {
	"u",	    "k",	 "hv",	      "any",	  "any_call", "any_ret", "ind_call",
	"abort_tx", "in_tx",	 "no_tx",     "cond",	  "stack",    "ind_jmp", "call",
	"no_flags", "no_cycles", "save_type", "hw_index", "priv",     "counter",
};

static struct sonde_error *add_kind(char *name, void *result)
{
	AUTO_BUFFER struct buffer known = { 0 };

	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++) {
		if (strcasecmp(name, names[bit]) == 0) {
			*(uint64_t *)result |= BIT(bit);
			return NULL;
		}
		put_string(&known, names[bit]);
	}
	return names_error_unknown("branch filter", name, &known);
}

struct sonde_error *parse_branch_filter(const char *list, uint64_t *filter)
{
	TRY(parse_list(list, add_kind, filter));
	if (!(*filter & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*filter |= PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}
