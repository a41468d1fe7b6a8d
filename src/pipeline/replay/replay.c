#include "pipeline/replay/replay.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/untrusted.h"
#include "kernel/names.h"
#include "pipeline/replay/replay_events.h"
#include "pipeline/replay/replay_feed.h"
#include "pipeline/replay/replay_join.h"

/* The registers that perf samples for unwinding. */
#define X86_64_REGISTERS UINT64_C(0xff0fff)
#define ARM64_REGISTERS (BIT(33) - 1)

static struct sonde_error *open_recording(const char *path, int flags, bool any_owner, int *fd)
{
	bool is_stdin = equal(path, "-");
	struct sonde_error *error = NULL;
	struct stat status;

	if (is_stdin || any_owner)
		*fd = is_stdin ? dup(STDIN_FILENO) : open(path, flags);
	else
		error = open_unless_planted(path, flags, 0, fd);
	if (error && sonde_error_code(error) != EPERM)
		return error;
	if (!error && (*fd < 0 || fstat(*fd, &status)))
		return error_new(errno, "%s", strerror(errno));
	if (error || (!any_owner && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) &&
		      is_other_user(status.st_uid))) {
		sonde_error_free(error);
		return error_new(EPERM, "it belongs to another user; -f reads it all the same");
	}
	return isatty(*fd) ? error_new(EINVAL, "it is a terminal") : NULL;
}

struct sonde_error *replay_open_reader(struct replay *replay, const char *path, bool any_owner)
{
	*replay = (struct replay){ path, -1, .kallsyms_fd = -1 };

	bool needs_conversion = !equal(path, "-") && is_snapshot(path);
	int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | (needs_conversion ? O_NONBLOCK : 0);

	TRY(open_recording(path, flags, any_owner, &replay->fd));
	if (needs_conversion) {
		close_descriptor(&replay->fd);
		TRY(snapshot_read(&replay->snapshot, replay->path));
		TRY(snapshot_convert(&replay->snapshot, &replay->fd));
	}
	return reader_new(replay->fd, &replay->reader);
}

void replay_attach(struct replay *replay, bool any_owner)
{
	successors_free(&replay->pipeline->machine.modules.origin.successors);
	replay->pipeline->catalog = reader_catalog(replay->reader);
	replay->pipeline->ibs = recorded_ibs_of(reader_features(replay->reader));
	modules_set_recording(&replay->pipeline->machine.modules, reader_features(replay->reader),
			      replay->fd);
	jit_set_recording(&replay->pipeline->jit, replay, any_owner);
}

struct sonde_error *replay_open(struct replay *replay, const char *path, bool any_owner)
{
	struct sonde_error *error = replay_open_reader(replay, path, any_owner);

	if (error)
		return error_wrap(error, "cannot read %s", path);
	TRY(pipeline_new(reader_catalog(replay->reader), false, &replay->pipeline));
	replay_attach(replay, any_owner);
	return NULL;
}

/* Rotation deletes the oldest file, and may have done so since the survey. */
static struct sonde_error *open_earliest(struct replay *replay, struct pieces *pieces)
{
	struct sonde_error *error;

	while ((error = replay_open(replay, pieces->all.items->path, pieces->any_owner))) {
		pieces->all.items->fault = error;
		replay_close(replay);
		TRY(pieces_drop_faulty(pieces));
	}
	return NULL;
}

struct sonde_error *replay_open_all(struct replay *replay, const struct buffer *paths,
				    bool any_owner)
{
	struct pieces *pieces;

	if (names_count(paths) == 1)
		return replay_open(replay, paths->data, any_owner);
	*replay = (struct replay){ 0 };
	TRY_ALLOC(pieces = malloc(sizeof *pieces));
	*pieces = (struct pieces){ paths, any_owner };

	struct sonde_error *error = pieces_survey(pieces) ?: open_earliest(replay, pieces);

	replay->pieces = pieces;
	TRY(error);
	put_format(&pieces->label, "%s and %zu more", replay->path, names_count(paths) - 1);
	replay->path = buffer_text(&pieces->label);
	replay->pipeline->describer.namesakes = &pieces->namesakes;
	TRY(buffer_check(&pieces->label));
	return join_events(replay);
}

void replay_close(struct replay *replay)
{
	pipeline_free(TAKE(replay->pipeline));
	pieces_free(TAKE(replay->pieces));
	trace_free(&replay->trace);
	reader_free(TAKE(replay->reader));
	snapshot_free(&replay->snapshot);
	buffer_free(&replay->kallsyms_path);
	if (replay->path) {
		close_descriptor(&replay->fd);
		close_descriptor(&replay->kallsyms_fd);
	}
}

size_t replay_count(const struct replay *replay)
{
	return replay->pieces ? replay->pieces->sampled : replay->pipeline->quality.samples > 0;
}

const char *replay_damage(const struct replay *replay)
{
	return replay->pieces ? replay->pieces->damage.data : reader_damage(replay->reader);
}

/* An unfinished file has no features. */
static const char *arch_by_registers(const struct catalog *catalog)
{
	vec_each(event, &catalog->events) {
		if (event->attr.sample_regs_user == X86_64_REGISTERS)
			return "x86_64";
		if ((event->attr.sample_regs_user & ARM64_REGISTERS) == ARM64_REGISTERS &&
		    __builtin_popcountll(event->attr.sample_regs_user) <= 34) /* with SVE's */
			return "aarch64";
	}
	return "";
}

const char *replay_arch(const struct replay *replay)
{
	const struct features *features = reader_features(replay->reader);
	struct cursor text = feature_body(features, FEATURE_ARCH);
	struct cursor number = feature_body(features, FEATURE_E_MACHINE);
	const char *name = take_sized_string(&text);

	if (*name)
		return equal(name, "arm64") ? "aarch64" : name;
	switch (take_u32(&number)) {
	case EM_NONE:
		return arch_by_registers(reader_catalog(replay->reader));
	case EM_X86_64:
		return "x86_64";
	case EM_AARCH64:
		return "aarch64";
	default:
		return "";
	}
}

static bool has_shares(const struct filter *filter)
{
	vec_each(span, &filter->times)
		if (span->is_share)
			return true;
	return false;
}

static struct sonde_error *prepare_filter(struct replay *replay)
{
	const struct catalog *catalog = reader_catalog(replay->reader);
	struct filter *filter = &replay->pipeline->filter;
	uint64_t first, last;

	if (filter->times.count && !catalog_samples(catalog, PERF_SAMPLE_TIME))
		return error_new(ENOTSUP, "--time needs samples that have times; record with -T");
	if (filter->has_cpus && !catalog_samples(catalog, PERF_SAMPLE_CPU))
		return error_new(ENOTSUP, "--cpu needs samples that tell their CPU; "
					  "record with --sample-cpu");
	if (!has_shares(filter))
		return NULL;

	struct sonde_error *error =
		reader_sample_times(replay->reader, replay->pipeline->threads, &first, &last);

	if (error)
		return error_wrap(error, "--time cannot take percentages");
	if (!first && replay->trace.decoder)
		return error_new(ENOTSUP, "--time cannot take percentages of a hardware trace");
	filter_set_duration(filter, first, last);
	return NULL;
}

/* `perf record --kcore` leaves a copy in the folder, and simpleperf one in a record. */
static struct sonde_error *find_kallsyms(struct replay *replay)
{
	const struct buffer *carried = &reader_description(replay->reader)->kernel_symbols;
	struct search *search = &replay->pipeline->machine.modules.search;
	struct buffer *path = &replay->kallsyms_path;
	struct stat status;

	if (search->kallsyms)
		return NULL;
	if (carried->size) {
		replay->kallsyms_fd = memfd_create("kallsyms", MFD_CLOEXEC);
		if (replay->kallsyms_fd < 0 ||
		    !file_write(replay->kallsyms_fd, carried->data, carried->size))
			return error_errno("cannot keep the kernel's symbols");
		put_format(path, "/proc/self/fd/%d", replay->kallsyms_fd);
	} else {
		put_format(path, "%s/kcore_dir/kallsyms", replay->path);
	}
	if (stat(buffer_text(path), &status) == 0 && S_ISREG(status.st_mode))
		search->kallsyms = buffer_text(path);
	return buffer_check(path);
}

struct sonde_error *replay_add_trace_events(struct replay *replay)
{
	return trace_start(&replay->trace, replay->reader, replay->pipeline, replay->itrace);
}

static struct sonde_error *run(struct replay *replay)
{
	if (has_feature(reader_features(replay->reader), FEATURE_STAT))
		return error_new(ENOTSUP, "it holds the counts of 'perf stat record', and no "
					  "samples; 'perf stat report' shows them");
	TRY(replay_add_trace_events(replay));
	TRY(prepare_filter(replay));
	TRY(find_kallsyms(replay));
	replay->pipeline->arch = arch_by_name(replay_arch(replay));
	return replay_feed(replay);
}

struct sonde_error *replay_run(struct replay *replay, item_sink *sink, void *context)
{
	if (replay->pieces)
		return join_run(replay, sink, context);
	replay->pipeline->sink = sink;
	replay->pipeline->sink_context = context;

	struct sonde_error *error = run(replay);
	int code = error ? sonde_error_code(error) : 0;

	/* These two are the file's faults; others are the sink's, or the machine's. */
	return code == EBADMSG || code == ENOTSUP ? error_wrap(error, "%s", replay->path) : error;
}

const char *replay_undecoded_trace(const struct replay *replay)
{
	static const char *const names[] = { "hardware", "Intel PT", "Intel BTS", "CoreSight",
					     "Arm SPE" };
	uint32_t type = reader_description(replay->reader)->trace_type;

	return replay->skipped.trace ? names[type < ARRAY_SIZE(names) ? type : 0] : NULL;
}

void replay_describe_skipped(const struct replay *replay, struct buffer *out)
{
	const struct {
		uint64_t count;
		const char *noun, *kind;
	} all[] = {
		{ replay->skipped.unknown, "record", "of unknown type" },
		{ reader_description(replay->reader)->unknown_features, "feature",
		  "of unknown type" },
		{ replay->skipped.ownerless, "record", "of no known event" },
		{ replay->skipped.malformed, "record", "with missing fields" },
		{ replay->skipped.user_chains, "deferred user stack", "that never came" },
	};
	const char *before = "skipped ";

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		if (!all[i].count)
			continue;
		put_format(out, "%s%" PRIu64 " %s%s %s", before, all[i].count, all[i].noun,
			   all[i].count == 1 ? "" : "s", all[i].kind);
		before = ", ";
	}

	AUTO_BUFFER struct buffer gaps = { 0 };

	if (replay->trace.decoder)
		trace_gaps_describe(&replay->pipeline->quality.trace, &gaps);
	if (gaps.size)
		put_format(out, "%s%s", *before == ',' ? "; " : "", buffer_text(&gaps));
}
