"""The recorder's share of busy cores at 49 Hz."""

import statistics
from collections.abc import Iterator

from .. import programs
from ..harness import Bench, Command
from ..table import Row, Target

FLAGS = ("-F", "49", "--switch-output=10s", "--switch-max-files=2")
TARGET = Target("<", 0.5)
SECONDS = 30  # long enough that reading the binaries, which is done once, does not decide it


def limited(seconds: float, command: Command) -> Command:
    """Ends the command and all that it has started, which is then no failure."""
    return ["sh", "-c", 'timeout "$@"; [ $? = 124 ]', "sh", str(seconds), *command]


def share(bench: Bench, workload: Command) -> float:
    endless = programs.at_once(programs.repeated(workload, 10**9), bench.cores)
    usage = bench.record(bench.sonde, limited(SECONDS, endless), FLAGS)
    return 100 * usage.own_cpu_seconds / (usage.wall_seconds * bench.cores)


def run(bench: Bench) -> Iterator[Row]:
    workloads = {"CPython": programs.cpython(), "clang++": programs.clang()}
    for name, workload in workloads.items():
        figure = statistics.median(share(bench, workload) for _ in range(bench.runs))
        yield Row(f"Recorder's share at 49 Hz: {name}", "{:.2f} %", TARGET, figure)
