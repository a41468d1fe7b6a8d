"""`sonde record`: which events it samples, how often and with what, and that it loses none."""

import collections
import os
import re
import resource
import signal
import time
from pathlib import Path

import recording
import support
from recording import EACH_FAULT, PAGE, address_of, chores, facts, hits, within
from support import names, record, report, samples

NS_PER_MS = 10**6
NO_STACKS = ("--call-graph", "none")


class Events(recording.TestCase):
    def test_page_faults_are_counted_exactly(self):
        # Each CPU counts towards its own next sample, so the program stays on one.
        cases = [
            (["-e", "page-faults", "-c", 1], {"page-faults": 1}),
            (["-e", "page-faults", "-c", 10], {"page-faults": 10}),
            (["--event=minor-faults", "--count=25"], {"minor-faults": 25}),
            (["-e", "page-faults/period=20/", "-c", 5], {"page-faults": 20}),
            (["-e", "page-faults/period=4/", "-F", 100], {"page-faults": 4}),
            (["-e", "software/config=2,period=8,name=mine/"], {"mine": 8}),
            (["-e", "page-faults,major-faults", "-c", 2], {"page-faults": 2}),
            (["-e", "{page-faults,minor-faults}", "-c", 5], {"page-faults": 5, "minor-faults": 5}),
            (
                ["-e", "page-faults/period=50/", "-e", "minor-faults", "-c", 2],
                {"page-faults": 50, "minor-faults": 2},
            ),
        ]
        for flags, periods in cases:
            with self.subTest(flags=flags):
                path = record(*flags, *NO_STACKS, chores(), "pin", "touch=200").path
                found = collections.Counter(
                    (re.split("[:/]", sample["event"])[0], sample["period"])
                    for sample in within("touch_pages", samples(path))
                )
                self.assertEqual(found, {item: 200 // item[1] for item in periods.items()})

    def record_group_that_reads(self, *flags):
        group = ["-e", "{page-faults,minor-faults}:S", "-c", 10, *NO_STACKS]
        result = record(*group, *flags, chores(), "pin", "touch=500", status=None)
        if "before Linux 6.12" in result.stderr and not flags:
            self.skipTest("this kernel cannot inherit a group that is read")
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def test_leader_reads_its_group(self):
        for flags in [[], ["--no-inherit"]]:
            with self.subTest(flags=flags):
                found = within("touch_pages", samples(self.record_group_that_reads(*flags).path))
                leader = [sample for sample in found if sample["event"].startswith("page-faults")]
                member = [sample for sample in found if sample["event"].startswith("minor-faults")]
                self.assertEqual([sample["period"] for sample in leader], [10] * 50)
                self.assertEqual([sample["period"] for sample in member[1:]], [10] * 49)
                self.assertEqual([s["time"] for s in member], [s["time"] for s in leader])

    def test_record_and_report_agree_on_a_group_that_is_read(self):
        result = self.record_group_that_reads("--no-inherit")
        said = re.search(r"^samples +(\d+)", result.stderr, re.MULTILINE)
        self.assertEqual(int(said[1]), report(result.path)["trust"]["samples"])

    def test_modifiers_choose_the_mode(self):
        recording.require_paranoid(1)
        for modifier, modes in [(":u", {False}), (":k", {True}), ("", {False, True})]:
            with self.subTest(modifier=modifier):
                path = record("-e", f"cpu-clock{modifier}", chores(), "burn=30", "churn=30").path
                leaves = [int(sample["stack"][0]["ip"], 16) for sample in samples(path)]
                self.assertEqual({leaf >= 1 << 63 for leaf in leaves}, modes)

    def test_tracepoints_are_counted_exactly(self):
        recording.require_root("count on reading tracefs")
        enter, leave = "syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid"
        probe = record("-e", enter, "true", status=None)
        if re.search("need tracefs|unknown tracepoint", probe.stderr):
            self.skipTest(probe.stderr)
        cases = [
            (["-e", enter], {enter: 120}),
            (["-e", enter, "-c", 10], {enter: 12}),
            (["-e", "syscalls:sys_*_getppid"], {enter: 120, leave: 120}),
        ]
        for flags, expected in cases:
            with self.subTest(flags=flags):
                path = record(*flags, chores(), "pin", "getppid=120").path
                self.assertEqual(hits("step_getppid", path, "event"), expected)

    def test_breakpoints_are_counted_exactly(self):
        recording.require_pmu("breakpoint")
        data, code = address_of("watched"), address_of("write_watched")
        cases = [
            ([f"mem:{data}:w"], {"write_watched": 70}),
            ([f"mem:{data}/8:rw"], {"write_watched": 70, "read_watched": 30}),
            ([f"mem:{data}:rw", "-c", 10], {"write_watched": 7, "read_watched": 3}),
            ([f"mem:{code}:x"], {"write_watched": 70}),
        ]
        for flags, expected in cases:
            with self.subTest(flags=flags):
                path = record("-e", *flags, chores(), "pin", "write=70", "read=30").path
                # The kernel may clear the variable as it loads the program.
                found = [sample for sample in samples(path) if "take_steps" in names(sample)]
                self.assertEqual(collections.Counter(names(s)[0] for s in found), expected)


class Rates(recording.TestCase):
    def test_samples_match_cpu_time(self):
        cases = [
            ([], 999),
            (["-e", "cpu-clock", "-F", 250], 250),
            (["-e", "task-clock", "-F", "2k"], 2000),
            (["-e", "cpu-clock/freq=500/", "-F", 2000], 500),
            (["-e", "cpu-clock", "-c", 2 * NS_PER_MS], 500),
        ]
        for flags, frequency in cases:
            with self.subTest(flags=flags):
                result = record(*flags, chores(), "burn=250")
                self.assert_matches_cpu_time(result.path, *facts(result.stdout, "burn"), frequency)

    def test_frequency_stops_at_the_highest_allowed(self):
        for frequency, is_said in [("max", False), (10**9, True)]:
            with self.subTest(frequency=frequency):
                flags = ["-e", "page-faults", "-F", frequency, *NO_STACKS]
                result = record(*flags, chores(), "touch=200")
                self.assertTrue(samples(result.path))
                self.assertEqual("perf_event_max_sample_rate" in result.stderr, is_said)

    def sample_times(self, *args):
        """In ms, from a moment before sonde was started."""
        start = time.monotonic_ns()
        path = record("-e", "cpu-clock", "-k", "monotonic", *args).path
        return [(sample["time"] - start) / NS_PER_MS for sample in within("burn", samples(path))]

    def test_delay_leaves_out_the_start_but_knows_its_mappings(self):
        times = self.sample_times("-D", 200, chores(), "burn=500")
        self.assertGreaterEqual(min(times), 200)

    def test_delay_takes_ranges(self):
        times = self.sample_times("-D", "100-250,650-800", chores(), "burn=1000")
        self.assertGreaterEqual(min(times), 100)
        self.assertGreaterEqual(max(times), 650)
        self.assertGreater(max(b - a for a, b in zip(times, times[1:])), 200)
        self.assertLess(len(times), 450)


class Fields(recording.TestCase):
    def test_data_addresses_are_exact(self):
        result = record(*EACH_FAULT, "-d", chores(), "touch=100")
        (touch,) = facts(result.stdout, "touch")
        found = within("touch_pages", samples(result.path, "-F", "+addr"))
        expected = range(touch.value, touch.value + 100 * PAGE, PAGE)
        self.assertEqual([int(sample["addr"], 16) for sample in found], list(expected))

    def test_cpu_is_the_one_that_ran_it(self):
        result = record(*EACH_FAULT, "--sample-cpu", chores(), "pin=1", "touch=20")
        (pin,) = facts(result.stdout, "pin")
        self.assertEqual(hits("touch_pages", result.path, "cpu"), {pin.value: 20})

    def test_times_are_those_of_the_chosen_clock(self):
        clocks = {
            "monotonic": time.CLOCK_MONOTONIC,
            "CLOCK_MONOTONIC_RAW": time.CLOCK_MONOTONIC_RAW,
            "realtime": time.CLOCK_REALTIME,
            "boottime": time.CLOCK_BOOTTIME,
        }
        for name, clock in clocks.items():
            with self.subTest(clock=name):
                steps = [f"clock={clock}", "touch=20", f"clock={clock}"]
                result = record(*EACH_FAULT, "-k", name, chores(), *steps)
                before, after = (fact.value for fact in facts(result.stdout, "clock"))
                times = [sample["time"] for sample in within("touch_pages", samples(result.path))]
                self.assertEqual([before < each < after for each in times], [True] * 20)

    def test_call_graph_flags(self):
        whole = ["touch_pages", "step_touch", "take_steps", "main"]
        cases = [
            ([], whole),
            (["-g"], whole),
            (["--call-graph", "dwarf"], whole),
            (["--call-graph", "dwarf,8192"], whole),
            (["--call-graph", "none"], ["touch_pages"]),
            (["--call-graph", "none", "-g"], whole),
        ]
        for flags, expected in cases:
            with self.subTest(flags=flags):
                path = record(*EACH_FAULT, *flags, chores(), "touch=5").path
                stacks = [names(sample)[:4] for sample in within("touch_pages", samples(path))]
                self.assertEqual(stacks, [expected] * 5)


class Output(recording.TestCase):
    def test_goes_to_perf_data_by_default(self):
        support.sonde("record", *EACH_FAULT, chores(), "touch=9", cwd=self.scratch)
        self.assertEqual(os.listdir(self.scratch), ["perf.data"])
        self.assertEqual(len(within("touch_pages", samples(self.scratch / "perf.data"))), 9)

    def test_goes_to_a_pipe_which_the_command_is_kept_off(self):
        args = ["record", "-o", "-", *EACH_FAULT, chores(), "touch=9"]
        result = support.sonde(*args, text=False, cwd=self.scratch)
        self.assertEqual(os.listdir(self.scratch), [])
        self.assertEqual(len(facts(result.stderr.decode(), "touch")), 1)
        text = support.sonde("script", "-G", "-i", "-", input=result.stdout, text=False).stdout
        self.assertEqual(text.count(b"touch_pages"), 9)

    def test_compression_changes_only_the_size(self):
        sizes = {}
        for flag in ["--no-compress", "-g", "-z", "-z1", "--compression-level=12"]:
            path = record(*EACH_FAULT, flag, chores(), "touch=250").path
            self.assertEqual(len(within("touch_pages", samples(path))), 250, flag)
            sizes[flag] = path.stat().st_size
        plain = sizes.pop("--no-compress")
        self.assertLess(max(sizes.values()), plain / 2, sizes)

    def test_ends_with_trust_lines_unless_quiet(self):
        said = record(chores(), "burn=20").stderr
        headings = re.findall(r"^(\w+) +\d", said, re.MULTILINE)
        self.assertEqual(headings, ["samples", "lost", "cut", "unnamed"])
        self.assertEqual(record("-q", chores(), "burn=20").stderr, "")
        self.assertIn("not found", record("-q", "no-such-command", status=127).stderr)


class Rings(recording.TestCase):
    def test_size_is_as_asked(self):
        cases = [("16", 16 * PAGE), ("5", 8 * PAGE), ("128K", 128 << 10)]
        for size, expected in cases:
            with self.subTest(size=size):
                job = self.start_recording("-m", size, chores(), "pause")
                maps = Path(f"/proc/{job.pid}/maps").read_text()
                job.finish()
                rings = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]", maps, re.MULTILINE)
                sizes = {int(end, 16) - int(start, 16) - PAGE for start, end in rings}
                self.assertEqual(sizes, {expected})

    def test_burst_is_kept_whole_with_no_help_from_the_reader(self):
        cases = {
            "this user": {},
            "ordinary user": {"as_user": True},
            "ulimit -l 0": {"as_user": True, **recording.limit(resource.RLIMIT_MEMLOCK, 0)},
        }
        steps = ["pause", "touch=256", "pause"]
        for name, options in cases.items():
            with self.subTest(name):
                recording.require_paranoid(2, as_user=bool(options))
                job = self.start_recording(*EACH_FAULT, chores(), *steps, **options)
                self.take_unread_steps(job)
                job.finish()
                found = within("touch_pages", samples(job.path))
                self.assertEqual([names(sample)[-1] for sample in found], ["_start"] * 256)
                self.assertEqual(report(job.path)["trust"]["lost"], 0)

    def test_burst_is_kept_whole_with_a_longer_period(self):
        recording.require_paranoid(2, as_user=True)
        args = ["-e", "page-faults", "-c", 2, chores(), "pin", "pause", "touch=256", "pause"]
        options = recording.limit(resource.RLIMIT_MEMLOCK, 0)
        job = self.start_recording(*args, as_user=True, **options)
        self.take_unread_steps(job)
        job.finish()
        self.assertEqual(len(within("touch_pages", samples(job.path))), 128)

    def take_unread_steps(self, job, to_the_end=False):
        """Keeps the recorder stopped from the program's first pause to its second, or its end."""
        pid = job.expect("pause").pid
        job.freeze()
        job.resume()
        if to_the_end:
            recording.wait_until(lambda: recording.state(pid) == "Z", "the program has ended")
        else:
            job.expect("pause")
        job.send_signal(signal.SIGCONT)

    def test_samples_and_lost_add_up(self):
        recording.require_pmu("breakpoint")
        event = ["-e", f"mem:{address_of('write_watched')}:x"]
        tiny = ["-m", 1, *NO_STACKS]
        cases = {
            "tiny ring": (tiny, ["write=3000"]),
            "in the middle": (["-m", "256K"], ["pause", "write=2000", "pause", "write=1000"]),
            "at the very end": (["-m", "256K"], ["pause", "write=3000"]),
            "at the end, with forks": (tiny, ["pause", "write=1500", "fork", "exec", "write=1500"]),
        }
        for name, (flags, steps) in cases.items():
            with self.subTest(name):
                if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 0):
                    self.skipTest("before Linux 6.0, loss at the end is not counted")
                job = self.start_recording(*event, *flags, chores(), *steps)
                if "pause" in steps:
                    self.take_unread_steps(job, to_the_end=steps.count("pause") == 1)
                said = job.finish().stderr
                kept = len(samples(job.path))
                self.assertEqual(report(job.path)["trust"]["lost"], 3000 - kept)
                if "pause" in steps:
                    self.assertRegex(said, rf"lost +{3000 - kept:,} .*ring full.*-m")
