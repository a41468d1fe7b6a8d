#include "binary/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/untrusted.h"
#include "binary/search.h"

#define FUNCTION(name) __typeof__(debuginfod_##name) *name
#define LOAD(name) (client->name = dlsym(library, "debuginfod_" #name))

enum {
	DEFAULT_SECONDS = 30,
};

struct download_client {
	FUNCTION(begin);
	FUNCTION(end);
	FUNCTION(find_executable);
	FUNCTION(find_debuginfo);
	FUNCTION(set_progressfn);
	FUNCTION(set_user_data);
	debuginfod_client *handle;
};

struct transfer {
	const struct search *search;
	const char *label;
	uint64_t deadline;
	bool is_late;
};

/* The library applies these to each file. We apply them to all files together. */
static long seconds_allowed(void)
{
	static const char *const names[] = { "DEBUGINFOD_MAXTIME", "DEBUGINFOD_TIMEOUT" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		long seconds = strtol(getenv(names[i]) ?: "", NULL, 10);

		if (seconds > 0)
			return MIN(seconds, INT_MAX);
	}
	return DEFAULT_SECONDS;
}

/* Where the library keeps a file. It is read from there without the 30 libraries that it loads. */
static void put_cached_path(struct buffer *path, enum download_kind kind, const struct build_id *id)
{
	const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME") ?: "";

	put_format(path, "%s/.debuginfod_client_cache", home);
	if (chosen || access(buffer_text(path), F_OK)) {
		path->size = 0;
		if (chosen)
			put_text(path, chosen);
		else if (caches && *caches)
			put_format(path, "%s/debuginfod_client", caches);
		else
			put_format(path, "%s/.cache/debuginfod_client", home);
	}
	put_format(path, "/%s/%s", build_id_text(id).digits,
		   kind == DOWNLOAD_BINARY ? "executable" : "debuginfo");
}

/* In the cache, an empty file says that no server had it lately. */
static bool is_empty(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_size == 0;
}

PRINTF_LIKE(3)
static void warn_once(struct downloads *downloads, const struct search *search, const char *format,
		      ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	if (search->warn && !downloads->has_warned)
		search->warn(text);
	downloads->has_warned = true;
}

/* The library calls it at least once a second, and stops unless it gives 0. */
static int on_progress(debuginfod_client *handle, long done, long total)
{
	FUNCTION(get_user_data) = dlsym(RTLD_DEFAULT, "debuginfod_get_user_data");
	struct transfer *transfer = get_user_data(handle);
	char text[128];

	snprintf(text, sizeof text,
		 total > 0 ? "downloading for %.60s: %.0f%%" : "asking for %.60s", transfer->label,
		 100.0 * (double)done / (double)MAX(total, 1));
	if (transfer->search->show_progress)
		transfer->search->show_progress(text);
	transfer->is_late = clock_now(CLOCK_MONOTONIC) >= transfer->deadline;
	return transfer->is_late;
}

static struct download_client *client_new(void)
{
	AUTO_FREE struct download_client *client = malloc(sizeof *client);
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_GLOBAL); /* for on_progress */

	if (!client || !library || !LOAD(begin) || !LOAD(end) || !LOAD(find_executable) ||
	    !LOAD(find_debuginfo) || !LOAD(set_progressfn) || !LOAD(set_user_data) ||
	    !(client->handle = client->begin()))
		return NULL;
	client->set_progressfn(client->handle, on_progress);
	return TAKE(client);
}

/* A descriptor, or a negated errno. */
static int ask_servers(struct downloads *downloads, struct transfer *transfer,
		       enum download_kind kind, const struct build_id *id)
{
	const struct download_client *client = downloads->client;
	uint64_t start = clock_now(CLOCK_MONOTONIC);

	transfer->deadline = start + (uint64_t)seconds_allowed() * NS_PER_S - downloads->time_spent;
	client->set_user_data(client->handle, transfer);

	int result = (kind == DOWNLOAD_BINARY ? client->find_executable : client->find_debuginfo)(
		client->handle, id->bytes, id->size, NULL);
	uint64_t end = clock_now(CLOCK_MONOTONIC);

	downloads->time_spent += end - start;
	downloads->has_given_up = end >= transfer->deadline || result == -ETIME;
	if (transfer->search->show_progress)
		transfer->search->show_progress(NULL);
	return result;
}

static int fetch(struct downloads *downloads, struct transfer *transfer, enum download_kind kind,
		 const struct build_id *id)
{
	const struct search *search = transfer->search;

	downloads->client = downloads->client ?: client_new();
	if (!downloads->client) {
		downloads->has_given_up = true;
		warn_once(downloads, search,
			  "DEBUGINFOD_URLS is set, but libdebuginfod is missing");
		return -1;
	}

	int result = ask_servers(downloads, transfer, kind, id);

	if (downloads->has_given_up)
		warn_once(downloads, search,
			  "debuginfod has had its %ld s, so some names may be missing; set "
			  "DEBUGINFOD_MAXTIME to wait longer, or unset DEBUGINFOD_URLS",
			  seconds_allowed());
	else if (result < 0 && result != -ENOENT)
		warn_once(downloads, search, "debuginfod failed, so some names may be missing: %s",
			  strerror(-result));
	return MAX(result, -1);
}

int download(struct downloads *downloads, const struct search *search, enum download_kind kind,
	     const struct build_id *id, const char *label)
{
	const char *urls = getenv("DEBUGINFOD_URLS") ?: "";
	struct transfer transfer = { search, label };
	AUTO_BUFFER struct buffer path = { 0 };

	if (!urls[strspn(urls, " ")])
		return -1;
	put_cached_path(&path, kind, id);

	const char *cached = buffer_text(&path);
	int fd = is_empty(cached) ? -1 : open_regular_file(cached);

	pthread_mutex_lock(&downloads->lock);
	if (fd < 0 && !downloads->has_given_up)
		fd = fetch(downloads, &transfer, kind, id);
	pthread_mutex_unlock(&downloads->lock);
	/* The library takes our impatience for a miss, and would not ask again for ten minutes. */
	if (transfer.is_late && is_empty(cached))
		unlink(cached);
	return fd;
}

void downloads_free(struct downloads *downloads)
{
	if (downloads->client)
		downloads->client->end(downloads->client->handle);
	free(TAKE(downloads->client));
}
