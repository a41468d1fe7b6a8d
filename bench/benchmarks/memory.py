"""The recorder's own peak memory, and how it grows with time and with processes."""

from collections.abc import Iterator

from .. import programs
from ..harness import Bench, Command, Profiler
from ..table import Row, Target

SMALL = Target("<", 150)
# Ten times the work may add a quarter: a longer run meets more code, and so more unwind rules.
FLAT = Target("<=", 1.25)


def peak_mb(bench: Bench, profiler: Profiler, workload: Command) -> float:
    return bench.record(profiler, workload, memory=True).own_peak_bytes / 1e6


def compare(bench: Bench, name: str, usual: Command, tenfold: Command) -> Iterator[Row]:
    sonde, perf = (peak_mb(bench, profiler, usual) for profiler in bench.profilers)
    yield Row(f"Recorder's memory: {name}", "{:.1f} MB", SMALL, sonde, perf)
    # perf sits this out, as it would write gigabytes.
    grown = peak_mb(bench, bench.sonde, tenfold)
    yield Row("  with ten times the work", "{:.1f} MB", SMALL, grown)
    yield Row("  growth", "{:.2f} x", FLAT, grown / sonde)


def run(bench: Bench) -> Iterator[Row]:
    for name, workload in programs.REAL.items():
        yield from compare(bench, name, workload(1), workload(10))
    few, many = (programs.repeated(["/bin/true"], count) for count in (1_000, 10_000))
    yield from compare(bench, "1,000 processes", few, many)
