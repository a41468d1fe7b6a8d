#include "coresight/snapshot_ini.h"

#include <ctype.h>
#include <limits.h>
#include <uchar.h>

#include "base/cursor.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define UTF16_MARK "\xff\xfe"

enum {
	MAX_INI_SIZE = MiB(1),
};

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (isspace((unsigned char)*text))
		text++;
	while (end > text && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
	return text;
}

static char *unquote(char *text)
{
	char *last = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;

	if (!last || last[1])
		return text;
	*last = '\0';
	return text + 1;
}

static char *without_comment(char *line)
{
	bool is_quoted = false;
	char *end = line;

	for (; *end && (is_quoted || !strchr(";#", *end)); end++)
		is_quoted ^= *end == '"';
	*end = '\0';
	return trim(line);
}

/* As Windows PowerShell saves text. */
static void convert_from_utf16(struct buffer *text)
{
	AUTO_BUFFER struct buffer wide = *text;
	struct cursor units = cursor_over(wide.data, wide.size);
	mbstate_t state = { 0 };

	*text = (struct buffer){ 0 };
	take_u16(&units);
	while (cursor_left(&units)) {
		char bytes[MB_LEN_MAX];
		size_t size = c16rtomb(bytes, take_u16(&units), &state);

		put_bytes(text, bytes, size <= sizeof bytes ? size : 0);
	}
}

static struct sonde_error *read_text(struct ini *ini, int fd)
{
	struct buffer *text = &ini->text;

	for (ssize_t got = 1; got; text->size += (size_t)got) {
		TRY_ALLOC(buffer_room(text, KiB(4)));
		got = read(fd, text->data + text->size, KiB(4));
		if (got < 0)
			return error_errno("%s", ini->name);
		if (text->size > MAX_INI_SIZE)
			return error_new(EBADMSG, "%s is too large for an ini file", ini->name);
	}
	if (starts_with(buffer_text(text), UTF16_MARK))
		convert_from_utf16(text);
	if (strlen(buffer_text(text)) != text->size)
		return error_new(EBADMSG, "%s is not text", ini->name);
	return buffer_check(text);
}

static struct sonde_error *add_line(struct ini *ini, char *line, struct ini_entry *entry)
{
	char *mark = strchr(line, *line == '[' ? ']' : '=');

	if (!*line)
		return NULL;
	if (!mark)
		return error_new(EBADMSG, "%s, line %u: '%.60s' is neither [section] nor key=value",
				 ini->name, entry->line, line);
	*mark = '\0';
	if (*line == '[') {
		entry->section = trim(line + 1);
		return NULL;
	}
	*strchrnul(line, '(') = '\0';
	entry->key = trim(line);
	entry->value = unquote(trim(mark + 1));
	TRY_ALLOC(!*entry->value || vec_push(&ini->entries, *entry));
	return NULL;
}

struct sonde_error *ini_read(struct ini *ini, int fd, const char *name)
{
	struct ini_entry entry = { "" };

	ini->name = name;
	TRY(read_text(ini, fd));

	char *rest = ini->text.data;

	if (rest && starts_with(rest, UTF8_MARK))
		rest += strlen(UTF8_MARK);
	for (const char *line_end = rest && strchr(rest, '\n') ? "\n" : "\r"; rest;) {
		entry.line++;
		TRY(add_line(ini, without_comment(strsep(&rest, line_end)), &entry));
	}
	return NULL;
}

void ini_free(struct ini *ini)
{
	buffer_free(&ini->text);
	vec_free(&ini->entries);
}

const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key)
{
	vec_each(entry, &ini->entries)
		if (same_name(entry->key, key) && same_name(entry->section, section))
			return entry;
	return NULL;
}

struct sonde_error *ini_need(const struct ini *ini, const char *section, const char *key,
			     const struct ini_entry **entry)
{
	*entry = ini_find(ini, section, key);
	return *entry ? NULL : error_new(EBADMSG, "%s has no %s in [%s]", ini->name, key, section);
}

const char *ini_text(const struct ini *ini, const char *section, const char *key)
{
	const struct ini_entry *entry = ini_find(ini, section, key);

	return entry ? entry->value : "";
}

struct sonde_error *ini_number(const struct ini *ini, const struct ini_entry *entry,
			       uint64_t *number)
{
	char *end;

	if (!entry)
		return NULL;
	errno = 0;
	*number = strtoull(entry->value, &end, 0);
	if (errno || *end || !isdigit((unsigned char)*entry->value))
		return error_new(EBADMSG, "%s, line %u: %s is '%.60s', which is no 64-bit number",
				 ini->name, entry->line, entry->key, entry->value);
	return NULL;
}

char *ini_take_item(char **list)
{
	while (*list) {
		char *item = unquote(trim(strsep(list, ",")));

		if (*item)
			return item;
	}
	return NULL;
}
