#include "cli/annotate_choice.h"
#include "cli/cli.h"
#include "cli/input.h"
#include "cli/itrace_options.h"
#include "output/annotation.h"
#include "output/text.h"

enum {
	MOST_ON_A_TERMINAL = 5, /* functions, or the hottest would scroll out of reach */
};

enum {
	OPTION_JSON = FIRST_AFTER_INPUT,
	OPTION_AS_ALWAYS, /* perf's options for what we do in any case */
	OPTION_TOTAL_PERIOD,
	OPTION_PERCENT_LIMIT,
	OPTION_PERCENT_TYPE,
	OPTION_SOURCE,
	OPTION_NO_SOURCE,
	OPTION_ASM_RAW,
	OPTION_NO_ASM_RAW,
	OPTION_PREFIX,
	OPTION_PREFIX_STRIP,
	OPTION_DEMANGLE,
	OPTION_NO_DEMANGLE,
	OPTION_SKIP_MISSING,
	OPTION_ITRACE,
	OPTION_NO_ITRACE,
	OPTION_STDIO_COLOR,
};

struct settings {
	struct input input;
	struct itrace itrace;
	const char *symbol;
	struct annotation_style style;
	enum syntax syntax;
	double percent_limit; /* below 0 if none is given */
	const char *prefix;
	uint64_t prefix_strip;
	bool as_json, keeps_mangled, skips_missing, is_quiet;
};

static const struct option_spec specs[] = {
	INPUT_OPTIONS,
	SEARCH_OPTIONS,
	FILTER_OPTIONS,
	ITRACE_OPTIONS(OPTION_ITRACE, OPTION_NO_ITRACE),
	{ 's', "symbol", "SYMBOL", "the function, as for the operand" },
	{ OPTION_JSON, "json", NULL, "instructions and lines as JSON" },
	{ OPTION_AS_ALWAYS, "stdio", NULL, "as text, which is the default" },
	{ OPTION_STDIO_COLOR, "stdio-color", "WHEN", "never or auto: there are no colours" },
	{ OPTION_AS_ALWAYS, "group", NULL, NULL },
	{ OPTION_AS_ALWAYS, "skip-empty", NULL, NULL },
	{ 'n', "show-nr-samples", NULL, "costs as sample counts" },
	{ OPTION_TOTAL_PERIOD, "show-total-period", NULL, "costs as periods" },
	{ OPTION_PERCENT_TYPE, "percent-type", "TYPE",
	  "local-period (default), local-hits, global-period or global-hits" },
	{ OPTION_PERCENT_LIMIT, "percent-limit", "PERCENT", "leave out lighter functions" },
	{ OPTION_SKIP_MISSING, "skip-missing", NULL, "leave out functions whose code is missing" },
	{ 'l', "print-line", NULL, "start each function with its hottest lines" },
	{ 'P', "full-paths", NULL, "files with their folders" },
	{ OPTION_SOURCE, "source", NULL, NULL },
	{ OPTION_NO_SOURCE, "no-source", NULL, "only the instructions" },
	{ OPTION_PREFIX, "prefix", "FOLDER", "look for source files under this folder" },
	{ OPTION_PREFIX_STRIP, "prefix-strip", "N", "in place of their first N folders" },
	{ OPTION_ASM_RAW, "asm-raw", NULL, "show each instruction's bytes" },
	{ OPTION_NO_ASM_RAW, "no-asm-raw", NULL, NULL },
	{ 'M', "disassembler-style", "STYLE", "for x86: att (default) or intel" },
	{ OPTION_DEMANGLE, "demangle", NULL, NULL },
	{ OPTION_NO_DEMANGLE, "no-demangle", NULL, "show symbols as they are" },
	{ 'q', "quiet", NULL, "no notes" },
	{ 0 },
};

static struct sonde_error *set_symbol(struct settings *settings, const char *symbol)
{
	if (settings->symbol)
		return error_new(EINVAL,
				 "'%s' and '%s' are two symbols; quote a name that has spaces, or "
				 "list several with --symbols",
				 settings->symbol, symbol);
	settings->symbol = symbol;
	return *symbol ? NULL : error_new(EINVAL, "the symbol is empty");
}

static struct sonde_error *parse_percent_type(const char *text, struct annotation_style *style)
{
	const char *measure = strchrnul(text, '-');

	style->is_global = starts_with(text, "global-");
	style->counts_samples = equal(measure, "-hits");
	if ((style->is_global || starts_with(text, "local-")) &&
	    (style->counts_samples || equal(measure, "-period")))
		return NULL;
	return error_new(
		EINVAL, "'%s' is not local-period, local-hits, global-period or global-hits", text);
}

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;
	struct annotation_style *style = &settings->style;

	switch (id) {
	case 's':
		return set_symbol(settings, value);
	case OPTION_ITRACE:
		return parse_itrace(value, &settings->itrace);
	case OPTION_NO_ITRACE:
		settings->itrace.is_off = true;
		return NULL;
	case OPTION_STDIO_COLOR:
		return check_colour_choice(value);
	case OPTION_JSON:
		settings->as_json = true;
		return NULL;
	case 'n':
		style->unit = MAX(style->unit, COST_AS_SAMPLES);
		return NULL;
	case OPTION_TOTAL_PERIOD:
		style->unit = COST_AS_PERIOD;
		return NULL;
	case OPTION_PERCENT_TYPE:
		return parse_percent_type(value, style);
	case OPTION_PERCENT_LIMIT:
		return parse_percent(value, &settings->percent_limit);
	case OPTION_SKIP_MISSING:
		settings->skips_missing = true;
		return NULL;
	case 'l':
		style->lists_lines = true;
		return NULL;
	case 'P':
		style->has_full_paths = true;
		return NULL;
	case OPTION_SOURCE:
	case OPTION_NO_SOURCE:
		style->omits_source = id == OPTION_NO_SOURCE;
		return NULL;
	case OPTION_PREFIX:
		settings->prefix = value;
		return NULL;
	case OPTION_PREFIX_STRIP:
		return parse_number(value, 0, PATH_MAX, &settings->prefix_strip);
	case OPTION_ASM_RAW:
	case OPTION_NO_ASM_RAW:
		style->shows_bytes = id == OPTION_ASM_RAW;
		return NULL;
	case 'M':
		settings->syntax = equal(value, "intel") ? SYNTAX_INTEL : SYNTAX_ATT;
		if (settings->syntax == SYNTAX_ATT && !equal(value, "att"))
			return error_new(EINVAL, "'%s' is neither att nor intel", value);
		return NULL;
	case OPTION_DEMANGLE:
	case OPTION_NO_DEMANGLE:
		settings->keeps_mangled = id == OPTION_NO_DEMANGLE;
		return NULL;
	case 'q':
		settings->is_quiet = true;
		return NULL;
	default:
		return input_apply(&settings->input, id, value);
	}
}

static struct sonde_error *take_operand(void *settings, const char *word)
{
	return apply(settings, names_recordings(word) ? 'i' : 's', word);
}

static const struct command_spec command = {
	"Usage: sonde annotate [OPTION]... [RECORDING]... [SYMBOL]\n"
	"Shows a function's source and instructions, with the cost of each.\n"
	"Without SYMBOL, it shows the functions that have samples, the hottest first.\n",
	specs,
	apply,
	take_operand,
	.examples = "  sonde annotate             # the hottest functions\n"
		    "  sonde annotate parse_line  # one function\n",
};

static bool read_settings(struct settings *settings, int argc, char **argv, int *status)
{
	if (!options_read(&command, argc, argv, settings, status))
		return false;
	if (settings->prefix_strip && !settings->prefix)
		*status = say_error(error_new(EINVAL, "--prefix-strip needs --prefix"), EXIT_USAGE);
	return !*status;
}

struct run {
	const struct settings *settings;
	struct annotator annotator;
	struct annotation_printer printer;
	struct buffer out;
	struct json json;
	size_t shown, with_code;
	const char *why_missing; /* of the first that has no code */
};

static void run_free(struct run *run)
{
	annotation_printer_free(&run->printer);
	annotator_free(&run->annotator);
	buffer_free(&run->out);
}

static struct sonde_error *show(struct run *run, const struct hot_function *function)
{
	CLEANUP(annotation_free) struct annotation annotation = { 0 };

	if (function->percent < run->settings->percent_limit)
		return NULL;
	TRY(annotate(&run->annotator, function, &annotation));
	if (annotation.code.why_missing && run->settings->skips_missing)
		return NULL;
	run->why_missing = run->why_missing ?: annotation.code.why_missing;
	run->with_code += !annotation.code.why_missing;
	if (run->settings->as_json) {
		TRY(json_annotation(&run->json, &run->printer, &annotation));
	} else {
		put_text(&run->out, run->shown ? "\n" : "");
		TRY(put_annotation(&run->out, &run->printer, &annotation));
	}
	run->shown++;
	return print_buffer(&run->out);
}

static struct sonde_error *show_all(struct run *run, const hot_function_list *functions)
{
	run->json.out = &run->out;
	if (run->settings->as_json) {
		json_open(&run->json, NULL, '{');
		json_hot_events(&run->json, &run->printer);
		json_open(&run->json, "functions", '[');
	}
	vec_each(function, functions)
		TRY(show(run, *function));
	if (run->settings->as_json) {
		json_close(&run->json, ']');
		json_close(&run->json, '}');
		put_char(&run->out, '\n');
	}
	return print_buffer(&run->out);
}

static bool wants_few(const struct settings *settings)
{
	return !settings->symbol && settings->percent_limit < 0 && !settings->as_json &&
	       isatty(STDOUT_FILENO);
}

static struct sonde_error *print_annotations(const struct settings *settings,
					     struct pipeline *pipeline, const struct hot_spots *hot)
{
	CLEANUP(run_free)
	struct run run = {
		settings,
		annotator_of(pipeline, hot, settings->syntax),
		{
			settings->style,
			pipeline->catalog,
			hot,
			.full = { LABELS_FULL, .keeps_mangled = settings->keeps_mangled },
			.brief = { LABELS_SHORT, .keeps_mangled = settings->keeps_mangled },
			.sources = { settings->prefix, settings->prefix_strip },
		},
	};
	AUTO_VEC hot_function_list functions = { 0 };
	bool is_cut = wants_few(settings) && hot->functions.count > MOST_ON_A_TERMINAL;

	if (settings->symbol)
		TRY(choose_functions(&run.annotator, settings->symbol, &functions));
	else
		vec_each(function, &hot->functions)
			TRY_ALLOC(vec_push(&functions, function));
	if (is_cut)
		functions.count = MOST_ON_A_TERMINAL;
	TRY(show_all(&run, &functions));
	if (is_cut && !settings->is_quiet)
		say("only the %zu hottest of %zu functions were taken; name one, or give "
		    "--percent-limit 0",
		    functions.count, hot->functions.count);
	if (settings->symbol && run.shown && !run.with_code)
		return error_new(ENOENT, "cannot disassemble '%s': %s", settings->symbol,
				 run.why_missing);
	if (!run.shown && !settings->is_quiet)
		say("--percent-limit or --skip-missing leaves no function to show");
	return NULL;
}

static struct sonde_error *annotate_recording(struct settings *settings)
{
	CLEANUP(replay_close) struct replay replay = { 0 };
	CLEANUP(hot_spots_free) struct hot_spots hot = { 0 };

	TRY(input_open_all(&settings->input, &replay));
	replay.itrace = settings->itrace;
	if (!replay.itrace.is_given)
		replay.itrace.kinds = ITRACE_INSTRUCTIONS;

	bool names_later = settings->symbol && is_of_cxx_or_rust(settings->symbol) &&
			   !replay.pipeline->filter.functions.count && !replay.pieces;

	replay.pipeline->wants = names_later ? 0 : WANT_NAMES;
	TRY(replay_run(&replay, hot_spots_add, &hot));
	if (names_later)
		TRY(name_sites_for(replay.pipeline, settings->symbol));
	TRY(hot_spots_finish(&hot));
	if (!settings->is_quiet)
		input_say_gaps(&replay);
	if (!hot.functions.count)
		return error_new(ENOENT, "%s has no samples%s", replay.path,
				 hot.events.count ? " that the filters take" : "");
	return print_annotations(settings, replay.pipeline, &hot);
}

int run_annotate(int argc, char **argv)
{
	struct settings settings = { .percent_limit = -1 };
	int status;

	if (read_settings(&settings, argc, argv, &status))
		status = say_error(annotate_recording(&settings), EXIT_FAILURE);
	input_free(&settings.input);
	return status;
}
