/* Folded stacks: a line for each, as in "comm;main;work 12". */
#include "analysis/interner.h"
#include "analysis/trie.h"
#include "output/export/export_samples.h"
#include "output/stack_path.h"
#include "output/text.h"

/*
 * A word is a name, with the semicolon that follows it unless it ends its stack. So a walk of the
 * trie in the order of its words meets the lines in sorted order, and no line need be kept.
 */
struct folder {
	struct export_samples samples;
	struct interner words;
	struct table by_function; /* one more than the number of a word */
	struct trie lines;	  /* the keys are events on the first level, and words below */
	struct buffer text, out;

	/* Of the last sample. */
	uint32_t event_node, task_node;
	char comm[COMM_SIZE];
	stack_path callers;
};

static void folder_free(struct folder *folder)
{
	export_samples_free(&folder->samples);
	interner_free(&folder->words);
	table_free(&folder->by_function);
	trie_free(&folder->lines);
	buffer_free(&folder->text);
	buffer_free(&folder->out);
	vec_free(&folder->callers);
}

static void replace_all(struct buffer *text, char from, char to)
{
	for (size_t i = 0; i < text->size; i++)
		if (text->data[i] == from)
			text->data[i] = to;
}

/* Makes a word of the name in folder->text, and empties that. */
static struct sonde_error *add_word(struct folder *folder, bool is_last, uint32_t *word)
{
	struct buffer *text = &folder->text;

	put_text(text, text->size ? "" : "[unknown]");
	replace_all(text, ';', ':');

	/* Readers take a number that ends a name for the first count of a differential. */
	char *space = strrchr(buffer_text(text), ' ');

	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
	put_text(text, is_last ? "" : ";");
	TRY(buffer_check(text));
	TRY(intern(&folder->words, text->data, text->size, word));
	text->size = 0;
	return NULL;
}

/* Sets folder->task_node, which the sample's frames go under. */
static struct sonde_error *enter_task(struct folder *folder, const struct item *item)
{
	uint32_t node = 0, word;

	TRY(trie_descend(&folder->lines, (uint32_t)item->event->index, &node));
	if (node == folder->event_node && equal(item->comm, folder->comm))
		return NULL;
	folder->event_node = folder->task_node = node;
	memcpy(folder->comm, item->comm, sizeof folder->comm);
	folder->callers.count = 0;
	put_printable(&folder->text, item->comm);
	replace_all(&folder->text, ' ', '_');
	TRY(add_word(folder, false, &word));
	return trie_descend(&folder->lines, word, &folder->task_node);
}

static void put_function(struct buffer *out, struct labels *labels, const struct function *function)
{
	if (function->symbol || has_bounds(function) || function->module->kind != MODULE_FILE)
		put_label(out, label_of_function(labels, function));
	else
		put_format(out, "[%s]", label_of_text(labels, function->module->name));
}

static struct sonde_error *enter(struct folder *folder, const struct function *function,
				 bool is_last, uint32_t *line)
{
	struct table_slot *known =
		table_insert(&folder->by_function, (uint64_t)function->index << 1 | is_last);

	TRY_ALLOC(known);
	if (!known->number) {
		uint32_t word;

		put_function(&folder->text, &folder->samples.labels, function);
		TRY(add_word(folder, is_last, &word));
		known->number = word + 1;
	}
	return trie_descend(&folder->lines, (uint32_t)known->number - 1, line);
}

static struct sonde_error *enter_site(struct folder *folder, const struct site *site, bool is_leaf,
				      uint32_t *line)
{
	for (size_t i = site->scope_count; i--;)
		TRY(enter(folder, site->scopes[i].function, is_leaf && !i, line));
	return NULL;
}

/* As samples come, so that it overlaps with the unwinding of later ones. */
static struct sonde_error *fold(void *context, const struct item *item)
{
	struct folder *folder = context;
	size_t callers = has_stacks(&item->event->attr) ? stack_levels(item) - 1 : 0;

	TRY(enter_task(folder, item));

	uint32_t line = path_keep_shared(&folder->callers, item, callers, folder->task_node);

	while (folder->callers.count < callers) {
		const struct site *site = site_at_level(item, folder->callers.count);

		TRY(enter_site(folder, site, false, &line));
		TRY_ALLOC(vec_push(&folder->callers, (struct path_step){ site, line }));
	}
	TRY(enter_site(folder, item->leaf.site, true, &line));
	weight_add(&folder->lines.nodes.items[line].weight,
		   (struct weight){ item->sample.period, 1 });
	return NULL;
}

static int compare_words(const void *a, const void *b, void *words)
{
	return strcmp(interned_at(words, *(const uint32_t *)a),
		      interned_at(words, *(const uint32_t *)b));
}

struct links {
	uint32_t child, sibling; /* or 0 */
};

/* Chains the children of each node, in the order of their words. */
static struct sonde_error *link_in_order(struct folder *folder, struct links *links)
{
	size_t words = folder->words.all.count;
	AUTO_FREE uint32_t *sorted = calloc(words + 1, sizeof *sorted);
	AUTO_FREE uint32_t *last_use = calloc(words + 1, sizeof *last_use);
	const struct trie_node *nodes = folder->lines.nodes.items;

	TRY_ALLOC(sorted && last_use);
	for (uint32_t word = 0; word < words; word++)
		sorted[word] = word;
	qsort_r(sorted, words, sizeof *sorted, compare_words, &folder->words);

	/* At first, `sibling` chains the nodes that have the same word. */
	for (uint32_t node = 1; node < folder->lines.nodes.count; node++) {
		if (!nodes[node].parent) /* an event */
			continue;
		links[node].sibling = last_use[nodes[node].key];
		last_use[nodes[node].key] = node;
	}
	while (words--)
		for (uint32_t node = last_use[sorted[words]], next; node; node = next) {
			next = links[node].sibling;
			links[node].sibling = links[nodes[node].parent].child;
			links[nodes[node].parent].child = node;
		}
	return NULL;
}

static struct sonde_error *write_line(struct folder *folder, struct weight weight)
{
	struct export_samples *samples = &folder->samples;
	struct buffer *out = &folder->out;
	uint64_t amount = samples->weighing == WEIGH_SAMPLES
				  ? weight.samples
				  : export_period(samples, weight.period);

	if (!amount && samples->weighing == WEIGH_WALL)
		return NULL;
	put_bytes(out, folder->text.data, folder->text.size);
	put_char(out, ' ');
	put_decimal(out, amount, 0, ' ');
	put_char(out, '\n');
	return out->size < KiB(256) ? NULL : export_write(samples->job, out);
}

static struct sonde_error *write_lines(struct folder *folder, const struct links *links,
				       uint32_t root)
{
	const struct trie_node *nodes = folder->lines.nodes.items;
	const struct interned *words = folder->words.all.items;

	for (uint32_t node = links[root].child, next; node; node = next) {
		put_bytes(&folder->text, words[nodes[node].key].bytes, words[nodes[node].key].size);
		TRY(buffer_check(&folder->text));
		if (nodes[node].weight.samples)
			TRY(write_line(folder, nodes[node].weight));
		for (next = links[node].child; node != root && !next; node = nodes[node].parent) {
			folder->text.size -= words[nodes[node].key].size;
			next = links[node].sibling;
		}
	}
	return export_write(folder->samples.job, &folder->out);
}

struct sonde_error *export_folded(const struct export_job *job)
{
	CLEANUP(folder_free)
	struct folder folder = { .samples = { job, fold, &folder } };
	uint32_t root = 0;

	TRY(trie_init(&folder.lines));
	TRY(export_samples_read(&folder.samples, 0));
	TRY(labels_check(&folder.samples.labels));
	TRY(trie_descend(&folder.lines, (uint32_t)folder.samples.event->index, &root));

	AUTO_FREE struct links *links = calloc(folder.lines.nodes.count, sizeof *links);

	TRY_ALLOC(links);
	TRY(link_in_order(&folder, links));
	return write_lines(&folder, links, root);
}
