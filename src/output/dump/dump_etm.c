#include "output/dump/dump_etm.h"

#include <inttypes.h>

#include "coresight/etm_packets.h"
#include "output/text.h"

enum {
	MAX_STRETCHES = 1 << 16,
	MAX_PADDING = 7,
};

#define ETM4_NAMES                                                                      \
	"TRCCONFIGR\t\t       ", "TRCTRACEIDR\t\t       ", "TRCIDR0\t\t\t       ",      \
		"TRCIDR1\t\t\t       ", "TRCIDR2\t\t\t       ", "TRCIDR8\t\t\t       ", \
		"TRCAUTHSTATUS\t\t       "

/* The names come with perf's padding, which follows no rule. */
static const struct unit_kind {
	uint8_t magic;	     /* each byte of it */
	uint8_t first_count; /* of parameters, in version 0 */
	const char *names[10];
} kinds[] = {
	{ 0x30,
	  4,
	  { "ETMCR\t\t\t       ", "ETMTRACEIDR\t\t       ", "ETMCCER\t\t\t       ",
	    "ETMIDR\t\t\t       " } },
	{ 0x40, 7, { ETM4_NAMES, "TS_SOURCE\t\t       " } },
	{ 0x50,
	  8,
	  { ETM4_NAMES, "TRCDEVARCH                     ", "TS_SOURCE                      " } },
};

static const struct unit_kind *kind_of(uint64_t magic)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (magic == kinds[i].magic * UINT64_C(0x0101010101010101))
			return &kinds[i];
	return NULL;
}

static void put_parameter(struct buffer *out, const struct unit_kind *kind, size_t index,
			  uint64_t value)
{
	const char *name = index < ARRAY_SIZE(kind->names) ? kind->names[index] : NULL;

	if (!name) /* perf counts the magic, the CPU and the count too */
		put_format(out, "\tUnknown parameter [%zu]\t       %" PRIx64 "\n", index + 3,
			   value);
	else if (starts_with(name, "TS_SOURCE"))
		put_format(out, "\t%s%" PRId64 "\n", name, (int64_t)value);
	else
		put_format(out, "\t%s%" PRIx64 "\n", name, value);
}

/* False if nothing more can be read. */
static bool put_unit(struct buffer *out, struct cursor *words, uint64_t version)
{
	uint64_t magic = take_u64(words), cpu = take_u64(words);
	const struct unit_kind *kind = kind_of(magic);

	if (words->overrun)
		return false;
	if (!kind) {
		put_format(out, "\tMagic number Unknown\t       %" PRIx64 "\n", magic);
		return false;
	}

	uint64_t count = version ? take_u64(words) : kind->first_count;

	put_format(out, "\tMagic number\t\t       %" PRIx64 "\n\tCPU\t\t\t       %" PRId64 "\n",
		   magic, (int64_t)cpu);
	if (version)
		put_format(out, "\tNR_TRC_PARAMS\t\t       %" PRIx64 "\n", count);
	for (size_t i = 0; i < count && cursor_left(words); i++)
		put_parameter(out, kind, i, take_u64(words));
	return true;
}

void put_etm_info(struct buffer *out, struct cursor words)
{
	uint64_t version = take_u64(&words), type_and_count = take_u64(&words);

	put_format(out,
		   "\tHeader version\t\t       %" PRIx64 "\n\tPMU type/num cpus\t       %" PRIx64
		   "\n\tSnapshot\t\t       %" PRIx64 "\n",
		   version, type_and_count, take_u64(&words));
	for (uint32_t left = (uint32_t)type_and_count; left && put_unit(out, &words, version);)
		left--;
}

/* The dump goes on without the packets of units that are damaged, or of another kind. */
static void read_info(struct etm_dump *etm, struct cursor body)
{
	if (take_u32(&body) != TRACE_CORESIGHT)
		return;
	take_u32(&body);
	vec_free(&etm->info.cpus);

	struct sonde_error *error = etm_info_read(&etm->info, body);

	if (error)
		etm->info.cpus.count = 0;
	sonde_error_free(error);
}

static struct sonde_error *add_stretch(struct etm_dump *etm, const struct dumped *dumped)
{
	struct aux_span span = aux_span_of(dumped->record);
	struct announced stretch = { span.start, span.end, dumped->sample.cpu, dumped->sample.tid,
				     !aux_is_framed(span.flags) };

	if (etm->stretches.count == MAX_STRETCHES)
		etm->stretches.count = 0;
	if (span.start == span.end)
		return NULL;
	etm->was_raw = stretch.is_raw;
	TRY_ALLOC(vec_push(&etm->stretches, stretch));
	return NULL;
}

struct sonde_error *etm_dump_follow(struct etm_dump *etm, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);

	if (dumped->record->type == RECORD_AUXTRACE_INFO)
		read_info(etm, body);
	if (!etm->info.cpus.count)
		return NULL;
	if (dumped->record->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
		etm_info_set_hardware_id(&etm->info, dumped->sample.cpu, take_u64(&body));
	return dumped->record->type == PERF_RECORD_AUX ? add_stretch(etm, dumped) : NULL;
}

static struct sonde_error *print_packet(void *context, const char *text, size_t size)
{
	struct buffer *out = context;

	put_char(out, '\t');
	put_bytes(out, text, size);
	put_char(out, '\n');
	return print_if_long(out);
}

/* `rest` lies at `*at` in the buffer. Prints its part of the stretch, and moves both past that. */
static struct sonde_error *print_stretch(const struct etm_dump *etm, struct buffer *out,
					 struct announced stretch, struct cursor *rest,
					 uint64_t *at)
{
	uint64_t start = MAX(stretch.start, *at);

	if (start >= stretch.end || start - *at >= cursor_left(rest))
		return NULL;
	take_bytes(rest, start - *at);

	struct etm_listing listing = {
		.info = &etm->info,
		.cpu = etm_cpu_by_number(&etm->info, stretch.cpu) ?: etm->info.cpus.items,
		.bytes = take_cursor(rest, MIN(stretch.end - start, cursor_left(rest))),
		.first_index = (uint32_t)start,
		.is_framed = !stretch.is_raw,
		.sink = print_packet,
		.context = out,
	};

	*at = start + cursor_left(&listing.bytes);
	put_format(out, "\n. ... CoreSight %s Trace data: size %#zx bytes\n",
		   etm_protocol(&listing.cpu->unit), cursor_left(&listing.bytes));
	return etm_list_packets(&listing);
}

struct sonde_error *print_etm_trace(struct etm_dump *etm, struct buffer *out,
				    const struct dumped *dumped)
{
	struct auxtrace_record record = auxtrace_of(dumped->record);
	struct cursor rest = reader_trace(dumped->replay->reader);
	uint64_t at = record.offset, end = at + cursor_left(&rest);
	size_t kept = 0;

	if (!etm->info.cpus.count || dumped->replay->itrace.is_off)
		return NULL;
	vec_each(stretch, &etm->stretches) {
		bool is_own =
			record.cpu < 0 ? stretch->tid == record.tid : stretch->cpu == record.cpu;

		if (is_own)
			TRY(print_stretch(etm, out, *stretch, &rest, &at));
		if (!is_own || stretch->end > end)
			etm->stretches.items[kept++] = *stretch;
	}
	etm->stretches.count = kept;
	if (cursor_left(&rest) <= MAX_PADDING)
		return NULL;

	/* A recorder may copy trace before it has read the AUX record that tells of it. */
	struct announced untold = { at, end, record.cpu, record.tid, etm->was_raw };

	return print_stretch(etm, out, untold, &rest, &at);
}

void etm_dump_free(struct etm_dump *etm)
{
	vec_free(&etm->info.cpus);
	vec_free(&etm->stretches);
}
