/*
 * perf's address filters, which have symbols where the kernel's have numbers.
 *
 *	filters: filter [[,] filter]...
 *	filter:	 (filter | start | stop | tracestop) place [/ place] [@ FILE]
 *	place:	 NUMBER | SYMBOL [#N | #g] | *
 */
#pragma once

#include "base/buffer.h"

/* Appends them in the kernel's syntax, with a comma before each that is not the first in `out`. */
MUST_CHECK struct sonde_error *address_filters_translate(const char *text, struct buffer *out);
