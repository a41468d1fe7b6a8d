#include <inttypes.h>

#include "base/untrusted.h"
#include "binary/binary.h"
#include "binary/kernel_running.h"
#include "cli/cli.h"
#include "cli/input.h"
#include "output/json.h"
#include "output/record_text.h"
#include "output/text.h"
#include "record/existing.h"

enum {
	OPTION_JSON = FIRST_AFTER_INPUT,
};

struct settings {
	struct input input;
	bool only_hit, of_kernel, of_kernel_maps, as_json;
};

struct entry {
	struct build_id id;
	const char *path;
	uint64_t start, end; /* of the running kernel's maps only */
};

struct listing {
	VEC(struct entry) entries;
	bool shows_id_only;

	/* These hold the paths. */
	struct replay replay;
	struct buffer kernel_records;

	struct table hit_modules; /* by number */
};

static const struct option_spec options[] = {
	{ 'i', "input", "FILE", "a recording or an ELF file (default: perf.data)" },
	{ 'f', "force", NULL, "read it even if another user owns it" },
	{ 'H', "with-hits", NULL, "list only the modules that samples have on their stacks" },
	{ 'k', "kernel", NULL, "show the running kernel's instead" },
	{ 'm', "kernel-maps", NULL, "show the running kernel's and its modules', with addresses" },
	{ OPTION_JSON, "json", NULL, "print the list as JSON" },
	{ 0 },
};

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;

	settings->only_hit |= id == 'H';
	settings->of_kernel |= id == 'k';
	settings->of_kernel_maps |= id == 'm';
	settings->as_json |= id == OPTION_JSON;
	return id == 'i' || id == 'f' ? input_apply(&settings->input, id, value) : NULL;
}

static struct sonde_error *add_sole(struct listing *listing, struct build_id id, const char *path)
{
	if (!id.size)
		return error_new(ENODATA, "%s has no build ID", path);
	listing->shows_id_only = true;
	TRY_ALLOC(vec_push(&listing->entries, (struct entry){ id, path }));
	return NULL;
}

static struct sonde_error *add_kernel_maps(struct listing *listing)
{
	CLEANUP(kallsyms_free) struct kallsyms kallsyms = { 0 };
	struct buffer *records = &listing->kernel_records;
	struct existing existing = { records, &(struct perf_event_attr){ 0 } };

	TRY(kallsyms_load(&kallsyms));
	TRY(existing_put_kernel(&existing, &kallsyms));
	TRY(buffer_check(records));
	for (size_t at = 0; at < records->size;) {
		const struct perf_event_header *record = (const void *)(records->data + at);
		struct mmap_record map;

		at += record->size;
		if (record->type != PERF_RECORD_MMAP2)
			continue;
		TRY(mmap_decode(record, &map));
		TRY_ALLOC(vec_push(
			&listing->entries,
			(struct entry){ map.file.build_id,
					starts_with(map.path, KERNEL_PATH) ? KERNEL_PATH : map.path,
					map.start, map.start + map.length }));
	}
	return listing->entries.count ? NULL
				      : error_new(EPERM, "the kernel hides its addresses from you");
}

static struct sonde_error *note_hit(struct listing *listing, struct module *module)
{
	if (equal(module->path, module->owner->unmapped->path) || module->kind == MODULE_CUT ||
	    module->kind == MODULE_ANONYMOUS)
		return NULL;

	struct table_slot *slot = table_insert(&listing->hit_modules, module->number);

	TRY_ALLOC(slot);
	slot->pointer = module;
	return NULL;
}

static struct sonde_error *note_hits(void *context, const struct item *item)
{
	if (!is_sample(item))
		return NULL;
	TRY(note_hit(context, item->leaf.module));
	for (size_t i = 0; i < item->depth; i++)
		TRY(note_hit(context, item->frames[i].module));
	return NULL;
}

static struct sonde_error *add_hit(struct listing *listing)
{
	listing->replay.pipeline->wants = WANT_STACKS;
	TRY(replay_run(&listing->replay, note_hits, listing));
	input_say_gaps(&listing->replay);
	table_each(slot, &listing->hit_modules) {
		const struct module *module = slot->pointer;

		TRY_ALLOC(vec_push(&listing->entries,
				   (struct entry){ *module_build_id(module), module->path }));
	}
	return NULL;
}

static int compare_entries(const void *first, const void *second)
{
	const struct entry *a = first, *b = second;

	return strcmp(a->path, b->path) ?: memcmp(a->id.bytes, b->id.bytes, sizeof a->id.bytes);
}

static void sort_and_merge(struct listing *listing)
{
	size_t kept = 0;

	vec_sort(&listing->entries, compare_entries);
	vec_each(entry, &listing->entries)
		if (!kept || compare_entries(&listing->entries.items[kept - 1], entry))
			listing->entries.items[kept++] = *entry;
	listing->entries.count = kept;
}

/* A recorder that lists build IDs lists those that were hit; without a list, we find the same. */
static struct sonde_error *add_recorded(struct listing *listing, struct settings *settings)
{
	TRY(input_open(&settings->input, &listing->replay));

	const struct features *features = reader_features(listing->replay.reader);
	struct cursor listed = feature_body(features, FEATURE_BUILD_ID);
	bool has_trace = features->bodies[FEATURE_AUXTRACE].size; /* whose hits we cannot tell */

	if (!cursor_left(&listed) || (settings->only_hit && !has_trace)) {
		TRY(add_hit(listing));
		listed.pos = listed.end;
	}
	while (cursor_left(&listed)) {
		struct build_id_entry entry = take_build_id_entry(&listed);

		if (listed.overrun)
			say("%s: its list of build IDs is cut short", listing->replay.path);
		else
			TRY_ALLOC(vec_push(&listing->entries,
					   (struct entry){ entry.id, entry.path }));
	}
	sort_and_merge(listing);
	return NULL;
}

static struct sonde_error *add_entries(struct listing *listing, struct settings *settings)
{
	const char *path = settings->input.path;
	int fd = path && !equal(path, "-") ? open_regular_file(path) : -1;
	struct binary *binary = NULL;

	if (fd >= 0)
		TRY(binary_open(fd, &binary));
	if (!binary)
		return add_recorded(listing, settings);

	struct build_id id = binary->build_id;

	binary_free(binary);
	return add_sole(listing, id, path);
}

static void put_lines(struct buffer *out, const struct listing *listing)
{
	vec_each(entry, &listing->entries) {
		put_build_id_text(out, &entry->id);
		if (!listing->shows_id_only) {
			put_repeated(out, ' ',
				     2 * (size_t)(BUILD_ID_MAX_SIZE - entry->id.size) + 1);
			if (entry->end)
				put_format(out, "%16" PRIx64 " %16" PRIx64 " ", entry->start,
					   entry->end);
			put_printable(out, entry->path);
		}
		put_char(out, '\n');
	}
}

static void put_json(struct buffer *out, const struct listing *listing)
{
	struct json json = { out };

	json_open(&json, NULL, '[');
	vec_each(entry, &listing->entries) {
		AUTO_BUFFER struct buffer id = { 0 };

		put_build_id_text(&id, &entry->id);
		json_open(&json, NULL, '{');
		json_text(&json, "build_id", id.size ? buffer_text(&id) : NULL);
		json_untrusted_text(&json, "path", entry->path);
		if (entry->end) {
			json_address(&json, "start", entry->start);
			json_address(&json, "end", entry->end);
		}
		json_close(&json, '}');
	}
	json_close(&json, ']');
	put_char(out, '\n');
}

static void listing_free(struct listing *listing)
{
	vec_free(&listing->entries);
	replay_close(&listing->replay);
	buffer_free(&listing->kernel_records);
	table_free(&listing->hit_modules);
}

static struct sonde_error *list_build_ids(struct settings *settings)
{
	CLEANUP(listing_free) struct listing listing = { 0 };
	AUTO_BUFFER struct buffer out = { 0 };

	if (settings->of_kernel)
		TRY(add_sole(&listing, running_kernel_build_id(), KERNEL_PATH));
	else
		TRY(settings->of_kernel_maps ? add_kernel_maps(&listing)
					     : add_entries(&listing, settings));
	(settings->as_json ? put_json : put_lines)(&out, &listing);
	return print_buffer(&out);
}

int run_buildid_list(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde buildid-list [OPTION]... [RECORDING]\n"
		"Lists the build IDs of the binaries in a recording.\n",
		options,
		apply,
		.examples = "  sonde buildid-list -i run.data  # to find the binaries elsewhere\n",
	};
	struct settings settings = { 0 };
	int status;

	if (options_read(&command, argc, argv, &settings, &status))
		status = say_error(list_build_ids(&settings), EXIT_FAILURE);
	input_free(&settings.input);
	return status;
}
