#include <time.h>

#include "output/branch_text.h"
#include "output/flags_text.h"
#include "output/memory_text.h"
#include "output/record_text.h"
#include "output/script/script_entry.h"
#include "output/text.h"

enum {
	NARROW_COMM_WIDTH = 8,
	ID_WIDTH = 7,
	MISC_WIDTH = 6,
	PERIOD_WIDTH = 10,
	NUMBER_WIDTH = 16,
	MAX_DATA_SOURCE_WIDTH = 99,
	BYTES_PER_ROW = 8,
};

static void put_comm(struct buffer *out, const struct entry *entry)
{
	bool is_narrow = entry->script->options->is_narrow;
	bool starts_block = entry->fields & FIELD(IP) && entry->layout->style->is_stacked;
	size_t start = out->size, width = is_narrow ? NARROW_COMM_WIDTH : COMM_SIZE;

	put_printable_bytes(out, entry->item->comm, strnlen(entry->item->comm, width));
	if (is_narrow || !starts_block)
		insert_padding(out, start, width, ' ');
	put_char(out, ' ');
}

static void put_id(struct buffer *out, int32_t id, size_t width, char fill)
{
	if (id < 0)
		put_format(out, fill == '0' ? "%0*d" : "%*d", (int)width, id);
	else
		put_decimal(out, (uint64_t)id, width, fill);
}

static void put_ids(struct buffer *out, const struct sonde_sample *sample, field_set fields)
{
	put_id(out, fields & FIELD(PID) ? sample->pid : sample->tid, ID_WIDTH, ' ');
	if (fields & FIELD(PID) && fields & FIELD(TID)) {
		size_t start = out->size;

		put_char(out, '/');
		put_id(out, sample->tid, 0, ' ');
		append_padding(out, start, 1 + ID_WIDTH);
	}
	put_char(out, ' ');
}

static void format_task(struct buffer *out, const struct entry *entry)
{
	bool is_narrow = entry->script->options->is_narrow;

	if (entry->fields & FIELD(COMM))
		put_comm(out, entry);
	if (entry->fields & (FIELD(PID) | FIELD(TID)))
		put_ids(out, &entry->item->sample, entry->fields);
	if (entry->fields & FIELD(CPU)) {
		put_text(out, is_narrow ? "" : "[");
		put_id(out, entry->item->sample.cpu, 3, is_narrow ? ' ' : '0');
		put_text(out, is_narrow ? " " : "] ");
	}
}

static void put_task(struct buffer *out, const struct entry *entry)
{
	const struct sonde_sample *sample = &entry->item->sample;
	struct task_key *last = &entry->layout->task;
	struct buffer *text = &entry->layout->task_text;

	if (!text->size || last->tid != sample->tid || last->cpu != sample->cpu ||
	    last->pid != sample->pid || memcmp(last->comm, entry->item->comm, COMM_SIZE) != 0) {
		*last = (struct task_key){ "", sample->pid, sample->tid, sample->cpu };
		memcpy(last->comm, entry->item->comm, COMM_SIZE);
		text->size = 0;
		format_task(text, entry);
		out->failed |= text->failed;
	}
	put_bytes(out, text->data, text->size);
}

void put_misc_letters(struct buffer *out, const struct perf_event_header *record)
{
	/* perf takes the modes for bits, and so gives three of them several letters. */
	static const char *const modes[8] = { "", "K", "U", "KUH", "G", "KGg", "UG", "KUHGg" };
	bool is_mapping = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;

	put_text(out, modes[record->misc & PERF_RECORD_MISC_CPUMODE_MASK]);
	if (is_mapping && record->misc & PERF_RECORD_MISC_MMAP_DATA)
		put_char(out, 'M');
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		put_char(out, 'E');
	if (is_switch(record) && record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		put_text(out, record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S");
}

static void put_fraction(struct buffer *out, uint64_t time, bool nanoseconds)
{
	put_char(out, '.');
	put_decimal(out, time % NS_PER_S / (nanoseconds ? 1 : 1000), nanoseconds ? 9 : 6, '0');
}

static void put_time_of_day(struct buffer *out, uint64_t time, bool nanoseconds)
{
	time_t seconds = (time_t)(time / NS_PER_S);
	struct tm parts = { 0 };
	char text[64];

	localtime_r(&seconds, &parts);
	put_bytes(out, text, strftime(text, sizeof text, "%F %T", &parts));
	put_fraction(out, time, nanoseconds);
	put_char(out, ' ');
}

static void put_heading(struct buffer *out, const struct entry *entry)
{
	const struct script *script = entry->script;

	put_task(out, entry);
	if (entry->fields & FIELD(MISC)) {
		size_t start = out->size;

		put_misc_letters(out, entry->item->record);
		append_padding(out, start, MISC_WIDTH);
	}
	if (entry->fields & FIELD(TOD))
		put_time_of_day(out, entry->item->sample.time + script->wall_offset,
				script->options->nanoseconds);
	if (entry->fields & FIELD(TIME)) {
		put_decimal(out, entry->time / NS_PER_S, 5, ' ');
		put_fraction(out, entry->time, script->options->nanoseconds);
		put_text(out, ": ");
	}
}

static void put_event(struct buffer *out, const struct entry *entry)
{
	const struct layout *layout = entry->layout;

	if (entry->fields & FIELD(PERIOD)) {
		put_decimal(out, entry->item->sample.period, PERIOD_WIDTH, ' ');
		put_char(out, ' ');
	}
	if (entry->fields & FIELD(EVENT))
		put_bytes(out, layout->name.data, layout->name.size);
	if (entry->fields & FIELD(FLAGS))
		put_flags_column(out, entry->item->branch_flags);
	if (layout->format) {
		struct trace_record record = trace_record_of(entry);

		put_trace(out, layout->format, &record);
	}
}

void put_data_address(struct buffer *out, const struct entry *entry)
{
	const struct item *item = entry->item;
	struct labels *labels = &entry->script->labels;

	put_hex(out, item->sample.address, ADDRESS_WIDTH);
	if (!entry->layout->names_address || !item->data)
		return;
	if (entry->fields & FIELD(SYM)) {
		put_char(out, ' ');
		put_frame_symbol(out, labels, item->data, entry->fields & FIELD(SYMOFF));
	}
	put_frame_module(out, labels, item->data, entry->fields, item->sample.pid);
}

/* The column is as wide as its widest entry so far. */
static void put_data_source_column(struct buffer *out, uint64_t source, size_t *width)
{
	size_t start = out->size;

	put_hex(out, source, NUMBER_WIDTH);
	put_char(out, ' ');
	put_data_source(out, source);
	*width = MAX(*width, MIN(out->size - start, MAX_DATA_SOURCE_WIDTH));
	append_padding(out, start, *width);
}

static void put_access(struct buffer *out, const struct entry *entry)
{
	const struct item *item = entry->item;

	if (entry->fields & FIELD(ADDR))
		put_data_address(out, entry);
	if (entry->fields & FIELD(DATA_SRC))
		put_data_source_column(out, item->sample.data_source,
				       &entry->script->data_source_width);
	if (entry->fields & FIELD(WEIGHT))
		put_decimal(out, main_weight(item), NUMBER_WIDTH, ' ');
	if (entry->fields & FIELD(INS_LAT))
		put_decimal(out, weight_of(item).var2_w, NUMBER_WIDTH, ' ');
	if (entry->fields & FIELD(RETIRE_LAT))
		put_decimal(out, weight_of(item).var3_w, NUMBER_WIDTH, ' ');
	if (entry->fields & FIELD(CGROUP)) {
		put_char(out, ' ');
		put_text(out, past_cgroup(&entry->script->past, item->sample.cgroup));
	}
}

static void put_registers(struct buffer *out, const struct entry *entry,
			  struct sonde_registers registers, uint64_t mask)
{
	if (!registers.abi)
		return;
	put_text(out, " ABI:");
	put_decimal(out, registers.abi, 0, ' ');
	put_char(out, ' ');
	for (; mask; mask &= mask - 1) {
		put_aligned(out, first_register(entry, mask), 5);
		put_char(out, ':');
		put_address(out, *registers.values++);
		put_char(out, ' ');
	}
}

/* Of the three fields for branches, only the first that is chosen counts. */
static void put_branch_end(struct buffer *out, const struct entry *entry, size_t index,
			   bool is_target)
{
	const struct item *item = entry->item;
	const struct perf_branch_entry *branch = &item->sample.branches[index];
	const struct frame *frame =
		item->branch_frames ? &item->branch_frames[2 * index + is_target] : NULL;
	struct labels *labels = &entry->script->labels;
	bool by_name = !(entry->fields & FIELD(BRSTACK)) && entry->fields & FIELD(BRSTACKSYM);

	put_text(out, is_target ? "/" : by_name ? "" : " ");
	if (entry->fields & FIELD(BRSTACK) || !frame)
		put_address(out, is_target ? branch->to : branch->from);
	else if (by_name)
		put_frame_symbol(out, labels, frame, true);
	else
		put_address(out, frame->offset);
	if (frame)
		put_frame_module(out, labels, frame, entry->fields, item->sample.pid);
}

static void put_branches(struct buffer *out, const struct entry *entry)
{
	for (size_t i = 0; i < entry->item->sample.branch_count; i++) {
		put_branch_end(out, entry, i, false);
		put_branch_end(out, entry, i, true);
		put_branch_flags(out, &entry->item->sample.branches[i]);
		put_char(out, ' ');
	}
}

static bool is_graphic(char c)
{
	return c >= ' ' && c <= '~';
}

/* Whether the bytes are plain text, and then one or more NULs. */
static bool is_padded_string(const char *bytes, size_t size)
{
	size_t length = strnlen(bytes, size);

	for (size_t i = 0; i < size; i++)
		if (i < length ? !is_graphic(bytes[i]) : bytes[i] != 0)
			return false;
	return length < size;
}

static void put_bpf_output(struct buffer *out, const char *bytes, size_t size)
{
	put_char(out, '\n');
	for (size_t at = 0; at < size; at += BYTES_PER_ROW) {
		size_t count = MIN(size - at, BYTES_PER_ROW), missing = BYTES_PER_ROW - count;

		put_format(out, "%17s %04zx: ", at ? "" : "BPF output:", at);
		put_hex_bytes(out, bytes + at, count, " ");
		put_repeated(out, ' ', 3 * missing + 2);
		for (size_t i = at; i < at + count; i++)
			put_char(out, (char)(is_graphic(bytes[i]) ? bytes[i] : '.'));
		put_repeated(out, ' ', missing);
		put_char(out, '\n');
	}
	if (size && is_padded_string(bytes, size))
		put_format(out, "%17s \"%s\"\n", "BPF string:", bytes);
}

static void put_hardware_state(struct buffer *out, const struct entry *entry)
{
	const struct sonde_sample *sample = &entry->item->sample;
	const struct perf_event_attr *attr = &entry->item->event->attr;

	if (entry->fields & FIELD(IREGS))
		put_registers(out, entry, sample->interrupt_registers, attr->sample_regs_intr);
	if (entry->fields & FIELD(UREGS))
		put_registers(out, entry, sample->user_registers, attr->sample_regs_user);
	if (entry->fields & BRANCH_FIELDS)
		put_branches(out, entry);
}

static void put_pages(struct buffer *out, const struct sonde_sample *sample, field_set fields)
{
	if (fields & FIELD(PHYS_ADDR))
		put_hex(out, sample->physical_address, NUMBER_WIDTH);
	if (fields & FIELD(DATA_PAGE_SIZE)) {
		put_char(out, ' ');
		put_page_size(out, sample->data_page_size);
	}
	if (fields & FIELD(CODE_PAGE_SIZE)) {
		put_char(out, ' ');
		put_page_size(out, sample->code_page_size);
	}
}

static void put_sampled(struct buffer *out, const struct entry *entry)
{
	const struct item *item = entry->item;

	put_access(out, entry);
	if (entry->fields & FIELD(IP)) {
		if (entry->layout->style->is_stacked)
			put_char(out, '\n');
		put_frames(out, entry->layout->style, item, entry->frames, entry->depth);
	}
	put_hardware_state(out, entry);
	if (entry->fields & FIELD(BPF_OUTPUT))
		put_bpf_output(out, item->sample.raw.data, item->sample.raw.size);
}

struct sonde_error *put_sample_entry(const struct entry *entry)
{
	const struct item *item = entry->item;
	struct buffer *out = &entry->script->out;

	put_heading(out, entry);
	put_event(out, entry);
	if (entry->layout->target_style)
		put_branch(out, entry);
	else
		put_sampled(out, entry);
	if (entry->instruction)
		put_instruction(out, entry);
	put_pages(out, &item->sample, entry->fields);
	put_char(out, '\n');
	if (!(entry->fields & FIELD(SRCCODE)))
		return NULL;
	return put_source_code(out, &entry->script->sources, item->leaf.site->scopes,
			       item->sample.tid);
}

void put_record_entry(const struct entry *entry)
{
	put_heading(&entry->script->out, entry);
	put_record_text(&entry->script->out, entry->item->record);
}
