#include "output/script.h"
#include "cli/cli.h"
#include "cli/input.h"
#include "cli/options.h"

enum {
	OPTION_MAX_STACK = FIRST_AFTER_INPUT,
	OPTION_NO_INLINE,
	OPTION_NS,
	OPTION_SWITCHES,
	OPTION_JSON,
};

struct settings {
	struct input input;
	struct script_options script;
};

static const struct option_spec options[] = {
	INPUT_OPTIONS,
	SEARCH_OPTIONS,
	FILTER_OPTIONS,
	{ 'F', "fields", "LIST", "which to print; +FIELD and -FIELD change the default" },
	{ 'G', "hide-call-graph", NULL, "print only each sample's leaf" },
	{ OPTION_MAX_STACK, "max-stack", "N", "print at most N frames of a stack (default: all)" },
	{ OPTION_NO_INLINE, "no-inline", NULL, "show no inlined functions, as is the default" },
	{ OPTION_NS, "ns", NULL, "print times in nanoseconds" },
	{ OPTION_SWITCHES, "show-switch-events", NULL, "print context switches too" },
	{ OPTION_JSON, "json", NULL, "print one line of JSON for each sample" },
	{ 0 },
};

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;
	struct script_options *script = &settings->script;
	uint64_t number;

	switch (id) {
	case 'F':
		return fields_parse(value, &script->fields);
	case 'G':
		script->hide_stacks = true;
		break;
	case OPTION_MAX_STACK:
		TRY(parse_number(value, 0, INT32_MAX, &number));
		script->max_stack = number;
		break;
	case OPTION_NS:
		script->nanoseconds = true;
		break;
	case OPTION_SWITCHES:
		script->shows_switches = true;
		break;
	case OPTION_JSON:
		script->as_json = true;
		break;
	default:
		return input_apply(&settings->input, id, value);
	}
	return NULL;
}

static struct sonde_error *print_samples(struct settings *settings)
{
	CLEANUP(replay_close) struct replay replay = { 0 };
	CLEANUP(script_free) struct script script = { settings->script, &replay };

	TRY(input_open(&settings->input, &replay));

	struct sonde_error *error = replay_run(&replay, script_add, &script);

	TRY(error_first(error, script_flush(&script)));
	input_say_gaps(&replay);
	return NULL;
}

int run_script(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde script [OPTION]...\n"
		"Prints each sample of a recording, in perf's text format.\n"
		"Fields: comm, pid, tid, cpu, time, period, event, addr, ip, sym, symoff, dso, "
		"uregs.\n",
		options,
		apply,
	};
	struct settings settings = { .script.max_stack = SIZE_MAX };
	int status;

	if (options_read(&command, argc, argv, &settings, &status))
		status = say_error(print_samples(&settings), EXIT_FAILURE);
	input_free(&settings.input);
	return status;
}
