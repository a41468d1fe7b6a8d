#include "output/script/script_source.h"

#include <inttypes.h>

#include "base/untrusted.h"
#include "output/source_access.h"
#include "output/text.h"

enum {
	MAX_SOURCE_SIZE = MiB(64),
};

struct source_text {
	const char *path;
	uid_t author;
	struct buffer text;
	VEC(char *) lines;
};

static void warn_once(struct source_lines *lines, const struct module *module, const char *path,
		      const char *objection)
{
	AUTO_BUFFER struct buffer text = { 0 };

	put_format(&text, "source is left out: %s %s", path, objection);
	if (!lines->has_warned && module->owner->search.warn)
		module->owner->search.warn(buffer_text(&text));
	lines->has_warned = true;
}

static struct sonde_error *load(struct source_lines *lines, const struct module *module,
				struct source_text *file)
{
	struct stat status;
	AUTO_CLOSE int fd = open_regular_at(AT_FDCWD, file->path, 0, &status);

	if (fd < 0 || status.st_size > MAX_SOURCE_SIZE)
		return NULL;

	const char *objection = source_objection(fd, file->path, file->author);

	if (objection) {
		warn_once(lines, module, file->path, objection);
		return NULL;
	}
	put_file_start(&file->text, fd, (size_t)status.st_size);
	put_char(&file->text, '\0');
	TRY(buffer_check(&file->text));
	for (char *rest = file->text.data; rest && *rest;) {
		char *line = strsep(&rest, "\n");

		line[strcspn(line, "\r")] = '\0';
		TRY_ALLOC(vec_push(&file->lines, line));
	}
	return NULL;
}

static struct sonde_error *find_file(struct source_lines *lines, const struct scope *scope,
				     void **found)
{
	const struct module *module = scope->function->module;
	uid_t author = author_of(module);

	vec_each(known, &lines->files) {
		if ((*known)->author == author && equal((*known)->path, scope->file)) {
			*found = *known;
			return NULL;
		}
	}

	struct source_text *file;

	TRY_ALLOC(vec_reserve(&lines->files, 1));
	TRY_ALLOC(*found = file = calloc(1, sizeof *file));
	lines->files.items[lines->files.count++] = file;
	*file = (struct source_text){ scope->file, author };
	return load(lines, module, file);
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
		TRY(find_file(lines, scope, &slot->pointer));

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
