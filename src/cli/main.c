#include <fcntl.h>
#include <locale.h>
#include <stdio.h>

#include "cli/cli.h"
#include "kernel/names.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", run_record, "sample a command, processes or CPUs into perf.data" },
	{ "report", run_report, "show the costliest functions and paths, on one screen" },
	{ "view", run_view, "write a recording as one HTML page, and open it" },
	{ "top", run_top, "browse the costliest functions live, in the terminal" },
	{ "script", run_script, "print each sample, in perf's text format" },
	{ "annotate", run_annotate, "show a function's source and instructions, with their costs" },
	{ "mem", run_mem, "record and report memory accesses: levels, latencies, data, sharing" },
	{ "exceptions", run_exceptions, "show what faults, traps or is interrupted in a trace" },
	{ "export", run_export, "write a recording or a trace snapshot in another format" },
	{ "diff", run_diff, "compare two recordings, and tell real changes from noise" },
	{ "evlist", run_evlist, "list the events of a recording" },
	{ "buildid-list", run_buildid_list, "list the build IDs of a recording's binaries" },
	{ "stat", run_stat, "count the events of a command, processes or CPUs" },
	{ "list", run_list, "show the events that open on this machine" },
	{ "doctor", run_doctor, "test what this machine can do, and say how to get the rest" },
	{ "workload", run_workload, "run one of the small programs that doctor tests with" },
};

/* What a user of perf may type, and the command of ours that does that work. */
static const struct {
	const char *name, *ours;
} counterparts[] = {
	{ "c2c", "mem record, and then sonde mem report" },
	{ "sched", "record --off-cpu" },
	{ "timechart", "view" },
	{ "flamegraph", "view" },
	{ "inject", "export --format perf; JIT code and traces need no such step" },
	{ "data", "export, or sonde script --json" },
	{ "probe", "record -e ./PROGRAM:FUNCTION" },
};

static void print_usage(FILE *stream)
{
	fputs("Usage: sonde [--buildid-dir FOLDER] COMMAND [OPTION]...\n"
	      "A profiler for Linux that gives whole call stacks, without frame pointers.\n\n"
	      "Commands:\n",
	      stream);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stream, "  %-12s  %s\n", commands[i].name, commands[i].summary);
	fputs("\n'sonde COMMAND --help' lists a command's options.\n\n"
	      "Examples:\n"
	      "  sonde record -- make  # sample a command and all that it starts\n"
	      "  sonde report          # show where the time went\n"
	      "  sonde view            # the same as a flame graph\n\n"
	      "Exit status:\n"
	      "  0  success\n"
	      "  1  failure; for diff, a regression\n"
	      "  2  a wrong command line; for diff, any failure\n"
	      "A command that runs a program ends with that program's status or signal.\n"
	      "As in a shell, 127 means that it was not found, and 126 that it cannot run.\n",
	      stream);
}

static struct sonde_error *refuse(const char *word, const struct buffer *names)
{
	for (size_t i = 0; i < ARRAY_SIZE(counterparts); i++)
		if (equal(word, counterparts[i].name))
			return error_new(EINVAL,
					 "there is no command '%s'; the nearest is sonde %s", word,
					 counterparts[i].ours);
	if (equal(word, "--buildid-dir"))
		return error_new(EINVAL, "%s needs a value", word);
	if (*word == '-')
		return error_new(EINVAL, "a command must come before %s; sonde --help lists them",
				 word);
	if (strchr(word, '/') && access(word, X_OK) == 0)
		return error_new(EINVAL, "'%s' is a program; to profile it: sonde record -- %s",
				 word, word);
	if (!names_nearest(names, word))
		return error_new(EINVAL, "unknown command '%s'; sonde --help lists them", word);
	return names_error_unknown("command", word, names);
}

static int run_command(int argc, char **argv)
{
	AUTO_BUFFER struct buffer names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (equal(argv[1], commands[i].name))
			return final_status(commands[i].run(argc, argv));
		put_string(&names, commands[i].name);
	}
	return say_error(refuse(argv[1], &names), EXIT_USAGE);
}

/* Else a file that we open would take the place of a closed stream, and get our messages. */
static void occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY | O_CLOEXEC);
}

/* Takes one of perf's options that precede the command. Returns its number of words, or 0. */
static int take_global_option(char **words, int count)
{
	static const char option[] = "--buildid-dir", joined[] = "--buildid-dir=";
	bool is_joined = starts_with(words[0], joined);

	if (equal(words[0], "--no-pager")) /* there is none */
		return 1;
	if (!is_joined && !(count > 1 && equal(words[0], option)))
		return 0;
	setenv("PERF_BUILDID_DIR", is_joined ? words[0] + strlen(joined) : words[1], true);
	return is_joined ? 1 : 2;
}

static bool asks_for_help(const char *word)
{
	return equal(word, "help") || equal(word, "--help") || equal(word, "-h");
}

static int run_help(int argc, char **argv)
{
	static char option[] = "--help";

	if (argc > 3 && equal(argv[2], "mem"))
		return run_command(4, (char *[]){ argv[0], argv[2], argv[3], option, NULL });
	if (argc > 2 && *argv[2] != '-' && !asks_for_help(argv[2]))
		return run_command(3, (char *[]){ argv[0], argv[2], option, NULL });
	print_usage(stdout);
	return final_status(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	occupy_standard_descriptors();
	setlocale(LC_CTYPE, "C.UTF-8");
	for (int taken; argc > 1 && (taken = take_global_option(argv + 1, argc - 1));) {
		argv[taken] = argv[0];
		argv += taken;
		argc -= taken;
	}
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (asks_for_help(argv[1]))
		return run_help(argc, argv);
	if (!equal(argv[1], "version") && !equal(argv[1], "--version") && !equal(argv[1], "-v"))
		return run_command(argc, argv);
	puts("sonde " SONDE_VERSION);
	return final_status(EXIT_SUCCESS);
}
