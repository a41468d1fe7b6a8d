#include "abi/event_name.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <strings.h>

/* The ways to write one thing, the usual one first. Tables of them are indexed by ABI value. */
struct spellings {
	const char *words[6]; /* ends in NULL */
};

static const struct spellings hardware[] = {
	[PERF_COUNT_HW_CPU_CYCLES] = { { "cycles", "cpu-cycles" } },
	[PERF_COUNT_HW_INSTRUCTIONS] = { { "instructions" } },
	[PERF_COUNT_HW_CACHE_REFERENCES] = { { "cache-references" } },
	[PERF_COUNT_HW_CACHE_MISSES] = { { "cache-misses" } },
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = { { "branches", "branch-instructions" } },
	[PERF_COUNT_HW_BRANCH_MISSES] = { { "branch-misses" } },
	[PERF_COUNT_HW_BUS_CYCLES] = { { "bus-cycles" } },
	[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = { { "stalled-cycles-frontend",
						      "idle-cycles-frontend" } },
	[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = { { "stalled-cycles-backend",
						     "idle-cycles-backend" } },
	[PERF_COUNT_HW_REF_CPU_CYCLES] = { { "ref-cycles" } },
};

static const struct spellings software[] = {
	[PERF_COUNT_SW_CPU_CLOCK] = { { "cpu-clock" } },
	[PERF_COUNT_SW_TASK_CLOCK] = { { "task-clock" } },
	[PERF_COUNT_SW_PAGE_FAULTS] = { { "page-faults", "faults" } },
	[PERF_COUNT_SW_CONTEXT_SWITCHES] = { { "context-switches", "cs" } },
	[PERF_COUNT_SW_CPU_MIGRATIONS] = { { "cpu-migrations", "migrations" } },
	[PERF_COUNT_SW_PAGE_FAULTS_MIN] = { { "minor-faults" } },
	[PERF_COUNT_SW_PAGE_FAULTS_MAJ] = { { "major-faults" } },
	[PERF_COUNT_SW_ALIGNMENT_FAULTS] = { { "alignment-faults" } },
	[PERF_COUNT_SW_EMULATION_FAULTS] = { { "emulation-faults" } },
	[PERF_COUNT_SW_DUMMY] = { { "dummy" } },
	[PERF_COUNT_SW_BPF_OUTPUT] = { { "bpf-output" } },
	[PERF_COUNT_SW_CGROUP_SWITCHES] = { { "cgroup-switches" } },
};

static const struct spellings caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = { { "L1-dcache", "l1-d", "l1d", "L1-data" } },
	[PERF_COUNT_HW_CACHE_L1I] = { { "L1-icache", "l1-i", "l1i", "L1-instruction" } },
	[PERF_COUNT_HW_CACHE_LL] = { { "LLC", "L2" } },
	[PERF_COUNT_HW_CACHE_DTLB] = { { "dTLB", "d-tlb", "Data-TLB" } },
	[PERF_COUNT_HW_CACHE_ITLB] = { { "iTLB", "i-tlb", "Instruction-TLB" } },
	[PERF_COUNT_HW_CACHE_BPU] = { { "branch", "branches", "bpu", "btb", "bpc" } },
	[PERF_COUNT_HW_CACHE_NODE] = { { "node" } },
};

/* The singular, as in LLC-load-misses, and then the plural, as in LLC-loads. */
static const struct spellings operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { { "load", "loads", "read" } },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { { "store", "stores", "write" } },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { { "prefetch", "prefetches", "speculative-read",
						"speculative-load" } },
};

static const struct spellings results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = { { "refs", "reference", "ops", "access" } },
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = { { "misses", "miss" } },
};

/* The three bytes of a cache event's config. */
struct cache_event {
	unsigned cache, operation, result;
};

static bool cache_event_exists(struct cache_event event)
{
	if (event.cache >= ARRAY_SIZE(caches) || event.operation >= ARRAY_SIZE(operations) ||
	    event.result >= ARRAY_SIZE(results))
		return false;
	if (event.cache == PERF_COUNT_HW_CACHE_ITLB || event.cache == PERF_COUNT_HW_CACHE_BPU)
		return event.operation == PERF_COUNT_HW_CACHE_OP_READ;
	return event.cache != PERF_COUNT_HW_CACHE_L1I ||
	       event.operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

/* If *text starts with whole words that `table` has, moves past them and gives their index. */
static bool take_spelling(const char **text, const struct spellings *table, size_t count,
			  unsigned *index)
{
	for (unsigned i = 0; i < count; i++) {
		for (const char *const *word = table[i].words; *word; word++) {
			size_t length = strlen(*word);

			if (strncasecmp(*text, *word, length) != 0 ||
			    ((*text)[length] && (*text)[length] != '-'))
				continue;
			*text += length;
			*index = i;
			return true;
		}
	}
	return false;
}

/* The same, for an optional part that comes after a dash. */
static void take_suffix(const char **text, const struct spellings *table, size_t count,
			unsigned *index)
{
	const char *rest = *text + 1;

	if (**text == '-' && take_spelling(&rest, table, count, index))
		*text = rest;
}

static bool lookup_plain(const char *name, const struct spellings *table, size_t count,
			 unsigned *config)
{
	return take_spelling(&name, table, count, config) && !*name;
}

/* CACHE[-OPERATION][-RESULT], which counts reads and accesses unless it says otherwise. */
static bool lookup_cache(const char *name, unsigned *config)
{
	struct cache_event event = { 0 };

	if (!take_spelling(&name, caches, ARRAY_SIZE(caches), &event.cache))
		return false;
	take_suffix(&name, operations, ARRAY_SIZE(operations), &event.operation);
	take_suffix(&name, results, ARRAY_SIZE(results), &event.result);
	*config = event.cache | event.operation << 8 | event.result << 16;
	return !*name && cache_event_exists(event);
}

bool event_name_lookup(const char *name, struct perf_event_attr *attr)
{
	unsigned config;

	if (lookup_plain(name, hardware, ARRAY_SIZE(hardware), &config))
		attr->type = PERF_TYPE_HARDWARE;
	else if (lookup_plain(name, software, ARRAY_SIZE(software), &config))
		attr->type = PERF_TYPE_SOFTWARE;
	else if (lookup_cache(name, &config))
		attr->type = PERF_TYPE_HW_CACHE;
	else
		return false;
	attr->config = config;
	return true;
}

static bool put_cache_name(struct buffer *name, struct cache_event event)
{
	bool misses = event.result == PERF_COUNT_HW_CACHE_RESULT_MISS;

	if (!cache_event_exists(event))
		return false;
	put_format(name, "%s-%s%s", caches[event.cache].words[0],
		   operations[event.operation].words[misses ? 0 : 1], misses ? "-misses" : "");
	return true;
}

static void list_plain(struct buffer *names, const struct spellings *table, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (const char *const *word = table[i].words; *word; word++)
			put_string(names, *word);
}

void event_name_list(struct buffer *names)
{
	struct cache_event event;

	list_plain(names, hardware, ARRAY_SIZE(hardware));
	list_plain(names, software, ARRAY_SIZE(software));
	for (event.cache = 0; event.cache < ARRAY_SIZE(caches); event.cache++)
		for (event.operation = 0; event.operation < ARRAY_SIZE(operations);
		     event.operation++)
			for (event.result = 0; event.result < ARRAY_SIZE(results); event.result++)
				if (put_cache_name(names, event))
					put_char(names, '\0');
}

static bool put_plain_name(struct buffer *name, const struct spellings *table, size_t count,
			   uint64_t config)
{
	if (config < count)
		put_text(name, table[config].words[0]);
	return config < count;
}

/* False if the ABI has no name for it. */
static bool put_abi_name(struct buffer *name, const struct perf_event_attr *attr)
{
	uint32_t generic = (uint32_t)attr->config; /* above it is the PMU, on a hybrid CPU */

	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		return put_plain_name(name, hardware, ARRAY_SIZE(hardware), generic);
	case PERF_TYPE_SOFTWARE:
		return put_plain_name(name, software, ARRAY_SIZE(software), attr->config);
	case PERF_TYPE_HW_CACHE:
		return put_cache_name(
			name,
			(struct cache_event){ generic & 0xff, generic >> 8 & 0xff, generic >> 16 });
	case PERF_TYPE_TRACEPOINT:
		put_format(name, "tracepoint %" PRIu64, (uint64_t)attr->config);
		return true;
	case PERF_TYPE_RAW:
		put_format(name, "raw 0x%" PRIx64, (uint64_t)attr->config);
		return true;
	case PERF_TYPE_BREAKPOINT:
		put_format(name, "mem:0x%" PRIx64 ":%s%s%s", (uint64_t)attr->bp_addr,
			   attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
			   attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
			   attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
		return true;
	default:
		return false;
	}
}

static void put_modifiers(struct buffer *name, const struct perf_event_attr *attr)
{
	bool some_modes = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv;

	if (some_modes || attr->precise_ip || attr->exclude_host || attr->exclude_guest)
		put_char(name, ':');
	if (some_modes)
		put_format(name, "%s%s%s", attr->exclude_kernel ? "" : "k",
			   attr->exclude_user ? "" : "u", attr->exclude_hv ? "" : "h");
	put_repeated(name, 'p', attr->precise_ip);
	if (attr->exclude_host != attr->exclude_guest)
		put_char(name, attr->exclude_host ? 'G' : 'H');
}

void event_name_describe(const struct perf_event_attr *attr, struct buffer *name)
{
	if (!put_abi_name(name, attr))
		put_format(name, "type %" PRIu32 " config 0x%" PRIx64, attr->type,
			   (uint64_t)attr->config);
	put_modifiers(name, attr);
}
