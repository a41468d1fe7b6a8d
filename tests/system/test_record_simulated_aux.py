"""Recording through the AUX area, on a simulated Arm SPE. None of it is hardware."""

import os
import resource
import struct

import machines
import simulated
import support
from recording import Job, limit, require_paranoid, require_root, wait_until
from simulated import operation_at, perf_script, total
from support import samples

SPE = ("-e", "arm_spe//")
EACH_RECORD = "--itrace=i1i"
AUXTRACE, AUXTRACE_FEATURE = 71, 18
PERFS = [(6, 1), (7, 3)]


def record(*args, **options):
    return simulated.record("neoverse", *args, **options)


def index_of(path):
    """What the AUXTRACE feature points at, as (type, size of the trace)."""
    data = path.read_bytes()
    start, size, _, _, features = struct.unpack_from("<5Q", data, 40)
    before = bin(features % (1 << AUXTRACE_FEATURE)).count("1")
    at, length = struct.unpack_from("<QQ", data, start + size + 16 * before)
    places = struct.iter_unpack("<QQ", data[at + 8 : at + length])
    return [struct.unpack_from("<I4xQ", data, offset) for offset, _ in places]


class SimulatedSpe(support.TestCase):
    def setUp(self):
        super().setUp()
        require_paranoid(2)

    def all_records(self, result):
        """As samples. They must be all that the PMU wrote."""
        found = samples(result.path, EACH_RECORD)
        found = [sample for sample in found if sample["event"].startswith("instructions")]
        self.assertEqual(len(found), total(result, "traced"))
        self.assertGreater(len(found), 20)
        return found

    def assert_mostly_inner(self, functions):
        self.assertGreater(functions.count("inner"), len(functions) // 2)

    def assert_perf_agrees(self, result, versions=PERFS, **options):
        for version in versions:
            with self.subTest(perf=version):
                path = "-" if options else result.path
                lines = perf_script(path, EACH_RECORD, "-F", "ip,sym", version=version, **options)
                self.assertEqual(len(lines), total(result, "traced"))
                self.assert_mostly_inner([line.split()[-1] for line in lines])

    def test_nothing_is_lost_where_the_area_wraps_or_at_the_end(self):
        result = record(*SPE, "-m", ",64K", work=[100])
        found = self.all_records(result)
        self.assertGreater(sum(size for _, size in index_of(result.path)), 2 * 65536)
        self.assertEqual({kind for kind, _ in index_of(result.path)}, {AUXTRACE})
        self.assert_mostly_inner([sample["stack"][0]["sym"] for sample in found])
        self.assertRegex(result.stderr, r"\ntrace +becomes samples.*\n(.*\n)*lost +0\n$")
        self.assertNotIn("never fired", result.stderr)
        self.assert_perf_agrees(result)

    def test_a_pipe_has_it_all(self):
        result = record(*SPE, "-o", "-", "-m", ",64K", text=False)
        result.path.write_bytes(result.stdout)
        self.all_records(result)
        piped = support.sonde("script", "-i", "-", EACH_RECORD, input=result.stdout, text=False)
        self.assertEqual(len(piped.stdout.splitlines()), total(result, "traced"))
        self.assert_perf_agrees(result, input=result.stdout, text=False)

    def test_mem_record_gives_the_known_values_in_sonde_and_perf(self):
        result = record(command=("mem", "record"), work=[20])
        accesses = [sample["access"] for sample in samples(result.path, "--itrace=M")]
        self.assertEqual(len(accesses), total(result, "traced"))
        for access in accesses:
            known = operation_at(int(access["address"], 16))
            self.assertEqual(access["operation"], known.kind)
            if known.kind == "load":
                self.assertEqual((access["level"], access["latency"]), (known.level, known.latency))
        lines = perf_script(result.path, "--itrace=M", "-F", "addr,data_src,weight")
        self.assertEqual(len(lines), len(accesses))
        for line, access in zip(lines, accesses):
            self.assertEqual(int(line.split()[0], 16), int(access["address"], 16))
            if access["operation"] == "load":
                self.assertRegex(line, rf"LVL {access['level']} hit.* {access['latency']}\s*$")

    def test_filters_choose_the_records(self):
        result = record("-e", "arm_spe/load_filter=1,min_latency=50/", work=[10])
        found = samples(result.path, "--itrace=M")
        self.assertEqual({sample["access"]["level"] for sample in found}, {"L3", "RAM"})
        result = record("-e", "arm_spe/min_latency=1000/", work=[10])
        self.assertIn("the trace is empty", result.stderr)
        self.assertEqual(samples(result.path), [])

    def test_threads_are_told_apart_for_a_user_who_gets_no_context_packets(self):
        require_paranoid(2, as_user=True)
        little = limit(resource.RLIMIT_MEMLOCK, 0, 0)
        result = record(*SPE, "-m", ",4M", as_user=True, work=[20, 3], **little)
        self.assertIn("locked memory allows AUX areas of", result.stderr)
        threads = [sample["tid"] for sample in self.all_records(result)]
        self.assertEqual(len(set(threads)), 3)
        for tid in set(threads):
            self.assertGreater(threads.count(tid), len(threads) // 6)

    def test_the_threads_of_a_running_process_share_the_areas(self):
        job = Job(simulated.workload(), 60000, 2)
        self.addCleanup(job.abandon)
        wait_until(lambda: len(os.listdir(f"/proc/{job.pid}/task")) == 2, "it has two threads")
        found = self.all_records(record(*SPE, "-p", job.pid, "--duration", "100ms", work=()))
        self.assertEqual(len({sample["tid"] for sample in found}), 2)
        self.assert_mostly_inner([sample["stack"][0]["sym"] for sample in found])

    def test_samples_of_another_event_go_beside_the_trace(self):
        result = record("-e", "cycles", *SPE)
        self.all_records(result)
        cycles = samples(result.path, "--no-itrace")
        self.assertEqual(len(cycles), total(result, "samples"))
        self.assertIn("main", support.names(cycles[len(cycles) // 2]))
        self.assertRegex(result.stderr, rf"samples +{len(cycles)}\b.*\n(.*\n)*trace ")

    def test_each_kind_of_core_has_a_pmu_of_its_own(self):
        if os.cpu_count() < 2:
            self.skipTest("two kinds of core need two CPUs")
        root = machines.make_sysfs("neoverse", self.scratch)
        first = root / "bus/event_source/devices/arm_spe_0"
        second = first.with_name("arm_spe_1")
        support.run("cp", "-r", first, second)
        machines.write(first / "cpumask", "0")
        machines.write(second / "cpumask", f"1-{os.cpu_count() - 1}")
        machines.write(second / "type", "12")
        midr = root / "devices/system/cpu/cpu1/regs/identification/midr_el1"
        machines.write(midr, "0x00000000410fd4f0")
        script = 'taskset -c 0 "$0" 10; taskset -c 1 "$0" 10'
        command = ("sh", "-c", script, simulated.workload())
        result = record(*SPE, *command, env={"SYSFS_PATH": str(root)}, work=())
        self.assertEqual(
            {one["pmu"] for one in result.events if one["traced"]}, {"arm_spe_0", "arm_spe_1"}
        )
        self.assertEqual({sample["cpu"] for sample in self.all_records(result)} & {0, 1}, {0, 1})
        self.assertIn("0x410fd4f0", "".join(perf_script(result.path, "-D")))
        self.assert_perf_agrees(result, PERFS[1:])

    def test_a_full_area_is_counted_and_tracing_goes_on(self):
        script = 'kill -STOP $PPID; "$0" 20; kill -CONT $PPID; sleep 0.4; exec "$0" 5'
        result = record(*SPE, "-m", ",8K", "sh", "-c", script, simulated.workload(), work=())
        count = total(result, "truncations")
        self.assertGreater(count, 0)
        self.assertRegex(" ".join(result.stderr.split()), f"full buffer in {count} place.*-m ,")
        workers = {
            one["tid"] for one in self.all_records(result) if one["stack"][0]["sym"] == "inner"
        }
        self.assertEqual(len(workers), 2)

    def test_collisions_are_counted(self):
        result = record(*SPE, simulate=["collisions"], work=[5])
        self.assertRegex(" ".join(result.stderr.split()), r"collided in \d+ place.*-c")

    def test_the_file_identifies_the_code_that_was_traced(self):
        require_root("trace the kernel")
        result = record(*SPE, work=[5])
        listed = support.sonde("buildid-list", "-i", result.path).stdout
        self.assertRegex(listed, rf"(?m)^[0-9a-f]{{40}} {simulated.workload()}$")
        shown = support.sonde("script", "-i", result.path, "--show-mmap-events").stdout
        self.assertIn("[kernel.kallsyms]", shown)
