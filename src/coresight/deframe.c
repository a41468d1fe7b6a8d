#include "coresight/deframe.h"

/* It has the low bit of each even byte that is data, and says of an ID whether it acts late. */
enum {
	FLAGS_AT = FRAME_SIZE - 1,
};

bool frame_is_barrier(const uint8_t *frame)
{
	return memcmp(frame, "\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f",
		      FRAME_SIZE) == 0;
}

size_t frame_unpack(const uint8_t *frame, uint8_t *current, uint8_t wanted, uint8_t *out)
{
	size_t count = 0;

	for (size_t at = 0; at < FRAME_SIZE; at += 2) {
		bool flag = frame[FLAGS_AT] >> at / 2 & 1, is_id = frame[at] & 1;
		uint8_t before = *current;

		if (is_id)
			*current = frame[at] >> 1;
		else if (before == wanted)
			out[count++] = frame[at] | flag;
		if (at + 1 < FLAGS_AT && (flag ? before : *current) == wanted)
			out[count++] = frame[at + 1];
	}
	return count;
}

void frame_note_ids(const uint8_t *frame, bool seen[TRACE_IDS])
{
	for (size_t at = 0; at < FRAME_SIZE; at += 2)
		if (frame[at] & 1)
			seen[frame[at] >> 1] = true;
}
