#include "output/report/report_plan.h"

#include "precise/ibs_recording.h"

#include "analysis/branches.h"
#include "output/memory_text.h"

static struct column *find_column(struct plan *plan, const struct column_kind *kind)
{
	for (size_t i = 0; i < plan->column_count; i++)
		if (plan->columns[i].kind == kind)
			return &plan->columns[i];
	if (!plan->has_children && equal(kind->name, "overhead_children"))
		return NULL;

	struct column *column = &plan->columns[plan->column_count++];

	column->kind = kind;
	if (!kind->of_cost) {
		size_t *words = kind->of_code ? &plan->place_words : &plan->context_words;

		column->word = *words;
		*words += kind->number_of ? 1 : CELL_WORDS;
	}
	if (column_is(column, "overhead_children"))
		plan->children = column;
	if (column_is(column, "parent"))
		plan->parent = column;
	if (column_is(column, "symbol"))
		plan->symbol = column;
	plan->wants |= kind->wants;
	plan->needs |= kind->needs;
	return column;
}

static void sort_by(struct plan *plan, const struct column *column)
{
	for (size_t i = 0; i < plan->sort_count; i++)
		if (plan->sorted_by[i] == column)
			return;
	if (column)
		plan->sorted_by[plan->sort_count++] = column;
}

static struct sonde_error *add_if(kind_list *list, bool is_wanted, const char *name)
{
	const struct column_kind *kind;

	if (!is_wanted)
		return NULL;
	TRY(column_kind_find(name, &kind));
	TRY_ALLOC(vec_push(list, kind));
	return NULL;
}

static struct sonde_error *add_all(kind_list *list, const kind_list *more)
{
	vec_each(kind, more)
		TRY_ALLOC(vec_push(list, *kind));
	return NULL;
}

static bool has(const kind_list *list, const char *name)
{
	vec_each(kind, list)
		if (equal((*kind)->name, name))
			return true;
	return false;
}

/* As in perf, keys that name one of the two shares leave out the other. */
static bool has_share(const struct plan *plan, const char *name)
{
	const kind_list *keys = &plan->options->sort;

	if (has_own_fields(plan->options))
		return false;
	return has(keys, name) || !plan->has_children ||
	       (!has(keys, "overhead") && !has(keys, "overhead_children"));
}

static struct sonde_error *list_fields(kind_list *list, const struct plan *plan)
{
	const struct report_options *options = plan->options;
	bool has_defaults = !has_own_fields(options);

	TRY(add_if(list, has_share(plan, "overhead_children"), "overhead_children"));
	TRY(add_if(list, has_share(plan, "overhead"), "overhead"));
	TRY(add_if(list, has_defaults && options->shows_modes, "overhead_sys"));
	TRY(add_if(list, has_defaults && options->shows_modes, "overhead_us"));
	TRY(add_if(list, has_defaults && options->shows_samples, "sample"));
	TRY(add_if(list, has_defaults && options->shows_period, "period"));
	return add_all(list, &options->fields);
}

static bool are_all_tracepoints(const struct catalog *catalog)
{
	bool any = false;

	vec_each(event, &catalog->events) {
		const struct perf_event_attr *attr = &event->attr;

		if (attr->type == PERF_TYPE_TRACEPOINT)
			any = true;
		else if (attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_DUMMY)
			return false;
	}
	return any;
}

static const char *default_keys(enum report_mode mode, const struct catalog *catalog)
{
	if (mode == MODE_MEMORY)
		return MEMORY_KEYS;
	if (mode == MODE_BRANCHES)
		return "comm,dso_from,symbol_from,symbol_to,cycles";
	if (wall_clock_of(catalog))
		return "state,comm,dso,symbol";
	return are_all_tracepoints(catalog) ? "trace" : "comm,dso,symbol";
}

static struct sonde_error *add_default_keys(kind_list *list, enum report_mode mode,
					    const struct replay *replay)
{
	AUTO_FREE char *names = strdup(default_keys(mode, replay->pipeline->catalog));
	bool has_third_latency = !is_arm(replay_arch(replay));

	TRY_ALLOC(names);
	for (char *rest = names, *name; (name = strsep(&rest, ","));)
		TRY(add_if(list, has_third_latency || !equal(name, "local_p_stage_cyc"), name));
	return NULL;
}

static struct sonde_error *list_sort_keys(kind_list *list, const struct plan *plan,
					  const struct replay *replay)
{
	const struct report_options *options = plan->options;
	const kind_list *given = &options->sort;
	bool has_defaults = given->count ? options->extends_sort : !has_own_fields(options);

	TRY(add_if(list, has_share(plan, "overhead_children") && !has(given, "overhead_children"),
		   "overhead_children"));
	TRY(add_if(list, has_share(plan, "overhead") && !has(given, "overhead"), "overhead"));
	if (has_defaults)
		TRY(add_default_keys(list, plan->mode, replay));
	TRY(add_all(list, given));
	return add_if(list, options->has_parent, "parent");
}

static const char *only_name(const name_list *names)
{
	return names->count == 1 ? names->items[0] : NULL;
}

/* Hides those that the filter allows only one value, unless no key would be left. */
static void hide_constant_columns(struct plan *plan, const struct filter *filter)
{
	bool has_other_keys = false;

	for (struct column *column = plan->columns; column->kind; column++) {
		if (column_is(column, "comm"))
			column->only_value = only_name(&filter->comms);
		if (column_is(column, "dso"))
			column->only_value = only_name(&filter->modules);
		if (column_is(column, "symbol"))
			column->only_value = only_name(&filter->functions);
		has_other_keys |= !column->kind->of_cost && !column->only_value;
	}
	for (struct column *column = plan->columns; column->kind; column++)
		column->is_hidden = column->only_value && has_other_keys;
}

static void plan_stacks(struct plan *plan, const struct replay *replay)
{
	const struct report_options *options = plan->options;
	/* perf expects stacks of a file with an index of traces, unless --itrace is given. */
	bool expects_stacks = replay->trace.decoder &&
			      reader_features(replay->reader)->bodies[FEATURE_AUXTRACE].size &&
			      !replay->itrace.is_given;
	bool any_stacks = false;

	vec_each(event, &replay->pipeline->catalog->events)
		any_stacks |= has_stacks(&event->attr) && plan->mode != MODE_BRANCHES;
	plan->has_children = (any_stacks || expects_stacks) && !options->omits_children &&
			     plan->mode == MODE_SAMPLES;
	plan->has_graphs = any_stacks && options->graph.style != GRAPH_NONE;
	plan->callers_first = options->graph.order == ORDER_DEFAULT
				      ? any_stacks && !options->omits_children
				      : options->graph.order == ORDER_CALLERS_FIRST;
	plan->omits_first_frame = !options->fields.count && options->sort.count &&
				  !options->extends_sort && options->sort.items[0]->marks_inlined;
	if (plan->has_children || plan->has_graphs)
		plan->wants |= WANT_STACKS | (options->omits_inlines ? 0 : WANT_INLINES);
	if (options->last_callers.is_compiled)
		plan->wants |= WANT_STACKS;
	if (plan->has_graphs && options->graph.key != BY_FUNCTION)
		plan->wants |= WANT_LINES;
}

static struct sonde_error *need_accesses(const struct catalog *catalog)
{
	vec_each(event, &catalog->events)
		if (event->attr.sample_type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_ADDR) ||
		    may_have_ibs_registers(&event->attr))
			return NULL;
	return error_new(ENODATA, "the recording has no memory accesses; make one with "
				  "sonde mem record, or with sonde record -d");
}

static struct sonde_error *plan_mode(struct plan *plan, const struct catalog *catalog)
{
	plan->mode = plan->options->mode ?: MODE_SAMPLES;
	if (plan->options->mode == MODE_AS_RECORDED && !wall_clock_of(catalog))
		vec_each(event, &catalog->events)
			if (has_branch_history(&event->attr))
				plan->mode = MODE_BRANCHES;
	if (plan->mode == MODE_MEMORY)
		return need_accesses(catalog);
	if (plan->mode != MODE_BRANCHES)
		return NULL;
	plan->wants |= WANT_BRANCHES;
	return need_branches(catalog);
}

static struct sonde_error *check_branch_keys(const struct plan *plan, const struct catalog *catalog)
{
	for (const struct column *column = plan->columns; column->kind; column++) {
		if (column->kind->needs & NEEDS_BRANCH && plan->mode != MODE_BRANCHES)
			return error_wrap(need_branches(catalog)
						  ?: error_new(EINVAL, "it needs -b"),
					  "the key '%s' is of branches", column->kind->name);
	}
	return NULL;
}

static bool is_by_function(const struct plan *plan)
{
	for (const struct column *column = plan->columns; column->kind; column++)
		if (column->kind->of_code && column != plan->symbol && !column_is(column, "dso"))
			return false;
	return plan->symbol && !plan->has_children && !plan->has_graphs;
}

static const struct column *address_column(const struct plan *plan)
{
	for (const struct column *column = plan->columns; column->kind; column++)
		if (column->kind->is_address && !plan->has_children && !plan->has_graphs)
			return column;
	return NULL;
}

struct sonde_error *plan_init(struct plan *plan, const struct report_options *options,
			      const struct replay *replay)
{
	const struct pipeline *pipeline = replay->pipeline;
	AUTO_VEC kind_list fields = { 0 };
	AUTO_VEC kind_list keys = { 0 };

	*plan = (struct plan){ options, .wants = WANT_NAMES };
	TRY(plan_mode(plan, pipeline->catalog));
	plan_stacks(plan, replay);
	TRY(list_fields(&fields, plan));
	TRY(list_sort_keys(&keys, plan, replay));
	/* What is sorted by is shown too, after the fields; and the other way round. */
	vec_each(kind, &fields)
		find_column(plan, *kind);
	vec_each(kind, &keys)
		sort_by(plan, find_column(plan, *kind));
	vec_each(kind, &fields)
		sort_by(plan, find_column(plan, *kind));
	plan->address = address_column(plan);
	plan->is_by_function = is_by_function(plan);
	plan->context_words += plan->is_by_function;
	hide_constant_columns(plan, &pipeline->filter);
	if (options->symbol_filter && !plan->symbol)
		return error_new(EINVAL, "--symbol-filter needs the key 'symbol'");
	return check_branch_keys(plan, pipeline->catalog);
}
