/* The options that name a recording and choose among its samples, for commands that read one. */
#pragma once

#include "cli/input_paths.h"
#include "cli/options.h"
#include "pipeline/replay/replay.h"

enum {
	OPTION_SYMFS = FIRST_LONG_ONLY,
	OPTION_BUILDID_DIR,
	OPTION_KALLSYMS,
	OPTION_TIME,
	OPTION_PID,
	OPTION_TID,
	FIRST_AFTER_INPUT, /* for the command's own long options */
};

/* clang-format off */
#define INPUT_OPTIONS \
	{ 'i', "input", "FILE", "the recording or trace snapshot; - is standard input (default: perf.data)" }, \
	{ 'f', "force", NULL, "read it even if another user owns it" }

#define SEARCH_OPTIONS \
	{ OPTION_SYMFS, "symfs", "FOLDER", "look for binaries under this folder, not under /" }, \
	{ OPTION_BUILDID_DIR, "buildid-dir", "FOLDER", "perf's build-ID cache (default: ~/.debug)" }, \
	{ OPTION_KALLSYMS, "kallsyms", "FILE", "the symbols of the kernel that was profiled" }, \
	{ 'k', "vmlinux", "FILE", "its image" }

#define FILTER_OPTIONS FILTER_OPTIONS_WITH('d')

/* In perf script, -d is another option. */
#define FILTER_OPTIONS_WITH(id_of_dsos) \
	{ OPTION_TIME, "time", "SPANS", "only these times: START,STOP in seconds, 0%-10% or 10%/2" }, \
	{ 'C', "cpu", "LIST", "only these CPUs" }, \
	{ OPTION_PID, "pid", "LIST", "only these processes" }, \
	{ OPTION_TID, "tid", "LIST", "only these threads" }, \
	{ 'c', "comms", "LIST", "only threads with these names" }, \
	{ id_of_dsos, "dsos", "LIST", "only samples in these modules" }, \
	{ 'S', "symbols", "LIST", "only samples in these functions, or at these hex addresses" }
/* clang-format on */

/* All zeroes is the default. */
struct input {
	const char *path;
	struct buffer words, paths; /* lists of names: all that -i has given, and their files */
	bool any_owner;
	struct search search;
	struct filter filter;
	struct buffer home_cache; /* these two hold text for the search */
	char *symfs;
};

/* Ignores the options that are not among those above. */
MUST_CHECK struct sonde_error *input_apply(struct input *input, int id, const char *value);

/* Hands the filter on to the replay. Close that even if this fails. */
MUST_CHECK struct sonde_error *input_open(struct input *input, struct replay *replay);

/* The same for a command that takes many recordings as one profile. */
MUST_CHECK struct sonde_error *input_open_all(struct input *input, struct replay *replay);

/* Once the records have ended: says what was lost, skipped or cut off. */
void input_say_gaps(const struct replay *replay);

/* For a command that shows only the description. It reads on only to find where a file ends. */
MUST_CHECK struct sonde_error *input_say_if_cut(const struct replay *replay);
void input_free(struct input *input);
