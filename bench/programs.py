"""The commands that get profiled. At scale 1 each real program works for a few seconds."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from .harness import Command, output_of

SOURCES = Path(__file__).resolve().parent / "workloads"
TESTS = SOURCES.parents[1] / "tests"


def repeated(command: Command, times: int) -> Command:
    loop = f"i=0; while [ $((i += 1)) -le {times} ]; do {shlex.join(command)}; done"
    return ["sh", "-ec", loop]


def at_once(command: Command, copies: int) -> Command:
    return ["sh", "-c", f"{shlex.join(command)} & " * copies + "wait"]


def clang(scale: int = 1, sources: Path = SOURCES) -> Command:
    command = ["clang++", "-O2", "-S", "-o", "-", str(sources / "regex.cc")]
    return command if scale == 1 else repeated(command, scale)


def cpython(scale: int = 1) -> Command:
    return [sys.executable, str(SOURCES / "orders.py"), str(scale)]


def node(scale: int = 1) -> Command:
    # The node on PATH may be a version manager's shim.
    interpreter = output_of(["node", "--print", "process.execPath"]).strip()
    return [interpreter, str(SOURCES / "orders.js"), str(scale)]


def build(scratch: Path, source: Path, *flags: str) -> str:
    program = str(scratch / source.stem)
    output_of(["cc", *flags, "-o", program, str(source)])
    return program


def of_tests(scratch: Path, name: str, *flags: str) -> str:
    """Builds one of tests/programs."""
    return build(scratch, TESTS / "programs" / name, "-O2", "-D_GNU_SOURCE", *flags)


def deep_stack(scratch: Path) -> Command:
    return [build(scratch, SOURCES / "deep_stack.c", "-O1")]


# perf 7.3 shows no inlines in a PIE, and cannot unwind what lld has linked.
C_FLAGS = ["-O2", "-fno-omit-frame-pointer", "-no-pie"]
RUST_FLAGS = "-O -Cforce-frame-pointers -Crelocation-model=static -Clink-arg=-fuse-ld=bfd".split()
COMPILERS = {
    "C": ["cc", *C_FLAGS, str(SOURCES / "ledger.c")],
    "C++": ["g++", *C_FLAGS, str(SOURCES / "logs.cc")],
    "Rust": ["rustc", *RUST_FLAGS, "--edition=2021", str(SOURCES / "routes.rs")],
}


def compiled(scratch: Path, language: str, debug_info: bool) -> str:
    """A program that works for as many seconds as its argument says."""
    compiler = COMPILERS[language]
    program = str(scratch / (Path(compiler[-1]).stem + ("-g" if debug_info else "")))
    # Not stripped afterwards, as its build ID would then lead to the other's debug info.
    without = ["-Cstrip=debuginfo"] if language == "Rust" else []
    output_of([*compiler, *(["-g"] if debug_info else without), "-o", program])
    return program


REAL: dict[str, Callable[[int], Command]] = {"clang++": clang, "CPython": cpython, "node": node}
