#include "binary/kallsyms.h"

#include "base/untrusted.h"
#include "binary/elf_file.h"
#include "binary/kernel_running.h"

#define RUNNING_KALLSYMS "/proc/kallsyms"

enum {
	/* The last function before a gap must not lend its name to whatever comes to lie there. */
	MAX_FUNCTION_SIZE = KiB(128),
	MAX_TEXT_SIZE = MiB(256),
	READ_SIZE = KiB(64),
	LONGEST_MARK = 32,
};

/* Adds symbols to a table, and spares it the sort for as long as they come in order. */
struct filler {
	symbol_table *table;
	bool needs_sort;
};

static bool is_listed_later(const struct symbol *a, const struct symbol *b)
{
	return a->name > b->name;
}

static struct sonde_error *fill(struct filler *filler, struct symbol symbol)
{
	symbol_table *table = filler->table;

	if (table->count) {
		struct symbol *last = &table->items[table->count - 1];

		if (symbol.start == last->start)
			table->count--;
		else if (symbol.start > last->start)
			last->size = (uint32_t)MIN(last->size, symbol.start - last->start);
		else
			filler->needs_sort = true;
	}
	TRY_ALLOC(vec_push(table, symbol));
	return NULL;
}

static struct sonde_error *finish(const struct filler *filler)
{
	return filler->needs_sort ? symbols_index(filler->table, is_listed_later) : NULL;
}

static void note_landmark(struct kallsyms *kallsyms, struct symbol *symbol)
{
	const char *name = symbol->name;

	if (equal(name, "_text"))
		kallsyms->text = symbol->start;
	else if (equal(name, "_stext"))
		kallsyms->stext = symbol->start;
	else if (equal(name, "_etext"))
		kallsyms->etext = symbol->start;
	else if (equal(name, "_edata"))
		kallsyms->edata = symbol->start;
	if (equal(name, "_etext") || equal(name, "_einittext"))
		symbol->size = 0;
}

/* A line is "ADDRESS TYPE NAME", and then a tab and "[OWNER]" unless it is the kernel's own. */
static struct sonde_error *add_line(struct kallsyms *kallsyms, struct filler fillers[2], char *line,
				    const char *end)
{
	uint64_t address = 0;

	for (; *line > ' '; line++) /* strtoull would double the time that parsing takes */
		address = address << 4 | (uint64_t)((*line & 15) + (*line > '9' ? 9 : 0));
	/* Arm's $x and $d only tell code from data. */
	if (!address || end - line < 4 || line[0] != ' ' || line[2] != ' ' || line[3] == '$')
		return NULL;

	char type = line[1], *name = line + 3;
	char *gap = end[-1] == ']' ? strpbrk(name, "\t ") : NULL;
	bool is_code = type == 't' || type == 'T' || type == 'w' || type == 'W';
	/* Data is listed only so that it ends the function before it. */
	struct symbol symbol = { address, name, is_code ? MAX_FUNCTION_SIZE : 0, true };

	if (gap)
		*gap = '\0';
	else if (name[0] == '_' && name[1] != '_')
		note_landmark(kallsyms, &symbol);
	return fill(&fillers[gap != NULL], symbol);
}

static struct sonde_error *add_lines(struct kallsyms *kallsyms, struct buffer *text)
{
	struct filler fillers[] = { { &kallsyms->image }, { &kallsyms->added } };

	put_char(text, '\n');
	TRY(buffer_check(text));
	for (char *line = text->data, *next; line < text->data + text->size; line = next) {
		char *end = rawmemchr(line, '\n');

		next = end + 1;
		end -= end > line && end[-1] == '\r';
		*end = '\0';
		TRY(add_line(kallsyms, fillers, line, end));
	}
	TRY(finish(&fillers[0]));
	return finish(&fillers[1]);
}

static void start_reading(struct kallsyms *kallsyms, const char *path)
{
	kallsyms->tried = true;
	kallsyms->fd = equal(path, RUNNING_KALLSYMS) ? open(path, O_RDONLY | O_CLOEXEC)
						     : open_regular_file(path);
	kallsyms->has_more = kallsyms->fd >= 0;
}

static void stop_reading(struct kallsyms *kallsyms)
{
	if (kallsyms->has_more)
		close(kallsyms->fd);
	kallsyms->has_more = false;
}

static void read_more(struct kallsyms *kallsyms, struct buffer *text)
{
	char *room = text->size < MAX_TEXT_SIZE ? buffer_room(text, READ_SIZE) : NULL;
	ssize_t got = room ? TEMP_FAILURE_RETRY(read(kallsyms->fd, room, READ_SIZE)) : 0;

	if (got > 0)
		text->size += (size_t)got;
	else
		stop_reading(kallsyms);
}

static struct sonde_error *load_rest(struct kallsyms *kallsyms)
{
	if (!kallsyms->has_more)
		return NULL;
	while (kallsyms->has_more)
		read_more(kallsyms, &kallsyms->parts[1]);
	return add_lines(kallsyms, &kallsyms->parts[1]);
}

/* Where `mark` ends, if the text has gained it since it had the size `before`; or else 0. */
static size_t find_new(const struct buffer *text, size_t before, const char *mark)
{
	size_t from = before - MIN(before, LONGEST_MARK);
	const char *at = memmem(text->data + from, text->size - from, mark, strlen(mark));

	return at ? (size_t)(at - text->data) + strlen(mark) : 0;
}

struct sonde_error *kallsyms_load_text(struct kallsyms *kallsyms)
{
	struct buffer *text = &kallsyms->parts[0];
	size_t end = 0;

	if (kallsyms->tried)
		return NULL;
	start_reading(kallsyms, RUNNING_KALLSYMS);
	while (kallsyms->has_more && !end) {
		size_t before = text->size;

		read_more(kallsyms, text);
		TRY(buffer_check(text));
		end = find_new(text, before, " _etext\n");
		if (find_new(text, before, "0000000000000000 T _stext\n"))
			stop_reading(kallsyms); /* all addresses are hidden */
	}
	if (end) {
		put_bytes(&kallsyms->parts[1], text->data + end, text->size - end);
		text->size = end;
	}
	return add_lines(kallsyms, text);
}

/* What follows a BPF program may be a seccomp filter, which kallsyms does not list. */
static void end_function(void *context, uint64_t start, uint32_t size)
{
	symbol_table *table = context;
	size_t count = symbols_up_to(table, start);

	if (count && table->items[count - 1].start == start)
		table->items[count - 1].size = size;
}

struct sonde_error *kallsyms_load(struct kallsyms *kallsyms)
{
	TRY(kallsyms_load_text(kallsyms));
	if (!kallsyms->has_more)
		return NULL;
	TRY(load_rest(kallsyms));
	if (kallsyms->added.count)
		running_bpf_functions(end_function, &kallsyms->added);
	return NULL;
}

struct sonde_error *kallsyms_load_file(struct kallsyms *kallsyms, const char *path)
{
	if (!kallsyms->tried)
		start_reading(kallsyms, path);
	return load_rest(kallsyms);
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	stop_reading(kallsyms);
	for (size_t i = 0; i < ARRAY_SIZE(kallsyms->parts); i++)
		buffer_free(&kallsyms->parts[i]);
	vec_free(&kallsyms->image);
	vec_free(&kallsyms->added);
	*kallsyms = (struct kallsyms){ 0 };
}
