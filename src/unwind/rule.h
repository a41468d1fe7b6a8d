/* A rule says how to get from a frame to its caller's, at one instruction. */
#pragma once

#include "binary/binary.h"
#include "binary/cfi_row.h"

enum {
	MAX_SAVED = 12,
};

enum rule_kind {
	RULE_OFFSETS,	/* the fields of struct rule say all */
	RULE_LINKED,	/* the same, and the return address is still in the link register */
	RULE_GENERAL,	/* it takes expressions */
	RULE_OUTERMOST, /* there is no caller */
	RULE_UNUSABLE,
	RULE_CLONE, /* outermost in a new thread, RULE_OFFSETS in its parent */
	/* These stand in for missing CFI, so what they find is checked. */
	RULE_FRAME_POINTER,   /* offsets from a frame pointer, or from one being set up */
	RULE_FRAMELESS,	      /* the return address is on top of the stack, or else out of reach */
	RULE_MAYBE_FRAMELESS, /* the same, or else found by frame pointer */
	RULE_LINKED_UNSIZED,  /* it is in the link register, and the frame's size is not known */
	RULE_NO_FRAME_RECORD, /* it is out of reach */
};

/* One allocation, which does not depend on the binary. */
struct general_rule {
	bool is_signal_frame;
	struct cfi_row row;
	uint8_t expressions[];
};

/*
 * The CFA is a register plus an offset. Bit i of `saved` says that arch->preserved[i] is at
 * CFA + save_offset + 8 * words[i].
 */
struct rule {
	uint8_t kind;
	uint8_t cfa_register;
	uint16_t saved;
	int32_t cfa_offset;
	union {
		struct {
			int32_t save_offset;
			uint8_t words[MAX_SAVED];
		};
		struct general_rule *general;
	};
};

struct arch {
	const char *name; /* as uname gives it */
	uint16_t elf_machine;
	uint64_t sampled_registers;  /* the mask to ask the kernel for */
	int8_t dwarf_by_sampled[64]; /* each plus 1, so that 0 is none */
	uint8_t sampled_pc, sampled_sp;
	uint8_t register_count, pc, sp, syscall_result;
	/* What a call preserves. The first holds the return address. */
	uint8_t preserved[MAX_SAVED], preserved_count;
	bool has_link_register, signs_return_addresses;
	struct rule frame_pointer;
	/* For code without CFI; `function` is empty if it has no symbol either. */
	struct sonde_error *(*rule_from_code)(struct binary *binary, uint64_t address,
					      struct code_range function, struct rule *rule);
	bool (*follows_call)(const struct binary *binary, uint64_t address);
	/* Both are NULL where CFI can always be trusted. */
	bool (*cfi_misleads)(const struct binary *binary, uint64_t address);
	void (*mend_row)(const struct fde *fde, uint64_t address, struct cfi_row *row);
	/*
	 * NULL where a frame record lies at a fixed distance from the CFA. Elsewhere, a step by
	 * frame pointer loses the stack pointer.
	 */
	bool (*makes_frame_record)(const struct binary *binary, struct code_range function);
	/* For a frame whose frame pointer is not known; may be NULL. frame_size.h says more. */
	uint64_t (*cfa_from_sp)(const struct binary *binary, uint64_t address,
				const struct rule *rule, uint64_t sp);
};

extern const struct arch arch_x86_64, arch_arm64;

/* NULL if its stacks cannot be unwound. */
const struct arch *arch_by_name(const char *name);

MUST_CHECK struct sonde_error *rule_at(const struct arch *arch, struct binary *binary,
				       uint64_t address, struct rule *rule);
/* Makes that rule do without the stack pointer, if the function has a frame pointer. */
void rule_avoid_sp(const struct arch *arch, const struct binary *binary, uint64_t address,
		   struct rule *rule);
MUST_CHECK struct sonde_error *rule_make_general(const struct cfi_row *row, bool is_signal_frame,
						 struct rule *rule);
void rule_free(struct rule *rule);

/* Whether the address may be part of an entry point that has no CFI. */
bool is_near_entry(const struct binary *binary, uint64_t address);
