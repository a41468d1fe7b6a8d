#include "analysis/fetches.h"

static struct fetch_sums *row_of(struct fetches *fetches, size_t event,
				 const struct function *function)
{
	uint64_t key = (uint64_t)event << 32 | (function ? function->index : UINT32_MAX);
	const struct table_slot *known = table_find(&fetches->row_by_key, key);
	struct table_slot *slot;

	if (known)
		return &fetches->rows.items[known->number];
	if (!vec_push(&fetches->rows, (struct fetch_sums){ function, event }) ||
	    !(slot = table_insert(&fetches->row_by_key, key)))
		return NULL;
	slot->number = fetches->rows.count - 1;
	return &fetches->rows.items[slot->number];
}

static void count_fault(struct fetch_sums *sums, enum fetch_fault fault, bool is_known,
			bool happened)
{
	sums->faults[fault].known += is_known;
	sums->faults[fault].count += is_known & happened;
}

struct sonde_error *fetches_add(struct fetches *fetches, const struct item *item,
				const struct sonde_ibs_fetch *fetch)
{
	struct fetch_sums *sums = row_of(fetches, item->event->index, item->leaf.function);
	bool has_outer = fetch->valid & SONDE_IBS_FETCH_HAS_OP_CACHE_AND_L3;
	bool has_tlb = fetch->valid & SONDE_IBS_FETCH_HAS_TLB;

	TRY_ALLOC(sums);
	sums->samples++;
	count_fault(sums, FETCH_OP_CACHE_MISS, has_outer, fetch->op_cache_miss);
	count_fault(sums, FETCH_ICACHE_MISS, fetch->valid & SONDE_IBS_FETCH_HAS_ICACHE,
		    fetch->icache_miss);
	count_fault(sums, FETCH_L2_MISS, fetch->valid & SONDE_IBS_FETCH_HAS_L2, fetch->l2_miss);
	count_fault(sums, FETCH_L3_MISS, has_outer, fetch->l3_miss);
	count_fault(sums, FETCH_L1_TLB_MISS, has_tlb, fetch->l1_tlb_miss);
	count_fault(sums, FETCH_L2_TLB_MISS, has_tlb, fetch->l2_tlb_miss);
	count_fault(sums, FETCH_ABORTED, true, !fetch->is_complete);
	if (!(fetch->valid & SONDE_IBS_FETCH_HAS_LATENCY))
		return NULL;
	sums->timed++;
	sums->latency += fetch->latency;
	return latencies_add(&sums->latencies, fetch->latency, 1);
}

static struct sonde_error *add_to_total(struct fetches *fetches, size_t index)
{
	struct fetch_sums *total = row_of(fetches, fetches->rows.items[index].event, NULL);
	const struct fetch_sums *row = &fetches->rows.items[index];

	TRY_ALLOC(total);
	total->samples += row->samples;
	for (size_t i = 0; i < FETCH_FAULTS; i++) {
		total->faults[i].count += row->faults[i].count;
		total->faults[i].known += row->faults[i].known;
	}
	total->timed += row->timed;
	total->latency += row->latency;
	return latencies_merge(&total->latencies, &row->latencies);
}

static int compare_rows(const void *left, const void *right)
{
	const struct fetch_sums *a = left, *b = right;

	if (a->event != b->event || !a->function || !b->function)
		return compare_u64(a->event, b->event) ?: !b->function - !a->function;
	return compare_u64(b->latency, a->latency)
		       ?: compare_u64(b->samples, a->samples)
		       ?: strcmp(a->function->module->path, b->function->module->path)
		       ?: compare_u64(a->function->start, b->function->start);
}

struct sonde_error *fetches_finish(struct fetches *fetches)
{
	size_t functions = fetches->rows.count;

	for (size_t i = 0; i < functions; i++)
		TRY(add_to_total(fetches, i));
	vec_each(row, &fetches->rows)
		TRY(latencies_percentiles(&row->latencies, &row->percentiles));
	vec_sort(&fetches->rows, compare_rows);
	return NULL;
}

void fetches_free(struct fetches *fetches)
{
	vec_each(row, &fetches->rows)
		latencies_free(&row->latencies);
	vec_free(&fetches->rows);
	table_free(&fetches->row_by_key);
}
