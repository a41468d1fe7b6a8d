/* The text that is particular to an instruction trace: branches, instructions and gaps. */
#include <inttypes.h>

#include "output/script/script_entry.h"
#include "output/text.h"

enum {
	INDENT_PER_CALL = 4,
};

static void put_module_column(struct buffer *out, const struct entry *entry)
{
	put_char(out, '(');

	size_t start = out->size;

	put_module_name(out, &entry->script->labels, entry->item->leaf.module,
			entry->item->sample.pid);
	append_padding(out, start, entry->script->options->module_width);
	put_text(out, ")\t");
}

/* The function that is entered or left; NULL if the branch does neither. */
static const struct frame *called_frame(const struct item *item)
{
	if (item->branch_flags & (IS_CALL | IS_TRACE_BEGIN))
		return item->data;
	return item->branch_flags & (IS_RETURN | IS_TRACE_END) ? &item->leaf : NULL;
}

static void put_call(struct buffer *out, const struct entry *entry)
{
	const struct frame *frame = called_frame(entry->item);

	if (entry->fields & FIELD(DSO) && !(entry->fields & (FIELD(IP) | FIELD(ADDR))))
		put_module_column(out, entry);

	size_t start = out->size;

	if (frame && frame->address) {
		put_repeated(out, ' ', INDENT_PER_CALL * entry->call_depth);
		if (frame->function->symbol)
			put_frame_symbol(out, &entry->script->labels, frame, false);
		else
			put_hex(out, frame->address, ADDRESS_WIDTH);
	}
	calls_end_column(&entry->script->calls, out, start);
}

static void put_target(struct buffer *out, const struct entry *entry)
{
	const struct frame *target = entry->item->data;

	put_text(out, " =>");
	/* One that lies in no code has no site of its own to keep its text under. */
	if (target && target->offset == target->site->offset) {
		put_frames(out, entry->layout->target_style, entry->item, target, 1);
	} else {
		put_char(out, ' ');
		put_data_address(out, entry);
	}
}

void put_branch(struct buffer *out, const struct entry *entry)
{
	const struct item *item = entry->item;
	struct frame_style *style = entry->layout->style;

	if (entry->fields & FIELD(CALLINDENT))
		put_call(out, entry);
	if (entry->fields & FIELD(IP)) {
		if (style->is_stacked)
			put_char(out, '\n');
		put_frames(out, style->is_stacked ? style : entry->layout->target_style, item,
			   entry->frames, entry->depth);
	}
	if (entry->fields & FIELD(ADDR))
		put_target(out, entry);
	if (entry->fields & FIELD(SRCLINE) && !style->is_stacked)
		put_source_line(out, style, &item->leaf, item->leaf.site->scopes);
}

void put_instruction(struct buffer *out, const struct entry *entry)
{
	const struct spelled *instruction = entry->instruction;

	if (entry->fields & FIELD(INSNLEN)) {
		put_text(out, " ilen: ");
		put_decimal(out, instruction->size, 0, ' ');
	}
	if (entry->fields & FIELD(INSN) && instruction->size) {
		put_text(out, " insn: ");
		put_bytes(out, instruction->hex.data, instruction->hex.size);
	}
	if (entry->fields & FIELD(DISASM) && instruction->assembly.size) {
		put_text(out, "\t\t");
		put_bytes(out, instruction->assembly.data, instruction->assembly.size);
	}
}

void put_gap_text(struct buffer *out, const struct traced *gap)
{
	put_text(out, gap_text(gap->facts.gap));
	if (gap->image) {
		put_text(out, ": ");
		put_printable(out, gap->image->path);
	}
	if (gap->why_missing) {
		put_text(out, ": ");
		put_text(out, gap->why_missing);
	}
}

void put_gap_entry(const struct entry *entry)
{
	/* perf has no codes for CoreSight. These are what it gives the same faults of Intel PT. */
	static const uint8_t codes[GAP_CAUSES] = {
		[GAP_DAMAGED] = 3,   [GAP_NO_CODE] = 5, [GAP_OVERFLOW] = 7,
		[GAP_TRUNCATED] = 8, [GAP_PAUSED] = 8,
	};
	const struct sonde_sample *sample = &entry->item->sample;
	struct buffer *out = &entry->script->out;

	put_text(out, " instruction trace error type 1 time ");
	put_decimal(out, entry->time / NS_PER_S, 0, ' ');
	if (entry->time) {
		put_char(out, '.');
		put_decimal(out, entry->time % NS_PER_S, 9, '0');
	}
	put_format(out, " cpu %d pid %d tid %d ip %#" PRIx64 " code %u: ", sample->cpu, sample->pid,
		   sample->tid, sample->ip, codes[entry->item->traced.facts.gap]);
	put_gap_text(out, &entry->item->traced);
	put_char(out, '\n');
}
