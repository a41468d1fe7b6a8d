/* The layout of IBS registers, and the rules for which of their fields hold. */
#include "precise/ibs.h"

#include "base/cursor.h"
#include "base/sized.h"
#include "precise/access.h"

static bool is_model(struct sonde_ibs_cpu cpu, uint32_t family, uint32_t first, uint32_t last)
{
	return cpu.family == family && cpu.model >= first && cpu.model <= last;
}

/* Errata 1197, 1238, 1293 and 1347. */
static bool has_zen3_errata(struct sonde_ibs_cpu cpu)
{
	return is_model(cpu, 0x19, 0, 0xf);
}

static bool tells_line_state(struct sonde_ibs_cpu cpu)
{
	return !has_zen3_errata(cpu) && !is_model(cpu, 0x19, 0x20, 0x5f);
}

static bool describes_untranslated_fetches(struct sonde_ibs_cpu cpu)
{
	return cpu.family <= 0x1a && !is_model(cpu, 0x1a, 0x50, 0x5f) &&
	       !is_model(cpu, 0x1a, 0x80, 0xaf) && !is_model(cpu, 0x1a, 0xc0, 0xcf);
}

static uint32_t when(bool condition, uint32_t parts)
{
	return condition ? parts : 0;
}

static uint64_t page_size(uint64_t code, bool has_erratum_1347)
{
	static const uint32_t sizes[2][4] = {
		{ KiB(4), MiB(2), MiB(1024) },
		{ KiB(4), KiB(16), MiB(2), MiB(1024) },
	};

	return sizes[has_erratum_1347][code];
}

/* The kernel appends a register only if the CPU has it, and old kernels not even then. */
static bool take_optional(struct cursor *registers, bool is_capable, uint64_t *value)
{
	if (!is_capable || cursor_left(registers) < sizeof *value)
		return false;
	*value = take_u64(registers);
	return true;
}

static void read_fetch_control(struct sonde_ibs_fetch *fetch, struct sonde_ibs_cpu cpu)
{
	uint64_t word = fetch->control;

	fetch->max_count = (uint32_t)bit_field(word, 0, 15) << 4;
	fetch->count = (uint32_t)bit_field(word, 16, 31) << 4;
	fetch->latency = (uint16_t)bit_field(word, 32, 47);
	fetch->is_complete = word & BIT(50);
	fetch->icache_miss = word & BIT(51);
	fetch->page_size = page_size(bit_field(word, 53, 54), has_zen3_errata(cpu));
	fetch->l1_tlb_miss = word & BIT(55);
	fetch->l2_tlb_miss = word & BIT(56);
	fetch->is_randomized = word & BIT(57);
	fetch->l2_miss = word & BIT(58);
	fetch->l3_miss_only = word & BIT(59);
	fetch->op_cache_miss = word & BIT(60);
	fetch->l3_miss = word & BIT(61);
}

static uint32_t valid_fetch_parts(const struct sonde_ibs_fetch *fetch, struct sonde_ibs_cpu cpu,
				  bool is_extended)
{
	bool is_zen4 = fetch->capabilities & SONDE_IBS_CAN_ZEN4;
	bool is_translated = fetch->control & BIT(52);
	uint32_t outcome = SONDE_IBS_FETCH_HAS_LATENCY | SONDE_IBS_FETCH_HAS_TLB |
			   when(!has_zen3_errata(cpu), SONDE_IBS_FETCH_HAS_ICACHE) |
			   when(fetch->is_complete, SONDE_IBS_FETCH_HAS_L2) |
			   when(is_zen4, SONDE_IBS_FETCH_HAS_OP_CACHE_AND_L3) |
			   when(is_extended, SONDE_IBS_FETCH_HAS_REFILL);

	return when(is_zen4, SONDE_IBS_FETCH_HAS_L3_FILTER) |
	       when(is_translated, SONDE_IBS_FETCH_HAS_PHYSICAL) |
	       when(is_translated || describes_untranslated_fetches(cpu), outcome);
}

bool sonde_ibs_fetch_decode(struct sonde_bytes raw, struct sonde_ibs_cpu cpu,
			    struct sonde_ibs_fetch *fetch)
{
	const uint64_t enabled_and_valid = BIT(48) | BIT(49);
	struct cursor registers = cursor_over(raw.data, raw.size);
	struct sonde_ibs_fetch ours = { .capabilities = take_u32(&registers) | cpu.capabilities };
	bool is_extended;

	ours.control = take_u64(&registers);
	ours.address = take_u64(&registers);
	ours.physical_address = take_u64(&registers);
	if (registers.overrun || ~ours.control & enabled_and_valid)
		return false;
	if (has_zen3_errata(cpu) && !ours.address) /* 1197 */
		return false;
	is_extended = take_optional(&registers, ours.capabilities & SONDE_IBS_CAN_FETCH_EXTENDED,
				    &ours.extended_control);
	ours.tlb_refill_latency = (uint16_t)ours.extended_control;
	read_fetch_control(&ours, cpu);
	ours.valid = valid_fetch_parts(&ours, cpu, is_extended);
	sized_export(fetch, &ours, sizeof ours);
	return true;
}

static void read_op_control(struct sonde_ibs_op *op, uint64_t word)
{
	op->max_count = (uint32_t)(bit_field(word, 0, 15) << 4 | bit_field(word, 20, 26) << 20);
	op->l3_miss_only = word & BIT(16);
	op->counts_ops = word & BIT(19);
	op->count = (uint32_t)bit_field(word, 32, 58);
	op->latency_threshold = (uint16_t)((bit_field(word, 59, 62) + 1) * IBS_LATENCY_STEP);
	op->filters_latency = word & BIT(63);
}

static void read_op_data(struct sonde_ibs_op *op, uint64_t word)
{
	op->completion_to_retire = (uint16_t)bit_field(word, 0, 15);
	op->tag_to_retire = (uint16_t)bit_field(word, 16, 31);
	op->is_return = word & BIT(34);
	op->is_taken = word & BIT(35);
	op->is_mispredicted = word & BIT(36);
	op->is_branch = word & BIT(37);
	op->is_fused = word & BIT(39);
	op->is_microcode = word & BIT(40);
}

static void read_op_data2(struct sonde_ibs_op *op, uint64_t word)
{
	static const uint8_t sources[2][32] = {
		{ [2] = SONDE_IBS_SOURCE_NODE_CACHE,
		  [3] = SONDE_IBS_SOURCE_DRAM,
		  [4] = SONDE_IBS_SOURCE_FAR_CACHE,
		  [7] = SONDE_IBS_SOURCE_IO },
		{ [1] = SONDE_IBS_SOURCE_CCX_CACHE,
		  [2] = SONDE_IBS_SOURCE_NEAR_CACHE,
		  [3] = SONDE_IBS_SOURCE_DRAM,
		  [5] = SONDE_IBS_SOURCE_FAR_CACHE,
		  [6] = SONDE_IBS_SOURCE_SLOW_DIMM,
		  [7] = SONDE_IBS_SOURCE_IO,
		  [8] = SONDE_IBS_SOURCE_EXTENSION,
		  [12] = SONDE_IBS_SOURCE_PEER_AGENT },
	};
	bool is_zen4 = op->capabilities & SONDE_IBS_CAN_ZEN4;

	op->source_code =
		(uint8_t)(bit_field(word, 0, 2) | (is_zen4 ? bit_field(word, 6, 7) << 3 : 0));
	op->source = sources[is_zen4][op->source_code];
	op->is_remote_node = word & BIT(4);
	op->is_line_owned = word & BIT(5);
	op->is_streaming = word & BIT(8);
	op->is_remote_socket = word & BIT(9);
}

static void read_op_data3(struct sonde_ibs_op *op, uint64_t word)
{
	op->is_load = word & BIT(0);
	op->is_store = word & BIT(1);
	op->l1_tlb_miss = word & BIT(2);
	op->l2_tlb_miss = word & BIT(3);
	op->l1_tlb_hit_2m = word & BIT(4);
	op->l1_tlb_hit_1g = word & BIT(5);
	op->page_size = page_size(bit_field(word, 4, 5), false);
	op->l2_tlb_hit_2m = word & BIT(6);
	op->l1_miss = word & BIT(7);
	op->is_misaligned = word & BIT(8);
	op->is_write_combining = word & BIT(13);
	op->is_uncached = word & BIT(14);
	op->is_locked = word & BIT(15);
	op->no_miss_buffer = word & BIT(16);
	op->l2_tlb_hit_1g = word & BIT(19);
	op->l2_miss = word & BIT(20);
	op->is_prefetch = word & BIT(21);
	op->width = (uint16_t)(BIT(bit_field(word, 22, 25)) >> 1);
	op->open_requests = (uint8_t)bit_field(word, 26, 31);
	op->miss_latency = (uint16_t)bit_field(word, 32, 47);
	op->tlb_refill_latency = (uint16_t)bit_field(word, 48, 63);
}

static uint32_t valid_op_parts(const struct sonde_ibs_op *op)
{
	uint32_t can = op->capabilities;

	return when(!(op->data & BIT(38)), SONDE_IBS_OP_HAS_IP) |
	       when(can & SONDE_IBS_CAN_ZEN4, SONDE_IBS_OP_HAS_L3_FILTER) |
	       when(can & SONDE_IBS_CAN_LATENCY_FILTER, SONDE_IBS_OP_HAS_LATENCY_FILTER) |
	       when(can & SONDE_IBS_CAN_FUSED_BRANCH, SONDE_IBS_OP_HAS_FUSION) |
	       when(op->is_branch, SONDE_IBS_OP_HAS_BRANCH) |
	       when(op->is_branch && op->branch_target, SONDE_IBS_OP_HAS_BRANCH_TARGET);
}

static uint32_t valid_translation_parts(const struct sonde_ibs_op *op)
{
	bool is_zen4 = op->capabilities & SONDE_IBS_CAN_ZEN4;
	bool codes_size = op->capabilities & SONDE_IBS_CAN_PAGE_SIZE;
	bool has_address = op->data3 & BIT(17), is_translated = ibs_is_translated(op);
	bool has_tlb = codes_size ? is_translated : has_address;

	return when(has_address, SONDE_IBS_OP_HAS_ADDRESS) |
	       when(is_translated && (has_address || !is_zen4), SONDE_IBS_OP_HAS_PHYSICAL) |
	       when(has_tlb, SONDE_IBS_OP_HAS_TLB) |
	       when(has_tlb && !codes_size, SONDE_IBS_OP_HAS_TLB_HITS) |
	       when(has_tlb && codes_size && op->page_size, SONDE_IBS_OP_HAS_PAGE_SIZE) |
	       when(is_translated || !is_zen4, SONDE_IBS_OP_HAS_REFILL);
}

bool ibs_has_erratum_1293(const struct sonde_ibs_op *op, struct sonde_ibs_cpu cpu)
{
	return has_zen3_errata(cpu) && (op->is_prefetch || op->no_miss_buffer);
}

bool ibs_source_has_state(const struct sonde_ibs_op *op)
{
	if (op->source == SONDE_IBS_SOURCE_FAR_CACHE)
		return op->capabilities & SONDE_IBS_CAN_ZEN4;
	return op->source >= SONDE_IBS_SOURCE_NODE_CACHE &&
	       op->source <= SONDE_IBS_SOURCE_NEAR_CACHE;
}

static uint32_t valid_cache_parts(const struct sonde_ibs_op *op, struct sonde_ibs_cpu cpu)
{
	uint32_t source = SONDE_IBS_OP_HAS_SOURCE |
			  when(op->capabilities & SONDE_IBS_CAN_STREAMING_AND_SOCKET,
			       SONDE_IBS_OP_HAS_SOCKET) |
			  when(tells_line_state(cpu) && ibs_source_has_state(op),
			       SONDE_IBS_OP_HAS_LINE_STATE);
	bool is_spoiled = ibs_has_erratum_1293(op, cpu);

	if (op->is_uncached && (is_spoiled || op->source != SONDE_IBS_SOURCE_IO))
		return 0;
	return SONDE_IBS_OP_HAS_L1 | when(!is_spoiled, SONDE_IBS_OP_HAS_L2) |
	       when(op->is_load && !is_spoiled, source) |
	       when(op->is_load && op->l1_miss, SONDE_IBS_OP_HAS_MISS_LATENCY);
}

static uint32_t valid_memory_parts(const struct sonde_ibs_op *op, struct sonde_ibs_cpu cpu)
{
	if (!op->is_load && !op->is_store)
		return 0;
	return SONDE_IBS_OP_HAS_MEMORY | valid_cache_parts(op, cpu) |
	       when(op->capabilities & SONDE_IBS_CAN_STREAMING_AND_SOCKET,
		    SONDE_IBS_OP_HAS_STREAMING);
}

bool sonde_ibs_op_decode(struct sonde_bytes raw, struct sonde_ibs_cpu cpu, struct sonde_ibs_op *op)
{
	const uint64_t enabled_and_valid = BIT(17) | BIT(18);
	struct cursor registers = cursor_over(raw.data, raw.size);
	struct sonde_ibs_op ours = { .capabilities = take_u32(&registers) | cpu.capabilities };

	ours.control = take_u64(&registers);
	ours.ip = take_u64(&registers);
	ours.data = take_u64(&registers);
	ours.data2 = take_u64(&registers);
	ours.data3 = take_u64(&registers);
	ours.address = take_u64(&registers);
	ours.physical_address = take_u64(&registers);
	if (registers.overrun || ~ours.control & enabled_and_valid)
		return false;
	take_optional(&registers, ours.capabilities & SONDE_IBS_CAN_BRANCH_TARGET,
		      &ours.branch_target);
	if (take_optional(&registers, ours.capabilities & SONDE_IBS_CAN_OP_DATA4, &ours.data4))
		ours.valid = SONDE_IBS_OP_HAS_DATA4;
	read_op_control(&ours, ours.control);
	read_op_data(&ours, ours.data);
	read_op_data2(&ours, ours.data2);
	read_op_data3(&ours, ours.data3);
	ours.valid |= valid_op_parts(&ours) | valid_translation_parts(&ours) |
		      valid_memory_parts(&ours, cpu);
	sized_export(op, &ours, sizeof ours);
	return true;
}
