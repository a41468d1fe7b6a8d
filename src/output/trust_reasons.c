#include "output/trust_reasons.h"

/* clang-format off */
const struct reason cut_reasons[CUT_CAUSES] = {
	[CUT_UNRECORDED] = { "unrecorded", "for a reason that the file does not hold" },
	[CUT_TOO_DEEP] = { "too_deep", "are deeper than the kernel's copy of the stack",
		"as root, or with CAP_BPF and CAP_PERFMON, most events get 2 MiB" },
	[CUT_COPY_STOPPED] = { "copy_stopped", "cross a stack page that was not in memory yet",
		"as root, or with CAP_BPF and CAP_PERFMON, most events get past one" },
	[CUT_OTHER_STACK] = { "other_stack", "go on in another stack, as after sigaltstack",
		"only --call-graph fp gets into it" },
	[CUT_NO_CFI] = { "no_cfi", "stop in code with neither CFI nor frame pointers",
		"build it with -fasynchronous-unwind-tables", true },
	[CUT_BAD_CFI] = { "bad_cfi", "stop in code whose CFI leads nowhere",
		"hand-written assembly needs .cfi directives that match it", true },
	[CUT_NO_FILE] = { "no_file", "stop in a file that is gone, changed or unreadable",
		"keep it in place and readable while recording", true },
	[CUT_UNMAPPED] = { "unmapped", "are at an address that no known mapping holds",
		"if records were lost, raise -m" },
	[CUT_IN_EXEC] = { "in_exec", "are inside execve, between two programs",
		"no user stack exists there" },
	[CUT_OVERLOAD] = { "overload", "came faster than they could be unwound",
		"sample less often, or use --call-graph fp" },
	[CUT_32_BIT] = { "32_bit", "are of a 32-bit process", "use --call-graph fp" },
	[CUT_CHAIN_LIMIT] = { "chain_limit", "reach kernel.perf_event_max_stack",
		"raise it, or use --call-graph dwarf" },
	[CUT_CHAIN_BROKEN] = { "chain_broken", "stop in code without frame pointers",
		"use --call-graph dwarf", true },
	[CUT_BEYOND_LIMIT] = { "beyond_limit", "are deeper than 2 MiB or 7,500 frames",
		"their inner frames are kept" },
};

static const struct reason stripped = { "stripped", "has no symbols for them",
	"install its debug symbols, or build it unstripped" };
static const struct reason missing = { "no_file", "is gone, changed or unreadable",
	"put back the very file that ran" };
static const struct reason generated = { "jit", "is code made at run time",
	"have the runtime write a perf map, as with node --perf-basic-prof, python -X perf, "
	"java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit or DOTNET_PerfMapEnabled=1" };
static const struct reason hidden = { "kernel", "hides its symbols, or is not the running kernel",
	"record as root, or with sysctl kernel.kptr_restrict=0" };
static const struct reason internal = { "vdso", "names only its entry points" };
static const struct reason unmapped = { "unmapped", "stands for addresses in no known mapping",
	"if records were lost, raise -m" };
/* clang-format on */

const struct reason *unnamed_reason(const struct module *module)
{
	switch (module->kind) {
	case MODULE_FILE:
		return module->was_found ? &stripped : &missing;
	case MODULE_VDSO:
		return module->was_found ? &internal : &hidden;
	case MODULE_ANONYMOUS:
		return &generated;
	case MODULE_KERNEL:
		return &hidden;
	default:
		return &unmapped;
	}
}
