/*
 * Runs in the kernel just before each sample is written, and puts the pages of the user stack that
 * the sample will lack in a ring of its own. It knows the layout of no kernel type that changes, so
 * loading it takes no search of the kernel's BTF.
 */
#include <stdbool.h>

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <linux/errno.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "record/deep/bpf/copier.h"

enum {
	KEEP_SAMPLE = 1,
	FRAME_EDGE = 512, /* saved registers lie this close to a return address */
	MOST_WASTED_PAGES = 1024,
	RECHECK_INTERVAL = 128, /* in samples: one does without the hints that could stop copies */
	/* Copies take at most a quarter of a thread's time, after a burst of 50 ms. */
	TIME_SHARE = 4,
	CREDIT_NS = 200 * 1000 * 1000,
};

/* The kernel lends its helpers only to programs whose licence is compatible with its own. */
char licence[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct deep_shared));
} shared_memory SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} last_run SEC(".maps");

struct range {
	__u64 start, end;
};

struct job {
	struct bpf_dynptr out;
	struct range pages, skipped;
};

static __always_inline __u64 page_below(__u64 address)
{
	return address & -(__u64)DEEP_PAGE;
}

static __always_inline __u64 page_above(__u64 address)
{
	return page_below(address + DEEP_PAGE - 1);
}

static __always_inline __u64 lesser(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __always_inline __u64 user_sp(struct bpf_perf_event_data *sample)
{
	__u64 sp = PT_REGS_SP(&sample->regs);

	barrier_var(sp); /* or the two loads become one, which the verifier refuses */
	if ((__s64)PT_REGS_IP(&sample->regs) >= 0)
		return sp;
	return PT_REGS_SP((struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()));
}

/* A vm_area_struct starts with its bounds. */
static long take_area(void *task, void *area, struct range *bounds)
{
	bpf_probe_read_kernel(bounds, sizeof *bounds, area);
	return 0;
}

/* Takes a lock, so is done only when the stack has moved or grown. */
static __always_inline long find_area(struct deep_thread *thread, __u64 sp)
{
	__u32 id = (__u32)bpf_get_current_pid_tgid();
	struct range area = { 0 };

	if (thread->id == id && thread->area_start <= sp && sp < thread->area_end)
		return 0;

	long error = bpf_find_vma(bpf_get_current_task_btf(), sp, take_area, &area, 0);

	/* Another holds the lock, or the mapping is about to grow. */
	if (error && thread->id == id && thread->area_end - sp < DEEP_LIMIT)
		return 0;
	if (error)
		return error;
	if (thread->id != id)
		*thread = (struct deep_thread){ id };
	if (thread->area_end != area.end)
		thread->hints.root = thread->hints.too_deep = 0;
	thread->area_start = area.start;
	thread->area_end = area.end;
	return 0;
}

static long end_at_hole(__u32 index, struct range *pages)
{
	__u64 address = pages->start + (__u64)index * DEEP_PAGE;
	char byte;

	if (!bpf_probe_read_user(&byte, 1, (void *)address))
		return 0;
	pages->end = address;
	return 1;
}

/* The first of the pages that is not in memory, or their end. */
static __always_inline __u64 first_hole(struct range pages)
{
	bpf_loop((pages.end - pages.start) / DEEP_PAGE, end_at_hole, &pages, 0);
	return pages.end;
}

static __always_inline bool still_holds(struct stack_word word)
{
	__u64 value;

	return !bpf_probe_read_user(&value, sizeof value, (void *)word.address) &&
	       value == word.value;
}

static __always_inline void skip_large_frame(struct job *job, struct frame_bounds frame, __u64 sp)
{
	struct range inside = { page_above(frame.below.address + FRAME_EDGE),
				lesser(page_below(frame.above.address - FRAME_EDGE),
				       job->pages.end) };

	if (inside.start < job->pages.start)
		inside.start = job->pages.start;
	if (frame.below.address >= sp && inside.start < inside.end && still_holds(frame.below) &&
	    still_holds(frame.above))
		job->skipped = inside;
}

static long copy_page(__u32 index, struct job *job)
{
	__u64 address = job->pages.start + (__u64)index * DEEP_PAGE;
	struct deep_page *page = bpf_dynptr_data(
		&job->out, sizeof(struct deep_entry) + index * sizeof *page, sizeof *page);

	if (!page)
		return 1;
	if (address >= job->skipped.start)
		address += job->skipped.end - job->skipped.start;
	page->address = address;
	if (bpf_probe_read_user(page->bytes, DEEP_PAGE, (void *)address))
		page->address += DEEP_HOLE;
	return 0;
}

static __always_inline __u32 recorders_tid(const struct deep_shared *shared)
{
	struct bpf_pidns_info ids = { 0 };

	bpf_get_ns_current_pid_tgid(shared->namespace_device, shared->namespace_inode, &ids,
				    sizeof ids);
	return ids.pid;
}

static __always_inline void put_entry(const struct deep_shared *shared, struct deep_thread *thread,
				      struct deep_entry *entry, struct job *job)
{
	__u64 count =
		(job->pages.end - job->pages.start - (job->skipped.end - job->skipped.start)) /
		DEEP_PAGE;
	__u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

	/* The last of the room is for entries that tell of this. */
	if (used + count * sizeof(struct deep_page) > shared->ring_size / 16 * 15 ||
	    thread->paid_until > entry->time + CREDIT_NS) {
		entry->extent = count ? DEEP_DROPPED : entry->extent;
		count = 0;
	}

	__u64 size = sizeof *entry + count * sizeof(struct deep_page);

	entry->cpu = bpf_get_smp_processor_id();
	entry->tid = recorders_tid(shared);
	if (!bpf_ringbuf_reserve_dynptr(&ring, size, 0, &job->out)) {
		bpf_dynptr_write(&job->out, 0, entry, sizeof *entry, 0);
		bpf_loop(count, copy_page, job, 0);
	}
	bpf_ringbuf_submit_dynptr(&job->out, count && used + size > shared->ring_size / 4
						     ? BPF_RB_FORCE_WAKEUP
						     : BPF_RB_NO_WAKEUP);
	if (thread->paid_until < entry->time)
		thread->paid_until = entry->time;
	thread->paid_until += TIME_SHARE * (bpf_ktime_get_ns() - entry->time);
}

/* Where the stack ends at the latest, or 0 if it is not worth a copy. */
static __always_inline __u64 find_top(struct deep_thread *thread, __u64 sp, __u64 reach,
				      bool takes_hints)
{
	long error = find_area(thread, sp);
	__u64 root = thread->hints.root;

	if (error == -EBUSY)
		return first_hole((struct range){ reach, page_below(sp) + DEEP_LIMIT });
	/* Much waste is a sign of many small stacks in one heap, as with Go. */
	if (error || (takes_hints && thread->hints.wasted_pages >= MOST_WASTED_PAGES))
		return 0;
	return takes_hints && sp < root && root < thread->area_end ? root : thread->area_end;
}

SEC("perf_event")
int copy_deep_stack(struct bpf_perf_event_data *sample)
{
	struct deep_shared *shared = bpf_map_lookup_elem(&shared_memory, &(__u32){ 0 });
	__u64 *last_time = bpf_map_lookup_elem(&last_run, &(__u32){ 0 });

	if (!shared || !last_time)
		return KEEP_SAMPLE;

	__u64 sp = user_sp(sample);
	struct deep_entry entry = { bpf_ktime_get_ns(), *last_time, sp,
				    .thread = bpf_get_current_pid_tgid() % DEEP_THREADS };
	struct deep_thread *thread = &shared->threads[entry.thread % DEEP_THREADS];

	*last_time = entry.time;
	if (!sp) /* a thread of the kernel's */
		return KEEP_SAMPLE;

	bool takes_hints = ++thread->samples % RECHECK_INTERVAL;
	__u64 reach = page_below(sp + shared->reach), limit = page_above(sp + DEEP_LIMIT);
	__u64 top = page_above(find_top(thread, sp, reach, takes_hints));
	struct job job = { .pages.end = lesser(top, limit) };

	if (top <= sp)
		return KEEP_SAMPLE;
	job.pages.start = first_hole((struct range){ page_below(sp), lesser(top, reach) });
	if (job.pages.start >= job.pages.end)
		return KEEP_SAMPLE;
	entry.extent = top > limit ? DEEP_TO_LIMIT : DEEP_TO_TOP;
	if (top > limit && takes_hints && sp <= thread->hints.too_deep)
		job.pages.end = job.pages.start;
	skip_large_frame(&job, thread->hints.large, sp);
	put_entry(shared, thread, &entry, &job);
	return KEEP_SAMPLE;
}
