#include "kernel/missing.h"

#include "kernel/cpuid.h"
#include "kernel/diagnose.h"
#include "kernel/names.h"
#include "kernel/syscalls.h"

static const struct {
	enum cpu_vendor vendor;
	const char *name, *maker;
	const char *absence; /* on that maker's CPU, where no hypervisor is known to be at fault */
} units[] = {
	[UNIT_PEBS] = { VENDOR_INTEL, "PEBS", "Intel",
			"the kernel offers no PEBS for it on this CPU" CURE
			"see what dmesg says after 'Performance Events'; a CPU that is newer than "
			"the kernel, or has old microcode, gets none" },
	[UNIT_IBS] = { VENDOR_AMD, "IBS", "AMD",
		       "the kernel has no IBS driver running" CURE
		       "enable IBS in the firmware's settings if /proc/cpuinfo lacks the flag ibs; "
		       "otherwise see what dmesg says of IBS" },
	[UNIT_SPE] = { VENDOR_ARM, "SPE", "Arm",
		       "the kernel has no SPE driver running" CURE
		       "sudo modprobe arm_spe_pmu; it also needs a CPU with SPE, firmware that "
		       "describes it, no hypervisor, and on some CPUs kpti=off" },
	[UNIT_ETM] = { VENDOR_ARM, "CoreSight", "Arm",
		       "the kernel has no CoreSight driver running" CURE
		       "sudo modprobe -a coresight coresight-etm4x; the kernel needs "
		       "CONFIG_CORESIGHT" },
};

struct sonde_error *missing_core_pmu(int code)
{
	return error_new(code,
			 "this machine has no hardware PMU, as is usual in a virtual machine" CURE
			 "sample the clock with -e cpu-clock, or give the machine a virtual PMU");
}

struct sonde_error *missing_unit(enum precise_unit unit, int code)
{
	struct cpu_identity cpu = cpu_identify();

	for (enum precise_unit own = UNIT_PEBS; !unit && own < ARRAY_SIZE(units); own++)
		if (units[own].vendor == cpu.vendor)
			unit = own;
	if (!unit)
		return error_new(code, "this CPU has none of PEBS, IBS and SPE");
	if (units[unit].vendor != cpu.vendor)
		return error_new(code, "%s is a part of %s's CPUs, and this is not one",
				 units[unit].name, units[unit].maker);
	if (cpu.is_guest)
		return error_new(code,
				 "this is a virtual machine, whose hypervisor does not pass %s "
				 "on" CURE "record on the host, or on a bare-metal instance",
				 units[unit].name);
	return error_new(code, "%s", units[unit].absence);
}

static struct sonde_error *missing_branches(const struct pmu *pmu,
					    const struct perf_event_attr *attr, int code)
{
	if (!pmu->is_core)
		return error_new(code, "only the CPU's own events, such as cycles, have branch "
				       "stacks");
	if (pmu_cap(pmu, "branches") <= 0)
		return error_new(code, "the PMU has no branch records (LBR, BRS or BRBE): %s",
				 cpu_identify().is_guest
					 ? "this virtual machine's hypervisor does not pass them on"
					 : "the CPU lacks them, or the kernel's driver does");
	if (code != EOPNOTSUPP || attr->precise_ip)
		return NULL;
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		return error_new(code, "only Intel's LBR, from Haswell on, keeps a call stack" CURE
				       "use --call-graph dwarf or fp");
	return error_new(code, "the PMU cannot record those kinds of branch" CURE "use -b alone");
}

static struct sonde_error *missing_precision(const struct pmus *pmus, const struct pmu *pmu,
					     const struct perf_event_attr *attr, int code)
{
	long most = pmu_cap(pmu, "max_precise");

	if (most > 0 && attr->precise_ip > most)
		return error_new(code,
				 "this CPU's PEBS goes up to :%.*s" CURE
				 "use :P, for the best that it can do",
				 (int)most, "ppp");
	if (most)
		return NULL;
	if (!names_find(&pmus->names, "ibs_op"))
		return missing_unit(UNIT_NONE, code);
	if (ibs_takes_over(attr) && attr->precise_ip < 3)
		return NULL;
	return error_new(code, "AMD samples precisely through IBS, which takes only cycles, r76 "
			       "and rc1, with :p or :pp" CURE "use -e cycles:P or -e ibs_op//");
}

/* Before Linux 6.2, no IBS event can be opened on a task. */
static struct sonde_error *missing_ibs_for_tasks(const struct pmus *pmus, int code)
{
	CLEANUP(pmu_close) struct pmu pmu;

	TRY(pmu_open(pmus, "ibs_op", &pmu));

	struct perf_event_attr plain = { pmu.type, PERF_ATTR_SIZE_VER7, .sample_period = 0x10000,
					 .disabled = 1 };

	if (sys_event_opens(&plain, 0, -1) || errno != EINVAL)
		return NULL;
	return error_new(code,
			 "before Linux 6.2, IBS samples only whole CPUs" CURE "add -a, as root");
}

struct sonde_error *missing_precise_unit(const struct event *event)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	CLEANUP(pmu_close) struct pmu pmu = { .directory = -1 };
	struct perf_event_attr least = event->attr;

	least.precise_ip = 1;
	TRY(pmu_open_for(&pmus, &least, &pmu));
	if (pmu.is_core && cpu_identify().vendor == VENDOR_ARM)
		return error_new(ENOTSUP, "Arm's counters take samples by interrupt" CURE
					  "use -e arm_spe//, where the CPU has SPE");
	if (pmu.is_core)
		TRY(missing_precision(&pmus, &pmu, &least, ENOTSUP));
	if (event->unit == UNIT_IBS)
		TRY(missing_ibs_for_tasks(&pmus, ENOTSUP));
	return error_new(ENOTSUP, "the kernel refuses every level of precision for it");
}

struct sonde_error *missing_for(const struct perf_event_attr *attr, pid_t tid, int code)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	CLEANUP(pmu_close) struct pmu pmu = { .directory = -1 };

	TRY(pmu_open_for(&pmus, attr, &pmu));
	if (!pmu.name)
		return NULL;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		TRY(missing_branches(&pmu, attr, code));
	if (attr->precise_ip && pmu.is_core)
		TRY(missing_precision(&pmus, &pmu, attr, code));

	enum precise_unit unit = unit_of(&pmus, &pmu, attr);

	if (unit == UNIT_SPE && code == EOPNOTSUPP)
		return error_new(code, "this CPU's SPE lacks one of the filters, or a bit of "
				       "event_filter, that it asks for");
	return unit == UNIT_IBS && tid != -1 ? missing_ibs_for_tasks(&pmus, code) : NULL;
}
