#include <fnmatch.h>

#include "cli/cli.h"
#include "cli/options.h"
#include "output/json.h"
#include "output/text.h"
#include "record/event_survey.h"

enum {
	OPTION_NO_DESCRIPTIONS = FIRST_LONG_ONLY,
	OPTION_RAW_DUMP,
	NAME_COLUMNS = 50,
};

static const struct {
	const char *word, *long_word, *label, *plural;
} kinds[KIND_COUNT] = {
	[KIND_HARDWARE] = { "hw", "hardware", "Hardware event", "hardware events" },
	[KIND_SOFTWARE] = { "sw", "software", "Software event", "software events" },
	[KIND_CACHE] = { "cache", "hwcache", "Hardware cache event", "cache events" },
	[KIND_PMU] = { "pmu", "pmu", "Kernel PMU event", "PMU events" },
	[KIND_PFM] = { "pfm", "pfm", "libpfm4 event", "CPU-specific events" },
	[KIND_TRACEPOINT] = { "tracepoint", "tracepoint", "Tracepoint event", "tracepoints" },
};

struct listing {
	bool as_json, names_only, no_descriptions, has_operands;
	bool whole[KIND_COUNT]; /* the kinds that were asked for as such */
	VEC(const char *) patterns;
	struct buffer out;
	struct json json;
	size_t count;
};

static const struct option_spec options[] = {
	{ 'j', "json", NULL, "print the events as JSON" },
	{ OPTION_NO_DESCRIPTIONS, "no-desc", NULL, "leave out the descriptions" },
	{ OPTION_RAW_DUMP, "raw-dump", NULL, "print only the names, with spaces between them" },
	{ 0 },
};

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct listing *listing = context;

	(void)value;
	listing->as_json |= id == 'j';
	listing->no_descriptions |= id == OPTION_NO_DESCRIPTIONS;
	listing->names_only |= id == OPTION_RAW_DUMP;
	return NULL;
}

static struct sonde_error *take_operand(void *context, const char *word)
{
	struct listing *listing = context;

	listing->has_operands = true;
	if (equal(word, "metric") || equal(word, "metricgroup") || equal(word, "sdt"))
		return error_new(ENOTSUP, "perf's list of '%s' is not supported", word);
	for (size_t kind = 0; kind < KIND_COUNT; kind++) {
		if (equal(word, kinds[kind].word) || equal(word, kinds[kind].long_word)) {
			listing->whole[kind] = true;
			return NULL;
		}
	}
	TRY_ALLOC(vec_push(&listing->patterns, word));
	return NULL;
}

static bool matches(const char *pattern, const char *name)
{
	return name && (strcasestr(name, pattern) || fnmatch(pattern, name, FNM_CASEFOLD) == 0);
}

static bool wants(void *context, const struct offer *offer)
{
	const struct listing *listing = context;

	vec_each(pattern, &listing->patterns)
		if (matches(*pattern, offer->name) || matches(*pattern, offer->alias))
			return true;
	return listing->whole[offer->kind];
}

static void put_json(struct json *json, const struct offer *offer)
{
	json_open(json, NULL, '{');
	json_untrusted_text(json, "name", offer->name);
	json_untrusted_text(json, "alias", offer->alias);
	json_text(json, "kind", kinds[offer->kind].word);
	json_untrusted_text(json, "description", offer->description);
	json_close(json, '}');
}

static void put_lines(struct buffer *out, const struct offer *offer, bool with_description)
{
	put_text(out, "  ");

	size_t start = out->size;

	put_printable(out, offer->name);
	if (offer->alias)
		put_format(out, " OR %s", offer->alias);
	put_repeated(out, ' ', NAME_COLUMNS - MIN(out->size - start, NAME_COLUMNS));
	put_format(out, " [%s]\n", kinds[offer->kind].label);
	if (offer->description && with_description) {
		put_text(out, "       [");
		put_printable(out, offer->description);
		put_text(out, "]\n");
	}
}

static void take(void *context, const struct offer *offer)
{
	struct listing *listing = context;

	if (listing->as_json) {
		put_json(&listing->json, offer);
	} else if (listing->names_only) {
		put_text(&listing->out, listing->count ? " " : "");
		put_printable(&listing->out, offer->name);
	} else {
		put_lines(&listing->out, offer, !listing->no_descriptions);
	}
	listing->count++;
}

/* On one line, with the cure where that is a command which the first line announces. */
static void say_absent(enum event_kind kind, const struct sonde_error *reason)
{
	const char *message = sonde_error_message(reason);
	const char *rest = strchrnul(message, '\n');
	bool has_command = *rest && rest > message && rest[-1] == ':';

	say("no %s: %.*s%s", kinds[kind].plural, (int)(rest - message), message,
	    has_command ? rest + strspn(rest, "\n ") - 1 : "");
}

static struct sonde_error *list(struct listing *listing)
{
	struct survey survey = { wants, take, listing };

	listing->json.out = &listing->out;
	if (listing->as_json) {
		json_open(&listing->json, NULL, '{');
		json_open(&listing->json, "events", '[');
	}
	for (enum event_kind kind = 0; kind < KIND_COUNT; kind++) {
		listing->whole[kind] |= !listing->has_operands;
		if (!listing->whole[kind] && !listing->patterns.count)
			continue;

		struct sonde_error *reason = survey_kind(&survey, kind);

		/* With a pattern, what has no names to match is only worth a line if hidden. */
		if (reason && (listing->whole[kind] || survey.known || kind == KIND_TRACEPOINT))
			say_absent(kind, reason);
		sonde_error_free(reason);
	}
	if (listing->as_json) {
		json_close(&listing->json, ']');
		json_close(&listing->json, '}');
	}
	if (listing->as_json || listing->names_only)
		put_char(&listing->out, '\n');
	if (!listing->count && listing->patterns.count)
		say("no event that opens here matches");
	return print_buffer(&listing->out);
}

int run_list(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde list [OPTION]... [PATTERN|hw|sw|cache|tracepoint|pmu|pfm]...\n"
		"Shows the events that open on this machine, for this user.\n",
		options,
		apply,
		take_operand,
		.examples = "  sonde list sw         # the kernel's own events\n"
			    "  sonde list 'sched:*'  # the scheduler's tracepoints\n",
	};
	struct listing listing = { 0 };
	int status;

	if (options_read(&command, argc, argv, &listing, &status))
		status = say_error(list(&listing), EXIT_FAILURE);
	vec_free(&listing.patterns);
	buffer_free(&listing.out);
	return status;
}
