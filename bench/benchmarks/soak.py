"""Memory and descriptors over SOAK_MINUTES (default 20) of new binaries. Only if named."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from .. import programs
from ..harness import Bench, Command, failure
from ..table import Row, Target
from .all_day import limited

ONLY_IF_NAMED = True

FLAT = Target("<=", 1.1)
WORK_MICROSECONDS = 2000
MODES = {"one file": (), "a series": ("--switch-output=10s", "--switch-max-files=3")}


def reading(pid: int) -> tuple[float, float]:
    """Resident megabytes, and descriptors."""
    match = re.search(r"(?m)^VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(match[1]) * 1024 / 1e6 if match else 0, len(os.listdir(f"/proc/{pid}/fd"))


def command_for(bench: Bench, program: str, flags: Command, seconds: float) -> Command:
    """Each program is new, runs for a moment, and is deleted soon after. Pids wrap around."""
    folder = tempfile.mkdtemp(dir=bench.scratch)
    workload = [program, folder, "99999999", str(WORK_MICROSECONDS), "50"]
    flags = ["-q", "-F", "49", *flags]
    return bench.sonde.record_command(Path(folder, "perf.data"), limited(seconds, workload), flags)


def growth_rows(name: str, form: str, values: tuple[float, ...]) -> Iterator[Row]:
    """Means, as both go up and down with each tidying. The first quarter is for warming up."""
    quarter = len(values) // 4
    early, late = fmean(values[quarter : 2 * quarter]), fmean(values[-quarter:])
    yield Row(name, form, None, late)
    yield Row("  last quarter over second", "{:.2f} x", FLAT, late / early)


def run(bench: Bench) -> Iterator[Row]:
    seconds = 60 * float(os.environ.get("SOAK_MINUTES", 20))
    program = programs.of_tests(bench.scratch, "new_binaries.c", "-Wl,--build-id")
    commands = [command_for(bench, program, flags, seconds) for flags in MODES.values()]
    recorders = [subprocess.Popen(one, stderr=subprocess.PIPE, text=True) for one in commands]
    end = time.monotonic() + seconds - 1
    readings = []
    while time.monotonic() < end and all(one.poll() is None for one in recorders):
        readings.append([reading(one.pid) for one in recorders])
        time.sleep(0.1)
    errors = [one.communicate()[1] for one in recorders]
    for command, recorder, stderr in zip(commands, recorders, errors):
        if recorder.returncode:
            raise failure(command, recorder.returncode, stderr)
    for mode, history in zip(MODES, zip(*readings)):
        memory, descriptors = zip(*history)
        yield from growth_rows(f"Recorder's memory, in {mode}", "{:.1f} MB", memory)
        yield from growth_rows(f"Recorder's descriptors, in {mode}", "{:.0f}", descriptors)
