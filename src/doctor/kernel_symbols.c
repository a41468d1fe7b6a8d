/* The kernel hides its addresses by listing them as zero. One function is enough to tell. */
#include <stdio.h>

#include "base/file.h"
#include "doctor/check.h"
#include "kernel/probe.h"

static bool shows_addresses(FILE *kallsyms)
{
	for (char line[1024], *rest; fgets(line, sizeof line, kallsyms);) {
		uint64_t address = strtoull(line, &rest, 16);

		if (starts_with(rest, " T "))
			return address;
	}
	return false;
}

static struct sonde_error *explain_hiding(void)
{
	long restriction = file_read_number(AT_FDCWD, "/proc/sys/kernel/kptr_restrict", 0);
	long paranoid = perf_sysctl("paranoid", 2);

	if (restriction <= 0 && paranoid <= 1)
		return error_new(EACCES, "/proc/kallsyms is masked, as some containers do" CURE
					 "run outside the container");
	return error_new(EACCES,
			 "kernel.kptr_restrict is %ld and kernel.perf_event_paranoid is %ld, which "
			 "hides the kernel's addresses" CURE "sudo sysctl%s%s",
			 restriction, paranoid, restriction > 0 ? " kernel.kptr_restrict=0" : "",
			 paranoid > 1 ? " kernel.perf_event_paranoid=1" : "");
}

struct sonde_error *check_kernel_symbols(struct finding *finding)
{
	FILE *kallsyms = fopen("/proc/kallsyms", "re");

	if (!kallsyms)
		return error_new(errno,
				 "cannot read /proc/kallsyms: %s" CURE
				 "mount /proc, on a kernel built with CONFIG_KALLSYMS",
				 strerror(errno));

	bool shown = shows_addresses(kallsyms);

	fclose(kallsyms);
	if (!shown)
		return explain_hiding();
	return conclude(finding, CHECK_OK, "/proc/kallsyms names the kernel's functions");
}
