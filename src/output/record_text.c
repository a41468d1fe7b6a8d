#include "output/record_text.h"

#include <inttypes.h>
#include <sys/mman.h>

enum {
	NAMESPACES_PER_LINE = 4,
	POKED_BYTES_PER_LINE = 16,
	BPF_NAME_SIZE = 512,
	BPF_KEY_SIZE = 64,
	BPF_VALUE_SIZE = 256,
};

/* Appends what follows the record's name, without the last newline. */
typedef void detail_printer(struct buffer *out, const struct perf_event_header *record,
			    struct cursor *body);

void put_build_id_text(struct buffer *out, const struct build_id *id)
{
	put_hex_bytes(out, id->bytes, id->size, "");
}

void put_text_field(struct buffer *out, struct cursor *cursor, size_t size)
{
	const char *bytes = take_bytes(cursor, size);

	if (bytes)
		put_printable_bytes(out, bytes, strnlen(bytes, size));
}

void ranges_add_bitmap(struct ranges *ranges, struct cursor bitmap)
{
	for (uint64_t base = 0; cursor_left(&bitmap); base += 8)
		for (unsigned bits = take_u8(&bitmap); bits; bits &= bits - 1)
			ranges_add(ranges, base + (unsigned)__builtin_ctz(bits));
}

static void put_mapped_file(struct buffer *out, const struct perf_event_header *record,
			    struct cursor *body)
{
	bool has_build_id = record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	struct file_id id = take_file_id(body, has_build_id);
	uint32_t protection = take_u32(body), flags = take_u32(body);

	if (has_build_id) {
		put_text(out, " <");
		put_build_id_text(out, &id.build_id);
		put_char(out, '>');
	} else {
		put_format(out, " %02x:%02x %" PRIu64 " %" PRIu64, id.major, id.minor, id.inode,
			   id.generation);
	}
	put_format(out, "]: %c%c%c%c ", protection & PROT_READ ? 'r' : '-',
		   protection & PROT_WRITE ? 'w' : '-', protection & PROT_EXEC ? 'x' : '-',
		   flags & MAP_SHARED ? 's' : 'p');
}

static void put_mmap(struct buffer *out, const struct perf_event_header *record,
		     struct cursor *body)
{
	int32_t pid = (int32_t)take_u32(body), tid = (int32_t)take_u32(body);
	uint64_t start = take_u64(body), length = take_u64(body), offset = take_u64(body);

	put_format(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, pid, tid, start, length,
		   offset);
	if (record->type == PERF_RECORD_MMAP2)
		put_mapped_file(out, record, body);
	else
		put_text(out, record->misc & PERF_RECORD_MISC_MMAP_DATA ? "]: r " : "]: x ");
	put_printable(out, take_string(body));
}

static void put_comm(struct buffer *out, const struct perf_event_header *record,
		     struct cursor *body)
{
	int32_t pid = (int32_t)take_u32(body), tid = (int32_t)take_u32(body);

	put_text(out, record->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec: " : ": ");
	put_printable(out, take_string(body));
	put_format(out, ":%d/%d", pid, tid);
}

static void put_switch(struct buffer *out, const struct perf_event_header *record,
		       struct cursor *body)
{
	bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	const char *leaving =
		record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "OUT preempt" : "OUT";
	int32_t pid = (int32_t)take_u32(body), tid = (int32_t)take_u32(body);

	put_format(out, " %-11s", is_out ? leaving : "IN");
	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		put_format(out, "  %s pid/tid: %5d/%-5d", is_out ? "next" : "prev", pid, tid);
}

static void put_task(struct buffer *out, struct cursor *body)
{
	struct task_record task;

	take_copy(body, &task, sizeof task);
	put_format(out, "(%d:%d):(%d:%d)", task.pid, task.tid, task.parent_pid, task.parent_tid);
}

static void put_namespaces(struct buffer *out, struct cursor *body)
{
	static const char *const kinds[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };
	int32_t pid = (int32_t)take_u32(body), tid = (int32_t)take_u32(body);
	uint64_t count = take_u64(body);

	put_format(out, " %d/%d - nr_namespaces: %" PRIu64 "\n\t\t[", pid, tid, count);
	for (size_t i = 0; i < count && cursor_left(body); i++) {
		uint64_t device = take_u64(body), inode = take_u64(body);

		if (i)
			put_text(out, i % NAMESPACES_PER_LINE ? ", " : ", \n\t\t ");
		put_format(out, "%zu/%s: %" PRIu64 "/%#" PRIx64, i,
			   i < ARRAY_SIZE(kinds) ? kinds[i] : "UNKNOWN", device, inode);
	}
	put_char(out, ']');
}

static void put_cgroup(struct buffer *out, struct cursor *body)
{
	put_format(out, " cgroup: %" PRIu64 " ", take_u64(body));
	put_printable(out, take_string(body));
}

static void put_lost(struct buffer *out, struct cursor *body)
{
	take_u64(body); /* the event's id */
	put_format(out, " lost %" PRIu64, take_u64(body));
}

static void put_aux(struct buffer *out, struct cursor *body)
{
	uint64_t offset = take_u64(body), size = take_u64(body), flags = take_u64(body);

	put_format(out, " offset: %#" PRIx64 " size: %#" PRIx64 " flags: %#" PRIx64 " [%s%s%s%s]",
		   offset, size, flags, flags & PERF_AUX_FLAG_TRUNCATED ? "T" : "",
		   flags & PERF_AUX_FLAG_OVERWRITE ? "O" : "",
		   flags & PERF_AUX_FLAG_PARTIAL ? "P" : "",
		   flags & PERF_AUX_FLAG_COLLISION ? "C" : "");
}

static void put_trace_start(struct buffer *out, struct cursor *body)
{
	uint32_t pid = take_u32(body), tid = take_u32(body);

	put_format(out, " pid: %u tid: %u", pid, tid);
}

static void put_hardware_id(struct buffer *out, struct cursor *body)
{
	put_format(out, " hw_id: %#" PRIx64, take_u64(body));
}

static void put_kernel_symbol(struct buffer *out, struct cursor *body)
{
	uint64_t address = take_u64(body);
	uint32_t length = take_u32(body);
	uint16_t type = take_u16(body), flags = take_u16(body);

	put_format(out, " addr %" PRIx64 " len %u type %u flags 0x%x name ", address, length, type,
		   flags);
	put_printable(out, take_string(body));
}

static void put_bpf_event(struct buffer *out, struct cursor *body)
{
	uint16_t type = take_u16(body), flags = take_u16(body);

	put_format(out, " type %u, flags %u, id %u", type, flags, take_u32(body));
}

static void put_bpf_metadata(struct buffer *out, struct cursor *body)
{
	put_text(out, " prog ");
	put_text_field(out, body, BPF_NAME_SIZE);

	uint64_t count = take_u64(body);

	for (size_t i = 0; i < count && cursor_left(body); i++) {
		AUTO_BUFFER struct buffer key = { 0 };

		put_text_field(&key, body, BPF_KEY_SIZE);
		put_format(out, "\n  entry %zu: %20s = ", i, buffer_text(&key));
		put_text_field(out, body, BPF_VALUE_SIZE);
	}
}

static void put_poked_bytes(struct buffer *out, const char *which, struct cursor bytes)
{
	for (size_t i = 0; cursor_left(&bytes); i++) {
		if (i % POKED_BYTES_PER_LINE == 0)
			put_format(out, "\n            %s bytes:", which);
		put_format(out, " %02x", take_u8(&bytes));
	}
}

static void put_text_poke(struct buffer *out, struct cursor *body)
{
	uint64_t address = take_u64(body);
	uint16_t old_size = take_u16(body), new_size = take_u16(body);

	put_format(out, " %" PRIx64 "  old len %u new len %u", address, old_size, new_size);
	put_poked_bytes(out, "Old", take_cursor(body, old_size));
	put_poked_bytes(out, "New", take_cursor(body, new_size));
}

static const struct {
	const char *name;
	void (*put_body)(struct buffer *out, struct cursor *body);
	detail_printer *put_details; /* instead, where the header matters too */
} types[] = {
	[1] = { "MMAP", .put_details = put_mmap },
	{ "LOST", put_lost },
	{ "COMM", .put_details = put_comm },
	{ "EXIT", put_task },
	{ "THROTTLE" },
	{ "UNTHROTTLE" },
	{ "FORK", put_task },
	{ "READ" },
	{ "SAMPLE" },
	{ "MMAP2", .put_details = put_mmap },
	{ "AUX", put_aux },
	{ "ITRACE_START", put_trace_start },
	{ "LOST_SAMPLES" },
	{ "SWITCH", .put_details = put_switch },
	{ "SWITCH_CPU_WIDE", .put_details = put_switch },
	{ "NAMESPACES", put_namespaces },
	{ "KSYMBOL", put_kernel_symbol },
	{ "BPF_EVENT", put_bpf_event },
	{ "CGROUP", put_cgroup },
	{ "TEXT_POKE", put_text_poke },
	{ "AUX_OUTPUT_HW_ID", put_hardware_id },
	{ "CALLCHAIN_DEFERRED" },
	[RECORD_FIRST_USER_TYPE] = { "ATTR" },
	{ "EVENT_TYPE" },
	{ "TRACING_DATA" },
	{ "BUILD_ID" },
	{ "FINISHED_ROUND" },
	{ "ID_INDEX" },
	{ "AUXTRACE_INFO" },
	{ "AUXTRACE" },
	{ "AUXTRACE_ERROR" },
	{ "THREAD_MAP" },
	{ "CPU_MAP" },
	{ "STAT_CONFIG" },
	{ "STAT" },
	{ "STAT_ROUND" },
	{ "EVENT_UPDATE" },
	{ "TIME_CONV" },
	{ "FEATURE" },
	{ "COMPRESSED" },
	{ "FINISHED_INIT" },
	{ "COMPRESSED2" },
	{ "BPF_METADATA", put_bpf_metadata },
	{ "SCHEDSTAT_CPU" },
	{ "SCHEDSTAT_DOMAIN" },
};

const char *record_name(uint32_t type)
{
	return type < ARRAY_SIZE(types) ? types[type].name : NULL;
}

void put_record_text(struct buffer *out, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	const char *name = record_name(record->type);

	put_text(out, "PERF_RECORD_");
	put_text(out, name ?: "UNKNOWN");
	if (name && types[record->type].put_body)
		types[record->type].put_body(out, &body);
	if (name && types[record->type].put_details)
		types[record->type].put_details(out, record, &body);
	put_char(out, '\n');
}
