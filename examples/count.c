/*
 * Counts what a stretch of its own code costs: writing to 1,000 fresh pages.
 *
 *	cc count.c $(pkg-config --cflags --libs sonde)
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sonde/counter.h>

enum {
	PAGES = 1000
};

static void check(struct sonde_error *error)
{
	if (error) {
		fprintf(stderr, "count: %s\n", sonde_error_message(error));
		exit(EXIT_FAILURE);
	}
}

static void print_counts(const struct sonde_counter *counter)
{
	const struct sonde_events *events = sonde_counter_events(counter);

	for (size_t i = 0; i < sonde_events_count(events); i++) {
		struct sonde_count count = { .size = sizeof count };

		sonde_counter_get(counter, i, &count);
		printf("%s=", sonde_events_name(events, i));
		if (count.state == SONDE_COUNTED)
			printf("%" PRIu64 "%s\n", count.scaled, count.by_rdpmc ? " (rdpmc)" : "");
		else
			puts(count.state == SONDE_NOT_SUPPORTED ? "unsupported" : "uncounted");
	}
}

int main(void)
{
	struct sonde_counter_options options = { sizeof options, SONDE_COUNT_SKIP_UNSUPPORTED };
	struct sonde_target this_thread = { sizeof this_thread, SONDE_TARGET_THREAD };
	struct sonde_events *events;
	struct sonde_counter *counter;
	size_t page = (size_t)getpagesize(), size = PAGES * page;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return EXIT_FAILURE;
	madvise(memory, size, MADV_NOHUGEPAGE);

	check(sonde_events_new(&events));
	check(sonde_events_add(events, "page-faults,task-clock,{cycles,instructions}"));
	check(sonde_counter_new(events, &options, &counter));
	check(sonde_counter_attach(counter, &this_thread));
	sonde_counter_enable(counter);

	check(sonde_counter_reset(counter));
	for (size_t i = 0; i < PAGES; i++)
		memory[i * page] = 1;
	check(sonde_counter_read(counter));

	print_counts(counter);
	sonde_counter_close(counter);
	sonde_events_free(events);
	return EXIT_SUCCESS;
}
