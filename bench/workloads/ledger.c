/* Writes, parses, evaluates and sorts arithmetic formulas, for as many seconds as it is told. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	ENTRIES = 500,
	MAX_DEPTH = 7
};

struct node {
	char sign;
	double value;
	struct node *left, *right;
};

struct entry {
	char name[32];
	double value;
};

static unsigned next_random(unsigned *seed, unsigned below)
{
	*seed = *seed * 1103515245 + 12345;
	return (*seed >> 16) % below;
}

static void write_formula(FILE *out, unsigned *seed, int depth)
{
	if (depth == MAX_DEPTH || next_random(seed, 5) == 0) {
		fprintf(out, "%u.%02u", next_random(seed, 100), next_random(seed, 100));
		return;
	}
	fputc('(', out);
	write_formula(out, seed, depth + 1);
	fputc("+-*"[next_random(seed, 3)], out);
	write_formula(out, seed, depth + 1);
	fputc(')', out);
}

static struct node *new_node(void)
{
	struct node *node = calloc(1, sizeof *node);

	if (!node)
		abort();
	return node;
}

static struct node *parse(char **text)
{
	struct node *node = new_node();

	if (isdigit((unsigned char)**text)) {
		node->value = strtod(*text, text);
		return node;
	}
	++*text;
	node->left = parse(text);
	node->sign = *(*text)++;
	node->right = parse(text);
	++*text;
	return node;
}

static double apply(char sign, double left, double right)
{
	return sign == '+' ? left + right : sign == '-' ? left - right : left * right;
}

static double consume(struct node *node)
{
	double value = node->sign ? apply(node->sign, consume(node->left), consume(node->right))
				  : node->value;

	free(node);
	return value;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static void fill(struct entry *entry, unsigned *seed)
{
	char *formula, *rest;
	size_t size;
	FILE *out = open_memstream(&formula, &size);

	if (!out)
		abort();
	write_formula(out, seed, 0);
	fclose(out);
	rest = formula;
	entry->value = consume(parse(&rest));
	snprintf(entry->name, sizeof entry->name, "%g", entry->value);
	free(formula);
}

int main(int argc, char **argv)
{
	static struct entry entries[ENTRIES];
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
	unsigned seed = 1;

	while ((double)clock() < seconds * CLOCKS_PER_SEC) {
		for (int i = 0; i < ENTRIES; i++)
			fill(&entries[i], &seed);
		qsort(entries, ENTRIES, sizeof *entries, by_name);
	}
	return puts(entries[0].name) < 0;
}
