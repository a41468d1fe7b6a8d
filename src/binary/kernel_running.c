#include "binary/kernel_running.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/sort.h"
#include "binary/elf_file.h"

enum {
	MAX_BPF_FUNCTIONS = 256, /* in one program, as the verifier has it */
};

static struct build_id build_id_in_file(const char *path)
{
	AUTO_BUFFER struct buffer notes = { 0 };

	sonde_error_free(file_read(AT_FDCWD, path, &notes));
	return build_id_in_notes(notes.data, notes.size);
}

struct build_id running_kernel_build_id(void)
{
	return build_id_in_file("/sys/kernel/notes");
}

bool is_running_kernel(const struct build_id *id)
{
	struct build_id running = running_kernel_build_id();

	return id->size && build_id_equal(id, &running);
}

struct build_id running_module_build_id(const struct running_module *module)
{
	char path[128];

	snprintf(path, sizeof path, "/sys/module/%.*s/notes/.note.gnu.build-id",
		 (int)strlen(module->name) - 2, module->name + 1);
	return build_id_in_file(path);
}

/* A line of /proc/modules is "NAME SIZE USES USERS STATE ADDRESS". */
static bool parse_module(const char *line, struct running_module *module)
{
	char name[64];

	/* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers, and they fit */
	if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &module->size,
		   &module->start) != 3)
		return false;
	snprintf(module->name, sizeof module->name, "[%s]", name);
	return module->start;
}

struct sonde_error *running_modules(running_module_list *modules)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct running_module module;

	sonde_error_free(file_read(AT_FDCWD, "/proc/modules", &text));
	put_char(&text, '\0');
	TRY(buffer_check(&text));
	for (char *lines = text.data, *line; (line = strsep(&lines, "\n"));)
		if (parse_module(line, &module))
			TRY_ALLOC(vec_push(modules, module));
	TRY_ALLOC(vec_sort_by_key(modules));
	/* From Linux 6.4, the size includes data that lies elsewhere. */
	for (size_t i = 1; i < modules->count; i++) {
		struct running_module *before = &modules->items[i - 1];

		before->size = MIN(before->size, modules->items[i].start - before->start);
	}
	return NULL;
}

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

/* The kernel wants zeroes in all that a command does not use, which no initializer promises. */
static union bpf_attr *cleared(union bpf_attr *attr)
{
	return memset(attr, 0, sizeof *attr);
}

struct bpf_functions {
	uint64_t starts[MAX_BPF_FUNCTIONS];
	uint32_t sizes[MAX_BPF_FUNCTIONS];
};

static size_t read_bpf_functions(uint32_t program, struct bpf_functions *functions)
{
	struct bpf_prog_info info = {
		.nr_jited_ksyms = MAX_BPF_FUNCTIONS,
		.nr_jited_func_lens = MAX_BPF_FUNCTIONS,
		.jited_ksyms = (uintptr_t)functions->starts,
		.jited_func_lens = (uintptr_t)functions->sizes,
	};
	union bpf_attr attr;

	cleared(&attr)->prog_id = program;

	AUTO_CLOSE int fd = bpf(BPF_PROG_GET_FD_BY_ID, &attr);

	cleared(&attr)->info.bpf_fd = (uint32_t)fd;
	attr.info.info_len = sizeof info;
	attr.info.info = (uintptr_t)&info;
	if (fd < 0 || bpf(BPF_OBJ_GET_INFO_BY_FD, &attr) || !info.jited_ksyms ||
	    !info.jited_func_lens)
		return 0;
	return MIN(MIN(info.nr_jited_ksyms, info.nr_jited_func_lens), MAX_BPF_FUNCTIONS);
}

void running_bpf_functions(void (*visit)(void *context, uint64_t start, uint32_t size),
			   void *context)
{
	struct bpf_functions functions = { 0 };
	union bpf_attr attr;

	for (cleared(&attr); bpf(BPF_PROG_GET_NEXT_ID, &attr) == 0; attr.start_id = attr.next_id) {
		size_t count = read_bpf_functions(attr.next_id, &functions);

		for (size_t i = 0; i < count; i++)
			visit(context, functions.starts[i], functions.sizes[i]);
	}
}
