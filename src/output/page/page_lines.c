#include "output/page/page_lines.h"

#include "base/sort.h"
#include "output/annotation_source.h"

enum {
	HOT_LINES = 500, /* of each event */
	LINES_AROUND = 4,
};

static struct sonde_error *number_line(struct page_lines *lines, const struct scope *scope,
				       uint32_t function, uint32_t *line)
{
	uint32_t file, place;

	TRY(intern(&lines->files, scope->file, strlen(scope->file), &file));

	uint32_t key[] = { file, scope->line, function };

	TRY(intern(&lines->places, key, sizeof key, &place));
	if (place == lines->all.count)
		TRY_ALLOC(vec_push(&lines->all, (struct page_line){ scope, file + 1, function }));
	*line = place + 1;
	return NULL;
}

struct sonde_error *page_lines_find(struct page_lines *lines, const struct site *site,
				    uint32_t function, uint32_t *line)
{
	*line = 0;
	if (!site->scopes->file || !site->scopes->line)
		return NULL;

	uint32_t *known = number_at(&lines->by_site, site->index);

	TRY_ALLOC(known);
	if (!*known)
		TRY(number_line(lines, site->scopes, function, known));
	*line = *known;
	return NULL;
}

void page_lines_free(struct page_lines *lines)
{
	interner_free(&lines->files);
	interner_free(&lines->places);
	vec_free(&lines->all);
	vec_free(&lines->by_site);
}

void pack_lines(struct packer *packer, const struct page_lines *lines,
		const struct page_stacks *stacks)
{
	struct json *json = &packer->json;

	json_open(json, "files", '[');
	json_text(json, NULL, "");
	vec_each(file, &lines->files.all)
		json_untrusted_text(json, NULL, file->bytes);
	json_close(json, ']');
	json_open(json, "lines", '{');
	put_u64(&packer->values, 0);
	pack_column(packer, "file", line, &lines->all, line->file);
	put_u64(&packer->values, 0);
	pack_column(packer, "number", line, &lines->all, line->scope->line);
	put_u64(&packer->values, 0);
	pack_column(packer, "function", line, &lines->all,
		    stacks->function_places.items[line->function]);
	json_close(json, '}');
}

struct keyed_line {
	uint64_t key;
	const struct page_line *line;
	uint32_t event;
};

typedef VEC(struct keyed_line) line_list;

/* Each line once for each event that has it, the heaviest first. */
static struct sonde_error *rank_lines(const struct page_lines *lines, const struct page_rows *rows,
				      line_list *ranked)
{
	CLEANUP(table_free) struct table weights = { 0 };

	vec_each(row, &rows->all) {
		if (!row->line)
			continue;

		struct table_slot *slot =
			table_insert(&weights, (uint64_t)row->event << 32 | (row->line - 1));

		TRY_ALLOC(slot);
		slot->number += row->weight.period;
	}
	table_each(slot, &weights)
		TRY_ALLOC(vec_push(ranked,
				   (struct keyed_line){ ~slot->number,
							&lines->all.items[(uint32_t)slot->key],
							(uint32_t)(slot->key >> 32) }));
	TRY_ALLOC(vec_sort_by_key(ranked));
	return NULL;
}

/* Sorted by file and line. */
static struct sonde_error *find_hot_lines(const struct page_lines *lines,
					  const struct page_rows *rows, line_list *hot)
{
	AUTO_VEC line_list ranked = { 0 };
	AUTO_VEC number_list by_event = { 0 };

	TRY(rank_lines(lines, rows, &ranked));
	vec_each(each, &ranked) {
		uint32_t *taken = number_at(&by_event, each->event);

		TRY_ALLOC(taken);
		each->key = (uint64_t)each->line->file << 32 | each->line->scope->line;
		if (++*taken <= HOT_LINES)
			TRY_ALLOC(vec_push(hot, *each));
	}
	TRY_ALLOC(vec_sort_by_key(hot));
	return NULL;
}

/* The lines around those from `first` to `last`, which are of one file. */
static struct sonde_error *pack_excerpt(struct packer *packer, struct source_finder *finder,
					const struct page_line *first, const struct page_line *last)
{
	struct json *json = &packer->json;
	AUTO_BUFFER struct buffer text = { 0 };
	struct scope scope = *first->scope;
	struct source_code code;

	scope.line -= MIN(scope.line - 1, LINES_AROUND);
	json_open(json, NULL, '{');
	json_number(json, "file", first->file);
	json_number(json, "firstLine", scope.line);
	json_open(json, "text", '[');
	for (; scope.line <= last->scope->line + LINES_AROUND; scope.line++) {
		TRY(source_find(finder, &scope, &code));
		if (!code.text)
			break;
		text.size = 0;
		put_source_text(&text, code.text);
		json_text(json, NULL, buffer_text(&text));
	}
	json_close(json, ']');
	json_close(json, '}');
	return buffer_check(&text);
}

static bool are_near(const struct page_line *earlier, const struct page_line *later)
{
	return earlier->file == later->file &&
	       later->scope->line - earlier->scope->line <= 2 * LINES_AROUND + 1;
}

struct sonde_error *pack_excerpts(struct packer *packer, const struct page_lines *lines,
				  const struct page_rows *rows, size_t *left_out)
{
	CLEANUP(source_finder_free) struct source_finder finder = { 0 };
	AUTO_VEC line_list hot = { 0 };
	uint32_t unfit_file = 0;
	struct source_code code;

	TRY(find_hot_lines(lines, rows, &hot));
	for (size_t i = 0; i < hot.count; i++) {
		const struct page_line *first = hot.items[i].line;

		while (i + 1 < hot.count && are_near(hot.items[i].line, hot.items[i + 1].line))
			i++;
		TRY(source_find(&finder, hot.items[i].line->scope, &code));
		if (code.state == SOURCE_FOUND) {
			TRY(pack_excerpt(packer, &finder, first, hot.items[i].line));
		} else if (first->file != unfit_file) {
			unfit_file = first->file;
			++*left_out;
		}
	}
	return NULL;
}
