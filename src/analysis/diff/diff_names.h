/* The names of functions, without what changes from one build to the next. */
#pragma once

#include "analysis/profile.h"
#include "base/buffer.h"

/* Code that has no name is called after its module, or after `alias` if that is not NULL. */
void put_lasting_name(struct buffer *out, const struct function *function,
		      const struct module *alias);

/*
 * GCC gives no scope to the inlined copies of a C++ function that only its own file can call. For
 * such a function, this is the end of its lasting `name` that they would have; otherwise NULL.
 */
const char *unscoped_name(const struct function *function, const char *name);

/* The one program that was sampled in `profile` and not in `other`, or NULL. */
const struct module *only_own_program(const struct profile *profile, const struct profile *other);
