#include <getopt.h>
#include <locale.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/untrusted.h"
#include "cli/cli.h"
#include "cli/ending.h"
#include "cli/options.h"
#include "cli/target_options.h"
#include "output/counts.h"
#include "record/event_resolver.h"

enum {
	OPTION_APPEND = FIRST_LONG_ONLY,
	OPTION_NO_BIG_NUM,
};

enum {
	FOREVER = 0,
};

static const struct option_spec specs[] = {
	{ 'e', "event", "LIST", "what to count (default: time, faults, cycles and more)" },
	{ 'd', "detailed", NULL, "add cache events; -dd and -ddd add more" },
	{ 'p', "pid", "LIST", "count in these running processes" },
	{ 't', "tid", "LIST", "count in these running threads" },
	{ 'a', "all-cpus", NULL, "count everything, on every CPU" },
	{ 'C', "cpu", "LIST", "count everything on these CPUs, such as 0-3,8" },
	{ 'G', "cgroup", "LIST", "count everything in a cgroup, or in one for each event" },
	{ 'i', "no-inherit", NULL, "do not follow new threads and processes" },
	{ 'r', "repeat", "N", "show the mean of N runs; 0 shows each run, until Ctrl-C" },
	{ 'I', "interval-print", "MS", "show the counts of each interval" },
	{ 'x', "field-separator", "TEXT", "print fields with this between them" },
	{ 'j', "json", NULL, "print a JSON object for each count" },
	{ 'j', "json-output", NULL, NULL },
	{ 'o', "output", "FILE", "where to write (default: standard error)" },
	{ OPTION_APPEND, "append", NULL, "add to the end of that file" },
	{ OPTION_NO_BIG_NUM, "no-big-num", NULL, "do not group digits as the locale does" },
	{ 0 },
};

struct settings {
	struct counting_options options;
	struct counts_style style;
	uint64_t runs;
	const char *output;
	bool append, no_big_num;
};

static void settings_free(struct settings *settings)
{
	sonde_events_free(settings->options.events);
	targets_free(&settings->options.targets);
}

static void apply_switch(struct settings *settings, int id)
{
	settings->options.detail += id == 'd';
	settings->options.no_inherit |= id == 'i';
	settings->style.json |= id == 'j';
	settings->append |= id == OPTION_APPEND;
	settings->no_big_num |= id == OPTION_NO_BIG_NUM;
}

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;
	struct counting_options *options = &settings->options;

	switch (id) {
	case 'e':
		return sonde_events_add(options->events, value);
	case 'r':
		return parse_number(value, FOREVER, INT32_MAX, &settings->runs);
	case 'I':
		TRY(parse_number(value, 0, INT32_MAX, &options->interval));
		options->interval *= NS_PER_MS;
		return NULL;
	case 'x':
		settings->style.separator = equal(value, "\\t") ? "\t" : value;
		return NULL;
	case 'o':
		settings->output = equal(value, "-") ? NULL : value;
		return NULL;
	default:
		apply_switch(settings, id);
		return target_option_apply(&options->targets, id, value);
	}
}

/* As perf does, it takes three letters or more of these for its subcommands. */
static bool is_subcommand(const char *word)
{
	return strlen(word) > 2 && (starts_with("record", word) || starts_with("report", word));
}

static struct sonde_error *check_agreement(const struct settings *settings)
{
	const struct counting_options *options = &settings->options;

	if (targets_tasks(&options->targets) && options->targets.cgroups.count)
		return error_new(EINVAL, "-G counts a whole cgroup; give either it, or -p and -t");
	if (targets_tasks(&options->targets) &&
	    (options->targets.all_cpus || options->targets.cpu_list))
		return error_new(EINVAL,
				 "-a and -C count every task; give either them, or -p and -t");
	if (settings->runs != 1 && !options->targets.command)
		return error_new(EINVAL, "-r needs a command to repeat");
	if (settings->runs != 1 && options->interval)
		return error_new(EINVAL, "-r shows runs and -I shows intervals; give one of them");
	if (settings->style.separator && settings->style.json)
		return error_new(EINVAL, "-x and --json both set the layout; give one of them");
	if (options->targets.command && is_subcommand(*options->targets.command))
		return error_new(
			ENOTSUP,
			"perf's `stat %s` is not supported; give a program of that name by "
			"its path",
			*options->targets.command);
	return NULL;
}

static bool settings_read(int argc, char **argv, struct settings *settings, int *status)
{
	static const struct command_spec command = {
		"Usage: sonde stat [OPTION]... [--] COMMAND [ARGUMENT]...\n"
		"  or:  sonde stat [OPTION]... -p PID | -t TID | -a | -C CPUS [-- COMMAND]\n"
		"Counts events. With -p, -t, -a or -C, it counts for as long as COMMAND runs,\n"
		"or until Ctrl-C. With neither those nor a command, -a is meant.\n",
		specs,
		apply,
		.runs_program = true,
		.examples = "  sonde stat -- make                       # the usual counts\n"
			    "  sonde stat -r 5 -e page-faults -- ./app  # the mean of five runs\n",
	};

	*settings = (struct settings){ .runs = 1 };
	*status = say_error(events_new_with_resolvers(&settings->options.events), EXIT_FAILURE);
	if (*status || !options_read(&command, argc, argv, settings, status))
		return false;
	settings->options.targets.command = optind < argc ? argv + optind : NULL;
	settings->style.shows_spread = settings->runs > 1;
	*status = say_error(check_agreement(settings), EXIT_USAGE);
	return !*status;
}

struct printer {
	const struct settings *settings;
	int fd;
	struct buffer text;
	struct tally tally; /* what is not yet printed */
	uint64_t tallies_printed;
};

static struct sonde_error *printer_open(struct printer *printer)
{
	const struct settings *settings = printer->settings;
	int flags = O_CREAT | (settings->append ? O_APPEND : O_TRUNC);

	if (!settings->output)
		return NULL;
	TRY(open_output(settings->output, flags, 0666, &printer->fd));
	put_counts_date(&printer->text, &settings->style);
	return NULL;
}

static void printer_close(struct printer *printer)
{
	if (printer->fd != STDERR_FILENO)
		close_descriptor(&printer->fd);
	buffer_free(&printer->text);
	tally_clear(&printer->tally);
}

static struct sonde_error *print_tally(struct printer *printer)
{
	const struct settings *settings = printer->settings;
	struct buffer *text = &printer->text;

	if (settings->options.interval)
		put_interval(text, &printer->tally, &settings->style, printer->tallies_printed);
	else
		put_counts(text, &printer->tally, &settings->style, &settings->options);
	printer->tallies_printed++;
	tally_clear(&printer->tally);
	TRY(buffer_check(text));
	if (!file_write(printer->fd, text->data, text->size))
		return error_errno("cannot write the counts");
	text->size = 0;
	return NULL;
}

static struct sonde_error *take_lap(void *context, const struct lap *lap)
{
	struct printer *printer = context;

	TRY(tally_add(&printer->tally, lap));
	return printer->settings->runs > 1 ? NULL : print_tally(printer);
}

static bool any_includes_kernel(const struct sonde_events *events)
{
	for (size_t i = 0; i < sonde_events_count(events); i++)
		if (!sonde_events_attr(events, i)->exclude_kernel)
			return true;
	return false;
}

static struct sonde_error *count(struct counting *counting, const struct settings *settings)
{
	CLEANUP(printer_close) struct printer printer = { settings, STDERR_FILENO };
	uint64_t runs = settings->runs == FOREVER ? UINT64_MAX : settings->runs;

	TRY(counting_start(counting, &settings->options));
	TRY(printer_open(&printer));
	for (; runs && !counting->was_told_to_end; runs--)
		TRY(counting_run(counting, take_lap, &printer));
	if (printer.tally.elapsed.count)
		TRY(print_tally(&printer));
	cpu_watch_tell(&counting->cpu_watch, say);
	/* The other layouts share standard error with it, and their readers would choke. */
	if (counting->kernel_denied && any_includes_kernel(settings->options.events) &&
	    is_for_people(&settings->style))
		say("only user mode was counted; for the kernel too: sudo sysctl "
		    "kernel.perf_event_paranoid=1");
	return NULL;
}

/* Returns the wait status that we should end with. */
static int count_and_print(const struct settings *settings)
{
	CLEANUP(counting_close) struct counting counting;

	if (is_for_people(&settings->style) && !settings->no_big_num)
		setlocale(LC_NUMERIC, "");

	int failure = say_error(count(&counting, settings), EXIT_FAILURE);

	return counting.command.status ?: W_EXITCODE(failure, 0);
}

int run_stat(int argc, char **argv)
{
	struct settings settings;
	int status, wait_status = 0;
	bool runs = settings_read(argc, argv, &settings, &status);

	if (runs)
		wait_status = count_and_print(&settings);
	settings_free(
		&settings); /* first, as end_like may not return, and uprobes must be removed */
	return runs ? end_like(wait_status) : status;
}
