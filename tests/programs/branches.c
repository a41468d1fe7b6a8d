/* Functions and variables for hand-built recordings to point at. It is never run. */
long table[512] = { 1 }, counter = 1;

__attribute__((noinline)) long look_up(long key)
{
	return key & 1 ? table[key % 512] : counter++;
}

__attribute__((noinline)) long search(long count)
{
	long sum = 0;

	while (count--)
		sum += look_up(sum);
	return sum;
}

int main(int argc, char **argv)
{
	(void)argv;
	return search(argc) > 1;
}
