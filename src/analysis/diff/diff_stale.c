#include "analysis/diff/diff_stale.h"

#include "analysis/diff/diff_names.h"
#include "base/hash.h"

struct folding {
	struct table hashes; /* by the address of a function: the hash of its lasting name */
	struct table stale;  /* by such a hash: a module that has the function, and no binary */
	struct buffer name;
};

static void folding_free(struct folding *folding)
{
	table_free(&folding->hashes);
	table_free(&folding->stale);
	buffer_free(&folding->name);
}

static struct sonde_error *hash_name(struct folding *folding, const struct function *function,
				     uint64_t *hash)
{
	struct table_slot *slot = table_insert(&folding->hashes, (uintptr_t)function);

	TRY_ALLOC(slot);
	if (!slot->number) {
		folding->name.size = 0;
		put_lasting_name(&folding->name, function, NULL);

		const char *name = buffer_text(&folding->name);

		name = unscoped_name(function, name) ?: name;
		slot->number = hash_bytes(0, name, strlen(name));
	}
	*hash = slot->number;
	return buffer_check(&folding->name);
}

static struct sonde_error *note_stale(struct folding *folding, const struct site *site)
{
	uint64_t hash;

	if (!site->function || site->module->kind != MODULE_FILE || site->module->binary)
		return NULL;
	TRY(hash_name(folding, site->function, &hash));

	struct table_slot *slot = table_insert(&folding->stale, hash);

	TRY_ALLOC(slot);
	slot->pointer = site->module;
	return NULL;
}

/* An inlined function stays if it has a match: one that the missing binary did not inline. */
static struct sonde_error *fold_site(struct folding *folding, const struct described_side *side,
				     struct site *site, const struct module **missing)
{
	uint64_t hash;

	if (site->scope_count < 2 || site->module->kind != MODULE_FILE)
		return NULL;
	TRY(hash_name(folding, site->function, &hash));

	const struct module *stale = table_pointer(&folding->stale, hash);

	for (; stale && site->scope_count > 1; site->scopes++, site->scope_count--) {
		TRY(hash_name(folding, site->scopes[0].function, &hash));
		if (table_find(&folding->stale, hash))
			break;
		TRY(stretches_move_self(side->stretches, side->event, site->scopes[0].function,
					site->scopes[1].function));
		*missing = stale;
	}
	return NULL;
}

struct sonde_error *fold_unknown_inlines(const struct described_side sides[2],
					 const struct module **missing)
{
	CLEANUP(folding_free) struct folding folding = { 0 };

	for (const struct described_side *side = sides; side < sides + 2; side++)
		vec_each(site, &side->sites->all)
			TRY(note_stale(&folding, *site));
	for (const struct described_side *side = sides; folding.stale.count && side < sides + 2;
	     side++)
		vec_each(site, &side->sites->all)
			TRY(fold_site(&folding, side, *site, missing));
	return NULL;
}
