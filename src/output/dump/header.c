#include "output/dump/header.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "output/attr_text.h"
#include "output/dump/header_parts.h"
#include "output/text.h"

enum {
	NS_PER_US = 1000,
};

void put_next_string(struct buffer *out, const char *before, struct cursor *body, const char *after)
{
	put_text(out, before);
	put_printable(out, take_sized_string(body));
	put_text(out, after);
}

static void put_cpu_counts(struct buffer *out, struct cursor *body, const struct features *all)
{
	uint32_t available = take_u32(body), online = take_u32(body);

	(void)all;
	put_format(out, "# nrcpus online : %u\n# nrcpus avail : %u\n", online, available);
}

static void put_memory_size(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	put_format(out, "# total memory : %" PRIu64 " kB\n", take_u64(body));
}

static void put_command_line(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	put_text(out, "# cmdline : ");
	each_counted(i, body) {
		AUTO_BUFFER struct buffer word = { 0 };

		put_next_string(&word, "", body, " ");
		for (const char *c = buffer_text(&word); *c; c++) {
			if (*c == '\'')
				put_char(out, '\\');
			put_char(out, *c);
		}
	}
	put_char(out, '\n');
}

static void put_events(struct buffer *out, struct cursor *body, const struct features *all)
{
	static const struct attr_style style = { ", ", ", ", " = " };
	uint32_t count = take_u32(body), attr_size = take_u32(body);

	for (; count && cursor_left(body); count--) {
		struct described_event event = take_described_event(body, attr_size);
		struct attr_source attr = { event.attr, event.name,
					    feature_body(all, FEATURE_PMU_MAPPINGS) };

		put_text(out, "# event : name = ");
		put_printable(out, event.name);
		put_text(out, ", ");
		for (const char *before = ", id = { "; cursor_left(&event.ids); before = ", ") {
			put_format(out, "%s%" PRIu64, before, take_u64(&event.ids));
			put_text(out, cursor_left(&event.ids) ? "" : " }");
		}
		put_attr_text(out, &attr, &style);
		put_char(out, '\n');
	}
}

static void put_pmus(struct buffer *out, struct cursor *body, const struct features *all)
{
	const char *before = "";

	(void)all;
	put_text(out, "# pmu mappings: ");
	each_counted(i, body) {
		uint32_t type = take_u32(body);

		put_next_string(out, before, body, " = ");
		put_decimal(out, type, 0, ' ');
		before = ", ";
	}
	put_text(out, *before ? "\n" : "not available\n");
}

static void put_groups(struct buffer *out, struct cursor *body, const struct catalog *catalog)
{
	size_t done = 0;

	each_counted(i, body) {
		const char *name = take_sized_string(body);
		size_t first = take_u32(body), end = first + take_u32(body);

		if (first < done || first == end || end > catalog->events.count)
			continue;
		put_text(out, "# group: ");
		put_printable(out, equal(name, "{anon_group}") ? "" : name);
		for (done = first; done < end; done++) {
			put_char(out, done == first ? '{' : ',');
			put_printable(out, catalog->events.items[done].name);
		}
		put_text(out, "}\n");
	}
}

static void put_seconds(struct buffer *out, const char *before, uint64_t ns)
{
	put_format(out, "%s%" PRIu64 ".%06" PRIu64, before, ns / NS_PER_S,
		   ns % NS_PER_S / NS_PER_US);
}

static void put_sample_times(struct buffer *out, struct cursor *body, const struct features *all)
{
	uint64_t first = take_u64(body), last = take_u64(body);

	(void)all;
	put_seconds(out, "# time of first sample : ", first);
	put_seconds(out, "\n# time of last sample : ", last);
	put_format(out, "\n# sample duration : %10.3f ms\n", (double)(last - first) / NS_PER_MS);
}

/* The body is the resolution in nanoseconds. perf's sum is right for 1, which it always is. */
static void put_clock_rate(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	put_format(out, "# clockid frequency: %" PRIu64 " MHz\n", take_u64(body) * 1000);
}

static const char *clock_name(uint32_t clock)
{
	static const char *const names[] = {
		[CLOCK_REALTIME] = "realtime",
		[CLOCK_MONOTONIC] = "monotonic",
		[CLOCK_MONOTONIC_RAW] = "monotonic_raw",
		[CLOCK_BOOTTIME] = "boottime",
		[CLOCK_TAI] = "tai",
	};

	return clock < ARRAY_SIZE(names) && names[clock] ? names[clock] : "(not found)";
}

static void put_local_time(struct buffer *out, const char *format, time_t time)
{
	char text[64];
	struct tm parts;

	if (localtime_r(&time, &parts))
		put_bytes(out, text, strftime(text, sizeof text, format, &parts));
}

static void put_clock(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	take_u32(body); /* version */

	uint32_t clock = take_u32(body);
	uint64_t wall = take_u64(body), time = take_u64(body);

	put_format(out, "# clockid: %s (%u)\n# reference time: ", clock_name(clock), clock);
	put_local_time(out, "%F %T", (time_t)(wall / NS_PER_S));
	put_format(out, ".%06" PRIu64, wall % NS_PER_S / NS_PER_US);
	put_seconds(out, " = ", wall);
	put_format(out, " (TOD) = %" PRIu64 ".%09" PRIu64 " (%s)\n", time / NS_PER_S,
		   time % NS_PER_S, clock_name(clock));
}

static void put_folder_format(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	put_format(out, "# directory data version : %" PRIu64 "\n", take_u64(body));
}

static void put_compression(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	take_u32(body); /* version */

	uint32_t type = take_u32(body), level = take_u32(body), ratio = take_u32(body);

	put_format(out, "# compressed : %s, level = %d, ratio = %d\n",
		   type == 1 ? "Zstd" : "Unknown", (int32_t)level, (int32_t)ratio);
}

static void put_elf_machine(struct buffer *out, struct cursor *body, const struct features *all)
{
	uint32_t machine = take_u32(body), flags = take_u32(body);

	(void)all;
	put_format(out, "# e_machine : %u\n#   e_flags : %u\n", machine, flags);
}

static void put_line_size(struct buffer *out, struct cursor *body, const struct features *all)
{
	(void)all;
	put_format(out, "# cacheline size: %u\n", take_u32(body));
}

static const struct {
	const char *name;
	feature_printer *put;
	bool is_long;	   /* it is shown only in full */
	const char *label; /* instead of `put`, for a body that is one string */
	const char *line;  /* instead of `put`, for one that matters only by being there */
} kinds[] = {
	[FEATURE_TRACING_DATA] = { "TRACING_DATA" },
	{ "BUILD_ID" },
	{ "HOSTNAME", .label = "# hostname : " },
	{ "OSRELEASE", .label = "# os release : " },
	{ "VERSION", .label = "# perf version : " },
	{ "ARCH", .label = "# arch : " },
	{ "NRCPUS", put_cpu_counts },
	{ "CPUDESC", .label = "# cpudesc : " },
	{ "CPUID", .label = "# cpuid : " },
	{ "TOTAL_MEM", put_memory_size },
	{ "CMDLINE", put_command_line },
	{ "EVENT_DESC", put_events },
	{ "CPU_TOPOLOGY", put_cpu_topology, true },
	{ "NUMA_TOPOLOGY", put_numa_topology, true },
	{ "BRANCH_STACK", .line = "# contains samples with branch stack\n" },
	{ "PMU_MAPPINGS", put_pmus },
	{ "GROUP_DESC" },
	{ "AUXTRACE", .line = "# contains AUX area data (e.g. instruction trace)\n" },
	{ "STAT", .line = "# contains stat data\n" },
	{ "CACHE", put_caches, true },
	{ "SAMPLE_TIME", put_sample_times },
	{ "MEM_TOPOLOGY", put_memory_topology, true },
	{ "CLOCKID", put_clock_rate },
	{ "DIR_FORMAT", put_folder_format },
	{ "BPF_PROG_INFO", put_bpf_programs },
	{ "BPF_BTF", put_bpf_types },
	{ "COMPRESSED", put_compression },
	{ "CPU_PMU_CAPS", put_cpu_pmu_caps },
	{ "CLOCK_DATA", put_clock },
	{ "HYBRID_TOPOLOGY", put_hybrid_topology, true },
	{ "PMU_CAPS", put_pmu_caps },
	{ "CPU_DOMAIN_INFO", put_cpu_domains, true },
	{ "E_MACHINE", put_elf_machine },
	{ "CLN_SIZE", put_line_size },
};

static bool is_hollow(uint64_t feature, struct cursor body)
{
	return !cursor_left(&body) && !kinds[feature].line;
}

bool put_feature(struct buffer *out, const struct replay *replay, uint64_t feature,
		 struct cursor body)
{
	if (!feature || feature >= ARRAY_SIZE(kinds) || is_hollow(feature, body))
		return false;
	if (kinds[feature].put)
		kinds[feature].put(out, &body, reader_features(replay->reader));
	else if (kinds[feature].label)
		put_next_string(out, kinds[feature].label, &body, "\n");
	else if (kinds[feature].line)
		put_text(out, kinds[feature].line);
	else if (feature == FEATURE_GROUP_DESC)
		put_groups(out, &body, reader_catalog(replay->reader));
	if (body.overrun)
		put_format(out, "# %s is cut short or corrupt\n", kinds[feature].name);
	return true;
}

static void put_features(struct buffer *out, const struct replay *replay, bool in_full)
{
	const struct features *features = reader_features(replay->reader);

	for (unsigned feature = 1; feature < ARRAY_SIZE(kinds); feature++) {
		struct cursor body = feature_body(features, feature);

		if (!has_feature(features, feature) || is_hollow(feature, body))
			continue;
		if (kinds[feature].is_long && !in_full)
			put_format(out, "# %s info available, use -I to display\n",
				   kinds[feature].name);
		else
			put_feature(out, replay, feature, body);
	}
}

static void put_missing(struct buffer *out, const struct features *features)
{
	put_text(out, "# missing features: ");
	for (unsigned feature = 1; feature < ARRAY_SIZE(kinds); feature++)
		if (!has_feature(features, feature))
			put_format(out, "%s ", kinds[feature].name);
	put_char(out, '\n');
}

struct sonde_error *put_header(struct buffer *out, const struct replay *replay, bool in_full)
{
	static const char end[] = "# ========\n#\n";
	struct file_header header = *reader_header(replay->reader);
	struct stat status;

	if (fstat(replay->fd, &status))
		return error_errno("cannot read %s", replay->path);
	put_text(out, "# ========\n# captured on    : ");
	put_local_time(out, "%a %b %e %T %Y", status.st_mtime);
	put_format(out,
		   "\n# header version : 1\n# data offset    : %" PRIu64
		   "\n# data size      : %" PRIu64 "\n# feat offset    : %" PRIu64 "\n",
		   header.data.offset, header.data.size, header.data.offset + header.data.size);
	if (header.size == PIPE_HEADER_SIZE) {
		put_text(out, end);
		put_features(out, replay, in_full);
	} else {
		put_features(out, replay, in_full);
		put_missing(out, reader_features(replay->reader));
		put_text(out, end);
	}
	return buffer_check(out);
}
