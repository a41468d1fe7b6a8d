#include "record/kcore.h"

#include <elf.h>
#include <stdio.h>

#include "base/file.h"
#include "binary/kernel_running.h"
#include "kernel/diagnose.h"

struct span {
	uint64_t start, end;
};

typedef VEC(struct span) span_list;
typedef VEC(Elf64_Phdr) segment_list;

static uint64_t page_size(void)
{
	return (uint64_t)getpagesize();
}

static uint64_t round_up(uint64_t size)
{
	return (size + page_size() - 1) & -page_size();
}

static bool add_pages(span_list *spans, uint64_t start, uint64_t size)
{
	return vec_push(spans, (struct span){ start & -page_size(), round_up(start + size) });
}

static int by_start(const void *a, const void *b)
{
	return compare_u64(((const struct span *)a)->start, ((const struct span *)b)->start);
}

static void join_neighbours(span_list *spans)
{
	struct span *last = spans->items;

	vec_sort(spans, by_start);
	vec_each(span, spans) {
		if (span->start <= last->end)
			last->end = MAX(last->end, span->end);
		else
			*++last = *span;
	}
	spans->count = (size_t)(last + 1 - spans->items);
}

/* The pages of the kernel's text, its modules and its BPF programs. */
static struct sonde_error *find_code(const struct kallsyms *kallsyms, span_list *spans)
{
	AUTO_VEC running_module_list modules = { 0 };

	if (!kallsyms->stext || kallsyms->etext <= kallsyms->stext)
		return error_new(EPERM, "/proc/kallsyms hides where the kernel is" CURE
					"sudo sysctl kernel.kptr_restrict=1, and run as root");
	TRY_ALLOC(add_pages(spans, kallsyms->stext, kallsyms->etext - kallsyms->stext));
	TRY(running_modules(&modules));
	vec_each(module, &modules)
		TRY_ALLOC(add_pages(spans, module->start, module->size));
	vec_each(symbol, &kallsyms->added)
		if (equal(kallsyms_owner(symbol->name), "[bpf]"))
			TRY_ALLOC(add_pages(spans, symbol->start, MIN(symbol->size, MiB(1))));
	join_neighbours(spans);
	return NULL;
}

static struct sonde_error *read_kcore(int kcore, void *bytes, size_t size, uint64_t offset)
{
	ssize_t got = pread(kcore, bytes, size, (off_t)offset);

	if (got < 0)
		return error_errno("cannot read /proc/kcore");
	return (size_t)got == size ? NULL : error_new(EIO, "/proc/kcore ends too soon");
}

/* The parts of kcore's segments that lie in the spans, with their offsets in kcore. */
static struct sonde_error *cut_segments(int kcore, const Elf64_Ehdr *header, const span_list *spans,
					segment_list *segments)
{
	for (size_t i = 0; i < header->e_phnum; i++) {
		Elf64_Phdr whole;

		TRY(read_kcore(kcore, &whole, sizeof whole, header->e_phoff + i * sizeof whole));
		vec_each(span, spans) {
			uint64_t start = MAX(span->start, whole.p_vaddr);
			uint64_t end = MIN(span->end, whole.p_vaddr + whole.p_filesz);
			Elf64_Phdr part = { PT_LOAD,
					    PF_R | PF_W | PF_X,
					    whole.p_offset + start - whole.p_vaddr,
					    start,
					    .p_filesz = end - start,
					    .p_memsz = end - start,
					    .p_align = page_size() };

			if (whole.p_type != PT_LOAD || start >= end)
				continue;
			TRY_ALLOC(vec_push(segments, part));
			span->start =
				start == span->start ? end : span->start; /* segments overlap */
		}
	}
	return segments->count ? NULL : error_new(ENOENT, "/proc/kcore lacks the kernel's code");
}

static struct sonde_error *put_core(struct buffer *out, int kcore, const span_list *spans)
{
	AUTO_VEC segment_list segments = { 0 };
	Elf64_Ehdr header;

	TRY(read_kcore(kcore, &header, sizeof header, 0));
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return error_new(ENOTSUP, "only a 64-bit kernel can be copied");
	TRY(cut_segments(kcore, &header, spans, &segments));
	header.e_phoff = sizeof header;
	header.e_phnum = (uint16_t)segments.count;
	put_bytes(out, &header, sizeof header);

	uint64_t offset = round_up(sizeof header + segments.count * sizeof *segments.items);

	vec_each(segment, &segments) {
		Elf64_Phdr moved = *segment;

		moved.p_offset = offset;
		offset += moved.p_filesz;
		put_bytes(out, &moved, sizeof moved);
	}
	put_repeated(out, 0, round_up(out->size) - out->size);
	vec_each(segment, &segments) {
		char *room = buffer_room(out, segment->p_filesz);

		TRY_ALLOC(room);
		TRY(read_kcore(kcore, room, segment->p_filesz, segment->p_offset));
		out->size += segment->p_filesz;
	}
	return NULL;
}

/* Empties `contents`. */
static struct sonde_error *save(const char *folder, const char *name, struct buffer *contents)
{
	char path[PATH_MAX];

	TRY(buffer_check(contents));
	snprintf(path, sizeof path, "%s/" KCORE_FOLDER "/%s", folder, name);

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || !file_write(fd, contents->data, contents->size))
		return error_errno("cannot write " KCORE_FOLDER "/%s", name);
	contents->size = 0;
	return NULL;
}

static struct sonde_error *copy(const char *folder, struct kallsyms *kallsyms)
{
	AUTO_CLOSE int kcore = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer contents = { 0 };
	AUTO_VEC span_list spans = { 0 };

	if (kcore < 0 && errno == ENOENT)
		return error_new(ENOENT,
				 "there is no /proc/kcore, as the kernel lacks CONFIG_PROC_KCORE");
	if (kcore < 0)
		return error_new(errno, "/proc/kcore is closed to this user" CURE
					"run as root, on a kernel that is not locked down");
	TRY(kallsyms_load(kallsyms));
	TRY(find_code(kallsyms, &spans));
	TRY(put_core(&contents, kcore, &spans));
	TRY(save(folder, "kcore", &contents));
	TRY(file_read(AT_FDCWD, "/proc/kallsyms", &contents));
	TRY(save(folder, "kallsyms", &contents));
	sonde_error_free(file_read(AT_FDCWD, "/proc/modules", &contents)); /* there may be none */
	return save(folder, "modules", &contents);
}

struct sonde_error *kcore_copy(const char *folder, struct kallsyms *kallsyms)
{
	struct sonde_error *error = copy(folder, kallsyms);

	return error ? error_wrap(error, "--kcore") : NULL;
}

bool kcore_remove(int folder)
{
	AUTO_CLOSE int inner =
		openat(folder, KCORE_FOLDER, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	unlinkat(inner, "kcore", 0);
	unlinkat(inner, "kallsyms", 0);
	unlinkat(inner, "modules", 0);
	return unlinkat(folder, KCORE_FOLDER, AT_REMOVEDIR) == 0;
}
