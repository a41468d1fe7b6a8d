#include "kernel/diagnose.h"

#include <linux/capability.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "kernel/missing.h"
#include "kernel/probe.h"
#include "kernel/syscalls.h"

void put_on_one_line(struct buffer *out, const char *message)
{
	const char *cure = strstr(message, CURE);

	if (cure)
		put_format(out, "%.*s (%s)", (int)(cure - message), message, cure + strlen(CURE));
	else
		put_text(out, message);
}

/* The kernel first rejects unknown flags, with EINVAL, so any other error is a filter's. */
static bool blocked_by_seccomp(void)
{
	struct perf_event_attr attr = dummy_attr();

	return prctl(PR_GET_SECCOMP) > 0 && sys_event_open(&attr, 0, -1, -1, ~0UL) < 0 &&
	       errno != EINVAL;
}

/* Capabilities count only in the initial user namespace, whose map covers every uid. */
bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	char map[128];

	if (file_read_line(AT_FDCWD, "/proc/self/uid_map", map, sizeof map) &&
	    !strstr(map, "4294967295"))
		return false;
	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* The highest paranoid level that permits an event, and what higher ones deny. */
struct permission {
	int level;
	const char *subject;
};

static struct permission permission_for(const struct perf_event_attr *attr, pid_t tid)
{
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return (struct permission){ -1, "tracepoints" };
	if (tid == -1)
		return (struct permission){ 0, "profiling of whole CPUs" };
	if (!attr->exclude_kernel)
		return (struct permission){ 1, "profiling of the kernel" };
	if (attr->sample_type & PERF_SAMPLE_PHYS_ADDR)
		return (struct permission){ 1, "physical addresses" };
	if (attr->branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV))
		return (struct permission){ 1, "the kernel's branches" };
	return (struct permission){ 2, "all profiling" };
}

static struct sonde_error *paranoid(int code, long level, const char *subject, int needed)
{
	return error_new(code,
			 "kernel.perf_event_paranoid is %ld, which denies %s to ordinary users" CURE
			 "sudo sysctl kernel.perf_event_paranoid=%d, or run as root",
			 level, subject, needed);
}

static bool owns_process(pid_t tid)
{
	char path[32];
	struct stat status;

	snprintf(path, sizeof path, "/proc/%d/stat", tid);
	return stat(path, &status) == 0 && status.st_uid == getuid();
}

static struct sonde_error *denied(const struct perf_event_attr *attr, pid_t tid, int code)
{
	long level = perf_sysctl("paranoid", 2);
	bool is_admin = has_capability(CAP_SYS_ADMIN);
	bool privileged = is_admin || has_capability(CAP_PERFMON);
	struct permission needed = permission_for(attr, tid);
	struct perf_event_attr dummy = dummy_attr();
	bool allows_some = sys_event_opens(&dummy, 0, -1);

	/* Only Debian's and Ubuntu's kernels give the levels above 2 a meaning. */
	if (!is_admin && level > 2 && !allows_some)
		return paranoid(code, level, "all profiling", needed.level);
	if (!privileged) {
		if (tid > 0 && !owns_process(tid))
			return error_new(code,
					 "process %d belongs to another user, or is not "
					 "dumpable" CURE "run as root, with sudo",
					 tid);
		if (MIN(level, 2) > needed.level)
			return paranoid(code, level, needed.subject, needed.level);
		if (allows_some)
			return error_new(code, "it needs privileges" CURE "run as root, with sudo");
	}
	return error_new(code, "the kernel denies it; look for SELinux, AppArmor or lockdown "
			       "messages in dmesg");
}

static struct sonde_error *unknown_event(const struct perf_event_attr *attr, int code)
{
	struct perf_event_attr cycles = dummy_attr();

	if (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE &&
	    attr->type != PERF_TYPE_RAW)
		return error_new(code, "this kernel does not have that event");
	cycles.type = PERF_TYPE_HARDWARE;
	cycles.config = PERF_COUNT_HW_CPU_CYCLES;
	if (sys_event_opens(&cycles, 0, -1))
		return error_new(code, "this CPU's PMU does not count that event");
	return missing_core_pmu(code);
}

static struct sonde_error *out_of_descriptors(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return error_new(EMFILE,
			 "the limit of %llu open file descriptors is too low: each event needs one "
			 "for every thread on every CPU" CURE
			 "sudo prlimit --pid $$ --nofile=%llu, then try again in the same shell",
			 (unsigned long long)limit.rlim_cur,
			 (unsigned long long)MAX(limit.rlim_cur * 2, 524288));
}

static bool can_only_count(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	struct perf_event_attr counting = { .size = PERF_ATTR_SIZE_VER7,
					    .type = attr->type,
					    .config = attr->config,
					    .config1 = attr->config1,
					    .config2 = attr->config2,
					    .disabled = 1 };

	return attr->type >= PERF_TYPE_MAX && sys_event_opens(&counting, tid, cpu);
}

static struct sonde_error *unsupported(const struct perf_event_attr *attr, pid_t tid, int cpu,
				       int code)
{
	long max_rate = perf_sysctl("max_sample_rate", 0);

	if (attr->freq && max_rate && attr->sample_freq > (uint64_t)max_rate)
		return error_new(code,
				 "kernel.perf_event_max_sample_rate is only %ld" CURE
				 "sudo sysctl kernel.perf_event_max_sample_rate=%llu",
				 max_rate, attr->sample_freq);
	if (attr->precise_ip)
		return error_new(code, "the PMU cannot sample it that precisely" CURE
				       "use :P, for the best that it can do");
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return error_new(code, "the CPU cannot watch that: the address must be aligned to "
				       "the length, and x86 cannot watch reads alone (use :rw)");
	if (attr->inherit && attr->sample_type & PERF_SAMPLE_READ)
		return error_new(code, "before Linux 6.12, :S cannot follow child tasks" CURE
				       "add --no-inherit");
	if (code == EOPNOTSUPP || can_only_count(attr, tid, cpu))
		return error_new(code, "its PMU can count it, but not sample it" CURE
				       "sample another event, such as -e cpu-clock");
	return error_new(code,
			 "the kernel rejects its settings, or its group does not fit the PMU");
}

struct sonde_error *diagnose_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int code)
{
	if (blocked_by_seccomp())
		return error_new(
			code, "a seccomp filter blocks perf_event_open, as most containers do" CURE
			      "start the container with --cap-add PERFMON or --security-opt "
			      "seccomp=unconfined");
	switch (code) {
	case EACCES:
	case EPERM:
		return denied(attr, tid, code);
	case ENOENT:
		return missing_for(attr, tid, code) ?: unknown_event(attr, code);
	case ENODATA:
		return error_new(code, "on this CPU it needs mem-loads-aux before it in its group");
	case EINVAL:
	case EOPNOTSUPP:
		return missing_for(attr, tid, code) ?: unsupported(attr, tid, cpu, code);
	case E2BIG:
		if (attr->size > PERF_ATTR_SIZE_VER7)
			return error_new(code, "this kernel is too old for config3 or config4");
		return error_new(code, "its attr or its group is too large for this kernel");
	case EMFILE:
		return out_of_descriptors();
	case ESRCH:
		return error_new(code, "there is no thread %d", tid);
	case ENODEV:
		return error_new(code, "CPU %d is offline, or lacks the feature", cpu);
	case ENOSPC:
		return error_new(code, "all of the CPU's breakpoint registers are in use");
	case EBUSY:
		return error_new(code, "another program holds its PMU exclusively");
	case ENOSYS:
		return error_new(code, "this kernel was built without CONFIG_PERF_EVENTS, or is an "
				       "emulation that lacks it");
	default:
		return error_new(code, "%s", strerror(code));
	}
}

struct sonde_error *diagnose_ptrace(int code)
{
	long scope = file_read_number(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 0);

	/* The kernel looks for the process before all else, so any other answer is a filter's. */
	if (prctl(PR_GET_SECCOMP) > 0 && ptrace(PTRACE_SEIZE, 0, NULL, NULL) && errno != ESRCH)
		return error_new(code, "a seccomp filter blocks ptrace" CURE
				       "start the container with --cap-add SYS_PTRACE");
	if (scope >= 2)
		return error_new(code, "kernel.yama.ptrace_scope is %ld, which denies it" CURE "%s",
				 scope,
				 scope == 2 ? "sudo sysctl kernel.yama.ptrace_scope=1"
					    : "set it to 1 in /etc/sysctl.d, and reboot");
	if (code == EPERM)
		return error_new(code, "the kernel denies it" CURE
				       "run sonde outside any debugger or strace -f, and look for "
				       "SELinux or AppArmor messages in dmesg");
	return error_new(code, "this kernel, or emulation, lacks PTRACE_SEIZE: %s", strerror(code));
}

struct sonde_error *diagnose_filter(const struct perf_event_attr *attr, const char *filter,
				    bool is_on_task, int code)
{
	if (code == ENOMEM)
		return error_no_memory();
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return error_new(
			code,
			"the kernel rejects the filter '%s'" CURE
			"check its syntax, and its fields against the event's format in tracefs",
			filter);
	if (code == EOPNOTSUPP && !is_on_task && strchr(filter, '@'))
		return error_new(code,
				 "a filter on a file needs a command, -p or -t, not whole CPUs");
	if (code == EINVAL && attr->exclude_kernel)
		return error_new(code,
				 "the kernel rejects the filter '%s'" CURE
				 "only user mode is traced, so give each address its file, with @",
				 filter);
	return error_new(code, "the kernel rejects the filter '%s': %s", filter, strerror(code));
}

struct sonde_error *diagnose_map(size_t ring_size, size_t count, int code)
{
	size_t needed_kib = (ring_size + (size_t)getpagesize()) / KiB(1);
	struct rlimit limit = { 0 };

	if (code != EPERM)
		return error_new(code, "cannot map %zu rings of %zu KiB: %s", count,
				 ring_size / KiB(1), strerror(code));
	getrlimit(RLIMIT_MEMLOCK, &limit);
	return error_new(ENOMEM,
			 "%zu rings of %zu KiB need more locked memory than this user has left: "
			 "kernel.perf_event_mlock_kb gives %ld KiB a CPU to all of its profilers "
			 "together, and ulimit -l adds %llu KiB" CURE
			 "sudo sysctl kernel.perf_event_mlock_kb=%zu, or raise ulimit -l",
			 count, ring_size / KiB(1), perf_sysctl("mlock_kb", 0),
			 (unsigned long long)limit.rlim_cur / KiB(1),
			 needed_kib + (size_t)perf_sysctl("mlock_kb", 0));
}
