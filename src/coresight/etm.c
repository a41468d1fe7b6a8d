#include "coresight/etm_decoder.h"

struct run {
	const struct etm_job *job;
	struct sonde_error *error;
};

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct etm_job *job = ((struct run *)context)->job;

	return job->read_code(job->context, address, bytes, size);
}

static void on_step(void *context, const struct etm_step *step)
{
	struct run *run = context;

	if (!run->error)
		run->error = run->job->sink(run->job->context, &step->branch);
}

struct sonde_error *etm_decode(const struct etm_job *job)
{
	struct run run = { job };
	CLEANUP(etm_decoder_close) struct etm_decoder decoder = { 0 };

	TRY(etm_decoder_open(&decoder, &job->unit,
			     (struct etm_client){ &run, read_code, on_step, .wants_code = true }));
	etm_decoder_feed(&decoder, job->bytes, job->size, job->is_framed);
	etm_decoder_drain(&decoder);
	etm_decoder_end(&decoder, false);
	return run.error;
}
