"""`export` of perf's DWARF recordings, beside `samply import` and `perf script`."""

from collections.abc import Iterator

from .. import programs
from ..harness import Bench, BenchError
from ..table import Row, Target
from .reading import RATE, SECONDS, Recording, reading, record_enough, seconds

FIREFOX = Target("<=", 1 / 2, of_ratio=True)
FOLDED = Target("<=", 1 / 20, of_ratio=True)


def recordings(bench: Bench) -> Iterator[Recording]:
    for name, workload in programs.REAL.items():
        yield Recording(name, bench.perf, workload(1))
    for language in programs.COMPILERS:
        program = programs.compiled(bench.scratch, language, debug_info=True)
        yield Recording(f"{language} -g", bench.perf, [program, str(SECONDS)])


def export_seconds(bench: Bench, name: str, *options: str) -> float:
    command = ["export", "-o", str(bench.scratch / name), *options]
    return seconds(bench, reading(bench.sonde, command, bench.recording))


def folded_row(bench: Bench, name: str, target: Target | None) -> Row:
    perf = seconds(bench, reading(bench.perf, ["script"], bench.recording))
    sonde = export_seconds(bench, "out.folded")
    return Row(f"export folded, beside perf script: {name}", "{:.3f} s", target, sonde, perf)


def firefox_row(bench: Bench, samply: str, name: str, target: Target | None) -> Row:
    output = str(bench.scratch / "samply.json.gz")
    peer = seconds(bench, [samply, "import", "--save-only", "-o", output, str(bench.recording)])
    sonde = export_seconds(bench, "out.json.gz", "--no-inline")
    return Row(f"export firefox, beside samply: {name}", "{:.3f} s", target, sonde, peer)


def run(bench: Bench) -> Iterator[Row]:
    for recording in recordings(bench):
        name, has_targets = recording.name, recording.name == "CPython"
        if has_targets:
            record_enough(bench, recording)
        else:
            bench.record(recording.recorder, recording.workload, RATE)
        yield folded_row(bench, name, FOLDED if has_targets else None)
        if bench.samply:
            yield firefox_row(bench, bench.samply, name, FIREFOX if has_targets else None)
    if not bench.samply:
        raise BenchError("firefox needs samply: put it on PATH, or name it with --samply")
