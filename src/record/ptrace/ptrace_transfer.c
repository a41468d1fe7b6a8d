#include "record/ptrace/ptrace_transfer.h"

#include <linux/major.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "record/ptrace/ptrace_proc.h"

enum {
	MOST_IN_ONE_CALL = 0x7ffff000, /* the kernel's own limit */
	PATH_SIZE = 64,
};

static bool is_blocking(pid_t tid, int fd)
{
	static const char label[] = "\nflags:";
	char path[PATH_SIZE], text[128];

	snprintf(path, sizeof path, "/proc/%d/fdinfo/%d", tid, fd);

	const char *line =
		file_read_line(AT_FDCWD, path, text, sizeof text) ? strstr(text, label) : NULL;

	return line && !(strtol(line + strlen(label), NULL, 8) & O_NONBLOCK);
}

/* The name of a socket's protocol, such as TCP or UNIX-STREAM, is an attribute of its inode. */
static bool is_stream(const char *path)
{
	char protocol[32] = "";

	getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
	return strstr(protocol, "TCP") || strstr(protocol, "STREAM");
}

/* A short read is usual but from /dev/zero and its kin; a short write to a file has a reason. */
static bool moves_all(pid_t tid, const struct system_call *call)
{
	int fd = (int)call->arguments[0];
	uint64_t flags = call->arguments[3];
	char path[PATH_SIZE];
	struct stat file;

	if (call->number == SYS_getrandom)
		return true;
	snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
	if (stat(path, &file))
		return false;
	switch (call->number) {
	case SYS_read:
		return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEM_MAJOR &&
		       minor(file.st_rdev) <= 9; /* up to urandom, and so not kmsg */
	case SYS_recvfrom:
		return flags == MSG_WAITALL && is_stream(path) && is_blocking(tid, fd);
	case SYS_sendto:
		return !(flags & ~(uint64_t)(MSG_NOSIGNAL | MSG_MORE)) && is_blocking(tid, fd);
	default:
		return (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) ||
			S_ISCHR(file.st_mode)) &&
		       is_blocking(tid, fd);
	}
}

/* Leaves in `piece` what the first unfinished one has left. */
static bool find_rest(pid_t tid, uint64_t pieces, uint64_t count, uint64_t done, uint64_t piece[2])
{
	const size_t size = sizeof(struct iovec);

	for (uint64_t i = 0; i < count; i++) {
		if (thread_read_memory(tid, pieces + i * size, piece, size) != size)
			return false;
		if (done < piece[1]) {
			piece[0] += done;
			piece[1] -= done;
			return true;
		}
		done -= piece[1];
	}
	return false;
}

static bool skip(uint64_t piece[2], uint64_t done)
{
	bool has_more = done < piece[1];

	piece[0] += done;
	piece[1] -= done;
	return has_more;
}

static bool describe_rest(pid_t tid, const struct system_call *call, struct system_call *rest)
{
	const uint64_t *given = call->arguments;
	uint64_t done = (uint64_t)call->result;
	struct msghdr message = { 0 };

	*rest = *call;
	switch (call->number) {
	case SYS_getrandom:
		return skip(rest->arguments, done);
	case SYS_read:
	case SYS_write:
	case SYS_recvfrom:
	case SYS_sendto:
		return skip(rest->arguments + 1, done);
	case SYS_writev:
		rest->number = SYS_write;
		return find_rest(tid, given[1], given[2], done, rest->arguments + 1);
	case SYS_sendmsg:
		*rest = (struct system_call){ SYS_sendto, { given[0], 0, 0, given[2] } };
		thread_read_memory(tid, given[1], &message, sizeof message);
		return find_rest(tid, (uintptr_t)message.msg_iov, message.msg_iovlen, done,
				 rest->arguments + 1);
	default:
		return false;
	}
}

bool transfer_rest(pid_t tid, const struct system_call *call, struct system_call *rest)
{
	return call->result > 0 && call->result < MOST_IN_ONE_CALL &&
	       describe_rest(tid, call, rest) && moves_all(tid, rest);
}
