/* Spaces large enough to have layers, against a model that has an entry for each page. */
#include "process/space.h"

#include "support.h"

enum {
	PAGES = 6000, /* of one byte each */
};

struct model {
	struct space *space;
	struct page {
		const struct module *module;
		uint64_t offset;
		bool is_data;
	} pages[PAGES];
};

static void expect_space(const struct model *model)
{
	const struct map *next = NULL;

	for (uint64_t address = PAGES; address--;) {
		const struct page *page = &model->pages[address];
		const struct map *code = space_find(model->space, address);
		const struct map *any = space_find_data(model->space, address);

		assert_ptr_equal(any ? any->module : NULL, page->module);
		assert_ptr_equal(code, page->is_data ? NULL : any);
		assert_true(!any || address - any->start + any->offset == page->offset);
		assert_ptr_equal(space_next(model->space, address), next);
		assert_true(!code || address < model->space->maps[model->space->count - 1].end);
		if (code && code->start == address)
			next = code;
	}
}

static void map_at_random(struct model *model, uint64_t *seed)
{
	static struct module modules[3];
	uint64_t size = 1 + random_below(seed, random_below(seed, 300) ? 3 : 200);
	uint64_t start = random_below(seed, PAGES - size);
	bool is_data = random_below(seed, 3) == 0;
	struct map map = { start, start + size, random_below(seed, 1000),
			   &modules[random_below(seed, ARRAY_SIZE(modules))] };

	assert_ok((is_data ? space_map_data : space_map)(&model->space, map));
	for (uint64_t i = 0; i < size; i++)
		model->pages[start + i] = (struct page){ map.module, map.offset + i, is_data };
}

TEST(layers_match_their_pages_and_sharers_see_no_change)
{
	static struct model model, earlier;
	uint64_t seed = 1;

	for (int round = 0; round < 40; round++) {
		earlier = model;
		space_share(earlier.space);
		for (int step = 0; step < 200; step++)
			map_at_random(&model, &seed);
		expect_space(&model);
		expect_space(&earlier);
		space_release(earlier.space);
	}
	assert_non_null(model.space->under);
	space_release(model.space);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layers_match_their_pages_and_sharers_see_no_change),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
