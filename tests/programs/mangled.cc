// Writes to the probe under functions whose names need demangling.
#include "probe.h"

namespace shapes
{
template <typename T> struct Box {
	NOINLINE void operator()(T value) const
	{
		TAKE_SAMPLE();
		KEEP(value);
	}
};

struct Shelf {
	NOINLINE explicit Shelf(const char *label)
	{
		Box<int>()(1);
		KEEP(label);
	}
};

NOINLINE void fill(long count)
{
	Shelf shelf("label");
	KEEP(count);
}
} // namespace shapes

int main()
{
	map_probe();
	shapes::fill(1);
}
