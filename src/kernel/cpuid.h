/* Which CPU this is. PERF_CPUID in the environment stands in for it, in perf's notation. */
#pragma once

#include "base/base.h"

enum cpu_vendor {
	VENDOR_OTHER,
	VENDOR_INTEL,
	VENDOR_AMD,
	VENDOR_ARM,
};

struct cpu_identity {
	enum cpu_vendor vendor;
	char id[64];	 /* as in a recording: "AuthenticAMD,25,17,1", or Arm's MIDR; or empty */
	char model[128]; /* its name, or empty */
	bool is_guest;	 /* known to be a virtual machine's */
};

struct cpu_identity cpu_identify(void);
