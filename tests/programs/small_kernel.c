/* Stands in for a vmlinux or a module, of which only the symbols and the DWARF are used. */
__asm__(".text\n.globl _text, _stext\n_text: .skip 64\n_stext: .skip 64");

volatile int state;

static inline __attribute__((always_inline)) void step(void)
{
	state = 1;
}

void first_call(void)
{
	step();
}

void second_call(void)
{
	state = 2;
}

__attribute__((section(".init.text"))) void setting_up(void)
{
	state = 3;
}

__attribute__((section(".text.unlikely"), aligned(64))) void rare_call(void)
{
	state = 4;
}
