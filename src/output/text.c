#include "output/text.h"

#include <inttypes.h>
#include <wchar.h>
#include <wctype.h>

#include "base/file.h"

/* The size of the printable character that `text` starts with, or 0. */
static size_t printable_size(const char *text, int *width)
{
	wchar_t character;

	*width = 1;
	if (*text >= ' ' && *text <= '~')
		return 1;

	size_t size = mbrtowc(&character, text, MB_LEN_MAX, &(mbstate_t){ 0 });

	if (size > MB_LEN_MAX || !iswprint((wint_t)character))
		return 0;
	*width = wcwidth(character);
	return size;
}

void put_printable(struct buffer *out, const char *text)
{
	while (*text) {
		const char *end = text;
		int width;

		for (size_t size; (size = printable_size(end, &width));)
			end += size;
		put_bytes(out, text, (size_t)(end - text));
		if (*end)
			put_format(out, "\\x%02x", (uint8_t)*end++);
		text = end;
	}
}

/* Moves `text` past its first character, and returns that one's width. */
static size_t skip_character(const char **text)
{
	int width;

	*text += printable_size(*text, &width) ?: 1;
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
	char digits[20];
	char *end = digits + sizeof digits, *first = end;

	memset(digits, fill, sizeof digits);
	do
		*--first = "0123456789abcdef"[value % base];
	while (value /= base);
	first = MIN(first, end - MIN(width, sizeof digits));
	put_bytes(out, first, (size_t)(end - first));
}

void put_decimal(struct buffer *out, uint64_t value, size_t width, char fill)
{
	put_digits(out, value, 10, width, fill);
}

void put_hex(struct buffer *out, uint64_t value, size_t width)
{
	put_digits(out, value, 16, width, ' ');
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

struct sonde_error *print_buffer(struct buffer *text)
{
	TRY(buffer_check(text));
	if (!file_write(STDOUT_FILENO, text->data, text->size))
		return error_errno("cannot write the output");
	text->size = 0;
	return NULL;
}
