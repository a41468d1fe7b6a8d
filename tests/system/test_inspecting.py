"""The text that shows a recording itself: its header, events, build IDs, counts and records."""

import csv
import functools
import json
import os
import random
import re
import struct
import unittest
from pathlib import Path

import perfdata
import recording
import support

HEADER = ("report", "--header-only", "-I")
STATS = ("report", "--stats")
DUMP = ("report", "-D")

FRESH = {
    "stacks": "-e page-faults -c 20 --call-graph dwarf,256 -I -k mono --switch-events",
    "memory": "-e page-faults -c 20 -d -W --data-page-size --code-page-size --sample-cpu",
    "group": "-e {cpu-clock,page-faults} -g",
    "read": "-e page-faults:S -c 20 --no-inherit",
}

# Small ones that between them have each kind of record and feature that the corpus has.
KINDS = [
    "quipper/perf.data.branch-4.14",
    "quipper/perf.data.ctx_switch_namespaces-4.14",
    "quipper/perf.data.group_desc-4.14",
    "quipper/perf.data.hybrid_topology",
    "quipper/perf.data.piped.header_features_aligned-6.12",
    "quipper/perf.data.singleprocess-3.4",
    "autofdo/hierarchical_discriminator_test.x86_64.perf.data",
    "linux-perf-data/sleep.data",
    "simpleperf/perf_g_fp.data",
]


def corpus():
    if not os.environ.get("SONDE_CORPUS"):
        raise unittest.SkipTest("SONDE_CORPUS is not set")
    return Path(os.environ["SONDE_CORPUS"])


def perf(*args):
    return support.run(support.newest_perf((7, 3)), *args, **perfdata.own_home()).stdout


def sonde(*args, **options):
    return support.sonde(*args, **options).stdout


@functools.cache
def fresh(kind):
    recording.require_paranoid(2)
    path = support.new_folder() / "perf.data"
    perf("record", "-o", path, *FRESH[kind].split(), "--", "sh", "-c", "ls; ls")
    return path


@functools.cache
def own():
    recording.require_paranoid(2)
    return support.record(*recording.EACH_FAULT, "--", support.require("true")).path


def comparable(text):
    """Lines, without the differences that docs/inspecting.md lists."""
    text = re.sub(r"(type(?::| =) \d+) \([a-z]\w*\)", r"\1", text)
    text = re.sub(r"\((?:\w+/)?(PERF_COUNT_\w+)/?\)", r"(\1)", text)
    text = re.sub(r"/tmp/perf-vdso\.so-\w+", "[vdso]", text)
    return [
        line
        for line in text.splitlines()
        if not line.startswith(("# Tip", "# To display")) and line != "#"
    ]


def elf_build_id(path):
    notes = support.run(support.require("readelf"), "-n", path).stdout
    return re.search(r"Build ID: (\w+)", notes)[1]


def stream(*records, attr=b""):
    """A simulated recording in a pipe's form, of (type, body) pairs."""
    attr = attr or struct.pack("<IIQQQ", 1, 64, 0, 1, 3).ljust(64, b"\0")
    parts = [b"PERFILE2", struct.pack("<Q", 16)]
    for kind, body in [(64, attr + struct.pack("<Q", 1)), *records]:
        body += bytes(-len(body) % 8)
        parts += [struct.pack("<IHH", kind, 2, len(body) + 8), body]
    path = support.new_folder() / "perf.data"
    path.write_bytes(b"".join(parts))
    return path


class SameAsPerf(support.TestCase):
    def assert_same(self, path, *commands):
        for command in commands:
            with self.subTest(path=str(path), command=command):
                expected = comparable(perf(*command, "-f", "-i", path))
                found = comparable(sonde(*command, "-f", "-i", path))
                self.assertTrue(expected)
                for wanted, line in zip(expected, found):
                    self.assertEqual(line, wanted)
                self.assertEqual(len(found), len(expected))

    def test_fresh_recordings(self):
        for kind in FRESH:
            self.assert_same(fresh(kind), HEADER, STATS, DUMP, ("evlist", "-v"))

    def test_short_forms(self):
        self.assert_same(
            fresh("group"), HEADER[:2], ("evlist",), ("evlist", "-g"), ("evlist", "-F")
        )

    def test_own_recording(self):
        self.assert_same(own(), HEADER, ("evlist", "-v"))

    def test_corpus(self):
        for name in KINDS:
            self.assert_same(corpus() / "recordings" / name, HEADER, STATS, DUMP)

    def test_listed_build_ids(self):
        for name in KINDS[:4]:
            self.assert_same(corpus() / "recordings" / name, ("buildid-list",))

    def test_bpf_programs(self):
        self.assert_same(corpus() / "recordings/quipper/perf.data.branch_stack_spec", HEADER)

    def test_simulated_rare_records(self):
        bpf_entry = b"version".ljust(64, b"\0") + b"1.2".ljust(256, b"\0")
        path = stream(
            (20, struct.pack("<QHH", 0x1000, 18, 5) + bytes(range(23))),
            (21, struct.pack("<Q", 0x17)),
            (11, struct.pack("<QQQ", 64, 128, 5)),
            (12, struct.pack("<II", 7, 8)),
            (74, struct.pack("<HH4H", 0, 4, 1, 2, 3, 9)),
            (74, struct.pack("<HHH4xQ", 1, 1, 8, 0b1101)),
            (73, struct.pack("<QQ16xQ16x", 2, 7, 8)),
            (84, b"filter".ljust(512, b"\0") + struct.pack("<Q", 1) + bpf_entry),
        )
        self.assert_same(path, DUMP)


class KnownAnswers(support.TestCase):
    def test_stats_count_the_samples_of_the_corpus(self):
        with open(corpus() / "recordings.tsv") as table:
            for row in csv.DictReader(table, delimiter="\t"):
                with self.subTest(row["file"]):
                    text = sonde(*STATS, "-f", "-i", corpus() / row["file"])
                    count = re.search(r" SAMPLE events: +(\d+)  \(", text)
                    self.assertEqual(count[1] if count else "0", row["sample_records"])

    def test_hex_dump_holds_the_bytes_of_the_file(self):
        path = fresh("stacks")
        data = path.read_bytes()
        blocks = re.findall(r"^(0x\w+)@.*\n\.\n.*\n((?:\.  .*\n)+)", sonde(*DUMP, "-i", path), re.M)
        self.assertGreater(len(blocks), 10)
        for offset, lines in blocks:
            shown = bytes.fromhex("".join(line[10:58] for line in lines.splitlines()))
            self.assertTrue(data.startswith(shown, int(offset, 16)))

    def test_build_id_of_an_elf_file(self):
        program = support.require("true")
        self.assertEqual(sonde("buildid-list", "-i", program), elf_build_id(program) + "\n")

    def test_build_ids_of_own_recording(self):
        entries = json.loads(sonde("buildid-list", "--json", "-i", own()))
        files = [entry for entry in entries if entry["path"].startswith("/")]
        self.assertTrue(files)
        for entry in files:
            self.assertEqual(entry["build_id"], elf_build_id(entry["path"]))

    def test_events_as_json(self):
        events = json.loads(sonde("evlist", "--json", "-i", own()))
        faults = next(event for event in events if event["name"].startswith("page-faults"))
        self.assertEqual((faults["attr"]["config"], faults["attr"]["sample_period"]), ("0x2", 1))

    def test_trace_fields(self):
        path = corpus() / "recordings/linuxtracepoints/perf.data"
        self.assertRegex(
            sonde("evlist", "--trace-fields", "-f", "-i", path),
            "sched:sched_switch: trace_fields: prev_comm,prev_pid,prev_prio,prev_state,next_comm",
        )

    def test_cache_option_before_the_command(self):
        for option in ["--buildid-dir", self.scratch], [f"--buildid-dir={self.scratch}"]:
            self.assertIn("page-faults", sonde(*option, "evlist", "-i", own()))

    def test_names_stay_text(self):
        name = b"a\x1b[2J\nb\0"
        host = struct.pack("<QI", 3, len(name)) + name
        path = stream((80, host), (3, struct.pack("<II", 7, 7) + name))
        for command in HEADER, DUMP:
            text = sonde(*command, "-i", path)
            self.assertIn(r"a\x1b[2J\x0ab", text)
            self.assertNotIn("\x1b", text)

    def test_corrupt_files_end_cleanly(self):
        chance = random.Random(1)
        data = fresh("stacks").read_bytes()
        start, size = struct.unpack_from("<QQ", data, 40)
        path = self.scratch / "perf.data"
        for _ in range(12):
            damaged = bytearray(data)
            for low, high in [(start, start + size), (start + size, len(data))] * 20:
                damaged[chance.randrange(low, high)] = chance.choice([0, 1, 0x7F, 0xFF])
            path.write_bytes(damaged)
            for command in HEADER, DUMP, ("evlist", "--json"), ("buildid-list",):
                result = support.sonde(*command, "-i", path, status=None)
                self.assertIn(result.returncode, (0, 1), command)
