"""`sonde record` in a guest: each paranoid level, whole CPUs, and the ways of Linux 6.1."""

import re
import unittest

import guest
import recording
import support
from guest import as_user
from recording import chores, facts, hits, within
from support import names, report, samples

LEVELS = range(-1, 5)

# A request, the highest level that allows it, and what its refusal calls it. They take no
# samples, as naming the kernel's functions is slow under emulation.
REQUESTS = {
    "command": ("-e page-faults", 2, "all profiling"),
    "kernel": ("-e page-faults:k", 1, "profiling of the kernel"),
    "cpus": ("-e page-faults -a", 0, "profiling of whole CPUs"),
    "tracepoint": ("-e sched:sched_switch", -1, "tracepoints"),
}

EACH_FAULT = "-e page-faults -c 1"
USER_FAULTS = "-e page-faults:u -c 1 --call-graph fp"
GETPPID = "-e syscalls:sys_enter_getppid"
IN_KERNEL = "-e exceptions:page_fault_user"
EACH_TENTH = f"{GETPPID} -c 10"
BROOD = "pin brood=300"
ON_BOTH_CPUS = "pin=0 touch=30 pin=1 touch=10"

HELPERS = r"""
# cured COMMAND: if it fails, prints its complaint, does what that says, and tries once more.
cured() {
    "$@" 2>/complaint && return
    cat /complaint
    sed -n 's/.*sudo \(sysctl [^ ,]*\).*/\1/p; s/.*sudo \(mount .*\)/\1/p' /complaint | sh >&2
    "$@"
}

# attached FILE FLAGS STEP...: records chores, which was already running. $pid is its id.
attached() {
    file=$1 flags=$2
    shift 2
    mkfifo $file.in
    chores pause "$@" 0<>$file.in >$file.out &
    pid=$!
    until [ -s $file.out ]; do sleep 0.02; done
    eval "sonde record -o $file $flags &"
    until [ -e $file ] || ! kill -0 $!; do sleep 0.02; done
    echo >$file.in
    wait $pid
    kill -TERM $! 2>/dev/null
    cat $file.out
    wait $!
}

# plug STATE...: takes CPU 1 offline for each 0, and online for each 1.
plug() { for state; do echo $state >/sys/devices/system/cpu/cpu1/online; done; }
"""


def job(command, paranoid=2, kptr_restrict=0):
    settings = f"kernel.perf_event_paranoid={paranoid} kernel.kptr_restrict={kptr_restrict}"
    return f". /helpers; sysctl -qw {settings}; {command}"


def cured(flags, before=""):
    return "cured " + as_user(f"{before}sonde record -o /dev/null -c 1000000 {flags} chores")


def replugged(command, states):
    """Runs a command around some work on each CPU, which comes after CPU 1 has changed."""
    before = "taskset 2 true 2>&-; sleep 0.05"  # so that CPU 1 has counts to lose
    work = "taskset 1 chores touch=30; taskset 2 chores touch=10"
    return f"{command} -- sh -c '. /helpers; {before}; plug {states}; {work}'"


# Each that records does so into the file of its own name.
JOBS = {
    "tracefs": job(cured(GETPPID), paranoid=-1),  # first, as the other tracepoints need its cure
    **{
        f"{name}{level}": job(cured(flags), paranoid=level)
        for name, (flags, _, _) in REQUESTS.items()
        for level in LEVELS
    },
    "root": job("sonde record -o root -e cpu-clock:u chores burn=100", paranoid=4),
    "user": job(as_user("sonde record -o user chores burn=100")),
    "ptrace": job(as_user("sonde record -o ptrace -F 100 chores burn=400"), paranoid=3),
    "afresh": job(
        "mkdir /shm; mount -t tmpfs none /shm; "
        + as_user("timeout 30 sonde record -o afresh fallocate -l 32M /shm/f"),
        paranoid=3,
    ),
    "burst": job(as_user(f"sonde record -o burst {EACH_FAULT} chores touch=256")),
    "tight": job(as_user(f"ulimit -l 0; sonde record -o tight {EACH_FAULT} chores touch=256")),
    "all": job(f"attached all '-e page-faults:u -c 1' {ON_BOTH_CPUS}"),
    "one": job(f"attached one '-C 1 -e page-faults:u -c 1' {ON_BOTH_CPUS}"),
    "clock": job("attached clock '-a -F 100' burn=400"),
    "frames": job(f"sonde record -o frames {IN_KERNEL} chores touch=20"),
    "hidden": job(
        as_user(f"sonde record -o hidden {IN_KERNEL} chores touch=20"), paranoid=-1, kptr_restrict=2
    ),
    "parent": job(f"sonde record -o parent {EACH_TENTH} chores {BROOD}"),
    "grandchild": job(f"sonde record -o grandchild {EACH_TENTH} chores fork fork {BROOD}"),
    "running": job(f"attached running '{EACH_TENTH} -p $pid' {BROOD}"),
    "churn": job(as_user("sonde record -o churn -F 100 chores pin churn=400")),
    "group": job("sonde record -o group -e '{page-faults,minor-faults}:uS' chores"),
    "lone": job("sonde record -o lone -e '{page-faults,minor-faults}:uS' --no-inherit chores"),
    "plug": job(replugged(f"sonde record -o plug {USER_FAULTS}", "0 1")),
    "plug_all": job(replugged(f"sonde record -o plug_all -a {USER_FAULTS}", "0 1")),
    "plug_late": job("plug 0; " + replugged(f"sonde record -o plug_late {USER_FAULTS}", "1")),
    "plug_stat": job(replugged("sonde stat -a -x, -I 10 -e '{cpu-clock,page-faults}'", "0 1")),
    "mlock": job(cured("-e page-faults -m 4M", before="ulimit -l 0; ")),  # last, as its cure stays
}


class GuestKernel(recording.TestCase):
    @classmethod
    def setUpClass(cls):
        if support.SANITIZED:
            raise unittest.SkipTest("the sanitizers are too slow under emulation")
        cls.boot = guest.run(
            JOBS.values(),
            programs=[support.SONDE, chores()],
            files={"/helpers": HELPERS},
            fetch=[f"/tmp/{name}" for name in JOBS],
            timeout=240,
        )
        cls.results = dict(zip(JOBS, cls.boot.results))

    def setUp(self):
        support.TestCase.setUp(self)  # the host's paranoid level does not matter

    def succeeded(self, name):
        result = self.results[name]
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result

    def recorded(self, name):
        result = self.succeeded(name)
        result.path = self.scratch / name
        result.path.write_bytes(self.boot.files[f"/tmp/{name}"])
        return result

    def assert_roughly_cpu_time(self, result, step):
        """An emulator on a busy host misses many of its timer's interrupts."""
        self.assert_matches_cpu_time(result.path, *facts(result.stdout, step), 100, least=0.25)

    def test_each_level_allows_or_names_its_cause(self):
        for name, (_, highest, subject) in REQUESTS.items():
            for level in LEVELS:
                with self.subTest(name, level=level):
                    if level <= highest:
                        self.assertEqual(self.succeeded(f"{name}{level}").stdout, "")
                        continue
                    denied = "all profiling" if level > 2 else subject
                    cause = f"perf_event_paranoid is {level}, which denies {denied}"
                    self.assertIn(cause, self.results[f"{name}{level}"].stdout)

    def test_cure_for_a_level_is_enough_and_no_more(self):
        for name, (_, highest, _) in REQUESTS.items():
            for level in range(highest + 1, LEVELS.stop):
                with self.subTest(name, level=level):
                    cure = f"sudo sysctl kernel.perf_event_paranoid={highest}"
                    self.assertIn(cure, self.succeeded(f"{name}{level}").stdout)

    def test_other_cures_work(self):
        for name, cause in ("tracefs", "may not read"), ("mlock", "locked memory"):
            with self.subTest(name):
                self.assertIn(cause, self.succeeded(name).stdout)
        self.assertRegex(self.results["group"].stderr, "before Linux 6.12.*\n.*add --no-inherit")
        self.succeeded("lone")

    def test_root_records_at_any_level(self):
        self.assertTrue(hits("burn", self.recorded("root").path))

    def test_ordinary_user_gets_whole_user_stacks_and_is_told(self):
        result = self.recorded("user")
        self.assertRegex(result.stderr, r"user code only.*\s+.*perf_event_paranoid=1")
        found = samples(result.path)
        self.assertEqual({names(sample)[-1] for sample in within("burn", found)}, {"_start"})
        self.assertNotIn(support.KERNEL, {frame["dso"] for s in found for frame in s["stack"]})

    def test_ptrace_stands_in_at_level_3(self):
        result = self.recorded("ptrace")
        self.assertRegex(result.stderr, "by ptrace.*paranoid is 3.*perf_event_paranoid=2")
        found = within("burn", samples(result.path))
        self.assertGreater(len(found), 10)  # of the 40 that are due
        self.assertEqual({names(sample)[-1] for sample in found}, {"_start"})

    def test_ptrace_lets_a_call_end_that_each_stop_undoes(self):
        self.assertIn("by ptrace", self.recorded("afresh").stderr)

    def test_burst_is_kept_whole(self):
        for name in "burst", "tight":
            with self.subTest(name):
                path = self.recorded(name).path
                found = within("touch_pages", samples(path))
                self.assertEqual([names(sample)[-1] for sample in found], ["_start"] * 256)
                self.assertEqual(report(path)["trust"]["lost"], 0)

    def test_cpus_give_whole_stacks_of_a_program_that_was_running(self):
        for name, cpus in ("all", [0] * 30 + [1] * 10), ("one", [1] * 10):
            with self.subTest(name):
                found = within("touch_pages", samples(self.recorded(name).path))
                self.assertEqual([sample["cpu"] for sample in found], cpus)
                self.assertEqual(
                    {(s["comm"], *names(s)[:4], names(s)[-1]) for s in found},
                    {("chores", "touch_pages", "step_touch", "take_steps", "main", "_start")},
                )

    def test_no_target_is_said_to_mean_the_whole_machine(self):
        self.assertIn("whole machine", self.recorded("all").stderr)
        self.assertNotIn("whole machine", self.recorded("clock").stderr)

    def test_clock_on_all_cpus_names_the_idle_task_and_the_kernel(self):
        result = self.recorded("clock")
        self.assert_roughly_cpu_time(result, "burn")
        idle = [sample for sample in samples(result.path) if sample["tid"] == 0]
        self.assertEqual({sample["comm"] for sample in idle}, {"swapper"})
        self.assertIn("do_idle", {frame["sym"] for sample in idle for frame in sample["stack"]})

    def test_cpu_that_comes_or_goes_is_sampled_or_said_to_be_left_out(self):
        cases = ("plug", None), ("plug_all", "went offline"), ("plug_late", "came online")
        for name, change in cases:
            with self.subTest(name):
                result = self.recorded(name)
                self.assertEqual(
                    sum(hits("touch_pages", result.path).values()), 30 if change else 40
                )
                self.assertEqual("left out" in result.stderr, bool(change), result.stderr)
                self.assertIn(f"CPU 1 {change}" if change else "wrote", result.stderr)

    def test_group_that_loses_its_cpu_does_not_count_backwards(self):
        text = self.succeeded("plug_stat").stderr
        counts = [int(count) for count in re.findall(r",(\d+),,page-faults", text)]
        self.assertIn(sum(counts), range(30, 10_000))
        self.assertIn("CPU 1 went offline", text)

    def kernel_functions(self, result):
        """Those of the samples in touch_pages(), whose user stacks must be whole."""
        found = within("touch_pages", samples(result.path))
        self.assertEqual([names(sample)[-1] for sample in found], ["_start"] * 20)
        return {f["sym"] for s in found for f in s["stack"] if int(f["ip"], 16) >= 1 << 63}

    def test_kernel_frames_are_named_on_another_machine(self):
        self.assertIn("asm_exc_page_fault", self.kernel_functions(self.recorded("frames")))

    def test_hidden_kernel_symbols_are_explained(self):
        result = self.recorded("hidden")
        self.assertEqual(self.kernel_functions(result), {None})
        self.assertIn("kernel.kptr_restrict=0", result.stderr)

    def test_forking_parent_keeps_its_samples(self):
        # Only the command is guarded from its start. Others are, once they are seen to fork.
        for name, fewest in ("parent", 30), ("grandchild", 15), ("running", 15):
            with self.subTest(name):
                count = len(within("step_brood", samples(self.recorded(name).path)))
                self.assertIn(count, range(fewest, 31))

    def test_forking_parent_matches_its_cpu_time(self):
        self.assert_roughly_cpu_time(self.recorded("churn"), "churn")
