"""Writes seeded recordings of simulated AMD IBS samples, in the functions of a real program.

    ibs.write(path, ibs.ZEN4, 1_000_000, pmus=["ibs_op"], derives=True)

The registers are random, within what hardware could give. `derives` adds the fields that
`perf mem record` asks for, by the kernel's rules.
"""

import collections
import random
import struct
from pathlib import Path

import perfdata
import support
from perfdata import text, words

Cpu = collections.namedtuple("Cpu", "family model capabilities")
Sample = collections.namedtuple("Sample", "pmu function ip registers")

HAS_ZEN4, HAS_LDLAT, HAS_SOCKET, HAS_PAGE_SIZE = 1 << 11, 1 << 12, 1 << 16, 1 << 19
ZEN2 = Cpu(0x17, 0x31, 0x3FF)
ZEN3 = Cpu(0x19, 0x01, 0x3FF)  # with errata
ZEN3_DESKTOP = Cpu(0x19, 0x21, 0x3FF)
ZEN4 = Cpu(0x19, 0x11, 0xBFF)
ZEN5 = Cpu(0x1A, 0x02, 0x81BFF)
AFTER_ZEN5 = Cpu(0x1A, 0x50, 0x9FBFF)
CPUS = [ZEN2, ZEN3, ZEN3_DESKTOP, ZEN4, ZEN5, AFTER_ZEN5]

TYPES = {"ibs_fetch": 10, "ibs_op": 11}
CAPABILITIES = {
    "zen4_ibs_extensions": HAS_ZEN4,
    "ldlat": HAS_LDLAT,
    "strmst": HAS_SOCKET,
    "rmtsocket": HAS_SOCKET,
    "dtlb_pgsize": HAS_PAGE_SIZE,
}
PID, THREADS, PERIOD, ROUND = 7, 4, 65536, 10_000
BASIC = 1 << 16 | 1 << 8 | 1 << 7 | 0b111  # identifier, period, cpu, time, tid and ip
RAW, DERIVED = 1 << 10, 1 << 24 | 1 << 19 | 1 << 15 | 1 << 3  # weights, addresses and data source
NOTHING_KNOWN = 0x1E05080021


def bits(word, first, last=None):
    return word >> first & (2 << (last or first) - first) - 1


def subject():
    return support.build("ibs_subject.c", "-g", "-no-pie")


def symbols(program, kinds):
    return [symbol for symbol in support.symbols(program, kinds) if symbol.size]


def flags(rng, chances):
    return sum(1 << bit for bit, chance in chances.items() if rng.random() < chance)


def fetch_registers(rng, cpu, ip, _):
    control = flags(rng, {50: 0.9, 51: 0.3, 52: 0.9, 55: 0.1, 57: 0.5, 60: 0.5})
    control |= flags(rng, {56: 0.4 * bits(control, 55), 58: 0.4 * bits(control, 51)})
    control |= flags(rng, {61: 0.4 * bits(control, 58)}) | rng.randrange(3) << 53
    control &= -1 if cpu.capabilities & HAS_ZEN4 else (1 << 59) - 1
    latency = rng.randrange(5, 20 + 60 * bits(control, 51) + 600 * bits(control, 58))
    control |= 3 << 48 | latency << 32 | PERIOD << 12 | PERIOD >> 4
    return [control, ip, ip + (1 << 32), rng.randrange(200) * bits(control, 55)]


def op_registers(rng, cpu, ip, address):
    operation = rng.choice([0, 1, 1, 1, 2])
    data = rng.randrange(10, 900) << 16 | rng.randrange(10) | flags(rng, {39: 0.1, 40: 0.1})
    data2 = data3 = 0
    if operation:
        data3 = flags(rng, {2: 0.2, 7: 0.5, 8: 0.05, 14: 0.02, 15: 0.05, 17: 0.97, 18: 0.97})
        missed = bits(data3, 7)
        data3 |= flags(rng, {3: 0.5 * bits(data3, 2), 16: 0.2 * missed, 20: 0.7 * missed, 21: 0.03})
        data3 |= operation | rng.randrange(3) << 4 | rng.randrange(1, 7) << 22
        data3 |= missed * (rng.randrange(24) << 26 | rng.randrange(10, 800) << 32)
        data3 |= bits(data3, 2) * rng.randrange(300) << 48
        code = rng.choice(
            [1, 2, 3, 3, 5, 6, 7, 8, 12] if cpu.capabilities & HAS_ZEN4 else [2, 3, 4, 7]
        )
        data2 = bits(data3, 20) * (code & 7 | code >> 3 << 6 | flags(rng, {4: 0.2, 5: 0.5}))
        data2 *= code == 7 or not bits(data3, 14)  # uncached data comes from no cache
    elif rng.random() < 0.5:
        data |= 1 << 37 | flags(rng, {34: 0.2, 35: 0.6, 36: 0.1})
    control = 3 << 17 | PERIOD >> 4 | rng.randrange(128) << 32
    return [control, ip, data, data2, data3, address, address + (1 << 32), bits(data, 37) * ip]


def wild_registers(rng, pmu):
    """Any bits at all, though most are marked as a sample."""
    count, marks = (8, 3 << 17) if pmu == "ibs_op" else (4, 3 << 48)
    registers = [rng.getrandbits(64) for _ in range(count)]
    registers[0] |= marks * (rng.random() < 0.9)
    return registers


def level_of_load(cpu, code, is_remote):
    """(legacy bits, number, remote, hops), or None."""
    far, memory = (0x802, 11, 1, 2), (0x102, 13, 1, 2) if is_remote else (0x82, 13, 0, 0)
    if not cpu.capabilities & HAS_ZEN4:
        return {2: (0x442, 11, 0, 1), 3: memory, 4: far, 7: (0x1002, 10, 0, 0)}.get(code)
    return {
        1: (0x42, 3, 0, 0),
        2: (0x402, 11, 1, 1),
        3: memory,
        5: far,
        6: (0, 14, is_remote, 2 * is_remote),
        7: (0x1002, 10, 0, 0),
        8: (0, 9, is_remote, 2 * is_remote),
    }.get(code)


def data_source(cpu, data2, data3):
    if not data3 & 3:
        return NOTHING_KNOWN
    is_load, is_zen4 = data3 & 1, cpu.capabilities & HAS_ZEN4
    is_zen3 = cpu.family == 0x19 and cpu.model < 0x10
    is_spoiled = is_zen3 and (bits(data3, 16) or bits(data3, 21))
    data2 = 0 if is_spoiled else data2
    code = data2 & 7 | (bits(data2, 6, 7) << 3 if is_zen4 else 0)
    legacy, number, remote, hops = (
        (bits(data3, 14) and code != 7 and (0x2002, 8, 0, 0))
        or (not bits(data3, 7) and (0xA, 1, 0, 0))
        or (not bits(data3, 20) and not is_spoiled and (0x22, 2, 0, 0))
        or (is_load and level_of_load(cpu, code, bits(data2, 4)))
        or (bits(data3, 16) and (0x12, 12, 0, 0))
        or (1, 15, 0, 0)
    )
    has_state = not is_zen3 and not (cpu.family == 0x19 and 0x20 <= cpu.model <= 0x5F)
    is_cache = code in ((1, 2, 5) if is_zen4 else (2,)) and number not in (1, 2)
    snoop = 0x10 if has_state and is_load and is_cache and not bits(data2, 5) else 1
    has_tlb = bits(data3, 17) and (bits(data3, 18) or not cpu.capabilities & HAS_PAGE_SIZE)
    tlb = [0xA, 0x12, 0xA, 0x14][bits(data3, 2, 3)] if has_tlb else 1
    low = (2 if is_load else 4) | legacy << 5 | snoop << 19 | 1 + bits(data3, 15) << 24
    return low | tlb << 26 | number << 33 | remote << 37 | hops << 43


def derived(cpu, sample):
    """The address, weights, data source and physical address."""
    if sample.pmu != "ibs_op" or not sample.registers[4] & 3:
        return 0, 0, NOTHING_KNOWN, 0
    _, _, data, data2, data3, address, physical, _ = sample.registers
    weight = (bits(data3, 32, 47) | bits(data, 16, 31) << 32) * (data3 & 1) * bits(data3, 7)
    return (
        address * bits(data3, 17),
        weight,
        data_source(cpu, data2, data3),
        physical * bits(data3, 18),
    )


def samples(cpu, count, seed=1, pmus=("ibs_op",), program=None, is_wild=False):
    """The first functions and variables get the most."""
    rng, program = random.Random(seed), program or subject()
    functions, variables = symbols(program, "Tt"), symbols(program, "Dd")
    for _ in range(count):
        pmu = rng.choice(pmus)
        function, variable = (of[int(len(of) * rng.random() ** 2)] for of in (functions, variables))
        ip = function.start + rng.randrange(function.size)
        address = variable.start + (rng.randrange(variable.size) & ~7)
        make = op_registers if pmu == "ibs_op" else fetch_registers
        registers = wild_registers(rng, pmu) if is_wild else make(rng, cpu, ip, address)
        yield Sample(pmu, function.name, ip, registers)


def counted(items):
    return struct.pack("<I", len(items)) + b"".join(items)


def features(cpu, pmus, attrs):
    caps = [text(name) + text("1") for name, bit in CAPABILITIES.items() if cpu.capabilities & bit]
    events = [
        attr + struct.pack("<I", 1) + text(pmu + "//") + words(id)
        for id, (pmu, attr) in enumerate(zip(pmus, attrs), 1)
    ]
    return {
        6: text("x86_64"),
        7: struct.pack("<2I", THREADS, THREADS),
        9: text(f"AuthenticAMD,{cpu.family},{cpu.model},1"),
        12: struct.pack("<2I", len(attrs), len(attrs[0])) + b"".join(events),
        16: counted([struct.pack("<I", kind) + text(name) for name, kind in TYPES.items()]),
        **({31: counted([counted(caps) + text("ibs_op")])} if caps else {}),
    }


def process_records(program):
    """The names of the threads, and a mapping for each segment of a program that is not a PIE."""

    def of_thread(kind, body, tid=PID, misc=0):
        body = perfdata.padded(struct.pack("<2I", PID, tid) + body + b"\0")
        return perfdata.record(kind, body + struct.pack("<2I3Q", PID, tid, 1, 0, 1), misc)

    image = Path(program).read_bytes()
    start, size, count = struct.unpack_from("<32xQ14x2H", image)
    for tid in range(PID, PID + THREADS):
        yield of_thread(perfdata.COMM, Path(program).name.encode()[:15], tid)
    for at in range(start, start + size * count, size):
        kind, rights, offset, address, _, length = struct.unpack_from("<2I4Q", image, at)
        if kind == 1:
            skipped, is_code = address % 4096, rights & 1
            place = words(
                address - skipped, -(-(length + skipped) // 4096) * 4096, offset - skipped
            )
            protection = struct.pack("<2I", 1 | rights & 2 | is_code << 2, 2)
            body = place + bytes(24) + protection + bytes(Path(program))
            misc = perfdata.IN_USER | (0 if is_code else perfdata.OF_DATA)
            yield of_thread(perfdata.MMAP2, body, misc=misc)


def encode(cpu, sample, id, index, has_raw, derives):
    """The parts of its record before and after the time."""
    address, *rest = derived(cpu, sample) if derives else (0,)
    raw = struct.pack("<2I", 4 + 8 * len(sample.registers), cpu.capabilities) + words(
        *sample.registers
    )
    before = words(id, sample.ip) + struct.pack("<2I", PID, PID + index % THREADS)
    after = words(address) * derives + words(index % THREADS, PERIOD) + raw * has_raw + words(*rest)
    whole = perfdata.record(perfdata.SAMPLE, before + words(0) + after, perfdata.IN_USER | 1 << 14)
    return whole[: 8 + len(before)], after


def recording(cpu, chosen, count=None, program=None, has_raw=True, derives=False):
    """The records, attrs and features of a file. It repeats the samples until there are `count`."""
    pmus = sorted({sample.pmu for sample in chosen})
    fields = BASIC | RAW * has_raw | DERIVED * derives
    attrs = [perfdata.attr(kind=TYPES[pmu], flags=1 << 17, sample_type=fields) for pmu in pmus]
    parts = [
        encode(cpu, sample, pmus.index(sample.pmu) + 1, index, has_raw, derives)
        for index, sample in enumerate(chosen)
    ]
    records, time = list(process_records(program or subject())), struct.Struct("<Q").pack
    for index in range(count or len(chosen)):
        records.append(time(10**9 + 1000 * index).join(parts[index % len(parts)]))
        if index % ROUND == ROUND - 1:
            records.append(perfdata.record(perfdata.FINISHED_ROUND))
    return records, attrs, features(cpu, pmus, attrs)


def write(path, cpu, count, program=None, has_raw=True, derives=False, distinct=50_000, **choice):
    """Gives the samples, which repeat after `distinct`. Other options are those of samples()."""
    chosen = list(samples(cpu, min(count, distinct), program=program, **choice))
    Path(path).write_bytes(perfdata.file(*recording(cpu, chosen, count, program, has_raw, derives)))
    return chosen
