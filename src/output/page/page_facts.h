/* What a page says about its recordings. */
#pragma once

#include "analysis/trie.h"
#include "output/page/page_packer.h"
#include "pipeline/replay/replay.h"

/* Writes "title". */
void pack_title(struct packer *packer, const struct replay *replay);

/* These write the elements of "facts", "trust", "events" and "threads". */
void pack_facts(struct packer *packer, const struct replay *replay);
void pack_trust(struct packer *packer, const struct replay *replay);
void pack_event(struct packer *packer, const struct catalog_event *event, struct weight weight,
		bool counts_samples);
void pack_thread(struct packer *packer, pid_t pid, pid_t tid, const char *name,
		 const char *process);
