"""Samples lost at the default rate, as an ordinary user, with every core busy."""

import json
import os
import resource
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .. import programs
from ..harness import Bench, BenchError, Profiler, measure, output_of
from ..table import Row, Target

DEFAULT_HZ = 999
NOBODY = 65534
USUAL_LOCKED_KIB = 8192  # the kernel's default, and systemd's


def usual_locked_kib() -> int:
    """Whoever runs the bench may be allowed more than most users are, or less."""
    allowed = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    if allowed == resource.RLIM_INFINITY:
        return USUAL_LOCKED_KIB
    return min(allowed // 1024, USUAL_LOCKED_KIB)


def measure_loss(bench: Bench, folder: Path, user: int | None, locked_kib: int) -> Iterator[Row]:
    sonde = Profiler(str(folder / "sonde"))
    recording = folder / "perf.data"
    # Of the workloads, clang++ has the deepest stacks.
    workload = programs.at_once(programs.clang(sources=folder), bench.cores)
    limited = ["sh", "-c", f'ulimit -l {locked_kib} && exec "$@"', "sh"]
    record = [*limited, *sonde.record_command(recording, workload, flags=())]
    report = [bench.sonde.path, "report", "--json", "-f", "-i", str(recording)]

    samples, lost, user_seconds = 0, 0, 0.0
    for _ in range(bench.runs):
        user_seconds += measure(record, user=user).children_user_seconds
        trust = json.loads(output_of(report))["trust"]
        samples += trust["samples"]
        lost += trust["lost"]
    if not samples or user_seconds < bench.runs / 2:
        raise BenchError("clang++ did not run, or was not sampled, as an ordinary user")

    share = lost / (samples + lost)
    yield Row(f"Samples lost: ulimit -l {locked_kib}", "{:.3%}", Target("<", 0.001), share)
    # A recorder that failed to count its losses would meet the target above, but not this one.
    kept = samples / (user_seconds * DEFAULT_HZ)
    yield Row("  samples kept, against user CPU time", "{:.1%}", Target(">=", 0.95), kept)


def run(bench: Bench) -> Iterator[Row]:
    user = NOBODY if os.geteuid() == 0 else None
    # The checkout may be closed to that user, so it gets copies.
    with tempfile.TemporaryDirectory(prefix="sonde-bench-") as name:
        folder = Path(name)
        shutil.copyfile(bench.sonde.path, folder / "sonde").chmod(0o755)
        shutil.copyfile(programs.SOURCES / "regex.cc", folder / "regex.cc").chmod(0o644)
        if user:
            os.chown(folder, user, user)
        for locked_kib in usual_locked_kib(), 0:
            yield from measure_loss(bench, folder, user, locked_kib)
