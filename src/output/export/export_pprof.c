/* pprof's profile.proto. Fields may come in any order, so each is written once it is known. */
#include "analysis/interner.h"
#include "analysis/profile.h"
#include "output/export/export_samples.h"
#include "output/text.h"

/* clang-format off */
enum field {
	PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
	PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD,
	PROFILE_DEFAULT_TYPE = 14,
	TYPE_NAME = 1, TYPE_UNIT,
	SAMPLE_LOCATIONS = 1, SAMPLE_VALUE, SAMPLE_LABEL,
	LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER,
	MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES,
	LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE,
	LINE_FUNCTION = 1, LINE_NUMBER,
	FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE,
};
/* clang-format on */

struct mapping {
	const struct module *module;
	uint64_t start, size, offset;
};

struct pprof {
	struct export_samples samples;
	struct profile profile; /* its contexts are the numbers of tasks */
	struct interner tasks, strings, functions, mappings;
	struct buffer out, message, part; /* each is nested in the one before */
	struct sonde_error *error;	  /* the first, of numbering */
};

static void pprof_free(struct pprof *pprof)
{
	export_samples_free(&pprof->samples);
	profile_free(&pprof->profile);
	interner_free(&pprof->tasks);
	interner_free(&pprof->strings);
	interner_free(&pprof->functions);
	interner_free(&pprof->mappings);
	buffer_free(&pprof->out);
	buffer_free(&pprof->message);
	buffer_free(&pprof->part);
}

static struct sonde_error *add_to_profile(void *context, const struct item *item)
{
	struct pprof *pprof = context;
	struct export_task task = { item->sample.pid, item->sample.tid };
	uint32_t number;

	memcpy(task.comm, item->comm, strnlen(item->comm, sizeof task.comm - 1));
	TRY(intern(&pprof->tasks, &task, sizeof task, &number));
	return profile_add(&pprof->profile, item, number);
}

static void put_varint(struct buffer *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		put_u8(out, (uint8_t)(value | 0x80));
	put_u8(out, (uint8_t)value);
}

static void put_number(struct buffer *out, enum field field, uint64_t value)
{
	put_varint(out, (uint64_t)field << 3);
	put_varint(out, value);
}

static void put_sized(struct buffer *out, enum field field, const void *bytes, size_t size)
{
	put_varint(out, (uint64_t)field << 3 | 2);
	put_varint(out, size);
	put_bytes(out, bytes, size);
}

/* Empties `inner`. */
static void put_nested(struct buffer *out, enum field field, struct buffer *inner)
{
	put_sized(out, field, inner->data, inner->size);
	out->failed |= inner->failed;
	inner->size = 0;
}

static uint32_t number_of(struct pprof *pprof, struct interner *table, const void *key, size_t size)
{
	uint32_t number = 0;

	pprof->error = pprof->error ?: intern(table, key, size, &number);
	return number;
}

static uint32_t string_of(struct pprof *pprof, const char *text)
{
	text = label_of_text(&pprof->samples.labels, text);
	return number_of(pprof, &pprof->strings, text, strlen(text));
}

static void put_type(struct pprof *pprof, enum field field, const char *name, const char *unit)
{
	put_number(&pprof->message, TYPE_NAME, string_of(pprof, name));
	put_number(&pprof->message, TYPE_UNIT, string_of(pprof, unit));
	put_nested(&pprof->out, field, &pprof->message);
}

static void put_header(struct pprof *pprof)
{
	const struct export_samples *samples = &pprof->samples;
	const struct export_span *span = &samples->span;
	const struct catalog_event *event = samples->event;
	bool is_wall = samples->weighing == WEIGH_WALL;
	const char *name = is_wall_clock(event)	    ? "wall"
			   : is_clock(&event->attr) ? "cpu"
						    : event->name;
	const char *unit = is_wall ? "microseconds" : counts_time(event) ? "nanoseconds" : "count";
	uint64_t periods = profile_of(&pprof->profile, samples->event->index)->taken.period;

	string_of(pprof, ""); /* must be the first */
	put_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
	put_type(pprof, PROFILE_SAMPLE_TYPE, name, unit);
	put_type(pprof, PROFILE_PERIOD_TYPE, name, unit);
	put_number(&pprof->out, PROFILE_PERIOD,
		   (is_wall ? to_microseconds(periods) : periods) / MAX(span->samples, 1));
	put_number(&pprof->out, PROFILE_DEFAULT_TYPE,
		   string_of(pprof, samples->weighing == WEIGH_SAMPLES ? "samples" : name));
	put_number(&pprof->out, PROFILE_TIME, export_wall_time(samples));
	put_number(&pprof->out, PROFILE_DURATION, span->last - span->first);
}

/* The module's first mapping if that holds the site, and else the aligned block that does. */
static uint32_t mapping_of(struct pprof *pprof, const struct seen_site *seen)
{
	const struct site *site = seen->site;
	struct extent extent = site->module->extent;
	uint64_t block = site->module == site->module->owner->kernel ? MiB(1024) : MiB(2);

	if (site->module->kind == MODULE_CUT || site->module->kind == MODULE_UNMAPPED)
		return 0;
	if (site->offset - extent.offset >= extent.size)
		extent = (struct extent){ site->offset & ~(block - 1), block };

	uint64_t before = MIN(site->offset - extent.offset, seen->address);
	struct mapping mapping = { site->module, seen->address - before, extent.size,
				   site->offset - before };

	return 1 + number_of(pprof, &pprof->mappings, &mapping, sizeof mapping);
}

/* pprof takes the first mapping for the program's. */
static void number_programs(struct pprof *pprof)
{
	vec_each(seen, &pprof->profile.sites) {
		const struct module *module = seen->site ? seen->site->module : NULL;

		if (module && module->kind == MODULE_FILE && !strstr(module->name, ".so"))
			mapping_of(pprof, seen);
	}
}

static uint32_t function_of(struct pprof *pprof, const struct scope *scope)
{
	const char *name = label_of_function(&pprof->samples.labels, scope->function).text;
	uint32_t strings[3];

	strings[0] = number_of(pprof, &pprof->strings, name, strlen(name));
	strings[1] =
		scope->function->symbol ? string_of(pprof, scope->function->symbol) : strings[0];
	/* If the two are equal, pprof takes the name for C++ and strips what is in brackets. */
	if (strings[1] == strings[0] && strpbrk(name, "<>[]:"))
		strings[1] = 0;
	strings[2] = string_of(pprof, scope->file ?: "");
	return 1 + number_of(pprof, &pprof->functions, strings, sizeof strings);
}

static uint64_t location_id(const struct pprof *pprof, const struct seen_site *seen)
{
	return (uint64_t)(seen - pprof->profile.sites.items) + 1;
}

static void put_location(struct pprof *pprof, const struct seen_site *seen)
{
	const struct site *site = seen->site;

	put_number(&pprof->message, LOCATION_ID, location_id(pprof, seen));
	put_number(&pprof->message, LOCATION_MAPPING, mapping_of(pprof, seen));
	put_number(&pprof->message, LOCATION_ADDRESS,
		   seen->address - (seen->address && site->is_return));
	for (size_t i = 0; i < site->scope_count; i++) {
		put_number(&pprof->part, LINE_FUNCTION, function_of(pprof, &site->scopes[i]));
		put_number(&pprof->part, LINE_NUMBER, site->scopes[i].line);
		put_nested(&pprof->message, LOCATION_LINE, &pprof->part);
	}
	put_nested(&pprof->out, PROFILE_LOCATION, &pprof->message);
}

static void put_tag(struct pprof *pprof, const char *key, enum field field, uint64_t value)
{
	put_number(&pprof->part, LABEL_KEY, string_of(pprof, key));
	put_number(&pprof->part, field, value);
	put_nested(&pprof->message, SAMPLE_LABEL, &pprof->part);
}

static void put_sample(struct pprof *pprof, const struct trie *stacks, const struct trie_node *node)
{
	enum wall_state state = state_at(site_of(&pprof->profile, node)->site->function);

	put_number(&pprof->message, SAMPLE_VALUE, node->weight.samples);
	put_number(&pprof->message, SAMPLE_VALUE,
		   export_period(&pprof->samples, node->weight.period));
	for (; !is_context(node); node = &stacks->nodes.items[caller_node(stacks, node)])
		put_varint(&pprof->part, location_id(pprof, site_of(&pprof->profile, node)));
	put_nested(&pprof->message, SAMPLE_LOCATIONS, &pprof->part);

	const struct export_task *task = interned_at(&pprof->tasks, node->key);

	put_tag(pprof, "comm", LABEL_TEXT, string_of(pprof, task->comm));
	put_tag(pprof, "pid", LABEL_NUMBER, (uint64_t)task->pid);
	put_tag(pprof, "tid", LABEL_NUMBER, (uint64_t)task->tid);
	if (is_wall_clock(pprof->samples.event))
		put_tag(pprof, "state", LABEL_TEXT, string_of(pprof, state_name(state)));
	put_nested(&pprof->out, PROFILE_SAMPLE, &pprof->message);
}

static void put_mapping(struct pprof *pprof, uint32_t number)
{
	const struct mapping *mapping = interned_at(&pprof->mappings, number);
	const struct build_id *id = module_build_id(mapping->module);
	struct buffer *message = &pprof->message;

	put_number(message, MAPPING_ID, number + 1);
	put_number(message, MAPPING_START, mapping->start);
	put_number(message, MAPPING_LIMIT, mapping->start + MIN(mapping->size, ~mapping->start));
	put_number(message, MAPPING_OFFSET, mapping->offset);
	put_number(message, MAPPING_FILE, string_of(pprof, mapping->module->path));
	put_hex_bytes(&pprof->part, id->bytes, id->size, "");
	put_number(message, MAPPING_BUILD_ID, string_of(pprof, buffer_text(&pprof->part)));
	pprof->part.size = 0;
	/* Or pprof would name the code again, from whatever file now has that path. */
	for (enum field has = MAPPING_HAS_FUNCTIONS; has <= MAPPING_HAS_INLINES; has++)
		put_number(message, has, true);
	put_nested(&pprof->out, PROFILE_MAPPING, message);
}

static void put_function(struct pprof *pprof, uint32_t number)
{
	const uint32_t *strings = interned_at(&pprof->functions, number);

	put_number(&pprof->message, FUNCTION_ID, number + 1);
	put_number(&pprof->message, FUNCTION_NAME, strings[0]);
	put_number(&pprof->message, FUNCTION_SYSTEM_NAME, strings[1]);
	put_number(&pprof->message, FUNCTION_FILE, strings[2]);
	put_nested(&pprof->out, PROFILE_FUNCTION, &pprof->message);
}

struct sonde_error *export_pprof(const struct export_job *job)
{
	CLEANUP(pprof_free) struct pprof pprof = { .samples = { job, add_to_profile, &pprof } };

	TRY(export_samples_read(&pprof.samples, WANT_LINES));

	const struct trie *stacks = &profile_of(&pprof.profile, pprof.samples.event->index)->stacks;

	put_header(&pprof);
	number_programs(&pprof);
	vec_each(node, &stacks->nodes)
		if (node->weight.samples)
			put_sample(&pprof, stacks, node);
	vec_each(seen, &pprof.profile.sites)
		if (seen->site)
			put_location(&pprof, seen);
	for (uint32_t i = 0; i < pprof.mappings.all.count; i++)
		put_mapping(&pprof, i);
	for (uint32_t i = 0; i < pprof.functions.all.count; i++)
		put_function(&pprof, i);
	vec_each(string, &pprof.strings.all)
		put_sized(&pprof.out, PROFILE_STRING, string->bytes, string->size);
	return pprof.error ?: labels_check(&pprof.samples.labels) ?: export_write(job, &pprof.out);
}
