/* Reading a counter without a system call, from its mapped page and the CPU's registers. */
#pragma once

#include <pthread.h>

#include "base/table.h"
#include "kernel/event_set.h"

/* The instructions, which a test replaces with simulated ones. */
struct pmu_registers {
	uint64_t (*counter)(uint32_t number);
	uint64_t (*clock)(void);
};

/* For the counted thread alone. False if only read() can tell the value and the times just now. */
bool counter_page_read(const volatile struct perf_event_mmap_page *page,
		       const struct pmu_registers *registers, struct counter *reading);

/* The pages of the events that one thread has opened on itself. All zeroes is none. */
struct counter_pages {
	struct table by_fd;
	/* In a page that a fork wipes, so a child can tell without a system call. */
	pthread_t *owner;
};

/* On arm64, sets or clears the bit with which an event asks to be read from user mode. */
void counter_pages_request(struct perf_event_attr *attr, bool wanted);

/* The descriptor counts the calling thread. Does nothing if the kernel does not offer it. */
void counter_pages_add(struct counter_pages *pages, int fd);
void counter_pages_free(struct counter_pages *pages);

/* False if read() is needed. */
bool counter_pages_read(const struct counter_pages *pages, int fd, struct counter *reading);
