"""`mem report` beside perf's, on a million simulated samples of each vendor's hardware."""

import itertools
import random
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from ..harness import Bench, measure, output_of
from ..programs import TESTS
from ..table import Row, Target
from .reading import both, peak_mb, reading, seconds

# The tests have the encoders.
sys.path.insert(0, str(TESTS / "system"))
accesses, ibs, perfdata, spe = map(import_module, ["accesses", "ibs", "perfdata", "spe"])

SAMPLES = 1_000_000
KINDS = 50_000  # of accesses that differ in more than their address
PAGE = 4096
HEAP_SIZE = 1 << 30
TENFOLD = Target("<=", 1 / 10, of_ratio=True)
OVERVIEW, TABLE = ["mem", "report"], ["mem", "report", "--stdio"]

# The data source, its share and its usual latency.
PEBS_KINDS = [
    (accesses.LOAD | accesses.L1 | accesses.TLB_HIT, 25, 32),
    (accesses.LOAD | accesses.LFB | accesses.TLB_HIT, 15, 60),
    (accesses.LOAD | accesses.L2 | accesses.TLB_HIT, 10, 35),
    (accesses.LOAD | accesses.L3 | accesses.TLB_HIT, 12, 70),
    (accesses.LOAD | accesses.RAM | accesses.TLB_MISS, 13, 280),
    (accesses.STORE | accesses.L1 | accesses.TLB_HIT, 25, 0),
]

# The event bits, the data source and the usual latency: L1, L2, the system's cache, and RAM.
SPE_KINDS = [(0x16, 0, 10), (0x1E, 8, 25), (0x11E, 11, 90), (0x33E, 14, 300)]


def places(rng: random.Random, count: int) -> tuple[list[int], list[int]]:
    """Code and data. A fifth of the data is static, and the rest anywhere in a large heap."""
    code, static = (
        [
            at
            for _, start, size in ibs.symbols(ibs.subject(), kinds)
            for at in range(start, start + size, step)
        ]
        for kinds, step in (("Tt", 4), ("Dd", 8))
    )
    heap = [accesses.HEAP + (rng.getrandbits(30) & -8) for _ in range(count * 4 // 5)]
    data = heap + rng.choices(static, k=count - len(heap))
    rng.shuffle(data)
    return code, data


def write_pebs(path: Path, count: int) -> None:
    rng = random.Random(1)
    code, data = places(rng, count)
    records = [
        *ibs.process_records(ibs.subject()),
        accesses.memory(accesses.HEAP, HEAP_SIZE),
    ]
    kinds = rng.choices(PEBS_KINDS, [share for _, share, _ in PEBS_KINDS], k=count)
    for n, (ip, address, (source, _, usual)) in enumerate(
        zip(rng.choices(code, k=count), data, kinds)
    ):
        latency = int(usual * (1 + rng.expovariate(3)))
        thread = n % ibs.THREADS
        records.append(accesses.access(ip, address, source, latency, 7 + thread, 7, thread, 10 + n))
        if n % ibs.ROUND == 0:
            records.append(perfdata.record(perfdata.FINISHED_ROUND))
    path.write_bytes(accesses.file(records))


def write_ibs(path: Path, count: int) -> None:
    kinds = list(ibs.samples(ibs.ZEN4, KINDS))
    chosen = [
        kind._replace(registers=[*kind.registers[:5], address, *kind.registers[6:]])
        for kind, address in zip(itertools.cycle(kinds), places(random.Random(1), count)[1])
    ]
    records, *rest = ibs.recording(ibs.ZEN4, chosen, has_raw=False, derives=True)
    heap = accesses.memory(accesses.HEAP, HEAP_SIZE)
    path.write_bytes(perfdata.file([heap, *records], *rest))


def segments(program: Path) -> Iterator[tuple[int, int, int, bool]]:
    for line in output_of(["readelf", "-lW", str(program)]).splitlines():
        if line.split()[:1] == ["LOAD"]:
            offset, start, _, size = (int(word, 16) for word in line.split()[1:5])
            yield start & -PAGE, start % PAGE + size, offset & -PAGE, " E " in line


def write_spe(path: Path, count: int) -> None:
    rng, recording, program = random.Random(1), spe.Recording(), ibs.subject()
    code, data = places(rng, count)
    kinds = [
        spe.address(spe.PC, rng.choice(code) | spe.IN_USER)
        + spe.operation(spe.MEMORY, rng.random() < 0.25)
        + spe.events(events)
        + spe.counter(spe.TOTAL, int(usual * (1 + rng.expovariate(3))))
        + spe.data_source(source)
        for events, source, usual in rng.choices(SPE_KINDS, [6, 2, 1, 1], k=KINDS)
    ]
    for start, size, offset, is_code in segments(program):
        recording.map(program, start, size, offset, not is_code)
    recording.map("//anon", accesses.HEAP, HEAP_SIZE, 0, True)
    for first in range(0, count, ibs.ROUND):
        cpu, ticks = first // ibs.ROUND % 2, spe.FIRST_TICK + first
        recording.name(spe.PID + cpu, "subject", ticks)
        trace = (
            rng.choice(kinds)
            + spe.address(spe.VIRTUAL, address)
            + spe.context(spe.PID + cpu)
            + spe.timestamp(ticks + 1 + n)
            for n, address in enumerate(data[first : first + ibs.ROUND])
        )
        recording.trace(cpu, b"".join(trace), ticks + ibs.ROUND)
        recording.end_round()
    path.write_bytes(recording.file())


def growth(bench: Bench) -> Iterator[Row]:
    figures = []
    for count in SAMPLES // 2, SAMPLES * 5:
        write_pebs(bench.recording, count)
        command = reading(bench.sonde, OVERVIEW, bench.recording)
        figures.append([seconds(bench, command), peak_mb(bench, command)])
    for name, limit, usual, tenfold in zip(["time", "memory"], [12, 10], *figures):
        yield Row(
            f"Ten times the accesses: {name}",
            "{:.2f} x",
            Target("<=", limit),
            tenfold / usual,
        )


def run(bench: Bench) -> Iterator[Row]:
    for vendor, write in ("PEBS", write_pebs), ("IBS", write_ibs), ("SPE", write_spe):
        write(bench.recording, SAMPLES)
        ours, theirs = both(bench, TABLE)
        table, perf = seconds(bench, ours), measure(theirs).wall_seconds  # which is long
        overview = seconds(bench, reading(bench.sonde, OVERVIEW, bench.recording))
        yield Row(f"mem report: simulated {vendor}", "{:.3f} s", TENFOLD, overview, perf)
        yield Row("  with --stdio", "{:.3f} s", TENFOLD, table, perf)
    yield from growth(bench)
