"""Arm SPE recordings, which the encoder in spe.py simulates; only the corpus's packets are real."""

import functools
import os
import random
import re
import struct
import unittest
from pathlib import Path

import perfdata
import spe
import support

ALL_FIELDS = "comm,pid,tid,period,event,ip,addr,data_src,weight,phys_addr"
CPUS = (spe.NEOVERSE_N1, spe.NEOVERSE_V2, spe.AMPERE_1A, spe.HIP12, spe.UNKNOWN_CPU)


@functools.cache
def program():
    """The options of spe.seeded for a real program, and its functions by address."""
    path = support.build("named_work.c", "-no-pie")
    names = {start: name for name, start, size in support.symbols(path, "tT") if size}
    mapping = (path, min(names) & ~0x3FFFFF, path.stat().st_size)
    return {"code": sorted(names), "mappings": [mapping]}, names


def load(pc, ticks=None, tid=None):
    start = spe.address(spe.PC, pc | spe.IN_USER) + spe.operation(spe.MEMORY, 0)
    end = spe.END if ticks is None else spe.timestamp(ticks)
    return start + (spe.context(tid) if tid else b"") + end


def packet_lines(dump):
    return re.findall(r"^\.  [0-9a-f]{8}: .{48} (.*)$", dump, re.M)


class SpeCase(support.TestCase):
    def save(self, data):
        path = self.scratch / "spe.data"
        path.write_bytes(data)
        return path

    def script(self, data, fields, *options):
        """The words of each line. Every record is one sample."""
        command = ("script", "--itrace=i1i", "--ns", "-F", fields, *options)
        result = support.sonde(*command, "-i", self.save(data))
        self.notes = result.stderr
        return [line.split() for line in result.stdout.splitlines()]


class AgainstPerf(SpeCase):
    def compare(self, data, *command, skipped=0):
        perf = support.newest_perf((7, 3))
        command = (*command, "-i", self.save(data))
        theirs = support.run(perf, *command, **perfdata.own_home()).stdout
        ours = support.sonde(*command).stdout
        self.assertGreater(len(ours), 100)
        perfdata.assert_same(ours.splitlines(), theirs.splitlines()[skipped:])

    def test_default_text(self):
        for options in ({}, {"contexts": False}, {"per_cpu": False, "contexts": False}):
            with self.subTest(**options):
                self.compare(spe.seeded(1, 600, **program()[0], **options).file(), "script")

    def test_data_sources_of_each_cpu(self):
        self.compare(spe.seeded(2, 5000, midrs=CPUS).file(), "script", "-F", ALL_FIELDS + ",cpu")

    def test_old_description_takes_the_cpu_from_the_header(self):
        recording = spe.seeded(3, 500, version=1, midrs=(spe.NEOVERSE_N1,) * 2)
        self.compare(recording.file(), "script", "-F", ALL_FIELDS)
        self.compare(recording.file(), "report", "-D")

    def test_timeless(self):
        """perf starts with a sample of nothing."""
        recording = spe.seeded(4, 300, midrs=CPUS[:1], per_cpu=False, timed=False)
        self.compare(recording.file(), "script", "-F", ALL_FIELDS, skipped=1)

    def test_short_clock(self):
        recording = spe.seeded(5, 100, short_clock=(spe.FIRST_TICK - 50, 2**56 - 1))
        self.compare(recording.file(), "script", "--ns")

    def test_choice_and_period(self):
        for itrace in ("i1i", "i7iMb", "i1ifmta"):
            with self.subTest(itrace):
                self.compare(spe.seeded(6, 500).file(), "script", f"--itrace={itrace}")

    def test_branches(self):
        recording = spe.Recording()
        for subclass in range(32):
            trace = spe.address(spe.PC, subclass) + spe.operation(spe.BRANCH, subclass)
            trace += spe.events(subclass % 4 << 6) + spe.address(spe.TARGET, 9)
            trace += spe.address(spe.PREVIOUS_TARGET, subclass % 5) + spe.timestamp(subclass + 1)
            recording.trace(0, trace, 100)
        for depth in ("", "1"):
            self.compare(recording.file(), "script", f"--itrace=i1ibl{depth}", "-F", "+brstack")

    def test_flags(self):
        recording = spe.Recording()
        for subclass in (0, 1, 2, 8, 16, 24, 25):
            for bits in range(4):
                trace = spe.address(spe.PC, 1) + spe.operation(spe.BRANCH, subclass)
                recording.trace(0, trace + spe.events(bits << 6) + spe.timestamp(5), 9)
        self.compare(recording.file(), "script", "-F", "event,flags,ip", "--itrace=i1ibt")

    def test_report(self):
        data = spe.seeded(13, 2000, **program()[0]).file()
        self.compare(data, "report", "--stdio", "-q")
        self.compare(data, "report", "--stdio", "-q", "--itrace=i1iM", "-s", "sym")

    def test_dump_and_counts(self):
        recording = spe.seeded(7, 2000, midrs=CPUS)
        odd = [spe.operation(spe.MEMORY, subclass) for subclass in range(256)]
        odd += [spe.address(9, 3), spe.counter(4, 1), spe.counter(17, 2), spe.context(5, 2)]
        odd += [spe.operation(3, 1), spe.events(2**64 - 1, 8), bytes(40), b"\xff\x20\x01\x71"]
        recording.trace(0, b"".join(odd))
        self.compare(recording.file(), "report", "-D")
        self.compare(recording.file(), "report", "--stats")


class KnownAnswers(SpeCase):
    def test_corpus(self):
        table = Path(os.environ.get("SONDE_CORPUS", "/nonexistent"), "spe/packets.tsv")
        if not table.exists():
            self.skipTest("SONDE_CORPUS is not set")
        rows = [line.split("\t") for line in table.read_text().splitlines() if line[0] != "#"]
        recording = spe.Recording()
        for packets, _ in rows:
            recording.trace(0, bytes.fromhex(packets))
        dump = support.sonde("report", "-D", "-i", self.save(recording.file())).stdout
        self.assertEqual(
            [line for line in packet_lines(dump) if line != "PAD"],
            [packet for _, meaning in rows for packet in meaning.split("|")],
        )

    def test_functions_of_a_real_program(self):
        options, names = program()
        lines = self.script(spe.seeded(8, 300, **options).file(), "ip,sym")
        self.assertEqual(len(lines), 300)
        self.assertEqual([name for _, name in lines], [names[int(ip, 16)] for ip, _ in lines])

    def test_pipes_and_folders_give_what_files_do(self):
        for options in ({}, {"timed": False}):
            recording = spe.seeded(9, 3000, **options)
            expected = support.sonde("script", "-i", self.save(recording.file())).stdout
            piped = support.sonde("script", "-i", "-", input=recording.stream(), text=False)
            perfdata.assert_same(piped.stdout.decode().splitlines(), expected.splitlines())
            features = {**recording.features(), 24: perfdata.words(1)}
            data = perfdata.file(recording.records, recording.attrs, features)
            (self.scratch / "data").write_bytes(data)
            self.assertTrue(support.sonde("script", "-i", self.scratch).stdout == expected)

    def test_a_trace_that_comes_many_rounds_late_keeps_its_place(self):
        recording = spe.Recording()
        for ticks in range(100, 2_000_000, 100):
            recording.name(spe.PID, f"at{ticks}", ticks)
            recording.end_round()
        recording.trace(0, load(1, 150, spe.PID) + load(2, 70_050, spe.PID), 2_000_000)
        self.assertEqual(self.script(recording.file(), "comm"), [["at100"], ["at70000"]])

    def test_threads_by_context_then_switch_then_start_then_queue(self):
        recording = spe.Recording()
        recording.add(spe.ITRACE_START, struct.pack("<2I", spe.PID, 11), 20)
        recording.switch(40, 0, 11, 12)
        recording.trace(0, load(1, 10) + load(2, 30) + load(3, 50) + load(4, 60, 13), 70, tid=10)
        self.assertEqual(self.script(recording.file(), "tid"), [["10"], ["11"], ["12"], ["13"]])

    def test_a_short_clock_wraps(self):
        recording = spe.Recording(short_clock=(2**32 + 1000, 2**32 - 1))
        recording.trace(0, load(1, 2000))
        time = spe.nanoseconds(2**32 + 2000)
        self.assertEqual(self.script(recording.file(), "time"), [[f"{time / 1e9:.9f}:"]])

    def test_records_without_timestamps_follow_what_was_recorded_before(self):
        recording = spe.Recording()
        for ticks in (100, 200):
            recording.name(spe.PID, f"at{ticks}", ticks)
            recording.trace(0, load(1, tid=spe.PID), ticks + 1)
        self.assertEqual(self.script(recording.file(), "comm"), [["at100"], ["at200"]])

    def test_kernel_addresses_get_their_top_byte(self):
        recording, address = spe.Recording(), 0xFF800008001000
        trace = spe.address(spe.PC, address | spe.IN_KERNEL) + spe.operation(spe.MEMORY, 0)
        recording.trace(0, trace + spe.address(spe.VIRTUAL, address) + spe.timestamp(5))
        lines = self.script(recording.file(), "tid,misc,addr,ip", "--itrace=M")
        self.assertEqual(lines, [["-1", "K", "ffff800008001000", "ffff800008001000"]])

    def test_damage_and_loss_are_counted(self):
        recording = spe.Recording()
        recording.trace(0, load(1, 10) + load(2)[:9] + b"\xff\xff" + load(3, 30), 40, spe.TRUNCATED)
        recording.trace(0, load(4)[:-1], 50, spe.PARTIAL)
        recording.trace(0, load(5, 60) + load(6)[:9], 70, spe.COLLISION)
        self.assertEqual(self.script(recording.file(), "ip"), [["1"], ["3"], ["5"]])
        for words in ("full buffer in 1 ", "a record in 1 ", "collided in 1 ", "decoded in 3 "):
            self.assertIn(words, self.notes)

    def test_the_summary_has_each_record_once(self):
        text = support.sonde("report", "-i", self.save(spe.seeded(14, 500).file())).stdout
        self.assertEqual(
            re.findall(r"^(\S+): (\d+) samples", text, re.M), [("instructions", "500")]
        )

    def test_no_itrace(self):
        self.assertEqual(self.script(spe.seeded(10, 10).file(), "ip", "--no-itrace"), [])
        self.assertIn("Arm SPE trace is not decoded", self.notes)

    def test_refusals_name_their_cause(self):
        path = self.save(spe.seeded(11, 10).file())
        for itrace, words in (("g", "'g' is not supported"), ("i5us", "i10i"), ("l0", "1 to")):
            result = support.sonde("script", f"--itrace={itrace}", "-i", path, status=None)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(words, result.stderr)

    def test_seeded_corruptions(self):
        rng, recording = random.Random(12), spe.seeded(12, 40, piece=5, contexts=False)
        commands = (["script", "--itrace=iMbl", "-F", "+brstack"], ["report", "-D"], ["report"])
        for run in range(int(os.environ.get("SONDE_CORRUPTIONS", 90))):
            data = bytearray(rng.choice([recording.file, recording.stream])())
            for _ in range(rng.choice([1, 5, 40])):
                data[rng.randrange(16, rng.choice([1400, len(data)]))] = rng.randrange(256)
            data = bytes(data[: rng.choice([None, rng.randrange(len(data))])])
            result = support.sonde(
                *commands[run % 3], "-i", "-", input=data, text=False, status=None, timeout=20
            )
            self.assertIn(result.returncode, (0, 1), f"run {run}")


if __name__ == "__main__":
    unittest.main()
