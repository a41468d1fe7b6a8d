/* The features that describe a machine's CPUs, memory and PMUs. */
#include <inttypes.h>

#include "output/dump/header_parts.h"
#include "output/record_text.h"
#include "output/text.h"

enum {
	FIRST_SCHEDSTAT_WITH_NAMES = 17,
};

static void put_siblings(struct buffer *out, const char *label, struct cursor list)
{
	each_counted(i, &list)
		put_next_string(out, label, &list, "\n");
}

static struct cursor take_list(struct cursor *body)
{
	struct cursor list = *body;

	each_counted(i, body)
		take_sized_string(body);
	return list;
}

/* Each version of perf has added to its end: the ids of cores and sockets, then dies. */
void put_cpu_topology(struct buffer *out, struct cursor *body, const struct features *all)
{
	struct cursor counts = feature_body(all, FEATURE_NRCPUS);
	uint64_t cpus = take_u32(&counts);
	struct cursor sockets = take_list(body), threads = take_list(body);
	struct cursor ids = take_cursor(body, cursor_left(body) ? cpus * 2 * sizeof(uint32_t) : 0);
	bool has_dies = cursor_left(body);

	put_siblings(out, "# sibling sockets : ", sockets);
	if (has_dies)
		put_siblings(out, "# sibling dies    : ", take_list(body));
	put_siblings(out, "# sibling threads : ", threads);
	if (!cursor_left(&ids))
		put_text(out, "# Core ID and Socket ID information is not available\n");
	for (size_t cpu = 0; cursor_left(&ids); cpu++) {
		put_format(out, "# CPU %zu: Core ID %d", cpu, (int32_t)take_u32(&ids));
		if (has_dies)
			put_format(out, ", Die ID %d", (int32_t)take_u32(body));
		put_format(out, ", Socket ID %d\n", (int32_t)take_u32(&ids));
	}
}

void put_numa_topology(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	each_counted(i, body) {
		uint32_t node = take_u32(body);
		uint64_t total = take_u64(body), unused = take_u64(body);

		put_format(out,
			   "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB\n",
			   node, total, unused);
		put_format(out, "# node%u", node);
		put_next_string(out, " cpu list : ", body, "\n");
	}
}

static void put_next_aligned(struct buffer *out, struct cursor *body, int width)
{
	AUTO_BUFFER struct buffer text = { 0 };

	put_next_string(&text, "", body, "");
	put_char(out, ' ');
	put_aligned(out, buffer_text(&text), width);
}

void put_caches(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	take_u32(body); /* version */
	put_text(out, "# CPU cache info:\n");
	each_counted(i, body) {
		put_format(out, "#  L%u", take_u32(body));
		take_array(body, 3, sizeof(uint32_t)); /* line size, sets and ways */
		put_next_aligned(out, body, -15);
		put_next_aligned(out, body, 8);
		put_next_string(out, " [", body, "]\n");
	}
}

void put_memory_topology(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	take_u64(body); /* version */

	uint64_t block_size = take_u64(body), count = take_u64(body);

	put_format(out, "# memory nodes (nr %" PRIu64 ", block size 0x%" PRIx64 "):\n", count,
		   block_size);
	for (; count && cursor_left(body); count--) {
		uint64_t node = take_u64(body);
		struct ranges blocks = { out };

		take_u64(body); /* the number of bits, which the bitmap repeats */

		struct cursor bitmap = take_cursor(body, (take_u64(body) + 63) / 64 * 8);
		uint64_t size = 0;

		for (struct cursor bits = bitmap; cursor_left(&bits);)
			size += block_size * (unsigned)__builtin_popcount(take_u8(&bits));
		put_format(out, "#  %3" PRIu64 " [", node);
		put_rough_size(out, size);
		put_text(out, "]: ");
		ranges_add_bitmap(&blocks, bitmap);
		ranges_end(&blocks);
		put_char(out, '\n');
	}
}

void put_hybrid_topology(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	put_text(out, "# hybrid cpu system:\n");
	each_counted(i, body) {
		put_next_string(out, "# ", body, "");
		put_next_string(out, " cpu list : ", body, "\n");
	}
}

void put_cpu_domains(struct buffer *out, struct cursor *body, const struct features *all)
{
	uint32_t version = take_u32(body), most = take_u32(body);

	(void)all;
	put_format(out, "# schedstat version\t: %u\n# Maximum sched domains\t: %u\n", version,
		   most);
	while (cursor_left(body) >= 2 * sizeof(uint32_t)) {
		put_format(out, "# cpu\t\t: %u\n", take_u32(body));

		struct cursor count = *body;

		put_format(out, "# nr_domains\t: %u\n", take_u32(&count));
		each_counted(i, body) {
			put_format(out, "# Domain\t\t: %u\n", take_u32(body));
			if (version >= FIRST_SCHEDSTAT_WITH_NAMES)
				put_next_string(out, "# Domain name      : ", body, "\n");
			put_next_string(out, "# Domain cpu map   : ", body, "\n");
			put_next_string(out, "# Domain cpu list  : ", body, "\n");
		}
	}
}

/* Appends what follows the PMU's name. */
static void put_capabilities(struct buffer *out, struct cursor *body)
{
	size_t start;

	put_text(out, " pmu capabilities: ");
	start = out->size;
	each_counted(i, body) {
		put_next_string(out, i ? ", " : "", body, "=");
		put_next_string(out, "", body, "");
	}
	put_text(out, out->size == start ? "not available\n" : "\n");
}

void put_cpu_pmu_caps(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	put_text(out, "# cpu");
	put_capabilities(out, body);
}

void put_pmu_caps(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	each_counted(i, body) {
		AUTO_BUFFER struct buffer capabilities = { 0 };

		put_capabilities(&capabilities, body);
		put_next_string(out, "# ", body, buffer_text(&capabilities));
	}
}
