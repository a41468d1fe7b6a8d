/* The command line of `sonde record`, which `sonde mem record` builds on. */
#pragma once

#include "cli/options.h"
#include "record/options.h"

/* The options without a letter that other commands refer to. */
enum {
	OPTION_ALL_KERNEL = FIRST_LONG_ONLY,
	OPTION_ALL_USER,
	OPTION_CALL_GRAPH,
	OPTION_PHYS_DATA,
	FIRST_AFTER_RECORD = 2 * FIRST_LONG_ONLY, /* for a command's own long options */
	/* Added to the id of an option whose letter the command has taken for one of its own. */
	LOST_LETTER = 4 * FIRST_LONG_ONLY,
	MOST_RECORD_OPTIONS = 128,
};

struct record_settings {
	struct record_options options;
	size_t last_events; /* where those of the last -e start */
	bool quiet, verbose;
};

extern const struct option_spec record_option_specs[];
MUST_CHECK struct sonde_error *record_option_apply(void *context, int id, const char *value);

/* A command's own options, and then those of `record` that they do not replace. */
void record_specs_merge(const struct option_spec *own,
			struct option_spec specs[MOST_RECORD_OPTIONS]);

/* Gives the defaults. Free the settings even on failure. */
MUST_CHECK struct sonde_error *record_settings_init(struct record_settings *settings, char **argv);
void record_settings_free(struct record_settings *settings);

/*
 * False if the program should exit with `status`. The command's `apply` is given `settings`, which
 * may be the first member of something larger.
 */
bool record_settings_read(const struct command_spec *command, int argc, char **argv,
			  struct record_settings *settings, int *status);

/* record.c: makes the recording, frees the settings, and ends as the recorded command did. */
int record_and_end(struct record_settings *settings);
