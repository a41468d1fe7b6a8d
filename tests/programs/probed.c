/* Calls hit() a known number of times: in its main thread, in other threads and in children. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("")

enum {
	CALLS = 10,
	THREADS = 3,
	CHILDREN = 4,
};

void hit(void);

/* The second instruction starts four bytes in, on any architecture. */
#ifdef __x86_64__
#define FOUR_BYTES "nop; nop; nop; nop"
#else
#define FOUR_BYTES "nop"
#endif
__asm__(".pushsection .text; .balign 16; .globl hit, hit_alias\n"
	".type hit, %function; .type hit_alias, %function\n"
	"hit: hit_alias: .cfi_startproc; " FOUR_BYTES "; nop; ret; .cfi_endproc\n"
	".size hit, . - hit; .size hit_alias, . - hit; .popsection");

FUNCTION static void repeat(void)
{
	for (int i = 0; i < CALLS; i++) {
		hit();
		getppid();
	}
}

FUNCTION static void *in_thread(void *unused)
{
	repeat();
	NO_TAIL_CALL();
	return unused;
}

FUNCTION static void in_child(void)
{
	repeat();
	_exit(0);
}

int main(void)
{
	pthread_t thread;
	int status;

	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL))
			return 1;
	for (int i = 0; i < CHILDREN; i++) {
		pid_t child = fork();

		if (child == 0)
			in_child();
		if (child < 0 || waitpid(child, &status, 0) < 0 || status)
			return 1;
	}
	repeat();
	return 0;
}
