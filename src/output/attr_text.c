#include "output/attr_text.h"

#include <inttypes.h>

#include "output/record_text.h"
#include "output/text.h"

enum {
	EXTENDED_TYPE_SHIFT = 32, /* in config, for the PMUs of a hybrid CPU */
};

enum notation {
	DECIMAL,
	SIGNED,
	HEX,
	TYPE,
	CONFIG,
	SAMPLE_BITS,
	READ_BITS,
	BRANCH_BITS
};

/* Places are in bits and given as numbers, since the kernel headers at hand may be older. */
#define AT(byte, bytes) (byte) * 8, (bytes)*8
#define FLAG(bit) 40 * 8 + (bit), 1

static const struct field {
	const char *name;
	uint16_t place, width;
	enum notation notation;
	const char *other_name; /* of the same place */
} fields[] = {
	{ "type", AT(0, 4), TYPE },
	{ "size", AT(4, 4) },
	{ "config", AT(8, 8), CONFIG },
	{ "sample_period", AT(16, 8), DECIMAL, "sample_freq" },
	{ "sample_type", AT(24, 8), SAMPLE_BITS },
	{ "read_format", AT(32, 8), READ_BITS },
	{ "disabled", FLAG(0) },
	{ "inherit", FLAG(1) },
	{ "pinned", FLAG(2) },
	{ "exclusive", FLAG(3) },
	{ "exclude_user", FLAG(4) },
	{ "exclude_kernel", FLAG(5) },
	{ "exclude_hv", FLAG(6) },
	{ "exclude_idle", FLAG(7) },
	{ "mmap", FLAG(8) },
	{ "comm", FLAG(9) },
	{ "freq", FLAG(10) },
	{ "inherit_stat", FLAG(11) },
	{ "enable_on_exec", FLAG(12) },
	{ "task", FLAG(13) },
	{ "watermark", FLAG(14) },
	{ "precise_ip", 40 * 8 + 15, 2 },
	{ "mmap_data", FLAG(17) },
	{ "sample_id_all", FLAG(18) },
	{ "exclude_host", FLAG(19) },
	{ "exclude_guest", FLAG(20) },
	{ "exclude_callchain_kernel", FLAG(21) },
	{ "exclude_callchain_user", FLAG(22) },
	{ "mmap2", FLAG(23) },
	{ "comm_exec", FLAG(24) },
	{ "use_clockid", FLAG(25) },
	{ "context_switch", FLAG(26) },
	{ "write_backward", FLAG(27) },
	{ "namespaces", FLAG(28) },
	{ "ksymbol", FLAG(29) },
	{ "bpf_event", FLAG(30) },
	{ "aux_output", FLAG(31) },
	{ "cgroup", FLAG(32) },
	{ "text_poke", FLAG(33) },
	{ "build_id", FLAG(34) },
	{ "inherit_thread", FLAG(35) },
	{ "remove_on_exec", FLAG(36) },
	{ "sigtrap", FLAG(37) },
	{ "defer_callchain", FLAG(38) },
	{ "defer_output", FLAG(39) },
	{ "wakeup_events", AT(48, 4), DECIMAL, "wakeup_watermark" },
	{ "bp_type", AT(52, 4) },
	{ "bp_addr", AT(56, 8), HEX, "config1" },
	{ "bp_len", AT(64, 8), HEX, "config2" },
	{ "config3", AT(128, 8), HEX },
	{ "config4", AT(136, 8), HEX },
	{ "branch_sample_type", AT(72, 8), BRANCH_BITS },
	{ "sample_regs_user", AT(80, 8), HEX },
	{ "sample_stack_user", AT(88, 4) },
	{ "clockid", AT(92, 4), SIGNED },
	{ "sample_regs_intr", AT(96, 8), HEX },
	{ "aux_watermark", AT(104, 4) },
	{ "sample_max_stack", AT(108, 2) },
	{ "aux_sample_size", AT(112, 4) },
	{ "sig_data", AT(120, 8) },
	{ "aux_start_paused", 116 * 8, 1 },
	{ "aux_pause", 116 * 8 + 1, 1 },
	{ "aux_resume", 116 * 8 + 2, 1 },
};

struct bit_name {
	unsigned bit;
	const char *name;
};

/* clang-format off */
static const struct bit_name sample_bits[] = { /* in perf's order */
	{ 0, "IP" }, { 1, "TID" }, { 2, "TIME" }, { 3, "ADDR" }, { 4, "READ" }, { 5, "CALLCHAIN" },
	{ 6, "ID" }, { 7, "CPU" }, { 8, "PERIOD" }, { 9, "STREAM_ID" }, { 10, "RAW" },
	{ 11, "BRANCH_STACK" }, { 12, "REGS_USER" }, { 13, "STACK_USER" }, { 16, "IDENTIFIER" },
	{ 18, "REGS_INTR" }, { 15, "DATA_SRC" }, { 14, "WEIGHT" }, { 19, "PHYS_ADDR" },
	{ 20, "AUX" }, { 21, "CGROUP" }, { 22, "DATA_PAGE_SIZE" }, { 23, "CODE_PAGE_SIZE" },
	{ 24, "WEIGHT_STRUCT" }, { 17, "TRANSACTION" }, { 0 },
};
static const struct bit_name read_bits[] = {
	{ 0, "TOTAL_TIME_ENABLED" }, { 1, "TOTAL_TIME_RUNNING" }, { 2, "ID" }, { 3, "GROUP" },
	{ 4, "LOST" }, { 0 },
};
static const struct bit_name branch_bits[] = {
	{ 0, "USER" }, { 1, "KERNEL" }, { 2, "HV" }, { 3, "ANY" }, { 4, "ANY_CALL" },
	{ 5, "ANY_RETURN" }, { 6, "IND_CALL" }, { 7, "ABORT_TX" }, { 8, "IN_TX" }, { 9, "NO_TX" },
	{ 10, "COND" }, { 11, "CALL_STACK" }, { 12, "IND_JUMP" }, { 13, "CALL" },
	{ 14, "NO_FLAGS" }, { 15, "NO_CYCLES" }, { 16, "TYPE_SAVE" }, { 17, "HW_INDEX" },
	{ 18, "PRIV_SAVE" }, { 19, "COUNTERS" }, { 0 },
};

static const char *const types[] = {
	"HARDWARE", "SOFTWARE", "TRACEPOINT", "HW_CACHE", "RAW", "BREAKPOINT",
};
static const char *const hardware_events[] = {
	"CPU_CYCLES", "INSTRUCTIONS", "CACHE_REFERENCES", "CACHE_MISSES", "BRANCH_INSTRUCTIONS",
	"BRANCH_MISSES", "BUS_CYCLES", "STALLED_CYCLES_FRONTEND", "STALLED_CYCLES_BACKEND",
	"REF_CPU_CYCLES",
};
static const char *const software_events[] = {
	"CPU_CLOCK", "TASK_CLOCK", "PAGE_FAULTS", "CONTEXT_SWITCHES", "CPU_MIGRATIONS",
	"PAGE_FAULTS_MIN", "PAGE_FAULTS_MAJ", "ALIGNMENT_FAULTS", "EMULATION_FAULTS", "DUMMY",
	"BPF_OUTPUT", "CGROUP_SWITCHES",
};
/* clang-format on */
static const char *const caches[] = { "L1D", "L1I", "LL", "DTLB", "ITLB", "BPU", "NODE" };
static const char *const cache_operations[] = { "READ", "WRITE", "PREFETCH" };
static const char *const cache_results[] = { "ACCESS", "MISS" };

struct described_event take_described_event(struct cursor *body, uint32_t attr_size)
{
	struct described_event event = { take_cursor(body, attr_size) };
	uint64_t id_count = take_u32(body);

	event.name = take_sized_string(body);
	event.ids = take_cursor(body, id_count * sizeof(uint64_t));
	return event;
}

static void put_bits(struct buffer *out, uint64_t value, const struct bit_name *names)
{
	const char *separator = "";

	for (; names->name; names++) {
		if (value & BIT(names->bit)) {
			put_format(out, "%s%s", separator, names->name);
			value &= ~BIT(names->bit);
			separator = "|";
		}
	}
	if (value)
		put_format(out, "%s%#" PRIx64, separator, value);
}

static const char *pmu_name(struct cursor mappings, uint64_t type)
{
	for (uint32_t left = take_u32(&mappings); left && !mappings.overrun; left--) {
		uint32_t number = take_u32(&mappings);
		const char *name = take_sized_string(&mappings);

		if (number == type)
			return name;
	}
	return NULL;
}

static void explain_type(struct buffer *out, const struct attr_source *source, uint64_t type)
{
	const char *pmu = pmu_name(source->pmu_mappings, type);

	if (pmu && (type == PERF_TYPE_RAW || type >= ARRAY_SIZE(types)))
		put_printable(out, pmu);
	else if (type < ARRAY_SIZE(types))
		put_format(out, "PERF_TYPE_%s", types[type]);
}

static void explain_hardware(struct buffer *out, const struct attr_source *source, uint32_t type,
			     uint64_t config)
{
	uint32_t event = (uint32_t)config;
	uint32_t cache = event & 0xff, operation = event >> 8 & 0xff, result = event >> 16;
	uint64_t pmu_type = config >> EXTENDED_TYPE_SHIFT;
	const char *pmu = pmu_type ? pmu_name(source->pmu_mappings, pmu_type) : NULL;

	if (type == PERF_TYPE_HARDWARE
		    ? event >= ARRAY_SIZE(hardware_events)
		    : cache >= ARRAY_SIZE(caches) || operation >= ARRAY_SIZE(cache_operations) ||
			      result >= ARRAY_SIZE(cache_results))
		return;
	put_printable(out, pmu ?: "");
	put_text(out, pmu ? "/" : "");
	if (type == PERF_TYPE_HARDWARE)
		put_format(out, "PERF_COUNT_HW_%s", hardware_events[event]);
	else
		put_format(out,
			   "PERF_COUNT_HW_CACHE_RESULT_%s | PERF_COUNT_HW_CACHE_OP_%s | "
			   "PERF_COUNT_HW_CACHE_%s",
			   cache_results[result], cache_operations[operation], caches[cache]);
	put_text(out, pmu ? "/" : "");
}

/* The event's name, without the terms and modifiers that may follow SYSTEM:EVENT. */
static void explain_tracepoint(struct buffer *out, const char *name)
{
	const char *colon = strchr(name, ':');
	struct cursor text = cursor_over(name, strlen(name));

	if (colon)
		put_text_field(out, &text, (size_t)(colon + 1 - name) + strcspn(colon + 1, ":/"));
}

static void explain_config(struct buffer *out, const struct attr_source *source, uint64_t config)
{
	struct cursor bytes = source->bytes;
	uint32_t type = take_u32(&bytes);

	if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)
		explain_hardware(out, source, type, config);
	else if (type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software_events))
		put_format(out, "PERF_COUNT_SW_%s", software_events[config]);
	else if (type == PERF_TYPE_TRACEPOINT && source->name)
		explain_tracepoint(out, source->name);
}

static void put_value(struct buffer *out, const struct attr_source *source, enum notation notation,
		      uint64_t value)
{
	static const struct bit_name *const bit_names[] = {
		[SAMPLE_BITS] = sample_bits, [READ_BITS] = read_bits, [BRANCH_BITS] = branch_bits
	};
	AUTO_BUFFER struct buffer meaning = { 0 };

	if (bit_names[notation])
		put_bits(out, value, bit_names[notation]);
	else if (notation == SIGNED)
		put_format(out, "%d", (int32_t)value);
	else
		put_format(out, notation == HEX || notation == CONFIG ? "%#" PRIx64 : "%" PRIu64,
			   value);
	if (notation == TYPE)
		explain_type(&meaning, source, value);
	if (notation == CONFIG)
		explain_config(&meaning, source, value);
	if (meaning.size)
		put_format(out, " (%s)", buffer_text(&meaning));
}

/* False for a field that is not worth showing. */
static bool read_field(struct cursor attr, const struct field *field, uint64_t *value)
{
	uint64_t word = 0;

	take_array(&attr, field->place / 64, sizeof word);
	take_copy(&attr, &word, MIN(cursor_left(&attr), sizeof word));
	*value = word >> field->place % 64 & UINT64_MAX >> (64 - field->width);
	return *value || field->notation == TYPE || field->notation == CONFIG;
}

void put_attr_text(struct buffer *out, const struct attr_source *source,
		   const struct attr_style *style)
{
	uint64_t value;

	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		if (!read_field(source->bytes, field, &value))
			continue;
		put_text(out, field == fields ? style->before_first : style->before_next);
		if (field->other_name)
			put_format(out, "{ %s, %s }", field->name, field->other_name);
		else
			put_text(out, field->name);
		put_text(out, style->equals);
		put_value(out, source, field->notation, value);
	}
}

void json_attr(struct json *json, const char *key, const struct attr_source *source)
{
	uint64_t value;

	json_open(json, key, '{');
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		AUTO_BUFFER struct buffer text = { 0 };

		if (!read_field(source->bytes, field, &value))
			continue;
		if (field->notation == DECIMAL || field->notation == TYPE) {
			json_number(json, field->name, value);
		} else if (field->notation == SIGNED) {
			json_signed(json, field->name, (int32_t)value);
		} else {
			put_value(&text, source, field->notation == CONFIG ? HEX : field->notation,
				  value);
			json_text(json, field->name, buffer_text(&text));
		}
	}
	json_close(json, '}');
}
