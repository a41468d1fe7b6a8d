"""The command `view`: where it writes, what it starts, and recording first."""

import os

import recording
import support
from support import sonde


class View(recording.TestCase):
    def view(self, *args, **options):
        environment = {"PATH": f"{self.scratch}:{os.environ['PATH']}", **options.pop("env", {})}
        return sonde("view", *args, cwd=self.scratch, env=environment, **options)

    def test_a_command_that_fails_gets_its_page_and_keeps_its_status(self):
        self.view("-e", "page-faults", "-c", 1, "--", "sh", "-c", "exit 3", status=3)
        self.assertIn("Content-Security-Policy", (self.scratch / "perf.html").read_text())
        self.assertTrue(support.samples(self.scratch / "perf.data"))

    def test_an_earlier_recording_does_not_pass_for_a_failed_one(self):
        support.record("true", output=self.scratch / "perf.data")
        self.assertTrue(self.view("--", "/no/such/program", status=None).returncode)
        self.assertFalse((self.scratch / "perf.html").exists())

    def test_a_command_without_dashes_gets_a_hint(self):
        for command in "/bin/sh", "make":
            self.assertIn(f"sonde view -- {command}", self.view(command, "-c", status=2).stderr)

    def test_a_page_that_cannot_be_written_is_refused_before_the_run(self):
        self.view("-o", "nowhere/perf.html", "--", "touch", "ran", status=1)
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_a_signal_ends_the_recording_and_the_page_follows(self):
        job = self.start(support.SONDE, "view", "--no-open", "--", "sleep", 60, cwd=self.scratch)
        recording.wait_until((self.scratch / "perf.data").exists, "it records")
        job.terminate()
        job.finish(None)
        self.assertTrue((self.scratch / "perf.html").exists())

    def test_the_recording_is_never_overwritten(self):
        path = support.record("true", output=self.scratch / "perf.data").path
        before = path.read_bytes()
        self.assertIn("overwrite", self.view("-o", "./perf.data", status=1).stderr)
        self.assertEqual(path.read_bytes(), before)

    def test_it_is_opened_only_on_a_desktop(self):
        opener, opened = self.scratch / "xdg-open", self.scratch / "opened"
        opener.write_text(f'#!/bin/sh\necho "$1" >>{opened}\n')
        opener.chmod(0o755)
        support.record("true", output=self.scratch / "perf.data")
        self.view("-o", "a.html")
        self.view("-o", "b.html", "--no-open", env={"DISPLAY": ":9"})
        self.view("-o", "-c; d.html", env={"DISPLAY": ":9"})
        recording.wait_until(lambda: opened.exists() and opened.read_text(), "it is opened")
        self.assertEqual(opened.read_text(), f"{self.scratch}/-c; d.html\n")
