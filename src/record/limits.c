#include "record/limits.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/base.h"

static void raise_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0)
		setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

void raise_limits(void)
{
	raise_limit(RLIMIT_NOFILE);
	raise_limit(RLIMIT_MEMLOCK);
}

void ask_for_priority(int niceness)
{
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, niceness);
}

/* From Linux 6.12, the runtime of an ordinary thread is its time slice, and short ones go first. */
void ask_for_prompt_wakeups(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr;

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) || attr.policy != SCHED_OTHER)
		return;
	attr.runtime = NS_PER_MS / 10;
	syscall(SYS_sched_setattr, 0, &attr, 0);
	/* A short slice helps only while the thread has had no more than its share. */
	ask_for_priority(PRIO_MIN);
}
