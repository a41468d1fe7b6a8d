// A page fault under inlined members, within a lambda, whose DWARF lies inside its function's.
static volatile char untouched[1 << 20];
volatile int sink;

extern "C" __attribute__((noinline)) void landmark()
{
	untouched[1 << 18] = 1;
}

namespace shapes
{
template <typename T> struct box {
	__attribute__((always_inline)) void open(T)
	{
		landmark(); /* open */
	}
};
} // namespace shapes

int main()
{
	auto lambda = [](int n) __attribute__((noinline))
	{
		shapes::box<int>().open(n); /* lambda */
		sink = n;
	};

	lambda(sink);
	return sink;
}
