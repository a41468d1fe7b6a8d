"""Simulated IBS recordings and real PEBS ones, beside perf's decoding and known answers."""

import json
import os
import random
import re
from pathlib import Path

import ibs
import perfdata
import support
from support import sonde

BOTH = ["ibs_op", "ibs_fetch"]


def perf(*args):
    return support.run(support.newest_perf((7, 3)), *args, "-f", **perfdata.own_home()).stdout


def assert_same_as_perf(*args):
    theirs = perf(*args).splitlines()
    perfdata.assert_same(sonde(*args, "-f").stdout.splitlines(), theirs)
    return theirs


class Case(support.TestCase):
    def write(self, cpu, count, **options):
        self.path = self.scratch / "ibs.data"
        return ibs.write(self.path, cpu, count, **options)


class Registers(Case):
    def test_the_dump_is_that_of_perf_for_any_bits(self):
        for cpu in ibs.CPUS:
            with self.subTest(cpu):
                self.write(cpu, 500, pmus=BOTH, is_wild=True)
                lines = assert_same_as_perf("report", "-D", "-i", self.path)
                self.assertGreater(sum("_ctl:" in line for line in lines), 450)

    def test_json_agrees_with_the_dump_of_perf(self):
        names = dict(
            pair.split("=")
            for pair in """
            MaxCnt=max_count Cnt=count CurCnt=count Lat=latency Comp=is_complete IcMiss=icache_miss
            L1TlbMiss=l1_tlb_miss L2TlbMiss=l2_tlb_miss RandEn=is_randomized L2Miss=l2_miss
            L3MissOnly=l3_miss_only FetchOcMiss=op_cache_miss FetchL3Miss=l3_miss CntCtl=counts_ops
            IbsItlbRefillLat=tlb_refill_latency LdLatEn=filters_latency TagToRetCtr=tag_to_retire
            CompToRetCtr=completion_to_retire OpReturn=is_return OpBrnTaken=is_taken
            OpBrnMisp=is_mispredicted BrnRet=is_branch BrnFuse=is_fused Microcode=is_microcode
            RmtSocket=is_remote_socket StrmSt=is_streaming CacheHitSt=is_line_owned LdOp=is_load
            RmtNode=is_remote_node DataSrc=source_code StOp=is_store DcL1TlbMiss=l1_tlb_miss
            DcL2TlbMiss=l2_tlb_miss DcL1TlbHit2M=l1_tlb_hit_2m DcL1TlbHit1G=l1_tlb_hit_1g
            DcL2TlbHit2M=l2_tlb_hit_2m DcL2TlbHit1G=l2_tlb_hit_1g DcMiss=l1_miss SwPf=is_prefetch
            DcMisAcc=is_misaligned DcWcMemAcc=is_write_combining DcUcMemAcc=is_uncached
            DcLockedOp=is_locked DcMissNoMabAlloc=no_miss_buffer OpMemWidth=width
            OpDcMissOpenMemReqs=open_requests DcMissLat=miss_latency TlbRefillLat=tlb_refill_latency
            """.split()
        )
        compared = set()
        for cpu in ibs.ZEN3, ibs.ZEN4, ibs.AFTER_ZEN5:
            self.write(cpu, 200, pmus=BOTH, is_wild=True)
            blocks = re.findall(r"(?s)event: 9\n(.*?)SAMPLE", perf("report", "-D", "-i", self.path))
            self.assertEqual(len(blocks), 200)
            for block, sample in zip(blocks, support.samples(self.path)):
                ours = sample.get("ibs_op") or sample.get("ibs_fetch", {})
                for name, value in re.findall(r"\b([A-Z]\w+) +(\d+)", block.split("\n\n", 1)[1]):
                    if names.get(name) in ours:
                        self.assertEqual(ours[names[name]], int(value), name)
                        compared.add(name)
        self.assertEqual(compared, names.keys())

    def test_json_leaves_out_what_is_not_valid(self):
        self.write(ibs.ZEN3, 500, pmus=BOTH)
        samples = support.samples(self.path)
        seen = {key for sample in samples for pmu in BOTH for key in sample.get(pmu, {})}
        self.assertLessEqual({"l2_miss", "latency", "miss_latency", "source"}, seen)
        self.assertFalse(seen & {"icache_miss", "l3_miss", "l3_miss_only", "is_line_owned"})
        for op in (sample["ibs_op"] for sample in samples if "ibs_op" in sample):
            self.assertEqual("is_taken" in op, op["is_branch"])
            if not op["is_load"] or op["is_prefetch"] or op["no_miss_buffer"]:
                self.assertNotIn("source", op)

    def test_registers_give_the_access_that_the_kernel_would_derive(self):
        def accesses(cpu, **options):
            self.write(cpu, 1000, **options)
            found = [sample.get("access", {}) for sample in support.samples(self.path)]
            for access in found:
                # The registers say more of the first, and are stricter about the second.
                access.pop("page_size", None)
                access.pop("physical_address", None)
            return found

        for cpu in ibs.CPUS:
            with self.subTest(cpu):
                expected = accesses(cpu, has_raw=False, derives=True)
                self.assertGreater(len({access.get("level") for access in expected}), 7)
                perfdata.assert_same(accesses(cpu), expected)


class Accesses(Case):
    def test_script_words_any_data_source_and_weight_as_perf_does(self):
        rng = random.Random(5)
        fields = 1 << 16 | 0b111 | 1 << 24 | 1 << 15 | 1 << 19 | 1 << 22
        sizes = [0, 512, 4096, 1 << 16, 2 << 20, 1 << 30, 16 << 30, 1 << 40, 5000]
        sources = [1 << bit for bit in range(64)] + [0, ibs.NOTHING_KNOWN]
        sources += [rng.getrandbits(51) & rng.getrandbits(51) for _ in range(3000)]
        sources += [rng.getrandbits(51) & ~(15 << 33) for _ in range(1000)]
        # perf has no words for the hops that are reserved, or for L0.
        sources = [source for source in sources if ibs.bits(source, 43, 45) < 5]
        sources = [source for source in sources if ibs.bits(source, 33, 36) != 7]
        records = [
            perfdata.record(
                perfdata.SAMPLE,
                perfdata.words(1, 0x1000, 7 << 32 | 7, time, rng.getrandbits(64), source)
                + perfdata.words(rng.getrandbits(52), rng.choice(sizes)),
                perfdata.IN_USER,
            )
            for time, source in enumerate(sources, 1)
        ]
        path = self.scratch / "sources.data"
        attrs = [perfdata.attr(kind=4, sample_type=fields)]
        path.write_bytes(perfdata.file(records, attrs, {6: ibs.text("x86_64")}))
        shown = "data_src,weight,ins_lat,retire_lat,phys_addr,data_page_size"
        command = "script", "-F", shown, "-i", path
        ours, theirs = sonde(*command).stdout.splitlines(), perf(*command).splitlines()
        self.assertEqual(len(ours), len(sources))
        perfdata.assert_same(ours[:60], theirs[:60])
        # perf cuts the data source at 99 characters, which moves the columns from then on.
        ours, theirs = ([line.rsplit(None, 5) for line in lines] for lines in (ours, theirs))
        perfdata.assert_same([[text[:99].rstrip(), *rest] for text, *rest in ours], theirs)
        assert_same_as_perf("report", "-D", "-i", path)

    def test_real_load_latency_samples(self):
        if not os.environ.get("SONDE_CORPUS"):
            self.skipTest("SONDE_CORPUS is not set")
        path = Path(os.environ["SONDE_CORPUS"]) / "recordings/quipper/perf.data.weight_struct"
        accesses = [sample["access"] for sample in support.samples(path)]
        self.assertEqual(len(accesses), 14)
        for access in accesses:
            self.assertEqual(access["operation"], "load")
            self.assertGreaterEqual(access["latency"], 64)  # its ldlat
        lines = perf("script", "-F", "addr,data_src,weight", "-i", path).splitlines()
        for access, line in zip(accesses, lines):
            self.assertEqual(int(access["address"], 16), int(line.split()[0], 16))
            self.assertEqual(access["latency"], int(line.split()[-1]))
            self.assertIn(f"|LVL {access['level']} {access['outcome']}|", line)
            self.assertIn(f"|TLB {' or '.join(access['tlb'])} {access['tlb_outcome']}|", line)

    def test_raw_ops_serve_memory_reports_as_the_kernels_fields_do(self):
        def reports(**options):
            self.write(ibs.ZEN4, 500, pmus=BOTH, **options)
            overview = json.loads(sonde("mem", "report", "--json", "-i", self.path).stdout)
            keys = "mem,sym,symbol_daddr,snoop,tlb,local_weight"
            table = sonde("mem", "report", "--stdio", "-s", keys, "-i", self.path).stdout
            return overview, table

        expected = reports(has_raw=False, derives=True)
        self.assertIn("lookup_data", expected[1])
        self.assertEqual(reports(), expected)
