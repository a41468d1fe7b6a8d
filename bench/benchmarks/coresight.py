"""`script --itrace=b` on the CoreSight trace of a compiler's run. It needs SONDE_CORPUS."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..harness import Bench, BenchError, measure, output_of
from ..table import Row, Target
from .reading import both, peak_mb, time_row

SNAPSHOT = "coresight/bugfix-exact-match"
COMMAND = ["script", "--itrace=b"]
BARRIER = b"\xff\xff\xff\x7f" * 4  # the frame that says that trace was lost
TIME = Target("<=", 1 / 3, of_ratio=True)
GROWTH = Target("<=", 1.25)


def find_snapshot() -> Path:
    corpus = os.environ.get("SONDE_CORPUS")
    if not corpus or not (Path(corpus) / SNAPSHOT).is_dir():
        raise BenchError(f"set SONDE_CORPUS to a folder that has OpenCSD's snapshot as {SNAPSHOT}")
    return Path(corpus) / SNAPSHOT


def export(bench: Bench, times: int) -> None:
    """Leaves a recording that has the snapshot's trace so many times over."""
    folder = bench.scratch / "snapshot"
    folder.mkdir(exist_ok=True)
    for path in find_snapshot().iterdir():
        shutil.copyfile(path, folder / path.name)
    trace = folder / "cstrace.bin"
    trace.write_bytes(BARRIER.join([trace.read_bytes()] * times))
    bench.recording.unlink(missing_ok=True)
    files = "-i", str(folder), "-o", str(bench.recording)
    measure([bench.sonde.path, "export", "--format", "perf", *files])


def check_that_both_decode(bench: Bench) -> None:
    """A perf without OpenCSD prints nothing, and is quick about it."""
    ours, theirs = (output_of(run).count("\n") for run in both(bench, [*COMMAND, "-F", "cpu"]))
    if not ours or abs(ours - theirs) > ours / 1000:
        raise BenchError(f"sonde finds {ours} branches, and perf {theirs}")


def run(bench: Bench) -> Iterator[Row]:
    peaks = []
    for times, name in (1, "1 MiB of trace"), (10, "10 MiB of trace"):
        export(bench, times)
        if times == 1:
            check_that_both_decode(bench)
        yield time_row(bench, f"script --itrace=b: {name}", COMMAND, TIME)
        peaks.append(peak_mb(bench, both(bench, COMMAND)[0]))
        yield Row("  its memory", "{:.0f} MB", None, peaks[-1])
    yield Row("Ten times the trace: memory", "{:.2f} x", GROWTH, peaks[1] / peaks[0])
