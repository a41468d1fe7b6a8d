#include "output/mem/mem_overview.h"
#include "output/text.h"
#include "output/trust.h"

static const struct {
	const char *list, *detail;
} keys[BREAKDOWNS] = {
	[BY_LEVEL] = { "levels", "operation" },	   [BY_TLB] = { "tlb" },
	[BY_CODE] = { "functions", "module" },	   [BY_SOURCE_LINE] = { "lines", "function" },
	[BY_VARIABLE] = { "variables", "module" }, [BY_MAPPING] = { "mappings" },
};

static void json_cost(struct json *json, struct access_cost cost,
		      const struct percentiles *percentiles)
{
	json_number(json, "samples", cost.samples);
	if (!cost.timed) {
		json_text(json, "latency", NULL);
		return;
	}
	json_open(json, "latency", '{');
	json_number(json, "samples", cost.timed);
	json_number(json, "sum", cost.latency);
	if (percentiles->max) {
		json_number(json, "p50", percentiles->p50);
		json_number(json, "p90", percentiles->p90);
		json_number(json, "p99", percentiles->p99);
		json_number(json, "max", percentiles->max);
	}
	json_close(json, '}');
}

static void json_weighted(struct json *json, struct access_cost cost)
{
	json_open(json, "weighted", '{');
	json_number(json, "accesses", cost.weighted.accesses);
	json_number(json, "timed", cost.weighted.timed);
	json_number(json, "latency", cost.weighted.latency);
	json_close(json, '}');
}

static struct sonde_error *json_rows(struct json *json, struct overview *overview,
				     const struct event_accesses *event, enum breakdown breakdown,
				     size_t most)
{
	CLEANUP(mem_rows_free) struct mem_rows rows;
	struct percentiles percentiles;

	TRY(mem_rows_make(&rows, overview, event, breakdown));
	json_open(json, keys[breakdown].list, '[');
	for (size_t i = 0; i < rows.all.count && (breakdown < BY_CODE || i < most); i++) {
		const struct mem_row *row = &rows.all.items[i];

		TRY(latencies_percentiles(&row->latencies, &percentiles));
		json_open(json, NULL, '{');
		json_text(json, "name", row->name);
		if (keys[breakdown].detail)
			json_text(json, keys[breakdown].detail, *row->detail ? row->detail : NULL);
		json_cost(json, row->cost, &percentiles);
		json_weighted(json, row->cost);
		json_close(json, '}');
	}
	json_close(json, ']');
	return NULL;
}

static struct sonde_error *json_event(struct json *json, struct overview *overview, size_t index,
				      size_t rows)
{
	const struct catalog_event *event =
		&overview->replay->pipeline->catalog->events.items[index];
	const struct event_accesses *accesses = &overview->accesses.events.items[index];
	struct percentiles percentiles;

	TRY(event_percentiles(accesses, &percentiles));
	json_open(json, NULL, '{');
	json_text(json, "name", label_of_event(&overview->labels, event).text);
	json_bool(json, "page_faults", counts_page_faults(&event->attr));
	json_cost(json, accesses->whole, &percentiles);
	json_weighted(json, accesses->whole);
	json_number(json, "other_samples", accesses->others);
	for (enum breakdown breakdown = 0; breakdown < BREAKDOWNS; breakdown++)
		TRY(json_rows(json, overview, accesses, breakdown, rows));
	json_close(json, '}');
	return NULL;
}

static void json_traffic(struct json *json, const struct traffic *traffic)
{
	json_cost(json, traffic->cost, &(struct percentiles){ 0 });
	json_number(json, "stores", traffic->stores);
	json_number(json, "hitm", traffic->transfers);
}

static void json_ids(struct json *json, const char *key, const id_list *ids)
{
	json_open(json, key, '[');
	vec_each(id, ids)
		json_number(json, NULL, *id);
	json_close(json, ']');
}

static struct sonde_error *json_use(struct json *json, struct overview *overview,
				    const struct contended_line *line, const struct line_use *use)
{
	const struct site *site = site_at(overview, use->touches->site);
	const struct function *data = data_at(overview, use->touches->data);
	struct labels *labels = &overview->labels;
	AUTO_BUFFER struct buffer source = { 0 };
	AUTO_VEC id_list tids = { 0 };
	AUTO_VEC id_list cpus = { 0 };

	TRY(list_touchers(&overview->accesses.sharing, use, &tids, &cpus));
	json_open(json, NULL, '{');
	json_number(json, "offset", use->touches->place - line->place);
	json_text(json, "variable",
		  data->is_variable ? label_of_function(labels, data).text : NULL);
	if (data->is_variable)
		json_number(json, "variable_offset", use->touches->data_offset);
	json_text(json, "function", label_of_function(labels, site->function).text);
	json_text(json, "module", label_of_module(labels, site->module).text);
	json_address(json, "module_offset", site->offset);
	json_text(json, "line",
		  put_line_of_site(&source, overview, site) ? buffer_text(&source) : NULL);
	json_traffic(json, &use->traffic);
	json_ids(json, "tids", &tids);
	json_ids(json, "cpus", &cpus);
	json_close(json, '}');
	return buffer_check(&source);
}

static struct sonde_error *json_line(struct json *json, struct overview *overview,
				     const struct contended_line *line)
{
	const struct line_use *uses = &overview->contention.uses.items[line->first_use];
	const struct module *module = data_at(overview, uses->touches->data)->module;

	json_open(json, NULL, '{');
	json_address(json, module->is_shared ? "mapping_offset" : "address", line->place);
	json_text(json, "mapping", label_of_module(&overview->labels, module).text);
	if (line->pid)
		json_signed(json, "pid", line->pid);
	json_text(json, "sharing", sharing_kind_name(line->kind));
	json_traffic(json, &line->traffic);
	json_open(json, "uses", '[');
	for (size_t i = 0; i < line->use_count; i++)
		TRY(json_use(json, overview, line, &uses[i]));
	json_close(json, ']');
	json_close(json, '}');
	return NULL;
}

struct sonde_error *put_overview_json(struct buffer *out, struct overview *overview, size_t rows)
{
	const struct replay *replay = overview->replay;
	struct json json = { out };

	json_open(&json, NULL, '{');
	json_trust(&json, replay->pipeline, replay_damage(replay));
	json_open(&json, "events", '[');
	for (size_t i = 0; i < overview->accesses.events.count; i++)
		if (overview->accesses.events.items[i].whole.samples)
			TRY(json_event(&json, overview, i, rows));
	json_close(&json, ']');
	json_bool(&json, "lacks_data_mappings", lacks_data_mappings(overview));
	json_number(&json, "line_size", overview->accesses.sharing.line_size);
	json_open(&json, "contended_lines", '[');
	for (size_t i = 0; i < MIN(overview->contention.lines.count, rows); i++)
		TRY(json_line(&json, overview, &overview->contention.lines.items[i]));
	json_close(&json, ']');
	json_close(&json, '}');
	put_char(out, '\n');
	return NULL;
}
