"""`sonde record`: which tasks it follows, and that it leaves them as they were."""

import collections
import os
import resource
import shlex
import signal
import time

import recording
import support
from recording import EACH_FAULT, chores, facts, hits, within
from support import names, record, samples

# Each task touches its own number of pages.
FAMILY = [
    "touch=1",
    "thread",
    "touch=2",
    "fork",
    "touch=4",
    "exec",
    "touch=8",
    "thread",
    "touch=16",
]


def touches(output, counts):
    """How many pages each thread touched, given the count of each step."""
    expected = collections.Counter()
    for fact, count in zip(facts(output, "touch"), counts):
        expected[fact.tid] += count
    return expected


class Command(recording.TestCase):
    def test_follows_threads_forks_and_execs(self):
        cases = [([], [1, 2, 4, 8, 16]), (["--no-inherit"], [1]), (["-i"], [1])]
        for flags, counts in cases:
            with self.subTest(flags=flags):
                result = record(*EACH_FAULT, *flags, chores(), *FAMILY)
                self.assertEqual(hits("touch_pages", result.path), touches(result.stdout, counts))

    def test_samples_of_each_task_match_its_cpu_time(self):
        steps = ["burn=100", "thread", "burn=200", "fork", "exec", "burn=150"]
        result = record(chores(), *steps)
        first, thread, child = facts(result.stdout, "burn")
        for fact in first, thread, child:
            self.assert_matches_cpu_time(result.path, fact)

    def test_duration_ends_the_command(self):
        start = time.monotonic()
        result = record(*EACH_FAULT, "--duration", "500ms", chores(), "touch=7", "burn=600000")
        self.assertGreaterEqual(time.monotonic() - start, 0.5)
        (touch,) = facts(result.stdout, "touch")
        self.assertEqual(hits("touch_pages", result.path), {touch.tid: 7})
        self.assertRaises(ProcessLookupError, os.kill, touch.pid, 0)

    def test_duration_does_not_outlast_the_command(self):
        self.assertIn("wrote", record("--duration", "1h", "sh", "-c", "exit 3", status=3).stderr)

    def test_keeps_its_limits_signals_and_descriptors(self):
        def unusual():
            for which, soft in (resource.RLIMIT_NOFILE, 200), (resource.RLIMIT_MEMLOCK, 0):
                resource.setrlimit(which, (soft, resource.getrlimit(which)[1]))
            for number in signal.SIGINT, signal.SIGHUP, signal.SIGCHLD:
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGWINCH])
            os.umask(0o27)
            os.nice(1)

        extra = os.open(os.devnull, os.O_RDONLY)
        self.addCleanup(os.close, extra)
        settings = {
            "usual": {},
            "unusual": {"preexec_fn": unusual, "pass_fds": [extra]},
            "no input": {"preexec_fn": lambda: os.close(0)},
        }
        probes = [
            ["cat", "/proc/self/limits"],
            ["grep", "-E", "^(Sig(Blk|Ign)|Umask|Cpus_allowed)", "/proc/self/status"],
            ["ls", "/proc/self/fd"],
            ["nice"],
        ]
        for name, options in settings.items():
            for probe in probes:
                with self.subTest(name, probe=probe):
                    alone = support.run(*probe, **options).stdout
                    self.assertEqual(record(*probe, **options).stdout, alone)


class ForkingParent(recording.TestCase):
    """On one CPU, the kernel would hand the parent's running period to each child that dies."""

    STEPS = ["pin", "churn=300"]

    def test_as_the_command_or_its_grandchild(self):
        script = shlex.join([str(chores()), "fork", *self.STEPS]) + "; true"
        for command in [[chores(), *self.STEPS], ["sh", "-c", script]]:
            with self.subTest(command=command):
                result = record("-e", "cpu-clock", *command)
                self.assert_matches_cpu_time(result.path, *facts(result.stdout, "churn"))

    def test_when_attached(self):
        target = self.start(chores(), "pause", *self.STEPS)
        target.expect("pause")
        job = self.start_recording("-e", "cpu-clock", "-p", target.pid)
        (churn,) = facts(target.finish().stdout, "churn")
        job.finish()
        self.assert_matches_cpu_time(job.path, churn)


class Attaching(recording.TestCase):
    def start_paused(self, *steps):
        """The job, and the thread that has paused."""
        target = self.start(chores(), *steps)
        return target, target.expect("pause").tid

    def test_follows_what_the_flags_name(self):
        cases = [
            ("-p {pid}", [1, 2, 4, 8, 16]),
            ("-p {pid},{pid}", [1, 2, 4, 8, 16]),
            ("-p {pid} -t {tid}", [1]),  # as in perf, any -t means --no-inherit
            ("-p {tid}", [1, 2, 4, 8, 16]),
            ("-p {pid} --no-inherit", [1]),
            ("-t {tid}", [1]),
            ("-t {tid},{pid},{tid}", [1]),
            ("-t {pid}", []),
        ]
        for flags, counts in cases:
            with self.subTest(flags=flags):
                target, tid = self.start_paused("touch=32", "thread", "pause", *FAMILY)
                words = flags.format(pid=target.pid, tid=tid).split()
                job = self.start_recording(*EACH_FAULT, *words)
                expected = touches(target.finish().stdout, counts)
                job.finish()
                self.assertEqual(hits("touch_pages", job.path), expected)

    def test_names_whole_stacks_of_several_processes(self):
        targets = [self.start_paused("pause", "touch=5")[0] for _ in range(2)]
        job = self.start_recording(*EACH_FAULT, "-p", ",".join(str(each.pid) for each in targets))
        for target in targets:
            target.finish()
        job.finish()
        found = within("touch_pages", samples(job.path))
        self.assertEqual(
            [(sample["tid"], sample["comm"], names(sample)[-1]) for sample in found],
            [(target.pid, "chores", "_start") for target in targets for _ in range(5)],
        )

    def test_target_outlives_the_recording(self):
        target, _ = self.start_paused("pause", "burn=600000")
        target.resume()
        endings = {
            "duration": (["--duration", "0.3"], None),
            "command": (["sleep", "0.3"], None),
            "SIGINT": ([], signal.SIGINT),
            "SIGTERM": ([], signal.SIGTERM),
        }
        for name, (flags, number) in endings.items():
            with self.subTest(name):
                job = self.start_recording("-p", target.pid, *flags)
                if number:
                    time.sleep(0.3)
                    job.send_signal(number)
                job.finish()
                self.assertEqual(list(hits("burn", job.path)), [target.pid])
                self.assertIsNone(support.report(job.path)["trust"]["partial"])
                self.assertIsNone(target.poll())

    def hard_descriptor_limit(self, threads):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if hard < 2 * threads * os.cpu_count() + 1024:
            self.skipTest(f"the hard limit on descriptors is too low for {threads} threads")
        return hard

    def assert_each_thread_sampled_once(self, target, job):
        tids = [fact.tid for fact in facts(target.finish().stdout, "touch")]
        job.finish()
        found = hits("touch_pages", job.path)
        self.assertEqual(support.report(job.path)["trust"]["lost"], 0)
        self.assertEqual({tid: found[tid] for tid in tids if found[tid] != 1}, {})
        return len(tids)

    # Rings that hold all of it, however late the reader is.
    SMALL_SAMPLES = (*EACH_FAULT, "--call-graph", "none", "-m", "512K")

    def test_600_threads_under_a_soft_limit_of_1024_descriptors(self):
        options = recording.limit(resource.RLIMIT_NOFILE, 1024, self.hard_descriptor_limit(600))
        target, _ = self.start_paused("crowd=600")
        job = self.start_recording(*self.SMALL_SAMPLES, "-p", target.pid, **options)
        self.assertEqual(self.assert_each_thread_sampled_once(target, job), 600)

    def test_process_that_keeps_starting_threads(self):
        self.hard_descriptor_limit(1000)
        for _ in range(10):  # sonde races with the starters
            target, _ = self.start_paused("grow=300")
            job = self.start_recording(*self.SMALL_SAMPLES, "-p", target.pid)
            self.assertGreater(self.assert_each_thread_sampled_once(target, job), 0)
