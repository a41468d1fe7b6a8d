#include <sonde/spe.h>

#include "support.h"

/* A load that hits the first-level cache. */
static const uint8_t load[] = {
	0xb0, 0x00, 0x10, 0x40, 0x00, 0x00, 0x00, 0x00, 0x80, /* PC */
	0x49, 0x00,					      /* operation */
	0x52, 0x16, 0x00,				      /* events */
	0x99, 0x04, 0x00, 0x98, 0x08, 0x00,		      /* latencies */
	0x71, 0x10, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, /* timestamp */
};

static struct sonde_spe_decoder *new_decoder(void)
{
	struct sonde_spe_decoder *decoder;

	assert_null(sonde_spe_decoder_new(&decoder));
	return decoder;
}

static void assert_is_load(const struct sonde_spe_record *record)
{
	assert_non_null(record);
	assert_int_equal(record->addresses[SONDE_SPE_PC], 0x401000);
	assert_int_equal(record->operation.traits, SONDE_SPE_OP_LOAD | SONDE_SPE_OP_GENERAL);
	assert_int_equal(record->events,
			 SONDE_SPE_RETIRED | SONDE_SPE_L1D_ACCESS | SONDE_SPE_TLB_ACCESS);
	assert_int_equal(record->latencies[SONDE_SPE_ISSUE_LATENCY], 4);
	assert_int_equal(record->latencies[SONDE_SPE_TOTAL_LATENCY], 8);
	assert_int_equal(record->timestamp, 16);
}

static void a_record_goes_on_in_the_next_piece(void **state)
{
	struct sonde_spe_decoder *decoder = new_decoder();

	(void)state;
	sonde_spe_feed(decoder, load, 11);
	assert_null(sonde_spe_next(decoder));
	assert_int_equal(sonde_spe_damage(decoder), 1);
	sonde_spe_feed(decoder, load + 11, sizeof load - 11);
	assert_is_load(sonde_spe_next(decoder));
	assert_null(sonde_spe_next(decoder));
	assert_int_equal(sonde_spe_damage(decoder), 0);
	sonde_spe_decoder_free(decoder);
}

static void it_recovers_from_any_noise(void **state)
{
	struct sonde_spe_decoder *decoder = new_decoder();
	unsigned seed = 1;

	(void)state;
	for (int run = 0; run < 20000; run++) {
		size_t size = 1 + (size_t)rand_r(&seed) % 40;
		uint8_t *noise = malloc(size); /* exactly, so that a sanitizer sees an overrun */

		assert_non_null(noise);
		for (size_t i = 0; i < size; i++)
			noise[i] = rand_r(&seed) % 2 ? load[(size_t)rand_r(&seed) % sizeof load]
						     : (uint8_t)rand_r(&seed);
		sonde_spe_feed(decoder, noise, size);
		while (sonde_spe_next(decoder))
			continue;
		free(noise);
		sonde_spe_feed(decoder, load, sizeof load);
		assert_is_load(sonde_spe_next(decoder));
	}
	sonde_spe_decoder_free(decoder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_record_goes_on_in_the_next_piece),
		cmocka_unit_test(it_recovers_from_any_noise),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
