#include "output/memory_text.h"

#include "output/text.h"
#include "precise/access.h"

/* Names the set bits, joined by "or". False if none has a name. */
static bool put_bits(struct buffer *out, uint64_t bits, const char *const *names, size_t count)
{
	bool has_any = false;

	for (size_t i = 0; i < count; i++) {
		if (!(bits & BIT(i)) || !names[i])
			continue;
		put_text(out, has_any ? " or " : "");
		put_text(out, names[i]);
		has_any = true;
	}
	return has_any;
}

void put_source_operation(struct buffer *out, union perf_mem_data_src source)
{
	static const char *const names[] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC" };

	put_text(out, source.mem_op ? names[__builtin_ctz(source.mem_op)] : "No");
}

static void put_numbered_level(struct buffer *out, union perf_mem_data_src source)
{
	static const char *const hops[8] = { NULL, "core, same node ", "node, same socket ",
					     "socket, same board ", "board " };

	put_text(out, source.mem_remote ? "Remote " : "");
	put_text(out, hops[source.mem_hops] ?: "");
	put_text(out, sonde_level_name(source.mem_lvl_num));
}

/* Newer kernels give the level as a number, and older ones as bits. */
void put_source_level(struct buffer *out, union perf_mem_data_src source)
{
	static const char *const levels[] = {
		[3] = "L1",
		"LFB/MAB",
		"L2",
		"L3",
		"Local RAM",
		"Remote RAM (1 hop)",
		"Remote RAM (2 hops)",
		"Remote Cache (1 hop)",
		"Remote Cache (2 hops)",
		"I/O",
		"Uncached",
	};

	if (has_level_number(source)) {
		put_numbered_level(out, source);
	} else if (!put_bits(out, source.mem_lvl, levels, ARRAY_SIZE(levels))) {
		put_text(out, "N/A");
		return;
	}
	if (source.mem_lvl & PERF_MEM_LVL_HIT)
		put_text(out, " hit");
	else
		put_text(out, source.mem_lvl & PERF_MEM_LVL_MISS ? " miss" : " ");
}

void put_source_snoop(struct buffer *out, union perf_mem_data_src source)
{
	static const char *const names[] = { "N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer" };
	uint64_t bits = source.mem_snoop | (uint64_t)source.mem_snoopx << 5;

	put_bits(out, bits ?: PERF_MEM_SNOOP_NA, names, ARRAY_SIZE(names));
}

void put_source_tlb(struct buffer *out, union perf_mem_data_src source)
{
	static const char *const names[] = { "N/A", [3] = "L1", "L2", "Walker", "Fault" };

	if (!put_bits(out, source.mem_dtlb, names, ARRAY_SIZE(names)))
		put_text(out, "N/A");
	put_text(out, source.mem_dtlb & PERF_MEM_TLB_HIT ? " hit" : "");
	put_text(out, source.mem_dtlb & PERF_MEM_TLB_MISS ? " miss" : "");
}

void put_source_blocker(struct buffer *out, union perf_mem_data_src source)
{
	if (!source.mem_blk || source.mem_blk & PERF_MEM_BLK_NA) {
		put_text(out, " N/A");
		return;
	}
	put_text(out, source.mem_blk & PERF_MEM_BLK_DATA ? " Data" : "");
	put_text(out, source.mem_blk & PERF_MEM_BLK_ADDR ? " Addr" : "");
}

void put_source_lock(struct buffer *out, union perf_mem_data_src source)
{
	static const char *const names[] = { "No", "N/A", "Yes", "N/A" };

	put_text(out, names[source.mem_lock]);
}

void put_data_source(struct buffer *out, uint64_t data_source)
{
	union perf_mem_data_src source = { .val = data_source };

	put_text(out, "|OP ");
	put_source_operation(out, source);
	put_text(out, "|LVL ");
	put_source_level(out, source);
	put_text(out, "|SNP ");
	put_source_snoop(out, source);
	put_text(out, "|TLB ");
	put_source_tlb(out, source);
	put_text(out, "|LCK ");
	put_source_lock(out, source);
	put_text(out, "|BLK ");
	put_source_blocker(out, source);
}

void put_page_size(struct buffer *out, uint64_t size)
{
	const char *unit = "BKMG";

	if (!size) {
		put_text(out, "N/A");
		return;
	}
	for (; size >= 2048 && unit[1]; unit++)
		size /= 1024;
	put_decimal(out, size, 0, ' ');
	put_char(out, *unit);
}
