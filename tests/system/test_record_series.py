"""Recording all day: a series of files, and a recorder that frees what it no longer needs."""

import errno
import os
import re
import resource
import shutil
import signal
import time
import unittest
from pathlib import Path

import perfdata
import recording
import simulated
import support
from recording import EACH_FAULT, address_of, chores, hits, limit, wait_until
from support import names, record, samples

UNIT = support.TESTS.parent / "examples/sonde-all-day.service"


def finished(path):
    return sorted(path.parent.glob(f"{path.name}.{'[0-9]' * 16}"))


def count_in(function, path):
    return sum(hits(function, path).values())


class SeriesTest(recording.TestCase):
    def switch(self, job):
        count = len(finished(job.path))
        job.send_signal(signal.SIGUSR2)
        wait_until(lambda: len(finished(job.path)) > count and job.path.exists(), "it has switched")

    def switch_at_pauses(self, count, *args):
        job = self.start_recording("--switch-output", *args)
        for _ in range(count):
            job.expect("pause")
            self.switch(job)
            job.resume()
        job.finish()
        self.assertFalse(job.path.exists())
        return finished(job.path)


class Contents(SeriesTest):
    def test_each_file_stands_alone(self):
        program = Path(shutil.copy(chores(), self.scratch / "doomed"))
        steps = "touch=10 fork thread pause touch=20 pause touch=30".split()
        for flags in [], ["--no-compress"], ["--overwrite"]:
            with self.subTest(flags=flags):
                files = self.switch_at_pauses(2, *EACH_FAULT, *flags, program, *steps)
                self.assertEqual([count_in("touch_pages", path) for path in files], [10, 20, 30])
        for perf in support.perfs().values():
            done = support.run(perf, "script", "-i", files[2], **perfdata.own_home())
            self.assertEqual(done.stderr, "")
            found = re.findall(r"doomed .*\n.* touch_pages\+.*\n.* step_touch\+", done.stdout)
            self.assertEqual(len(found), 30)
        program.unlink()
        last = recording.within("touch_pages", samples(files[2]))
        self.assertEqual({(s["comm"], names(s)[1]) for s in last}, {("doomed", "step_touch")})
        self.assertEqual(len(last), 30)

    def test_no_sample_is_lost_or_doubled(self):
        recording.require_pmu("breakpoint")
        event = ["-e", f"mem:{address_of('write_watched')}:x", "--call-graph", "fp", "-m", "8M"]
        for when in "5ms", "8K":
            with self.subTest(when):
                steps = ["write=3000", "burn=30", "fork", "exec"] * 3
                files = finished(record(*event, f"--switch-output={when}", chores(), *steps).path)
                found = [sample for path in files for sample in samples(path)]
                self.assertGreater(len(files), 1)
                self.assertEqual([names(s)[0] for s in found], ["write_watched"] * 9000)
                times = [sample["time"] for sample in found]
                self.assertEqual(times, sorted(set(times)))

    def test_each_file_counts_its_own_cuts(self):
        steps = "touch=40 pause touch=10".split()
        files = self.switch_at_pauses(1, *EACH_FAULT, "--call-graph", "dwarf,8", chores(), *steps)
        for path in files:
            cut = [sample for sample in samples(path) if support.CUT in names(sample)]
            self.assertGreaterEqual(len(cut), 10)
            causes = support.report(path)["trust"]["cut_by_cause"]
            self.assertEqual(sum(causes.values()), len(cut))
            self.assertNotIn("unrecorded", causes)

    def test_data_keeps_its_names(self):
        recording.require_pmu("breakpoint")
        event = ["-e", f"mem:{address_of('watched')}:w", "-d"]
        files = self.switch_at_pauses(1, *event, chores(), "pause", "write=5")
        flags = "--stdio --mem-mode -g none --sort symbol_daddr".split()
        shown = support.sonde("report", *flags, "-i", files[1]).stdout
        self.assertRegex(shown, r"100.00% +\[.\] watched\+")

    def test_jit_code_is_named_in_later_files(self):
        steps = "map run 0 inherited fork map run 1 own nap again 0 again 1".split()
        command = [*EACH_FAULT, "--switch-output=50ms", support.build("jit.c"), *steps]
        result = record(*command, cwd=self.scratch)
        for pid in re.findall(r"(?m)^pid (\d+)", result.stdout):
            Path(f"/tmp/perf-{pid}.map").unlink()
        by_file = [
            [name for one in samples(path) for name in names(one)[:1] if name in steps]
            for path in finished(result.path)
        ]
        self.assertEqual(sum(by_file, []), ["inherited", "own"] * 2)
        self.assertNotIn(["inherited", "own"] * 2, by_file)

    def test_samples_by_ptrace_switch_too(self):
        launcher = [support.build("deny_perf_events.c"), errno.EACCES, support.SONDE]
        path, steps = self.scratch / "perf.data", ["burn=60", "pause", "burn=60"]
        job = self.start(*launcher, "record", "-o", path, "--switch-output", chores(), *steps)
        job.path = path
        job.expect("pause")
        self.switch(job)
        self.assertIn("ptrace", job.finish().stderr)
        self.assertEqual([count_in("step_burn", file) > 0 for file in finished(path)], [True] * 2)

    def test_a_long_wait_is_shared_out_among_the_files(self):
        began = time.monotonic_ns()
        result = record("--off-cpu", "--switch-output=200ms", "sleep", 0.7)
        elapsed = time.monotonic_ns() - began
        blocked = [
            sum(one["period"] for one in samples(path) if one["event"] == "offcpu-time")
            for path in finished(result.path)
        ]
        self.assertGreater(len(list(filter(None, blocked))), 1)
        self.assertTrue(0.65e9 < sum(blocked) < elapsed, blocked)

    def test_each_file_of_a_simulated_trace_decodes(self):
        if not simulated.PROGRAM.exists():
            self.skipTest("the simulated PMU is not built")
        flags = "-m", ",64K", "--switch-output=40ms"  # a small area is handed over often
        result = simulated.record("neoverse", "-e", "arm_spe//", *flags, work=[200])
        by_file = [
            [one for one in samples(path, "--itrace=i1i") if one["event"].startswith("instr")]
            for path in finished(result.path)
        ]
        self.assertEqual(sum(map(len, by_file)), simulated.total(result, "traced"))
        self.assertGreater(sum(any("inner" in names(s) for s in file) for file in by_file), 1)


class Files(SeriesTest):
    def test_an_idle_target_switches_and_only_own_files_go(self):
        path = self.scratch / "perf.data"
        other = self.scratch / "perf.data.2001010100000000"
        other.write_text("an earlier run's")
        flags = ["--switch-output=30ms", "--switch-max-files=2"]
        said = record(*flags, "sleep", 0.3, output=path).stderr
        written = list(map(Path, re.findall(r"finished (\S+)", said)))
        self.assertGreater(len(written), 3)
        self.assertEqual(written, sorted(set(written)))
        self.assertEqual(sorted(self.scratch.iterdir()), [other, *written[-2:]])

    def test_the_file_of_a_killed_run_opens_and_joins_the_series(self):
        steps = "pause touch=25 pause".split()
        job = self.start_recording("--switch-output", *EACH_FAULT, chores(), *steps)
        job.expect("pause")
        self.switch(job)
        job.resume()
        wait_until(lambda: count_in("touch_pages", job.path) == 25, "it has flushed")
        os.killpg(job.pid, signal.SIGKILL)
        job.finish(None)
        self.assertIn("unfinished", record("--switch-output", "true", output=job.path).stderr)
        self.assertEqual([count_in("touch_pages", path) for path in finished(job.path)], [0, 25, 0])

    def test_a_removed_file_does_not_end_the_run(self):
        job = self.start_recording("--switch-output", *EACH_FAULT, chores(), "pause", "touch=5")
        job.expect("pause")
        job.path.unlink()
        job.send_signal(signal.SIGUSR2)
        wait_until(job.path.exists, "it has switched")
        self.assertIn("removed", job.finish().stderr)
        self.assertEqual([count_in("touch_pages", path) for path in finished(job.path)], [5])

    def test_a_failed_write_ends_cleanly(self):
        flags = ["--switch-output", "--no-compress", *EACH_FAULT]
        options = limit(resource.RLIMIT_FSIZE, 200_000)
        job = self.start_recording(*flags, chores(), "touch=5", "pause", "touch=5000", **options)
        job.expect("pause")
        self.switch(job)
        self.assertIn("cannot write", job.finish(1).stderr)
        (first,) = finished(job.path)
        self.assertEqual(sorted(job.path.parent.iterdir()), [job.path, first])
        self.assertEqual(count_in("touch_pages", first), 5)
        self.assertGreater(count_in("touch_pages", job.path), 0)

    def test_what_cannot_be_a_series_is_refused(self):
        for flags in ["-o", "-"], ["-o", "/dev/null"], ["--kcore"], ["-o", "x" * 250]:
            with self.subTest(flags=flags):
                command = ["record", "--switch-output", *flags, "true"]
                said = support.sonde(*command, status=2, cwd=self.scratch).stderr
                self.assertRegex(said, "--switch-output|timestamp")
                self.assertEqual(os.listdir(self.scratch), [])


class LongRuns(recording.TestCase):
    def test_names_stay_right_after_dead_programs_are_forgotten(self):
        """The recorder frees them once there are 512, and others then get their numbers."""
        flags = [*EACH_FAULT, "--call-graph", "dwarf,2048", "-m", "16M"]
        program = support.build("new_binaries.c")
        path = record(*flags, program, self.scratch, 800, 0, 800).path
        shown = support.sonde("script", "-F", "comm,ip,sym", "-i", path).stdout
        found = re.findall(r"(?m)^ *(\d+) *\n.* work_(\d+)\n.* main\n", shown)
        self.assertEqual(
            {(int(comm), int(name)) for comm, name in found}, {(n, n) for n in range(1, 801)}
        )


class Unit(unittest.TestCase):
    def test_systemd_accepts_it(self):
        copy = support.new_folder() / UNIT.name
        copy.write_text(UNIT.read_text().replace("=sonde ", f"={support.SONDE} "))
        done = support.run(support.require("systemd-analyze"), "verify", copy)
        self.assertNotIn(UNIT.name, done.stderr)
