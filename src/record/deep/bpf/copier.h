/* What the BPF program and the recorder share. */
#pragma once

#include "unwind/deep_copy.h"

enum {
	DEEP_THREADS = 4096, /* threads whose ids collide only learn their stacks anew */
};

struct deep_thread {
	__u32 id, samples;
	__u64 area_start, area_end; /* the mapping that its stack was last in */
	__u64 paid_until;	    /* when it will have run long enough for its copies */
	struct deep_hints hints;
};

struct deep_shared {
	__u64 reach; /* the kernel's own copy has at least this size, unless it meets a hole */
	__u64 ring_size;
	__u64 namespace_device, namespace_inode; /* of the recorder's thread ids */
	struct deep_thread threads[DEEP_THREADS];
};

/* One entry of the program's ring. Its pages follow. */
struct deep_entry {
	__u64 time, time_before; /* of this run of the program, and the last on the same CPU */
	__u64 sp;
	__u32 cpu;
	__u32 tid; /* 0 if it is in another PID namespace */
	__u32 thread, extent;
};
