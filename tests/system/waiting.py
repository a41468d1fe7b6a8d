"""What the tests of --off-cpu share: tests/programs/waits.c, and sums of wall-clock time."""

import support

MS = 1_000_000
RUNNING, BLOCKED, PREEMPTED = "cpu-clock", "offcpu-time", "preempted-time"


def program(*flags):
    return support.build("waits.c", *flags)


def told(output):
    """What the program has measured, by name. After an exec it is the last program's."""
    rows = [line.split() for line in output.splitlines()]
    return {row[0]: int(row[1]) for row in rows if len(row) == 2}


def lacks_stack(sample):
    return int(sample["stack"][0]["ip"], 16) == 0


def time_of(samples, function=None, event="", tid=None):
    """The nanoseconds under a function, in a state, of a thread."""
    return sum(
        sample["period"]
        for sample in samples
        if sample["event"].startswith(event)
        and tid in (None, sample["tid"])
        and (not function or function in support.names(sample))
    )


def time_without_stack(samples, **which):
    return time_of(filter(lacks_stack, samples), **which)
