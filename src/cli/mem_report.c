/* `sonde mem report` prints the overview itself, and leaves perf's table to `report --mem-mode`. */
#include "cli/cli.h"
#include "cli/input.h"
#include "cli/itrace_options.h"
#include "kernel/names.h"
#include "output/mem/ibs_fetch_report.h"
#include "output/mem/mem_dump.h"
#include "output/mem/mem_overview.h"
#include "precise/ibs_recording.h"

#define LOAD_KEYS "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked"
#define STORE_KEYS "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked"

enum {
	OPTION_JSON = FIRST_AFTER_INPUT,
	OPTION_ITRACE,
	OPTION_NO_ITRACE,
	OPTION_NO_DEMANGLE,
	OPTION_FULL_SOURCE_PATH,
	OPTION_TOP,
	OPTION_LINE_SIZE,
	OPTION_PAGE_SIZE,
	FIRST_OF_TABLE, /* and those that follow are report's */
	OPTION_STDIO = FIRST_OF_TABLE,
	OPTION_PERCENT_LIMIT,
	OPTION_PERCENTAGE,
	OPTION_HEADER,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_GROUP,
	OPTION_NO_GROUP,
	OPTION_TOTAL_PERIOD,
};

static const struct option_spec specs[] = {
	INPUT_OPTIONS,
	SEARCH_OPTIONS,
	FILTER_OPTIONS,
	ITRACE_OPTIONS(OPTION_ITRACE, OPTION_NO_ITRACE),
	{ 't', "type", "LIST", "load, store, or both (the default)" },
	{ OPTION_JSON, "json", NULL, "the whole overview, or the table's rows, as JSON" },
	{ OPTION_NO_DEMANGLE, "no-demangle", NULL, "show symbols as they are" },
	{ OPTION_FULL_SOURCE_PATH, "full-source-path", NULL, "source files with their folders" },
	{ OPTION_TOP, "top", "N", "the rows and cache lines that the overview shows (default: 5)" },
	{ OPTION_LINE_SIZE, "line-size", "BYTES",
	  "of a cache line (default: the recording's, or 64)" },
	{ 'D', "dump-raw-samples", NULL, "print a line for each sample" },
	{ OPTION_STDIO, "stdio", NULL,
	  "use perf's table; without -D, each option below implies it" },
	{ 's', "sort", "KEYS", "perf's keys, or level, function, line, data, mapping, cacheline" },
	{ 'p', "phys-data", NULL, "add physical addresses" },
	{ OPTION_PAGE_SIZE, "data-page-size", NULL, "add the sizes of pages" },
	{ 'x', "field-separator", "TEXT", "put this between the columns" },
	{ 'U', "hide-unresolved", NULL, "leave out samples that have no name" },
	{ 'F', "fields", "KEYS", "the columns" },
	{ 'w', "column-widths", "LIST", "their widths" },
	{ 'g', "call-graph", "[=HOW]", "as in report" },
	{ 'n', "show-nr-samples", NULL, NULL },
	{ 'q', "quiet", NULL, "no comments or notes" },
	{ OPTION_PERCENT_LIMIT, "percent-limit", "PERCENT", "leave out lighter rows" },
	{ OPTION_PERCENTAGE, "percentage", "HOW",
	  "absolute, or relative to what the filters take" },
	{ OPTION_HEADER, "header", NULL, "start with what the recording says about itself" },
	{ OPTION_CHILDREN, "children", NULL, NULL },
	{ OPTION_NO_CHILDREN, "no-children", NULL, NULL },
	{ OPTION_GROUP, "group", NULL, NULL },
	{ OPTION_NO_GROUP, "no-group", NULL, "a table for each event of a group" },
	{ OPTION_TOTAL_PERIOD, "show-total-period", NULL, NULL },
	{ 0 },
};

struct mem_settings {
	struct input input;
	struct itrace itrace;
	struct overview_options overview;
	struct mem_dump_options dump;
	bool takes_loads, takes_stores;
	bool is_dump, is_table;
	const char *only_for_table; /* the name of an option that -D has no use for */
	struct buffer keys;	    /* in perf's words */
	struct buffer words;	    /* the options for `report`, as a list of names */
	char **argv;
};

static void settings_free(struct mem_settings *settings)
{
	input_free(&settings->input);
	buffer_free(&settings->keys);
	buffer_free(&settings->words);
}

static struct sonde_error *add_type(char *name, void *result)
{
	struct mem_settings *settings = result;

	if (!equal(name, "load") && !equal(name, "store"))
		return error_new(EINVAL, "'%s' is neither load nor store", name);
	*(equal(name, "load") ? &settings->takes_loads : &settings->takes_stores) = true;
	return NULL;
}

static struct sonde_error *add_key(char *name, void *keys)
{
	static const char *const aliases[][2] = {
		{ "level", "mem" },
		{ "function", "sym" },
		{ "line", "srcline" },
		{ "data", "symbol_daddr" },
		{ "mapping", "dso_daddr" },
		{ "cacheline", "dcacheline" },
		{ "latency", "local_weight" },
	};
	const char *key = name;

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (equal(name, aliases[i][0]))
			key = aliases[i][1];
	put_format(keys, "%s,", key);
	return NULL;
}

static struct sonde_error *parse_keys(const char *list, struct buffer *keys)
{
	keys->size = 0;
	put_text(keys, *list == '+' ? "+" : "");
	TRY(parse_list(list + (*list == '+'), add_key, keys));
	keys->size--;
	return buffer_check(keys);
}

/* Keeps the option for the command line of `report`. */
static struct sonde_error *pass_on(struct mem_settings *settings, int id, const char *value)
{
	AUTO_BUFFER struct buffer fields = { 0 };
	const char *next = settings->argv[optind];

	if (id == 'F') {
		TRY(parse_keys(value, &fields));
		value = buffer_text(&fields);
	}
	if (id == 'g' && !value && next && *next != '-')
		value = settings->argv[optind++];
	put_format(&settings->words, "--%s%s%s%c", option_with_id(specs, id)->name,
		   value ? "=" : "", value ?: "", '\0');
	return NULL;
}

static struct sonde_error *parse_line_size(const char *text, uint64_t *size)
{
	TRY(parse_number(text, 8, KiB(4), size));
	return powerof2(*size) ? NULL : error_new(EINVAL, "'%s' is no power of two", text);
}

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct mem_settings *settings = context;
	bool is_letter = id < FIRST_LONG_ONLY;

	if (is_letter ? strchr("sFwgnq", id) != NULL : id > OPTION_STDIO)
		settings->only_for_table = option_with_id(specs, id)->name;
	settings->is_table |= is_letter ? strchr("spxU", id) != NULL : id >= OPTION_PAGE_SIZE;
	switch (id) {
	case 't':
		return parse_list(value, add_type, settings);
	case 's':
		return parse_keys(value, &settings->keys);
	case OPTION_TOP:
		return parse_number(value, 1, UINT32_MAX, &settings->overview.rows);
	case OPTION_LINE_SIZE:
		return parse_line_size(value, &settings->overview.line_size);
	case 'D':
		settings->is_dump = true;
		return NULL;
	case 'p':
		settings->dump.has_physical = true;
		return NULL;
	case OPTION_PAGE_SIZE:
		settings->dump.has_page_size = true;
		return NULL;
	case OPTION_ITRACE:
		TRY(parse_itrace(value, &settings->itrace));
		break;
	case 'x':
		settings->dump.separator = value;
		break;
	default:
		TRY(input_apply(&settings->input, id, value));
	}
	settings->itrace.is_off |= id == OPTION_NO_ITRACE;
	settings->overview.as_json |= id == OPTION_JSON;
	settings->overview.keeps_mangled |= id == OPTION_NO_DEMANGLE;
	settings->overview.has_full_paths |= id == OPTION_FULL_SOURCE_PATH;
	settings->dump.omits_unnamed |= id == 'U';
	return pass_on(settings, id, value);
}

static struct sonde_error *complete(struct mem_settings *settings)
{
	struct overview_options *overview = &settings->overview;

	settings->is_table |= settings->only_for_table != NULL;
	if (settings->is_dump && (settings->only_for_table || overview->as_json))
		return error_new(EINVAL, "-D does not go with --%s",
				 settings->only_for_table ?: "json");
	if ((settings->is_dump || settings->is_table) && (overview->rows || overview->line_size))
		return error_new(EINVAL, "--top and --line-size are for the overview only");
	if (settings->takes_loads != settings->takes_stores)
		overview->only =
			settings->takes_loads ? SONDE_OPERATION_LOAD : SONDE_OPERATION_STORE;
	overview->columns = screen_of(STDOUT_FILENO).columns;
	settings->dump.only = overview->only;
	settings->dump.keeps_mangled = overview->keeps_mangled;
	return NULL;
}

/* As in perf, stores alone get no column of weights, and -p drops those of other latencies. */
static void put_sort_option(struct mem_settings *settings)
{
	bool has_more = settings->dump.has_physical || settings->dump.has_page_size;
	bool is_of_stores = settings->overview.only == SONDE_OPERATION_STORE;

	if (!settings->keys.size && (is_of_stores || has_more))
		put_text(&settings->keys, is_of_stores ? STORE_KEYS : LOAD_KEYS);
	if (settings->keys.size)
		put_format(&settings->words, "--sort=%s%s%s%c", buffer_text(&settings->keys),
			   settings->dump.has_physical ? ",phys_daddr" : "",
			   settings->dump.has_page_size ? ",data_page_size" : "", '\0');
}

static int run_table(struct mem_settings *settings)
{
	struct buffer *words = &settings->words;

	put_string(words, "--mem-mode");
	put_string(words, "-n");
	put_sort_option(settings);

	AUTO_FREE char **argv = calloc(names_count(words) + 3, sizeof *argv);
	int argc = 2;

	if (!argv || words->failed || settings->keys.failed)
		return say_error(error_no_memory(), EXIT_FAILURE);
	memcpy(argv, settings->argv, 2 * sizeof *argv);
	for (const char *word = NULL; names_next(words, &word);)
		argv[argc++] = (char *)word;
	return run_report(argc, argv);
}

static bool has_only_fetches(const struct replay *replay)
{
	struct recorded_ibs ibs = recorded_ibs_of(reader_features(replay->reader));

	vec_each(event, &replay->pipeline->catalog->events)
		if (has_op_registers(&ibs, &event->attr) ||
		    (event->attr.sample_type & PERF_SAMPLE_ADDR &&
		     event->attr.type != PERF_TYPE_SOFTWARE &&
		     !has_fetch_registers(&ibs, &event->attr)))
			return false;
	return has_fetch_samples(replay);
}

static struct sonde_error *report(struct mem_settings *settings)
{
	CLEANUP(replay_close) struct replay replay = { 0 };
	const struct overview_options *overview = &settings->overview;

	TRY(input_open_all(&settings->input, &replay));
	replay.itrace = settings->itrace;
	if (!replay.itrace.is_given)
		replay.itrace.kinds = ITRACE_MEMORY;
	if (settings->is_dump) {
		TRY(print_mem_dump(&replay, &settings->dump));
		input_say_gaps(&replay);
		return NULL;
	}
	if (has_only_fetches(&replay))
		return print_fetch_report(
			&replay,
			&(struct fetch_report_options){ .as_json = overview->as_json,
							.keeps_mangled = overview->keeps_mangled });
	return print_overview(&replay, overview);
}

int run_mem_report(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde mem report [OPTION]... [RECORDING]...\n"
		"Shows where memory accesses were served and how long they took, their code and "
		"data,\n"
		"and the cache lines that cores fight over; or with --stdio, perf's table of "
		"them.\n",
		specs,
		apply,
		.examples = "  sonde mem report          # one screen\n"
			    "  sonde mem report --stdio  # perf's table\n",
	};
	CLEANUP(settings_free) struct mem_settings settings = { .argv = argv };
	int status;

	if (!options_read(&command, argc, argv, &settings, &status) ||
	    (status = say_error(complete(&settings), EXIT_USAGE)))
		return status;
	return settings.is_table && !settings.is_dump ? run_table(&settings)
						      : say_error(report(&settings), EXIT_FAILURE);
}
