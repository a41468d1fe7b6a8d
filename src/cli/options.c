#include "cli/options.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "cli/cli.h"
#include "kernel/names.h"

enum {
	MAX_OPTIONS = 128,
	HELP_COLUMN = 30,
};

struct getopt_tables {
	char letters[3 * MAX_OPTIONS];
	struct option words[MAX_OPTIONS];
};

static int argument_kind(const struct option_spec *spec)
{
	if (!spec->value)
		return no_argument;
	return spec->value[0] == '[' ? optional_argument : required_argument;
}

static void fill_tables(const struct option_spec *specs, struct getopt_tables *tables)
{
	/* Stop at the first operand, and tell a missing value from an unknown option. */
	char *letter = stpcpy(tables->letters, "+:h");
	struct option *word = tables->words;

	*word++ = (struct option){ "help", no_argument, NULL, 'h' };
	for (const struct option_spec *spec = specs; spec->id; spec++) {
		if (spec->name)
			*word++ =
				(struct option){ spec->name, argument_kind(spec), NULL, spec->id };
		if (spec->id < FIRST_LONG_ONLY) {
			*letter++ = (char)spec->id;
			letter = mempcpy(letter, "::", (size_t)argument_kind(spec));
		}
	}
}

static void print_help(const struct command_spec *command)
{
	printf("%s\nOptions:\n", command->usage);
	for (const struct option_spec *spec = command->options; spec->id; spec++) {
		if (!spec->help)
			continue;

		int width = spec->id < FIRST_LONG_ONLY
				    ? printf("  -%c%s", spec->id, spec->name ? ", " : "")
				    : printf("      ");

		if (spec->name)
			width += printf("--%s", spec->name);
		if (spec->value)
			width += printf("%s%s", spec->value[0] == '[' ? "" : " ", spec->value);
		printf("%*s  %s\n", MAX(HELP_COLUMN - width, 0), "", spec->help);
	}
	if (command->examples)
		printf("\nExamples:\n%s", command->examples);
}

/* As the user typed it, without its value. */
static const char *spelling(const char *word, int letter, struct buffer *text)
{
	if (starts_with(word, "--"))
		put_bytes(text, word, strcspn(word, "="));
	else
		put_format(text, "-%c", letter);
	return buffer_text(text);
}

/* getopt_long takes the start of a name for the name, but not if several start alike. */
static struct sonde_error *refuse(const struct option_spec *specs, const char *option)
{
	AUTO_BUFFER struct buffer names = { 0 }, alike = { 0 };
	const char *name = option + strspn(option, "-");

	put_string(&names, "help");
	for (const struct option_spec *spec = specs; spec->id; spec++) {
		if (!spec->name || !starts_with(option, "--"))
			continue;
		put_string(&names, spec->name);
		if (starts_with(spec->name, name))
			put_format(&alike, "%s--%s", alike.size ? ", " : "", spec->name);
	}
	if (alike.size)
		return error_new(EINVAL, "%s could be any of %s", option, buffer_text(&alike));

	const char *nearest = names_nearest(&names, name);

	if (nearest)
		return error_new(EINVAL, "the option %s is not supported; did you mean --%s?",
				 option, nearest);
	return error_new(EINVAL, "the option %s is not supported; --help lists those that are",
			 option);
}

/* To getopt, "-output" is -o with the value "utput". Two letters, as in "-ns", are two options. */
static struct sonde_error *check_dashes(const struct option_spec *specs, const char *word)
{
	/* Word processors and blogs make these of "--". */
	if (starts_with(word, "\u2013") || starts_with(word, "\u2014"))
		return error_new(EINVAL, "'%s' starts with a typographic dash; type - or --", word);

	size_t length = *word == '-' ? strcspn(word + 1, "=") : 0;

	for (const struct option_spec *spec = specs; spec->id && length > 2; spec++)
		if (spec->name && strlen(spec->name) == length && starts_with(word + 1, spec->name))
			return error_new(EINVAL, "-%s needs two dashes: -%s", spec->name, word);
	return NULL;
}

const struct option_spec *option_with_id(const struct option_spec *specs, int id)
{
	while (specs->id != id)
		specs++;
	return specs;
}

/* A shell leaves the tilde of --output=~/FILE as it is. */
static struct sonde_error *expand_home(const struct option_spec *spec, const char **value)
{
	static VEC(char *) paths; /* which last as long as the command line */
	const char *home = getenv("HOME");
	char *path;

	if (!*value || !home || !starts_with(*value, "~/") || access("~", F_OK) == 0 ||
	    !(equal(spec->value, "FILE") || equal(spec->value, "FOLDER")))
		return NULL;
	TRY_ALLOC(vec_reserve(&paths, 1) && asprintf(&path, "%s%s", home, *value + 1) >= 0);
	*value = paths.items[paths.count++] = path;
	return NULL;
}

static struct sonde_error *apply(const struct command_spec *command, void *settings, int id,
				 const char *word)
{
	AUTO_BUFFER struct buffer text = { 0 };
	bool is_fault = id == '?' || id == ':';
	const char *option = spelling(word, is_fault ? optopt : id, &text);

	if (id == ':')
		return error_new(EINVAL, "%s needs a value", option);
	if (id == '?' && optopt && starts_with(word, "--"))
		return error_new(EINVAL, "%s takes no value", option);
	if (id == '?')
		return refuse(command->options, option);

	const char *value = optarg;
	struct sonde_error *error = expand_home(option_with_id(command->options, id), &value)
					    ?: command->apply(settings, id, value);

	return error ? error_wrap(error, "%s", option) : NULL;
}

static struct sonde_error *take_operand(const struct command_spec *command, void *settings,
					const char *word)
{
	if (command->take_operand)
		return command->take_operand(settings, word);
	return command->apply(settings, 'i', word);
}

bool options_read(const struct command_spec *command, int argc, char **argv, void *settings,
		  int *status)
{
	struct getopt_tables tables = { 0 };
	struct sonde_error *error = NULL;
	bool has_options = true;

	fill_tables(command->options, &tables);
	for (optind = 2; !error && optind < argc;) {
		const char *word = argv[optind];

		if (has_options && (error = check_dashes(command->options, word)))
			break;

		int id = has_options ? getopt_long(argc, argv, tables.letters, tables.words, NULL)
				     : -1;

		if (id == 'h') {
			print_help(command);
			*status = 0;
			return false;
		}
		if (id != -1) {
			error = apply(command, settings, id, word);
		} else if (command->runs_program) {
			break;
		} else if (has_options && equal(word, "--")) {
			has_options = false;
		} else {
			error = take_operand(command, settings, argv[optind++]);
		}
	}
	*status = say_error(error, EXIT_USAGE);
	return !*status;
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

struct sonde_error *parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
	const char *digits = skip_spaces(text);
	char *end;

	errno = 0;
	*number = strtoull(digits, &end, strncasecmp(digits, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*digits) || *skip_spaces(end) || errno || *number < least ||
	    *number > most)
		return error_new(EINVAL, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
				 text, least, most);
	return NULL;
}

struct sonde_error *parse_quantity(const char *text, const struct unit *units, const char *example,
				   uint64_t *quantity)
{
	char *end;
	double number = strtod(text, &end);

	for (const struct unit *unit = units; unit->suffix; unit++) {
		double scaled = number * unit->factor;

		if (strcasecmp(skip_spaces(end), unit->suffix) == 0 && scaled >= 1 &&
		    scaled < 0x1p62) {
			*quantity = (uint64_t)scaled;
			return NULL;
		}
	}
	return error_new(EINVAL, "'%s' is not %s", text, example);
}

struct sonde_error *parse_percent(const char *text, double *percent)
{
	char *end;

	*percent = strtod(text, &end);
	if (end == text || end[*end == '%'] || !(*percent >= 0 && *percent <= 100))
		return error_new(EINVAL, "'%s' is not a percentage from 0 to 100", text);
	return NULL;
}

struct sonde_error *check_colour_choice(const char *when)
{
	if (!equal(when, "never") && !equal(when, "auto"))
		return error_new(EINVAL, "'%s' is not supported; there are no colours", when);
	return NULL;
}

struct sonde_error *parse_list(const char *list, part_parser *parse, void *result)
{
	AUTO_FREE char *copy = strdup(list);
	char *rest;

	TRY_ALLOC(copy);

	/* Any white space parts them too, as in the output of pidof and pgrep. */
	char *part = strtok_r(copy, ", \t\r\n", &rest);

	if (!part)
		return error_new(EINVAL, "the list is empty");
	for (; part; part = strtok_r(NULL, ", \t\r\n", &rest))
		TRY(parse(part, result));
	return NULL;
}

static struct sonde_error *add_task(char *text, void *result)
{
	task_list *tasks = result;
	uint64_t id;

	TRY(parse_number(text, 1, INT32_MAX, &id));
	TRY_ALLOC(vec_push(tasks, (pid_t)id));
	return NULL;
}

struct sonde_error *parse_task_list(const char *list, task_list *tasks)
{
	return parse_list(list, add_task, tasks);
}
