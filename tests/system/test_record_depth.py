"""Stacks beyond the kernel's copy, on this kernel and on Linux 6.1. depths.c knows the answers."""

import functools
import os
import re
import signal
from pathlib import Path

import guest
import recording
import support
from probe import LARGEST_COPY, PROBE, run_perf
from support import CUT, names, record, report, samples

LEAVES = {"left_leaf": "left", "right_leaf": "right"}
TIMER = ("-e", "cpu-clock:u")
KIB = 1024

# The arguments of depths that say how it goes deep, and the frames that this gives.
SHAPES = {
    "frame": (["written", 128 * KIB], ["written"]),
    "levels": (["levels", 200], [*["level"] * 200, "levels"]),
    "holes": (["untouched", 600 * KIB], ["untouched"]),
    "shallow_hole": (["untouched", 50 * KIB], ["untouched"]),
    "largest": (["written", 2000 * KIB], ["written"]),
}
TASKS = {"main": 1, "forks": 2, "threads": 3}


def depths():
    return support.build("depths.c", "-fno-ipa-icf", "-fno-stack-clash-protection", compiler="gcc")


def command(where, shape, rounds=1, spins=0):
    return [depths(), where, *SHAPES[shape][0], rounds, spins]


@functools.cache
def why_no_bpf():
    if not recording.IS_ROOT:
        return "only root can load BPF"
    if b"copy_deep_stack" not in support.SONDE.read_bytes():
        return "sonde was built without libbpf"
    allowed = support.run(support.build("may_load_bpf.c"), status=None).returncode == 0
    return None if allowed else "this machine does not let root load BPF"


class DepthCase(recording.TestCase):
    maxDiff = None

    def count_whole(self, path, where, shape):
        """Checks that each stack in a leaf is right as far as it goes. Gives (whole, all)."""
        entry = ["in_thread", "libc", "libc"] if where == "threads" else ["main", *["libc"] * 2]
        whole = count = 0
        for sample in samples(path):
            frames = [frame for frame in sample["stack"] if int(frame["ip"], 16) < 1 << 63]
            stack = ["libc" if "libc.so" in frame["dso"] else frame["sym"] for frame in frames]
            if not stack or stack[0] not in LEAVES:
                continue
            truth = [stack[0], *SHAPES[shape][1], LEAVES[stack[0]], "alternate", *entry]
            truth += [] if where == "threads" else ["_start"]
            self.assertEqual(stack, [*truth[: len(stack) - 1], CUT] if CUT in stack else truth)
            whole += CUT not in stack
            count += 1
        return whole, count

    def assert_cut(self, path, cause, count):
        self.assertEqual(report(path)["trust"]["cut_by_cause"], {cause: count})


class Depth(DepthCase):
    def setUp(self):
        super().setUp()
        if why_no_bpf():
            self.skipTest(why_no_bpf())

    def test_exact_chains(self):
        for shape in SHAPES:
            for where, tasks in TASKS.items() if shape != "largest" else [("main", 1)]:
                with self.subTest(shape=shape, where=where):
                    path = record(*PROBE, *command(where, shape)).path
                    self.assertEqual(self.count_whole(path, where, shape), (2 * tasks, 2 * tasks))

    def test_timer_and_a_second_event(self):
        for shape in ["holes", "levels"]:
            with self.subTest(shape=shape):
                events = ["-e", "cpu-clock:u,task-clock/freq=300/u"]
                path = record(*events, *command("forks", shape, 300, 200_000)).path
                whole, count = self.count_whole(path, "forks", shape)
                overload = report(path)["trust"]["cut_by_cause"].get("overload", 0)
                self.assertGreater(whole, 20)
                self.assertLessEqual(count - whole, overload)

    def test_crowd_of_threads_is_whole_while_the_kernels_names_are_read(self):
        if os.nice(0) or support.run("nice", "-n", -1, "nice").stdout.strip() != "-1":
            self.skipTest("sonde cannot raise its priority here")
        allowed = os.sched_getaffinity(0)
        self.addCleanup(os.sched_setaffinity, 0, allowed)
        os.sched_setaffinity(0, [min(allowed)])
        script = ["sh", "-c", '"$@" & "$@" & "$@" & "$@"; wait', "sh"]
        crowd = command("threads", "levels", 200, 200_000)
        trust = report(record("-e", "cpu-clock", *script, *crowd).path)["trust"]
        self.assertLess(trust["cut_by_cause"].get("overload", 0), trust["samples"] / 4)

    def test_in_a_pid_namespace(self):
        unshare = [support.require("unshare"), "--pid", "--fork"]
        if support.run(*unshare, "true", status=None).returncode:
            self.skipTest("no PID namespace can be made here")
        path = record(*PROBE, *unshare, *command("threads", "levels")).path
        self.assertEqual(self.count_whole(path, "threads", "levels"), (6, 6))

    def test_full_ring_of_copies_cuts_stacks_and_loses_no_sample(self):
        script = ["sh", "-c", 'read go; exec "$@"', "sh", *command("main", "largest", 10)]
        job = self.start_recording(*PROBE, *script)
        path = self.run_while_frozen(job)
        whole, count = self.count_whole(path, "main", "largest")
        self.assertEqual(count, 20)
        self.assertGreater(whole, 0)
        self.assertEqual(report(path)["trust"]["lost"], 0)
        if whole < count:  # with many CPUs, the ring holds them all
            self.assert_cut(path, "overload", count - whole)

    def test_copies_of_lost_samples_go_to_no_other(self):
        script = ["sh", "-c", 'read go; exec "$@"', "sh", *command("forks", "frame", 300, 20_000)]
        path = self.run_while_frozen(self.start_recording(*PROBE, "-m", "512K", *script))
        self.assertGreater(self.count_whole(path, "forks", "frame")[0], 0)
        self.assertGreater(report(path)["trust"]["lost"], 0)

    def run_while_frozen(self, job):
        children = Path(f"/proc/{job.pid}/task/{job.pid}/children")
        if not children.exists():
            self.skipTest("this kernel does not list a task's children")
        child = int(children.read_text())
        job.freeze()
        job.resume()
        recording.wait_until(lambda: recording.state(child) == "Z", "the command has ended")
        job.send_signal(signal.SIGCONT)
        job.finish()
        return job.path

    def test_beyond_the_limits(self):
        path = record(*PROBE, depths(), "main", "written", 3 << 20, 1, 0).path
        self.assertEqual(list(map(names, samples(path))), [[f, "written", CUT] for f in LEAVES])
        self.assert_cut(path, "beyond_limit", 2)

        path = record(*PROBE, depths(), "main", "thin", 20_000, 1, 0).path
        stacks = list(map(names, samples(path)))
        self.assertEqual(stacks, [[leaf, *["thin_level"] * 7499, CUT] for leaf in LEAVES])
        self.assert_cut(path, "beyond_limit", 2)

    def test_deep_stack_of_a_coroutine(self):
        path = record(*PROBE, *command("coroutine", "levels")).path
        for sample, (leaf, side) in zip(samples(path), LEAVES.items(), strict=True):
            self.assertEqual(names(sample)[:204], [leaf, *SHAPES["levels"][1], side, "alternate"])

    def test_stacks_at_context_switches(self):
        sleepy = [depths(), "main", *SHAPES["levels"][0], 5, -2000]
        for flags in [("-e", "context-switches", "-c", 1), ("--off-cpu",)]:
            with self.subTest(flags=flags):
                stacks = list(map(names, samples(record(*flags, *sleepy).path)))
                asleep = [stack for stack in stacks if LEAVES.keys() & stack[1:]]
                whole = [stack for stack in asleep if stack[-1] == "_start"]
                self.assertEqual({stack.count("level") for stack in whole}, {200})
                self.assertGreater(len(whole), len(asleep) / 2)

    def test_a_given_size_means_no_bpf(self):
        self.assert_cut(
            record(*PROBE, *LARGEST_COPY, *command("main", "frame")).path, "too_deep", 2
        )

    def test_ordinary_user_is_told_how_to_get_more(self):
        recording.require_paranoid(2, as_user=True)
        result = record(*TIMER, *command("main", "frame", 20, 2_000_000), as_user=True)
        self.assertEqual(self.count_whole(result.path, "main", "frame")[0], 0)
        self.assertIn("CAP_BPF", support.sonde("report", "-f", "-i", result.path).stdout)

    def test_perf_reads_them(self):
        path = record(*PROBE, *command("main", "levels")).path
        for perf in support.perfs().values():
            text = run_perf(perf, "script", "-i", path, "--max-stack", 1000, "--no-inline").stdout
            self.assertEqual(len(re.findall(r" level\+", text)), 400)


class OldKernel(DepthCase):
    """There the program runs before a sample gets its time, and not after."""

    def test_linux_6_1(self):
        if support.SANITIZED or b"copy_deep_stack" not in support.SONDE.read_bytes():
            self.skipTest("it takes a build with libbpf, and without sanitizers")
        probe, timer = " ".join(PROBE).replace(":w", ":w:u"), " ".join(TIMER)
        jobs = {
            "a": (probe, "main", "frame", 2, 0),
            "b": (probe, "threads", "levels", 2, 0),
            "c": (probe, "forks", "holes", 2, 0),
            "timer": (f"{timer} -F 200", "forks", "levels", 200, 200_000),
            "lossy": (f"{probe} -m 128K --call-graph dwarf", "forks", "frame", 300, 0),
        }
        lines = [
            f"sonde record -o {name} {flags} {' '.join(map(str, command(*scene)))}"
            for name, (flags, *scene) in jobs.items()
        ]
        fetch = [f"/tmp/{name}" for name in jobs]
        boot = guest.run(lines, programs=[support.SONDE, depths()], fetch=fetch)
        for (name, (_, where, shape, *_)), result in zip(jobs.items(), boot.results):
            with self.subTest(name):
                self.assertEqual(result.returncode, 0, result.stderr)
                path = self.scratch / name
                path.write_bytes(boot.files[f"/tmp/{name}"])
                whole, count = self.count_whole(path, where, shape)
                self.assertGreater(whole, 0)
                if name not in ("timer", "lossy"):
                    self.assertEqual(whole, 4 * TASKS[where])
