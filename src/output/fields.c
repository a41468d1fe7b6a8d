#include "output/fields.h"

static const struct field_info {
	const char *name;
	enum field field;
	uint64_t needs;
	const char *record_flag;
} known_fields[] = {
	{ "comm", FIELD_COMM },
	{ "pid", FIELD_PID },
	{ "tid", FIELD_TID },
	{ "cpu", FIELD_CPU, PERF_SAMPLE_CPU, "--sample-cpu" },
	{ "time", FIELD_TIME, PERF_SAMPLE_TIME, "timestamps" },
	{ "period", FIELD_PERIOD },
	{ "event", FIELD_EVENT },
	{ "addr", FIELD_ADDR, PERF_SAMPLE_ADDR, "-d" },
	{ "ip", FIELD_IP },
	{ "sym", FIELD_SYM },
	{ "symoff", FIELD_SYMOFF },
	{ "dso", FIELD_DSO },
	{ "uregs", FIELD_UREGS, PERF_SAMPLE_REGS_USER, "--user-regs" },
};

static struct sonde_error *field_by_name(const char *name, unsigned *field)
{
	AUTO_BUFFER struct buffer names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++) {
		*field = known_fields[i].field;
		if (equal(name, known_fields[i].name))
			return NULL;
		put_format(&names, "%s%s", i ? ", " : "", known_fields[i].name);
	}
	return error_new(EINVAL, "the field '%s' is not supported; these are: %s", name,
			 buffer_text(&names));
}

struct sonde_error *fields_parse(const char *list, struct field_choice *choice)
{
	AUTO_FREE char *copy = strdup(list);
	bool has_replaced = false;
	char *rest;

	TRY_ALLOC(copy);
	for (const char *word = strtok_r(copy, ", ", &rest); word;
	     word = strtok_r(NULL, ", ", &rest)) {
		bool is_change = *word == '+' || *word == '-';
		unsigned field;

		TRY(field_by_name(word + is_change, &field));
		if (!is_change && !has_replaced)
			*choice = (struct field_choice){ .replaces_default = has_replaced = true };
		choice->added = *word == '-' ? choice->added & ~field : choice->added | field;
		choice->removed = *word == '-' ? choice->removed | field : choice->removed & ~field;
	}
	return NULL;
}

static unsigned default_fields(const struct perf_event_attr *attr, bool shows_stack)
{
	bool is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT;
	unsigned fields = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT;

	if (!is_tracepoint)
		fields |= FIELD_PERIOD;
	if (!is_tracepoint || shows_stack)
		fields |= FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO;
	return fields;
}

struct sonde_error *fields_of_event(const struct field_choice *choice,
				    const struct catalog_event *event, bool shows_stack,
				    unsigned *fields)
{
	*fields = choice->replaces_default ? 0 : default_fields(&event->attr, shows_stack);
	*fields = (*fields | choice->added) & ~choice->removed;
	for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++) {
		const struct field_info *info = &known_fields[i];

		if ((event->attr.sample_type & info->needs) == info->needs)
			continue;
		if (choice->added & info->field)
			return error_new(ENODATA,
					 "the samples of %s lack the field '%s'; record with %s",
					 event->name, info->name, info->record_flag);
		*fields &= ~info->field;
	}
	return NULL;
}
