/* CoreSight trace, as any bytes and as whole packets in any order. */
#include "base/buffer.h"
#include "coresight/etm.h"
#include "fuzz.h"

#define SIZED(bytes) bytes, sizeof(bytes) - 1
#define SYNC "\0\0\0\0\0\0\0\0\0\0\0\x80"

enum {
	CODE_SIZE = 64,
	REGISTERS = 8,
};

/* One for each thing that the decoder can do to its queue. */
static const struct packet {
	const char *bytes;
	size_t size;
} packets[] = {
	{ SIZED(SYNC "\1\0") },	       /* sync and trace info */
	{ SIZED(SYNC "\1\4\2") },      /* the same, with two elements pending */
	{ SIZED("\0\3") },	       /* discard */
	{ SIZED("\4") },	       /* trace on */
	{ SIZED("\xf6") },	       /* atom, not taken */
	{ SIZED("\xf7") },	       /* atom, taken */
	{ SIZED("\xfb") },	       /* three atoms */
	{ SIZED("\x82\0\0\0\0\x30") }, /* address and context */
	{ SIZED("\x95\1") },	       /* address */
	{ SIZED("\x90") },	       /* the last address again */
	{ SIZED("\x81\x30") },	       /* context */
	{ SIZED("\xb4\2") },	       /* source address */
	{ SIZED("\6\x19") },	       /* exception */
	{ SIZED("\6\1") },	       /* reset */
	{ SIZED("\6\x31") },	       /* failed transaction */
	{ SIZED("\7") },	       /* return from an exception */
	{ SIZED("\x0a") },	       /* start of a transaction */
	{ SIZED("\x0b") },	       /* its end */
	{ SIZED("\xac\1") },	       /* Q */
	{ SIZED("\xa0\1") },	       /* Q with an address */
	{ SIZED("\2\1") },	       /* timestamp */
	{ SIZED("\x88") },	       /* its marker */
	{ SIZED("\x71") },	       /* event */
	{ SIZED("\x14") },	       /* cycle count, which may commit */
	{ SIZED("\x2d\1") },	       /* commit one */
	{ SIZED("\x2d\2") },	       /* commit two */
	{ SIZED("\x2e\1") },	       /* cancel one */
	{ SIZED("\x2e\2") },	       /* cancel two */
	{ SIZED("\x30") },	       /* mispredict */
	{ SIZED("\x31") },	       /* atom, mispredict */
	{ SIZED("\x34") },	       /* cancel one, mispredict */
	{ SIZED("\x39") },	       /* atom, cancel two, mispredict */
};

/* Half of all pages are mapped. They repeat the same code, and end in a branch. */
static size_t read_code(void *code, uint64_t address, void *bytes, size_t size)
{
	static const uint8_t ret[] = { 0xc0, 0x03, 0x5f, 0xd6 };

	size = address & KiB(4) ? 0 : MIN(size, KiB(4) - address % KiB(4));
	for (size_t i = 0; i < size; i++) {
		size_t at = (address + i) % (CODE_SIZE + sizeof ret);

		((uint8_t *)bytes)[i] = at < CODE_SIZE ? ((uint8_t *)code)[at] : ret[at % 4];
	}
	return size;
}

static struct sonde_error *ignore_branch(void *context, const struct etm_branch *branch)
{
	(void)context, (void)branch;
	return NULL;
}

/* A unit's registers, its code, and its trace. */
void fuzz_etm(struct cursor input)
{
	uint8_t choice = take_choice(&input), code[CODE_SIZE];
	struct etm_job job = { .unit.is_ete = choice & 1, .is_framed = choice & 2 };
	struct etm_unit *unit = &job.unit;
	uint32_t *const registers[REGISTERS] = { &unit->configr,    &unit->trace_id, &unit->idr0,
						 &unit->idr1,	    &unit->idr2,     &unit->idr8,
						 &unit->authstatus, &unit->devarch };

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		*registers[i] = take_u32(&input);
	take_copy(&input, code, sizeof code);
	job.bytes = input.pos;
	job.size = cursor_left(&input);
	job.read_code = read_code;
	job.sink = ignore_branch;
	job.context = code;
	succeeds(etm_decode(&job));
}

/* The same, but each byte of the trace stands for a packet. */
void fuzz_speculation(struct cursor input)
{
	AUTO_BUFFER struct buffer spelled = { 0 };
	uint8_t is_ete = take_choice(&input) & 1, head[REGISTERS * sizeof(uint32_t) + CODE_SIZE];

	take_copy(&input, head, sizeof head);
	put_bytes(&spelled, head, sizeof head);
	while (cursor_left(&input)) {
		const struct packet *packet = &packets[take_u8(&input) % ARRAY_SIZE(packets)];

		put_bytes(&spelled, packet->bytes, packet->size);
	}
	put_char(&spelled, (char)is_ete);
	fuzz_etm(cursor_over(spelled.data, spelled.size));
}
