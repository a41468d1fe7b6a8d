"""The name at every function and stub of real files, through made-up recordings of them."""

import re
import struct
from pathlib import Path

import support
from naming import objcopy, work
from support import build, require, run

BASE = 0x7F0000000000
PAGE = 4096
MMAP, COMM, SAMPLE = 1, 3, 9


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("IHH", kind, 2, 8 + len(body)) + body


def recording_at(program, addresses):
    """A perf.data with one sample at each address of a position-independent file."""
    data = record(COMM, struct.pack("II", 1, 1) + b"x\0")
    headers = run(require("readelf"), "-lW", program).stdout
    for fields in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E", headers):
        offset, start, size = (int(field, 16) for field in fields)
        lead = start % PAGE
        place = (BASE + start - lead, lead + size + -(lead + size) % PAGE, offset - lead)
        data += record(MMAP, struct.pack("IIQQQ", 1, 1, *place) + bytes(program) + b"\0")
    data += b"".join(record(SAMPLE, struct.pack("QII", BASE + at, 1, 1)) for at in addresses)
    header = (b"PERFILE2" + struct.pack("6Q", 104, 144, 104, 144, 248, len(data))).ljust(104, b"\0")
    attr = struct.pack("IIQQQ", 1, 128, 0, 1, 3).ljust(144, b"\0")  # cpu-clock, with IP and TID
    path = support.new_folder() / "perf.data"
    path.write_bytes(header + attr + data)
    return path


def names_at(program, addresses):
    return [support.names(s)[0] for s in support.samples(recording_at(program, addresses))]


def functions(program, *flags):
    """The start, size and name of each."""
    listing = run(require("nm"), "-S", "--defined-only", *flags, program).stdout
    rows = re.findall(r"^(\w+) (\w+) [tTWi] (\S+)", listing, re.M)
    return [(int(start, 16), int(size, 16), name) for start, size, name in rows]


def library(name):
    return Path(run(require("g++"), f"-print-file-name={name}").stdout.strip()).resolve()


class Symbols(support.TestCase):
    def test_aliases_and_demangling_are_perfs(self):
        perf = support.newest_perf((7, 0))
        rust = build("mangled.rs", "-Copt-level=0")
        for program in library("libc.so.6"), library("libstdc++.so"), rust:
            with self.subTest(program=program.name):
                starts = {start for start, _, _ in functions(program) + functions(program, "-D")}
                args = "script", "-Fip,sym", "-i", recording_at(program, sorted(starts))
                theirs = run(perf, *args, env={"HOME": str(self.scratch)}).stdout.splitlines()
                self.assertGreater(len(theirs), 100)
                self.assertEqual(support.sonde(*args).stdout.splitlines(), theirs)

    def test_each_stub_is_named_after_its_target(self):
        for flags in (), ("-Wl,-z,ibtplt",), ("-fno-plt",), ("-fuse-ld=lld",), ("-fuse-ld=mold",):
            with self.subTest(flags=flags):
                program = work("-pie", *flags)
                code = run(require("objdump"), "-d", program).stdout
                stubs = re.findall(r"^(\w+) <(\w+)[@$]plt(?:got)?>:", code, re.M)
                self.assertTrue(stubs)
                found = names_at(program, [int(start, 16) for start, _ in stubs])
                self.assertEqual(found, [f"{name}@plt" for _, name in stubs])

    def test_a_stripped_function_never_has_a_neighbours_name(self):
        program = work("-pie", "-Wl,--export-dynamic")
        stripped = objcopy(program, self.scratch / "stripped", "-S")
        exported = {name for _, _, name in functions(stripped, "-D")}
        expected = {
            at: name if name in exported else None
            for start, size, name in functions(program)
            for at in range(start, start + size)
        }
        self.assertLessEqual({"main", None}, set(expected.values()))
        self.assertEqual(names_at(stripped, expected), list(expected.values()))

    def test_a_stripped_function_has_one_label(self):
        program = work("-pie", "-fuse-ld=bfd")
        stripped = objcopy(program, self.scratch / "stripped", "-S")
        [(start, size)] = [row[:2] for row in functions(program) if row[2] == "main"]
        path = recording_at(stripped, reversed(range(start, start + size)))
        labels = re.findall(r"stripped\+0x\w+", support.sonde("report", "-i", path).stdout)
        self.assertEqual(set(labels), {f"stripped+{start:#x}"})
