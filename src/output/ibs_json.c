#include "output/ibs_json.h"

/* A field has the name of its member, and is there if the sample has the part that it needs. */
#define FIELD_IF(part, write, of, member) \
	((of)->valid & (part) ? write(json, #member, (of)->member) : (void)0)
#define FIELD(write, of, member) write(json, #member, (of)->member)

#define FETCH_FIELD(part, write, member) FIELD_IF(SONDE_IBS_FETCH_HAS_##part, write, fetch, member)
#define OP_FIELD(part, write, member) FIELD_IF(SONDE_IBS_OP_HAS_##part, write, op, member)

static void json_size(struct json *json, const char *key, uint64_t size)
{
	if (size)
		json_number(json, key, size);
}

static void json_source(struct json *json, const char *key, enum sonde_ibs_source source)
{
	static const char *const names[] = { NULL,	  "node_cache", "ccx_cache", "near_cache",
					     "far_cache", "dram",	"slow_dimm", "io",
					     "extension", "peer_agent" };

	json_text(json, key, names[source]);
}

static void json_fetch(struct json *json, const struct sonde_ibs_fetch *fetch)
{
	json_open(json, "ibs_fetch", '{');
	FIELD(json_address, fetch, capabilities);
	FIELD(json_address, fetch, control);
	FETCH_FIELD(REFILL, json_address, extended_control);
	FIELD(json_number, fetch, max_count);
	FIELD(json_number, fetch, count);
	FIELD(json_bool, fetch, is_randomized);
	FETCH_FIELD(L3_FILTER, json_bool, l3_miss_only);
	FIELD(json_address, fetch, address);
	FETCH_FIELD(PHYSICAL, json_address, physical_address);
	FETCH_FIELD(PHYSICAL, json_size, page_size);
	FIELD(json_bool, fetch, is_complete);
	FETCH_FIELD(LATENCY, json_number, latency);
	FETCH_FIELD(OP_CACHE_AND_L3, json_bool, op_cache_miss);
	FETCH_FIELD(ICACHE, json_bool, icache_miss);
	FETCH_FIELD(L2, json_bool, l2_miss);
	FETCH_FIELD(OP_CACHE_AND_L3, json_bool, l3_miss);
	FETCH_FIELD(TLB, json_bool, l1_tlb_miss);
	FETCH_FIELD(TLB, json_bool, l2_tlb_miss);
	FETCH_FIELD(REFILL, json_number, tlb_refill_latency);
	json_close(json, '}');
}

static void json_op_setup(struct json *json, const struct sonde_ibs_op *op)
{
	FIELD(json_address, op, capabilities);
	FIELD(json_address, op, control);
	FIELD(json_address, op, data);
	FIELD(json_address, op, data2);
	FIELD(json_address, op, data3);
	OP_FIELD(DATA4, json_address, data4);
	FIELD(json_number, op, max_count);
	FIELD(json_number, op, count);
	FIELD(json_bool, op, counts_ops);
	OP_FIELD(L3_FILTER, json_bool, l3_miss_only);
	OP_FIELD(LATENCY_FILTER, json_bool, filters_latency);
	OP_FIELD(LATENCY_FILTER, json_number, latency_threshold);
}

static void json_op_execution(struct json *json, const struct sonde_ibs_op *op)
{
	OP_FIELD(IP, json_address, ip);
	FIELD(json_number, op, tag_to_retire);
	FIELD(json_number, op, completion_to_retire);
	FIELD(json_bool, op, is_microcode);
	OP_FIELD(FUSION, json_bool, is_fused);
	FIELD(json_bool, op, is_branch);
	OP_FIELD(BRANCH, json_bool, is_return);
	OP_FIELD(BRANCH, json_bool, is_taken);
	OP_FIELD(BRANCH, json_bool, is_mispredicted);
	OP_FIELD(BRANCH_TARGET, json_address, branch_target);
}

static void json_op_memory(struct json *json, const struct sonde_ibs_op *op)
{
	FIELD(json_bool, op, is_load);
	FIELD(json_bool, op, is_store);
	FIELD(json_bool, op, is_prefetch);
	OP_FIELD(MEMORY, json_size, width);
	OP_FIELD(MEMORY, json_bool, is_misaligned);
	OP_FIELD(MEMORY, json_bool, is_write_combining);
	OP_FIELD(MEMORY, json_bool, is_uncached);
	OP_FIELD(MEMORY, json_bool, is_locked);
	OP_FIELD(MEMORY, json_bool, no_miss_buffer);
	OP_FIELD(STREAMING, json_bool, is_streaming);
	OP_FIELD(L1, json_bool, l1_miss);
	OP_FIELD(L2, json_bool, l2_miss);
	OP_FIELD(L2, json_number, open_requests);
	OP_FIELD(MISS_LATENCY, json_number, miss_latency);
	OP_FIELD(SOURCE, json_source, source);
	OP_FIELD(SOURCE, json_number, source_code);
	OP_FIELD(SOURCE, json_bool, is_remote_node);
	OP_FIELD(SOCKET, json_bool, is_remote_socket);
	OP_FIELD(LINE_STATE, json_bool, is_line_owned);
}

static void json_op_translation(struct json *json, const struct sonde_ibs_op *op)
{
	OP_FIELD(ADDRESS, json_address, address);
	OP_FIELD(PHYSICAL, json_address, physical_address);
	OP_FIELD(PAGE_SIZE, json_size, page_size);
	OP_FIELD(TLB, json_bool, l1_tlb_miss);
	OP_FIELD(TLB, json_bool, l2_tlb_miss);
	OP_FIELD(TLB_HITS, json_bool, l1_tlb_hit_2m);
	OP_FIELD(TLB_HITS, json_bool, l1_tlb_hit_1g);
	OP_FIELD(TLB_HITS, json_bool, l2_tlb_hit_2m);
	OP_FIELD(TLB_HITS, json_bool, l2_tlb_hit_1g);
	OP_FIELD(REFILL, json_number, tlb_refill_latency);
}

static void json_op(struct json *json, const struct sonde_ibs_op *op)
{
	json_open(json, "ibs_op", '{');
	json_op_setup(json, op);
	json_op_execution(json, op);
	json_op_memory(json, op);
	json_op_translation(json, op);
	json_close(json, '}');
}

void json_ibs_registers(struct json *json, const struct recorded_ibs *ibs,
			const struct perf_event_attr *attr, struct sonde_bytes raw)
{
	struct sonde_ibs_fetch fetch = { sizeof fetch };
	struct sonde_ibs_op op = { sizeof op };

	if (has_fetch_registers(ibs, attr) && sonde_ibs_fetch_decode(raw, ibs->cpu, &fetch))
		json_fetch(json, &fetch);
	else if (has_op_registers(ibs, attr) && sonde_ibs_op_decode(raw, ibs->cpu, &op))
		json_op(json, &op);
}
