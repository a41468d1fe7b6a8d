"""Described machines: sysfs trees for SYSFS_PATH, made from the files in tests/machines.

A file starts with `arch` and `cpuid`. Then each `[PMU]` lists its files, one `PATH CONTENTS` a
line. {all}, {first} and {rest} stand for this machine's CPUs, so that events can be opened on them.
A line with {cpu} is repeated for each of them.
"""

import functools
import os
from pathlib import Path

from support import TESTS, new_folder

FOLDER = TESTS / "machines"
NAMES = sorted(path.stem for path in FOLDER.glob("*.txt"))
CPU = Path("/sys/devices/system/cpu")


def describe(name):
    """{PMU: {path: contents}}, with the machine's own facts under ""."""
    sections = {"": {}}
    section = sections[""]
    for line in (FOLDER / f"{name}.txt").read_text().splitlines():
        if line.startswith("["):
            section = sections.setdefault(line.strip("[]"), {})
        elif line and not line.startswith("#"):
            path, contents = line.split(" ", 1)
            section[path] = contents
    return sections


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(contents + "\n")


def make_sysfs(name, root, without=()):
    """Fills `root`, leaving out the PMUs and the PMU/PATH files in `without`."""
    cpus = [str(cpu) for cpu in range(os.cpu_count())]
    lists = {"all": ",".join(cpus), "first": cpus[0], "rest": ",".join(cpus[1:])}
    sections = describe(name)
    facts = sections.pop("")
    for pmu, files in sections.items():
        for path, contents in files.items():
            if pmu not in without and f"{pmu}/{path}" not in without:
                for cpu in cpus if "{cpu}" in path else cpus[:1]:
                    file = root / "bus/event_source/devices" / pmu / path.format(cpu=cpu)
                    write(file, contents.format(cpu=cpu, **lists))
    for file in ("online", "possible", "present"):
        write(root / "devices/system/cpu" / file, (CPU / file).read_text().strip())
    for cpu in cpus if facts["arch"] == "aarch64" else ():
        write(root / f"devices/system/cpu/cpu{cpu}/regs/identification/midr_el1", facts["cpuid"])
    return root


@functools.cache
def sysfs(name, without=()):
    """A tree that anyone may read, and that lasts as long as the tests."""
    return make_sysfs(name, new_folder(), without)


def environment(name, without=()):
    """The variables under which sonde and perf take this machine for that one."""
    return {"SYSFS_PATH": str(sysfs(name, without)), "PERF_CPUID": describe(name)[""]["cpuid"]}
