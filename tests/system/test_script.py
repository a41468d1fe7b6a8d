"""`sonde script` beside perf's, and beside what programs with a known answer do."""

import collections
import functools
import os
import re
import signal
import subprocess
import unittest
from pathlib import Path

import recording
from probe import chain, record_probe, run_perf
from support import PROGRAMS, build, new_folder, perfs, record, require, run, samples, sonde

SOURCE = PROGRAMS / "inlined_work.c"
FAULTS = ["-e", "page-faults", "-c", 1]
RECORDS = [f"--show-{kind}-events" for kind in ["task", "mmap", "switch", "namespace", "cgroup"]]


def newest_perf():
    if max(perfs()) < (7, 3):
        raise unittest.SkipTest("needs perf 7.3 in SONDE_PEER_PERFS: older ones print other text")
    return perfs()[max(perfs())]


def perf(*args, **options):
    """As root, perf mounts tracefs; so it gets mounts of its own."""
    private = [require("unshare"), "-m"] if recording.IS_ROOT else []
    if private and run(*private, "true", status=None).returncode:
        private = []
    return run_perf(*private, newest_perf(), *args, **options)


@functools.cache
def perf_record(*args):
    path = new_folder() / "perf.data"
    result = perf("record", "-N", "--no-bpf-event", "-o", path, *args, status=None)
    if result.returncode:
        raise unittest.SkipTest(f"perf cannot record here: {result.stderr.strip()[:200]}")
    return path


def program(*flags):
    """perf finds no inlined functions in a PIE."""
    return build(SOURCE.name, "-g", "-no-pie", "-fno-omit-frame-pointer", *flags)


def writes_to_total(binary):
    listing = run(require("nm"), "--portability", binary).stdout
    return "-e", "mem:0x{}:w:u".format(re.search(r"(?m)^total . (\w+)", listing)[1]), "-c", 1


def line_with(text):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)


def script(path, *options):
    return sonde("script", "-f", "-i", path, *options).stdout


def collapse(text):
    """Counts stacks by the rules of FlameGraph's and inferno's collapsers, but strictly."""
    stacks = collections.Counter()
    assert text.endswith("\n\n")
    for block in text[:-2].split("\n\n"):
        heading, *lines = block.split("\n")
        comm = re.fullmatch(r"(\S.*?)\s+\d+(/\d+)?\s.*:\s*\d*\s+\S+:.*", heading)[1]
        stack = []
        for line in lines:
            name, module = re.fullmatch(r"\s+[0-9a-f]+ (.+) \((\S*)\)", line).groups()
            name = re.sub(r"\+0x[0-9a-f]+$", "", name)
            if name == "[unknown]" and module != "[unknown]":
                name = f"[{os.path.basename(module)}]"
            stack.append(name)
        stacks[";".join([comm, *reversed(stack)])] += 1
    return stacks


class BesidePerf(recording.TestCase):
    maxDiff = None

    def assert_equals_perfs(self, path, *options, adjust=str):
        with self.subTest(path=path.name, options=options):
            ours = script(path, *options)
            theirs = perf("script", "-f", "-i", path, *options).stdout
            self.assertTrue(ours.strip())
            for our_line, their_line in zip(*(adjust(text).split("\n") for text in [ours, theirs])):
                self.assertEqual(our_line, their_line)
            self.assertEqual(adjust(ours).count("\n"), adjust(theirs).count("\n"))

    def test_inlines_and_lines(self):
        path = perf_record(*writes_to_total(program()), "--call-graph", "dwarf", program(), 2)
        self.assert_equals_perfs(path)
        for options in [
            ["-F", "+srcline,+dsoff"],
            ["-F", "+srcline", "--no-inline"],
            ["-F", "+srcline", "-G", "--full-source-path"],
            ["-F", "+srcline,+srccode", "-G"],
            ["-F", "ip"],
        ]:
            self.assert_equals_perfs(path, "--max-stack", 2, *options)

    def test_frame_pointers(self):
        path = perf_record(*writes_to_total(program()), "-g", program(), 2)
        self.assert_equals_perfs(path, "--ns", "--deltatime")

    def test_cpp_and_rust(self):
        probe = ["-e", "mem:0x10000000:w:u", "-c", 1]
        for binary in [
            build("mangled.cc", "-O0", "-no-pie"),
            build("mangled.rs", "-Copt-level=0", "-Cforce-frame-pointers"),
        ]:
            path = perf_record(*probe, "-g", binary)
            self.assert_equals_perfs(path, "--max-stack", 3, "--no-inline")
            self.assert_equals_perfs(path, "--max-stack", 3, "--no-inline", "--no-demangle")

    def test_fields_and_records(self):
        flags = "-d -W -I -k mono --sample-cpu --user-regs=ip,sp --code-page-size --switch-events"
        if recording.IS_ROOT:
            flags += " --all-cgroups --namespaces --phys-data"
        path = perf_record(*FAULTS, "--all-user", *flags.split(), "sh", "-c", "sleep 0.01; :")
        fields = "misc,tod,addr,data_src,weight,flags,iregs,uregs,code_page_size"
        for options in [
            ["-F", fields + (",cgroup,phys_addr" if recording.IS_ROOT else "")],
            ["-F", "+pid,+misc,-ip", "--reltime", *RECORDS],
            ["-F", "-ip", "-F", "sw:-period", "-L", "-c", "sleep", "--show-task-events"],
            ["-F", "comm", "-F", "sw:tid,ip,dsoff"],
        ]:
            self.assert_equals_perfs(path, *options)

    def test_group(self):
        path = perf_record("-e", "{page-faults,task-clock}:Su", "-c", 5, program(), 1)
        self.assert_equals_perfs(path, "-F", "-ip")

    def test_tracepoints(self):
        recording.require_root("record tracepoints")
        events = "sched:sched_switch,sched:sched_process_exec,raw_syscalls:sys_enter,kmem:kmalloc"
        self.assert_equals_perfs(perf_record("-e", events, "sleep", "0.01"))
        self.assert_equals_perfs(
            perf_record("-e", "sched:sched_switch", "-g", "sleep", "0.01"), "--max-stack", 2
        )

    def test_corpus(self):
        corpus = Path(os.environ.get("SONDE_CORPUS", "/nonexistent"), "recordings")
        if not corpus.is_dir():
            self.skipTest("needs the recordings in SONDE_CORPUS")

        # For a kernel that is not here, perf takes the names of the running one.
        def without_names(text):
            return re.sub(r"(?m) \S+ (\(\S+\))$", r" \1", text)

        for name, options in [
            ("quipper/perf.data.weight_struct", []),
            ("quipper/perf.data.hybrid_topology", ["-F", "-cpu", *RECORDS]),
            ("quipper/perf.data.group_desc-4.14", ["-F", "+pid"]),
            ("quipper/perf.data.ctx_switch_namespaces-4.14", RECORDS),
            ("quipper/perf.data.branch-4.14", ["-F", "brstack,dsoff"]),
            ("quipper/perf.data.branch_stack_spec", ["-F", "brstack"]),
            ("quipper/perf.data.branch_stack_hw_index", ["-F", "time,brstack"]),
            ("linuxtracepoints/perf.data", []),
        ]:
            self.assert_equals_perfs(corpus / name, *options, adjust=without_names)


class KnownAnswers(recording.TestCase):
    @classmethod
    def setUpClass(cls):
        recording.require_paranoid(2)
        cls.path = record(*writes_to_total(program()), program(), 3).path

    def test_collapsers_get_every_frame(self):
        stacks = collapse(script(self.path))
        self.assertEqual(sum(stacks.values()), 4)
        [(stack, count)] = stacks.most_common(1)
        self.assertRegex(stack, "^inlined_work;_start;.*;main;caller;work;middle(;innermost)?$")
        self.assertEqual(count, 3)

    def test_collapsers_get_cut_and_unnamed_frames(self):
        [stack] = collapse(script(record_probe(chain(), "recursive", 10000)))
        self.assertRegex(stack, r"^chain;\[cut\];recurse;")
        [stack] = collapse(script(record_probe(chain("-s"), "plain")))
        self.assertRegex(stack, r"^chain;chain\+0x\w+;.*;chain\+0x\w+$")

    def test_json_has_inlines_and_lines(self):
        work, main = samples(self.path, "-F", "+srcline")[0]["stack"][:2]
        self.assertEqual((work["sym"], work["line"]), ("work", line_with("\tmiddle(")))
        self.assertEqual((main["file"], main["line"]), (str(SOURCE), line_with("\tcaller(")))
        self.assertEqual(
            main["inlines"], [{"sym": "caller", "file": str(SOURCE), "line": line_with("\twork(")}]
        )
        self.assertNotIn("inlines", samples(self.path, "--no-inline")[0]["stack"][1])

    def test_a_site_has_each_processs_address(self):
        binary = chain("-g", "-pie", "-fPIE")
        path = record_probe("sh", "-c", f"{binary} plain; {binary} plain")
        expected = [
            frame["ip"][2:]
            for sample in samples(path)
            for frame in sample["stack"]
            for _ in [*frame.get("inlines", []), frame]
        ]
        self.assertGreater(len(expected), 8)
        self.assertEqual(re.findall(r"\t *(\w+)", script(path, "-F", "ip")), expected)

    def test_rounds_are_all_shown(self):
        lines = script(self.path, "-F", "tid", "--show-round-events").splitlines()
        self.assertEqual(lines[-1], "PERF_RECORD_FINISHED_ROUND")
        self.assertEqual(sum(line.strip().isdigit() for line in lines), 4)

    def test_header(self):
        header = script(self.path, "--header-only")
        self.assertRegex(header, r"\A(#.*\n)+\Z")
        self.assertEqual(script(self.path, "--header"), header + script(self.path))

    def test_an_empty_list_hides_a_type(self):
        self.assertEqual(script(self.path, "-F", "break:"), "")

    def test_refusals(self):
        for options, status, message in [
            (["-F", "+ipc"], 2, "'ipc' is not supported"),
            (["-F", "synth:ip"], 2, "'synth' is not supported"),
            (["-F", "ip,+sym"], 2, r"\+ or -"),
            (["-F", "hw:trace"], 2, "no field 'trace'"),
            (["-F", ""], 2, "at least one"),
            (["--reltime", "--deltatime"], 2, "not both"),
            (["--json", "--header"], 2, "JSON"),
            (["-F", "trace:comm"], 1, "'trace:'"),
            (["-F", "ip,symoff"], 1, "'symoff' needs 'sym'"),
            (["-F", "srcline"], 1, "'srcline' needs 'ip'"),
            (["-F", "+weight"], 1, "'weight'.*-W"),
        ]:
            with self.subTest(options=options):
                result = sonde("script", "-i", self.path, *options, status=status)
                self.assertRegex(result.stderr, message)
                self.assertEqual(result.stdout, "")

    def test_closed_pipe_is_quiet_where_sigpipe_is_ignored(self):
        reader, writer = os.pipe()
        os.close(reader)
        ignore = functools.partial(signal.signal, signal.SIGPIPE, signal.SIG_IGN)
        with open(writer, "wb") as pipe:
            result = sonde("script", "-i", self.path, stdout=pipe, preexec_fn=ignore, status=None)
        self.assertEqual(result.stderr, "")
        self.assertIn(result.returncode, [0, -signal.SIGPIPE])


class Tracepoints(recording.TestCase):
    def record(self, event, *command, **options):
        recording.require_root("record tracepoints")
        result = record("-e", event, "--call-graph", "none", *command, status=None, **options)
        if re.search("tracefs|unknown tracepoint|uprobe PMU", os.fsdecode(result.stderr)):
            self.skipTest(os.fsdecode(result.stderr).strip())
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def test_fields_of_a_file_and_of_a_pipe(self):
        link = self.scratch / "a\x1b\nb"
        link.symlink_to(require("true"))
        shown = rf"{self.scratch}/a\x1b\x0ab"
        [sample] = samples(self.record("sched:sched_process_exec", link).path)
        self.assertEqual(sample["fields"]["filename"], shown)
        self.assertEqual(sample["fields"]["pid"], sample["tid"])
        self.assertIn(f"filename={shown} pid={sample['tid']} ", sample["trace"])

        piped = self.record("sched:sched_process_exec", link, output="-", text=False).stdout
        text = sonde("script", "-F", "trace", "-i", "-", input=piped, text=False).stdout.decode()
        self.assertRegex(text, rf"\Afilename={re.escape(shown)} pid=\d+ old_pid=\d+\n\Z")

    def test_system_call_arguments(self):
        path = self.record("syscalls:sys_enter_exit_group", "sh", "-c", "exit 0").path
        self.assertEqual(script(path, "-F", "trace"), "error_code: 0x00000000\n")

    def test_kernel_functions_are_named(self):
        with open("/proc/kallsyms") as symbols:
            if not any(int(line.split()[0], 16) for line in symbols):
                self.skipTest("the kernel hides its addresses")
        text = script(self.record("kmem:kmalloc", "ls", stdout=subprocess.DEVNULL).path)
        self.assertRegex(text, r"call_site=[a-z_][\w.]*\+0x")

    def test_uprobe(self):
        recording.require_pmu("uprobe")
        [sample] = samples(self.record(f"{program()}:work", program(), 1).path, "-F", "+ip")
        self.assertEqual(sample["trace"], f"({sample['stack'][0]['ip'][2:]})")
