/* Never run: it lends names, lines and an inlined function to recordings that are made by hand. */
#define CODE() __asm__ volatile(".rept 64; nop; .endr")

static inline __attribute__((always_inline)) void mix(void)
{
	CODE(); /* </script><img src=mix> */
}

void hash(void)
{
	mix();
}

void parse(void)
{
	CODE();
}

void walk(void)
{
	CODE();
}

int main(void)
{
	CODE();
}
