"""The library's examples on this kernel. In a guest, those and the sampler's tests on Linux 6.1."""

import os
import unittest
from pathlib import Path

import guest
import support

BUILD = Path(os.environ.get("SONDE_BUILD", support.SONDE.parent)).resolve()
EXAMPLES = BUILD / "examples"


def fields(result):
    """The numbers of a line such as `a=1 b=2`, by name."""
    if result.returncode:
        raise AssertionError(f"{result.args} failed:\n{result.stdout}{result.stderr}")
    return {name: int(value) for name, value in (word.split("=") for word in result.stdout.split())}


class Examples:
    """Wakeups merge when the reader is kept waiting, so only their upper limits are exact."""

    def test_wake_every_wakes_once_for_each_n(self):
        found = fields(self.example("wake_every 100"))
        self.assertEqual(found["lost"], 0)
        # The sanitizers' own memory faults too.
        self.assertIn(found["samples"], range(1000, 1100 if support.SANITIZED else 1001))
        self.assertIn(found["wakeups"], range(5, 11))

    def test_wake_every_delivers_what_never_woke_it(self):
        found = fields(self.example("wake_every 2000"))
        self.assertEqual((found["wakeups"], found["lost"]), (0, 0))
        self.assertGreaterEqual(found["samples"], 1000)

    def test_watermark_signal_is_signalled_for_switches(self):
        found = fields(self.example("watermark_signal"))
        self.assertGreaterEqual(found["records"], 2 * 20)
        self.assertIn(found["signals"], range(5, found["records"] + 1))

    def test_watchpoint_traps_each_write(self):
        self.assertEqual(fields(self.example("watchpoint")), {"writes": 15, "traps": 15})


class OnThisKernel(Examples, unittest.TestCase):
    def example(self, command):
        name, *args = command.split()
        return support.run(EXAMPLES / name, *args)

    def test_wake_every_needs_a_positive_number(self):
        self.assertIn("usage", support.run(EXAMPLES / "wake_every", "0", status=2).stderr)


@unittest.skipIf(support.SANITIZED, "the guest runs the ordinary build")
class OnLinux61(Examples, unittest.TestCase):
    """No watermark signals there, so watermark_signal depends on the library's helper thread."""

    UNIT_TESTS = ("sampler_test", "sampler_wake_test")
    AS_USER = ("wake_every 100", "wake_every 2000", "watermark_signal", "watchpoint", *UNIT_TESTS)
    AS_ROOT = ("sample_system", "sample_system /cgroup/inner", "sample_system /tmp")

    @classmethod
    def setUpClass(cls):
        sample_system = support.build(
            "sample_system.c",
            f"-I{support.TESTS.parent}/include",
            f"-L{BUILD}",
            f"-Wl,-rpath,{BUILD}",
            "-lsonde",
        )
        programs = [
            sample_system,
            *(EXAMPLES / name for name in ("wake_every", "watermark_signal", "watchpoint")),
            *(BUILD / "tests" / name for name in cls.UNIT_TESTS),
        ]
        # Until some controller is enabled, new cgroups lack the implicit perf_event too.
        setup = (
            "sysctl kernel.perf_event_paranoid=2 && mkdir /cgroup && mount -t cgroup2 none /cgroup"
            " && echo +pids >/cgroup/cgroup.subtree_control && mkdir /cgroup/inner"
        )
        boot = guest.run([setup, *map(guest.as_user, cls.AS_USER), *cls.AS_ROOT], programs=programs)
        boot.results[0].check_returncode()
        cls.results = dict(zip(cls.AS_USER + cls.AS_ROOT, boot.results[1:]))

    def example(self, command):
        return self.results[command]

    def test_the_samplers_tests_pass(self):
        for result in map(self.example, self.UNIT_TESTS):
            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
            self.assertNotIn("SKIPPED", result.stdout + result.stderr)

    def test_all_cpus_are_sampled(self):
        found = fields(self.example("sample_system"))
        self.assertEqual(found, {"inside": 200, "outside": 14, "cpus": 0b11})

    def test_a_cgroup_is_sampled_alone(self):
        found = fields(self.example("sample_system /cgroup/inner"))
        self.assertEqual(found, {"inside": 200, "outside": 0, "cpus": 0b11})

    def test_another_folder_is_no_cgroup(self):
        self.assertIn("'/tmp' is not a cgroup", self.example("sample_system /tmp").stderr)
