"""`annotate`, against programs with a known answer, objdump and perf."""

import json
import os
import platform
import random
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import perfdata
import support
import test_kernel_names as kernel
from support import PROGRAMS, require, run, sonde

BASE = 0x10000000
PERIOD, WEIGHT = 1 << 8, 1 << 14
IP_AND_TID = struct.pack("IIQQQ", 1, 128, 0, 1, 3).ljust(128, b"\0")
ROW = re.compile(r"^((?: +[\d.]+)+) +: +([0-9a-f]+): *(.*)$", re.MULTILINE)


def tool(arch, name):
    return require(name if platform.machine() == arch else f"{arch}-linux-gnu-{name}")


def symbols(program):
    """Maps the name of each function to its addresses, which in these files are offsets too."""
    rows = map(str.split, run(require("readelf"), "-sW", program).stdout.splitlines())
    return {
        row[7]: range(int(row[1], 16), int(row[1], 16) + int(row[2], 0))
        for row in rows
        if len(row) > 7 and row[3] == "FUNC" and row[6] != "UND"
    }


def simulated(program, samples, events=1):
    """A recording of samples that are each (offset, event, period, latency), or an offset."""
    records = [perfdata.mmap(program, BASE, 1 << 28)]
    for time, sample in enumerate(samples, 1):
        offset, event, period, latency = sample if type(sample) is tuple else (sample, 0, 1, 0)
        body = struct.pack("<2Q2I4Q", event + 1, BASE + offset, 7, 7, time, period, 0, latency)
        records.append(perfdata.record(perfdata.SAMPLE, body, perfdata.IN_USER))
    fields = perfdata.SAMPLE_TYPE | PERIOD | WEIGHT
    attrs = [perfdata.attr(config=i, sample_type=fields) for i in range(events)]
    path = support.new_folder() / "perf.data"
    path.write_bytes(perfdata.file(records, attrs))
    return path


def text(path, *args):
    # The program is the user's choice, as these recordings have no build IDs.
    return sonde("annotate", "--symfs", "/", "-i", path, *args).stdout


def functions(path, *args):
    return json.loads(text(path, "--json", *args))["functions"]


def refusal(path, *args, status=1):
    return sonde("annotate", "--symfs", "/", "-i", path, *args, status=status).stderr


def line_with(name, marker):
    lines = (PROGRAMS / name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)


class Recorded(support.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.program = support.build("annotated.c", "-g")
        options = ["-e", "cpu-clock:u", "-F", "4000"]
        cls.path = support.record(*options, "--", cls.program, "30000000").path

    def test_the_division_is_hot_under_its_call(self):
        spin = functions(self.path)[0]
        self.assertEqual(spin["name"], "spin")
        code, lines = spin["instructions"], spin["lines"]
        hottest = max(range(len(code)), key=lambda i: code[i]["costs"][0]["samples"])
        # A timer interrupts after the instruction that it had to wait for.
        (division,) = [one for one in code[hottest - 1 : hottest + 1] if "div" in one["text"]]
        line = lines[division["line"]]
        self.assertEqual(
            (line["function"], Path(line["file"]).name, line["line"]),
            ("divide", "annotated.h", line_with("annotated.h", "the hot line")),
        )
        self.assertIn("the hot line", line["text"])
        self.assertEqual(lines[line["parent"]]["line"], line_with("annotated.c", "the call"))

    def test_percentages_are_perfs(self):
        def percentages(listing):
            return {at: float(share) for share, at, _ in ROW.findall(listing) if float(share)}

        require("objdump")
        ours = percentages(text(self.path, "spin"))
        self.assertAlmostEqual(sum(ours.values()), 100, delta=0.1)
        for version, perf in support.perfs().items():
            with self.subTest(version):
                command = [perf, "annotate", "--stdio", "-i", self.path, "spin"]
                self.assertEqual(ours, percentages(run(*command, **perfdata.own_home()).stdout))

    def test_an_inlined_function_says_where_it_went(self):
        path = simulated(self.program, symbols(self.program)["spin"])
        self.assertIn("inlined; annotate 'spin'", refusal(path, "divide"))

    def test_other_names_are_explained(self):
        self.assertIn("did you mean 'spin'", refusal(self.path, "spim"))
        self.assertIn("did you mean 'spin'", refusal(self.path, "SPI"))
        self.assertIn("'complain' in annotated has no samples", refusal(self.path, "complain"))

    def test_bad_options_are_refused(self):
        for args in ["-M", "arm"], ["--percent-type", "x"], ["--prefix-strip", "1"], ["a", "b"]:
            self.assertIn(args[0], refusal(self.path, *args, status=2))
        self.assertIn("--tui", refusal(self.path, "spin", "--tui", status=2))

    def test_a_rebuilt_program_shows_no_code(self):
        program = shutil.copy(self.program, self.scratch)
        path = support.record("-e", "cpu-clock:u", "--", program, "10000000").path
        shutil.copy(support.build("annotated.c", "-O0"), program)
        result = sonde("annotate", "-i", path, "spin", status=1, **perfdata.own_home())
        self.assertIn("has changed since", result.stderr)
        self.assertEqual({code for _, _, code in ROW.findall(result.stdout)} - {""}, set())


class Disassembly(support.TestCase):
    def beside_objdump(self, arch, *style):
        """Pairs of our text and objdump's, for the functions of a static libc."""
        if arch == "x86_64" and not Path("/usr/include/Zydis/Disassembler.h").exists():
            self.skipTest("Zydis 4 is not installed, and capstone lacks some of libc's AVX-512")
        flags = ["-static-pie", "-fPIE"]
        program = support.build("annotated.c", *flags, compiler=tool(arch, "gcc"))
        ranges = sorted(set(symbols(program).values()), key=lambda one: one.start)
        sample = [one for one in ranges if one][::6]
        listing = run(tool(arch, "objdump"), "-dwz", "--no-show-raw-insn", *style, program).stdout
        theirs = dict(re.findall(r"^ +(\w+):\t(.*)", listing, re.MULTILINE))
        shown = functions(simulated(program, [one.start for one in sample]), *style)
        ours = {i["address"][2:]: i["text"] for one in shown for i in one["instructions"]}
        starts = {f"{at:x}" for one in sample for at in one} & theirs.keys()
        self.assertGreater(len(starts), 5000)
        self.assertEqual(starts ^ ours.keys(), set())
        return [(ours[at], re.split(r"\s+(?:<|# |//)", theirs[at])[0]) for at in starts]

    def assert_mostly_same(self, pairs, words, share):
        differing = [pair for pair in pairs if pair[0].split()[:words] != pair[1].split()[:words]]
        self.assertLess(len(differing), share * len(pairs), Counter(differing).most_common(20))

    def test_x86_att(self):
        pairs = [pair for pair in self.beside_objdump("x86_64") if "nop" not in pair[0]]
        self.assert_mostly_same(pairs, 1, 0.01)
        self.assert_mostly_same(pairs, None, 0.04)

    def test_x86_intel(self):
        pairs = self.beside_objdump("x86_64", "-M", "intel")
        self.assert_mostly_same([pair for pair in pairs if "nop" not in pair[0]], 1, 0.01)

    def test_arm64(self):
        pairs = self.beside_objdump("aarch64")
        self.assert_mostly_same(pairs, 1, 0.02)
        branches = [pair for pair in pairs if pair[1].split()[0] in ("b", "bl", "cbz", "b.eq")]
        self.assert_mostly_same(branches, None, 1 / len(branches))

    def test_targets_are_named(self):
        for arch, flags, callee in [
            ("x86_64", [], "<printf@plt>"),
            ("x86_64", ["-fno-plt"], "<*printf>"),
            ("aarch64", [], "<printf@plt>"),
        ]:
            flags = [*flags, "-U_FORTIFY_SOURCE"]
            program = support.build("annotated.c", *flags, compiler=tool(arch, "gcc"))
            known = symbols(program)
            listing = text(simulated(program, [known[f].start for f in ("spin", "complain")]))
            self.assertIn(callee, listing)
            rows = {at: code for _, at, code in ROW.findall(listing)}
            loops = [(at, code) for at, code in rows.items() if "> ^" in code]
            self.assertTrue(loops)
            for at, code in loops:
                self.assertIn(at, rows[re.search(r"(\w+) <\+", code)[1]].split("<- ")[1])


class Costs(support.TestCase):
    def setUp(self):
        super().setUp()
        self.program = support.build("annotated.c", "-g")
        self.symbols = symbols(self.program)

    def check_sums(self, function, samples):
        def sums(all_costs):
            return [sum(map(Counter, column), Counter()) for column in zip(*all_costs)]

        def expected(addresses):
            costs = [Counter() for _ in function["costs"]]
            for _, event, period, latency in (one for one in samples if one[0] in addresses):
                timed = {"latency_sum": latency, "latency_samples": latency > 0}
                costs[event] += Counter(samples=1, period=period, **timed)
            return costs

        code, lines = function["instructions"], function["lines"]
        total = expected(self.symbols[function["name"]])
        self.assertEqual(sums([function["costs"]]), total)
        self.assertEqual(sums(one["costs"] for one in code), total)
        self.assertEqual(sums(line["self"] for line in lines), total)
        for one in code:
            start = int(one["address"], 16)
            addresses = range(start, start + len(one["bytes"]) // 2)
            self.assertEqual(sums([one["costs"]]), expected(addresses))
        for index, line in enumerate(lines):
            parts = [one["costs"] for one in code if one["line"] == index]
            parts += [child["total"] for child in lines if child.get("parent") == index]
            self.assertEqual(sums([line["total"]]), sums(parts))

    def test_samples_at_any_byte_add_up(self):
        addresses = [*self.symbols["spin"], *self.symbols["main"]]
        for seed in range(4):
            pick = random.Random(seed)
            samples = [
                (pick.choice(addresses), i % 3, pick.randint(1, 1 << 40), pick.randrange(3) * 70)
                for i in range(200)
            ]
            shown = functions(simulated(self.program, samples, events=3))
            self.assertEqual({one["name"] for one in shown}, {"spin", "main"})
            for function in shown:
                self.check_sums(function, samples)

    def test_columns(self):
        spin, main = self.symbols["spin"].start, self.symbols["main"].start
        last = self.symbols["spin"][-1]
        samples = [(spin, 0, 10, 100), (spin, 0, 20, 300), (last, 0, 70, 0), (main, 0, 300, 0)]
        path = simulated(self.program, [*samples, (spin, 2, 5, 0)], events=3)
        for args, row in {
            (): "30.00 200 2 100.00",
            ("-n",): "2 200 2 1",
            ("--show-total-period",): "30 200 2 5",
            ("--percent-type", "local-hits"): "66.67 200 2 100.00",
            ("--percent-type", "global-period"): "7.50 200 2 100.00",
        }.items():
            self.assertEqual(ROW.search(text(path, "spin", *args))[1].split(), row.split())
        self.assertRegex(text(path, "-l", "-s", "main"), r"\n +100.00 +0.00 annotated.c:\d+\n")

    def test_order_and_limit(self):
        starts = {name: addresses.start for name, addresses in self.symbols.items()}
        path = simulated(self.program, [starts["spin"], *[starts["main"]] * 9])
        self.assertEqual([one["name"] for one in functions(path)], ["main", "spin"])
        self.assertEqual([one["name"] for one in functions(path, "--percent-limit=11")], ["main"])
        self.assertIn("no samples that the filters take", refusal(path, "-d", "other"))


class Names(support.TestCase):
    def test_each_spelling(self):
        program = support.build("annotated.cc")
        known = {name: at for name, at in symbols(program).items() if "shapes" in name}
        path = simulated(program, [addresses.start for addresses in known.values()])
        one, two = "shapes::area(int)", "shapes::area(int, int)"
        for name, wanted in {
            "shapes::area": {one, two},
            two: {two},
            "_ZN6shapes4areaEi": {one},
            f"annotated+{known['_ZN6shapes4areaEi'].start:#x}": {one},
            "shapes::twice<>": {"int shapes::twice<int>(int)"},
        }.items():
            self.assertEqual({shown["name"] for shown in functions(path, name)}, wanted)

    def test_the_kernel_is_searched_for_a_rust_name_too(self):
        path, kallsyms = self.scratch / "perf.data", self.scratch / "kallsyms"
        path.write_bytes(
            perfdata.stream([kernel.image(), kernel.sample(kernel.LOADED + 16)], [IP_AND_TID])
        )
        names = ["_text", "_RNvCs1_6binder4poll", "_etext"]
        kallsyms.write_text(
            "".join(f"{kernel.LOADED + 16 * i:x} T {n}\n" for i, n in enumerate(names))
        )
        error = refusal(path, "--kallsyms", kallsyms, "binder::poll")
        self.assertIn("cannot disassemble 'binder::poll': the kernel's code needs", error)

    def test_a_cold_part_comes_with_its_function(self):
        program = support.build("annotated.c", "-g")
        known = symbols(program)
        if "spin.cold" not in known:
            self.skipTest("this compiler makes no cold part")
        listing = text(simulated(program, [known["spin"].start, known["spin.cold"].start]), "spin")
        self.assertEqual(re.findall(r"<(\S+)>: ", listing), ["spin", "spin.cold"])
        self.assertRegex(listing, r"j\w+ +\w+ <spin.cold>")

    def test_a_stripped_function_goes_by_its_label(self):
        spin = symbols(support.build("annotated.c"))["spin"]
        path = simulated(support.build("annotated.c", "-s"), [spin.start])
        self.assertIn("div", text(path, f"annotated+{spin.start:#x}"))

    def test_code_made_at_run_time_is_explained(self):
        self.assertIn("No code: it was made at run time", text(simulated("//anon", [16, 32])))


class Kernel(support.TestCase):
    def test_code_comes_only_from_the_vmlinux_that_ran(self):
        def annotated(build_id):
            hit = kernel.sample(kernel.LOADED + kernel.offset_of("first_call"))
            path = self.scratch / "perf.data"
            path.write_bytes(perfdata.stream([kernel.image(build_id=build_id), hit], [IP_AND_TID]))
            options = ["--json", "-k", kernel.vmlinux(), "--skip-missing"]
            return functions(path, *options)

        (function,) = annotated(kernel.KERNEL_ID)
        (hit,) = [one for one in function["instructions"] if one["costs"][0]["samples"]]
        listing = run(require("objdump"), "-d", kernel.vmlinux()).stdout
        first_byte = re.search(r"(\w+) <first_call>:\n.*:\t(\w\w)", listing)
        self.assertEqual(int(hit["address"], 16), int(first_byte[1], 16))
        self.assertIn(first_byte[2], hit["bytes"])
        self.assertEqual(annotated(kernel.OTHER_ID), [])


class Sources(support.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = self.scratch / "built"
        self.folder.mkdir()
        shutil.copy(PROGRAMS / "annotated.c", self.folder)
        self.header = self.folder / "annotated.h"
        header = (PROGRAMS / "annotated.h").read_bytes().replace(b"\n", b"\r\n")
        self.header.write_bytes(header.replace(b"hot line", b"hot\t\x1b[2J\xff line"))
        program = self.scratch / "program"
        run(require("gcc"), "-O2", "-g", self.folder / "annotated.c", "-o", program)
        self.path = simulated(program, [symbols(program)["spin"].start])

    def test_text_is_printable(self):
        listing = text(self.path)
        self.assertRegex(
            listing, r"divide inlined, annotated.h:6 .* hot +\\x1b\[2J\\xff line \*/\n"
        )
        self.assertNotIn("Source may have changed", listing)
        self.assertNotIn("annotated.h", text(self.path, "--no-source"))

    def test_a_later_change_is_told(self):
        later = self.header.stat().st_mtime + 3600
        os.utime(self.header, (later, later))
        self.assertIn(f"Source may have changed since the build: {self.header}\n", text(self.path))

    def test_moved_source(self):
        moved = self.folder.rename(self.scratch / "moved")
        listing = text(self.path, "-P")
        self.assertIn(f"Source not found: {self.header}\n", listing)
        self.assertIn(f"divide inlined, {self.header}:6\n", listing)
        depth = len(self.folder.parts) - 1
        self.assertIn("the call", text(self.path, "--prefix", moved, "--prefix-strip", depth))

    def test_a_fifo_does_not_block(self):
        self.header.unlink()
        os.mkfifo(self.header)
        self.assertIn("Source not found", text(self.path))
