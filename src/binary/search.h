/* Where the user has told us to look for files. */
#pragma once

/* Any member may be NULL. */
struct search {
	const char *symfs;	    /* a folder that stands for the profiled machine's root */
	const char *build_id_cache; /* perf's */
	const char *kallsyms, *vmlinux;
	/* Shows how a download goes; NULL text ends it. Any thread may call it. */
	void (*show_progress)(const char *text);
	/* Says one line that the user should read. Any thread may call it. */
	void (*warn)(const char *text);
};
