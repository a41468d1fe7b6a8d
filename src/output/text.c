#include "output/text.h"

#include <inttypes.h>
#include <wchar.h>
#include <wctype.h>

#include "base/file.h"

static bool is_plain(char c)
{
	return c >= ' ' && c <= '~';
}

/* The size of the printable character that the `left` bytes at `text` start with, or 0. */
static size_t printable_size(const char *text, size_t left, int *width)
{
	wchar_t character;

	*width = 1;
	if (is_plain(*text))
		return 1;

	size_t size = mbrtowc(&character, text, left, &(mbstate_t){ 0 });

	if (size > MB_LEN_MAX || !iswprint((wint_t)character))
		return 0;
	*width = wcwidth(character);
	return size;
}

void put_printable_bytes(struct buffer *out, const char *text, size_t size)
{
	const char *end = text + size, *start = text;
	int width;

	while (text < end) {
		size_t step =
			is_plain(*text) ? 1 : printable_size(text, (size_t)(end - text), &width);

		text += step;
		if (step)
			continue;
		put_bytes(out, start, (size_t)(text - start));
		put_text(out, "\\x");
		put_hex_bytes(out, text, 1, "");
		start = ++text;
	}
	put_bytes(out, start, (size_t)(end - start));
}

void put_printable(struct buffer *out, const char *text)
{
	put_printable_bytes(out, text, strlen(text));
}

/* Moves `text` past its first character, and returns that one's width. */
static size_t skip_character(const char **text)
{
	int width;

	*text += printable_size(*text, MB_LEN_MAX, &width) ?: 1;
	return (size_t)width;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += skip_character(&text);
	return width;
}

static const char gap[] = "...";

void put_at_most(struct buffer *out, const char *text, size_t width)
{
	size_t left = text_width(text);

	if (left > width) {
		put_text(out, gap);
		while (*text && left + strlen(gap) > width)
			left -= skip_character(&text);
	}
	put_text(out, text);
}

void put_start_of(struct buffer *out, const char *text, size_t width)
{
	const char *end = text;

	if (text_width(text) <= width) {
		put_text(out, text);
		return;
	}
	for (size_t used = strlen(gap) + 1; used < width;) /* the last one may be two wide */
		used += skip_character(&end);
	put_bytes(out, text, (size_t)(end - text));
	put_text(out, gap);
}

void put_aligned(struct buffer *out, const char *text, int width)
{
	size_t room = (size_t)abs(width), used = text_width(text);
	size_t padding = room - MIN(room, used);

	put_repeated(out, ' ', width > 0 ? padding : 0);
	put_text(out, text);
	put_repeated(out, ' ', width > 0 ? 0 : padding);
}

/* printf would take most of the time of `sonde script`. */
static inline void put_digits(struct buffer *out, uint64_t value, unsigned base, size_t width,
			      char fill)
{
	enum {
		ROOM = 24
	};
	char digits[2 * ROOM] = { 0 }, *room = buffer_room(out, ROOM);
	char *end = digits + ROOM, *first = end;

	if (!room)
		return;
	memset(digits, fill, ROOM);
	do
		*--first = "0123456789abcdef"[value % base];
	while (value /= base);
	first = MIN(first, end - MIN(width, ROOM));
	memcpy(room, first, ROOM); /* a fixed size needs no call */
	out->size += (size_t)(end - first);
}

void put_decimal(struct buffer *out, uint64_t value, size_t width, char fill)
{
	put_digits(out, value, 10, width, fill);
}

void put_hex(struct buffer *out, uint64_t value, size_t width)
{
	put_digits(out, value, 16, width, ' ');
}

void put_octal(struct buffer *out, uint64_t value)
{
	put_digits(out, value, 8, 0, ' ');
}

void put_address(struct buffer *out, uint64_t address)
{
	put_text(out, "0x");
	put_hex(out, address, 0);
}

void put_hex_bytes(struct buffer *out, const void *bytes, size_t size, const char *separator)
{
	for (size_t i = 0; i < size; i++) {
		put_text(out, i ? separator : "");
		put_digits(out, ((const uint8_t *)bytes)[i], 16, 2, '0');
	}
}

void insert_padding(struct buffer *out, size_t at, size_t width, char fill)
{
	size_t size = out->size - at;

	if (size >= width || !buffer_room(out, width - size))
		return;
	memmove(out->data + at + width - size, out->data + at, size);
	memset(out->data + at, fill, width - size);
	out->size = at + width;
}

void append_padding(struct buffer *out, size_t start, size_t width)
{
	if (out->size - start < width)
		put_repeated(out, ' ', width - (out->size - start));
}

void put_count(struct buffer *out, uint64_t count)
{
	uint64_t scale = 1;

	while (count / scale >= 1000)
		scale *= 1000;
	put_format(out, "%" PRIu64, count / scale);
	while ((scale /= 1000))
		put_format(out, ",%03" PRIu64, count / scale % 1000);
}

void put_rough_size(struct buffer *out, uint64_t bytes)
{
	const char *unit = "BKMG";

	for (; bytes >= KiB(1) && unit[1]; unit++)
		bytes /= KiB(1);
	put_format(out, "%" PRIu64 "%c", bytes, *unit);
}

void ranges_end(struct ranges *ranges)
{
	if (ranges->end > ranges->first)
		put_decimal(ranges->out, ranges->first, 0, ' ');
	if (ranges->end > ranges->first + 1)
		put_format(ranges->out, "-%" PRIu64, ranges->end - 1);
}

void ranges_add(struct ranges *ranges, uint64_t number)
{
	if (ranges->end && number != ranges->end) {
		ranges_end(ranges);
		put_char(ranges->out, ',');
	}
	if (number != ranges->end)
		ranges->first = number;
	ranges->end = number + 1;
}

struct sonde_error *print_buffer(struct buffer *text)
{
	TRY(buffer_check(text));
	if (!file_write(STDOUT_FILENO, text->data, text->size))
		return error_errno("cannot write the output");
	text->size = 0;
	return NULL;
}

struct sonde_error *print_if_long(struct buffer *text)
{
	return text->size < KiB(64) ? NULL : print_buffer(text);
}
