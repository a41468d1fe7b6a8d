#include "abi/registers.h"

#include <strings.h>

#include "base/buffer.h"

/* The kernel refuses DS, ES, FS and GS in a 64-bit task. */
static const char *const x86_64[64] = { "AX",  "BX",  "CX",    "DX",  "SI",  "DI",	  "BP",
					"SP",  "IP",  "FLAGS", "CS",  "SS",  [16] = "R8", "R9",
					"R10", "R11", "R12",   "R13", "R14", "R15" };

static const char *const arm64[64] = { "x0",  "x1",  "x2",  "x3",  "x4",  "x5",	 "x6",
				       "x7",  "x8",  "x9",  "x10", "x11", "x12", "x13",
				       "x14", "x15", "x16", "x17", "x18", "x19", "x20",
				       "x21", "x22", "x23", "x24", "x25", "x26", "x27",
				       "x28", "x29", "lr",  "sp",  "pc" };

const char *register_name(const char *arch, unsigned bit)
{
	if (equal(arch, "x86_64"))
		return x86_64[bit];
	return equal(arch, "aarch64") || equal(arch, "arm64") ? arm64[bit] : NULL;
}

/* The bits of all registers, or of the one called `wanted`. */
static uint64_t find_registers(const char *arch, const char *wanted, struct buffer *known)
{
	uint64_t mask = 0;

	known->size = 0;
	for (unsigned bit = 0; bit < 64; bit++) {
		const char *name = register_name(arch, bit);

		if (name)
			put_format(known, " %s", name);
		if (name && (!wanted || strcasecmp(name, wanted) == 0))
			mask |= BIT(bit);
	}
	return mask;
}

struct sonde_error *registers_parse(const char *arch, const char *list, uint64_t *mask)
{
	AUTO_BUFFER struct buffer known = { 0 };
	AUTO_FREE char *copy = strdup(list ?: "");
	uint64_t all = find_registers(arch, NULL, &known);
	char *rest;

	TRY_ALLOC(copy);
	if (!all)
		return error_new(ENOTSUP, "the registers of %s are not supported", arch);
	*mask = 0;
	for (const char *name = strtok_r(copy, ", ", &rest); name;
	     name = strtok_r(NULL, ", ", &rest)) {
		uint64_t bit = find_registers(arch, name, &known);

		if (!bit)
			return error_new(EINVAL, "'%s' is none of the registers:%s", name,
					 buffer_text(&known));
		*mask |= bit;
	}
	*mask = *mask ?: all;
	return NULL;
}
