"""The recorder's own CPU time, without its workload's."""

from collections.abc import Iterator

from .. import programs
from ..harness import Bench
from ..table import Row, Target

TARGET = Target("<=", 1 / 3, of_ratio=True)


def run(bench: Bench) -> Iterator[Row]:
    for name, workload in programs.REAL.items():
        times = bench.medians(lambda profiler: bench.record(profiler, workload(1)).own_cpu_seconds)
        yield Row(f"Recorder's CPU: {name}", "{:.3f} s", TARGET, *times)
