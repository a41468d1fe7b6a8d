#include "cli/record_values.h"

#include <strings.h>
#include <sys/utsname.h>

#include "abi/registers.h"
#include "cli/options.h"

enum {
	HIGHEST_COMPRESSION = 22,
	SMALLEST_SNAPSHOT = 64,
};

static struct sonde_error *add_toggle(const char *text, struct record_options *options)
{
	size_t count = options->toggles.count;
	uint64_t previous = count ? options->toggles.items[count - 1] / NS_PER_MS : 0, ms;

	TRY(parse_number(text, previous, INT32_MAX, &ms));
	TRY_ALLOC(vec_push(&options->toggles, ms * NS_PER_MS));
	return NULL;
}

static struct sonde_error *add_delay(char *range, void *result)
{
	struct record_options *options = result;

	if (options->toggles.count % 2)
		return error_new(EINVAL, "only the last range may lack its end");
	TRY(add_toggle(strsep(&range, "-"), options));
	return range ? add_toggle(range, options) : NULL;
}

struct sonde_error *parse_frequency(const char *text, uint64_t *frequency)
{
	static const struct unit units[] = {
		{ "", 1 }, { "hz", 1 }, { "k", 1e3 }, { "khz", 1e3 }, { 0 }
	};

	*frequency = HIGHEST_FREQUENCY;
	return equal(text, "max")
		       ? NULL
		       : parse_quantity(text, units, "a frequency such as 4000, or max", frequency);
}

/* A bare number counts units of `plain` nanoseconds. */
static struct sonde_error *parse_time(const char *text, double plain, const char *example,
				      uint64_t *time)
{
	const struct unit units[] = { { "", plain },   { "us", 1e3 },	 { "ms", 1e6 },
				      { "s", 1e9 },    { "m", 60e9 },	 { "min", 60e9 },
				      { "h", 3600e9 }, { "d", 86400e9 }, { 0 } };

	return parse_quantity(text, units, example, time);
}

struct sonde_error *parse_duration(const char *text, uint64_t *duration)
{
	return parse_time(text, 1e9, "a time such as 10, 2.5s, 500ms, 2m or 1h", duration);
}

struct sonde_error *parse_latency(const char *text, uint64_t *latency)
{
	return parse_time(text, 1e6, "a time such as 10 (milliseconds), 500us or 2s", latency);
}

/* A bare number counts units of `plain` bytes. */
static struct sonde_error *parse_size(const char *text, double plain, const char *example,
				      uint64_t *bytes)
{
	const struct unit units[] = { { "", plain },	{ "b", 1 },	   { "k", 0x1p10 },
				      { "kb", 0x1p10 }, { "kib", 0x1p10 }, { "m", 0x1p20 },
				      { "mb", 0x1p20 }, { "mib", 0x1p20 }, { "g", 0x1p30 },
				      { "gb", 0x1p30 }, { "gib", 0x1p30 }, { 0 } };

	return parse_quantity(text, units, example, bytes);
}

static struct sonde_error *parse_part_of_ring(const char *text, double plain, const char *example,
					      uint64_t *bytes)
{
	TRY(parse_size(text, plain, example, bytes));
	return *bytes > MiB(1024) ? error_new(EINVAL, "the kernel's rings can have at most 1G")
				  : NULL;
}

static struct sonde_error *parse_ring_size(const char *text, size_t *size)
{
	uint64_t bytes;

	TRY(parse_part_of_ring(text, getpagesize(),
			       "a number of pages, or a size such as 512K or 4M", &bytes));
	for (*size = (size_t)getpagesize(); *size < bytes;)
		*size *= 2;
	return NULL;
}

/* Either may be left out, as in ",4M". */
struct sonde_error *parse_ring_sizes(const char *text, struct record_options *options)
{
	AUTO_FREE char *copy = strdup(text);
	char *aux = copy;

	TRY_ALLOC(copy);

	const char *ring = strsep(&aux, ",");

	if (*ring || !aux)
		TRY(parse_ring_size(ring, &options->ring_size));
	if (!aux)
		return NULL;
	TRY(parse_ring_size(aux, &options->aux_size));
	return options->aux_size < 2 * (size_t)getpagesize()
		       ? error_new(EINVAL, "an AUX area needs at least two pages")
		       : NULL;
}

struct sonde_error *parse_snapshot(const char *text, struct record_options *options)
{
	uint64_t size = 0;

	options->snapshots = true;
	options->snapshot_at_end = *text == 'e';
	text += options->snapshot_at_end;
	if (*text)
		TRY(parse_part_of_ring(text, 1, "e, a size such as 65536 or 1M, or both as in e1M",
				       &size));
	options->snapshot_size = size;
	return size && size < SMALLEST_SNAPSHOT
		       ? error_new(EINVAL, "a snapshot needs at least %d bytes", SMALLEST_SNAPSHOT)
		       : NULL;
}

struct sonde_error *parse_call_graph(const char *text, struct record_options *options)
{
	uint64_t size = 0;

	options->lbr_stacks = equal(text, "lbr");
	if (equal(text, "none") || equal(text, "no"))
		options->stack_mode = STACKS_NONE;
	else if (equal(text, "fp") || options->lbr_stacks)
		options->stack_mode = STACKS_FRAME_POINTER;
	else if (equal(text, "dwarf") || starts_with(text, "dwarf,"))
		options->stack_mode = STACKS_UNWOUND;
	else
		return error_new(ENOTSUP,
				 "'%s' is not supported; use dwarf, dwarf,BYTES, fp, lbr or none",
				 text);
	if (strchr(text, ','))
		TRY(parse_number(strchr(text, ',') + 1, 1, KiB(64), &size));
	options->stack_size = (uint32_t)MIN(align8(size), RECORD_MAX_SIZE);
	return NULL;
}

struct sonde_error *parse_clock(const char *text, clockid_t *clock)
{
	static const struct {
		const char *name, *short_name;
		clockid_t id;
	} clocks[] = {
		{ "monotonic", "mono", CLOCK_MONOTONIC },
		{ "monotonic_raw", "raw", CLOCK_MONOTONIC_RAW },
		{ "realtime", "real", CLOCK_REALTIME },
		{ "boottime", "boot", CLOCK_BOOTTIME },
		{ "tai", "tai", CLOCK_TAI },
	};
	const char *name = strncasecmp(text, "CLOCK_", 6) ? text : text + 6;
	char *end;
	long number = strtol(text, &end, 10);

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		*clock = clocks[i].id;
		if (!strcasecmp(name, clocks[i].name) || !strcasecmp(name, clocks[i].short_name) ||
		    (*text && !*end && number == *clock))
			return NULL;
	}
	return error_new(EINVAL,
			 "'%s' is none of monotonic, monotonic_raw, realtime, boottime and tai",
			 text);
}

struct sonde_error *parse_compression(const char *text, int *level)
{
	uint64_t number = DEFAULT_COMPRESSION;

	if (text)
		TRY(parse_number(text, 0, HIGHEST_COMPRESSION, &number));
	*level = (int)number;
	return NULL;
}

struct sonde_error *parse_delay(const char *text, struct record_options *options)
{
	options->toggles.count = 0;
	options->starts_disabled = equal(text, "-1");
	return equal(text, "0") || options->starts_disabled ? NULL
							    : parse_list(text, add_delay, options);
}

struct sonde_error *parse_registers(const char *text, uint64_t *mask)
{
	struct utsname system = { 0 };

	uname(&system);
	return registers_parse(system.machine, text, mask);
}

struct sonde_error *parse_watermark(const char *text, uint32_t *watermark)
{
	uint64_t bytes;

	TRY(parse_part_of_ring(text, 1, "a size such as 4096, 64K or 1M", &bytes));
	*watermark = (uint32_t)bytes;
	return NULL;
}

/* As in perf, the case tells minutes from megabytes, and a bare number is neither. */
static struct sonde_error *add_switch_trigger(char *text, void *result)
{
	static const char example[] =
		"signal, a time such as 30s, 10m or 1h, or a size such as 100M";
	struct record_options *options = result;
	const char *unit = text + strspn(text, "0123456789.");

	if (equal(text, "signal")) {
		options->switch_on_signal = true;
		return NULL;
	}
	if (*unit && (strchr("BKMGbkg", *unit) || !strcasecmp(unit, "mb")))
		return parse_size(text, 0, example, &options->switch_size);
	return parse_time(text, 0, example, &options->switch_time);
}

struct sonde_error *parse_switch_output(const char *text, struct record_options *options)
{
	return parse_list(text, add_switch_trigger, options);
}
