/* Sets a recording up, and takes it down. session.c runs it. */
#include "record/recorder.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "kernel/cgroup.h"
#include "kernel/sampler.h"
#include "record/existing.h"
#include "record/host.h"
#include "record/kcore.h"
#include "record/limits.h"
#include "record/plan.h"
#include "record/ptrace/ptrace_plan.h"
#include "record/rings.h"

static const struct arch *host_arch(void)
{
	struct utsname names;

	return uname(&names) ? NULL : arch_by_name(names.machine);
}

/* Also lists the processes of the tasks that were named. -p takes any thread of a process. */
static struct sonde_error *list_targets(const struct recorder *recorder, target_list *targets,
					task_list *processes)
{
	TRY(targets_list(&recorder->options->targets, recorder->command.pid, targets));
	if (!targets_tasks(&recorder->options->targets))
		return NULL;
	vec_each(target, targets) {
		pid_t pid = process_of_thread(target->id);

		if (target->kind == SONDE_TARGET_PROCESS && pid < 0)
			return error_new(ESRCH, "there is no process %d", target->id);
		if (target->kind == SONDE_TARGET_PROCESS)
			target->id = pid;
		TRY_ALLOC(is_among_tasks(pid, processes) || vec_push(processes, pid));
	}
	return NULL;
}

/*
 * As a rule kallsyms is read at the first sample in the kernel. But a target that is running would
 * pile up samples meanwhile, and a hardware trace has no such sample.
 */
static bool needs_kallsyms_first(const struct record_options *options)
{
	bool samples_kernel = false;

	vec_each(event, &options->events->list)
		samples_kernel |= !event->attr.exclude_kernel;
	return options->aux_size || (samples_kernel && !targets_command(&options->targets));
}

/* Gives the processes of the tasks that were named. */
static struct sonde_error *open_rings(struct recorder *recorder, const struct abilities *abilities,
				      task_list *processes)
{
	const struct record_options *options = recorder->options;
	struct pipeline *pipeline = recorder->pipeline;
	AUTO_VEC target_list targets = { 0 };
	struct sonde_sampler_options settings;
	bool has_room_to_spare;

	deep_stacks_prepare(&recorder->backlog.deep, options);
	TRY(plan_sampling(options, pipeline->arch, &settings));
	TRY(events_limit_to_cgroups(options->events, options->targets.cgroups.items,
				    options->targets.cgroups.count));
	TRY(list_targets(recorder, &targets, processes));
	if (abilities->kernel_mode && needs_kallsyms_first(options))
		TRY(kallsyms_load(&pipeline->namer.kallsyms));
	if (!options->per_thread)
		TRY(cpu_watch_start(&recorder->cpu_watch, targets_cpus(&options->targets),
				    options->targets.cpu_list));
	if (options->off_cpu)
		TRY(waits_open(options, &settings, &targets, &recorder->backlog,
			       &recorder->source.waits));
	TRY(rings_open(options, settings, &targets, &recorder->source.sampler, &has_room_to_spare));
	TRY(deep_stacks_attach(&recorder->backlog.deep, recorder->source.sampler));
	TRY(aux_copier_init(&recorder->backlog.trace, recorder->source.sampler, options));
	if (has_room_to_spare) {
		sampler_hold_space(recorder->source.sampler);
		recorder->backlog.scratch = &recorder->source.sampler->scratch;
	}
	vec_each(event, &sonde_sampler_events(recorder->source.sampler)->list) {
		if (!pipeline->quality.stack_mode)
			quality_set_stacks(&pipeline->quality, &event->attr);
		pipeline->quality.kernel_denied |= event->was_limited;
	}
	TRY(sampler_describe(recorder->source.sampler, &recorder->catalog));
	return waits_describe(recorder->source.waits, &recorder->catalog);
}

/* What exists is described after the tracker has started, so no change can fall in between. */
static struct sonde_error *attach(struct recorder *recorder, const struct abilities *abilities)
{
	const struct record_options *options = recorder->options;
	AUTO_VEC task_list processes = { 0 };

	TRY(open_rings(recorder, abilities, &processes));

	struct existing existing = { &recorder->backlog.filling,
				     &recorder->catalog.events.items->attr };

	if (targets_cpus(&options->targets))
		TRY(list_processes(&processes));
	if (targets_command(&options->targets))
		existing_put_name(&existing, recorder->command.pid,
				  basename(options->targets.command[0]));
	vec_each(pid, &processes)
		TRY(existing_put_process(&existing, *pid));
	return NULL;
}

static struct sonde_error *fall_back(struct recorder *recorder, struct sonde_error *refusal)
{
	struct pipeline *pipeline = recorder->pipeline;

	TRY(plan_ptrace(recorder->options, refusal, recorder->command.pid, pipeline->arch,
			&recorder->catalog));
	quality_set_stacks(&pipeline->quality, &recorder->catalog.events.items->attr);
	pipeline->quality.by_ptrace = true;
	return tracer_new(recorder->options, recorder->command.pid, &recorder->catalog,
			  &recorder->store.roots, &recorder->source.tracer);
}

static struct sonde_error *open_source(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	struct abilities abilities;
	struct sonde_error *refusal =
		probe_abilities(options->events, targets_cpus(&options->targets), &abilities);

	recorder->pipeline->arch = host_arch();
	if (options->has_clock)
		recorder->pipeline->machine.wall_offset =
			clock_now(CLOCK_REALTIME) - clock_now(options->clock);
	return refusal ? fall_back(recorder, refusal) : attach(recorder, &abilities);
}

static struct sonde_error *open_store(struct recorder *recorder)
{
	struct writer_options settings = { recorder->destination.fd, recorder->destination.is_pipe,
					   recorder->options->compression_level };

	TRY(host_describe(recorder->options, &recorder->store.features));
	recorder->store.user_registers = recorder->options->user_registers;
	recorder->store.keeps_to_members = recorder->options->targets.cgroups.count;
	TRY(store_open(&recorder->store, recorder->pipeline, &settings));
	return recorder->options->aux_size
		       ? store_describe_trace(&recorder->store, recorder->source.sampler)
		       : NULL;
}

struct sonde_error *recorder_start(struct recorder *recorder, const struct record_options *options)
{
	*recorder = (struct recorder){ options, .signals.fd = -1 };
	TRY(control_open(&recorder->control, options->control));
	if (options->targets.command)
		TRY(command_fork(&recorder->command, options->targets.command,
				 is_standard_output(options->output)));
	raise_limits();
	/* Before signals are blocked, as opening a FIFO waits for its reader. */
	TRY(options->kcore ? destination_open_folder(&recorder->destination, options->output)
			   : destination_open(&recorder->destination, options->output));
	TRY(signals_take_over(&recorder->signals));
	TRY(pipeline_new(&recorder->catalog, true, &recorder->pipeline));
	recorder->pipeline->machine.modules.search.warn = options->warn;
	backlog_init(&recorder->backlog, recorder->pipeline, &recorder->store.roots);
	recorder->backlog.keeps_all_stacks = options->overwrite;
	recorder->signals.takes_snapshots = options->overwrite || options->snapshots;
	if (options->kcore)
		TRY(kcore_copy(recorder->destination.temporary,
			       &recorder->pipeline->namer.kallsyms));
	TRY(open_source(recorder));
	TRY(open_store(recorder));
	waits_keep_ledger(recorder->source.waits, recorder->pipeline);
	TRY(worker_start(&recorder->worker, &recorder->backlog, &recorder->store,
			 chooses_wakeups(options) || recorder->signals.takes_snapshots));
	recorder->signals.takes_snapshots |= options->switch_on_signal;
	ask_for_prompt_wakeups();

	if (!targets_command(&options->targets) && starts_enabled(options))
		source_switch(&recorder->source, true);
	waits_set_sampling(recorder->source.waits, starts_enabled(options));
	recorder->started_at = recorder->drained_at = recorder->exec_seen_at =
		clock_now(CLOCK_MONOTONIC);
	if (options->targets.command)
		TRY(command_release(&recorder->command));
	if (recorder->source.tracer)
		tracer_start(recorder->source.tracer);
	return NULL;
}

void recorder_close(struct recorder *recorder)
{
	command_abandon(&recorder->command);
	sonde_error_free(worker_finish(&recorder->worker));
	source_close(&recorder->source, NULL);
	cpu_watch_free(&recorder->cpu_watch);
	rotation_free(&recorder->rotation);
	store_close(&recorder->store);
	pipeline_free(recorder->pipeline);
	backlog_free(&recorder->backlog);
	catalog_free(&recorder->catalog);
	control_close(&recorder->control);
	destination_close(&recorder->destination);
	close_descriptor(&recorder->signals.fd);
}
