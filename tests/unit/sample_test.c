/*
 * Samples and trailers against bytes that are laid out here as the kernel's perf_output_sample
 * lays them out, and the time order against a stable sort.
 */
#include "abi/order.h"
#include "abi/sample.h"

#include "support.h"

/* Bit numbers from the kernel's ABI. */
/* clang-format off */
enum {
	IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK,
	REGS_USER, STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX,
	CGROUP, DATA_PAGE_SIZE, CODE_PAGE_SIZE, WEIGHT_STRUCT, SAMPLE_BITS
};
enum { READ_ENABLED, READ_RUNNING, READ_ID, READ_GROUP, READ_LOST, READ_BITS };
enum { BRANCH_HAS_INDEX = 17, BRANCH_HAS_COUNTERS = 19 };
/* clang-format on */

/* A random record, and what it must decode to. */
struct example {
	uint64_t *seed;
	struct perf_event_attr attr;
	struct sonde_sample sample;
	struct counter counters[4];
	size_t counter_count;
	union {
		struct perf_event_header header;
		uint64_t words[512];
	};
	size_t used; /* words */
};

static bool has(const struct example *example, int bit)
{
	return example->attr.sample_type & BIT(bit);
}

static uint64_t word(struct example *example, uint64_t value)
{
	return example->words[example->used++] = value;
}

static uint64_t word_if(struct example *example, bool is_present)
{
	return is_present ? word(example, next_random(example->seed)) : 0;
}

static uint64_t field(struct example *example, int bit)
{
	return word_if(example, has(example, bit));
}

static void *array(struct example *example, size_t words)
{
	void *start = &example->words[example->used];

	while (words--)
		word_if(example, true);
	return start;
}

static uint64_t small(struct example *example)
{
	return random_below(example->seed, 5);
}

static void lay_id(struct example *example, int bit)
{
	if (has(example, bit))
		example->sample.id =
			word(example, example->sample.id ?: next_random(example->seed));
}

static void lay_tid(struct example *example)
{
	uint64_t both = has(example, TID) ? field(example, TID) : UINT64_MAX;

	example->sample.pid = (int32_t)both;
	example->sample.tid = (int32_t)(both >> 32);
}

static void lay_cpu(struct example *example)
{
	example->sample.cpu = has(example, CPU) ? (int32_t)word(example, small(example)) : -1;
}

static void lay_times(struct example *example, struct counter *counter)
{
	counter->time_enabled = word_if(example, example->attr.read_format & BIT(READ_ENABLED));
	counter->time_running = word_if(example, example->attr.read_format & BIT(READ_RUNNING));
}

static void lay_read(struct example *example)
{
	uint64_t format = example->attr.read_format;
	size_t start = example->used;
	struct counter group = { 0 };

	example->counter_count = 1;
	if (format & BIT(READ_GROUP)) {
		example->counter_count = word(example, small(example));
		lay_times(example, &group);
	}
	for (size_t i = 0; i < example->counter_count; i++) {
		example->counters[i] = group;
		example->counters[i].value = word_if(example, true);
		if (!(format & BIT(READ_GROUP)))
			lay_times(example, &example->counters[i]);
		example->counters[i].id = word_if(example, format & BIT(READ_ID));
		example->counters[i].lost = word_if(example, format & BIT(READ_LOST));
	}
	example->sample.counters =
		(struct sonde_bytes){ &example->words[start], 8 * (example->used - start) };
}

static void lay_raw(struct example *example)
{
	uint32_t size = 4 + 8 * small(example);
	char *start = array(example, (4 + size) / 8);

	memcpy(start, &size, 4);
	example->sample.raw = (struct sonde_bytes){ start + 4, size };
}

static void lay_branches(struct example *example)
{
	struct sonde_sample *sample = &example->sample;
	uint64_t type = example->attr.branch_sample_type;

	sample->branch_count = word(example, small(example));
	sample->branch_index = word_if(example, type & BIT(BRANCH_HAS_INDEX));
	sample->branches = array(example, 3 * sample->branch_count);
	if (type & BIT(BRANCH_HAS_COUNTERS))
		sample->branch_counters = array(example, sample->branch_count);
}

static struct sonde_registers lay_registers(struct example *example, int bit, uint64_t mask)
{
	uint64_t abi = has(example, bit) ? word(example, small(example) % 3) : 0;

	return (struct sonde_registers){ abi,
					 abi ? array(example, __builtin_popcountll(mask)) : NULL };
}

static void lay_stack(struct example *example)
{
	size_t room = example->sample.stack_room = word(example, 8 * small(example));

	if (!room)
		return;

	char *bytes = array(example, room / 8);
	size_t valid = word(example, random_below(example->seed, room + 1));

	memset(bytes + valid, 0, room - valid);
	example->sample.stack = (struct sonde_bytes){ bytes, valid };
}

static void lay_sample(struct example *example)
{
	const struct perf_event_attr *attr = &example->attr;
	struct sonde_sample *sample = &example->sample;

	lay_id(example, IDENTIFIER);
	sample->ip = field(example, IP);
	lay_tid(example);
	sample->time = field(example, TIME);
	sample->address = field(example, ADDR);
	lay_id(example, ID);
	sample->stream_id = field(example, STREAM_ID);
	lay_cpu(example);
	sample->period = field(example, PERIOD) ?: (attr->freq ? 1 : attr->sample_period);
	if (has(example, READ))
		lay_read(example);
	if (has(example, CALLCHAIN)) {
		sample->chain_length = word(example, small(example));
		sample->chain = array(example, sample->chain_length);
	}
	if (has(example, RAW))
		lay_raw(example);
	if (has(example, BRANCH_STACK))
		lay_branches(example);
	sample->user_registers = lay_registers(example, REGS_USER, attr->sample_regs_user);
	if (has(example, STACK_USER))
		lay_stack(example);
	sample->weight = word_if(example, has(example, WEIGHT) || has(example, WEIGHT_STRUCT));
	sample->data_source = field(example, DATA_SRC);
	sample->transaction = field(example, TRANSACTION);
	sample->interrupt_registers = lay_registers(example, REGS_INTR, attr->sample_regs_intr);
	sample->physical_address = field(example, PHYS_ADDR);
	sample->cgroup = field(example, CGROUP);
	sample->data_page_size = field(example, DATA_PAGE_SIZE);
	sample->code_page_size = field(example, CODE_PAGE_SIZE);
	if (has(example, AUX)) {
		sample->aux.size = word(example, 8 * small(example));
		sample->aux.data = array(example, sample->aux.size / 8);
	}
}

static void lay_trailer(struct example *example)
{
	lay_tid(example);
	example->sample.time = field(example, TIME);
	lay_id(example, ID);
	example->sample.stream_id = field(example, STREAM_ID);
	lay_cpu(example);
	lay_id(example, IDENTIFIER);
}

/* Records other than samples get a body of `body_words` before their trailer. */
static void make_example(struct example *example, uint64_t *seed, uint32_t type, size_t body_words)
{
	struct perf_event_attr *attr = &example->attr;

	*example =
		(struct example){ seed, .sample = { .pid = -1, .tid = -1, .cpu = -1 }, .used = 1 };
	attr->sample_type = random_below(seed, BIT(SAMPLE_BITS));
	attr->read_format = random_below(seed, BIT(READ_BITS));
	attr->branch_sample_type = random_below(seed, BIT(20));
	attr->sample_regs_user = next_random(seed);
	attr->sample_regs_intr = next_random(seed);
	attr->sample_period = 1000;
	attr->freq = random_below(seed, 2);
	attr->sample_id_all = random_below(seed, 8) != 0;
	array(example, body_words);
	if (type == PERF_RECORD_SAMPLE)
		lay_sample(example);
	else if (attr->sample_id_all)
		lay_trailer(example);
	example->header = (struct perf_event_header){ type, 2, 8 * example->used };
}

static void expect_decoded(const struct example *example)
{
	struct sonde_sample got;

	assert_ok(sonde_sample_decode(&example->attr, &example->header, &got));
	/* clang-format off */
#define SAME(member) assert_int_equal(got.member, example->sample.member)
	SAME(id); SAME(stream_id); SAME(time); SAME(pid); SAME(tid); SAME(cpu);
	SAME(ip); SAME(address); SAME(period); SAME(counters.data); SAME(counters.size);
	SAME(chain); SAME(chain_length); SAME(raw.data); SAME(raw.size);
	SAME(branches); SAME(branch_count); SAME(branch_index); SAME(branch_counters);
	SAME(user_registers.abi); SAME(user_registers.values);
	SAME(stack.data); SAME(stack.size); SAME(stack_room);
	SAME(weight); SAME(data_source); SAME(transaction);
	SAME(interrupt_registers.abi); SAME(interrupt_registers.values);
	SAME(physical_address); SAME(cgroup); SAME(data_page_size); SAME(code_page_size);
	SAME(aux.data); SAME(aux.size);
#undef SAME
	/* clang-format on */
	assert_int_equal(record_id(&example->attr, &example->header), example->sample.id);
	assert_int_equal(record_time(&example->attr, &example->header), example->sample.time);
	assert_int_equal(counters_count(example->attr.read_format, got.counters),
			 example->counter_count);
	for (size_t i = 0; i < example->counter_count; i++) {
		struct counter counter = counters_at(example->attr.read_format, got.counters, i);

		assert_memory_equal(&counter, &example->counters[i], sizeof counter);
	}
}

TEST(samples_decode_and_encode)
{
	struct example example;
	uint64_t seed = 1;

	for (int round = 0; round < 3000; round++) {
		AUTO_BUFFER struct buffer out = { 0 };

		make_example(&example, &seed, PERF_RECORD_SAMPLE, 0);
		expect_decoded(&example);
		sample_encode(&out, example.header.misc, &example.attr, &example.sample);
		assert_int_equal(out.size, example.header.size);
		assert_memory_equal(out.data, example.words, out.size);
	}
}

TEST(trailers_decode_and_encode)
{
	struct example example;
	uint64_t seed = 2;

	for (int round = 0; round < 1000; round++) {
		AUTO_BUFFER struct buffer out = { 0 };
		size_t body_words = round % 4;

		make_example(&example, &seed, PERF_RECORD_COMM, body_words);
		expect_decoded(&example);
		put_bytes(&out, example.words, 8 * (1 + body_words));
		trailer_encode(&out, &example.attr, &example.sample);
		assert_int_equal(out.size, example.header.size);
		assert_memory_equal(out.data, example.words, out.size);
	}
}

TEST(a_record_smaller_than_its_header_is_an_error)
{
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_IP };
	struct perf_event_header record[2] = { { PERF_RECORD_SAMPLE, .size = 4 } };

	assert_fails(sonde_sample_decode(&attr, record, &(struct sonde_sample){ 0 }));
}

TEST(every_truncation_is_an_error)
{
	struct example example;
	uint64_t seed = 3;

	for (int round = 0; round < 100; round++) {
		make_example(&example, &seed, round % 2 ? PERF_RECORD_SAMPLE : PERF_RECORD_SWITCH,
			     0);
		for (size_t size = sizeof example.header; size < example.header.size; size++) {
			AUTO_FREE struct perf_event_header *cut = exact_copy(example.words, size);
			struct sonde_sample sample;

			cut->size = size;
			assert_fails(sonde_sample_decode(&example.attr, cut, &sample));

			uint64_t id = record_id(&example.attr, cut);
			uint64_t time = record_time(&example.attr, cut);

			if (cut->type == PERF_RECORD_SAMPLE) {
				assert_true(!id || id == example.sample.id);
				assert_true(!time || time == example.sample.time);
			}
		}
	}
}

enum {
	ORDER_RECORDS = 400,
};

/* The records of an order are never read, so their places serve as their names. */
struct order_model {
	struct perf_event_header records[ORDER_RECORDS];
	uint64_t times[ORDER_RECORDS];
	bool is_out[ORDER_RECORDS];
	size_t count;
};

/* A selection sort, which takes the first of equals. */
static const struct perf_event_header *take_oldest(struct order_model *model, uint64_t limit)
{
	size_t best = SIZE_MAX;

	for (size_t i = 0; i < model->count; i++)
		if (!model->is_out[i] && model->times[i] <= limit &&
		    (best == SIZE_MAX || model->times[i] < model->times[best]))
			best = i;
	if (best == SIZE_MAX)
		return NULL;
	model->is_out[best] = true;
	return &model->records[best];
}

static void expect_released(struct order *order, struct order_model *model, uint64_t limit)
{
	size_t count;

	assert_ok(order_released(order, &count));
	for (size_t i = 0; i < count; i++)
		assert_ptr_equal(order->waiting.items[i].record, take_oldest(model, limit));
	assert_null(take_oldest(model, limit));
	order_drop(order, count);
}

TEST(a_round_releases_up_to_the_newest_of_the_round_before)
{
	uint64_t seed = 4;

	for (uint64_t jitter = 0; jitter < 60; jitter += 3) {
		CLEANUP(order_free) struct order order = { 0 };
		struct order_model model = { 0 };
		uint64_t newest = 0, newest_before = 0;

		while (model.count < ORDER_RECORDS) {
			size_t i = model.count++;
			bool has_time = !jitter || random_below(&seed, 30);
			uint64_t time = has_time ? 1 + i / 3 + random_below(&seed, jitter) : 0;

			assert_ok(order_add(&order, &model.records[i], time));
			model.times[i] = time;
			newest = MAX(newest, time);
			while (!random_below(&seed, 10)) {
				order_end_round(&order);
				if (random_below(&seed, 4))
					expect_released(&order, &model, newest_before);
				newest_before = newest;
			}
		}
		order_end(&order);
		expect_released(&order, &model, UINT64_MAX);
		assert_int_equal(order.waiting.count, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_decode_and_encode),
		cmocka_unit_test(trailers_decode_and_encode),
		cmocka_unit_test(a_record_smaller_than_its_header_is_an_error),
		cmocka_unit_test(every_truncation_is_an_error),
		cmocka_unit_test(a_round_releases_up_to_the_newest_of_the_round_before),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
