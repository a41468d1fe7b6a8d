"""What the tests of finding files share: tests/programs/named_work.c, and recordings of it."""

import os
import re
import shutil
import unittest

import recording
import support
from support import build, require, run

AT_PROBE = ("-e", "mem:0x10000000:w", "-c", 1)
NO_ID = "-Wl,--build-id=none"
RIGHT = ["right", "middle", "main"]


def work(*flags):
    return build("named_work.c", "-g", "-fno-omit-frame-pointer", *flags)


def impostor(*flags):
    """The same code at the same addresses, under another name."""
    return work("-DWORK=wrong", *flags)


def build_id(program):
    return re.search(r"Build ID: (\w+)", run(require("readelf"), "-n", program).stdout)[1]


def by_build_id(program):
    digits = build_id(program)
    return f".build-id/{digits[:2]}/{digits[2:]}"


def place(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, path)
    return path


def objcopy(source, path, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    run(require("objcopy"), *flags, source, path)
    return path


def perf_record(*command, ids="mmap", flags=("-g", *AT_PROBE), home=None):
    """Records with build IDs in the mappings, in the header, or (None) nowhere.

    The build-ID cache is filled only if there is a `home` for it.
    """
    version, perf = min(support.perfs().items())
    if version < (5, 12):
        raise unittest.SkipTest("this perf cannot put build IDs in mappings")
    apart = ["--no-buildid-mmap"] if version >= (6, 17) else []
    choice = {"mmap": ["--buildid-mmap"], "header": apart, None: [*apart, "-B"]}[ids]
    path = support.new_folder() / "perf.data"
    run(
        *(perf, "record", "-o", path, "--no-bpf-event", "--all-user", *flags, *choice),
        *([] if home else ["-N"]),
        *("--", *command),
        env={**os.environ, "HOME": str(home or path.parent), "DEBUGINFOD_URLS": ""},
    )
    return path


class TestCase(recording.TestCase):
    def setUp(self):
        super().setUp()
        recording.require_pmu("breakpoint")
        self.program = self.scratch / "bin/program"

    def stack(self, path, *args):
        """The innermost three names of the last sample."""
        found = support.samples(path, "--buildid-dir", self.scratch, *args)
        return support.names(found[-1])[:3]

    def assert_named(self, path, *args):
        self.assertEqual(self.stack(path, *args)[0], "right")

    def assert_unnamed(self, path, *args):
        self.assertIsNone(self.stack(path, *args)[0])
