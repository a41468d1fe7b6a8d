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

static bool is_blank(const struct deep_page *page)
{
	return page->address & DEEP_HOLE ||
	       (!page->bytes[0] && !memcmp(page->bytes, page->bytes + 1, DEEP_PAGE - 1));
}

/* How many pages from the first on are blank, alike, and followed by their neighbour. */
static size_t run_length(const struct deep_page *pages, size_t count)
{
	size_t length = 0;

	while (length + 1 < count &&
	       pages[length + 1].address == pages[length].address + DEEP_PAGE &&
	       is_blank(&pages[length]))
		length++;
	return length;
}

/* A large frame is mostly blank, and until hints come its pages would flood the backlog. */
void deep_copy_put_pages(struct buffer *out, struct deep_hints *hints, enum deep_extent extent,
			 const struct deep_page *pages, size_t count)
{
	size_t start = out->size;
	uint32_t kept = 0;

	deep_copy_begin(out, hints, extent, 0);
	for (size_t i = 0, run; i < count; i += run ?: 1, kept++) {
		run = run_length(pages + i, count - i);
		put_page(out, pages[i].address + (run ? DEEP_RUN : 0), pages[i].bytes);
	}
	if (!out->failed)
		((struct deep_copy *)(out->data + start))->count = kept;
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
