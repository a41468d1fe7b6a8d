#include "kernel/syscalls.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

int sys_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
		   unsigned long flags)
{
	uint64_t copy[32] = { 0 }; /* on E2BIG the kernel writes to it */

	memcpy(copy, attr, MIN(attr->size ?: PERF_ATTR_SIZE_VER0, sizeof copy));
	return (int)syscall(SYS_perf_event_open, copy, tid, cpu, group_fd,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

int sys_event_ioctl(int fd, unsigned long request, uintptr_t argument)
{
	return ioctl(fd, request, argument);
}

ssize_t sys_event_read(int fd, void *bytes, size_t size)
{
	return read(fd, bytes, size);
}

void *sys_event_map_part(int fd, size_t offset, size_t size, int protection)
{
	void *map = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);

	return map == MAP_FAILED ? NULL : map;
}

void sys_event_unmap(void *map, size_t size)
{
	munmap(map, size);
}

void sys_event_close(int fd)
{
	if (fd >= 0)
		close(fd);
}
