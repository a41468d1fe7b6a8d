#include "cli/itrace_options.h"

#include <ctype.h>

enum {
	DEFAULT_BRANCH_DEPTH = 64,
	MAX_BRANCH_DEPTH = 1024,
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
	return NULL;
}

static struct sonde_error *take_branch_depth(const char **text, struct itrace *itrace)
{
	uint64_t depth = DEFAULT_BRANCH_DEPTH;

	if (take_number(text, &depth) && (!depth || depth > MAX_BRANCH_DEPTH))
		return error_new(ERANGE, "a branch stack has 1 to %d entries", MAX_BRANCH_DEPTH);
	itrace->branch_depth = (uint32_t)depth;
	return NULL;
}

static struct sonde_error *take_letter(const char **text, struct itrace *itrace)
{
	static const char kinds[] = "ibfmtaM"; /* in the order of enum itrace_kind */
	char letter = *(*text)++;
	const char *kind = strchr(kinds, letter);

	if (kind) {
		itrace->kinds |= 1U << (kind - kinds);
		return letter == 'i' ? take_period(text, itrace) : NULL;
	}
	if (letter == 'l')
		return take_branch_depth(text, itrace);
	if (letter != 'e') /* errors are always told */
		return error_new(EINVAL,
				 "'%c' is not supported; these are: i[PERIOD], b, f, m, t, a, M, "
				 "l[DEPTH], e",
				 isprint((unsigned char)letter) ? letter : '?');
	return NULL;
}

struct sonde_error *parse_itrace(const char *text, struct itrace *itrace)
{
	*itrace = (struct itrace){ .is_given = true, .kinds = text ? 0 : ITRACE_ALL };
	while (text && *(text = skip_separators(text)))
		TRY(take_letter(&text, itrace));
	return NULL;
}
