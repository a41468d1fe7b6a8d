#include "output/fields.h"

#include "kernel/names.h"

#define CODE_FIELDS (FIELD(IP) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO))
#define MEMORY_FIELDS                                                                         \
	(FIELD(ADDR) | FIELD(DATA_SRC) | FIELD(WEIGHT) | FIELD(INS_LAT) | FIELD(RETIRE_LAT) | \
	 FIELD(PHYS_ADDR) | FIELD(DATA_PAGE_SIZE) | FIELD(CODE_PAGE_SIZE))

static const struct field_info {
	const char *name;
	uint64_t needs; /* one of these in sample_type */
	const char *record_flag;
} known_fields[FIELD_COUNT] = {
	[FIELD_COMM] = { "comm" },
	[FIELD_PID] = { "pid", PERF_SAMPLE_TID, "thread ids" },
	[FIELD_TID] = { "tid", PERF_SAMPLE_TID, "thread ids" },
	[FIELD_CPU] = { "cpu", PERF_SAMPLE_CPU, "--sample-cpu" },
	[FIELD_MISC] = { "misc" },
	[FIELD_TOD] = { "tod", PERF_SAMPLE_TIME, "timestamps" },
	[FIELD_TIME] = { "time", PERF_SAMPLE_TIME, "timestamps" },
	[FIELD_PERIOD] = { "period" },
	[FIELD_EVENT] = { "event" },
	[FIELD_FLAGS] = { "flags" },
	[FIELD_CALLINDENT] = { "callindent" },
	[FIELD_TRACE] = { "trace" },
	[FIELD_ADDR] = { "addr", PERF_SAMPLE_ADDR, "-d" },
	[FIELD_DATA_SRC] = { "data_src", PERF_SAMPLE_DATA_SRC, "-d" },
	[FIELD_WEIGHT] = { "weight", PERF_SAMPLE_WEIGHT_TYPE, "-W" },
	[FIELD_INS_LAT] = { "ins_lat", PERF_SAMPLE_WEIGHT_STRUCT, "-W" },
	[FIELD_RETIRE_LAT] = { "retire_lat", PERF_SAMPLE_WEIGHT_STRUCT, "-W" },
	[FIELD_CGROUP] = { "cgroup", PERF_SAMPLE_CGROUP, "--all-cgroups" },
	[FIELD_IP] = { "ip", PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN, "code addresses" },
	[FIELD_SYM] = { "sym" },
	[FIELD_SYMOFF] = { "symoff" },
	[FIELD_DSO] = { "dso" },
	[FIELD_DSOFF] = { "dsoff" },
	[FIELD_SRCLINE] = { "srcline" },
	[FIELD_IREGS] = { "iregs", PERF_SAMPLE_REGS_INTR, "--intr-regs" },
	[FIELD_UREGS] = { "uregs", PERF_SAMPLE_REGS_USER, "--user-regs" },
	[FIELD_BRSTACK] = { "brstack" },
	[FIELD_BRSTACKSYM] = { "brstacksym" },
	[FIELD_BRSTACKOFF] = { "brstackoff" },
	[FIELD_BPF_OUTPUT] = { "bpf-output" },
	[FIELD_INSNLEN] = { "insnlen" },
	[FIELD_INSN] = { "insn" },
	[FIELD_DISASM] = { "disasm" },
	[FIELD_PHYS_ADDR] = { "phys_addr", PERF_SAMPLE_PHYS_ADDR, "--phys-data" },
	[FIELD_DATA_PAGE_SIZE] = { "data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE,
				   "--data-page-size" },
	[FIELD_CODE_PAGE_SIZE] = { "code_page_size", PERF_SAMPLE_CODE_PAGE_SIZE,
				   "--code-page-size" },
	[FIELD_SRCCODE] = { "srccode" },
};

static const char *const type_prefixes[PERF_TYPE_MAX + 1] = {
	[PERF_TYPE_HARDWARE] = "hw:",	   [PERF_TYPE_SOFTWARE] = "sw:",
	[PERF_TYPE_TRACEPOINT] = "trace:", [PERF_TYPE_RAW] = "raw:",
	[PERF_TYPE_BREAKPOINT] = "break:",
};

static size_t type_of(const struct perf_event_attr *attr)
{
	return MIN(attr->type, PERF_TYPE_MAX);
}

static field_set foreign_to(size_t type)
{
	return (type == PERF_TYPE_TRACEPOINT ? 0 : FIELD(TRACE)) |
	       (type == PERF_TYPE_SOFTWARE ? 0 : FIELD(BPF_OUTPUT));
}

static const char *first_name(field_set fields)
{
	return known_fields[__builtin_ctzll(fields)].name;
}

static struct sonde_error *field_by_name(const char *name, field_set *field)
{
	AUTO_BUFFER struct buffer names = { 0 };

	for (size_t i = 0; i < FIELD_COUNT; i++) {
		*field = BIT(i);
		if (equal(name, known_fields[i].name))
			return NULL;
		put_string(&names, known_fields[i].name);
	}
	return names_error_unsupported("field", name, &names);
}

static struct sonde_error *parse_names(const char *list, struct fields_of_type *wish)
{
	AUTO_FREE char *copy = strdup(list);
	bool has_change = false, has_plain = false;
	char *rest;

	TRY_ALLOC(copy);
	for (const char *word = strtok_r(copy, ", ", &rest); word;
	     word = strtok_r(NULL, ", ", &rest)) {
		bool is_change = *word == '+' || *word == '-';
		field_set field;

		TRY(field_by_name(word + is_change, &field));
		*(is_change ? &has_change : &has_plain) = true;
		wish->added = *word == '-' ? wish->added & ~field : wish->added | field;
		wish->removed = *word == '-' ? wish->removed | field : wish->removed & ~field;
	}
	if (has_change && has_plain)
		return error_new(EINVAL, "give every field a + or -, or none");
	wish->replaces_default = !has_change;
	return NULL;
}

static void grant(struct fields_of_type *fields, const struct fields_of_type *wish)
{
	if (wish->replaces_default)
		*fields = *wish;
	fields->added = (fields->added | wish->added) & ~wish->removed;
	fields->removed = (fields->removed | wish->removed) & ~wish->added;
}

static struct sonde_error *parse_for_type(const char *list, struct field_choice *choice)
{
	struct fields_of_type wish = { .is_named = true };

	for (size_t type = 0; type < ARRAY_SIZE(type_prefixes); type++) {
		const char *prefix = type_prefixes[type];

		if (!prefix || !starts_with(list, prefix))
			continue;
		TRY(parse_names(list + strlen(prefix), &wish));
		if (wish.added & foreign_to(type))
			return error_new(EINVAL, "events of the type '%s' have no field '%s'",
					 prefix, first_name(wish.added & foreign_to(type)));
		grant(&choice->types[type], &wish);
		return NULL;
	}
	return error_new(EINVAL,
			 "the type '%.*s' is not supported; these are: hw, sw, trace, raw, break",
			 (int)strcspn(list, ":"), list);
}

struct sonde_error *fields_parse(const char *list, struct field_choice *choice)
{
	struct fields_of_type wish = { 0 };

	if (strchr(list, ':'))
		return parse_for_type(list, choice);
	TRY(parse_names(list, &wish));
	if (!wish.added && !wish.removed)
		return error_new(EINVAL, "name at least one field");
	for (size_t type = 0; type < ARRAY_SIZE(choice->types); type++)
		grant(&choice->types[type], &wish);
	return NULL;
}

bool fields_ask_for(const struct field_choice *choice, field_set fields)
{
	for (size_t type = 0; type < ARRAY_SIZE(choice->types); type++)
		if (choice->types[type].added & fields)
			return true;
	return false;
}

/* In perf, any change to the fields takes the target away, unless it is only to `flags`. */
static field_set default_branch_fields(const struct field_choice *choice)
{
	const struct fields_of_type *chosen = &choice->types[PERF_TYPE_HARDWARE];
	bool is_changed = (chosen->added | chosen->removed) & ~FIELD(FLAGS);

	return choice->branch_extras | (is_changed ? 0 : FIELD(ADDR));
}

static field_set default_fields(size_t type, bool shows_stack)
{
	field_set common = FIELD(COMM) | FIELD(TID) | FIELD(CPU) | FIELD(TIME) | FIELD(EVENT);

	if (type == PERF_TYPE_TRACEPOINT)
		return common | FIELD(TRACE) | (shows_stack ? CODE_FIELDS : 0);
	return common | FIELD(PERIOD) | CODE_FIELDS | FIELD(BPF_OUTPUT) |
	       (type == PERF_TYPE_RAW ? MEMORY_FIELDS : 0);
}

static field_set unrecorded(const struct perf_event_attr *attr)
{
	field_set fields = 0;

	for (size_t i = 0; i < FIELD_COUNT; i++)
		if (known_fields[i].needs && !(attr->sample_type & known_fields[i].needs))
			fields |= BIT(i);
	return fields;
}

field_set fields_of_event(const struct field_choice *choice, const struct perf_event_attr *attr,
			  bool shows_stack)
{
	size_t type = type_of(attr);
	const struct fields_of_type *chosen = &choice->types[type];
	field_set fields = chosen->replaces_default ? 0 : default_fields(type, shows_stack);
	field_set lacking = unrecorded(attr) & ~(chosen->added & choice->always_known);

	if (samples_each_branch(attr) && !chosen->replaces_default)
		fields |= default_branch_fields(choice);
	fields = (fields | chosen->added) & ~(chosen->removed | foreign_to(type) | lacking);
	if (!samples_each_branch(attr))
		fields &= ~FIELD(CALLINDENT);
	if (attr->config != PERF_COUNT_SW_BPF_OUTPUT)
		fields &= ~FIELD(BPF_OUTPUT);
	return fields & FIELD(DSOFF) ? fields | FIELD(DSO) : fields;
}

static struct sonde_error *check_companions(const struct field_choice *choice,
					    const struct perf_event_attr *attr)
{
	field_set added = choice->types[type_of(attr)].added;
	field_set fields = fields_of_event(choice, attr, true);
	field_set sources = added & (FIELD(SRCLINE) | FIELD(SRCCODE));

	if (added & FIELD(SYMOFF) && !(fields & FIELD(SYM)))
		return error_new(EINVAL, "the field 'symoff' needs 'sym'");
	if (sources && !(fields & FIELD(IP)))
		return error_new(EINVAL, "the field '%s' needs 'ip'", first_name(sources));
	return NULL;
}

static struct sonde_error *check_types(const struct field_choice *choice, uint64_t recorded)
{
	for (size_t type = 0; type < ARRAY_SIZE(choice->types); type++)
		if (choice->types[type].is_named && !(recorded & BIT(type)))
			return error_new(ENODATA, "-F names the type '%s', which no event has",
					 type_prefixes[type]);
	return NULL;
}

struct sonde_error *fields_check(const struct field_choice *choice, const struct catalog *catalog)
{
	field_set asked = 0, recorded = 0;
	uint64_t types = 0;

	vec_each(event, &catalog->events) {
		const struct perf_event_attr *attr = &event->attr;
		field_set added = choice->types[type_of(attr)].added;

		if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY &&
		    catalog->events.count > 1)
			continue;
		TRY(check_companions(choice, attr));
		types |= BIT(type_of(attr));
		asked |= added;
		recorded |= added & (~unrecorded(attr) | choice->always_known);
	}
	if (asked == recorded)
		return check_types(choice, types);

	const struct field_info *lacking = &known_fields[__builtin_ctzll(asked & ~recorded)];

	return error_new(ENODATA, "the samples lack the field '%s'; record with %s", lacking->name,
			 lacking->record_flag);
}
