"""The options that choose among samples, against a choice that the test makes itself."""

import functools
import os
import pty
import random
import shlex
import subprocess
import time
from pathlib import Path

import perfdata
import recording
import support
from support import sonde

FIELDS = ("-F", "comm,pid,tid,cpu,time,ip,sym,dso", "-G", "--no-inline")


@functools.cache
def recorded():
    """Three processes with two names, and their samples."""
    split = shlex.quote(str(support.build("split.c")))
    command = f"{split} & {split}; wait; head -c 30M /dev/zero | md5sum"
    path = support.record("--sample-cpu", "sh", "-c", command).path
    return path, support.samples(path, *FIELDS)


def seconds(nanoseconds):
    return f"{nanoseconds // 10**9}.{nanoseconds % 10**9:09}"


def leaf(sample):
    return sample["stack"][0]


class Filters(recording.TestCase):
    def setUp(self):
        super().setUp()
        self.path, self.all = recorded()

    def check(self, options, takes):
        wanted = [sample for sample in self.all if takes(sample)]
        self.assertTrue(wanted)
        self.assertEqual(support.samples(self.path, *FIELDS, *options), wanted)

    def test_tasks_and_cpus(self):
        last = self.all[-1]
        self.check(["--pid", last["pid"]], lambda s: s["pid"] == last["pid"])
        self.check([f"--tid={last['tid']},1"], lambda s: s["tid"] == last["tid"])
        self.check(["-C", last["cpu"]], lambda s: s["cpu"] == last["cpu"])
        self.check(["-c", "md5sum, head"], lambda s: s["comm"] in ("md5sum", "head"))

    def test_code(self):
        self.check(["-S", "light"], lambda s: leaf(s)["sym"] == "light")
        self.check(["-S", "light", "-S", "heavy"], lambda s: leaf(s)["sym"] in ("light", "heavy"))
        for name in "split", support.build("split.c"):
            self.check(["--dsos", name], lambda s: Path(leaf(s)["dso"]).name == "split")

    def test_a_list_as_an_editor_saves_it(self):
        names = self.scratch / "names.txt"
        names.write_bytes(b"\xef\xbb\xbflight \r\n\r\nheavy")
        self.check(["-S", f"file://{names}"], lambda s: leaf(s)["sym"] in ("light", "heavy"))

    def test_times_hold_to_the_nanosecond(self):
        rng = random.Random(4)
        for _ in range(5):
            a, b, c, d = sorted(sample["time"] for sample in rng.sample(self.all, 4))
            spans = f"{seconds(a)},{seconds(b)} {seconds(c)},{seconds(d)}"
            self.check(["--time", spans], lambda s: a <= s["time"] <= b or c <= s["time"] <= d)
        self.check(["--time", f",{seconds(a)}"], lambda s: s["time"] <= a)
        self.check(["--time", f"{seconds(d)},"], lambda s: s["time"] >= d)

    def test_slices_share_no_sample_and_miss_none(self):
        for spans in ["25%/1", "25%/2", "25%/3,25%/4"], ["0%-12.5%", "12.5%-100%"]:
            parts = [support.samples(self.path, *FIELDS, "--time", span) for span in spans]
            self.assertEqual(sum(parts, []), self.all)
            self.assertTrue(all(parts))

    def test_counters_grow_from_samples_that_are_left_out(self):
        split = support.build("split.c")
        path = support.record("-e", "{cpu-clock,task-clock}:S", "--no-inherit", split).path
        whole = support.samples(path, "-F", "time,period,event")
        start = whole[len(whole) // 2]["time"]
        later = support.samples(path, "-F", "time,period,event", "--time", f"{seconds(start)},")
        self.assertEqual(later, [sample for sample in whole if sample["time"] >= start])

    def test_bad_values_are_refused_with_their_option(self):
        for option, value in [
            *(("--time", text) for text in ["", "x", "2,1", "1,2x", "10%/11", "10%/0", "5%-101%"]),
            ("--pid", "me"),
            ("--cpu", "1-"),
            ("--symbols", ","),
            ("--dsos", "file:///no/such/list"),
            ("--symfs", "/no/such/folder"),
        ]:
            with self.subTest(option=option, value=value):
                result = sonde("script", "-i", self.path, option, value, status=2)
                self.assertIn(option, result.stderr)


class Progress(recording.TestCase):
    def read_slowly(self, stderr, **options):
        """Gives `report` a stream that takes more than a second to come."""
        end_of_round = perfdata.record(perfdata.FINISHED_ROUND)
        stream = perfdata.stream([perfdata.sample(time) + end_of_round for time in range(1, 100)])
        command = [support.SONDE, "report", "-i", "-"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": stderr}
        with subprocess.Popen(command, bufsize=0, **pipes, **options) as report:
            step = len(stream) // 12 + 1
            for at in range(0, len(stream), step):
                report.stdin.write(stream[at : at + step])
                time.sleep(0.1)
            errors = report.communicate(timeout=support.TIMEOUT)[1]
        self.assertEqual(report.returncode, 0)
        return errors

    def test_a_terminal_shows_it_and_is_left_clean(self):
        reader, terminal = pty.openpty()
        self.addCleanup(os.close, reader)
        name = os.ttyname(terminal)

        def take_terminal():
            os.close(os.open(name, os.O_RDWR))

        self.read_slowly(terminal, start_new_session=True, preexec_fn=take_terminal)
        os.close(terminal)
        shown = os.read(reader, 1 << 16)
        self.assertIn(b"\rReading: ", shown)
        self.assertTrue(shown.endswith(b"\r\033[K\r"), shown)

    def test_a_pipe_gets_none(self):
        self.assertEqual(self.read_slowly(subprocess.PIPE), b"")
