"""Reads stacks from the text of `script`, and judges them without asking the profiler."""

import functools
import re
import struct
from pathlib import Path
from typing import NamedTuple

from .harness import BenchError, Profiler, output_of

ENTRIES = {"_start", "_dl_start_user", "clone", "__clone", "clone3", "__clone3"}
LOADER = re.compile(r"/ld-linux[^/]*$")
LOADER_ENTRY_BYTES = 64  # the assembly stub from which the loader makes its calls
FRAME = re.compile(r"\s+([0-9a-f]+) (.*) \((.*)\)")


class Frame(NamedTuple):
    address: int
    symbol: str
    module: str


Stack = list[Frame]  # the leaf comes first


def read_stacks(profiler: Profiler, recording: Path) -> list[Stack]:
    """One stack for each sample; it is empty where the profiler found no frame."""
    flags = "-F tid,ip,sym,dso --no-inline --max-stack 8192".split()
    stacks: list[Stack] = []
    for line in output_of([profiler.path, "script", "-i", str(recording), *flags]).splitlines():
        if line.strip().isdigit():
            stacks.append([])
        elif line and stacks:
            stacks[-1].append(parse_frame(line))
    if not stacks:
        raise BenchError(f"{profiler.path} script shows no samples")
    return stacks


@functools.cache
def parse_frame(line: str) -> Frame:
    match = FRAME.fullmatch(line)
    if not match:
        raise BenchError(f"not a frame: {line!r}")
    return Frame(int(match[1], 16), match[2], match[3])


def is_whole(stack: Stack) -> bool:
    """Whether the outermost frame is where a thread really starts."""
    if not stack or not stack[-1].module.startswith("/"):
        return False
    root = stack[-1]
    if root.symbol in ENTRIES:
        return True
    # In a stripped file the entry has no name.
    if LOADER.search(root.module):
        return 0 <= root.address - entry_address(root.module) < LOADER_ENTRY_BYTES
    return len(stack) > 1 and stack[-2].symbol.startswith("__libc_start_main")


@functools.cache
def entry_address(path: str) -> int:
    with open(path, "rb") as elf:
        (e_entry,) = struct.unpack("=24xQ", elf.read(32))
    return int(e_entry)
