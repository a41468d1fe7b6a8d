#include "cli/cli.h"
#include "cli/input.h"
#include "cli/options.h"
#include "output/text.h"

enum {
	OPTION_JSON = FIRST_AFTER_INPUT,
};

struct settings {
	struct input input;
	bool as_json;
};

static const struct option_spec options[] = {
	INPUT_OPTIONS,
	SEARCH_OPTIONS,
	FILTER_OPTIONS,
	{ OPTION_JSON, "json", NULL, "print all functions, and the hottest paths, as JSON" },
	{ 0 },
};

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;

	settings->as_json |= id == OPTION_JSON;
	return input_apply(&settings->input, id, value);
}

static struct sonde_error *report(struct settings *settings)
{
	CLEANUP(replay_close) struct replay replay = { 0 };
	CLEANUP(profile_free) struct profile profile = { 0 };
	AUTO_BUFFER struct buffer out = { 0 };

	TRY(input_open(&settings->input, &replay));
	TRY(replay_run(&replay, profile_add, &profile));
	if (settings->as_json)
		TRY(put_summary_json(&out, &replay, &profile));
	else
		TRY(put_summary(&out, &replay, &profile, screen_of(STDOUT_FILENO)));
	return print_buffer(&out);
}

int run_report(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde report [OPTION]...\n"
		"Shows the costliest functions and paths of a recording, on one screen.\n",
		options,
		apply,
	};
	struct settings settings = { 0 };
	int status;

	if (options_read(&command, argc, argv, &settings, &status))
		status = say_error(report(&settings), EXIT_FAILURE);
	input_free(&settings.input);
	return status;
}
