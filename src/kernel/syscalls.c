#include "kernel/syscalls.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

int sys_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
		   unsigned long flags)
{
	struct perf_event_attr copy = *attr; /* on E2BIG the kernel writes to it */

	return (int)syscall(SYS_perf_event_open, &copy, tid, cpu, group_fd,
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

void *sys_event_map(int fd, size_t size)
{
	void *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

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
