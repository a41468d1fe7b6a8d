"""`annotate` of a hot function in a large program, beside `perf annotate --stdio`."""

import json
from collections.abc import Iterator
from dataclasses import replace

from .. import programs
from ..harness import Bench, output_of
from ..table import Row, Target
from .reading import RATE, SECONDS, reading, time_row

TARGET = Target("<=", 1 / 5, of_ratio=True)


def hottest_function(bench: Bench, module: str) -> str:
    """Its symbol, which both tools take when they do not demangle."""
    options = ["--json", "--no-demangle", "--skip-missing", "--percent-limit", "0.2"]
    listing = output_of(reading(bench.sonde, ["annotate", *options], bench.recording))
    return next(
        str(function["name"])
        for function in json.loads(listing)["functions"]
        if module in function["module"] and "+0x" not in function["name"]
    )


def run(bench: Bench) -> Iterator[Row]:
    recorder = replace(bench.perf, stack_flags=())
    logs = programs.compiled(bench.scratch, "C++", debug_info=True)
    for name, workload, module in [
        ("CPython", programs.cpython(), "python"),
        ("C++ -g", [logs, str(SECONDS)], logs),
        ("clang++", programs.clang(), "LLVM"),
    ]:
        bench.record(recorder, workload, RATE)
        command = ["annotate", "--stdio", "--no-demangle", "-s", hottest_function(bench, module)]
        yield time_row(bench, f"annotate: {name}", command, TARGET)
