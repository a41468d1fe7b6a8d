/*
 * Times the calls of libsonde that wakeups.c does not, on a small input and on ten times as much.
 * Each line has the nanoseconds an item for the two sizes, the small size, and the name. The
 * records, registers and traces are made up here, so no PMU is needed.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <sonde/sonde.h>

#include "support.h"

#define FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN)

enum {
	ROUNDS = 9,
	GROWTH = 10,
	READS = 2000,
	FRAMES = 12,
	ROUND_RECORDS = 1000,
	RECORDS = 10000,
};

/* Does the work for `count` items, and returns the nanoseconds of the part that is timed. */
typedef uint64_t job(size_t count);

static uint64_t since(uint64_t start)
{
	return clock_now(CLOCK_MONOTONIC) - start;
}

/* A pseudo-random number that depends only on `index`. */
static uint64_t noise(size_t index, unsigned bits)
{
	return hash_to_bits(index * index, bits);
}

/* `count` events, which go round `names`. */
static struct sonde_events *parse(const char *const *names, size_t kinds, size_t count,
				  bool is_group)
{
	struct sonde_events *events;
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *list = open_memstream(&text, &size);

	require(list, "out of memory");
	for (size_t i = 0; i < count; i++)
		fprintf(list, "%s%s", i ? "," : is_group ? "{" : "", names[i % kinds]);
	fputs(is_group ? "}" : "", list);
	fclose(list);
	check(sonde_events_new(&events));
	check(sonde_events_add(events, text));
	return events;
}

static struct sonde_events *faults(size_t count, bool is_group)
{
	return parse(&(const char *){ "page-faults:u" }, 1, count, is_group);
}

static uint64_t parse_events(size_t count)
{
	static const char *const names[] = { "cycles:upp", "L1-dcache-load-misses", "r1a8",
					     "cpu-clock/period=100000/u", "mem:0x1000/8:w" };
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	sonde_events_free(parse(names, ARRAY_SIZE(names), count, false));
	return since(start);
}

static struct sonde_sampler *new_sampler(size_t count)
{
	struct sonde_sampler_options options = { sizeof options, .period = 1,
						 .sample_type = FIELDS };
	struct sonde_events *events = faults(count, false);
	struct sonde_sampler *sampler;

	check(sonde_sampler_new(events, &options, &sampler));
	check(sonde_sampler_attach(sampler, NULL));
	sonde_events_free(events);
	return sampler;
}

static uint64_t open_sampler(size_t count)
{
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	sonde_sampler_close(new_sampler(count), NULL, NULL, NULL);
	return since(start);
}

static struct sonde_counter *new_counter(size_t count)
{
	struct sonde_events *events = faults(count, true);
	struct sonde_counter *counter;

	check(sonde_counter_new(events, NULL, &counter));
	check(sonde_counter_attach(counter, NULL));
	sonde_counter_enable(counter);
	sonde_events_free(events);
	return counter;
}

static uint64_t open_counter(size_t count)
{
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	sonde_counter_close(new_counter(count));
	return since(start);
}

static uint64_t read_counter(size_t count)
{
	struct sonde_counter *counter = new_counter(count);
	struct sonde_count result = { sizeof result };
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	for (size_t i = 0; i < READS; i++) {
		check(sonde_counter_read(counter));
		for (size_t event = 0; event < count; event++)
			sonde_counter_get(counter, event, &result);
	}

	uint64_t time = since(start);

	require(result.state == SONDE_COUNTED, "nothing was counted");
	sonde_counter_close(counter);
	return time / READS;
}

static uint64_t read_bare(size_t count)
{
	struct perf_event_attr attr = {
		PERF_TYPE_SOFTWARE,
		sizeof attr,
		PERF_COUNT_SW_PAGE_FAULTS,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	uint64_t words[3 + GROWTH];
	int fds[GROWTH] = { 0 };

	for (size_t i = 0; i < count; i++)
		fds[i] = (int)syscall(SYS_perf_event_open, &attr, 0, -1, i ? fds[0] : -1, 0);

	uint64_t start = clock_now(CLOCK_MONOTONIC);

	for (size_t i = 0; i < READS; i++)
		require(read(fds[0], words, sizeof words) > 0, "cannot read the bare counter");

	uint64_t time = since(start);

	while (count--)
		close(fds[count]);
	return time / READS;
}

struct sample {
	struct perf_event_header header;
	uint64_t ip;
	uint32_t pid, tid;
	uint64_t time, chain_length, chain[FRAMES];
};

/* Each round has the samples of one CPU, and then those that another took meanwhile. */
static struct sample *make_samples(size_t count)
{
	const size_t half = ROUND_RECORDS / 2;
	struct sample *samples = calloc(count, sizeof *samples);

	require(samples, "out of memory");
	for (size_t i = 0; i < count; i++) {
		uint32_t cpu = i / half % 2;
		uint64_t turn = i - i % ROUND_RECORDS + i % half * 2 + cpu;
		uint64_t ip = 0x401000 + noise(i, 10);

		samples[i] = (struct sample){
			{ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof *samples },
			ip,
			100,
			100 + cpu,
			(turn + 1) * 125000 + noise(i, 12),
			FRAMES,
			{ PERF_CONTEXT_USER, ip },
		};
		for (size_t frame = 2; frame < FRAMES; frame++)
			samples[i].chain[frame] = 0x402000 + 64 * noise(ip / 64 + frame, 8);
	}
	return samples;
}

static uint64_t decode_samples(size_t count)
{
	AUTO_FREE struct sample *samples = make_samples(count);
	struct perf_event_attr attr = { .sample_type = FIELDS };
	struct sonde_sample sample;
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	for (size_t i = 0; i < count; i++)
		check(sonde_sample_decode(&attr, &samples[i].header, &sample));
	return since(start);
}

/* A file in memory, so that no disk is timed. */
static int write_file(size_t count, int level, uint64_t *time)
{
	AUTO_FREE struct sample *samples = make_samples(count);
	struct sonde_sampler *sampler = new_sampler(1);
	struct sonde_writer_options options = { sizeof options, sampler,
						.compression_level = level };
	struct sonde_record record = { 0 };
	struct sonde_writer *writer;
	int fd = memfd_create("perf.data", 0);
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	check(sonde_writer_open_fd(fd, &options, &writer));
	for (size_t i = 0; i < count; i++) {
		record.header = &samples[i].header;
		check(sonde_writer_add(writer, &record));
		if ((i + 1) % ROUND_RECORDS == 0)
			check(sonde_writer_end_round(writer));
	}
	check(sonde_writer_close(writer));
	*time = since(start);
	sonde_sampler_close(sampler, NULL, NULL, NULL);
	return fd;
}

static uint64_t time_writing(size_t count, int level)
{
	uint64_t time;

	close(write_file(count, level, &time));
	return time;
}

static uint64_t time_reading(size_t count, int level, uint64_t flags)
{
	AUTO_CLOSE int fd = write_file(count, level, &(uint64_t){ 0 });
	struct sonde_reader_options options = { sizeof options, flags };
	const struct sonde_record *record;
	struct sonde_reader *reader;
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	check(sonde_reader_open_fd(fd, &options, &reader));
	do {
		check(sonde_reader_next(reader, &record));
		count -= record && record->sample.chain_length == FRAMES;
	} while (record);
	sonde_reader_close(reader);
	require(!count, "samples are missing");
	return since(start);
}

static uint64_t write_plain(size_t count)
{
	return time_writing(count, 0);
}

static uint64_t write_compressed(size_t count)
{
	return time_writing(count, 1);
}

static uint64_t read_in_file_order(size_t count)
{
	return time_reading(count, 0, SONDE_FILE_ORDER);
}

static uint64_t read_by_time(size_t count)
{
	return time_reading(count, 0, 0);
}

static uint64_t read_compressed(size_t count)
{
	return time_reading(count, 1, 0);
}

/* The registers have random bits, but for those that say that they hold a sample. */
static uint64_t decode_ibs(size_t count, bool are_ops)
{
	struct __attribute__((packed)) {
		uint32_t capabilities;
		uint64_t registers[8];
	} raw = { SONDE_IBS_CAN_ZEN4 | SONDE_IBS_CAN_BRANCH_TARGET };
	struct sonde_bytes bytes = { &raw, sizeof raw };
	struct sonde_ibs_cpu zen4 = { 0x19, 0x11 };
	struct sonde_ibs_fetch fetch = { sizeof fetch };
	struct sonde_ibs_op op = { sizeof op };
	struct sonde_access access = { sizeof access };
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	for (size_t i = 0; i < count; i++) {
		raw.registers[0] = noise(i, 64) | BIT(17) | BIT(18) | BIT(48) | BIT(49);
		raw.registers[2] = raw.registers[3] = raw.registers[4] = noise(i, 48);
		require(are_ops ? sonde_ibs_op_decode(bytes, zen4, &op)
				: sonde_ibs_fetch_decode(bytes, zen4, &fetch),
			"IBS registers were refused");
		if (are_ops)
			sonde_ibs_op_access(&op, &access);
	}
	return since(start);
}

static uint64_t decode_ibs_ops(size_t count)
{
	return decode_ibs(count, true);
}

static uint64_t decode_ibs_fetches(size_t count)
{
	return decode_ibs(count, false);
}

static uint64_t decode_accesses(size_t count)
{
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_DATA_SRC };
	struct sonde_access access = { sizeof access };
	struct sonde_sample sample = { 0 };
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	for (size_t i = 0; i < count; i++) {
		sample.data_source = noise(i, 46);
		sonde_access_decode(&attr, &sample, &access);
	}
	return since(start);
}

/* A load or store, as the headers and payloads of its packets. */
static uint8_t *put_spe_record(uint8_t *trace, size_t index)
{
	const uint64_t packets[][2] = {
		{ 0xb0, 0x401000 + noise(index, 12) }, /* PC */
		{ 0x49, noise(index, 1) },	       /* operation */
		{ 0x52, noise(index, 10) },	       /* events */
		{ 0x99, noise(index, 5) },	       /* issue latency */
		{ 0x98, noise(index, 9) },	       /* total latency */
		{ 0xb2, noise(index, 40) },	       /* data address */
		{ 0x9a, 1 },			       /* translation latency */
		{ 0x43, noise(index, 4) },	       /* data source */
		{ 0x71, index },		       /* timestamp */
	};

	for (size_t i = 0; i < ARRAY_SIZE(packets); i++) {
		*trace++ = (uint8_t)packets[i][0];
		trace = mempcpy(trace, &packets[i][1], BIT(packets[i][0] >> 4 & 3));
	}
	return trace;
}

static uint64_t decode_spe(size_t count)
{
	const uint64_t neoverse_n1 = 0x410fd0c0;
	AUTO_FREE uint8_t *trace = calloc(count, 64);
	struct sonde_spe_decoder *decoder;
	uint8_t *end = trace;

	require(trace, "out of memory");
	for (size_t i = 0; i < count; i++)
		end = put_spe_record(end, i);

	uint64_t start = clock_now(CLOCK_MONOTONIC);

	check(sonde_spe_decoder_new(&decoder));
	sonde_spe_feed(decoder, trace, (size_t)(end - trace));
	for (const struct sonde_spe_record *record; (record = sonde_spe_next(decoder));)
		count -= sonde_spe_data_source(record, neoverse_n1, 0) != 0;
	sonde_spe_decoder_free(decoder);
	require(!count, "SPE records are missing");
	return since(start);
}

static const struct {
	const char *name;
	job *run;
	size_t small;
} jobs[] = {
	{ "Parsing an event", parse_events, 10 },
	{ "Opening and closing a sampler, an event", open_sampler, 1 },
	{ "Opening and closing a counter, an event", open_counter, 1 },
	{ "Reading a group of counters, an event", read_counter, 1 },
	{ "Reading it with a bare read(), an event", read_bare, 1 },
	{ "Decoding a sample with a call chain", decode_samples, RECORDS },
	{ "Writing a record", write_plain, RECORDS },
	{ "Writing a record, with zstd", write_compressed, RECORDS },
	{ "Reading a record, in file order", read_in_file_order, RECORDS },
	{ "Reading a record, by time", read_by_time, RECORDS },
	{ "Reading a record, by time, with zstd", read_compressed, RECORDS },
	{ "Decoding a data source", decode_accesses, RECORDS },
	{ "Decoding an IBS op and its access", decode_ibs_ops, RECORDS },
	{ "Decoding an IBS fetch", decode_ibs_fetches, RECORDS },
	{ "Decoding an SPE record and its source", decode_spe, RECORDS },
};

static double time_an_item(job *run, size_t count)
{
	uint64_t times[ROUNDS];

	for (size_t round = 0; round < ROUNDS; round++)
		times[round] = run(count);
	return median(times, ROUNDS) / (double)count;
}

int main(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		double small = time_an_item(jobs[i].run, jobs[i].small);
		double large = time_an_item(jobs[i].run, GROWTH * jobs[i].small);

		printf("%.1f\t%.1f\t%zu\t%s\n", small, large, jobs[i].small, jobs[i].name);
	}
	return 0;
}
