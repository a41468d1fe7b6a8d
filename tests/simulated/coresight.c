/*
 * CoreSight. It stands on the real page faults of user mode, and gives each as a data fault at the
 * true PC, rounded down to an A64 instruction. No branch is traced, as the code may not be Arm's.
 */
#include <glob.h>
#include <stdio.h>

#include "base/file.h"
#include "simulated.h"

enum {
	FRAME_SIZE = 16,
	INSTRUCTION = 4,
	MOST_FILTERS = 8,
	SMALL_FUNCTION = 64,
	AUX_FLAG_RAW = 0x100,
};

enum packet {
	TIMESTAMP = 0x02,
	TRACE_ON = 0x04,
	EXCEPTION = 0x06,
	EXCEPTION_RETURN = 0x07,
	IGNORE = 0x70,
	ADDRESS_WITH_CONTEXT = 0x85,
	ADDRESS = 0x9d,
	TAKEN = 0xf7,
};

enum exception {
	DATA_FAULT = 12,
	IRQ = 14,
};

#define CONTEXT_ID BIT(14)
#define CONTEXT_ID_OF_EL2 BIT(15)
#define TIMESTAMPS (BIT(28) | 0xf0)
#define HAS_SINK BIT(56) /* the minor version of a hardware ID */
#define VECTOR UINT64_C(0xffff800080010c00)

static bool is_ete(const struct sim_event *event)
{
	return pmu_has(event->pmu, "sinks/trbe0");
}

/* As the driver does, it takes any attr, and finds fault only with the AUX area. */
static int init(struct sim_event *event)
{
	event->aux_flags = is_ete(event) ? AUX_FLAG_RAW : 0;
	return 0;
}

/* A TRBE takes the trace of its own CPU only. */
static bool reaches_sink(const struct sim_event *event)
{
	char pattern[PATH_MAX];
	glob_t sinks = { 0 };
	bool reaches = false;

	snprintf(pattern, sizeof pattern, "%s/bus/event_source/devices/cs_etm/sinks/*",
		 getenv("SYSFS_PATH"));
	glob(pattern, 0, NULL, &sinks);
	for (size_t i = 0; i < sinks.gl_pathc; i++) {
		const char *name = basename(sinks.gl_pathv[i]);
		uint32_t wanted = (uint32_t)event->attr.config2;
		char id[32] = "";

		file_read_line(AT_FDCWD, sinks.gl_pathv[i], id, sizeof id);
		reaches |= !wanted || (wanted == strtoul(id, NULL, 16) &&
				       (!starts_with(name, "trbe") || event->cpu < 0 ||
					strtol(name + strlen("trbe"), NULL, 10) == event->cpu));
	}
	globfree(&sinks);
	return reaches;
}

/* The filters are checked, and logged, but let all trace pass. */
static int check_filter(const struct sim_event *event, const char *filter)
{
	AUTO_FREE char *copy = strdup(filter);
	size_t count = 0, ranges = 0;
	char *rest = copy;

	for (char *action; (action = strsep(&rest, " ,\n")); count++) {
		char *place = strsep(&rest, " ,\n") ?: action;
		const char *file = strchr(place, '@');
		uint64_t size = 0;

		if (!starts_with(place, "0x"))
			return EINVAL;
		strtoull(place, &place, 0);
		if (*place == '/')
			size = strtoull(place + 1, NULL, 0);
		if ((equal(action, "filter") && !size) || (!file && event->attr.exclude_kernel))
			return EINVAL;
		if (file && access(file + 1, F_OK))
			return ENOENT;
		if ((file && event->task == -1) || (size && !equal(action, "filter")))
			return EOPNOTSUPP;
		ranges += size != 0;
	}
	return count > MOST_FILTERS || (ranges && ranges < count) ? EOPNOTSUPP : 0;
}

static void put_address(struct buffer *out, enum packet header, uint64_t address)
{
	uint64_t upper = address >> 16;

	put_u8(out, header);
	put_u8(out, address >> 2 & 0x7f);
	put_u8(out, address >> 9 & 0x7f);
	put_bytes(out, &upper, 6);
}

static void put_place(struct buffer *out, uint64_t config, uint64_t address, pid_t tid)
{
	const uint8_t aarch64_and_non_secure = 0x30;
	bool has_vmid = config & CONTEXT_ID_OF_EL2, has_id = config & CONTEXT_ID;

	put_address(out, ADDRESS_WITH_CONTEXT, address);
	put_u8(out, aarch64_and_non_secure | (address == VECTOR) | has_vmid << 6 | has_id << 7);
	for (int i = 0; i < has_vmid + has_id; i++)
		put_u32(out, (uint32_t)tid);
}

static void put_exception(struct buffer *out, enum exception type, uint64_t return_address)
{
	put_u8(out, EXCEPTION);
	put_u8(out, (uint8_t)(type << 1 | 1));
	put_address(out, ADDRESS, return_address);
}

/* A timestamp follows, without which perf drops what comes after. */
static void put_trace_on(struct buffer *out, uint64_t config, const struct tick *tick)
{
	uint64_t count = counter_at(tick->sample.time);

	put_u8(out, TRACE_ON);
	if (!(config & TIMESTAMPS))
		return;
	put_u8(out, TIMESTAMP);
	for (int i = 0; i < 8; i++, count >>= 7)
		put_u8(out, (uint8_t)(count | 0x80));
	put_u8(out, (uint8_t)count);
}

/* One instruction runs, the next faults and is retried, and then an interrupt comes. */
static void put_fault(struct buffer *out, const struct sim_event *event, const struct tick *tick)
{
	static const uint8_t sync_and_info[] = { [11] = 0x80, 0x01, 0x01, 0x00 };
	uint64_t config = event->attr.config, pc = tick->sample.ip / INSTRUCTION * INSTRUCTION;
	uint64_t resumed = pc + (setting("SIMULATED_SKIPPED_LOADS") ? INSTRUCTION : 0);
	uint64_t blamed = pc - (setting("SIMULATED_EARLY_FAULTS") ? INSTRUCTION : 0);

	put_bytes(out, sync_and_info, sizeof sync_and_info);
	put_trace_on(out, config, tick);
	put_place(out, config, blamed - INSTRUCTION, tick->sample.tid);
	put_exception(out, DATA_FAULT, blamed);
	if (event->attr.exclude_kernel) {
		put_trace_on(out, config, tick);
	} else {
		put_place(out, config, VECTOR, tick->sample.tid);
		put_u8(out, TAKEN);
		if (!is_ete(event))
			put_u8(out, EXCEPTION_RETURN);
	}
	put_place(out, config, resumed, tick->sample.tid);
	put_exception(out, IRQ, resumed + INSTRUCTION);
}

/* Each frame starts with the ID. Its last byte has the lowest bits of those at even places. */
static void put_frames(struct buffer *out, uint8_t id, const struct buffer *bytes)
{
	for (size_t at = 0; at < bytes->size;) {
		uint8_t frame[FRAME_SIZE] = { (uint8_t)(id << 1 | 1) };

		for (size_t i = 1; i < FRAME_SIZE - 1; i++) {
			uint8_t byte = at < bytes->size ? (uint8_t)bytes->data[at++] : IGNORE;

			frame[i] = i % 2 ? byte : byte & 0xfe;
			frame[FRAME_SIZE - 1] |= i % 2 ? 0 : (byte & 1) << i / 2;
		}
		put_bytes(out, frame, sizeof frame);
	}
}

static void on_tick(struct sim_event *event, struct tick *tick)
{
	AUTO_BUFFER struct buffer packets = { 0 }, frames = { 0 };
	int cpu = tick->sample.cpu;
	bool tells_ids = pmu_has(event->pmu, "format/cc_threshold"); /* a newer kernel */
	uint64_t id = setting("SIMULATED_OTHER_IDS") ? 1 + cpu % 0x6f : 0x10 + 2 * (cpu % 48);
	uint64_t sink = is_ete(event) ? 1 + (uint64_t)cpu : 1, told = HAS_SINK | sink << 8 | id;

	if (setting("SIMULATED_CODE") &&
	    tick->sample.ip - setting("SIMULATED_CODE") >= SMALL_FUNCTION)
		return;
	if (tells_ids && !cpus_has(&event->identified, cpu))
		output_words(event, PERF_RECORD_AUX_OUTPUT_HW_ID, &told, sizeof told,
			     &tick->sample);
	event->identified.words[cpu / 64] |= BIT(cpu % 64);
	put_fault(&packets, event, tick);
	if (!is_ete(event))
		put_frames(&frames, (uint8_t)id, &packets);
	output_trace(event, tick, is_ete(event) ? &packets : &frames);
}

const struct driver etm_driver = { init,
				   on_tick,
				   .has_aux = true,
				   .ticks_at_faults = true,
				   .takes_aux = reaches_sink,
				   .check_filter = check_filter };
