"""`sonde record`: when it empties its rings, what it overwrites, and who switches it on."""

import os
import platform
import re
import select
import shutil
import signal
import time
import unittest

import recording
import support
from recording import EACH_FAULT, PAGE, chores, facts, wait_until, within
from support import names, record, report, samples, sonde

NO_STACKS = ("--call-graph", "none")
NEVER = ("--max-latency", "1000s")
ACK = b"ack\n\0"


def each_write():
    """Options that sample chores' write steps, and nothing else."""
    recording.require_pmu("breakpoint")
    return ("-e", f"mem:{recording.address_of('watched')}:w:u", "-c", 1)


def kernel_thresholds(*flags):
    """The thresholds that perf_event_open is given, as strace shows them."""
    strace = [support.require("strace"), "-v", "-e", "trace=perf_event_open"]
    command = [support.SONDE, "record", "-o", os.devnull, *flags, "true"]
    # LeakSanitizer does not work under ptrace.
    result = support.run(*strace, *command, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    return set(re.findall(r"wakeup_\w+=[1-9]\d*", result.stderr))


def times_woken(result):
    return int(re.search(r"woken ([\d,]+) time", result.stderr)[1].replace(",", ""))


def count_so_far(path):
    """The samples in a file that is still being written."""
    return len(sonde("script", "--json", "-i", path, status=None).stdout.splitlines())


def pages_touched(path, touch):
    """Which pages of a touch step were sampled, in order. The recording needs -d."""
    found = within("touch_pages", samples(path, "-F", "+addr"))
    return [(int(sample["addr"], 16) - touch.value) // PAGE for sample in found]


def perf_script(perf, path, *args):
    return support.run(perf, "script", "-i", path, *args, env={"HOME": "/nonexistent"}).stdout


class Thresholds(recording.TestCase):
    def await_count(self, job, count):
        wait_until(lambda: count_so_far(job.path) >= count, f"the file has {count} samples")
        self.assertEqual(count_so_far(job.path), count)

    def test_kernel_gets_the_threshold(self):
        cases = [
            (["--wakeup-events", 1], "wakeup_events=1"),
            (["--wakeup-events", 37], "wakeup_events=37"),
            (["--watermark", 1], "wakeup_watermark=1"),
            (["--watermark", "64K"], "wakeup_watermark=65536"),
        ]
        for flags, expected in cases:
            with self.subTest(flags=flags):
                self.assertIn(expected, kernel_thresholds(*flags, *NO_STACKS))

    def test_every_nth_sample_brings_all_to_the_file(self):
        steps = ["pin", *["write=9", "pause", "write=1", "pause"] * 3]
        job = self.start_recording(*each_write(), "--wakeup-events", 10, *NEVER, chores(), *steps)
        for done in (0, 10, 20):
            job.expect("pause")
            time.sleep(0.1)
            self.assertEqual(count_so_far(job.path), done)
            job.resume()
            job.expect("pause")
            self.await_count(job, done + 10)
            job.resume()
        self.assertEqual(times_woken(job.finish()), 3)

    def test_watermark_holds_records_back_until_it_is_passed(self):
        flags = [*each_write(), *NO_STACKS, "--watermark", "16K", *NEVER]
        job = self.start_recording(
            *flags, chores(), "pin", "write=50", "pause", "write=400", "pause"
        )
        job.expect("pause")
        time.sleep(0.1)
        self.assertEqual(count_so_far(job.path), 0)
        job.resume()
        job.expect("pause")
        wait_until(lambda: count_so_far(job.path) > 50, "the watermark has been passed")
        self.assertEqual(times_woken(job.finish()), 1)
        self.assertEqual(len(samples(job.path)), 450)

    def test_deadline_brings_what_is_below_the_threshold(self):
        for threshold in [["--wakeup-events", 100], ["--watermark", "128K"], []]:
            with self.subTest(threshold=threshold):
                flags = [*each_write(), *NO_STACKS, *threshold, "--max-latency", 20]
                job = self.start_recording(*flags, chores(), "write=7", "pause")
                self.await_count(job, 7)
                self.assertEqual(times_woken(job.finish()), 0)

    def test_end_brings_what_is_below_the_threshold(self):
        for threshold in [["--wakeup-events", 100], ["--watermark", "128K"], []]:
            with self.subTest(threshold=threshold):
                flags = [*each_write(), *NO_STACKS, *threshold, *NEVER]
                result = record(*flags, chores(), "write=30", "fork", "write=12")
                trust = report(result.path)["trust"]
                self.assertEqual((trust["samples"], trust["lost"], times_woken(result)), (42, 0, 0))

    def test_program_that_is_deleted_before_any_wakeup_is_marked(self):
        program = shutil.copy(chores(), self.scratch)
        job = self.start_recording(*each_write(), *NEVER, program, "write=5", "pause")
        job.expect("pause")
        os.unlink(program)
        job.finish()
        self.assertEqual(report(job.path)["trust"]["cut_by_cause"], {"no_file": 5})

    def test_bad_values_are_refused_by_name(self):
        for flags in [
            ["--wakeup-events", 0],
            ["--watermark", 0],
            ["--watermark", "64K", "-m", "64K"],
            ["--max-latency", "soon"],
            ["--overwrite", "--wakeup-events", 1],
        ]:
            with self.subTest(flags=flags):
                self.assertIn(flags[0], record(*flags, "true", status=2).stderr)


class Overwrite(recording.TestCase):
    FLAGS = ("--overwrite", *EACH_FAULT, "-d", "-m", "256K", "--call-graph", "dwarf,16384")

    def assert_keeps_the_last(self, *steps):
        result = record(*self.FLAGS, chores(), "pin", *steps, "touch=500")
        pages = pages_touched(result.path, facts(result.stdout, "touch")[-1])
        self.assertTrue(0 < len(pages) < 16, pages)
        self.assertEqual(pages, list(range(500 - len(pages), 500)))
        for sample in within("touch_pages", samples(result.path)):
            self.assertEqual(names(sample)[-1], "_start")
        self.assertEqual(report(result.path)["trust"]["lost"], 0)

    def test_last_samples_have_whole_stacks(self):
        self.assert_keeps_the_last()

    def test_last_samples_of_a_child_that_execs(self):
        self.assert_keeps_the_last("fork", "exec")

    def test_samples_from_before_an_exec_keep_their_names(self):
        script = f"{chores()} write=3; exec {chores()} write=4 exec write=5"
        path = record("--overwrite", *each_write(), "sh", "-c", script).path
        ends = [(names(sample)[0], names(sample)[-1]) for sample in samples(path)]
        self.assertEqual(ends, [("write_watched", "_start")] * 12)

    def test_signal_takes_a_snapshot_and_none_comes_twice(self):
        steps = ["write=5", "pause", "write=3", "pause", "write=2"]
        job = self.start_recording("--overwrite", *each_write(), chores(), *steps)
        for before, after in [(0, 5), (5, 8)]:
            job.expect("pause")
            self.assertEqual(count_so_far(job.path), before)
            job.send_signal(signal.SIGUSR2)
            wait_until(lambda: count_so_far(job.path) >= after, "the snapshot is in the file")
            job.send_signal(signal.SIGUSR2)
            time.sleep(0.05)
            job.resume()
        job.finish()
        times = [sample["time"] for sample in samples(job.path, "--ns")]
        self.assertEqual((len(times), len(set(times))), (10, 10))

    def test_program_that_is_deleted_before_the_snapshot_keeps_its_names(self):
        program = shutil.copy(chores(), self.scratch)
        job = self.start_recording("--overwrite", *each_write(), program, "write=5", "pause")
        job.expect("pause")
        time.sleep(0.5)
        os.unlink(program)
        job.finish()
        self.assertEqual([names(sample)[-1] for sample in samples(job.path)], ["_start"] * 5)

    def test_perf_reads_it(self):
        path = record("--overwrite", *each_write(), chores(), "write=6").path
        for version, perf in support.perfs().items():
            with self.subTest(perf=version):
                leaves = perf_script(perf, path, "-G", "-F", "ip,sym").split()[1::2]
                self.assertEqual(leaves, ["write_watched"] * 6)


class Switches(recording.TestCase):
    def record_sleeps(self, *flags):
        return record(*flags, "sh", "-c", "for i in 1 2 3 4 5; do sleep 0.01; done").path

    def switches(self, text):
        return [line for line in text.splitlines() if "PERF_RECORD_SWITCH" in line]

    def test_each_sleep_is_a_switch_out(self):
        path = self.record_sleeps("--switch-events")
        lines = self.switches(sonde("script", "-i", path, "--show-switch-events").stdout)
        sleepers = {line.split()[1] for line in lines if re.match(r" *sleep .* OUT *$", line)}
        self.assertEqual(len(sleepers), 5)

    def test_both_flags_are_needed(self):
        for recorded, shown in [(["--switch-events"], []), ([], ["--show-switch-events"])]:
            text = sonde("script", "-i", self.record_sleeps(*recorded), *shown).stdout
            self.assertEqual(self.switches(text), [])

    def test_text_is_perfs(self):
        for flags in [[], NO_STACKS, ["--sample-cpu"], ["--overwrite"]]:
            path = self.record_sleeps("--switch-events", *flags)
            ours = self.switches(sonde("script", "-i", path, "--show-switch-events").stdout)
            for version, perf in support.perfs().items():
                with self.subTest(flags=flags, perf=version):
                    theirs = self.switches(perf_script(perf, path, "--show-switch-events"))
                    self.assertTrue(ours)
                    self.assertEqual(list(map(str.split, ours)), list(map(str.split, theirs)))


@unittest.skipUnless(platform.machine() == "x86_64", "registers.c is written for x86-64")
class Registers(recording.TestCase):
    def record_fault(self, *flags):
        return record(*EACH_FAULT, *flags, support.build("registers.c")).path

    def test_values_are_the_programs(self):
        for mode in ["dwarf", "fp", "none"]:
            with self.subTest(mode=mode):
                path = self.record_fault("--user-regs=dx,cx,bx,ax", "--call-graph", mode)
                text = sonde("script", "-i", path, "-G", "-F", "ip,sym,uregs").stdout
                self.assertRegex(
                    text, r"known_registers +ABI:2 +AX:0x1111 +BX:0x2222 +CX:0xf{16} +DX:0x0 *\n"
                )

    def test_text_is_perfs(self):
        for flags in [["--user-regs"], ["--user-regs=ip,sp,r15", *NO_STACKS]]:
            path = self.record_fault(*flags)
            fields = ["-F", "tid,uregs"]
            for version, perf in support.perfs().items():
                with self.subTest(flags=flags, perf=version):
                    ours = sonde("script", "-i", path, *fields).stdout
                    self.assertIn("IP:0x", ours)
                    self.assertEqual(ours.split(), perf_script(perf, path, *fields).split())

    def test_stacks_are_whole_and_their_memory_stays_out(self):
        path = self.record_fault("--user-regs=ax", "--no-compress")
        found = within("fault_with_known_registers", samples(path))
        self.assertEqual({names(sample)[-1] for sample in found}, {"_start"})
        self.assertNotIn(b"SECRETSECRET", path.read_bytes())

    def test_unknown_register_is_named(self):
        self.assertIn("zz", record("--user-regs=ax,zz", "true", status=2).stderr)


class Control(recording.TestCase):
    def open_pipe(self):
        ends = [open(fd, mode, buffering=0) for fd, mode in zip(os.pipe(), ["rb", "wb"])]
        for end in ends:
            self.addCleanup(end.close)
        return ends

    def start_with_pipes(self, *args):
        (commands, self.commands), (self.acks, acks) = self.open_pipe(), self.open_pipe()
        with commands, acks:
            fds = commands.fileno(), acks.fileno()
            return self.start_recording("--control", "fd:%d,%d" % fds, *args, pass_fds=fds)

    def start_with_fifos(self, *args):
        paths = [support.new_folder() / name for name in ["commands", "acks"]]
        for path in paths:
            os.mkfifo(path)
        job = self.start_recording("--control", "fifo:{},{}".format(*paths), *args)
        self.commands, self.acks = open(paths[0], "wb", 0), open(paths[1], "rb", 0)
        self.addCleanup(self.commands.close)
        self.addCleanup(self.acks.close)
        return job

    def send(self, command):
        self.commands.write(command)
        self.assertTrue(select.select([self.acks], [], [], support.TIMEOUT)[0], "no ack came")
        self.assertEqual(self.acks.read(len(ACK)), ACK)

    def send_at_pauses(self, job, *commands):
        for command in commands:
            job.expect("pause")
            self.send(command)
            job.resume()

    def test_only_what_is_enabled_is_sampled(self):
        steps = "write=1 pause write=2 pause write=4 pause write=8 pause write=16".split()
        for start in [self.start_with_pipes, self.start_with_fifos]:
            for prefix in [[], ["thread"], ["fork", "exec"]]:
                with self.subTest(start=start.__name__, prefix=prefix):
                    job = start("-D", -1, *each_write(), chores(), *prefix, *steps)
                    self.send_at_pauses(job, *[b"enable\n", b"disable\n"] * 2)
                    job.finish()
                    leaves = [names(sample)[0] for sample in samples(job.path)]
                    self.assertEqual(leaves, ["write_watched"] * 10)

    def test_disable_outlasts_an_exec_and_a_fork(self):
        steps = "write=1 pause exec write=2 fork write=4 pause write=8".split()
        job = self.start_with_pipes(*each_write(), chores(), *steps)
        self.send_at_pauses(job, b"disable\n", b"enable\n")
        job.finish()
        self.assertEqual(len(samples(job.path)), 9)

    def test_command_may_end_in_any_way(self):
        steps = ["pause", "write=1"] * 3
        job = self.start_with_pipes("-D", -1, *each_write(), chores(), *steps)
        self.send_at_pauses(job, b"enable", b"disable\0", b"enable\n\0")
        job.finish()
        self.assertEqual(len(samples(job.path)), 2)

    def test_snapshot_command(self):
        steps = ["pin", "touch=300", "pause", "touch=3"]
        job = self.start_with_pipes(*Overwrite.FLAGS, chores(), *steps)
        first = job.expect("touch")
        job.expect("pause")
        self.send(b"snapshot\n")
        self.send(b"snapshot\n")
        job.finish()
        *earlier, _, _, _ = pages_touched(job.path, first)
        self.assertTrue(0 < len(earlier) < 16, earlier)
        self.assertEqual(earlier, list(range(300 - len(earlier), 300)))

    def test_snapshot_is_in_the_file_when_it_is_acknowledged(self):
        job = self.start_with_pipes("--overwrite", *each_write(), chores(), "write=10", "pause")
        job.expect("pause")
        self.send(b"snapshot\n")
        self.assertEqual(count_so_far(shutil.copy(job.path, self.scratch)), 10)

    def test_stop_ends_the_command_and_leaves_a_whole_file(self):
        job = self.start_with_fifos(*each_write(), chores(), "write=3", "pause", "write=4")
        job.expect("pause")
        self.send(b"stop\n")
        self.assertEqual(job.wait(support.TIMEOUT), 0)
        trust = report(job.path)["trust"]
        self.assertEqual((trust["samples"], trust["partial"]), (3, None))

    def test_unknown_command_is_named_and_harmless(self):
        job = self.start_with_pipes(chores(), "pause")
        self.send(b"enabel\n")
        self.send(b"ping\n")
        self.assertIn("'enabel'", job.finish().stderr)

    def test_recording_outlasts_its_peer(self):
        for start in [self.start_with_pipes, self.start_with_fifos]:
            with self.subTest(start=start.__name__):
                job = start(*each_write(), chores(), "write=1", "pause", "write=2")
                job.expect("pause")
                self.acks.close()
                self.commands.write(b"ping\n")
                self.commands.close()
                time.sleep(0.1)
                job.finish()
                self.assertEqual(len(samples(job.path)), 3)

    def test_bad_channels_are_refused_before_the_command_runs(self):
        for channel in ["fd:99", "fd:x", "fifo:/nonexistent", "socket:1", "fd"]:
            with self.subTest(channel=channel):
                result = record("--control", channel, "echo", "ran", status=None)
                self.assertEqual((result.returncode > 0, result.stdout), (True, ""))
                self.assertIn("--control", result.stderr)

    def test_closed_ack_descriptor_is_refused(self):
        # 3 is the first free one, which sonde may take for itself.
        result = record("--control", "fd:0,3", "true", status=None)
        self.assertIn("descriptor 3 is not open", result.stderr)
