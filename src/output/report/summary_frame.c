#include "output/report/summary_frame.h"

#include "output/text.h"
#include "output/trust.h"

/* The file's name, and as much as fits of the command line that made it. */
static struct sonde_error *put_title(struct buffer *out, const struct replay *replay,
				     size_t columns)
{
	struct cursor words = feature_body(reader_features(replay->reader), FEATURE_CMDLINE);
	AUTO_BUFFER struct buffer title = { 0 };
	uint32_t count = take_u32(&words);

	put_printable(&title, replay->path);
	for (uint32_t i = 0; i < count && !words.overrun; i++) {
		const char *word = take_sized_string(&words);

		put_text(&title, i ? " " : ": ");
		put_printable(&title, i ? word : basename(word));
	}
	put_start_of(out, buffer_text(&title), columns - 1);
	put_char(out, '\n');
	return buffer_check(&title);
}

static size_t count_lines(const struct buffer *text)
{
	size_t lines = 0;

	for (size_t i = 0; i < text->size; i++)
		lines += text->data[i] == '\n';
	return lines;
}

struct sonde_error *put_summary_frame(struct buffer *out, const struct replay *replay,
				      struct screen screen, size_t sampled,
				      event_summarizer *put_event, void *context)
{
	AUTO_BUFFER struct buffer trust = { 0 };

	put_trust(&trust, replay->pipeline, replay_damage(replay), screen.columns);

	size_t free_rows = screen.rows - MIN(screen.rows, count_lines(&trust) + 3);
	size_t rows = MAX(free_rows / MAX(sampled, 1), HEADING_ROWS) - HEADING_ROWS;

	TRY(put_title(out, replay, screen.columns));
	vec_each(event, &replay->pipeline->catalog->events)
		TRY(put_event(context, event, rows));
	put_char(out, '\n');
	put_bytes(out, trust.data, trust.size);
	return buffer_check(&trust);
}
