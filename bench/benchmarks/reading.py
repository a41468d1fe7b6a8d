"""`script` and `report --stdio` beside perf's, on the same recordings."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .. import programs
from ..harness import Bench, BenchError, Command, Profiler, measure
from ..table import Row, Target

RATE = ("-F", "12000", "-m", "2048")
SECONDS = 3
LEAST_SAMPLES = 30_000
MOST_REPEATS = 20
LONG_RUN_SECONDS = 2  # a run that is longer is not repeated

COMMANDS = {"script": ["script"], "report": ["report", "--stdio"]}
EACH = Target("<=", 1 / 4, of_ratio=True)
MEAN = Target("<=", 1 / 10, of_ratio=True)
MEMORY = Target("<=", 1 / 4, of_ratio=True)
SHORT = Target("<=", 1, of_ratio=True)


@dataclass(frozen=True)
class Recording:
    name: str
    recorder: Profiler
    workload: Command
    memory: Target | None = None  # in a small program, symbols take more than the profile


def recordings(bench: Bench) -> Iterator[Recording]:
    frame_pointers = replace(bench.perf, stack_flags=("-g",))
    recorders = {"DWARF": bench.perf, "fp": frame_pointers, "sonde": bench.sonde}
    for kind, recorder in recorders.items():
        memory = None if recorder is bench.sonde else MEMORY
        yield Recording(f"CPython, {kind}", recorder, programs.cpython(), memory)
    yield Recording("clang++, sonde", bench.sonde, programs.clang(), MEMORY)
    for language in programs.COMPILERS:
        for debug_info in True, False:
            program = programs.compiled(bench.scratch, language, debug_info)
            for kind, recorder in recorders.items():
                if debug_info or recorder is not bench.sonde:
                    name = f"{language}{' -g' if debug_info else ''}, {kind}"
                    yield Recording(name, recorder, [program, str(SECONDS)])


def reading(profiler: Profiler, command: Command, recording: Path) -> Command:
    return [profiler.path, *command, "-i", str(recording)]


def seconds(bench: Bench, command: Command) -> float:
    times = [measure(command).wall_seconds]
    while len(times) < bench.runs and times[0] < LONG_RUN_SECONDS:
        times.append(measure(command).wall_seconds)
    return statistics.median(times)


def peak_mb(bench: Bench, command: Command) -> float:
    """By GNU time, as these runs are too short to watch, and a child of ours inherits our peak."""
    figure = bench.scratch / "peak"
    measure(["time", "-f", "%M", "-o", str(figure), *command])
    return int(figure.read_text()) * 1024 / 1e6


def both(bench: Bench, command: Command) -> list[Command]:
    return [reading(profiler, command, bench.recording) for profiler in bench.profilers]


def time_row(bench: Bench, name: str, command: Command, target: Target) -> Row:
    sonde, perf = (seconds(bench, run) for run in both(bench, command))
    return Row(name, "{:.3f} s", target, sonde, perf)


def mean_row(name: str, rows: list[Row], target: Target | None) -> Row:
    sonde = statistics.geometric_mean(row.sonde for row in rows)
    perf = statistics.geometric_mean(row.perf or 0 for row in rows)
    return Row(f"{name}: geometric mean", rows[0].form, target, sonde, perf)


def record_enough(
    bench: Bench, recording: Recording, flags: Command = RATE, least: int = LEAST_SAMPLES
) -> int:
    """Repeats the workload where this machine ends it too soon. Returns the number of samples."""
    bench.record(recording.recorder, recording.workload, flags)
    samples = bench.count_samples()
    if least / MOST_REPEATS < samples < least:
        times = math.ceil(1.1 * least / samples)
        bench.record(recording.recorder, programs.repeated(recording.workload, times), flags)
        samples = bench.count_samples()
    if samples < least:
        raise BenchError(f"{recording.name} has only {samples} samples")
    return samples


def usual_files(bench: Bench) -> Iterator[Row]:
    times: dict[str, list[Row]] = {name: [] for name in COMMANDS}
    memory: list[Row] = []
    for recording in recordings(bench):
        record_enough(bench, recording)
        for name, command in COMMANDS.items():
            times[name].append(time_row(bench, f"{name}: {recording.name}", command, EACH))
            yield times[name][-1]
        sonde, perf = (peak_mb(bench, run) for run in both(bench, COMMANDS["report"]))
        memory.append(Row("  its memory", "{:.0f} MB", recording.memory, sonde, perf))
        yield memory[-1]
    for name, rows in times.items():
        yield mean_row(name, rows, MEAN)
    yield mean_row("report's memory", memory, None)


def growth(bench: Bench) -> Iterator[Row]:
    program = programs.compiled(bench.scratch, "C++", debug_info=True)
    figures = []
    for scale in 1, 10:
        bench.record(bench.perf, [program, str(SECONDS * scale)], RATE)
        runs = [reading(bench.sonde, command, bench.recording) for command in COMMANDS.values()]
        figures.append([*(seconds(bench, run) for run in runs), peak_mb(bench, runs[-1])])
    names = ["script's time", "report's time", "report's memory"]
    for name, limit, usual, tenfold in zip(names, [10, 10, 2], *figures):
        yield Row(f"Ten times the file: {name}", "{:.2f} x", Target("<=", limit), tenfold / usual)


def short_file(bench: Bench) -> Iterator[Row]:
    bench.record(bench.perf, ["ls", "-lR", "/usr/include/linux"])
    for name, command in COMMANDS.items():
        yield time_row(bench, f"{name}: a short recording", command, SHORT)


def run(bench: Bench) -> Iterator[Row]:
    yield from usual_files(bench)
    yield from growth(bench)
    yield from short_file(bench)
