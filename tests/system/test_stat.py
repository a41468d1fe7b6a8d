"""`sonde stat`: exact counts, perf's layouts, and the life of the command."""

import json
import os
import re
import resource
import signal
import unittest

import guest
import recording
import support
from recording import address_of, chores, facts
from support import sonde

BUILD = support.SONDE.parent
PLAIN = {"env": {**os.environ, "LC_ALL": "C"}}
UNSUPPORTED = "software/config=999/"


def calls():
    """Options that count the calls of write_watched, which chores makes for `write`."""
    return "-x", ";", "-e", f"mem:{address_of('write_watched')}:x:u"


def rows(text):
    return [line.split(";") for line in text.splitlines()]


def values(text):
    return [row[0] for row in rows(text)]


class Counts(recording.TestCase):
    def setUp(self):
        super().setUp()
        recording.require_pmu("breakpoint")

    def attach(self, *args):
        """Returns once it is counting, which its first interval shows."""
        job = self.start(support.SONDE, "stat", *calls(), "-I", 10, *args)
        self.assertIn(b";", job.stderr.readline())
        return job

    def total(self, result):
        return sum(int(row[1]) for row in rows(result.stderr) if row[1] != "<not counted>")

    def test_threads_and_children_count_unless_told_not_to(self):
        steps = "write=1 fork write=20 exec write=300 thread write=4000".split()
        self.assertEqual(values(sonde("stat", *calls(), chores(), *steps).stderr), ["4321"])
        self.assertEqual(values(sonde("stat", *calls(), "-i", chores(), *steps).stderr), ["1"])

    def test_repeats_give_the_mean_and_its_error(self):
        script = f"echo >>runs; exec {chores()} write=$((100 * $(wc -l <runs)))"
        result = sonde("stat", *calls(), "-r", 3, "sh", "-c", script, cwd=self.scratch)
        (row,) = rows(result.stderr)
        self.assertEqual((row[0], row[3]), ("200", "28.87%"))

    def test_intervals_add_up(self):
        steps = ["write=500", "burn=10"] * 5
        result = sonde("stat", *calls(), "-I", 5, chores(), *steps)
        times = list(map(float, values(result.stderr)))
        self.assertEqual(self.total(result), 2500)
        self.assertGreater(len(times), 1)
        self.assertEqual(times, sorted(times))

    def test_a_running_process_counts_once_until_it_ends(self):
        target = self.start(chores(), *"write=9 thread pause write=70 fork write=7".split())
        tid = target.expect("pause").tid
        jobs = {
            self.attach("-p", f"{target.pid},{target.pid}", "-t", tid): 77,
            self.attach("-t", tid, "-i"): 70,
            self.attach("-t", target.pid): 0,
        }
        target.resume()
        for job, expected in jobs.items():
            self.assertEqual(self.total(job.finish()), expected)

    def test_ctrl_c_ends_the_counting_and_not_the_target(self):
        target = self.start(chores(), "pause", "write=5", "pause")
        target.expect("pause")
        job = self.attach("-p", target.pid)
        target.resume()
        target.expect("pause")
        job.send_signal(signal.SIGINT)
        self.assertEqual(self.total(job.finish()), 5)
        self.assertIsNone(target.poll())


class Layout(recording.TestCase):
    def test_the_clock_agrees_with_the_program(self):
        result = sonde("stat", "--json", "-e", "task-clock", chores(), "burn=50")
        (burn,) = facts(result.stdout, "burn")
        line = json.loads(result.stderr)
        self.assertGreater(float(line["counter-value"]), 0.9 * burn.value / 1e6)
        self.assertEqual((line["unit"], line["metric-unit"]), ("msec", "CPUs utilized"))
        self.assertTrue(0 < line["metric-value"] <= 1.01, line)

    def test_it_is_that_of_perf_6_1(self):
        perf = support.perfs().get((6, 1))
        if not perf:
            self.skipTest("perf 6.1 is not installed")

        def shape(text):
            """Hides the figures, and keeps each line's length if it has columns."""
            text = re.sub(r"  \( \+-.*|(?<=\n) *(?=[\d.]+ \+-)", "", text)
            figures = r" *\d+(\.\d+)?( ?,? ?[KM]?/sec *)?|[KM](?=/sec)"
            return [
                (re.sub(figures, "N", line), len(line) if "  # " in line else None)
                for line in text.splitlines()
            ]

        events = ("-e", f"task-clock:u,faults:u,{UNSUPPORTED}u")
        for flags in ("", "-r 2", "-I 60000", "-x,", "-x, -r 2", "-x, -I 60000", "-j", "-j -r 2"):
            with self.subTest(flags):
                command = ("stat", *events, *flags.split(), "sleep", "0.01")
                theirs = support.run(perf, *command, **PLAIN).stderr
                self.assertEqual(shape(sonde(*command, **PLAIN).stderr), shape(theirs))

    def test_default_events(self):
        def names(*flags):
            found = rows(sonde("stat", "-x;", *flags, "true").stderr)
            return {re.sub(r":u$|^\w+/|/u?$", "", row[2]) for row in found}

        plain = "task-clock context-switches cpu-migrations page-faults cycles instructions"
        self.assertLessEqual({*plain.split(), "branches", "branch-misses"}, names())
        added = [len(names(flag) - names()) for flag in ("-d", "-dd", "-ddd")]
        self.assertEqual(added, [4, 10, 12])

    def test_a_file_takes_the_counts(self):
        path = self.scratch / "counts"
        for flags, expected in (((), 1), (("--append",), 2), ((), 1)):
            result = sonde("stat", "-x;", "-e", "faults", "-o", path, *flags, "echo", "hello")
            self.assertEqual((result.stdout, result.stderr), ("hello\n", ""))
            found = re.findall(r"# started on .*\n\n\d+;;faults", path.read_text())
            self.assertEqual(len(found), expected)

    def test_names_stay_text(self):
        self.assertIn(r"'true \x1b[2J'", sonde("stat", "true", "\x1b[2J").stderr)


class Command(recording.TestCase):
    def test_its_end_is_passed_on(self):
        self.assertIn("task-clock", sonde("stat", "sh", "-c", "exit 7", status=7).stderr)
        self.assertIn("task-clock", sonde("stat", "sh", "-c", "kill $$", status=-15).stderr)
        self.assertIn("command not found", sonde("stat", "no-such-program", status=127).stderr)

    def test_signals_reach_it_and_end_the_repeats(self):
        job = self.start(support.SONDE, "stat", "-r", 1000, chores(), f"listen={signal.SIGTERM:d}")
        job.expect("listen")
        job.send_signal(signal.SIGUSR1)
        self.assertEqual(job.expect("signal").value, signal.SIGUSR1)
        job.terminate()
        self.assertIn("seconds time elapsed", job.finish().stderr)

    def test_each_run_has_the_callers_signals_and_limits(self):
        command = (
            "grep",
            "-hE",
            "^Sig(Blk|Ign)|open files",
            "/proc/self/status",
            "/proc/self/limits",
        )
        limit = recording.limit(resource.RLIMIT_NOFILE, 100, 200)
        alone = support.run(*command, **limit).stdout
        self.assertEqual(sonde("stat", "-r", 2, *command, **limit).stdout, 2 * alone)

    def test_refusals_name_their_cause_and_run_nothing(self):
        for flags, status, cause in (
            ("--topdown", 2, "--topdown is not supported"),
            ("-r x", 2, "-r: 'x' is not a whole number"),
            ("-r 2 -I 10", 2, "give one of them"),
            ("-x, -j", 2, "give one of them"),
            ("record", 2, "`stat record` is not supported"),
            ("-e no-such-event", 2, "no-such-event"),
            ("-p 2147483647", 1, "no running process"),
            (f"-o {self.scratch}/missing/file", 1, "cannot write to"),
        ):
            with self.subTest(flags):
                result = sonde("stat", *flags.split(), "echo", "ran", status=status)
                self.assertIn(cause, result.stderr)
                self.assertEqual(result.stdout, "")

    def test_the_example_counts_its_own_faults(self):
        output = support.run(BUILD / "examples/count").stdout
        faults = int(re.match(r"page-faults(:u)?=(\d+)", output)[2])
        self.assertTrue(1000 <= faults < (10000 if support.SANITIZED else 1010), output)


class Guest(unittest.TestCase):
    """Whole CPUs, cgroups and paranoid levels, on Linux 6.1."""

    @classmethod
    def setUpClass(cls):
        if support.SANITIZED:
            raise unittest.SkipTest("the sanitizers are too slow under emulation")
        getppid = "-x';' -e syscalls:sys_enter_getppid chores pin=0 getppid=30 pin=1 getppid=12"
        jobs = {
            "all": f"sonde stat -a {getppid}",
            "one": f"sonde stat -C 1 {getppid}",
            "clock": "sonde stat -a sleep 0.2",
            "offline": "sonde stat -C 5 true",
            "library": "mount -t cgroup2 none /sys/fs/cgroup; cd /sys/fs/cgroup; "
            # Until some controller is enabled, new cgroups lack the implicit perf_event too.
            "echo +pids >cgroup.subtree_control; mkdir test; "
            "SONDE_TEST_CGROUP=/sys/fs/cgroup/test counter_test",
            "user": "sysctl -qw kernel.perf_event_paranoid=2; " + guest.as_user("sonde stat true"),
            "user_all": guest.as_user("sonde stat -a true"),
        }
        programs = [support.SONDE, chores(), BUILD / "tests/counter_test"]
        cls.results = dict(zip(jobs, guest.run(jobs.values(), programs=programs).results))

    def errors(self, name, status=0):
        result = self.results[name]
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stderr

    def test_cpus(self):
        self.assertEqual(values(self.errors("all")), ["42"])
        self.assertEqual(values(self.errors("one")), ["12"])
        self.assertRegex(self.errors("clock"), r"(?s)'system wide'.*cpu-clock +# +[12]\.\d+ CPUs")
        self.assertIn("CPU 5 is offline", self.errors("offline", 1))

    def test_the_library_and_cgroups(self):
        self.assertNotIn("SKIPPED", self.errors("library"))

    def test_an_ordinary_user(self):
        self.assertRegex(self.errors("user"), r"(?s)\d+ +page-faults:u.*only user mode")
        self.assertIn("perf_event_paranoid=0", self.errors("user_all", 1))
