#include "analysis/exception_log.h"
#include "output/exceptions.h"
#include "output/json.h"
#include "output/labels.h"
#include "output/text.h"

struct listing {
	struct buffer out;
	struct json json;
	struct labels labels;
};

static void listing_free(struct listing *listing)
{
	buffer_free(&listing->out);
	labels_free(&listing->labels);
}

static void json_origin(struct json *json, struct labels *labels,
			const struct occurrence *occurrence)
{
	json_number(json, "level", occurrence->level);
	if (occurrence->pid >= 0)
		json_signed(json, "pid", occurrence->pid);
	if (occurrence->tid >= 0) {
		json_signed(json, "tid", occurrence->tid);
		json_text(json, "comm", label_of_text(labels, occurrence->comm));
	}
	if (occurrence->cpu >= 0)
		json_signed(json, "cpu", occurrence->cpu);
	if (occurrence->time)
		json_number(json, "time", occurrence->time);
}

static void json_site(struct json *json, struct labels *labels, const struct site *site)
{
	if (site->function->symbol)
		json_text(json, "function", label_of_function(labels, site->function).text);
	if (site->module->kind != MODULE_UNMAPPED) {
		json_text(json, "module", label_of_module(labels, site->module).text);
		json_address(json, "offset", site->offset);
	}
	if (site->scopes->file) {
		json_text(json, "file", label_of_text(labels, site->scopes->file));
		json_number(json, "line", site->scopes->line);
	}
}

static struct sonde_error *json_occurrence(void *context, const struct occurrence *occurrence)
{
	struct listing *listing = context;
	struct json *json = &listing->json;

	json_open(json, NULL, '{');
	json_text(json, "kind", exception_name(occurrence->kind));
	json_address(json, "from", occurrence->from);
	if (occurrence->resumption == RESUMES_UNKNOWN)
		json_text(json, "resumed_at", NULL);
	else
		json_address(json, "resumed_at", occurrence->resumed_at);
	json_text(json, "resumes", resumption_name(occurrence->resumption));
	if (occurrence->is_inferred)
		json_bool(json, "inferred", true);
	json_origin(json, &listing->labels, occurrence);
	json_site(json, &listing->labels, occurrence->site);
	json_close(json, '}');
	return print_if_long(&listing->out);
}

struct sonde_error *print_exceptions_json(struct replay *replay,
					  const struct exception_options *options)
{
	CLEANUP(listing_free)
	struct listing listing = {
		.json = { &listing.out },
		.labels = { LABELS_FULL, .keeps_mangled = options->keeps_mangled },
	};

	json_open(&listing.json, NULL, '{');
	json_open(&listing.json, "exceptions", '[');
	TRY(list_exceptions(replay, options->kinds, json_occurrence, &listing));
	json_close(&listing.json, ']');
	json_close(&listing.json, '}');
	put_char(&listing.out, '\n');
	TRY(labels_check(&listing.labels));
	return print_buffer(&listing.out);
}
