"""The recording: what it holds, who can read it, and what is left of one that was cut short."""

import itertools
import json
import random
import re
import shutil
import stat
import struct

from probe import PROBE, chain, record_probe, run_perf
from support import CUT, TestCase, build, names, perfs, record, report, samples, sonde

CALLS = ["leaf", "inner", "middle", "outer"]
FORMS = {"compressed": [], "plain": ["--no-compress"]}
BUILD_IDS = ["-Wl,--build-id=sha1", "-Wl,--build-id=none"]


class Privacy(TestCase):
    SECRET = b"the quick secret" * 16

    def test_only_the_owner_may_read_it(self):
        path = self.scratch / "perf.data"
        for earlier_file in [False, True]:
            with self.subTest(earlier_file=earlier_file):
                record("true", output=path, umask=0)
                self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
                path.chmod(0o666)

    def test_holds_no_stack_memory(self):
        path = record_probe(
            chain(), "secret", flags=["--no-compress"], input=self.SECRET, text=False
        )
        self.assertEqual([names(sample)[:5] for sample in samples(path)], [[*CALLS, "secret"]])
        data = path.read_bytes()
        self.assertIn(b"middle", data)
        self.assertEqual([i for i in range(16) if self.SECRET[i : i + 8] in data], [])

    def test_the_secret_is_in_the_copy_that_perf_stores(self):
        # Without this, the test above could pass for want of a secret.
        path = self.scratch / "perf.data"
        flags = [*PROBE, "--call-graph", "dwarf", "-BN", "--no-bpf-event", "-o", path]
        perf, options = perfs()[max(perfs())], {"input": self.SECRET, "text": False, "status": None}
        result = run_perf(perf, "record", *flags, chain(), "secret", **options)
        if result.returncode and b"perf_event_paranoid" in result.stderr:
            self.skipTest("perf may not record a breakpoint as this user")
        self.assertTrue(self.SECRET in path.read_bytes())


class PerfReadsIt(TestCase):
    maxDiff = None
    SCENES = ["threads", "forked", "nested", "trapped", "no_return", "other_stack", "in_kernel"]

    def command(self):
        return ["sh", "-ec", f'for s in {" ".join(self.SCENES)}; do "$0" $s; done; "$0" "$@"']

    def comparable(self, name, module):
        """Only in our own program: the C library and the kernel have several names for a place."""
        return name if module == str(chain()) else None, module

    def stacks_by_sonde(self, path):
        return [
            [self.comparable(frame["sym"], frame["dso"]) for frame in sample["stack"]]
            for sample in samples(path)
        ]

    def stacks_by_perf(self, perf, source, data):
        flags = ["-F", "ip,sym,dso", "--max-stack", "8000", "--no-inline", "-i", source]
        result = run_perf(perf, "script", *flags, input=data, text=False)
        frame = re.compile(r"^\t *[0-9a-f]+ (.*) \((.*)\)$", re.MULTILINE)
        blocks = result.stdout.decode().split("\n\n")
        return [[self.comparable(*f) for f in frame.findall(block)] for block in blocks if block]

    def test_same_stacks(self):
        command = [*self.command(), chain(), "recursive", "300"]
        for (form, flags), is_pipe in itertools.product(FORMS.items(), [False, True]):
            if is_pipe:
                data = record(*PROBE, *flags, *command, output="-", text=False).stdout
                path = self.scratch / form
                path.write_bytes(data)
            else:
                data, path = None, record_probe(*command, flags=flags)
            ours = self.stacks_by_sonde(path)
            self.assertGreater(len(ours[-1]), 300)
            self.assertIn((None, CUT), [stack[-1] for stack in ours])
            for version, perf in perfs().items():
                with self.subTest(form=form, is_pipe=is_pipe, perf=version):
                    source = "-" if is_pipe else path
                    self.assertEqual(self.stacks_by_perf(perf, source, data), ours)

    def test_perf_report(self):
        for form, flags in FORMS.items():
            path = record_probe(chain(), "threads", flags=flags)
            for version, perf in perfs().items():
                with self.subTest(form=form, perf=version):
                    text = run_perf(perf, "report", "--stdio", "--no-inline", "-i", path).stdout
                    self.assertIn("# Samples: 3 ", text)
                    self.assertRegex(text, r"100\.00% +0\.00% +chain +chain +\[\.\] in_thread")


class Forms(TestCase):
    def test_compressed_unless_asked(self):
        compressed, plain = (
            record_probe(chain(), "recursive", 500, flags=flags) for flags in FORMS.values()
        )
        self.assertEqual(*(list(map(names, samples(path))) for path in [compressed, plain]))
        self.assertLess(compressed.stat().st_size, plain.stat().st_size - 3000)

    def test_sonde_reads_its_own_pipe(self):
        data = record(*PROBE, chain(), "plain", output="-", text=False).stdout
        for flags in [["-i", "-"], []]:
            with self.subTest(flags=flags):
                result = sonde("script", "--json", *flags, input=data, text=False, cwd=self.scratch)
                self.assertEqual(names(json.loads(result.stdout))[:4], CALLS)
                self.assertEqual(result.stderr, b"")


class NamesOutliveTheProgram(TestCase):
    maxDiff = None

    def versions(self, build_id):
        """A copy of the program, and a rebuild that has other names for the same addresses."""
        renamed = [f"-D{name}=new_{name}" for name in CALLS]
        return (
            shutil.copy(chain(build_id), self.scratch / "program"),
            shutil.copy(chain(build_id, *renamed), self.scratch / "rebuilt"),
        )

    def test_changed_after_recording(self):
        changes = {
            "deleted": lambda program, rebuilt: program.unlink(),
            "replaced": lambda program, rebuilt: rebuilt.rename(program),
            "overwritten": lambda program, rebuilt: shutil.copy(rebuilt, program),
        }
        for build_id, change in itertools.product(BUILD_IDS, changes):
            with self.subTest(build_id=build_id, change=change):
                program, rebuilt = self.versions(build_id)
                path = record_probe(program, "plain")
                before = samples(path), report(path)
                self.assertEqual(names(before[0][0])[:4], CALLS)
                changes[change](program, rebuilt)
                self.assertEqual((samples(path), report(path)), before)

    def assert_no_new_names(self, sample):
        """The recorder may come too late for the old file, but must not take the new one for it."""
        self.assertIn(names(sample)[:4], [CALLS, [None, CUT]])

    def test_replaced_while_it_runs(self):
        for build_id in BUILD_IDS:
            with self.subTest(build_id=build_id):
                program, rebuilt = self.versions(build_id)
                [sample] = samples(record_probe(program, "replaced", program, rebuilt))
                self.assert_no_new_names(sample)

    def test_two_builds_at_one_path_in_one_recording(self):
        for build_id, tool in itertools.product(BUILD_IDS, ["mv", "cp"]):
            with self.subTest(build_id=build_id, tool=tool):
                # File times are only as fine as the kernel's tick.
                script = f'"$0" plain; sleep 0.012; {tool} "$1" "$0"; "$0" plain'
                old, new = samples(record_probe("sh", "-ec", script, *self.versions(build_id)))
                self.assertEqual(names(new)[:4], [f"new_{name}" for name in CALLS])
                self.assert_no_new_names(old)


class CutShort(TestCase):
    def test_any_length_gives_a_prefix_and_says_so(self):
        lengths = random.Random(1)
        path = self.scratch / "cut.data"
        for form, flags in FORMS.items():
            whole = record("-F", "5000", *flags, build("split.c")).path
            data, expected = whole.read_bytes(), samples(whole)
            start, size = struct.unpack_from("<QQ", data, 40)
            end = start + size
            edges = [1, 8, 103, 104, start - 1, start, start + 1, end - 1, end, len(data) - 1]
            kept = []
            for length in sorted(edges + lengths.sample(range(start, end), 20)):
                with self.subTest(form=form, length=length, start=start, end=end):
                    path.write_bytes(data[:length])
                    status = 1 if length < start else 0
                    result = sonde("script", "--json", "-i", path, status=status)
                    found = list(map(json.loads, result.stdout.splitlines()))
                    self.assertTrue(found == expected[: len(found)], "these are not a prefix")
                    kept.append(len(found))
                    if length < start:
                        self.assertIn(f"cannot read {path}", result.stderr)
                        continue
                    if length >= end:
                        self.assertEqual(len(found), len(expected))
                    self.assertIn("cut short", result.stderr)
                    trust = report(path)["trust"]
                    self.assertEqual(trust["samples"], len(found))
                    self.assertIn("cut short", trust["partial"])
            self.assertEqual(kept, sorted(kept))
            self.assertTrue(any(0 < count < len(expected) for count in kept), (form, kept))
