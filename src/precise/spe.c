/* Bytes to packets, and packets to records. */
#include <endian.h>

#include <sonde/spe.h>

#include "base/error.h"

enum {
	PREFIX = SONDE_SPE_DATA_SOURCE + 1, /* the first byte of a header that has two */
	LONGEST_PADDING = 16,
	ADDRESS_BITS = 56,
};

#define TOP_BYTE (UINT64_MAX << ADDRESS_BITS)

struct sonde_spe_decoder {
	const uint8_t *trace;
	size_t size, offset;
	struct sonde_spe_record record;
	bool has_pc, is_given;
	bool is_in_damage; /* no whole record has come since it was last counted */
	uint64_t damage;
};

/* clang-format off */
#define OF_EACH_SIZE(header, kind) \
	[header] = (kind), [(header) | 0x10] = (kind), [(header) | 0x20] = (kind), \
	[(header) | 0x30] = (kind)

static const uint8_t kinds[256] = {
	[0x00] = SONDE_SPE_PADDING,
	[0x01] = SONDE_SPE_END,
	[0x20 ... 0x23] = PREFIX,
	OF_EACH_SIZE(0x42, SONDE_SPE_EVENTS),
	OF_EACH_SIZE(0x43, SONDE_SPE_DATA_SOURCE),
	[0x48 ... 0x4b] = SONDE_SPE_OPERATION,
	[0x64 ... 0x67] = SONDE_SPE_CONTEXT,
	[0x71] = SONDE_SPE_TIMESTAMP,
	[0x98 ... 0x9f] = SONDE_SPE_COUNTER,
	[0xb0 ... 0xb7] = SONDE_SPE_ADDRESS,
};
/* clang-format on */

static inline size_t bad_packet(struct sonde_spe_packet *packet)
{
	*packet = (struct sonde_spe_packet){ SONDE_SPE_BAD };
	return 1;
}

static inline size_t take_padding(const uint8_t *bytes, size_t left, size_t length,
				  struct sonde_spe_packet *packet)
{
	*packet = (struct sonde_spe_packet){ SONDE_SPE_PADDING };
	while (length < MIN(left, LONGEST_PADDING) && !bytes[length])
		length++;
	return length;
}

static inline size_t payload_size(uint8_t header)
{
	return (size_t)1 << (header >> 4 & 3);
}

/* `bytes` starts at the header's last byte. */
static inline size_t take_payload(const uint8_t *bytes, size_t left, size_t size, uint32_t kind,
				  uint32_t index, struct sonde_spe_packet *packet)
{
	uint64_t word = 0;

	if (left <= size)
		return bad_packet(packet);
	if (left > sizeof word)
		memcpy(&word, bytes + 1, sizeof word);
	else
		for (size_t i = 0; i < size; i++)
			word |= htole64((uint64_t)bytes[1 + i] << 8 * i);
	*packet = (struct sonde_spe_packet){
		kind, index, le64toh(word) & (size < 8 ? BIT(8 * size) - 1 : UINT64_MAX)
	};
	return 1 + size;
}

static inline size_t take_extended(const uint8_t *bytes, size_t left, size_t offset,
				   struct sonde_spe_packet *packet)
{
	unsigned high = *bytes & 3, kind = left > 1 ? kinds[bytes[1]] : SONDE_SPE_BAD;
	size_t alignment = (size_t)2 << high;

	if (kind == SONDE_SPE_PADDING && alignment <= left)
		return take_padding(bytes, left, alignment - offset % alignment, packet);
	if (kind != SONDE_SPE_ADDRESS && kind != SONDE_SPE_COUNTER)
		return bad_packet(packet);

	size_t length = take_payload(bytes + 1, left - 1, payload_size(bytes[1]), kind,
				     high << 3 | (bytes[1] & 7), packet);

	return length + (packet->kind != SONDE_SPE_BAD);
}

static inline __attribute__((always_inline)) size_t
take_packet(const uint8_t *trace, size_t size, size_t offset, struct sonde_spe_packet *packet)
{
	const uint8_t *bytes = trace + offset;
	size_t left = size - offset;

	/* With constant kinds and sizes, each case runs straight on into its use. */
	switch (kinds[*bytes]) {
	case SONDE_SPE_PADDING:
		return take_padding(bytes, left, 1, packet);
	case SONDE_SPE_END:
		*packet = (struct sonde_spe_packet){ SONDE_SPE_END };
		return 1;
	case SONDE_SPE_TIMESTAMP:
		return take_payload(bytes, left, 8, SONDE_SPE_TIMESTAMP, 0, packet);
	case SONDE_SPE_ADDRESS:
		return take_payload(bytes, left, 8, SONDE_SPE_ADDRESS, *bytes & 7, packet);
	case SONDE_SPE_COUNTER:
		return take_payload(bytes, left, 2, SONDE_SPE_COUNTER, *bytes & 7, packet);
	case SONDE_SPE_CONTEXT:
		return take_payload(bytes, left, 4, SONDE_SPE_CONTEXT, *bytes & 3, packet);
	case SONDE_SPE_OPERATION:
		return take_payload(bytes, left, 1, SONDE_SPE_OPERATION, *bytes & 3, packet);
	case SONDE_SPE_EVENTS:
		return take_payload(bytes, left, payload_size(*bytes), SONDE_SPE_EVENTS, 0, packet);
	case SONDE_SPE_DATA_SOURCE:
		return take_payload(bytes, left, payload_size(*bytes), SONDE_SPE_DATA_SOURCE, 0,
				    packet);
	case PREFIX:
		return take_extended(bytes, left, offset, packet);
	default:
		return bad_packet(packet);
	}
}

size_t sonde_spe_packet_decode(const void *trace, size_t size, size_t offset,
			       struct sonde_spe_packet *packet)
{
	return offset < size ? take_packet(trace, size, offset, packet) : 0;
}

struct sonde_error *sonde_spe_decoder_new(struct sonde_spe_decoder **decoder)
{
	TRY_ALLOC(*decoder = calloc(1, sizeof **decoder));
	return NULL;
}

void sonde_spe_decoder_free(struct sonde_spe_decoder *decoder)
{
	free(decoder);
}

void sonde_spe_feed(struct sonde_spe_decoder *decoder, const void *trace, size_t size)
{
	decoder->trace = trace;
	decoder->size = size;
	decoder->offset = 0;
}

static void start_record(struct sonde_spe_decoder *decoder)
{
	static const struct sonde_spe_record empty;

	decoder->record = empty; /* which compilers do with a few stores, unlike a memset */
	decoder->has_pc = decoder->is_given = false;
}

static void drop_record(struct sonde_spe_decoder *decoder)
{
	decoder->damage += !decoder->is_in_damage;
	decoder->is_in_damage = true;
	start_record(decoder);
}

static unsigned exception_level(uint64_t payload)
{
	return payload >> 61 & 3;
}

/* The top byte holds a tag or the CPU's state. In the kernel's addresses it is all ones. */
static uint64_t whole_address(uint32_t index, uint64_t payload)
{
	unsigned level = exception_level(payload);
	bool in_kernel = payload & BIT(63) && (level == 1 || level == 2);

	if (index == SONDE_SPE_DATA_VIRTUAL)
		in_kernel = (payload >> 52 & 0xf) == 0xf;
	return in_kernel && index != SONDE_SPE_DATA_PHYSICAL ? payload | TOP_BYTE
							     : payload & ~TOP_BYTE;
}

static void add_address(struct sonde_spe_decoder *decoder, struct sonde_spe_packet packet)
{
	struct sonde_spe_record *record = &decoder->record;

	if (packet.index == SONDE_SPE_PC) {
		if (decoder->has_pc) /* the record before has lost its end */
			drop_record(decoder);
		decoder->has_pc = true;
		record->exception_level = (uint16_t)exception_level(packet.payload);
	}
	if (packet.index < ARRAY_SIZE(record->addresses))
		record->addresses[packet.index] = whole_address(packet.index, packet.payload);
}

/* True if it completes the record. */
static inline bool add_packet(struct sonde_spe_decoder *decoder, struct sonde_spe_packet packet)
{
	struct sonde_spe_record *record = &decoder->record;

	switch (packet.kind) {
	case SONDE_SPE_PADDING:
		return false;
	case SONDE_SPE_ADDRESS:
		add_address(decoder, packet);
		break;
	case SONDE_SPE_COUNTER:
		if (packet.index < ARRAY_SIZE(record->latencies))
			record->latencies[packet.index] = (uint16_t)packet.payload;
		break;
	case SONDE_SPE_CONTEXT:
		record->context = (uint32_t)packet.payload;
		break;
	case SONDE_SPE_OPERATION:
		record->operation = sonde_spe_operation_decode(packet.index, packet.payload);
		break;
	case SONDE_SPE_EVENTS:
		record->events = packet.payload;
		break;
	case SONDE_SPE_DATA_SOURCE:
		record->source = packet.payload;
		break;
	default:
		if (packet.kind == SONDE_SPE_BAD || !decoder->has_pc) {
			drop_record(decoder);
			return false;
		}
		record->timestamp = packet.payload;
		decoder->is_given = true;
	}
	record->packets |= 1U << packet.kind;
	return decoder->is_given;
}

const struct sonde_spe_record *sonde_spe_next(struct sonde_spe_decoder *decoder)
{
	const uint8_t *trace = decoder->trace;
	size_t size = decoder->size, offset = decoder->offset;
	bool is_whole = false;

	if (decoder->is_given)
		start_record(decoder);
	while (!is_whole && offset < size) {
		struct sonde_spe_packet packet;

		offset += take_packet(trace, size, offset, &packet);
		is_whole = add_packet(decoder, packet);
	}
	decoder->offset = offset;
	decoder->is_in_damage &= !is_whole;
	return is_whole ? &decoder->record : NULL;
}

uint64_t sonde_spe_damage(const struct sonde_spe_decoder *decoder)
{
	bool is_midway = decoder->record.packets && !decoder->is_given;

	return decoder->damage + (is_midway && !decoder->is_in_damage);
}
