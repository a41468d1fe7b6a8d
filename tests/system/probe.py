"""Records tests/programs/chain.c and its like, which take their samples at known places."""

import os
import platform
import unittest

from support import PROGRAMS, build, record, run

if platform.machine() != "x86_64":
    raise unittest.SkipTest("the programs with known stacks are written for x86-64")

PROBE = ("-e", "mem:0x10000000:w", "-c", "1")
LARGEST_COPY = ("--call-graph", "dwarf,65528")  # an ordinary user's rings may call for less


def chain(*flags, calls=None, compiler=None):
    """Builds chain.c. `calls` gives calls.c flags of its own."""
    callees = PROGRAMS / "calls.c" if calls is None else build("calls.c", "-c", *calls)
    return build("chain.c", callees, *flags, compiler=compiler)


def record_probe(*command, flags=LARGEST_COPY, **options):
    """The recording of a command's writes to the probe."""
    return record(*PROBE, *flags, "--", *command, **options).path


def run_perf(perf, *args, **options):
    """Runs perf with no configuration, no cache of binaries and no debuginfod."""
    environment = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", "PERF_CONFIG": os.devnull}
    return run(perf, *args, env=environment, **options)
