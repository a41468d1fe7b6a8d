"""Arm trace snapshots as input, and their export. The truth is the encoder's, or OpenCSD's."""

import os
import random
import re
import shutil
import unittest
from pathlib import Path

import etm
import perfdata
import support

FRAME_SYNC, HALFWORD_SYNC = b"\xff\xff\xff\x7f", b"\xff\x7f"
EACH_INSTRUCTION = ("--itrace=i1i", "-F", "cpu,ip")
NOP, RET, BASE = bytes.fromhex("1f2003d5"), bytes.fromhex("c0035fd6"), 0x400000
REGISTERS = "TRCCONFIGR=0xc1\nTRCIDR0=0x28000ea1\nTRCIDR1=0x4100f433\nTRCIDR2=0x488\n"


def instructions(path, program=support.SONDE, more=(), **options):
    """The CPU and address of each that ran."""
    command = program, "script", "-i", path, *EACH_INSTRUCTION, *more
    out = support.run(*command, **perfdata.own_home(), **options).stdout
    return [(int(cpu), int(ip, 16)) for cpu, ip in re.findall(r"^\[(\d+)\] +(\w+)$", out, re.M)]


def run_from(address, level=0):
    """Trace that starts there, with a context ID, and takes one branch."""
    context = bytes([0xB0 | level, 0x34, 0x12, 0, 0])
    low = bytes([address >> 2 & 0x7F, address >> 9 & 0x7F])
    start = b"\x85" + low + (address >> 16).to_bytes(6, "little") + context
    return etm.SYNC + etm.TRACE_INFO + etm.TRACE_ON + start + b"\xf7"


def ran(cpu, count, start=BASE):
    return [(cpu, start + 4 * n) for n in range(count)]


class TwoCores(support.TestCase):
    """At the same address, core 0 has three instructions and core 1 five."""

    expected = ran(0, 3) + ran(1, 5)

    def setUp(self):
        super().setUp()
        self.folder = self.scratch / "snapshot"
        (self.folder / "bin").mkdir(parents=True)
        devices = "".join(f"d{n}=cpu{n}.ini\nu{n}=etm{n}.ini\n" for n in range(2))
        self.write(
            "snapshot.ini",
            f"[snapshot]\nversion=1.0\n[device_list]\n{devices}[trace]\nmetadata=trace.ini\n",
        )
        for n in range(2):
            self.write(f"bin/code{n}", NOP * (2 + 2 * n) + RET)
            self.write(
                f"cpu{n}.ini",
                f"[device]\nname=cpu_{n}\nclass=core\ntype=Cortex-A53\n"
                f"[dump1]\nfile=bin/code{n}\naddress={BASE:#x}\n",
            )
            self.write(
                f"etm{n}.ini",
                f"[device]\nname=ETM_{n}\nclass=trace_source\ntype=ETM4\n"
                f"[regs]\n{REGISTERS}TRCTRACEIDR={0x10 + n}\n",
            )
        self.write(
            "trace.ini",
            "[trace_buffers]\nbuffers=b0\n[b0]\nname=ETB\nfile=trace.bin\nformat=coresight\n"
            "[source_buffers]\nETM_0=ETB\nETM_1=ETB\n"
            "[core_trace_sources]\ncpu_0=ETM_0\ncpu_1=ETM_1\n",
        )
        self.trace = self.interleave(run_from(BASE), 7)
        self.write("trace.bin", self.trace)

    def interleave(self, data, step):
        starts = range(0, len(data), step)
        return etm.frames([(id, data[at : at + step]) for at in starts for id in (0x10, 0x11)])

    def write(self, name, contents):
        (self.folder / name).write_bytes(os.fsencode(contents))

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        self.assertIn(old, text)
        self.write(name, text.replace(old, new))

    def check(self, expected=None):
        self.assertEqual(instructions(self.folder), self.expected if expected is None else expected)

    def messages(self, status):
        return support.sonde("script", "-i", self.folder, status=status, timeout=10).stderr

    def test_each_core_has_its_own_code(self):
        self.check()
        self.assertEqual(instructions("snapshot.ini", cwd=self.folder), self.expected)

    def test_any_interleaving_and_length(self):
        generator = random.Random(6)
        for filler in range(15):
            data = b"\x70" * filler + run_from(BASE)
            self.write("trace.bin", self.interleave(data, generator.randint(1, 40)))
            self.check()

    def test_ini_files_as_windows_saves_them(self):
        self.edit("etm0.ini", "TRCIDR0=", "trcidr0(id:0x78, size:32)=")
        self.edit("cpu0.ini", "bin/code0", '"bin\\code0"')
        self.edit("trace.ini", "[source_buffers]", "[ Source_Buffers ]")
        for n, path in enumerate(sorted(self.folder.glob("*.ini"))):
            text = "# saved\n\n" + path.read_text().replace("=", " =\t").replace("\n", " ; why\n")
            path.write_bytes(text.replace("\n", "\r\n").encode(["utf-8-sig", "utf-16"][n % 2]))
        self.check()

    def test_a_buffer_of_several_files(self):
        self.write("trace.bin", self.trace[:21])
        self.write("rest.bin", self.trace[21:])
        self.edit("trace.ini", "trace.bin", "trace.bin, rest.bin")
        self.check()

    def test_a_raw_buffer_beside_a_framed_one(self):
        self.write("raw.bin", run_from(BASE + 4))
        self.edit("trace.ini", "=b0\n", "=b0,b1\n[b1]\nname=B\nfile=raw.bin\nformat=source_data\n")
        self.edit("trace.ini", "ETM_1=ETB", "ETM_1=B")
        self.edit("etm1.ini", "TRCTRACEIDR=17", "TRCTRACEIDR=16")
        self.check(ran(0, 3) + ran(1, 4, BASE + 4))

    def test_a_trace_port_with_syncs(self):
        frames = [self.trace[at : at + 16] for at in range(0, len(self.trace), 16)]
        port = b"\x21\x05\x07\x09" + FRAME_SYNC * 120
        port += b"".join(one[:6] + HALFWORD_SYNC + one[6:] + FRAME_SYNC for one in frames)
        self.write("trace.bin", port[:504] + b"\x21" * 8 + port[504:])
        self.edit("trace.ini", "=coresight", "=dstream_coresight")
        self.check()

    def test_a_dump_with_offset_and_length(self):
        self.edit("cpu0.ini", "[dump1]", "[dump1]\noffset=8\nlength=0x8\nspace=EL1N")
        self.write("bin/code0", RET * 2 + NOP + RET)
        self.check(ran(0, 2) + ran(1, 5))

    def test_dumps_that_differ_by_space_are_not_guessed_at(self):
        other = f"[dump2]\nfile=bin/code1\naddress={BASE}\nspace=EL3\n[dump1]\nspace=EL1N"
        self.edit("cpu0.ini", "[dump1]", other)
        self.check(ran(1, 5))
        self.assertIn("in different spaces", self.messages(0))

    def test_other_sources_are_passed_over_or_refused(self):
        self.edit("etm0.ini", "ETM4", "ITM")
        self.check(ran(1, 5))
        self.assertIn("passed over ETM_0 (ITM)", self.messages(0))
        self.edit("etm0.ini", "ITM", "ETM3.5")
        self.assertIn("etm0.ini: ETMv3", self.messages(1))
        self.edit("etm0.ini", "ETM3.5", "PFT1.1")
        self.assertIn("etm0.ini: PTM", self.messages(1))

    def test_missing_files_and_fifos_are_named(self):
        for name in "snapshot.ini", "etm1.ini", "trace.ini", "trace.bin", "bin/code1":
            path, status = self.folder / name, int(not name.startswith("bin"))
            contents = path.read_bytes()
            path.unlink()
            self.assertIn(name, self.messages(status))
            os.mkfifo(path)
            self.assertIn(f"{name} is not a regular file", self.messages(status))
            path.unlink()
            path.write_bytes(contents)

    def test_files_outside_the_folder_are_refused(self):
        outside = self.scratch / "snapshot-private"
        (self.folder / "link").symlink_to(outside)
        for ini, name, status, message in [
            ("snapshot.ini", "etm1.ini", 1, "lies outside"),
            ("trace.ini", "trace.bin", 1, "lies outside"),
            ("cpu1.ini", "bin/code1", 0, "--symfs"),
        ]:
            shutil.copy(self.folder / name, outside)
            for way in str(outside), f"../{outside.name}", "link":
                self.edit(ini, name, way)
                self.assertIn(message, self.messages(status))
                self.edit(ini, way, name)
        self.edit("cpu1.ini", "bin/code1", "link")
        self.assertEqual(instructions(self.folder), ran(0, 3))
        self.assertEqual(instructions(self.folder, more=["--symfs=/"]), self.expected)

    def test_malformed_files_are_named(self):
        for name, old, new, message in [
            ("etm1.ini", "0x488", "0x48g", "etm1.ini, line 9: TRCIDR2"),
            ("etm1.ini", "TRCIDR2", "TRCIDR3", "etm1.ini has no TRCIDR2"),
            ("cpu0.ini", "class=", "class ", "cpu0.ini, line 3"),
            ("trace.ini", "ETM_1=ETB", "ETM_1=ETF", "no buffer ETF"),
            ("trace.ini", "ETM_1=ETB", "ETM_2=ETB", "no device ETM_2"),
            ("etm1.ini", "=17", "=16", "trace ID 0x10"),
        ]:
            self.edit(name, old, new)
            self.assertIn(message, self.messages(1))
            self.edit(name, new, old)

    def test_damage_never_crashes(self):
        generator = random.Random(7)
        for path in sorted(self.folder.glob("*.*")) * 4:
            whole = path.read_bytes()
            at = generator.randrange(len(whole))
            path.write_bytes(whole[:at] + generator.randbytes(2) + whole[at + 5 :])
            self.assertIn(
                support.sonde("script", "-i", self.folder, status=None).returncode, (0, 1)
            )
            path.write_bytes(whole)

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a folder away")
    def test_another_users_needs_force(self):
        os.chown(self.folder, support.USER_ID, -1)
        self.assertIn("belongs to another user", self.messages(1))
        support.sonde("script", "-f", "-i", self.folder)

    def test_the_export_reads_alike_from_anywhere(self):
        support.sonde("export", "-i", "snapshot", "-o", "out.data", cwd=self.scratch)
        self.assertEqual(instructions(self.scratch / "out.data", cwd="/"), self.expected)

    def test_an_export_shows_no_file_outside_a_snapshot(self):
        exported, private = self.scratch / "out.data", self.scratch / "private"
        support.sonde("export", "-i", self.folder, "-o", exported)
        (self.folder / "bin/code1").rename(private)
        (self.folder / "bin/code1").symlink_to(private)
        self.assertEqual(instructions(exported), ran(0, 3))
        (self.folder / "snapshot.ini").unlink()
        self.assertEqual(instructions(exported), [])
        self.assertIn("--symfs", support.sonde("script", "-i", exported).stderr)

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_a_planted_ini_makes_no_snapshot_of_a_shared_folder(self):
        support.sonde("export", "-i", self.folder, "-o", self.scratch / "out.data")
        self.folder.chmod(0o1777)
        os.chown(self.folder / "snapshot.ini", support.USER_ID, -1)
        self.assertEqual(instructions(self.scratch / "out.data"), [])

    def test_the_export_goes_through_a_pipe(self):
        export = "export", "-i", self.folder, "--format=perf", "-o", "-"
        stream = os.fsdecode(support.sonde(*export, text=False).stdout)
        self.assertEqual(instructions("-", input=stream), self.expected)

    def test_perf_reads_code_at_every_level(self):
        high = 0xFFFF800000010000
        self.edit("cpu1.ini", f"{BASE:#x}", f"{high + 4:#x}\noffset=4")
        for level in 1, 2, 3:
            pieces = [(0x10, run_from(BASE, level)), (0x11, run_from(high + 4))]
            self.write("trace.bin", etm.frames(pieces))
            support.sonde("export", "-i", self.folder, "-o", self.scratch / "out.data")
            for reader in support.SONDE, *decoding_perfs():
                found = instructions(self.scratch / "out.data", reader)
                self.assertEqual(found, ran(0, 3) + ran(1, 4, high + 4), reader)

    def test_the_export_spares_the_snapshots_files(self):
        target = self.folder / "trace.bin"
        result = support.sonde("export", "-i", self.folder, "--format=perf", "-o", target, status=1)
        self.assertIn("overwrite its input", result.stderr)
        self.check()


def decoding_perfs():
    def decodes(perf):
        options = support.run(perf, "version", "--build-options").stdout
        libraries = support.run("ldd", perf, status=None).stdout
        return re.search(r"opencsd: \[ on", options) or "opencsd" in libraries

    return [perf for perf in support.perfs().values() if decodes(perf)]


class Corpus(support.TestCase):
    def test_readers_find_the_instructions_that_opencsd_lists(self):
        if not os.environ.get("SONDE_CORPUS"):
            self.skipTest("SONDE_CORPUS is not set")
        lister, exported = support.require("trc_pkt_lister"), self.scratch / "out.data"
        for name in "juno-uname-002", "juno_r1_1", "ete_mem":
            folder = shutil.copytree(
                Path(os.environ["SONDE_CORPUS"], "coresight", name), self.scratch / name
            )
            options = "-ss_dir", folder, "-decode_only", "-logstdout"
            listing = support.run(lister, *options, cwd=self.scratch).stdout
            ranges = re.findall(r"ID:(\w+); \w+_RANGE\(exec range=(\w+):\[(\w+)\]", listing)
            ranges.sort(key=lambda one: one[0])
            truth = [at for _, *ends in ranges for at in range(*(int(n, 16) for n in ends), 4)]
            support.sonde("export", "-i", folder, "-o", exported)
            perfdata.assert_same([ip for _, ip in instructions(folder)], truth)
            # Newer ones give up where the dump is not the code that ran.
            newer = [perf for version, perf in support.perfs().items() if version > (6, 10)]
            for reader in support.SONDE, *decoding_perfs():
                if name != "juno_r1_1" or reader not in newer:
                    perfdata.assert_same([ip for _, ip in instructions(exported, reader)], truth)


if __name__ == "__main__":
    unittest.main()
