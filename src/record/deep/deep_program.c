#include "record/deep/deep_program.h"

#include <linux/capability.h>
#include <linux/version.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "kernel/diagnose.h"

unsigned kernel_version(const char *release, const char *build)
{
	/* Debian's release is that of its ABI, such as 6.1.0-18. */
	const char *debian = strstr(build, " Debian ");
	char *rest = (char *)(debian ? debian + strlen(" Debian ") : release);
	unsigned version = 0;

	for (int i = 0; i < 3; i++) {
		unsigned long part = !i || *rest == '.' ? strtoul(rest + !!i, &rest, 10) : 0;

		version = version << 8 | (unsigned)MIN(part, 255);
	}
	return version;
}

static unsigned running_version(void)
{
	struct utsname names;

	return uname(&names) ? 0 : kernel_version(names.release, names.version);
}

bool deep_program_suits(const struct event *event)
{
	/* Tracepoints and probes take another kind of program, shared by all their users. */
	if (event->attr.type != PERF_TYPE_BREAKPOINT)
		return !event_is_probe(event);
#ifdef __aarch64__
	/* An older kernel never steps over a breakpoint that has a program. */
	return running_version() >= KERNEL_VERSION(6, 6, 0);
#else
	return true;
#endif
}

#ifdef HAVE_BPF
#include <bpf/libbpf.h>

enum {
	KERNEL_MINOR_BITS = 20,
};

static bool has_capabilities(void)
{
	return has_capability(CAP_SYS_ADMIN) ||
	       (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

/* On others, reading user memory from an interrupt can deadlock on vmap_area_lock. */
static bool kernel_is_safe(void)
{
	unsigned version = running_version();

	return version >= KERNEL_VERSION(6, 5, 0) ||
	       (version >= KERNEL_VERSION(6, 1, 36) && version < KERNEL_VERSION(6, 2, 0));
}

bool deep_program_may_load(void)
{
	return has_capabilities() && kernel_is_safe();
}

static void *map_part(int fd, size_t offset, size_t size, int protection)
{
	void *start = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);

	return start == MAP_FAILED ? NULL : start;
}

static bool map_memory(struct deep_program *program, int shared_fd)
{
	size_t page = (size_t)getpagesize();

	program->shared = map_part(shared_fd, 0, sizeof *program->shared, PROT_READ | PROT_WRITE);
	program->tail = map_part(program->ring_fd, 0, page, PROT_READ | PROT_WRITE);
	program->head = map_part(program->ring_fd, page, page + 2 * program->ring_size, PROT_READ);
	if (!program->shared || !program->tail || !program->head)
		return false;
	program->entries = (const char *)program->head + page;
	program->shared->ring_size = program->ring_size;
	return true;
}

static void tell_namespace(struct deep_shared *shared)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status))
		return;
	shared->namespace_device = major(status.st_dev) << KERNEL_MINOR_BITS | minor(status.st_dev);
	shared->namespace_inode = status.st_ino;
}

static bool load(struct deep_program *program)
{
	struct bpf_object *object = program->object;
	struct bpf_map *ring = bpf_object__find_map_by_name(object, "ring");

	if (bpf_map__set_max_entries(ring, (uint32_t)program->ring_size) ||
	    bpf_object__load(object))
		return false;
	program->fd = bpf_program__fd(bpf_object__next_program(object, NULL));
	program->ring_fd = bpf_map__fd(ring);
	if (!map_memory(program, bpf_object__find_map_fd_by_name(object, "shared_memory")))
		return false;
	tell_namespace(program->shared);
	return true;
}

bool deep_program_load(struct deep_program *program, size_t ring_size)
{
	if (!getenv("SONDE_DEBUG_BPF"))
		libbpf_set_print(NULL);
	program->ring_size = ring_size;
	program->object =
		bpf_object__open_mem(deep_program_object.data, deep_program_object.size, NULL);
	if (program->object && !load(program))
		deep_program_unload(program);
	return program->object;
}

void deep_program_unload(struct deep_program *program)
{
	size_t page = (size_t)getpagesize();

	if (program->shared)
		munmap(program->shared, sizeof *program->shared);
	if (program->tail)
		munmap(program->tail, page);
	if (program->head)
		munmap((void *)program->head, page + 2 * program->ring_size);
	bpf_object__close(program->object);
	*program = (struct deep_program){ 0 };
}

#else

bool deep_program_may_load(void)
{
	return false;
}

bool deep_program_load(struct deep_program *program, size_t ring_size)
{
	(void)program, (void)ring_size;
	return false;
}

void deep_program_unload(struct deep_program *program)
{
	(void)program;
}

#endif
