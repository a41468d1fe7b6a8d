#include "cli/cli.h"
#include "cli/options.h"
#include "doctor/workloads.h"
#include "kernel/names.h"
#include "output/text.h"

static struct sonde_error *list_workloads(void)
{
	AUTO_BUFFER struct buffer out = { 0 };

	for (size_t i = 0; i < workload_count; i++)
		put_format(&out, "%-17s %s\n", workloads[i].name, workloads[i].summary);
	return print_buffer(&out);
}

static int run_by_name(const char *name)
{
	AUTO_BUFFER struct buffer known = { 0 };

	for (size_t i = 0; i < workload_count; i++) {
		if (equal(name, workloads[i].name))
			return say_error(workloads[i].run(), EXIT_FAILURE);
		put_string(&known, workloads[i].name);
	}
	return say_error(names_error_unsupported("workload", name, &known), EXIT_USAGE);
}

static struct sonde_error *take_operand(void *context, const char *word)
{
	const char **name = context;

	if (*name)
		return error_new(EINVAL, "workload takes one name, so '%s' is too many", word);
	*name = word;
	return NULL;
}

int run_workload(int argc, char **argv)
{
	static const struct option_spec no_options[] = { { 0 } };
	static const struct command_spec command = {
		"Usage: sonde workload [NAME]\n"
		"Runs one of the small programs that doctor tests with, or lists them.\n",
		no_options,
		.take_operand = take_operand,
		.examples = "  sonde stat -- sonde workload page_fault_loop  # a known count of "
			    "faults\n",
	};
	const char *name = NULL;
	int status;

	if (!options_read(&command, argc, argv, (void *)&name, &status))
		return status;
	return name ? run_by_name(name) : say_error(list_workloads(), EXIT_FAILURE);
}
