"""`sonde record` as an ordinary user whom a seccomp filter denies perf_event: it uses ptrace."""

import collections
import errno
import os
import platform
import shutil
import signal
import time
import unittest

import recording
import support
from perfdata import own_home
from recording import chores, facts, hits, state, wait_until, within
from support import names, samples

NOTICE = "sampling by ptrace.*seccomp.*--cap-add PERFMON"
OFTEN = ("-F", 5000)
SWITCHING = "{0} burn=40; kill -USR2 $PPID; {0} burn=40"


def duties(*flags):
    return support.build("duties.c", *flags)


def undisturbed():
    return support.build("undisturbed.c")


def require_x86_64(purpose):
    if platform.machine() != "x86_64":
        raise unittest.SkipTest(f"only on x86-64 can sonde {purpose}")


def confined(*args, denial=errno.EPERM):
    return [support.build("deny_perf_events.c"), denial, support.public(support.SONDE), *args]


class Case(recording.TestCase):
    def setUp(self):
        support.TestCase.setUp(self)  # the paranoid level does not matter
        self.path = self.scratch / "perf.data"
        scope = "yama/ptrace_scope"
        if os.path.exists(f"/proc/sys/kernel/{scope}") and recording.sysctl(scope) > 1:
            self.skipTest("Yama denies ptrace")

    def record(self, *args, denial=errno.EPERM, **options):
        command = confined("record", "-o", self.path, *args, denial=denial)
        result = support.run(*command, cwd=self.scratch, **support.AS_USER, **options)
        return support.check_sanitizers(result)

    def start_confined(self, *args):
        return self.start(*confined("record", "-o", self.path, *args), **support.AS_USER)


class Choice(Case):
    def test_falls_back_and_says_so_once(self):
        for code in errno.EPERM, errno.EACCES, errno.ENOSYS:
            with self.subTest(errno.errorcode[code]):
                result = self.record(chores(), "burn=20", denial=code)
                self.assertRegex(result.stderr.splitlines()[0], NOTICE)
                self.assertTrue(support.report(self.path)["trust"]["by_ptrace"])
        self.assertIn("by ptrace", support.sonde("report", "-f", "-i", self.path).stdout)

    def test_what_needs_perf_event_is_refused_by_name(self):
        for flags in ["-e", "cpu-clock"], ["-d"], ["--switch-events"], ["--overwrite"]:
            with self.subTest(flags[0]):
                result = self.record(*flags, "echo", "ran", status=1)
                self.assertRegex(result.stderr, "seccomp filter.*\n *To fix it: .*PERFMON")
                self.assertEqual(f"drop {flags[0]}," in result.stderr, flags[0] != "-e")
                self.assertEqual((result.stdout, os.listdir(self.scratch)), ("", []))

    def test_both_refusals_are_explained_before_the_command_runs(self):
        environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}  # that check needs ptrace
        result = self.record(
            "echo", "ran", denial=f"{errno.EPERM},ptrace", status=1, env=environment
        )
        self.assertRegex(result.stderr, "(?s)blocks perf_event_open.*PERFMON.*ptrace.*SYS_PTRACE")
        self.assertEqual((result.stdout, os.listdir(self.scratch)), ("", []))

    def test_view_records_too(self):
        page = self.scratch / "page.html"
        command = confined("view", "-o", page, "--", chores(), "burn=30")
        support.run(*command, cwd=self.scratch, **support.AS_USER)
        self.assertGreater(page.stat().st_size, 0)


class Samples(Case):
    def test_each_thread_gets_samples_for_its_cpu_time(self):
        busy = ["steady"] * min(len(os.sched_getaffinity(0)), 3)
        result = self.record(duties(), *busy, "bursts", "in_kernel", "late")
        found, due = samples(self.path), collections.Counter()
        for duty, nanoseconds in map(str.split, result.stdout.splitlines()):
            due[duty] += int(nanoseconds) * 999 / 1e9
        for duty, count in due.items():
            with self.subTest(duty):
                taken = within(duty, found)
                self.assertAlmostEqual(len(taken) / count, 1, delta=0.3)
                self.assertEqual({sample["comm"] for sample in taken}, {duty})
        in_read = [s for s in within("in_kernel", found) if "read" in str(names(s)[:4])]
        self.assertGreater(len(in_read), 0.6 * due["in_kernel"])

    def test_system_calls_do_not_attract_samples(self):
        self.record(*OFTEN, duties(), "chatty")
        found = within("chatty", samples(self.path))
        self.assertGreater(len(within("compute", found)), 0.3 * len(found))

    def test_short_lived_processes_are_sampled(self):
        self.record("sh", "-c", f"{duties()} brood; true")
        found = within("burn", samples(self.path))
        self.assertGreater(len({sample["tid"] for sample in found}), 20)
        self.assertTrue(all("brood" in names(sample) for sample in found))

    def test_stacks_are_whole_beyond_a_megabyte(self):
        self.record("-F", 200, duties(), "deep")
        found = within("burn", samples(self.path))
        self.assertEqual({names(sample).count("descend") for sample in found}, {300})
        self.assertEqual(len(within(support.CUT, found)), 0)

    def test_a_library_is_told_from_the_one_that_it_replaces(self):
        plugins = {
            name: support.build("undisturbed.c", "-shared", "-fPIC", f"-DPLUGIN={name}")
            for name in ("first", "other")
        }
        self.record(
            undisturbed(), "libraries", plugins["first"], "first", plugins["other"], "other"
        )
        found = within("burn", samples(self.path))
        for name in plugins:
            self.assertAlmostEqual(len(within(name, found)) / len(found), 0.5, delta=0.3)

    def test_frame_pointers_and_no_stacks(self):
        self.record("--call-graph", "fp", duties("-O0"), "deep")
        depths = {names(sample).count("descend") for sample in within("burn", samples(self.path))}
        self.assertEqual(depths, {300})
        self.record("--call-graph", "none", "-c", 2_000_000, chores(), "burn=40")
        self.assertEqual({(len(s["stack"]), s["period"]) for s in samples(self.path)}, {(1, 2e6)})

    def test_no_inherit_and_delay(self):
        result = self.record("-i", "sh", "-c", f"{chores()} burn=30; true")
        self.assertTrue(facts(result.stdout, "burn"))
        self.assertFalse(hits("burn", self.path))
        self.record("-D", 60_000, chores(), "burn=30")
        self.assertEqual(samples(self.path), [])

    def test_a_series_of_files(self):
        self.record("--switch-output=signal", "sh", "-c", SWITCHING.format(chores()))
        counts = [len(hits("burn", path)) for path in sorted(self.scratch.glob("perf.data.*"))]
        self.assertEqual(len(counts), 2)
        self.assertTrue(all(counts))

    def test_perf_reads_it(self):
        self.record(chores(), "burn=50")
        for version, perf in support.perfs().items():
            with self.subTest(version):
                text = support.run(perf, "script", "-f", "-i", self.path, **own_home()).stdout
                self.assertEqual(text.count("cpu-clock"), len(samples(self.path)))
                self.assertIn(" burn", text)


class Transparency(Case):
    def check(self, *args):
        self.record(*OFTEN, undisturbed(), *args)
        self.assertTrue(samples(self.path))

    def test_waits_are_not_interrupted(self):
        require_x86_64("restart a call that has failed")
        self.check("waits")

    def test_transfers_are_not_cut_short(self):
        require_x86_64("finish a transfer")
        self.check("transfers")

    def test_signals_arrive_once_with_their_values(self):
        self.check("signals")

    def test_children_stop_and_continue(self):
        self.check("job_control")

    def test_a_debugger_can_attach(self):
        self.record(undisturbed(), "debugger")

    def test_exec_from_a_thread_is_followed(self):
        self.check("exec_from_thread", chores(), "burn=30")
        self.assertEqual(set(hits("burn", self.path, "comm")), {"undisturbed", "chores"})

    def test_execs_that_kill_a_traced_thread_neither_hang_nor_crash(self):
        require_x86_64("finish a transfer")
        pin = [support.require("taskset"), "-c", min(os.sched_getaffinity(0))]
        self.record("-F", "max", *pin, undisturbed(), "execs", "x" * 80)

    def test_setuid_programs_get_their_privileges(self):
        recording.require_root("make a setuid program")
        require_x86_64("repeat an exec")
        program = shutil.copy(undisturbed(), self.scratch)
        os.chown(program, support.USER_ID - 1, -1)
        os.chmod(program, 0o4755)
        if support.run(program, "privileged", status=None, **support.AS_USER).returncode:
            self.skipTest("setuid has no effect here")
        launcher, denial, *sonde = confined("record", "-o", self.path, *OFTEN)
        user = [f"--re{kind}id={support.USER_ID}" for kind in "ug"] + ["--clear-groups"]
        command = [undisturbed(), "spawns", program, "privileged"]
        support.run(launcher, denial, support.require("setpriv"), *user, *sonde, *command)

    def test_status_and_fatal_signal_are_kept(self):
        self.record("sh", "-c", f"{chores()} burn=10; exit 7", status=7)
        self.record("sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
        self.record("./no-such-command", status=127)
        self.record("--duration", "50ms", chores(), "burn=60000")

    def test_a_survivor_runs_on(self):
        result = self.record("sh", "-c", f"{chores()} burn=200 & exit")
        self.assertIn("run on", result.stderr)
        self.assertTrue(facts(result.stdout, "burn"))

    def test_the_whole_job_stops_and_continues(self):
        job = self.start_confined(*OFTEN, chores(), "burn=1", "burn=150", "pause")
        pid = job.expect("burn").pid
        os.killpg(job.pid, signal.SIGSTOP)
        wait_until(lambda: state(pid) in "Tt", "it has stopped")
        os.killpg(job.pid, signal.SIGCONT)
        self.assertTrue(facts(job.finish().stdout, "burn"))

    def test_the_command_runs_on_when_sonde_is_killed(self):
        for delay in 0, 0.003, 0.007, 0.012:
            job = self.start_confined("-F", "max", chores(), "burn=1", "burn=40")
            job.expect("burn")
            time.sleep(delay)
            job.kill()
            self.assertTrue(facts(job.finish(None).stdout, "burn"))

    def test_a_stream_stays_intact_when_sonde_is_killed(self):
        for _ in range(4):
            job = self.start_confined("-F", "max", undisturbed(), "stream")
            job.stdout.readline()
            job.kill()
            self.assertEqual(job.finish(None).stdout, "intact\n")
