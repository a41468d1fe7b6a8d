/* Whole images of the code that ran, mapped for the threads that follow a trace through them. */
#pragma once

#include "process/namer.h"

struct code_image {
	bool is_loaded;
	bool is_refused; /* its file is there, but may not be read as code */
	void *bytes;
	size_t size;
	VEC(struct image_part {
		uint64_t place; /* its offset in the module */
		uint64_t offset;
		uint64_t size;
	})
	parts;
};

/* All zeroes, but for the first three. */
struct code_images {
	struct namer *namer;
	pthread_mutex_t *lock;	    /* of all who open modules */
	const char *recording;	    /* the path of a folder that may have a kcore_dir */
	struct code_image *modules; /* by number; no more may be added to the machine */
	size_t count;
	struct code_image kcore;
};

/* Code that lies unbroken in a process. */
struct code_window {
	uint64_t start, size;
	const uint8_t *bytes;
};

MUST_CHECK struct sonde_error *code_images_init(struct code_images *images);
void code_images_free(struct code_images *images);

/*
 * As much of the map around an address as there is code for. If there is none, the window is empty
 * and `why_missing` is set. Many threads may call it at once.
 */
MUST_CHECK struct sonde_error *code_images_find(struct code_images *images, const struct map *map,
						uint64_t address, struct code_window *window,
						const char **why_missing);
