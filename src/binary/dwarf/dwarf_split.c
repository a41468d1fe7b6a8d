#include "binary/dwarf/dwarf_split.h"

#include <stdio.h>

/* The columns of a package's index that we need. DWARF 4's has no lists of ranges. */
enum {
	COLUMN_INFO = 1,
	COLUMN_ABBREV = 3,
	COLUMN_STR_OFFSETS = 6,
	COLUMN_RNGLISTS = 8,
	COLUMNS,
};

static struct sonde_error *open_companion(struct binary *binary, const char *path,
					  const struct build_id *id, bool split,
					  struct dwarf_file **file)
{
	CLEANUP(elf_file_close) struct elf_file found = binary_find_companion(binary, path, id);

	return dwarf_file_open(&found, split, file);
}

/* DWARF 5's way to name a supplement. Both files have the section, with the same checksum. */
static const char *read_debug_sup(struct dwarf_file *file, struct cursor *checksum)
{
	struct cursor bytes = dwarf_bytes(&file->sections, DEBUG_SUP, 3);
	const char *path = take_string(&bytes);

	*checksum = take_cursor(&bytes, take_uleb(&bytes));
	return path;
}

static struct sonde_error *open_by_debug_sup(struct dwarf_file *file, struct binary *binary)
{
	struct cursor wanted, found;
	const char *path = read_debug_sup(file, &wanted);

	if (!*path || !wanted.pos || !cursor_left(&wanted))
		return NULL;
	TRY(open_companion(binary, path, NULL, false, &file->supplement));
	if (!file->supplement)
		return NULL;
	read_debug_sup(file->supplement, &found);
	if (!found.pos || cursor_left(&found) != cursor_left(&wanted) ||
	    memcmp(found.pos, wanted.pos, cursor_left(&wanted)) != 0)
		dwarf_file_free(TAKE(file->supplement));
	return NULL;
}

struct sonde_error *dwarf_open_supplement(struct dwarf_file *file, struct binary *binary)
{
	struct cursor link = dwarf_bytes(&file->sections, DEBUG_ALTLINK, 0);
	const char *path = take_string(&link);
	struct build_id id = { .size = (uint8_t)MIN(cursor_left(&link), BUILD_ID_MAX_SIZE) };

	if (!id.size)
		return open_by_debug_sup(file, binary);
	take_copy(&link, id.bytes, id.size);
	return open_companion(binary, path, &id, false, &file->supplement);
}

struct sonde_error *dwarf_open_package(struct binary *binary, const char *binary_path,
				       struct dwarf_file **package)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s.dwp", binary_path);
	return open_companion(binary, path, NULL, true, package);
}

struct sonde_error *dwarf_open_dwo(struct binary *binary, const struct dwarf_unit *skeleton,
				   struct dwarf_file **dwo)
{
	struct root_attributes root;
	const char *name =
		dwarf_read_root(skeleton, &root) ? dwarf_string(skeleton, root.split_name) : NULL;
	char path[PATH_MAX];

	*dwo = NULL;
	if (!name)
		return NULL;
	snprintf(path, sizeof path, "%s/%s", dwarf_string(skeleton, root.directory) ?: ".", name);
	if (*name != '/')
		TRY(open_companion(binary, path, NULL, true, dwo));
	return *dwo ? NULL : open_companion(binary, name, NULL, true, dwo);
}

/* The index is a hash table of IDs. Rows count from 1; 0 means that the ID is not there. */
static uint32_t find_row(struct dwarf_file *package, uint64_t id, uint64_t slots)
{
	uint64_t slot = id, step = id >> 32 | 1, found, row;

	for (uint64_t tries = 0; tries < slots; tries++, slot += step) {
		slot &= slots - 1;
		if (!dwarf_table_entry(package, DEBUG_CU_INDEX, 16, slot, 8, &found) ||
		    !dwarf_table_entry(package, DEBUG_CU_INDEX, 16 + 8 * slots, slot, 4, &row))
			break;
		if (!row || found == id)
			return (uint32_t)row;
	}
	return 0;
}

/* Where a unit's parts of a package's sections start. */
static bool find_in_package(struct dwarf_file *package, uint64_t id, uint64_t starts[COLUMNS])
{
	struct cursor index = dwarf_bytes(&package->sections, DEBUG_CU_INDEX, 0);
	bool has_ranges = take_u32(&index) >= 5;
	uint64_t columns = take_u32(&index), rows = take_u32(&index), slots = take_u32(&index);
	uint64_t row = take_array(&index, slots, 8 + 4) ? find_row(package, id, slots) : 0;
	struct cursor headings = take_cursor(&index, 4 * columns);

	take_array(&index, row - 1, 4 * columns);
	while (cursor_left(&headings)) {
		uint32_t column = take_u32(&headings), start = take_u32(&index);

		if (column < (has_ranges ? COLUMNS : COLUMN_RNGLISTS))
			starts[column] = start;
	}
	return row && row <= rows && !index.overrun;
}

/* A split unit does not say where its tables start: just after their headers. */
static void join(struct dwarf_unit *unit, const struct dwarf_unit *skeleton,
		 const uint64_t starts[COLUMNS])
{
	uint64_t length_size = unit->encoding.offset_size == 4 ? 4 : 12;
	struct root_attributes root;

	unit->skeleton = skeleton;
	unit->base_address = skeleton->base_address;
	unit->abbrev_base += starts[COLUMN_ABBREV];
	unit->string_base = starts[COLUMN_STR_OFFSETS];
	if (unit->encoding.version >= 5) {
		unit->string_base += length_size + 4;
		unit->range_shift = starts[COLUMN_RNGLISTS];
		unit->range_base = unit->range_shift + length_size + 8;
		return;
	}
	if (dwarf_read_root(skeleton, &root))
		unit->range_shift = root.split_range_base.number;
	if (dwarf_read_root(unit, &root))
		unit->split_id = root.split_id.number;
}

bool dwarf_find_split_unit(struct dwarf_file *file, const struct dwarf_unit *skeleton,
			   struct dwarf_unit *unit)
{
	uint64_t starts[COLUMNS] = { 0 };

	if (!file || (!dwarf_bytes(&file->sections, DEBUG_CU_INDEX, 1).overrun &&
		      !find_in_package(file, skeleton->split_id, starts)))
		return false;
	for (uint64_t at = starts[COLUMN_INFO]; dwarf_unit_at(file, at, unit); at = unit->end) {
		join(unit, skeleton, starts);
		if (unit->split_id == skeleton->split_id)
			return true;
	}
	return false;
}
