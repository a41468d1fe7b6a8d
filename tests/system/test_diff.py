"""sonde diff: on simulated recordings, whose truth is known, and on real counts of page faults."""

import functools
import json
import math
import random
import shutil
import struct

import perfdata
import support

START, STEP = 0x400000, 0x100
PERIOD = 1 << 8  # in sample_type
USUAL = 100000  # a period, in nanoseconds
SHARES = {"parse": 0.4, "solve": 0.25, "emit": 0.2, "log": 0.1, "tidy": 0.05}


@functools.cache
def library(*names):
    """A file whose functions have these names, and the offset of each."""
    folder = support.new_folder()
    body = "".join(
        f'.type "{name}",%function\n"{name}": .fill {STEP}\n.size "{name}",{STEP}\n'
        for name in names
    )
    (folder / "code.s").write_text(f'.text\n.ascii "<start>."\n{body}')
    path = folder / "code.so"
    support.run(support.require("gcc"), "-shared", "-nostdlib", folder / "code.s", "-o", path)
    first = path.read_bytes().index(b"<start>.") + 8
    return path, {name: first + STEP * i for i, name in enumerate(names)}


def simulate(counts, period=USUAL, config=0, turns=None, lost=0):
    """A recording with so many samples in each stack, such as "main;f".

    The stacks take so many `turns`, or else come in no order.
    """
    path, offsets = library(*sorted({name for stack in counts for name in stack.split(";")}))
    samples = {}
    for stack in counts:
        chain = [START + offsets[name] + 8 for name in reversed(stack.split(";"))]
        body = struct.pack("<2Q2I3Q", 1, chain[0], 7, 7, 1, period, len(chain) + 1)
        body += perfdata.words(perfdata.CONTEXT_USER, *chain)
        samples[stack] = perfdata.record(perfdata.SAMPLE, body, perfdata.IN_USER)
    records = [
        samples[stack]
        for turn in range(turns or 1)
        for stack, count in counts.items()
        for _ in range(turn, count, turns or 1)
    ]
    if not turns:
        random.Random(0).shuffle(records)
    records.insert(0, perfdata.mmap(path, START, 1 << 20))
    if lost:
        records.append(perfdata.lost(lost))
    attr = perfdata.attr(config=config, sample_type=perfdata.SAMPLE_TYPE | PERIOD)
    output = support.new_folder() / "perf.data"
    output.write_bytes(perfdata.file(records, [attr]))
    return output


def noisy(dice, samples, period=USUAL, **factors):
    """The machine's speed varies by 2.5%, each function's by 1% more, and samples are random."""
    speed = dice.gauss(1, 0.025)
    means = {
        f"main;{name}": samples * share * speed * dice.gauss(1, 0.01) * factors.get(name, 1)
        for name, share in SHARES.items()
    }
    total = sum(means.values())
    drawn = {stack: dice.gauss(mean, math.sqrt(mean)) for stack, mean in means.items()}
    scale = total / sum(drawn.values())
    return simulate({stack: round(count * scale) for stack, count in drawn.items()}, period)


def diff(*args):
    result = support.sonde("diff", "--json", *args, status=None)
    document = json.loads(result.stdout)
    assert result.returncode == bool(document["regression"]), result.stderr
    return document


def changes(document, cost="self"):
    verdicts = {one["name"]: one[cost]["verdict"] for one in document["functions"]}
    return {name: verdict for name, verdict in verdicts.items() if verdict != "noise"}


class Simulated(support.TestCase):
    def test_noise_is_seldom_a_change_and_a_slowdown_is_blamed(self):
        dice, alarms, found = random.Random(1), 0, 0
        for _ in range(20):
            before = noisy(dice, 40000)
            alarms += diff(before, noisy(dice, 4000, period=10 * USUAL))["changed"]
            slower = diff(before, noisy(dice, 40000, parse=1.1), "--fail-above", "5")
            found += bool(slower["regression"]) and changes(slower) == {"parse": "gained"}
        self.assertLessEqual(alarms, 2)
        self.assertGreaterEqual(found, 17)

    def test_many_functions_bring_no_more_alarms(self):
        dice = random.Random(2)

        def run():
            return simulate({f"f{i}": round(dice.gauss(50, math.sqrt(50))) for i in range(300)})

        self.assertEqual(changes(diff(run(), run())), {})

    def test_the_dominant_function_is_blamed_and_not_the_other(self):
        before, after = simulate({"a": 32000, "b": 8000}), simulate({"a": 36000, "b": 8000})
        self.assertEqual(changes(diff(before, after)), {"a": "gained"})
        text = support.sonde("diff", before, after, "--fail-above=5%", status=1).stdout
        self.assertIn("Regression: the own cost of a grew", text)
        self.assertIsNone(diff(before, after, "--fail-above", "20")["regression"])
        self.assertIsNone(diff(after, before, "--fail-above", "0")["regression"])

    def test_most_functions_can_be_to_blame(self):
        before = simulate(dict.fromkeys("abcd", 2000))
        after = simulate({**dict.fromkeys("abc", 4000), "d": 2000})
        self.assertEqual(changes(diff(before, after)), dict.fromkeys("abc", "gained"))

    def test_a_mended_hot_spot_is_not_taken_for_drift(self):
        rest = {"read": 300, "write": 100}
        slow, fast = simulate({**rest, "hot": 8000}), simulate({**rest, "hot": 100})
        self.assertEqual(changes(diff(slow, fast)), {"hot": "lost"})
        self.assertEqual(changes(diff(fast, slow)), {"hot": "gained"})
        self.assertEqual(changes(diff(slow, simulate(rest))), {"hot": "lost"})

    def test_more_of_everything_is_the_wholes_change(self):
        before = simulate({"a": 3000, "b": 1000, "c": 500})
        for factor in (1.1, 3):
            after = simulate({"a": 3000, "b": 1000, "c": 500}, period=round(USUAL * factor))
            document = diff(before, after, "--fail-above", "5")
            self.assertEqual((changes(document), document["regression"]["cost"]), ({}, "whole"))
            self.assertFalse(diff(before, after, "--shares")["changed"])

    def test_short_recordings_say_so(self):
        paths = simulate({"a": 50, "b": 50}), simulate({"a": 55, "b": 50})
        self.assertIn("too short", support.sonde("diff", "--fail-above", "5", *paths).stdout)

    def test_long_stretches_need_few_samples(self):
        before = {"main;a;spin": 1000, "main;b;spin": 1000, "main;c": 1000}
        after = {**before, "main;b;spin": 1100}
        document = diff(*(simulate(run, 10 * USUAL, turns=20) for run in (before, after)))
        self.assertEqual(changes(document, "total").get("b"), "gained")
        self.assertFalse({"a", "c"} & set(changes(document, "total")))
        self.assertFalse(diff(*(simulate(run, 10 * USUAL) for run in (before, after)))["changed"])

    def test_one_short_stretch_is_chance(self):
        before = {"a": 1000, "b": 1000}
        self.assertFalse(
            diff(simulate(before, turns=1), simulate({**before, "c": 4}, turns=1))["changed"]
        )

    def test_lost_samples_are_no_change_and_blunt_the_test(self):
        whole, short = {"a": 20000, "b": 20000}, {"a": 16000, "b": 20000}
        self.assertEqual(changes(diff(simulate(short), simulate(whole))), {"a": "gained"})
        self.assertFalse(diff(simulate(whole), simulate(whole))["too_short"])
        pair = simulate(short, lost=4000), simulate(whole)
        for document in diff(*pair), diff(*reversed(pair)):
            self.assertEqual((document["changed"], document["too_short"]), (False, True))

    def test_lost_samples_do_not_hide_which_function_is_unchanged(self):
        before = simulate({"a": 2000, "b": 1800}, turns=1, lost=200)
        after = simulate({"a": 3000, "b": 2000}, turns=1)
        self.assertEqual(changes(diff(before, after)), {"a": "gained"})
        self.assertEqual(changes(diff(after, before)), {"a": "lost"})

    def test_a_cut_recording_neither_gains_nor_passes(self):
        whole, cut = (simulate({"a": 2000, "b": 1000}) for _ in range(2))
        cut.write_bytes(cut.read_bytes()[:50000])
        for pair in (whole, cut), (cut, whole):
            self.assertFalse(diff(*pair)["changed"])
            self.assertIn(
                "not whole", support.sonde("diff", *pair, "--fail-above", 5, status=2).stderr
            )
            self.assertIsNone(diff(*pair, "--fail-above", 5, "--shares")["regression"])

    def test_names_outlast_a_rebuild(self):
        pairs = {
            "f.constprop.0.isra.0": "f",
            "g.llvm.123": "g.cold",
            "_ZN1a1bEi.part.0": "_ZN1a1bEi",
            "_ZN3app3run17h0123456789abcdefE": "_ZN3app3run17hfedcba9876543210E.llvm.7",
            "old": "fresh",
        }
        before, after = (simulate(dict.fromkeys(names, 500)) for names in (pairs, pairs.values()))
        document = diff(before, after, "--fail-above", "1")
        self.assertEqual(changes(document), {"old": "lost", "fresh": "gained"})
        marks = {one["name"]: (one["new"], one["gone"]) for one in document["functions"]}
        same = dict.fromkeys(["f", "g", "a::b", "app::run"], (False, False))
        self.assertEqual(marks, {**same, "old": (False, True), "fresh": (True, False)})
        self.assertIsNone(document["regression"])

    def test_files(self):
        before, after = simulate({"m;a": 3, "m;m;b": 1}), simulate({"m;a": 5})
        folded, page = self.scratch / "d.folded", self.scratch / "d.html"
        support.sonde("diff", before, "-o", folded, after)
        self.assertEqual(folded.read_text(), "m;a 300000 500000\nm;m;b 100000 0\n")
        support.sonde("diff", before, after, "-o", page)
        self.assertIn("<html", page.read_text())
        folded.write_bytes(after.read_bytes())
        error = support.sonde("diff", before, folded, "-o", folded, status=2).stderr
        self.assertIn("overwrite", error)
        self.assertEqual(folded.read_bytes(), after.read_bytes())

    def test_default_operands(self):
        simulate({"a": 1}).rename(self.scratch / "perf.data.old")
        simulate({"a": 2}).rename(self.scratch / "perf.data")
        whole = json.loads(support.sonde("diff", "--json", cwd=self.scratch).stdout)["whole"]
        self.assertEqual((whole["before"]["samples"], whole["after"]["samples"]), (1, 2))

    def test_errors_are_no_regressions(self):
        one = simulate({"a": 1})
        for args, message in [
            ([simulate({"a": 1}, config=2)], "no event in common"),
            ([one, "-e", "cycles"], "no event called cycles"),
            ([one, "-S", "b"], "no samples"),
            ([self.scratch / "none"], "none"),
            ([one, one], "two recordings"),
            ([one, "-c", "ratio"], "-c is not supported"),
            ([one, "-o", "1"], ".folded"),
            ([one, "--fail-above", "nan"], "percentage"),
        ]:
            with self.subTest(message):
                self.assertIn(message, support.sonde("diff", one, *args, status=2).stderr)


class Real(support.TestCase):
    # Without stacks a ring holds all the samples. Lost ones would rightly blunt the test.
    FAULTS = "-e", "page-faults:u", "-c", "4", "--call-graph", "none"

    def test_a_program_that_is_rebuilt_in_place(self):
        program = self.scratch / "program"

        def run(pages, *flags):
            shutil.copy(support.build("two_touchers.cc", "-g", *flags), program)
            return support.record(*self.FAULTS, program, pages, 8000).path

        apart, inlined = run(8000), run(8000, "-DINLINE")
        same, slower = [run(pages, "-DINLINE", "-no-pie") for pages in (8000, 12000)]
        self.assertEqual(changes(diff(inlined, same)), {})
        self.assertEqual(changes(diff(same, inlined)), {})
        self.assertEqual(changes(diff(inlined, slower)), {"main": "gained"})
        self.assertEqual(changes(diff(apart, slower)), {"first": "gained"})
        self.assertIn("has been rebuilt", support.sonde("diff", inlined, same).stderr)

    def test_page_faults_across_builds(self):
        def run(pages, *flags):
            program = support.build("two_touchers.cc", "-g", *flags)
            return support.record(*self.FAULTS, "--", program, pages, 8000).path

        before = run(8000)
        self.assertFalse(diff(before, run(8000, "-DINLINE", "-no-pie"))["changed"])
        slower = diff(before, run(12000, "-DINLINE", "-no-pie"), "--fail-above", "10")
        self.assertEqual(changes(slower), {"first": "gained"})
        self.assertEqual(slower["regression"]["function"], "first")
