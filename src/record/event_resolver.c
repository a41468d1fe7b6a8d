#include "record/event_resolver.h"

#include "record/function_events.h"
#include "record/pfm_events.h"

static struct sonde_error *resolve(void *context, const char *name, struct sonde_events *found)
{
	(void)context;
	TRY(function_events_resolve(name, found));
	return sonde_events_count(found) ? NULL : pfm_events_resolve(name, found);
}

struct sonde_error *events_new_with_resolvers(struct sonde_events **events)
{
	TRY(sonde_events_new(events));
	sonde_events_set_resolver(*events, resolve, NULL);
	return NULL;
}
