"""Builds recordings of simulated loads and stores, as PEBS gives them, by threads on CPUs."""

import struct

import perfdata
from perfdata import MAPS_DATA, MMAP2, OF_DATA, words

FIELDS = 1 << 24 | 1 << 16 | 1 << 15 | 1 << 8 | 1 << 7 | 0b1111
LOAD, STORE = 2, 4
TLB_HIT, TLB_MISS = 0x1A << 26, 0x14 << 26
HITM, PEER = 0x10 << 19, 2 << 38
L1, LFB, L2, L3, RAM = (
    (bit | 2) << 5 | number << 33 for bit, number in [(8, 1), (16, 12), (32, 2), (64, 3), (128, 13)]
)
HEAP = 0x7F0000000000

_SAMPLE = struct.Struct("<IHH2Q2I6Q")


def access(ip, address, source, latency=0, tid=7, pid=7, cpu=0, time=10, period=1):
    fields = (1, ip, pid, tid, time, address, cpu, period, latency, source)
    return _SAMPLE.pack(perfdata.SAMPLE, perfdata.IN_USER, _SAMPLE.size, *fields)


def of_process(kind, pid, body, misc=0):
    body = perfdata.padded(struct.pack("<2I", pid, pid) + body + b"\0")
    return perfdata.record(kind, body + struct.pack("<2I3Q", pid, pid, 1, 0, 1), misc)


def memory(start, size, pid=7, path="//anon", inode=0, offset=0):
    """It is shared if it has an inode."""
    identity = struct.pack("<2I2Q2I", 0, bool(inode), inode, 0, 3, 1 if inode else 2)
    body = words(start, size, offset) + identity + path.encode()
    return of_process(MMAP2, pid, body, perfdata.IN_USER | OF_DATA)


def caches(line_size):
    texts = (struct.pack("<I8s", 8, text) for text in (b"Data", b"64K", b"0"))
    return {20: struct.pack("<6I", 1, 1, 1, line_size, 64, 8) + b"".join(texts)}


def file(records, features={}, flags=MAPS_DATA):
    attr = perfdata.attr(kind=4, config=0x1CD, flags=flags, sample_type=FIELDS)
    return perfdata.file(records, [attr], features)
