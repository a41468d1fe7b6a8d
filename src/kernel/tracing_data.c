/*
 * The layout is version 0.6 of trace-cmd's header:
 *
 *	magic, version, byte order, sizeof(long), page size
 *	"header_page" and its file, "header_event" and its file
 *	the formats of the system "ftrace"
 *	a count of other systems; for each, its name and its formats
 *	kernel symbols, printk formats, saved command lines
 */
#include "kernel/tracing_data.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "kernel/names.h"
#include "kernel/uprobe.h"

static const struct tracepoint *with_id(const struct tracepoints *tracepoints, uint64_t id)
{
	vec_each(tracepoint, &tracepoints->list)
		if (tracepoint->id == id)
			return tracepoint;
	return NULL;
}

/* The id decides. The name nearly always leads to it, and then saves a search of all tracefs. */
static struct sonde_error *add_tracepoint_of(int tracefs, const struct event *event,
					     struct tracepoints *used)
{
	CLEANUP(tracepoints_free) struct tracepoints found = { 0 };
	char system[NAME_MAX + 1], name[NAME_MAX + 1];
	uint64_t id = event->attr.config;

	if (event->uprobe)
		TRY_ALLOC(vec_push(&found.list, event->uprobe->tracepoint));
	else if (sscanf(event->name, "%255[^:/]:%255[^:/]", system, name) == 2)
		TRY(tracefs_match(tracefs, system, name, &found));
	if (!with_id(&found, id))
		TRY(tracefs_match(tracefs, "*", "*", &found));

	const struct tracepoint *tracepoint = with_id(&found, id);

	if (!tracepoint)
		return error_new(ENOENT, "%s: no tracepoint has the id %" PRIu64, event->name, id);
	TRY_ALLOC(vec_push(&used->list, *tracepoint));
	return NULL;
}

static struct sonde_error *put_file(struct buffer *out, int tracefs, const char *path)
{
	AUTO_BUFFER struct buffer contents = { 0 };

	TRY(file_read(tracefs, path, &contents));
	put_u64(out, contents.size);
	put_bytes(out, contents.data, contents.size);
	return NULL;
}

static struct sonde_error *put_preamble(struct buffer *out, int tracefs)
{
	put_text(out, "\x17\x08\x44tracing");
	put_string(out, "0.6");
	put_u8(out, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	put_u8(out, sizeof(long));
	put_u32(out, (uint32_t)getpagesize());
	put_string(out, "header_page");
	TRY(put_file(out, tracefs, "events/header_page"));
	put_string(out, "header_event");
	return put_file(out, tracefs, "events/header_event");
}

static struct sonde_error *put_formats(struct buffer *out, int tracefs,
				       const struct tracepoints *used, const char *system)
{
	char path[PATH_MAX];
	uint32_t count = 0;

	vec_each(tracepoint, &used->list)
		count += equal(tracepoint->system, system);
	put_u32(out, count);
	vec_each(tracepoint, &used->list) {
		if (!equal(tracepoint->system, system))
			continue;
		snprintf(path, sizeof path, "events/%s/%s/format", system, tracepoint->name);
		TRY(put_file(out, tracefs, path));
	}
	return NULL;
}

static struct sonde_error *put_systems(struct buffer *out, int tracefs,
				       const struct tracepoints *used)
{
	AUTO_BUFFER struct buffer systems = { 0 };

	vec_each(tracepoint, &used->list)
		if (!equal(tracepoint->system, "ftrace") &&
		    !names_find(&systems, tracepoint->system))
			put_string(&systems, tracepoint->system);
	TRY(buffer_check(&systems));

	TRY(put_formats(out, tracefs, used, "ftrace"));
	put_u32(out, (uint32_t)names_count(&systems));
	for (const char *system = NULL; names_next(&systems, &system);) {
		put_string(out, system);
		TRY(put_formats(out, tracefs, used, system));
	}
	return NULL;
}

/* The strings that some tracepoints record by address. A reader can do without them. */
static void put_printk_formats(struct buffer *out, int tracefs)
{
	AUTO_BUFFER struct buffer formats = { 0 };
	struct sonde_error *error = file_read(tracefs, "printk_formats", &formats);
	size_t size = error ? 0 : formats.size;

	sonde_error_free(error);
	put_u32(out, (uint32_t)size);
	put_bytes(out, formats.data, size);
}

struct sonde_error *tracing_data_build(const struct sonde_events *events, struct buffer *out)
{
	CLEANUP(tracepoints_free) struct tracepoints used = { 0 };
	AUTO_CLOSE int tracefs = -1;

	vec_each(event, &events->list) {
		if (event->attr.type != PERF_TYPE_TRACEPOINT || with_id(&used, event->attr.config))
			continue;
		if (tracefs < 0)
			TRY(tracefs_open(&tracefs));
		TRY(add_tracepoint_of(tracefs, event, &used));
	}
	if (!used.list.count)
		return NULL;
	TRY(put_preamble(out, tracefs));
	TRY(put_systems(out, tracefs, &used));
	put_u32(out, 0); /* no kernel symbols */
	put_printk_formats(out, tracefs);
	put_u64(out, 0); /* no command lines */
	return buffer_check(out);
}
