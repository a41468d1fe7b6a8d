#include "cli/diff_file.h"

#include <strings.h>

#include "cli/output_file.h"
#include "output/page_difference.h"

static bool has_ending(const char *path, const char *ending)
{
	return !strcasecmp(strrchr(path, '.') ?: "", ending);
}

struct sonde_error *check_diff_file_name(const char *path)
{
	if (has_ending(path, ".html") || has_ending(path, ".folded"))
		return NULL;
	return error_new(EINVAL, "'%s' ends in neither .html nor .folded", path);
}

struct sonde_error *spare_inputs(const struct comparison *comparison, const char *path)
{
	return spare_input(comparison->replays[BEFORE], path)
		       ?: spare_input(comparison->replays[AFTER], path);
}

static struct sonde_error *match(void *context, size_t side, const struct function *function,
				 uint64_t *number)
{
	const struct diff *diff = context;
	const struct table_slot *slot = table_find(&diff->numbers[side], function->index);

	/* One that is not in the diff matches no other. */
	*number = slot ? slot->number : (side + 1) << 32 | function->index;
	return NULL;
}

static struct sonde_error *put_page(struct buffer *out, struct comparison *comparison)
{
	struct page_side sides[SIDES];

	for (enum side side = BEFORE; side < SIDES; side++)
		sides[side] = (struct page_side){ comparison->replays[side],
						  comparison->sources[side].profile,
						  comparison->sources[side].event->index };
	return put_difference_page(out, sides, match, &comparison->diff);
}

struct sonde_error *write_diff_file(struct comparison *comparison, const char *path)
{
	AUTO_BUFFER struct buffer contents = { 0 };

	TRY(has_ending(path, ".html") ? put_page(&contents, comparison)
				      : put_diff_folded(&contents, &comparison->diff));
	return output_save(&contents, path);
}
