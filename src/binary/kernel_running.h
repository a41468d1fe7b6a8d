/* What the running kernel tells of itself and of the code that it has loaded. */
#pragma once

#include "abi/record.h"
#include "base/vec.h"

enum {
	KERNEL_MODULE_NAME_SIZE = 68,
};

struct running_module {
	uint64_t start, size;
	char name[KERNEL_MODULE_NAME_SIZE]; /* in brackets */
};

typedef VEC(struct running_module) running_module_list;

struct build_id running_kernel_build_id(void);
bool is_running_kernel(const struct build_id *id); /* false for an empty ID */
struct build_id running_module_build_id(const struct running_module *module);

/* Sorted, and without overlap. There are none where the kernel hides its addresses. */
MUST_CHECK struct sonde_error *running_modules(running_module_list *modules);

/* Visits each function of each BPF program. Only root is told of them. */
void running_bpf_functions(void (*visit)(void *context, uint64_t start, uint32_t size),
			   void *context);
