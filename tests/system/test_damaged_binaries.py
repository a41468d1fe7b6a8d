"""Binaries that the test damages: each gets one line with the section and offset, and no more."""

import functools
import re
import struct

import naming
import support
from naming import AT_PROBE, objcopy, place, work
from support import require, run, sonde

STACK_COPIES = ("--call-graph", "dwarf", *AT_PROBE)
SYMBOL_SIZE = 24


def readelf(*args):
    return run(require("readelf"), "-W", *args).stdout


def section(path, name):
    """Its offset in the file, and its size."""
    found = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", readelf("-S", path))
    return int(found[1], 16), int(found[2], 16)


def overwrite(path, name, offset, contents):
    with open(path, "r+b") as file:
        file.seek(section(path, name)[0] + offset)
        file.write(contents)


def symbol(path, name):
    """The offset of its entry in .symtab, and its address."""
    found = re.search(rf"(\d+): (\w+) .* {name}\n", readelf("-s", path))
    return int(found[1]) * SYMBOL_SIZE, int(found[2], 16)


def fde(path, function):
    """Its offset in .eh_frame, and that of its CIE."""
    start = symbol(path, function)[1]
    found = re.search(rf"(\w+) \w+ \w+ FDE cie=(\w+) pc={start:016x}", readelf("-wf", path))
    return int(found[1], 16), int(found[2], 16)


@functools.cache
def recorded(*flags):
    """A program that may be overwritten, and perf's recording of it, which names nothing."""
    program = place(work(*flags), support.new_folder() / "program")
    return program, naming.perf_record(program, flags=STACK_COPIES)


class Damage(naming.TestCase):
    def start(self, *flags):
        self.program, self.path = recorded(*flags)
        return place(work(*flags), self.program)

    def script(self):
        return sonde("script", "-F", "+srcline", "--buildid-dir", self.scratch, "-i", self.path)

    def assert_told(self, name, offset, path=None):
        result = self.script()
        words = (
            f"{path or self.program} has damaged or unknown data at offset {offset:#x} of {name},"
        )
        self.assertEqual(len(result.stderr.splitlines()), 1, result.stderr)
        self.assertIn(words.replace("0x0 ", "0 "), result.stderr)
        return result.stdout

    def test_whole_programs_get_no_line(self):
        for flags in (), ("-gz",), ("-gsplit-dwarf",):
            self.start(*flags)
            result = self.script()
            self.assertEqual(result.stderr, "")
            self.assertIn("named_work.c:", result.stdout)

    def test_a_symbol_costs_only_its_own_name(self):
        for field in 0, 8:  # its name, its address
            entry = symbol(self.start(), "middle")[0]
            overwrite(self.program, ".symtab", entry + field, b"\xff" * 4)
            shown = self.assert_told(".symtab", entry)
            self.assertIn(" right+", shown)
            self.assertNotIn(" middle+", shown)

    def test_names_that_do_not_end(self):
        last = section(self.start(), ".strtab")[1] - 1
        overwrite(self.program, ".strtab", last, b"x")
        self.assert_told(".strtab", last)

    def test_cfi(self):
        entry, cie = fde(self.start(), "middle")
        for at, contents, offset in [
            (entry, b"\x00\xff\xff\x7f", entry),  # its length
            (entry + 4, b"\x01", entry),  # where its CIE is
            (entry + 11, b"\x55", entry),  # where its code starts
            (entry + 17, b"\x3f", entry + 17),  # its first instruction
            (cie + 10, b"?", cie),  # a letter of the augmentation
        ]:
            with self.subTest(at=at):
                overwrite(self.start(), ".eh_frame", at, contents)
                self.assertIn(" right+", self.assert_told(".eh_frame", offset))

    def test_the_recorder_tells_of_cfi_too(self):
        entry = fde(self.start(), "middle")[0]
        overwrite(self.program, ".eh_frame", entry + 17, b"\x3f")
        said = support.record(*AT_PROBE, self.program).stderr
        self.assertEqual(said.count(f"at offset {entry + 17:#x} of .eh_frame"), 1, said)

    def test_units_and_their_entries(self):
        entries = re.findall(r"<1><(\w+)>: Abbrev Number: [1-9]", readelf("-wi", self.start()))
        entry = int(entries[-1], 16)
        for name, at, contents, offset in [
            (".debug_info", 4, b"\x7f", 0),  # the version
            (".debug_info", entry, b"\x7f", entry),
            (".debug_abbrev", 1, b"\x00", 0),  # the first tag
        ]:
            with self.subTest(name=name, at=at):
                overwrite(self.start(), name, at, contents)
                self.assertIn(" middle+", self.assert_told(name, offset))

    def test_lines(self):
        end = section(self.start(), ".debug_line")[1] - 3  # the last end of a sequence
        for at, contents, offset in [
            (4, b"\x7f", 0),  # the version
            (end, b"\x00\x7f", end),
            (end, b"\x00\x00\x01", end),
            (end, b"\x00\x01\x7f", end),  # an opcode that does not exist
            (end, b"\x04\x7f", end),  # nor does this file
            (end, b"\x01\x01\x01", end + 2),
        ]:
            with self.subTest(contents=contents):
                overwrite(self.start(), ".debug_line", at, contents)
                self.assertIn(" middle+", self.assert_told(".debug_line", offset))

    def test_a_section_that_is_cut(self):
        (self.scratch / "cut").write_bytes(b"\0")
        self.start()
        objcopy(work(), self.program, f"--update-section=.debug_line_str={self.scratch}/cut")
        self.assertRegex(
            self.script().stderr, r"refers to offset 0x\w+ of .debug_line_str, which ends at 0x1,"
        )

    def test_a_compressed_section(self):
        overwrite(self.start("-gz"), ".debug_info", 40, bytes(8))
        self.assertIn(" middle+", self.assert_told(".debug_info", 0))

    def test_the_line_names_the_file_that_is_damaged(self):
        debug = objcopy(self.start(), self.program.with_suffix(".debug"), "--only-keep-debug")
        self.addCleanup(debug.unlink)
        objcopy(work(), self.program, "--strip-all", f"--add-gnu-debuglink={debug}")
        overwrite(debug, ".debug_line", 4, b"\x7f")
        self.assert_told(".debug_line", 0, debug)

    def test_only_the_first_damage_is_told(self):
        self.start()
        for name in ".eh_frame", ".symtab", ".debug_info":
            overwrite(self.program, name, 0, b"\x7f" * section(self.program, name)[1])
        self.assertEqual(len(self.script().stderr.splitlines()), 1)

    def test_headers(self):
        whole = self.start().read_bytes()
        (sections,) = struct.unpack_from("<Q", whole, 0x28)
        fifth = sections + 5 * 64

        def overwritten(at):
            return whole[:at] + b"\xff" * 4 + whole[at + 4 :]

        for contents, words in [
            (whole[:0x2000], "ends at offset 0x2000, before the end of its section headers"),
            (whole[:20], "has a cut or damaged ELF header"),
            (b"", "has no ELF header"),
            (overwritten(fifth), f"has a damaged section header at offset {fifth:#x}"),
            (overwritten(fifth + 0x20), f"ends at offset {len(whole):#x}"),
        ]:
            with self.subTest(words=words):
                self.program.write_bytes(contents)
                self.assertIn(f"{self.program} {words}", self.script().stderr)
