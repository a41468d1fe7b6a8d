#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/ending.h"
#include "cli/record_options.h"
#include "output/text.h"
#include "output/trust.h"
#include "record/recorder.h"

static void say_nothing(const char *format, ...)
{
	(void)format;
}

static void print_outcome(const struct recorder *recorder)
{
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t size = writer_size(recorder->store.writer);

	put_count(&text, size);
	say("wrote %s bytes to %s; woken %llu time%s", buffer_text(&text),
	    recorder->options->output, (unsigned long long)recorder->wakeups,
	    recorder->wakeups == 1 ? "" : "s");
	text.size = 0;
	put_trust(&text, recorder->pipeline, NULL, screen_of(STDERR_FILENO).columns);
	fputs(buffer_text(&text), stderr);
}

/* Returns the wait status that we should end with. */
static int record(const struct record_settings *settings)
{
	CLEANUP(recorder_close) struct recorder recorder;
	const struct command *command = &recorder.command;

	if (say_error(recorder_start(&recorder, &settings->options), EXIT_FAILURE))
		return command->status ?: W_EXITCODE(EXIT_FAILURE, 0);

	int failure = say_error(recorder_run(&recorder), EXIT_FAILURE);

	if (failure && !command_reap(&recorder.command))
		say("the recording has stopped, but %s runs on", command->name);
	recorder_wait_for_command(&recorder);
	if (failure)
		return W_EXITCODE(failure, 0);
	if (!settings->quiet)
		print_outcome(&recorder);
	if (recorder.ended_command && WIFSIGNALED(command->status) &&
	    WTERMSIG(command->status) == SIGTERM)
		return 0;
	return command->status;
}

int run_record(int argc, char **argv)
{
	struct record_settings settings;
	int status, wait_status = 0;
	bool runs = record_settings_read(argc, argv, &settings, &status);

	settings.options.notify = settings.quiet ? say_nothing : say;
	if (runs)
		wait_status = record(&settings);
	record_settings_free(
		&settings); /* first, as end_like may not return, and uprobes must be removed */
	return runs ? end_like(wait_status) : status;
}
