/* Samples made from this program's own registers and stack, with backtrace(3) as the truth. */
#include <alloca.h>
#include <execinfo.h>
#include <inttypes.h>
#include <link.h>
#include <search.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "abi/sample.h"
#include "pipeline/pipeline.h"

#include "support.h"

#ifdef __x86_64__

enum {
	PID = 1,
	SNAPSHOTS = 40,
	MAX_FRAMES = 400,
	MAX_STACK = 60000,
};

/* In the order of the kernel's numbers for them. */
static const int sampled[] = { REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
			       REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
			       REG_R11, REG_R12, REG_R13, REG_R14, REG_R15 };

static const struct perf_event_attr attr = {
	.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
		       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
	.sample_id_all = true,
	.sample_regs_user = 0xff01ff,
	.sample_stack_user = MAX_STACK,
};

static struct snapshot {
	uint64_t registers[ARRAY_SIZE(sampled)];
	uint64_t stack[MAX_STACK / 8];
	size_t stack_size;
	uint64_t truth[MAX_FRAMES]; /* leaf first */
	size_t depth;
} snapshots[SNAPSHOTS];

/* Where the walk below has got to. */
static struct snapshot *current;
static uint64_t walk_seed = 1;
static int calls_left, signals_left;

extern void *__libc_stack_end;

#define NOT_INLINED __attribute__((noinline))

/* Not sanitized, as it reads the red zones of its callers. */
NOT_INLINED __attribute__((no_sanitize_address)) static void capture(struct snapshot *snapshot)
{
	static ucontext_t context;
	static void *trace[MAX_FRAMES];
	const greg_t *registers = context.uc_mcontext.gregs;

	getcontext(&context);
	for (size_t i = 0; i < ARRAY_SIZE(sampled); i++)
		snapshot->registers[i] = registers[sampled[i]];
	snapshot->stack_size = MIN((uintptr_t)__libc_stack_end - registers[REG_RSP], MAX_STACK);
	for (size_t i = 0; i < snapshot->stack_size / 8; i++)
		snapshot->stack[i] = ((const volatile uint64_t *)registers[REG_RSP])[i];

	/* The trace starts in this function, or in a sanitizer's wrapper of backtrace. */
	int count = backtrace(trace, MAX_FRAMES), first = 0;

	while (first < count && trace[first] != __builtin_return_address(0))
		first++;
	snapshot->truth[snapshot->depth++] = registers[REG_RIP];
	while (first < count)
		snapshot->truth[snapshot->depth++] = (uintptr_t)trace[first++];
}

static void descend(void);

/* Keeps the memory in the frame, and the call from becoming a jump. */
static inline void descend_with(const void *memory)
{
	descend();
	__asm__ volatile("" : : "r"(memory) : "memory");
}

NOT_INLINED static void fixed_frame(void)
{
	char bytes[200] = "";

	descend_with(bytes);
}

NOT_INLINED static void variable_frame(void)
{
	descend_with(alloca(1 + random_below(&walk_seed, 200)));
}

/* GCC describes this one with expressions. */
NOT_INLINED static void realigned_frame(void)
{
	_Alignas(64) char bytes[64] = "";
	const void *both[] = { bytes, alloca(1 + random_below(&walk_seed, 64)) };

	descend_with(both);
}

static int compare_by_descending(const void *key, const void *item)
{
	descend_with(key);
	return key != item;
}

NOT_INLINED static void through_libc(void)
{
	size_t count = 1;

	assert_non_null(lfind(&count, &count, &count, sizeof count, compare_by_descending));
}

static void on_signal(int number)
{
	descend_with(&number);
}

NOT_INLINED static void through_a_signal(void)
{
	if (signals_left-- > 0)
		assert_int_equal(raise(SIGUSR1), 0);
	else
		fixed_frame();
}

NOT_INLINED static void descend(void)
{
	static void (*const ways[])(void) = { fixed_frame, variable_frame, realigned_frame,
					      through_libc, through_a_signal };

	if (calls_left-- > 0)
		ways[random_below(&walk_seed, ARRAY_SIZE(ways))]();
	else
		capture(current);
	__asm__ volatile("");
}

static int take_snapshots(void **state)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_NODEFER };

	(void)state;
	sigaction(SIGUSR1, &action, NULL);
	for (int i = 0; i < SNAPSHOTS; i++) {
		current = &snapshots[i];
		calls_left = i == SNAPSHOTS - 1 ? 70 : i / 2;
		signals_left = i % 3;
		descend();
		assert_in_range(current->stack_size, 8, MAX_STACK - 8);
		assert_in_range(current->depth, 4, MAX_FRAMES - 4);
	}
	assert_true(current->depth > 127); /* the kernel's limit, which is not ours */
	return 0;
}

static int put_mappings(struct dl_phdr_info *object, size_t size, void *out)
{
	(void)size;
	for (const ElfW(Phdr) *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
		struct mmap_record mmap = {
			PID,
			PID,
			object->dlpi_addr + segment->p_vaddr,
			segment->p_memsz,
			segment->p_offset,
			.protection = PROT_EXEC,
			.path = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe",
		};

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			mmap_encode(out, &mmap, &attr, &(struct sonde_sample){ .time = 1 });
	}
	return 0;
}

/* The sample's address says which snapshot it is of. */
static void put_sample(struct buffer *out, size_t index, uint64_t time, size_t stack_size)
{
	const struct snapshot *snapshot = &snapshots[index];
	struct sonde_sample sample = {
		.time = time,
		.pid = PID,
		.tid = PID,
		.ip = snapshot->truth[0],
		.address = index,
		.user_registers = { PERF_SAMPLE_REGS_ABI_64, snapshot->registers },
		.stack = { snapshot->stack, stack_size },
		.stack_room = stack_size,
	};

	sample_encode(out, PERF_RECORD_MISC_USER, &attr, &sample);
}

/* Checks that each stack is true as far as it goes, and whole unless it is cut. */
static struct sonde_error *check_and_print(void *text, const struct item *item)
{
	if (item->record->type != PERF_RECORD_SAMPLE)
		return NULL;

	const struct snapshot *snapshot = &snapshots[item->sample.address];
	size_t known = item->depth - (item->end.cut != CUT_NONE);

	assert_in_range(known, item->end.cut ? 1 : snapshot->depth, snapshot->depth);
	assert_true(starts_with(item->leaf.function->symbol, "capture"));
	assert_ptr_equal(item->frames[0].function, item->leaf.function);
	put_format(text, "%" PRIu64 ":", item->sample.time);
	for (size_t i = 0; i < known; i++) {
		assert_int_equal(item->frames[i].address, snapshot->truth[i]);
		put_format(text, " %u", item->frames[i].function->index);
	}
	if (item->end.cut)
		assert_string_equal(item->frames[known].function->symbol, "[cut]");
	put_char(text, '\n');
	return NULL;
}

/* The mappings come last in the stream, as from another CPU's ring. */
static struct quality run(struct buffer *records, size_t threads, struct buffer *text)
{
	CLEANUP(catalog_free) struct catalog catalog = { 0 };
	struct pipeline *pipeline;

	assert_ok(catalog_add(&catalog, &attr, "event"));
	assert_ok(pipeline_new(&catalog, false, &pipeline));
	pipeline->arch = &arch_x86_64;
	pipeline->sink = check_and_print;
	pipeline->sink_context = text;
	pipeline->threads = threads;

	size_t size = records->size;

	dl_iterate_phdr(put_mappings, records);
	for (size_t at = 0; at < records->size;) {
		const struct perf_event_header *record = (const void *)(records->data + at);

		assert_ok(pipeline_add(pipeline, record));
		at += record->size;
	}
	assert_ok(pipeline_finish(pipeline));
	records->size = size;

	struct quality quality = pipeline->quality;

	pipeline_free(pipeline);
	return quality;
}

TEST(stacks_are_true_with_any_number_of_threads)
{
	enum {
		SAMPLES = 2500 /* more than a batch */
	};
	AUTO_BUFFER struct buffer records = { 0 };
	AUTO_BUFFER struct buffer first_text = { 0 };
	uint64_t seed = 1;

	for (size_t i = 0; i < SAMPLES; i++) {
		size_t index = i < SNAPSHOTS ? i : random_below(&seed, SNAPSHOTS - 1);

		put_sample(&records, index, 2 + random_below(&seed, SAMPLES),
			   snapshots[index].stack_size);
	}
	for (size_t threads = 1; threads <= 3; threads++) {
		AUTO_BUFFER struct buffer text = { 0 };
		struct quality quality = run(&records, threads, &text);

		assert_int_equal(quality.samples, SAMPLES);
		assert_int_equal(quality_cut(&quality), 0);
		if (threads == 1)
			put_text(&first_text, buffer_text(&text));
		assert_true(equal(buffer_text(&text), buffer_text(&first_text)));
	}
}

TEST(a_dropped_stack_keeps_its_leaf_and_is_cut)
{
	AUTO_BUFFER struct buffer records = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };

	put_sample(&records, 0, 2, 0);

	struct quality quality = run(&records, 1, &text);

	assert_int_equal(quality.samples, 1);
	assert_int_equal(quality.cuts[CUT_OVERLOAD].count, 1);
	assert_string_equal(buffer_text(&text), "2: 0\n");
}

TEST(a_short_copy_gives_a_true_start_and_is_cut)
{
	AUTO_BUFFER struct buffer records = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t seed = 2;

	for (size_t i = 0; i < 10 * SNAPSHOTS; i++) {
		size_t words = snapshots[i % SNAPSHOTS].stack_size / 8;

		put_sample(&records, i % SNAPSHOTS, 2, 8 + 8 * random_below(&seed, words * 3 / 4));
	}

	struct quality quality = run(&records, 1, &text);

	assert_int_equal(quality_cut(&quality), 10 * SNAPSHOTS);
	assert_int_equal(quality.cuts[CUT_COPY_STOPPED].count, 10 * SNAPSHOTS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_are_true_with_any_number_of_threads),
		cmocka_unit_test(a_dropped_stack_keeps_its_leaf_and_is_cut),
		cmocka_unit_test(a_short_copy_gives_a_true_start_and_is_cut),
	};

	return cmocka_run_group_tests(tests, take_snapshots, NULL);
}

#else

TEST(own_stacks)
{
	print_message("this test knows only x86-64\n");
	skip();
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(own_stacks) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
