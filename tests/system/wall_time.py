"""Builds recordings of running and waiting time by hand, so that their totals are known."""

import struct

import perfdata
import precise_samples
import support
from perfdata import words

MILLISECOND, START = 10**6, 10**9
RUNNING, BLOCKED, PREEMPTED = 1, 2, 3
KERNEL, LIBC = 0xFFFFFFFF81000000, 0x7E0000000000
EVENT_DESC = 12
FIELDS = perfdata.SAMPLE_TYPE | precise_samples.PERIOD
CLOCK = "cpu-clock", perfdata.attr(sample_type=FIELDS)
WAITS = [
    (name, perfdata.attr(config=3, sample_type=FIELDS))
    for name in ("offcpu-time", "preempted-time")
]


def program():
    return support.build("page.c", "-O1", "-g", "-no-pie")


def turns(count=5, sleep=60):
    """It works for 20 ms in parse, is preempted there for 20, and sleeps in walk."""
    work = [(RUNNING, "main parse", MILLISECOND)] * 20
    waits = [
        (PREEMPTED, "main parse kernel", 20 * MILLISECOND),
        (BLOCKED, "main walk libc kernel kernel", sleep * MILLISECOND),
    ]
    return (work + waits) * count


def description(events):
    entries = [
        attr + struct.pack("<2I32sQ", 1, 32, name.encode(), id)
        for id, (name, attr) in enumerate(events, 1)
    ]
    return struct.pack("<2I", len(events), len(events[0][1])) + b"".join(entries)


def recording(spans, events=(CLOCK, *WAITS), more=()):
    """A span is an event's id, a stack and a length. Each begins when the one before ends."""
    places = {name: at + 32 for name, at in support.addresses(program()).items()}
    records = precise_samples.start(program())
    records.append(perfdata.mmap("/no/libc.so.6", LIBC, 4096))
    records.append(
        perfdata.mmap("[kernel.kallsyms]_text", KERNEL, 4096, KERNEL, perfdata.IN_KERNEL)
    )
    time = START
    for id, stack, length in spans:
        time += length
        names = stack.split()[::-1]
        kernel = [KERNEL + 8] * names.count("kernel")
        user = [places.get(name, LIBC + 8) for name in names[len(kernel) :]]
        chain = [perfdata.CONTEXT_KERNEL] * bool(kernel) + kernel + [perfdata.CONTEXT_USER, *user]
        body = words(id, chain[1], 7 << 32 | 7, time, length, len(chain), *chain)
        mode = perfdata.IN_KERNEL if kernel else perfdata.IN_USER
        records.append(perfdata.record(perfdata.SAMPLE, body, mode))
    records += more
    path = support.new_folder() / "perf.data"
    attrs = [attr for _, attr in events]
    path.write_bytes(perfdata.file(records, attrs, {EVENT_DESC: description(events)}))
    return path
