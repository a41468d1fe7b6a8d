/* Threads that run errands, first come first served, before their results are needed. */
#pragma once

#include "base/parallel.h"

/* All zeroes, but for `run`, is one that has not been asked for. */
struct errand {
	struct sonde_error *(*run)(struct errand *errand);
	struct errand *next;
	enum {
		ERRAND_IDLE,
		ERRAND_ASKED,
		ERRAND_RUNNING
	} state;
	struct sonde_error *error;
};

/* It must stay where it is. */
struct ahead {
	struct team team;
	pthread_mutex_t lock;
	pthread_cond_t has_work, has_result;
	struct errand *first, **end;
	bool is_stopping;
};

/* With no helpers, each errand is done when it is waited for. */
void ahead_start(struct ahead *ahead, size_t helpers);

/* No errand runs once this has returned. Their errors are the caller's to free. */
void ahead_stop(struct ahead *ahead);

/* An errand must be waited for before it is asked for again. */
void ahead_ask(struct ahead *ahead, struct errand *errand);
MUST_CHECK struct sonde_error *ahead_wait(struct ahead *ahead, struct errand *errand);
