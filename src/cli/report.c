#include "cli/cli.h"
#include "cli/report_options.h"
#include "cli/weight.h"
#include "output/browser/browser.h"
#include "output/dump/dump.h"
#include "output/dump/header.h"
#include "output/mem/ibs_fetch_report.h"
#include "output/report/summary_branches.h"
#include "output/text.h"

#define HEADER_HINT \
	"# To display the perf.data header info, please use --header/--header-only options.\n#\n"

static struct sonde_error *add_to_profile(void *profile, const struct item *item)
{
	return profile_add(profile, item, 0);
}

/* The JSON document lists real functions only, unless it is asked for the others. */
static bool summary_has_inlines(const struct report_settings *settings,
				const struct catalog *catalog)
{
	if (settings->options.as_json ? !settings->asks_for_inlines
				      : settings->options.omits_inlines)
		return false;
	vec_each(event, &catalog->events)
		if (has_stacks(&event->attr))
			return true;
	return false;
}

static struct sonde_error *read_profile(const struct report_settings *settings,
					struct replay *replay, struct profile *profile)
{
	replay->pipeline->wants = WANT_NAMES | WANT_STACKS;
	if (summary_has_inlines(settings, replay->pipeline->catalog))
		replay->pipeline->wants |= WANT_INLINES;
	profile->counts_samples = settings->options.weighing == WEIGH_SAMPLES;
	return wall_clock_run(replay, add_to_profile, profile);
}

static struct sonde_error *browse(const struct report_settings *settings, struct replay *replay)
{
	const struct report_options *options = &settings->options;
	CLEANUP(profile_free)
	struct profile profile = { options->max_stack, .omits_unnamed = options->omits_unnamed };
	CLEANUP(browser_free)
	struct browser browser = {
		.replay = replay,
		.profile = &profile,
		.keeps_mangled = options->keeps_mangled,
		.outline.is_by_total = settings->asks_for_children && !options->omits_children,
	};

	TRY(terminal_new(&browser.terminal));
	TRY(read_profile(settings, replay, &profile));
	TRY(browser_init(&browser));
	put_text(&browser.outline.search, options->symbol_filter ?: "");
	return browser_run(&browser);
}

static struct sonde_error *print_summary(const struct report_settings *settings,
					 struct replay *replay)
{
	const struct report_options *options = &settings->options;
	CLEANUP(profile_free) struct profile profile = { options->max_stack };
	AUTO_BUFFER struct buffer out = { 0 };

	TRY(read_profile(settings, replay, &profile));
	if (options->as_json)
		TRY(put_summary_json(&out, replay, &profile, options->keeps_mangled));
	else
		TRY(put_summary(&out, replay, &profile, screen_of(STDOUT_FILENO),
				options->keeps_mangled));
	return print_buffer(&out);
}

static struct sonde_error *add_to_branches(void *profile, const struct item *item)
{
	return branches_add(profile, item);
}

static struct sonde_error *print_branches(const struct report_options *options,
					  struct replay *replay)
{
	CLEANUP(branches_free) branch_profile profile = { 0 };
	AUTO_BUFFER struct buffer out = { 0 };

	TRY(need_branches(replay->pipeline->catalog));
	replay->pipeline->wants = WANT_NAMES | WANT_BRANCHES | WANT_LINES;
	TRY(replay_run(replay, add_to_branches, &profile));
	if (options->as_json)
		TRY(put_branch_summary_json(&out, replay, &profile, options->keeps_mangled));
	else
		TRY(put_branch_summary(&out, replay, &profile, screen_of(STDOUT_FILENO),
				       options->keeps_mangled));
	return print_buffer(&out);
}

static struct sonde_error *print_fetches(const struct report_options *options,
					 struct replay *replay)
{
	struct fetch_report_options chosen = {
		.percent_limit = options->percent_limit,
		.as_json = options->as_json,
		.keeps_mangled = options->keeps_mangled,
	};

	return print_fetch_report(replay, &chosen);
}

static struct sonde_error *print_opening(const struct report_settings *settings,
					 const struct replay *replay)
{
	AUTO_BUFFER struct buffer out = { 0 };

	if (settings->shows_header)
		TRY(put_header(&out, replay, settings->shows_full_header));
	else if ((settings->view == VIEW_ROWS || settings->view == VIEW_DUMP) &&
		 !settings->options.is_quiet && !settings->options.as_json)
		put_text(&out, HEADER_HINT);
	return print_buffer(&out);
}

/* A summary has room for one table, and so takes each record of a trace once. */
static struct itrace itrace_for(const struct report_settings *settings)
{
	struct itrace itrace = settings->itrace;

	if (itrace.is_given)
		return itrace;
	if (settings->options.mode == MODE_BRANCHES) {
		itrace.kinds = ITRACE_BRANCHES;
		itrace.branch_depth = 1;
	} else if (settings->view == VIEW_SUMMARY) {
		itrace.kinds = ITRACE_INSTRUCTIONS;
	}
	return itrace;
}

static struct sonde_error *report(struct report_settings *settings)
{
	CLEANUP(replay_close) struct replay replay = { 0 };

	TRY(settings->view <= VIEW_FETCH ? input_open_all(&settings->input, &replay)
					 : input_open(&settings->input, &replay));
	replay.itrace = itrace_for(settings);
	TRY(print_opening(settings, &replay));
	if (settings->view <= VIEW_ROWS)
		TRY(replay_add_trace_events(&replay));
	if (weighs_samples(settings))
		TRY(weight_apply(&replay, settings->options.weighing, NULL));
	switch (settings->view) {
	case VIEW_SUMMARY:
		if (settings->browses) {
			TRY(browse(settings, &replay));
			break;
		}
		TRY(settings->options.mode == MODE_BRANCHES
			    ? print_branches(&settings->options, &replay)
			    : print_summary(settings, &replay));
		if (!replay_undecoded_trace(&replay))
			return NULL; /* its own last lines tell of all other gaps */
		break;
	case VIEW_FETCH:
		TRY(print_fetches(&settings->options, &replay));
		break;
	case VIEW_HEADER:
		return input_say_if_cut(&replay);
	case VIEW_ROWS:
		TRY(print_report(&replay, &settings->options));
		break;
	case VIEW_STATS:
		TRY(print_stats(&replay));
		break;
	case VIEW_DUMP:
		TRY(print_dump(&replay));
		break;
	}
	if (!settings->options.is_quiet)
		input_say_gaps(&replay);
	return NULL;
}

int run_report(int argc, char **argv)
{
	struct report_settings settings;
	int status;

	if (report_settings_read(&settings, argc, argv, &status))
		status = say_error(report(&settings), EXIT_FAILURE);
	report_settings_free(&settings);
	return status;
}
