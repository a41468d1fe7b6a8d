#include "output/page/page_tables.h"

#include "abi/sample.h"
#include "analysis/exception_table.h"
#include "output/site_text.h"

enum {
	MOST_ROWS = 200,
};

static bool is_instruction_trace(const struct replay *replay)
{
	return reader_description(replay->reader)->trace_type == TRACE_CORESIGHT;
}

/* The address of a traced branch is its target. */
bool tells_of_memory(const struct replay *replay, const struct catalog_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (!(attr->sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)) ||
	    attr->type == PERF_TYPE_TRACEPOINT || is_instruction_trace(replay))
		return false;
	return attr->type != PERF_TYPE_SOFTWARE || counts_page_faults(attr);
}

struct sonde_error *pack_memory(struct packer *packer, struct overview *overview)
{
	struct sharing *sharing = &overview->accesses.sharing;
	uint64_t samples = 0;

	vec_each(event, &overview->accesses.events)
		samples += event->whole.samples;
	if (!samples) {
		json_text(&packer->json, "memory", NULL);
		return NULL;
	}
	sharing->line_size = recorded_line_size(overview->replay);
	TRY(sharing_find(sharing, overview->replay->pipeline->namer.functions.items,
			 &overview->contention));
	TRY(put_overview_json(json_value(&packer->json, "memory"), overview, MOST_ROWS));
	TRY(buffer_check(&packer->text));
	packer->text.size--; /* a line feed would end the page's JSON */
	return labels_check(&overview->labels);
}

bool has_exceptions(const struct replay *replay)
{
	return is_instruction_trace(replay) && !replay->itrace.is_off;
}

bool can_read_again(const struct replay *replay)
{
	struct stat status;

	return !equal(replay->path, "-") && stat(replay->path, &status) == 0 &&
	       (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

static void json_counts(struct json *json, const struct exception_counts *counts)
{
	json_number(json, "count", counts->all);
	for (enum resumption resumption = 0; resumption < RESUMPTIONS; resumption++)
		json_number(json, resumption_name(resumption), counts->resumed[resumption]);
}

static void pack_kinds(struct json *json, const struct exception_table *table)
{
	json_open(json, "kinds", '[');
	for (enum exception_kind kind = 0; kind < EXCEPTION_KINDS; kind++) {
		if (!table->kinds[kind].all)
			continue;
		json_open(json, NULL, '{');
		json_text(json, "kind", exception_name(kind));
		json_counts(json, &table->kinds[kind]);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static struct sonde_error *pack_instruction(struct packer *packer, struct labels *labels,
					    const struct exception_row *row)
{
	const struct site *site = row->site;
	struct json *json = &packer->json;
	AUTO_BUFFER struct buffer line = { 0 };

	json_open(json, NULL, '{');
	json_text(json, "kind", exception_name(row->kind));
	json_text(json, "function", label_of_function(labels, site->function).text);
	json_text(json, "module", label_of_module(labels, site->module).text);
	json_address(json, "offset", site->offset);
	json_text(json, "line", site_line(&line, site, true));
	json_counts(json, &row->counts);
	json_close(json, '}');
	return buffer_check(&line) ?: labels_check(labels);
}

static struct sonde_error *open_again(struct replay *again, struct replay *replay)
{
	TRY(replay_open(again, replay->path, true));
	again->show_progress = replay->show_progress;
	again->pipeline->machine.modules.search = replay->pipeline->machine.modules.search;
	again->pipeline->filter = replay->pipeline->filter;
	replay->pipeline->filter = (struct filter){ 0 };
	return NULL;
}

struct sonde_error *pack_exceptions(struct packer *packer, struct replay *replay,
				    bool keeps_mangled)
{
	CLEANUP(replay_close) struct replay again = { 0 };
	CLEANUP(exception_table_free) struct exception_table table = { 0 };
	CLEANUP(labels_free) struct labels labels = { LABELS_FULL, .keeps_mangled = keeps_mangled };
	struct json *json = &packer->json;

	if (has_exceptions(replay) && can_read_again(replay)) {
		TRY(open_again(&again, replay));
		TRY(exception_table_fill(&table, &again, 0));
	}
	if (!table.whole.all) {
		json_text(json, "exceptions", NULL);
		return NULL;
	}
	json_open(json, "exceptions", '{');
	json_counts(json, &table.whole);
	pack_kinds(json, &table);
	json_open(json, "instructions", '[');
	for (size_t i = 0; i < MIN(table.rows.count, MOST_ROWS); i++)
		TRY(pack_instruction(packer, &labels, &table.rows.items[i]));
	json_close(json, ']');
	json_close(json, '}');
	return NULL;
}
