"""Call chains that end alike share their frames. Each must still be read as if it stood alone."""

import random
import re
import unittest

import perfdata
import support
from perfdata import CONTEXT_KERNEL, CONTEXT_USER

SIZE = 0x10000
STARTS = [SIZE * n for n in range(1, 4)]
IN_KERNEL = 0xFFFFFFFF81000010


def next_stack(rng, stack):
    """Leaf first. It keeps some of the outermost frames, which may be all."""
    inner = [rng.choice(STARTS) + 8 * rng.randrange(1, 4) for _ in range(rng.randrange(4))]
    return inner + stack[rng.randrange(len(stack) + 1) :] or stack


class Chains(unittest.TestCase):
    def test_each_frame_is_in_the_module_of_its_time(self):
        rng = random.Random(1)
        records, expected, mapped, stack = [], [], {}, [STARTS[0] + 8]
        for time in range(1, 3000):
            if time <= len(STARTS) or rng.random() < 0.05:
                start = STARTS[time % len(STARTS)]
                mapped[start] = f"/absent/{time}.so"
                records.append(perfdata.mmap(mapped[start], start, SIZE, time=time))
                continue
            stack = next_stack(rng, stack)
            kernel = [CONTEXT_KERNEL, IN_KERNEL] * rng.randrange(2)
            # No kernel changes context after the user's, but a file may.
            split = rng.randrange(len(stack)) if rng.random() < 0.1 else len(stack)
            chain = [*kernel, CONTEXT_USER, *stack[:split], CONTEXT_USER, *stack[split:]]
            records.append(perfdata.sample(time, chain[: -1 if split == len(stack) else None]))
            expected.append([mapped[address & -SIZE] for address in stack])
        path = support.new_folder() / "perf.data"
        path.write_bytes(perfdata.file(records))

        text = support.sonde("script", "-F", "ip,dso", "-i", path).stdout
        found = [re.findall(r"/absent/\d+\.so", block) for block in text.strip().split("\n\n")]
        self.assertEqual(len(found), len(expected))
        for number, (ours, truth) in enumerate(zip(found, expected)):
            self.assertEqual(ours, truth, f"sample {number}")
