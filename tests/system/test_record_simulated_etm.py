"""Recording CoreSight trace, on a simulated PMU that traces real page faults. It is no hardware."""

import functools
import json
import os
import re
import struct

import machines
import simulated
import support
from recording import Job, require_paranoid, wait_until
from simulated import perf_script, total
from test_doctor import Case
from test_doctor_precise import doctor

ETM4, ETE = "juno", "neoverse-v2"
AUX, HW_ID, INFO, AUXTRACE = 11, 21, 70, 71
MAGICS = {ETM4: 0x4040404040404040, ETE: 0x5050505050505050}
FAULTS = 256
LINKED_AT = 0x400000
PMU = "bus/event_source/devices/cs_etm"


def loop():
    return support.build("simulated_faults.c", "-O1", "-no-pie")


@functools.cache
def symbols(program):
    """{name: (address, size)}"""
    return {name: (start, size) for name, start, size in support.symbols(program)}


def record(machine, *args, command=None, env=(), **options):
    """Only read_page is traced, as perf 7.3 gives up at code that cannot be A64."""
    env = {"SIMULATED_CODE": hex(symbols(loop())["read_page"][0]), **dict(env)}
    return simulated.record(machine, *args, "--", *command or [loop()], work=(), env=env, **options)


def stay():
    """perf 7.3 refuses the raw trace of a thread that has moved to another CPU."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def records(path, kind):
    """The bodies of a type of record. That of an AUXTRACE goes on with its trace."""
    data = path.read_bytes()
    at, size = struct.unpack_from("<QQ", data, 40)
    end, found = at + size, []
    while at < end:
        its_kind, size = struct.unpack_from("<I2xH", data, at)
        size += struct.unpack_from("<Q", data, at + 8)[0] if its_kind == AUXTRACE else 0
        if its_kind == kind:
            found.append(data[at + 8 : at + size])
        at += size
    return found


def metadata(path):
    """The version, the snapshot flag, and for each CPU its magic and parameters."""
    (body,) = records(path, INFO)
    kind, version, counts, snapshot, *words = struct.unpack(f"<{len(body) // 8}Q", body)
    units = {}
    while words:
        magic, cpu, count, *words = words
        units[cpu], words = (magic, *words[:count]), words[count:]
    assert (kind, counts & 0xFFFFFFFF) == (3, len(units))
    return version, snapshot, units


def trace_size(path):
    return sum(len(body) - 40 for body in records(path, AUXTRACE))


def faults_by_sonde(path):
    """How many data faults are in read_page."""
    found = json.loads(support.sonde("exceptions", "-f", "--json", "-i", path).stdout)["exceptions"]
    start, size = symbols(loop())["read_page"]
    faults = (int(one["from"], 16) for one in found if one["kind"] == "data-fault")
    return sum(start <= address < start + size for address in faults)


def faults_by_perf(path, version, itrace="b"):
    """How often trace begins before the load. perf may drop the retry, at the end of a piece."""
    lines = perf_script(path, f"--itrace={itrace}", "-F", "flags,ip,addr,sym", version=version)
    starts = re.findall(r"tr strt.*=> +(\w+) read_page", "\n".join(lines))
    return starts.count(min(starts, default=None))


class SimulatedCase(support.TestCase):
    def setUp(self):
        super().setUp()
        require_paranoid(2)

    def changed(self, machine, files):
        """Options for a machine whose cs_etm has other contents in some files."""
        root = machines.make_sysfs(machine, support.new_folder())
        for path, contents in files.items():
            machines.write(root / PMU / path, contents)
        return {"env": {"SYSFS_PATH": str(root)}}

    def assert_loop_is_whole(self, path):
        self.assertEqual(faults_by_sonde(path), FAULTS)


class SimulatedTrace(SimulatedCase):
    def test_sonde_finds_each_fault(self):
        for machine in MAGICS:
            for args in [("-e", "cs_etm//u"), ("-e", "cs_etm//u", "--per-thread")]:
                with self.subTest(machine=machine, args=args):
                    result = record(machine, *args)
                    self.assert_loop_is_whole(result.path)

    def test_perf_finds_each_fault(self):
        cases = [
            (ETM4, (), (6, 1), "b"),
            (ETE, (), (6, 1), "b"),
            (ETM4, ("--per-thread",), (6, 1), "Zb"),
            *((one, mode, (7, 3), "b") for one in MAGICS for mode in [(), ("--per-thread",)]),
        ]
        for machine, mode, version, itrace in cases:
            with self.subTest(machine=machine, mode=mode, perf=version):
                result = record(machine, "-e", "cs_etm//u", *mode, preexec_fn=stay)
                found = faults_by_perf(result.path, version, itrace)
                self.assertEqual(found, FAULTS)

    def test_each_thread_of_a_running_process_gets_an_area(self):
        job = Job(simulated.workload(), 60000, 3)
        self.addCleanup(job.abandon)
        wait_until(lambda: len(os.listdir(f"/proc/{job.pid}/task")) == 3, "it has three threads")
        result = record(ETE, "-e", "cs_etm//u", "--per-thread", "-p", job.pid, command=["true"])
        self.assertEqual([one["cpu"] for one in result.events], [-1] * 3)

    def test_an_ordinary_user_gets_user_mode(self):
        require_paranoid(2, as_user=True)
        result = record(ETM4, "-e", "cs_etm//", as_user=True)
        self.assert_loop_is_whole(result.path)

    def test_the_kernels_trace_ids_count(self):
        newer = self.changed(ETM4, {"format/cc_threshold": "config3:0-11"})
        result = record(ETM4, "-e", "cs_etm//u", simulate=["other_ids"], **newer)
        self.assertTrue(records(result.path, HW_ID))
        self.assert_loop_is_whole(result.path)

    def test_metadata_has_each_units_registers(self):
        if os.cpu_count() < 2:
            self.skipTest("two kinds of unit need two CPUs")
        mixed = self.changed(ETE, {"cpu1/mgmt/trcdevarch": "0x47704a13"})
        result = record(ETE, "-e", "cs_etm/cycacc,retstack/u", command=["true"], **mixed)
        version, snapshot, units = metadata(result.path)
        self.assertEqual((version, snapshot), (1 if os.cpu_count() <= 48 else 2, 0))
        registers = (0x28000EA1, 0x4100FFF0, 0xC0001088, 0, 0x88)
        self.assertEqual(units[0], (MAGICS[ETE], 0x9890, 0x10, *registers, 0x47705A13, 1))
        self.assertEqual(units[1], (MAGICS[ETM4], 0x9890, 0x12, *registers, 1))

    def test_a_cpu_without_a_unit_is_left_out(self):
        if os.cpu_count() < 2:
            self.skipTest("it needs two CPUs")
        root = machines.make_sysfs(ETM4, self.scratch)
        support.run("rm", "-r", root / PMU / "cpu1")
        result = record(ETM4, "-e", "cs_etm//u", env={"SYSFS_PATH": str(root)}, command=["true"])
        self.assertIn("some CPUs have no trace unit", result.stderr)
        self.assertNotIn(1, [*metadata(result.path)[2], *(one["cpu"] for one in result.events)])

    def test_terms_come_from_the_format(self):
        for machine, args, configs in [
            (ETM4, "cs_etm//u", [0x10004000, 0, 0, 0]),
            (ETM4, "cs_etm/@tmc_etr0,timestamp=0/u", [0x4000, 0, 0x3C1E77D2, 0]),
            (ETM4, "cs_etm/sink=tmc_etf0,autofdo/u --per-thread", [0, 0, 0xA7C3DDDD8B5F2A41, 0]),
            (ETE, "cs_etm//u", [0x8010, 0, 0, 0]),
            (ETE, "cs_etm/timestamp=6,contextid=0,cycacc,cc_threshold=9/u", [0x1060, 0, 0, 9]),
            (ETE, "arm_spe/inv_event_filter=0x20/u", [1, 0, 0, 0x20]),
        ]:
            with self.subTest(args):
                result = record(machine, "-v", "-e", *args.split(), command=["true"])
                self.assertEqual(result.events[0]["configs"], configs)
                self.assertEqual("config3" in result.stderr, configs[3] != 0)

    def test_samples_go_beside_the_trace(self):
        result = record(ETE, "-e", "page-faults/period=1/u,cs_etm//u")
        found = support.samples(result.path, "--no-itrace")
        self.assertEqual(sum("read_page" in support.names(one) for one in found), FAULTS)
        self.assertEqual(total(result, "traced"), FAULTS)


class SimulatedSnapshots(SimulatedCase):
    def test_the_end_of_an_area_that_has_wrapped(self):
        for machine in MAGICS:
            with self.subTest(machine):
                result = record(
                    machine, "-e", "cs_etm//u", "--per-thread", "-Se6000", preexec_fn=stay
                )
                self.assertEqual(metadata(result.path)[1], 1)
                self.assertTrue(5900 < trace_size(result.path) < 6600)  # with padding
                flags = {struct.unpack_from("<16xQ", aux)[0] for aux in records(result.path, AUX)}
                self.assertEqual(flags, {0x102 if machine == ETE else 2})
                kept = 6000 // {ETM4: 80, ETE: 59}[machine]  # the bytes of one fault
                self.assertAlmostEqual(faults_by_sonde(result.path), kept, delta=1)
                self.assertAlmostEqual(faults_by_perf(result.path, (7, 3)), kept, delta=1)

    def test_nothing_is_kept_unasked(self):
        result = record(ETE, "-e", "cs_etm//u", "-S")
        self.assertIn("no snapshot was taken", result.stderr)
        self.assertEqual(trace_size(result.path), 0)

    def test_each_request_gives_what_is_new(self):
        for name in ("ask", "ack"):
            os.mkfifo(self.scratch / name)
        ask = 'echo snapshot > ask; read _ < ack; "$@"'
        script = f'"$@"; {ask}; {ask}'
        args = ("-e", "cs_etm//u", "-S", "--control", "fifo:ask,ack")
        result = record(ETM4, *args, command=("sh", "-c", script, "-", loop()), cwd=self.scratch)
        self.assertEqual(faults_by_sonde(result.path), 2 * FAULTS)

    def test_a_signal_asks_too(self):
        script = '"$@"; kill -USR2 $PPID'
        result = record(ETE, "-e", "cs_etm//u", "-S", command=("sh", "-c", script, "-", loop()))
        self.assert_loop_is_whole(result.path)


class SimulatedFilters(SimulatedCase):
    def filter_of(self, *filters, event="cs_etm//u"):
        args = [word for text in filters for word in ("--filter", text)]
        result = record(ETM4, "-e", event, *args, command=["true"])
        (text,) = {one["filter"] for one in result.events}
        return text

    def test_symbols_become_offsets(self):
        file = simulated.workload()
        first, second = sorted(["inner", "outer"], key=symbols(file).get)
        (low, size), (high, last) = symbols(file)[first], symbols(file)[second]
        low, high = low - LINKED_AT, high - LINKED_AT
        for given, expected in [
            ([f"filter {first} @ {file}"], f"filter {low:#x}/{size:#x}@{file}"),
            ([f"filter {first} #1/16@{file}"], f"filter {low:#x}/0x10@{file}"),
            ([f"filter {first} / {second} @{file}"], f"filter {low:#x}/{high+last-low:#x}@{file}"),
            ([f"filter * @ {file}"], f"filter 0x0/{os.path.getsize(file):#x}@{file}"),
            ([f"start {first} @ {file} stop 64@{file}"], f"start {low:#x}@{file},stop 0x40@{file}"),
            ([f"start 1@{file}", f"stop 2@{file}"], f"start 0x1@{file},stop 0x2@{file}"),
        ]:
            with self.subTest(given):
                self.assertEqual(self.filter_of(*given), expected)

    def test_a_function_of_the_kernel(self):
        require_paranoid(1)
        with open("/proc/kallsyms") as lines:
            address = next(int(one.split()[0], 16) for one in lines if one.endswith(" schedule\n"))
        if not address:
            self.skipTest("the kernel hides its addresses")
        found = self.filter_of("filter schedule", event="cs_etm//")
        self.assertRegex(found, rf"^filter {address:#x}/0x[0-9a-f]{{2,4}}$")


class SimulatedRefusals(SimulatedCase):
    def test_the_cause_is_named(self):
        file = simulated.workload()
        etm = ("-e", "cs_etm//u")
        units = ["cs_etm/cpu{cpu}/trcidr/trcidr0"]
        etm3 = self.changed(ETM4, {"cpu0/trcidr/trcidr0": "-1", "cpu0/mgmt/etmccer": "0x1"})
        for machine, args, options, words in [
            ("skylake", etm, {}, "CoreSight is a part of Arm's"),
            ("neoverse", etm, {}, "modprobe -a coresight "),
            (ETM4, etm, {"without": units}, "no trace unit"),
            (ETE, etm, {"without": ["cs_etm/sinks/trbe{cpu}"]}, "no sink"),
            (ETM4, etm, etm3, "ETMv3"),
            (ETM4, etm, self.changed(ETM4, {"cpu0/trcidr/trcidr0": "0xea1"}), "timestamp=0"),
            (ETM4, etm, self.changed(ETM4, {"cpu0/trcidr/trcidr2": "0x8"}), "no context IDs"),
            (ETM4, ("-e", "cs_etm/contextid2/u"), {}, "runs at EL2"),
            (ETM4, ("-e", "cs_etm/@etr/u"), {}, "has tmc_etf0, tmc_etr0"),
            (ETM4, ("-e", "cs_etm/sinkid=5/u"), {}, "no path from CPU 0"),
            (ETM4, ("-e", "cs_etm/cc_threshold=4/u"), {}, "unknown term"),
            (ETE, (*etm, "-e", "arm_spe//"), {}, "only one trace"),
            (ETE, (*etm, "-k", "mono"), {}, "drop -k"),
            (ETE, (*etm, "-c", "10"), {}, "no rate"),
            (ETE, (*etm, "-S1M", "-m", ",64K"), {}, "more than the AUX area"),
            (ETE, ("-e", "arm_spe//", "-S"), {}, "only with -e cs_etm"),
            (ETE, ("--filter", "start 1", *etm), {}, "must follow"),
            (ETE, ("-e", "cycles", "--filter", "start 1"), {}, "only tracepoints and cs_etm"),
            (ETE, (*etm, "--filter", "start 1"), {}, "give each address its file"),
            (ETE, (*etm, "--filter", "begin 1"), {}, "none of filter"),
            (ETE, (*etm, "--filter", "filter 1/"), {}, "expected a symbol"),
            (ETE, (*etm, "--filter", "filter 0x10"), {}, "size"),
            (ETE, (*etm, "--filter", "filter 1/2, stop 3"), {}, "not both"),
            (ETE, (*etm, "--filter", "tracestop 1/2"), {}, "not in a range"),
            (ETE, (*etm, "--filter", "start 1 " * 9), {}, "at most 8"),
            (ETE, (*etm, "--filter", f"filter innner @ {file}"), {}, "'inner'"),
            (ETE, (*etm, "--filter", f"filter inner #2 @ {file}"), {}, "'inner' is 1"),
        ]:
            with self.subTest(args):
                result = record(machine, *args, command=["true"], status=None, **options)
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(words, result.stderr)
                self.assertFalse(result.path.exists())


class SimulatedDoctor(Case):
    NAME = "abort_entry_exit"

    def setUp(self):
        require_paranoid(2)

    def check(self, machine, status, words, **options):
        self.expect(doctor(machine, self.NAME, **options), [self.NAME], status, words)

    def test_exact_faults_pass(self):
        for machine in MAGICS:
            self.check(machine, "ok", "of which 256 returned")

    def test_a_trace_that_blames_another_instruction_fails(self):
        self.check(ETM4, "failed", " 0 at the load", simulate=["early_faults"])
        self.check(ETE, "failed", "256 at the load.* 0 returned", simulate=["skipped_loads"])

    def test_what_is_missing_is_named(self):
        self.check("skylake", "unavailable", "is a part of Arm")
        self.check("neoverse", "unavailable", "no CoreSight driver")
        self.check(ETE, "unavailable", "no sink", without=["cs_etm/sinks/trbe{cpu}"])
