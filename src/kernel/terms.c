#include "kernel/terms.h"

#include <inttypes.h>
#include <stdio.h>

#include "abi/event_name.h"
#include "kernel/missing.h"
#include "kernel/names.h"
#include "kernel/pmu_etm.h"

/* The configs come first, in order. */
static const char *const common_terms[] = {
	"config", "config1", "config2", "config3",    "config4",
	"name",	  "period",  "freq",	"call-graph", NULL,
};

static const char *const unsupported_terms[] = {
	"aux-action", "aux-output",    "aux-sample-size", "branch_type",  "cpu", "inherit",
	"max-stack",  "metric-id",     "no-inherit",	  "no-overwrite", "nr",	 "overwrite",
	"percore",    "ratio-to-prev", "stack-size",	  "time",	  NULL,
};

static bool is_among(const char *name, const char *const *list)
{
	while (*list && !equal(*list, name))
		list++;
	return *list;
}

/* CONFIGS if it names none. */
static size_t config_number(const char *name)
{
	size_t number = 0;

	while (number < CONFIGS && !equal(common_terms[number], name))
		number++;
	return number;
}

static __u64 *config_of(struct event *event, size_t number)
{
	__u64 *in_attr[] = { &event->attr.config, &event->attr.config1, &event->attr.config2 };

	return number < CONFIGS_IN_ATTR ? in_attr[number]
					: &event->later_configs[number - CONFIGS_IN_ATTR];
}

static void set_bits(struct event *event, size_t config, uint64_t mask, uint64_t bits)
{
	*config_of(event, config) = (*config_of(event, config) & ~mask) | bits;
	event->chosen_bits[config] |= mask;
}

static struct sonde_error *number_of(const struct term *term, uint64_t *number)
{
	if (syntax_number(term->value, number))
		return NULL;
	return error_new(EINVAL,
			 "term '%s' needs a 64-bit number, in decimal or after 0x, not '%s'",
			 term->name, term->value);
}

static struct sonde_error *apply_call_graph(const struct term *term, struct perf_event_attr *attr)
{
	if (!equal(term->value, "no"))
		return error_new(
			ENOTSUP,
			"perf's term 'call-graph' is not supported, except as call-graph=no");
	attr->exclude_callchain_kernel = attr->exclude_callchain_user = 1;
	return NULL;
}

static struct sonde_error *apply_common(const struct term *term, struct event *event)
{
	size_t config = config_number(term->name);
	uint64_t number;

	if (!*term->value)
		return error_new(EINVAL, "term '%s' needs a value", term->name);
	if (equal(term->name, "call-graph"))
		return apply_call_graph(term, &event->attr);
	if (equal(term->name, "name")) {
		free(event->name);
		TRY_ALLOC(event->name = strdup(term->value));
		return NULL;
	}
	TRY(number_of(term, &number));
	if (config < CONFIGS) {
		set_bits(event, config, UINT64_MAX, number);
		return NULL;
	}
	if (!number)
		return error_new(ERANGE, "term '%s' must be at least 1", term->name);
	event->attr.freq = equal(term->name, "freq");
	event->attr.sample_period = number; /* which is also sample_freq */
	return NULL;
}

/* Spreads the low bits of `value` over the bits of `mask`, lowest first. */
static uint64_t deposit(uint64_t value, uint64_t mask)
{
	uint64_t bits = 0;

	for (; mask; mask &= mask - 1, value >>= 1)
		if (value & 1)
			bits |= mask & -mask;
	return bits;
}

static struct sonde_error *apply_field(const struct term *term, const struct pmu *pmu,
				       const char *name, struct event *event)
{
	struct pmu_field field;
	uint64_t value = 1; /* a bare name is a flag */

	TRY(pmu_read_field(pmu, name, &field));
	if (*term->value)
		TRY(number_of(term, &value));

	size_t config = config_number(field.config);
	uint64_t most = UINT64_MAX >> (64 - __builtin_popcountll(field.mask));

	if (config == CONFIGS)
		return error_new(ENOTSUP, "term '%s' is in %s, which is not supported", name,
				 field.config);
	if (value > most)
		return error_new(ERANGE,
				 "%s=%s is too large: the maximum is %" PRIu64 " (%#" PRIx64 ")",
				 name, term->value, most, most);
	set_bits(event, config, field.mask, deposit(value, field.mask));
	return NULL;
}

struct sonde_error *terms_set(const struct pmu *pmu, const char *name, uint64_t value,
			      struct event *event)
{
	struct term term = { 0 };

	snprintf(term.value, sizeof term.value, "%" PRIu64, value);
	return apply_field(&term, pmu, name, event);
}

struct sonde_error *terms_set_default(const struct pmu *pmu, const char *name, uint64_t value,
				      struct event *event)
{
	struct pmu_field field;

	TRY(pmu_read_field(pmu, name, &field));

	size_t config = config_number(field.config);

	if (config < CONFIGS && event->chosen_bits[config] & field.mask)
		return NULL;
	return terms_set(pmu, name, value, event);
}

struct sonde_error *terms_get(const struct pmu *pmu, const char *name, const struct event *event,
			      uint64_t *value)
{
	struct pmu_field field;

	*value = 0;
	if (!names_find(&pmu->fields, name))
		return NULL;
	TRY(pmu_read_field(pmu, name, &field));

	size_t config = config_number(field.config);
	uint64_t bits = config < CONFIGS ? *config_of((struct event *)event, config) : 0;

	for (uint64_t mask = field.mask, bit = 1; mask; mask &= mask - 1, bit <<= 1)
		if (bits & mask & -mask)
			*value |= bit;
	return NULL;
}

/* As in @tmc_etr0 and sink=tmc_etr0. NULL if the term is no such thing. */
static const char *sink_named_by(const struct term *term, const struct pmu *pmu)
{
	if (!pmu || !names_find(&pmu->fields, "sinkid"))
		return NULL;
	if (term->name[0] == '@' && !*term->value)
		return term->name + 1;
	return equal(term->name, "sink") ? term->value : NULL;
}

static struct sonde_error *apply_sink(const char *name, const struct pmu *pmu, struct event *event)
{
	uint64_t id;

	TRY(etm_find_sink(pmu, name, &id));
	return terms_set(pmu, "sinkid", id, event);
}

static struct sonde_error *refuse(const struct term *term, const struct pmu *pmu)
{
	AUTO_BUFFER struct buffer known = { 0 };

	if (term->name[0] == '@')
		return error_new(ENOTSUP, "'%s' is not supported here: only cs_etm has sinks",
				 term->name);
	if (is_among(term->name, unsupported_terms))
		return error_new(ENOTSUP, "perf's term '%s' is not supported", term->name);
	if (pmu && pmu->is_core && unit_named(term->name) && !*term->value)
		return missing_unit(UNIT_PEBS, ENODEV);
	if (pmu) {
		put_bytes(&known, pmu->fields.data, pmu->fields.size);
		put_bytes(&known, pmu->aliases.data, pmu->aliases.size);
		if (names_find(&pmu->aliases, term->name))
			return error_new(EINVAL, "'%s' is an event, and takes no value",
					 term->name);
		if (pmu->is_core)
			event_name_list(&known);
	}
	for (const char *const *name = common_terms; *name; name++)
		put_string(&known, *name);
	return names_error_unknown("term", term->name, &known);
}

struct sonde_error *terms_apply(const struct terms *terms, const struct pmu *pmu,
				struct event *event)
{
	/* Whole configs go first, or they would wipe out the fields within them. */
	vec_each(term, &terms->list)
		if (is_among(term->name, common_terms))
			TRY(apply_common(term, event));
	vec_each(term, &terms->list) {
		const char *field = pmu ? names_find(&pmu->fields, term->name) : NULL;
		const char *sink = sink_named_by(term, pmu);

		if (sink)
			TRY(apply_sink(sink, pmu, event));
		else if (!is_among(term->name, common_terms))
			TRY(field ? apply_field(term, pmu, field, event) : refuse(term, pmu));
	}
	return NULL;
}

static bool has_term(const struct terms *terms, const char *name)
{
	vec_each(term, &terms->list)
		if (equal(term->name, name))
			return true;
	return false;
}

/* An alias leaves to the user those of its terms whose value is "?". */
static struct sonde_error *apply_alias(const char *alias, const struct terms *given,
				       const struct pmu *pmu, struct event *event)
{
	CLEANUP(terms_free) struct terms terms = { 0 };

	TRY(pmu_read_alias(pmu, alias, &terms));
	vec_each(term, &terms.list) {
		if (!equal(term->value, "?"))
			continue;
		if (!has_term(given, term->name))
			return error_new(EINVAL,
					 "'%s' needs a value for '%s': write %s/%s,%s=VALUE/",
					 alias, term->name, pmu->name, alias, term->name);
		strcpy(term->value, "0");
	}
	return terms_apply(&terms, pmu, event);
}

void terms_aim_generic(const struct pmu *pmu, struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_RAW)
		attr->type = pmu->type;
	else if (pmu->is_hybrid)
		attr->config |= (uint64_t)pmu->type << 32;
}

/* Sets type and config if `name` is a raw event, or a generic one that `pmu` counts. */
static bool lookup_on(const struct pmu *pmu, const char *name, struct perf_event_attr *attr)
{
	uint64_t raw;

	if (syntax_raw(name, &raw)) {
		attr->config = raw;
		return true;
	}
	if (!event_name_lookup(name, attr))
		return false;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return pmu->type == PERF_TYPE_SOFTWARE;
	terms_aim_generic(pmu, attr);
	return pmu->is_core;
}

/* The event that a term names, as `mem-loads`, `event=mem-loads` and `r1a8` do; or NULL. */
static const char *event_named_by(const struct term *term, const struct pmu *pmu)
{
	struct perf_event_attr unused;

	if (*term->value)
		return equal(term->name, "event") ? names_find(&pmu->aliases, term->value) : NULL;
	if (names_find(&pmu->fields, term->name))
		return NULL;
	if (names_find(&pmu->aliases, term->name) || lookup_on(pmu, term->name, &unused))
		return term->name;
	return NULL;
}

struct sonde_error *terms_encode(const struct terms *terms, const struct pmu *pmu, const char *base,
				 struct event *event)
{
	CLEANUP(terms_free) struct terms settings = { 0 };

	vec_each(term, &terms->list) {
		const char *named = event_named_by(term, pmu);

		if (!named)
			TRY_ALLOC(vec_push(&settings.list, *term));
		else if (base)
			return error_new(EINVAL,
					 "'%s' and '%s' are two events; give them one by one", base,
					 named);
		else
			base = named;
	}

	const char *alias = base ? names_find(&pmu->aliases, base) : NULL;

	event->attr.type = pmu->type;
	if (alias)
		TRY(apply_alias(alias, &settings, pmu, event));
	else if (base)
		lookup_on(pmu, base, &event->attr);
	return terms_apply(&settings, pmu, event);
}
