#include "binary/kallsyms.h"

#include "base/file.h"
#include "binary/binary.h"

enum {
	/* The last function before a gap must not lend its name to whatever comes to lie there. */
	MAX_FUNCTION_SIZE = KiB(128),
};

static bool is_listed_later(const struct symbol *a, const struct symbol *b)
{
	return a->name > b->name;
}

/* A line is "ADDRESS TYPE NAME", and then a tab and "[MODULE]" if it belongs to one. */
static struct sonde_error *add_line(struct kallsyms *kallsyms, char *line)
{
	uint64_t address = 0;
	char *rest = line;

	for (; *rest > ' '; rest++) /* strtoull would double the time that parsing takes */
		address = address << 4 | (uint64_t)((*rest & 15) + (*rest > '9' ? 9 : 0));
	if (!address || strnlen(rest, 4) < 4)
		return NULL;

	char type = rest[1], *name = rest + 3;
	bool is_code = type == 't' || type == 'T' || type == 'w' || type == 'W';

	*strchrnul(name, '\t') = '\0';
	if (equal(name, "_text"))
		kallsyms->text_start = address;
	else if (equal(name, "_etext"))
		kallsyms->text_end = address;
	/* Data is listed only so that it ends the function before it. */
	TRY_ALLOC(
		vec_push(&kallsyms->symbols,
			 (struct symbol){ address, name, is_code ? MAX_FUNCTION_SIZE : 0, true }));
	return NULL;
}

struct sonde_error *kallsyms_load(struct kallsyms *kallsyms)
{
	struct buffer *text = &kallsyms->text;

	if (kallsyms->tried)
		return NULL;
	kallsyms->tried = true;
	sonde_error_free(file_read(AT_FDCWD, "/proc/kallsyms", text));
	put_char(text, '\0');
	TRY(buffer_check(text));
	for (char *line = text->data, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		TRY(add_line(kallsyms, line));
	}
	return symbols_index(&kallsyms->symbols, is_listed_later);
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	buffer_free(&kallsyms->text);
	vec_free(&kallsyms->symbols);
}

struct build_id running_kernel_build_id(void)
{
	AUTO_BUFFER struct buffer notes = { 0 };

	sonde_error_free(file_read(AT_FDCWD, "/sys/kernel/notes", &notes));
	return build_id_in_notes(notes.data, notes.size);
}
