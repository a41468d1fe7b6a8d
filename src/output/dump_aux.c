/* The records that hold hardware traces. Their packets are not decoded. */
#include <inttypes.h>

#include "output/dump_parts.h"

void dump_aux_info(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);

	put_format(out, " type: %u\n", take_u32(&body));
}

void dump_aux_data(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);
	uint64_t size = take_u64(&body), offset = take_u64(&body), reference = take_u64(&body);
	uint32_t index = take_u32(&body), tid = take_u32(&body), cpu = take_u32(&body);

	put_format(out,
		   " size: %#" PRIx64 "  offset: %#" PRIx64 "  ref: %#" PRIx64
		   "  idx: %u  tid: %d  cpu: %d\n",
		   size, offset, reference, index, (int32_t)tid, (int32_t)cpu);
}
