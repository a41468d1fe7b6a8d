/*
 * The pages of a sample's stack that the kernel's own copy lacks. The BPF program that takes them
 * includes this too.
 */
#pragma once

#include <linux/types.h>

enum {
	DEEP_PAGE = 4096,
	DEEP_LIMIT = 2 << 20, /* how far above the stack pointer they can lie */
	DEEP_HOLE = 1,
};

struct deep_page {
	__u64 header;  /* room for that of a record, so that a page can pass for one */
	__u64 address; /* plus DEEP_HOLE if it was not in memory */
	__u8 bytes[DEEP_PAGE];
};

enum deep_extent {
	DEEP_TO_TOP,   /* as far as that was known */
	DEEP_TO_LIMIT, /* or no pages at all, as the limit would have cut the stack anyway */
	DEEP_DROPPED,  /* no pages, for want of room or time */
};

struct stack_word {
	__u64 address, value;
};

/* The return addresses on either side of a frame. */
struct frame_bounds {
	struct stack_word below, above;
};

/*
 * What walks have shown of a thread's stack, so that less of it is copied. The program and the
 * unwinders share it without a lock: a wrong hint can only cut a stack, and is then withdrawn.
 */
struct deep_hints {
	__u64 root;		   /* the outermost frame's stack pointer */
	__u64 too_deep;		   /* a stack that came down to here was beyond the limit */
	struct frame_bounds large; /* while these words stay, nothing between them is needed */
	__u32 large_misleads;
	__u32 wasted_pages; /* since a copy was last of use */
};

struct deep_copy {
	__u64 header;		  /* as in a page */
	struct deep_hints *hints; /* may be NULL */
	__u32 extent, count;
	struct deep_page pages[]; /* by rising address */
};
