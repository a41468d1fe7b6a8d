"""One allocation fails in each run. The result is right, or else an error says so."""

import os
import random
import unittest

import recording
import support
from recording import EACH_FAULT, chores, hits

# For each command, and each from another caller. Set it higher to try them all.
TRIES = int(os.environ.get("SONDE_FAILED_ALLOCATIONS", 2))
CALLERS = 3  # that tell one place from another

READERS = [
    "report",
    "report --stdio",
    "script --header",
    "evlist -v",
    "mem report",
    "annotate touch_pages",
    "view -o out.html",
    "export -o out.pb.gz",
    "export -o out.json",
    "export -o out.data",
]


@unittest.skipIf(support.SANITIZED, "the sanitizers bring their own allocator")
class Allocations(recording.TestCase):
    def attempt(self, args, number=0, **variables):
        """Runs sonde in an empty folder. The result's `files` are what it left there."""
        shim = support.build("failing_malloc.c", "-shared", "-fPIC")
        variables.update(LD_PRELOAD=str(shim), FAIL_ALLOCATION=str(number))
        folder = support.new_folder()
        options = {"cwd": folder, "env": {**os.environ, **variables}, "status": None}
        result = support.sonde(*args, **options)
        result.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        result.path = folder / "perf.data"
        return result

    def each_failure(self, *args):
        """Pairs of an undisturbed run and one in which an allocation has failed."""
        log = self.scratch / "log"
        whole = self.attempt(args, ALLOCATION_LOG=str(log))
        self.assertEqual(whole.returncode, 0, whole.stderr)
        calls = map(str.split, log.read_text().splitlines())
        numbers = sorted({tuple(call[1:][: 1 + CALLERS]): int(call[0]) for call in calls}.values())
        for number in random.Random(1).sample(numbers, min(TRIES, len(numbers))):
            yield whole, self.attempt(args, number)

    def assert_says_so(self, result, status=1):
        # A shortage while the options are read counts as theirs.
        self.assertIn(result.returncode, (status, 2), result.stderr)
        self.assertRegex(result.stderr, "out of memory|Cannot allocate memory")
        self.assertNotIn("damaged", result.stderr)

    def check_reader(self, *args, status=1):
        for whole, result in self.each_failure(*args):
            if result.returncode:
                self.assert_says_so(result, status)
            else:
                self.assertEqual(result.stdout, whole.stdout)
            if result.files or not result.returncode:
                self.assertEqual(result.files, whole.files)

    def test_readers(self):
        path = support.record("-d", *EACH_FAULT, chores(), "touch=9").path
        for command in READERS:
            with self.subTest(command):
                self.check_reader(*command.split(), "-i", path)
        self.check_reader("diff", path, path, status=2)

    def test_record(self):
        for mode in [], ["--switch-output"]:
            for _, result in self.each_failure("record", *mode, *EACH_FAULT, chores(), "touch=9"):
                self.assertFalse([name for name in result.files if name.startswith(".")])
                if result.returncode:
                    self.assert_says_so(result)
                else:
                    (path,) = result.path.parent.iterdir()
                    self.assertEqual(sum(hits("touch_pages", path).values()), 9)

    def test_stat(self):
        for _, result in self.each_failure("stat", "-e", "page-faults", "true"):
            self.assert_says_so(result)
