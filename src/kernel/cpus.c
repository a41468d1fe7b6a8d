#include "kernel/cpus.h"

#include <ctype.h>

#include "base/file.h"

static bool take_cpu(const char **text, unsigned long *cpu)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*cpu = strtoul(*text, &end, 10);
	*text = end;
	return true;
}

/* "3" or "0-3". */
static bool take_range(const char **text, unsigned long *first, unsigned long *last)
{
	if (!take_cpu(text, first))
		return false;
	*last = *first;
	if (**text != '-')
		return true;
	++*text;
	return take_cpu(text, last) && *first <= *last;
}

static const char *skip_space(const char *text)
{
	return text + strspn(text, " \t\n");
}

struct sonde_error *cpus_parse(const char *list, struct cpus *cpus)
{
	const char *text = skip_space(list);

	*cpus = (struct cpus){ 0 };
	if (!*text)
		return NULL;
	for (unsigned long first, last; take_range(&text, &first, &last);
	     text = skip_space(text + 1)) {
		if (last >= CPUS_MAX)
			return error_new(ERANGE,
					 "'%s' goes beyond CPU %d, the highest there can be", list,
					 CPUS_MAX - 1);
		for (unsigned long cpu = first; cpu <= last; cpu++)
			cpus->words[cpu / 64] |= BIT(cpu % 64);
		text = skip_space(text);
		if (!*text)
			return NULL;
		if (*text != ',')
			break;
	}
	return error_new(EINVAL, "'%s' is not a list of CPUs, such as 0-3,8", list);
}

struct sonde_error *cpus_read(int directory, const char *path, struct cpus *cpus)
{
	AUTO_BUFFER struct buffer list = { 0 };

	TRY(file_read(directory, path, &list));
	return cpus_parse(buffer_text(&list), cpus);
}

struct sonde_error *cpus_online(struct cpus *cpus)
{
	return cpus_read(AT_FDCWD, "/sys/devices/system/cpu/online", cpus);
}

bool cpus_has(const struct cpus *cpus, int cpu)
{
	return cpu >= 0 && cpu < CPUS_MAX && cpus->words[cpu / 64] & BIT(cpu % 64);
}

size_t cpus_count(const struct cpus *cpus)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(cpus->words); i++)
		count += (size_t)__builtin_popcountll(cpus->words[i]);
	return count;
}

int cpus_from(const struct cpus *cpus, int cpu)
{
	for (cpu = MAX(cpu, 0); cpu < CPUS_MAX; cpu = (cpu / 64 + 1) * 64) {
		uint64_t rest = cpus->words[cpu / 64] >> cpu % 64;

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

struct sonde_error *cpus_choose(const char *list, struct cpus *chosen)
{
	struct cpus online;

	TRY(cpus_online(&online));
	*chosen = online;
	if (list)
		TRY(cpus_parse(list, chosen));
	cpus_each(cpu, chosen)
		if (!cpus_has(&online, cpu))
			return error_new(ENODEV, "CPU %d is offline, or does not exist", cpu);
	return cpus_count(chosen) ? NULL : error_new(EINVAL, "the list of CPUs is empty");
}
