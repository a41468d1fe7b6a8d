"""libsonde's draining and wakeups beside a hand-written loop, which stands in perf's column."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from ..harness import Bench, output_of
from ..table import Row, Target

POLICIES = [(1, 0), (10, 0), (100, 0), (1000, 0), (0, 1024), (0, 16384), (0, 262144)]


def figures(bench: Bench, *arguments: object) -> list[float]:
    """The medians of what bench/wakeups.c prints."""
    command = [str(Path(bench.sonde.path).parent / "bench/wakeups"), *map(str, arguments)]
    runs = [map(float, output_of(command).split()) for _ in range(bench.runs)]
    return [statistics.median(column) for column in zip(*runs)]


def run(bench: Bench) -> Iterator[Row]:
    sonde, bare = figures(bench, "batches")
    yield Row(
        "Draining a sample, beside a bare loop", "{:.2f} ns", Target("<=", 1.5, True), sonde, bare
    )
    sonde, bare = figures(bench, "drain")
    yield Row("  with a call for each sample", "{:.2f} ns", None, sonde, bare)
    sonde, bare = (ns / 1e3 for ns in figures(bench, "latency"))
    yield Row(
        "Wakeup latency, beside a bare loop", "{:.1f} us", Target("<=", 1.2, True), sonde, bare
    )
    for samples, size in POLICIES:
        median, slowest, cpu = figures(bench, "policy", samples, size)
        policy = f"{samples:,} samples" if samples else f"{size:,} bytes"
        yield Row(f"Woken every {policy}: median age", "{:.0f} us", None, median / 1e3)
        yield Row("  99th percentile", "{:.0f} us", None, slowest / 1e3)
        yield Row("  reader's CPU a sample", "{:.0f} ns", None, cpu)
