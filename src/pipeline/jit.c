#include "pipeline/jit.h"

struct sonde_error *jit_follow(struct jit *jit, const struct item *item)
{
	(void)jit, (void)item;
	return NULL;
}

struct sonde_error *jit_locate(struct jit *jit, const struct item *item, struct frame *frame)
{
	(void)jit, (void)item, (void)frame;
	return NULL;
}

void jit_free(struct jit *jit)
{
	(void)jit;
}
