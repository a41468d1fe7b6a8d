#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/ending.h"
#include "cli/input.h"
#include "cli/output_file.h"
#include "cli/record_options.h"
#include "cli/weight.h"
#include "output/page/page.h"

#define EXAMPLES                                                      \
	"  sonde view                    # perf.data, as perf.html\n" \
	"  sonde view --source -- ./app  # record first, and embed the source\n"

#define USAGE                                                                           \
	"Usage: sonde view [OPTION]... [RECORDING]...\n"                                \
	"  or:  sonde view [OPTION]... -- COMMAND [ARGUMENT]...\n"                      \
	"Writes a recording as one HTML file, and opens it where there is a desktop.\n" \
	"With a command it records that first, and takes the options of record.\n"

enum {
	OPTION_SOURCE = FIRST_AFTER_RECORD,
	OPTION_NO_INLINE,
	OPTION_NO_DEMANGLE,
	OPTION_NO_OPEN,
	OPTION_KEEP,
	OPTION_WEIGHT,
};

/* clang-format off */
#define PAGE_OPTIONS \
	{ 'o', "output", "FILE", "the page; - is standard output (default: perf.html)" }, \
	{ OPTION_SOURCE, "source", NULL, "embed the source text around hot lines" }, \
	WEIGHT_OPTION(OPTION_WEIGHT), \
	{ OPTION_NO_INLINE, "no-inline", NULL, "leave out inlined functions" }, \
	{ OPTION_NO_DEMANGLE, "no-demangle", NULL, "show symbols as they are" }, \
	{ OPTION_NO_OPEN, "no-open", NULL, "do not start a browser" }
/* clang-format on */

struct settings {
	struct record_settings record; /* first, for record_settings_read */
	bool records;
	struct input input;
	struct page_options page;
	const char *output;
	bool stays_closed;
};

/* A program, or a word that is nothing else. */
static bool is_like_command(const char *word)
{
	AUTO_CLOSE int fd = access(word, X_OK) ? -1 : open(word, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char start[8] = "";

	if (access(word, F_OK))
		return !strpbrk(word, "./*?[") && !equal(word, "-");
	return pread(fd, start, sizeof start - 1, 0) > 0 &&
	       (starts_with(start, "#!") || starts_with(start, ELFMAG));
}

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;

	if (id == 'o')
		settings->output = value;
	else if (id == OPTION_SOURCE)
		settings->page.has_source = true;
	else if (id == OPTION_NO_INLINE)
		settings->page.omits_inlines = true;
	else if (id == OPTION_NO_DEMANGLE)
		settings->page.keeps_mangled = true;
	else if (id == OPTION_NO_OPEN)
		settings->stays_closed = true;
	else if (id == OPTION_WEIGHT)
		return parse_weight(value, &settings->page.weighing);
	else if (settings->records)
		return record_option_apply(context, id == OPTION_KEEP ? 'o' : id, value);
	else
		return input_apply(&settings->input, id, value);
	return NULL;
}

static struct sonde_error *take_operand(void *settings, const char *word)
{
	if (is_like_command(word))
		return error_new(EINVAL,
				 "'%s' is no recording; to profile a command: sonde view -- %s",
				 word, word);
	return apply(settings, 'i', word);
}

static bool has_desktop(void)
{
	return *(getenv("WAYLAND_DISPLAY") ?: "") || *(getenv("DISPLAY") ?: "");
}

/* In a session of its own, as the browser outlasts us and must not use our terminal. */
static void open_in_browser(const char *path)
{
	static char opener[] = "xdg-open";
	AUTO_FREE char *full_path = realpath(path, NULL);
	CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	if (full_path && posix_spawnp(NULL, opener, &actions, &attributes,
				      (char *[]){ opener, full_path, NULL }, environ))
		say("there is no xdg-open here, so open it in a browser yourself");
}

static void say_gaps(const struct settings *settings, const struct page_gaps *gaps)
{
	if (gaps->samples)
		say("the page has no samples");
	else if (settings->page.has_source && gaps->lines)
		say("no sample has a source line; build with -g");
	if (gaps->source_files)
		say("the page lacks the text of source files that are missing or have changed: %zu",
		    gaps->source_files);
	if (gaps->exceptions)
		say("the page has no table of exceptions, which needs a file and not a pipe");
}

static struct sonde_error *view(struct settings *settings)
{
	CLEANUP(replay_close) struct replay replay = { 0 };
	AUTO_BUFFER struct buffer page = { 0 };
	struct page_gaps gaps;
	struct stat status;

	TRY(input_open_all(&settings->input, &replay));
	TRY(protect_input(&replay, settings->output));
	TRY(weight_apply(&replay, settings->page.weighing, NULL));
	TRY(put_page(&page, &replay, &settings->page, &gaps));
	TRY(output_save(&page, settings->output));
	input_say_gaps(&replay);
	say_gaps(settings, &gaps);
	if (is_standard_output(settings->output))
		return NULL;
	say("wrote %s", settings->output);
	if (!settings->stays_closed && has_desktop() && stat(settings->output, &status) == 0 &&
	    S_ISREG(status.st_mode))
		open_in_browser(settings->output);
	return NULL;
}

static ino_t inode_at(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

static volatile pid_t recorder;

/* The terminal's own signals reach the recorder anyway. */
static void pass_on(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (info->si_code != SI_KERNEL)
		kill(recorder, number);
}

/* In a child, as the recorder takes over its process's signals. Gives its wait status. */
static struct sonde_error *record_first(struct record_settings *settings, int *status)
{
	signal(SIGCHLD, SIG_DFL); /* if ignored, the status would be thrown away */

	pid_t child = fork();

	if (child < 0)
		return error_errno("cannot start the recorder");
	if (!child)
		_exit(final_status(record_and_end(settings)));

	/* These end the recording, and the page follows. */
	static const int endings[] = { SIGINT, SIGTERM };
	const struct sigaction action = { .sa_sigaction = pass_on, .sa_flags = SA_SIGINFO };
	struct sigaction earlier[ARRAY_SIZE(endings)];

	recorder = child;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		sigaction(endings[i], &action, &earlier[i]);
	TEMP_FAILURE_RETRY(waitpid(child, status, 0));
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		sigaction(endings[i], &earlier[i], NULL);
	return NULL;
}

static struct sonde_error *check_files(const struct record_options *options, const char *page)
{
	if (is_standard_output(options->output) || is_standard_output(page) ||
	    equal(options->output, page))
		return error_new(EINVAL,
				 "with a command, the recording and the page each need a file");
	if (switches_output(options))
		return error_new(EINVAL, "--switch-output makes many files; record them, and then "
					 "give view their folder");
	return NULL;
}

/* Before the run, which may be long. */
static struct sonde_error *try_to_create(const char *page)
{
	CLEANUP(destination_close) struct destination trial = { 0 };

	return access(page, F_OK) ? destination_open(&trial, page) : NULL;
}

/* A command that fails still leaves a profile worth showing. Gives a wait status. */
static int record_and_view(struct settings *settings)
{
	const char *path = settings->input.path = settings->record.options.output;
	ino_t earlier = inode_at(path);
	int status = 0;
	struct sonde_error *error =
		try_to_create(settings->output) ?: record_first(&settings->record, &status);

	if (!error && inode_at(path) != earlier)
		error = view(settings);
	return error ? W_EXITCODE(say_error(error, EXIT_FAILURE), 0) : status;
}

static int run_with_command(struct settings *settings, int argc, char **argv)
{
	static const struct option_spec own[] = {
		PAGE_OPTIONS,
		{ OPTION_KEEP, "recording", "FILE", "where to keep it (default: perf.data)" },
		{ 0 },
	};
	struct option_spec specs[MOST_RECORD_OPTIONS] = { 0 };
	const struct command_spec command = { USAGE, specs, apply, .runs_program = true,
					      .examples = EXAMPLES };
	int status = say_error(record_settings_init(&settings->record, argv), EXIT_FAILURE);
	bool runs = false;

	record_specs_merge(own, specs);
	if (!status && record_settings_read(&command, argc, argv, &settings->record, &status)) {
		status = say_error(check_files(&settings->record.options, settings->output),
				   EXIT_USAGE);
		runs = !status;
	}

	int wait_status = runs ? record_and_view(settings) : W_EXITCODE(status, 0);

	record_settings_free(&settings->record);
	input_free(&settings->input);
	return end_like(wait_status);
}

int run_view(int argc, char **argv)
{
	static const struct option_spec specs[] = {
		INPUT_OPTIONS, PAGE_OPTIONS, FILTER_OPTIONS, SEARCH_OPTIONS, { 0 },
	};
	static const struct command_spec command = { USAGE, specs, apply, take_operand,
						     .examples = EXAMPLES };
	struct settings settings = { .output = "perf.html" };
	int status;

	for (int i = 2; i < argc; i++)
		settings.records |= equal(argv[i], "--");
	if (settings.records)
		return run_with_command(&settings, argc, argv);
	if (options_read(&command, argc, argv, &settings, &status))
		status = say_error(view(&settings), EXIT_FAILURE);
	input_free(&settings.input);
	return status;
}
