#include "record/deep/deep_records.h"

void deep_copy_begin(struct buffer *out, struct deep_hints *hints, enum deep_extent extent,
		     size_t count)
{
	struct deep_copy copy = { 0, hints, extent, (uint32_t)count };
	size_t start = record_begin(out, RECORD_FILLER, 0);

	put_bytes(out, (const char *)&copy + sizeof copy.header, sizeof copy - sizeof copy.header);
	record_end(out, start);
}

static void put_page(struct buffer *out, uint64_t address, const void *bytes)
{
	size_t start = record_begin(out, RECORD_FILLER, 0);

	put_u64(out, address);
	put_bytes(out, bytes, DEEP_PAGE);
	record_end(out, start);
}

void deep_copy_put_pages(struct buffer *out, struct deep_hints *hints, enum deep_extent extent,
			 const struct deep_page *pages, size_t count)
{
	deep_copy_begin(out, hints, extent, count);
	for (size_t i = 0; i < count; i++)
		put_page(out, pages[i].address, pages[i].bytes);
}

void deep_copy_put_rest(struct buffer *out, uint64_t sp, struct sonde_bytes stack)
{
	size_t size = MIN(stack.size, DEEP_LIMIT + DEEP_PAGE);
	size_t first = SURE_STACK_ROOM - (sp + SURE_STACK_ROOM) % DEEP_PAGE;
	size_t count = (size - first) / DEEP_PAGE;

	deep_copy_begin(out, NULL, size < stack.size ? DEEP_TO_LIMIT : DEEP_TO_TOP, count);
	for (size_t at = first; count--; at += DEEP_PAGE)
		put_page(out, sp + at, (const char *)stack.data + at);
}
