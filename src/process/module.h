/* Modules: the files and other sources of code that processes map. Processes share them. */
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "base/table.h"
#include "binary/kernel_files.h"
#include "process/origin.h"

#define VDSO_PATH "[vdso]"
#define VDSO32_PATH "[vdso32]"
#define ANONYMOUS_PATH "[jit]"
#define CUT_PATH "[cut]"

enum module_kind {
	MODULE_FILE,
	MODULE_VDSO,
	MODULE_ANONYMOUS, /* code made at run time */
	MODULE_KERNEL,	  /* the kernel, or one of its own modules */
	MODULE_UNMAPPED,  /* stands in where no mapping holds an address */
	MODULE_CUT,	  /* stands in for the frames that a cut stack lacks */
	MODULE_DATA, /* memory without symbols: [heap], [stack], //anon, or any that is shared */
};

/* Its place is a file offset, or an address in a module that has no file. */
struct function {
	struct module *module;
	uint64_t start, end;
	char *symbol;	  /* mangled; NULL if it has none */
	uint32_t index;	  /* counts up from 0 over all modules */
	bool is_settled;  /* no better name is to be had */
	bool is_inlined;  /* it stands for all inlined copies in its module, and has no bounds */
	bool is_variable; /* it is no code; its module's variables own it */
};

/* Even one that has no name may have them, from CFI. */
static inline bool has_bounds(const struct function *function)
{
	return function->start < function->end;
}

/* Where a running process has a module mapped, for when its path does not lead to it. */
struct sighting {
	pid_t pid; /* 0 in a recording */
	uint64_t start, end;
};

struct module {
	uint32_t number; /* counts up from 0 */
	enum module_kind kind;
	struct modules *owner;
	char *path;
	const char *name;  /* the last part of that, or perf's name for a module of the kernel */
	struct file_id id; /* as its mappings give it */
	struct build_id found_build_id; /* from elsewhere, in case they give none */
	uint64_t modified; /* if not 0, the file is the right one only with this time of change */
	struct extent extent; /* of its first mapping */
	struct module *next_with_hash;
	struct sighting sighting;

	pthread_mutex_t lock; /* unwinder threads hold it while they use the binary */
	struct binary *binary;
	bool open_tried;
	bool was_found;		/* by us, or by the recorder */
	bool in_use;		/* for modules_close_unused */
	bool is_wanted;		/* for modules_keep_wanted */
	bool named_by_recorder; /* the recording carries the names that were to be had */
	size_t holders;		/* frames that the recorder keeps between runs of the pipeline */

	struct function *unknown;    /* for addresses that lie in no function */
	struct variables *variables; /* NULL until they are loaded; the namer owns them */

	/* Of MODULE_DATA. */
	bool is_shared;		  /* an offset in it is the same memory in every process */
	struct module *continues; /* the file just before it, whose .bss it may be */
	struct module *plain;	  /* with that: the module of the same name that continues none */

	uint64_t unnamed_samples;
};

struct modules {
	VEC(struct module *) all;
	struct table by_hash;
	struct module *kernel, *unmapped, *cut;
	struct search search;
	struct finder finder;
	struct origin origin;
};

MUST_CHECK struct sonde_error *modules_init(struct modules *modules);
void modules_free(struct modules *modules);

/* Says that the modules are a recording's, whose descriptor is `fd`. Only then do they download. */
void modules_set_recording(struct modules *modules, const struct features *features, int fd);

/* For another boot: what is found from now on is another module, and the old one stays valid. */
MUST_CHECK struct sonde_error *modules_renew_kernel(struct modules *modules);

/* Finds the module, or adds it. */
MUST_CHECK struct sonde_error *modules_get(struct modules *modules, const char *path,
					   const struct file_id *id, bool in_kernel,
					   struct module **module);

/* The same for a mapping that holds no code. `before` is mapped just under it, or is NULL. */
MUST_CHECK struct sonde_error *modules_get_data(struct modules *modules,
						const struct mmap_record *mmap,
						struct module *before, struct module **module);

/* For recordings that list build IDs apart from their mappings. It affects later modules only. */
MUST_CHECK struct sonde_error *modules_expect(struct modules *modules, const char *path,
					      const struct build_id *id, bool in_kernel);

/* Where there is no build ID, this helps to tell the file. */
static inline void module_note_mapping(struct module *module, const struct mmap_record *mmap,
				       uint64_t time)
{
	if (!module->extent.size)
		module->extent = (struct extent){ mmap->offset, mmap->length, time };
}

/* Closes the binaries whose modules are not marked in_use, and clears the marks. */
void modules_close_unused(struct modules *modules);

/* Frees those that are not marked is_wanted, numbers the rest anew, and clears the marks. */
void modules_keep_wanted(struct modules *modules);

/* Opens module->binary if need be. It stays NULL unless the very file that was mapped is found. */
MUST_CHECK struct sonde_error *module_open(struct module *module);

/* Not the device, nor an inode's top bits: overlayfs and btrfs give stat their own. */
static inline bool is_same_inode(const struct stat *status, const struct file_id *id)
{
	return id->inode && (uint32_t)status->st_ino == (uint32_t)id->inode;
}

/* For a function that has no symbol: MODULE+0xSTART if it has bounds, and else [unknown]. */
void put_nameless_label(struct buffer *out, const struct function *function);

/* How a recording refers to it: by build ID if one is known. */
static inline struct file_id module_file_id(const struct module *module)
{
	return module->found_build_id.size && !module->id.build_id.size
		       ? (struct file_id){ module->found_build_id }
		       : module->id;
}

static inline const struct build_id *module_build_id(const struct module *module)
{
	return module->id.build_id.size ? &module->id.build_id : &module->found_build_id;
}
