"""How often `diff` reports a change where there is none, and how often it finds a real one."""

import json
import subprocess
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from typing import Any

from ..harness import Bench, failure
from ..programs import SOURCES, build
from ..table import Row, Target

# The name, the turns that the five functions take, and the rate.
SCENES = [
    ("one turn", 1, "999"),
    ("100 turns", 100, "999"),
    ("100,000 turns, 10 kHz", 100_000, "10000"),
]


def compare(bench: Bench, before: Path, after: Path) -> Any:
    command = [bench.sonde.path, "diff", "--json", "--fail-above", "5", str(before), str(after)]
    done = subprocess.run(command, capture_output=True, text=True)
    if not done.stdout:  # the status also tells of a regression
        raise failure(command, done.returncode, done.stderr)
    return json.loads(done.stdout)


def is_blamed(document: Any) -> bool:
    return bool(document["regression"]) and document["regression"]["function"] == "multiply"


def run(bench: Bench) -> Iterator[Row]:
    """The real change is 10% more work in one function."""
    program = build(bench.scratch, SOURCES / "five_jobs.c", "-O2")
    for name, turns, rate in SCENES:
        runs: dict[str, list[Path]] = {"100": [], "110": []}
        for number, percent in product(range(2 * bench.runs), runs):
            bench.record(bench.sonde, [program, str(turns), percent], ["-F", rate])
            runs[percent].append(bench.recording.rename(bench.scratch / f"{percent}-{number}"))
        alike = [pair for paths in runs.values() for pair in combinations(paths, 2)]
        alarms = [compare(bench, *pair)["changed"] for pair in alike]
        found = [is_blamed(compare(bench, *pair)) for pair in product(*runs.values())]
        for what, answers, target in [
            ("false changes", alarms, Target("<=", 10)),
            ("slowdowns found", found, Target(">=", 80)),
        ]:
            share = 100 * sum(answers) / len(answers)
            yield Row(f"diff, {what}: {name}", "{:.0f}%", target, share)
