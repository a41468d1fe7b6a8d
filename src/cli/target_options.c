#include "cli/target_options.h"

#include "cli/options.h"

struct sonde_error *target_option_apply(struct targets *targets, int id, const char *value)
{
	if (id == 'p' || id == 't')
		return parse_task_list(value, id == 'p' ? &targets->processes : &targets->threads);
	if (id == 'C')
		targets->cpu_list = value;
	else if (id == 'G')
		TRY_ALLOC(vec_push(&targets->cgroups, value));
	targets->all_cpus |= id == 'a';
	return NULL;
}
