#include "output/annotation_source.h"

#include <stdio.h>

#include "base/clock.h"
#include "output/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	TAB_WIDTH = 8,
	LONGEST_LINE = 400, /* in bytes; a generated file may be all one line */
};

struct source_file {
	char *path;
	enum source_state state;
};

/* As objdump does it, and so perf. */
static struct sonde_error *move_path(const struct source_finder *finder, const char *path,
				     char **moved)
{
	const char *prefix = *path == '/' && finder->prefix ? finder->prefix : NULL;

	for (size_t i = 0; prefix && i < finder->strip && strchr(path + 1, '/'); i++)
		path = strchr(path + 1, '/');
	if (asprintf(moved, "%s%s", prefix ?: "", path) >= 0)
		return NULL;
	*moved = NULL;
	return error_no_memory();
}

static bool is_newer_than(const char *path, const struct binary *binary)
{
	struct stat source, built;

	return binary && stat(path, &source) == 0 && fstat(binary->file.fd, &built) == 0 &&
	       nanoseconds(source.st_mtim) > nanoseconds(built.st_mtim);
}

static struct sonde_error *open_file(struct source_finder *finder, const struct scope *scope,
				     struct source_file *file)
{
	const char *first_line;

	TRY(move_path(finder, scope->file, &file->path));
	TRY(source_line_of(&finder->lines, &(struct scope){ scope->function, file->path, 1 },
			   &first_line));
	if (!first_line)
		file->state = SOURCE_MISSING;
	else if (is_newer_than(file->path, scope->function->module->binary))
		file->state = SOURCE_CHANGED;
	return NULL;
}

struct sonde_error *source_find(struct source_finder *finder, const struct scope *scope,
				struct source_code *code)
{
	*code = (struct source_code){ 0 };
	if (!scope->file || !scope->line)
		return NULL;

	struct table_slot *slot = table_insert(&finder->files, (uintptr_t)scope->file);

	TRY_ALLOC(slot);
	if (!slot->pointer) {
		TRY_ALLOC(slot->pointer = calloc(1, sizeof(struct source_file)));
		TRY(open_file(finder, scope, slot->pointer));
	}

	const struct source_file *file = slot->pointer;

	*code = (struct source_code){ NULL, file->state, file->path };
	TRY(source_line_of(&finder->lines,
			   &(struct scope){ scope->function, file->path, scope->line },
			   &code->text));
	if (!code->text && code->state == SOURCE_FOUND)
		code->state = SOURCE_CHANGED; /* it has become shorter */
	if (code->text && starts_with(code->text, BYTE_ORDER_MARK))
		code->text += strlen(BYTE_ORDER_MARK);
	return NULL;
}

void source_finder_free(struct source_finder *finder)
{
	table_each(slot, &finder->files) {
		struct source_file *file = slot->pointer;

		free(file ? file->path : NULL);
		free(file);
	}
	table_free(&finder->files);
	source_lines_free(&finder->lines);
}

void put_source_text(struct buffer *out, const char *text)
{
	const char *end = text + strnlen(text, LONGEST_LINE), *tab;

	while (end > text && (*end & 0xc0) == 0x80) /* within a character */
		end--;
	for (; (tab = memchr(text, '\t', (size_t)(end - text))); text = tab + 1) {
		size_t start = out->size;

		put_printable_bytes(out, text, (size_t)(tab - text));

		size_t width = out->failed ? 0 : text_width(buffer_text(out) + start);

		put_repeated(out, ' ', TAB_WIDTH - width % TAB_WIDTH);
	}
	put_printable_bytes(out, text, (size_t)(end - text));
	put_text(out, *end ? "..." : "");
}
