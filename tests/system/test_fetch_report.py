"""`sonde report --fetch`, on simulated IBS samples whose sums are known."""

import collections
import json

import ibs
import support
from support import sonde


class FetchReport(support.TestCase):
    def write(self, cpu, count, **options):
        self.path = self.scratch / "ibs.data"
        return ibs.write(self.path, cpu, count, **options)

    def report(self, *options, **more):
        return sonde("report", "--fetch", "-i", self.path, *options, **more)

    def event(self, *options):
        (event,) = json.loads(self.report("--json", *options).stdout)["events"]
        return event

    def test_sums_and_percentiles_are_those_of_the_samples(self):
        controls = collections.defaultdict(list)
        for sample in self.write(ibs.ZEN4, 3000, pmus=["ibs_op", "ibs_fetch"]):
            if sample.pmu == "ibs_fetch":
                controls[sample.function].append(sample.registers[0])
                controls["ibs_fetch//"].append(sample.registers[0])
        event = self.event()
        self.assertEqual(len(event["functions"]), len(controls) - 1)
        totals = [row["latency"]["total"] for row in event["functions"]]
        self.assertEqual(totals, sorted(totals, reverse=True))
        misses = {"icache": 51, "l1_tlb": 55, "l2_tlb": 56, "l2": 58, "op_cache": 60, "l3": 61}
        for row in [event, *event["functions"]]:
            words = controls[row["name"]]
            latencies = sorted(ibs.bits(word, 32, 47) for word in words)
            self.assertEqual(row["latency"]["total"], sum(latencies))
            for name, share in {"p50": 50, "p90": 90, "p99": 99, "max": 100}.items():
                self.assertEqual(row["latency"][name], latencies[(share * len(words) - 1) // 100])
            for name, bit in misses.items():
                known = [word for word in words if name != "l2" or ibs.bits(word, 50)]
                count = sum(ibs.bits(word, bit) for word in known)
                self.assertEqual(row[name + "_miss"], {"count": count, "of": len(known)})

    def test_filters_choose_samples(self):
        chosen = self.write(ibs.ZEN5, 400, pmus=["ibs_fetch"])
        self.assertEqual(self.event("--tid", ibs.PID)["samples"], 400 // ibs.THREADS)
        in_scan = sum(sample.function == "scan" for sample in chosen)
        self.assertEqual(self.event("-S", "scan")["samples"], in_scan)
        self.assertIn("No instruction fetches", self.report("-S", "absent").stdout)

    def test_the_table_has_only_the_columns_that_the_cpu_can_fill(self):
        for cpu, columns in (ibs.ZEN3, "L2"), (ibs.ZEN4, "Op cache L1i L2 L3"):
            chosen = self.write(cpu, 200, pmus=["ibs_fetch"])
            text = " ".join(self.report().stdout.split())
            self.assertIn(f"max {columns} L1 ITLB L2 ITLB Aborted Function 100.00% 200 ", text)
            self.assertIn(f"% {chosen[0].function} (ibs_subject)", text)

    def test_other_recordings_are_refused_with_advice(self):
        self.write(ibs.ZEN4, 10)
        self.assertIn("record -R -e ibs_fetch//", self.report(status=1).stderr)
