"""Stacks beyond the kernel's 64 KB: how many are whole, and what that costs. It needs root."""

import os
import statistics
from collections.abc import Iterator

from .. import programs
from ..harness import Bench, BenchError, Command, measure
from ..script_text import Stack, is_whole, read_stacks
from ..table import Row, Target

WITHOUT_BPF = ("--call-graph", "dwarf,65528")
LEAST_PAIRS = 9  # two runs of a compiler differ by more than is to be measured


def has_user_part(stack: Stack) -> bool:
    """Inside execve, one program's stack is gone and the next has none yet."""
    return not any("execve" in frame.symbol for frame in stack) or is_whole(stack)


def whole_share(bench: Bench, workload: Command, flags: Command) -> float:
    bench.record(bench.sonde, workload, flags)
    stacks = list(filter(has_user_part, read_stacks(bench.sonde, bench.recording)))
    return sum(map(is_whole, stacks)) / len(stacks)


def slowdowns(bench: Bench, workload: Command) -> tuple[float, float]:
    """At the default rate: beside a recording without BPF, and beside none at all."""
    ratios = []
    for _ in range(max(bench.runs, LEAST_PAIRS)):
        alone = measure(workload).wall_seconds
        deep = bench.record(bench.sonde, workload, ()).wall_seconds
        shallow = bench.record(bench.sonde, workload, WITHOUT_BPF).wall_seconds
        ratios.append((deep / shallow - 1, deep / alone - 1))
    of_bpf, of_all = zip(*ratios)
    return statistics.median(of_bpf), statistics.median(of_all)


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
