"""Running and waiting time as one profile, in reports, exports and diff. The page has its own."""

import collections
import functools
import json
import random
import struct

import perfdata
import precise_samples
import support
import wall_time
from support import sonde
from terminal import Terminal, quoted
from wall_time import BLOCKED, MILLISECOND, PREEMPTED, RUNNING, recording, turns

TOTALS = {"running": 100000, "blocked": 300000, "preempted": 100000}


@functools.cache
def known():
    return recording(turns())


def folded(path, *options):
    """The sums by the function that main calls, and by the last frame."""
    sums = collections.Counter()
    text = sonde("export", "-i", path, "--format=folded", "-o", "-", *options).stdout
    for stack, weight in (line.rsplit(" ", 1) for line in text.splitlines()):
        sums[stack.split(";")[2], stack.split(";")[-1]] += int(weight)
    return sums


def events(path, *options):
    return json.loads(sonde("report", "--json", "-i", path, *options).stdout)["events"]


class Reports(support.TestCase):
    def test_the_summary_charges_a_wait_to_the_function_that_waits(self):
        text = sonde("report", "-i", known()).stdout
        self.assertIn("0.100 s running (20.0%), 0.300 s blocked (60.0%), 0.100 s preempted", text)
        self.assertRegex(text, r"own cost.*\n +60.0% +60.0% +- +60.0% +- +walk")
        self.assertRegex(text, r"\n +40.0% +40.0% +20.0% +- +20.0% +parse")
        self.assertIn("main > parse > [preempted]", text)

    def test_json_has_microseconds_by_state(self):
        (event,) = events(known())
        self.assertEqual((event["name"], event["wall_us"]), ("wall-clock", TOTALS))
        functions = {one["name"]: one for one in event["functions"]}
        self.assertEqual(functions["main"]["total_us"], TOTALS)
        self.assertEqual(functions["walk"]["self_us"]["blocked"], TOTALS["blocked"])

    def test_rows_have_a_state(self):
        def rows(*options):
            text = sonde("report", "-i", known(), "-q", "--no-children", "-gnone", *options).stdout
            return [(row[0], row[1], row[-1]) for row in map(str.split, text.splitlines()) if row]

        expected = [("60.00%", "blocked", "walk"), ("20.00%", "running", "parse")]
        self.assertCountEqual(rows(), [*expected, ("20.00%", "preempted", "parse")])
        self.assertEqual(rows("-s", "sym"), [("60.00%", "[.]", "walk"), ("40.00%", "[.]", "parse")])

    def test_other_weights_keep_the_events_apart(self):
        periods = {one["name"]: one["period"] for one in events(known(), "--weight=period")}
        self.assertEqual(periods["offcpu-time"], 300 * MILLISECOND)
        counts = [one["period"] for one in events(known(), "--weight=samples")]
        self.assertEqual(counts, [100, 5, 5])

    def test_wall_time_of_a_recording_without_waits(self):
        spans = [(RUNNING, "main parse", MILLISECOND)] * 3
        path = recording(spans, [wall_time.CLOCK])
        self.assertIn("CPU time alone", sonde("report", "-i", path, "--weight=wall").stderr)
        self.assertEqual(folded(path, "--weight=wall"), {("parse", "parse"): 3000})
        faults = recording(
            spans, [("faults", perfdata.attr(config=2, sample_type=wall_time.FIELDS))]
        )
        self.assertIn("--off-cpu", sonde("report", "-i", faults, "--weight=wall", status=1).stderr)

    def test_cycles_stand_in_for_a_clock_as_an_estimate(self):
        cycles = bytearray(perfdata.attr(kind=0, flags=1 << 10, sample_type=wall_time.FIELDS))
        struct.pack_into("<Q", cycles, 16, 500)
        path = recording(turns(), [("cycles", bytes(cycles)), *wall_time.WAITS])
        self.assertEqual(events(path)[0]["wall_us"], {**TOTALS, "running": 200000})
        self.assertIn("estimated", sonde("report", "-i", path).stderr)

    def test_simulated_waits_of_a_newer_perf_are_raw_data(self):
        places = support.addresses(wall_time.program())
        chain = perfdata.CONTEXT_USER, places["walk"] + 32, places["main"] + 32
        raw = perfdata.words(7 << 32 | 7, 70 * MILLISECOND, len(chain), *chain, 0) + bytes(4)
        body = perfdata.words(2, wall_time.KERNEL, 0, 2**64 - 2**32, 1)
        wait = perfdata.record(
            perfdata.SAMPLE, body + struct.pack("<I", len(raw)) + raw, perfdata.IN_KERNEL
        )
        output = perfdata.attr(config=10, sample_type=precise_samples.BASIC | 1 << 10)
        spans = [(RUNNING, "main parse", MILLISECOND)] * 30
        path = recording(spans, [wall_time.CLOCK, ("offcpu-time", output)], [wait])
        self.assertEqual(folded(path), {("parse", "parse"): 30000, ("walk", "[blocked]"): 70000})

    def test_time_without_a_stack_is_marked_and_told(self):
        body = perfdata.words(BLOCKED, 0, 7 << 32 | 7, 2 * wall_time.START, 500 * MILLISECOND, 0)
        path = recording(turns(), more=[perfdata.record(perfdata.SAMPLE, body, perfdata.IN_USER)])
        text = sonde("report", "-i", path).stdout
        self.assertIn("50.0%  [no stack] > [blocked]", text)
        self.assertIn("samples   100\n", text)
        self.assertIn("0.500 s (50.0%) is waiting without a stack", text)

    def test_many_recordings_add_up(self):
        (event,) = events(known(), recording(turns()))
        self.assertEqual(event["wall_us"], {state: 2 * time for state, time in TOTALS.items()})

    def test_the_browser(self):
        terminal = Terminal(self, quoted(support.SONDE, "report", "--tui", "-i", known()))
        screen = terminal.wait("walk")
        self.assertIn("20% running, 60% blocked, 20% preempted", screen)
        self.assertRegex(screen, r"Module\n +60.00% +60.00% +60.00% +0.00% \+ walk")

    def test_diff_finds_a_longer_sleep(self):
        longer = recording(turns(sleep=120))
        text = sonde("diff", known(), longer, "--fail-above=20", status=1).stdout
        self.assertRegex(text, r"own cost.*\n.*\+100.0% .* gained +walk")
        self.assertIn("No change", sonde("diff", known(), longer, "-e", "cpu-clock").stdout)

    def test_diff_is_no_surer_of_waits_for_one_running_sample(self):
        def run(work, sleep):
            waits = [(BLOCKED, "main walk libc", sleep)] * 1000
            return recording([(RUNNING, "main walk", MILLISECOND)] * work + waits)

        def visible(work):
            runs = run(work, MILLISECOND), run(work, MILLISECOND * 102 // 100)
            functions = json.loads(sonde("diff", "--json", *runs).stdout)["functions"]
            return next(f["self"]["visible_percent"] for f in functions if f["name"] == "walk")

        self.assertAlmostEqual(visible(1), visible(0), delta=0.1)

    def test_diff_takes_no_sleep_for_drift(self):
        def run(count, work, preemption, sleep):
            spans = [(RUNNING, "main parse", MILLISECOND)] * work
            spans.append((PREEMPTED, "main parse kernel", preemption * MILLISECOND))
            return recording([*spans, (BLOCKED, "main walk libc", sleep * MILLISECOND)] * count)

        def changes(before, after):
            functions = json.loads(sonde("diff", "--json", before, after).stdout)["functions"]
            own = {function["name"]: function["self"] for function in functions}
            return (
                own["walk"]["verdict"],
                round(own["walk"]["net_percent"]),
                own["parse"]["verdict"],
            )

        for count, work, preemption in (1, 20, 25), (10, 5, 1), (10, 20, 1):
            with self.subTest(count=count, work=work):
                runs = (run(count, work, preemption, sleep) for sleep in (60, 100))
                self.assertEqual(changes(*runs), ("gained", 67, "noise"))
        with self.subTest("the work alone has grown"):
            self.assertEqual(
                changes(run(20, 20, 1, 60), run(20, 40, 1, 60)), ("noise", 0, "gained")
            )


class Exports(support.TestCase):
    def test_folded_is_in_microseconds(self):
        expected = {
            ("parse", "parse"): 100000,
            ("parse", "[preempted]"): 100000,
            ("walk", "[blocked]"): 300000,
        }
        self.assertEqual(folded(known()), expected)
        self.assertEqual(folded(known(), "--weight=wall"), expected)
        self.assertEqual(folded(known(), "-S", "walk"), {("walk", "[blocked]"): 300000})
        self.assertEqual(sum(folded(known(), "-e", "offcpu-time").values()), 300 * MILLISECOND)

    def test_rounding_loses_nothing(self):
        chance = random.Random(1)
        names = "parse", "walk", "main"
        spans = [
            (BLOCKED, " ".join(["main", *chance.choices(names, k=6)]), chance.randrange(1, 499))
            for _ in range(500)
        ]
        total = sum(length for _, _, length in spans)
        self.assertEqual(sum(folded(recording(spans)).values()), (total + 500) // 1000)

    def test_go_reads_time_by_state(self):
        sonde("export", "-i", known(), "-o", self.scratch / "out.pb.gz")
        options = "-symbolize=none", "-top", "-tagfocus=state=blocked", self.scratch / "out.pb.gz"
        top = support.run(support.require("go"), "tool", "pprof", *options, **perfdata.own_home())
        self.assertIn("Type: wall", top.stdout)
        self.assertIn("300ms, 60.00% of 500ms total", top.stdout)

    def test_firefox_spreads_a_wait_over_its_time(self):
        sonde("export", "-i", known(), "-o", self.scratch / "out.json")
        (thread,) = json.loads((self.scratch / "out.json").read_text())["threads"]
        samples = thread["samples"]
        self.assertAlmostEqual(sum(samples["weight"]), 500)
        self.assertEqual(sum(samples["threadCPUDelta"]), 100 * MILLISECOND)
        steps = [b - a for a, b in zip(samples["time"], samples["time"][1:])]
        self.assertEqual(steps, samples["weight"][1:])
