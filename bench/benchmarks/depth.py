"""Stacks beyond the kernel's 64 KB: how many are whole, and what that costs. It needs root."""

import os
import statistics
from collections.abc import Iterator

from .. import programs
from ..harness import Bench, BenchError, Command, measure
from ..script_text import Stack, is_whole, read_stacks
from ..table import Row, Target

WITHOUT_BPF = ("--call-graph", "dwarf,65528")
LEAST_PAIRS = 16  # two runs of a compiler differ by more than is to be measured


def has_user_part(stack: Stack) -> bool:
    """Inside execve, one program's stack is gone and the next has none yet."""
    return not any("execve" in frame.symbol for frame in stack) or is_whole(stack)


def whole_share(bench: Bench, workload: Command, flags: Command) -> float:
    stacks: list[Stack] = []
    for _ in range(bench.runs):
        bench.record(bench.sonde, workload, flags)
        stacks += filter(has_user_part, read_stacks(bench.sonde, bench.recording))
    return sum(map(is_whole, stacks)) / len(stacks)


def slowdowns(bench: Bench, workload: Command) -> tuple[float, float]:
    """At the default rate: beside a recording without BPF, and beside none at all."""
    times: dict[tuple[str, ...], list[float]] = {(): [], WITHOUT_BPF: []}
    for pair in range(max(bench.runs, LEAST_PAIRS)):
        for flags in sorted(times, reverse=bool(pair % 2)):  # neither is always the first
            times[flags].append(bench.record(bench.sonde, workload, flags).wall_seconds)
    alone = statistics.median(measure(workload).wall_seconds for _ in range(bench.runs))
    of_bpf = statistics.median(deep / shallow for deep, shallow in zip(*times.values()))
    return of_bpf - 1, statistics.median(times[()]) / alone - 1


def run(bench: Bench) -> Iterator[Row]:
    if os.geteuid():
        raise BenchError("only root can load BPF")
    rustc = [*programs.COMPILERS["Rust"], "-o", str(bench.scratch / "routes")]
    for name, workload in [("clang++", programs.clang()), ("rustc", programs.repeated(rustc, 3))]:
        whole = whole_share(bench, workload, ())
        yield Row(f"Whole stacks: {name}", "{:.2%}", Target(">=", 0.999), whole)
        yield Row("  without BPF", "{:.2%}", None, whole_share(bench, workload, WITHOUT_BPF))
        of_bpf, of_all = slowdowns(bench, workload)
        yield Row(f"More run time with BPF: {name}", "{:.1%}", Target("<", 0.02), of_bpf)
        yield Row("  beside no recording", "{:.1%}", None, of_all)
