#include "record/host.h"

#include "perfdata/host.h"

struct sonde_error *host_describe(const struct record_options *options, struct features *features)
{
	features_describe_command_line(features, (const char *const *)options->command_line);
	if (options->has_clock)
		features_describe_clock(features, options->clock);
	return features_describe_host(features, options->events);
}

void host_describe_clock_again(const struct record_options *options, struct features *features)
{
	features->bodies[FEATURE_CLOCKID].size = features->bodies[FEATURE_CLOCK_DATA].size = 0;
	if (options->has_clock)
		features_describe_clock(features, options->clock);
}
