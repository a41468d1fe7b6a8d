/* The command line of `sonde record`. */
#pragma once

#include "record/options.h"

struct record_settings {
	struct record_options options;
	bool quiet;
};

/* False if the program should exit with `status`. Free the settings in either case. */
bool record_settings_read(int argc, char **argv, struct record_settings *settings, int *status);
void record_settings_free(struct record_settings *settings);
