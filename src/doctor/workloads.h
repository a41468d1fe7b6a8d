/* Small programs with a known answer, for the checks and for trying out a profiler. */
#pragma once

#include "base/error.h"

enum {
	LOOP_FAULTS = 256,
	SLEEPS = 20,
	LOOP_LOADS = 1 << 20, /* for about a millisecond */
};

struct workload {
	const char *name;
	struct sonde_error *(*run)(void);
	const char *summary;
};

extern const struct workload workloads[];
extern const size_t workload_count;

/* An anonymous page, which lasts as long as the process. */
MUST_CHECK struct sonde_error *page_new(void **page);

/* Drops the page and reads it, `times` times. Each read faults, and at the same instruction. */
void page_fault_loop(void *page, size_t times);

/* Reads the next of a few cache lines, `times` times, with one instruction. */
void load_loop(size_t times);
bool is_in_load_loop(uint64_t code);
uint64_t load_loop_data(void); /* the address of the first line */
bool is_load_loop_data(uint64_t address);

/* Leaves the CPU SLEEPS times. */
void sleep_loop(void);
