/* The features that header.c leaves to other files. Each printer appends whole lines. */
#pragma once

#include "perfdata/format.h"

/* Features that only the header shows. */
enum {
	SHOWN_BPF_BTF = 26,
};

typedef void feature_printer(struct buffer *out, struct cursor *body, const struct features *all);

/* header_machine.c */
feature_printer put_cpu_topology, put_numa_topology, put_caches, put_memory_topology,
	put_hybrid_topology, put_cpu_domains, put_cpu_pmu_caps, put_pmu_caps;

/* header_bpf.c */
feature_printer put_bpf_programs, put_bpf_types;

/* The next string of a feature, made printable, between two texts. */
void put_next_string(struct buffer *out, const char *before, struct cursor *body,
		     const char *after);

/* Loops over a list that starts with its 32-bit count, and stops early where the body ends. */
#define each_counted(index, body)                                \
	for (uint32_t index##_count = take_u32(body), index = 0; \
	     index < index##_count && cursor_left(body); index++)
