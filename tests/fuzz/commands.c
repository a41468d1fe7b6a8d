/* Recordings and snapshots, through whole commands. seeds.py counts the lines of these tables. */
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/cli.h"
#include "fuzz.h"

#define SEARCH " --symfs symfs --kallsyms symfs/kallsyms"
#define RECORDS                                                                           \
	" --show-task-events --show-mmap-events --show-switch-events --show-lost-events " \
	"--show-round-events --show-namespace-events --show-cgroup-events "               \
	"--show-bpf-events --show-text-poke-events"

enum {
	THROUGH_PIPE = 0x80, /* of the choice */
	PIPE_SIZE = KiB(64),
	MAX_WORDS = 32,
	SNAPSHOT_FILES = 8,
};

struct command {
	int (*run)(int argc, char **argv);
	const char *options;
};

static const struct command of_samples[] = {
	{ run_script, "--symfs symfs" },
	{ run_script, "--json" SEARCH },
	{ run_script, "--header -I -F +srcline,+misc,+insn" RECORDS SEARCH },
	{ run_report, "--symfs symfs" },
	{ run_report, "--stdio" SEARCH },
	{ run_report, "--json --time 10%-90%" SEARCH },
	{ run_report, "-D" SEARCH },
	{ run_report, "-b" SEARCH },
	{ run_report, "--fetch" SEARCH },
	{ run_mem_report, "--json" SEARCH },
	{ run_mem_report, "--stdio" SEARCH },
	{ run_annotate, "--no-source" SEARCH },
	{ run_export, "--format perf -o -" SEARCH },
	{ run_export, "--format firefox -o -" SEARCH },
	{ run_export, "--format pprof -o -" SEARCH },
	{ run_view, "-o -" SEARCH },
	{ run_evlist, "-v --trace-fields" },
	{ run_buildid_list, "-H" },
};

static const struct command of_traces[] = {
	{ run_script, "--symfs symfs" },
	{ run_script, "--itrace=i7igle --json" SEARCH },
	{ run_script, "--call-ret-trace" SEARCH },
	{ run_report, "--itrace=i100ns" SEARCH },
	{ run_report, "-D" SEARCH },
	{ run_exceptions, "--json" SEARCH },
	{ run_mem_report, "--symfs symfs" },
	{ run_export, "--format perf -o -" SEARCH },
};

/* A command has its input open or read when it returns, so the pipe holds all of it. */
static int pipe_of(struct cursor bytes)
{
	int ends[2];

	REQUIRE(pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0);
	REQUIRE(write(ends[1], bytes.pos, MIN(cursor_left(&bytes), PIPE_SIZE)) >= 0 ||
		errno == EAGAIN);
	close(ends[1]);
	return ends[0];
}

static void run(const struct command *command, const char *path)
{
	AUTO_BUFFER struct buffer line = { 0 };
	char *words[MAX_WORDS] = { 0 };
	struct sigaction on_bus_error;
	int count = 0;

	put_format(&line, "sonde command -f -i %s %s%c", path, command->options, '\0');
	for (char *rest = line.data; rest; count++)
		words[count] = strsep(&rest, " ");
	/* A new scan, for getopt; and the sanitizer's handler, which the command replaces. */
	optind = 0;
	REQUIRE(getopt(1, words, "+") == -1);
	sigaction(SIGBUS, NULL, &on_bus_error);
	REQUIRE(command->run(count, words) != EXIT_USAGE);
	sigaction(SIGBUS, &on_bus_error, NULL);
}

static void run_on_stdin(const struct command *commands, size_t count, struct cursor input)
{
	uint8_t choice = take_choice(&input);
	AUTO_CLOSE int fd = choice & THROUGH_PIPE ? pipe_of(input) : file_of(input);

	dup2(fd, STDIN_FILENO);
	run(&commands[choice % THROUGH_PIPE % count], "-");
}

void fuzz_recording(struct cursor input)
{
	run_on_stdin(of_samples, ARRAY_SIZE(of_samples), input);
}

void fuzz_trace(struct cursor input)
{
	run_on_stdin(of_traces, ARRAY_SIZE(of_traces), input);
}

/* The input is the contents of these files, with a separator after each. */
void fuzz_snapshot(struct cursor input)
{
	static const char separator[] = "\n====\n";
	static const char *const names[SNAPSHOT_FILES] = { "snapshot.ini", "cpu.ini",	"unit.ini",
							   "trace.ini",	   "trace.bin", "0.bin",
							   "1.bin",	   "2.ini" };
	uint8_t choice = take_choice(&input);

	mkdir("snapshot", 0700);

	AUTO_CLOSE int folder = open("snapshot", O_PATH | O_CLOEXEC);

	for (size_t i = 0; i < SNAPSHOT_FILES; i++) {
		const uint8_t *end =
			memmem(input.pos, cursor_left(&input), separator, strlen(separator));
		size_t size = (size_t)((end ?: input.end) - input.pos);
		AUTO_CLOSE int fd = openat(folder, names[i], O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

		REQUIRE(file_write(fd, take_bytes(&input, size), size) &&
			ftruncate(fd, (off_t)size) == 0);
		take_bytes(&input, strlen(separator));
	}
	run(&(struct command){ choice % 2 ? run_export : run_script,
			       choice % 2 ? "--format perf -o -" : "--itrace=be" },
	    "snapshot");
}
