#include "pipeline/filter.h"

#include <stdio.h>

#include "binary/demangle.h"

static uint64_t time_at_share(uint64_t share, uint64_t first, uint64_t last)
{
	return first + (uint64_t)((unsigned __int128)(last - first) * share / NS_PER_S);
}

void filter_set_duration(struct filter *filter, uint64_t first, uint64_t last)
{
	vec_each(span, &filter->times) {
		if (!span->is_share)
			continue;

		/* Slices that touch must not share a sample. */
		bool has_next = span->end < NS_PER_S;

		*span = (struct time_span){ time_at_share(span->start, first, last),
					    time_at_share(span->end, first, last) - has_next };
	}
}

struct sonde_error *filter_find_addresses(struct filter *filter)
{
	filter->addresses.count = 0;
	vec_each(name, &filter->functions) {
		char *end;
		uint64_t address = strtoull(*name, &end, 16);

		TRY_ALLOC(*end || !address || vec_push(&filter->addresses, address));
	}
	return NULL;
}

static bool takes_time(const struct filter *filter, uint64_t time)
{
	vec_each(span, &filter->times)
		if (span->start <= time && time <= span->end)
			return true;
	return !filter->times.count;
}

bool filter_takes_moment(const struct filter *filter, const struct sonde_sample *sample)
{
	return takes_time(filter, sample->time) &&
	       (!filter->has_cpus || cpus_has(&filter->cpus, sample->cpu));
}

static bool takes_id(const task_list *ids, pid_t wanted)
{
	vec_each(id, ids)
		if (*id == wanted)
			return true;
	return !ids->count;
}

static bool takes_name(const name_list *names, const char *wanted)
{
	vec_each(name, names)
		if (equal(*name, wanted))
			return true;
	return !names->count;
}

bool filter_takes_task(const struct filter *filter, const struct item *item)
{
	return takes_id(&filter->pids, item->sample.pid) &&
	       takes_id(&filter->tids, item->sample.tid) && takes_name(&filter->comms, item->comm);
}

static bool takes_demangled(const name_list *names, const char *symbol, bool with_parameters)
{
	AUTO_BUFFER struct buffer name = { 0 };

	put_demangled(&name, symbol, with_parameters);
	return takes_name(names, buffer_text(&name));
}

/* The process that one of perf's two names for JIT code has in it; or else 0. */
static pid_t jit_owner(const char *name)
{
	pid_t pid = (pid_t)strtol(name + strcspn(name, "0123456789"), NULL, 10);
	char of_report[32], of_script[32];

	snprintf(of_report, sizeof of_report, "[JIT] tid %d", pid);
	snprintf(of_script, sizeof of_script, "/tmp/perf-%d.map", pid);
	return equal(name, of_report) || equal(name, of_script) ? pid : 0;
}

static bool takes_module(const struct filter *filter, const struct module *module)
{
	vec_each(name, &filter->modules)
		if (module->kind == MODULE_ANONYMOUS && jit_owner(*name))
			return true;
	return takes_name(&filter->modules, module->name) ||
	       takes_name(&filter->modules, module->path);
}

bool filter_takes_jit_of(const struct filter *filter, pid_t pid)
{
	vec_each(name, &filter->modules)
		if (jit_owner(*name) == pid)
			return true;
	return takes_name(&filter->modules, ANONYMOUS_PATH);
}

bool filter_takes_code(const struct filter *filter, const struct module *module,
		       const struct function *function)
{
	AUTO_BUFFER struct buffer label = { 0 };

	if (!function->symbol && filter->functions.count)
		put_nameless_label(&label, function);

	const char *symbol = function->symbol ?: buffer_text(&label);

	return takes_module(filter, module) && (takes_name(&filter->functions, symbol) ||
						takes_demangled(&filter->functions, symbol, true) ||
						takes_demangled(&filter->functions, symbol, false));
}

bool filter_takes_address(const struct filter *filter, const struct frame *leaf)
{
	const struct function *function = leaf->site->function;
	uint64_t start =
		leaf->address - (has_bounds(function) ? leaf->offset - function->start : 0);

	vec_each(address, &filter->addresses)
		if (*address == leaf->address || *address == start)
			return takes_module(filter, leaf->module);
	return false;
}

static void free_names(name_list *names)
{
	vec_each(name, names)
		free(*name);
	vec_free(names);
}

void filter_free(struct filter *filter)
{
	vec_free(&filter->times);
	vec_free(&filter->addresses);
	vec_free(&filter->pids);
	vec_free(&filter->tids);
	free_names(&filter->comms);
	free_names(&filter->modules);
	free_names(&filter->functions);
}
