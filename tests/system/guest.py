"""Runs shell commands on Debian 12's kernel, 6.1, in an emulated machine with no network.

It is the place for what a test must not do to its host, such as setting sysctls or recording the
whole system, and for what only an old kernel shows.

    boot = guest.run(
        ["sysctl kernel.perf_event_paranoid=2", guest.as_user("sonde record -o x.data -- true")],
        programs=[os.environ["SONDE"]],
        fetch=["/tmp/x.data"],
    )
    boot.results[1].returncode, boot.results[1].stderr, boot.files["/tmp/x.data"]
"""

import contextlib
import fcntl
import functools
import os
import re
import shlex
import shutil
import stat
import subprocess
import sys
import tarfile
import tempfile
import unittest
import zlib
from dataclasses import dataclass
from pathlib import Path

KERNEL_VERSION = "6.1"
USER = "user"
USER_ID = 1000
MEMORY_MIB = 2048
KEPT_MODULES = ("brd", "loop")


@dataclass(frozen=True)
class Architecture:
    debian_name: str
    qemu: str
    machine: tuple
    console: str


X86_64 = Architecture("amd64", "qemu-system-x86_64", ("-M", "pc", "-cpu", "Nehalem"), "ttyS0")
# Its emulated PMU counts cycles, and interrupts when they overflow.
ARM64 = Architecture(
    "arm64", "qemu-system-aarch64", ("-M", "virt", "-cpu", "cortex-a72"), "ttyAMA0"
)


@dataclass(frozen=True)
class Boot:
    results: list  # a subprocess.CompletedProcess for each command, with text output
    files: dict  # the bytes of each fetched file that existed, by path
    console: str


class GuestError(Exception):
    """The guest hung or died. The message ends with its console."""


# The results leave as a tar archive on a raw disk, since a serial port is slow. The disk is NVMe
# because the cloud kernel has that driver built in, and so needs no module.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/bin HOME=/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tracefs tracefs /sys/kernel/tracing
ln -s /proc/self/fd /dev/fd
cd /tmp
for job in /jobs/*.sh; do
    echo "+ $(cat $job)"
    sh $job </dev/null >$job.stdout 2>$job.stderr
    echo $? >$job.status
done
until [ -b /dev/nvme0n1 ]; do sleep 0.05; done
tar -chf - /jobs {fetch} | dd of=/dev/nvme0n1 obs=1M conv=fsync status=none
reboot -f
"""

# The hooks of an update would refresh the host's own caches.
APT_CONF = """
Dir::State "{state}";
Dir::State::status "/dev/null";
Dir::Cache "{state}";
APT::Architecture "{name}";
#clear APT::Architectures;
APT::Architectures {{ "{name}"; }};
Acquire::Languages "none";
#clear APT::Update;
"""


def as_user(command):
    """The shell command that runs `command` as an ordinary user."""
    return f"su -m {USER} -c {shlex.quote(command)}"


def run(commands, *, programs=(), files=None, fetch=(), timeout=120, architecture=X86_64):
    """Boots once, and runs each of `commands` in turn in its own shell, as root in /tmp.

    programs: executables of the host. They and their libraries keep their paths in the guest, and
              are on its PATH beside busybox's tools. busybox's shell prefers its own tool to a
              program of the same name, so give such a program by its path.
    files:    further contents (bytes or text), by their paths in the guest.
    fetch:    absolute paths of files to bring back after the last command.
    timeout:  seconds, for the whole boot.

    Raises unittest.SkipTest where QEMU or the kernel cannot be had.
    """
    if not shutil.which(architecture.qemu):
        raise unittest.SkipTest(f"{architecture.qemu} is not installed")
    kernel = _kernel(architecture)
    jobs = {f"/jobs/{index:04}.sh": command for index, command in enumerate(commands)}
    contents = {
        "/init": INIT.format(fetch=shlex.join(fetch)),
        "/bin/busybox": _busybox(architecture).read_bytes(),
        "/etc/passwd": f"root::0:0::/tmp:/bin/sh\n{USER}::{USER_ID}:{USER_ID}::/tmp:/bin/sh\n",
        "/etc/group": f"root::0:\n{USER}::{USER_ID}:\n",
        **jobs,
        **(files or {}),
    }
    with tempfile.TemporaryDirectory(prefix="sonde-guest-") as folder:
        initramfs, disk = Path(folder, "initramfs"), Path(folder, "disk")
        _write_initramfs(initramfs, contents, programs)
        console = _boot(architecture, kernel, initramfs, disk, timeout)
        # QEMU 7.2 can keep a stale breakpoint in code that the kernel has patched for an event.
        if "softlockup: hung tasks" in console:
            print(f"The guest locked up, and is booted once more:\n{console}", file=sys.stderr)
            console = _boot(architecture, kernel, initramfs, disk, timeout)
        returned = _read_archive(disk)

    if not all(f"{job}.status" in returned for job in jobs):
        raise GuestError(f"the guest stopped before it gave its results:\n{console}")
    results = [
        subprocess.CompletedProcess(
            command,
            int(returned[f"{job}.status"]),
            returned[f"{job}.stdout"].decode(errors="replace"),
            returned[f"{job}.stderr"].decode(errors="replace"),
        )
        for job, command in jobs.items()
    ]
    return Boot(results, {path: returned[path] for path in fetch if path in returned}, console)


def _boot(architecture, kernel, initramfs, disk, timeout):
    """Runs the guest to its end, and returns what it wrote to its console."""
    with disk.open("wb") as sparse:
        sparse.truncate(MEMORY_MIB << 20)
    # Self-tests and mitigations only cost time under emulation.
    arguments = f"console={architecture.console} quiet panic=-1 cryptomgr.notests mitigations=off"
    arguments += " softlockup_panic=1"
    command = [
        architecture.qemu,
        *architecture.machine,
        *f"-accel tcg -nic none -smp 2 -m {MEMORY_MIB}".split(),
        *"-nodefaults -display none -serial stdio -no-reboot".split(),
        *("-kernel", kernel, "-initrd", initramfs, "-append", arguments),
        *("-drive", f"file={disk},format=raw,if=none,id=results,cache=unsafe"),
        *("-device", "nvme,drive=results,serial=results"),
    ]
    with tempfile.TemporaryFile("w+", errors="replace") as console:
        try:
            status = subprocess.call(
                command, stdin=subprocess.DEVNULL, stdout=console, stderr=console, timeout=timeout
            )
            problem = f"QEMU exited with status {status}" if status else None
        except subprocess.TimeoutExpired:
            problem = f"the guest did not finish in {timeout} s"
        console.seek(0)
        text = console.read()
    if problem:
        raise GuestError(f"{problem}:\n{text}")
    return text


def _read_archive(path):
    with tarfile.open(path, "r:") as archive:
        return {
            f"/{member.name}": archive.extractfile(member).read()
            for member in archive
            if member.isfile() or member.islnk()
        }


def _write_initramfs(path, contents, programs):
    """Writes a cpio archive in which every file is open to the ordinary user."""
    entries = {}

    def add(name, mode, data=b""):
        name = Path(os.path.normpath(name))
        for parent in reversed(name.parents):
            entries.setdefault(parent, (stat.S_IFDIR | 0o755, b""))
        entries[name] = (mode, data.encode() if isinstance(data, str) else data)

    # The root is itself a tmpfs. Another one on /tmp would hide the programs built there.
    add("/tmp", stat.S_IFDIR | 0o1777)
    for folder in ("/proc", "/sys", "/dev"):
        add(folder, stat.S_IFDIR | 0o755)
    for program in map(os.path.abspath, programs):
        add(f"/usr/local/bin/{os.path.basename(program)}", stat.S_IFLNK | 0o777, program)
        for file in [program, *_libraries(program)]:
            add(file, stat.S_IFREG | 0o755, Path(file).read_bytes())
    for name, data in contents.items():
        add(name, stat.S_IFREG | 0o755, data)

    with path.open("wb") as archive:
        for name, (mode, data) in entries.items():
            _write_cpio_entry(archive, f".{name}", mode, data)
        _write_cpio_entry(archive, "TRAILER!!!", 0, b"")


def _write_cpio_entry(archive, name, mode, data):
    name = os.fsencode(name) + b"\0"
    # inode, mode, uid, gid, links, mtime, size, four device numbers, name size, checksum
    fields = (0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
    for part in (b"070701" + b"%08x" * len(fields) % fields + name, data):
        archive.write(part + bytes(-len(part) % 4))


def _libraries(program):
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return re.findall(r"(?:^\t|=> )(/.*) \(0x", listing, re.MULTILINE)


@contextlib.contextmanager
def _cache_entry(architecture, name):
    """Its path, under a lock: tests run side by side, and only the first must download it."""
    cache(architecture).mkdir(parents=True, exist_ok=True)
    with open(cache(architecture) / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield cache(architecture) / name


def _kernel_package(architecture):
    """The metapackage names the current build, whose own name changes with each update."""
    metapackage = f"linux-image-cloud-{architecture.debian_name}"
    depends = _package_tool("apt-cache", *_apt_options(architecture), "depends", metapackage)
    match = re.search(rf"linux-image-{re.escape(KERNEL_VERSION)}\.[^\s:]+", depends)
    if not match:
        raise unittest.SkipTest(f"apt offers no Debian kernel {KERNEL_VERSION} here")
    return match[0]


def _kernel(architecture):
    with _cache_entry(architecture, "linux") as folder:
        if not folder.exists():
            _download(architecture, folder, _kernel_package(architecture))
            for module in list(folder.rglob("*.ko")):
                if module.stem not in KEPT_MODULES:
                    module.unlink()
    return next(folder.rglob("vmlinuz-*"))


def kernel_module(name, architecture=X86_64):
    """The file of one of KEPT_MODULES, and the path that it has on a real machine."""
    root = _kernel(architecture).parents[1]
    file = next(root.rglob(f"{name}.ko"))
    return file, f"/{file.relative_to(root)}"


def _busybox(architecture):
    # Installing busybox-static would remove the host's busybox.
    return next(unpacked(architecture, "tools", "busybox-static").rglob("bin/busybox"))


def unpacked(architecture, name, *packages):
    """A folder with the files of Debian packages, downloaded on first use and never installed."""
    with _cache_entry(architecture, f"{name}-{zlib.crc32(repr(packages).encode()):08x}") as folder:
        if not folder.exists():
            _download(architecture, folder, *packages)
    return folder


def _download(architecture, target, *packages):
    options = _apt_options(architecture)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        _package_tool("apt-get", *options, "download", *packages, cwd=folder)
        for package in list(Path(folder).glob("*.deb")):
            _package_tool("dpkg-deb", "--extract", package, Path(folder, target.name))
        Path(folder, target.name).rename(target)


@functools.cache
def _apt_options(architecture):
    """Fetches lists of our own from the host's sources. The host's apt stays as it is."""
    state = cache(architecture) / "apt"
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    (state / "apt.conf").write_text(APT_CONF.format(state=state, name=architecture.debian_name))
    options = ("--config-file", state / "apt.conf")
    # One broken third-party source fails the update, though the lists that we need are fine.
    _package_tool("apt-get", *options, "update", check=False)
    return options


def cache(architecture):
    """The folder, in the build tree, that keeps what is fetched or built for this guest."""
    build = Path(os.environ.get("SONDE_BUILD") or Path(__file__).resolve().parents[2] / "build")
    # The sanitizers' tree lies inside the main one, and shares its downloads.
    if (build.parent / "CMakeCache.txt").exists():
        build = build.parent
    return build.absolute() / "guest" / architecture.debian_name


def _package_tool(*command, cwd=None, check=True):
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    except (FileNotFoundError, subprocess.TimeoutExpired) as error:
        raise unittest.SkipTest(f"cannot get the guest's packages: {error}") from error
    if check and done.returncode:
        raise unittest.SkipTest(f"cannot get the guest's packages: {done.stderr.strip()}")
    return done.stdout
