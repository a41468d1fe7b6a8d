"""What the tests of `sonde record` share: driving tests/programs/chores.c, and its answers."""

import collections
import json
import os
import resource
import select
import signal
import subprocess
import time
import unittest
from pathlib import Path

import support

PAGE = resource.getpagesize()
IS_ROOT = os.geteuid() == 0
EACH_FAULT = ("-e", "page-faults", "-c", 1)

# One line of chores' output.
Fact = collections.namedtuple("Fact", "step pid tid value")


def chores():
    return support.build("chores.c", "-no-pie")


def address_of(symbol):
    return hex(support.addresses(chores())[symbol])


def facts(output, *steps):
    """What chores told of the given steps."""
    told = [Fact(**json.loads(line)) for line in output.splitlines() if line.startswith("{")]
    return [fact for fact in told if fact.step in steps]


def within(function, samples):
    """The samples that have `function` on their user stack."""
    return [sample for sample in samples if function in support.names(sample)]


def hits(function, path, key="tid"):
    """How many samples of a recording are within `function`, for each value of a field."""
    return collections.Counter(sample[key] for sample in within(function, support.samples(path)))


def sysctl(name):
    return int(Path("/proc/sys/kernel", name).read_text())


def require_paranoid(level, as_user=False):
    """Skips the test unless its user may do what this paranoid level allows."""
    if (as_user or not IS_ROOT) and sysctl("perf_event_paranoid") > level:
        raise unittest.SkipTest(f"an ordinary user needs perf_event_paranoid={level} for it")


def require_root(purpose):
    if not IS_ROOT:
        raise unittest.SkipTest(f"only root can {purpose}")


def require_pmu(name):
    if not Path("/sys/bus/event_source/devices", name).exists():
        raise unittest.SkipTest(f"this kernel has no {name} PMU")


def limit(which, soft, hard=None):
    """Options for Popen that set a limit of the child."""
    return {"preexec_fn": lambda: resource.setrlimit(which, (soft, soft if hard is None else hard))}


def wait_until(condition, what):
    deadline = time.monotonic() + support.TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.002)


def state(pid):
    """A process's state, as the letter that ps shows."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


class Job(subprocess.Popen):
    """A command in the background, in a session of its own, that may have chores in it."""

    def __init__(self, *command, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = list(map(str, command))
        super().__init__(command, bufsize=0, start_new_session=True, **{**pipes, **options})

    def expect(self, step):
        """Reads up to the next line that tells of `step`."""
        while select.select([self.stdout], [], [], support.TIMEOUT)[0]:
            line = self.stdout.readline().decode()
            if not line:
                raise AssertionError(f"it ended before its {step}:\n{self.finish(None).stderr}")
            for fact in facts(line, step):
                return fact
        raise AssertionError(f"gave up waiting for its {step}")

    def resume(self):
        """Ends one pause."""
        self.stdin.write(b"\n")

    def freeze(self):
        """Stops this one process, until it gets SIGCONT."""
        self.send_signal(signal.SIGSTOP)
        wait_until(lambda: state(self.pid) == "T", "it has stopped")

    def finish(self, status=0):
        """Ends all pauses, and returns the rest of the output. None allows any status."""
        out, err = (data.decode() for data in self.communicate(timeout=support.TIMEOUT))
        if status not in (None, self.returncode):
            raise AssertionError(f"{self.args} exited with {self.returncode}:\n{err}")
        result = subprocess.CompletedProcess(self.args, self.returncode, out, err)
        return support.check_sanitizers(result)

    def abandon(self):
        if self.returncode is None:  # else its id may be another's by now
            os.killpg(self.pid, signal.SIGKILL)
        self.__exit__(None, None, None)


class TestCase(support.TestCase):
    def setUp(self):
        super().setUp()
        require_paranoid(2)

    def start(self, *command, **options):
        job = Job(*command, **options)
        self.addCleanup(job.abandon)
        return job

    def start_recording(self, *args, as_user=False, **options):
        """Returns once it is sampling, which is when its file, the job's `path`, appears."""
        path = support.new_folder(0o777) / "perf.data"
        program = support.public(support.SONDE) if as_user else support.SONDE
        user = support.AS_USER if as_user else {}
        job = self.start(program, "record", "-o", path, *args, **user, **options)
        job.path = path
        wait_until(lambda: path.exists() or job.poll() is not None, "the recording has started")
        if not path.exists():
            self.fail(job.finish(None).stderr)
        return job

    def assert_matches_cpu_time(self, path, fact, frequency=999, least=0.7):
        """The samples within burn() stand for the time that chores measured there."""
        expected = fact.value * frequency / 1e9
        count = hits("burn", path)[fact.tid]
        self.assertGreater(count, least * expected, f"{expected:.0f} samples were due")
        # The clock event also counts the time that a hypervisor steals.
        self.assertLess(count, 1.6 * expected, f"{expected:.0f} samples were due")
