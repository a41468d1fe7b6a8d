#include "base/sized.h"

static size_t size_of(const void *sized)
{
	return *(const size_t *)sized;
}

struct sonde_error *sized_import(void *ours, size_t our_size, const void *theirs)
{
	memset(ours, 0, our_size);
	if (!theirs)
		return NULL;
	if (size_of(theirs) < sizeof(size_t))
		return error_new(EINVAL, "the options' first member must be set to their size");
	for (size_t i = our_size; i < size_of(theirs); i++)
		if (((const char *)theirs)[i])
			return error_new(
				E2BIG,
				"an option is set that needs a newer libsonde than " SONDE_VERSION);
	memcpy(ours, theirs, MIN(our_size, size_of(theirs)));
	return NULL;
}

void sized_export(void *theirs, const void *ours, size_t our_size)
{
	size_t size = size_of(theirs);

	memcpy(theirs, ours, MIN(size, our_size));
	if (size > our_size)
		memset((char *)theirs + our_size, 0, size - our_size);
	memcpy(theirs, &size, sizeof size);
}
