"""Builds perf.data by hand, and reads the samples of a recording with either perf or sonde."""

import os
import struct

import support

MMAP, LOST, COMM, EXIT, SAMPLE, MMAP2, DEFERRED_CHAIN = 1, 2, 3, 4, 9, 10, 22
ATTR, BUILD_ID, FINISHED_ROUND, COMPRESSED = 64, 67, 68, 81
IN_KERNEL, IN_USER, OF_DATA = 1, 2, 1 << 13
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = (2**64 - n for n in (128, 512, 640))
SAMPLE_TYPE = 1 << 16 | 1 << 5 | 0b111  # identifier, chain, time, tid and ip
MAPS_DATA, SAMPLE_ID_ALL, DEFERS_CHAINS = 1 << 17, 1 << 18, 1 << 38
PIPE_HEADER = b"PERFILE2" + struct.pack("<Q", 16)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(data):
    return data + bytes(-len(data) % 8)


def text(string):
    """A string as the header's features have it."""
    data = string.encode().ljust(len(string) // 64 * 64 + 64, b"\0")
    return struct.pack("<I", len(data)) + data


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def attr(size=128, kind=1, config=0, flags=0, sample_type=SAMPLE_TYPE):
    """cpu-clock, by default."""
    start = struct.pack("<II5Q", kind, size, config, 1, sample_type, 0, SAMPLE_ID_ALL | flags)
    return start.ljust(size, b"\0")


def sample(time, chain=(), ip=0x1000, tid=7, id=1, misc=IN_USER, filler=0):
    body = struct.pack("<2Q2I2Q", id, ip, 7, tid, time, len(chain)) + words(*chain)
    return record(SAMPLE, body + bytes(filler), misc)


def with_trailer(kind, body, time=0, tid=7, misc=0):
    return record(kind, padded(body) + struct.pack("<2I2Q", 7, tid, time, 1), misc)


def mmap(path, start, size, offset=0, misc=IN_USER, time=0):
    body = struct.pack("<2I3Q", 7, 7, start, size, offset) + os.fsencode(path) + b"\0"
    return with_trailer(MMAP, body, time, misc=misc)


def lost(count):
    return with_trailer(LOST, words(1, count))


def stream(records, attrs=(attr(),)):
    """The form that goes through pipes. The events have the ids 1, 2 and so on."""
    described = [record(ATTR, one + words(id)) for id, one in enumerate(attrs, 1)]
    return b"".join([PIPE_HEADER, *described, *records])


def file(records, attrs=(attr(),), features={}):
    """The form that has a header. `features` maps bits to bodies."""
    ids = words(*range(1, len(attrs) + 1))
    entries = b"".join(one + words(104 + 8 * i, 8) for i, one in enumerate(attrs))
    data = b"".join(records)
    start = 104 + len(ids) + len(entries)
    sections = words(104 + len(ids), len(entries), start, len(data), 0, 0)
    bits = sum(1 << bit for bit in features).to_bytes(32, "little")
    table, bodies = b"", b""
    for _, body in sorted(features.items()):
        table += words(start + len(data) + 16 * len(features) + len(bodies), len(body))
        bodies += body
    header = b"PERFILE2" + words(104, len(attrs[0]) + 16) + sections + bits
    return b"".join([header, ids, entries, data, table, bodies])


def own_home():
    """Options for run() that keep perf's cache out of the user's."""
    return {"env": {**os.environ, "HOME": str(support.new_folder())}}


def sample_lines(program, path, may_fail=False):
    """Each sample's pid/tid, time, period, event and ip. It may be perf's, or sonde's."""
    options = ["-f", "--ns", "-G", "--no-itrace", "-F", "pid,tid,time,period,event,ip"]
    status = None if may_fail else 0
    result = support.run(program, "script", *options, "-i", path, status=status, **own_home())
    return [tuple(line.split()) for line in result.stdout.splitlines()]


def assert_same(ours, theirs):
    """unittest would take minutes to find the differences between long lists."""
    for index, pair in enumerate(zip(ours, theirs)):
        assert pair[0] == pair[1], f"at {index}: {pair[0]} is not {pair[1]}"
    assert len(ours) == len(theirs), f"there are {len(ours)}, not {len(theirs)}"
