/* The command line of `sonde report`. */
#pragma once

#include "cli/input.h"
#include "output/report/report.h"

enum report_view {
	VIEW_SUMMARY,
	VIEW_ROWS,
	VIEW_FETCH,
	VIEW_HEADER,
	VIEW_STATS,
	VIEW_DUMP,
};

struct report_settings {
	struct input input;
	struct report_options options;
	struct itrace itrace;
	enum report_view view;
	bool has_layout; /* an option of --stdio was given that --fetch lacks */
	bool shows_header, shows_full_header;
	bool asks_for_inlines, has_symbol_operand;
	bool browses, asks_for_children;
	const char *not_for_browser; /* an option that was given, and that --tui lacks */

	char **argv;
};

static inline bool weighs_samples(const struct report_settings *settings)
{
	return settings->view <= VIEW_ROWS && settings->options.mode <= MODE_SAMPLES;
}

/* As options_read. Free the settings either way. */
bool report_settings_read(struct report_settings *settings, int argc, char **argv, int *status);
void report_settings_free(struct report_settings *settings);
