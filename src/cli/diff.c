#include "analysis/diff/diff_stale.h"
#include "cli/cli.h"
#include "cli/diff_events.h"
#include "cli/diff_file.h"
#include "cli/input.h"
#include "cli/weight.h"
#include "kernel/names.h"
#include "output/text.h"

enum {
	EXIT_REGRESSION = 1,
	EXIT_TROUBLE = 2,
};

enum {
	OPTION_FAIL_ABOVE = FIRST_AFTER_INPUT,
	OPTION_NOISE,
	OPTION_SHARES,
	OPTION_WEIGHT,
	OPTION_JSON,
	OPTION_NO_INLINE,
	OPTION_CPU,
	OPTION_VS,
};

struct settings {
	struct input inputs[SIDES];
	struct diff_rules rules;
	enum weighing weighing;
	const char *event, *output;
	bool as_json, omits_inlines;
	bool has_vs;
	struct buffer words; /* a list of the operands before --vs */
};

struct recording {
	struct replay replay;
	struct profile profile;
	struct stretches stretches;
	struct table threads;
};

/* The filters' letters are those of perf diff, where -c is no filter and -C is for names. */
static const struct option_spec options[] = {
	{ OPTION_VS, "vs", NULL, "the recordings before it are compared with those after it" },
	{ OPTION_FAIL_ABOVE, "fail-above", "PERCENT",
	  "exit with 1 if the run's cost, or a function's, really grew by more" },
	{ OPTION_NOISE, "noise", "PERCENT",
	  "how far runs of one program differ here (default: 8)" },
	{ OPTION_SHARES, "shares", NULL,
	  "the runs did unequal amounts of work: compare only shares" },
	{ 'e', "event", "NAME", "the event to compare (default: the first that both have)" },
	{ OPTION_WEIGHT, "weight", "WHAT", "period, or wall: running and waiting time together" },
	{ 'o', "output", "FILE", "also write a flame graph, FILE.html, or stacks, FILE.folded" },
	{ OPTION_JSON, "json", NULL, "print every function, as JSON" },
	{ OPTION_NO_INLINE, "no-inline", NULL,
	  "count inlined code for the function that it is in" },
	{ 'f', "force", NULL, "read them even if another user owns them" },
	{ OPTION_TIME, "time", "SPANS", "only these times, as in report; A:B gives each its own" },
	{ OPTION_CPU, "cpu", "LIST", "only these CPUs" },
	{ OPTION_PID, "pid", "LIST", "only these processes" },
	{ OPTION_TID, "tid", "LIST", "only these threads" },
	{ 'C', "comms", "LIST", "only threads with these names" },
	{ 'd', "dsos", "LIST", "only samples in these modules" },
	{ 'S', "symbols", "LIST", "only samples in these functions" },
	SEARCH_OPTIONS,
	{ 0 },
};

/* Unlike a share, a growth can be above 100%. */
static struct sonde_error *parse_growth(const char *text, double *fraction)
{
	char *end;

	*fraction = strtod(text, &end) / 100;
	if (end == text || end[*end == '%'] || !(*fraction >= 0 && *fraction < 1e6))
		return error_new(EINVAL, "'%s' is not a percentage of 0 or more", text);
	return NULL;
}

static struct sonde_error *apply_to_both(struct input *inputs, int id, const char *value)
{
	return input_apply(&inputs[BEFORE], id, value) ?: input_apply(&inputs[AFTER], id, value);
}

static struct sonde_error *set_times(struct input *inputs, const char *value)
{
	const char *colon = strchr(value, ':');

	if (!colon)
		return apply_to_both(inputs, OPTION_TIME, value);

	AUTO_FREE char *first = strndup(value, (size_t)(colon - value));

	TRY_ALLOC(first);
	TRY(*first ? input_apply(&inputs[BEFORE], OPTION_TIME, first) : NULL);
	return colon[1] ? input_apply(&inputs[AFTER], OPTION_TIME, colon + 1) : NULL;
}

static struct sonde_error *take_operand(struct settings *settings, const char *word)
{
	if (settings->has_vs)
		return input_apply(&settings->inputs[AFTER], 'i', word);
	put_string(&settings->words, word);
	return buffer_check(&settings->words);
}

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;

	switch (id) {
	case 'i':
		return take_operand(settings, value);
	case OPTION_VS:
		if (settings->has_vs)
			return error_new(EINVAL, "there are only two sides, so give it once");
		settings->has_vs = true;
		return NULL;
	case OPTION_FAIL_ABOVE:
		settings->rules.has_limit = true;
		return parse_growth(value, &settings->rules.limit);
	case OPTION_NOISE:
		return parse_growth(value, &settings->rules.noise);
	case OPTION_SHARES:
		settings->rules.only_shares = true;
		return NULL;
	case 'e':
		settings->event = value;
		return NULL;
	case 'o':
		settings->output = value;
		return check_diff_file_name(value);
	case OPTION_WEIGHT:
		return parse_weight(value, &settings->weighing);
	case OPTION_JSON:
		settings->as_json = true;
		return NULL;
	case OPTION_NO_INLINE:
		settings->omits_inlines = true;
		return NULL;
	case OPTION_TIME:
		return set_times(settings->inputs, value);
	case OPTION_CPU:
		return apply_to_both(settings->inputs, 'C', value);
	case 'C':
		return apply_to_both(settings->inputs, 'c', value);
	default:
		return apply_to_both(settings->inputs, id, value);
	}
}

static struct sonde_error *name_sides(struct settings *settings)
{
	struct input *inputs = settings->inputs;
	size_t operands = names_count(&settings->words), taken = 0;

	if (settings->has_vs && (!operands || !inputs[AFTER].path))
		return error_new(EINVAL, "--vs needs recordings both before and after it");
	if (!settings->has_vs && operands > SIDES)
		return error_new(EINVAL,
				 "diff compares two recordings, not %zu; put --vs between the "
				 "sides, or each side's pattern in quotes",
				 operands);
	inputs[BEFORE].path = "perf.data.old";
	inputs[AFTER].path = inputs[AFTER].path ?: "perf.data";

	/* As in perf, a lone operand is the later one. */
	for (const char *word = NULL; names_next(&settings->words, &word);) {
		bool is_later = !settings->has_vs && ++taken == operands;

		TRY(input_apply(&inputs[is_later ? AFTER : BEFORE], 'i', word));
	}
	if (equal(inputs[BEFORE].path, "-") && equal(inputs[AFTER].path, "-"))
		return error_new(EINVAL, "only one recording can come from standard input");
	return NULL;
}

static bool read_settings(struct settings *settings, int argc, char **argv, int *status)
{
	static const struct command_spec command = {
		"Usage: sonde diff [OPTION]... [BEFORE AFTER]\n"
		"  or:  sonde diff [OPTION]... BEFORE... --vs AFTER...\n"
		"Says which functions gained and lost, and tells real changes from noise.\n"
		"The recordings are perf.data.old and perf.data, unless they are named.\n"
		"A folder of recordings, or a pattern in quotes, stands for their sum.\n"
		"The exit status is 1 for a regression above --fail-above, and 2 for an error.\n",
		options,
		apply,
		.examples = "  sonde diff                               # the last two recordings\n"
			    "  sonde diff a.data b.data -o diff.html    # with a flame graph\n"
			    "  sonde diff a.data b.data --fail-above 5  # in CI\n",
	};

	if (!options_read(&command, argc, argv, settings, status))
		return false;
	*status = say_error(name_sides(settings), EXIT_USAGE);
	return !*status;
}

static struct sonde_error *add_sample(void *context, const struct item *item)
{
	struct recording *recording = context;

	if (!is_sample(item))
		return NULL;
	TRY_ALLOC(table_insert(&recording->threads, (uint32_t)item->sample.tid));
	TRY(stretches_add(&recording->stretches, item));
	return profile_add(&recording->profile, item, period_class(item->sample.period));
}

static struct sonde_error *read_samples(struct recording *recording, bool omits_inlines)
{
	struct replay *replay = &recording->replay;

	replay->itrace.kinds = ITRACE_INSTRUCTIONS;
	TRY(replay_add_trace_events(replay));
	replay->pipeline->wants = WANT_NAMES | WANT_STACKS | (omits_inlines ? 0 : WANT_INLINES);
	TRY(wall_clock_run(replay, add_sample, recording));
	input_say_gaps(replay);
	return NULL;
}

static void recording_free(struct recording *recording)
{
	table_free(&recording->threads);
	stretches_free(&recording->stretches);
	profile_free(&recording->profile);
	replay_close(&recording->replay);
}

static void comparison_free(struct comparison *comparison)
{
	diff_free(&comparison->diff);
}

static struct sonde_error *print_comparison(const struct comparison *comparison, bool as_json)
{
	AUTO_BUFFER struct buffer out = { 0 };

	TRY(as_json ? put_diff_json(&out, comparison)
		    : put_diff_text(&out, comparison, screen_of(STDOUT_FILENO)));
	return print_buffer(&out);
}

/* What is missing from a recording would count as work that was saved. */
static struct sonde_error *allow_for_damage(struct comparison *comparison)
{
	for (enum side side = BEFORE; side < SIDES && !comparison->rules.only_shares; side++) {
		const struct replay *replay = comparison->replays[side];

		if (!replay_damage(replay))
			continue;
		if (comparison->rules.has_limit)
			return error_new(EBADMSG,
					 "%s is not whole, so --fail-above cannot test its cost; "
					 "record it again, or give --shares",
					 replay->path);
		comparison->rules.only_shares = true;
		say("%s is not whole, so only shares are compared, as with --shares", replay->path);
	}
	return NULL;
}

/* Nothing tells whether the files are runs of equal work, or pieces of one. */
static void allow_for_counts(struct comparison *comparison)
{
	size_t before = replay_count(comparison->replays[BEFORE]);
	size_t after = replay_count(comparison->replays[AFTER]);

	if (before == after || comparison->rules.only_shares)
		return;
	comparison->rules.only_shares = true;
	say("the sides have %zu and %zu recordings, so only shares are compared, as with --shares",
	    before, after);
}

static struct sonde_error *allow_for_rebuilds(const struct comparison *comparison,
					      struct recording *const recordings[SIDES])
{
	struct described_side sides[SIDES];
	const struct module *missing = NULL;

	for (enum side side = BEFORE; side < SIDES; side++)
		sides[side] = (struct described_side){ &recordings[side]->replay.pipeline->sites,
						       &recordings[side]->stretches,
						       comparison->sources[side].event->index };
	TRY(fold_unknown_inlines(sides, &missing));
	if (missing)
		say("%s has been rebuilt or removed since it was recorded, so inlined code counts "
		    "for the function that it is in",
		    missing->path);
	return NULL;
}

static struct sonde_error *compare(struct settings *settings, bool *has_regressed)
{
	CLEANUP(recording_free) struct recording before = { 0 }, after = { 0 };
	struct recording *recordings[] = { &before, &after };
	CLEANUP(comparison_free)
	struct comparison comparison = { { &before.replay, &after.replay },
					 .rules = settings->rules };

	for (enum side side = BEFORE; side < SIDES; side++)
		TRY(input_open_all(&settings->inputs[side], &recordings[side]->replay));
	TRY(settings->output ? protect_inputs(&comparison, settings->output) : NULL);
	TRY(weight_apply_to_pair(&before.replay, &after.replay, settings->weighing,
				 settings->event));
	for (enum side side = BEFORE; side < SIDES; side++) {
		TRY(read_samples(recordings[side], settings->omits_inlines));
		comparison.sources[side].profile = &recordings[side]->profile;
		comparison.sources[side].stretches = &recordings[side]->stretches;
		comparison.sources[side].threads = recordings[side]->threads.count;
	}
	TRY(choose_events(&comparison, settings->event));
	TRY(allow_for_damage(&comparison));
	allow_for_counts(&comparison);
	TRY(allow_for_rebuilds(&comparison, recordings));
	TRY(diff_join(&comparison.diff, comparison.sources));
	for (enum side side = BEFORE; side < SIDES; side++)
		comparison.diff.lost[side] =
			quality_lost(&recordings[side]->replay.pipeline->quality);
	TRY(diff_judge(&comparison.diff, &comparison.rules, &comparison.outcome));
	TRY(settings->output ? write_diff_file(&comparison, settings->output) : NULL);
	*has_regressed = comparison.outcome.regression;
	return print_comparison(&comparison, settings->as_json);
}

int run_diff(int argc, char **argv)
{
	struct settings settings = { .rules.noise = USUAL_NOISE };
	bool has_regressed = false;
	int status;

	set_failure_status(EXIT_TROUBLE);
	if (read_settings(&settings, argc, argv, &status))
		status = say_error(compare(&settings, &has_regressed), EXIT_TROUBLE);
	buffer_free(&settings.words);
	input_free(&settings.inputs[BEFORE]);
	input_free(&settings.inputs[AFTER]);
	return status ?: has_regressed ? EXIT_REGRESSION : EXIT_SUCCESS;
}
