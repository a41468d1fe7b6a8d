#include "coresight/etm_flow.h"

#include <endian.h>

/* As ETMv4 and ETE number them. */
static enum exception_kind kind_of(uint32_t number)
{
	static const uint8_t kinds[] = {
		[0] = EXCEPTION_RESET,
		[1] = EXCEPTION_DEBUG_HALT,
		[2] = EXCEPTION_CALL,
		[3] = EXCEPTION_TRAP,
		[4] = EXCEPTION_SYSTEM_ERROR,
		[6] = EXCEPTION_INSTRUCTION_DEBUG,
		[7] = EXCEPTION_DATA_DEBUG,
		[10] = EXCEPTION_ALIGNMENT,
		[11] = EXCEPTION_INSTRUCTION_FAULT,
		[12] = EXCEPTION_DATA_FAULT,
		[14] = EXCEPTION_IRQ,
		[15] = EXCEPTION_FIQ,
	};

	return number < ARRAY_SIZE(kinds) && kinds[number] ? kinds[number] : EXCEPTION_OTHER;
}

static uint16_t entry_flags(enum exception_kind kind)
{
	const uint64_t asynchronous = BIT(EXCEPTION_RESET) | BIT(EXCEPTION_DEBUG_HALT) |
				      BIT(EXCEPTION_SYSTEM_ERROR) |
				      BIT(EXCEPTION_INSTRUCTION_DEBUG) | BIT(EXCEPTION_DATA_DEBUG) |
				      BIT(EXCEPTION_IRQ) | BIT(EXCEPTION_FIQ);

	return IS_BRANCH | IS_CALL | (kind == EXCEPTION_SYSCALL ? IS_SYSCALL : IS_INTERRUPT) |
	       (asynchronous & BIT(kind) ? IS_ASYNC : 0);
}

/* As in perf, any indirect branch that does not link is a return. */
static uint16_t branch_flags(const ocsd_generic_trace_elem *range)
{
	if (range->last_i_type != OCSD_INSTR_BR && range->last_i_type != OCSD_INSTR_BR_INDIRECT)
		return 0;
	if (range->last_i_subtype == OCSD_S_INSTR_BR_LINK)
		return IS_BRANCH | IS_CALL;
	if (range->last_i_type == OCSD_INSTR_BR_INDIRECT)
		return IS_BRANCH | IS_RETURN;
	return IS_BRANCH | (range->last_instr_cond ? IS_CONDITIONAL : 0);
}

static enum instruction_set isa_of(const ocsd_generic_trace_elem *element)
{
	return element->isa == ocsd_isa_thumb2 ? ISA_T32
	       : element->isa == ocsd_isa_arm  ? ISA_A32
					       : ISA_A64;
}

void read_instruction(etm_code_reader *read, void *context, uint64_t address,
		      struct flow_facts *facts)
{
	size_t got = read(context, address, facts->code, sizeof facts->code);
	uint8_t size = instruction_size(facts->isa, facts->code);

	facts->code_size = got >= size ? size : 0;
}

static bool follows_svc(const struct etm_flow *flow, uint64_t address)
{
	size_t size = flow->isa == ISA_T32 ? 2 : 4;
	uint32_t word = 0;

	if (flow->client.read_code(flow->client.context, address - size, &word, size) < size)
		return false;
	word = le32toh(word);
	if (flow->isa == ISA_T32)
		return word >> 8 == 0xdf;
	if (flow->isa == ISA_A32)
		return (word >> 24 & 0xf) == 0xf && word >> 28 != 0xf;
	return (word & 0xffe0001f) == 0xd4000001;
}

/* Threads take turns inside their exceptions, so the innermost need not be the one that ends. */
static struct open_exception *exception_left(struct etm_flow *flow, uint64_t target)
{
	struct open_exception *innermost = NULL;

	for (size_t i = flow->depth; i--;) {
		struct open_exception *exception = &flow->exceptions[i];

		if (exception->interrupted.tid != flow->now.tid ||
		    (target && exception->interrupted.level != flow->now.level))
			continue;
		if (exception->return_address == target)
			return exception;
		innermost = innermost ?: exception;
	}
	return innermost;
}

static void forget_exception(struct etm_flow *flow, struct open_exception *exception)
{
	const struct open_exception *end = flow->exceptions + flow->depth--;

	memmove(exception, exception + 1, (size_t)(end - exception - 1) * sizeof *exception);
}

/* Only where the entry was not traced does the code before the target decide. */
static bool leaves_syscall(struct etm_flow *flow, uint64_t target)
{
	struct open_exception *exception = exception_left(flow, target);

	if (!exception)
		return target && follows_svc(flow, target);

	bool is_syscall = exception->is_syscall;

	forget_exception(flow, exception);
	return is_syscall;
}

static void open_source(struct etm_flow *flow, uint64_t address, uint16_t flags)
{
	flow->state = FLOW_HAS_SOURCE;
	flow->open = (struct etm_step){
		.branch = { address, 0, flags, { .isa = flow->isa, .level = flow->now.level } },
		.is_taken = true,
		.source_owner = flow->owner,
	};
	if (flow->client.wants_code && !(flags & IS_TRACE_BEGIN))
		read_instruction(flow->client.read_code, flow->client.context, address,
				 &flow->open.branch.facts);
}

/* The target is 0 if it is not known. */
static void close_source(struct etm_flow *flow, uint64_t target, uint32_t run_length)
{
	struct etm_step *step = &flow->open;

	if (!step->is_taken && !(run_length && flow->client.wants_runs))
		return;
	if (step->branch.facts.is_exception_return)
		step->branch.flags |= leaves_syscall(flow, target) ? IS_SYSCALL : IS_INTERRUPT;
	step->branch.to = target;
	step->branch.facts.target_level = flow->now.level;
	step->run_length = run_length;
	step->run_isa = flow->isa;
	step->run_level = flow->now.level;
	step->run_owner = flow->owner;
	flow->client.on_step(flow->client.context, step);
}

static void end_trace(struct etm_flow *flow)
{
	if (flow->state != FLOW_HAS_SOURCE)
		return;
	flow->open.branch.flags |= IS_BRANCH | IS_TRACE_END;
	flow->open.is_taken = true;
	close_source(flow, 0, 0);
}

static void give_gap(struct etm_flow *flow, enum gap_cause cause, uint64_t address)
{
	const struct etm_step gap = {
		.branch = { address, .facts = { .gap = cause, .level = flow->now.level } },
		.source_owner = flow->owner,
	};

	flow->client.on_step(flow->client.context, &gap);
}

void etm_flow_lose(struct etm_flow *flow, enum gap_cause cause)
{
	uint64_t last = flow->state == FLOW_HAS_SOURCE ? flow->open.branch.from : 0;

	if (flow->state == FLOW_LOST && (cause == GAP_PAUSED || cause == flow->last_loss))
		return;
	end_trace(flow);
	give_gap(flow, cause, last);
	flow->state = FLOW_LOST;
	flow->last_loss = cause;
	flow->depth = 0;
}

static void on_range(struct etm_flow *flow, const ocsd_generic_trace_elem *range)
{
	uint16_t flags = branch_flags(range);

	flow->isa = isa_of(range);
	if (flow->state != FLOW_HAS_SOURCE)
		open_source(flow, 0, IS_BRANCH | IS_TRACE_BEGIN);
	close_source(flow, range->st_addr, range->num_instr_range);
	open_source(flow, range->en_addr - range->last_instr_sz, flags);
	flow->open.is_taken = flags && range->last_instr_exec;
	flow->open.ends_run = true;
	flow->open.source_size = range->last_instr_sz;
}

static void on_missing_code(struct etm_flow *flow, uint64_t address)
{
	if (flow->state == FLOW_HAS_SOURCE && flow->open.is_taken)
		close_source(flow, address, 0);
	else
		end_trace(flow);
	give_gap(flow, GAP_NO_CODE, address);
	flow->state = FLOW_NO_CODE;
}

static void note_entry(struct etm_flow *flow, uint64_t return_address, bool is_syscall)
{
	if (flow->depth == MOST_OPEN_EXCEPTIONS)
		forget_exception(flow, flow->exceptions);
	flow->exceptions[flow->depth++] =
		(struct open_exception){ return_address, flow->now, is_syscall };
}

/* A call has run, and returns to the next instruction. Any other returns to where it struck. */
static uint64_t entry_address(const struct etm_flow *flow, enum exception_kind kind,
			      uint64_t return_address)
{
	if (kind == EXCEPTION_SYSCALL && flow->isa == ISA_T32)
		return return_address - 2;
	return return_address - (kind == EXCEPTION_SYSCALL || kind == EXCEPTION_CALL ? 4 : 0);
}

/* Without a return address, the last instruction that is known to have run stands in. */
static void on_placeless_exception(struct etm_flow *flow, enum exception_kind kind)
{
	uint64_t last =
		flow->state == FLOW_HAS_SOURCE && flow->open.ends_run ? flow->open.branch.from : 0;

	if (!last || flow->open.is_taken)
		end_trace(flow);
	open_source(flow, last, entry_flags(kind) | (last ? 0 : IS_TRACE_BEGIN));
	flow->open.branch.facts.exception = kind;
	note_entry(flow, 0, false);
}

static void on_exception(struct etm_flow *flow, const ocsd_generic_trace_elem *element)
{
	enum exception_kind kind = kind_of(element->exception_number);
	uint64_t return_address = element->en_addr;

	if (!element->excep_ret_addr || kind == EXCEPTION_RESET) {
		on_placeless_exception(flow, kind);
		return;
	}
	/* A program has no other call, so its code need not be at hand. */
	if (kind == EXCEPTION_CALL &&
	    (follows_svc(flow, return_address) ||
	     (flow->state == FLOW_NO_CODE && flow->now.is_known && !flow->now.level)))
		kind = EXCEPTION_SYSCALL;

	uint64_t address = entry_address(flow, kind, return_address);
	bool ends_run =
		flow->state == FLOW_HAS_SOURCE && flow->open.ends_run && !flow->open.is_taken;

	if (flow->state == FLOW_LOST)
		open_source(flow, 0, IS_BRANCH | IS_TRACE_BEGIN);
	if (flow->state == FLOW_HAS_SOURCE)
		close_source(flow, address, 0);
	open_source(flow, address, entry_flags(kind));
	flow->open.ends_run = ends_run;
	flow->open.source_size = (uint8_t)(return_address - address);
	flow->open.branch.facts.exception = kind;
	note_entry(flow, return_address, kind == EXCEPTION_SYSCALL);
}

static void on_return(struct etm_flow *flow)
{
	struct etm_branch *open = &flow->open.branch;

	if (flow->state != FLOW_HAS_SOURCE || open->facts.exception ||
	    open->facts.is_exception_return) {
		end_trace(flow);
		open_source(flow, 0, IS_TRACE_BEGIN);
	}
	open->flags = (open->flags & IS_TRACE_BEGIN) | IS_BRANCH | IS_RETURN;
	open->facts.is_exception_return = flow->open.is_taken = true;
}

static int32_t tid_in(const struct etm_flow *flow, const ocsd_pe_context *context)
{
	uint32_t configr = flow->unit->configr;
	/* Without that option, a VMID is that of a virtual machine. */
	bool is_vmid = configr & ETM_VMID_IS_THREAD ||
		       (configr & ETM_VMIDS && !(configr & ETM_CONTEXT_IDS));

	if (is_vmid)
		return context->vmid_valid ? (int32_t)context->vmid : flow->now.tid;
	return configr & ETM_CONTEXT_IDS && context->ctxt_id_valid ? (int32_t)context->context_id
								   : flow->now.tid;
}

static void on_context(struct etm_flow *flow, const ocsd_generic_trace_elem *element)
{
	uint8_t level = element->context.exception_level & 3;
	/* Under a kernel at EL2, EL1 is a guest's, and so is the EL0 that it returns to. */
	bool is_guest = flow->unit->configr & ETM_VMID_IS_THREAD &&
			(level == 1 || (!level && flow->now.is_guest));

	/* ETE has no packet for a return, and only a return lowers the level. */
	if (flow->unit->is_ete && flow->state == FLOW_NO_CODE && level < flow->now.level)
		on_return(flow);
	flow->isa = isa_of(element);
	flow->now = (struct etm_context){ tid_in(flow, &element->context), level, true, is_guest };
	if (flow->client.on_context)
		flow->client.on_context(flow->client.context, flow->now);
}

/* Later releases add reasons after these, and renumber those that follow. */
static enum gap_cause cause_of_unsync(unsync_info_t reason)
{
	if (reason == UNSYNC_OVERFLOW || reason == UNSYNC_DISCARD)
		return GAP_OVERFLOW;
	return reason < UNSYNC_BAD_PACKET ? GAP_PAUSED : GAP_DAMAGED;
}

void etm_flow_add(struct etm_flow *flow, const ocsd_generic_trace_elem *element)
{
	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		on_range(flow, element);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		on_missing_code(flow, element->st_addr);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		on_exception(flow, element);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
		on_return(flow);
		break;
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		on_context(flow, element);
		break;
	case OCSD_GEN_TRC_ELEM_TIMESTAMP:
		if (flow->client.on_timestamp)
			flow->client.on_timestamp(flow->client.context, element->timestamp);
		break;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		etm_flow_lose(flow, element->trace_on_reason == TRACE_ON_OVERFLOW ? GAP_OVERFLOW
										  : GAP_PAUSED);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH: /* the unit was told to leave the path out */
		etm_flow_lose(flow, GAP_PAUSED);
		break;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
		etm_flow_lose(flow, cause_of_unsync(element->unsync_eot_info));
		return;
	default:
		return;
	}
	flow->has_synced = true;
}

void etm_flow_restart(struct etm_flow *flow)
{
	*flow = (struct etm_flow){ flow->client, flow->unit, flow->owner, .now.tid = -1 };
}
