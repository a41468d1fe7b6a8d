// Functions that share a name.
namespace shapes
{
__attribute__((noinline)) int area(int side)
{
	return side * side;
}

__attribute__((noinline)) int area(int width, int height)
{
	return width * height;
}

template <typename T> __attribute__((noinline)) T twice(T value)
{
	return value + value;
}
} // namespace shapes

int main(int argc, char **)
{
	return shapes::area(argc) + shapes::area(argc, argc) + shapes::twice(argc);
}
