"""Real recordings of many writers, from the folder that SONDE_CORPUS names."""

import csv
import functools
import os
import random
import re
import unittest
from pathlib import Path

import perfdata
import support
from support import sonde


def corpus():
    """Each recording, and its number of SAMPLE records."""
    root = Path(os.environ.get("SONDE_CORPUS", ""))
    if not (root / "recordings.tsv").exists():
        raise unittest.SkipTest("SONDE_CORPUS does not name a folder of recordings")
    with (root / "recordings.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    return [(root / row["file"], int(row["sample_records"]), row["exercises"]) for row in rows]


@functools.cache
def our_lines(path):
    return perfdata.sample_lines(support.SONDE, path)


def plain(lines):
    """Without the modifiers for host and guest, on which perfs differ where they make up a name."""
    return [(*line[:3], re.sub(r":?[HG]*:$", "", line[3]), *line[4:]) for line in lines]


class Corpus(support.TestCase):
    def test_each_has_its_number_of_samples(self):
        for path, count, kind in corpus():
            with self.subTest(path.name):
                samples = our_lines(path)
                # A sample that reads a group is printed for each member.
                if "READ" in kind:
                    samples = {sample[:2] for sample in samples}
                self.assertEqual(len(samples), count)

    def test_samples_are_those_of_the_newest_perf_that_reads_them(self):
        perfs = [perf for _, perf in sorted(support.perfs().items(), reverse=True)]
        compared = 0
        for path, count, _ in corpus():
            readings = (perfdata.sample_lines(perf, path, may_fail=True) for perf in perfs)
            theirs = (
                next((lines for lines in readings if len(lines) >= count), None) if count else []
            )
            if theirs:
                compared += 1
                with self.subTest(path.name):
                    perfdata.assert_same(plain(our_lines(path)), plain(theirs))
        self.assertGreater(compared, 20)

    def test_cut_and_corrupted_copies_are_survived(self):
        """CORRUPTIONS in the environment makes it a longer search."""
        choices = random.Random(1)
        small = [path.read_bytes() for path, _, _ in corpus() if path.stat().st_size < 40000]
        copy = self.scratch / "copy.data"
        for attempt in range(int(os.environ.get("CORRUPTIONS", 60))):
            data = bytearray(small[attempt % len(small)])
            for _ in range(choices.randrange(1, 30)):
                at = choices.randrange(len(data) - 8) & ~1
                value = choices.choice([0, 1, 8, 9, 22, 64, 66, 71, 81, 32772, 0xFFFF])
                data[at : at + 2] = value.to_bytes(2, "little")
            copy.write_bytes(data[: choices.randrange(2 * len(data))])
            source = {"input": copy.read_bytes()} if attempt % 3 == 0 else {}
            result = sonde(
                "script", "-i", "-" if source else copy, status=None, text=False, **source
            )
            self.assertIn(result.returncode, (0, 1), f"attempt {attempt}")
            self.assertTrue(result.returncode == 0 or result.stderr)
