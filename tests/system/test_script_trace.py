"""How `script` and `report -D` show branches, instructions and gaps, against perf's text."""

import functools
import json
import os
import re
import shutil
import struct
import unittest
from pathlib import Path

import etm
import perfdata
import support
import test_script
from perfdata import assert_same, words
from support import sonde

BRANCH_FIELDS = "flags,ip,addr,insn"
EXCEPTIONAL = re.compile(r"int|iret|sys|tr ")

VECTOR_CODE = {0: "1f2003d5 00004039 010000d4 1f2003d5 c0035fd6", 0x1000: "1f2003d5 e0039fd6"}
VECTOR = """00 00 00 00 00 00 00 00 00 00 00 80  01 01 00  04  85 00 00 40 00 00 00 00 00 30
    06 19  9d 01 00 40 00 00 00 00 00  85 00 08 40 00 00 00 00 00 31  f7 07
    85 01 00 40 00 00 00 00 00 30  06 05  9d 03 00 40 00 00 00 00 00
    85 00 08 40 00 00 00 00 00 31  f7 07  85 03 00 40 00 00 00 00 00 30  f7"""
VECTOR_TEXT = """\
  tr strt jmp                           0 =>           400000
  int                              400004 =>           401000 insn: 00 00 40 39
  iret                             401004 =>           400004 insn: e0 03 9f d6
  syscall                          400008 =>           401000 insn: 01 00 00 d4
  sysret                           401004 =>           40000c insn: e0 03 9f d6
"""


def perf(*args):
    return test_script.perf(*args).stdout.splitlines()


def ours(*args):
    return sonde(*args).stdout.splitlines()


def corpus(name):
    if not os.environ.get("SONDE_CORPUS"):
        raise unittest.SkipTest("SONDE_CORPUS is not set")
    return Path(os.environ["SONDE_CORPUS"]) / name


def saved(data):
    path = support.new_folder() / "perf.data"
    path.write_bytes(data)
    return path


def hand_made(samples, **attr):
    """Samples, as (ip, address), of the arm64 test program."""
    image = etm.program()
    records = [perfdata.mmap(image.path, image.start, image.size, image.offset)]
    for time, (ip, address) in enumerate(samples, 1):
        body = words(1, ip) + struct.pack("<2I", 7, 7) + words(time, address)
        records.append(perfdata.record(perfdata.SAMPLE, body, perfdata.IN_USER))
    return saved(perfdata.file(records, [perfdata.attr(sample_type=1 << 16 | 0b1111, **attr)]))


@functools.cache
def tour(**kind):
    """Calls, jumps and system calls, all of which perf gets right."""
    image = etm.Image(Path(shutil.copy(etm.program().path, support.new_folder())))
    etm.binutil("objcopy", "-w", "-N", "*_*", image.path)  # perf takes labels for functions
    recording = etm.Recording(images=[image], **kind)
    core = recording.start(0, "tour")
    for _ in range(3):
        core.run_to("tour_svc")
        core.step()
        core.leave()
        core.run_to("tour_load", [True, True])
    core.run_to("tour_svc")
    core.step()
    core.leave()
    core.run_to("tour_skip", [True])
    return recording.save()


class OrdinarySamples(unittest.TestCase):
    def test_instructions_come_from_the_file(self):
        image = etm.program()
        places = range(image.symbols["tour"], image.symbols["on_signal"], 4)
        path = hand_made([(place, 0) for place in [*places, 0x10]])
        *known, unmapped = support.samples(path, "-F", "insn,insnlen,disasm")
        self.assertEqual(
            [(one["insnlen"], one["insn"], one["disasm"].split()[0]) for one in known],
            [(4, image[place].code.hex(" "), image[place].mnemonic) for place in places],
        )
        self.assertEqual(unmapped, {"insnlen": 0, "insn": None, "disasm": None})

    def test_own_recording_has_perfs_instructions(self):
        if os.uname().machine != "x86_64":
            self.skipTest("perf reads instructions only on x86")
        work = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
        path = support.record("-e", "cpu-clock:u", "--", "sh", "-c", work).path
        options = "script", "-G", "-F", "ip,insn,insnlen", "-i", path
        self.assertIn(" insn: ", "".join(ours(*options)))
        assert_same(ours(*options), perf(*options))

    def test_bts_has_the_layout_of_branches(self):
        at = etm.program().symbols
        branches = [(at["tour_call"], at["tour"]), (at["tour_svc"], 0), (at["tour_call"], 0x10)]
        path = hand_made(branches, kind=0, config=4)
        for fields in "ip,addr", "ip,addr,dso,time", "addr":
            with self.subTest(fields=fields):
                options = "script", "-F", fields, "-i", path
                assert_same(ours(*options), perf(*options))

    def test_intel_pt_is_said_once(self):
        for name in "perf.data.intel_pt-4.14", "perf.data.piped.intel_pt-4.14":
            path = corpus("recordings/quipper") / name
            for command in ["script"], ["report"], ["report", "--stdio"]:
                with self.subTest(name=name, command=command):
                    result = sonde(*command, "-f", "-i", path)
                    self.assertIn("cycles", result.stdout)
                    self.assertEqual((result.stdout + result.stderr).count("not decoded"), 1)

    def test_dsos_has_no_short_form(self):
        path = hand_made([(etm.program().symbols["tour"], 0), (0x10, 0)])
        self.assertEqual(len(ours("script", "-i", path, "--dsos", etm.program().path.name)), 1)
        self.assertIn("-d is not supported", sonde("script", "-d", "x", status=2).stderr)


class Layouts(unittest.TestCase):
    """On simulated trace."""

    def test_a_fault_and_a_system_call(self):
        code = support.new_folder() / "code.bin"
        pages = [bytes.fromhex(page).ljust(0x1000, b"\0") for page in VECTOR_CODE.values()]
        code.write_bytes(b"".join(pages))
        recording = etm.Recording(raw=True, per_cpu=False)
        recording.map(code, 0x400000, 0x2000, 0)
        core = recording.start(0, 0x400000)
        core.bytes = bytearray.fromhex(VECTOR)
        lines = ours("script", "--itrace=b", "-F", BRANCH_FIELDS, "--symfs=/", *recording.save())
        self.assertEqual(lines[:5], VECTOR_TEXT.splitlines())

    def test_fields_are_perfs(self):
        for options in [
            "--ns",
            "--itrace=b -F +flags",
            "--itrace=b -F -period",
            "--itrace=b -F +addr,+insn,+insnlen,+callindent",
            "--itrace=b -F addr,sym",
            "--itrace=i1ib -F event,ip,addr,insn",
            "--itrace=i5ig -F period,ip,sym,symoff",
            "--itrace=i5il4 -F ip,brstack",
            "--call-trace",
            "--call-ret-trace",
        ]:
            with self.subTest(options=options):
                command = "script", *options.split(), *tour(per_cpu=False, user_only=True)
                expected = perf(*command)
                self.assertGreater(len(expected), 5)
                assert_same(ours(*command)[: len(expected)], expected)

    def test_every_instruction(self):
        recording = etm.Recording()
        core = recording.start(0, "tour")
        core.run_to("tour_skip", [True])
        options = recording.save()
        code = [recording.instruction(address) for address in core.executed]
        raw = [line.split(" insn: ")[1] for line in ours("script", "--insn-trace", *options)]
        self.assertEqual(raw, [one.code.hex(" ") for one in code])
        lines = ours("script", "--insn-trace=disasm", *options)
        names = [line.split("\t\t")[1].split()[0] for line in lines]
        self.assertEqual(names, [one.mnemonic for one in code])

    def test_json_has_both_ends_of_a_fault(self):
        recording = etm.Recording()
        core = recording.start(0, "tour")
        core.run_to("tour_load")
        core.take("data-fault")
        core.leave()
        core.run_to("tour_skip", [True])
        _, _, path, *kernel = recording.save()
        branches = support.samples(path, "--itrace=b", *kernel)
        entry, back = (next(b for b in branches if b["flags"] == f) for f in ("int", "iret"))
        load = recording.place("tour_load")
        self.assertEqual(entry["exception"], "data-fault")
        self.assertEqual((entry["stack"][0]["ip"], back["addr"]), (hex(load), hex(load)))
        self.assertEqual(entry["target"]["dso"], support.KERNEL)
        self.assertEqual(entry["insn"], recording.instruction(load).code.hex(" "))

    def test_gaps_have_their_cause(self):
        recording = etm.Recording()
        core = recording.start(0, "tour")
        core.run_to("tour_skip", [True])
        core.overflow()
        core.run_to("tour_load", [True])
        _, _, path, *_ = recording.save()  # without the kernel's image
        result = sonde("script", "--itrace=be", "-i", path)
        self.assertRegex(result.stdout, r"(?m)^ instruction trace error .* code 5: .*kcore")
        self.assertRegex(result.stdout, r"(?m)^ instruction trace error .* code 7: .*overflow")
        self.assertRegex(result.stderr, r"\A.*overflowed.*could not be read.*\n\Z")
        self.assertNotIn("trace error", sonde("script", "--itrace=b", "-i", path).stdout)
        gaps = {one.get("gap") for one in support.samples(path, "--itrace=b")}
        self.assertEqual(gaps, {None, "no-code", "overflow"})
        self.assertRegex(sonde("report", "-i", path).stdout, r"(?m)^trace .*overflowed")
        self.assertEqual(support.report(path)["trust"]["trace_gaps"]["overflow"], 1)


def by_cpu(name):
    """Our branches of a snapshot, and perf's."""
    path = support.new_folder() / "perf.data"
    sonde("export", "--format", "perf", "-i", corpus("coresight") / name, "-o", path)
    command = "script", "--itrace=b", "-F", "cpu,flags,ip,addr", "-i", path
    return [
        sorted((line for line in lines if line[0] == "["), key=lambda line: line[:5])
        for lines in (ours(*command), perf(*command))
    ]


def source(line):
    return line[-36:-20]


def with_perfs_entries(lines, calls):
    """An exception enters from where it will resume. perf names the instruction that ran before
    that: the one above it, or a branch to it, which it then leaves out. `calls` has the
    addresses of HVC and SMC, which enter from themselves in both."""
    moved = []
    for line in lines:
        if " int " in line and int(source(line), 16) not in calls:
            follows_branch = moved[-1][-16:] == source(line)
            before = source(moved.pop()) if follows_branch else f"{int(source(line), 16) - 4:16x}"
            line = line[:-36] + before + line[-20:]
        moved.append(line)
    return moved


class Snapshots(unittest.TestCase):
    """Real trace."""

    def test_branches_are_perfs_but_for_entries(self):
        for name in "ete_mem", "bugfix-exact-match":
            with self.subTest(name=name):
                found, expected = by_cpu(name)
                listed = sonde("exceptions", "--json", "-i", corpus("coresight") / name).stdout
                entries = json.loads(listed)["exceptions"]
                calls = {int(one["from"], 16) for one in entries if one["kind"] == "call"}
                found = with_perfs_entries(found, calls)
                # perf drops the last branch, as it has no target.
                self.assertLessEqual(len(found) - len(expected), 1)
                assert_same(found[: len(expected)], expected)

    def test_no_branch_of_perfs_is_missing_where_code_is(self):
        """perf joins the two sides of missing code with a branch, so only sources can agree. Its
        OpenCSD also gives up early where juno_r1_1's image does not fit."""
        for name in "juno-uname-002", "juno_r1_1":
            with self.subTest(name=name):
                found, expected = by_cpu(name)
                left = ((line[:5], source(line)) for line in found)
                plain = [line for line in expected if not EXCEPTIONAL.search(line)]
                self.assertGreater(len(plain), 300)
                self.assertEqual([one for one in plain if (one[:5], source(one)) not in left], [])


class Dump(unittest.TestCase):
    def test_registers_and_packets_are_perfs(self):
        def of_trace(lines):
            return [line for line in lines if line.startswith(("\t", ". ... CoreSight"))]

        for kind in {"version": 0, "per_cpu": False}, {"version": 2}, {"ete": True}:
            with self.subTest(**kind):
                options = "report", "-D", *tour(**kind)[:3]
                shown = of_trace(ours(*options))
                self.assertIn("I_EXCEPT", "".join(shown))
                assert_same(shown, of_trace(perf(*options)))

    def test_no_itrace_leaves_the_packets_out(self):
        text = sonde("report", "-D", "--no-itrace", *tour()).stdout
        self.assertIn("TRCCONFIGR", text)
        self.assertNotIn("I_ASYNC", text)
