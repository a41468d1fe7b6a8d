"""`record --off-cpu`: shares of work and sleep, and the cost and totals with very many switches."""

import os
import statistics
from collections.abc import Iterator
from typing import Any

from .. import programs
from ..harness import Bench, Command, output_of
from ..table import Row, Target


def facts_of(command: Command) -> dict[str, int]:
    """What the program has measured of itself."""
    return {name: int(value) for name, value in map(str.split, output_of(command).splitlines())}


def record(bench: Bench, workload: Command) -> tuple[dict[str, int], list[Any]]:
    """The program's facts, and the samples of its main thread."""
    facts = facts_of(bench.sonde.record_command(bench.recording, workload, ["--off-cpu"]))
    return facts, [sample for sample in bench.samples() if sample["tid"] == facts["tid"]]


def time_of(samples: list[Any], function: str | None = None) -> int:
    return sum(
        sample["period"]
        for sample in samples
        if not function or any(frame["sym"] == function for frame in sample["stack"])
    )


def shares(bench: Bench, program: str) -> Iterator[Row]:
    _, samples = record(bench, [program, "turns", "25"])
    for name, function, share in ("20 ms of work", "work", 0.25), ("60 ms of sleep", "nap", 0.75):
        error = abs(time_of(samples, function) / time_of(samples) - share)
        yield Row(f"{name} in turn: off {share:.0%} by", "{:.2%}", Target("<=", 0.02), error)


def many_switches(bench: Bench, program: str) -> Iterator[Row]:
    # On one CPU a round trip is two switches, and no time goes to waking another CPU.
    cpu = str(max(os.sched_getaffinity(0)))
    workload = ["taskset", "-c", cpu, program, "ping-pong", "1000"]
    plain = bench.sonde.record_command(bench.recording, workload, [])
    alone, sampled = (
        statistics.median(facts_of(command)["trips"] for _ in range(bench.runs))
        for command in (workload, plain)
    )
    facts, samples = record(bench, workload)
    seconds = (facts["life"] - facts["nap"]) / 1e9

    def error(function: str, fact: str) -> float:
        return abs(time_of(samples, function) - facts[fact]) / facts["life"]

    yield Row("Switches a second: alone", "{:,.0f}", None, 2 * alone / seconds)
    yield Row("  under record", "{:,.0f}", None, 2 * sampled / seconds)
    yield Row("  under record --off-cpu", "{:,.0f}", None, 2 * facts["trips"] / seconds)
    yield Row("  that against record's", "{:.0%}", Target(">=", 0.5), facts["trips"] / sampled)
    total = abs(time_of(samples) / facts["life"] - 1)
    yield Row("  error of the thread's total", "{:.2%}", Target("<=", 0.01), total)
    yield Row("  error of one long sleep among them", "{:.2%}", None, error("nap", "nap"))
    worse = max(error("left", "left"), error("right", "right"))
    yield Row("  error of two waits that alternate", "{:.2%}", None, worse)
    yield Row("  size of the file", "{:.0f} KB", None, bench.recording.stat().st_size / 1000)


def run(bench: Bench) -> Iterator[Row]:
    program = programs.of_tests(bench.scratch, "waits.c", "-pthread")
    yield from shares(bench, program)
    yield from many_switches(bench, program)
