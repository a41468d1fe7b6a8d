#include "cli/progress.h"

#include <pthread.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "output/text.h"

#define FIRST_DELAY (500 * NS_PER_MS) /* short work shows nothing */
#define INTERVAL (100 * NS_PER_MS)

/* There is one terminal, whoever writes to it. */
static struct {
	pthread_mutex_t lock;
	uint64_t due;
	bool is_shown;
} line = { PTHREAD_MUTEX_INITIALIZER };

static bool is_due(void)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	line.due = line.due ?: now + FIRST_DELAY;
	if (now < line.due)
		return false;
	line.due = now + INTERVAL;
	return isatty(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void draw(const char *text)
{
	AUTO_BUFFER struct buffer printable = { 0 }, fitted = { 0 };

	put_printable(&printable, text);
	put_start_of(&fitted, buffer_text(&printable), screen_of(STDERR_FILENO).columns - 1);
	/* The cursor goes back to the start, so whatever is printed next covers the line. */
	fprintf(stderr, "\r%s\033[K\r", buffer_text(&fitted));
	line.is_shown = *text;
}

void progress_show(const char *text)
{
	pthread_mutex_lock(&line.lock);
	if (text ? is_due() : line.is_shown)
		draw(text ?: "");
	pthread_mutex_unlock(&line.lock);
}

void progress_show_reading(uint64_t bytes_read, uint64_t size)
{
	char text[64];

	if (size)
		snprintf(text, sizeof text, "Reading: %.0f%%", percent(bytes_read, size));
	else
		snprintf(text, sizeof text, "Reading: %.0f MB", (double)bytes_read / 1e6);
	progress_show(size && bytes_read >= size ? NULL : text);
}
