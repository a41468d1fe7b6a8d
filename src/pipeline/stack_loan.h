/*
 * A stack that is unwound where it lies in a ring. Most of its bytes are never read, so that costs
 * far less than a copy. The lender may at any time move the bytes elsewhere and let the ring be
 * overwritten, without waiting; a walk that it has overtaken is simply done again.
 */
#pragma once

#include "base/base.h"

enum {
	/* In a live sample's header: its stack field holds a stack_loan. */
	MISC_STACK_ON_LOAN = 1 << 12,
	/* Likewise: a struct deep_copy follows the record. */
	MISC_DEEP_COPY = 1 << 11,
	MISC_LIVE_ONLY = MISC_STACK_ON_LOAN | MISC_DEEP_COPY,
};

struct stack_loan {
	const void *bytes; /* atomic; NULL once they are no longer needed */
	size_t size;
};

static inline const void *loan_bytes(const struct stack_loan *loan)
{
	return __atomic_load_n(&loan->bytes, __ATOMIC_SEQ_CST);
}

/* The lender moves the bytes, and the borrower gives NULL. False if the other came first. */
static inline bool loan_replace(struct stack_loan *loan, const void *from, const void *to)
{
	return __atomic_compare_exchange_n(&loan->bytes, &from, to, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}
