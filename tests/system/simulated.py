"""Runs sonde on the simulated PMUs of tests/simulated, as one of the machines in tests/machines.

Pids, times, code addresses and stacks are true. A precise sample has the address of the sample
before it, and branches are the calls on the stack. Accesses are drawn from OPERATIONS. Options:

ignores_wakeups  PEBS batches although a wakeup every N samples is asked for, as before Linux 5.1
collisions       every AUX record says that samples collided
early_faults     CoreSight blames each fault on the instruction before it
skipped_loads    CoreSight has each fault return to the instruction after it
other_ids        CoreSight's trace IDs are not those that old kernels give

With SIMULATED_CODE in the environment, CoreSight traces only the function at that address.
"""

import collections
import functools
import json
import os
import unittest

import machines
import support
from perfdata import own_home
from support import AS_USER, SONDE, build, new_folder, perfs, public, run

PROGRAM = SONDE.parent / "tests/sonde_simulated"
LINE_SIZE = 64

# The Nth accesses the Nth cache line of `lines`, in workload().
Operation = collections.namedtuple("Operation", "kind level latency misses_tlb")
OPERATIONS = [
    Operation("load", "L1", 5, False),
    Operation("load", "L2", 40, False),
    Operation("load", "L3", 90, False),
    Operation("load", "RAM", 300, True),
    Operation("store", "L1", 0, False),
    Operation("branch", None, 0, False),
]


def workload():
    """`PROGRAM MILLISECONDS [THREADS]` spins in inner, called by middle, outer and main."""
    return build("simulated_work.c", "-O0", "-g", "-no-pie", "-fno-omit-frame-pointer")


@functools.cache
def data_address():
    return support.addresses(workload())["lines"]


def operation_at(address):
    index, rest = divmod(address - data_address(), LINE_SIZE)
    assert index >= 0 and not rest, hex(address)
    return OPERATIONS[index]


def sonde(machine, *args, without=(), as_user=False, env=(), simulate=(), **options):
    """Like support.sonde. `simulate` names options, and `without` what to leave out of sysfs.

    The result's `events` say what each hardware event on each CPU really did: its pmu, cpu,
    precise, samples, batched, lost, wakeups, traced, truncations, configs and filter.
    """
    log = new_folder(0o777) / "log"
    env = {
        **os.environ,
        **machines.environment(machine, tuple(without)),
        **{f"SIMULATED_{name.upper()}": "1" for name in simulate},
        "SIMULATED_DATA": hex(data_address()),
        "SIMULATED_LOG": str(log),
        **dict(env),
    }
    program, user = (public(PROGRAM), AS_USER) if as_user else (PROGRAM, {})
    result = support.check_sanitizers(run(program, *args, env=env, **user, **options))
    result.events = list(map(json.loads, log.read_text().splitlines())) if log.exists() else []
    return result


def record(machine, *args, command=("record",), work=(50,), **options):
    """Records the workload with the arguments `work`. The result's `path` is the file."""
    path = new_folder(0o777) / "perf.data"
    target = ("--", workload(), *work) if work else ()
    result = sonde(machine, *command, "-o", path, *args, *target, **options)
    result.path = path
    return result


def perf_script(path, *args, version=(7, 3), **options):
    """The lines that the perf of that version prints. Skips if there is none."""
    if version not in perfs():
        raise unittest.SkipTest("perf %d.%d is not installed" % version)
    command = (perfs()[version], "script", "-f", "-i", path, *args)
    return os.fsdecode(run(*command, **own_home(), **options).stdout).splitlines()


def total(result, what):
    return sum(event[what] for event in result.events)
