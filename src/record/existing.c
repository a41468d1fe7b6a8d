#include "record/existing.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "kernel/tasks.h"
#include "process/module.h"

static void put_comm(const struct existing *existing, struct comm_record comm)
{
	comm_encode(existing->out, &comm, existing->attr,
		    &(struct sonde_sample){ .pid = comm.pid, .tid = comm.tid });
}

static void put_mmap(const struct existing *existing, struct mmap_record mmap)
{
	mmap_encode(existing->out, &mmap, existing->attr,
		    &(struct sonde_sample){ .pid = mmap.pid, .tid = mmap.tid });
}

void existing_put_name(const struct existing *existing, pid_t pid, const char *name)
{
	char comm[COMM_SIZE];

	snprintf(comm, sizeof comm, "%s", name);
	put_comm(existing, (struct comm_record){ pid, pid, true, comm });
}

/* A file that cannot be read has no lines. */
static struct sonde_error *read_lines(const char *path, struct buffer *text, char **lines)
{
	text->size = 0;
	sonde_error_free(file_read(AT_FDCWD, path, text));
	put_char(text, '\0');
	*lines = text->data;
	return buffer_check(text);
}

/* NOLINTBEGIN(cert-err34-c): the kernel writes these numbers, and they fit */
static void put_mapping(const struct existing *existing, pid_t pid, const char *line)
{
	struct mmap_record mmap = { pid, pid };
	char access[5];
	uint64_t end;
	int path_at = 0;

	sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &mmap.start,
	       &end, access, &mmap.offset, &mmap.file.major, &mmap.file.minor, &mmap.file.inode,
	       &path_at);
	if (!path_at || !strchr(access, 'x'))
		return;
	mmap.length = end - mmap.start;
	mmap.protection = PROT_EXEC | (strchr(access, 'r') ? PROT_READ : 0) |
			  (strchr(access, 'w') ? PROT_WRITE : 0);
	mmap.flags = strchr(access, 's') ? MAP_SHARED : MAP_PRIVATE;
	mmap.path = line[path_at] ? line + path_at : "//anon";
	if (strlen(mmap.path) >= PATH_MAX)
		mmap.path = "//toolong"; /* as the kernel has it */
	put_mmap(existing, mmap);
}

/* A line of /proc/modules is "NAME SIZE USES USERS STATE ADDRESS". */
static void put_kernel_module(const struct existing *existing, const char *line)
{
	char name[64], path[sizeof name + 2];
	struct mmap_record mmap = { -1, .protection = PROT_EXEC, .in_kernel = true, .path = path };

	if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &mmap.length,
		   &mmap.start) != 3 ||
	    !mmap.start)
		return;
	snprintf(path, sizeof path, "[%s]", name);
	put_mmap(existing, mmap);
}
/* NOLINTEND(cert-err34-c) */

static void put_thread(const struct existing *existing, pid_t pid, pid_t tid)
{
	char path[64], name[COMM_SIZE];

	snprintf(path, sizeof path, "/proc/%d/task/%d/comm", pid, tid);
	if (file_read_line(AT_FDCWD, path, name, sizeof name))
		put_comm(existing, (struct comm_record){ pid, tid, tid == pid, name });
}

struct sonde_error *existing_put_process(const struct existing *existing, pid_t pid)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_VEC task_list threads = { 0 };
	char path[64], *lines = NULL;

	TRY(list_threads(pid, &threads));
	vec_each(tid, &threads) {
		put_thread(existing, pid, *tid);
		/* The first that has any: a main thread that has exited shows no mappings. */
		snprintf(path, sizeof path, "/proc/%d/task/%d/maps", pid, *tid);
		if (!lines || !*lines)
			TRY(read_lines(path, &text, &lines));
	}
	for (const char *line; (line = strsep(&lines, "\n"));)
		put_mapping(existing, pid, line);
	return NULL;
}

struct sonde_error *existing_put_kernel(const struct existing *existing,
					const struct kallsyms *kallsyms)
{
	AUTO_BUFFER struct buffer text = { 0 };
	char *lines;

	if (!kallsyms->text_start)
		return NULL;
	/* perf learns where the kernel was loaded from this name and the offset. */
	put_mmap(existing, (struct mmap_record){
				   .pid = -1,
				   .start = kallsyms->text_start,
				   .length = kallsyms->text_end - kallsyms->text_start,
				   .offset = kallsyms->text_start,
				   .file.build_id = running_kernel_build_id(),
				   .protection = PROT_EXEC,
				   .in_kernel = true,
				   .path = KERNEL_PATH "_text",
			   });
	TRY(read_lines("/proc/modules", &text, &lines));
	for (const char *line; (line = strsep(&lines, "\n"));)
		put_kernel_module(existing, line);
	return NULL;
}
