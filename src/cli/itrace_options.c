#include "cli/itrace_options.h"

#include <ctype.h>

enum {
	DEFAULT_BRANCH_DEPTH = 64,
	DEFAULT_CHAIN_DEPTH = 16,
};

static const char *skip_separators(const char *text)
{
	return text + strspn(text, " ,");
}

/* False if none is there. One that is too large saturates. */
static bool take_number(const char **text, uint64_t *number)
{
	char *end;

	*text = skip_separators(*text);
	if (!isdigit((unsigned char)**text))
		return false;
	*number = strtoull(*text, &end, 10);
	*text = skip_separators(end);
	return true;
}

static struct sonde_error *take_period(const char **text, struct itrace *itrace)
{
	static const struct {
		const char *name;
		uint64_t factor;
	} units[] = { { "i", 1 }, { "t", 1 }, { "ns", 1 }, { "us", 1000 }, { "ms", NS_PER_MS } };

	if (!take_number(text, &itrace->period))
		return NULL;
	itrace->period_is_time = false;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!starts_with(*text, units[i].name))
			continue;
		*text += strlen(units[i].name);
		itrace->period_is_time = i > 0;
		if (__builtin_mul_overflow(itrace->period, units[i].factor, &itrace->period))
			return error_new(ERANGE, "the period is too long");
		break;
	}
	itrace->period = itrace->period ?: 1; /* 0 asks for as many as there can be */
	return NULL;
}

static struct sonde_error *take_depth(const char **text, const char *what, uint64_t usual,
				      uint32_t *depth)
{
	uint64_t number = usual;

	if (take_number(text, &number) && (!number || number > MAX_ITRACE_DEPTH))
		return error_new(ERANGE, "%s has 1 to %d entries", what, MAX_ITRACE_DEPTH);
	*depth = (uint32_t)number;
	return NULL;
}

static struct sonde_error *take_letter(const char **text, struct itrace *itrace)
{
	static const char kinds[] = "ibfmtaMe"; /* in the order of enum itrace_kind */
	char letter = *(*text)++;
	const char *kind = strchr(kinds, letter);

	if (kind) {
		itrace->kinds |= 1U << (kind - kinds);
		return letter == 'i' ? take_period(text, itrace) : NULL;
	}
	switch (letter) {
	case 'c':
	case 'r':
		itrace->kinds |= ITRACE_BRANCHES | (letter == 'c' ? ITRACE_CALLS : ITRACE_RETURNS);
		return NULL;
	case 'l':
		return take_depth(text, "a branch stack", DEFAULT_BRANCH_DEPTH,
				  &itrace->branch_depth);
	case 'g':
		return take_depth(text, "a call chain", DEFAULT_CHAIN_DEPTH, &itrace->chain_depth);
	case 'T':
		itrace->trusts_timestamps = true;
		return NULL;
	case 'Z':
		itrace->ignores_timestamps = true;
		return NULL;
	default:
		return error_new(
			EINVAL,
			"'%c' is not supported; these are: i[PERIOD], b, c, r, f, m, t, a, M, "
			"l[DEPTH], g[DEPTH], e, T, Z",
			isprint((unsigned char)letter) ? letter : '?');
	}
}

struct sonde_error *parse_itrace(const char *text, struct itrace *itrace)
{
	*itrace = (struct itrace){ .is_given = true, .kinds = text ? 0 : ITRACE_ALL };
	while (text && *(text = skip_separators(text)))
		TRY(take_letter(&text, itrace));
	return NULL;
}
