#include "output/trust.h"
#include "output/trust_reasons.h"
#include "output/trust_waits.h"

static void json_unnamed(struct json *json, const struct modules *modules)
{
	json_open(json, "unnamed_by_module", '[');
	vec_each(module, &modules->all) {
		if (!(*module)->unnamed_samples)
			continue;
		json_open(json, NULL, '{');
		json_untrusted_text(json, "module", (*module)->path);
		json_number(json, "samples", (*module)->unnamed_samples);
		json_text(json, "cause", unnamed_reason(*module)->key);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void json_trace_gaps(struct json *json, const struct trace_gaps *gaps)
{
	const struct {
		const char *key;
		uint64_t count;
	} all[] = {
		{ "truncated", gaps->truncated },  { "partial", gaps->partial },
		{ "collided", gaps->collided },	   { "overflow", gaps->overflows },
		{ "absent", gaps->absent },	   { "damaged", gaps->damage },
		{ "no_code", gaps->without_code },
	};

	json_open(json, "trace_gaps", '{');
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i].count)
			json_number(json, all[i].key, all[i].count);
	json_close(json, '}');
}

void json_trust(struct json *json, const struct pipeline *pipeline, const char *damage)
{
	const struct quality *quality = &pipeline->quality;

	json_open(json, "trust", '{');
	json_number(json, "samples", quality->samples);
	json_number(json, "lost", quality_lost(quality));
	json_number(json, "cut", quality_cut(quality));
	json_number(json, "unnamed", quality->unnamed);
	json_number(json, "lost_tracking", quality->dropped_tracking);
	json_number(json, "throttles", quality->throttles);
	json_number(json, "unfollowed_execs", pipeline->machine.escapes);
	json_bool(json, "kernel_denied", quality->kernel_denied);
	json_bool(json, "by_ptrace", quality->by_ptrace);
	json_untrusted_text(json, "partial", damage);
	json_open(json, "cut_by_cause", '{');
	for (size_t cause = 0; cause < CUT_CAUSES; cause++)
		if (quality->cuts[cause].count)
			json_number(json, cut_reasons[cause].key, quality->cuts[cause].count);
	json_close(json, '}');
	if (has_waits(pipeline->catalog))
		json_waits(json, &quality->wall);
	json_trace_gaps(json, &quality->trace);
	json_unnamed(json, &pipeline->machine.modules);
	json_close(json, '}');
}
