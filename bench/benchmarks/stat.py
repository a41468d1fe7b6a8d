"""The fixed cost of counting: `stat true`, from start to end."""

import statistics
from collections.abc import Iterator

from ..harness import Bench, Profiler, measure
from ..table import Row, Target

REPEATS = 11  # one run is too short to time


def milliseconds(profiler: Profiler) -> float:
    runs = [measure([profiler.path, "stat", "true"]) for _ in range(REPEATS)]
    return 1000 * statistics.median(usage.wall_seconds for usage in runs)


def run(bench: Bench) -> Iterator[Row]:
    times = bench.medians(milliseconds)
    yield Row("stat true", "{:.1f} ms", Target("<=", 1 / 2, of_ratio=True), *times)
