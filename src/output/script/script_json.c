#include "output/access_json.h"
#include "output/branch_text.h"
#include "output/flags_text.h"
#include "output/ibs_json.h"
#include "output/memory_text.h"
#include "output/record_text.h"
#include "output/script/script_entry.h"
#include "output/text.h"

static struct buffer *new_text(const struct entry *entry)
{
	entry->script->scratch.size = 0;
	return &entry->script->scratch;
}

/* Of what was put since new_text, without the end of its last line. */
static void json_new_text(struct json *json, const char *key, const struct entry *entry)
{
	struct buffer *text = &entry->script->scratch;

	text->size -= text->size && text->data[text->size - 1] == '\n';
	json_text(json, key, label_of_text(&entry->script->labels, buffer_text(text)));
}

static void json_heading(struct json *json, const struct entry *entry)
{
	const struct sonde_sample *sample = &entry->item->sample;
	struct labels *labels = &entry->script->labels;

	if (entry->fields & FIELD(COMM))
		json_text(json, "comm", label_of_text(labels, entry->item->comm));
	if (entry->fields & FIELD(PID))
		json_signed(json, "pid", sample->pid);
	if (entry->fields & FIELD(TID))
		json_signed(json, "tid", sample->tid);
	if (entry->fields & FIELD(CPU))
		json_signed(json, "cpu", sample->cpu);
	if (entry->fields & FIELD(MISC)) {
		put_misc_letters(new_text(entry), entry->item->record);
		json_new_text(json, "misc", entry);
	}
	if (entry->fields & FIELD(TOD))
		json_number(json, "tod", sample->time + entry->script->wall_offset);
	if (entry->fields & FIELD(TIME))
		json_number(json, "time", entry->time);
}

static void json_function(struct json *json, const struct entry *entry,
			  const struct function *function)
{
	json_text(json, "sym",
		  function->symbol ? label_of_function(&entry->script->labels, function).text
				   : NULL);
}

static void json_place(struct json *json, const struct entry *entry, const struct frame *frame,
		       field_set fields)
{
	if (fields & FIELD(SYM))
		json_function(json, entry, frame->function);
	if (fields & FIELD(SYMOFF) && frame->function->symbol && has_symbol_offset(frame))
		json_number(json, "symoff", symbol_offset(frame));
	if (fields & FIELD(DSO))
		json_text(json, "dso", label_of_module(&entry->script->labels, frame->module).text);
	if (fields & FIELD(DSOFF))
		json_address(json, "dsoff", frame->offset);
}

static void json_line(struct json *json, const struct entry *entry, const struct scope *scope)
{
	if (!(entry->fields & FIELD(SRCLINE)) || !scope->file)
		return;
	json_text(json, "file", label_of_text(&entry->script->labels, scope->file));
	json_number(json, "line", scope->line);
}

static void json_frame(struct json *json, const struct entry *entry, const struct frame *frame)
{
	const struct scope *scopes = frame->site->scopes;
	size_t inlines = inlines_shown(entry->layout->style, frame);

	json_open(json, NULL, '{');
	json_address(json, "ip", frame->address);
	json_place(json, entry, frame, entry->fields);
	json_line(json, entry, &scopes[inlines]);
	if (inlines) {
		json_open(json, "inlines", '[');
		for (size_t i = 0; i < inlines; i++) {
			json_open(json, NULL, '{');
			json_function(json, entry, scopes[i].function);
			json_line(json, entry, &scopes[i]);
			json_close(json, '}');
		}
		json_close(json, ']');
	}
	json_close(json, '}');
}

static void json_trace(struct json *json, const struct entry *entry)
{
	struct trace_record record = trace_record_of(entry);

	put_trace(new_text(entry), entry->layout->format, &record);
	json_new_text(json, "trace", entry);
	json_open(json, "fields", '{');
	json_trace_fields(json, entry->layout->format, record.raw, new_text(entry));
	json_close(json, '}');
}

static void json_data(struct json *json, const struct entry *entry)
{
	const struct item *item = entry->item;

	if (entry->fields & FIELD(ADDR))
		json_address(json, "addr", item->sample.address);
	if (entry->layout->names_address && item->data) {
		json_open(json, entry->layout->target_style ? "target" : "data", '{');
		json_place(json, entry, item->data, entry->fields);
		json_close(json, '}');
	}
	if (entry->fields & FIELD(DATA_SRC)) {
		json_address(json, "data_src", item->sample.data_source);
		put_data_source(new_text(entry), item->sample.data_source);
		json_new_text(json, "data_src_text", entry);
	}
	if (entry->fields & FIELD(PHYS_ADDR))
		json_address(json, "phys_addr", item->sample.physical_address);
}

static void json_precise(struct json *json, const struct entry *entry)
{
	const struct sonde_sample *sample = &entry->item->sample;
	const struct perf_event_attr *attr = &entry->item->event->attr;
	const struct reader *reader = replay_current(entry->script->replay)->reader;
	struct recorded_ibs ibs = recorded_ibs_for(reader_features(reader), attr);

	if (has_data_sources(&ibs, attr)) {
		struct sonde_access access = recorded_access(&ibs, attr, sample);

		json_access(json, &access);
	}
	if (attr->sample_type & PERF_SAMPLE_RAW)
		json_ibs_registers(json, &ibs, attr, sample->raw);
}

static void json_numbers(struct json *json, const struct entry *entry)
{
	const struct item *item = entry->item;

	if (entry->fields & FIELD(WEIGHT))
		json_number(json, "weight", main_weight(item));
	if (entry->fields & FIELD(INS_LAT))
		json_number(json, "ins_lat", weight_of(item).var2_w);
	if (entry->fields & FIELD(RETIRE_LAT))
		json_number(json, "retire_lat", weight_of(item).var3_w);
	if (entry->fields & FIELD(DATA_PAGE_SIZE))
		json_number(json, "data_page_size", item->sample.data_page_size);
	if (entry->fields & FIELD(CODE_PAGE_SIZE))
		json_number(json, "code_page_size", item->sample.code_page_size);
}

static void json_registers(struct json *json, const char *key, const struct entry *entry,
			   struct sonde_registers registers, uint64_t mask)
{
	json_open(json, key, '{');
	for (; mask && registers.abi; mask &= mask - 1)
		json_address(json, first_register(entry, mask), *registers.values++);
	json_close(json, '}');
}

static void json_branch_end(struct json *json, const struct entry *entry, size_t index,
			    bool is_target)
{
	const struct item *item = entry->item;
	const struct perf_branch_entry *branch = &item->sample.branches[index];
	field_set fields = entry->fields & (FIELD(DSO) | FIELD(DSOFF));

	fields |= entry->fields & FIELD(BRSTACKSYM) ? FIELD(SYM) | FIELD(SYMOFF) : 0;
	fields |= entry->fields & FIELD(BRSTACKOFF) ? FIELD(DSOFF) : 0;
	json_open(json, is_target ? "to" : "from", '{');
	json_address(json, "ip", is_target ? branch->to : branch->from);
	if (item->branch_frames)
		json_place(json, entry, &item->branch_frames[2 * index + is_target], fields);
	json_close(json, '}');
}

static void json_branches(struct json *json, const struct entry *entry)
{
	json_open(json, "branches", '[');
	for (size_t i = 0; i < entry->item->sample.branch_count; i++) {
		const struct perf_branch_entry *branch = &entry->item->sample.branches[i];

		json_open(json, NULL, '{');
		json_branch_end(json, entry, i, false);
		json_branch_end(json, entry, i, true);
		if (branch->predicted || branch->mispred)
			json_bool(json, "predicted", branch->predicted);
		json_bool(json, "in_transaction", branch->in_tx);
		json_bool(json, "abort", branch->abort);
		json_number(json, "cycles", branch->cycles);
		json_text(json, "type", branch_type_name(branch));
		json_text(json, "speculation", branch_speculation_name(branch));
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void json_hardware_state(struct json *json, const struct entry *entry)
{
	const struct sonde_sample *sample = &entry->item->sample;
	const struct perf_event_attr *attr = &entry->item->event->attr;

	if (entry->fields & FIELD(IREGS))
		json_registers(json, "iregs", entry, sample->interrupt_registers,
			       attr->sample_regs_intr);
	if (entry->fields & FIELD(UREGS))
		json_registers(json, "uregs", entry, sample->user_registers,
			       attr->sample_regs_user);
	if (entry->fields & BRANCH_FIELDS)
		json_branches(json, entry);
}

static struct sonde_error *json_code(struct json *json, const struct entry *entry)
{
	struct script *script = entry->script;
	const char *code;

	json_open(json, "stack", '[');
	for (size_t i = 0; i < entry->depth; i++)
		json_frame(json, entry, &entry->frames[i]);
	json_close(json, ']');
	if (!(entry->fields & FIELD(SRCCODE)))
		return NULL;
	TRY(source_line_of(&script->sources, entry->item->leaf.site->scopes, &code));
	json_text(json, "srccode", code ? label_of_text(&script->labels, code) : NULL);
	return NULL;
}

static void json_flow(struct json *json, const struct entry *entry)
{
	const struct item *item = entry->item;

	if (entry->fields & FIELD(FLAGS)) {
		json_flags(json, item->branch_flags);
		if (item->traced.facts.exception)
			json_text(json, "exception", exception_name(item->traced.facts.exception));
	}
	if (entry->fields & FIELD(CALLINDENT))
		json_number(json, "callindent", entry->call_depth);
}

static void json_instruction(struct json *json, const struct entry *entry)
{
	struct spelled *instruction = entry->instruction;

	if (entry->fields & FIELD(INSNLEN))
		json_number(json, "insnlen", instruction->size);
	if (entry->fields & FIELD(INSN))
		json_text(json, "insn", instruction->size ? buffer_text(&instruction->hex) : NULL);
	if (entry->fields & FIELD(DISASM))
		json_text(json, "disasm",
			  instruction->assembly.size ? buffer_text(&instruction->assembly) : NULL);
}

static struct sonde_error *json_sample(struct json *json, const struct entry *entry)
{
	const struct sonde_sample *sample = &entry->item->sample;
	struct script *script = entry->script;

	if (entry->fields & FIELD(PERIOD))
		json_number(json, "period", sample->period);
	if (entry->fields & FIELD(EVENT))
		json_text(json, "event", label_of_event(&script->labels, entry->item->event).text);
	if (entry->layout->format)
		json_trace(json, entry);
	json_flow(json, entry);
	json_data(json, entry);
	if (entry->instruction)
		json_instruction(json, entry);
	json_numbers(json, entry);
	if (entry->fields & (FIELD(EVENT) | FIELD(DATA_SRC)))
		json_precise(json, entry);
	if (entry->fields & FIELD(CGROUP))
		json_text(json, "cgroup", past_cgroup(&script->past, sample->cgroup));
	json_hardware_state(json, entry);
	if (entry->fields & FIELD(BPF_OUTPUT)) {
		put_hex_bytes(new_text(entry), sample->raw.data, sample->raw.size, "");
		json_new_text(json, "bpf_output", entry);
	}
	return entry->fields & FIELD(IP) ? json_code(json, entry) : NULL;
}

static const char *switch_direction(const struct perf_event_header *record)
{
	if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		return "IN";
	return record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "OUT preempt" : "OUT";
}

static void json_record(struct json *json, const struct entry *entry)
{
	const struct perf_event_header *record = entry->item->record;

	if (is_switch(record)) {
		json_text(json, "switch", switch_direction(record));
		return;
	}
	json_text(json, "record", record_name(record->type));
	put_record_text(new_text(entry), record);
	json_new_text(json, "text", entry);
}

static void json_gap(struct json *json, const struct entry *entry)
{
	const struct traced *gap = &entry->item->traced;

	json_text(json, "gap", gap_name(gap->facts.gap));
	if (entry->item->sample.ip)
		json_address(json, "ip", entry->item->sample.ip);
	if (gap->image)
		json_text(json, "dso", label_of_text(&entry->script->labels, gap->image->path));
	put_gap_text(new_text(entry), gap);
	json_new_text(json, "text", entry);
}

struct sonde_error *json_entry(const struct entry *entry)
{
	struct json json = { &entry->script->out };

	json_open(&json, NULL, '{');
	json_heading(&json, entry);
	if (is_sample(entry->item))
		TRY(json_sample(&json, entry));
	else if (is_gap(entry->item))
		json_gap(&json, entry);
	else
		json_record(&json, entry);
	json_close(&json, '}');
	put_char(json.out, '\n');
	return buffer_check(&entry->script->scratch);
}
