#include "output/branch_text.h"

#include "abi/sample.h"
#include "output/text.h"

const char *branch_type_name(const struct perf_branch_entry *branch)
{
	static const char *const types[16] = {
		NULL,	  "COND",      "UNCOND",   "IND",  "CALL", "IND_CALL", "RET",	"SYSCALL",
		"SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ",  "SERROR",   "NO_TX",
	};
	static const char *const new_types[16] = {
		"FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1",
		"ARCH_2",     "ARCH_3",	    "ARCH_4",	  "ARCH_5",
	};

	return branch->type == PERF_BR_EXTEND_ABI ? new_types[branch->new_type]
						  : types[branch->type];
}

const char *branch_speculation_name(const struct perf_branch_entry *branch)
{
	static const char *const names[] = { NULL, "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
					     "SPEC_CORRECT_PATH" };

	return names[branch->spec];
}

void put_branch_flags(struct buffer *out, const struct perf_branch_entry *branch)
{
	put_text(out, branch->predicted ? "/P" : branch->mispred ? "/M" : "/-");
	put_text(out, branch->reserved & BRANCH_NOT_TAKEN ? "N" : "");
	put_text(out, branch->in_tx ? "/X" : "/-");
	put_text(out, branch->abort ? "/A/" : "/-/");
	put_decimal(out, branch->cycles, 0, ' ');
	put_char(out, '/');
	put_text(out, branch_type_name(branch) ?: "");
	put_char(out, '/');
	put_text(out, branch_speculation_name(branch) ?: "-");
}
