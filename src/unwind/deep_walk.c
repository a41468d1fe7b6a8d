#include "unwind/deep_walk.h"

static uint64_t page_of(uint64_t address)
{
	return address - address % DEEP_PAGE;
}

/* The page or hole that has the address, or NULL. */
static const struct deep_page *find_page(const struct deep_copy *copy, uint64_t address)
{
	size_t next = partition_point(i, copy->count, page_of(copy->pages[i].address) <= address);
	const struct deep_page *page = next ? &copy->pages[next - 1] : NULL;

	return page && page_of(page->address) == page_of(address) ? page : NULL;
}

bool deep_read(struct deep_walk *walk, uint64_t address, size_t size, uint64_t *value)
{
	uint64_t found = 0;

	for (size_t done = 0, part; done < size; done += part, address += part) {
		if (!walk->page || walk->page->address != page_of(address))
			walk->page = find_page(walk->copy, address);
		if (!walk->page || walk->page->address & DEEP_HOLE)
			return false;
		part = MIN(size - done, DEEP_PAGE - address % DEEP_PAGE);
		memcpy((char *)&found + done, walk->page->bytes + address % DEEP_PAGE, part);
	}
	walk->was_needed = true;
	*value = found;
	return true;
}

void deep_note_return(struct deep_walk *walk, struct stack_word word)
{
	struct stack_word last = walk->last_return;

	if (last.address && word.address > last.address &&
	    word.address - last.address > walk->largest.above.address - walk->largest.below.address)
		walk->largest = (struct frame_bounds){ last, word };
	walk->last_return = word;
}

enum cut_cause deep_cause_of_miss(const struct deep_copy *copy, uint64_t sp, uint64_t address,
				  enum cut_cause otherwise)
{
	if (copy->extent == DEEP_DROPPED)
		return CUT_OVERLOAD;
	if (copy->extent == DEEP_TO_LIMIT && (!copy->count || address - sp >= DEEP_LIMIT))
		return CUT_BEYOND_LIMIT;

	const struct deep_page *page = find_page(copy, address);

	return page && page->address & DEEP_HOLE ? CUT_COPY_STOPPED : otherwise;
}
