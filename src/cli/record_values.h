/* The values that the options of `sonde record` take. */
#pragma once

#include "record/options.h"

enum {
	DEFAULT_COMPRESSION = 1,
};

MUST_CHECK struct sonde_error *parse_frequency(const char *text, uint64_t *frequency);
MUST_CHECK struct sonde_error *parse_duration(const char *text, uint64_t *duration);
MUST_CHECK struct sonde_error *parse_latency(const char *text, uint64_t *latency);
MUST_CHECK struct sonde_error *parse_ring_sizes(const char *text, struct record_options *options);
MUST_CHECK struct sonde_error *parse_snapshot(const char *text, struct record_options *options);
MUST_CHECK struct sonde_error *parse_call_graph(const char *text, struct record_options *options);
MUST_CHECK struct sonde_error *parse_clock(const char *text, clockid_t *clock);
MUST_CHECK struct sonde_error *parse_compression(const char *text, int *level);
MUST_CHECK struct sonde_error *parse_delay(const char *text, struct record_options *options);
MUST_CHECK struct sonde_error *parse_registers(const char *text, uint64_t *mask);
MUST_CHECK struct sonde_error *parse_watermark(const char *text, uint32_t *watermark);
MUST_CHECK struct sonde_error *parse_switch_output(const char *text,
						   struct record_options *options);
