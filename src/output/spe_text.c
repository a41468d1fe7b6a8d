#include "output/spe_text.h"

#include <inttypes.h>

#include <sonde/spe.h>

#include "output/text.h"

#define OP(name) SONDE_SPE_OP_##name

enum {
	BYTES_PER_LINE = 16,
	N1_LATE_PREFETCH = 1 << 12,
};

struct label {
	const char *text;
	bool is_hex;
};

static void put_words(struct buffer *out, struct cursor words, const char *indent,
		      const struct label *labels)
{
	for (; labels->text && cursor_left(&words); labels++) {
		put_format(out, "%s%-*s:", indent, 21 - (int)strlen(indent), labels->text);
		put_format(out, labels->is_hex ? "0x%" PRIx64 "\n" : "%" PRId64 "\n",
			   take_u64(&words));
	}
}

void put_spe_info(struct buffer *out, const struct spe_info *info)
{
	static const struct label old[] = { { "PMU Type" }, { "Per CPU mmaps" }, { 0 } };
	static const struct label header[] = {
		{ "Header version" }, { "Header size" }, { "PMU type v2" }, { "CPU number" }, { 0 },
	};
	static const struct label cpu[] = {
		{ "Magic", true }, { "CPU #" },	       { "Num of params" },	 { "MIDR", true },
		{ "PMU Type" },	   { "Min Interval" }, { "Event Filter", true }, { 0 },
	};

	put_words(out, info->header, "  ", info->is_old ? old : header);
	for (struct cursor cpus = info->cpus; cursor_left(&cpus);)
		put_words(out, take_spe_cpu(&cpus), "    ", cpu);
}

static void put_events(struct buffer *out, uint64_t events, uint64_t midr)
{
	/* clang-format off */
	static const char *const names[] = {
		"EXCEPTION-GEN", "RETIRED", "L1D-ACCESS", "L1D-REFILL", "TLB-ACCESS", "TLB-REFILL",
		"NOT-TAKEN", "MISPRED", "LLC-ACCESS", "LLC-REFILL", "REMOTE-ACCESS", "ALIGNMENT",
		[16] = "TXN", "SVE-PARTIAL-PRED", "SVE-EMPTY-PRED", "L2D-ACCESS", "L2D-MISS",
		"HITM", "LFB", "SNOOPED", "STREAMING-SVE", "SMCU",
	};
	/* clang-format on */

	put_text(out, "EV");
	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++) {
		if (!names[bit] || !(events & BIT(bit)))
			continue;
		put_char(out, ' ');
		put_text(out, names[bit]);
		events &= ~BIT(bit);
	}
	if (cpu_model(midr) == NEOVERSE_N1 && events & N1_LATE_PREFETCH) {
		put_text(out, " LATE-PREFETCH");
		events &= ~(uint64_t)N1_LATE_PREFETCH;
	}
	for (const char *before = " IMPDEF:"; events; events &= events - 1, before = ",")
		put_format(out, "%s%d", before, __builtin_ctzll(events));
}

static void put_traits(struct buffer *out, uint32_t traits)
{
	static const struct {
		uint32_t trait;
		const char *text;
	} names[] = {
		{ OP(GENERAL), " GP-REG" },
		{ OP(SIMD), " SIMD-FP" },
		{ OP(UNSPECIFIED), " UNSPEC-REG" },
		{ OP(SYSTEM_REGISTER), " NV-SYSREG" },
		{ OP(TAG), " MTE-TAG" },
		{ OP(COPY), " MEMCPY" },
		{ OP(SET), " MEMSET" },
		{ OP(ATOMIC), " AT" },
		{ OP(EXCLUSIVE), " EXCL" },
		{ OP(ORDERED), " AR" },
		{ OP(FLOAT), " FP" },
		{ OP(PREDICATED), " PRED" },
		{ OP(SCATTERED), " SG" },
		{ OP(CONDITIONAL), " COND" },
		{ OP(INDIRECT), " IND" },
		{ OP(GUARDED_STACK), " GCS" },
		{ OP(COMMON), " COMM" },
		{ OP(CALL), " CR-BL" },
		{ OP(RETURN), " CR-RET" },
		{ OP(JUMP), " CR-NON-BL-RET" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (traits & names[i].trait)
			put_text(out, names[i].text);
}

static void put_operation(struct buffer *out, struct sonde_spe_operation operation)
{
	uint32_t traits = operation.traits;

	if (traits & OP(OTHER) && traits & (OP(GENERAL) | OP(SIMD))) {
		put_format(out, "OTHER%s%s %s", traits & OP(SIMD) ? " ASE" : "",
			   traits & OP(FLOAT) ? " FP" : "",
			   traits & OP(CONDITIONAL) ? "COND-SELECT" : "INSN-OTHER");
		return;
	}
	if (!(traits & OP(OTHER)))
		put_text(out, traits & OP(BRANCH) ? "B" : traits & OP(STORE) ? "ST" : "LD");
	else if (!operation.vector_bits)
		put_text(out, "OTHER");
	if (traits & OP(SVE))
		put_format(out, "%s EVLEN %u", traits & OP(OTHER) ? "SVE-OTHER" : " SVE-SME-REG",
			   operation.vector_bits);
	if (traits & OP(SME))
		put_format(out, "SME-OTHER ETS %u", operation.vector_bits);
	put_traits(out, traits);
}

static void put_address_packet(struct buffer *out, uint32_t index, uint64_t payload)
{
	static const char *const names[] = { "PC", "TGT", "VA", "PA", "PBT" };
	unsigned top = (unsigned)(payload >> 56);

	if (index >= ARRAY_SIZE(names)) {
		put_format(out, "ADDR 0x%" PRIx64 " (%u)", payload, index);
		return;
	}
	put_format(out, "%s 0x%" PRIx64, names[index],
		   index == SONDE_SPE_DATA_VIRTUAL ? payload : payload & (BIT(56) - 1));
	if (index == SONDE_SPE_DATA_PHYSICAL)
		put_format(out, " ns=%u ch=%u pat=%x", top >> 7, top >> 6 & 1, top & 0xf);
	else if (index != SONDE_SPE_DATA_VIRTUAL)
		put_format(out, " el%u ns=%u", top >> 5 & 3, top >> 7);
}

static void put_meaning(struct buffer *out, struct sonde_spe_packet packet, uint64_t midr)
{
	static const char *const counters[] = { "TOT", "ISSUE", "XLAT" };

	switch (packet.kind) {
	case SONDE_SPE_PADDING:
		put_text(out, "PAD");
		break;
	case SONDE_SPE_END:
		put_text(out, "END");
		break;
	case SONDE_SPE_TIMESTAMP:
	case SONDE_SPE_DATA_SOURCE:
		put_format(out, "%s %" PRId64,
			   packet.kind == SONDE_SPE_TIMESTAMP ? "TS" : "DATA-SOURCE",
			   (int64_t)packet.payload);
		break;
	case SONDE_SPE_ADDRESS:
		put_address_packet(out, packet.index, packet.payload);
		break;
	case SONDE_SPE_COUNTER:
		put_format(out, "LAT %" PRIu64 " %s", packet.payload,
			   packet.index < ARRAY_SIZE(counters) ? counters[packet.index] : "");
		break;
	case SONDE_SPE_CONTEXT:
		put_format(out, "CONTEXT 0x%" PRIx64 " el%u", packet.payload, packet.index + 1);
		break;
	case SONDE_SPE_OPERATION:
		if (packet.index <= SONDE_SPE_CLASS_BRANCH)
			put_operation(out,
				      sonde_spe_operation_decode(packet.index, packet.payload));
		else
			put_format(out, "OP-TYPE 0x%" PRIx64 " (%u)", packet.payload, packet.index);
		break;
	case SONDE_SPE_EVENTS:
		put_events(out, packet.payload, midr);
		break;
	default:
		put_text(out, "Bad packet!");
	}
}

size_t put_spe_packet(struct buffer *out, struct cursor trace, size_t offset, uint64_t midr)
{
	struct sonde_spe_packet packet;
	size_t length = sonde_spe_packet_decode(trace.pos, cursor_left(&trace), offset, &packet);

	put_format(out, ".  %08zx:  ", offset);
	put_hex_bytes(out, trace.pos + offset, length, " ");
	put_repeated(out, ' ', 3 * (BYTES_PER_LINE - length) + 1);
	put_meaning(out, packet, midr);
	put_char(out, '\n');
	return length;
}
