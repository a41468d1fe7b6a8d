/* Functions and variables for simulated samples to lie in. The variables have a place in the file.
 */
#define SUBJECT(name, size)                             \
	long name##_data[size] = { 1 };                 \
	long name(long steps);                          \
	__attribute__((noinline)) long name(long steps) \
	{                                               \
		long at = 0;                            \
		while (steps--)                         \
			at = name##_data[at % (size)];  \
		return at;                              \
	}

SUBJECT(lookup, 8192)
SUBJECT(scan, 2048)
SUBJECT(update, 64)
SUBJECT(count, 8)

int main(int argc, char **argv)
{
	(void)argv;
	return (int)(lookup(argc) + scan(argc) + update(argc) + count(argc));
}
