#include "kernel/fork_guard.h"

#include "kernel/probe.h"
#include "kernel/syscalls.h"

enum {
	MAX_GUARDED = 512, /* leaves descriptors for everything else */
};

struct sonde_error *fork_guard_arm(struct fork_guard *guard, const struct sonde_events *events)
{
	guard->contexts[guard->count++].attr = dummy_attr();
	vec_each(event, &events->list) {
		/* SPE allows a task only one event, which is in the context for software. */
		if (!event_is_hardware(event) || event_fills_aux(event))
			continue;

		struct perf_event_attr *attr = &guard->contexts[guard->count++].attr;

		*attr = dummy_attr();
		attr->type = event->attr.type;
		attr->config = event->attr.config;
		break;
	}
	for (size_t i = 0; i < guard->count; i++)
		TRY_ALLOC(table_reserve(&guard->contexts[i].fd_by_tid, MAX_GUARDED));
	return NULL;
}

void fork_guard_free(struct fork_guard *guard)
{
	for (size_t i = 0; i < guard->count; i++) {
		table_each(slot, &guard->contexts[i].fd_by_tid)
			sys_event_close((int)slot->number);
		table_free(&guard->contexts[i].fd_by_tid);
	}
}

void fork_guard_protect(struct fork_guard *guard, pid_t tid)
{
	for (size_t i = 0; i < guard->count; i++) {
		struct table *fds = &guard->contexts[i].fd_by_tid;

		if (fds->count >= MAX_GUARDED || table_find(fds, (uint32_t)tid))
			continue;

		int fd = sys_event_open(&guard->contexts[i].attr, tid, -1, -1, 0);
		struct table_slot *slot = fd < 0 ? NULL : table_insert(fds, (uint32_t)tid);

		if (slot)
			slot->number = (uint64_t)fd;
		else
			sys_event_close(fd);
	}
}

void fork_guard_forget(struct fork_guard *guard, pid_t tid)
{
	for (size_t i = 0; i < guard->count; i++) {
		struct table *fds = &guard->contexts[i].fd_by_tid;
		const struct table_slot *slot = table_find(fds, (uint32_t)tid);

		if (slot) {
			sys_event_close((int)slot->number);
			table_remove(fds, (uint32_t)tid);
		}
	}
}
