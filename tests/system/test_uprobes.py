"""Uprobes by PATH:FUNCTION: exact hits in threads and children, and nothing left in the kernel."""

import collections
import os
import re
import shutil
import signal
import unittest

import guest
import recording
import support
from support import build, names, record, samples

# tests/programs/probed.c: ten calls in each of three threads, four children and main.
CALLERS = {"in_thread": 30, "in_child": 40, "main": 10}
HITS = sum(CALLERS.values())


def probed(*flags):
    return build("probed.c", *flags)


def definitions(pid):
    """The uprobes that the kernel holds for one sonde process."""
    script = "mount -t tracefs tracefs /mnt && cat /mnt/uprobe_events"
    listing = support.run(support.require("unshare"), "-m", "sh", "-c", script, status=None)
    if listing.returncode:
        raise unittest.SkipTest(f"cannot read uprobe_events: {listing.stderr.strip()}")
    return re.findall(rf":sonde_\d+_{pid}/\S+", listing.stdout)


class Uprobes(recording.TestCase):
    def setUp(self):
        super().setUp()
        recording.require_root("define uprobes")
        recording.require_pmu("uprobe")
        definitions(0)

    def hits(self, event, *command, **options):
        return samples(record("-e", event, *command, **options).path)

    def test_threads_and_children_give_whole_stacks(self):
        for flags in [(), ("-no-pie",), ("-static",)]:
            with self.subTest(flags=flags):
                found = self.hits(f"{probed(*flags)}:hit", probed(*flags))
                self.assertEqual(collections.Counter(names(s)[2] for s in found), CALLERS)
                self.assertEqual(len({sample["tid"] for sample in found}), 8)
                for stack in map(names, found):
                    self.assertRegex(" ".join(stack[:2]), "^hit(_alias)? repeat$")
                    self.assertNotIn(support.CUT, stack)
                    self.assertTrue("in_thread" in stack or stack[-1] == "_start", stack)

    def test_grandchildren_are_followed(self):
        if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 12):
            self.skipTest("before Linux 6.12, a child that starts tasks itself can lose hits")
        script = f"for i in 1 2 3; do {probed()}; done"
        self.assertEqual(len(self.hits(f"{probed()}:hit", "sh", "-c", script)), 3 * HITS)

    def test_ways_to_name_the_file(self):
        folder = probed().parent
        shutil.copy(probed(), self.scratch / "copy")
        on_path = {"env": {**os.environ, "PATH": f"/nowhere::{folder}"}}
        for event, options in [
            ("./probed:hit", {"cwd": folder}),
            ("probed:hit_alias:u", {"cwd": folder}),
            (f"{folder.name}/probed:hit", {"cwd": folder.parent}),
            ("probed:hit", on_path),
            ("libc.so.6:getppid", {}),
        ]:
            with self.subTest(event=event):
                found = self.hits(event, probed(), **options)
                self.assertEqual([sample["event"] for sample in found], [event] * HITS)
        self.assertEqual(self.hits(f"{self.scratch}/copy:hit", probed()), [])

    def test_offsets(self):
        program = probed("-no-pie")
        listing = support.run(support.require("objdump"), "-dF", program).stdout
        match = re.search(r"^(\w+) <hit\w*> \(File Offset: (\w+)\):", listing, re.MULTILINE)
        for place, past in [("hit", 0), ("hit+4", 4), ("hit+0x4", 4), (match[2], 0)]:
            with self.subTest(place=place):
                found = self.hits(f"{program}:{place}", program)
                addresses = [int(sample["stack"][0]["ip"], 16) for sample in found]
                self.assertEqual(addresses, [int(match[1], 16) + past] * HITS)

    def test_returns_terms_and_groups(self):
        events = "{./probed:hit,./probed:repeat%return/name=left/}:u"
        found = self.hits(events, probed(), cwd=probed().parent)
        self.assertEqual(
            collections.Counter(sample["event"] for sample in found),
            {"./probed:hit": HITS, "left": 8},
        )

    def test_mangled_and_demangled_names(self):
        for source, flags, functions in [
            ("mangled.cc", (), ["_ZN6shapes4fillEl", "shapes::fill", "shapes::Shelf::Shelf"]),
            ("mangled.rs", ("-Copt-level=0",), ["mangled::shapes::fill"]),
        ]:
            for function in functions:
                with self.subTest(function=function):
                    program = build(source, *flags)
                    self.assertEqual(len(self.hits(f"{program}:{function}", program)), 1)

    def test_perf_reads_the_recording(self):
        path = record("-e", f"{probed()}:hit", probed()).path
        for version, perf in support.perfs().items():
            with self.subTest(perf=version):
                text = support.run(perf, "script", "-i", path, "-F", "event,ip,sym").stdout
                self.assertEqual(text.count(" repeat\n"), HITS)

    def start_probing(self):
        job = self.start_recording("-e", f"{probed()}:hit", recording.chores(), "pause")
        job.expect("pause")
        self.assertEqual(len(definitions(job.pid)), 1)
        return job

    def test_the_definition_goes_with_the_recording(self):
        job = self.start_probing()
        job.finish()
        self.assertEqual(definitions(job.pid), [])

    def test_the_next_run_removes_only_what_a_killed_one_left(self):
        living, killed = self.start_probing(), self.start_probing()
        os.killpg(killed.pid, signal.SIGKILL)
        killed.finish(None)
        self.assertEqual(len(self.hits(f"{probed()}:hit", probed())), HITS)
        self.assertEqual(definitions(killed.pid), [])
        self.assertEqual(len(definitions(living.pid)), 1)
        living.finish()


class Mistakes(support.TestCase):
    def test_each_has_its_cause(self):
        shutil.copy(probed(), self.scratch)
        shutil.copy(probed("-s"), self.scratch / "stripped")
        (self.scratch / "script").write_text("#!/bin/sh\n")
        for event, message in {
            "./probed:repaet": "unknown function 'repaet'; did you mean 'repeat'?",
            "probed:mian": "did you mean 'main'?",
            "./probed:": "must follow the colon",
            "./probed:hit+0x100": "bytes long",
            "./probed:hit+4%return": "start of a function",
            "./probed:0xffffff": "there is no code at 0xffffff",
            "./stripped:main": "it has no symbols",
            "./script:main": "not an ELF",
            "./absent:main": "No such file",
            "libabsent.so.1:main": "cannot find libabsent.so.1",
            "libc.so.6:strlen": "indirect function",
        }.items():
            with self.subTest(event=event):
                result = record("-e", event, "true", cwd=self.scratch, status=2)
                self.assertIn(message, result.stderr)

    def test_an_ordinary_user_is_told_to_be_root(self):
        result = record("-e", f"{probed()}:hit", "true", as_user=True, status=2)
        self.assertIn("run as root", result.stderr)


class OldKernel(support.TestCase):
    def test_threads_and_children_on_linux_6_1(self):
        boot = guest.run(
            ["sonde record -e probed:hit probed", "cat /sys/kernel/tracing/uprobe_events"],
            programs=[support.SONDE, probed()],
            fetch=["/tmp/perf.data"],
        )
        for result in boot.results:
            self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(boot.results[1].stdout, "")
        path = self.scratch / "perf.data"
        path.write_bytes(boot.files["/tmp/perf.data"])
        self.assertEqual(collections.Counter(names(s)[2] for s in samples(path)), CALLERS)
