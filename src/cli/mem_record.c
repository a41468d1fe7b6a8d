/* `sonde mem record` is `record`, with events of its own choice and a few more options. */
#include <stdio.h>

#include "cli/cli.h"
#include "cli/record_options.h"
#include "kernel/diagnose.h"
#include "record/memory_events.h"

enum {
	OPTION_LDLAT = FIRST_AFTER_RECORD,
};

struct mem_settings {
	struct record_settings record;
	struct memory_request request;
	bool lists;
};

static const struct option_spec own_specs[] = {
	{ 't', "type", "LIST", "load, store, or both (the default)" },
	{ OPTION_LDLAT, "ldlat", "CYCLES", "sample only loads that take so long (default: 30)" },
	{ 'e', "event", "LIST", "sample these instead; 'list' shows what would be chosen" },
	{ 'K', "all-kernel", NULL, "sample only the kernel" },
	{ 'U', "all-user", NULL, "sample only user mode" },
	{ 'p', "phys-data", NULL, "record physical addresses too" },
	{ 'g', NULL, NULL, "record whole stacks" },
	{ 0 },
};

/* With perf's names for each vendor's events. 0 for any other word. */
static unsigned operations_named(const char *name)
{
	if (equal(name, "load") || equal(name, "ldlat-loads") || equal(name, "spe-load"))
		return MEMORY_LOADS;
	if (equal(name, "store") || equal(name, "ldlat-stores") || equal(name, "spe-store"))
		return MEMORY_STORES;
	return equal(name, "mem-ldst") || equal(name, "spe-ldst") ? MEMORY_BOTH : 0;
}

static struct sonde_error *add_operation(char *name, void *result)
{
	unsigned *operations = result;

	*operations |= operations_named(name);
	return operations_named(name) ? NULL
				      : error_new(EINVAL, "'%s' is neither load nor store", name);
}

static struct sonde_error *choose_events(struct mem_settings *settings, const char *list)
{
	unsigned operations = 0;

	if (equal(list, "list")) {
		settings->lists = true;
		return NULL;
	}

	struct sonde_error *error = parse_list(list, add_operation, &operations);

	settings->request.operations |= operations;
	if (!error || operations)
		return error;
	sonde_error_free(error);
	return record_option_apply(&settings->record, 'e', list);
}

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct mem_settings *settings = context;

	switch (id) {
	case 't':
		return parse_list(value, add_operation, &settings->request.operations);
	case OPTION_LDLAT:
		settings->request.has_latency = true;
		return parse_number(value, 0, UINT16_MAX, &settings->request.least_latency);
	case 'e':
		return choose_events(settings, value);
	case 'K':
		return record_option_apply(&settings->record, OPTION_ALL_KERNEL, value);
	case 'U':
		return record_option_apply(&settings->record, OPTION_ALL_USER, value);
	case 'p':
		return record_option_apply(&settings->record, OPTION_PHYS_DATA, value);
	default:
		return record_option_apply(&settings->record, id % LOST_LETTER, value);
	}
}

static int list_events(struct memory_request request)
{
	static const char *const names[] = { NULL, "load", "store", "load,store" };

	for (request.operations = MEMORY_LOADS; request.operations <= MEMORY_BOTH;
	     request.operations++) {
		AUTO_BUFFER struct buffer list = { 0 }, reason = { 0 };
		struct sonde_error *error = memory_events_find(&request, false, &list);

		if (error)
			put_on_one_line(&reason, sonde_error_message(error));
		printf("%-11s %s%s\n", names[request.operations],
		       error ? "page-faults, as " : buffer_text(&list), buffer_text(&reason));
		sonde_error_free(error);
	}
	return EXIT_SUCCESS;
}

static struct sonde_error *add_events(struct mem_settings *settings)
{
	struct memory_request *request = &settings->request;

	if (settings->record.options.events->list.count)
		return request->operations || request->has_latency
			       ? error_new(EINVAL, "-t and --ldlat choose events, and so does -e")
			       : NULL;
	if (request->operations == MEMORY_STORES && request->has_latency)
		return error_new(EINVAL, "--ldlat chooses among loads, and -t asks for none");
	request->operations = request->operations ?: MEMORY_BOTH;
	return memory_events_add(request, &settings->record.options);
}

int run_mem_record(int argc, char **argv)
{
	struct option_spec specs[MOST_RECORD_OPTIONS] = { 0 };
	const struct command_spec command = {
		"Usage: sonde mem record [OPTION]... [--] COMMAND [ARGUMENT]...\n"
		"Samples loads and stores, with their addresses, sources and latencies, through\n"
		"Intel's PEBS, AMD's IBS or Arm's SPE. Without those, it records page faults.\n",
		specs,
		apply,
		.runs_program = true,
		.examples = "  sonde mem record -- ./server  # then: sonde mem report\n",
	};
	struct mem_settings settings = { 0 };
	struct record_options *options = &settings.record.options;
	int status = say_error(record_settings_init(&settings.record, argv), EXIT_FAILURE);

	record_specs_merge(own_specs, specs);
	options->stack_mode = STACKS_NONE;
	options->data_addresses = options->weights = options->sample_cpu = true;
	if (!status && record_settings_read(&command, argc, argv, &settings.record, &status)) {
		if (settings.lists)
			status = list_events(settings.request);
		else if (!(status = say_error(add_events(&settings), EXIT_USAGE)))
			return record_and_end(&settings.record);
	}
	record_settings_free(&settings.record);
	return status;
}
