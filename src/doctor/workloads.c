#include "doctor/workloads.h"

#include <sys/mman.h>

enum {
	SLEEP_MICROSECONDS = 100,
	LINE_SIZE = 64,
	LINES = 8,
};

static const volatile _Alignas(LINE_SIZE) char lines[LINES][LINE_SIZE];

/* The linker gives the bounds of a section whose name is an identifier. */
extern const char load_loop_start[] __asm__("__start_sonde_load_loop");
extern const char load_loop_end[] __asm__("__stop_sonde_load_loop");

struct sonde_error *page_new(void **page)
{
	*page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return *page == MAP_FAILED ? error_errno("cannot map a page") : NULL;
}

/* A function of its own, so that unrolling the loop cannot make two instructions of the read. */
__attribute__((noinline)) static void read_page(const volatile char *page)
{
	(void)*page;
}

void page_fault_loop(void *page, size_t times)
{
	for (size_t i = 0; i < times; i++) {
		madvise(page, (size_t)getpagesize(), MADV_DONTNEED);
		read_page(page);
	}
}

__attribute__((noinline, section("sonde_load_loop"))) void load_loop(size_t times)
{
#pragma GCC unroll 1
	for (size_t i = 0; i < times; i++)
		(void)lines[i % LINES][0];
}

bool is_in_load_loop(uint64_t code)
{
	return code >= (uintptr_t)load_loop_start && code < (uintptr_t)load_loop_end;
}

uint64_t load_loop_data(void)
{
	return (uintptr_t)lines;
}

bool is_load_loop_data(uint64_t address)
{
	return address - load_loop_data() < sizeof lines;
}

void sleep_loop(void)
{
	for (int i = 0; i < SLEEPS; i++)
		usleep(SLEEP_MICROSECONDS);
}

static struct sonde_error *run_page_fault_loop(void)
{
	void *page;

	TRY(page_new(&page));
	page_fault_loop(page, LOOP_FAULTS);
	return NULL;
}

static struct sonde_error *run_sleep_loop(void)
{
	sleep_loop();
	return NULL;
}

const struct workload workloads[] = {
	{ "page_fault_loop", run_page_fault_loop,
	  "drop a page and read it, 256 times: 256 faults at one instruction" },
	{ "sleep_loop", run_sleep_loop, "sleep for 0.1 ms, 20 times" },
};

const size_t workload_count = ARRAY_SIZE(workloads);
