#include "output/script_source.h"

#include <inttypes.h>

#include "base/file.h"
#include "output/text.h"

enum {
	MAX_SOURCE_SIZE = MiB(64),
};

struct source_text {
	const char *path;
	struct buffer text;
	VEC(char *) lines;
};

/* The size also keeps out the files of /proc, some of which block. */
static bool is_readable(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
	       status.st_size <= MAX_SOURCE_SIZE;
}

static struct sonde_error *load(struct source_text *file)
{
	if (!is_readable(file->path))
		return NULL;
	sonde_error_free(file_read(AT_FDCWD, file->path, &file->text));
	put_char(&file->text, '\0');
	TRY(buffer_check(&file->text));
	for (char *rest = file->text.data; rest && *rest;) {
		char *line = strsep(&rest, "\n");

		line[strcspn(line, "\r")] = '\0';
		TRY_ALLOC(vec_push(&file->lines, line));
	}
	return NULL;
}

static struct sonde_error *find_file(struct source_lines *lines, const char *path, void **found)
{
	vec_each(known, &lines->files) {
		if (equal((*known)->path, path)) {
			*found = *known;
			return NULL;
		}
	}

	struct source_text *file;

	TRY_ALLOC(vec_reserve(&lines->files, 1));
	TRY_ALLOC(*found = file = calloc(1, sizeof *file));
	lines->files.items[lines->files.count++] = file;
	file->path = path;
	return load(file);
}

struct sonde_error *source_line_of(struct source_lines *lines, const struct scope *scope,
				   const char **text)
{
	*text = NULL;
	if (!scope->file || !scope->line)
		return NULL;

	struct table_slot *slot = table_insert(&lines->by_path_pointer, (uintptr_t)scope->file);

	TRY_ALLOC(slot);
	if (!slot->pointer)
		TRY(find_file(lines, scope->file, &slot->pointer));

	const struct source_text *file = slot->pointer;

	if (scope->line <= file->lines.count)
		*text = file->lines.items[scope->line - 1];
	return NULL;
}

struct sonde_error *put_source_code(struct buffer *out, struct source_lines *lines,
				    const struct scope *scope, pid_t tid)
{
	struct table_slot *last = table_insert(&lines->last_by_thread, (uint32_t)tid);
	const char *text;

	TRY_ALLOC(last);
	TRY(source_line_of(lines, scope, &text));
	if (!text || last->number == (uintptr_t)text)
		return NULL;
	last->number = (uintptr_t)text;
	put_format(out, "|%-8" PRIu32 " ", scope->line);
	for (size_t size; text[size = strcspn(text, "\t")]; text += size + 1) {
		put_printable_bytes(out, text, size);
		put_char(out, '\t');
	}
	put_printable(out, text);
	put_char(out, '\n');
	return NULL;
}

void source_lines_free(struct source_lines *lines)
{
	vec_each(file, &lines->files) {
		buffer_free(&(*file)->text);
		vec_free(&(*file)->lines);
		free(*file);
	}
	vec_free(&lines->files);
	table_free(&lines->by_path_pointer);
	table_free(&lines->last_by_thread);
}
