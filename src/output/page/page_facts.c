#include "output/page/page_facts.h"

#include "analysis/wall_clock.h"
#include "output/trust.h"

static const struct {
	enum feature feature;
	const char *heading;
} facts[] = {
	{ FEATURE_HOSTNAME, "host" },
	{ FEATURE_OSRELEASE, "kernel" },
	{ FEATURE_ARCH, "architecture" },
	{ FEATURE_CPUDESC, "CPU" },
};

/* The recorder's command line; or only what follows its "--", which may be nothing. */
static void put_command(struct buffer *out, const struct replay *replay, bool only_profiled)
{
	struct cursor words = feature_body(reader_features(replay->reader), FEATURE_CMDLINE);
	bool is_wanted = !only_profiled;

	for (uint32_t i = 0, count = take_u32(&words); i < count && !words.overrun; i++) {
		const char *word = take_sized_string(&words);

		if (is_wanted)
			put_format(out, "%s%s", out->size ? " " : "", i ? word : basename(word));
		is_wanted |= equal(word, "--");
	}
}

void pack_title(struct packer *packer, const struct replay *replay)
{
	AUTO_BUFFER struct buffer command = { 0 };

	put_command(&command, replay, true);
	json_untrusted_text(&packer->json, "title",
			    command.size ? buffer_text(&command) : replay->path);
	packer->text.failed |= command.failed;
}

static void pack_pair(struct packer *packer, const char *heading, const char *text)
{
	json_open(&packer->json, NULL, '[');
	json_text(&packer->json, NULL, heading);
	json_untrusted_text(&packer->json, NULL, text);
	json_close(&packer->json, ']');
}

void pack_facts(struct packer *packer, const struct replay *replay)
{
	AUTO_BUFFER struct buffer command = { 0 };

	pack_pair(packer, "recording", replay->path);
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		struct cursor body =
			feature_body(reader_features(replay->reader), facts[i].feature);
		const char *text = take_sized_string(&body);

		if (*text)
			pack_pair(packer, facts[i].heading, text);
	}
	put_command(&command, replay, false);
	if (command.size)
		pack_pair(packer, "recorded by", buffer_text(&command));
	packer->text.failed |= command.failed;
}

void pack_trust(struct packer *packer, const struct replay *replay)
{
	AUTO_BUFFER struct buffer lines = { 0 };

	put_trust(&lines, replay->pipeline, replay_damage(replay), SIZE_MAX);
	put_char(&lines, '\0');
	packer->text.failed |= lines.failed;
	for (char *rest = lines.failed ? NULL : lines.data; rest && *rest;) {
		char *line = strsep(&rest, "\n");
		const char *heading = strsep(&line, " ");

		pack_pair(packer, heading, line ? line + strspn(line, " ") : "");
	}
}

void pack_event(struct packer *packer, const struct catalog_event *event, struct weight weight,
		bool counts_samples)
{
	struct json *json = &packer->json;

	json_open(json, NULL, '{');
	json_untrusted_text(json, "name", event->name);
	json_text(json, "unit",
		  counts_samples       ? "samples"
		  : counts_time(event) ? "nanoseconds"
				       : "events");
	json_bool(json, "isWallClock", is_wall_clock(event));
	json_number(json, "samples", weight.samples);
	json_number(json, "weight", weight.period);
	json_bool(json, "hasStacks", has_stacks(&event->attr));
	json_close(json, '}');
}

void pack_thread(struct packer *packer, pid_t pid, pid_t tid, const char *name, const char *process)
{
	json_open(&packer->json, NULL, '{');
	json_signed(&packer->json, "pid", pid);
	json_signed(&packer->json, "tid", tid);
	json_untrusted_text(&packer->json, "name", name);
	json_untrusted_text(&packer->json, "process", process);
	json_close(&packer->json, '}');
}
