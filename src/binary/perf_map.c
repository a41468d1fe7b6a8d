/* A perf map has lines of "START SIZE name", with the numbers in hex. */
#include "binary/jit_code.h"
#include "binary/window.h"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static char *skip_blanks(char *text)
{
	while (is_blank(*text))
		text++;
	return text;
}

/* Takes the blanks after it too. strtoull would take most of the time that a map costs. */
static bool take_hex(char **text, uint64_t *value)
{
	/* One more than each digit's value. */
	static const uint8_t digits[UINT8_MAX + 1] = {
		['0'] = 1,  2,	3,  4,	5,  6,	7, 8, 9, 10, /**/
		['A'] = 11, 12, 13, 14, 15, 16,		     /**/
		['a'] = 11, 12, 13, 14, 15, 16,
	};
	char *first = *text + (starts_with(*text, "0x") || starts_with(*text, "0X") ? 2 : 0);
	char *next = first;
	uint64_t sum = 0;

	for (; digits[(uint8_t)*next] && !(sum >> 60); next++)
		sum = sum << 4 | (digits[(uint8_t)*next] - 1U);
	*value = sum;
	*text = skip_blanks(next);
	return next > first && *text > next;
}

static bool parse_line(char *line, char *end, struct jit_code *code)
{
	uint64_t size;

	while (end > line && is_blank(end[-1]))
		end--;
	*end = '\0';
	line = skip_blanks(line);
	if (!take_hex(&line, &code->start) || !take_hex(&line, &size))
		return false;
	code->end = code->start + size;
	code->name = line;
	return *line && is_jit_range(code->start, size);
}

struct sonde_error *perf_map_read(int fd, jit_code_sink *sink, void *context)
{
	AUTO_FREE char *bytes = malloc(WINDOW_SIZE);
	struct window window = { fd, bytes };
	struct jit_code code = { .source = JIT_MAP };
	char *line, *end;

	TRY_ALLOC(bytes);
	do {
		window_at(&window, code.rank, WINDOW_SIZE);
		for (line = bytes; (end = memchr(line, '\n', window.size - (size_t)(line - bytes)));
		     line = end + 1) {
			if (parse_line(line, end, &code))
				TRY(sink(context, &code));
			code.rank += (size_t)(end + 1 - line);
		}
	} while (line > bytes && window.size == WINDOW_SIZE);
	return NULL;
}
