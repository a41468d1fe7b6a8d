/* A jitdump file tells when code was loaded and moved, and what source lines it came from. */
#include "base/table.h"
#include "base/vec.h"
#include "binary/jit_code.h"
#include "binary/window.h"

#define V8_PADDING UINT32_C(0xdeadbeef)
#define SAME_FILE "\xff"

enum {
	DUMP_MAGIC = 0x4a695444,
	HAS_COUNTER_TIMES = 1 << 0,
	ELF_HEADER_SIZE = 64,
	LONGEST_HEAD = KiB(32), /* of a load: all that comes before its code */
};

enum dump_kind {
	DUMP_LOAD,
	DUMP_MOVE,
	DUMP_LINES,
};

struct dump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct dump_record {
	uint32_t kind, size;
	uint64_t time;
};

struct dump_load {
	uint32_t pid, tid;
	uint64_t mapped_at, address, size, index;
};

struct dump_move {
	uint32_t pid, tid;
	uint64_t mapped_at, from, to, size, index;
};

/* Where the records about one function are in the file. */
struct origin {
	uint64_t load, lines;
};

struct dump {
	jit_code_sink *sink;
	void *context;
	enum jit_source source;
	bool is_from_v8;
	struct window ahead, behind;
	struct table lines_by_address; /* those that still wait for their load */
	struct table origins_by_index;
	VEC(struct origin) origins;
	struct buffer lines;
};

/* The start of the record's body, up to `most` bytes. It overruns if the file ends in there. */
static struct cursor read_record(struct window *window, uint64_t offset, size_t most,
				 struct dump_record *record)
{
	struct cursor bytes = window_at(window, offset, sizeof *record);

	take_copy(&bytes, record, sizeof *record);

	size_t size = MIN(record->size, most);

	bytes = window_at(window, offset, size);
	bytes = take_cursor(&bytes, size);
	take_bytes(&bytes, sizeof *record);
	return bytes;
}

static bool is_file_name(const char *text)
{
	for (const char *c = text; *c; c++)
		if ((uint8_t)*c < ' ')
			return false;
	return *text;
}

static void put_line(struct buffer *out, uint64_t offset, uint32_t line, const char *file)
{
	put_u32(out, (uint32_t)offset);
	put_u32(out, line);
	put_string(out, file);
}

/* False unless they all make sense: node 20 writes stray memory for the names of files. */
static bool convert_lines(struct dump *dump, struct cursor body, uint64_t code_size)
{
	uint64_t start = take_u64(&body), count = take_u64(&body);
	struct cursor first = body;
	const char *last_file = "";

	/* V8 and LLVM count in the header of the ELF file that perf would make for the code. */
	if (dump->is_from_v8 || take_u64(&first) == start + ELF_HEADER_SIZE)
		start += ELF_HEADER_SIZE;
	while (count--) {
		uint64_t offset = take_u64(&body) - start;
		uint32_t line = (uint32_t)take_u64(&body); /* the upper half is a column */
		const char *file = take_string(&body);
		bool is_same = equal(file, SAME_FILE) || equal(file, last_file);

		if (offset > code_size || !is_file_name(file))
			return false;
		if (dump->lines.size + strlen(file) + 32 > MAX_JIT_LINES_SIZE) {
			put_line(&dump->lines, offset, 0, "");
			break;
		}
		put_line(&dump->lines, offset, line, is_same ? "" : file);
		last_file = is_same ? last_file : file;
	}
	return true;
}

const char *jit_line_at(struct cursor lines, uint64_t offset, uint32_t *line)
{
	const char *file = NULL, *found = NULL;
	uint32_t nearest = 0;

	*line = 0;
	while (cursor_left(&lines)) {
		uint32_t start = take_u32(&lines), number = take_u32(&lines);
		const char *name = take_string(&lines);

		file = *name ? name : file;
		if (start <= offset && start >= nearest) {
			nearest = start;
			found = file;
			*line = number;
		}
	}
	return *line ? found : NULL;
}

static struct sonde_error *read_lines(struct dump *dump, uint64_t offset, struct jit_code *code)
{
	struct dump_record record;

	dump->lines.size = 0;
	if (offset && convert_lines(dump, read_record(&dump->behind, offset, WINDOW_SIZE, &record),
				    code->end - code->start))
		code->lines = cursor_over(dump->lines.data, dump->lines.size);
	return buffer_check(&dump->lines);
}

static struct sonde_error *on_lines(struct dump *dump, struct cursor body, uint64_t offset)
{
	struct table_slot *slot =
		table_insert(&dump->lines_by_address, take_u64(&body) & INT64_MAX);

	TRY_ALLOC(slot);
	slot->number = offset;
	return NULL;
}

static struct sonde_error *on_load(struct dump *dump, struct cursor body, struct jit_code code)
{
	struct dump_load load;

	take_copy(&body, &load, sizeof load);
	code.start = load.address;
	code.end = load.address + load.size;
	code.name = take_string(&body);
	if (body.overrun || !is_jit_range(load.address, load.size))
		return NULL;

	const struct table_slot *lines =
		table_find(&dump->lines_by_address, load.address & INT64_MAX);
	struct origin origin = { code.rank, lines ? lines->number : 0 };
	struct table_slot *slot = table_insert(&dump->origins_by_index, load.index & INT64_MAX);

	TRY_ALLOC(slot && vec_push(&dump->origins, origin));
	slot->number = dump->origins.count - 1;
	table_remove(&dump->lines_by_address, load.address & INT64_MAX);
	TRY(read_lines(dump, origin.lines, &code));
	return dump->sink(dump->context, &code);
}

static struct sonde_error *on_move(struct dump *dump, struct cursor body, struct jit_code code)
{
	struct dump_record record;
	struct dump_move move;

	take_copy(&body, &move, sizeof move);
	if (!is_jit_range(move.from, move.size) || !is_jit_range(move.to, move.size))
		return NULL;
	code.start = move.from;
	code.end = move.from + move.size;
	if (dump->source == JIT_DUMP)
		TRY(dump->sink(dump->context, &code));

	const struct table_slot *slot = table_find(&dump->origins_by_index, move.index & INT64_MAX);

	code.start = move.to;
	code.end = move.to + move.size;
	code.rank++;
	if (slot) {
		struct origin origin = dump->origins.items[slot->number];

		TRY(read_lines(dump, origin.lines, &code));
		body = read_record(&dump->behind, origin.load, LONGEST_HEAD, &record);
		take_bytes(&body, sizeof(struct dump_load));
		code.name = take_string(&body);
	}
	return dump->sink(dump->context, &code);
}

static struct sonde_error *read_records(struct dump *dump, uint64_t offset)
{
	for (struct dump_record record;; offset += record.size) {
		struct cursor body = read_record(&dump->ahead, offset, LONGEST_HEAD, &record);
		struct jit_code code = { .time = dump->source == JIT_DUMP ? record.time : 0,
					 .rank = offset,
					 .source = dump->source,
					 .name = "" };

		if (body.overrun)
			return NULL;
		if (record.kind == DUMP_LOAD)
			TRY(on_load(dump, body, code));
		else if (record.kind == DUMP_MOVE)
			TRY(on_move(dump, body, code));
		else if (record.kind == DUMP_LINES)
			TRY(on_lines(dump, body, offset));
	}
}

static void dump_free(struct dump *dump)
{
	free(dump->ahead.bytes);
	free(dump->behind.bytes);
	table_free(&dump->lines_by_address);
	table_free(&dump->origins_by_index);
	vec_free(&dump->origins);
	buffer_free(&dump->lines);
}

struct sonde_error *jitdump_read(int fd, bool clock_is_monotonic, jit_code_sink *sink,
				 void *context)
{
	struct dump_header header;

	if (pread(fd, &header, sizeof header, 0) != sizeof header || header.magic != DUMP_MAGIC ||
	    header.size < sizeof header)
		return NULL;

	bool is_timed = clock_is_monotonic && !(header.flags & HAS_COUNTER_TIMES);
	CLEANUP(dump_free)
	struct dump dump = {
		.sink = sink,
		.context = context,
		.source = is_timed ? JIT_DUMP : JIT_UNTIMED_DUMP,
		.is_from_v8 = header.padding == V8_PADDING,
		.ahead = { fd, malloc(WINDOW_SIZE), .read_ahead = KiB(64) },
		.behind = { fd, malloc(WINDOW_SIZE) },
	};

	TRY_ALLOC(dump.ahead.bytes && dump.behind.bytes);
	return read_records(&dump, header.size);
}
