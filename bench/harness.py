"""Runs the profilers, and measures what they themselves use."""

import json
import os
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[str]

RATE = ("-F", "4000")
POLL_SECONDS = 0.002


class BenchError(Exception):
    """A measurement could not be made."""


@dataclass(frozen=True)
class Usage:
    wall_seconds: float
    own_cpu_seconds: float
    own_peak_bytes: int  # 0 unless watched
    children_user_seconds: float


@dataclass(frozen=True)
class Profiler:
    path: str
    stack_flags: Command = ()  # what makes it record whole stacks

    def record_command(self, output: Path, workload: Command, flags: Command = RATE) -> Command:
        return [self.path, "record", *self.stack_flags, *flags, "-o", str(output), "--", *workload]


@dataclass(frozen=True)
class Bench:
    sonde: Profiler
    perf: Profiler
    runs: int
    scratch: Path
    samply: str | None

    @property
    def profilers(self) -> tuple[Profiler, Profiler]:
        return self.sonde, self.perf

    @property
    def cores(self) -> int:
        return len(os.sched_getaffinity(0))

    @property
    def recording(self) -> Path:
        """Where `record` leaves its file."""
        return self.scratch / "perf.data"

    def record(
        self, profiler: Profiler, workload: Command, flags: Command = RATE, memory: bool = False
    ) -> Usage:
        self.recording.unlink(missing_ok=True)
        return measure(profiler.record_command(self.recording, workload, flags), memory=memory)

    def script(self, *options: str) -> list[str]:
        """The lines that `sonde script` prints of that file."""
        command = [self.sonde.path, "script", *options, "-i", str(self.recording)]
        return output_of(command).splitlines()

    def samples(self) -> Iterator[Any]:
        return map(json.loads, self.script("--json"))

    def count_samples(self) -> int:
        return len(self.script("-F", "tid"))

    def medians(self, figure: Callable[[Profiler], float]) -> tuple[float, float]:
        """sonde's and perf's. They take turns, so that a change in load falls on both."""
        pairs = [(figure(self.sonde), figure(self.perf)) for _ in range(self.runs)]
        sonde, perf = zip(*pairs)
        return statistics.median(sonde), statistics.median(perf)


def failure(command: Command, status: int, stderr: str) -> BenchError:
    return BenchError(f"`{shlex.join(command)}` exited with {status}\n{stderr.strip()}")


def output_of(command: Command) -> str:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise failure(command, done.returncode, done.stderr)
    return done.stdout


def measure(command: Command, memory: bool = False, user: int | None = None) -> Usage:
    """getrusage would mix a recorder with its workload, so this reads the unreaped process."""
    with tempfile.TemporaryFile("w+", errors="replace") as stderr:
        start = time.perf_counter()
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            user=user,
            group=user,
            extra_groups=None if user is None else [],
        ) as process:
            peak = watch_peak_memory(process.pid) if memory else 0
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            usage = Usage(
                wall_seconds=time.perf_counter() - start,
                own_cpu_seconds=time.clock_gettime(cpu_clock(process.pid)),
                own_peak_bytes=peak,
                children_user_seconds=children_user_seconds(process.pid),
            )
        if process.returncode:
            stderr.seek(0)
            raise failure(command, process.returncode, stderr.read())
    return usage


def cpu_clock(pid: int) -> int:
    """What clock_getcpuclockid gives: a clock of all the process's threads, and no children."""
    return (~pid << 3) | 2


def children_user_seconds(pid: int) -> float:
    after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    cutime = int(after_name[13])
    return cutime / os.sysconf("SC_CLK_TCK")


def watch_peak_memory(pid: int) -> int:
    """Polls until the process exits, for its VmHWM goes with its address space."""
    status = Path(f"/proc/{pid}/status")
    peak = 0
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        if match := re.search(rb"^VmHWM:\s*(\d+) kB", status.read_bytes(), re.MULTILINE):
            peak = max(peak, int(match[1]) * 1024)
        time.sleep(POLL_SECONDS)
    return peak
