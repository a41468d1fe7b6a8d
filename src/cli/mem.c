/* `sonde mem` passes its options on to `record` or `report`, on whichever side they stand. */
#include <stdio.h>

#include "cli/cli.h"

#define USAGE                                                                                   \
	"Usage: sonde mem [OPTION]... record|report [OPTION]...\n"                              \
	"Shows which code and which data wait for memory.\n\n"                                  \
	"  record       sample loads and stores with PEBS, IBS or SPE; or else page faults\n"   \
	"  report       show their levels, latencies, code, data and contended cache lines\n\n" \
	"'sonde mem record --help' and 'sonde mem report --help' list the options.\n"

/* As in perf, three letters are enough. */
static bool is_start_of(const char *word, const char *name)
{
	return strlen(word) >= 3 && starts_with(name, word);
}

/* Whether the word is an option whose value could be taken for a subcommand. */
static bool precedes_name(const char *word)
{
	static const char *const options[] = { "-i", "--input", "-o", "--output", "-c", "--comms",
					       "-d", "--dsos",	"-S", "--symbols" };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (equal(word, options[i]))
			return true;
	return false;
}

int run_mem(int argc, char **argv)
{
	static char record[] = "mem record", report[] = "mem report";

	for (int i = 2; i < argc && !equal(argv[i], "--"); i++) {
		bool records = is_start_of(argv[i], "record");

		if (equal(argv[i], "-h") || equal(argv[i], "--help")) {
			fputs(USAGE, stdout);
			return EXIT_SUCCESS;
		}
		if (!(records || is_start_of(argv[i], "report")) || precedes_name(argv[i - 1]))
			continue;

		AUTO_FREE char **words = calloc((size_t)argc, sizeof *words);

		if (!words)
			return say_error(error_no_memory(), EXIT_FAILURE);
		memcpy(mempcpy(words, argv, (size_t)i * sizeof *argv), argv + i + 1,
		       (size_t)(argc - i - 1) * sizeof *argv);
		words[1] = records ? record : report;
		return (records ? run_mem_record : run_mem_report)(argc - 1, words);
	}
	say("mem needs 'record' or 'report'");
	fputs(USAGE, stderr);
	return EXIT_USAGE;
}
