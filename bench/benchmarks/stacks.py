"""How many stacks reach the thread's entry, and what a sample takes on disk."""

from collections.abc import Iterator

from .. import programs
from ..harness import Bench, BenchError, Command, Profiler
from ..script_text import Stack, is_whole, read_stacks
from ..table import Row, Target


def record_stacks(bench: Bench, profiler: Profiler, workload: Command) -> list[Stack]:
    bench.record(profiler, workload)
    return read_stacks(profiler, bench.recording)


def whole_share(stacks: list[Stack]) -> float:
    return sum(map(is_whole, stacks)) / len(stacks)


def whole_share_in_spin(stacks: list[Stack]) -> float:
    """Leaves out the program's start and exit, when the stack is not the deep one."""
    spinning = [stack for stack in stacks if any(frame.symbol == "spin" for frame in stack)]
    if not spinning:
        raise BenchError("no sample names deep_stack's spin()")
    return whole_share(spinning)


def run(bench: Bench) -> Iterator[Row]:
    for name, workload in programs.REAL.items():
        shares, sizes = [], []
        for profiler in bench.profilers:
            stacks = record_stacks(bench, profiler, workload(1))
            shares.append(whole_share(stacks))
            sizes.append(bench.recording.stat().st_size / len(stacks))
        yield Row(f"Whole stacks: {name}", "{:.2%}", Target(">=", 0.95), *shares)
        yield Row(f"Bytes a sample: {name}", "{:,.1f}", Target("<=", 84), *sizes)

    deep = programs.deep_stack(bench.scratch)
    shares = [whole_share_in_spin(record_stacks(bench, each, deep)) for each in bench.profilers]
    yield Row("Whole stacks: just under 64 KB deep", "{:.2%}", Target(">=", 1), *shares)
