#include "cli/report_options.h"

#include <ctype.h>

#include "cli/cli.h"
#include "cli/itrace_options.h"
#include "cli/weight.h"

#define DEFAULT_PARENTS "^sys_|^do_page_fault"

enum {
	WIDEST_COLUMN = 4096,
};

enum {
	OPTION_JSON = FIRST_AFTER_INPUT,
	OPTION_INLINE,
	OPTION_NO_INLINE,
	OPTION_DEMANGLE,
	OPTION_NO_DEMANGLE,
	OPTION_MAX_STACK,
	OPTION_HEADER,
	OPTION_HEADER_ONLY,
	OPTION_STATS,
	OPTION_NO_BRANCH_STACK,
	OPTION_FETCH,
	OPTION_TUI,
	OPTION_WEIGHT,
	OPTION_ITRACE,
	OPTION_NO_ITRACE,
	OPTION_STDIO,
	OPTION_MEM_MODE,
	OPTION_STDIO_COLOR,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_GROUP,
	OPTION_NO_GROUP,
	OPTION_TOTAL_PERIOD,
	OPTION_CPU_UTILIZATION,
	OPTION_PERCENT_LIMIT,
	OPTION_PERCENTAGE,
	OPTION_TIME_QUANTUM,
	OPTION_NS,
	OPTION_FULL_SOURCE_PATH,
	OPTION_SYMBOL_FILTER,
	OPTION_IGNORE_CALLEES,
};

static const struct option_spec specs[] = {
	INPUT_OPTIONS,
	SEARCH_OPTIONS,
	FILTER_OPTIONS,
	{ OPTION_TUI, "tui", NULL, "browse the functions, their callers and their code" },
	{ OPTION_JSON, "json", NULL, "all functions and the hottest paths, or the rows, as JSON" },
	WEIGHT_OPTION(OPTION_WEIGHT),
	{ OPTION_INLINE, "inline", NULL, NULL },
	{ OPTION_NO_INLINE, "no-inline", NULL, "leave out inlined functions" },
	{ OPTION_DEMANGLE, "demangle", NULL, NULL },
	{ OPTION_NO_DEMANGLE, "no-demangle", NULL, "show symbols as they are" },
	{ OPTION_MAX_STACK, "max-stack", "N", "use only the innermost N frames (default: all)" },
	{ OPTION_HEADER, "header", NULL, "start with what the recording says about itself" },
	{ OPTION_HEADER_ONLY, "header-only", NULL, "print only that" },
	{ 'I', "show-info", NULL, "with its long parts" },
	{ OPTION_STATS, "stats", NULL, "count the records of each type" },
	{ 'D', "dump-raw-trace", NULL, "print every record" },
	{ 'b', "branch-stack", NULL, "the branches of branch stacks, and their mispredictions" },
	{ OPTION_NO_BRANCH_STACK, "no-branch-stack", NULL, "the samples, even with --stdio" },
	{ OPTION_FETCH, "fetch", NULL, "misses and latency of instruction fetches, from AMD IBS" },
	ITRACE_OPTIONS(OPTION_ITRACE, OPTION_NO_ITRACE),
	{ OPTION_STDIO, "stdio", NULL, "use perf's layout; each option below implies it" },
	{ OPTION_MEM_MODE, "mem-mode", NULL, "memory accesses, weighted by their latency" },
	{ 's', "sort", "KEYS", "what makes a row (default: comm,dso,symbol); +KEYS adds to that" },
	{ 'F', "fields", "KEYS", "the columns, such as overhead,sample,symbol; +KEYS adds" },
	{ OPTION_CHILDREN, "children", NULL, NULL },
	{ OPTION_NO_CHILDREN, "no-children", NULL, "count a sample only where it was taken" },
	{ 'g', "call-graph", "[=HOW]",
	  "graph|fractal|flat|folded|none,THRESHOLD,LIMIT,caller|callee,..." },
	{ 'G', "inverted", NULL, "call graphs start at the callers" },
	{ 'n', "show-nr-samples", NULL, "add a column of sample counts" },
	{ OPTION_TOTAL_PERIOD, "show-total-period", NULL, "add a column of periods" },
	{ OPTION_CPU_UTILIZATION, "show-cpu-utilization", NULL, "add columns for kernel and user" },
	{ OPTION_PERCENT_LIMIT, "percent-limit", "PERCENT", "leave out lighter rows and branches" },
	{ OPTION_PERCENTAGE, "percentage", "HOW",
	  "absolute, or relative to what the filters take" },
	{ OPTION_GROUP, "group", NULL, "one table for all events, if no groups were recorded" },
	{ OPTION_NO_GROUP, "no-group", NULL, "a table for each event of a group" },
	{ 'p', "parent", "REGEX", "add a column of the caller that matches" },
	{ 'x', "exclude-other", NULL, "leave out the rows that have no such caller" },
	{ OPTION_SYMBOL_FILTER, "symbol-filter", "TEXT",
	  "only the rows whose symbol has this in it" },
	{ OPTION_IGNORE_CALLEES, "ignore-callees", "REGEX",
	  "end stacks at the functions that match" },
	{ OPTION_TIME_QUANTUM, "time-quantum", "TIME",
	  "the step of the key time (default: 100ms)" },
	{ OPTION_NS, "ns", NULL, "times in nanoseconds" },
	{ OPTION_FULL_SOURCE_PATH, "full-source-path", NULL, "source files with their folders" },
	{ 'U', "hide-unresolved", NULL, "leave out samples and frames that have no name" },
	{ 't', "field-separator", "TEXT", "put this between the columns" },
	{ 'w', "column-widths", "LIST", "their widths; 0 leaves one as it is" },
	{ 'q', "quiet", NULL, "no comments or notes" },
	{ OPTION_STDIO_COLOR, "stdio-color", "WHEN", "never or auto: there are no colours" },
	{ 0 },
};

/* Braces are perf's way to group the keys of --hierarchy, and mean nothing without it. */
static struct sonde_error *add_key(char *name, void *result)
{
	const struct column_kind *kind;

	name += strspn(name, "{");
	name[strcspn(name, "}")] = '\0';
	if (!*name)
		return NULL;
	TRY(column_kind_find(name, &kind));
	TRY_ALLOC(vec_push((kind_list *)result, kind));
	return NULL;
}

static struct sonde_error *parse_keys(const char *text, kind_list *keys, bool *extends)
{
	keys->count = 0;
	*extends = *text == '+';
	return parse_list(text + *extends, add_key, keys);
}

static struct sonde_error *add_width(char *text, void *result)
{
	struct report_options *options = result;
	uint64_t width;

	TRY(parse_number(text, 0, WIDEST_COLUMN, &width));
	TRY_ALLOC(vec_push(&options->widths, width));
	return NULL;
}

/* The place of the first of `words`, which end with NULL, that starts with `text`; or -1. */
static int find_word(const char *text, const char *const *words)
{
	for (int i = 0; words[i]; i++)
		if (starts_with(words[i], text))
			return i;
	return -1;
}

#define FIND_WORD(text, ...) find_word(text, (const char *const[]){ __VA_ARGS__, NULL })

struct graph_parser {
	struct graph_options *options;
	bool has_threshold;
};

static struct sonde_error *add_graph_word(char *word, void *result)
{
	struct graph_parser *parser = result;
	struct graph_options *options = parser->options;
	int style = FIND_WORD(word, "graph", "fractal", "flat", "folded", "none");
	int order = FIND_WORD(word, "caller", "callee");
	int key = FIND_WORD(word, "function", "address", "srcline");
	int value = FIND_WORD(word, "percent", "period", "count");

	if (isdigit((unsigned char)*word) || *word == '.') {
		if (parser->has_threshold)
			return parse_number(word, 0, UINT32_MAX, &options->limit);
		parser->has_threshold = true;
		return parse_percent(word, &options->threshold);
	}
	if (style >= 0)
		options->style = (enum graph_style)style;
	else if (order >= 0)
		options->order = order ? ORDER_CALLEES_FIRST : ORDER_CALLERS_FIRST;
	else if (key >= 0)
		options->key = (enum graph_key)key;
	else if (value >= 0)
		options->value = (enum graph_value)value;
	else
		return error_new(
			EINVAL,
			"'%s' is not supported; these are: graph, fractal, flat, folded or "
			"none; a threshold, and then a limit; caller or callee; function, "
			"address or srcline; percent, period or count",
			word);
	return NULL;
}

/* As in perf, the next word is its value, unless that is an option. */
static struct sonde_error *parse_graph(struct report_settings *settings, const char *text)
{
	const char *next = settings->argv[optind];

	if (!text && next && *next != '-')
		text = settings->argv[optind++];
	return parse_list(text ?: "graph,0.5,caller,function,percent", add_graph_word,
			  &(struct graph_parser){ &settings->options.graph });
}

static void pattern_free(struct pattern *pattern)
{
	if (pattern->is_compiled)
		regfree(&pattern->regex);
}

static struct sonde_error *parse_pattern(const char *text, struct pattern *pattern)
{
	char cause[128];

	pattern_free(pattern);

	int code = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);

	pattern->is_compiled = !code;
	if (!code)
		return NULL;
	regerror(code, &pattern->regex, cause, sizeof cause);
	return error_new(EINVAL, "'%s' is no regular expression: %s", text, cause);
}

static struct sonde_error *parse_layout_value(struct report_settings *settings, int id,
					      const char *value)
{
	static const struct unit times[] = {
		{ "ns", 1 }, { "", 1 }, { "us", 1e3 }, { "ms", 1e6 }, { "s", 1e9 }, { NULL },
	};
	struct report_options *options = &settings->options;

	switch (id) {
	case 's':
		options->sort_text = value;
		return parse_keys(value, &options->sort, &options->extends_sort);
	case 'F':
		return parse_keys(value, &options->fields, &options->extends_fields);
	case 'g':
		return parse_graph(settings, value);
	case 'p':
		options->has_parent = true;
		return parse_pattern(value, &options->parents);
	case OPTION_IGNORE_CALLEES:
		return parse_pattern(value, &options->last_callers);
	case OPTION_SYMBOL_FILTER:
		options->symbol_filter = value;
		return NULL;
	case 'w':
		options->widths.count = 0;
		return parse_list(value, add_width, options);
	case 't':
		options->separator = value;
		return *value == '.' ? error_new(EINVAL, "'.' stands for the separator in names")
				     : NULL;
	case OPTION_PERCENT_LIMIT:
		TRY(parse_percent(value, &options->percent_limit));
		options->graph.threshold = options->percent_limit;
		return NULL;
	case OPTION_PERCENTAGE:
		options->is_relative = equal(value, "relative");
		if (!options->is_relative && !equal(value, "absolute"))
			return error_new(EINVAL, "'%s' is neither relative nor absolute", value);
		return NULL;
	case OPTION_TIME_QUANTUM:
		return parse_quantity(value, times, "a time such as 10ms", &options->time_quantum);
	case OPTION_STDIO_COLOR:
		return check_colour_choice(value);
	default:
		return NULL;
	}
}

static struct sonde_error *set_mode(struct report_options *options, enum report_mode mode)
{
	if (mode != MODE_SAMPLES && options->mode > MODE_SAMPLES && options->mode != mode)
		return error_new(EINVAL, "give either -b or --mem-mode");
	if (options->mode != MODE_MEMORY)
		options->mode = mode;
	return NULL;
}

static struct sonde_error *apply_to_layout(struct report_settings *settings, int id,
					   const char *value)
{
	struct report_options *options = &settings->options;

	settings->view = MAX(settings->view, VIEW_ROWS);
	settings->has_layout |= id != OPTION_STDIO && id != OPTION_PERCENT_LIMIT && id != 'q';
	if (id == OPTION_MEM_MODE)
		return set_mode(options, MODE_MEMORY);
	if (id == OPTION_CHILDREN || id == OPTION_NO_CHILDREN)
		options->omits_children = id == OPTION_NO_CHILDREN;
	if (id == OPTION_GROUP || id == OPTION_NO_GROUP)
		options->grouping = id == OPTION_GROUP ? GROUPS_FORCED : GROUPS_NONE;
	if (id == 'G')
		options->graph.order = ORDER_CALLERS_FIRST;
	options->shows_samples |= id == 'n';
	options->shows_period |= id == OPTION_TOTAL_PERIOD;
	options->shows_modes |= id == OPTION_CPU_UTILIZATION;
	options->omits_others |= id == 'x';
	options->omits_unnamed |= id == 'U';
	options->in_nanoseconds |= id == OPTION_NS;
	options->has_full_paths |= id == OPTION_FULL_SOURCE_PATH;
	options->is_quiet |= id == 'q';
	return parse_layout_value(settings, id, value);
}

static bool is_of_layout(int id)
{
	return option_with_id(specs, id) >= option_with_id(specs, OPTION_STDIO);
}

static bool suits_browser(int id)
{
	switch (id) {
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
	case OPTION_SYMBOL_FILTER:
	case 'U':
		return true;
	case OPTION_JSON:
	case OPTION_HEADER:
	case OPTION_HEADER_ONLY:
	case OPTION_STATS:
	case OPTION_FETCH:
	case 'I':
	case 'D':
	case 'b':
		return false;
	default:
		return !is_of_layout(id);
	}
}

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct report_settings *settings = context;
	struct report_options *options = &settings->options;

	settings->browses |= id == OPTION_TUI;
	settings->asks_for_children |= id == OPTION_CHILDREN;
	if (!settings->not_for_browser && !suits_browser(id))
		settings->not_for_browser = option_with_id(specs, id)->name;
	if (is_of_layout(id))
		return apply_to_layout(settings, id, value);
	if (id == 'b' || id == OPTION_NO_BRANCH_STACK)
		return set_mode(options, id == 'b' ? MODE_BRANCHES : MODE_SAMPLES);
	if (id == OPTION_WEIGHT)
		return parse_weight(value, &options->weighing);
	if (id == OPTION_ITRACE)
		return parse_itrace(value, &settings->itrace);
	if (id == OPTION_MAX_STACK)
		return parse_number(value, 1, UINT32_MAX, &options->max_stack);
	if (id == OPTION_INLINE || id == OPTION_NO_INLINE) {
		settings->asks_for_inlines = id == OPTION_INLINE;
		options->omits_inlines = id == OPTION_NO_INLINE;
	}
	if (id == OPTION_DEMANGLE || id == OPTION_NO_DEMANGLE)
		options->keeps_mangled = id == OPTION_NO_DEMANGLE;
	if (id == OPTION_FETCH)
		settings->view = MAX(settings->view, VIEW_FETCH);
	if (id == OPTION_HEADER_ONLY)
		settings->view = MAX(settings->view, VIEW_HEADER);
	if (id == OPTION_STATS || id == 'D')
		settings->view = MAX(settings->view, id == 'D' ? VIEW_DUMP : VIEW_STATS);
	settings->itrace.is_off |= id == OPTION_NO_ITRACE;
	options->as_json |= id == OPTION_JSON;
	settings->shows_header |= id == OPTION_HEADER || id == OPTION_HEADER_ONLY;
	settings->shows_full_header |= id == 'I';
	return input_apply(&settings->input, id, value);
}

static struct sonde_error *take_operand(void *context, const char *word)
{
	struct report_settings *settings = context;

	if (names_recordings(word))
		return input_apply(&settings->input, 'i', word);
	if (settings->options.symbol_filter)
		return error_new(EINVAL, "'%s' would be a second symbol filter", word);
	settings->has_symbol_operand = true;
	return apply(settings, OPTION_SYMBOL_FILTER, word);
}

static struct sonde_error *complete(struct report_settings *settings)
{
	struct pattern *parents = &settings->options.parents;

	if (settings->browses && settings->not_for_browser)
		return error_new(EINVAL, "--tui does not take --%s", settings->not_for_browser);
	if (settings->browses)
		settings->view = VIEW_SUMMARY;
	if (settings->options.as_json && (settings->view > VIEW_FETCH || settings->shows_header))
		return error_new(EINVAL, "--header, --header-only, --stats and -D have no --json");
	if (settings->view == VIEW_FETCH &&
	    (settings->has_layout || settings->options.mode == MODE_BRANCHES))
		return error_new(EINVAL, "--fetch has a table of its own: it takes neither -b nor "
					 "the options of --stdio, but for --percent-limit");
	if (settings->options.weighing && !weighs_samples(settings))
		return error_new(EINVAL, "--weight is for the summary, --stdio and --tui, "
					 "without -b or --mem-mode");
	if (settings->has_symbol_operand && !settings->options.is_quiet)
		say("'%s' names no recording, so it is taken as --symbol-filter",
		    settings->options.symbol_filter);
	settings->options.has_parent |= settings->options.omits_others;
	return parents->is_compiled ? NULL : parse_pattern(DEFAULT_PARENTS, parents);
}

bool report_settings_read(struct report_settings *settings, int argc, char **argv, int *status)
{
	static const struct command_spec command = {
		"Usage: sonde report [OPTION]... [RECORDING]... [SYMBOL-FILTER]\n"
		"Shows the costliest functions and paths of a recording, on one screen;\n"
		"or with --stdio all of them, as perf does.\n",
		specs,
		apply,
		take_operand,
		.examples =
			"  sonde report                               # one screen, of perf.data\n"
			"  sonde report --tui -i run.data             # browse another file\n"
			"  sonde report --stdio --no-children -s dso  # perf's table, by module\n",
	};

	*settings = (struct report_settings){
		.options = { .graph.threshold = 0.5, .time_quantum = 100 * NS_PER_MS },
		.argv = argv,
	};
	if (!options_read(&command, argc, argv, settings, status))
		return false;
	*status = say_error(complete(settings), EXIT_USAGE);
	return !*status;
}

void report_settings_free(struct report_settings *settings)
{
	input_free(&settings->input);
	vec_free(&settings->options.sort);
	vec_free(&settings->options.fields);
	vec_free(&settings->options.widths);
	pattern_free(&settings->options.parents);
	pattern_free(&settings->options.last_callers);
}
