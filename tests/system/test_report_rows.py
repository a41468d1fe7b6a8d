"""The rows of `report` and the lines of `mem report`, against sums of simulated accesses."""

import collections
import json
import random

import accesses
import perfdata
import support

CODE = 0x10000
PIDS = (7, 8)
Access = collections.namedtuple("Access", "ip address source latency tid pid")


def seeded(count):
    rng = random.Random(1)
    far = [accesses.HEAP + rng.getrandbits(30) * 8 for _ in range(count // 4)]
    near = range(accesses.HEAP, accesses.HEAP + 64, 8)
    for _ in range(count):
        pid = rng.choice(PIDS)
        yield Access(
            CODE + rng.randrange(3),
            rng.choice(rng.choice([far, near])),
            accesses.L1 | rng.choice([accesses.LOAD, accesses.STORE]),
            rng.choice([0, 1, 30, 31, rng.getrandbits(31)]),
            pid + rng.choice([0, 10]),
            pid,
        )


def anonymous_code(pid):
    body = perfdata.words(CODE, 4096, 0) + b"//anon"
    return accesses.of_process(perfdata.MMAP, pid, body, perfdata.IN_USER)


class Rows(support.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.all = list(seeded(6000))
        cls.path = support.new_folder() / "perf.data"
        maps = [accesses.memory(accesses.HEAP, 1 << 33, pid) for pid in PIDS]
        maps += map(anonymous_code, PIDS)
        cls.path.write_bytes(accesses.file(maps + [accesses.access(*one) for one in cls.all]))

    def json(self, *args):
        return json.loads(support.sonde(*args, "--json", "-i", self.path).stdout)

    def rows(self, *args):
        return self.json("report", "--stdio", *args)["events"][0]["rows"]

    def test_addresses_are_summed_and_sorted(self):
        counts = collections.Counter((one.latency, one.address, one.pid) for one in self.all)
        expected = sorted(
            (-count * (latency or 1), -latency, address, f"[JIT] tid {pid}", count)
            for (latency, address, pid), count in counts.items()
        )
        found = [
            (-r["self"], -r["local_weight"], int(r["symbol_daddr"], 16), r["dso"], r["samples"])
            for r in self.rows("--mem-mode", "-s", "local_weight,symbol_daddr,dso")
        ]
        perfdata.assert_same(found, expected)

    def test_text_has_the_same_rows(self):
        keys = ("--mem-mode", "-F", "dso,weight,symbol_daddr,sample,local_weight")
        text = support.sonde("report", "-q", "-t", ";", "-i", self.path, *keys).stdout
        perfdata.assert_same(
            [[cell.strip() for cell in line.split(";")] for line in text.splitlines() if line],
            [
                [r["dso"], str(r["weight"]), "[.] " + r["symbol_daddr"]]
                + [str(r["samples"]), str(r["local_weight"])]
                for r in self.rows(*keys)
            ],
        )

    def test_jit_code_is_a_module_for_each_process(self):
        self.assertEqual(
            {row["dso"]: row["samples"] for row in self.rows("-s", "dso")},
            collections.Counter(f"[JIT] tid {one.pid}" for one in self.all),
        )

    def test_filter_takes_perfs_names_for_jit_code(self):
        own = sum(one.pid == 8 for one in self.all)
        for name, count in {"[JIT] tid 8": own, "/tmp/perf-8.map": own, "[jit]": 6000}.items():
            self.assertEqual(sum(row["samples"] for row in self.rows("-d", name)), count, name)
