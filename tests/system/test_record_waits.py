"""`record --off-cpu`, against a program that measures its own time in each place."""

import resource
import signal
import time

import recording
import support
from waiting import (
    BLOCKED,
    MS,
    PREEMPTED,
    RUNNING,
    program,
    time_of,
    time_without_stack,
    told,
)

# What the program cannot measure: its loader, and its exit.
OUTSIDE_MAIN = 30 * MS


class Waits(recording.TestCase):
    def record(self, *steps, flags=(), build=(), **options):
        result = support.record("--off-cpu", *flags, program(*build), *steps, **options)
        return support.samples(result.path), told(result.stdout), result

    def assert_life_is_whole(self, samples, facts):
        self.assertGreaterEqual(time_of(samples, tid=facts["tid"]), facts["life"] - MS)
        self.assert_life_is_not_exceeded(samples, facts)

    def assert_life_is_not_exceeded(self, samples, facts):
        total = time_of(samples, tid=facts["tid"])
        outside = [sample for sample in samples if "main" not in support.names(sample)]
        held_up = sum(time_of(outside, None, state, facts["tid"]) for state in (BLOCKED, PREEMPTED))
        self.assertLess(total, facts["life"] + OUTSIDE_MAIN + held_up)

    def assert_placed(self, samples, facts, place, slack=0.02):
        """The place has no more than its time, and what it lacks has no stack at all."""
        found, error = time_of(samples, place, tid=facts["tid"]), slack * facts["life"]
        self.assertLess(found, facts[place] + error)
        unplaced = time_without_stack(samples, tid=facts["tid"])
        self.assertGreater(found + unplaced, facts[place] - error)

    def test_work_and_sleep_have_their_shares(self):
        recording.require_paranoid(1)
        samples, facts, _ = self.record("turns", 6)
        self.assert_life_is_whole(samples, facts)
        for place in "work", "nap":
            self.assertAlmostEqual(time_of(samples, place), facts[place], delta=facts["life"] / 50)
        self.assertGreater(time_of(samples, "nap", BLOCKED), 0.99 * 6 * 60 * MS)
        self.assertLess(time_of(samples, "work", BLOCKED), 10 * MS)

    def test_ordinary_user_gets_stacks_of_sleeps(self):
        # Without optimisation, each frame counts from a frame pointer that cannot be read.
        for build in (), ("-O0",), ("-fno-omit-frame-pointer",):
            with self.subTest(build):
                samples, facts, result = self.record("turns", 3, build=build, as_user=True)
                self.assert_life_is_whole(samples, facts)
                self.assert_placed(samples, facts, "nap")
                naps = [s for s in recording.within("nap", samples) if s["event"] == BLOCKED]
                self.assertGreater(time_of(naps), 59 * MS)
                for sample in naps:
                    self.assertIn("main", support.names(sample))
                    self.assertEqual(support.names(sample)[-1], "_start")
        if recording.sysctl("perf_event_paranoid") == 2:
            self.assertIn("preempted time and the shortest waits have no stacks", result.stderr)

    def test_estimates_do_not_go_to_a_library_that_took_anothers_place(self):
        source, flags = "swapped_plugin.c", ("-shared", "-fPIC")
        plugins = [support.build(source, *flags, f"-DPLUGIN={f}") for f in ("called", "unused")]
        path = support.record("--off-cpu", support.build(source), *plugins, as_user=True).path
        samples = support.samples(path)
        self.assertEqual(time_of(samples, "unused"), 0)
        self.assertGreater(time_of(samples, "called") + time_without_stack(samples), 130 * MS)

    def test_preempted_time_is_told_from_running(self):
        recording.require_paranoid(1)
        samples, facts, _ = self.record("crowd", 200)
        self.assert_life_is_whole(samples, facts)
        self.assertGreater(
            time_of(samples, "work", PREEMPTED), 0.9 * (facts["work"] - facts["cpu"])
        )
        self.assertLess(time_of(samples, "work", RUNNING), 1.3 * facts["cpu"] + 2 * MS)

    def test_many_switches_keep_totals_and_callers(self):
        samples, facts, result = self.record("ping-pong", 600)
        self.assert_life_is_whole(samples, facts)
        for place in "left", "right":
            self.assert_placed(samples, facts, place, slack=0.3)
        self.assertGreater(time_of(samples, "nap", BLOCKED), 95 * MS)
        self.assertLess(time_of(samples, "nap", BLOCKED), facts["nap"] + MS)
        self.assertLess(result.path.stat().st_size, 200_000)

    def test_alternating_waits_keep_apart(self):
        samples, facts, _ = self.record("alternate", 1200)
        self.assert_life_is_whole(samples, facts)
        for place in "quick", "slow":
            self.assert_placed(samples, facts, place, slack=0.15)

    def test_threads_that_are_never_sampled_have_their_time(self):
        samples, facts, _ = self.record("blinks", 100)
        of_threads = time_of(samples) - time_of(samples, tid=facts["tid"])
        self.assertGreater(of_threads, facts["work"])
        self.assertLess(of_threads, facts["life"] + OUTSIDE_MAIN)

    def test_exec_by_a_thread_ends_the_others(self):
        samples, facts, _ = self.record("exec")
        of_main = time_of(samples, "nap", BLOCKED, facts["tid"])
        self.assertAlmostEqual(of_main, facts["nap"], delta=20 * MS)
        of_other = time_of(samples) - time_of(samples, tid=facts["tid"])
        self.assertGreater(of_other, 49 * MS)
        self.assertLess(of_other, time_of(samples, tid=facts["tid"]) - 50 * MS)

    def asleep(self):
        job = self.start(program())
        job.stdout.readline()
        recording.wait_until(lambda: recording.state(job.pid) == "S", "it sleeps")
        return job

    def test_thread_that_never_wakes_is_written_in_pieces(self):
        recording.require_root("be sure of the right to read another process")
        result = support.record("--off-cpu", "-p", self.asleep().pid, "--duration", "450ms")
        samples = support.samples(result.path)
        self.assertEqual(time_of(samples, "await_line", BLOCKED), time_of(samples))
        self.assertAlmostEqual(time_of(samples), 475 * MS, delta=75 * MS)
        self.assertGreater(len(samples), 2)

        # --time cuts through pieces.
        start = (samples[0]["time"] - 20 * MS) / 1e9
        window = support.samples(result.path, "--time", f"{start:.9f},{start + 0.15:.9f}")
        self.assertAlmostEqual(time_of(window), 150 * MS, delta=MS / 100)

    def test_no_waits_while_sampling_is_off(self):
        samples, _, _ = self.record("nap", 500, flags=("-D", "100-200,300-350"))
        self.assertAlmostEqual(time_of(samples, "nap"), 150 * MS, delta=50 * MS)

    def test_killed_recording_has_the_open_wait(self):
        job = self.start_recording("--off-cpu", program(), "nap", 5000)
        recording.wait_until(
            lambda: time_of(support.samples(job.path), "nap", BLOCKED) > 50 * MS,
            "a piece is written",
        )
        job.send_signal(signal.SIGKILL)
        self.assertGreater(time_of(support.samples(job.path), "nap", BLOCKED), 50 * MS)

    def test_each_file_of_a_series_has_its_part_of_a_wait(self):
        output = self.scratch / "perf.data"
        flags = "--off-cpu", "--switch-output=1s"
        facts = told(support.record(*flags, program(), "nap", 1300, output=output).stdout)
        files = sorted(self.scratch.glob("perf.data.*"))
        parts = [time_of(support.samples(file), "nap") for file in files]
        self.assertAlmostEqual(parts[0], 1000 * MS, delta=200 * MS)
        self.assertAlmostEqual(sum(parts), facts["nap"], delta=20 * MS)

    def test_dropped_switches_put_no_time_in_a_wrong_place(self):
        small_rings = recording.limit(resource.RLIMIT_MEMLOCK, 0)
        job = self.start_recording(
            "--off-cpu", program(), "ping-pong", 600, as_user=True, **small_rings
        )
        job.freeze()
        time.sleep(0.5)
        job.send_signal(signal.SIGCONT)
        facts = told(job.finish().stdout)
        samples = support.samples(job.path)
        self.assert_life_is_not_exceeded(samples, facts)
        self.assertLess(time_of(samples, "nap"), facts["nap"] + 2 * MS)

    def test_clock_is_added_to_other_events(self):
        samples, facts, _ = self.record("turns", 1, flags=recording.EACH_FAULT)
        faults = [sample for sample in samples if sample["event"].startswith("page-faults")]
        self.assertTrue(faults)
        self.assert_life_is_whole([sample for sample in samples if sample not in faults], facts)

    def test_perf_reads_the_same_time_and_switches_only_on_request(self):
        for flags in (), ("--switch-events",):
            samples, _, result = self.record("nap", 50, flags=flags)
            for version, perf in support.perfs().items():
                with self.subTest(version=version, flags=flags):
                    lines = support.run(
                        *(perf, "script", "-i", result.path, "-F", "period,event"),
                        "--show-switch-events",
                        env={"HOME": str(self.scratch)},
                    ).stdout.splitlines()
                    blocked = sum(int(line.split()[0]) for line in lines if BLOCKED in line)
                    self.assertEqual(blocked, time_of(samples, event=BLOCKED))
                    self.assertGreater(blocked, 49 * MS)
                    self.assertEqual(any("SWITCH" in line for line in lines), bool(flags))

    def test_overwrite_is_refused(self):
        result = support.record("--off-cpu", "--overwrite", "true", status=2)
        self.assertIn("--off-cpu is not supported with --overwrite", result.stderr)
