/* Call stacks. */
#pragma once

#include "process/site.h"
#include "process/space.h"

/* Why a stack does not reach its thread's entry. Recordings hold these numbers: only append. */
enum cut_cause {
	CUT_NONE,
	CUT_UNRECORDED,	  /* the recording does not say */
	CUT_TOO_DEEP,	  /* it goes on beyond the copy */
	CUT_COPY_STOPPED, /* the kernel's copy ended early, at a page that was not in memory */
	CUT_OTHER_STACK,  /* it goes on in another stack, as after sigaltstack */
	CUT_NO_CFI,	  /* and no frame pointer either */
	CUT_BAD_CFI,	  /* its rules cannot be followed, or lead nowhere */
	CUT_NO_FILE,
	CUT_UNMAPPED, /* the sampled address lies in no known mapping */
	CUT_IN_EXEC,
	CUT_OVERLOAD, /* the recorder dropped the copy to keep up */
	CUT_32_BIT,
	CUT_CHAIN_LIMIT,  /* of the kernel's own walk along frame pointers */
	CUT_CHAIN_BROKEN, /* that walk went astray */
	CUT_BEYOND_LIMIT, /* of a deep copy, or of the frames that a record can hold */
	CUT_CAUSES,
};

/* How a walk ended. */
struct stack_end {
	enum cut_cause cut;
	uint64_t root; /* the outermost frame's stack pointer, or 0 if not reached */
	uint64_t hole_start, hole_end; /* where a copy stopped, and the address that it lacked */
};

struct frame {
	uint64_t address;
	uint64_t offset; /* of the address in its module */
	struct module *module;
	struct function *function; /* NULL until the frame is named */
	struct site *site;	   /* likewise; and always, in the recorder */
	bool is_return;		   /* the call that it stands for lies just before the address */
};

typedef VEC(struct frame) frame_list;

static inline uint64_t offset_in(const struct map *map, uint64_t address)
{
	return address - map->start + map->offset;
}

/* Member by member: copying a whole struct that was only just built stalls the CPU. */
static inline void frame_set(struct frame *frame, const struct map *map, uint64_t address,
			     bool is_return)
{
	frame->address = address;
	frame->offset = offset_in(map, address);
	frame->module = map->module;
	frame->function = NULL;
	frame->site = NULL;
	frame->is_return = is_return;
}
