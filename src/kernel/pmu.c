#include "kernel/pmu.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/file.h"
#include "kernel/names.h"

static const char *join(char path[PATH_MAX], const char *first, const char *second,
			const char *third)
{
	snprintf(path, PATH_MAX, "%s/%s%s", first, second, third);
	return path;
}

const char *sysfs_root(void)
{
	return secure_getenv("SYSFS_PATH") ?: "/sys";
}

struct sonde_error *pmus_load(struct pmus *pmus)
{
	char path[PATH_MAX];

	if (pmus->path)
		return NULL;
	join(path, sysfs_root(), "bus/event_source/devices", "");
	TRY_ALLOC(pmus->path = strdup(path));
	TRY(names_from_directory(AT_FDCWD, pmus->path, &pmus->names));
	for (const char *name = NULL; names_next(&pmus->names, &name);)
		if (access(join(path, pmus->path, name, "/cpus"), F_OK) == 0)
			put_string(&pmus->cores, name);
	return buffer_check(&pmus->cores);
}

void pmus_free(struct pmus *pmus)
{
	free(TAKE(pmus->path));
	buffer_free(&pmus->names);
	buffer_free(&pmus->cores);
}

bool pmus_are_hybrid(const struct pmus *pmus)
{
	return names_count(&pmus->cores) > 1;
}

/* Whether `name` is `family` and a number, as the copies of an uncore PMU are called. */
static bool is_numbered(const char *name, const char *family)
{
	uint64_t number;

	if (!starts_with(name, family))
		return false;
	name += strlen(family);
	return syntax_number(name + (*name == '_'), &number);
}

static bool matches(const char *pattern, const char *name)
{
	if (fnmatch(pattern, name, 0) == 0 || is_numbered(name, pattern))
		return true;
	return starts_with(name, "uncore_") && matches(pattern, name + strlen("uncore_"));
}

struct sonde_error *pmus_matching(const struct pmus *pmus, const char *pattern,
				  struct buffer *names)
{
	const char *exact = names_find(&pmus->names, pattern);

	for (const char *name = NULL; names_next(&pmus->names, &name);)
		if (exact ? name == exact : matches(pattern, name))
			put_string(names, name);
	return buffer_check(names);
}

/* Beside an alias are files that say how to show its counts. */
static bool is_alias_detail(const char *file)
{
	const char *suffix = strrchr(file, '.') ?: "";

	return equal(suffix, ".scale") || equal(suffix, ".unit") || equal(suffix, ".per-pkg") ||
	       equal(suffix, ".snapshot");
}

static struct sonde_error *list_aliases(const struct pmus *pmus, const char *pmu,
					struct buffer *aliases)
{
	AUTO_BUFFER struct buffer files = { 0 };
	char path[PATH_MAX];

	TRY(names_from_directory(AT_FDCWD, join(path, pmus->path, pmu, "/events"), &files));
	for (const char *file = NULL; names_next(&files, &file);)
		if (!is_alias_detail(file))
			put_string(aliases, file);
	return buffer_check(aliases);
}

struct sonde_error *pmus_with_alias(const struct pmus *pmus, const char *alias,
				    struct buffer *names)
{
	for (const char *name = NULL; names_next(&pmus->names, &name);) {
		AUTO_BUFFER struct buffer aliases = { 0 };

		TRY(list_aliases(pmus, name, &aliases));
		if (names_find(&aliases, alias))
			put_string(names, name);
	}
	return buffer_check(names);
}

struct sonde_error *pmus_all_aliases(const struct pmus *pmus, struct buffer *aliases)
{
	for (const char *name = NULL; names_next(&pmus->names, &name);)
		TRY(list_aliases(pmus, name, aliases));
	return NULL;
}

const char *pmus_with_type(const struct pmus *pmus, uint32_t type)
{
	char path[PATH_MAX];

	for (const char *name = NULL; names_next(&pmus->names, &name);)
		if (file_read_number(AT_FDCWD, join(path, pmus->path, name, "/type"), -1) == type)
			return name;
	return NULL;
}

static struct sonde_error *read_cpus(struct pmu *pmu, const char *file)
{
	if (faccessat(pmu->directory, file, F_OK, 0) != 0)
		return NULL;
	TRY(cpus_read(pmu->directory, file, &pmu->cpus));
	pmu->is_offline = !cpus_count(&pmu->cpus);
	return NULL;
}

struct sonde_error *pmu_open(const struct pmus *pmus, const char *name, struct pmu *pmu)
{
	bool lists_cores = names_find(&pmus->cores, name);
	char path[PATH_MAX];

	*pmu = (struct pmu){
		.name = name,
		.directory = open(join(path, pmus->path, name, ""), O_PATH | O_CLOEXEC),
		.is_core = lists_cores || equal(name, "cpu"),
		.is_hybrid = lists_cores && pmus_are_hybrid(pmus),
	};
	if (pmu->directory < 0)
		return error_errno("cannot open %s", path);

	long type = file_read_number(pmu->directory, "type", -1);

	if (type < 0 || type > INT32_MAX)
		return error_new(EINVAL, "cannot read a number from %s/type", path);
	pmu->type = (uint32_t)type;
	TRY(read_cpus(pmu, lists_cores ? "cpus" : "cpumask"));
	TRY(names_from_directory(pmu->directory, "format", &pmu->fields));
	return list_aliases(pmus, name, &pmu->aliases);
}

void pmu_close(struct pmu *pmu)
{
	close_descriptor(&pmu->directory);
	buffer_free(&pmu->fields);
	buffer_free(&pmu->aliases);
}

struct sonde_error *pmu_open_for(struct pmus *pmus, const struct perf_event_attr *attr,
				 struct pmu *pmu)
{
	bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	uint32_t type = is_generic ? (uint32_t)(attr->config >> 32) ?: PERF_TYPE_RAW : attr->type;

	TRY(pmus_load(pmus));

	const char *name = pmus_with_type(pmus, type);

	if (!name && type == PERF_TYPE_RAW && pmus->cores.size) /* as on Arm */
		name = pmus->cores.data;
	return name ? pmu_open(pmus, name, pmu) : NULL;
}

bool pmu_read_cap(const struct pmu *pmu, const char *name, char *text, size_t size)
{
	char path[PATH_MAX];

	return file_read_line(pmu->directory, join(path, "caps", name, ""), text, size);
}

long pmu_cap(const struct pmu *pmu, const char *name)
{
	char path[PATH_MAX];

	return file_read_number(pmu->directory, join(path, "caps", name, ""), -1);
}

/* Such as "config:0-7,32-35". The bits are listed in the way that CPUs are. */
static bool parse_field(const char *text, struct pmu_field *field)
{
	size_t length = strcspn(text, ":");
	struct cpus bits;

	if (!text[length] || length >= sizeof field->config)
		return false;

	struct sonde_error *error = cpus_parse(text + length + 1, &bits);
	bool valid = !error && bits.words[0] && cpus_from(&bits, 64) < 0;

	sonde_error_free(error);
	*field = (struct pmu_field){ .mask = bits.words[0] };
	memcpy(field->config, text, length);
	return valid;
}

struct sonde_error *pmu_read_field(const struct pmu *pmu, const char *name, struct pmu_field *field)
{
	char path[PATH_MAX], text[256];

	if (!file_read_line(pmu->directory, join(path, "format", name, ""), text, sizeof text))
		return error_errno("cannot read %s/%s", pmu->name, path);
	if (!parse_field(text, field))
		return error_new(EINVAL, "%s/%s holds '%s', which is not a range of bits",
				 pmu->name, path, text);
	return NULL;
}

struct sonde_error *pmu_read_alias(const struct pmu *pmu, const char *name, struct terms *terms)
{
	char path[PATH_MAX], text[KiB(4)];

	if (!file_read_line(pmu->directory, join(path, "events", name, ""), text, sizeof text))
		return error_errno("cannot read %s/%s", pmu->name, path);

	struct sonde_error *error = syntax_terms(text, terms);

	return error ? error_wrap(error, "%s/%s", pmu->name, path) : NULL;
}
