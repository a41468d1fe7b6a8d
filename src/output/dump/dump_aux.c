/* The records that hold hardware traces. Only the packets of Arm's are shown. */
#include <inttypes.h>

#include "output/dump/dump_etm.h"
#include "output/spe_text.h"
#include "output/text.h"

void dump_aux_info(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);
	uint32_t type = take_u32(&body);

	take_u32(&body);
	put_format(out, " type: %u\n", type);
	if (type == TRACE_CORESIGHT)
		put_etm_info(out, body);
	if (type == TRACE_ARM_SPE) {
		struct spe_info info = spe_info_of(body);

		put_spe_info(out, &info);
	}
}

void dump_aux_data(struct buffer *out, const struct dumped *dumped)
{
	struct auxtrace_record record = auxtrace_of(dumped->record);

	put_format(out,
		   " size: %#" PRIx64 "  offset: %#" PRIx64 "  ref: %#" PRIx64
		   "  idx: %u  tid: %d  cpu: %d\n",
		   record.size, record.offset, record.reference, record.queue, record.tid,
		   record.cpu);
}

struct sonde_error *print_trace(struct buffer *out, const struct dumped *dumped)
{
	const struct reader *reader = dumped->replay->reader;
	const struct description *description = reader_description(reader);
	struct cursor trace = reader_trace(reader);

	if (description->trace_type != TRACE_ARM_SPE || dumped->replay->itrace.is_off)
		return NULL;

	struct spe_cpu cpu = spe_cpu_of(description, auxtrace_of(dumped->record).cpu);

	put_format(out, ".\n. ... ARM SPE data: size %#zx bytes\n", cursor_left(&trace));
	for (size_t offset = 0; offset < cursor_left(&trace);) {
		offset += put_spe_packet(out, trace, offset, cpu.midr);
		TRY(print_if_long(out));
	}
	return NULL;
}
