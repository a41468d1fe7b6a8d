#include "cli/diff_file.h"

#include <strings.h>

#include "cli/output_file.h"
#include "output/page/page_difference.h"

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

struct sonde_error *protect_inputs(const struct comparison *comparison, const char *path)
{
	return protect_input(comparison->replays[BEFORE], path)
		       ?: protect_input(comparison->replays[AFTER], path);
}

struct sonde_error *write_diff_file(struct comparison *comparison, const char *path)
{
	AUTO_BUFFER struct buffer contents = { 0 };

	TRY(has_ending(path, ".html") ? put_comparison_page(&contents, comparison)
				      : put_diff_folded(&contents, &comparison->diff));
	return output_save(&contents, path);
}
