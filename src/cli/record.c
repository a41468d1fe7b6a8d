#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/ending.h"
#include "cli/record_events.h"
#include "cli/record_options.h"
#include "cli/shortage.h"
#include "output/text.h"
#include "output/trust.h"
#include "record/plan.h"
#include "record/recorder.h"

static void print_outcome(const struct recorder *recorder)
{
	AUTO_BUFFER struct buffer text = { 0 };
	uint64_t size = recorder->rotation.earlier_bytes + writer_size(recorder->store.writer);

	put_count(&text, size);
	say("wrote %s bytes to %s%s; woken %llu time%s", buffer_text(&text),
	    recorder->options->output, switches_output(recorder->options) ? ".*" : "",
	    (unsigned long long)recorder->wakeups, recorder->wakeups == 1 ? "" : "s");
	text.size = 0;
	put_trust(&text, recorder->pipeline, NULL, screen_of(STDERR_FILENO).columns);
	fputs(buffer_text(&text), stderr);
}

/* Returns the wait status that we should end with. */
static int record(const struct record_settings *settings)
{
	CLEANUP(recorder_close) struct recorder recorder;
	const struct command *command = &recorder.command;
	struct sonde_error *error = recorder_start(&recorder, &settings->options);

	if (settings->verbose && recorder.source.sampler)
		print_attrs(recorder.source.sampler, &recorder.store.features);
	if (say_error(error, EXIT_FAILURE))
		return command->status ?: W_EXITCODE(EXIT_FAILURE, 0);
	if (!settings->quiet && recorder.source.sampler)
		say_shortfalls(sonde_sampler_events(recorder.source.sampler));
	if (!settings->quiet && targets_none(&settings->options.targets))
		say("there is no command or target, so the whole machine is recorded, as with -a");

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

int record_and_end(struct record_settings *settings)
{
	settings->options.warn = settings->quiet ? NULL : warn_unless_short;

	int status = say_error(
		rotation_check(&settings->options) ?: plan_options(&settings->options), EXIT_USAGE);
	int wait_status = status ? W_EXITCODE(status, 0) : record(settings);

	record_settings_free(settings); /* end_like may not return, and uprobes must be removed */
	return end_like(wait_status);
}

int run_record(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde record [OPTION]... [--] COMMAND [ARGUMENT]...\n"
		"  or:  sonde record [OPTION]... -p PID | -t TID | -a | -C CPUS [-- COMMAND]\n"
		"Samples whole call stacks into a perf.data file. With -p, -t, -a or -C, the\n"
		"recording lasts as long as COMMAND, or until Ctrl-C. With neither those nor a\n"
		"command, -a is meant.\n",
		record_option_specs,
		record_option_apply,
		.runs_program = true,
		.examples = "  sonde record -- make -j8                   # a command and all that "
			    "it starts\n"
			    "  sonde record -p 1234 --duration 30         # a running process\n"
			    "  sonde record --off-cpu -- ./server         # waiting time too\n"
			    "  sonde record -a -F 49 --switch-output=10m  # the machine, all day\n",
	};
	struct record_settings settings;
	int status = say_error(record_settings_init(&settings, argv), EXIT_FAILURE);

	if (!status && record_settings_read(&command, argc, argv, &settings, &status))
		return record_and_end(&settings);
	record_settings_free(&settings);
	return status;
}
