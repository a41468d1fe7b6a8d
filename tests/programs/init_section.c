/* Adds a call to _init and to _fini, as OpenSSL does for its test of the CPU. */
#include "probe.h"

FUNCTION void from_section(void)
{
	touch_stack();
}

__asm__(".pushsection .init; call from_section; .popsection;"
	".pushsection .fini; call from_section; .popsection");

int main(void)
{
	return 0;
}
