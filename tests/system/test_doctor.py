"""`sonde doctor` and `sonde workload`: on this kernel, on simulated faulty ones, and on 6.1."""

import collections
import errno
import json
import os
import re
import resource
import signal
import unittest

import guest
import recording
import support
from support import sonde

EXPERIMENTS = "wakeup_events watermark_signal sigtrap_threads remove_on_exec page_fault_loop"
EXPERIMENTS = EXPERIMENTS.split()
PRECISE = ["pebs_wakeup", "ibs", "spe", "abort_entry_exit"]
FACILITIES = (
    "perf_event kernel_profiling whole_cpus hardware_counters tracepoints breakpoints "
    "kernel_symbols locked_memory lost_counts"
).split()

# The tests must pass on a machine of any speed.
DOCTOR = ("doctor", "--json", "--timeout", "30000")
KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
SINCE = {
    "watermark_signal": (6, 10),
    "sigtrap_threads": (5, 13),
    "remove_on_exec": (5, 13),
    "lost_counts": (6, 0),
}


def parse(output):
    return {check.pop("name"): check for check in json.loads(output)["checks"]}


def doctor(*args, **options):
    return parse(sonde(*DOCTOR, *args, **options).stdout)


def simulated(fault, *args):
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    library = support.build("faulty_kernel.c", "-shared", "-fPIC", "-ldl")
    changes = {"FAULT": fault, "LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}
    return doctor(*args, env={**os.environ, **changes})


class Case(unittest.TestCase):
    def expect(self, checks, names, status, detail=""):
        for name in names:
            with self.subTest(name):
                self.assertEqual(checks[name]["status"], status, checks[name]["detail"])
                self.assertRegex(checks[name]["detail"], detail or ".")


class ThisKernel(Case):
    def setUp(self):
        recording.require_paranoid(2)

    def expect_working(self, checks):
        names = [*EXPERIMENTS, "perf_event", "lost_counts"]
        self.expect(checks, [name for name in names if KERNEL >= SINCE.get(name, ())], "ok")

    def test_experiments_succeed(self):
        checks = doctor()
        self.assertEqual(list(checks), FACILITIES + EXPERIMENTS + PRECISE)
        self.assertEqual({tuple(check) for check in checks.values()}, {("status", "detail")})
        self.expect_working(checks)

    def test_experiments_need_no_privilege(self):
        recording.require_paranoid(2, as_user=True)
        self.expect_working(doctor(as_user=True))

    def test_inherited_signal_settings_do_not_matter(self):
        def spoil_signals():
            for number in signal.SIGCHLD, signal.SIGIO, signal.SIGTRAP:
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

        self.expect_working(doctor(preexec_fn=spoil_signals))

    def test_hardware_counters_agree_with_record(self):
        opens = support.record("-e", "cycles:u", "true", status=None)
        has_pmu = opens.returncode == 0 and "no hardware PMU" not in opens.stderr
        status = doctor("hardware_counters")["hardware_counters"]["status"]
        self.assertEqual(status != "unavailable", has_pmu)

    def test_text_has_a_line_or_two_for_each(self):
        text = sonde("doctor").stdout
        entry = r" +(ok|failed|unavailable) +\S.*\n( +\S.*\n)?"
        names = FACILITIES + EXPERIMENTS + PRECISE
        self.assertRegex(text, "^" + "".join(name + entry for name in names) + r"\Z")

    def test_operands_choose_checks(self):
        checks = doctor("page_fault_loop", "perf_event", "page_fault_loop")
        self.assertEqual(list(checks), ["perf_event", "page_fault_loop"])

    def test_bad_command_lines(self):
        for words, complaint in {
            "doctor wakeup_event": "wakeup_events",
            "doctor --timeout 0": "--timeout",
            "workload page_fault_lop": "page_fault_loop",
            "workload sleep_loop sleep_loop": "one name",
        }.items():
            with self.subTest(words):
                result = sonde(*words.split(), status=2)
                self.assertIn(complaint, result.stderr)
                self.assertEqual(result.stdout, "")

    @unittest.skipIf(support.SANITIZED, "sanitizers need descriptors of their own")
    def test_fails_when_it_cannot_run(self):
        result = sonde("doctor", status=1, **recording.limit(resource.RLIMIT_NOFILE, 8))
        self.assertIn("cannot start a process", result.stderr)

    def test_seccomp_is_named(self):
        launcher = support.build("deny_perf_events.c")
        blocked = set(FACILITIES + EXPERIMENTS) - {"kernel_symbols", "tracepoints"}
        for code in errno.EPERM, errno.ENOSYS:
            checks = parse(support.run(launcher, code, support.SONDE, *DOCTOR).stdout)
            self.expect(checks, blocked, "unavailable", "seccomp.*--cap-add PERFMON")
            self.expect(checks, ["tracepoints"], "unavailable", "seccomp|tracefs")


class SimulatedFaults(Case):
    def setUp(self):
        recording.require_paranoid(2)

    def test_each_experiment_can_fail(self):
        for fault, name, detail in [
            ("early_wakeup", "wakeup_events", "sample 15 gave a wakeup"),
            ("late_wakeup", "wakeup_events", "sample 16 gave no wakeup"),
            ("no_watermark", "watermark_signal", "no SIGIO"),
            ("no_switches", "watermark_signal", "no context-switch record"),
            ("wrong_data", "sigtrap_threads", "^0 of 32"),
            ("no_inheritance", "sigtrap_threads", "^8 of 32"),
            ("survives_exec", "remove_on_exec", "counted"),
            ("half_the_samples", "page_fault_loop", "gave 12[78] faults"),
            ("half_the_samples", "lost_counts", "lost"),
            ("wrong_watchpoint", "breakpoints", "counted 0 of 16"),
            ("idle_pmu", "hardware_counters", "counted 0 cycles"),
        ]:
            with self.subTest(fault):
                if doctor(name)[name]["status"] == "unavailable" and fault != "idle_pmu":
                    self.skipTest(f"{name} is unavailable here")
                self.expect(simulated(fault, name), [name], "failed", detail)

    def test_a_pmu_that_counts(self):
        self.expect(simulated("working_pmu", "hardware_counters"), ["hardware_counters"], "ok")

    def test_an_old_kernel_is_not_a_faulty_one(self):
        checks = simulated("linux_5_10")
        self.expect(checks, ["sigtrap_threads", "remove_on_exec"], "unavailable", "Linux 5.13")
        self.expect(checks, ["lost_counts"], "unavailable", "Linux 6.0")

    def test_a_death_is_a_result(self):
        for fault, status, detail in [
            ("stray_signal", "failed", f"signal {signal.SIGUSR1:d}"),
            ("seccomp_kill", "unavailable", "seccomp"),
        ]:
            checks = simulated(fault, "watermark_signal", "page_fault_loop")
            self.expect(checks, ["watermark_signal"], status, detail)
            self.expect(checks, ["page_fault_loop"], "ok")

    def test_a_hang_is_a_result(self):
        # This returns only when every process that has doctor's output open is gone.
        checks = simulated("hang", "--timeout", "200", "watermark_signal")
        self.expect(checks, ["watermark_signal"], "failed", "did not end")


class Workloads(support.TestCase):
    FAULTS = "-e page-faults -c 1 -d --".split() + [support.SONDE, "workload", "page_fault_loop"]

    def expect_loop(self, faults):
        """Takes the address, PC and function of each fault."""
        (address, _, function), count = collections.Counter(faults).most_common(1)[0]
        self.assertEqual(count, 256)
        self.assertRegex(function, "^read_page")
        self.assertEqual(sum(fault[0] == address for fault in faults), 256)
        self.assertEqual(int(address, 16) % resource.getpagesize(), 0)

    def test_each_that_is_listed_runs(self):
        names = [line.split()[0] for line in sonde("workload").stdout.splitlines()]
        self.assertIn("page_fault_loop", names)
        for name in names:
            self.assertEqual(sonde("workload", name).stderr, "")

    def test_sonde_sees_the_faults(self):
        recording.require_paranoid(2)
        # A sanitizer's start-up faults thousands of times, and stack copies would fill the ring.
        flags = ["--call-graph", "fp"] if support.SANITIZED else []
        samples = support.samples(support.record(*flags, *self.FAULTS).path, "-F", "+addr")
        self.expect_loop([(s["addr"], s["stack"][0]["ip"], s["stack"][0]["sym"]) for s in samples])

    def test_perf_sees_the_faults(self):
        recording.require_paranoid(2)
        for version, perf in support.perfs().items():
            with self.subTest(version):
                path = self.scratch / "perf.data"
                support.run(perf, "record", "-N", "-o", path, *self.FAULTS)
                text = support.run(perf, "script", "-i", path, "-F", "addr,ip,sym").stdout
                rows = map(str.split, text.splitlines())
                self.expect_loop([(row[0], row[-2], row[-1]) for row in rows])


class OldKernel(Case):
    @classmethod
    def setUpClass(cls):
        if support.SANITIZED:
            raise unittest.SkipTest("sanitizers are too slow under emulation")
        root = " ".join(["sonde", *DOCTOR])
        user = guest.as_user(root)
        paranoid = "sysctl -qw kernel.perf_event_paranoid="
        cures = r"grep -oE 'sysctl( kernel[a-z_.]*=[-0-9]*)+|mount -o [^\"]*' | sh >&2"
        jobs = {
            "root": root,
            "user at 3": f"{paranoid}3; {user}",
            "user at 2": f"{paranoid}2; {user}",
            "no memory": f"sysctl -qw kernel.perf_event_mlock_kb=64; ulimit -l 0; {user}",
            # One cure may undo another, or uncover the need for the next.
            "cured": "sysctl -qw kernel.kptr_restrict=1; ulimit -l 0; "
            + "for check in locked_memory kernel_symbols whole_cpus tracepoints tracepoints; do "
            + f'su -m {guest.USER} -c "{root} $check" | {cures}; done; {user}',
        }
        boot = guest.run(jobs.values(), programs=[support.SONDE])
        cls.checks = {name: parse(result.stdout) for name, result in zip(jobs, boot.results)}

    def test_only_the_watermark_signal_fails(self):
        working = {*EXPERIMENTS, "perf_event", "lost_counts", "locked_memory", "breakpoints"}
        for checks in self.checks["root"], self.checks["user at 2"]:
            self.expect(checks, ["watermark_signal"], "failed", "no SIGIO.*Linux 6.10")
            self.expect(checks, working - {"watermark_signal"}, "ok")

    def test_root_and_a_cured_user_lack_only_a_pmu(self):
        for checks in self.checks["root"], self.checks["cured"]:
            self.expect(checks, set(FACILITIES) - {"hardware_counters"}, "ok")
            self.expect(checks, ["hardware_counters"], "unavailable", "no hardware PMU")

    def test_paranoid_3_denies_all(self):
        cure = "paranoid is 3.*sudo sysctl kernel.perf_event_paranoid=2"
        self.expect(self.checks["user at 3"], ["perf_event", *EXPERIMENTS], "unavailable", cure)

    def test_paranoid_2_denies_some(self):
        for name, cure in {
            "kernel_profiling": "paranoid=1",
            "kernel_symbols": "paranoid=1",
            "whole_cpus": "paranoid=0",
            "tracepoints": "sudo mount",
        }.items():
            self.expect(self.checks["user at 2"], [name], "unavailable", cure)

    def test_little_locked_memory(self):
        self.expect(self.checks["no memory"], ["locked_memory"], "unavailable", "mlock_kb=")
        self.expect(self.checks["no memory"], ["page_fault_loop"], "ok")
