"""The branch and memory modes of `sonde report`, and LBR call stacks, in hand-built recordings."""

import collections
import functools
import json
import os
import random
import unittest
from pathlib import Path

import perfdata
import precise_samples as built
import support
from test_report import event, perf, text, without_tip

L1_HIT, L2_HIT, STORE, UNKNOWN = 0x268100142, 0x468100442, 0x5080144, 0x1E05080021
REMOTE_HITM = 0x2026A800842 | 1 << 37 | 2 << 43
KERNEL = 2**64 - 2**30


@functools.cache
def symbols():
    return support.addresses(built.program())


def saved(contents):
    path = support.new_folder() / "perf.data"
    path.write_bytes(contents)
    return path


def places():
    return [symbols()[name] + at for name in ["main", "search", "look_up"] for at in [0, 5]]


@functools.cache
def accesses():
    """The path, and the address and latency of each sample."""
    pick = random.Random(1).choice
    data = [symbols()["table"] + 72, symbols()["counter"], built.HEAP + 8, built.HEAP + 16, 0x999]
    truth = [(pick(data), pick([0, 30, 200, 70000])) for _ in range(500)]
    samples = [
        built.access(
            time,
            pick(places()),
            address,
            pick([L1_HIT, L2_HIT, STORE, UNKNOWN, REMOTE_HITM]),
            (latency, pick([0, 7]), pick([0, 3])),
            pages=(pick([0, 4096, 1 << 21]), 4096),
        )
        for time, (address, latency) in enumerate(truth, 1)
    ]
    return saved(built.accesses(built.program(), samples)), truth


@functools.cache
def branches():
    """The path, and all of its branches."""
    pick = random.Random(2).choice
    flags = [built.MISPREDICTED, built.PREDICTED, built.PREDICTED | built.IN_TRANSACTION, 0]
    stacks = [
        [(pick(places()), pick(places()), pick(flags), pick([0, 3, 11])) for _ in range(n % 5)]
        for n in range(300)
    ]
    samples = [built.branch_stack(n, places()[0], one, 100) for n, one in enumerate(stacks, 1)]
    return saved(built.branch_stacks(built.program(), samples)), sum(stacks, [])


class Case(unittest.TestCase):
    def compare(self, path, *args):
        """perf marks an address that it cannot place as a hypervisor's."""
        with self.subTest(path=path.name, args=args):
            theirs = perf("report", "--stdio", "-f", "-i", path, *args).replace("[H]", "[.]")
            self.assertEqual(without_tip(text(path, *args)), without_tip(theirs))


class Memory(Case):
    def test_rows_are_weighted_by_latency(self):
        path, truth = accesses()
        expected = collections.Counter()
        for address, latency in truth:
            expected[address & -64] += latency or 1
        rows = event(path, "--mem-mode", "-s", "dcacheline")["rows"]
        self.assertEqual({int(row["dcacheline"], 16): row["self"] for row in rows}, expected)

    def test_data_is_named(self):
        rows = event(accesses()[0], "--mem-mode", "-s", "symbol_daddr,dso_daddr")["rows"]
        names = {row["symbol_daddr"]: row["dso_daddr"] for row in rows}
        self.assertEqual(names["table+0x48"], built.program().name)
        self.assertEqual(names[f"{built.HEAP + 8:#018x}"], "anon")

    def test_rows_are_in_order_for_any_keys(self):
        keys = ["local_weight", "local_ins_lat", "local_p_stage_cyc"]
        for seed in range(3):
            random.Random(seed).shuffle(keys)
            rows = event(accesses()[0], "--mem-mode", "-s", ",".join([*keys, "tlb"]))["rows"]
            ranks = [[row[key] for key in ["self", *keys]] for row in rows]
            self.assertEqual(ranks, sorted(ranks, reverse=True))

    def test_as_perf(self):
        for args in [
            "-n",
            "-s weight,ins_lat,p_stage_cyc",
            "-s phys_daddr,data_page_size,code_page_size",
            "-s mem,locked -t ,",
            "-s +comm -q",
        ]:
            self.compare(accesses()[0], "--mem-mode", *args.split())

    def test_wrong_modes_are_explained(self):
        for path, args, status, complaint in [
            (branches()[0], "--mem-mode", 1, "no memory accesses"),
            (accesses()[0], "-b", 1, "no branch stacks"),
            (accesses()[0], "-s mispredict", 1, "'mispredict' is of branches"),
            (branches()[0], "--no-branch-stack -s cycles", 1, "needs -b"),
            (branches()[0], "-b --mem-mode", 2, "either"),
            (branches()[0], "--fetch -s sym", 2, "--fetch"),
        ]:
            result = support.sonde("report", "-f", "-i", path, *args.split(), status=status)
            self.assertIn(complaint, result.stderr)


class Branches(Case):
    def test_summary_counts_each_branch(self):
        path, truth = branches()
        expected = collections.defaultdict(collections.Counter)
        for source, target, flags, cycles in truth:
            sums = {"count": 1, "mispredicted": flags & built.MISPREDICTED, "cycles": cycles}
            expected[source, target].update(sums)

        def address(end):
            name, _, offset = end["name"].partition("+")
            return symbols()[name] + int(offset or "0", 16)

        summary = json.loads(support.sonde("report", "-b", "--json", "-f", "-i", path).stdout)
        found = {
            (address(one["from"]), address(one["to"])): {key: one[key] for key in sums}
            for one in summary["events"][0]["branches"]
        }
        self.assertEqual(found, {ends: dict(sums) for ends, sums in expected.items()})

    def test_summary_shows_the_most_mispredicted(self):
        hot = (symbols()["main"] + 5, symbols()["search"], built.PREDICTED, 2)
        hard = (symbols()["look_up"] + 4, symbols()["look_up"] + 9)
        stack = [hot] * 6 + [(*hard, built.MISPREDICTED, 30), (*hard, built.PREDICTED, 10)]
        path = saved(built.branch_stacks(built.program(), [built.branch_stack(1, hot[0], stack)]))
        summary = support.sonde("report", "-b", "-f", "-i", path).stdout
        self.assertIn("8 branches in 1 sample, 12.5% mispredicted", summary)
        self.assertRegex(summary, r"Hottest.*\n +75.0% +6 +0.0% +2.0 +main\+0x5 +search\b")
        self.assertRegex(summary, r"missed.*\n +100.0% +2 +50.0% +20.0 +look_up\+0x4 +look_up\+0x9")

    def test_rows_are_of_branches_by_default(self):
        path, truth = branches()
        letters = collections.Counter(["N/A", "Y", "N"][one[2] & 3] for one in truth)
        rows = event(path, "-s", "mispredict")["rows"]
        self.assertEqual({row["mispredict"]: row["self"] for row in rows}, letters)
        self.assertEqual(event(path, "--no-branch-stack")["period"], 300 * 100)

    def test_as_perf(self):
        for args in ["-n", "-s srcline_from,srcline_to", "-s dso_to,cycles", "-s sym"]:
            self.compare(branches()[0], "-b", *args.split())

    def test_real_lbr_as_perf(self):
        path = Path(os.environ.get("SONDE_CORPUS", "/"), "recordings/quipper/perf.data.branch-4.14")
        if not path.exists():
            self.skipTest("SONDE_CORPUS names no corpus")
        self.compare(path, "-s", "comm,dso_from,dso_to", "-n")


class CallStacks(unittest.TestCase):
    def stack(self, ip, chain, misc=perfdata.IN_USER):
        main, search, look_up = (symbols()[name] for name in ["main", "search", "look_up"])
        calls = [(search + 5, look_up, 0, 0), (main + 5, search, 0, 0)]
        sample = built.branch_stack(1, ip, calls, chain=chain, misc=misc)
        path = saved(built.branch_stacks(built.program(), [sample], built.USER_CALL_STACK, True))
        lines = support.sonde("script", "-f", "-i", path, "-F", "ip").stdout.split()
        self.assertEqual([int(line, 16) for line in lines[-2:]], [search + 5, main + 5])
        return path, [int(line, 16) for line in lines[:-2]]

    def test_calls_replace_the_chain(self):
        ip = symbols()["look_up"] + 4
        path, innermost = self.stack(ip, [perfdata.CONTEXT_USER, ip, 0xBAD])
        self.assertEqual(innermost, [ip])
        children = {row["symbol"]: row["children"] for row in event(path)["rows"]}
        self.assertEqual(children, {"main": 1, "search": 1, "look_up": 1})
        args = ("script", "-f", "-i", path, "-F", "ip,sym")
        self.assertEqual(support.sonde(*args).stdout, perf(*args))

    def test_kernel_frames_come_first(self):
        entry = symbols()["look_up"]
        chain = [perfdata.CONTEXT_KERNEL, KERNEL]
        self.assertEqual(self.stack(KERNEL, chain, perfdata.IN_KERNEL)[1], [KERNEL, entry])
        chain += [perfdata.CONTEXT_USER, entry + 4]
        self.assertEqual(self.stack(KERNEL, chain, perfdata.IN_KERNEL)[1], [KERNEL, entry + 4])
