"""What could leave a gap in a recording: each is closed, or is told of."""

import json
import os
import shutil
import signal
import subprocess
import unittest

import recording
import support
from recording import chores, within
from support import names, record, report, samples


class Gaps(recording.TestCase):
    def test_stacks_get_past_an_untouched_buffer(self):
        program = support.build("unused_buffer.c", "-O2", "-fno-stack-clash-protection")
        stacks = [names(s) for s in within("spin", samples(record(program).path))]
        self.assertGreater(len(stacks), 100)
        self.assertEqual({stack[-1] for stack in stacks[-100:]}, {"_start"})

    def test_programs_that_are_deleted_right_after_a_short_run_keep_their_stacks(self):
        script = 'for i in $(seq 30); do cp "$0" "$1/p$i"; "$1/p$i" burn=15; rm "$1/p$i"; done'
        found = samples(record("sh", "-ec", script, chores(), self.scratch).path)
        named = {sample["comm"] for sample in within("burn", found)}
        self.assertGreaterEqual(len(named), 24)

    def test_recording_goes_on_after_one_drain_has_filled_the_backlog(self):
        recording.require_root("lock rings of 128 MiB")
        flags = ["-e", f"mem:{recording.address_of('watched')}:w:u", "--call-graph", "none"]
        faults = [*recording.EACH_FAULT, "-d", "--user-regs", "--call-graph", "none", "-m", "128M"]
        steps = ["pin", "pause", *["touch=20000"] * 15, "pause", "write=5", "pause"]
        job = self.start_recording(*flags, *faults, "--max-latency", 20, chores(), *steps)
        job.expect("pause")
        job.freeze()
        job.resume()
        job.expect("pause")
        job.send_signal(signal.SIGCONT)

        def counts():
            return [event["samples"] for event in report(job.path)["events"]]

        recording.wait_until(lambda: counts()[1] >= 299000, "the faults are in the file")
        job.resume()
        recording.wait_until(lambda: counts()[0] == 5, "the later writes are in the file")
        job.finish()
        self.assertEqual(report(job.path)["trust"]["lost"], 0)

    def test_setuid_program_is_told_of(self):
        recording.require_root("make a setuid program")
        recording.require_paranoid(2, as_user=True)
        folder = support.new_folder()
        if os.statvfs(folder).f_flag & os.ST_NOSUID:
            raise unittest.SkipTest("the temporary folder is mounted nosuid")
        program = shutil.copy(chores(), folder / "privileged")
        os.chmod(program, 0o4755)
        job = self.start_recording(program, "burn=50", as_user=True)
        self.assertRegex(job.finish().stderr, r"none are of privileged, .*\s+setuid")
        trust = json.loads(support.sonde("report", "-f", "--json", "-i", job.path).stdout)
        self.assertEqual(trust["trust"]["unfollowed_execs"], 1)

    def test_ordinary_programs_are_not_taken_for_setuid_ones(self):
        result = record("sh", "-c", "for i in 1 2 3; do /bin/true; done")
        self.assertEqual(report(result.path)["trust"]["unfollowed_execs"], 0)
        self.assertNotIn("run on", result.stderr)

    def test_processes_that_outlive_the_command_are_told_of(self):
        self.assertIn("run on", record("sh", "-c", "sleep 1 &").stderr)

    def test_signals_end_a_recorder_whose_output_is_blocked(self):
        flags = ["-o", "-", "--no-compress", "-F", 4000]
        job = self.start(support.SONDE, "record", *flags, chores(), "burn=1000", "pause")
        while b"pause" not in job.stderr.readline():  # with -o -, its output goes there
            pass

        def has_ended():
            job.send_signal(signal.SIGTERM)
            try:
                return job.wait(0.3) is not None
            except subprocess.TimeoutExpired:
                return False

        recording.wait_until(has_ended, "it has ended")
        self.assertEqual(job.returncode, 1)
        self.assertIn(b"output is blocked", job.stderr.read())
