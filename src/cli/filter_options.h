/* The values of the options that choose among samples, as perf spells them. */
#pragma once

#include "pipeline/filter.h"

/* Each appends, so that an option can be given more than once. */
MUST_CHECK struct sonde_error *parse_time_spans(const char *text, struct filter *filter);

/* Names parted by commas. The entry file://PATH stands for the lines of that file. */
MUST_CHECK struct sonde_error *parse_name_list(const char *text, name_list *names);
