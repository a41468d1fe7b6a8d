"""`mem report`, on simulated samples with a known answer, real PEBS data and real page faults."""

import collections
import json
import os
import random
import re
from pathlib import Path
from unittest import mock

import accesses
import ibs
import perfdata
import spe
import support
from accesses import (
    HEAP,
    HITM,
    L1,
    L3,
    LOAD,
    PEER,
    RAM,
    STORE,
    TLB_HIT,
    TLB_MISS,
    access,
)

CODE = 0x401000


def mem(path, *args, **options):
    return support.sonde("mem", "report", "-f", "-i", path, *args, **options)


def overview(path, *args):
    return json.loads(mem(path, "--json", *args).stdout)


def samples_by_name(rows):
    counts = collections.Counter()
    for row in rows:
        counts[row["name"]] += row["samples"]
    return counts


def rows_of(text):
    return [line.split() for line in text.splitlines() if line.strip() and line[0] != "#"]


def spe_access(address, subclass=0, source=0):
    packets = spe.address(spe.VIRTUAL, address) + spe.data_source(source)
    return spe.operation(spe.MEMORY, subclass) + packets


class Case(support.TestCase):
    def write(self, samples, features={}):
        path = self.scratch / "perf.data"
        path.write_bytes(accesses.file([accesses.memory(HEAP, 1 << 30), *samples], features))
        return path

    def write_spe(self, operations):
        """Each is a thread and some packets."""
        recording, path = spe.Recording(), self.scratch / "spe.data"
        start, end = spe.address(spe.PC, CODE | spe.IN_USER), spe.timestamp(spe.FIRST_TICK)
        for tid, _ in operations:
            recording.name(tid, "work")
        recording.trace(0, b"".join(start + spe.context(t) + body + end for t, body in operations))
        path.write_bytes(recording.file())
        return path

    def perf_mem(self, path, *args):
        command = [support.newest_perf((7, 0)), "mem", "report", "-f", "-i", path, *args]
        return support.run(*command, **perfdata.own_home()).stdout


class Overview(Case):
    def mixed(self):
        samples = [access(CODE, HEAP + 8 * n, LOAD | RAM | TLB_MISS, n) for n in range(1, 1001)]
        samples += [access(CODE, HEAP, LOAD | L1 | TLB_HIT, 5)] * 2000
        samples += [access(CODE, HEAP, STORE | L1 | TLB_HIT)] * 1000
        random.Random(1).shuffle(samples)
        return self.write(samples)

    def test_known_percentiles(self):
        (event,) = overview(self.mixed())["events"]
        ram = {
            "samples": 1000,
            "sum": 500500,
            "p50": 500,
            "p90": 900,
            "p99": 990,
            "max": 1000,
        }
        self.assertEqual(event["levels"][0]["latency"], ram)
        self.assertEqual(
            [(row["operation"], row["name"], row["samples"]) for row in event["levels"]],
            [
                ("load", "RAM hit", 1000),
                ("load", "L1 hit", 2000),
                ("store", "L1 hit", 1000),
            ],
        )
        self.assertIsNone(event["levels"][2]["latency"])
        self.assertEqual([event["latency"][key] for key in ("p50", "p90", "p99")], [5, 700, 970])
        self.assertEqual(samples_by_name(event["tlb"]), {"L2 miss": 1000, "L1 or L2 hit": 3000})
        self.assertEqual(samples_by_name(event["mappings"]), {"//anon": 4000})

    def test_the_text_has_the_same_figures(self):
        rows = rows_of(mem(self.mixed()).stdout)
        self.assertIn("25.0% 98.0% 501 500 900 990 1000 load RAM hit".split(), rows)
        self.assertIn("25.0% - - - - - - store L1 hit".split(), rows)

    def test_periods_weigh_shares_and_percentiles(self):
        samples = [access(CODE, HEAP, LOAD | L1, 5, period=10)] * 90
        samples += [access(CODE, HEAP, LOAD | RAM, 300, period=9910)] * 10
        path = self.write(samples)
        self.assertIn(
            "99.1% 100.0% 300 300 300 300 300 load RAM hit".split(), rows_of(mem(path).stdout)
        )
        (event,) = overview(path)["events"]
        self.assertEqual((event["weighted"]["accesses"], event["latency"]["p50"]), (100000, 300))

    def test_missing_mappings_of_data_are_named(self):
        self.assertNotIn("record with -d", mem(self.mixed()).stdout)
        path = self.scratch / "bare.data"
        path.write_bytes(accesses.file([access(CODE, HEAP, LOAD | L1)], flags=0))
        self.assertIn("record with -d", mem(path).stdout)

    def test_registers_fill_the_fields_that_an_old_kernel_left_empty(self):
        full, empty = self.scratch / "full.data", self.scratch / "empty.data"
        ibs.write(full, ibs.ZEN2, 200, derives=True)
        with mock.patch("ibs.derived", return_value=(0, 0, ibs.NOTHING_KNOWN, 0)):
            ibs.write(empty, ibs.ZEN2, 200, derives=True)
        self.assertEqual(overview(empty)["events"], overview(full)["events"])

    def test_registers_alone_serve_script_and_the_table(self):
        full, raw = self.scratch / "full.data", self.scratch / "raw.data"
        ibs.write(full, ibs.ZEN4, 200, derives=True)
        ibs.write(raw, ibs.ZEN4, 200)
        fields, keys = "addr,data_src,weight,ins_lat", "local_weight,local_ins_lat"
        for args in ("script", "-F", fields), ("mem", "report", "-s", keys):
            self.assertEqual(*(support.sonde(*args, "-i", path).stdout for path in (raw, full)))

    def test_a_trace_without_branches_says_so(self):
        path = self.write_spe([(7, spe_access(HEAP))])
        self.assertIn("the trace has nothing", support.sonde("report", "-b", "-i", path).stdout)

    def test_spe_s_vector_arithmetic_is_no_access(self):
        add = spe.operation(spe.OTHER, 4) + spe.data_source(0)
        (event,) = overview(self.write_spe([(7, spe_access(HEAP)), (7, add)]))["events"]
        self.assertEqual((event["samples"], event["other_samples"]), (1, 1))

    def test_annotate_counts_one_sample_in_the_singular(self):
        path = self.scratch / "ibs.data"
        ibs.write(path, ibs.ZEN4, 1)
        text = support.sonde("annotate", "--stdio-color", "never", "-i", path).stdout
        self.assertIn("(1 sample,", text)

    def test_options_stand_on_either_side(self):
        path = self.mixed()
        text = support.sonde("mem", "-t", "store", "-i", path, "rep", "--json").stdout
        self.assertEqual(json.loads(text)["events"][0]["samples"], 1000)
        self.assertEqual(overview(path, "-t", "load")["events"][0]["samples"], 3000)
        self.assertEqual(overview(path, "-t", "load,store")["events"][0]["samples"], 4000)

    def test_filters(self):
        path = self.write([access(CODE, HEAP, LOAD | L1, 9, tid=7 + n, cpu=n) for n in range(5)])
        self.assertEqual(overview(path, "--tid", "8,9")["events"][0]["samples"], 2)
        self.assertEqual(overview(path, "-C", "1-3")["events"][0]["samples"], 3)
        self.assertIn("none that the options take", mem(path, "--tid", "99", status=1).stderr)

    def test_bad_input(self):
        path = self.scratch / "plain.data"
        path.write_bytes(perfdata.file([perfdata.sample(1)]))
        self.assertIn("sonde mem record", mem(path, status=1).stderr)
        self.assertIn("mem record", mem(path, "--stdio", status=1).stderr)
        self.assertIn("neither load nor store", mem(path, "-t", "lod", status=2).stderr)
        self.assertIn("'record' or 'report'", support.sonde("mem", status=2).stderr)

    def test_any_bits_at_all(self):
        rng = random.Random(2)
        wild = [access(*(rng.getrandbits(64) | 1 for _ in range(4))) for _ in range(2000)]
        path = self.write([*wild, access(2**64 - 1, 2**64 - 1, 2**64 - 1, 2**64 - 1)])
        self.assertEqual(overview(path)["events"][0]["samples"], 2001)
        self.assertIn("2,001 sampled accesses", mem(path).stdout)

    def test_simulated_ibs(self):
        path = self.scratch / "ibs.data"
        taken = ibs.write(path, ibs.ZEN4, 2000, derives=True)
        of_memory = [sample for sample in taken if sample.registers[4] & 3]
        (event,) = overview(path)["events"]
        self.assertEqual(event["other_samples"], len(taken) - len(of_memory))
        self.assertEqual(
            samples_by_name(event["functions"]),
            collections.Counter(sample.function for sample in of_memory),
        )
        addresses = [ibs.derived(ibs.ZEN4, sample)[0] for sample in of_memory]
        expected = collections.Counter(
            variable.name
            for variable in ibs.symbols(ibs.subject(), "Dd")
            for address in addresses
            if 0 <= address - variable.start < variable.size
        )
        self.assertEqual(samples_by_name(event["variables"]), expected)
        self.assertRegex(event["lines"][0]["name"], r"ibs_subject\.c:\d+$")

    def test_simulated_ibs_fetches_get_their_own_report(self):
        path = self.scratch / "ibs.data"
        taken = ibs.write(path, ibs.ZEN4, 200, pmus=["ibs_fetch"])
        text = mem(path).stdout
        self.assertIn(taken[0].function, text)
        self.assertRegex(text, "(?i)itlb")

    def test_simulated_spe_counts_each_access_once(self):
        path = self.scratch / "spe.data"
        path.write_bytes(spe.seeded(1, 1000, kinds=[spe.MEMORY]).file())
        (event,) = overview(path)["events"]
        self.assertEqual(event["samples"], 1000)
        self.assertGreaterEqual(event["latency"]["p50"], 40)

    def test_the_kernel_s_variables_after_it_has_moved(self):
        text, moved = 0xFFFFFFFF81000000, 0x4000000
        names = ["T _text", "T _etext", "D first", "d second", "D __stop_list", "B last", "B _end"]
        kallsyms = self.scratch / "kallsyms"
        kallsyms.write_text("".join(f"{text + 4096 * n:x} {s}\n" for n, s in enumerate(names)))
        start = text + moved
        image = perfdata.words(start, 4096, start) + b"[kernel.kallsyms]_text"
        samples = [access(CODE, start + 4096 * n + 8, LOAD | L1) for n in range(2, 7)]
        mapping = accesses.of_process(perfdata.MMAP, 2**32 - 1, image, perfdata.IN_KERNEL)
        (event,) = overview(self.write([mapping, *samples]), "--kallsyms", kallsyms)["events"]
        self.assertEqual(samples_by_name(event["variables"]), {"first": 1, "second": 1, "last": 1})
        self.assertEqual(samples_by_name(event["mappings"]), {support.KERNEL: 4, "[unknown]": 1})

    def test_real_page_faults(self):
        program = support.build("variables.cc")
        path = support.record("-e", "page-faults:u", "-c", "1", "-d", "--", program).path
        document = overview(path)
        (event,) = document["events"]
        self.assertTrue(event["page_faults"])
        self.assertEqual((event["levels"], event["tlb"], event["latency"]), ([], [], None))
        self.assertEqual(document["contended_lines"], [])
        self.assertIn("store::zeroed", samples_by_name(event["variables"]))
        text = mem(path).stdout
        self.assertIn("sampled page faults", text)
        self.assertNotRegex(text, "Latency|Level|cache line")
        self.assertIn("drop -t", mem(path, "-t", "load", status=1).stderr)


class Sharing(Case):
    def lines(self, samples, *args, features={}):
        return overview(self.write(samples, features), *args)["contended_lines"]

    def test_false_is_told_from_true(self):
        samples = []
        for n in range(4):
            thread = {"tid": 7 + n, "cpu": n}
            samples += [access(CODE + n, HEAP + 8 * n, STORE | L1, **thread)] * 3
            samples += [access(CODE + n, HEAP + 8 * n, LOAD | L3 | HITM, 100, **thread)]
            samples += [access(CODE, HEAP + 64, STORE | L1, **thread)]
            samples += [access(CODE, HEAP + 128, LOAD | L1, 4, **thread)]
            samples += [access(CODE, HEAP + 4096 + 64 * n, STORE | L1, **thread)]
        false, true = self.lines(samples)
        self.assertEqual((false["address"], false["sharing"]), (hex(HEAP), "false"))
        self.assertEqual(
            [(u["offset"], u["stores"], u["hitm"], u["tids"], u["cpus"]) for u in false["uses"]],
            [(8 * n, 3, 1, [7 + n], [n]) for n in range(4)],
        )
        self.assertEqual((true["address"], true["sharing"]), (hex(HEAP + 64), "true"))
        self.assertIn(
            "0 0 4 0 - 7-10 0-3".split(),
            [r[:7] for r in rows_of(mem(self.write(samples)).stdout)],
        )

    def test_verdicts_weigh_the_samples(self):
        hitm = LOAD | L3 | HITM
        apart = [(8, 0, STORE, 200), (8, 0, hitm, 200), (9, 8, STORE, 200), (9, 8, hitm, 200)]
        set_up = [(7, 0, STORE, 1), (7, 8, STORE, 1)]
        for verdict, touches in [
            ("false", apart + set_up),
            ("false", apart + [(8, 8, STORE, 1), (9, 0, LOAD, 1)]),
            ("false", [(8, 0, hitm, 99), (9, 8, hitm, 99)]),
            ("false", [(8, 0, hitm, 99), (9, 8, hitm, 99)] + set_up),
            ("false", [(7, 0, STORE, 99), (8, 8, hitm, 99), (9, 8, hitm, 99)]),
            ("true", [(8, 0, hitm, 9), (9, 0, hitm, 9)]),
            ("true", [(8, 0, STORE, 200), (9, 0, STORE, 200), (7, 8, STORE, 1)]),
            ("true", [(8, 0, STORE, 200), (8, 8, STORE, 200), (9, 0, hitm, 2), (9, 8, hitm, 2)]),
            ("mixed", apart + [(8, 16, STORE, 200), (9, 16, STORE, 200)]),
            ("unclear", [(8, 0, hitm, 9)]),
        ]:
            samples = []
            for tid, offset, source, count in touches:
                samples += [access(CODE, HEAP + offset, source, tid=tid)] * count
            with self.subTest(touches=touches):
                self.assertEqual([line["sharing"] for line in self.lines(samples)], [verdict])

    def test_a_read_modify_write_is_a_store(self):
        atomic_adds = self.write_spe([(tid, spe_access(HEAP, subclass=6)) for tid in (7, 8)])
        path = self.scratch / "ibs.data"
        registers = [3 << 17, CODE, 0, 0, 1 << 17 | 3, HEAP, 0, 0]
        ops = [ibs.Sample("ibs_op", None, CODE, registers)] * 2
        path.write_bytes(perfdata.file(*ibs.recording(ibs.ZEN4, ops)))
        for file in atomic_adds, path:
            (line,) = overview(file)["contended_lines"]
            self.assertEqual((line["sharing"], line["stores"]), ("true", 2))

    def test_a_peer_s_cache_takes_a_second_thread(self):
        alone = [(7, spe_access(HEAP + 64 * n, source=10)) for n in range(9)]
        self.assertEqual(overview(self.write_spe(alone))["contended_lines"], [])
        text = mem(self.write_spe([*alone, (8, spe_access(HEAP))])).stdout
        self.assertRegex(text, r"(?s)64 bytes: 1\n.*Stores +Peer")

    def test_loads_from_a_peer_prove_neither(self):
        samples = [access(CODE, HEAP + 8 * n, LOAD | L3 | PEER, 80, tid=7 + n) for n in range(2)]
        self.assertEqual([line["sharing"] for line in self.lines(samples)], ["unclear"])

    def test_processes_share_only_shared_memory(self):
        samples = []
        for pid, start in (7, 0x10000), (8, 0x31000):
            offset = start & 0x1000
            samples += [
                accesses.memory(HEAP, 4096, pid),
                accesses.memory(start, 8192, pid, "/dev/shm/queue", inode=5, offset=offset),
                access(CODE, HEAP, STORE | L1, tid=pid, pid=pid),
                access(CODE, start - offset + 4096 + pid, STORE | L1, tid=pid, pid=pid),
            ]
        (line,) = self.lines(samples)
        self.assertEqual((line["mapping"], line["mapping_offset"]), ("/dev/shm/queue", "0x1000"))

    def test_a_line_shows_its_busiest_uses(self):
        samples = [access(CODE, HEAP, STORE | L1, tid=7 + n) for n in range(2)]
        samples += [access(CODE, HEAP + 8, LOAD | L1, cpu=n) for n in range(3)]
        samples += [access(CODE, HEAP + 16, LOAD | L1)] * 50
        rows = rows_of(mem(self.write(samples), "--top", "1").stdout)
        self.assertIn(["16", "50", "0"], [row[:3] for row in rows])

    def test_the_size_of_a_line(self):
        samples = [access(CODE, HEAP + 64 * n, STORE | L1, tid=7 + n) for n in range(2)]
        self.assertEqual(len(self.lines(samples)), 0)
        self.assertEqual(len(self.lines(samples, features=accesses.caches(128))), 1)
        self.assertEqual(len(self.lines(samples, "--line-size", "128")), 1)

    def test_random_accesses_against_a_model(self):
        rng, samples = random.Random(3), []
        storers, transfers, counts = (
            collections.defaultdict(set),
            set(),
            collections.Counter(),
        )
        for _ in range(20000):
            tid, address = rng.randrange(10, 14), HEAP + 8 * rng.randrange(30000)
            (source,) = rng.choices([LOAD, STORE, LOAD | HITM], [70, 29, 1])
            samples.append(access(CODE + rng.randrange(3), address, source, tid=tid, pid=tid // 2))
            line = tid // 2, hex(address & -64)
            counts[line] += 1
            storers[line] |= {tid} if source == STORE else set()
            transfers |= {line} if source & HITM else set()
        self.assertEqual(
            {(line["pid"], line["address"]): line["samples"] for line in self.lines(samples)},
            {line: n for line, n in counts.items() if line in transfers or len(storers[line]) > 1},
        )


class BesidePerf(Case):
    def real_pebs(self):
        if "SONDE_CORPUS" not in os.environ:
            self.skipTest("SONDE_CORPUS is not set")
        return Path(os.environ["SONDE_CORPUS"], "recordings/quipper/perf.data.weight_struct")

    def test_real_pebs_has_its_known_values(self):
        (event,) = overview(self.real_pebs())["events"]
        self.assertEqual((event["latency"]["sum"], event["latency"]["max"]), (1725, 249))
        self.assertEqual(
            samples_by_name(event["levels"]),
            {"LFB/MAB hit": 5, "L1 hit": 4, "L2 hit": 1, "L3 hit": 4},
        )

    def test_the_table(self):
        path = self.scratch / "ibs.data"
        ibs.write(path, ibs.ZEN4, 500, derives=True)
        for options in [], ["-t", "store"], ["-p"], ["-s", "sym,tlb,local_weight"]:
            ours, theirs = mem(path, "--stdio", *options), self.perf_mem(path, "--stdio", *options)
            theirs = re.sub(r"(?m) - +- *$", "", theirs)  # its empty columns of IPC
            perfdata.assert_same(sorted(rows_of(ours.stdout)), sorted(rows_of(theirs)))

    def test_plain_names_of_keys(self):
        path = self.real_pebs()
        self.assertEqual(
            mem(path, "-s", "level,function,line,data,mapping,cacheline").stdout,
            mem(path, "-s", "mem,sym,srcline,symbol_daddr,dso_daddr,dcacheline").stdout,
        )

    def test_the_dump(self):
        path = self.scratch / "ibs.data"
        ibs.write(path, ibs.ZEN4, 300, derives=True)
        for options in [], ["-p", "--data-page-size", "-x", ","]:
            ours, theirs = mem(path, "-D", *options).stdout, self.perf_mem(path, "-D", *options)
            # perf pads its first line only.
            without_second = [re.sub("\n.*", "", text, 1).splitlines() for text in (ours, theirs)]
            perfdata.assert_same(*without_second)
