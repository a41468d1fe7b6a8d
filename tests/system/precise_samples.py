"""Builds recordings of memory accesses and of branch stacks in a real program, by hand."""

import struct

import perfdata
import support
from perfdata import MAPS_DATA, MMAP2, OF_DATA

CHAIN, ADDRESS, PERIOD, BRANCHES, DATA_SOURCE = 1 << 5, 1 << 3, 1 << 8, 1 << 11, 1 << 15
PHYSICAL, DATA_PAGE, CODE_PAGE, WEIGHTS = 1 << 19, 1 << 22, 1 << 23, 1 << 24
BASIC = 1 << 16 | PERIOD | 0b111
OF_ACCESSES = BASIC | ADDRESS | WEIGHTS | DATA_SOURCE | PHYSICAL | DATA_PAGE | CODE_PAGE
ANY_BRANCH, USER_CALL_STACK = 1 << 3, 1 << 11 | 1
MISPREDICTED, PREDICTED, IN_TRANSACTION = 1, 2, 4
HEAP = 0x7F0000000000


def program():
    return support.build("branches.c", "-O1", "-g", "-no-pie")


def mapping(path, start, size, offset, is_code):
    body = struct.pack("<2I3Q2I2Q2I", 7, 7, start, size, offset, 0, 0, 0, 0, 5 if is_code else 3, 2)
    misc = perfdata.IN_USER | (0 if is_code else OF_DATA)
    return perfdata.with_trailer(MMAP2, body + str(path).encode() + b"\0", misc=misc)


def start(path):
    """The records of a process that has loaded the program, which is not a PIE."""
    records = [perfdata.with_trailer(perfdata.COMM, struct.pack("<2I", 7, 7) + b"branches\0")]
    for line in support.run("readelf", "-lW", path).stdout.splitlines():
        if line.split()[:1] == ["LOAD"]:
            offset, address, _, _, size = (int(word, 16) for word in line.split()[1:6])
            size = (address % 4096 + size + 4095) & -4096
            records.append(mapping(path, address & -4096, size, offset & -4096, " E " in line))
    return [*records, mapping("//anon", HEAP, 1 << 30, HEAP, False)]


def attr(sample_type, branch_type=0, flags=0):
    """cycles."""
    attr = perfdata.attr(kind=0, flags=flags, sample_type=sample_type)
    return attr[:72] + perfdata.words(branch_type) + attr[80:]


def sample(time, ip, period, before, after, misc=perfdata.IN_USER):
    body = perfdata.words(1, ip, 7 << 32 | 7, time, *before, period, *after)
    return perfdata.record(perfdata.SAMPLE, body, misc)


def access(time, ip, address, source, latencies=(0, 0, 0), period=1, pages=(4096, 4096)):
    weights = latencies[0] | latencies[1] << 32 | latencies[2] << 48
    return sample(time, ip, period, [address], [weights, source, address % (1 << 32), *pages])


def accesses(path, samples):
    return perfdata.file([*start(path), *samples], [attr(OF_ACCESSES, flags=MAPS_DATA)])


def branch_stack(time, ip, branches, period=1, chain=None, **options):
    """A branch is a source, a target, flags and cycles. The latest comes first."""
    entries = [word for *ends, flags, cycles in branches for word in (*ends, flags | cycles << 4)]
    before = [] if chain is None else [len(chain), *chain]
    return sample(time, ip, period, [], [*before, len(branches), *entries], **options)


def branch_stacks(path, samples, branch_type=ANY_BRANCH, has_chains=False):
    sample_type = BASIC | BRANCHES | (CHAIN if has_chains else 0)
    return perfdata.file([*start(path), *samples], [attr(sample_type, branch_type)])
