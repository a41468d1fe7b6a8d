/* Reads what a snapshot says of itself. */
#include "coresight/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/untrusted.h"
#include "coresight/snapshot_ini.h"

enum {
	MAX_DEVICES = 1024,
	MAX_DUMPS = 1 << 16,
	MAX_FILES = 1 << 17,
};

struct device {
	struct ini ini;
	const char *name, *class, *type, *location;
};

struct reading {
	struct snapshot *snapshot;
	struct buffer folder; /* its real path, with a slash */
	struct ini head, trace;
	VEC(struct device) devices;
	struct buffer passed_over; /* a list of sources */
};

static struct sonde_error *put_folder(struct buffer *out, const char *path)
{
	struct stat status;

	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		put_text(out, path);
	else
		put_format(out, "%.*s.", (int)(basename(path) - path), path);
	TRY(buffer_check(out));

	AUTO_FREE char *real = realpath(buffer_text(out), NULL);

	if (!real)
		return error_errno("its folder");
	out->size = 0;
	put_format(out, "%s/", equal(real, "/") ? "" : real);
	return buffer_check(out);
}

bool is_snapshot(const char *path)
{
	AUTO_BUFFER struct buffer head = { 0 };
	struct stat status;

	put_format(&head, "%s/" SNAPSHOT_HEAD, path);
	return equal(basename(path), SNAPSHOT_HEAD) || lstat(buffer_text(&head), &status) == 0;
}

static bool has_prefix(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

/* Nothing but a regular file is ever opened, here or by whoever reads an export. */
static struct sonde_error *find_file(struct reading *reading, const char *name, const char **path,
				     uint64_t *size)
{
	AUTO_BUFFER struct buffer joined = { 0 };
	struct stat status;

	if (reading->snapshot->paths.count == MAX_FILES)
		return error_new(E2BIG, "it names more than %d files", MAX_FILES);
	put_text(&joined, *name == '/' ? "" : buffer_text(&reading->folder));
	for (const char *at = name; *at; at++)
		put_char(&joined, (char)(*at == '\\' ? '/' : *at));
	TRY(buffer_check(&joined));

	AUTO_FREE char *real = realpath(buffer_text(&joined), NULL);

	if (!real || stat(real, &status))
		return error_errno("%s", name);
	if (!S_ISREG(status.st_mode))
		return error_new(EINVAL, "%s is not a regular file", name);
	if (access(real, R_OK))
		return error_errno("%s", name);
	TRY_ALLOC(vec_push(&reading->snapshot->paths, real));
	*path = TAKE(real);
	*size = (uint64_t)status.st_size;
	return NULL;
}

/* For a file whose bytes can be shown. Dumps are judged later, as the code of any trace is. */
static struct sonde_error *find_member(struct reading *reading, const char *name, const char **path,
				       uint64_t *size)
{
	TRY(find_file(reading, name, path, size));
	if (!starts_with(*path, buffer_text(&reading->folder)))
		return error_new(EPERM, "%s lies outside the snapshot's folder (put a copy inside)",
				 name);
	return NULL;
}

static struct sonde_error *read_ini(struct reading *reading, const char *name, struct ini *ini)
{
	const char *path = "";
	uint64_t size;

	TRY(find_member(reading, name, &path, &size));

	struct stat status;
	AUTO_CLOSE int fd = open_regular_at(AT_FDCWD, path, O_NOFOLLOW, &status);

	TRY(fd < 0 ? error_errno("%s", name) : ini_read(ini, fd, name));
	TRY_ALLOC(vec_push(&reading->snapshot->texts, ini->text.data));
	ini->text = (struct buffer){ 0 };
	return NULL;
}

static void remark(struct snapshot *snapshot, struct sonde_error *cause, const char *effect)
{
	put_format(&snapshot->remarks, "%s; %s%c", sonde_error_message(cause), effect, '\0');
	sonde_error_free(cause);
}

/* `section` has the entries under one heading. */
static struct sonde_error *add_dump(struct reading *reading, const struct ini *section)
{
	const char *name = section->entries.items->section;
	struct snapshot *snapshot = reading->snapshot;
	struct snapshot_dump dump = { reading->devices.count - 1,
				      .space = ini_text(section, name, "space") };
	const struct ini_entry *file, *address;
	uint64_t size = 0;

	TRY(ini_need(section, name, "file", &file));
	TRY(ini_need(section, name, "address", &address));
	TRY(ini_number(section, address, &dump.address));
	TRY(ini_number(section, ini_find(section, name, "offset"), &dump.offset));
	TRY(ini_number(section, ini_find(section, name, "length"), &dump.size));
	if (snapshot->dumps.count == MAX_DUMPS)
		return error_new(E2BIG, "it has more than %d dumps of memory", MAX_DUMPS);

	struct sonde_error *error = find_file(reading, file->value, &dump.path, &size);

	if (!error && dump.offset >= size)
		error = error_new(EBADMSG, "%s has no bytes at offset %" PRIu64, file->value,
				  dump.offset);
	if (error) {
		remark(snapshot, error, "the trace of its code is not decoded");
		return NULL;
	}
	dump.size = MIN(MIN(dump.size ?: size, size - dump.offset), UINT64_MAX - dump.address);
	TRY_ALLOC(vec_push(&snapshot->dumps, dump));
	return NULL;
}

static struct sonde_error *add_dumps(struct reading *reading, const struct ini *ini)
{
	for (size_t start = 0, count; start < ini->entries.count; start += count) {
		struct ini_entry *first = &ini->entries.items[start];

		count = partition_point(i, ini->entries.count - start,
					first[i].section == first->section);
		if (has_prefix(first->section, "dump"))
			TRY(add_dump(reading,
				     &(struct ini){ ini->name, .entries = { first, count } }));
	}
	return NULL;
}

static struct sonde_error *add_device(struct reading *reading, const char *file)
{
	const struct ini_entry *name;

	if (reading->devices.count == MAX_DEVICES)
		return error_new(E2BIG, SNAPSHOT_HEAD " lists more than %d devices", MAX_DEVICES);
	TRY_ALLOC(vec_push(&reading->devices, (struct device){ 0 }));

	struct device *device = &reading->devices.items[reading->devices.count - 1];

	TRY(read_ini(reading, file, &device->ini));
	TRY(ini_need(&device->ini, "device", "name", &name));
	device->name = name->value;
	device->class = ini_text(&device->ini, "device", "class");
	device->type = ini_text(&device->ini, "device", "type");
	device->location = ini_text(&device->ini, "device", "location");
	return add_dumps(reading, &device->ini);
}

static struct sonde_error *read_format(const struct ini *ini, const char *section,
				       enum buffer_format *format)
{
	const char *name = ini_text(ini, section, "format");

	if (same_name(name, "source_data"))
		*format = BUFFER_RAW;
	else if (same_name(name, "dstream_coresight"))
		*format = BUFFER_DSTREAM;
	else if (same_name(name, "coresight") || !*name)
		*format = BUFFER_FRAMED;
	else
		return error_new(ENOTSUP,
				 "%s: [%s] has the format '%s', not coresight, "
				 "dstream_coresight or source_data",
				 ini->name, section, name);
	return NULL;
}

static struct sonde_error *add_buffer(struct reading *reading, const char *section)
{
	struct snapshot *snapshot = reading->snapshot;
	const struct ini_entry *name, *files;

	if (snapshot->buffers.count == MAX_DEVICES)
		return error_new(E2BIG, "it has more than %d buffers", MAX_DEVICES);
	TRY(ini_need(&reading->trace, section, "name", &name));
	TRY(ini_need(&reading->trace, section, "file", &files));
	TRY_ALLOC(vec_push(&snapshot->buffers, (struct snapshot_buffer){ name->value }));

	struct snapshot_buffer *buffer = &snapshot->buffers.items[snapshot->buffers.count - 1];

	for (char *list = files->value, *file; (file = ini_take_item(&list));) {
		const char *path = "";
		uint64_t size = 0;

		TRY(find_member(reading, file, &path, &size));
		TRY_ALLOC(vec_push(&buffer->paths, path));
		buffer->size += size;
	}
	return read_format(&reading->trace, section, &buffer->format);
}

/* SIZE_MAX if it has none. Several buffers of one source hold copies, so the first will do. */
static struct sonde_error *find_buffer(struct reading *reading, const struct device *source,
				       size_t *index)
{
	const struct snapshot *snapshot = reading->snapshot;
	const struct ini_entry *entry = ini_find(&reading->trace, "source_buffers", source->name);
	char *list = entry ? entry->value : NULL;
	const char *name = ini_take_item(&list);

	if (!entry || !name) {
		*index = snapshot->buffers.count == 1 ? 0 : SIZE_MAX;
		vec_each(other, &reading->trace.entries)
			if (same_name(other->section, "source_buffers"))
				*index = SIZE_MAX;
		return NULL;
	}
	for (*index = 0; *index < snapshot->buffers.count; ++*index)
		if (same_name(snapshot->buffers.items[*index].name, name))
			return NULL;
	return error_new(EBADMSG, "%s, line %u: there is no buffer %s", reading->trace.name,
			 entry->line, name);
}

static bool is_named_by(const struct device *device, const char *name)
{
	return *name == '@' ? same_name(device->location, name + 1) : same_name(device->name, name);
}

static struct sonde_error *need_device(const struct reading *reading, const struct ini_entry *entry,
				       const char *name, size_t *index)
{
	for (*index = 0; *index < reading->devices.count; ++*index)
		if (is_named_by(&reading->devices.items[*index], name))
			return NULL;
	return error_new(EBADMSG, "%s, line %u: " SNAPSHOT_HEAD " lists no device %s",
			 reading->trace.name, entry->line, name);
}

static bool is_core(const struct device *device)
{
	return same_name(device->class, "core");
}

/* Cores are numbered in their order, and sources that have none come after them all. */
static struct sonde_error *find_core(const struct reading *reading, const struct device *source,
				     struct snapshot_unit *unit)
{
	vec_each(entry, &reading->trace.entries)
		if (same_name(entry->section, "core_trace_sources") &&
		    is_named_by(source, entry->value))
			TRY(need_device(reading, entry, entry->key, &unit->core));
	for (size_t i = 0; i < MIN(unit->core, reading->devices.count); i++)
		unit->cpu += is_core(&reading->devices.items[i]);
	for (size_t i = 0; i < reading->snapshot->units.count;)
		if (reading->snapshot->units.items[i++].cpu == unit->cpu) {
			unit->cpu++;
			i = 0;
		}
	if (unit->core == SIZE_MAX)
		return NULL;

	const struct device *core = &reading->devices.items[unit->core];

	unit->name = core->name;
	if (strcasestr(core->type, "-M")) /* Cortex-M33, ARMv8-M */
		return error_new(ENOTSUP, "%s: the trace of M-profile cores (%s) is not supported",
				 core->ini.name, core->type);
	return NULL;
}

static struct sonde_error *read_registers(const struct ini *ini, bool is_framed,
					  struct snapshot_unit *unit)
{
	const struct {
		const char *name;
		bool is_needed;
		uint64_t otherwise;
	} registers[SNAPSHOT_REGISTERS] = {
		{ "TRCCONFIGR", true },
		{ "TRCTRACEIDR", is_framed },
		{ "TRCIDR0", true },
		{ "TRCIDR1", false, unit->is_ete ? 0x4100fff0 : 0x4100f403 },
		{ "TRCIDR2", true },
		{ "TRCIDR8" },
		{ "TRCAUTHSTATUS" },
		{ "TRCDEVARCH", false, 0x47705a13 },
	};

	for (size_t i = 0; i < SNAPSHOT_REGISTERS; i++) {
		const struct ini_entry *entry = ini_find(ini, "regs", registers[i].name);

		if (registers[i].is_needed)
			TRY(ini_need(ini, "regs", registers[i].name, &entry));
		unit->registers[i] = registers[i].otherwise;
		TRY(ini_number(ini, entry, &unit->registers[i]));
	}
	return NULL;
}

static bool is_etm(const char *type, const char *versions)
{
	const char *version = has_prefix(type, "ETMv") ? type + 4 : type + 3;

	return has_prefix(type, "ETM") && *version && strchr(versions, *version);
}

static struct sonde_error *add_source(struct reading *reading, const struct device *source)
{
	struct snapshot *snapshot = reading->snapshot;
	struct snapshot_unit unit = { source->name, .core = SIZE_MAX,
				      .is_ete = has_prefix(source->type, "ETE") };
	bool is_ptm = has_prefix(source->type, "PTM") || has_prefix(source->type, "PFT");

	TRY(find_buffer(reading, source, &unit.buffer));
	if (unit.buffer == SIZE_MAX)
		return NULL;
	if (is_ptm || is_etm(source->type, "3"))
		return error_new(ENOTSUP, "%s: %s trace is not supported, only ETMv4 and ETE",
				 source->ini.name, is_ptm ? "PTM" : "ETMv3");
	if (!unit.is_ete && !is_etm(source->type, "4")) {
		put_format(&reading->passed_over, "%s%s (%s)",
			   reading->passed_over.size ? ", " : "", source->name, source->type);
		return NULL;
	}
	TRY(find_core(reading, source, &unit));
	TRY(read_registers(&source->ini, snapshot->buffers.items[unit.buffer].format != BUFFER_RAW,
			   &unit));
	TRY_ALLOC(vec_push(&snapshot->units, unit));
	return NULL;
}

static struct sonde_error *add_sources(struct reading *reading)
{
	struct snapshot *snapshot = reading->snapshot;
	size_t index;

	vec_each(entry, &reading->trace.entries)
		if (same_name(entry->section, "source_buffers"))
			TRY(need_device(reading, entry, entry->key, &index));
	vec_each(device, &reading->devices)
		if (!*device->class || same_name(device->class, "trace_source"))
			TRY(add_source(reading, device));

	const char *others = buffer_text(&reading->passed_over);

	if (!snapshot->units.count)
		return error_new(ENODATA, "%s gives no buffer an ETMv4 or ETE source%s%s",
				 reading->trace.name, *others ? ", only " : "", others);
	if (*others)
		put_format(&snapshot->remarks, "passed over %s: not instruction trace%c", others,
			   '\0');
	return buffer_check(&snapshot->remarks);
}

static struct sonde_error *read_all(struct reading *reading)
{
	const struct ini_entry *metadata, *buffers;

	TRY(read_ini(reading, SNAPSHOT_HEAD, &reading->head));

	const char *version = ini_text(&reading->head, "snapshot", "version");

	if (*version && !equal(version, "1") && !starts_with(version, "1."))
		return error_new(ENOTSUP, SNAPSHOT_HEAD " has version %s, not 1.0", version);
	vec_each(entry, &reading->head.entries)
		if (same_name(entry->section, "device_list"))
			TRY(add_device(reading, entry->value));
	if (!reading->devices.count)
		return error_new(EBADMSG, SNAPSHOT_HEAD " has no [device_list]");
	TRY(ini_need(&reading->head, "trace", "metadata", &metadata));
	TRY(read_ini(reading, metadata->value, &reading->trace));
	TRY(ini_need(&reading->trace, "trace_buffers", "buffers", &buffers));
	for (char *list = buffers->value, *section; (section = ini_take_item(&list));)
		TRY(add_buffer(reading, section));
	return add_sources(reading);
}

static void reading_free(struct reading *reading)
{
	vec_each(device, &reading->devices)
		ini_free(&device->ini);
	vec_free(&reading->devices);
	ini_free(&reading->head);
	ini_free(&reading->trace);
	buffer_free(&reading->folder);
	buffer_free(&reading->passed_over);
}

struct sonde_error *snapshot_read(struct snapshot *snapshot, const char *path)
{
	CLEANUP(reading_free) struct reading reading = { snapshot };

	TRY(put_folder(&reading.folder, path));
	return read_all(&reading);
}

void snapshot_free(struct snapshot *snapshot)
{
	vec_each(buffer, &snapshot->buffers)
		vec_free(&buffer->paths);
	vec_each(path, &snapshot->paths)
		free(*path);
	vec_each(text, &snapshot->texts)
		free(*text);
	vec_free(&snapshot->buffers);
	vec_free(&snapshot->units);
	vec_free(&snapshot->dumps);
	vec_free(&snapshot->paths);
	vec_free(&snapshot->texts);
	buffer_free(&snapshot->remarks);
}
