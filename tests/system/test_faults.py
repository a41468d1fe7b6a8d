"""`sonde record` when things go wrong: signals, a full disk, mistakes and refusals."""

import errno
import fcntl
import os
import re
import resource
import shutil
import signal
import termios
from pathlib import Path

import recording
import support
from recording import EACH_FAULT, chores, facts, hits, limit, within
from support import record, report, samples

FAILURE, USAGE = 1, 2


class TestCase(recording.TestCase):
    def assert_whole(self, path, touches):
        """Both sonde and perf read the file to its end, and find each touch."""
        self.assertIsNone(report(path)["trust"]["partial"])
        self.assertEqual(sum(hits("touch_pages", path).values()), touches)
        for version, perf in support.perfs().items():
            text = support.run(perf, "script", "-f", "-G", "-F", "ip,sym", "-i", path).stdout
            self.assertEqual(text.count("touch_pages"), touches, f"perf {version}")


class PassingThrough(TestCase):
    def test_exit_status_and_death_by_signal(self):
        cases = {
            "exit 0": 0,
            "exit 1": 1,
            "exit 127": 127,
            "exit 255": 255,
            "kill -TERM $$": -signal.SIGTERM,
            "kill -KILL $$": -signal.SIGKILL,
            "kill -PIPE $$": -signal.SIGPIPE,
            "ulimit -c 0; kill -SEGV $$": -signal.SIGSEGV,
        }
        for script, status in cases.items():
            with self.subTest(script):
                path = record("sh", "-c", script, status=status).path
                self.assertIsNone(report(path)["trust"]["partial"])

    def test_streams_and_arguments(self):
        script = 'cat; printf "[%s]" "$@" >&2'
        result = record("-q", "sh", "-c", script, "sh", "-o", "", "a b", "--", input="one\ntwo")
        self.assertEqual((result.stdout, result.stderr), ("one\ntwo", "[-o][][a b][--]"))

    def test_closed_streams_do_not_harm_the_recording(self):
        for closed in [0], [1], [2], [0, 2], [0, 1, 2]:
            with self.subTest(closed=closed):
                # The small ring makes sonde print a note as it starts.
                args = [*EACH_FAULT, "-m", "512K", chores(), "touch=9"]
                path = record(*args, preexec_fn=lambda: list(map(os.close, closed))).path
                self.assertEqual(sum(hits("touch_pages", path).values()), 9)

    def test_other_signals_reach_the_command_and_the_recording_goes_on(self):
        job = self.start_recording(*EACH_FAULT, chores(), f"listen={signal.SIGUSR2:d}", "touch=9")
        job.expect("listen")
        for number in signal.SIGUSR1, signal.SIGALRM, signal.SIGQUIT, signal.SIGUSR2:
            job.send_signal(number)
            self.assertEqual(job.expect("signal").value, number)
        job.finish()
        self.assert_whole(job.path, 9)

    def test_signals_that_end_it_leave_a_whole_file(self):
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            for send in os.kill, os.killpg:
                with self.subTest(signal=number.name, send=send.__name__):
                    args = [*EACH_FAULT, chores(), "touch=50", "pause"]
                    job = self.start_recording(*args, preexec_fn=default_signals)
                    job.expect("pause")
                    send(job.pid, number)
                    job.wait(support.TIMEOUT)
                    job.finish(-number)
                    self.assert_whole(job.path, 50)


def default_signals():
    """The tests may have been started in the background, or under nohup."""
    for number in signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)


class Terminal(TestCase):
    def start_on_terminal(self, *command):
        def take_terminal():
            default_signals()
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        self.keyboard, terminal = os.openpty()
        self.addCleanup(os.close, self.keyboard)
        self.addCleanup(os.close, terminal)
        self.terminal_name = os.ttyname(terminal)
        return self.start_recording(*EACH_FAULT, *command, stdin=terminal, preexec_fn=take_terminal)

    def test_command_reads_it_in_the_foreground(self):
        job = self.start_on_terminal("sh", "-c", 'tty; read line </dev/tty; echo "$line"')
        os.write(self.keyboard, b"typed\n")
        self.assertEqual(job.finish().stdout, f"{self.terminal_name}\ntyped\n")

    def test_ctrl_c_ends_the_command_and_leaves_a_whole_file(self):
        job = self.start_on_terminal(chores(), "touch=50", "pause")
        job.expect("pause")
        os.write(self.keyboard, b"\x03")
        self.assertIn("wrote", job.finish(-signal.SIGINT).stderr)
        self.assert_whole(job.path, 50)

    def test_ctrl_c_reaches_the_command_once(self):
        job = self.start_on_terminal(chores(), f"listen={signal.SIGUSR2:d}")
        job.expect("listen")
        # Held back, so that a second SIGINT could not merge with the first.
        job.freeze()
        os.write(self.keyboard, b"\x03")
        self.assertEqual(job.expect("signal").value, signal.SIGINT)
        job.send_signal(signal.SIGCONT)
        job.send_signal(signal.SIGUSR2)
        later = [fact.value for fact in facts(job.finish().stdout, "signal")]
        self.assertEqual(later, [signal.SIGUSR2])


class CutShort(TestCase):
    """What was sampled over a second before the fault is read, even with the program gone."""

    def setUp(self):
        super().setUp()
        self.program = Path(shutil.copy(chores(), self.scratch))
        steps = ["touch=200", "burn=1000", "pause", "touch=5000", "burn=1"]
        self.args = [*EACH_FAULT, self.program, *steps]

    def assert_start_is_read(self, path):
        self.program.unlink()
        found = within("touch_pages", samples(path))[:200]
        self.assertEqual([support.names(sample)[-1] for sample in found], ["_start"] * 200)
        self.assertTrue(report(path)["trust"]["partial"])

    def assert_fails_but_command_ends(self, job, code):
        result = job.finish(FAILURE)
        self.assertIn(os.strerror(code), result.stderr)
        self.assertEqual(len(facts(result.stdout, "burn")), 1)

    def test_sigkill(self):
        job = self.start_recording(*self.args)
        job.expect("pause")
        job.kill()
        job.finish(-signal.SIGKILL)
        self.assert_start_is_read(job.path)

    def test_file_size_limit(self):
        job = self.start_recording(*self.args)
        job.expect("pause")
        size = job.path.stat().st_size + 21  # within a record
        resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (size, size))
        self.assert_fails_but_command_ends(job, errno.EFBIG)
        self.assert_start_is_read(job.path)

    def test_full_disk(self):
        disk = support.new_folder()
        mounted = [support.require("unshare"), "-rm", "sh", "-c"]
        mounted += ['mount -t tmpfs -o size=256k tmpfs "$0" && exec "$@"', disk]
        if support.run(*mounted, "true", status=None).returncode:
            self.skipTest("this user cannot mount a tmpfs")
        job = self.start(*mounted, support.SONDE, "record", "-o", disk / "perf.data", *self.args)
        job.expect("pause")
        inside = Path(f"/proc/{job.pid}/root{disk}")
        with (inside / "perf.data").open("rb") as file:
            self.assertRaises(OSError, (inside / "filler").write_bytes, bytes(256 << 10))
            self.assert_fails_but_command_ends(job, errno.ENOSPC)
            (self.scratch / "copy").write_bytes(file.read())
        self.assert_start_is_read(self.scratch / "copy")


class LostOutput(TestCase):
    def test_help_that_cannot_be_written_is_a_failure(self):
        for args in ["--version"], ["record", "--help"]:
            with self.subTest(args), open("/dev/full", "wb") as full:
                result = support.sonde(*args, stdout=full, status=FAILURE)
                self.assertIn(os.strerror(errno.ENOSPC), result.stderr)

    def test_top_into_a_closed_pipe_ends_quietly_with_its_command(self):
        reader, writer = os.pipe()
        os.close(reader)
        args = "top", "--stdio", "-d", "0.1", "-e", "cpu-clock:u", "sleep", "600"
        with open(writer, "wb") as pipe:  # sleep would keep standard error open
            result = support.sonde(*args, stdout=pipe, status=-signal.SIGPIPE)
        self.assertNotIn("pipe", result.stderr)


class Starting(TestCase):
    EARLIER = {"perf.data": b"earlier", "perf.data.old": b"earliest"}

    def setUp(self):
        super().setUp()
        for name, contents in self.EARLIER.items():
            (self.scratch / name).write_bytes(contents)

    def files(self):
        return {path.name: path.read_bytes() for path in self.scratch.iterdir()}

    def assert_refused(self, args, *patterns, status=FAILURE, launcher=(), **options):
        """It says why, runs nothing, and leaves the folder as it was."""
        command = [*launcher, support.public(support.SONDE), "record", *args]
        result = support.run(*command, status=status, cwd=self.scratch, **options)
        for pattern in patterns:
            self.assertRegex(result.stderr, pattern)
        self.assertNotRegex(result.stderr, "Sanitizer|runtime error:")
        self.assertEqual(result.stdout, "")
        self.assertEqual(self.files(), self.EARLIER)

    def test_record_true_keeps_the_earlier_file_as_old(self):
        result = support.sonde("record", "true", cwd=self.scratch)
        self.assertRegex(result.stderr, r"wrote [\d,]+ bytes to perf.data")
        self.assertEqual(self.files().keys(), self.EARLIER.keys())
        self.assertEqual(self.files()["perf.data.old"], b"earlier")
        self.assertIsNone(report(self.scratch / "perf.data")["trust"]["partial"])

    def test_no_samples_are_explained(self):
        result = record("-e", "page-faults", "-c", 10**9, "true")
        self.assertRegex(result.stderr, r"samples +0: .*too short")
        self.assertEqual(samples(result.path), [])

    def test_command_that_cannot_run(self):
        cases = [
            ("no-such-command", 127, "command not found"),
            ("./missing", 127, "No such file"),
            ("./perf.data", 126, "Permission denied"),
        ]
        for command, status, cause in cases:
            with self.subTest(command):
                self.assert_refused([command], f"cannot run {command}: {cause}", status=status)

    def test_bad_options(self):
        cases = {
            "-e cpu-clok": "did you mean 'cpu-clock'",
            "-e cpu-clock/perod=1/": "did you mean 'period'",
            "-e sofware/config=0/": "did you mean 'software'",
            "-e cpu-clock:z": "unknown modifier 'z'",
            "-e {cpu-clock": "expected ',' or '}'",
            "-F 0": "-F: '0' is not a frequency",
            "-F fast": "-F: 'fast' is not a frequency",
            "-c -1": "-c: '-1' is not a whole number",
            "-c 99999999999999999999": "-c: .* is not a whole number",
            "-F 99 -c 5": "-F and -c",
            "-m 0": "-m: '0' is not",
            "-m 2G": "-m: .* at most 1G",
            "-k sundial": "-k: 'sundial' is none of monotonic",
            "-p 12x": "-p: '12x' is not",
            "-t ,": "-t: the list is empty",
            "-D 20-10": "-D: '10' is not",
            "-D 2000 --duration 1": "ends before -D",
            "--duration soon": "--duration: 'soon' is not a time",
            "-z23": "-z: '23' is not .* to 22",
            "--call-graph bts": "'bts' is not supported",
            "--call-graph dwarf,70000": "'70000' is not",
            "--quiet=yes": "--quiet takes no value",
            "--timestamp-filename": "--timestamp-filename is not supported",
        }
        for flags, message in cases.items():
            with self.subTest(flags):
                self.assert_refused([*flags.split(), "echo", "ran"], message, status=USAGE)

    def test_impossible_requests(self):
        nobody = recording.sysctl("pid_max")
        cases = {
            f"-p {nobody}": f"there is no process {nobody}",
            f"-t {nobody}": f"there is no thread {nobody}",
            "-o missing/perf.data": "cannot create missing/perf.data: No such file",
            "-o .": "Is a directory",
            "-m 1 --call-graph dwarf,65528": "raise -m",
            "-e software/config=999/": "does not have that event",
        }
        for flags, message in cases.items():
            with self.subTest(flags):
                self.assert_refused([*flags.split(), "echo", "ran"], message)

    def test_disk_that_is_full_from_the_start(self):
        options = limit(resource.RLIMIT_FSIZE, 0)
        self.assert_refused(["echo", "ran"], os.strerror(errno.EFBIG), **options)

    def test_seccomp(self):
        for code in errno.EPERM, errno.EACCES, errno.ENOSYS:
            with self.subTest(errno.errorcode[code]):
                launcher = [support.build("deny_perf_events.c"), code]
                cure = "To fix it: .*seccomp=unconfined"
                args = ["-e", "cpu-clock", "echo", "ran"]
                self.assert_refused(args, "seccomp filter", cure, launcher=launcher)

    def test_locked_memory(self):
        recording.require_paranoid(2, as_user=True)
        if recording.sysctl("perf_event_paranoid") < 0:
            self.skipTest("at perf_event_paranoid=-1, locked memory has no limit")
        size = f"{2 * recording.sysctl('perf_event_mlock_kb')}K"
        cure = r"To fix it: sudo sysctl kernel.perf_event_mlock_kb=\d+"
        options = {**support.AS_USER, **limit(resource.RLIMIT_MEMLOCK, 0)}
        self.assert_refused(["-m", size, "echo", "ran"], "locked memory", cure, **options)

    def test_descriptors(self):
        target = self.start(chores(), "crowd=100")
        target.expect("pause")
        args = ["-p", target.pid, "echo", "ran"]
        cure = r"To fix it: sudo prlimit .*--nofile=\d+"
        options = limit(resource.RLIMIT_NOFILE, 100)
        self.assert_refused(args, "limit of 100 open file descriptors", cure, **options)

    def test_no_pmu(self):
        devices = " ".join(os.listdir("/sys/bus/event_source/devices"))
        if re.search(r"\b(cpu|armv)", devices):
            self.skipTest("this machine has a PMU")
        cure = "To fix it: .*-e cpu-clock"
        self.assert_refused(["-e", "cycles", "echo", "ran"], "no hardware PMU", cure)
        self.assertRegex(record("true").stderr, "no hardware PMU.*CPU clock")

    def test_process_of_another_user(self):
        recording.require_root("start processes of two users")
        recording.require_paranoid(2, as_user=True)
        target = self.start(chores(), "pause")
        cause = f"process {target.pid} belongs to another user"
        for flag in "-p", "-t":
            with self.subTest(flag):
                args = [flag, target.pid, "echo", "ran"]
                self.assert_refused(args, cause, "To fix it: .*sudo", **support.AS_USER)
