/*
 * Every system call on a perf_event descriptor passes through here, and syscalls.c holds nothing
 * else, so a test can link a simulated PMU in its place. They fail as libc's do, through errno.
 */
#pragma once

#include <linux/perf_event.h>
#include <sys/mman.h>

#include "base/base.h"

/* The attr is as long as its size says, which may be more than its type has. */
int sys_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
		   unsigned long flags);
int sys_event_ioctl(int fd, unsigned long request, uintptr_t argument);
ssize_t sys_event_read(int fd, void *bytes, size_t size);
void *sys_event_map_part(int fd, size_t offset, size_t size, int protection); /* NULL on failure */
void sys_event_unmap(void *map, size_t size);
void sys_event_close(int fd); /* ignores -1 */

/* Whether the kernel accepts the event, which is closed again. If not, errno says why. */
static inline bool sys_event_opens(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	int fd = sys_event_open(attr, tid, cpu, -1, 0);

	sys_event_close(fd);
	return fd >= 0;
}

static inline void *sys_event_map(int fd, size_t size)
{
	return sys_event_map_part(fd, 0, size, PROT_READ | PROT_WRITE);
}
