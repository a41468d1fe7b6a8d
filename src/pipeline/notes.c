#include "pipeline/notes.h"

enum {
	NOTE_MAGIC = 0x45444e53, /* "SNDE" */
	NOTE_VERSION = 1,
	SMALLEST_NOTE = 80, /* perf 7 warns of any record of this type that is smaller */
	NO_MODULE = UINT32_MAX,
};

enum note_kind {
	NOTE_START = 1,
	NOTE_MODULE,
	NOTE_FUNCTION,
	NOTE_QUALITY,
	NOTE_JIT,
};

enum {
	START_KERNEL_DENIED = 1 << 0,
	START_BY_PTRACE = 1 << 1,
};

enum {
	MODULE_HAS_BUILD_ID = 1 << 0,
	MODULE_IN_KERNEL = 1 << 1,
	MODULE_WAS_FOUND = 1 << 2,
};

static size_t note_begin(struct buffer *out, enum note_kind kind)
{
	size_t start = record_begin(out, RECORD_NOTE, 0);

	put_u32(out, NOTE_MAGIC);
	put_u16(out, NOTE_VERSION);
	put_u16(out, kind);
	return start;
}

static void note_end(struct buffer *out, size_t start)
{
	put_repeated(out, 0, SMALLEST_NOTE - MIN(out->size - start, SMALLEST_NOTE));
	record_end(out, start);
}

void note_put_start(struct buffer *out, const struct quality *quality)
{
	size_t start = note_begin(out, NOTE_START);

	put_u32(out, (quality->kernel_denied ? START_KERNEL_DENIED : 0) |
			     (quality->by_ptrace ? START_BY_PTRACE : 0));
	put_u32(out, quality->stack_mode);
	put_u32(out, quality->stack_size);
	note_end(out, start);
}

static void read_start(struct cursor *body, struct notes *notes, struct quality *quality)
{
	uint32_t flags = take_u32(body);

	notes->by_sonde = true;
	quality->kernel_denied = flags & START_KERNEL_DENIED;
	quality->by_ptrace = flags & START_BY_PTRACE;
	quality->stack_mode = take_u32(body);
	quality->stack_size = take_u32(body);
}

void note_put_module(struct buffer *out, const struct module *module)
{
	size_t start = note_begin(out, NOTE_MODULE);
	struct file_id id = module_file_id(module);

	put_u32(out, module->number);
	put_u32(out, (id.build_id.size ? MODULE_HAS_BUILD_ID : 0) |
			     (module->kind == MODULE_KERNEL ? MODULE_IN_KERNEL : 0) |
			     (module->was_found ? MODULE_WAS_FOUND : 0));
	put_file_id(out, &id);
	put_string(out, module->path);
	note_end(out, start);
}

static struct sonde_error *read_module(struct cursor *body, struct notes *notes,
				       struct modules *modules)
{
	uint32_t number = take_u32(body);
	uint32_t flags = take_u32(body);
	struct file_id id = take_file_id(body, flags & MODULE_HAS_BUILD_ID);
	struct table_slot *slot = table_insert(&notes->modules, number);
	struct module *module;

	TRY_ALLOC(slot);
	TRY(modules_get(modules, take_string(body), &id, flags & MODULE_IN_KERNEL, &module));
	module->named_by_recorder = true;
	module->was_found |= (flags & MODULE_WAS_FOUND) != 0;
	slot->pointer = module;
	return NULL;
}

void note_put_function(struct buffer *out, const struct function *function)
{
	size_t start = note_begin(out, NOTE_FUNCTION);

	put_u32(out, function->module->number);
	put_u32(out, (uint32_t)(function->end - function->start));
	put_u64(out, function->start);
	put_string(out, function->symbol ?: "");
	note_end(out, start);
}

static struct sonde_error *read_function(struct cursor *body, const struct notes *notes,
					 struct namer *namer)
{
	struct module *module = table_pointer(&notes->modules, take_u32(body));
	uint32_t size = take_u32(body);
	uint64_t start = take_u64(body);
	struct code_range range = { start, start + size, take_string(body) };

	return module ? namer_add(namer, module, range) : NULL;
}

void note_put_quality(struct buffer *out, const struct quality *quality)
{
	size_t start = note_begin(out, NOTE_QUALITY);

	put_u64(out, quality->counted);
	put_u64(out, quality->dropped_tracking);
	put_u64(out, CUT_CAUSES);
	for (size_t cause = 0; cause < CUT_CAUSES; cause++) {
		const struct cut_tally *tally = &quality->cuts[cause];

		put_u64(out, tally->count);
		put_u32(out, tally->example ? tally->example->number : NO_MODULE);
		put_u32(out, 0);
	}
	put_u64(out, quality->wall.lost);
	note_end(out, start);
}

static void read_quality(struct cursor *body, struct notes *notes, struct quality *quality)
{
	quality->counted = take_u64(body);
	quality->dropped_tracking = take_u64(body);

	uint64_t causes = take_u64(body);

	for (size_t cause = 0; cause < MIN(causes, CUT_CAUSES); cause++) {
		notes->cuts[cause].count = take_u64(body);
		notes->cuts[cause].example = table_pointer(&notes->modules, take_u32(body));
		take_u32(body);
	}
	if (causes <= CUT_CAUSES && cursor_left(body)) /* older notes end here */
		quality->wall.lost = take_u64(body);
}

void note_put_jit(struct buffer *out, const struct jit_note *note)
{
	const struct jit_code *code = &note->code;
	size_t start = note_begin(out, NOTE_JIT);

	put_u32(out, (uint32_t)note->pid);
	put_u32(out, code->source);
	put_u64(out, note->since);
	put_u64(out, code->time);
	put_u64(out, code->rank);
	put_u64(out, code->start);
	put_u32(out, (uint32_t)(code->end - code->start));
	put_u32(out, (uint32_t)cursor_left(&code->lines));
	put_bytes(out, code->lines.pos, cursor_left(&code->lines));
	put_bytes(out, code->name, strnlen(code->name, MAX_SYMBOL_LENGTH));
	put_char(out, '\0');
	note_end(out, start);
}

bool note_take_jit(const struct perf_event_header *record, struct jit_note *note)
{
	struct cursor body = record_body(record);
	struct jit_code *code = &note->code;

	if (take_u32(&body) != NOTE_MAGIC || take_u16(&body) > NOTE_VERSION ||
	    take_u16(&body) != NOTE_JIT)
		return false;
	note->pid = (pid_t)take_u32(&body);
	code->source = take_u32(&body);
	note->since = take_u64(&body);
	code->time = take_u64(&body);
	code->rank = take_u64(&body);
	code->start = take_u64(&body);
	code->end = code->start + take_u32(&body);
	code->lines = take_cursor(&body, take_u32(&body));
	code->name = take_string(&body);
	return !body.overrun && code->source < JIT_SOURCES && code->start < code->end;
}

struct sonde_error *notes_read(struct notes *notes, const struct perf_event_header *record,
			       struct namer *namer, struct quality *quality)
{
	struct cursor body = record_body(record);

	if (take_u32(&body) != NOTE_MAGIC)
		return NULL;

	uint16_t version = take_u16(&body);

	if (version > NOTE_VERSION)
		return error_new(ENOTSUP, "it has format version %u; this sonde reads up to %d",
				 version, NOTE_VERSION);
	switch (take_u16(&body)) {
	case NOTE_START:
		read_start(&body, notes, quality);
		break;
	case NOTE_MODULE:
		TRY(read_module(&body, notes, &namer->machine->modules));
		break;
	case NOTE_FUNCTION:
		TRY(read_function(&body, notes, namer));
		break;
	case NOTE_QUALITY:
		read_quality(&body, notes, quality);
		break;
	default:
		break;
	}
	return body.overrun ? record_too_short(record) : NULL;
}

void notes_explain_cuts(const struct notes *notes, struct quality *quality)
{
	uint64_t *unexplained = &quality->cuts[CUT_UNRECORDED].count;

	for (size_t cause = CUT_UNRECORDED + 1; cause < CUT_CAUSES; cause++) {
		struct cut_tally tally = notes->cuts[cause];

		if (tally.count && tally.count <= *unexplained) {
			quality->cuts[cause] = tally;
			*unexplained -= tally.count;
		}
	}
}

void notes_free(struct notes *notes)
{
	table_free(&notes->modules);
}
