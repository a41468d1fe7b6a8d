#include "kernel/counter_page.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "kernel/syscalls.h"

#if defined(__x86_64__)

static uint64_t read_counter(uint32_t number)
{
	return __builtin_ia32_rdpmc((int)number);
}

static uint64_t read_clock(void)
{
	return __builtin_ia32_rdtsc();
}

static const struct pmu_registers this_cpu = { read_counter, read_clock };

#elif defined(__aarch64__)

#define USER_ACCESS BIT(1) /* in config1: the PMU's `rdpmc` term */

#define READ_REGISTER(name)                                            \
	({                                                             \
		uint64_t value_;                                       \
		__asm__ volatile("isb; mrs %0, " name : "=r"(value_)); \
		value_;                                                \
	})

/* The register's name is part of the instruction. */
/* clang-format off */
#define COUNTER(n) case n: return READ_REGISTER("pmevcntr" #n "_el0");

static uint64_t read_counter(uint32_t number)
{
	switch (number) {
	COUNTER(0)  COUNTER(1)  COUNTER(2)  COUNTER(3)  COUNTER(4)  COUNTER(5)  COUNTER(6)
	COUNTER(7)  COUNTER(8)  COUNTER(9)  COUNTER(10) COUNTER(11) COUNTER(12) COUNTER(13)
	COUNTER(14) COUNTER(15) COUNTER(16) COUNTER(17) COUNTER(18) COUNTER(19) COUNTER(20)
	COUNTER(21) COUNTER(22) COUNTER(23) COUNTER(24) COUNTER(25) COUNTER(26) COUNTER(27)
	COUNTER(28) COUNTER(29) COUNTER(30)
	case 31: return READ_REGISTER("pmccntr_el0");
	default: return READ_REGISTER("s3_3_c9_c4_0"); /* pmicntr_el0, for older assemblers */
	}
}
/* clang-format on */

static uint64_t read_clock(void)
{
	return READ_REGISTER("cntvct_el0");
}

static const struct pmu_registers this_cpu = { read_counter, read_clock };

#else

static const struct pmu_registers this_cpu;

#endif

#ifndef USER_ACCESS
#define USER_ACCESS UINT64_C(0)
#endif

static uint64_t sign_extend(uint64_t value, unsigned width)
{
	unsigned unused = (64 - width) % 64;

	return (uint64_t)((int64_t)(value << unused) >> unused);
}

/* The nanoseconds since the kernel wrote the page's times. */
static uint64_t age_of(const volatile struct perf_event_mmap_page *page, uint64_t clock)
{
	if (page->cap_user_time_short)
		clock = page->time_cycles + ((clock - page->time_cycles) & page->time_mask);

	unsigned shift = page->time_shift % 64;
	uint64_t whole = clock >> shift, rest = clock & (BIT(shift) - 1);

	return page->time_offset + whole * page->time_mult + (rest * page->time_mult >> shift);
}

/* The kernel writes the page on this same CPU, so only the compiler could reorder the reads. */
bool counter_page_read(const volatile struct perf_event_mmap_page *page,
		       const struct pmu_registers *registers, struct counter *reading)
{
	uint32_t sequence;

	do {
		sequence = page->lock;
		atomic_signal_fence(memory_order_seq_cst);

		uint32_t index = page->index; /* 0 while the event is off the PMU */

		if (!index || !page->cap_user_rdpmc || !page->cap_user_time)
			return false;

		uint64_t age = age_of(page, registers->clock());
		uint64_t recent = sign_extend(registers->counter(index - 1), page->pmc_width);

		*reading = (struct counter){
			.value = (uint64_t)page->offset + recent,
			.time_enabled = page->time_enabled + age,
			.time_running = page->time_running + age,
		};
		atomic_signal_fence(memory_order_seq_cst);
	} while (page->lock != sequence);
	return true;
}

void counter_pages_request(struct perf_event_attr *attr, bool wanted)
{
	if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
	    attr->type == PERF_TYPE_RAW)
		attr->config1 = wanted ? attr->config1 | USER_ACCESS : attr->config1 & ~USER_ACCESS;
}

static bool are_ours(const struct counter_pages *pages)
{
	return pages->owner && pthread_equal(*pages->owner, pthread_self());
}

static bool claim(struct counter_pages *pages)
{
	if (pages->owner)
		return are_ours(pages);

	pthread_t *owner = mmap(NULL, sizeof *owner, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (owner == MAP_FAILED)
		return false;
	if (madvise(owner, sizeof *owner, MADV_WIPEONFORK)) {
		munmap(owner, sizeof *owner);
		return false;
	}
	*owner = pthread_self();
	pages->owner = owner;
	return true;
}

void counter_pages_add(struct counter_pages *pages, int fd)
{
	size_t size = (size_t)getpagesize();
	struct perf_event_mmap_page *page = this_cpu.counter ? sys_event_map(fd, size) : NULL;

	if (!page)
		return;

	struct table_slot *slot = page->cap_user_rdpmc && claim(pages)
					  ? table_insert(&pages->by_fd, (uint32_t)fd)
					  : NULL;

	if (slot)
		slot->pointer = page;
	else
		sys_event_unmap(page, size);
}

void counter_pages_free(struct counter_pages *pages)
{
	if (!pages->owner)
		return;
	if (*pages->owner) /* else their addresses may be in other use by now */
		table_each(slot, &pages->by_fd)
			sys_event_unmap(slot->pointer, (size_t)getpagesize());
	table_free(&pages->by_fd);
	munmap(TAKE(pages->owner), sizeof *pages->owner);
}

bool counter_pages_read(const struct counter_pages *pages, int fd, struct counter *reading)
{
	const struct perf_event_mmap_page *page = table_pointer(&pages->by_fd, (uint32_t)fd);

	return page && are_ours(pages) && counter_page_read(page, &this_cpu, reading);
}
