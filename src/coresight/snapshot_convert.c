/* Writes a snapshot as the perf.data that a recording of its cores would be. */
#include <inttypes.h>
#include <sys/mman.h>

#include "abi/sample.h"
#include "coresight/etm.h"
#include "coresight/snapshot_streams.h"
#include "perfdata/auxtrace.h"
#include "perfdata/writer.h"

#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)
#define AMBIGUOUS_PATH "[ambiguous]"

enum {
	PMU_TYPE = 8,
	METADATA_VERSION = 1, /* the newest that perf 6.1 reads */
	EVENT_ID = 1,
	FIRST_PID = 1000,
	MOST_FRAMED_UNITS = LAST_TRACE_ID - 1,
	/* A snapshot tells of no threads and no clock, so readers are not to look for them. */
	CONFIG_OF_TASKS_AND_TIME =
		ETM_CONTEXT_IDS | ETM_VMIDS | ETM_VMID_IS_THREAD | ETM_TIMESTAMPS,
	MAX_MAPPINGS = 1 << 18,
	PIECE_SIZE = 4096 * FRAME_PAYLOAD,
};

struct conversion {
	struct snapshot *snapshot;
	struct unit_stream *streams;
	struct catalog catalog;
	struct features features;
	struct writer *writer;
	struct buffer out;
	size_t mappings;
	bool has_frames;
};

static const struct perf_event_attr trace_event = {
	.type = PMU_TYPE,
	.size = PERF_ATTR_SIZE_VER5,
	.sample_period = 1,
	.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
	.sample_id_all = 1,
};

static struct sonde_error *flush(struct conversion *conversion)
{
	size_t size = conversion->out.size;

	conversion->out.size = 0;
	TRY(buffer_check(&conversion->out));
	return writer_put_plain(conversion->writer, conversion->out.data, size);
}

static struct sonde_sample trailer_of(const struct snapshot_unit *unit)
{
	int32_t pid = FIRST_PID + (int32_t)unit->cpu;

	return (struct sonde_sample){ EVENT_ID, .pid = pid, .tid = pid, .cpu = (int32_t)unit->cpu };
}

/* Two buffers may use the same IDs, which a perf.data of this version may not. */
static uint8_t trace_id(const struct snapshot *snapshot, const struct snapshot_unit *unit)
{
	return (uint8_t)(1 + (unit - snapshot->units.items) % MOST_FRAMED_UNITS);
}

static uint32_t first_unused_cpu(const struct snapshot *snapshot)
{
	uint32_t cpu = 0;

	vec_each(unit, &snapshot->units)
		cpu = MAX(cpu, unit->cpu + 1);
	return cpu;
}

static void put_unit(struct buffer *out, const struct snapshot_unit *unit, uint32_t cpu,
		     uint64_t config, uint8_t id)
{
	size_t count = unit->is_ete ? SNAPSHOT_REGISTERS : SNAPSHOT_DEVARCH;

	put_u64(out, unit->is_ete ? ETE_MAGIC : ETM4_MAGIC);
	put_u64(out, cpu);
	put_u64(out, count);
	put_u64(out, config);
	put_u64(out, id);
	put_bytes(out, &unit->registers[SNAPSHOT_IDR0], (count - SNAPSHOT_IDR0) * sizeof(uint64_t));
}

static struct sonde_error *put_metadata(struct conversion *conversion)
{
	const struct snapshot *snapshot = conversion->snapshot;
	struct buffer *out = &conversion->out;
	size_t start = record_begin(out, RECORD_AUXTRACE_INFO, 0);

	put_u64(out, TRACE_CORESIGHT);
	put_u64(out, METADATA_VERSION);
	put_u64(out, (uint64_t)PMU_TYPE << 32 | (snapshot->units.count + 1));
	put_u64(out, 0); /* it was not made with -S */
	/* perf 7 takes EL1 for a guest's unless the first unit traces context IDs. This one is
	 * idle. */
	put_unit(out, snapshot->units.items, first_unused_cpu(snapshot), ETM_CONTEXT_IDS,
		 LAST_TRACE_ID);
	vec_each(unit, &snapshot->units)
		put_unit(out, unit, unit->cpu,
			 unit->registers[SNAPSHOT_CONFIGR] & ~(uint64_t)CONFIG_OF_TASKS_AND_TIME,
			 trace_id(snapshot, unit));
	if (out->size - start > RECORD_MAX_SIZE)
		return error_new(E2BIG, "it has too many trace sources");
	record_end(out, start);
	return flush(conversion);
}

static struct sonde_error *put_mapping(struct conversion *conversion,
				       const struct sonde_sample *trailer,
				       const struct snapshot_dump *dump)
{
	struct mmap_record mmap = {
		.pid = trailer->pid,
		.tid = trailer->tid,
		.start = dump->address,
		.length = dump->size,
		.offset = dump->offset,
		.protection = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
		.in_kernel = trailer->pid < 0,
		.path = dump->path,
	};

	if (++conversion->mappings > MAX_MAPPINGS)
		return error_new(E2BIG, "its cores see more than %d dumps in all", MAX_MAPPINGS);
	mmap_encode(&conversion->out, &mmap, &trace_event, trailer);
	return flush(conversion);
}

/* perf maps a module from its first byte, and 6.1 crashes if a process maps the same path. */
static struct sonde_error *put_as_module(struct conversion *conversion, struct snapshot_dump dump)
{
	AUTO_BUFFER struct buffer path = { 0 };

	put_format(&path, "/.%s", dump.path);
	TRY(buffer_check(&path));
	dump.path = buffer_text(&path);
	dump.address -= dump.offset;
	dump.size += dump.offset;
	dump.offset = 0;
	return put_mapping(conversion, &(struct sonde_sample){ EVENT_ID, .pid = -1 }, &dump);
}

static int compare_dumps(const void *left, const void *right)
{
	const struct snapshot_dump *a = left, *b = right;

	return compare_u64(a->address, b->address) ?: compare_u64(a->size, b->size) ?:
	       compare_u64(a->offset, b->offset) ?: strcmp(a->path, b->path);
}

/* The dumps are sorted, and cores tend to list the same ones. */
static bool is_repeat(const struct snapshot *snapshot, const struct snapshot_dump *dump)
{
	return dump > snapshot->dumps.items && !compare_dumps(dump - 1, dump);
}

/*
 * perf looks for the upper half of memory among the kernel's modules alone. And perf 7 takes each
 * context ID that it does not know for the idle task.
 */
static struct sonde_error *put_shared_mappings(struct conversion *conversion)
{
	const struct sonde_sample idle = { EVENT_ID };

	vec_each(dump, &conversion->snapshot->dumps)
		if (!is_repeat(conversion->snapshot, dump))
			TRY(dump->address >= BIT(63) ? put_as_module(conversion, *dump)
						     : put_mapping(conversion, &idle, dump));
	return NULL;
}

static bool conflict(const struct snapshot_dump *a, const struct snapshot_dump *b)
{
	return strcasecmp(a->space, b->space) != 0 &&
	       !(equal(a->path, b->path) && a->address - a->offset == b->address - b->offset);
}

/* A process has one space. Wrong code would give wrong branches, and none gives a gap. */
static struct sonde_error *hide_conflicts(struct conversion *conversion,
					  const struct snapshot_unit *unit)
{
	struct snapshot *snapshot = conversion->snapshot;
	struct sonde_sample trailer = trailer_of(unit);
	const struct snapshot_dump *last = NULL; /* of those so far, the one that ends last */

	vec_each(dump, &snapshot->dumps) {
		uint64_t end = dump->address + dump->size;
		uint64_t last_end = last ? last->address + last->size : 0;

		if (dump->device != unit->core)
			continue;
		if (last && dump->address < last_end && conflict(last, dump)) {
			put_format(&snapshot->remarks,
				   "%s and %s overlap at %#" PRIx64 " in different spaces; the "
				   "trace of that code is not decoded%c",
				   basename(last->path), basename(dump->path), dump->address, '\0');
			TRY(put_mapping(conversion, &trailer,
					&(struct snapshot_dump){ .path = AMBIGUOUS_PATH,
								 .address = dump->address,
								 .size = MIN(end, last_end) -
									 dump->address }));
		}
		last = end > last_end ? dump : last;
	}
	return NULL;
}

/* Memory is shared, so a core sees the dumps of all devices, under its own. */
static struct sonde_error *put_process(struct conversion *conversion,
				       const struct snapshot_unit *unit)
{
	const struct snapshot *snapshot = conversion->snapshot;
	struct sonde_sample trailer = trailer_of(unit);
	char name[COMM_SIZE];

	snprintf(name, sizeof name, "%s", unit->name);
	comm_encode(&conversion->out,
		    &(struct comm_record){ trailer.pid, trailer.tid, .name = name }, &trace_event,
		    &trailer);
	vec_each(dump, &snapshot->dumps)
		if (dump->device != unit->core && !is_repeat(snapshot, dump))
			TRY(put_mapping(conversion, &trailer, dump));
	vec_each(dump, &snapshot->dumps)
		if (dump->device == unit->core)
			TRY(put_mapping(conversion, &trailer, dump));
	TRY(hide_conflicts(conversion, unit));

	size_t start = record_begin(&conversion->out, PERF_RECORD_ITRACE_START, 0);

	put_u32(&conversion->out, (uint32_t)trailer.pid);
	put_u32(&conversion->out, (uint32_t)trailer.tid);
	trailer_encode(&conversion->out, &trace_event, &trailer);
	record_end(&conversion->out, start);
	return flush(conversion);
}

static struct sonde_error *announce_trace(struct conversion *conversion,
					  const struct snapshot_unit *unit, uint64_t offset,
					  uint64_t size)
{
	struct sonde_sample trailer = trailer_of(unit);
	struct buffer *out = &conversion->out;
	size_t start = record_begin(out, PERF_RECORD_AUX, 0);
	struct {
		struct perf_event_header header;
		struct auxtrace_record body;
	} record = { { RECORD_AUXTRACE, .size = sizeof record } };

	put_u64(out, offset);
	put_u64(out, size);
	put_u64(out, conversion->has_frames ? 0 : AUX_FORMAT_RAW);
	trailer_encode(out, &trace_event, &trailer);
	record_end(out, start);
	TRY(flush(conversion));
	memset(&record.body, 0, sizeof record.body);
	record.body.size = align8(size);
	record.body.offset = offset;
	record.body.queue = unit->cpu;
	record.body.tid = trailer.tid;
	record.body.cpu = trailer.cpu;
	return writer_start_trace(conversion->writer, &record.header);
}

static struct sonde_error *copy_trace(struct conversion *conversion, uint8_t id, FILE *file,
				      uint64_t left)
{
	AUTO_FREE uint8_t *piece = malloc(PIECE_SIZE);

	TRY_ALLOC(piece);
	for (size_t size; (size = MIN(left, PIECE_SIZE)); left -= size) {
		if (fread(piece, size, 1, file) != 1)
			return error_errno("cannot read the copy of its trace");
		for (size_t at = 0; conversion->has_frames && at < size; at += FRAME_PAYLOAD)
			put_trace_frame(&conversion->out, id, piece + at,
					MIN(size - at, FRAME_PAYLOAD));
		if (!conversion->has_frames) {
			put_bytes(&conversion->out, piece, size);
			put_repeated(&conversion->out, 0, align8(size) - size);
		}
		TRY(flush(conversion));
	}
	return NULL;
}

static struct sonde_error *put_trace(struct conversion *conversion,
				     const struct snapshot_unit *unit, struct unit_stream *stream)
{
	uint64_t start = 0, offset = 0;

	vec_each(end, &stream->ends) {
		uint64_t size = *end - start;
		uint64_t written =
			conversion->has_frames ? howmany(size, FRAME_PAYLOAD) * FRAME_SIZE : size;

		TRY(announce_trace(conversion, unit, offset, written));
		TRY(copy_trace(conversion, trace_id(conversion->snapshot, unit), stream->file,
			       size));
		offset += align8(written);
		start = *end;
	}
	return NULL;
}

static struct sonde_error *start_file(struct conversion *conversion, int fd)
{
	struct buffer *bodies = conversion->features.bodies;
	uint32_t cpus = first_unused_cpu(conversion->snapshot) + 1;

	put_sized_string(&bodies[FEATURE_ARCH], "aarch64");
	put_sized_string(&bodies[FEATURE_HOSTNAME], "snapshot");
	put_sized_string(&bodies[FEATURE_OSRELEASE], SNAPSHOT_RELEASE);
	put_u32(&bodies[FEATURE_NRCPUS], cpus);
	put_u32(&bodies[FEATURE_NRCPUS], cpus);
	put_u32(&bodies[FEATURE_PMU_MAPPINGS], 1);
	put_u32(&bodies[FEATURE_PMU_MAPPINGS], PMU_TYPE);
	put_sized_string(&bodies[FEATURE_PMU_MAPPINGS], "cs_etm");
	TRY(catalog_add(&conversion->catalog, &trace_event, "cs_etm//"));
	TRY(catalog_add_id(&conversion->catalog, 0, EVENT_ID));
	return writer_new(&(struct writer_options){ fd }, &conversion->catalog,
			  &conversion->features, &conversion->writer);
}

static void conversion_free(struct conversion *conversion)
{
	for (size_t i = 0; conversion->streams && i < conversion->snapshot->units.count; i++)
		unit_stream_free(&conversion->streams[i]);
	free(conversion->streams);
	writer_free(conversion->writer);
	catalog_free(&conversion->catalog);
	features_free(&conversion->features);
	buffer_free(&conversion->out);
}

struct sonde_error *snapshot_convert(struct snapshot *snapshot, int *fd)
{
	const struct snapshot_unit *units = snapshot->units.items;
	size_t count = snapshot->units.count;
	/* perf 6.1 takes all trace without frames for that of the first CPU, and a pipe's for
	 * frames. */
	CLEANUP(conversion_free)
	struct conversion conversion = { snapshot, calloc(count, sizeof *conversion.streams),
					 .has_frames = count <= MOST_FRAMED_UNITS };

	TRY_ALLOC(conversion.streams);
	vec_sort(&snapshot->dumps, compare_dumps);
	TRY(snapshot_split_streams(snapshot, conversion.streams));
	TRY(snapshot_scratch_file(snapshot, fd));
	TRY(start_file(&conversion, *fd));
	TRY(put_metadata(&conversion));
	TRY(put_shared_mappings(&conversion));
	for (size_t i = 0; i < count; i++)
		if (conversion.streams[i].size)
			TRY(put_process(&conversion, &units[i]));
	for (size_t i = 0; i < count; i++)
		TRY(put_trace(&conversion, &units[i], &conversion.streams[i]));
	return writer_finish(conversion.writer);
}
