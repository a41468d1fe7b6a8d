"""`report` of a day's 1,440 files of one minute each, beside that of one of them."""

import shutil
from collections.abc import Iterator

from .. import programs
from ..harness import Bench, measure
from ..table import Row

FILES = 24 * 60


def run(bench: Bench) -> Iterator[Row]:
    """The files are copies of one recording of CPython."""
    day = bench.scratch / "day"
    day.mkdir()
    bench.record(bench.sonde, programs.cpython(), ["-F", "499"])
    for number in range(FILES):
        shutil.copy(bench.recording, day / f"perf.data.{number}")
    for name, path in (("one file", bench.recording), (f"{FILES:,} files", day)):
        usage = measure([bench.sonde.path, "report", "-i", str(path)], memory=True)
        yield Row(f"report of {name}", "{:.3f} s", None, usage.wall_seconds)
        yield Row(f"report of {name}: memory", "{:.1f} MB", None, usage.own_peak_bytes / 1e6)
    shutil.rmtree(day)
