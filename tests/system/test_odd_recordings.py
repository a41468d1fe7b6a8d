"""Recordings that are built by hand, for what real recorders write seldom or not here."""

import json
import os
import random
import select
import struct
import unittest

import perfdata
import recording
import support
from perfdata import (
    CONTEXT_DEFERRED,
    CONTEXT_KERNEL,
    FINISHED_ROUND,
    IN_KERNEL,
    assert_same,
    attr,
    mmap,
    record,
    sample,
    with_trailer,
    words,
)
from support import SONDE, sonde

KERNEL = 0xFFFFFFFF81000000
ROUND = record(FINISHED_ROUND)


def compressed(records):
    """One zstd frame of raw blocks, cut into records wherever they are full."""
    data, size = b"".join(records), 50001
    blocks = [data[at : at + size] for at in range(0, len(data), size)]
    pieces = [(len(block) << 3).to_bytes(3, "little") + block for block in blocks]
    return [record(perfdata.COMPRESSED, piece) for piece in [b"\x28\xb5\x2f\xfd\0\x38", *pieces]]


class TestCase(recording.TestCase):
    def save(self, data, name="perf.data"):
        (self.scratch / name).write_bytes(data)
        return self.scratch / name

    def times(self, path, *options):
        return [sample["time"] for sample in support.samples(path, *options)]

    def functions(self, path, *options):
        return [sample["stack"][0]["sym"] for sample in support.samples(path, *options)]


class Order(TestCase):
    def rings(self, count, length, filler):
        """Records of several rings, whose times interleave from start to end."""
        times = [range(1 + ring, 1 + count * length, count) for ring in range(count)]
        return [[sample(time, filler=filler) for time in ring] for ring in times]

    def peak_memory(self, path):
        """In bytes. A child of ours would inherit our own peak."""
        script = "import os,sys; print(os.wait4(os.spawnv(1,sys.argv[1],sys.argv[1:]),0)[2][2])"
        words = [
            support.require("python3"),
            "-Sc",
            script,
            SONDE,
            "script",
            "-F",
            "time",
            "-i",
            path,
        ]
        return int(support.run(*words).stdout.split()[-1]) * 1024

    def test_one_huge_round(self):
        records = sum(self.rings(3, 2500, 4000), [])
        for form in (records, compressed(records)):
            assert_same(self.times(self.save(perfdata.file(form))), range(1, 7501))

    def test_folder_whose_files_are_out_of_order(self):
        a, b, c = self.rings(3, 3000, 200)
        self.save(perfdata.file([ROUND], features={24: words(1)}), "data")
        self.save(b"".join(a + [ROUND] * 2 + b), "data.0")
        self.save(b"", "data.1")
        self.save(b"".join(compressed(c)), "data.2")
        assert_same(self.times(self.scratch), range(1, 9001))

        self.save(b"".join(c)[:-1], "data.2")
        result = sonde("script", "-F", "time", "-i", self.scratch)
        self.assertEqual(len(result.stdout.splitlines()), 8999)
        self.assertRegex(result.stderr, r"cut short at offset \d+ of data.2")

    def test_memory_does_not_follow_a_file_without_rounds(self):
        if support.SANITIZED:
            raise unittest.SkipTest("the sanitizers keep freed memory")
        path, count, size = self.scratch / "sparse", 8000, 64000
        with path.open("wb") as file:
            file.write(perfdata.stream([]))
            for time in range(count):
                file.write(sample(2 + time ^ 1, filler=size)[:64])
                file.seek(size - 16, os.SEEK_CUR)
            file.truncate()
        self.assertEqual(len(self.times(path)), count)
        self.assertLess(self.peak_memory(path), count * size / 3)

    def test_a_pipe_prints_what_it_can_before_it_waits(self):
        job = self.start(SONDE, "script", "--json", "-i", "-")
        last = sample(3)
        job.stdin.write(perfdata.stream([sample(1), ROUND, sample(2), ROUND, last[:20]]))
        self.assertTrue(select.select([job.stdout], [], [], support.TIMEOUT)[0])
        self.assertEqual(json.loads(job.stdout.readline())["time"], 1)
        job.stdin.write(last[20:])
        self.assertEqual(
            [json.loads(line)["time"] for line in job.finish().stdout.splitlines()], [2, 3]
        )

    def test_percentages_of_time(self):
        data = perfdata.stream(sample(time) for time in range(100, 201))
        self.assertEqual(self.times(self.save(data), "--time", "0%-10%"), list(range(100, 110)))
        piped = sonde("script", "--time", "0%-10%", "-i", "-", input=data, text=False, status=1)
        self.assertIn(b"percentages", piped.stderr)

    def test_filters_need_their_fields(self):
        path = self.save(perfdata.file([record(9, words(0x1000, 7))], [attr(sample_type=3)]))
        self.assertIn("-T", sonde("script", "--time", "1,2", "-i", path, status=1).stderr)
        self.assertIn("--sample-cpu", sonde("script", "-C", "0", "-i", path, status=1).stderr)


class Deferred(TestCase):
    def test_shared_lost_and_early_chains(self):
        """Seeded. The address in the kernel tells which sample it is."""
        choices, records, expected, time = random.Random(2), [], {}, 0
        for cookie in range(1, 6000):
            tid, frames = choices.randrange(7, 12), [0x1000 + cookie, 0x2000]
            steps = ["sample"] * choices.randrange(4) + ["chain"] * (choices.random() < 0.8)
            choices.shuffle(steps)
            for step in steps:
                time += 1
                if step == "chain":
                    body = words(cookie, len(frames), *frames)
                    records.append(with_trailer(perfdata.DEFERRED_CHAIN, body, time, tid))
                    continue
                chain = [CONTEXT_KERNEL, KERNEL + time, CONTEXT_DEFERRED, cookie]
                records.append(sample(time, chain, KERNEL + time, tid, misc=IN_KERNEL))
                expected[time] = [KERNEL + time, *(frames if "chain" in steps else [])]
            records += [ROUND] * (cookie % 50 == 0)
        path = self.save(perfdata.file(records, [attr(flags=perfdata.DEFERS_CHAINS)]))
        stacks = [
            (s["time"], [int(f["ip"], 16) for f in s["stack"] if f["dso"] != support.CUT])
            for s in support.samples(path)
        ]
        assert_same(sorted(stacks), sorted(expected.items()))


class Oddities(TestCase):
    def test_any_attr_size(self):
        for size in (64, 72, 112, 144, 512):
            for form in (perfdata.file, perfdata.stream):
                self.assertEqual(self.times(self.save(form([sample(5)], [attr(size)]))), [5])

    def test_what_is_unknown_or_short_is_skipped(self):
        odd = [record(40, bytes(64)), record(999), sample(2, id=9), record(9, words(1)), record(1)]
        data = perfdata.file([sample(1), *odd, sample(3)], [attr(), attr()], {70: b"?", 255: b""})
        self.assertEqual(self.times(self.save(data)), [1, 3])

    def test_no_records(self):
        result = sonde("script", "-i", self.save(perfdata.file([], features={3: words(0)})))
        self.assertEqual(result.stdout, "")
        self.assertNotIn("finish", result.stderr)

    def test_refusals_name_their_cause(self):
        causes = {b"": "empty", b"2ELIFREP" + bytes(200): "big-endian", b"text": "not a perf.data"}
        for data, cause in causes.items():
            self.assertIn(cause, sonde("script", "-i", self.save(data), status=1).stderr)
            piped = sonde("script", "-i", "-", input=data, text=False, status=1)
            self.assertIn(cause.encode(), piped.stderr)
        self.assertIn("directory", sonde("script", "-i", self.scratch, status=1).stderr)

    def test_folder_brings_the_kernels_symbols(self):
        kernel = mmap("[kernel.kallsyms]_text", KERNEL, 0x1000, KERNEL, IN_KERNEL)
        self.save(perfdata.file([kernel, sample(1, ip=KERNEL + 20, misc=IN_KERNEL)]), "data")
        table = f"{KERNEL:x} T _text\n{KERNEL + 16:x} T %s\n{KERNEL + 32:x} T _etext\n".encode()
        (self.scratch / "kcore_dir").mkdir()
        self.save(table % b"copied", "kcore_dir/kallsyms")
        self.assertEqual(self.functions(self.scratch), ["copied"])
        given = self.save(table % b"given", "kallsyms")
        self.assertEqual(self.functions(self.scratch, "--kallsyms", given), ["given"])

    def test_a_late_build_id_counts(self):
        program = support.build("split.c", "-no-pie", "-Wl,--build-id=0x" + "ab" * 20)
        main = support.addresses(program)["main"]
        # Enough come between for the mapping to have had its effect.
        start = [mmap(program, 0x401000, 0x1000, 0x1000), *(sample(t) for t in range(1, 5000))]
        for id, name in ((b"\xab", "main"), (b"\xcd", None)):
            body = perfdata.padded(bytes(4) + id * 20 + bytes(4) + os.fsencode(program) + b"\0")
            late = [record(perfdata.BUILD_ID, body, perfdata.IN_USER), sample(9999, ip=main)]
            self.assertEqual(self.functions(self.save(perfdata.stream(start + late)))[-1], name)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """A protocol buffer, from pairs of a field's number and a number or bytes."""
    return b"".join(
        varint(id * 8) + varint(value)
        if isinstance(value, int)
        else varint(id * 8 + 2) + varint(len(value)) + value
        for id, value in fields
    )


def sized(data):
    return struct.pack("<I", len(data)) + data


class Simpleperf(TestCase):
    def test_symbols_of_its_file_features(self):
        path = b"/system/lib64/libabsent.so"
        # The code starts at the address 0x5000, and at 0x4000 in the file.
        plain = path + struct.pack("<xIQIQI5sQ", 2, 0x5000, 1, 0x5100, 16, b"work", 0x4000)
        symbol = message((1, 0x5100), (2, 16), (3, b"work"))
        newer = message((1, path), (2, 2), (3, 0x5000), (4, symbol), (6, message((1, 0x4000))))
        samples = [sample(time, ip=ip) for time, ip in enumerate([0x70100, 0x7010F, 0x70110], 1)]
        for features in ({128: sized(plain)}, {132: sized(newer)}):
            data = perfdata.file([mmap(path, 0x70000, 0x1000, 0x4000), *samples], features=features)
            self.assertEqual(self.functions(self.save(data)), ["work", "work", None])

    def test_split_record_of_kernel_symbols(self):
        text = "".join(f"{KERNEL + 16 * i:x} T function_{i}\n" for i in range(5000)).encode()
        whole = record(32769) + sized(perfdata.padded(text))
        pieces = [record(32772, whole[at : at + 65527]) for at in range(0, len(whole), 65527)]
        kernel = mmap("[kernel.kallsyms]", 0, 2**64 - 1, misc=IN_KERNEL)
        hit = sample(1, ip=KERNEL + 16 * 4321, misc=IN_KERNEL)
        path = self.save(perfdata.file([*pieces, record(32773), kernel, hit]))
        self.assertEqual(self.functions(path), ["function_4321"])

    def test_events_named_by_its_info_and_late_ids(self):
        info = b"event_type_info\0cpu-clock,1,0\nsched:sched_switch,2,91\0"
        records = [sample(1), record(32774, words(1, 1, 55)), sample(2, id=55)]
        path = self.save(perfdata.file(records, [attr(), attr(kind=2, config=91)], {129: info}))
        events = [sample["event"] for sample in support.samples(path)]
        self.assertEqual(events, ["cpu-clock", "sched:sched_switch"])
