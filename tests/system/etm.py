"""An encoder of ETMv4 and ETE trace, which follows the instructions of real arm64 binaries.

A Core is told only which way conditional branches go and where exceptions strike. It notes the
branches and exceptions as it goes, so what a decoder must find is known by construction:

    recording = etm.Recording(ete=True)
    core = recording.start(0, "tour")
    core.run_to("tour_load")
    core.take("data-fault")
    core.leave()
    core.run_to("tour_svc")
    support.sonde("script", "--itrace=b", *recording.save())    # should list core.branches
"""

import collections
import dataclasses
import functools
import os
import re
import struct

import perfdata
import support
from perfdata import padded, record, words
from spe import MULTIPLIER, SHIFT, ZERO, nanoseconds

MMAP, COMM, EXIT, AUX, ITRACE_START, HARDWARE_ID = 1, 3, 4, 11, 12, 21
AUXTRACE_INFO, AUXTRACE, TIME_CONV = 70, 71, 79
TRUNCATED, RAW, KERNEL_CLOCK = 1, 0x100, 1
PMU_TYPE, PID, KERNEL_START = 9, 700, 0xFFFF800080010000
ETM4_MAGIC, ETE_MAGIC = 0x4040404040404040, 0x5050505050505050

SYNC, TRACE_INFO, TRACE_ON = bytes(11) + b"\x80", b"\1\1\0", b"\4"
EXCEPTION_RETURN, OVERFLOW = b"\7", b"\0\5"

NUMBERS = {
    "syscall": 2,
    "trap": 3,
    "system-error": 4,
    "instruction-debug": 6,
    "data-debug": 7,
    "alignment": 10,
    "instruction-fault": 11,
    "data-fault": 12,
    "irq": 14,
    "fiq": 15,
}
ASYNCHRONOUS = {4, 6, 7, 14, 15}
CONDITIONAL = re.compile(r"bc?\.\w+|[ct]bn?z")

Instruction = collections.namedtuple("Instruction", "code mnemonic target")
Branch = collections.namedtuple("Branch", "flags source target tid")
Frame = collections.namedtuple("Frame", "address level occurrence")


def binutil(name, *args):
    return support.run(support.require(f"aarch64-linux-gnu-{name}"), *args).stdout


class Image:
    """An arm64 ELF file, loaded `bias` above the addresses that it was linked for."""

    def __init__(self, path, bias=0):
        self.path, self.bias, self.instructions = path, bias, {}
        rows = map(str.split, binutil("nm", "--defined-only", path).splitlines())
        self.symbols = {name: int(value, 16) + bias for value, _, name in rows}
        headers = binutil("readelf", "-lnW", path)
        segment = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E", headers)
        self.offset, start, self.size = (int(value, 16) for value in segment.groups())
        self.start = start + bias
        self.build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", headers)[1])

    def __contains__(self, address):
        return 0 <= address - self.start < self.size

    def __getitem__(self, address):
        if address not in self.instructions:
            self.disassemble(address - self.bias & ~0xFFF)
        return self.instructions[address]

    def disassemble(self, page):
        bounds = f"--start-address={page}", f"--stop-address={page + 0x1000}"
        text = binutil("objdump", "-dz", *bounds, self.path)
        for at, word, mnemonic, rest in re.findall(r"(?m)^ *(\w+):\t(\w{8}) \t(\S+)(.*)", text):
            target = re.search(r"(\w+) <", rest)
            self.instructions[int(at, 16) + self.bias] = Instruction(
                bytes.fromhex(word)[::-1], mnemonic, target and int(target[1], 16) + self.bias
            )


def cross_build(source, *flags):
    common = "-g", "-static", "-nostartfiles", "-Wl,--build-id"
    return Image(support.build(source, *common, *flags, compiler="aarch64-linux-gnu-gcc"))


@functools.cache
def kernel():
    return cross_build("traced_kernel.S", f"-Wl,-e,vectors,-N,-Ttext={KERNEL_START:#x}")


@functools.cache
def program():
    """traced_user.S, and sonde's own page_fault_loop with what it needs of the C library."""
    root = support.TESTS.parent
    sources = root / "src/doctor/workloads.c", f"-I{root}/src", f"-I{root}/include"
    trimming = "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections,-u,page_fault_loop"
    return cross_build("traced_user.S", *sources, *trimming, "-Wl,-e,tour")


def atoms(ways):
    """Packs outcomes, oldest first, in the widest formats that fit."""
    packets, at = bytearray(), 0
    while at < len(ways):
        run = (ways[at : at + 24] + [False]).index(False)
        count = run if run >= 4 else min(len(ways) - at, 3)
        bits = sum(way << index for index, way in enumerate(ways[at : at + count]))
        packets.append(0xC0 + run - 4 if run >= 4 else (0xF6, 0xD8, 0xF8)[count - 1] + bits)
        at += count
    return bytes(packets)


def long_address(value):
    return bytes([value >> 2 & 0x7F, value >> 9 & 0x7F]) + words(value)[2:]


def timestamp(ticks):
    return b"\2" + bytes([ticks >> 7 * n & 0x7F | 0x80 for n in range(8)] + [ticks >> 56])


def frames(pieces):
    """Interleaves (trace ID, bytes) as a formatter does, in frames of 16 bytes."""
    left = collections.deque((id, byte) for id, data in pieces for byte in data)
    out, current = bytearray(), None
    while left:
        left.extend([(0, 0)] * (16 - len(left)))
        extra = 0
        for slot in range(8):
            id, byte = left[0]
            if id != current:
                current = id
                out.append(id << 1 | 1)
            elif slot < 7 and left[1][0] != current:
                current = left[1][0]
                out.append(current << 1 | 1)
                extra |= 1 << slot  # the next byte is still the old ID's
            else:
                out.append(left.popleft()[1] & 0xFE)
                extra |= (byte & 1) << slot
            out.append(left.popleft()[1] if slot < 7 else extra)
        while left and not left[-1][0]:
            left.pop()
    return bytes(out)


@dataclasses.dataclass
class Occurrence:
    """`resumed_at` stays None unless the trace shows the return, and loses nothing before it."""

    kind: str
    source: int
    tid: int
    cpu: int
    level: int
    resumed_at: int = None


@dataclasses.dataclass
class Thread:
    tid: int
    calls: list = dataclasses.field(default_factory=list)
    frames: list = dataclasses.field(default_factory=list)


class Core:
    """A CPU with its trace unit. Places are addresses, or the names of symbols.

    `branches` has the taken branches, with the flags that `script` prints and without the marks of
    gaps. `exceptions` has an Occurrence for each entry. `executed` has each completed instruction.
    """

    def __init__(self, recording, cpu, thread, pc):
        self.recording, self.cpu, self.thread, self.pc = recording, cpu, thread, pc
        self.level = int(pc >= KERNEL_START)
        self.branches, self.exceptions, self.executed = [], [], []
        self.bytes, self.ways, self.open = bytearray(), [], []
        self.synchronize()

    @property
    def is_traced(self):
        return not (self.level and self.recording.user_only)

    def put(self, packets=b""):
        self.bytes += atoms(self.ways) + packets
        self.ways = []

    def address(self, value):
        """The shortest packet for an address, with the context if that has changed."""
        last, self.last_address = self.last_address, value
        if self.context != (self.level, self.thread.tid):
            self.context = self.level, self.thread.tid
            contexts = self.recording.contexts
            info = bytes([0x30 | self.level | contexts << 7])
            return b"\x85" + long_address(value) + info + words(self.thread.tid)[: 4 * contexts]
        if last >> 9 == value >> 9:
            return bytes([0x95, value >> 2 & 0x7F])
        if last >> 17 == value >> 17:
            return bytes([0x95, value >> 2 & 0x7F | 0x80, value >> 9 & 0xFF])
        return b"\x9d" + long_address(value)

    def stamp(self):
        if self.recording.timed:
            self.put(timestamp(self.recording.tick()))

    def settle(self):
        """Tells where the core is, if the trace has yet to."""
        if self.owes_address and self.is_traced:
            is_new_context = self.context != (self.level, self.thread.tid)
            self.put(self.address(self.pc))
            if is_new_context:
                self.stamp()
        self.owes_address = False

    def synchronize(self, before=b""):
        """Starts the trace anew. No exception that is open can be paired after that."""
        self.put(before + SYNC + TRACE_INFO + TRACE_ON)
        self.context, self.last_address, self.owes_address = None, 0, True
        self.open.clear()
        self.settle()

    def overflow(self, skip=None):
        """Loses trace: that of all that `skip` does. Best called right after a branch."""
        self.settle()
        self.put()
        kept = self.bytes, self.branches, self.exceptions, self.executed
        self.bytes, self.branches, self.exceptions, self.executed = bytearray(), [], [], []
        self.open.clear()
        if skip:
            skip()
        self.bytes, self.branches, self.exceptions, self.executed = kept
        self.ways = []
        self.synchronize(OVERFLOW)

    def jump(self, flags, source, target):
        if self.is_traced:
            self.branches.append(Branch(flags, source, target, self.thread.tid))
        self.pc = target

    def step(self, way=None):
        """Runs one instruction. `way` is called for a conditional branch, to say if it is taken,
        and for one through a register other than a return, to give the target."""
        self.settle()
        pc = self.pc
        _, mnemonic, target = self.recording.instruction(pc)
        if mnemonic == "eret":
            return self.resume()
        if self.is_traced:
            self.executed.append(pc)
        if mnemonic == "svc":
            return self.take("syscall")
        self.pc += 4
        is_conditional = CONDITIONAL.fullmatch(mnemonic)
        if not is_conditional and mnemonic not in ("b", "bl", "br", "blr", "ret", "isb"):
            return
        is_taken = not is_conditional or bool(way())
        self.ways += [is_taken] * self.is_traced
        if mnemonic in ("br", "blr", "ret"):
            target = self.thread.calls.pop() if mnemonic == "ret" else self.recording.place(way())
            self.owes_address = True
        if mnemonic in ("bl", "blr"):
            self.thread.calls.append(pc + 4)
        if is_taken and mnemonic != "isb":
            names = {"b": "jmp", "bl": "call", "blr": "call", "br": "return", "ret": "return"}
            self.jump(names.get(mnemonic, "jcc"), pc, target)

    def run_to(self, place, ways=()):
        """Runs until `place` is next. `ways` has what step() asks for, in turn."""
        end, ways = self.recording.place(place), iter(ways)
        for _ in range(10**6):
            if self.pc == end:
                return
            self.step(lambda: next(ways))
        raise AssertionError(f"{place} is never reached")

    def take(self, kind, merged=False):
        """An exception strikes before the next instruction completes. With `merged`, its address
        also serves as the target of the indirect branch just taken, if there was one."""
        number = NUMBERS[kind]
        is_merged = merged and self.owes_address
        back = self.pc + 4 * (kind == "syscall")
        occurrence = Occurrence(kind, self.pc, self.thread.tid, self.cpu, self.level)
        if not is_merged:
            self.settle()
        if self.is_traced:
            self.put(bytes([6, number << 1 | (0x40 if is_merged else 1)]) + self.address(back))
            self.exceptions.append(occurrence)
            self.open.append(occurrence)
        self.thread.frames.append(Frame(back, self.level, occurrence))
        slot = {14: 0x80, 15: 0x100, 4: 0x180}.get(number, 0)
        flags = "syscall" if kind == "syscall" else "hw int" if number in ASYNCHRONOUS else "int"
        self.jump(flags, self.pc, KERNEL_START + (0x200 if self.level else 0x400) + slot)
        self.level, self.owes_address = 1, True

    def resume(self, at=None):
        """Runs the ERET that is next: to `at`, or to the exception's preferred return address."""
        self.settle()
        back, level, occurrence = self.thread.frames.pop()
        target = back if at is None else self.recording.place(at)
        if self.is_traced:
            self.executed.append(self.pc)
            self.ways.append(True)
            self.put(b"" if self.recording.ete else EXCEPTION_RETURN)
        elif not level:
            self.put(TRACE_ON)
            self.context = None
        if any(occurrence is one for one in self.open):
            self.open = [one for one in self.open if one is not occurrence]
            occurrence.resumed_at = target
        is_from_call = occurrence and occurrence.kind == "syscall" and target == back
        self.jump("sysret" if is_from_call else "iret", self.pc, target)
        self.level, self.owes_address = level, True

    def leave(self, at=None):
        """Runs the rest of the handler, and returns from it."""
        self.run_to("kernel_exit")
        self.resume(at)

    def switch(self, thread):
        """Runs on to the kernel's context switch, and goes on there as another thread."""
        self.run_to("kernel_switch")
        self.thread, self.owes_address = thread, True

    def drain(self):
        self.settle()
        self.stamp()
        self.put()
        data, self.bytes = bytes(self.bytes), bytearray()
        return data


class Recording:
    """A perf.data. `raw` trace is a TRBE's, and the default for ETE; the other is framed.

    `version` is that of the metadata: from 2 on, the hardware chooses the trace IDs. With
    `shared_sink`, the frames of all CPUs are interleaved in the first one's buffer. `user_only`
    leaves the kernel out of the trace. `images` are what the process maps, by default program().
    """

    def __init__(
        self,
        ete=False,
        raw=None,
        per_cpu=False,
        cpus=1,
        version=1,
        contexts=None,
        timed=None,
        shared_sink=False,
        user_only=False,
        images=None,
    ):
        self.ete, self.raw = ete, ete if raw is None else raw
        self.per_cpu, self.cpus, self.version = per_cpu, cpus, version
        self.contexts = per_cpu if contexts is None else contexts
        self.timed = per_cpu if timed is None else timed
        self.shared_sink, self.user_only = shared_sink, user_only
        self.images = [*(images or [program()]), kernel()]
        self.cores, self.threads, self.written, self.ticks = [], [], {}, 10**7
        fields = 1 << 16 | 1 << 7 | self.timed << 2 | 0b11
        config = self.contexts << 14 | self.timed << 28
        self.attrs = (
            perfdata.attr(kind=PMU_TYPE, config=config, flags=user_only << 5, sample_type=fields),
            perfdata.attr(config=9, sample_type=fields),
        )
        self.records = [
            record(TIME_CONV, padded(words(SHIFT, MULTIPLIER, ZERO, 0, 0) + b"\1\0")),
            record(AUXTRACE_INFO, words(3, *self.info())),
        ]
        self.add(COMM, struct.pack("<2I", PID, PID) + b"traced\0")
        self.map("[kernel.kallsyms]_text", KERNEL_START, 0x1000, KERNEL_START, pid=-1)
        for image in self.images[:-1]:
            self.map(image.path, image.start, image.size + 0xFFF & ~0xFFF, image.offset)

    def unit(self, cpu):
        """The registers of a CPU's trace unit, in the order of the metadata."""
        config, revision = self.contexts << 6 | self.timed << 11, (0xF433, 0xFFF0)[self.ete]
        common = [config, 0x10 + 2 * cpu, 0x28000EA1, 0x41000000 | revision, 0x488, 0, 0xCC]
        return common + [0x47705A13] * self.ete

    def info(self):
        values = [self.version, PMU_TYPE << 32 | self.cpus, 0]
        for cpu in range(self.cpus):
            unit = self.unit(cpu)
            values += [ETE_MAGIC if self.ete else ETM4_MAGIC, cpu]
            values += [len(unit) + 1, *unit, KERNEL_CLOCK] if self.version else unit
        return values

    def trace_id(self, cpu):
        return 1 + cpu if self.version >= 2 else 0x10 + 2 * cpu

    def tick(self):
        self.ticks += 25
        return self.ticks

    def place(self, place):
        if isinstance(place, int):
            return place
        return next(image.symbols[place] for image in self.images if place in image.symbols)

    def instruction(self, address):
        return next(image for image in self.images if address in image)[address]

    def add(self, kind, body, cpu=0, tid=PID, misc=0, pid=PID):
        """One of the kernel's records, at the present time."""
        trailer = struct.pack("<2i", pid, tid) + words(nanoseconds(self.tick())) * self.timed
        self.records.append(record(kind, padded(body) + trailer + words(cpu, 2), misc))

    def map(self, path, start, size, offset, pid=PID):
        body = struct.pack("<2i3Q", pid, max(pid, 0), start, size, offset) + os.fsencode(path)
        self.add(MMAP, body + b"\0", misc=perfdata.IN_USER if pid > 0 else perfdata.IN_KERNEL)

    def thread(self, place=None):
        """A new thread. One that Core.switch is to bring in leaves the kernel for `place`."""
        thread = Thread(PID + len(self.threads))
        self.threads.append(thread)
        name = f"traced{thread.tid - PID or ''}".encode()
        self.add(COMM, struct.pack("<2I", PID, thread.tid) + name + b"\0", tid=thread.tid)
        if place is not None:
            thread.calls.append(self.place("kernel_exit") - 4)
            thread.frames.append(Frame(self.place(place), 0, None))
        return thread

    def start(self, cpu, place):
        """A core that runs a new thread from `place`."""
        thread = self.thread()
        self.add(ITRACE_START, struct.pack("<2I", PID, thread.tid), cpu, thread.tid)
        if self.version >= 2:
            self.add(HARDWARE_ID, words(self.trace_id(cpu)), cpu, thread.tid)
        self.cores.append(Core(self, cpu, thread, self.place(place)))
        return self.cores[-1]

    def trace(self, core, data, flags=0):
        """A piece of the buffer of a core, or of its thread."""
        queue, tid = self.cores.index(core), core.thread.tid
        offset = self.written.get(queue, 0)
        self.written[queue] = offset + len(padded(data))
        self.add(AUX, words(offset, len(data), flags | RAW * self.raw), core.cpu, tid)
        owner = (core.cpu, PID, core.cpu) if self.per_cpu else (queue, tid, -1)
        body = words(len(padded(data)), offset, self.ticks) + struct.pack("<4i", *owner, 0)
        self.records.append(record(AUXTRACE, body) + padded(data))

    def flush(self, flags=0):
        """Writes out what the cores have traced. To trace on, each must then synchronize()."""
        drained = [(core, core.drain()) for core in self.cores if core.bytes or core.ways]
        if self.shared_sink and drained:
            starts = range(0, max(len(data) for _, data in drained), 37)
            ids = [(self.trace_id(core.cpu), data) for core, data in drained]
            pieces = [(id, data[at : at + 37]) for at in starts for id, data in ids]
            self.trace(self.cores[0], frames(pieces), flags)
        for core, data in [] if self.shared_sink else drained:
            self.trace(core, data if self.raw else frames([(self.trace_id(core.cpu), data)]), flags)
        self.records.append(record(perfdata.FINISHED_ROUND))

    def features(self):
        described = struct.pack("<2I", 2, len(self.attrs[0]))
        for id, name in enumerate(["cs_etm//" + "u" * self.user_only, "dummy:u"], 1):
            described += self.attrs[id - 1] + struct.pack("<I", 1) + perfdata.text(name) + words(id)
        build_id = struct.pack("<i24s64s", -1, kernel().build_id, support.KERNEL.encode())
        return {
            2: record(0, build_id, perfdata.IN_KERNEL),
            6: perfdata.text("aarch64"),
            7: struct.pack("<2I", self.cpus, self.cpus),
            12: described,
        }

    def file(self):
        """Ends the recording, and gives its bytes."""
        self.flush()
        for thread in reversed(self.threads):
            body = struct.pack("<4IQ", PID, PID, thread.tid, PID, nanoseconds(self.ticks))
            self.add(EXIT, body, tid=thread.tid)
        index, offset = [], len(perfdata.file([], self.attrs))
        for one in self.records:
            index += [offset, 48] * (one[0] == AUXTRACE)
            offset += len(one)
        features = {**self.features(), 18: words(len(index) // 2, *index)}
        return perfdata.file(self.records, self.attrs, features)

    def save(self):
        """Ends the recording, and gives the options with which perf or sonde reads it."""
        self.path = support.new_folder() / "perf.data"
        self.path.write_bytes(self.file())
        return ["-f", "-i", self.path, "-k", kernel().path]

    def snapshot(self, core):
        """In place of save(): a folder with one core's trace, as trc_pkt_lister reads it."""
        folder, data = support.new_folder(), core.drain()
        names = "CONFIGR TRACEIDR IDR0 IDR1 IDR2 IDR8 AUTHSTATUS".split() + ["DEVARCH"] * self.ete
        registers = [f"TRC{name}={value:#x}" for name, value in zip(names, self.unit(core.cpu))]
        dumps = []
        for n, image in enumerate(self.images):
            size = image.size // 4 * 4  # the lister refuses an odd one
            (folder / f"{n}.bin").write_bytes(image.path.read_bytes()[image.offset :][:size])
            dumps += [f"[dump{n}] file={n}.bin address={image.start:#x} length={size:#x}"]
        files = {
            "snapshot": [
                "[snapshot] version=1.0 [device_list] device0=cpu.ini device1=unit.ini",
                "[trace] metadata=trace.ini",
            ],
            "cpu": ["[device] name=cpu_0 class=core type=ARM-AA64 [regs]", *dumps],
            "unit": [
                f"[device] name=unit class=trace_source type={'ETE' if self.ete else 'ETM4'}",
                "[regs]",
                *registers,
            ],
            "trace": [
                "[trace_buffers] buffers=buffer0 [buffer0] name=sink file=trace.bin",
                f"format={'source_data' if self.raw else 'coresight'}",
                "[source_buffers] unit=sink [core_trace_sources] cpu_0=unit",
            ],
        }
        for name, lines in files.items():
            (folder / f"{name}.ini").write_text(" ".join(lines).replace(" ", "\n") + "\n")
        id = self.unit(core.cpu)[1]
        (folder / "trace.bin").write_bytes(data if self.raw else frames([(id, data)]))
        return folder


def page_fault_loop(core, times=256):
    """Runs a core that is at the start of page_fault_loop up to its return. Gives the load."""
    recording = core.recording
    entry = core.pc
    reader = next(at for name, at in program().symbols.items() if name.startswith("read_page"))
    load = next(
        at for at in range(reader, reader + 16, 4) if recording.instruction(at).mnemonic == "ldrb"
    )
    faults = 0

    def loops_on():
        """Only the loop's own backward branch is ever taken: the others are for failures."""
        target = recording.instruction(core.pc - 4).target
        return entry <= target < core.pc - 4 and faults < times

    while core.thread.calls or recording.instruction(core.pc).mnemonic != "ret":
        if core.pc == load:
            core.take("data-fault")
            core.leave()
            faults += 1
        core.step(loops_on)
    return load
