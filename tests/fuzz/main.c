/* usage: sonde_fuzz --target=NAME --folder=FOLDER [libFuzzer's options and corpora] */
#include <locale.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "fuzz.h"

static const struct {
	const char *name;
	fuzz_target *run;
} targets[] = {
	{ "recording", fuzz_recording },
	{ "trace", fuzz_trace },
	{ "snapshot", fuzz_snapshot },
	{ "elf", fuzz_elf },
	{ "unwind", fuzz_unwind },
	{ "records", fuzz_records },
	{ "etm", fuzz_etm },
	{ "speculation", fuzz_speculation },
	{ "events", fuzz_events },
	{ "names", fuzz_names },
	{ "tracepoint", fuzz_tracepoint },
};

static fuzz_target *chosen;

int file_of(struct cursor bytes)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	REQUIRE(file_write(fd, bytes.pos, cursor_left(&bytes)) && lseek(fd, 0, SEEK_SET) == 0);
	return fd;
}

void *exact_copy(struct cursor bytes)
{
	void *copy = malloc(cursor_left(&bytes));

	REQUIRE(copy);
	return bytes.pos ? memcpy(copy, bytes.pos, cursor_left(&bytes)) : copy;
}

void touch_text(const char *text)
{
	REQUIRE(!text || strlen(text) < MiB(64));
}

bool succeeds(struct sonde_error *error)
{
	REQUIRE(!error || *sonde_error_message(error));
	sonde_error_free(error);
	return !error;
}

static const char *option(char **words, const char *prefix)
{
	for (; *words; words++)
		if (starts_with(*words, prefix))
			return *words + strlen(prefix);
	return "";
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-*): libFuzzer and ASan choose these. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
const char *__asan_default_options(void);
const char *__lsan_default_suppressions(void);

/* The libraries are not instrumented, so freed memory is overwritten to make its use fail. */
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
	return "max_free_fill_size=256";
}

/* libtraceevent and OpenCSD, the only C++ here, leak when they give up on their input. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
	return "leak:libtraceevent\nleak:libstdc++\n";
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		if (equal(option(*argv, "--target="), targets[i].name))
			chosen = targets[i].run;
	if (!chosen || chdir(option(*argv, "--folder="))) {
		fputs("usage: sonde_fuzz --target=NAME --folder=FOLDER ...; see scripts/fuzz\n",
		      stderr);
		exit(2);
	}
	unsetenv("DEBUGINFOD_URLS");
	unsetenv("PERF_BUILDID_DIR");
	setenv("HOME", ".", true);
	setenv("TMPDIR", ".", true);
	setlocale(LC_CTYPE, "C.UTF-8");
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	confine(true);
	chosen(cursor_over(bytes, size));
	confine(false);
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,readability-*) */
