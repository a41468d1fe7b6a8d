#include "kernel/uprobe.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "kernel/diagnose.h"

#define DEFINITIONS "uprobe_events"

enum {
	PREFIX_SIZE = 32,
};

/* A process's system of tracepoints is this and its pid, which holds in one namespace only. */
static void system_prefix(char prefix[PREFIX_SIZE])
{
	struct stat namespace = { 0 };

	stat("/proc/self/ns/pid", &namespace);
	snprintf(prefix, PREFIX_SIZE, "sonde_%ju_", (uintmax_t) namespace.st_ino);
}

/* The kernel refuses while the event is open, and it is then left for remove_orphans. */
static void remove_definition(int definitions, const struct tracepoint *tracepoint)
{
	dprintf(definitions, "-:%s/%s\n", tracepoint->system, tracepoint->name);
}

static bool is_orphan(const struct tracepoint *tracepoint, const char *prefix)
{
	if (!starts_with(tracepoint->system, prefix))
		return false;

	pid_t owner = (pid_t)strtol(tracepoint->system + strlen(prefix), NULL, 10);

	return owner > 0 && kill(owner, 0) != 0 && errno == ESRCH;
}

static struct sonde_error *remove_orphans(int tracefs, int definitions, const char *prefix)
{
	AUTO_BUFFER struct buffer lines = { 0 };
	struct tracepoint found;

	TRY(file_read(tracefs, DEFINITIONS, &lines));
	put_char(&lines, '\0');
	TRY(buffer_check(&lines));
	for (char *rest = lines.data, *line; (line = strsep(&rest, "\n"));)
		if (sscanf(line, "%*c:%255[^/]/%255s", found.system, found.name) == 2 &&
		    is_orphan(&found, prefix))
			remove_definition(definitions, &found);
	return NULL;
}

static struct sonde_error *open_definitions(int *tracefs, int *definitions)
{
	struct sonde_error *error = tracefs_open(tracefs);

	if (error && geteuid() == 0)
		return error;
	/* Truncating this file would remove everyone's uprobes. */
	*definitions = error ? -1 : openat(*tracefs, DEFINITIONS, O_WRONLY | O_APPEND | O_CLOEXEC);

	int code = error ? EACCES : errno;

	sonde_error_free(error);
	if (*definitions >= 0)
		return NULL;
	if (code == ENOENT)
		return error_new(ENODEV, "this kernel was built without CONFIG_UPROBE_EVENTS");
	return error_new(code,
			 "a uprobe is defined by writing to " DEFINITIONS " in tracefs, which this "
			 "process may not do (%s)" CURE "run as root, with sudo",
			 strerror(code));
}

static struct sonde_error *add_place(const struct uprobe *uprobe, int file, uint64_t offset,
				     bool on_return)
{
	/* By descriptor, since a definition has no way to quote a path. */
	if (dprintf(uprobe->definitions, "%c:%s/%s /proc/self/fd/%d:0x%" PRIx64 "\n",
		    on_return ? 'r' : 'p', uprobe->tracepoint.system, uprobe->tracepoint.name, file,
		    offset) < 0)
		return error_errno("the kernel refuses a uprobe at offset 0x%" PRIx64, offset);
	return NULL;
}

static struct sonde_error *read_id(int tracefs, struct tracepoint *tracepoint)
{
	CLEANUP(tracepoints_free) struct tracepoints found = { 0 };

	TRY(tracefs_match(tracefs, tracepoint->system, tracepoint->name, &found));
	if (!found.list.count)
		return error_new(ENOENT,
				 "the kernel took the uprobe, but tracefs does not list it");
	tracepoint->id = found.list.items->id;
	return NULL;
}

static struct sonde_error *define(struct uprobe *uprobe, const char *path, const uint64_t *offsets,
				  size_t count, bool on_return)
{
	struct tracepoint *tracepoint = &uprobe->tracepoint;
	AUTO_CLOSE int tracefs = -1, file = open(path, O_PATH | O_CLOEXEC);
	char prefix[PREFIX_SIZE];

	if (file < 0)
		return error_errno("cannot open %s", path);
	system_prefix(prefix);
	snprintf(tracepoint->system, sizeof tracepoint->system, "%s%d", prefix, uprobe->owner);
	snprintf(tracepoint->name, sizeof tracepoint->name, "uprobe_%d_%" PRIu64, gettid(),
		 clock_now(CLOCK_MONOTONIC));
	TRY(open_definitions(&tracefs, &uprobe->definitions));
	TRY(remove_orphans(tracefs, uprobe->definitions, prefix));
	for (size_t i = 0; i < count; i++)
		TRY(add_place(uprobe, file, offsets[i], on_return));
	return read_id(tracefs, tracepoint);
}

struct sonde_error *uprobe_define(const char *path, const uint64_t *offsets, size_t count,
				  bool on_return, struct uprobe **uprobe)
{
	if (!count)
		return error_new(EINVAL, "a uprobe needs an offset");
	TRY_ALLOC(*uprobe = malloc(sizeof **uprobe));
	**uprobe = (struct uprobe){ .definitions = -1, .owner = getpid(), .references = 1 };

	struct sonde_error *error = define(*uprobe, path, offsets, count, on_return);

	if (error)
		uprobe_release(TAKE(*uprobe));
	return error;
}

struct uprobe *uprobe_retain(struct uprobe *uprobe)
{
	if (uprobe)
		uprobe->references++;
	return uprobe;
}

void uprobe_release(struct uprobe *uprobe)
{
	if (!uprobe || --uprobe->references)
		return;
	if (uprobe->definitions >= 0 && uprobe->owner == getpid()) /* and not its forked child */
		remove_definition(uprobe->definitions, &uprobe->tracepoint);
	close_descriptor(&uprobe->definitions);
	free(uprobe);
}
