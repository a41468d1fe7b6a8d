"""Makes the first inputs of each fuzz target, and the files that they name.

A seed ends in the byte that its target takes as its choice. See the targets for their layouts.
"""

import lzma
import random
import re
import shutil
import struct

import etm
import ibs
import machines
import perfdata
import precise_samples
import spe
import support
from perfdata import padded, record, words

SAMPLE_COMMANDS, TRACE_COMMANDS, THROUGH_PIPE = 18, 8, 0x80
SCRIPT, REPORT, DUMP, BRANCHES, FETCH, MEMORY, MEMORY_TABLE = 0, 3, 6, 7, 8, 9, 10
SMALL = "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id,-z,noseparate-code,-z,norelro"
KERNEL = 0xFFFFFFFF81000000
KALLSYMS = (
    "ffffffff81000000 T _text\nffffffff81000000 T _stext\nffffffff81000040 t schedule\n"
    "ffffffff81000020 W weak\nffffffff81001000 T _etext\nffffffff81002000 D _edata\n"
    "ffffffffc0000000 t lookup\t[ext4]\r\nffffffffc0001000 t bpf_prog_1 [bpf]\n"
)
FIELDS = (
    "name: test\nID: 7\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
    "\tfield:long n;\toffset:8;\tsize:8;\tsigned:1;\n"
    "\tfield:char name[8];\toffset:16;\tsize:8;\tsigned:0;\n"
    "\tfield:u8 b[16];\toffset:24;\tsize:16;\tsigned:0;\n"
    "\tfield:__data_loc char[] path;\toffset:40;\tsize:4;\tsigned:0;\n"
    "\tfield:__rel_loc u32[] list;\toffset:44;\tsize:4;\tsigned:0;\n\n"
)
PRINT_FORMATS = [
    '"%-8ld %#06llx %*d %.*s %c %%", REC->n, REC->n << 3, 4, REC->b[1], 2, REC->name, REC->n',
    '"%s %s", __get_str(path), REC->n / 2 > 1 % REC->n ? "many" : (u8)~REC->n ? "a" : "b"',
    '"%s %s", __print_flags(REC->n, "|", {1, "A"}, {4, "C"}), __print_symbolic(REC->n, {5, "E"})',
    '"%pS %pI4 %pI6c %pISpc %pM %pUl %*ph", REC->n, REC->b, REC->b, REC->b, REC->b, REC->b, 3, '
    "REC->b",
    '"%s %s %s %s", __print_hex(REC->b, REC->n), __print_array(REC->b, 4, 4), '
    "__get_bitmask(path), __print_hex_str(__get_dynamic_array(path), "
    "__get_dynamic_array_len(path))",
]
TRACED = words(7, 5) + b"8 bytes!" + bytes(range(16)) + words(6 << 16 | 48 | 4 << 48 | 8 << 32)
TRACED = (TRACED + b"/a\033\nb").ljust(64, b"\0")
# Atoms, addresses, a timestamp and an exception, among commits, cancels and mispredicts.
SPECULATION = bytes.fromhex("f7 30 f7 9501 30 2d01 fb 2e02 0201 f7 f7 34 0619 9502 2e01 a1 9503 38")
EVENTS = [
    "cycles:ppu,instructions:k,r1a8,L1-dcache-load-misses:P",
    "g{cpu-clock/period=1000,name='a b'/,page-faults:u}:SW",
    "cpu/event=0xcd,umask=1,ldlat=30,config1=2,freq=99/Dp,mem-loads,cpu_core/cycles/",
    "mem:0x1000/8:rwu,mem:4096:x,./program:main+4",
    "sched:sched_switch,sched:*,s?hed:sched_[sw]*:u",
    "ibs_op/cnt_ctl=1,l3missonly=1/,ibs_fetch//",
    "arm_spe/load_filter=1,min_latency=9/u,cs_etm/@tmc_etr0,timestamp/k",
]


def choosing(choices, data):
    return [data + bytes([choice]) for choice in choices]


def u32(*values):
    return struct.pack(f"<{len(values)}I", *values)


def compressed(records):
    """One zstd frame, of raw blocks and a run of zeroes."""
    data = b"".join(records) + record(perfdata.FINISHED_ROUND, bytes(64))[:8]
    blocks = [(len(data) << 3).to_bytes(3, "little") + data, (64 << 3 | 2).to_bytes(4, "little")]
    first, second = b"\x28\xb5\x2f\xfd\0\x38" + blocks[0], blocks[1]
    return [record(perfdata.COMPRESSED, first), record(83, padded(words(len(second)) + second))]


def tracing_data(print_format):
    text, constants = f"{FIELDS}print fmt: {print_format}\n".encode(), b'0x5 : "a constant\\n"\n'
    head = b"\x17\x08\x44tracing0.6\0\0\x08" + u32(4096)
    head += b"header_page\0" + words(0) + b"header_event\0" + words(0) + u32(0, 1)
    return (
        head + b"system\0" + u32(1) + words(len(text)) + text + u32(0, len(constants)) + constants
    )


def note(kind, body):
    return record(65, padded((b"SNDE" + struct.pack("<2H", 1, kind) + body).ljust(72, b"\0")))


def other_records():
    """One of most kinds that are no samples."""
    bodies = {
        2: words(1, 5),
        5: words(9, 1, 1),
        7: u32(8, 7, 8, 7) + words(3),
        4: u32(8, 7, 8, 7) + words(4),
        13: words(2),
        14: b"",
        15: u32(7, 7),
        16: u32(7, 7) + words(1, 3, 4),
        17: words(KERNEL + 0x3000) + u32(64, 1) + b"bpf_prog_2\0",
        18: u32(1, 5) + bytes(8),
        19: words(1) + b"/group\0",
        20: words(KERNEL) + struct.pack("<2H", 1, 1) + b"\x90\xcc",
    }
    notes = [
        u32(0, 1, 64),
        u32(1, 5) + b"\x14\0\0\0" + b"\1" * 20 + b"/lost\0",
        u32(1, 16) + words(0) + b"_Z5notedv\0",
        words(9, 1, 3) + words(1, 1) * 3,
        u32(7, 0) + words(0, 0, 1, 0x7000) + u32(16, 13, 0, 5) + b"a.js\0jitted\0",
    ]
    return [perfdata.with_trailer(kind, body, 50) for kind, body in bodies.items()] + [
        record(78, words(2, 1) + padded(b"renamed\0")),
        record(perfdata.BUILD_ID, struct.pack("<i24s28s", -1, b"\1" * 20, b"/lost"), 2),
        *(note(kind, body) for kind, body in enumerate(notes, 1)),
    ]


def features():
    text, counted = ibs.text, ibs.counted
    return {
        **ibs.features(ibs.ZEN4, ["ibs_op"], [perfdata.attr()]),
        **{bit: text("text") for bit in (3, 4, 5, 8)},
        2: record(0, struct.pack("<i24s28s", -1, b"\1" * 20, b"/lost"), 2),
        10: words(1 << 20),
        11: counted([text("perf"), text("record")]),
        13: counted([text("0-3")]) * 2 + u32(0, 0) * 4,
        14: counted([u32(0) + words(9, 8) + text("0-3")]),
        17: counted([text("{anon_group}") + u32(0, 1)]),
        20: u32(1) + counted([u32(1, 64, 64, 8) + text("Data") + text("32K") + text("0")]),
        21: words(10, 90),
        22: words(1, 1 << 27, 1, 0, 64, 64, 0xFF),
        28: counted([text("branches") + text("32")]),
        29: u32(1, 1) + words(10**18, 5),
        30: counted([text("cpu_core") + text("0-1")]),
    }


def recordings():
    program = ibs.subject()
    code = [one.start + 4 for one in ibs.symbols(program, "Tt")]
    chain = [perfdata.CONTEXT_KERNEL, KERNEL + 0x44, perfdata.CONTEXT_USER, *code[:4]]
    start = [
        *precise_samples.start(program),
        perfdata.mmap("[kernel.kallsyms]_text", KERNEL, 0x2000, KERNEL, perfdata.IN_KERNEL),
        perfdata.mmap("/lost", 0x6000, 0x1000),
        perfdata.mmap("//anon", 0x7000, 0x1000),
    ]
    samples = [
        perfdata.sample(10 + n, chain[n:], ip) for n, ip in enumerate([*code[:2], 0x6004, 0x7004])
    ]
    plain = [*start, *other_records(), record(perfdata.FINISHED_ROUND), *samples]
    described = [record(80, padded(words(bit) + body)) for bit, body in features().items()]
    every = range(SAMPLE_COMMANDS)
    yield from choosing(every, perfdata.file(plain, features=features()))
    yield from choosing([2, THROUGH_PIPE + 2], perfdata.stream(described + plain))
    yield from choosing([SCRIPT, THROUGH_PIPE + DUMP], perfdata.stream(compressed(plain)))
    yield from choosing([REPORT, THROUGH_PIPE], perfdata.file(compressed(plain)))

    deferred = perfdata.sample(20, [*chain[:2], perfdata.CONTEXT_DEFERRED, 77], misc=1)
    late = perfdata.with_trailer(perfdata.DEFERRED_CHAIN, words(77, 2, *code[:2]), 21)
    attrs = [perfdata.attr(flags=perfdata.DEFERS_CHAINS)]
    yield from choosing([SCRIPT], perfdata.file([*start, deferred, late], attrs))

    attr = bytearray(perfdata.attr(sample_type=perfdata.SAMPLE_TYPE | 3 << 12))
    attr[80:92] = words(0xFF0FFF) + u32(128)
    copy = words(2, *[0x9000] * 8, code[0], *[0] * 11, 128, *(code * 16)[:16], 128)
    unwound = record(perfdata.SAMPLE, samples[3][8:40] + words(0) + copy, perfdata.IN_USER)
    yield from choosing([SCRIPT, 12], perfdata.file([*start, unwound], [bytes(attr)]))

    attrs = [perfdata.attr(kind=2, config=7, sample_type=perfdata.SAMPLE_TYPE | 1 << 10)]
    hit = record(perfdata.SAMPLE, samples[0][8:] + padded(u32(68) + TRACED), perfdata.IN_USER)
    yield from choosing(
        [SCRIPT, 16], perfdata.file([hit], attrs, {1: tracing_data('"%d", REC->n')})
    )

    chosen = list(ibs.samples(ibs.ZEN5, 4, pmus=list(ibs.TYPES)))
    data = perfdata.file(*ibs.recording(ibs.ZEN5, chosen, derives=True))
    yield from choosing([1, DUMP, FETCH, MEMORY, MEMORY_TABLE, 15], data)
    stack = precise_samples.branch_stack(5, code[0], [(code[1], code[0], 1, 3), (*code[2:4], 2, 9)])
    for kind in precise_samples.ANY_BRANCH, precise_samples.USER_CALL_STACK:
        yield from choosing(
            [1, BRANCHES, 11], precise_samples.branch_stacks(program, [stack], kind)
        )


def toured(**kind):
    recording = etm.Recording(**kind)
    cores = [recording.start(cpu, "tour") for cpu in range(recording.cpus)]
    for core in cores:
        core.run_to("tour_svc")
        core.step()
        core.leave()
        core.run_to("tour_load", [True, True])
        core.take("data-fault")
        core.leave()
        core.run_to("tour_svc")
    return recording, cores[0]


def traces():
    shared = {"per_cpu": True, "cpus": 2, "version": 2, "shared_sink": True}
    for kind in {}, {"ete": True, "per_cpu": True}, shared:
        yield from choosing(range(TRACE_COMMANDS), toured(**kind)[0].file())
    mappings = [(ibs.subject(), 0x400000, 0x2000)]
    for options in {}, {"contexts": False}, {"per_cpu": False, "timed": False, "version": 1}:
        recording = spe.seeded(1, 8, mappings=mappings, piece=2, **options)
        yield from choosing([1, 4, 6], recording.file())
        yield from choosing([THROUGH_PIPE], recording.stream())


def snapshots():
    names = "snapshot.ini cpu.ini unit.ini trace.ini trace.bin 0.bin 1.bin".split()
    image = etm.cross_build("traced_user.S", "-Wl,-e,tour")
    for ete in False, True:
        recording, core = toured(ete=ete, images=[image])
        folder = recording.snapshot(core)
        data = b"\n====\n".join((folder / name).read_bytes() for name in names)
        yield from choosing([0, 1], data)
        yield from choosing([0], data.replace(b"=coresight", b"=dstream_coresight"))


def unit_and_code(recording, depth):
    nop, call, branch, ret = 0xD503201F, 0x94000003, 0x54FFFFA1, 0xD65F03C0
    registers = (recording.unit(0) + [0])[:8]
    registers[2], registers[5] = registers[2] | 3 << 15, depth  # with Q elements
    return u32(*registers) + u32(nop, call, branch, ret) * 4


def etm_traces():
    for ete in False, True:
        recording, core = toured(ete=ete, per_cpu=True)
        head, trace = unit_and_code(recording, 8), core.drain()
        yield from choosing([ete], unit_and_code(recording, 0) + trace)
        yield from choosing([ete], head + trace)
        yield from choosing([ete], head + trace[:40] + SPECULATION + trace[40:])
        yield from choosing([2 + ete], head + etm.frames([(recording.trace_id(0), trace)]))


def speculations():
    """Most runs of packets soon count as damage, so each is short and follows a sync."""
    rng = random.Random(1)
    for ete in False, True:
        for depth in 0, 1, 2, 3, 8:
            runs = b"".join(bytes([rng.randrange(2)]) + rng.randbytes(7) for _ in range(256))
            yield from choosing([ete], unit_and_code(etm.Recording(ete=ete), depth) + runs)


def with_mini_debug_info(program):
    folder = support.new_folder()
    support.run("objcopy", "-S", "-K", "main", program, folder / "symbols")
    (folder / "xz").write_bytes(lzma.compress((folder / "symbols").read_bytes(), preset=0))
    section = f"--add-section=.gnu_debugdata={folder}/xz"
    support.run(
        "objcopy", "-S", section, "--add-gnu-debuglink", folder / "xz", program, folder / "a"
    )
    return folder / "a"


def binaries():
    builds = [
        ("nested_inlines.c", "gcc", "-gdwarf-5"),
        ("nested_inlines.c", "gcc", "-gdwarf-3", "-gz=zlib"),
        ("nested_inlines.c", "gcc", "-gdwarf-5", "-gdwarf64", "-fcf-protection", "-Wl,-z,ibtplt"),
        ("nested_inlines.c", "gcc", "-gsplit-dwarf", "-g"),
        ("nested_inlines.c", "aarch64-linux-gnu-gcc", "-gdwarf-4", "-Wl,-z,max-page-size=4096"),
        ("nested_inlines.cc", "clang++", "-gdwarf-5", "-ffunction-sections"),
    ]
    programs = [support.build(name, *SMALL, *flags, compiler=by) for name, by, *flags in builds]
    return [path.read_bytes() for path in [*programs, with_mini_debug_info(programs[0])]]


def unwound_binaries():
    arm64 = "aarch64-linux-gnu-gcc", "-Wl,-z,max-page-size=4096"
    no_tables = "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
    builds = [
        ("gcc", "-mstackrealign", "-mincoming-stack-boundary=3"),
        ("gcc", "-g1", *no_tables),
        ("gcc", "-fno-omit-frame-pointer", *no_tables),
        (*arm64, "-mbranch-protection=standard", "-Wl,--no-eh-frame-hdr"),
        (*arm64, *no_tables),
    ]
    for compiler, *flags in builds:
        program = support.build("nested_inlines.c", *SMALL, *flags, compiler=compiler)
        yield program.read_bytes() + random.Random(1).randbytes(320)


def records():
    rng = random.Random(1)
    for _ in range(24):
        attr = bytearray(perfdata.attr(sample_type=rng.getrandbits(25)))
        attr[32], attr[80], attr[96] = rng.getrandbits(5), 3, 5  # the counters' and registers' form
        yield bytes(attr) + record(perfdata.SAMPLE, words(*rng.choices([0, 1, 8], k=64))) + b"\0"
    for one in [*other_records()[:4], *ibs.process_records(ibs.subject())]:
        yield perfdata.attr() + one + b"\0"
    for cpu in ibs.CPUS:
        for sample in ibs.samples(cpu, 3, pmus=list(ibs.TYPES)):
            yield u32(*cpu, cpu.capabilities) + words(*sample.registers) + b"\1"
    for midr in spe.NEOVERSE_V2, spe.AMPERE_1A, spe.HIP12:
        operations = [spe.random_operation(rng, [0x1000], [0x2000]) for _ in range(4)]
        yield u32(midr) + b"\5" + spe.timestamp(9).join(operations) + spe.END + b"\2"


def names():
    def entry(kind, time, body):
        return u32(kind, 16 + len(body)) + words(time) + body

    lines = words(0x1000, 2, 0x1000, 10) + b"a.js\0" + words(0x1004, 11) + b"\xff\0"
    dump = u32(0x4A695444, 1, 40, 62, 0, 7) + words(1, 0) + entry(2, 2, lines)
    for index in 1, 2:
        dump += entry(0, 3 * index, u32(7, 7) + words(0x1000, 0x1000, 8, index) + b"f\0" + bytes(8))
    dump += entry(1, 9, u32(7, 7) + words(0x2000, 0x1000, 0x2000, 8, 1))
    yield from choosing(
        [0], b"1000 20 first one\n0x1010 0x40 second\r\n1010 0 empty\nbad\n2000 8 c"
    )
    yield from choosing([1, 2], dump)
    yield from choosing([3], KALLSYMS.encode())


def events():
    return [seed for text in EVENTS for seed in choosing(range(8), text.encode())]


def tracepoints():
    return [TRACED + tracing_data(print_format) for print_format in PRINT_FORMATS]


TARGETS = {
    "recording": recordings,
    "trace": traces,
    "snapshot": snapshots,
    "elf": binaries,
    "unwind": unwound_binaries,
    "records": records,
    "etm": etm_traces,
    "speculation": speculations,
    "events": events,
    "names": names,
    "tracepoint": tracepoints,
}


def write_named_files(folder):
    """sonde finds a binary under --symfs by the last part of its path."""
    machines.write(folder / "symfs/kallsyms", KALLSYMS)
    for program in ibs.subject(), etm.program().path, etm.kernel().path:
        shutil.copy(program, folder / "symfs")
    for index, name in enumerate(machines.NAMES):
        machines.make_sysfs(name, folder / f"sysfs/{index}")
    for id, name in enumerate(["sched_switch", "sched_wakeup"], 7):
        machines.write(folder / f"tracing/events/sched/{name}/id", str(id))


def write(folder, target):
    """Fills FOLDER/seeds/TARGET, and gives that path. Temporary folders lose their random names."""
    seeds = folder / "seeds" / target
    seeds.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(TARGETS[target]()):
        steady = re.sub(rb"sonde-test-\w{8}/tmp\w{8}", b"sonde-test-00000000/tmp00000000", seed)
        (seeds / f"{index:03}").write_bytes(steady)
    return seeds
