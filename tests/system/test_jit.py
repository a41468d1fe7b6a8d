"""Names of JIT code: from tests/programs/jit.c, which has a known answer, and from node."""

import os
import re
import shutil
import time
from pathlib import Path

import recording
import support

FAULTS = (*recording.EACH_FAULT, "-d")
MONOTONIC = ("-k", "monotonic")
REUSE = "run 0 first run 1 alone run 0 second move 0 2 run 0 third".split()
FIB = """
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
console.log("pid", process.pid, 0);
while (process.cpuUsage().user < 300000) fib(25);
"""


class Run:
    """A recording, and what the program in it has printed."""

    def __init__(self, path, result):
        rows = [line.split(" ", 1) for line in result.stdout.splitlines()]
        self.path, self.stderr = path, result.stderr
        self.pids = [int(rest.split()[0]) for key, rest in rows if key == "pid"]
        self.slots = int(rows[0][1].split()[1], 16)
        self.faults = [(int(key, 16), name) for key, name in rows if key != "pid"]
        self.truth = [None if name == "-" else name for _, name in self.faults]
        self.maps = [Path(f"/tmp/perf-{pid}.map") for pid in self.pids]
        self.map = self.maps[0]

    def remove_maps(self):
        for path in self.maps:
            path.unlink(missing_ok=True)

    def script(self, *args, fields="addr,ip,sym", piped=False):
        source = {"input": self.path.read_bytes()} if piped else {}
        path = "-" if piped else self.path
        args = ("-i", path, "--hide-call-graph", "-F", fields, *args)
        result = support.sonde("script", *args, text=False, **source)
        self.warnings = result.stderr.decode().splitlines()
        return result.stdout.decode()

    def names(self, *args, **options):
        """Those that sonde gives to the code that made each fault."""
        rows = re.findall(
            r"(?m)^ *(\w+) .*? ?\b([0-9a-f]{9,}) (.*)$", self.script(*args, **options)
        )
        pages = {page for page, _ in self.faults}
        names = [row[2] for row in rows if int(row[0], 16) in pages]
        return [None if name.startswith("[") else name for name in names]


class JitTest(recording.TestCase):
    def keep(self, path, result):
        run = Run(path, result)
        self.addCleanup(run.remove_maps)
        return run

    def by_perf(self, *steps, flags=MONOTONIC):
        path, perf = self.scratch / "perf.data", support.newest_perf()
        command = [perf, "record", "-N", "-B", "--no-bpf-event", "-o", path, *FAULTS, *flags]
        options = {"cwd": self.scratch, "env": {**os.environ, "HOME": str(self.scratch)}}
        return self.keep(path, support.run(*command, support.build("jit.c"), *steps, **options))

    def by_sonde(self, *steps, flags=MONOTONIC, before=()):
        """Whatever the program has written is gone when this returns."""
        command = [*before, support.build("jit.c"), *steps]
        result = support.record(*FAULTS, *flags, "--", *command, cwd=self.scratch)
        run = self.keep(result.path, result)
        run.remove_maps()
        for dump in self.scratch.glob("jit-*.dump"):
            dump.unlink()
        return run


class Common:
    """What holds for the recordings of both."""

    def check(self, *steps):
        run = self.record(*steps)
        self.assertEqual(run.names(), run.truth)
        return run

    def test_map(self):
        self.check("map", "run", 0, "a name, with spaces", "run", 1, "-", "run", 2, "b")

    def test_code_in_a_file_that_does_not_name_it(self):
        self.check("file", "map", "run", 0, "a", "run", 1, "-")

    def test_child_has_its_parents_code_and_its_own(self):
        self.check(*"map run 0 a run 1 b fork again 0 map run 1 c again 0".split())

    def test_dump_names_reused_addresses_by_time(self):
        self.check("dump", "map", "run", 5, "-", *REUSE)

    def test_dump_of_a_parent_counts_up_to_the_fork(self):
        self.check(*"dump run 0 a run 0 b fork again 0 dump run 0 c".split())

    def test_dump_with_another_clock_names_only_addresses_with_one_owner(self):
        run = self.record("dump", *REUSE, flags=("-k", "monotonic_raw"))
        self.assertEqual(run.names(), [None, "alone", None, "second", None])

    def test_dump_gives_source_lines(self):
        run = self.record("dump", *REUSE)
        self.assertEqual(run.script(fields="ip,srcline").count("source.toy:11"), len(run.faults))


class PerfRecordings(Common, JitTest):
    record = JitTest.by_perf

    def test_maps_as_they_are_written(self):
        run = self.record(*"run 0 a run 1 b run 2 c run 3 -".split())
        at = [run.slots + 64 * slot for slot in range(4)]
        run.map.write_text(
            f"{at[0]:x} 40 replaced\nnonsense\n\n0x{at[1]:016X} 0x40 b\r\n"
            f"{at[0]:x}\t8  a\n{at[2]:x} 8 c\n{at[3]:x} 8 unfinis"
        )
        self.assertEqual(run.names(), run.truth)

    def assert_refused(self, run, why):
        self.assertEqual(run.names(), [None, None])
        self.assertEqual([why in line for line in run.warnings], [True])

    def test_maps_that_are_not_believed(self):
        run = self.record(*"map run 0 a run 1 b".split())
        real = Path(shutil.copy(run.map, self.scratch))
        os.utime(run.map, (time.time() - 60,) * 2)
        self.assert_refused(run, "older than the process")
        for make in (os.mkfifo, lambda path: path.symlink_to(real)):
            run.map.unlink()
            make(run.map)
            self.assert_refused(run, "no regular file")

    def test_map_of_another_user(self):
        recording.require_root("give a file away")
        run = self.record(*"map run 0 a run 1 b".split())
        os.chown(run.map, support.USER_ID, -1)
        self.assert_refused(run, "another user")
        self.assertEqual(run.names("-f"), run.truth)

    def test_symfs(self):
        run = self.record("map", "run", 0, "a")
        (self.scratch / "tmp").mkdir()
        shutil.move(run.map, self.scratch / "tmp")
        self.assertEqual(run.names("--symfs", self.scratch), run.truth)

    def test_dump_beside_the_recording_and_cut(self):
        run, folder = self.record(*"dump run 0 a run 1 b".split()), support.new_folder()
        run.path = Path(shutil.move(run.path, folder))
        dump = Path(shutil.move(self.scratch / f"jit-{run.pids[0]}.dump", folder))
        self.assertEqual(run.names(), run.truth)
        os.truncate(dump, dump.stat().st_size - 20)
        self.assertEqual(run.names(), ["a", None])


class OwnRecordings(Common, JitTest):
    record = JitTest.by_sonde

    def check(self, *steps):
        run = super().check(*steps)
        trust = support.sonde("report", "-i", run.path).stdout
        self.assertEqual(self.unnamed(run.stderr), self.unnamed(trust))
        return run

    def unnamed(self, text):
        return next(line.split()[1] for line in text.splitlines() if line.startswith("unnamed"))

    def test_names_that_come_long_after_their_samples(self):
        self.check(*"map late run 0 a run 1 - nap run 2 b".split())

    def test_recording_in_a_pipe(self):
        command = ["sh", "-c", '"$0" map run 0 a run 1 b >told', support.build("jit.c")]
        path = self.scratch / "stream"
        with path.open("wb") as stream:
            result = support.record(*FAULTS, *command, output="-", stdout=stream, cwd=self.scratch)
        result.stdout = (self.scratch / "told").read_text()
        run = self.keep(path, result)
        run.remove_maps()
        self.assertEqual(run.names(), run.truth)
        self.assertEqual(run.names(piped=True), run.truth)

    def test_container_that_has_exited(self):
        recording.require_root("make namespaces")
        unshare = [support.require("unshare"), "--mount", "--pid", "--fork"]
        if support.run(*unshare, "true", status=None).returncode:
            self.skipTest("namespaces cannot be made here")
        script = 'exec 3<"$0"; mount -t tmpfs none /tmp; cd /tmp; exec /proc/self/fd/3 "$@"'
        for kind in ("map", "dump"):
            command = [*unshare, "sh", "-c", script, support.build("jit.c")]
            steps = [kind, "run", 0, "a", "nap", "run", 1, "b"]
            result = support.record(*FAULTS, *MONOTONIC, "--", *command, *steps)
            run = Run(result.path, result)
            self.assertEqual((run.pids, run.names()), ([1], run.truth))

    def test_stale_map(self):
        script = 'echo "0 1 a" >/tmp/perf-$$.map; touch -d yesterday /tmp/perf-$$.map; exec "$@"'
        run = self.record("run", 0, "-", before=("sh", "-c", script, "sh"))
        self.assertIn("older than the process", " ".join(run.stderr.split()))

    def test_node(self):
        for flag in ("--perf-basic-prof", "--perf-prof"):
            command = [support.require("node"), flag, "-e", FIB]
            result = support.record("-g", "--", *command, cwd=self.scratch)
            self.keep(result.path, result).remove_maps()
            for dump in self.scratch.glob("jit-*.dump"):
                dump.unlink()
            stacks = [support.names(sample) for sample in support.samples(result.path)]
            deep = [stack for stack in stacks if sum("fib" in (n or "") for n in stack) > 5]
            self.assertGreater(len(deep), len(stacks) / 10)
