#include "kernel/modifiers.h"

#define SUPPORTED "ukhIGHpPSDWe"
#define UNSUPPORTED "bRX"

enum {
	MOST_PRECISE = 3,
};

bool modifiers_recognized(const char *letters)
{
	return !letters[strspn(letters, SUPPORTED UNSUPPORTED)];
}

struct sonde_error *modifiers_check(const char *letters)
{
	for (const char *letter = letters; *letter; letter++) {
		if (strchr(UNSUPPORTED, *letter))
			return error_new(ENOTSUP, "perf's modifier '%c' is not supported", *letter);
		if (!strchr(SUPPORTED, *letter))
			return error_new(EINVAL, "unknown modifier '%c'; each must be one of %s",
					 *letter, SUPPORTED);
		if (*letter != 'p' && strchr(letter + 1, *letter))
			return error_new(EINVAL, "modifier '%c' is given twice", *letter);
	}
	return NULL;
}

static void tally(const char *letters, unsigned given[UINT8_MAX + 1])
{
	for (; *letters; letters++)
		given[(uint8_t)*letters]++;
}

/* A resolver may have read some from the name itself. */
static void tally_chosen(const struct event *event, unsigned given[UINT8_MAX + 1])
{
	const struct perf_event_attr *attr = &event->attr;

	given['u'] = event->chose_privilege && !attr->exclude_user;
	given['k'] = event->chose_privilege && !attr->exclude_kernel;
	given['h'] = event->chose_privilege && !attr->exclude_hv;
	given['G'] = event->chose_guest && !attr->exclude_guest;
	given['H'] = event->chose_guest && !attr->exclude_host;
	given['p'] = attr->precise_ip;
}

struct sonde_error *modifiers_apply(const char *own, const char *group, struct event *event)
{
	struct perf_event_attr *attr = &event->attr;
	unsigned given[UINT8_MAX + 1] = { 0 };

	tally_chosen(event, given);
	tally(own, given);
	tally(group, given);
	if (given['p'] > MOST_PRECISE)
		return error_new(EINVAL, "modifier 'p' is given %u times, and %d is the most",
				 given['p'], MOST_PRECISE);

	event->chose_privilege = given['u'] || given['k'] || given['h'];
	attr->exclude_user = event->chose_privilege && !given['u'];
	attr->exclude_kernel = event->chose_privilege && !given['k'];
	attr->exclude_hv = event->chose_privilege && !given['h'];

	event->chose_guest = given['G'] || given['H'];
	attr->exclude_guest = event->chose_guest && !given['G'];
	attr->exclude_host = event->chose_guest && !given['H'];

	event->most_precise = given['P'];
	attr->precise_ip = event->most_precise ? MOST_PRECISE : given['p'];

	event->weak_group = given['W'];
	attr->exclude_idle = given['I'] > 0;
	attr->pinned = given['D'] > 0;
	attr->exclusive = given['e'] > 0;
	if (given['S'])
		attr->sample_type |= PERF_SAMPLE_READ;
	return NULL;
}
