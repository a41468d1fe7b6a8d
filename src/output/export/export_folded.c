/* Folded stacks: a line for each, as in "comm;main;work 12". */
#include "output/export/export_samples.h"
#include "output/text.h"

/*
 * A word is a name, with the semicolon that follows it unless it ends its stack. So to walk the
 * trie of words in their order is to meet the stacks in theirs, and no line need be kept.
 */
struct folder {
	struct export_samples samples;
	struct interner words;
	struct table by_function; /* one more than the number of a word */
	struct trie lines;
	struct buffer text, out;
};

static void folder_free(struct folder *folder)
{
	export_samples_free(&folder->samples);
	interner_free(&folder->words);
	table_free(&folder->by_function);
	trie_free(&folder->lines);
	buffer_free(&folder->text);
	buffer_free(&folder->out);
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

static struct sonde_error *enter_task(struct folder *folder, uint32_t context, uint32_t *line)
{
	const struct export_task *task = interned_at(&folder->samples.tasks, context);
	uint32_t word;

	put_printable(&folder->text, task->comm);
	replace_all(&folder->text, ' ', '_');
	TRY(add_word(folder, false, &word));
	return trie_descend(&folder->lines, word, line);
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

static struct sonde_error *fold(struct folder *folder)
{
	const struct trie *stacks = export_stacks(&folder->samples);
	AUTO_FREE uint32_t *lines = calloc(stacks->nodes.count + 1, sizeof *lines);

	TRY_ALLOC(lines);
	TRY(trie_init(&folder->lines));
	for (size_t i = 1; i < stacks->nodes.count; i++) {
		const struct trie_node *node = &stacks->nodes.items[i];

		if (is_context(node)) {
			TRY(enter_task(folder, node->key, &lines[i]));
			continue;
		}

		const struct site *site = site_of(&folder->samples.profile, node)->site;
		uint32_t line = lines[export_caller(stacks, node)];

		for (size_t scope = site->scope_count; --scope;)
			TRY(enter(folder, site->scopes[scope].function, false, &line));
		lines[i] = line;
		TRY(enter(folder, site->scopes->function, false, &lines[i]));
		if (node->weight.samples) {
			TRY(enter(folder, site->scopes->function, true, &line));
			weight_add(&folder->lines.nodes.items[line].weight, node->weight);
		}
	}
	return labels_check(&folder->samples.labels);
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

static struct sonde_error *write_lines(struct folder *folder, const struct links *links)
{
	const struct trie_node *nodes = folder->lines.nodes.items;
	const struct interned *words = folder->words.all.items;

	for (uint32_t node = links->child, next; node; node = next) {
		put_bytes(&folder->text, words[nodes[node].key].bytes, words[nodes[node].key].size);
		TRY(buffer_check(&folder->text));
		if (nodes[node].weight.samples)
			TRY(write_line(folder, nodes[node].weight));
		for (next = links[node].child; node && !next; node = nodes[node].parent) {
			folder->text.size -= words[nodes[node].key].size;
			next = links[node].sibling;
		}
	}
	return export_write(folder->samples.job, &folder->out);
}

struct sonde_error *export_folded(const struct export_job *job)
{
	CLEANUP(folder_free) struct folder folder = { .samples.job = job };

	TRY(export_samples_read(&folder.samples, 0));
	TRY(fold(&folder));

	AUTO_FREE struct links *links = calloc(folder.lines.nodes.count, sizeof *links);

	TRY_ALLOC(links);
	TRY(link_in_order(&folder, links));
	return write_lines(&folder, links);
}
