/*
 * swapped_plugin FIRST SECOND takes short naps in one library, and then loads another in its place,
 * which it never calls. With -DPLUGIN=NAME this is such a library.
 */
#include <dlfcn.h>
#include <unistd.h>

#ifdef PLUGIN
int PLUGIN(void)
{
	return usleep(700) + 1;
}
#else
int main(int argc, char **argv)
{
	void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
	int (*nap)(void) = library ? (int (*)(void))dlsym(library, "called") : NULL;

	if (!nap)
		return 1;
	for (int i = 0; i < 200; i++)
		nap();
	return dlclose(library) || !dlopen(argv[2], RTLD_NOW);
}
#endif
