"""libsonde's other calls, on two sizes of input. The smaller stands in perf's column."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from ..harness import Bench, output_of
from ..table import Row, Target

FORM = "{:,.0f} ns"


def run(bench: Bench) -> Iterator[Row]:
    command = [str(Path(bench.sonde.path).parent / "bench/calls")]
    runs = [output_of(command).splitlines() for _ in range(bench.runs)]
    for lines in zip(*runs):
        smalls, larges, sizes, names = zip(*(line.split("\t") for line in lines))
        small, large = (statistics.median(map(float, times)) for times in (smalls, larges))
        size = int(sizes[0])
        yield Row(f"{names[0]}, of {size:,}", FORM, None, small)
        yield Row(f"  of {10 * size:,}", FORM, Target("<=", 2, True), large, small)
