"""record and mem record from end to end, on simulated PEBS, LBR and IBS. None of it is hardware."""

import os
import re
import shutil

import simulated
import support
from recording import Job, require_paranoid, require_root
from simulated import operation_at, perf_script, record, total
from support import names, samples

INTEL = ("skylake", "sapphire-rapids", "alder-lake")
AMD = ("zen3", "zen4")
CALLERS = ["middle", "outer", "main"]
FAST = ("-c", 200000)
FLAT = ("--call-graph", "none")


def leaf(sample):
    return sample["stack"][0]["sym"]


def precisions(result):
    return {(event["pmu"], event["precise"]) for event in result.events}


class Simulated(support.TestCase):
    def setUp(self):
        super().setUp()
        require_root("sample the kernel, as IBS must")

    def all_samples(self, result, *args):
        """Those in the file, which must be all that the PMU took."""
        found = samples(result.path, *args)
        self.assertEqual(len(found), total(result, "samples"))
        self.assertGreater(len(found), 20)
        return found

    def assert_mostly(self, values, wanted):
        self.assertGreater(values.count(wanted), len(values) // 2, values)


class SimulatedCycles(Simulated):
    def test_the_best_precision_is_found_and_stacks_are_whole(self):
        for machine, expected in {
            "skylake": {("cpu", 3)},
            "sapphire-rapids": {("cpu", 3)},
            "alder-lake": {("cpu_core", 3), ("cpu_atom", 3)},
            "zen3": {("ibs_op", 2)},
            "zen4": {("ibs_op", 2)},
            "neoverse": {("armv8_pmuv3_0", 3)},
        }.items():
            with self.subTest(machine):
                result = record(machine, "-e", "cycles:P", *FAST, work=[20])
                found = self.all_samples(result)
                self.assertLessEqual(precisions(result), expected)
                self.assert_mostly([names(sample)[:4] for sample in found], ["inner", *CALLERS])
                self.assertEqual("not precise" in result.stderr, machine == "neoverse")
                self.assertNotIn("they cover", result.stderr)
                self.assertEqual(len(perf_script(result.path, "-G", "-F", "ip")), len(found))

    def test_the_precise_address_is_kept_beside_the_stack_of_the_interrupt(self):
        result = record("skylake", "-e", "cycles:ppu", *FAST)
        precise = [int(line, 16) for line in perf_script(result.path, "-G", "-F", "ip")]
        stacks = [int(sample["stack"][0]["ip"], 16) for sample in self.all_samples(result)]
        self.assertNotEqual(precise, stacks)
        self.assert_mostly([ip == before for ip, before in zip(precise[1:], stacks)], True)


class SimulatedMemory(Simulated):
    def mem_record(self, machine, *args, **options):
        return record(machine, *FAST, *args, command=("mem", "record"), **options)

    def assert_known(self, machine, access):
        known = operation_at(int(access["address"], 16))
        latency = 0 if machine in AMD and known.level == "L1" else known.latency
        self.assertEqual(
            (access["operation"], access["level"], access.get("latency", 0)),
            (known.kind, known.level, latency),
        )
        self.assertEqual(access["tlb_outcome"] == "miss", known.misses_tlb)
        return known

    def test_accesses_have_their_known_values_in_sonde_and_perf(self):
        for machine in INTEL + AMD:
            with self.subTest(machine):
                result = self.mem_record(machine, work=[20])
                found = self.all_samples(result)
                accesses = [sample["access"] for sample in found if "access" in sample]
                seen = {self.assert_known(machine, access) for access in accesses}
                # Intel's default threshold leaves out hits in L1.
                self.assertEqual(seen, set(simulated.OPERATIONS[machine in INTEL : -1]))
                self.assertNotIn("they cover", result.stderr)
                lines = [line.split() for line in perf_script(result.path, "-F", "addr,weight")]
                self.assertEqual(
                    [(int(words[0], 16), int(words[-1])) for words in lines if words[0] != "0"],
                    [(int(one["address"], 16), one.get("latency", 0)) for one in accesses],
                )

    def test_type_and_latency_filter_loads(self):
        result = self.mem_record("sapphire-rapids", "-t", "load", "--ldlat", 100, work=[20])
        self.assertEqual({one["access"]["level"] for one in self.all_samples(result)}, {"RAM"})

    def test_physical_addresses_and_page_sizes_are_stored_beside_stacks(self):
        result = self.mem_record("alder-lake", "-g", "-p", "--data-page-size", work=[20])
        found = self.all_samples(result)
        for access in (sample["access"] for sample in found):
            self.assert_known("alder-lake", access)
            physical = int(access["address"], 16) % 4096 + (1 << 32)
            self.assertEqual(
                (access["physical_address"], access["page_size"]), (hex(physical), 4096)
            )
        self.assert_mostly([names(sample)[1:4] for sample in found], CALLERS)

    def test_the_data_of_a_running_process_is_named(self):
        job = Job(simulated.workload(), 60000)
        self.addCleanup(job.abandon)
        result = self.mem_record("skylake", "--pid", job.pid, "--duration", "100ms", work=())
        shown = support.sonde("script", "-i", result.path, "--show-mmap-events", "-F", "tid").stdout
        self.assertRegex(shown, rf"rw-p {simulated.workload()}")
        report = support.sonde("mem", "report", "-i", result.path).stdout
        self.assertRegex(report, r"\blines\b")


class SimulatedBranches(Simulated):
    def test_branches_are_named_when_the_program_is_gone(self):
        for machine in INTEL + ("zen4",):
            with self.subTest(machine):
                program = shutil.copy(simulated.workload(), self.scratch)
                result = record(machine, "-b", *FLAT, *FAST, program, 20, work=())
                theirs = perf_script(result.path, "-F", "brstacksym")
                os.unlink(program)
                ours = support.sonde("script", "-i", result.path, "-F", "brstacksym").stdout
                for lines in (ours.splitlines(), theirs):
                    self.assertEqual(len(lines), total(result, "samples"))
                    self.assert_mostly(
                        [
                            re.findall(r"(\w+)\+\w+/(\w+)\+\w+/(.)/././(\d)", line)[:2]
                            for line in lines
                        ],
                        [("middle", "inner", "P", "1"), ("outer", "middle", "M", "2")],
                    )

    def test_call_stacks_come_from_the_branch_records(self):
        result = record("skylake", "--call-graph", "lbr", *FAST, work=[20])
        found = self.all_samples(result)
        self.assert_mostly([names(sample)[:4] for sample in found], ["inner", *CALLERS])
        theirs = "\n".join(perf_script(result.path, "-F", "ip,sym")).strip().split("\n\n")
        self.assert_mostly([text.split()[1::2][:4] for text in theirs], ["inner", *CALLERS])


class SimulatedIbs(Simulated):
    def test_op_registers_reach_the_file(self):
        for machine in AMD:
            with self.subTest(machine):
                result = record(machine, "-e", "ibs_op//", "-R", *FAST, work=[20])
                found = self.all_samples(result)
                addresses = [one["access"]["address"] for one in found if "access" in one]
                self.assertEqual(len(set(addresses)), 5)
                dump = "\n".join(perf_script(result.path, "-D"))
                theirs = re.findall(r"IbsDCLinAd:\s+(\w+)", dump)
                self.assertEqual([hex(int(text, 16)) for text in theirs], addresses)

    def test_fetch_registers_reach_the_file(self):
        result = record("zen4", "-e", "ibs_fetch//", "-R", *FAST, work=[20])
        ours = [sample["ibs_fetch"]["latency"] for sample in self.all_samples(result)]
        theirs = re.findall(
            r"ibs_fetch_ctl:.* Lat +(\d+)", "\n".join(perf_script(result.path, "-D"))
        )
        self.assertEqual(set(ours), {5, 40, 90, 300})
        self.assertEqual(list(map(int, theirs)), ours)

    def test_an_ordinary_user_samples_where_the_kernel_can_filter(self):
        require_paranoid(2, as_user=True)
        result = record("zen4", "-e", "cycles:P", *FAST, as_user=True, work=[20])
        self.assertEqual({event["pmu"] for event in result.events}, {"ibs_op"})
        self.assert_mostly([leaf(sample) for sample in self.all_samples(result)], "inner")


class SimulatedWakeups(Simulated):
    def record_pebs(self, machine, *args, **options):
        """Also checks the mode that sonde predicts against what the PMU did."""
        result = record(machine, "-v", "-e", "cycles:ppu", *args, **options)
        self.all_samples(result)
        result.batches = total(result, "batched") > 0
        self.assertIn(f"PEBS: {'multi' if result.batches else 'single'}-entry", result.stderr)
        return result

    def test_the_prediction_of_the_mode_holds(self):
        for args, batches in [
            ((*FLAT, *FAST), True),
            ((*FLAT, *FAST, "-d", "-W"), True),
            ((*FLAT, *FAST, "--user-regs=ip,sp"), True),
            ((*FLAT, *FAST, "-b"), None),
            ((*FLAT, *FAST, "-k", "monotonic"), False),
            ((*FLAT, "-F", 5000), False),
            (FAST, False),
        ]:
            for machine in INTEL[:2]:
                with self.subTest(machine=machine, args=args):
                    result = self.record_pebs(machine, *args, work=[10])
                    self.assertEqual(
                        result.batches, machine != "skylake" if batches is None else batches
                    )

    def test_a_wakeup_every_n_samples_gets_single_entry_mode(self):
        result = self.record_pebs("skylake", *FLAT, *FAST, "--wakeup-events", 10)
        self.assertFalse(result.batches)
        for event in result.events:
            self.assertEqual(event["wakeups"], event["samples"] // 10)
        woken = int(re.search(r"woken (\d+)", result.stderr)[1])
        self.assertTrue(0 < woken <= total(result, "wakeups"), result.stderr)

    def test_a_watermark_keeps_multi_entry_mode(self):
        result = self.record_pebs("sapphire-rapids", *FLAT, *FAST, "--watermark", 2048)
        self.assertEqual(total(result, "batched"), total(result, "samples"))
        self.assertRegex(result.stderr, "woken [1-9]")


class SimulatedRefusals(Simulated):
    def test_each_names_its_cure(self):
        for machine, args, options, cure in [
            ("zen4", ["-e", "cycles:ppp"], {}, ":P"),
            ("zen3", ["-b"], {}, "branch"),
            ("zen3", ["-e", "ibs_op//u"], {}, "To fix it"),
            ("zen3", ["-e", "ibs_op//"], {"as_user": True}, "perf_event_paranoid"),
            ("zen4", ["-e", "ibs_op//", "-b"], {}, "branch"),
            ("zen4", ["--call-graph", "lbr"], {}, "To fix it"),
            ("zen4", ["-e", "ibs_op//"], {"without": ["ibs_op", "ibs_fetch"]}, "IBS"),
            ("neoverse", ["-b"], {}, "branch"),
            ("neoverse", ["-e", "arm_spe/pa_enable=1/"], {"as_user": True}, "perf_event_paranoid"),
            ("neoverse", ["-e", "arm_spe/event_filter=1/"], {}, "filter"),
        ]:
            with self.subTest(machine=machine, args=args):
                if options.get("as_user"):
                    require_paranoid(2, as_user=True)
                result = record(machine, *args, status=None, work=[1], **options)
                self.assertIn(result.returncode, (1, 2))
                self.assertIn(cure, result.stderr)
                self.assertFalse(result.path.exists())
