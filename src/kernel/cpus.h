/* Sets of CPUs. All zeroes is the empty set. */
#pragma once

#include "base/error.h"

enum {
	CPUS_MAX = 8192, /* the kernel's largest NR_CPUS */
};

struct cpus {
	uint64_t words[CPUS_MAX / 64];
};

/* Reads a list such as "0-3,8": from text, from a file, or from the kernel. */
MUST_CHECK struct sonde_error *cpus_parse(const char *list, struct cpus *cpus);
MUST_CHECK struct sonde_error *cpus_read(int directory, const char *path, struct cpus *cpus);
MUST_CHECK struct sonde_error *cpus_online(struct cpus *cpus);

/* A list of online CPUs, or all of them for NULL. */
MUST_CHECK struct sonde_error *cpus_choose(const char *list, struct cpus *chosen);

bool cpus_has(const struct cpus *cpus, int cpu);
size_t cpus_count(const struct cpus *cpus);

/* The lowest member that is not below `cpu`, or -1. */
int cpus_from(const struct cpus *cpus, int cpu);

#define cpus_each(cpu, cpus) \
	for (int cpu = cpus_from(cpus, 0); cpu >= 0; cpu = cpus_from(cpus, cpu + 1))
