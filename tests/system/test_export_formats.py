"""`sonde export` to folded stacks, pprof and the Firefox Profiler."""

import collections
import functools
import gzip
import json
import os
import pty
import shutil
import struct
import unittest

import perfdata
import recording
import support

READER = "@firefox-devtools/profiler-cli@0.10.0"
INLINED = ["main", "caller", "work", "middle", "innermost"]


@functools.cache
def work():
    recording.require_paranoid(2)
    program = support.build("inlined_work.c", "-g", "-Wl,--build-id")
    return support.record("-e", "cpu-clock:u", "-c", 250000, program, 60000000).path


def profiler_cli():
    """The Firefox Profiler's own reader."""
    if installed := shutil.which("profiler-cli"):
        return installed
    folder = support.new_folder()
    options = "--prefer-offline", "--ignore-scripts", "--no-audit", "--fetch-retries=0"
    try:
        support.run(
            support.require("npm"), "install", "--prefix", folder, *options, READER, timeout=20
        )
    except AssertionError:
        raise unittest.SkipTest(f"npm cannot install {READER}") from None
    return folder / "node_modules/.bin/profiler-cli"


def firefox_stacks(thread):
    """Each sample's frames, outermost first, as (name, inline depth, line)."""
    stacks, frames = thread["stackTable"], thread["frameTable"]
    for stack in thread["samples"]["stack"]:
        found = []
        while stack is not None:
            frame, stack = stacks["frame"][stack], stacks["prefix"][stack]
            name = thread["stringArray"][thread["funcTable"]["name"][frames["func"][frame]]]
            found.insert(0, (name, frames["inlineDepth"][frame], frames["line"][frame]))
        yield found


class Formats(support.TestCase):
    def export(self, path, name, *options):
        support.sonde("export", "-i", path, "-o", self.scratch / name, *options)
        return self.scratch / name

    def folded(self, path, *options):
        lines = self.export(path, "out.folded", *options).read_text().splitlines()
        pairs = [line.rsplit(" ", 1) for line in lines]
        self.assertEqual([stack for stack, _ in pairs], sorted({stack for stack, _ in pairs}))
        return {tuple(stack.split(";")): int(weight) for stack, weight in pairs}

    def by_hand(self, records, **options):
        (self.scratch / "in.data").write_bytes(perfdata.file(records, **options))
        return self.scratch / "in.data"

    def test_folded_has_the_depths_and_totals_of_the_samples(self):
        stacks = self.folded(work(), "--weight=samples", "--no-inline")
        depths = collections.Counter()
        for stack, count in stacks.items():
            depths[len(stack) - 1] += count
        samples = support.samples(work(), "--no-inline")
        self.assertEqual(depths, collections.Counter(len(one["stack"]) for one in samples))
        stacks = self.folded(work())
        self.assertEqual(sum(stacks.values()), 250000 * len(samples))
        self.assertIn(INLINED, [list(stack[-5:]) for stack in stacks])

    def test_awkward_names_stay_one_frame(self):
        name = struct.pack("<2I", 7, 7) + b"a b;\n\xff\0"
        records = [
            perfdata.with_trailer(perfdata.COMM, name),
            perfdata.mmap("/no/x;y 12", 0x1000, 0x1000),
            perfdata.sample(5, [perfdata.CONTEXT_USER, 0x1000, 0x1100]),
        ]
        stack = "a_b:\\x0a\\xff", "[x:y 12]", "[x:y 12]"
        self.assertEqual(self.folded(self.by_hand(records)), {stack: 1})

    def test_events_are_never_summed(self):
        records = [perfdata.sample(time, id=1 + (time > 2)) for time in range(1, 6)]
        path = self.by_hand(records, attrs=(perfdata.attr(), perfdata.attr(config=2)))
        self.assertEqual(sum(self.folded(path).values()), 2)
        self.assertEqual(sum(self.folded(path, "-e", "page-faults").values()), 3)
        (thread,) = json.loads(self.export(path, "out.json").read_text())["threads"]
        self.assertEqual(thread["samples"]["length"], 2)
        options = "export", "-i", path, "-o", self.scratch / "x.txt"
        self.assertIn("page-faults", support.sonde(*options).stderr)
        self.assertIn("'cycles'", support.sonde(*options, "-e", "cycles", status=1).stderr)

    def test_what_a_format_cannot_do_is_refused(self):
        options = "export", "-i", self.by_hand([perfdata.sample(1)]), "-o", "-"
        refused = support.sonde(*options, "--format=perf", "--weight=period", status=2)
        self.assertIn("--weight", refused.stderr)
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        support.sonde(*options, "--format=folded", stdout=ends[1])
        for name in "pprof", "firefox":
            refused = support.sonde(*options, "--format", name, stdout=ends[1], status=1)
            self.assertIn("terminal", refused.stderr)

    def test_go_reads_totals_lines_and_inlines(self):
        path, count = self.export(work(), "out.pb.gz"), len(support.samples(work()))
        options = "-symbolize=none", "-top", "-lines", "-nodefraction=0", "-unit=ns", path
        go = support.require("go")
        top = support.run(go, "tool", "pprof", *options, **perfdata.own_home()).stdout
        self.assertIn(f"of {count * 250000}ns total", top)
        self.assertRegex(top, r"innermost \S*inlined_work.c:8 \(inline\)")
        self.assertRegex(top, r" work \S*inlined_work.c:19\n")

    def test_go_keeps_names_that_have_angle_brackets(self):
        kernel, names = 0xFFFFFFFF81000000, ["_text", "<module>", "sum<int>", "_etext"]
        symbols = "".join(f"{kernel + 16 * i:x} T {name}\n" for i, name in enumerate(names))
        (self.scratch / "kallsyms").write_text(symbols)
        chain = perfdata.CONTEXT_KERNEL, kernel + 40, kernel + 24
        records = [
            perfdata.mmap("[kernel.kallsyms]_text", kernel, 4096, kernel, perfdata.IN_KERNEL),
            perfdata.sample(1, chain, chain[1], misc=perfdata.IN_KERNEL),
        ]
        path = self.export(self.by_hand(records), "x.pb", "--kallsyms", self.scratch / "kallsyms")
        top = support.run(
            support.require("go"), "tool", "pprof", "-top", path, **perfdata.own_home()
        )
        self.assertRegex(top.stdout, r" sum<int>\n.* <module>\n")

    def test_firefox_has_inline_depths_lines_and_weights(self):
        packed = self.export(work(), "out.json.gz", "--weight=period").read_bytes()
        (thread,) = json.loads(gzip.decompress(packed))["threads"]
        self.assertEqual(thread["samples"]["weight"], [0.25] * len(support.samples(work())))
        expected = list(zip(INLINED, [0, 1, 0, 1, 2], [30, 24, 19, 14, 8]))
        self.assertIn(expected, [stack[-5:] for stack in firefox_stacks(thread)])

    def test_the_firefox_profiler_reads_it(self):
        reader = functools.partial(support.run, profiler_cli(), **perfdata.own_home())
        path = self.export(work(), "out.json.gz")
        self.addCleanup(reader, "stop", "--all", status=None)
        loading = reader("load", path, status=None)
        if "did not become ready" in loading.stderr:  # it waits half a second for its daemon
            recording.wait_until(
                lambda: not reader("status", status=None).returncode, "the reader is ready"
            )
        self.assertIn("inlined_work!innermost", reader("thread", "samples").stdout)
