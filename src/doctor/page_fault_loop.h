/* The workload page_fault_loop, as the kernel's samples of page faults show it. */
#pragma once

#include "base/error.h"

/* Of the faults that have the page's address. */
struct fault_tally {
	size_t faults, at_first_pc;
	uint64_t first_pc;
};

MUST_CHECK struct sonde_error *sample_fault_loop(void *page, struct fault_tally *tally);
