"""An encoder of Arm SPE packets, and of seeded recordings that are laid out as perf's are."""

import os
import random
import struct

import perfdata
from perfdata import padded, record, words

MMAP, COMM, AUX, ITRACE_START, SWITCH_CPU_WIDE = 1, 3, 11, 12, 15
AUXTRACE_INFO, AUXTRACE, TIME_CONV = 70, 71, 79
MMAP_DATA = SWITCH_OUT = 1 << 13
TRUNCATED, PARTIAL, COLLISION = 1, 4, 8
PMU_TYPE, PID = 8, 700
NEOVERSE_N1, NEOVERSE_V2, AMPERE_1A, HIP12 = 0x413FD0C1, 0x410FD4F0, 0xC00FAC40, 0x480FD060
UNKNOWN_CPU = 0x510F8000

PC, TARGET, VIRTUAL, PHYSICAL, PREVIOUS_TARGET = range(5)
TOTAL, ISSUE, TRANSLATION = range(3)
OTHER, MEMORY, BRANCH = range(3)
PAD, END = b"\0", b"\1"
IN_USER, IN_KERNEL = 0x80 << 56, 0xC0 << 56

# The counter runs at 25 MHz, so a tick has 40 ns.
SHIFT, MULTIPLIER, ZERO, FIRST_TICK, TICKS_APART = 22, 40 << 22, 10**9, 10**7, 25


def indexed(header, index):
    return bytes([header | index] if index < 8 else [0x20 | index >> 3, header | index & 7])


def address(index, value):
    return indexed(0xB0, index) + words(value)


def counter(index, value):
    return indexed(0x98, index) + struct.pack("<H", value)


def sized(header, value, size):
    return bytes([header | (size.bit_length() - 1) << 4]) + value.to_bytes(size, "little")


def events(bits, size=4):
    return sized(0x42, bits, size)


def data_source(value, size=2):
    return sized(0x43, value, size)


def context(tid, level=1):
    return sized(0x44 | level - 1, tid, 4)


def operation(kind, subclass):
    return bytes([0x48 | kind, subclass])


def timestamp(ticks):
    return b"\x71" + words(ticks)


def nanoseconds(ticks):
    return ZERO + (ticks * MULTIPLIER >> SHIFT)


def random_operation(rng, code, data, kinds=(MEMORY, MEMORY, BRANCH, OTHER)):
    """A record without its context and end. Any mix of events may come, even senseless ones."""
    kind = rng.choice(kinds)
    subclass = rng.choice([0, 0, 1, rng.randrange(256)])
    if kind == OTHER and subclass >= 8:
        subclass = subclass & ~1 | 8  # SVE or SME; the others are reserved
    if kind == BRANCH and subclass >> 3 & 3 in (1, 2):
        subclass &= 7  # perf 7.3 takes calls and returns for memory operations
    packets = [
        address(PC, rng.choice(code) | IN_USER),
        operation(kind, subclass),
        events(rng.getrandbits(26) & rng.getrandbits(26) | 2),
        counter(ISSUE, rng.randrange(1, 40)),
        counter(TOTAL, 40 + int(rng.expovariate(1 / 60))),
    ]
    if kind == MEMORY:
        packets += [
            address(VIRTUAL, rng.choice(data) | rng.choice([0, 0x0B << 56])),
            counter(TRANSLATION, rng.randrange(1, 9)),
            address(PHYSICAL, rng.getrandbits(40) | IN_USER),
            data_source(rng.randrange(20)),
        ]
    if kind == BRANCH:
        packets.append(address(TARGET, rng.choice(code) | IN_USER))
    if rng.random() < 0.2:
        packets.append(address(PREVIOUS_TARGET, rng.choice(code) | IN_USER))
    return b"".join(packets) + PAD * rng.choice([0, 0, 3])


class Recording:
    """`midrs` has one for each CPU. `version` is that of AUXTRACE_INFO. A `short_clock` is the
    (cycles, mask) of a counter that has fewer than 64 bits."""

    def __init__(
        self, midrs=(NEOVERSE_V2,) * 2, per_cpu=True, timed=True, version=2, short_clock=None
    ):
        self.midrs, self.per_cpu, self.timed = midrs, per_cpu, timed
        self.written = {}
        fields = 1 << 16 | 0b11 | timed << 2 | per_cpu << 7
        self.attrs = (
            perfdata.attr(kind=PMU_TYPE, config=2 | timed, sample_type=fields | 1 << 15 | 1 << 19),
            perfdata.attr(config=9, sample_type=fields),
        )
        short = words(*short_clock or (0, 0)) + bytes([1, bool(short_clock)])
        self.records = [
            record(TIME_CONV, padded(words(SHIFT, MULTIPLIER, ZERO) + short)),
            record(AUXTRACE_INFO, words(4, *self.info(version))),
        ]

    def info(self, version):
        if version == 1:
            return [PMU_TYPE, self.per_cpu]
        values = [2, 4, PMU_TYPE, len(self.midrs)]
        for cpu, midr in enumerate(self.midrs):
            filters = 1 << 23 if midr == UNKNOWN_CPU else 0xAA
            values += [0x1010101010101010, cpu, 4, midr, PMU_TYPE, 1024, filters]
        return values

    def add(self, kind, body, ticks=0, cpu=0, tid=PID, misc=0, pid=PID):
        """One of the kernel's records."""
        trailer = struct.pack("<2i", pid, tid)
        trailer += words(ticks and nanoseconds(ticks)) * self.timed + words(cpu) * self.per_cpu
        self.records.append(record(kind, padded(body) + trailer + words(2), misc))

    def name(self, tid, comm, ticks=0, pid=PID):
        self.add(COMM, struct.pack("<2I", pid, tid) + comm.encode() + b"\0", ticks, 0, tid, 0, pid)

    def map(self, path, start, size, offset=0, is_data=False, ticks=0):
        body = struct.pack("<2I3Q", PID, PID, start, size, offset) + os.fsencode(path) + b"\0"
        self.add(MMAP, body, ticks, misc=perfdata.IN_USER | MMAP_DATA * is_data)

    def switch(self, ticks, cpu, old, new):
        self.add(SWITCH_CPU_WIDE, struct.pack("<2I", PID, new), ticks, cpu, old, SWITCH_OUT)
        self.add(SWITCH_CPU_WIDE, struct.pack("<2I", PID, old), ticks, cpu, new)

    def trace(self, queue, data, ticks=0, flags=0, tid=None):
        """A piece of the trace of a CPU, or of the thread PID + `queue`."""
        offset = self.written.get(queue, 0)
        self.written[queue] = offset + len(data)
        cpu, owner = (queue, -1) if self.per_cpu else (-1, PID + queue)
        self.add(AUX, words(offset, len(data), flags), ticks, queue, PID + queue)
        data = padded(data)
        body = words(len(data), offset, ticks) + struct.pack("<4i", queue, tid or owner, cpu, 0)
        self.records.append(record(AUXTRACE, body) + data)

    def end_round(self):
        self.records.append(record(perfdata.FINISHED_ROUND))

    def features(self):
        described = struct.pack("<2I", 2, len(self.attrs[0]))
        for id, name in enumerate(["arm_spe_0//", "dummy:u"], 1):
            described += self.attrs[id - 1] + struct.pack("<I", 1) + perfdata.text(name) + words(id)
        return {
            6: perfdata.text("aarch64"),
            7: struct.pack("<2I", len(self.midrs), len(self.midrs)),
            9: perfdata.text(f"{self.midrs[0]:#018x}"),
            12: described,
        }

    def file(self):
        index, offset = [], len(perfdata.file([], self.attrs))
        for one in self.records:
            if one[0] == AUXTRACE:
                index += [offset, 48]
            offset += len(one)
        features = {**self.features(), 18: words(len(index) // 2, *index)}
        return perfdata.file(self.records, self.attrs, features)

    def stream(self):
        features = [record(80, padded(words(bit) + body)) for bit, body in self.features().items()]
        return perfdata.stream(features + self.records, self.attrs)


def seeded(
    seed,
    count,
    code=range(0x401000, 0x402000, 4),
    data=range(0x500000, 0x510000, 8),
    mappings=(),
    kinds=(MEMORY, MEMORY, BRANCH, OTHER),
    contexts=True,
    piece=100,
    **options,
):
    """A Recording of `count` random operations, `piece` to an AUXTRACE record. `code` and `data`
    are addresses to choose from, and each of `mappings` has the arguments of Recording.map.
    Without `contexts`, switches tell the threads. A million take a second or two."""
    rng = random.Random(seed)
    recording = Recording(**options)
    queues = len(recording.midrs)
    pool = [random_operation(rng, code, data, kinds) for _ in range(min(count, 20000))]
    running = [PID + queue for queue in range(queues)]
    for tid in range(PID, PID + 2 * queues):
        recording.name(tid, f"worker{tid - PID}")
    for mapping in mappings:
        recording.map(*mapping)
    switches = recording.per_cpu and recording.timed and not contexts
    for first in range(0, count, piece * queues):
        last = min(first + piece * queues, count)
        start, end = (FIRST_TICK + n * TICKS_APART for n in (first, last))
        for queue in range(queues):
            if recording.per_cpu:
                old, running[queue] = running[queue], PID + queue + queues * rng.randrange(2)
            if switches:
                recording.switch(start - 2, queue, old, running[queue])
            tag = context(running[queue]) if contexts else b""
            times = range(start + queue * TICKS_APART, end, queues * TICKS_APART)
            trace = b"".join(
                body + tag + (timestamp(ticks) if recording.timed else END)
                for body, ticks in zip(rng.choices(pool, k=len(times)), times)
            )
            recording.trace(queue, trace, end - 3)
        recording.end_round()
    return recording
