"""The fixed cost of a recording: `record true`, from start to end."""

from collections.abc import Iterator

from ..harness import Bench
from ..table import Row, Target


def run(bench: Bench) -> Iterator[Row]:
    times = bench.medians(lambda profiler: bench.record(profiler, ["true"]).wall_seconds)
    yield Row("record true", "{:.3f} s", Target("<=", 1 / 10, of_ratio=True), *times)
