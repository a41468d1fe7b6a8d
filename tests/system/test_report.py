"""`sonde report --stdio`, against a program with a known split, against sums, and against perf."""

import collections
import functools
import json
import os
import random
import re
import unittest
from pathlib import Path

import perfdata
import recording
import support

FAULTS = ("-e", "page-faults:u", "-c", 1)
RING = ("-m", "16M") if os.geteuid() == 0 else ()  # the usual one may lose some of them


def program():
    return support.build("shares.c", "-O1", "-g", "-no-pie", "-fno-omit-frame-pointer")


@functools.cache
def known():
    """Its counts are exact, so a recording that fell behind on a busy machine is made again."""
    recording.require_paranoid(2)
    for _ in range(5):
        path = support.record(*RING, *FAULTS, program()).path
        trust = support.report(path)["trust"]
        if not trust["lost"] and not {"overload", "too_deep"} & trust["cut_by_cause"].keys():
            return path
    raise unittest.SkipTest("the machine is too busy to record every page fault")


def text(path, *args, **options):
    return support.sonde("report", "--stdio", "-f", "-i", path, *args, **options).stdout


def event(path, *args):
    return json.loads(text(path, "--json", *args))["events"][0]


def paths(graph):
    """The period that ends in each path of a graph."""
    whole = []
    for branch in graph:
        before = () if branch["parent"] is None else whole[branch["parent"]]
        whole.append(before + tuple(frame["name"] for frame in branch["frames"]))
    return {path: branch["self"] for path, branch in zip(whole, graph) if branch["self"]}


def perf(*args):
    return support.run(support.newest_perf((7, 3)), *args, **perfdata.own_home()).stdout


def without_tip(report):
    """Nor the mark that perf, from memory that it has not set, may give the rest of a fork."""
    return re.sub(r"# \(Tip: .*", "", report).replace("[...] (inlined)", "[...]")


class KnownSplit(support.TestCase):
    def test_children_count_recursion_once(self):
        rows = {row["symbol"]: row for row in event(known(), "-S", "touch")["rows"]}
        self.assertEqual({name: row["self"] for name, row in rows.items()}, {"touch": 600})
        rows = {row["symbol"]: row for row in event(known())["rows"]}
        for name, pages in {"heavy": 500, "inlined": 300, "recurse": 200, "light": 100}.items():
            self.assertEqual((rows[name]["children"], rows[name]["self"]), (pages, 0), name)
            self.assertEqual(rows[name]["inlined"], name == "inlined")

    def test_graph(self):
        heavy = next(row for row in event(known())["rows"] if row["symbol"] == "heavy")
        expected = {("heavy", *["recurse"] * depth, "touch"): 50 for depth in range(1, 5)}
        self.assertEqual(paths(heavy["graph"]), {("heavy", "inlined", "touch"): 300, **expected})

    def test_summary_marks_inlined_functions(self):
        summary = ("report", "-f", "-i", known())
        self.assertIn("heavy > inlined (inlined) >", support.sonde(*summary).stdout)
        self.assertNotIn("inlined", support.sonde(*summary, "--no-inline").stdout)

    def test_one_thread_prints_the_same(self):
        one = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
        self.assertEqual(text(known(), "-g", "fractal"), text(known(), "-g", "fractal", **one))

    def test_a_file_is_no_symbol_filter(self):
        self.assertEqual(*(support.sonde("report", *i, known()).stdout for i in ([], ["-i"])))

    def test_bad_options_are_named(self):
        for args in ["-s typecln", "-g branch", "--percent-limit 101", "--percentage half"]:
            result = support.sonde("report", "-i", known(), *args.split(), status=2)
            self.assertIn(args.split()[1], result.stderr)


class Sums(support.TestCase):
    def test_sums_hold_for_any_options(self):
        seeded = random.Random(1)
        keys = ["comm", "pid", "dso", "sym", "symoff", "srcline", "srcfile", "time"]
        for _ in range(10):
            sort = ",".join(seeded.sample(keys, seeded.randint(1, 3)))
            graph = f"0,{seeded.choice(['caller', 'callee'])},{seeded.choice(['fun', 'addr'])}"
            with self.subTest(sort=sort, graph=graph):
                self.check_sums(event(known(), "-s", sort, "-g", graph))

    def check_sums(self, sums):
        self.assertEqual(sum(row["self"] for row in sums["rows"]), sums["period"])
        self.assertEqual(sum(row["samples"] for row in sums["rows"]), sums["samples"])
        for row in sums["rows"]:
            self.assertTrue(row["self"] <= row["children"] <= sums["period"], row)
            below = collections.Counter()
            for branch in row["graph"]:
                below[branch["parent"]] += branch["period"]
            self.assertEqual(below[None], row["children"])
            for index, branch in enumerate(row["graph"]):
                self.assertEqual(branch["self"] + below[index], branch["period"])


class AsPerf(recording.TestCase):
    def record(self, *args):
        perf("record", "-q", *RING, "-o", self.scratch / "perf.data", *args, program())
        return self.scratch / "perf.data"

    def compare(self, path, *args):
        with self.subTest(path=path.name, args=args):
            theirs = perf("report", "--stdio", "-f", "-i", path, *args)
            self.assertEqual(without_tip(text(path, *args)), without_tip(theirs))

    def test_call_graphs(self):
        """The limit leaves out the loader, whose names depend on the debug files installed."""
        for mode in ["fp", "dwarf"]:
            path = self.record(*FAULTS, "--call-graph", mode)
            common = ("-s", "comm,sym", "-w", "0,0,30,30", "--percent-limit", 12)
            common += ("--no-inline",) if mode == "fp" else ()
            for args in ["", "--no-children", "-g fractal,30", "-g flat,count", "-g folded -G"]:
                self.compare(path, *common, *args.split())

    def test_choices_of_rows(self):
        path = self.record(*FAULTS, "--call-graph", "fp")
        for args in [
            "-s overhead,sym",
            "-s overhead_children,sym",
            "-s comm,sym --symbol-filter ea",
            "-s comm,sym ouc --percentage relative -g none",
            "-s sym --ignore-callees ^rec|^hea --no-children",
        ]:
            self.compare(
                path, "--no-inline", "-w", "30,30,30,30", "--percent-limit", 12, *args.split()
            )

    def test_columns_and_groups(self):
        path = self.record("-e", "{page-faults:u,minor-faults:u}", "-c", 1, "--sample-cpu")
        for args in [
            "-s pid,cpu,socket -n --show-total-period --show-cpu-utilization",
            "-s dso -t ,",
            "-F sample,dso -q",
            "-d shares -S touch",
        ]:
            self.compare(path, *args.split())

    def test_corpus(self):
        folder = Path(os.environ.get("SONDE_CORPUS", self.scratch), "recordings/quipper")
        if not folder.is_dir():
            self.skipTest("SONDE_CORPUS names no corpus")
        (self.scratch / "kallsyms").touch()
        nameless = ("--symfs", self.scratch, "--kallsyms", self.scratch / "kallsyms")
        for name in ["callgraph-3.4", "group_desc-4.14", "hw_and_sw-3.4", "i686-3.4", "raw-3.4"]:
            self.compare(folder / f"perf.data.{name}", *nameless, "--no-children")
