#include "cli/cli.h"
#include "cli/options.h"
#include "doctor/trial.h"
#include "kernel/names.h"
#include "output/json.h"
#include "output/text.h"

enum {
	OPTION_JSON = FIRST_LONG_ONLY,
	OPTION_TIMEOUT,
};

enum {
	USUAL_TIMEOUT_MS = 1500,
	NAME_WIDTH = 19,
	STATUS_WIDTH = 13,
};

struct settings {
	bool as_json;
	uint64_t timeout_ms;
	struct buffer wanted; /* the names of checks */
};

static const struct option_spec options[] = {
	{ OPTION_JSON, "json", NULL, "print JSON" },
	{ OPTION_TIMEOUT, "timeout", "MS", "fail the checks that take longer (default: 1500)" },
	{ 0 },
};

static const char *const status_names[] = {
	[CHECK_OK] = "ok",
	[CHECK_FAILED] = "failed",
	[CHECK_UNAVAILABLE] = "unavailable",
};

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;

	if (id == OPTION_TIMEOUT)
		return parse_number(value, 1, INT32_MAX, &settings->timeout_ms);
	settings->as_json = true;
	return NULL;
}

static struct sonde_error *take_operand(void *context, const char *name)
{
	struct settings *settings = context;
	AUTO_BUFFER struct buffer known = { 0 };

	for (size_t i = 0; i < check_count; i++)
		put_string(&known, checks[i].name);
	if (!names_find(&known, name))
		return names_error_unsupported("check", name, &known);
	put_string(&settings->wanted, name);
	return buffer_check(&settings->wanted);
}

/* Those that are named, or else all, in the order of the table. */
static struct sonde_error *choose(const struct buffer *wanted, trial_list *trials)
{
	for (size_t i = 0; i < check_count; i++)
		if (!wanted->size || names_find(wanted, checks[i].name))
			TRY_ALLOC(vec_push(trials, (struct trial){ &checks[i] }));
	return NULL;
}

/* With `separator` between its lines. */
static void put_detail(struct buffer *out, struct finding finding, const char *separator)
{
	for (char *rest = finding.detail, *line; (line = strsep(&rest, "\n"));) {
		put_printable(out, line + strspn(line, " "));
		put_text(out, rest ? separator : "");
	}
}

static void put_json(struct buffer *out, const trial_list *trials)
{
	struct json json = { out };

	json_open(&json, NULL, '{');
	json_open(&json, "checks", '[');
	vec_each(trial, trials) {
		AUTO_BUFFER struct buffer detail = { 0 };

		put_detail(&detail, trial->finding,
			   strstr(trial->finding.detail, ":\n") ? " " : ". ");
		json_open(&json, NULL, '{');
		json_text(&json, "name", trial->check->name);
		json_text(&json, "status", status_names[trial->finding.status]);
		json_text(&json, "detail", buffer_text(&detail));
		json_close(&json, '}');
		out->failed |= detail.failed;
	}
	json_close(&json, ']');
	json_close(&json, '}');
	put_char(out, '\n');
}

static void put_table(struct buffer *out, const trial_list *trials)
{
	AUTO_BUFFER struct buffer new_line = { 0 };

	put_format(&new_line, "\n%*s", NAME_WIDTH + STATUS_WIDTH, "");
	vec_each(trial, trials) {
		const struct trial *first = trials->items;

		/* One cause, such as a seccomp filter, can stand in the way of them all. */
		while (!equal(first->finding.detail, trial->finding.detail))
			first++;
		put_aligned(out, trial->check->name, -NAME_WIDTH);
		put_aligned(out, status_names[trial->finding.status], -STATUS_WIDTH);
		if (first == trial)
			put_detail(out, trial->finding, buffer_text(&new_line));
		else
			put_format(out, "as for %s", first->check->name);
		put_char(out, '\n');
	}
}

static struct sonde_error *examine(const struct settings *settings)
{
	AUTO_VEC trial_list trials = { 0 };
	AUTO_BUFFER struct buffer out = { 0 };

	TRY(choose(&settings->wanted, &trials));
	TRY(trials_run(&trials, settings->timeout_ms * NS_PER_MS));
	if (settings->as_json)
		put_json(&out, &trials);
	else
		put_table(&out, &trials);
	return print_buffer(&out);
}

int run_doctor(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde doctor [OPTION]... [CHECK]...\n"
		"Tests what this machine can do for this user, and says how to get the rest.\n"
		"Runs the checks that are named, or all of them.\n",
		options,
		apply,
		take_operand,
		.examples = "  sonde doctor                # every check\n"
			    "  sonde doctor wakeup_events  # one of them\n",
	};
	struct settings settings = { .timeout_ms = USUAL_TIMEOUT_MS };
	int status;

	if (options_read(&command, argc, argv, &settings, &status))
		status = say_error(examine(&settings), EXIT_FAILURE);
	buffer_free(&settings.wanted);
	return status;
}
