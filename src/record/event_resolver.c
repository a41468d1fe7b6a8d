#include "record/event_resolver.h"

struct sonde_error *events_new_with_resolvers(struct sonde_events **events)
{
	return sonde_events_new(events);
}
