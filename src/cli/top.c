#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "analysis/decay.h"
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/ending.h"
#include "cli/input.h"
#include "cli/top_recorder.h"
#include "output/browser/browser.h"
#include "output/text.h"

#define DEFAULT_DELAY (2 * NS_PER_S)
#define LONGEST_READ (200 * NS_PER_MS) /* before the keyboard and the clock are checked */

enum {
	OPTION_STDIO = FIRST_AFTER_RECORD,
	OPTION_TUI,
	OPTION_ITERATIONS,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_NO_INLINE,
	OPTION_NO_DEMANGLE,
};

/* Those before --delay are `record`'s. */
static const struct option_spec specs[] = {
	{ 'e', "event", "LIST", "what to sample (default: cycles, or else cpu-clock)" },
	{ 'F', "freq", "HZ", "samples a second, or max (default: 999)" },
	{ 'c', "count", "N", "sample every Nth event instead" },
	{ 'g', NULL, NULL, "take whole stacks, as is the default" },
	{ OPTION_CALL_GRAPH, "call-graph", "HOW", "dwarf[,BYTES] (default), fp, lbr or none" },
	{ OPTION_ALL_USER, "all-user", NULL, "sample only user mode" },
	{ OPTION_ALL_KERNEL, "all-kernel", NULL, "sample only the kernel" },
	{ 'p', "pid", "LIST", "watch these running processes" },
	{ 't', "tid", "LIST", "watch these running threads" },
	{ 'a', "all-cpus", NULL, "watch everything, as is the default without a command" },
	{ 'C', "cpu", "LIST", "watch everything on these CPUs, such as 0-3,8" },
	{ 'i', "no-inherit", NULL, "do not follow new threads and processes" },
	{ 'm', "mmap-pages", "SIZE", "each CPU's ring, in pages or as 512K or 4M" },
	{ 'd', "delay", "SECONDS", "between updates (default: 2)" },
	{ 'z', "zero", NULL, "start afresh at each update; else old samples fade" },
	{ OPTION_CHILDREN, "children", NULL, "order by total cost" },
	{ OPTION_NO_CHILDREN, "no-children", NULL, "order by self cost, as is the default" },
	{ OPTION_NO_INLINE, "no-inline", NULL, "leave out inlined functions" },
	{ OPTION_NO_DEMANGLE, "no-demangle", NULL, "show symbols as they are" },
	{ OPTION_TUI, "tui", NULL, NULL },
	{ OPTION_STDIO, "stdio", NULL, "print a plain table at each update" },
	{ 'E', "entries", "N", "the functions in such a table (default: one screen)" },
	{ OPTION_ITERATIONS, "iterations", "N", "stop after N updates" },
	{ 0 },
};

struct settings {
	struct record_settings record;
	uint64_t delay, entries, iterations;
	bool is_plain, zeroes, is_by_total, omits_inlines, keeps_mangled;
};

struct top {
	struct profile profile; /* first, for decay_add */
	struct profile shown;	/* as it was at the last update */
	const struct settings *settings;
	struct input input;
	struct replay replay;
	struct browser browser;
	uint64_t due_at, turned_at, updates;
};

static struct sonde_error *apply(void *context, int id, const char *value)
{
	static const struct unit seconds[] = { { "", 1e9 }, { "s", 1e9 }, { "ms", 1e6 }, { 0 } };
	struct settings *settings = context;

	if (id == 'd')
		return parse_quantity(value, seconds, "a time such as 2, 0.5 or 500ms",
				      &settings->delay);
	if (id == 'E' || id == OPTION_ITERATIONS)
		return parse_number(value, 1, UINT32_MAX,
				    id == 'E' ? &settings->entries : &settings->iterations);
	if (id == OPTION_STDIO || id == OPTION_TUI)
		settings->is_plain = id == OPTION_STDIO;
	else if (id == OPTION_CHILDREN || id == OPTION_NO_CHILDREN)
		settings->is_by_total = id == OPTION_CHILDREN;
	else if (id == 'z')
		settings->zeroes = true;
	else if (id == OPTION_NO_INLINE)
		settings->omits_inlines = true;
	else if (id == OPTION_NO_DEMANGLE)
		settings->keeps_mangled = true;
	else
		return record_option_apply(context, id, value);
	return NULL;
}

static struct sonde_error *show(struct top *top)
{
	AUTO_BUFFER struct buffer out = { 0 };

	TRY(decay_snapshot(&top->profile, &top->shown));
	if (top->browser.terminal)
		return browser_update(&top->browser);

	struct screen screen = screen_of(STDOUT_FILENO);

	screen.rows = top->settings->entries ?: MAX(screen.rows, 8) - 4;
	TRY(put_browser_table(&out, &top->browser, screen));
	return print_buffer(&out);
}

/* Fading comes after the showing, so the table has each new sample in full. */
static struct sonde_error *update(struct top *top)
{
	if (!top->browser.is_frozen) {
		TRY(show(top));
		top->browser.has_quit |= ++top->updates == top->settings->iterations;
	}
	top->due_at = clock_now(CLOCK_MONOTONIC) + top->settings->delay;
	return decay(&top->profile, top->browser.zeroes);
}

static bool is_readable(int fd, int timeout)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, timeout) > 0;
}

/* Attends to the user and the clock, for an idle pipeline. The timeout is in milliseconds. */
static struct sonde_error *take_turn(struct top *top, int timeout)
{
	struct browser *browser = &top->browser;

	if (browser->terminal && !browser->samples && !browser->is_frozen &&
	    top->profile.events.count)
		TRY(show(top)); /* the first samples need not wait */
	if (browser->terminal)
		TRY(browser_turn(browser, top->replay.fd, timeout));
	else
		is_readable(top->replay.fd, timeout);
	top->turned_at = clock_now(CLOCK_MONOTONIC);
	if (top->turned_at >= top->due_at)
		TRY(update(top));
	return browser->has_quit ? error_new(ECANCELED, "stopped") : NULL;
}

static struct sonde_error *on_wait(void *context)
{
	struct top *top = context;

	do {
		uint64_t left = top->due_at - MIN(top->due_at, clock_now(CLOCK_MONOTONIC));

		TRY(take_turn(top, (int)(MIN(left, NS_PER_S) / NS_PER_MS) + 1));
	} while (!is_readable(top->replay.fd, 0));
	return NULL;
}

/* A stream that never pauses must not lock the user out. */
static struct sonde_error *on_read(void *context, const struct perf_event_header *record,
				   uint64_t offset)
{
	struct top *top = context;

	(void)offset;
	if (record->type != RECORD_FINISHED_ROUND ||
	    clock_now(CLOCK_MONOTONIC) - top->turned_at < LONGEST_READ)
		return NULL;
	TRY(pipeline_catch_up(top->replay.pipeline));
	return take_turn(top, 0);
}

static struct sonde_error *watch(struct top *top)
{
	const struct settings *settings = top->settings;
	bool has_stacks = settings->record.options.stack_mode != STACKS_NONE;

	TRY(input_open(&top->input, &top->replay));
	top->replay.show_progress = NULL;
	top->replay.on_wait = on_wait;
	top->replay.on_read = on_read;
	signal(SIGPIPE, SIG_IGN); /* the recorder and its command must be stopped first */
	if (has_stacks && !settings->omits_inlines)
		top->replay.pipeline->wants |= WANT_INLINES;
	TRY(browser_init(&top->browser));
	if (top->browser.terminal)
		TRY(terminal_take_over(top->browser.terminal));
	top->due_at = clock_now(CLOCK_MONOTONIC) + settings->delay;
	TRY(replay_run(&top->replay, decay_add, top));
	return top->browser.terminal ? NULL : show(top);
}

/* Returns the wait status that we should end with. */
static int record_and_watch(struct top *top, struct top_recorder *recorder)
{
	struct sonde_error *error = watch(top);
	bool has_started = top->replay.pipeline;

	terminal_free(TAKE(top->browser.terminal));
	if (error)
		top_recorder_stop(recorder);

	int status = top_recorder_finish(recorder);

	if (!error)
		return status;
	if (sonde_error_code(error) == EPIPE) {
		sonde_error_free(error);
		return W_EXITCODE(0, SIGPIPE);
	}
	if (!top->browser.has_quit && (has_started || !WIFEXITED(status) || !status))
		return W_EXITCODE(say_error(error, EXIT_FAILURE), 0);
	sonde_error_free(error); /* the user has quit, or the recorder has said why it failed */
	return has_started ? 0 : status;
}

static void top_free(struct top *top)
{
	browser_free(&top->browser);
	replay_close(&top->replay);
	profile_free(&top->profile);
	profile_free(&top->shown);
	input_free(&top->input);
}

static int run(struct settings *settings)
{
	CLEANUP(top_free)
	struct top top = {
		.settings = settings,
		.input.path = "-",
		.browser = { .replay = &top.replay,
			     .profile = &top.shown,
			     .is_live = true,
			     .keeps_mangled = settings->keeps_mangled,
			     .zeroes = settings->zeroes,
			     .outline.is_by_total = settings->is_by_total },
	};
	struct top_recorder recorder;
	struct sonde_error *error = settings->is_plain ? NULL : terminal_new(&top.browser.terminal);

	error = error ?: top_recorder_start(&recorder, &settings->record, !settings->is_plain);
	return error ? W_EXITCODE(say_error(error, EXIT_FAILURE), 0)
		     : record_and_watch(&top, &recorder);
}

int run_top(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde top [OPTION]... [-p PID | -t TID | -a | -C CPUS] [[--] COMMAND]\n"
		"Shows where time goes right now, with whole call stacks: on all CPUs, or in\n"
		"the given processes or command. It ends with those, or with q; ? lists the "
		"keys.\n",
		specs,
		apply,
		.runs_program = true,
		.examples = "  sonde top          # all CPUs\n"
			    "  sonde top -p 1234  # one process\n",
	};
	struct settings settings = { .delay = DEFAULT_DELAY };
	int status = say_error(record_settings_init(&settings.record, argv), EXIT_FAILURE);
	bool goes_on =
		!status && record_settings_read(&command, argc, argv, &settings.record, &status);
	int wait_status = goes_on ? run(&settings) : W_EXITCODE(status, 0);

	record_settings_free(&settings.record);
	return end_like(wait_status);
}
