"""Exceptions in `script` and `exceptions`: on encoded trace of real arm64 code, whose truth is
known by construction, and on the corpus's snapshots."""

import collections
import json
import os
import random
import re
import unittest
from pathlib import Path

import etm
import perfdata
import support

UNITS = {"ETMv4": {}, "ETE": {"ete": True}}
LAYOUTS = [
    {"version": 0},
    {"raw": True, "contexts": True},
    {"ete": True, "per_cpu": True, "cpus": 2, "version": 2},
    {"per_cpu": True, "cpus": 3, "shared_sink": True},
    {"per_cpu": True, "cpus": 2, "shared_sink": True, "version": 2},
    {"ete": True, "raw": False, "cpus": 2, "timed": True},
]
BRANCH = re.compile(r" *(\d+) +(\D+?) +([0-9a-f]+) => +([0-9a-f]+)(?: insn: (.*))?")


def branches(options, program=support.SONDE):
    """Each that `script` prints as a Branch, with the bytes of its instruction."""
    command = program, "script", "--itrace=b", "-F", "tid,flags,ip,addr,insn", *options
    lines = support.run(*command, **perfdata.own_home()).stdout.splitlines()
    return [
        (etm.Branch(flags, int(ip, 16), int(addr, 16), int(tid)), bytes.fromhex(code or ""))
        for tid, flags, ip, addr, code in (BRANCH.fullmatch(line).groups() for line in lines)
    ]


def listed(*options, **how):
    return json.loads(support.sonde("exceptions", "--json", *options, **how).stdout)["exceptions"]


def essence(entry):
    resumed_at = entry["resumed_at"] and int(entry["resumed_at"], 16)
    return entry["kind"], int(entry["from"], 16), resumed_at, entry["level"]


def expected(occurrences):
    return [(one.kind, one.source, one.resumed_at, one.level) for one in occurrences]


def fault(core, kind="data-fault", **how):
    core.take(kind, **how)
    core.leave()


def wander(core, rng, steps, overflows=0.0):
    """Runs on at random, through exceptions that may nest, and at last out of the kernel."""
    while steps > 0 or core.level:
        steps, chance = steps - 1, rng.random()
        at_exit = core.pc == core.recording.place("kernel_exit")
        if chance < 0.08 and steps > 0 and len(core.thread.frames) < 4:
            core.take(rng.choice(sorted(etm.NUMBERS.keys() - {"syscall"})), rng.random() < 0.5)
        elif chance > 1 - overflows and core.ways:
            core.overflow(lambda: wander(core, rng, rng.randrange(9)))
        elif at_exit and core.thread.frames[-1].address == core.recording.place("tour_mrs"):
            core.resume(core.thread.frames[-1].address + 4)
        else:
            core.step(lambda: rng.random() < 0.5)


class Encoded(support.TestCase):
    def assert_exceptions(self, recording, options):
        found = listed(*options)
        truth = [one for core in recording.cores for one in core.exceptions]
        self.assertEqual(len(found), len(truth))
        for tid in {one.tid for one in truth}:
            perfdata.assert_same(
                [essence(entry) for entry in found if entry["tid"] == tid],
                expected(one for one in truth if one.tid == tid),
            )
        return found

    def assert_branches(self, recording, options):
        """All but those at the two ends of each core's trace."""
        printed = [one for one in branches(options) if not one[0].flags.startswith("tr ")]
        for branch, code in printed:
            self.assertEqual(code, recording.instruction(branch.source).code)
        for core in recording.cores:
            tids = {branch.tid for branch in core.branches}
            perfdata.assert_same([one for one, _ in printed if one.tid in tids], core.branches)

    def check(self, scenario, *resumptions, **layout):
        """`resumptions` are the (kind, place, resumption) of the exceptions that it must give."""
        for unit, how in UNITS.items():
            with self.subTest(unit):
                recording = etm.Recording(**how, **layout)
                core = recording.start(0, "tour")
                scenario(core)
                core.step(lambda: False)
                core.take("fiq")  # so that the last branch has a target in the trace
                core.run_to("handle")
                core.branches.pop()
                options = recording.save()
                self.assert_branches(recording, options)
                found = self.assert_exceptions(recording, options)[:-1]
                self.assertEqual(
                    [(one["kind"], int(one["from"], 16), one["resumes"]) for one in found],
                    [(kind, recording.place(at), where) for kind, at, where in resumptions],
                )


class PageFaultLoop(Encoded):
    def record(self, times=256, **layout):
        recording = etm.Recording(**layout)
        for cpu in range(recording.cpus):
            load = etm.page_fault_loop(recording.start(cpu, "page_fault_loop"), times)
        return recording, recording.save(), load

    def test_each_fault_leaves_the_load_and_returns_to_it(self):
        for unit, how in UNITS.items():
            with self.subTest(unit):
                recording, options, load = self.record(**how)
                printed = [pair for pair in branches(options) if pair[0].flags in ("int", "iret")]
                entry = etm.Branch("int", load, etm.KERNEL_START + 0x400, etm.PID)
                back = etm.Branch("iret", recording.place("kernel_exit"), load, etm.PID)
                pair = [(entry, bytes.fromhex("00004039")), (back, bytes.fromhex("e0039fd6"))]
                perfdata.assert_same(printed, pair * 256)
                self.assert_branches(recording, options)
                found = self.assert_exceptions(recording, options)
                self.assertEqual([one["kind"] for one in found], ["syscall", "data-fault"] * 256)
                self.assertEqual(
                    {essence(one) for one in found[1::2]}, {("data-fault", load, load, 0)}
                )

    def test_every_layout_gives_the_same(self):
        for layout in LAYOUTS:
            with self.subTest(**layout):
                recording, options, _ = self.record(5, **layout)
                self.assert_branches(recording, options)
                self.assert_exceptions(recording, options)

    def test_perf_reads_the_encoders_branches(self):
        """But for the sources of faults, and for the branch just before each."""
        recording, options, load = self.record(5, per_cpu=True)
        truth = [
            (one.source, one.target)
            for one in recording.cores[0].branches
            if load not in (one.source, one.target) or one.flags == "iret"
        ]
        try:
            printed = branches(options, support.perfs()[max(support.perfs())])
        except AssertionError as error:
            self.skipTest(f"perf does not decode CoreSight trace: {error}")
        if not printed:
            self.skipTest("perf is built without OpenCSD")
        kept = [one for one, _ in printed if one.flags != "int" and not one.flags.startswith("tr ")]
        self.assertEqual([(one.source, one.target) for one in kept], truth)

    def test_the_table_names_function_and_line(self):
        _, options, _ = self.record()
        source = (support.TESTS.parent / "src/doctor/workloads.c").read_text().splitlines()
        line = 1 + source.index("\t(void)*page;")
        text = support.sonde("exceptions", *options).stdout
        self.assertIn("512 exceptions", text)
        self.assertRegex(text, r"Count +Same +Next +Kind +Instruction +Line\n")
        self.assertRegex(text, rf"256 +256 +- +data-fault +read_page\S* +workloads.c:{line}\n")
        self.assertRegex(text, r"256 +- +256 +syscall +_*madvise\+0x\w+\n")
        self.assertIn("and 1 more", support.sonde("exceptions", "--top", 1, *options).stdout)
        entry = listed("--kind", "data-fault", *options)[0]
        self.assertEqual(
            (entry["function"], entry["module"], Path(entry["file"]).name, entry["line"]),
            ("read_page", str(etm.program().path), "workloads.c", line),
        )

    def test_filters_choose_entries_and_keep_their_returns(self):
        _, options, _ = self.record(4, per_cpu=True, cpus=2)
        everything = listed(*options)
        self.assertEqual(everything, sorted(everything, key=lambda one: one["time"]))
        seconds = "{}.{:09}".format(*divmod(everything[4]["time"], 10**9))
        for choice, takes in [
            (["--kind", "syscall,irq"], lambda one: one["kind"] == "syscall"),
            (["-S", "read_page"], lambda one: one["kind"] == "data-fault"),
            (["-d", "traced_user"], lambda one: True),
            (["-C", "1"], lambda one: one["cpu"] == 1),
            (["--tid", etm.PID], lambda one: one["tid"] == etm.PID),
            (["-c", "traced1"], lambda one: one["comm"] == "traced1"),
            (["--time", f",{seconds}"], lambda one: one["time"] <= everything[4]["time"]),
        ]:
            with self.subTest(choice):
                chosen = listed(*options, *choice)
                self.assertTrue(chosen)
                self.assertEqual(chosen, [*filter(takes, everything)])
        text = support.sonde("exceptions", "--kind", "fiq", *options).stdout
        self.assertIn("no exceptions", text)

    def test_pairs_survive_a_missing_kernel_image(self):
        for unit, how in UNITS.items():
            with self.subTest(unit):
                recording, options, _ = self.record(3, **how)
                self.assert_exceptions(recording, options[:-2])

    def test_without_the_kernel_the_restart_of_the_trace_is_the_return(self):
        for unit, how in UNITS.items():
            with self.subTest(unit):
                recording, options, _ = self.record(3, user_only=True, **how)
                found = self.assert_exceptions(recording, options)
                self.assertEqual([one["inferred"] for one in found], [True] * 6)


class Kinds(Encoded):
    def test_a_system_call_resumes_at_the_next_instruction(self):
        def scenario(core):
            core.run_to("tour_after_svc")

        self.check(scenario, ("syscall", "tour_svc", "next"))

    def test_a_restarted_system_call_resumes_at_itself(self):
        def scenario(core):
            core.run_to("kernel_exit")
            core.resume("tour_svc")
            core.branches[-1] = core.branches[-1]._replace(flags="sysret")
            core.run_to("tour_after_svc")

        self.check(scenario, ("syscall", "tour_svc", "same"), ("syscall", "tour_svc", "next"))

    def test_interrupts_nest(self):
        def scenario(core):
            core.run_to("tour_load")
            core.take("irq")
            core.run_to("kernel_load")
            core.take("fiq")
            core.run_to("kernel_switch")
            fault(core, "system-error")
            core.leave()
            core.leave()

        self.check(
            scenario,
            ("irq", "tour_load", "same"),
            ("fiq", "kernel_load", "same"),
            ("system-error", "kernel_switch", "same"),
        )

    def test_an_emulated_instruction_is_skipped(self):
        def scenario(core):
            core.run_to("tour_mrs")
            core.take("trap")
            core.leave(core.recording.place("tour_mrs") + 4)

        self.check(scenario, ("trap", "tour_mrs", "next"))

    def test_an_instruction_abort_is_at_the_target_of_the_branch(self):
        def scenario(core):
            core.run_to("leaf")
            fault(core, "instruction-fault")

        self.check(scenario, ("syscall", "tour_svc", "next"), ("instruction-fault", "leaf", "same"))

    def test_an_interrupt_keeps_the_branch_just_before_it(self):
        after_call = etm.program().symbols["tour_call"] + 4
        for merged in False, True:

            def scenario(core):
                core.run_to(after_call)
                fault(core, "irq", merged=merged)
                core.run_to("tour_skip", [True])
                fault(core, "irq")

            self.check(
                scenario,
                ("syscall", "tour_svc", "next"),
                ("irq", after_call, "same"),
                ("irq", "tour_skip", "same"),
            )

    def test_a_fault_after_an_svc_is_no_system_call(self):
        def scenario(core):
            core.run_to("tour_after_svc")
            fault(core)

        self.check(
            scenario, ("syscall", "tour_svc", "next"), ("data-fault", "tour_after_svc", "same")
        )

    def test_exceptions_come_back_to_back(self):
        vector = etm.KERNEL_START + 0x400
        for merged in False, True:

            def scenario(core):
                core.run_to("tour_load")
                fault(core, "irq")
                core.take("data-fault", merged)
                fault(core, "irq")
                core.leave()

            self.check(
                scenario,
                ("irq", "tour_load", "same"),
                ("data-fault", "tour_load", "same"),
                ("irq", vector, "same"),
            )

    def test_a_signal_handler_is_elsewhere(self):
        def scenario(core):
            core.run_to("tour_load")
            core.take("data-fault")
            core.leave("on_signal")
            core.run_to("kernel_exit")
            core.resume("tour_load")
            core.branches[-1] = core.branches[-1]._replace(flags="sysret")

        self.check(
            scenario,
            ("data-fault", "tour_load", "elsewhere"),
            ("syscall", "on_signal_svc", "elsewhere"),
        )


class Pairing(Encoded):
    def test_a_return_after_a_switch_is_the_other_threads(self):
        recording = etm.Recording(per_cpu=True)
        core = recording.start(0, "tour")
        first, second = core.thread, recording.thread("tour")
        core.run_to("tour_load")
        core.take("irq")
        core.switch(second)
        core.leave()
        core.run_to("handle")
        core.switch(first)
        core.leave("on_signal")
        core.run_to("handle")
        core.switch(second)
        core.leave()
        core.run_to("leaf")
        found = self.assert_exceptions(recording, recording.save())
        self.assertEqual([one["resumes"] for one in found], ["elsewhere", "next", "unknown"])

    def test_a_thread_may_return_on_another_cpu(self):
        recording = etm.Recording(per_cpu=True, cpus=2)
        old, new = recording.start(0, "tour"), recording.start(1, "tour")
        moved = old.thread
        old.run_to("tour_load")
        old.take("data-fault")
        old.switch(recording.thread("tour"))
        old.leave()
        old.step()
        new.run_to("handle")
        new.switch(moved)
        new.leave()
        new.run_to("handle")
        old.run_to("leaf")  # or its trace would have ended by then
        old.exceptions[0].resumed_at = recording.place("tour_load")
        self.assert_exceptions(recording, recording.save())

    def test_nothing_pairs_across_lost_trace(self):
        """Though the return that comes next is to the very instruction that faulted."""

        def overflow(core):
            core.overflow()

        def fill_buffer(core):
            core.recording.flush(etm.TRUNCATED)
            core.synchronize()

        def pause(core):
            core.put(etm.TRACE_ON)
            core.context, core.owes_address = None, True
            core.open.clear()

        for lose in overflow, fill_buffer, pause:
            for unit, how in UNITS.items():
                with self.subTest(unit, loss=lose.__name__):
                    recording = etm.Recording(**how)
                    core = recording.start(0, "tour_load")
                    core.take("data-fault")
                    core.run_to("serve")
                    lose(core)
                    core.leave()
                    core.run_to("leaf")
                    found = self.assert_exceptions(recording, recording.save())
                    self.assertEqual([one["resumes"] for one in found], ["unknown", "next"])

    def test_a_trace_without_the_kernel_pairs_across_buffers_unless_they_were_full(self):
        for flags, resumes in (0, "same"), (etm.TRUNCATED, "unknown"):
            recording = etm.Recording(user_only=True)
            core = recording.start(0, "tour_load")
            core.take("data-fault")
            recording.flush(flags)
            core.synchronize()
            core.leave()
            core.run_to("leaf")
            options = recording.save()
            self.assertEqual([one["resumes"] for one in listed(*options)], [resumes, "next"])
            piped = perfdata.stream(recording.records, recording.attrs)
            self.assertEqual(
                [one["resumes"] for one in listed("-i", "-", input=piped, text=False)],
                [resumes, "next"],
            )

    def test_the_order_holds_while_the_first_stays_open_for_long(self):
        recording = etm.Recording(ete=True)
        core = recording.start(0, "tour_load")
        core.take("data-fault")
        core.run_to("kernel_load")
        for _ in range(4200):
            fault(core, "irq")
        core.leave()
        core.run_to("leaf")
        options = recording.save()
        self.assert_exceptions(recording, options)
        nowhere = {"env": {**os.environ, "TMPDIR": str(self.scratch / "missing")}}
        result = support.sonde("exceptions", "--json", *options, status=1, **nowhere)
        self.assertIn("TMPDIR", result.stderr)

    def test_random_exceptions_and_overflows(self):
        for seed in range(12):
            with self.subTest(seed=seed):
                rng, overflows = random.Random(seed), 0.03 * (seed >= len(LAYOUTS))
                recording = etm.Recording(**LAYOUTS[seed % len(LAYOUTS)])
                for cpu in range(recording.cpus):
                    core = recording.start(cpu, "tour")
                    wander(core, rng, 1000, overflows)
                    core.take("irq")
                    core.run_to("handle")
                    core.branches.pop()
                options = recording.save()
                self.assert_exceptions(recording, options)
                if not overflows:
                    self.assert_branches(recording, options)


class Encoder(support.TestCase):
    def test_opencsd_lists_the_instructions_and_exceptions_that_were_encoded(self):
        lister = support.require("trc_pkt_lister")
        for unit, how in UNITS.items():
            with self.subTest(unit):
                recording = etm.Recording(**how, contexts=True, timed=True)
                core = recording.start(0, "tour")
                wander(core, random.Random(1), 1500)
                core.take("irq")
                options = "-ss_dir", recording.snapshot(core), "-decode_only", "-logstdout"
                text = support.run(lister, *options, cwd=self.scratch).stdout
                ranges = re.findall(r"exec range=(\w+):\[(\w+)\]", text)
                perfdata.assert_same(
                    [pc for start, end in ranges for pc in range(int(start, 16), int(end, 16), 4)],
                    core.executed,
                )
                entries = re.findall(r"pref ret addr:(\w+).*excep num \((\w+)\)", text)
                perfdata.assert_same(
                    [(int(back, 16), int(number, 16)) for back, number in entries],
                    [
                        (one.source + 4 * (one.kind == "syscall"), etm.NUMBERS[one.kind])
                        for one in core.exceptions
                    ],
                )


class Refusals(support.TestCase):
    def test_a_recording_without_trace_is_refused(self):
        path = self.scratch / "plain.data"
        path.write_bytes(perfdata.file([perfdata.sample(1)]))
        for form in [], ["--json"]:
            result = support.sonde("exceptions", "-i", path, *form, status=1)
            self.assertIn("has no CoreSight trace", result.stderr)
            self.assertEqual(result.stdout, "")

    def test_an_unknown_kind_is_refused_with_the_known_ones(self):
        result = support.sonde("exceptions", "--kind", "page-fault", status=2)
        self.assertRegex(result.stderr, "'page-fault'.*data-fault")


class Snapshots(support.TestCase):
    def listed(self, name):
        folder = Path(os.environ.get("SONDE_CORPUS", "")) / "coresight" / name
        if not folder.is_dir():
            raise unittest.SkipTest("SONDE_CORPUS does not name a folder with trace snapshots")
        return listed("-f", "-i", folder)

    def test_each_has_as_many_as_opencsd_lists(self):
        counts = {"juno-uname-002": 46, "juno_r1_1": 51, "ete_mem": 17, "bugfix-exact-match": 34}
        self.assertEqual({name: len(self.listed(name)) for name in counts}, counts)

    def test_real_data_faults_resume_where_they_struck(self):
        faults = [
            one
            for one in self.listed("juno-uname-002")
            if one["kind"] == "data-fault" and one["level"] == 0
        ]
        ends = collections.Counter(
            one["resumed_at"] and one["resumed_at"] == one["from"] for one in faults
        )
        self.assertEqual(ends, {True: 14, None: 7})
