#include "record/cpu_watch.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/buffer.h"

/*
 * The kernel makes this folder anew each time that a CPU comes online, so its inode tells of an
 * absence that is over before we look.
 */
static uint64_t generation_of(int cpu)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology", cpu);
	return stat(path, &status) ? 0 : status.st_ino;
}

struct sonde_error *cpu_watch_start(struct cpu_watch *watch, bool is_for_whole_cpus,
				    const char *list)
{
	struct cpus chosen;

	*watch = (struct cpu_watch){ .wants_new = !list };
	TRY(cpus_choose(list, &chosen));
	watch->known = chosen;
	if (!is_for_whole_cpus)
		return NULL;
	cpus_each(cpu, &chosen) {
		struct table_slot *slot = table_insert(&watch->generations, (uint32_t)cpu);

		TRY_ALLOC(slot);
		slot->number = generation_of(cpu);
	}
	return NULL;
}

void cpu_watch_free(struct cpu_watch *watch)
{
	table_free(&watch->generations);
}

static void put_cpu(struct buffer *list, int cpu)
{
	put_format(list, "%s%d", list->size ? "," : "", cpu);
}

static void put_gone(struct cpu_watch *watch, struct buffer *list)
{
	cpus_each(cpu, &watch->known) {
		const struct table_slot *known = table_find(&watch->generations, (uint32_t)cpu);

		if (known && known->number != generation_of(cpu)) {
			table_remove(&watch->generations, (uint32_t)cpu);
			put_cpu(list, cpu);
		}
	}
}

static void put_new(struct cpu_watch *watch, struct buffer *list)
{
	struct cpus online = { 0 };

	sonde_error_free(cpus_online(&online));
	cpus_each(cpu, &online) {
		if (!cpus_has(&watch->known, cpu))
			put_cpu(list, cpu);
		watch->known.words[cpu / 64] |= BIT(cpu % 64);
	}
}

void cpu_watch_tell(struct cpu_watch *watch, void (*notify)(const char *, ...))
{
	AUTO_BUFFER struct buffer gone = { 0 }, new = { 0 };

	put_gone(watch, &gone);
	if (watch->wants_new)
		put_new(watch, &new);
	if (gone.size)
		notify("CPU %s went offline, and is left out from then on, until sonde is started "
		       "again",
		       buffer_text(&gone));
	if (new.size)
		notify("CPU %s came online after the start, and is left out until sonde is started "
		       "again",
		       buffer_text(&new));
}
