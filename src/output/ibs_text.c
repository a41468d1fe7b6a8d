/* These show more than is valid: perf leaves a field out only by some of the rules. */
#include "output/ibs_text.h"

#include "output/record_text.h"
#include "output/text.h"
#include "precise/ibs.h"

static void put_register(struct buffer *out, const char *name, uint64_t value)
{
	put_text(out, name);
	put_text(out, ":\t");

	size_t start = out->size;

	put_hex(out, value, 0);
	insert_padding(out, start, 16, '0');
}

static void put_address_line(struct buffer *out, const char *name, uint64_t address)
{
	put_register(out, name, address);
	put_char(out, '\n');
}

static void put_field(struct buffer *out, const char *name, uint64_t value, size_t width)
{
	put_char(out, ' ');
	put_text(out, name);
	put_char(out, ' ');
	put_decimal(out, value, width, ' ');
}

static void put_flag(struct buffer *out, const char *name, bool value)
{
	put_field(out, name, value, 1);
}

static void put_fetch_page_size(struct buffer *out, uint64_t size)
{
	put_text(out, " L1TlbPgSz ");
	if (size)
		put_rough_size(out, size);
	put_text(out, size ? "B" : "RESERVED");
}

static void put_fetch_control(struct buffer *out, const struct sonde_ibs_fetch *fetch)
{
	put_register(out, "ibs_fetch_ctl", fetch->control);
	put_field(out, "MaxCnt", fetch->max_count, 7);
	put_field(out, "Cnt", fetch->count, 7);
	if (fetch->valid & SONDE_IBS_FETCH_HAS_LATENCY)
		put_field(out, "Lat", fetch->latency, 5);
	put_text(out, " En 1 Val 1");
	put_flag(out, "Comp", fetch->is_complete);
	if (fetch->valid & SONDE_IBS_FETCH_HAS_ICACHE)
		put_flag(out, "IcMiss", fetch->icache_miss);
	put_flag(out, "PhyAddrValid", fetch->valid & SONDE_IBS_FETCH_HAS_PHYSICAL);
	if (fetch->valid & SONDE_IBS_FETCH_HAS_PHYSICAL)
		put_fetch_page_size(out, fetch->page_size);
	if (fetch->valid & SONDE_IBS_FETCH_HAS_TLB) {
		put_flag(out, "L1TlbMiss", fetch->l1_tlb_miss);
		put_flag(out, "L2TlbMiss", fetch->l2_tlb_miss);
	}
	put_flag(out, "RandEn", fetch->is_randomized);
	if (fetch->valid & SONDE_IBS_FETCH_HAS_L2)
		put_flag(out, "L2Miss", fetch->l2_miss);
	if (fetch->valid & SONDE_IBS_FETCH_HAS_L3_FILTER)
		put_flag(out, "L3MissOnly", fetch->l3_miss_only);
	if (fetch->valid & SONDE_IBS_FETCH_HAS_OP_CACHE_AND_L3) {
		put_flag(out, "FetchOcMiss", fetch->op_cache_miss);
		put_flag(out, "FetchL3Miss", fetch->l3_miss);
	}
	put_char(out, '\n');
}

static void put_fetch(struct buffer *out, const struct sonde_ibs_fetch *fetch)
{
	put_fetch_control(out, fetch);
	put_address_line(out, "IbsFetchLinAd", fetch->address);
	if (fetch->valid & SONDE_IBS_FETCH_HAS_PHYSICAL)
		put_address_line(out, "IbsFetchPhysAd", fetch->physical_address);
	if (fetch->valid & SONDE_IBS_FETCH_HAS_REFILL) {
		put_register(out, "ic_ibs_ext_ctl", fetch->extended_control);
		put_field(out, "IbsItlbRefillLat", fetch->tlb_refill_latency, 3);
		put_char(out, '\n');
	}
}

static void put_op_control(struct buffer *out, const struct sonde_ibs_op *op)
{
	put_register(out, "ibs_op_ctl", op->control);
	put_field(out, "MaxCnt", op->max_count, 9);
	if (op->valid & SONDE_IBS_OP_HAS_L3_FILTER)
		put_flag(out, "L3MissOnly", op->l3_miss_only);
	put_text(out, " En 1 Val 1 CntCtl ");
	put_text(out, op->counts_ops ? "1=uOps" : "0=cycles");
	put_field(out, "CurCnt", op->count, 9);
	if (op->valid & SONDE_IBS_OP_HAS_LATENCY_FILTER) {
		put_field(out, "LdLatThrsh", op->latency_threshold / IBS_LATENCY_STEP - 1, 2);
		put_flag(out, "LdLatEn", op->filters_latency);
	}
	put_char(out, '\n');
}

static void put_op_data(struct buffer *out, const struct sonde_ibs_op *op)
{
	put_register(out, "ibs_op_data", op->data);
	put_field(out, "CompToRetCtr", op->completion_to_retire, 5);
	put_field(out, "TagToRetCtr", op->tag_to_retire, 5);
	if (op->is_branch) {
		put_flag(out, "OpReturn", op->is_return);
		put_flag(out, "OpBrnTaken", op->is_taken);
		put_flag(out, "OpBrnMisp", op->is_mispredicted);
	}
	put_flag(out, "BrnRet", op->is_branch);
	put_flag(out, " RipInvalid", !(op->valid & SONDE_IBS_OP_HAS_IP));
	put_flag(out, "BrnFuse", op->is_fused);
	put_flag(out, "Microcode", op->is_microcode);
	put_char(out, '\n');
}

static const char *source_name(const struct sonde_ibs_op *op)
{
	static const char *const names[][2] = {
		[SONDE_IBS_SOURCE_UNKNOWN] = { "(reserved)", "(reserved)" },
		[SONDE_IBS_SOURCE_NODE_CACHE] = { "Local node cache" },
		[SONDE_IBS_SOURCE_CCX_CACHE] = { NULL, "Local L3 or other L1/L2 in CCX" },
		[SONDE_IBS_SOURCE_NEAR_CACHE] = { NULL, "Another CCX cache in the same NUMA node" },
		[SONDE_IBS_SOURCE_FAR_CACHE] = { "Remote node cache",
						 "Another CCX cache in a different NUMA node" },
		[SONDE_IBS_SOURCE_DRAM] = { "DRAM", "DRAM" },
		[SONDE_IBS_SOURCE_SLOW_DIMM] = { NULL, "Long-latency DIMM" },
		[SONDE_IBS_SOURCE_IO] = { "Other", "MMIO/Config/PCI/APIC" },
		[SONDE_IBS_SOURCE_EXTENSION] = { NULL, "Extension Memory" },
		[SONDE_IBS_SOURCE_PEER_AGENT] = { NULL,
						  "Coherent Memory of a different processor type" },
	};

	return names[op->source][!!(op->capabilities & SONDE_IBS_CAN_ZEN4)];
}

static void put_op_data2(struct buffer *out, const struct sonde_ibs_op *op)
{
	enum {
		LAST_NAMED_CODE = 12
	};

	put_register(out, "ibs_op_data2", op->data2);
	if (op->capabilities & SONDE_IBS_CAN_STREAMING_AND_SOCKET) {
		put_flag(out, "RmtSocket", op->is_remote_socket);
		put_flag(out, "StrmSt", op->is_streaming);
	}
	if (ibs_source_has_state(op))
		put_text(out,
			 op->is_line_owned ? " CacheHitSt 1=O-State" : " CacheHitSt 0=M-state");
	put_flag(out, "RmtNode", op->is_remote_node);
	if (op->source_code && op->source_code <= LAST_NAMED_CODE) {
		put_field(out, "DataSrc", op->source_code, 1);
		put_char(out, '=');
		put_text(out, source_name(op));
	}
	put_char(out, '\n');
}

static void put_translation(struct buffer *out, const struct sonde_ibs_op *op, bool codes_size)
{
	if (codes_size && !(op->valid & SONDE_IBS_OP_HAS_TLB))
		return;
	put_flag(out, "DcL1TlbMiss", op->l1_tlb_miss);
	put_flag(out, "DcL2TlbMiss", op->l2_tlb_miss);
	if (!codes_size) {
		put_flag(out, "DcL1TlbHit2M", op->l1_tlb_hit_2m);
		put_flag(out, "DcL1TlbHit1G", op->l1_tlb_hit_1g);
		put_flag(out, "DcL2TlbHit2M", op->l2_tlb_hit_2m);
	} else if (op->page_size) {
		put_text(out, " DcPageSize   ");
		put_rough_size(out, op->page_size);
	} else {
		put_text(out, " DcPageSize   ??");
	}
}

static void put_op_data3(struct buffer *out, const struct sonde_ibs_op *op, bool is_spoiled)
{
	bool codes_size = op->capabilities & SONDE_IBS_CAN_PAGE_SIZE;

	put_register(out, "ibs_op_data3", op->data3);
	put_flag(out, "LdOp", op->is_load);
	put_flag(out, "StOp", op->is_store);
	put_translation(out, op, codes_size);
	put_flag(out, "DcMiss", op->l1_miss);
	put_flag(out, "DcMisAcc", op->is_misaligned);
	put_flag(out, "DcWcMemAcc", op->is_write_combining);
	put_flag(out, "DcUcMemAcc", op->is_uncached);
	put_flag(out, "DcLockedOp", op->is_locked);
	put_flag(out, "DcMissNoMabAlloc", op->no_miss_buffer);
	put_flag(out, "DcLinAddrValid", op->valid & SONDE_IBS_OP_HAS_ADDRESS);
	put_flag(out, "DcPhyAddrValid", ibs_is_translated(op));
	if (!codes_size)
		put_flag(out, "DcL2TlbHit1G", op->l2_tlb_hit_1g);
	if (!is_spoiled)
		put_flag(out, "L2Miss", op->l2_miss);
	put_flag(out, "SwPf", op->is_prefetch);
	if (op->width) {
		put_field(out, "OpMemWidth", op->width, 2);
		put_text(out, " bytes");
	}
	if (!is_spoiled)
		put_field(out, "OpDcMissOpenMemReqs", op->open_requests, 2);
	put_field(out, "DcMissLat", op->miss_latency, 5);
	if (op->valid & SONDE_IBS_OP_HAS_REFILL)
		put_field(out, "TlbRefillLat", op->tlb_refill_latency, 5);
	put_char(out, '\n');
}

static void put_op(struct buffer *out, const struct sonde_ibs_op *op, bool is_spoiled)
{
	put_op_control(out, op);
	if (op->valid & SONDE_IBS_OP_HAS_IP)
		put_address_line(out, "IbsOpRip", op->ip);
	put_op_data(out, op);
	if (!is_spoiled)
		put_op_data2(out, op);
	put_op_data3(out, op, is_spoiled);
	if (op->valid & SONDE_IBS_OP_HAS_ADDRESS)
		put_address_line(out, "IbsDCLinAd", op->address);
	if (op->valid & SONDE_IBS_OP_HAS_PHYSICAL)
		put_address_line(out, "IbsDCPhysAd", op->physical_address);
	if (op->valid & SONDE_IBS_OP_HAS_BRANCH_TARGET)
		put_address_line(out, "IbsBrTarget", op->branch_target);
}

void put_ibs_registers(struct buffer *out, const struct recorded_ibs *ibs,
		       const struct perf_event_attr *attr, struct sonde_bytes raw)
{
	struct sonde_ibs_fetch fetch = { sizeof fetch };
	struct sonde_ibs_op op = { sizeof op };

	if (has_fetch_registers(ibs, attr) && sonde_ibs_fetch_decode(raw, ibs->cpu, &fetch))
		put_fetch(out, &fetch);
	else if (has_op_registers(ibs, attr) && sonde_ibs_op_decode(raw, ibs->cpu, &op))
		put_op(out, &op, ibs_has_erratum_1293(&op, ibs->cpu));
}
