/* The keys of a memory access. */
#include "output/memory_text.h"
#include "output/report/report_kinds.h"
#include "output/text.h"
#include "precise/access.h"

uint64_t latency_of(const struct item *item)
{
	return sample_latency(&item->event->attr, &item->sample);
}

static union perf_sample_weight weights_of(const struct item *item)
{
	bool has_parts = has_weight_parts(&item->event->attr);

	return (union perf_sample_weight){ has_parts ? item->sample.weight : 0 };
}

static uint64_t instruction_latency_of(const struct item *item)
{
	return weights_of(item).var2_w;
}

static uint64_t retire_latency_of(const struct item *item)
{
	return weights_of(item).var3_w;
}

static void put_rank(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	(void)keys;
	put_decimal(out, cell->rank, 0, ' ');
}

/*
 * A key of the data source keeps the members that it shows. The newer ones have the higher bits,
 * but perf sorts by the older; so the word is rotated.
 */
static uint64_t rank_of_source(union perf_mem_data_src source)
{
	return source.val << (64 - PERF_MEM_LVLNUM_SHIFT) | source.val >> PERF_MEM_LVLNUM_SHIFT;
}

static union perf_mem_data_src source_of_rank(uint64_t rank)
{
	return (union perf_mem_data_src){ .val = rank >> (64 - PERF_MEM_LVLNUM_SHIFT) |
						 rank << PERF_MEM_LVLNUM_SHIFT };
}

/* A number that only repeats the older bits must not make a second row with the same text. */
static uint64_t level_of(const struct item *item)
{
	static const uint16_t bits[16] = {
		[PERF_MEM_LVLNUM_L1] = PERF_MEM_LVL_L1,
		[PERF_MEM_LVLNUM_L2] = PERF_MEM_LVL_L2,
		[PERF_MEM_LVLNUM_L3] = PERF_MEM_LVL_L3,
		[PERF_MEM_LVLNUM_LFB] = PERF_MEM_LVL_LFB,
	};
	union perf_mem_data_src all = { .val = item->sample.data_source };
	union perf_mem_data_src level = { .mem_lvl = all.mem_lvl };
	unsigned named = all.mem_lvl & ~(PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS);
	bool repeats = named && named == bits[all.mem_lvl_num] && !all.mem_remote && !all.mem_hops;

	if (has_level_number(all) && !repeats) {
		level.mem_lvl_num = all.mem_lvl_num;
		level.mem_remote = all.mem_remote;
		level.mem_hops = all.mem_hops;
	}
	return rank_of_source(level);
}

#define ALL(bits) ((1 << (bits)) - 1)
#define DEFINE_PUT(name)                                                    \
	static void put_##name(struct buffer *out, const struct keys *keys, \
			       const struct cell *cell)                     \
	{                                                                   \
		(void)keys;                                                 \
		put_source_##name(out, source_of_rank(cell->rank));         \
	}
#define DEFINE_KEY(name, ...)                                    \
	DEFINE_PUT(name)                                         \
	static uint64_t name##_of(const struct item *item)       \
	{                                                        \
		union perf_mem_data_src shown = { __VA_ARGS__ }; \
                                                                 \
		shown.val &= item->sample.data_source;           \
		return rank_of_source(shown);                    \
	}
DEFINE_PUT(level)
DEFINE_KEY(operation, .mem_op = ALL(5))
DEFINE_KEY(snoop, .mem_snoop = ALL(5), .mem_snoopx = ALL(2))
DEFINE_KEY(tlb, .mem_dtlb = ALL(7))
DEFINE_KEY(lock, .mem_lock = ALL(2))
DEFINE_KEY(blocker, .mem_blk = ALL(3))

static uint64_t data_page_of(const struct item *item)
{
	return item->sample.data_page_size;
}

static uint64_t code_page_of(const struct item *item)
{
	return item->sample.code_page_size;
}

static void put_page(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	(void)keys;
	put_page_size(out, cell->rank);
}

/* The cell of an address. Its detail holds the mark, and above that what else tells it apart. */
static struct cell marked(uint64_t address, const char *name, char mark, uint64_t rest)
{
	return (struct cell){ address, name, rest << CHAR_BIT | (uint8_t)mark };
}

/* As in perf, it is that of the code, whoever the data belongs to. */
static char mark_of(const struct item *item)
{
	return item->leaf.module->kind == MODULE_KERNEL ? 'k' : '.';
}

static void put_marked(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	(void)keys;
	put_mark(out, (char)cell->detail);
	if (*cell->text)
		put_text(out, cell->text);
	else
		put_long_address(out, cell->rank);
}

static size_t marked_width(const struct cell *cell)
{
	return ADDRESS_WIDTH + (*cell->text ? strlen(cell->text) : 0);
}

/* The rest is where the variable starts, so that its cells differ in their ranks alone. */
static struct cell variable_of(struct keys *keys, const struct item *item)
{
	const struct function *variable = item->data->function;

	if (!variable->symbol)
		return marked(item->sample.address, "", mark_of(item), 0);
	return marked(item->sample.address, keys_function_name(keys, variable), mark_of(item),
		      item->sample.address - (item->data->offset - variable->start));
}

static void put_variable(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	put_marked(out, keys, cell);
	if (!*cell->text)
		return;
	put_char(out, '+');
	put_address(out, (cell->rank - (cell->detail >> CHAR_BIT)) & UINT64_MAX >> CHAR_BIT);
}

static struct cell instruction_of(struct keys *keys, const struct item *item)
{
	const char *name = keys_function_name(keys, item->leaf.function);

	return marked(item->sample.ip, name ?: "", mark_of(item), 0);
}

static struct cell physical_address_of(struct keys *keys, const struct item *item)
{
	(void)keys;
	return marked(item->sample.physical_address, "", mark_of(item), 0);
}

/* A line of shared memory is one in all processes, wherever they map it; so it has its offset. */
static struct cell cache_line_of(struct keys *keys, const struct item *item)
{
	const struct module *module = item->data->module;
	uint64_t line = item->sample.address & -(uint64_t)CACHE_LINE;

	(void)keys;
	if (module->is_shared)
		return marked(item->data->offset & -(uint64_t)CACHE_LINE, "", 's', module->number);
	return marked(line, "", module->kind == MODULE_UNMAPPED ? 'X' : mark_of(item),
		      line >= BIT(63) ? 0 : (uint32_t)item->sample.pid);
}

static struct cell data_module_of(struct keys *keys, const struct item *item)
{
	return cell_of_module(keys, item->data->module, item->sample.pid);
}

static size_t data_module_width(const struct cell *cell)
{
	return cell->rank ? WIDE_MODULES : strlen(cell->text);
}

#define FIXED .is_padded = true, .is_uncounted = true
#define LATENCY .put = put_rank, FIXED, .is_count = true, .is_descending = true
#define TOTAL LATENCY, .is_summed = true
#define MARKED .width_of = marked_width, .is_padded = true, .has_mark = true, .is_address = true

const struct column_kind memory_kinds[] = {
	{ "local_weight", "Local Weight", .number_of = latency_of, LATENCY },
	{ "weight", "Weight", 12, .number_of = latency_of, TOTAL },
	{ "local_ins_lat", "Local INSTR Latency", .number_of = instruction_latency_of, LATENCY },
	{ "ins_lat", "INSTR Latency", .number_of = instruction_latency_of, TOTAL },
	{ "local_p_stage_cyc", "Local Retire Latency", .number_of = retire_latency_of, LATENCY },
	{ "p_stage_cyc", "Retire Latency", .number_of = retire_latency_of, TOTAL },
	{ "local_retire_lat", "Local Retire Latency", .number_of = retire_latency_of, LATENCY },
	{ "retire_lat", "Retire Latency", .number_of = retire_latency_of, TOTAL },
	{ "symbol_daddr", "Data Symbol", .of_sample = variable_of, .put = put_variable, MARKED,
	  .wants = WANT_DATA },
	{ "dso_daddr", "Data Object", .of_sample = data_module_of, .width_of = data_module_width,
	  .wants = WANT_DATA, .is_padded = true, .is_descending = true },
	{ "locked", "Locked", .number_of = lock_of, .put = put_lock, .is_uncounted = true },
	{ "tlb", "TLB access", 22, .number_of = tlb_of, .put = put_tlb, FIXED },
	{ "mem", "Memory access", 39, .number_of = level_of, .put = put_level, FIXED },
	{ "snoop", "Snoop", 12, .number_of = snoop_of, .put = put_snoop, FIXED },
	{ "dcacheline", "Data Cacheline", .of_sample = cache_line_of, .put = put_marked, MARKED,
	  .wants = WANT_DATA },
	{ "symbol_iaddr", "Code Symbol", .of_sample = instruction_of, .put = put_marked, MARKED },
	{ "phys_daddr", "Data Physical Address", .of_sample = physical_address_of,
	  .put = put_marked, MARKED },
	{ "data_page_size", "Data Page Size", 22, .number_of = data_page_of, .put = put_page,
	  FIXED },
	{ "code_page_size", "Code Page Size", .number_of = code_page_of, .put = put_page, FIXED },
	{ "blocked", "Blocked", 10, .number_of = blocker_of, .put = put_blocker,
	  .is_uncounted = true },
	{ "op", "Operation", .number_of = operation_of, .put = put_operation, FIXED },
	{ NULL },
};
