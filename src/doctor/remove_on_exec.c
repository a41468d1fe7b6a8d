/* Of two events that count the same child, the one with remove_on_exec must stop at its exec. */
#include <inttypes.h>

#include "doctor/bare_event.h"
#include "doctor/check.h"
#include "doctor/child.h"
#include "doctor/workloads.h"

enum {
	FAULTS_BEFORE = 16,
};

static int fault_and_exec(void)
{
	void *page;
	struct sonde_error *error = page_new(&page);

	if (error)
		return sonde_error_code(error);
	page_fault_loop(page, FAULTS_BEFORE);
	execl("/proc/self/exe", "sonde", "workload", "page_fault_loop", NULL);
	return errno;
}

struct sonde_error *check_remove_on_exec(struct finding *finding)
{
	AUTO_EVENT struct bare_event removed = { page_fault_attr(), .since = "5.13" };
	AUTO_EVENT struct bare_event kept = { page_fault_attr() };
	AUTO_CHILD struct child child = { 0 };
	struct counter before, all;

	removed.attr.remove_on_exec = 1;
	TRY(child_hold(&child, fault_and_exec));
	TRY(bare_open(&removed, child.pid));
	TRY(bare_open(&kept, child.pid));
	bare_enable(&removed);
	bare_enable(&kept);
	TRY(child_release(&child));
	TRY(bare_read(&removed, &before));
	TRY(bare_read(&kept, &all));
	return conclude(
		finding,
		ok_if(before.value >= FAULTS_BEFORE && all.value >= before.value + LOOP_FAULTS),
		"of a child's %" PRIu64 " faults, an event that ends at exec counted %" PRIu64,
		all.value, before.value);
}
