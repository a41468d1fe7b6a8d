#include "precise/spe_info.h"

enum {
	OLD_WORDS = 2,
	CPU_HEADER_WORDS = 3,
};

static uint64_t word_at(struct cursor words, size_t index)
{
	take_array(&words, index, sizeof(uint64_t));
	return take_u64(&words);
}

static struct cursor take_words(struct cursor *words, uint64_t count)
{
	return take_cursor(words,
			   MIN(count, cursor_left(words) / sizeof(uint64_t)) * sizeof(uint64_t));
}

struct spe_info spe_info_of(struct cursor words)
{
	struct spe_info info = { cursor_left(&words) <= OLD_WORDS * sizeof(uint64_t) };

	info.pmu_type = (uint32_t)word_at(words, info.is_old ? 0 : 2);
	info.header = take_words(&words, info.is_old ? OLD_WORDS : word_at(words, 1));
	info.cpus = take_words(&words, UINT64_MAX);
	return info;
}

struct cursor take_spe_cpu(struct cursor *cpus)
{
	return take_words(cpus, CPU_HEADER_WORDS + MIN(word_at(*cpus, 2), UINT16_MAX));
}

struct spe_cpu spe_cpu_of(const struct description *recording, int32_t number)
{
	struct spe_info info =
		spe_info_of(cursor_over(recording->trace_info.data, recording->trace_info.size));
	struct cursor cpuid = feature_body(&recording->features, FEATURE_CPUID);
	struct spe_cpu first = { 0 };

	if (info.is_old)
		return (struct spe_cpu){ strtoull(take_sized_string(&cpuid), NULL, 16) };
	for (struct cursor cpus = info.cpus; cursor_left(&cpus);) {
		struct cursor words = take_spe_cpu(&cpus);
		struct spe_cpu cpu = { word_at(words, 3), word_at(words, 6) };

		if (number >= 0 && word_at(words, 1) == (uint64_t)number)
			return cpu;
		if (number < 0 && !first.midr)
			first = cpu;
		else if (number < 0 && cpu.midr != first.midr)
			return (struct spe_cpu){ 0 };
	}
	return first;
}
