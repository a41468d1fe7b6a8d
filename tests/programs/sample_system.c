/*
 * sample_system [CGROUP]: samples every task, or those in a cgroup, while one child hits a
 * breakpoint 100 times on each CPU inside the cgroup and another 7 times outside. For guests only.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sonde/sampler.h>

static volatile long watched;

struct census {
	pid_t inside, outside;
	int inside_hits, outside_hits;
	unsigned long cpus;
};

static void check(struct sonde_error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", sonde_error_message(error));
		exit(EXIT_FAILURE);
	}
}

static void join(const char *cgroup)
{
	FILE *members = chdir(cgroup) ? NULL : fopen("cgroup.procs", "w");

	if (!members || fputs("0\n", members) < 0 || fclose(members))
		_exit(EXIT_FAILURE);
}

static pid_t run_child(const char *cgroup, int hits)
{
	pid_t child = fork();

	if (child) {
		waitpid(child, NULL, 0);
		return child;
	}
	if (cgroup)
		join(cgroup);
	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
		cpu_set_t one = { 0 };

		CPU_SET(cpu, &one);
		sched_setaffinity(0, sizeof one, &one);
		for (int i = 0; i < hits; i++)
			watched = i;
	}
	_exit(0);
}

static bool count(void *context, const struct sonde_record *record)
{
	struct census *census = context;

	if (record->header->type == PERF_RECORD_SAMPLE) {
		census->inside_hits += record->sample.pid == census->inside;
		census->outside_hits += record->sample.pid == census->outside;
		census->cpus |= 1UL << record->sample.cpu;
	}
	return true;
}

int main(int argc, char **argv)
{
	const char *cgroup = argc > 1 ? argv[1] : NULL;
	struct sonde_target target = { sizeof target,
				       cgroup ? SONDE_TARGET_CGROUP : SONDE_TARGET_CPUS,
				       .cgroup = cgroup };
	struct sonde_sampler_options options = { sizeof options,
						 .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_CPU };
	struct sonde_sampler *sampler;
	struct sonde_events *events;
	struct census census = { 0 };
	char event[64];

	snprintf(event, sizeof event, "mem:%p/%zu:w:u", (void *)&watched, sizeof watched);
	check(sonde_events_new(&events));
	check(sonde_events_add(events, event));
	check(sonde_sampler_new(events, &options, &sampler));
	sonde_events_free(events);
	check(sonde_sampler_attach(sampler, &target));
	sonde_sampler_enable(sampler);
	census.inside = run_child(cgroup, 100);
	census.outside = run_child(NULL, 7);
	sonde_sampler_close(sampler, count, &census, NULL);
	printf("inside=%d outside=%d cpus=%lu\n", census.inside_hits, census.outside_hits,
	       census.cpus);
	return 0;
}
