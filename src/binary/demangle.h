/* C++ and Rust names as their programmers would write them. */
#pragma once

#include "base/buffer.h"

/* Appends the symbol as it is if it is not mangled, or would grow too long. */
void put_demangled(struct buffer *out, const char *symbol, bool with_parameters);
