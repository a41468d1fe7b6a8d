#include <math.h>

#include "output/diff/diff.h"
#include "output/labels.h"
#include "output/trust.h"

static const char *const side_names[] = { [BEFORE] = "before", [AFTER] = "after" };

static void json_change(struct json *json, const char *key, const struct change *change)
{
	static const char *const verdicts[] = {
		[WITHIN_NOISE] = "noise", [GAINED] = "gained", [LOST] = "lost"
	};

	json_open(json, key, '{');
	for (enum side side = BEFORE; side < SIDES; side++) {
		json_open(json, side_names[side], '{');
		json_number(json, "samples", change->costs[side].samples);
		json_number(json, "period", change->costs[side].period);
		json_close(json, '}');
	}
	json_real(json, "percent", 100 * growth_of(change));
	json_real(json, "net_percent", 100 * net_growth_of(change));
	json_real(json, "visible_percent", 100 * change->visible);
	json_real(json, "score", change->score);
	json_text(json, "verdict", verdicts[change->verdict]);
	json_close(json, '}');
}

static struct sonde_error *json_functions(struct json *json, struct labels *labels,
					  const struct diff *diff)
{
	AUTO_VEC diff_ranking ranking = { 0 };

	TRY(rank_changes(diff, false, &ranking));
	json_open(json, "functions", '[');
	vec_each(ranked, &ranking) {
		const struct diff_function *function = *ranked;

		json_open(json, NULL, '{');
		json_text(json, "name", label_of_text(labels, function->name));
		json_text(json, "module", label_of_text(labels, function->function->module->path));
		json_bool(json, "new", is_only_in(function, AFTER));
		json_bool(json, "gone", is_only_in(function, BEFORE));
		json_change(json, "self", &function->self);
		if (diff->has_totals)
			json_change(json, "total", &function->total);
		json_close(json, '}');
	}
	json_close(json, ']');
	return NULL;
}

static void json_regression(struct json *json, struct labels *labels,
			    const struct diff_outcome *outcome)
{
	const struct diff_function *culprit = outcome->culprit;

	if (!outcome->regression) {
		json_text(json, "regression", NULL);
		return;
	}
	json_open(json, "regression", '{');
	json_text(json, "function", culprit ? label_of_text(labels, culprit->name) : NULL);
	json_text(json, "cost",
		  !culprit				  ? "whole"
		  : outcome->regression == &culprit->self ? "self"
							  : "total");
	json_real(json, "net_percent", 100 * net_growth_of(outcome->regression));
	json_close(json, '}');
}

struct sonde_error *put_diff_json(struct buffer *out, const struct comparison *comparison)
{
	CLEANUP(labels_free) struct labels labels = { LABELS_FULL };
	const struct diff_outcome *outcome = &comparison->outcome;
	const struct diff_rules *rules = &comparison->rules;
	struct json json = { out };

	json_open(&json, NULL, '{');
	for (enum side side = BEFORE; side < SIDES; side++) {
		const struct replay *replay = comparison->replays[side];

		json_open(&json, side_names[side], '{');
		json_text(&json, "path", label_of_text(&labels, replay->path));
		json_text(&json, "event",
			  label_of_text(&labels, comparison->sources[side].event->name));
		json_trust(&json, replay->pipeline, replay_damage(replay));
		json_close(&json, '}');
	}
	json_bool(&json, "changed", outcome->changed || comparison->diff.whole.verdict);
	json_real(&json, "limit_percent", rules->has_limit ? 100 * rules->limit : NAN);
	json_regression(&json, &labels, outcome);
	json_bool(&json, "too_short", is_too_short(comparison));
	json_real(&json, "drift_percent", 100 * (outcome->drift - 1));
	json_real(&json, "dispersion", outcome->dispersion);
	json_change(&json, "whole", &comparison->diff.whole);
	TRY(json_functions(&json, &labels, &comparison->diff));
	json_close(&json, '}');
	put_char(out, '\n');
	return labels_check(&labels);
}
