#include "kernel/cpuid.h"

#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "kernel/pmu.h"

/* Appends what follows "LABEL : " on that line of /proc/cpuinfo, after a comma if need be. */
static void append_value(const char *cpuinfo, const char *label, char *text, size_t size)
{
	const char *line = strstr(cpuinfo, label);
	const char *value = line ? strstr(line, ": ") : NULL;
	size_t used = strlen(text);

	if (value)
		snprintf(text + used, size - used, "%s%.*s", used ? "," : "",
			 (int)strcspn(value + 2, "\n"), value + 2);
}

static void read_cpuinfo(struct cpu_identity *cpu)
{
	static const char *const parts[] = { "\nvendor_id\t", "\ncpu family\t", "\nmodel\t",
					     "\nstepping\t" };
	char first_cpu[KiB(2)];

	if (!file_read_line(AT_FDCWD, "/proc/cpuinfo", first_cpu, sizeof first_cpu))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(parts) && strstr(first_cpu, parts[0]); i++)
		append_value(first_cpu, parts[i], cpu->id, sizeof cpu->id);
	append_value(first_cpu, "\nmodel name\t", cpu->model, sizeof cpu->model);
	cpu->is_guest = strstr(first_cpu, " hypervisor");
}

/* An x86 CPU is VENDOR-FAMILY-MODEL-STEPPING, with the last two in hexadecimal. */
static struct cpu_identity described_by(const char *text)
{
	struct cpu_identity cpu = { 0 };
	int length = (int)strcspn(text, "-");
	unsigned long numbers[3] = { 0 };
	char *rest = (char *)text + length;

	for (size_t i = 0; i < ARRAY_SIZE(numbers) && *rest == '-'; i++)
		numbers[i] = strtoul(rest + 1, &rest, i ? 16 : 10);
	if (text[length])
		snprintf(cpu.id, sizeof cpu.id, "%.*s,%lu,%lu,%lu", length, text, numbers[0],
			 numbers[1], numbers[2]);
	else
		snprintf(cpu.id, sizeof cpu.id, "%s", text);
	return cpu;
}

static bool read_midr(char *id, size_t size)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s/devices/system/cpu/cpu0/regs/identification/midr_el1",
		 sysfs_root());
	return file_read_line(AT_FDCWD, path, id, size);
}

struct cpu_identity cpu_identify(void)
{
	const char *described = secure_getenv("PERF_CPUID");
	struct cpu_identity cpu = { 0 };

	if (described && *described)
		cpu = described_by(described);
	else if (!read_midr(cpu.id, sizeof cpu.id))
		read_cpuinfo(&cpu);
	if (starts_with(cpu.id, "GenuineIntel"))
		cpu.vendor = VENDOR_INTEL;
	else if (starts_with(cpu.id, "AuthenticAMD") || starts_with(cpu.id, "HygonGenuine"))
		cpu.vendor = VENDOR_AMD;
	else if (starts_with(cpu.id, "0x"))
		cpu.vendor = VENDOR_ARM;
	return cpu;
}
