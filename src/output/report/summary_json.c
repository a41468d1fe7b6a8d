#include "analysis/ranking.h"
#include "output/amounts.h"
#include "output/labels.h"
#include "output/report/summary.h"
#include "output/trust.h"

enum {
	PATHS_LISTED = 100,
};

static struct sonde_error *json_functions(struct json *json, struct labels *labels,
					  const struct call_tree *tree, bool has_split)
{
	AUTO_VEC cost_list costs = { 0 };

	TRY(function_costs(tree, &costs));
	rank_by_self(&costs);
	json_open(json, "functions", '[');
	vec_each(cost, &costs) {
		const struct function *function = cost->function;

		json_open(json, NULL, '{');
		json_text(json, "name", label_of_function(labels, function).text);
		json_text(json, "module", label_of_module(labels, function->module).text);
		if (function->is_inlined)
			json_bool(json, "inlined", true);
		else if (function != function->module->unknown)
			json_address(json, "start", function->start);
		json_number(json, "self", cost->self);
		json_number(json, "total", cost->total);
		if (has_split) {
			json_split(json, "self_us", &cost->self_split);
			json_split(json, "total_us", &cost->total_split);
		}
		json_close(json, '}');
	}
	json_close(json, ']');
	return NULL;
}

static struct sonde_error *json_paths(struct json *json, struct labels *labels,
				      const struct call_tree *tree)
{
	CLEANUP(hot_paths_free) struct hot_paths paths;
	AUTO_VEC function_list path = { 0 };

	TRY(hot_paths_find(tree, &paths));
	json_open(json, "paths", '[');
	for (size_t rank = 0; rank < MIN(paths.leaves.count, PATHS_LISTED); rank++) {
		TRY(hot_path_at(&paths, rank, &path));
		json_open(json, NULL, '{');
		json_number(json, "period", paths.leaves.items[rank]->self);
		json_open(json, "functions", '[');
		vec_each(function, &path)
			json_text(json, NULL, label_of_function(labels, *function).text);
		json_close(json, ']');
		json_close(json, '}');
	}
	json_close(json, ']');
	return NULL;
}

struct sonde_error *put_summary_json(struct buffer *out, const struct replay *replay,
				     const struct profile *profile, bool keeps_mangled)
{
	CLEANUP(labels_free) struct labels labels = { LABELS_FULL, .keeps_mangled = keeps_mangled };
	const struct catalog *catalog = replay->pipeline->catalog;
	struct json json = { out };

	json_open(&json, NULL, '{');
	json_trust(&json, replay->pipeline, replay_damage(replay));
	json_open(&json, "events", '[');
	vec_each(event, &catalog->events) {
		if (is_in_wall_clock(catalog, event))
			continue;

		const struct weight *taken = &profile_of(profile, event->index)->taken;
		CLEANUP(call_tree_free) struct call_tree tree;

		TRY(profile_call_tree(profile, event->index, &tree));
		json_open(&json, NULL, '{');
		json_text(&json, "name", label_of_event(&labels, event).text);
		json_number(&json, "samples", taken->samples);
		json_number(&json, "period", taken->period);
		if (is_wall_clock(event))
			json_split(&json, "wall_us", &profile_of(profile, event->index)->split);
		TRY(json_functions(&json, &labels, &tree, is_wall_clock(event)));
		TRY(json_paths(&json, &labels, &tree));
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
	put_char(out, '\n');
	return labels_check(&labels);
}
