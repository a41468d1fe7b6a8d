/*
 * A tiny JIT with a known answer. Each step is an argument. Its code makes page faults in pages of
 * its own, so a sample's data address tells which piece of code must be named.
 *
 *   run SLOT NAME  makes code in a slot, tells of it, and runs it; NAME "-" tells nothing
 *   again SLOT     runs what is there
 *   move FROM TO   moves code, tells of that, and runs it
 *   map, dump      tells in a perf map, or in ./jit-PID.dump, from now on
 *   late           holds the map back until the exit
 *   file           puts the slots in a file that has no symbols
 *   fork           the child does the rest, and tells in files of its own
 *   nap            sleeps until a recorder has caught up
 *
 * It prints its pid and slots' address, then a line "ADDRESS NAME" for each fault.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	SLOTS = 16,
	SLOT_SIZE = 64,
	FIRST_LINE = 10
};

/* void touch(char *page): a nop, which is line 10; then a store and a return, which are line 11. */
#ifdef __aarch64__
static const uint32_t code[] = { 0xd503201f, 0x3900001f, 0xd65f03c0 };
#else
static const uint8_t code[] = { 0x90, 0xc6, 0x07, 0x00, 0xc3 };
#endif

static char *slots;
static const char *names[SLOTS];
static uint64_t indexes[SLOTS], loads;
static FILE *map, *dump;
static int is_late;

static void put32(uint32_t value)
{
	fwrite(&value, sizeof value, 1, dump);
}

static void put64(uint64_t value)
{
	fwrite(&value, sizeof value, 1, dump);
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t address_of(int slot)
{
	return (uintptr_t)slots + (uint64_t)slot * SLOT_SIZE;
}

static void begin(uint32_t kind, size_t body_size)
{
	put32(kind), put32((uint32_t)(16 + body_size)), put64(now());
}

static FILE *create(const char *format)
{
	char path[64];

	snprintf(path, sizeof path, format, getpid());
	return fopen(path, "w+") ?: (perror(path), exit(1), NULL);
}

static void open_dump(void)
{
	dump = create("jit-%d.dump");
	put32(0x4a695444), put32(1), put32(40), put32(sizeof *code == 1 ? 62 : 183), put32(0);
	put32((uint32_t)getpid()), put64(now()), put64(0);
	if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		exit(1);
}

static void dump_load(int slot)
{
	static const char file[] = "source.toy";

	begin(2, 16 + 2 * (16 + sizeof file));
	put64(address_of(slot)), put64(2);
	for (uint32_t i = 0; i < 2; i++) {
		put64(address_of(slot) + i * sizeof *code), put32(FIRST_LINE + i), put32(0);
		fwrite(file, sizeof file, 1, dump);
	}
	begin(0, 40 + strlen(names[slot]) + 1 + sizeof code);
	put32((uint32_t)getpid()), put32((uint32_t)getpid());
	put64(address_of(slot)), put64(address_of(slot)), put64(sizeof code);
	put64(indexes[slot] = ++loads);
	fwrite(names[slot], strlen(names[slot]) + 1, 1, dump);
	fwrite(code, sizeof code, 1, dump);
}

static void make(int slot, const char *name)
{
	char *start = slots + slot * SLOT_SIZE;

	memcpy(start, code, sizeof code);
	__builtin___clear_cache(start, start + sizeof code);
	names[slot] = name;
}

static void run(int slot)
{
	static char *place = (char *)0x200000000; /* where the loader has made no faults */
	char *page = mmap(place += 0x10000, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (map && !is_late)
		fflush(map);
	((void (*)(char *))(void *)(slots + slot * SLOT_SIZE))(page);
	printf("%p %s\n", (void *)page, names[slot]);
}

static void load(int slot, const char *name)
{
	make(slot, name);
	if (map && strcmp(name, "-") != 0)
		fprintf(map, "%lx %zx %s\n", address_of(slot), sizeof code, name);
	if (dump && strcmp(name, "-") != 0)
		dump_load(slot);
	run(slot);
}

static void move(int from, int to)
{
	make(to, names[from]);
	begin(1, 48);
	put32((uint32_t)getpid()), put32((uint32_t)getpid()), put64(address_of(to));
	put64(address_of(from)), put64(address_of(to)), put64(sizeof code);
	put64(indexes[to] = indexes[from]);
	run(to);
}

static void map_slots(int fd)
{
	if (fd >= 0 && ftruncate(fd, SLOTS * SLOT_SIZE))
		exit(1);
	slots = mmap(NULL, SLOTS * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
		     MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
	if (slots == MAP_FAILED)
		exit(1);
}

static void go_on_in_child(void)
{
	fflush(NULL);
	if (fork())
		exit(wait(NULL) < 0);
	map = dump = NULL;
	printf("pid %d %p\n", getpid(), (void *)slots);
}

static int slot_of(const char *word)
{
	return (int)strtol(word, NULL, 10);
}

int main(int argc, char **argv)
{
	map_slots(-1);
	printf("pid %d %p\n", getpid(), (void *)slots);
	for (char **word = argv + 1; word < argv + argc; word++) {
		if (!strcmp(*word, "run"))
			load(slot_of(word[1]), word[2]), word += 2;
		else if (!strcmp(*word, "again"))
			run(slot_of(*++word));
		else if (!strcmp(*word, "move"))
			move(slot_of(word[1]), slot_of(word[2])), word += 2;
		else if (!strcmp(*word, "map"))
			map = create("/tmp/perf-%d.map");
		else if (!strcmp(*word, "dump"))
			open_dump();
		else if (!strcmp(*word, "late"))
			is_late = 1;
		else if (!strcmp(*word, "file"))
			map_slots(fileno(create("code-%d")));
		else if (!strcmp(*word, "fork"))
			go_on_in_child();
		else if (!strcmp(*word, "nap"))
			usleep(700000);
		else
			return 2;
	}
	return 0;
}
