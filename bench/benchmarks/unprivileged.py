"""Sampling by ptrace, under a seccomp filter: the slowdown, and agreement with perf_event."""

import collections
import errno
import statistics
from collections.abc import Iterator

from .. import programs
from ..harness import Bench, Command, measure
from ..table import Row, Target

RATE = ["-F", "999"]


def shares(bench: Bench) -> dict[str, float]:
    """The percentage of samples that has each function as its innermost in user code."""
    counts: collections.Counter[str] = collections.Counter()
    for sample in bench.samples():
        user = [frame for frame in sample["stack"] if int(frame["ip"], 16) < 1 << 63]
        counts.update(str(frame["sym"]) for frame in user[:1])
    return {name: 100 * count / counts.total() for name, count in counts.items()}


def compare(bench: Bench, name: str, workload: Command, launcher: Command) -> Iterator[Row]:
    record = bench.sonde.record_command(bench.recording, workload, RATE)
    turns = [(measure(workload), measure([*launcher, *record])) for _ in range(bench.runs)]
    ratio = statistics.median(traced.wall_seconds / plain.wall_seconds for plain, traced in turns)
    yield Row(f"Slowdown by ptrace: {name}", "{:.1f}%", None, 100 * (ratio - 1))
    by_ptrace = shares(bench)
    measure(record)
    by_events = shares(bench)
    gap = max(abs(by_ptrace.get(f, 0) - by_events.get(f, 0)) for f in {*by_ptrace, *by_events})
    yield Row(
        "  largest difference from perf_event's shares", "{:.1f} points", Target("<=", 3), gap
    )


def run(bench: Bench) -> Iterator[Row]:
    launcher = [programs.of_tests(bench.scratch, "deny_perf_events.c"), str(errno.EPERM)]
    busy = programs.at_once(programs.cpython(), bench.cores)
    yield from compare(bench, "CPython", programs.cpython(), launcher)
    yield from compare(bench, "clang++", programs.clang(), launcher)
    yield from compare(bench, "CPython on every core", busy, launcher)
