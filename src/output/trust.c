#include "output/trust.h"

#include "kernel/names.h"
#include "output/text.h"
#include "output/trust_reasons.h"
#include "output/trust_waits.h"

enum {
	INDENT = 10,
	CAUSES_SHOWN = 2,
	FAIR_COVERAGE = 90, /* percent */
};

struct page {
	struct buffer *out;
	size_t width;
	const char *heading; /* for the next line */
	struct buffer line;
};

/* Moves the line to the output, wrapped at spaces, with the heading in the margin. */
static void end_line(struct page *page)
{
	size_t column = INDENT;

	put_aligned(page->out, TAKE(page->heading) ?: "", -INDENT);
	for (const char *word = buffer_text(&page->line); *word;) {
		size_t size = strcspn(word, " ");

		if (column > INDENT && column + 1 + size > page->width) {
			put_char(page->out, '\n');
			put_repeated(page->out, ' ', INDENT);
			column = INDENT;
		} else if (column > INDENT) {
			put_char(page->out, ' ');
			column++;
		}
		put_bytes(page->out, word, size);
		column += size;
		word += size + strspn(word + size, " ");
	}
	put_char(page->out, '\n');
	page->out->failed |= page->line.failed;
	page->line.size = 0;
}

static void put_share(struct buffer *line, uint64_t count, uint64_t whole)
{
	put_count(line, count);
	if (count)
		put_format(line, " (%.*f%%)", percent(count, whole) < 1 ? 2 : 1,
			   percent(count, whole));
}

static void end_with_cure(struct page *page, const struct reason *reason)
{
	if (reason->cure)
		put_format(&page->line, ": %s", reason->cure);
	end_line(page);
}

/* Loss has a line of its own, so here it counts as covered. */
static void put_coverage(struct page *page, const struct quality *quality)
{
	uint64_t taken = quality->samples + quality_lost(quality);
	double covered = percent(quality->sampled, quality->counted) * (double)taken /
			 (double)MAX(quality->samples, 1);
	bool is_negligible =
		quality->counts_time ? quality->counted < 50 * NS_PER_MS : quality->samples < 50;

	if (!quality->counted || covered >= FAIR_COVERAGE || is_negligible)
		return;
	put_format(&page->line, "they cover %.0f%% of the %s: the rest fell ", covered,
		   quality->counts_time ? "CPU time" : "event's count");
	if (quality->throttles)
		put_text(&page->line, "while the kernel throttled the event (lower -F), or ");
	if (quality->kernel_denied && quality->counts_time)
		put_text(&page->line, "in the kernel, or ");
	put_text(&page->line, "in tasks too short-lived to be sampled (raise -F), ");
	put_text(&page->line,
		 quality->by_ptrace
			 ? "in exits, or in tasks that cannot be traced, as under a debugger"
			 : "or in ticks that a hypervisor held up");
	end_line(page);
}

static void put_escapes(struct page *page, const struct machine *machine)
{
	if (!machine->escapes)
		return;
	put_text(&page->line, "none are of ");
	put_printable(&page->line, machine->escaped);
	if (machine->escapes > 1)
		put_format(&page->line, " and %zu more such runs", machine->escapes - 1);
	put_text(&page->line,
		 ", as the kernel stops following a setuid or unreadable program: record as "
		 "root, without sudo in the command");
	end_line(page);
}

#define USER_ONLY \
	", of user code only; for the kernel's too: sudo sysctl kernel.perf_event_paranoid=1"

#define BY_PTRACE ", taken by ptrace, so time in the kernel counts for the code that entered it"

static void put_samples(struct page *page, const struct quality *quality, bool is_partial)
{
	page->heading = "samples";
	put_count(&page->line, quality->samples);
	if (!quality->samples && is_partial)
		put_text(&page->line, " in the part that could be read");
	else if (!quality->samples && quality->is_of_trace)
		put_text(&page->line, ": the trace has nothing of the kind that was asked for");
	else if (!quality->samples && quality->wall.time[WALL_BLOCKED])
		put_text(&page->line, " of running time");
	else if (!quality->samples)
		put_text(&page->line,
			 ": the event never fired while sampling was on; if the run was too "
			 "short, sample more often with -F or -c");
	else if (quality->kernel_denied)
		put_text(&page->line, USER_ONLY);
	if (quality->by_ptrace)
		put_text(&page->line, quality->samples ? BY_PTRACE : " (by ptrace)");
	end_line(page);
	put_coverage(page, quality);
}

/* A recorder stores the trace as it is, and so counts none of the samples in it. */
static bool has_undecoded_trace(const struct pipeline *pipeline)
{
	return pipeline->machine.is_live && pipeline->catalog->events.items->attr.aux_watermark;
}

static void put_trace_cure(struct buffer *line, const struct pipeline *pipeline)
{
	const struct trace_gaps *gaps = &pipeline->quality.trace;
	bool has_period = !strstr(pipeline->catalog->events.items->name, "cs_etm");

	if (gaps->truncated)
		put_format(
			line, ": raise the AUX area, as with -m ,16M (and ulimit -l for it), or %s",
			has_period ? "raise the period with -c" : "trace less code with --filter");
	else if (gaps->collided)
		put_text(line, ": raise the period with -c");
}

static void put_trace(struct page *page, const struct pipeline *pipeline)
{
	AUTO_BUFFER struct buffer gaps = { 0 };

	page->heading = "trace";
	if (has_undecoded_trace(pipeline)) {
		put_text(&page->line, "becomes samples when the file is read");
		if (pipeline->quality.kernel_denied)
			put_text(&page->line, USER_ONLY);
		end_line(page);
	}
	trace_gaps_describe(&pipeline->quality.trace, &gaps);
	page->line.failed |= gaps.failed;
	if (!gaps.size)
		return;
	put_printable(&page->line, buffer_text(&gaps));
	put_trace_cure(&page->line, pipeline);
	end_line(page);
}

static void put_waits(struct page *page, const struct quality *quality)
{
	AUTO_BUFFER struct buffer lines = { 0 };

	page->heading = "waits";
	describe_waits(&lines, quality);
	page->line.failed |= lines.failed;
	for (const char *line = NULL; !lines.failed && names_next(&lines, &line);) {
		put_text(&page->line, line);
		end_line(page);
	}
}

static void put_lost(struct page *page, const struct quality *quality)
{
	uint64_t lost = quality_lost(quality);

	page->heading = "lost";
	put_share(&page->line, lost, quality->samples + lost);
	if (lost > quality->dropped_by_pmu)
		put_text(&page->line, " found their ring full: raise -m (and ulimit -l for it), or "
				      "sample less often");
	else if (lost)
		put_text(&page->line,
			 " were dropped by the PMU: sample fewer precise events at once");
	end_line(page);
	if (quality->dropped_tracking) {
		put_count(&page->line, quality->dropped_tracking);
		put_text(&page->line,
			 " records of forks and mappings found their ring full, so some "
			 "names may be missing or wrong: raise -m");
		end_line(page);
	}
}

static void put_cut_cause(struct page *page, const struct quality *quality, enum cut_cause cause)
{
	const struct cut_tally *tally = &quality->cuts[cause];
	const struct reason *reason = &cut_reasons[cause];

	if (tally->count < quality_cut(quality))
		put_count(&page->line, tally->count);
	put_format(&page->line, " %s", reason->cause);
	if (reason->names_module && tally->example) {
		put_text(&page->line, ", such as ");
		put_printable(&page->line, tally->example->name);
	}
	if (cause == CUT_TOO_DEEP && quality->stack_size < RECORD_MAX_SIZE)
		put_format(&page->line,
			   ": it was %u bytes, and --call-graph dwarf,%d copies the most",
			   quality->stack_size, RECORD_MAX_SIZE);
	else if (cause == CUT_NO_CFI && tally->example && tally->example->kind == MODULE_ANONYMOUS)
		put_text(&page->line,
			 ": have the runtime keep them, as with java -XX:+PreserveFramePointer");
	else if (reason->cure)
		put_format(&page->line, ": %s", reason->cure);
	end_line(page);
}

static void put_cut(struct page *page, const struct quality *quality)
{
	uint64_t count = quality_cut(quality), left = count, shown = 0;

	page->heading = "cut";
	put_share(&page->line, count, quality->samples);
	for (size_t i = 0; i < CAUSES_SHOWN && left; i++) {
		enum cut_cause worst = CUT_NONE;

		for (size_t cause = 0; cause < CUT_CAUSES; cause++)
			if (!(shown & BIT(cause)) &&
			    quality->cuts[cause].count > quality->cuts[worst].count)
				worst = cause;
		if (i == 0 && quality->cuts[worst].count < count)
			put_text(&page->line, ": ");
		put_cut_cause(page, quality, worst);
		shown |= BIT(worst);
		left -= quality->cuts[worst].count;
	}
	if (quality->stack_mode == STACKS_NONE && quality->samples)
		put_text(&page->line, ": no stacks were recorded; -g records them");
	else if (quality->stack_mode == STACKS_FRAME_POINTER && !count)
		put_text(&page->line,
			 ", but frame pointers skip the caller of any function that sets none");
	if (page->line.size)
		end_line(page);
}

/* The module with the most unnamed samples, but for `except`; NULL if no other has any. */
static const struct module *most_unnamed(const struct modules *modules, const struct module *except)
{
	const struct module *worst = NULL;
	uint64_t most = 0;

	vec_each(module, &modules->all) {
		if (*module != except && (*module)->unnamed_samples > most) {
			worst = *module;
			most = worst->unnamed_samples;
		}
	}
	return worst;
}

static void put_unnamed(struct page *page, const struct quality *quality,
			const struct modules *modules)
{
	const struct module *module = NULL;

	page->heading = "unnamed";
	put_share(&page->line, quality->unnamed, quality->samples);
	if (percent(quality->unnamed_callers, quality->callers) >= 1)
		put_format(&page->line, ", and %.0f%% of callers",
			   percent(quality->unnamed_callers, quality->callers));
	for (size_t i = 0; i < CAUSES_SHOWN && (module = most_unnamed(modules, module)); i++) {
		if (i == 0)
			put_text(&page->line, ": ");
		put_count(&page->line, module->unnamed_samples);
		put_text(&page->line, " in ");
		put_printable(&page->line, module->name);
		put_format(&page->line, ", which %s", unnamed_reason(module)->cause);
		end_with_cure(page, unnamed_reason(module));
	}
	if (!quality->unnamed && percent(quality->unnamed_callers, quality->callers) >= 1)
		put_text(&page->line, ", in stripped files or JIT code: install debug symbols, "
				      "or have the runtime write a perf map");
	if (page->line.size)
		end_line(page);
}

/* The other commands warn as they read a JIT file. The recorder can do so only here. */
static void put_jit_doubt(struct page *page, const struct pipeline *pipeline)
{
	if (!*pipeline->jit.rules.doubt || pipeline->jit.has_warned || !pipeline->quality.unnamed)
		return;
	put_printable(&page->line, pipeline->jit.rules.doubt);
	end_line(page);
}

void put_trust(struct buffer *out, const struct pipeline *pipeline, const char *damage,
	       size_t width)
{
	struct page page = { out, width };
	bool is_only_trace = has_undecoded_trace(pipeline) && !pipeline->quality.samples;

	if (!is_only_trace)
		put_samples(&page, &pipeline->quality, damage);
	put_escapes(&page, &pipeline->machine);
	if (has_waits(pipeline->catalog))
		put_waits(&page, &pipeline->quality);
	put_trace(&page, pipeline);
	put_lost(&page, &pipeline->quality);
	if (!is_only_trace) {
		put_cut(&page, &pipeline->quality);
		put_unnamed(&page, &pipeline->quality, &pipeline->machine.modules);
	}
	put_jit_doubt(&page, pipeline);
	if (damage) {
		page.heading = "partial";
		put_printable(&page.line, damage);
		put_text(&page.line, "; all else is shown");
		end_line(&page);
	}
	buffer_free(&page.line);
}
