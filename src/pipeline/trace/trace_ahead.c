#include "pipeline/trace/trace_ahead.h"

/* Both are called with the lock held. */
static void run_errand(struct ahead *ahead, struct errand **link)
{
	struct errand *errand = *link;

	*link = errand->next;
	if (!*link)
		ahead->end = link;
	errand->state = ERRAND_RUNNING;
	pthread_mutex_unlock(&ahead->lock);
	errand->error = errand->run(errand);
	pthread_mutex_lock(&ahead->lock);
	errand->state = ERRAND_IDLE;
	pthread_cond_signal(&ahead->has_result);
}

static struct errand **link_to(struct ahead *ahead, const struct errand *errand)
{
	struct errand **link = &ahead->first;

	while (*link != errand)
		link = &(*link)->next;
	return link;
}

static struct sonde_error *help(void *context, size_t index, size_t thread)
{
	struct ahead *ahead = context;

	(void)index, (void)thread;
	pthread_mutex_lock(&ahead->lock);
	while (!ahead->is_stopping) {
		if (ahead->first)
			run_errand(ahead, &ahead->first);
		else
			pthread_cond_wait(&ahead->has_work, &ahead->lock);
	}
	pthread_mutex_unlock(&ahead->lock);
	return NULL;
}

void ahead_start(struct ahead *ahead, size_t helpers)
{
	*ahead = (struct ahead){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_work = PTHREAD_COND_INITIALIZER,
		.has_result = PTHREAD_COND_INITIALIZER,
		.end = &ahead->first,
	};
	team_start(&ahead->team, helpers, helpers + 1, help, ahead);
}

void ahead_stop(struct ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	ahead->is_stopping = true;
	pthread_cond_broadcast(&ahead->has_work);
	pthread_mutex_unlock(&ahead->lock);
	sonde_error_free(team_finish(&ahead->team));
}

void ahead_ask(struct ahead *ahead, struct errand *errand)
{
	pthread_mutex_lock(&ahead->lock);
	errand->state = ERRAND_ASKED;
	errand->next = NULL;
	*ahead->end = errand;
	ahead->end = &errand->next;
	pthread_cond_signal(&ahead->has_work);
	pthread_mutex_unlock(&ahead->lock);
}

struct sonde_error *ahead_wait(struct ahead *ahead, struct errand *errand)
{
	pthread_mutex_lock(&ahead->lock);
	if (errand->state == ERRAND_ASKED)
		run_errand(ahead, link_to(ahead, errand));
	while (errand->state != ERRAND_IDLE)
		pthread_cond_wait(&ahead->has_result, &ahead->lock);
	pthread_mutex_unlock(&ahead->lock);
	return TAKE(errand->error);
}
