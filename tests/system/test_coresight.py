"""Decoding CoreSight trace: on encoded trace whose truth is known by construction, against perf,
and on the corpus's real trace. Exceptions have tests of their own."""

import json
import os
import random
import re
import shutil
import struct
import unittest
from pathlib import Path

import etm
import perfdata
import support
from perfdata import words

OVERWRITE = 2
BRANCH = re.compile(r" *(\d+) +(\D+?) +([0-9a-f]+) => +([0-9a-f]+)")
LAYOUTS = [
    {"version": 0},
    {"ete": True},
    {"per_cpu": True, "cpus": 2, "version": 2},
    {"per_cpu": True, "cpus": 3, "shared_sink": True},
]


def corpus(name):
    path = Path(os.environ.get("SONDE_CORPUS", "")) / name
    if not path.exists():
        raise unittest.SkipTest("SONDE_CORPUS does not name a folder of recordings")
    return path


def wander(core, steps, seed=1):
    """Runs on at random, and stops after a taken branch, as trace tells of nothing later."""
    rng = random.Random(seed)
    for _ in range(steps):
        core.step(lambda: rng.random() < 0.5)
    while core.pc != core.recording.place("leaf"):
        core.step(lambda: True)
    core.run_to(core.thread.calls[-1])


def toured(steps=300, **layout):
    recording = etm.Recording(**layout)
    for cpu in range(recording.cpus):
        wander(recording.start(cpu, "tour"), steps, cpu)
    return recording


def script(options, itrace, fields, **how):
    return support.sonde("script", f"--itrace={itrace}", "-F", fields, *options, **how)


def branches(options, **how):
    """Those that have both their ends."""
    lines = script(options, "b", "tid,flags,ip,addr", **how).stdout.splitlines()
    rows = [BRANCH.fullmatch(line).groups() for line in lines if " tr " not in line]
    return [etm.Branch(name, int(ip, 16), int(to, 16), int(tid)) for tid, name, ip, to in rows]


def gaps(options):
    return script(options, "e", "ip").stdout.splitlines()


def raw_recording(folder, code, packets, **layout):
    """Of code that is given as bytes, at 0x1000."""
    (folder / "code").write_bytes(code)
    recording = etm.Recording(raw=True, **layout)
    recording.map(folder / "code", 0x1000, len(code), 0)
    core = recording.start(0, "tour")
    core.bytes = bytearray(etm.SYNC + etm.TRACE_INFO + etm.TRACE_ON + packets)
    return ["--symfs=/", *recording.save()]


class Encoded(support.TestCase):
    def assert_branches(self, recording, options, **how):
        found = branches(options, **how)
        for core in recording.cores:
            own = [branch for branch in found if branch.tid == core.thread.tid]
            perfdata.assert_same(own, core.branches[:-1])  # the last one leads to no instruction

    def test_each_layout_has_the_branches_and_instructions_that_ran(self):
        for layout in LAYOUTS:
            with self.subTest(**layout):
                recording = toured(**layout)
                options = recording.save()
                self.assert_branches(recording, options)
                rows = list(map(str.split, script(options, "i1i", "tid,ip").stdout.splitlines()))
                for core in recording.cores:
                    own = [int(ip, 16) for tid, ip in rows if int(tid) == core.thread.tid]
                    perfdata.assert_same(own, core.executed)

    def test_a_period_takes_every_nth_instruction(self):
        recording = toured()
        found = script(recording.save(), "i7i", "ip").stdout.split()
        self.assertEqual([int(ip, 16) for ip in found], recording.cores[0].executed[6::7])

    def test_timestamps_order_the_cpus_for_any_number_of_threads(self):
        recording = etm.Recording(per_cpu=True, cpus=3)
        cores = [recording.start(cpu, "tour") for cpu in range(3)]
        for turn in range(30):
            wander(cores[turn % 3], 2500, turn)
        options = ["--ns", *recording.save()]
        text = script(options, "b", "time,cpu,ip").stdout
        times = [float(line.split()[1].rstrip(":")) for line in text.splitlines()]
        self.assertEqual(times, sorted(times))
        self.assertGreater(len(set(times)), 30)
        one_cpu = {min(os.sched_getaffinity(0))}
        alone = script(
            options, "b", "time,cpu,ip", preexec_fn=lambda: os.sched_setaffinity(0, one_cpu)
        )
        perfdata.assert_same(alone.stdout.splitlines(), text.splitlines())

    def test_a_pipe_gives_what_a_file_does(self):
        recording = toured(per_cpu=True, cpus=2)
        options = recording.save()
        kernel = perfdata.record(67, recording.features()[2][8:], perfdata.IN_KERNEL)
        stream = perfdata.stream([kernel, *recording.records], recording.attrs)
        piped = script(["-i", "-", *options[-2:]], "b", "ip,addr", input=stream, text=False)
        self.assertEqual(piped.stdout.decode(), script(options, "b", "ip,addr").stdout)

    def test_a_pipes_trace_waits_in_tmpdir(self):
        options = raw_recording(self.scratch, b"", b"")
        export = "export", *options[:-2], "--format=perf", "-o", "-"
        stream = support.sonde(*export, text=False).stdout
        environment = {**os.environ, "TMPDIR": str(self.scratch / "gone")}
        how = {"input": stream, "text": False, "env": environment, "status": 1}
        self.assertIn(b"/gone: No such file", script(["-i", "-"], "b", "ip", **how).stderr)

    def test_a_file_that_is_not_elf_is_code_only_under_symfs(self):
        ret = struct.pack("<I", 0xD65F03C0)
        packets = b"\x85" + etm.long_address(0x1000) + b"\x30\xf7"
        options = raw_recording(self.scratch, ret, packets)[1:]
        root = support.new_folder()
        copy = root / self.scratch.relative_to("/") / "code"
        copy.parent.mkdir(parents=True)

        def output(*more):
            return script([*options, *more], "i1ie", "ip,insn").stdout

        self.assertIn("neither an ELF file", output())
        self.assertNotIn("insn", output())
        copy.symlink_to(self.scratch / "code")
        self.assertNotIn("insn", output("--symfs", root))
        copy.unlink()
        copy.write_bytes(ret)
        self.assertIn(f"insn: {ret.hex(' ')}", output("--symfs", root))

    def test_call_chains_and_branch_stacks(self):
        recording = toured(0)
        core, place = recording.cores[0], recording.place
        options = recording.save()
        chains = [one.split() for one in script(options, "i1ig", "ip").stdout.split("\n\n")]
        chains = [[int(ip, 16) for ip in chain] for chain in chains if chain]
        self.assertIn([place("leaf"), place("tour_call") + 4], chains)
        self.assertIn(
            [place("kernel_load"), place("kernel_exit") - 4, place("tour_after_svc")], chains
        )
        self.assertIn([place("tour_call")], chains)
        last = script(options, "i1il3", "ip,brstack").stdout.splitlines()[-1]
        stack = [(int(a, 16), int(b, 16)) for a, b in re.findall(r"(0x\w+)/(0x\w+)", last)]
        self.assertEqual(stack, [(one.source, one.target) for one in core.branches[-2:-5:-1]])

    def test_trace_ids_are_unique_only_in_a_sink(self):
        recording = etm.Recording(per_cpu=True, cpus=2, version=2)
        recording.trace_id = lambda cpu: 5
        for cpu in range(2):
            wander(recording.start(cpu, "tour"), 50, cpu)
            recording.add(etm.HARDWARE_ID, words(1 << 56 | (70 + cpu) << 8 | 5), cpu)
        lines = script(recording.save(), "b", "tid,cpu").stdout.splitlines()
        self.assertEqual(
            {tuple(line.split()) for line in lines}, {("700", "[000]"), ("701", "[001]")}
        )

    def test_fragments_share_a_piece_or_span_two(self):
        recording = etm.Recording(raw=True)
        core = recording.start(0, "tour")
        data = b""
        for seed in range(3):
            wander(core, 60, seed)
            fragment = core.drain()
            recording.add(etm.AUX, words(len(data), len(fragment), etm.RAW))
            data += fragment
            core.branches.pop()
            core.synchronize()
        core.bytes.clear()
        cut = len(data) // 2 | 1
        for offset, piece in (0, data[:cut]), (cut, data[cut:]):
            piece = perfdata.padded(piece)
            body = words(len(piece), offset, 0) + struct.pack("<4i", 0, etm.PID, -1, 0)
            recording.records.append(perfdata.record(etm.AUXTRACE, body) + piece)
        self.assertEqual(branches(recording.save()), core.branches)

    def test_an_overwritten_buffer_starts_with_a_gap(self):
        recording = toured()
        core = recording.cores[0]
        data = etm.frames([(0x10, core.drain())])
        recording.add(etm.AUX, words(4096 + len(data), 1024 + len(data), OVERWRITE))
        body = words(len(data), 4096, 0) + struct.pack("<4i", 0, etm.PID, -1, 0)
        recording.records.append(perfdata.record(etm.AUXTRACE, body) + data)
        options = recording.save()
        self.assert_branches(recording, options)
        self.assertRegex("\n".join(gaps(options)), "^[^\n]*buffer was full$")

    def test_gaps_have_their_cause_and_are_counted(self):
        recording = toured(50)
        recording.cores[0].overflow()
        wander(recording.cores[0], 50)
        recording.flush(etm.TRUNCATED)
        result = script(recording.save()[:-2], "e", "ip")
        for text in "overflowed", "full", support.KERNEL, "--kcore":
            self.assertIn(text, result.stdout)
            self.assertIn(text, result.stderr)

    def test_the_kernels_code_comes_from_its_copy(self):
        recording = toured()
        recording.save()
        folder = recording.path.parent
        recording.path.rename(folder / "data")
        (folder / "kcore_dir").mkdir()
        shutil.copy(etm.kernel().path, folder / "kcore_dir/kcore")
        self.assert_branches(recording, ["-f", "-i", folder])

    def replaced(self, **layout):
        """Other code takes the program's place, and only then is the trace handed over."""
        recording = toured(**layout)
        recording.cores[0].stamp()
        image = etm.program()
        (self.scratch / "other").write_bytes(bytes(image.size))
        recording.map(self.scratch / "other", image.start, image.size, 0)
        return recording, recording.save()

    def test_code_is_that_of_its_time(self):
        self.assert_branches(*self.replaced(timed=True))

    def test_code_that_may_have_been_replaced_is_not_guessed(self):
        recording, options = self.replaced()
        self.assertIn("other code replaced it", gaps(options)[0])
        self.assertFalse([one for one in branches(options) if one.flags == "jcc"])

    def test_each_process_has_its_own_code(self):
        recording = etm.Recording(raw=True, per_cpu=True)
        core = recording.start(0, "tour")
        core.bytes = bytearray(etm.SYNC + etm.TRACE_INFO + etm.TRACE_ON)
        for pid, nops in (800, 0), (801, 2):
            code = struct.pack("<I", 0xD503201F) * nops + struct.pack("<I", 0xD65F03C0) * 4
            (self.scratch / str(pid)).write_bytes(code)
            recording.map(self.scratch / str(pid), 0x1000, len(code), 0, pid)
        for pid in 800, 801, 800, 801:
            core.put(
                b"\x85" + etm.long_address(0x1000) + b"\xb0" + struct.pack("<I", pid) + b"\xf7"
            )
        found = [(one.tid, one.source) for one in branches(["--symfs=/", *recording.save()])]
        self.assertEqual(found, [(800, 0x1000), (801, 0x1008), (800, 0x1000)])

    def test_a32_and_t32(self):
        a32 = struct.pack("<3I", 0xE1A00000, 0xEF000000, 0xE12FFF1E)  # nop; svc; bx lr
        t32 = struct.pack("<6H", 0xBF00, 0xF8D0, 0x1000, 0xDF00, 0x4770, 0)  # ldr.w before the svc

        def in_t32(address):
            return bytes([address >> 1 & 0x7F]) + words(address)[1:]

        for code, start, packet, encode, back, instructions in (
            (a32, b"\x85", b"\x9d", etm.long_address, 0x1008, [0x1000, 0x1004, 0x1008]),
            (t32, b"\x86", b"\x9e", in_t32, 0x1008, [0x1000, 0x1002, 0x1006, 0x1008]),
        ):
            packets = start + encode(0x1000) + b"\x20\6\5" + packet + encode(back)
            options = raw_recording(self.scratch, code, packets + packet + encode(back) + b"\xf7")
            self.assertEqual(
                branches(options), [etm.Branch("syscall", instructions[-2], back, etm.PID)]
            )
            found = script(options, "i1i", "ip").stdout.split()
            self.assertEqual([int(ip, 16) for ip in found], instructions)

    def test_older_units_and_newer_metadata_are_refused_by_name(self):
        for version, idr, name in ((1, 0x250, "ETMv3"), (0, 0x310, "PTM"), (3, 0, "version 3")):
            recording = etm.Recording()
            block = [0x3030303030303030, 0, *[4] * bool(version), 0, 0x10, 0, idr]
            info = words(3, version, etm.PMU_TYPE << 32 | 1, 0, *block)
            recording.records[1] = perfdata.record(etm.AUXTRACE_INFO, info)
            options = recording.save()
            result = support.sonde("script", *options, status=None)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(name, result.stderr)
            support.sonde("script", "--no-itrace", *options)

    def test_report_names_the_functions(self):
        text = support.sonde("report", *toured().save()).stdout
        for name in "tour", "leaf", "serve":
            self.assertIn(name, text)

    def test_damage_never_crashes_or_hangs(self):
        for layout in LAYOUTS[1::2]:
            recording = toured(**layout)
            options = recording.save()
            whole = recording.path.read_bytes()
            for seed in range(int(os.environ.get("SONDE_CORRUPTIONS", 12))):
                rng, data = random.Random(seed), bytearray(whole)
                for _ in range(rng.choice([1, 4, 30])):
                    data[rng.randrange(400, len(data))] = rng.choice([0, 255, rng.randrange(256)])
                recording.path.write_bytes(data)
                with self.subTest(seed=seed, **layout):
                    result = script(options, "bi5ilge", "ip,insn", status=None, errors="replace")
                    self.assertIn(result.returncode, (0, 1), result.stderr)
                    self.assertNotRegex(result.stderr, "Sanitizer|runtime error")


class ByHand(support.TestCase):
    """Packets that the encoder does not write. The code is a nop, a load and a return."""

    CODE = bytes.fromhex("1f2003d5 00004039 c0035fd6")
    HANDLER = 0xFFFF800080010000

    @staticmethod
    def at(address, level):
        return b"\x85" + etm.long_address(address)[-8:] + bytes([0x30 | level])

    @staticmethod
    def exception(number, address):
        return bytes([6, number << 1 | 1, 0x9D]) + etm.long_address(address)[-8:]

    def recorded(self, packets, **layout):
        return raw_recording(self.scratch, self.CODE, self.at(0x1000, 0) + packets, **layout)

    def test_a_commit_inside_an_exception_is_damage(self):
        for ete in False, True:
            with self.subTest(ete=ete):
                options = self.recorded(bytes.fromhex("06 19 2d 01 f7 f7"), ete=ete)
                self.assertIn("code 3", "".join(gaps(options)))

    def test_a_discard_is_a_loss(self):
        self.assertIn("code 7", "".join(gaps(self.recorded(b"\xf7\0\3" + self.at(0x1000, 0)))))

    def test_a_return_to_the_user_is_not_that_of_an_irq_in_the_kernel(self):
        fault = self.exception(12, 0x1004) + self.at(self.HANDLER, 1) + b"\xf7"
        irq = self.exception(14, self.HANDLER + 64) + self.at(self.HANDLER, 1) + b"\xf7"
        options = self.recorded(fault + irq + self.at(0x1004, 0) + b"\xf7", ete=True)
        without_kernel = support.sonde("exceptions", "--json", *options[:-2])
        found = json.loads(without_kernel.stdout)["exceptions"]
        self.assertEqual([entry["resumed_at"] for entry in found], ["0x1004", None])


class AgainstPerf(support.TestCase):
    def both(self, *command):
        newest = max(support.perfs())
        if newest < (7, 3):
            self.skipTest("no perf 7.3 is in SONDE_PEER_PERFS")
        theirs = support.run(support.perfs()[newest], *command, **perfdata.own_home()).stdout
        return support.sonde(*command).stdout.splitlines(), theirs.splitlines()

    def test_each_kind_of_sample(self):
        recording = etm.Recording(per_cpu=True, timed=False)
        core = recording.start(0, "tour")
        wander(core, 200)
        core.overflow()
        wander(core, 100, 2)
        options = recording.save()
        for itrace, fields in (
            ("b", "comm,tid,cpu,period,event,flags,ip,addr,dso,insn"),
            ("r", "flags,ip,addr"),
            ("bi3i", "event,flags,ip"),
            ("i5il4", "period,ip,brstack"),
            ("i2ig", "ip"),
        ):
            with self.subTest(itrace):
                ours, theirs = self.both("script", f"--itrace={itrace}", "-F", fields, *options)
                self.assertGreater(len(ours), 10)
                if "g" in itrace:  # perf adds symbols, and takes labels for them
                    ours, theirs = ([line.split()[:1] for line in text] for text in (ours, theirs))
                perfdata.assert_same(ours, theirs)


class Corpus(support.TestCase):
    def test_simpleperfs_files_say_what_they_lack(self):
        for name, cause in (
            ("for_small_binary", "the file that ran was not found"),
            ("kernel", "the kernel's code needs"),
            ("with_missing_aux_data", "missing from the file in 6 places"),
            ("with_unformatted_trace", "the file that ran was not found"),
        ):
            path = corpus(f"recordings/simpleperf/etm/perf_{name}.data")
            with self.subTest(name):
                self.assertIn(cause, script(["-f", "-i", path], "be", "flags,ip,addr").stderr)

    def test_snapshots_have_opencsds_ranges(self):
        for name in "juno-uname-002", "juno_r1_1", "ete_mem":
            folder = corpus(f"coresight/{name}")
            command = "-ss_dir", folder, "-decode_only", "-logstdout"
            listing = support.run(support.require("trc_pkt_lister"), *command, cwd=self.scratch)
            ranges = re.findall(r"exec range=(\w+):\[(\w+)\]", listing.stdout)
            truth = [ip for start, end in ranges for ip in range(int(start, 16), int(end, 16), 4)]
            found = script(["-f", "-i", folder], "i1i", "ip").stdout.split()
            with self.subTest(name):
                perfdata.assert_same(sorted(int(ip, 16) for ip in found), sorted(truth))


if __name__ == "__main__":
    unittest.main()
