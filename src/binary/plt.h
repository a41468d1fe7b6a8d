/* The stubs through which a binary calls into others. They have no symbols. */
#pragma once

#include "binary/binary.h"

struct plt_stub {
	struct code_range range; /* named after the symbol that it leads to */
	uint64_t resolver;	 /* or, if it leads through an ifunc, that function's address */
};

bool plt_contains(struct binary *binary, uint64_t address);
bool plt_stub_at(struct binary *binary, uint64_t address, struct plt_stub *stub);
