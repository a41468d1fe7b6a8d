/* A site's name and source line, and the columns that a summary shows them in. */
#pragma once

#include "output/labels.h"
#include "process/site.h"

/* As in "main.c:12". */
void put_file_line(struct buffer *out, const char *file, uint32_t line, bool has_folders);

/* These empty `cell`, and give its new text. The name is FUNCTION+0xOFFSET, or MODULE+0xOFFSET. */
const char *site_name(struct buffer *cell, struct labels *labels, const struct site *site);

/* FILE:LINE, or NULL if that is not known. */
const char *site_line(struct buffer *cell, const struct site *site, bool has_folders);

/* Two spaces, and as much of the text's end as fits. The last column of a line is not padded. */
void put_summary_column(struct buffer *out, const char *text, size_t width, bool is_last);
