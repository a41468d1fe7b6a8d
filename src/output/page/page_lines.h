/* The source lines that a page's samples were taken at, and the text around the hot ones. */
#pragma once

#include "analysis/interner.h"
#include "output/page/page_rows.h"

/* All zeroes is an empty set. */
struct page_lines {
	struct interner files, places; /* each numbered from 1 in the page */
	VEC(struct page_line {
		const struct scope *scope;
		uint32_t file;
		uint32_t function; /* as page_stacks numbers it */
	})
	all;
	number_list by_site;
};

/* `function` is the number of the site's innermost. The line is 0 if it is not known. */
MUST_CHECK struct sonde_error *page_lines_find(struct page_lines *lines, const struct site *site,
					       uint32_t function, uint32_t *line);
void page_lines_free(struct page_lines *lines);

/* Writes "files" and "lines", after pack_stacks. */
void pack_lines(struct packer *packer, const struct page_lines *lines,
		const struct page_stacks *stacks);

/* Writes the elements of "sources", and counts the files that are missing or changed. */
MUST_CHECK struct sonde_error *pack_excerpts(struct packer *packer, const struct page_lines *lines,
					     const struct page_rows *rows, size_t *left_out);
