#include "record/existing.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "binary/kernel_running.h"
#include "kernel/tasks.h"
#include "process/module.h"
#include "record/introduction.h"

#define WITHOUT_TIME(existing) (&(struct introduction){ (existing)->out, (existing)->attr })

void existing_put_name(const struct existing *existing, pid_t pid, const char *name)
{
	char comm[COMM_SIZE];

	snprintf(comm, sizeof comm, "%s", name);
	introduce_comm(WITHOUT_TIME(existing), (struct comm_record){ pid, pid, true, comm });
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
bool mapping_parse(const char *line, struct mmap_record *mmap)
{
	char access[5];
	uint64_t end;
	int path_at = 0;

	sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &mmap->start,
	       &end, access, &mmap->offset, &mmap->file.major, &mmap->file.minor, &mmap->file.inode,
	       &path_at);
	if (!path_at)
		return false;
	mmap->length = end - mmap->start;
	mmap->protection = (strchr(access, 'x') ? PROT_EXEC : 0) |
			   (strchr(access, 'r') ? PROT_READ : 0) |
			   (strchr(access, 'w') ? PROT_WRITE : 0);
	mmap->flags = strchr(access, 's') ? MAP_SHARED : MAP_PRIVATE;
	mmap->path = line[path_at] ? line + path_at : "//anon";
	if (strlen(mmap->path) >= PATH_MAX)
		mmap->path = "//toolong"; /* as the kernel has it */
	return true;
}
/* NOLINTEND(cert-err34-c) */

static void put_mapping(const struct existing *existing, pid_t pid, const char *line)
{
	struct mmap_record mmap = { pid, pid };

	if (mapping_parse(line, &mmap) &&
	    (mmap.protection & PROT_EXEC || existing->attr->mmap_data))
		introduce_mmap(WITHOUT_TIME(existing), mmap);
}

static void put_thread(const struct existing *existing, pid_t pid, pid_t tid)
{
	char path[64], name[COMM_SIZE];

	snprintf(path, sizeof path, "/proc/%d/task/%d/comm", pid, tid);
	if (file_read_line(AT_FDCWD, path, name, sizeof name))
		introduce_comm(WITHOUT_TIME(existing),
			       (struct comm_record){ pid, tid, tid == pid, name });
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

static struct mmap_record kernel_mapping(uint64_t start, uint64_t length, const char *path)
{
	return (struct mmap_record){
		-1, 0, start, length, .protection = PROT_EXEC, .in_kernel = true, .path = path
	};
}

/* perf learns where the kernel was loaded from the name and the offset. */
static void put_image(const struct existing *existing, const struct kallsyms *kallsyms)
{
	uint64_t start = kallsyms->text ?: kallsyms->stext;
	struct mmap_record mmap =
		kernel_mapping(start, kallsyms->etext - start,
			       kallsyms->text ? KERNEL_PATH "_text" : KERNEL_PATH "_stext");

	mmap.offset = start;
	mmap.file.build_id = running_kernel_build_id();
	introduce_mmap(WITHOUT_TIME(existing), mmap);
}

struct sonde_error *existing_put_kernel(const struct existing *existing,
					const struct kallsyms *kallsyms)
{
	AUTO_VEC running_module_list modules = { 0 };

	if (!kallsyms->text && !kallsyms->stext)
		return NULL;
	put_image(existing, kallsyms);
	TRY(running_modules(&modules));
	vec_each(module, &modules)
		introduce_mmap(WITHOUT_TIME(existing),
			       kernel_mapping(module->start, module->size, module->name));
	vec_each(symbol, &kallsyms->added)
		if (equal(kallsyms_owner(symbol->name), "[bpf]"))
			introduce_kernel_function(WITHOUT_TIME(existing), symbol->start,
						  symbol->size, symbol->name);
	return NULL;
}
