/*
 * The dump goes past the pipeline. It needs no stacks or names, it must go on after a record that
 * makes no sense, and its order is perf's: a record without a time is printed as it is read, and
 * the others at the end of a round.
 */
#include "output/dump/dump.h"

#include <inttypes.h>

#include "abi/sample.h"
#include "output/dump/dump_etm.h"
#include "output/dump/header.h"
#include "output/dump/stats.h"
#include "output/ibs_text.h"
#include "output/record_text.h"
#include "output/text.h"

enum {
	BYTES_PER_LINE = 16,
	HEX_COLUMN = sizeof ".  0000:  " - 1,
	TEXT_COLUMN = HEX_COLUMN + 3 * BYTES_PER_LINE + 1,
	LINE_SIZE = TEXT_COLUMN + BYTES_PER_LINE + 1,
};

struct dump {
	struct replay *replay;
	struct machine *machine;
	struct buffer out, source;
	struct stats stats;
	struct order order;
	struct table offsets; /* of the records in `order`, by their address */
	struct etm_dump etm;
	bool is_pipe;

	/* Over the events so far. */
	size_t known_events;
	uint64_t fields;
	bool has_trailers;

	char hex[256][4], text[256]; /* how each byte is spelled */
};

static void spell_bytes(struct dump *dump)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t byte = 0; byte < 256; byte++) {
		memcpy(dump->hex[byte], (char[]){ digits[byte >> 4], digits[byte & 0xf], ' ', ' ' },
		       4);
		dump->text[byte] = (char)(byte >= ' ' && byte <= '~' ? byte : '.');
	}
}

static inline char *fill_line(const struct dump *dump, char *restrict line, const uint8_t *bytes,
			      size_t offset, size_t count)
{
	memset(line, ' ', LINE_SIZE);
	line[0] = '.';
	memcpy(line + 3, dump->hex[offset >> 8], 2);
	memcpy(line + 5, dump->hex[offset & 0xff], 2);
	line[7] = ':';
#pragma GCC unroll 16
	for (size_t i = 0; i < count; i++) {
		memcpy(line + HEX_COLUMN + 3 * i, dump->hex[bytes[offset + i]], 4);
		line[TEXT_COLUMN + i] = dump->text[bytes[offset + i]];
	}
	line[LINE_SIZE - 1] = '\n';
	return line + LINE_SIZE;
}

static void put_raw(struct dump *dump, const uint8_t *bytes, size_t size)
{
	char *line = buffer_room(&dump->out, (size / BYTES_PER_LINE + 1) * LINE_SIZE);
	size_t offset = 0;

	if (!line)
		return;
	for (; offset + BYTES_PER_LINE <= size; offset += BYTES_PER_LINE)
		line = fill_line(dump, line, bytes, offset, BYTES_PER_LINE);
	if (offset < size)
		line = fill_line(dump, line, bytes, offset, size - offset);
	dump->out.size = (size_t)(line - dump->out.data);
}

static void learn_events(struct dump *dump, size_t count)
{
	const struct catalog *catalog = reader_catalog(dump->replay->reader);

	for (; dump->known_events < MIN(count, catalog->events.count); dump->known_events++) {
		dump->fields |= catalog->events.items[dump->known_events].attr.sample_type;
		dump->has_trailers = catalog->events.items[0].attr.sample_id_all;
	}
}

static void put_vendor_registers(struct buffer *out, const struct dumped *dumped)
{
	const struct perf_event_attr *attr = &dumped->event->attr;
	struct recorded_ibs ibs = recorded_ibs_for(reader_features(dumped->replay->reader), attr);

	put_ibs_registers(out, &ibs, attr, dumped->sample.raw);
}

static void put_heading(struct dump *dump, const struct dumped *dumped, uint64_t offset)
{
	const struct perf_event_header *record = dumped->record;
	struct buffer *out = &dump->out;

	put_format(out, "\n%#" PRIx64 "@%s [%#x]: event: %u\n.\n. ... raw event: size %u bytes\n",
		   offset, buffer_text(&dump->source), record->size, record->type, record->size);
	put_raw(dump, (const uint8_t *)record, record->size);
	put_char(out, '\n');
	if (record->type == PERF_RECORD_SAMPLE && dumped->event)
		put_vendor_registers(out, dumped);
	if (record->type != PERF_RECORD_SAMPLE && !dump->has_trailers) {
		put_text(out, "-1 -1 ");
	} else {
		if (dump->fields & PERF_SAMPLE_CPU)
			put_format(out, "%u ", (uint32_t)dumped->sample.cpu);
		if (dump->fields & PERF_SAMPLE_TIME)
			put_format(out, "%" PRIu64 " ", dumped->sample.time);
	}
	put_format(out, "%#" PRIx64 " [%#x]: ", offset, record->size);
}

static const char *module_at(const struct dump *dump, const struct dumped *dumped,
			     const struct thread *thread)
{
	uint16_t mode = dumped->record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const struct map *map = NULL;

	if (mode == PERF_RECORD_MISC_KERNEL)
		map = space_find(dump->machine->kernel_space, dumped->sample.ip);
	else if (mode == PERF_RECORD_MISC_USER)
		map = space_find(thread->process->space, dumped->sample.ip);
	else if (mode == PERF_RECORD_MISC_HYPERVISOR)
		return "[hypervisor]";
	return map && !equal(map->module->path, dump->machine->modules.unmapped->path)
		       ? map->module->path
		       : "<not found>";
}

static struct sonde_error *put_whereabouts(struct dump *dump, const struct dumped *dumped)
{
	struct thread *thread;

	TRY(machine_thread(dump->machine, dumped->sample.pid, dumped->sample.tid, &thread));
	put_text(&dump->out, " ... thread: ");
	put_printable(&dump->out, thread->comm);
	put_format(&dump->out, ":%d\n ...... dso: ", dumped->sample.tid);
	put_printable(&dump->out, module_at(dump, dumped, thread));
	put_char(&dump->out, '\n');
	return NULL;
}

static const struct catalog_event *event_of(const struct dump *dump,
					    const struct perf_event_header *record)
{
	if (record->type >= RECORD_FIRST_USER_TYPE)
		return NULL;
	return catalog_owner(reader_catalog(dump->replay->reader), record);
}

/* A record that is too short is shown all the same, but has no effect. */
static struct sonde_error *follow(struct dump *dump, const struct dumped *dumped)
{
	struct module *mapped;
	struct sonde_error *error =
		machine_update(dump->machine, dumped->record, dumped->sample.time, &mapped);

	if (!error || sonde_error_code(error) != EBADMSG)
		return error;
	sonde_error_free(error);
	return NULL;
}

static void decode(const struct dump *dump, const struct perf_event_header *record,
		   struct dumped *dumped)
{
	*dumped = (struct dumped){ dump->replay, record, event_of(dump, record) };
	if (dumped->event && !sample_decode(&dumped->event->attr, record, &dumped->sample))
		*dumped = (struct dumped){ dump->replay, record };
}

static struct sonde_error *print_record(struct dump *dump, const struct perf_event_header *record,
					uint64_t offset)
{
	struct dumped dumped;
	size_t samples;

	decode(dump, record, &dumped);
	TRY(stats_add(&dump->stats, record, &samples));
	put_heading(dump, &dumped, offset);
	dump_record(&dump->out, &dumped);
	if (record->type == RECORD_AUXTRACE) {
		TRY(print_trace(&dump->out, &dumped));
		TRY(print_etm_trace(&dump->etm, &dump->out, &dumped));
	}
	if (record->type == SHOWN_BPF_METADATA)
		put_text(&dump->out, UNHANDLED);
	if (dumped.event && record->type != PERF_RECORD_SAMPLE)
		TRY(follow(dump, &dumped));
	for (; dumped.event && samples; samples--)
		TRY(put_whereabouts(dump, &dumped));
	return print_if_long(&dump->out);
}

static struct sonde_error *print_released(struct dump *dump)
{
	size_t count;

	TRY(order_released(&dump->order, &count));
	for (size_t i = 0; i < count; i++) {
		const struct perf_event_header *record = dump->order.waiting.items[i].record;

		TRY(print_record(dump, record,
				 table_find(&dump->offsets, (uintptr_t)record)->number));
		table_remove(&dump->offsets, (uintptr_t)record);
	}
	order_drop(&dump->order, count);
	return NULL;
}

static struct sonde_error *add_record(struct dump *dump, const struct perf_event_header *record)
{
	const struct catalog_event *event = event_of(dump, record);
	uint64_t time = event && dump->has_trailers ? record_time(&event->attr, record) : 0;
	/* perf does not count a pipe's header. */
	uint64_t offset =
		reader_record_offset(dump->replay->reader) - (dump->is_pipe ? PIPE_HEADER_SIZE : 0);

	if (record->type != PERF_RECORD_SAMPLE) {
		struct dumped dumped;

		decode(dump, record, &dumped);
		TRY(etm_dump_follow(&dump->etm, &dumped));
	}
	if (time && time != UINT64_MAX) {
		struct table_slot *slot = table_insert(&dump->offsets, (uintptr_t)record);

		TRY_ALLOC(slot);
		slot->number = offset;
		return order_add(&dump->order, record, time);
	}
	if (record->type != RECORD_NOTE)
		TRY(print_record(dump, record, offset));
	if (record->type == RECORD_ATTR)
		learn_events(dump, dump->known_events + 1);
	if (record->type == RECORD_FINISHED_ROUND) {
		order_end_round(&dump->order);
		TRY(print_released(dump));
		reader_recycle(dump->replay->reader);
	}
	return NULL;
}

static void dump_free(struct dump *dump)
{
	buffer_free(&dump->out);
	buffer_free(&dump->source);
	stats_free(&dump->stats);
	etm_dump_free(&dump->etm);
	order_free(&dump->order);
	table_free(&dump->offsets);
}

struct sonde_error *print_dump(struct replay *replay)
{
	CLEANUP(dump_free)
	struct dump dump = {
		.replay = replay,
		.machine = &replay->pipeline->machine,
		.stats = { replay },
		.is_pipe = reader_header(replay->reader)->size == PIPE_HEADER_SIZE,
	};
	const struct perf_event_header *record;

	spell_bytes(&dump);
	put_printable(&dump.source, dump.is_pipe ? "pipe" : replay->path);
	learn_events(&dump, dump.is_pipe ? 0 : SIZE_MAX);
	for (;;) {
		TRY(reader_next(replay->reader, &record));
		if (!record)
			break;
		TRY(add_record(&dump, record));
	}
	order_end(&dump.order);
	TRY(print_released(&dump));
	put_stats(&dump.out, &dump.stats, false);
	return print_buffer(&dump.out);
}
