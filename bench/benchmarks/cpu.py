"""The recorder's own CPU time, without its workload's."""

from collections.abc import Iterator
from dataclasses import replace

from .. import programs
from ..harness import Bench
from ..table import Row, Target

TARGET = Target("<=", 1 / 3, of_ratio=True)


def run(bench: Bench) -> Iterator[Row]:
    for name, workload in programs.REAL.items():
        times = bench.medians(lambda profiler: bench.record(profiler, workload(1)).own_cpu_seconds)
        yield Row(f"Recorder's CPU: {name}", "{:.3f} s", TARGET, *times)
        # Copying each binary to ~/.debug is perf's way to name samples later, and can be left out.
        lean = replace(bench.perf, stack_flags=(*bench.perf.stack_flags, "--no-buildid-cache"))
        seconds = bench.record(lean, workload(1)).own_cpu_seconds
        yield Row("  beside perf --no-buildid-cache", "{:.3f} s", None, times[0], seconds)
