#include "cli/input.h"

#include <sys/stat.h>

#include "record/limits.h"

#define DEFAULT_PATH "perf.data"

void input_apply(struct input *input, int id, const char *value)
{
	if (id == 'i')
		input->path = value;
	else if (id == 'f')
		input->any_owner = true;
}

static bool is_piped_to(void)
{
	struct stat status;

	return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

struct sonde_error *input_open(const struct input *input, struct replay *replay)
{
	const char *path = input->path;

	if (!path && access(DEFAULT_PATH, F_OK) == 0)
		path = DEFAULT_PATH;
	if (!path && !is_piped_to())
		return error_new(ENOENT, "there is no " DEFAULT_PATH " here: make one with "
					 "'sonde record', or name a recording with -i");
	raise_limits(); /* each module keeps its file open */
	return replay_open(replay, path ?: "-", input->any_owner);
}
