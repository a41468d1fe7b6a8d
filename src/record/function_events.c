#include "record/function_events.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/untrusted.h"
#include "binary/lookup.h"
#include "kernel/syntax.h"

/* What follows the path. */
struct location {
	const char *function; /* NULL if the offset is in the file */
	uint64_t offset;
	bool on_return;
};

typedef VEC(uint64_t) offset_list;

/* Cuts `text` into its parts. */
static struct sonde_error *parse_location(char *text, struct location *location)
{
	char *percent = strrchr(text, '%'), *plus = strrchr(text, '+');

	*location = (struct location){ .on_return = percent && equal(percent, "%return") };
	if (location->on_return)
		*percent = '\0';
	if (starts_with(text, "0x") && syntax_number(text, &location->offset))
		return NULL;
	if (plus && syntax_number(plus + 1, &location->offset)) /* else it is operator+ */
		*plus = '\0';
	location->function = text;
	if (!*text)
		return error_new(EINVAL, "a function or an offset must follow the colon");
	if (location->on_return && location->offset)
		return error_new(EINVAL,
				 "%%return goes with the start of a function, not an offset");
	return NULL;
}

/* `folders` has colons between them, and may be NULL. */
static bool find_in(const char *folders, const char *name, char path[PATH_MAX])
{
	for (const char *folder = folders; folder && *folder; folder += *folder == ':') {
		int length = (int)strcspn(folder, ":");

		snprintf(path, PATH_MAX, "%.*s/%s", length, folder, name);

		AUTO_CLOSE int fd = length ? open_regular_file(path) : -1;

		if (fd >= 0)
			return true;
		folder += length;
	}
	return false;
}

static bool find_library(const char *name, char path[PATH_MAX])
{
	struct utsname host = { 0 };
	char usual[256];

	uname(&host);
	snprintf(
		usual, sizeof usual,
		"/usr/local/lib:/lib/%s-linux-gnu:/usr/lib/%s-linux-gnu:/lib64:/usr/lib64:/usr/lib",
		host.machine, host.machine);
	return find_in(getenv("LD_LIBRARY_PATH"), name, path) || find_in(usual, name, path);
}

static bool is_library(const char *name)
{
	const char *suffix = strstr(name, ".so");

	return suffix && (!suffix[3] || suffix[3] == '.');
}

bool find_program(const char *name, char path[PATH_MAX])
{
	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
	return find_in(".", name, path) ||
	       (is_library(name) ? find_library(name, path) : find_in(getenv("PATH"), name, path));
}

struct sonde_error *open_program(const char *path, struct binary **binary)
{
	if (access(path, R_OK) != 0)
		return error_errno("cannot read it");
	TRY(binary_open(open_regular_file(path), binary));
	return *binary ? NULL : error_new(ENOEXEC, "it is not an ELF program or library");
}

static struct sonde_error *add_offset_in(const struct binary *binary, const struct symbol *function,
					 uint64_t offset, offset_list *offsets)
{
	uint64_t address = function->start + offset;
	const struct segment *segment = binary_segment_at(binary, address);

	if (GELF_ST_TYPE(function->info) == STT_GNU_IFUNC)
		return error_new(ENOTSUP,
				 "'%s' is an indirect function, whose code only picks an "
				 "implementation; probe that, which a profile will name",
				 function->name);
	if (function->size && offset >= function->size)
		return error_new(ERANGE, "'%s' is only %" PRIu32 " bytes long", function->name,
				 function->size);
	if (!segment || !segment->is_executable)
		return error_new(EINVAL, "the code of '%s' is not in this file", function->name);
	TRY_ALLOC(vec_push(offsets, address - segment->address + segment->offset));
	return NULL;
}

static struct sonde_error *add_file_offset(const struct binary *binary, uint64_t offset,
					   offset_list *offsets)
{
	const struct segment *segment = binary_segment_at_offset(binary, offset);

	if (!segment || !segment->is_executable)
		return error_new(EINVAL,
				 "there is no code at 0x%" PRIx64 "; give an offset in the file, "
				 "as objdump -dF shows it, not an address",
				 offset);
	TRY_ALLOC(vec_push(offsets, offset));
	return NULL;
}

void close_program(struct binary **binary)
{
	binary_free(*binary);
}

static struct sonde_error *find_offsets(const char *path, const struct location *location,
					offset_list *offsets)
{
	CLEANUP(close_program) struct binary *binary = NULL;
	AUTO_VEC symbol_table functions = { 0 };

	TRY(open_program(path, &binary));
	if (!location->function)
		return add_file_offset(binary, location->offset, offsets);
	TRY(binary_lookup(binary, location->function, &functions));
	if (functions.count > 1 && location->offset)
		return error_new(EINVAL,
				 "%zu functions are called '%s', so give an offset in the file",
				 functions.count, location->function);
	vec_each(function, &functions)
		TRY(add_offset_in(binary, function, location->offset, offsets));
	return NULL;
}

static struct sonde_error *add_uprobe(const char *name, const char *path, char *where,
				      struct sonde_events *found)
{
	AUTO_VEC offset_list offsets = { 0 };
	struct location location;

	TRY(parse_location(where, &location));
	TRY(find_offsets(path, &location, &offsets));
	return sonde_events_add_uprobe(found, name, path, offsets.items, offsets.count,
				       location.on_return);
}

struct sonde_error *function_events_resolve(const char *name, struct sonde_events *found)
{
	AUTO_FREE char *copy = strdup(name);
	char path[PATH_MAX], *where = copy;

	TRY_ALLOC(copy);

	const char *file = strsep(&where, ":");

	if (!where || *where == ':')
		return NULL;
	if (!find_program(file, path))
		return is_library(file) ? error_new(ENOENT, "cannot find %s; give its path", file)
					: NULL;

	struct sonde_error *error = add_uprobe(name, path, where, found);

	return error ? error_wrap(error, "cannot probe %s", path) : NULL;
}
