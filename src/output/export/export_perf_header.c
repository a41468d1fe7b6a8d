#include "output/export/export_perf_header.h"

#include "abi/deferred.h"
#include "pipeline/replay/replay_one_file.h"

static struct sonde_error *add_event(struct catalog *catalog, const struct catalog_event *event,
				     bool has_trace)
{
	struct perf_event_attr attr = event->attr;

	if (attr.sample_type & PERF_SAMPLE_STACK_USER) {
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr.exclude_callchain_user = 0;
	}
	attr.size = PERF_ATTR_SIZE_VER7; /* older readers refuse more, which none of them needs */
	attr.sample_type &= ~(uint64_t)PRIVATE_FIELDS;
	attr.sample_regs_user = attr.sample_regs_intr = attr.sample_stack_user = 0;
	if (!has_trace)
		stop_deferring(&attr);
	TRY(catalog_add(catalog, &attr, event->name));
	catalog->events.items[event->index].leader = event->leader;
	vec_each(id, &event->ids)
		TRY(catalog_add_id(catalog, event->index, *id));
	return NULL;
}

static bool is_written_anew(enum feature feature)
{
	return feature == FEATURE_EVENT_DESC || feature == FEATURE_GROUP_DESC ||
	       feature == FEATURE_AUXTRACE || feature == FEATURE_SAMPLE_TIME ||
	       feature == FEATURE_DIR_FORMAT || feature == FEATURE_COMPRESSED;
}

static void copy_features(struct export_header *header, const struct replay *replay)
{
	const struct features *source = reader_features(replay->reader);
	struct buffer *bodies = header->features.bodies;
	const char *arch = replay_arch(replay);

	for (enum feature feature = 0; feature < FEATURE_LIMIT; feature++) {
		bool is_joined = feature == FEATURE_BUILD_ID && replay->pieces;
		const struct buffer *body =
			is_joined ? &header->build_ids : &source->bodies[feature];

		if (is_written_anew(feature) || !body->size)
			continue;
		bodies[feature].size = 0;
		put_bytes(&bodies[feature], body->data, body->size);
	}
	if (!bodies[FEATURE_ARCH].size && *arch) /* the dropped registers told it */
		put_sized_string(&bodies[FEATURE_ARCH], arch);
	if (!bodies[FEATURE_BRANCH_STACK].size && has_feature(source, FEATURE_BRANCH_STACK))
		put_u64(&bodies[FEATURE_BRANCH_STACK], 0); /* the writer leaves out empty ones */
}

struct sonde_error *export_header_init(struct export_header *header, struct replay *replay,
				       bool has_trace)
{
	vec_each(event, &replay->pipeline->catalog->events)
		TRY(add_event(&header->catalog, event, has_trace));
	if (replay->pieces)
		TRY(describe_as_one_file(replay, &header->catalog, &header->build_ids));
	copy_features(header, replay);
	return NULL;
}

void export_header_free(struct export_header *header)
{
	catalog_free(&header->catalog);
	features_free(&header->features);
	buffer_free(&header->build_ids);
}

void export_header_finish(struct export_header *header, const struct replay *replay,
			  uint64_t first_time, uint64_t last_time)
{
	struct buffer *times = &header->features.bodies[FEATURE_SAMPLE_TIME];

	copy_features(header, replay);
	if (last_time) {
		put_u64(times, first_time);
		put_u64(times, last_time);
	}
}
