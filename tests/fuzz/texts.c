/* Event lists; the names in perf maps, jitdump files and kallsyms; and tracepoints' formats. */
#include <sonde/events.h>
#include <stdio.h>

#include "binary/jit_index.h"
#include "binary/kallsyms.h"
#include "fuzz.h"
#include "output/tracepoint/tracepoint_formats.h"

enum {
	MACHINES = 8,
	RAW_SIZE = 64,
	MOST_LOOKUPS = 64,
};

/* The choice is one of the described machines. */
void fuzz_events(struct cursor input)
{
	struct sonde_events *events;
	char sysfs[16];

	snprintf(sysfs, sizeof sysfs, "sysfs/%d", take_choice(&input) % MACHINES);
	setenv("SYSFS_PATH", sysfs, true);

	AUTO_FREE char *text = strndup((const char *)input.pos, cursor_left(&input));

	REQUIRE(text && succeeds(sonde_events_new(&events)));

	bool is_valid = succeeds(sonde_events_add(events, text));

	REQUIRE(is_valid == (sonde_events_count(events) > 0));
	for (size_t i = 0; i < sonde_events_count(events); i++)
		touch_text(sonde_events_name(events, i));
	sonde_events_free(events);
}

static void find_jit_code(struct jit_index *index, struct jit_entry wanted)
{
	struct jit_match match;
	uint32_t line;

	if (!succeeds(jit_index_find(index, wanted.start, wanted.time, &match)) || !match.entry)
		return;
	REQUIRE(wanted.start - match.entry->start < match.entry->size);
	touch_text(match.name);
	touch_text(jit_line_at(match.lines, match.entry->size / 2, &line));
}

static void read_jit_file(int fd, bool is_dump, bool is_timed)
{
	CLEANUP(jit_index_free) struct jit_index index = { 0 };

	succeeds(is_dump ? jitdump_read(fd, is_timed, jit_index_add, &index)
			 : perf_map_read(fd, jit_index_add, &index));
	for (struct jit_shelf *shelf = index.shelves; shelf < index.shelves + JIT_SOURCES; shelf++)
		for (size_t i = 0; i < MIN(shelf->entries.count, MOST_LOOKUPS); i++)
			find_jit_code(&index, shelf->entries.items[i]);
}

static void read_kallsyms(int fd)
{
	CLEANUP(kallsyms_free) struct kallsyms kallsyms = { 0 };
	struct code_range range;
	char path[32];

	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	succeeds(kallsyms_load_file(&kallsyms, path));
	vec_each(symbol, &kallsyms.image)
		if (symbols_find(&kallsyms.image, symbol->start + 1, &range))
			touch_text(range.name);
	vec_each(symbol, &kallsyms.added)
		touch_text(kallsyms_owner(symbol->name));
}

void fuzz_names(struct cursor input)
{
	uint8_t choice = take_choice(&input) % 4;
	AUTO_CLOSE int fd = file_of(input);

	if (choice == 3)
		read_kallsyms(fd);
	else
		read_jit_file(fd, choice > 0, choice == 1);
}

static const char *find_function(void *finder, uint64_t address, uint64_t *offset)
{
	(void)finder;
	*offset = address % 16;
	return address % 3 ? "function" : NULL;
}

static void show_record(const struct trace_formats *formats, const struct trace_format *format,
			struct cursor bytes)
{
	AUTO_BUFFER struct buffer out = { 0 }, scratch = { 0 };
	AUTO_FREE void *raw = exact_copy(bytes);
	struct trace_record record = { &formats->context, { raw, cursor_left(&bytes) } };

	put_trace(&out, format, &record);
	json_trace_fields(&(struct json){ &out }, format, record.raw, &scratch);
}

/* A record, and then the TRACING_DATA feature. Each format shows the record, cut to each size. */
void fuzz_tracepoint(struct cursor input)
{
	CLEANUP(trace_formats_free)
	struct trace_formats formats = { .context.find_function = find_function };
	const void *raw = take_bytes(&input, RAW_SIZE);

	if (!raw || !succeeds(trace_formats_read(&formats, input)))
		return;
	table_each(slot, &formats.by_id)
		for (size_t size = 0; slot->pointer && size <= RAW_SIZE; size += 4)
			show_record(&formats, slot->pointer, cursor_over(raw, size));
}
