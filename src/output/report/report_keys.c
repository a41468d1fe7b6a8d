#include "output/report/report_keys.h"

#include <strings.h>

#include "kernel/names.h"
#include "output/report/report_kinds.h"
#include "output/site_text.h"
#include "output/text.h"

const char *keys_keep_text(struct keys *keys)
{
	const char *text = buffer_text(&keys->text);
	uint32_t number;
	struct sonde_error *error = intern(&keys->texts, text, strlen(text), &number);

	keys->text.size = 0;
	if (!error)
		return interned_at(&keys->texts, number);
	sonde_error_free(error);
	keys->failed = true;
	return "";
}

const char *keys_keep(struct keys *keys, const char *name)
{
	put_printable(&keys->text, name);
	return keys_keep_text(keys);
}

void keys_remember_comm(struct keys *keys, pid_t tid, const char *name)
{
	struct table_slot *slot = table_insert(&keys->comms, (uint32_t)tid);

	if (!slot)
		keys->failed = true;
	else if (!slot->pointer || !equal(slot->pointer, name))
		slot->pointer = (char *)keys_keep(keys, name);
}

struct sonde_error *keys_prepare(struct keys *keys)
{
	struct cursor formats =
		feature_body(reader_features(keys->replay->reader), FEATURE_TRACING_DATA);

	keys->formats.context = (struct trace_context){ .find_function = past_kernel_function,
							.finder = &keys->past };
	if (keys->needs & NEEDS_FORMATS && cursor_left(&formats))
		TRY(trace_formats_read(&keys->formats, formats));
	return keys->needs & NEEDS_PAST ? past_init(&keys->past, keys->replay) : NULL;
}

struct sonde_error *keys_follow(struct keys *keys, const struct item *item)
{
	if (keys->needs & NEEDS_COMMS)
		keys_remember_comm(keys, item->sample.tid, item->comm);
	return keys->needs & NEEDS_PAST && !is_sample(item) ? past_follow(&keys->past, item) : NULL;
}

struct sonde_error *keys_check(const struct keys *keys)
{
	TRY_ALLOC(!keys->failed);
	return buffer_check(&keys->text) ?: labels_check(&keys->full) ?: labels_check(&keys->brief);
}

void keys_free(struct keys *keys)
{
	labels_free(&keys->full);
	labels_free(&keys->brief);
	interner_free(&keys->texts);
	buffer_free(&keys->text);
	table_free(&keys->comms);
	trace_formats_free(&keys->formats);
	past_free(&keys->past);
	table_free(&keys->parents.verdicts);
	table_free(&keys->last_callers.verdicts);
	table_free(&keys->modules);
	table_free(&keys->lines);
}

const char *keys_function_name(struct keys *keys, const struct function *function)
{
	if (!function->symbol && function == function->module->unknown)
		return NULL;
	return label_of_function(&keys->full, function).text;
}

bool keys_match(struct keys *keys, struct matcher *matcher, const struct function *function)
{
	struct table_slot *known = table_insert(&matcher->verdicts, function->index);

	keys->failed |= !known;
	if (!known || !function->symbol)
		return false;
	if (!known->number) {
		const char *name = keys_function_name(keys, function);

		known->number = regexec(&matcher->pattern->regex, name, 0, NULL, 0) ? 2 : 1;
	}
	return known->number == 1;
}

bool keys_put_line(struct keys *keys, const struct scope *scope)
{
	if (scope->file)
		put_file_line(&keys->text, scope->file, scope->line, keys->has_full_paths);
	return scope->file;
}

static uint64_t self_period(const struct row_cost *cost)
{
	return cost->self.period;
}

static uint64_t self_samples(const struct row_cost *cost)
{
	return cost->self.samples;
}

static uint64_t children_period(const struct row_cost *cost)
{
	return cost->children;
}

static uint64_t kernel_period(const struct row_cost *cost)
{
	return cost->in_kernel;
}

static uint64_t user_period(const struct row_cost *cost)
{
	return cost->self.period - cost->in_kernel;
}

static const struct column_kind cost_kinds[] = {
	{ "overhead", "Overhead", 8, self_period, .is_share = true },
	{ "overhead_sys", "sys", 8, kernel_period, .is_share = true },
	{ "overhead_us", "usr", 8, user_period, .is_share = true },
	{ "overhead_children", "Children", 8, children_period, .is_share = true },
	{ "sample", "Samples", 12, self_samples },
	{ "period", "Period", 12, self_period },
	{ NULL },
};

/* Their order settles what an abbreviation means, as in perf. */
static const struct column_kind *const families[] = {
	code_kinds, sample_kinds, cost_kinds, branch_kinds, memory_kinds, NULL,
};

struct sonde_error *column_kind_find(const char *name, const struct column_kind **kind)
{
	AUTO_BUFFER struct buffer names = { 0 };

	for (const struct column_kind *const *family = families; *family; family++) {
		for (*kind = *family; (*kind)->name; ++*kind) {
			if (strncasecmp((*kind)->name, name, strlen(name)) == 0)
				return NULL;
			put_string(&names, (*kind)->name);
		}
	}
	return names_error_unsupported("key", name, &names);
}
