#include "output/exceptions.h"

#include "cli/cli.h"
#include "cli/input.h"

enum {
	OPTION_JSON = FIRST_AFTER_INPUT,
	OPTION_KIND,
	OPTION_TOP,
	OPTION_NO_DEMANGLE,
};

static const struct option_spec specs[] = {
	INPUT_OPTIONS,
	SEARCH_OPTIONS,
	FILTER_OPTIONS,
	{ OPTION_KIND, "kind", "LIST", "only these kinds, such as data-fault, irq or syscall" },
	{ OPTION_TOP, "top", "N", "the instructions to show (default: one screen)" },
	{ OPTION_JSON, "json", NULL, "list every occurrence, in the order of the trace" },
	{ OPTION_NO_DEMANGLE, "no-demangle", NULL, "show symbols as they are" },
	{ 0 },
};

struct settings {
	struct input input;
	struct exception_options options;
	bool as_json;
};

static void settings_free(struct settings *settings)
{
	input_free(&settings->input);
}

static struct sonde_error *add_kind(char *name, void *result)
{
	AUTO_BUFFER struct buffer known = { 0 };
	unsigned *kinds = result;

	for (enum exception_kind kind = EXCEPTION_NONE + 1; kind < EXCEPTION_KINDS; kind++) {
		if (strcasecmp(name, exception_name(kind)) == 0) {
			*kinds |= 1U << kind;
			return NULL;
		}
		put_format(&known, "%s%s", known.size ? ", " : "", exception_name(kind));
	}
	return error_new(EINVAL, "'%s' is none of %s", name, buffer_text(&known));
}

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;

	switch (id) {
	case OPTION_KIND:
		return parse_list(value, add_kind, &settings->options.kinds);
	case OPTION_TOP:
		return parse_number(value, 1, UINT32_MAX, &settings->options.rows);
	case OPTION_JSON:
		settings->as_json = true;
		return NULL;
	case OPTION_NO_DEMANGLE:
		settings->options.keeps_mangled = true;
		return NULL;
	default:
		return input_apply(&settings->input, id, value);
	}
}

static struct sonde_error *show(struct settings *settings)
{
	CLEANUP(replay_close) struct replay replay = { 0 };

	TRY(input_open(&settings->input, &replay));
	TRY((settings->as_json ? print_exceptions_json : print_exceptions)(&replay,
									   &settings->options));
	input_say_gaps(&replay);
	return NULL;
}

int run_exceptions(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde exceptions [OPTION]... [RECORDING]\n"
		"Shows which instructions of a CoreSight trace fault, trap or are interrupted,\n"
		"how often, and where they resume.\n",
		specs,
		apply,
		.examples = "  sonde exceptions -i trace.data  # of a recording with cs_etm\n",
	};
	CLEANUP(settings_free)
	struct settings settings = { .options.screen = screen_of(STDOUT_FILENO) };
	int status;

	if (!options_read(&command, argc, argv, &settings, &status))
		return status;
	if (settings.as_json && settings.options.rows)
		return say_error(error_new(EINVAL, "--top does not go with --json"), EXIT_USAGE);
	return say_error(show(&settings), EXIT_FAILURE);
}
