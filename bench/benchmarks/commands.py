"""Every command on a small and a large input, beside perf's or the nearest that perf has."""

import os
import pty
import re
import select
import shutil
import statistics
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from .. import programs
from ..harness import Bench, BenchError, Command, measure
from ..table import Row, Target
from .memory_report import write_pebs

NO_SLOWER = Target("<=", 1, of_ratio=True)
ENOUGH_SECONDS = 0.3  # a command is not repeated once it has taken this long
SCREEN_SECONDS = 30
SHARE = re.compile(rb"\d\.\d+%")

PERL = shutil.which("perl") or "perl"  # perf puts its own folders first on PATH
HASHING = r"$h{$_ % 5000} .= $_ for 1 .. shift"
COMPILING = ["cc", "-O2", "-S", "-o", "-", str(programs.SOURCES / "five_jobs.c")]
WORKLOADS = {
    "small": [PERL, "-e", HASHING, "50000"],
    "large": ["sh", "-ec", f"{PERL} -e '{HASHING}' 4000000; \"$@\"", "sh", *COMPILING],
}
ACCESSES = {"small": 100, "large": 50_000}

WITHOUT_INPUT = ["--version", "--help", "list sw", "list", "stat true", "buildid-list -k"]
ALIKE = [
    "evlist -v",
    "buildid-list",
    "buildid-list -H",
    "report --header-only",
    "report --stats",
    "report -D",
    "script -F tid,time,misc --show-mmap-events",
    "script -F ip,sym,symoff,insn,insnlen",
    "annotate --stdio -s Perl_hv_common",
]
# With perf, each of these starts with `perf script`.
EXPORTS = {
    "export folded": "out.folded",
    "export pprof": "out.pb.gz",
    "export firefox": "out.json.gz",
    "export perf": "out.data",
    "view": "out.html",
}


def until_exit(command: Command) -> float:
    return measure(command).wall_seconds


def until_first_screen(command: Command) -> float:
    """Until a terminal of its own shows a function's share."""
    terminal, seat = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "PAGER": "cat"}
    termios.tcsetwinsize(seat, (40, 120))
    start, screen = time.perf_counter(), b""
    process = subprocess.Popen(
        command, stdin=seat, stdout=seat, stderr=seat, env=variables, start_new_session=True
    )
    try:
        while not SHARE.search(screen):
            if not select.select([terminal], [], [], SCREEN_SECONDS)[0]:
                raise BenchError(f"{command[0]} showed no profile, only {screen[-200:]!r}")
            screen += os.read(terminal, 1 << 16)
        return time.perf_counter() - start
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(seat)


def milliseconds(
    bench: Bench, command: Command, timer: Callable[[Command], float] = until_exit
) -> float:
    times = [timer(command)]
    while len(times) < bench.runs and sum(times) < ENOUGH_SECONDS:
        times.append(timer(command))
    return 1000 * statistics.median(times)


def row(name: str, sonde: float, perf: float) -> Row:
    return Row(name, "{:.1f} ms", NO_SLOWER, sonde, perf)


def alike(
    bench: Bench, name: str, words: Command, timer: Callable[[Command], float] = until_exit
) -> Row:
    sonde, perf = (milliseconds(bench, [tool.path, *words], timer) for tool in bench.profilers)
    return row(name, sonde, perf)


def reading_rows(bench: Bench, size: str) -> Iterator[Row]:
    path = str(bench.recording)
    for line in ALIKE:
        yield alike(bench, f"{line}: {size}", [*line.split(), "-i", path])
    yield alike(bench, f"report --tui: {size}", ["report", "--tui", "-i", path], until_first_screen)
    yield alike(bench, f"diff: {size}", ["diff", path, path])
    script = milliseconds(bench, [bench.perf.path, "script", "-i", path])
    for name, output in EXPORTS.items():
        command = [bench.sonde.path, name.split()[0], "-i", path, "-o", str(bench.scratch / output)]
        yield row(f"{name}, beside perf script: {size}", milliseconds(bench, command), script)


def run(bench: Bench) -> Iterator[Row]:
    for line in WITHOUT_INPUT:
        yield alike(bench, line, line.split())
    yield Row("doctor", "{:.1f} ms", None, milliseconds(bench, [bench.sonde.path, "doctor"]))
    for size, workload in WORKLOADS.items():
        bench.record(replace(bench.perf, stack_flags=("-g",)), workload, ["-F", "20000"])
        yield from reading_rows(bench, size)
        write_pebs(bench.recording, ACCESSES[size])
        words = ["mem", "report", "--stdio", "-i", str(bench.recording)]
        yield alike(bench, f"mem report --stdio: {size}", words)
