// Touches one new page of each kind of memory, and prints each address with what it belongs to.
#include <cstdio>
#include <sys/mman.h>

constexpr int SIZE = 1 << 20, MIDDLE = SIZE / 2;

namespace store
{
char zeroed[SIZE];
char filled[SIZE] = { 1 };
extern const char constant[SIZE] = { 1 };
} // namespace store

static void *map(int flags)
{
	return mmap(nullptr, SIZE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
}

__attribute__((noinline)) static void touch(const char *what, const void *start)
{
	const volatile char *place = static_cast<const char *>(start) + MIDDLE;

	printf("%s %p %d\n", what, const_cast<const char *>(place), *place);
}

int main()
{
	char local[SIZE];

	touch("zeroed", store::zeroed);
	touch("filled", store::filled);
	touch("constant", store::constant);
	touch("private", map(MAP_PRIVATE));
	touch("shared", map(MAP_SHARED));
	*static_cast<volatile char *>(local) = 0;
	touch("local", local);
}
