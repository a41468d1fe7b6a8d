"""What the system tests share: running sonde and perf, and building the programs to profile."""

import collections
import functools
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
PROGRAMS = TESTS / "programs"
SONDE = Path(os.environ.get("SONDE", TESTS.parent / "build/sonde")).resolve()
SANITIZED = os.environ.get("SONDE_SANITIZED") == "1"
TIMEOUT = 60

# Options for run() and Popen that make the child an ordinary user. Use public() for its program.
USER_ID = 65534 if os.geteuid() == 0 else os.geteuid()
AS_USER = {"user": USER_ID, "group": USER_ID, "extra_groups": []} if os.geteuid() == 0 else {}

CUT = "[cut]"
KERNEL = "[kernel.kallsyms]"

Symbol = collections.namedtuple("Symbol", "name start size")

_COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".cpp": "g++", ".rs": "rustc"}
_LINKERS = {"-fuse-ld=lld": "ld.lld", "-fuse-ld=mold": "ld.mold"}

_root = tempfile.TemporaryDirectory(prefix="sonde-test-")
os.chmod(_root.name, 0o755)

# No test may reach a server that it has not started.
os.environ.pop("DEBUGINFOD_URLS", None)


def new_folder(mode=0o755):
    """An empty folder that lasts until the tests end."""
    folder = Path(tempfile.mkdtemp(dir=_root.name)).resolve()
    folder.chmod(mode)
    return folder


def require(tool):
    """The path of a tool. Skips the test if there is none."""
    path = shutil.which(tool)
    if not path:
        raise unittest.SkipTest(f"{tool} is not installed")
    return path


def run(*command, status=0, timeout=TIMEOUT, input=None, text=True, **options):
    """Runs a command to its end, and fails unless it exits with `status` (None allows any).

    Other options are Popen's. A command that takes too long is killed with its descendants.
    """
    command = [word if isinstance(word, bytes) else str(word) for word in command]
    defaults = {
        "stdin": subprocess.DEVNULL if input is None else subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "start_new_session": True,
        **({"encoding": "utf-8", "errors": "surrogateescape"} if text else {}),
    }
    shown = shlex.join(map(os.fsdecode, command))
    with subprocess.Popen(command, **{**defaults, **options}) as process:
        try:
            out, err = process.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            try:
                os.killpg(process.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
            raise AssertionError(f"{shown} did not end in {timeout} s") from None
    if status is not None and process.returncode != status:
        raise AssertionError(f"{shown} exited with {process.returncode}, not {status}:\n{err}")
    return subprocess.CompletedProcess(command, process.returncode, out, err)


@functools.cache
def public(program):
    """A copy of a program that an ordinary user can reach, as the build tree may be private."""
    return Path(shutil.copy(program, new_folder()))


def check_sanitizers(result):
    """Gives a result back, unless a sanitizer has reported something, whatever the status."""
    errors = os.fsdecode(result.stderr or "")
    if "Sanitizer" in errors or "runtime error:" in errors:
        raise AssertionError(errors)
    return result


def sonde(*args, as_user=False, **options):
    """Runs sonde, with run()'s options."""
    program, user = (public(SONDE), AS_USER) if as_user else (SONDE, {})
    return check_sanitizers(run(program, *args, **user, **options))


def record(*args, output=None, **options):
    """Runs `sonde record ARGS`. The result's `path` is the file, a new one unless given."""
    path = output or new_folder(0o777) / "perf.data"
    result = sonde("record", "-o", path, *args, **options)
    result.path = path
    return result


def samples(path, *args):
    """The samples of a recording, as `sonde script --json ARGS` gives them."""
    lines = sonde("script", "--json", "-f", "-i", path, *args, text=False).stdout.splitlines()
    return [json.loads(line) for line in lines]


def report(path):
    """What `sonde report --json` gives."""
    return json.loads(sonde("report", "--json", "-f", "-i", path, text=False).stdout)


def names(sample):
    """The functions of a sample's user stack, leaf first. One that has no name is None."""
    return [frame["sym"] for frame in sample["stack"] if int(frame["ip"], 16) < 1 << 63]


@functools.cache
def build(source, *flags, compiler=None):
    """Compiles tests/programs/SOURCE, once for each set of flags, and returns the program.

    It is optimised unless the flags say otherwise, and any user may run it.
    """
    source = PROGRAMS / source
    compiler = require(compiler or _COMPILERS[source.suffix])
    for flag in _LINKERS.keys() & flags:
        require(_LINKERS[flag])
    defaults = ["-Copt-level=2"] if source.suffix == ".rs" else ["-O2", "-D_GNU_SOURCE", "-pthread"]
    program = new_folder() / source.stem
    run(compiler, *defaults, source, *flags, "-o", program)
    program.chmod(0o755)
    return program


def symbols(program, kinds=None):
    """Those that a program defines, by name. `kinds` has nm's letters for those to keep."""
    listing = run(require("nm"), "--portability", "--defined-only", program).stdout
    return [
        Symbol(name, int(start, 16), int(size[0], 16) if size else 0)
        for name, kind, start, *size in map(str.split, listing.splitlines())
        if not kinds or kind in kinds
    ]


def addresses(program):
    """The address of each symbol."""
    return {symbol.name: symbol.start for symbol in symbols(program)}


@functools.cache
def perfs():
    """Maps (major, minor) to the system's perf and those in SONDE_PEER_PERFS. Skips if none."""
    found = {}
    for perf in ["perf", *os.environ.get("SONDE_PEER_PERFS", "").split(":")]:
        path = shutil.which(os.path.expanduser(perf))
        # Ubuntu's perf is a script, which fails if the running kernel's own is not installed.
        words = run(path, "--version", status=None).stdout.split() if path else []
        if words[:2] == ["perf", "version"] and words[2:]:
            found[tuple(map(int, words[2].split(".")[:2]))] = path
    if not found:
        raise unittest.SkipTest("no working perf is installed")
    return found


def newest_perf(at_least=(0, 0)):
    """The last of perfs(). Skips if it is older than that version."""
    version, perf = max(perfs().items())
    if version < at_least:
        raise unittest.SkipTest("needs perf %d.%d or later in SONDE_PEER_PERFS" % at_least)
    return perf


class TestCase(unittest.TestCase):
    """Gives each test `scratch`, an empty folder that any user may write in."""

    def setUp(self):
        self.scratch = new_folder(0o777)
        self.addCleanup(shutil.rmtree, self.scratch)
