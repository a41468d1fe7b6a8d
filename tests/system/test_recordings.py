"""Each form in which perf writes a recording, freshly made."""

import functools
import os
import re
import select
import signal
import unittest

import recording
import support
from perfdata import assert_same, own_home, sample_lines
from support import SONDE, run, sonde

CLOCK = ("-e", "cpu-clock:u")
QUICK = ("-N", "--no-bpf-event")
BUSY = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"
TWO_BUSY = ("sh", "-c", f"({BUSY}) & {BUSY}; wait")


def perf():
    return support.perfs()[max(support.perfs())]


@functools.cache
def perf_record(*args, program=None):
    """Skips the test if this perf or this kernel cannot."""
    path = support.new_folder() / "perf.data"
    result = run(program or perf(), "record", *QUICK, "-o", path, *args, status=None, **own_home())
    if result.returncode:
        raise unittest.SkipTest(f"perf cannot record with {args}: {result.stderr[-200:]}")
    return path


class Forms(recording.TestCase):
    def assert_as_perf(self, path):
        ours = sample_lines(SONDE, path)
        self.assertGreater(len(ours), 10)
        assert_same(ours, sample_lines(perf(), path))
        return ours

    def test_both_kinds_of_compression(self):
        for program in support.perfs().values():
            self.assert_as_perf(perf_record("-z", *CLOCK, *TWO_BUSY, program=program))

    def test_folder_of_threads(self):
        for options in ([], ["-z"]):
            path = perf_record("--threads", *options, "--call-graph=dwarf", *CLOCK, *TWO_BUSY)
            ours = sample_lines(SONDE, path)
            self.assertGreater(len(ours), 10)
            assert_same(sorted(ours), sorted(sample_lines(perf(), path)))
            times = [float(line[1][:-1]) for line in ours]
            assert_same(times, sorted(times))
            self.assertIn("folder", sonde("script", "-i", path / "data", status=1).stderr)

    def test_leader_sampling(self):
        lines = self.assert_as_perf(perf_record("-e", "{cpu-clock,task-clock}:Su", *TWO_BUSY))
        self.assertEqual(len({line[3] for line in lines}), 2)

    def test_deferred_chains(self):
        recording.require_paranoid(1)
        if max(support.perfs()) < (6, 19):
            self.skipTest("perf defers chains from 6.19 on")
        reader = ("dd", "if=/dev/zero", "of=/dev/null", "bs=8M", "count=50")
        path = perf_record("-e", "cpu-clock", "--call-graph", "fp,defer", *reader)
        options = ("script", "-i", path, "--no-inline", "-F", "tid,time,ip")
        theirs = run(perf(), *options, **own_home()).stdout.split("\n\n")
        ours = set(sonde(*options).stdout.split("\n\n"))
        # Where frames come before their sample, or never, perf shows the cookie as an address.
        whole = [text for text in theirs if re.search(r"\s7[0-9a-f]{11}\b", text)]
        self.assertGreater(len(whole), 10)
        assert_same([text for text in whole if text in ours], whole)
        stacks = [sample["stack"] for sample in support.samples(path) if sample["stack"]]
        joined = [s for s in stacks if s[0]["dso"] == support.KERNEL and "libc" in s[-1]["dso"]]
        self.assertGreater(len(joined), 10)

    def test_injected_build_ids(self):
        path = self.scratch / "injected"
        run(perf(), "inject", "-b", "-i", perf_record(*CLOCK, *TWO_BUSY), "-o", path, **own_home())
        self.assert_as_perf(path)

    def test_file_through_a_pipe(self):
        path = perf_record(*CLOCK, *TWO_BUSY)
        options = {"input": path.read_bytes(), "text": False}
        piped = sonde("script", "-i", "-", env={"TMPDIR": str(self.scratch)}, **options).stdout
        self.assertEqual(piped, sonde("script", "-i", path, text=False).stdout)
        self.assertEqual(list(self.scratch.iterdir()), [])
        refused = sonde("script", "-i", "-", env={"TMPDIR": "/nonexistent"}, status=1, **options)
        self.assertIn(b"TMPDIR", refused.stderr)

    def test_live_pipes_print_as_data_comes(self):
        endless = ("sh", "-c", "while :; do :; done")
        for recorder in ([perf(), "record", *QUICK, "-m", "4"], [SONDE, "record"]):
            source = self.start(*recorder, "-o", "-", *CLOCK, *endless, **own_home())
            sink = self.start(SONDE, "script", "-i", "-", stdin=source.stdout)
            self.assertTrue(select.select([sink.stdout], [], [], support.TIMEOUT)[0])
            self.assertIn(b"cpu-clock", sink.stdout.readline())
            os.killpg(source.pid, signal.SIGKILL)

    def test_killed_recorder(self):
        path = self.scratch / "perf.data"
        endless = ("sh", "-c", "while :; do :; done")
        options = ("-m", "4", "-o", path, *CLOCK)
        job = self.start(perf(), "record", *QUICK, *options, *endless, **own_home())
        recording.wait_until(lambda: path.exists() and path.stat().st_size > 30000, "it has grown")
        os.killpg(job.pid, signal.SIGKILL)
        job.wait()
        result = sonde("script", "-i", path)
        self.assertGreater(result.stdout.count("cpu-clock"), 100)
        self.assertIn("did not finish", result.stderr)

    def test_counts_are_called_so(self):
        path = self.scratch / "counts"
        run(perf(), "stat", "record", "-e", "task-clock:u", "-o", path, "true", **own_home())
        self.assertIn("perf stat record", sonde("script", "-i", path, status=1).stderr)
