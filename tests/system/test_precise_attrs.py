"""The attrs that record opens on described machines, whose PMUs are simulated.

They are compared with those that perf would open there, and with real recordings'.
"""

import os
import re
import unittest
from pathlib import Path

import machines
import simulated
import support
from recording import require_paranoid, require_root, sysctl
from support import new_folder, perfs, require, run

MEM = ("mem", "record")
BARE = ("--call-graph", "none")
PERIOD = "{ sample_period, sample_freq }"
CONFIG1, CONFIG2 = "{ bp_addr, config1 }", "{ bp_len, config2 }"

# What decides what the hardware does. docs/precise.md explains how the rest differs.
COMPARED = ("type", "config", CONFIG1, CONFIG2, PERIOD, "freq", "precise_ip", "sample_regs_intr")
COMPARED += ("exclude_user", "exclude_kernel", "exclude_hv", "branch_sample_type")
BOOKKEEPING = {"ID", "IDENTIFIER", "PERIOD"}


def attrs_in(text):
    """Those that sonde's -v or perf's -vv prints, less dummies and probes."""
    found = []
    for name, body in re.findall(r"^perf_event_attr(?: of (.*))?:\n((?:  .*\n)+)", text, re.M):
        fields = {line[2:34].strip(): line[35:].split()[0] for line in body.splitlines()}
        if "DUMMY" not in body and "IP|" in body:
            found.append({"name": name, **fields})
    return found


def essence(attr):
    values = {key: attr.get(key, "0") for key in COMPARED}
    return {**values, "sample_type": set(attr["sample_type"].split("|")) - BOOKKEEPING}


def record(machine, *args, **options):
    result = simulated.record(machine, "-v", *args, **{"work": (1,), **options})
    result.attrs = attrs_in(result.stderr)
    result.modes = re.findall(r"^PEBS: (\w+)-entry, as (.*)", result.stderr, re.M)
    return result


def require_limited_user():
    require_paranoid(2, as_user=True)
    if sysctl("perf_event_paranoid") < 2:
        raise unittest.SkipTest("an ordinary user may sample the kernel here")


def newest_perf():
    version = max(perfs())
    if version < (6, 12) or os.uname().machine != "x86_64":
        raise unittest.SkipTest("this needs perf 6.12 or later, on x86-64")
    return perfs()[version]


class AsRoot(support.TestCase):
    def setUp(self):
        require_root("sample the kernel")


class AgainstOthers(AsRoot):
    def perf_attrs(self, machine, *args):
        """perf prints an attr before this kernel refuses it."""
        folder = new_folder()
        env = {**os.environ, **machines.environment(machine), "HOME": str(folder)}
        command = (require("unshare"), "-m", newest_perf(), *args, "-vv", "-B", "-o", folder / "p")
        text = run(*command, "--no-bpf-event", "true", env=env, status=None).stderr
        # It logs its probes, and more, in the middle of an attr.
        text = re.sub(r"perf_event_attr:\n  type .*\n  config .*\n(  .*\n)+", "", text)
        return attrs_in("".join(re.findall(r"^(?:  |perf_event_attr).*\n", text, re.M)))

    def test_perf_record_asks_for_the_same(self):
        for machine, line in [
            ("skylake", "-e cycles:P -F 500"),
            ("skylake", "-e cpu/mem-stores/ppu -c 1000 -d -W --data-page-size --code-page-size"),
            ("skylake", "-e cycles -F 500 -j any_call,u -I --phys-data"),
            ("sapphire-rapids", "-e cycles:u -F 500 --call-graph lbr"),
            ("alder-lake", "-e cpu_atom/event=0x3c/ppp -c 100000 -b"),
            ("zen3", "-e cycles:pp -c 65536"),
            ("zen3", "-e ibs_fetch/rand_en/ -c 65536 -R"),
            ("zen4", "-e ibs_op/cnt_ctl=1,l3missonly=1,swfilt=1/u -c 65536 -R"),
        ]:
            with self.subTest(machine=machine, line=line):
                ours = record(machine, *BARE, *line.split()).attrs[0]
                theirs = self.perf_attrs(machine, "record", *line.split())[0]
                self.assertEqual(essence(ours), essence(theirs))

    def test_perf_mem_record_asks_for_the_same(self):
        theirs = self.perf_attrs("zen3", *MEM, "-F", 500, "--sample-cpu")
        if not theirs:
            self.skipTest("perf chooses its memory events by the real CPU, which is not AMD's")
        self.assertEqual(
            essence(record("zen3", "-F", 500, command=MEM).attrs[0]), essence(theirs[0])
        )

    def test_real_recordings_asked_for_the_same(self):
        if not os.environ.get("SONDE_CORPUS"):
            self.skipTest("SONDE_CORPUS is not set")
        loads = "cpu/mem-loads,ldlat=64/ppD -c 10009 -d -W --sample-cpu"
        for machine, file, line in [
            ("skylake", "quipper/perf.data.branch-4.14", "cycles:P -F 4000 -b"),
            ("skylake", "quipper/perf.data.weight_struct", loads),
            ("skylake", "autofdo/propeller_sample_1.perfdata1", "cycles:u -F 4000 -b"),
            ("alder-lake", "quipper/perf.data.hybrid_topology", "cycles:P -F 4000"),
            ("zen4", "quipper/perf.data.branch_stack_spec", "rc4 -c 50 -b"),
            ("neoverse", "linux-perf-data/sleep.compressed.data", "cycles:P -F 4000"),
        ]:
            with self.subTest(file=file):
                path = Path(os.environ["SONDE_CORPUS"], "recordings", file)
                listed = support.sonde("evlist", "-v", "-f", "-i", path).stdout.splitlines()
                real = [
                    dict(re.findall(r"(\{.*?\}|\w+): ([^ ,]+)", text[text.index(": ") + 2 :]))
                    for text in listed
                    if not text.startswith(("dummy", "#"))
                ]
                ours = record(machine, *BARE, "-e", *line.split()).attrs
                self.assertCountEqual(map(essence, ours), map(essence, real))


class DataFields(AsRoot):
    def test_addresses_that_come_unasked_have_their_mappings(self):
        for machine, line, has_mappings in [
            ("zen4", "-R -e ibs_op//", True),
            ("zen4", "-e ibs_op//", False),
            ("neoverse", "-e arm_spe//", True),
        ]:
            with self.subTest(line=line):
                text = record(machine, *BARE, *line.split()).stderr
                self.assertEqual("mmap_data" in text, has_mappings)

    def test_mem_record_samples_the_cpu(self):
        for machine in "skylake", "zen4":
            self.assertIn("CPU", record(machine, command=MEM).attrs[0]["sample_type"])

    def test_the_auxiliary_leader_makes_no_group_in_reports(self):
        path = record("sapphire-rapids", "-t", "load", command=MEM, work=(50,)).path
        text = support.sonde("mem", "report", "--stdio", "-i", path).stdout
        self.assertIn("of event 'cpu/mem-loads,ldlat=30/P'", text)

    def test_sources_without_addresses(self):
        (attr,) = record("skylake", *BARE, "-e", "cycles:P", "--sample-mem-info").attrs
        self.assertEqual(essence(attr)["sample_type"], {"IP", "TID", "TIME", "DATA_SRC"})

    def test_one_event_may_do_without_stacks(self):
        attrs = record("skylake", "-g", "-e", "cycles/call-graph=no/,instructions").attrs
        self.assertEqual(["CALLCHAIN" in attr["sample_type"] for attr in attrs], [False, True])


class Pebs(AsRoot):
    def test_modes_are_predicted_and_come_true(self):
        fixed = ("-e", "cycles:P", "-c", 500000)
        for machine, args, mode, reason in [
            ("skylake", (*fixed, *BARE), "multi", "fixed"),
            ("skylake", ("-e", "cycles/period=500000/P", *BARE), "multi", "fixed"),
            ("skylake", (*fixed, *BARE, "--watermark", "4K", "-d", "-W"), "multi", "fixed"),
            ("sapphire-rapids", (*fixed, *BARE, "-b"), "multi", "fixed"),
            ("skylake", (*fixed, *BARE, "-b"), "single", "branches"),
            ("skylake", (*fixed, *BARE, "--wakeup-events", 2), "single", "wakeup"),
            ("skylake", (*fixed, *BARE, "-k", "mono"), "single", "clock"),
            ("skylake", (*fixed, *BARE, "-I"), "single", "registers"),
            ("skylake", fixed, "single", "stack"),
            ("skylake", ("-e", "cycles:P", *BARE), "single", "frequency"),
        ]:
            with self.subTest(machine=machine, args=args):
                result = record(machine, *args, work=(20,))
                self.assertEqual(result.modes[0][0], mode)
                self.assertIn(reason, result.modes[0][1])
                self.assertEqual(simulated.total(result, "batched") > 0, mode == "multi")

    def test_one_event_decides_for_all(self):
        events = "cycles:P,instructions/freq=99/P"
        result = record("skylake", "-e", events, "-c", 500000, *BARE)
        self.assertEqual([mode for mode, _ in result.modes], ["single", "single"])

    def test_loads_get_a_leader_only_where_they_need_one(self):
        aux, loads = "0x8203", "0x1cd"
        for machine, args, configs in [
            ("sapphire-rapids", ("cpu/mem-loads/P", "-d"), [aux, loads]),
            ("sapphire-rapids", ("cpu/mem-loads/P",), [loads]),
            ("sapphire-rapids", ("{cpu/mem-loads-aux/,cpu/mem-loads/}:P", "-d"), [aux, loads]),
            ("sapphire-rapids", ("{cycles,mem-loads:pp}", "-d"), ["0", aux, loads]),
            ("skylake", ("cpu/mem-loads/P", "-d"), [loads]),
        ]:
            with self.subTest(machine=machine, args=args):
                self.assertEqual([a["config"] for a in record(machine, "-e", *args).attrs], configs)

    def test_mem_record_covers_both_kinds_of_core_and_batches(self):
        if os.cpu_count() < 2:
            self.skipTest("one CPU cannot be hybrid")
        result = record("alder-lake", "-c", 1000, "--ldlat", 50, command=MEM)
        self.assertEqual(
            [(attr["type"], attr["config"], attr.get(CONFIG1)) for attr in result.attrs],
            [("7", "0x5d0", "0x32"), ("7", "0x6d0", None)]
            + [("4", "0x8203", None), ("4", "0x1cd", "0x32"), ("4", "0x2cd", None)],
        )
        self.assertEqual([mode for mode, _ in result.modes], ["multi"] * 4)

    def test_each_kind_of_core_tells_of_its_switches(self):
        attrs = record("alder-lake", "-e", "cycles,instructions", "--switch-events").attrs
        for attr in attrs:
            self.assertEqual("context_switch" in attr, "cycles" in attr["name"])


class Ibs(AsRoot):
    def test_precise_cycles_go_to_ibs(self):
        result = record("zen3", "-e", "cycles:P")
        self.assertEqual(result.attrs[0]["precise_ip"], "2")
        self.assertEqual({event["pmu"] for event in result.events}, {"ibs_op"})
        self.assertEqual(record("zen3", "-e", "rc1:p", "-R").attrs[0]["config"], "0x80000")

    def test_the_period_is_one_that_the_hardware_has(self):
        result = record("zen3", "-e", "ibs_op//", "-c", 100003)
        self.assertEqual(result.attrs[0][PERIOD], "100000")
        self.assertIn("rounded down", result.stderr)
        self.assertEqual(record("zen3", "-e", "ibs_op/config=0x1000/").attrs[0][PERIOD], "65536")

    def test_the_header_tells_perf_of_the_machine(self):
        path = record("zen4", "-e", "ibs_op//", "-R", work=(20,)).path
        env = {**os.environ, "HOME": str(new_folder())}
        for perf in perfs().values():
            header = run(perf, "report", "--header-only", "-i", path, env=env).stdout
            self.assertIn("cpuid : AuthenticAMD,25,17,1", header)
            self.assertRegex(header, "ibs_op pmu capabilities: zen4_ibs_extensions=1")
            self.assertRegex(header, "cpu pmu capabilities: branches=16, max_precise=0")


class Spe(AsRoot):
    def test_it_comes_first_with_what_decoding_needs(self):
        spe, cycles = record("neoverse", "-e", "cycles,arm_spe/load_filter/").attrs
        self.assertEqual((spe["config"], spe[PERIOD]), ("0x200000001", "65536"))
        self.assertEqual(essence(spe)["sample_type"], {"IP", "TID", "TIME", "CPU", "DATA_SRC"})
        self.assertIn("context_switch", spe)
        self.assertNotIn("use_clockid", spe)
        self.assertIn("STACK_USER", cycles["sample_type"])

    def test_periods_and_sizes(self):
        result = record("neoverse", "-e", "arm_spe//", "-c", 100, "-m", ",64K")
        self.assertEqual(result.attrs[0][PERIOD], "1024")
        self.assertLessEqual(int(result.attrs[0]["aux_watermark"]), 32768)
        self.assertIn("raised", result.stderr)

    def test_mem_record_filters(self):
        (attr,) = record("neoverse", "-t", "load", "--ldlat", 64, "-p", command=MEM).attrs
        self.assertEqual((attr["config"], attr[CONFIG2]), ("0x200010003", "0x40"))


class OrdinaryUser(support.TestCase):
    def setUp(self):
        require_limited_user()

    def test_precise_cycles_open_everywhere(self):
        for machine in machines.NAMES:
            with self.subTest(machine=machine):
                result = record(machine, "-e", "cycles:P", as_user=True)
                is_precise = machine not in ("zen3", "neoverse", "neoverse-v2", "juno")
                self.assertEqual("not precise" not in result.stderr, is_precise, result.stderr)
                self.assertEqual(CONFIG2 in result.attrs[0], machine == "zen4")

    def test_mem_record_falls_back_only_where_it_must(self):
        for machine in machines.NAMES:
            with self.subTest(machine=machine):
                result = record(machine, command=MEM, as_user=True)
                falls_back = machine in ("zen3", "juno")
                self.assertEqual("page faults" in result.stderr, falls_back, result.stderr)
                self.assertEqual("6.14" in result.stderr, machine == "zen3")


class Refusals(AsRoot):
    def test_each_names_its_cause(self):
        no_pebs, no_ibs = ("cpu/events/mem-loads",), ("ibs_op", "ibs_fetch")
        for machine, line, without, cause in [
            ("skylake", "-e ibs_op//", (), "AMD's CPUs"),
            ("skylake", "-e cpu/mem-loads/P", no_pebs, "no PEBS"),
            ("skylake", "-e faults -b", (), "CPU's own events"),
            ("skylake", "-j any_cal", (), "any_call"),
            ("skylake", "-b --call-graph lbr", (), "either"),
            ("zen3", "-e ibs_op//", no_ibs, "firmware"),
            ("zen3", "-e cycles:pp", no_ibs, "firmware"),
            ("zen3", "-e ibs_op//u", (), "6.14"),
            ("zen3", "-e cycles -b", (), "no branch records"),
            ("zen3", "-e instructions:p", (), "only cycles"),
            ("zen4", "-e ibs_op//H", (), "modifiers"),
            ("zen4", "-e ibs_op// -c 100", (), "144"),
            ("neoverse", "-e arm_spe//", ("arm_spe_0",), "modprobe arm_spe_pmu"),
            ("neoverse", "-e arm_spe// -F 99", (), "no frequency"),
            ("neoverse", "-e arm_spe// -k mono", (), "clock"),
            ("neoverse", "-e arm_spe//,arm_spe/jitter/", (), "only one"),
        ]:
            with self.subTest(machine=machine, line=line):
                result = record(machine, *line.split(), without=without, status=None)
                self.assertIn(result.returncode, (1, 2))
                self.assertIn(cause, result.stderr)
