#include "output/script.h"

#include <inttypes.h>

#include "abi/registers.h"
#include "output/json.h"
#include "output/text.h"

enum {
	FLUSH_SIZE = KiB(64),
	ADDRESS_WIDTH = 16,
	ID_WIDTH = 7,
};

/* One sample on its way out. */
struct entry {
	struct script *script;
	const struct item *item;
	unsigned fields;
	const struct frame *frames;
	size_t depth;
	bool shows_stack;
	int comm_width;
};

static const char *switch_direction(const struct perf_event_header *record)
{
	if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		return "IN";
	return record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "OUT preempt" : "OUT";
}

static uint64_t offset_in_function(const struct frame *frame)
{
	return frame->offset - frame->function->start;
}

static bool has_offset(const struct frame *frame)
{
	return frame->function->symbol && frame->module->kind != MODULE_CUT;
}

static void put_id(struct buffer *out, int32_t id, size_t width)
{
	if (id < 0)
		put_format(out, "%*d", (int)width, id);
	else
		put_decimal(out, (uint64_t)id, width, ' ');
}

static void put_ids(struct buffer *out, const struct sonde_sample *sample, unsigned fields)
{
	if (fields & FIELD_PID && fields & FIELD_TID) {
		put_format(out, "%*d/%-*d ", ID_WIDTH, sample->pid, ID_WIDTH, sample->tid);
	} else if (fields & (FIELD_PID | FIELD_TID)) {
		put_id(out, fields & FIELD_PID ? sample->pid : sample->tid, ID_WIDTH);
		put_char(out, ' ');
	}
}

static void put_time(struct buffer *out, uint64_t time, bool nanoseconds)
{
	put_decimal(out, time / NS_PER_S, 5, ' ');
	put_char(out, '.');
	put_decimal(out, time % NS_PER_S / (nanoseconds ? 1 : 1000), nanoseconds ? 9 : 6, '0');
	put_text(out, ": ");
}

static void put_heading(const struct entry *entry)
{
	const struct sonde_sample *sample = &entry->item->sample;
	struct script *script = entry->script;
	struct buffer *out = &script->out;

	if (entry->fields & FIELD_COMM) {
		put_aligned(out, label_of_text(&script->labels, entry->item->comm),
			    entry->comm_width);
		put_char(out, ' ');
	}
	put_ids(out, sample, entry->fields);
	if (entry->fields & FIELD_CPU)
		put_format(out, "[%03d] ", sample->cpu);
	if (entry->fields & FIELD_TIME)
		put_time(out, sample->time, script->options.nanoseconds);
	if (entry->fields & FIELD_PERIOD) {
		put_decimal(out, sample->period, 10, ' ');
		put_char(out, ' ');
	}
	if (entry->fields & FIELD_EVENT) {
		put_aligned(out, label_of_event(&script->labels, entry->item->event).text,
			    script->event_width);
		put_text(out, ": ");
	}
	if (entry->fields & FIELD_ADDR)
		put_hex(out, sample->address, ADDRESS_WIDTH);
}

static void put_frame(const struct entry *entry, const struct frame *frame)
{
	struct labels *labels = &entry->script->labels;
	struct buffer *out = &entry->script->out;

	put_hex(out, frame->address, ADDRESS_WIDTH);
	if (entry->fields & FIELD_SYM) {
		put_char(out, ' ');
		put_label(out, label_of_function(labels, frame->function));
		if (entry->fields & FIELD_SYMOFF && has_offset(frame)) {
			put_text(out, "+0x");
			put_hex(out, offset_in_function(frame), 0);
		}
	}
	if (entry->fields & FIELD_DSO) {
		put_text(out, " (");
		/* Tools know code made at run time by perf's name for it. */
		if (frame->module->kind == MODULE_ANONYMOUS)
			put_format(out, "/tmp/perf-%d.map", entry->item->sample.pid);
		else
			put_label(out, label_of_module(labels, frame->module));
		put_char(out, ')');
	}
}

static const char *name_of_register(const struct entry *entry, uint64_t mask_left)
{
	return register_name(replay_arch(entry->script->replay),
			     (unsigned)__builtin_ctzll(mask_left))
		       ?: "unknown";
}

static void put_registers(const struct entry *entry)
{
	struct sonde_registers registers = entry->item->sample.user_registers;
	struct buffer *out = &entry->script->out;

	if (!registers.abi)
		return;
	put_format(out, " ABI:%" PRIu64 " ", registers.abi);
	for (uint64_t left = entry->item->event->attr.sample_regs_user; left; left &= left - 1)
		put_format(out, "%5s:0x%" PRIx64 " ", name_of_register(entry, left),
			   *registers.values++);
}

static void put_switch(struct buffer *out, const struct perf_event_header *record)
{
	struct cursor other = record_body(record);
	bool names_other = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	int32_t pid = (int32_t)take_u32(&other), tid = (int32_t)take_u32(&other);

	put_format(out, "PERF_RECORD_SWITCH%s %-11s", names_other ? "_CPU_WIDE" : "",
		   switch_direction(record));
	if (names_other)
		put_format(out, "  %s pid/tid: %5d/%-5d",
			   record->misc & PERF_RECORD_MISC_SWITCH_OUT ? "next" : "prev", pid, tid);
}

static void put_entry(const struct entry *entry)
{
	struct buffer *out = &entry->script->out;

	put_heading(entry);
	if (entry->fields & FIELD_IP && entry->shows_stack) {
		put_char(out, '\n');
		for (size_t i = 0; i < entry->depth; i++) {
			put_char(out, '\t');
			put_frame(entry, &entry->frames[i]);
			put_char(out, '\n');
		}
	} else if (entry->fields & FIELD_IP) {
		put_char(out, ' ');
		put_frame(entry, entry->frames);
	}
	if (is_switch(entry->item->record))
		put_switch(out, entry->item->record);
	if (entry->fields & FIELD_UREGS)
		put_registers(entry);
	put_char(out, '\n');
}

static void json_frame(struct json *json, const struct entry *entry, const struct frame *frame)
{
	struct labels *labels = &entry->script->labels;

	json_open(json, NULL, '{');
	json_address(json, "ip", frame->address);
	if (entry->fields & FIELD_SYM)
		json_text(json, "sym",
			  frame->function->symbol ? label_of_function(labels, frame->function).text
						  : NULL);
	if (entry->fields & FIELD_SYMOFF && has_offset(frame))
		json_number(json, "symoff", offset_in_function(frame));
	if (entry->fields & FIELD_DSO)
		json_text(json, "dso", label_of_module(labels, frame->module).text);
	json_close(json, '}');
}

static void json_registers(struct json *json, const struct entry *entry)
{
	struct sonde_registers registers = entry->item->sample.user_registers;

	json_open(json, "uregs", '{');
	for (uint64_t left = entry->item->event->attr.sample_regs_user; left && registers.abi;
	     left &= left - 1)
		json_address(json, name_of_register(entry, left), *registers.values++);
	json_close(json, '}');
}

static void json_entry(const struct entry *entry)
{
	const struct sonde_sample *sample = &entry->item->sample;
	struct labels *labels = &entry->script->labels;
	struct json json = { &entry->script->out };

	json_open(&json, NULL, '{');
	if (entry->fields & FIELD_COMM)
		json_text(&json, "comm", label_of_text(labels, entry->item->comm));
	if (entry->fields & FIELD_PID)
		json_signed(&json, "pid", sample->pid);
	if (entry->fields & FIELD_TID)
		json_signed(&json, "tid", sample->tid);
	if (entry->fields & FIELD_CPU)
		json_signed(&json, "cpu", sample->cpu);
	if (entry->fields & FIELD_TIME)
		json_number(&json, "time", sample->time);
	if (entry->fields & FIELD_PERIOD)
		json_number(&json, "period", sample->period);
	if (entry->fields & FIELD_EVENT)
		json_text(&json, "event", label_of_event(labels, entry->item->event).text);
	if (entry->fields & FIELD_ADDR)
		json_address(&json, "addr", sample->address);
	if (entry->fields & FIELD_UREGS)
		json_registers(&json, entry);
	if (is_switch(entry->item->record))
		json_text(&json, "switch", switch_direction(entry->item->record));
	if (entry->fields & FIELD_IP) {
		json_open(&json, "stack", '[');
		for (size_t i = 0; i < entry->depth; i++)
			json_frame(&json, entry, &entry->frames[i]);
		json_close(&json, ']');
	}
	json_close(&json, '}');
	put_char(json.out, '\n');
}

static struct sonde_error *prepare_event(struct script *script, const struct catalog_event *event,
					 bool shows_stack)
{
	while (script->fields.count < script->replay->pipeline->catalog->events.count) {
		const struct catalog_event *next =
			&script->replay->pipeline->catalog->events.items[script->fields.count];
		int width = (int)text_width(label_of_event(&script->labels, next).text);

		script->event_width = MAX(script->event_width, width);
		TRY_ALLOC(vec_push(&script->fields, 0));
	}
	if (script->fields.items[event->index])
		return NULL;
	return fields_of_event(&script->options.fields, event, shows_stack,
			       &script->fields.items[event->index]);
}

struct sonde_error *script_add(void *context, const struct item *item)
{
	struct script *script = context;
	bool shows_stack = has_stacks(&item->event->attr) && !script->options.hide_stacks;

	if (!is_sample(item) && !(script->options.shows_switches && is_switch(item->record)))
		return NULL;
	if (is_filtered_out(item))
		return NULL;
	TRY(prepare_event(script, item->event, shows_stack));

	struct entry entry = {
		.script = script,
		.item = item,
		.fields = script->fields.items[item->event->index],
		.frames = shows_stack ? item->frames : &item->leaf,
		.depth = shows_stack ? MIN(item->depth, script->options.max_stack) : 1,
		.shows_stack = shows_stack,
	};

	entry.comm_width = shows_stack && entry.fields & FIELD_IP ? 0 : COMM_SIZE;
	if (!is_sample(item))
		entry.fields &= FIELD_COMM | FIELD_PID | FIELD_TID | FIELD_CPU | FIELD_TIME;
	if (script->options.as_json)
		json_entry(&entry);
	else
		put_entry(&entry);
	return script->out.size >= FLUSH_SIZE ? script_flush(script) : NULL;
}

struct sonde_error *script_flush(struct script *script)
{
	return labels_check(&script->labels) ?: print_buffer(&script->out);
}

void script_free(struct script *script)
{
	buffer_free(&script->out);
	labels_free(&script->labels);
	vec_free(&script->fields);
}
