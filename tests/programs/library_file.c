/*
 * Writes a recording through libsonde. OUTPUT may be "-", and LEVEL is zstd's.
 *
 * usage: library_file OUTPUT LEVEL record EVENTS   a child takes 500 page faults in touch_pages
 *        library_file OUTPUT LEVEL copy INPUT      without its AUX data
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sonde/sonde.h>

enum {
	PAGES = 500,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
};

static void check(struct sonde_error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", sonde_error_message(error));
		_exit(1);
	}
}

/* A sanitizer would fault in its shadow memory too. */
__attribute__((noinline, no_sanitize("address"))) static int touch_pages(void)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	volatile char *pages = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i < PAGES; i++)
		pages[i * page] = 1;
	return 0;
}

static struct sonde_writer *open_writer(char **argv, struct sonde_writer_options options)
{
	struct sonde_writer *writer;

	options.size = sizeof options;
	options.compression_level = strtol(argv[2], NULL, 10);
	check(strcmp(argv[1], "-") != 0 ? sonde_writer_open(argv[1], &options, &writer)
					: sonde_writer_open_fd(STDOUT_FILENO, &options, &writer));
	return writer;
}

static pid_t start_stopped_child(const char *program)
{
	pid_t child = fork();

	if (child == 0) {
		raise(SIGSTOP);
		execl(program, program, NULL);
		_exit(1);
	}
	waitpid(child, NULL, WUNTRACED);
	return child;
}

static void record(char **argv)
{
	struct sonde_sampler_options options = {
		.size = sizeof options,
		.flags = SONDE_INHERIT | SONDE_ENABLE_ON_EXEC | SONDE_TRACK_CODE,
		.period = 1,
		.wakeup_samples = 50,
	};
	struct sonde_target target = { sizeof target, SONDE_TARGET_THREAD,
				       start_stopped_child(argv[0]) };
	struct sonde_events *events;
	struct sonde_sampler *sampler;

	check(sonde_events_new(&events));
	check(sonde_events_add(events, argv[4]));
	check(sonde_sampler_new(events, &options, &sampler));
	check(sonde_sampler_attach(sampler, &target));
	sonde_events_free(events);

	struct sonde_writer *writer =
		open_writer(argv, (struct sonde_writer_options){
					  .sampler = sampler,
					  .command_line = (const char *const *)argv,
				  });

	kill(target.id, SIGCONT);
	for (unsigned reasons = 0; !(reasons & SONDE_WAKE_ENDED);) {
		check(sonde_sampler_wait(sampler, -1, &reasons));
		sonde_sampler_drain(sampler, sonde_writer_handle, writer);
		check(sonde_writer_end_round(writer));
	}
	sonde_sampler_close(sampler, sonde_writer_handle, writer, NULL);
	check(sonde_writer_close(writer));
	wait(NULL);
}

static void copy(char **argv)
{
	const struct sonde_record *record;
	struct sonde_reader *reader;

	check(sonde_reader_open(argv[4], NULL, &reader));

	struct sonde_writer *writer =
		open_writer(argv, (struct sonde_writer_options){ .reader = reader });

	while (check(sonde_reader_next(reader, &record)), record) {
		uint32_t type = record->header->type;

		if (type != RECORD_AUXTRACE_INFO && type != RECORD_AUXTRACE)
			check(sonde_writer_add(writer, record));
	}
	check(sonde_writer_close(writer));
	sonde_reader_close(reader);
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return touch_pages();
	(strcmp(argv[3], "record") == 0 ? record : copy)(argv);
	return 0;
}
