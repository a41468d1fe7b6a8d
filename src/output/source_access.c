#include "output/source_access.h"

#include <stdio.h>

#include "base/untrusted.h"

uid_t author_of(const struct module *module)
{
	const struct binary *binary = module->binary;
	struct stat status;

	if (!binary ||
	    fstat(binary->debug.file.elf ? binary->debug.file.fd : binary->file.fd, &status))
		return UNKNOWN_AUTHOR;
	return status.st_uid;
}

static bool has_source_suffix(const char *path)
{
	static const char suffixes[] =
		".c.h.cc.hh.cpp.hpp.cxx.hxx.c++.h++.tcc.ipp.inl.inc.def.cppm.ixx.cu.cuh.m.mm.s.asm"
		".rs.go.zig.d.nim.swift.f.f90.f95.f03.adb.ads.pas.ml.hs.y.l.pyx"
		".js.mjs.cjs.ts.py.rb.lua.jl.java.kt.scala.cs.erl.ex.php.wat.";
	const char *suffix = strrchr(basename(path), '.');
	char dotted[8];

	return suffix && (size_t)snprintf(dotted, sizeof dotted, "%s.", suffix) < sizeof dotted &&
	       strcasestr(suffixes, dotted);
}

/* Whether anyone can reach and read the file, whose path has no links. */
static bool is_public(const struct stat *file, char *path)
{
	struct stat status;

	if (!(file->st_mode & S_IROTH) || stat(path, &status) || status.st_dev != file->st_dev ||
	    status.st_ino != file->st_ino)
		return false;
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';

		bool is_open = stat(path, &status) == 0 && status.st_mode & S_IXOTH;

		*slash = '/';
		if (!is_open)
			return false;
	}
	return true;
}

/* A binary of our own is not above doubt: we may have unpacked it from a stranger's archive. */
const char *source_objection(int fd, const char *path, uid_t author)
{
	char link[32];
	struct stat file;

	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);

	AUTO_FREE char *real = realpath(link, NULL) ?: realpath(path, NULL);

	if (!real || fstat(fd, &file))
		return "cannot be located";
	if (is_public(&file, real))
		return NULL;
	if (author != UNKNOWN_AUTHOR && is_other_user(author))
		return file.st_uid == author
			       ? NULL
			       : "is private, and another user's binary names it; if you trust "
				 "that binary, give --symfs a folder with your own copy";
	if (has_source_suffix(real) || (author != UNKNOWN_AUTHOR && file.st_mode & S_IROTH))
		return NULL;
	return "is private, and not named like source code; if it is, make it readable by all";
}
