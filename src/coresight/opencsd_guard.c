#include "coresight/opencsd_guard.h"

#include <opencsd/ocsd_if_version.h>

enum {
	FIRST_TO_KEEP_TIMING = 0x010303, /* that is known to: an earlier release loops for ever */
};

enum element {
	ELEMENT_ATOM,
	ELEMENT_OTHER_P0,
	ELEMENT_ADDRESS,
	ELEMENT_TIMING, /* timestamps, cycle counts and events, which a cancel keeps */
	ELEMENT_OTHER,
};

_Static_assert(GUARDED_ELEMENTS == UINT8_MAX + 1, "`newest` wraps around the ring");

void opencsd_guard_reset(struct opencsd_guard *guard)
{
	*guard = (struct opencsd_guard){ guard->most_pending };
}

static void add(struct opencsd_guard *guard, enum element element, unsigned count)
{
	if (element <= ELEMENT_OTHER_P0)
		guard->pending += count;
	while (guard->most_pending && count--) { /* most units never cancel */
		guard->ring[++guard->newest] = element;
		guard->known += guard->known < GUARDED_ELEMENTS;
	}
}

static enum element take_newest(struct opencsd_guard *guard)
{
	guard->known--;
	return guard->ring[guard->newest--];
}

/* The decoder would take newer elements for those from before the sync, so it is told of none. */
static bool commit(struct opencsd_guard *guard, ocsd_etmv4_i_pkt *packet)
{
	uint32_t count = packet->pkt_valid.bits.commit_elem_valid ? packet->commit_elements : 0;
	uint32_t unseen = MIN(guard->unseen, count);

	guard->unseen -= unseen;
	packet->commit_elements = count - unseen;
	guard->pending -= MIN(guard->pending, packet->commit_elements);
	return !packet->commit_elements || !guard->awaits_address;
}

static bool cancel(struct opencsd_guard *guard, uint32_t count)
{
	bool keeps_timing = false;

	if (count > guard->pending)
		return false;
	for (guard->pending -= count; count && guard->known;) {
		enum element element = take_newest(guard);

		keeps_timing |= element == ELEMENT_TIMING;
		count -= element <= ELEMENT_OTHER_P0;
	}
	add(guard, ELEMENT_TIMING, keeps_timing);
	return !count && (!keeps_timing || OCSD_VER_NUM >= FIRST_TO_KEEP_TIMING);
}

/* It removes the addresses that follow the newest atom, which is safe only at the very end. */
static bool mispredict(struct opencsd_guard *guard)
{
	if (guard->known && guard->ring[guard->newest] == ELEMENT_ADDRESS)
		take_newest(guard);
	for (size_t back = 0; guard->pending && back < guard->known; back++) {
		enum element element = guard->ring[(uint8_t)(guard->newest - back)];

		if (element <= ELEMENT_ADDRESS)
			return element == ELEMENT_ATOM;
	}
	return false;
}

/* The decoder commits by itself what is deeper than the unit can speculate. */
static void commit_excess(struct opencsd_guard *guard)
{
	guard->pending = MIN(guard->pending, guard->most_pending);
	guard->unseen = MIN(guard->unseen, guard->most_pending - guard->pending);
}

static bool resolve(struct opencsd_guard *guard, const ocsd_etmv4_i_pkt *packet)
{
	bool mispredicts = packet->type != ETM4_PKT_I_CANCEL_F1;

	add(guard, ELEMENT_ATOM, mispredicts ? packet->atom.num : 0);
	commit_excess(guard);
	return guard->most_pending && !guard->awaits_address &&
	       cancel(guard, packet->cancel_elements) && (!mispredicts || mispredict(guard));
}

static bool begin_element(struct opencsd_guard *guard, bool has_address)
{
	bool is_free = !guard->awaits_address;

	guard->awaits_address = !has_address;
	return is_free;
}

/* An exception counts as pending from its address on. */
static void add_address(struct opencsd_guard *guard, bool has_context)
{
	add(guard, ELEMENT_OTHER_P0, guard->awaits_address);
	add(guard, ELEMENT_OTHER, has_context);
	add(guard, ELEMENT_ADDRESS, 1);
	guard->awaits_address = false;
}

static bool follow(struct opencsd_guard *guard, ocsd_etmv4_i_pkt *packet)
{
	switch ((unsigned)packet->type) {
	case ETM4_PKT_I_ATOM_F6 ... ETM4_PKT_I_ATOM_F3:
		add(guard, ELEMENT_ATOM, packet->atom.num);
		return !guard->awaits_address;
	case ETM4_PKT_I_ADDR_CTXT_L_32IS0 ... ETM4_PKT_I_ADDR_CTXT_L_64IS1:
	case ETM4_PKT_I_ADDR_MATCH ... ETM4_PKT_I_ADDR_L_64IS1:
		add_address(guard, packet->type <= ETM4_PKT_I_ADDR_CTXT_L_64IS1);
		return true;
	case ETM4_PKT_I_EXCEPT:
		return begin_element(guard, false);
	case ETM4_PKT_I_Q: /* its commit drops whatever is next in the queue */
		return !guard->most_pending && begin_element(guard, packet->Q_pkt.addr_present);
	case ETE_PKT_I_SRC_ADDR_MATCH ... ETE_PKT_I_SRC_ADDR_L_64IS1:
		add(guard, ELEMENT_OTHER_P0, 1);
		guard->known = 0; /* a cancel would not count it, and take one element too many */
		return !guard->awaits_address;
	case ETM4_PKT_I_CCNT_F2 ... ETM4_PKT_I_CCNT_F3:
		add(guard, ELEMENT_TIMING, 1);
		return !guard->awaits_address && commit(guard, packet);
	case ETM4_PKT_I_COMMIT:
		return commit(guard, packet);
	case ETM4_PKT_I_CANCEL_F1 ... ETM4_PKT_I_CANCEL_F3:
		return resolve(guard, packet);
	case ETM4_PKT_I_TIMESTAMP:
	case ETM4_PKT_I_EVENT:
	case ETE_PKT_I_TS_MARKER:
		add(guard, ELEMENT_TIMING, 1);
		return true;
	case ETM4_PKT_I_CTXT:
	case ETM4_PKT_I_TRACE_ON:
	case ETM4_PKT_I_EXCEPT_RTN:
		add(guard, ELEMENT_OTHER, 1);
		return true;
	case ETM4_PKT_I_TRACE_INFO:
	case ETM4_PKT_I_ASYNC:
	case ETM4_PKT_I_IGNORE:
		return true;
	case ETM4_PKT_I_DISCARD:
	case ETM4_PKT_I_OVERFLOW:
	case ETM4_PKT_I_BAD_SEQUENCE ... ETM4_PKT_I_RESERVED_CFG:
		opencsd_guard_reset(guard);
		return true;
	default: /* nothing is cancelled across what is not modelled */
		guard->known = 0;
		guard->pending = 0;
		return !guard->awaits_address && !guard->unseen;
	}
}

/* The decoder passes over all else until it has had a sync and then a trace info. */
static void seek_sync(struct opencsd_guard *guard, ocsd_etmv4_i_pkt *packet)
{
	if (guard->state == GUARD_AWAITS_SYNC && packet->type == ETM4_PKT_I_ASYNC) {
		guard->state = GUARD_AWAITS_INFO;
	} else if (guard->state == GUARD_AWAITS_INFO && packet->type == ETM4_PKT_I_TRACE_INFO) {
		guard->state = GUARD_IS_SYNCED;
		guard->unseen = MIN(packet->curr_spec_depth, guard->most_pending);
		packet->curr_spec_depth = 0;
	}
}

void opencsd_guard_check(struct opencsd_guard *guard, ocsd_etmv4_i_pkt *packet)
{
	if (guard->state != GUARD_IS_SYNCED) {
		seek_sync(guard, packet);
	} else if (follow(guard, packet)) {
		commit_excess(guard);
	} else {
		packet->type = ETM4_PKT_I_BAD_SEQUENCE;
		opencsd_guard_reset(guard);
	}
}
