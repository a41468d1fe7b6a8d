"""Inlined frames and source lines, in programs whose calls are known, however they were built."""

import json
import os
import re
import shutil

import recording
import support
from probe import record_probe
from support import require, run

SOURCE = support.PROGRAMS / "nested_inlines.c"
DISCARDING = ("-ffunction-sections", "-Wl,--gc-sections")


def at(function, comment=None, source=SOURCE):
    """A scope: the function, and the place of the line that has this comment."""
    lines = [
        line.endswith(f"/* {comment or function} */") for line in source.read_text().split("\n")
    ]
    return function, source.name, lines.index(True) + 1


def samples(path):
    return support.samples(path, "-F", "+srcline")


def callers(found, leaf):
    """The scopes of the frame that calls `leaf`, innermost first."""
    frame = recording.within(leaf, found)[0]["stack"][1]
    return [
        (scope["sym"], os.path.basename(scope.get("file", "")), scope.get("line"))
        for scope in [*frame.get("inlines", []), frame]
    ]


class TestCase(recording.TestCase):
    def build(self, *flags, compiler="gcc", source=SOURCE, name="program"):
        run(require(compiler), "-O2", "-g", *flags, source, "-o", name, cwd=self.scratch)
        return self.scratch / name

    def record(self, program):
        return support.record("-e", "page-faults:u", "-c", 1, program).path

    def assert_whole(self, path):
        found = samples(path)
        self.assertEqual(callers(found, "landmark"), [at("inner"), at("middle"), at("outer")])
        *inlined, function = callers(found, "rare_landmark")
        self.assertEqual(inlined, [at("inner", "inner rarely"), at("middle")])
        self.assertIn(function, [at("outer"), at("outer.cold", "outer")])

    def assert_no_inlines(self, path):
        self.assertEqual([scope[0] for scope in callers(samples(path), "landmark")], ["outer"])

    def check(self, compiler, *builds):
        for flags in builds:
            with self.subTest(compiler=compiler, flags=flags):
                for linker in re.findall("-fuse-ld=(.*)", "\n".join(flags)):
                    require(f"ld.{linker}")
                self.assert_whole(self.record(self.build(*flags, compiler=compiler)))


class Builds(TestCase):
    def test_gcc(self):
        self.check("gcc", ["-gdwarf-2"], ["-gdwarf-4", "-no-pie"], ["-gdwarf-5", "-gdwarf64"])

    def test_clang(self):
        self.check("clang", ["-gdwarf-4"], ["-gdwarf-5", "-no-pie"], ["-gline-tables-only"])

    def test_type_units_beside_split_dwarf(self):
        flags = ["-gdwarf-5", "-gsplit-dwarf", "-fdebug-types-section"]
        program = self.build(*flags, compiler="g++", source=support.PROGRAMS / "lambdas.cc")
        for sample in support.samples(record_probe(program)):
            self.assertEqual(sample["stack"][0]["inlines"][0]["sym"], "operator()")

    def test_a_file_without_a_build_id_is_found_again(self):
        path = self.record(self.build("-Wl,--build-id=none"))
        self.assert_whole(path)
        self.build("-Wl,--build-id=none")
        self.assert_no_inlines(path)

    def test_namesakes_are_not_summed(self):
        path = record_probe(self.build(compiler="g++", source=support.PROGRAMS / "lambdas.cc"))
        shown = support.sonde("report", "--json", "--inline", "-i", path).stdout
        functions = json.loads(shown)["events"][0]["functions"]
        self.assertEqual([f["total"] for f in functions if f["name"] == "operator()"], [3, 1])

    def test_link_time_optimisation(self):
        self.check("gcc", ["-flto"])
        self.check("clang", ["-flto=thin", "-fuse-ld=lld"])

    def test_discarded_code(self):
        for linker in "bfd", "gold", "lld", "mold":
            compiler, version = ("gcc", 4) if linker in ("gold", "mold") else ("clang", 5)
            self.check(compiler, [*DISCARDING, f"-gdwarf-{version}", f"-fuse-ld={linker}"])

    def test_compressed_sections(self):
        for kind in "zlib", "zlib-gnu", "zstd":
            with self.subTest(kind):
                program = self.build()
                option = f"--compress-debug-sections={kind}"
                if run(require("objcopy"), option, program, status=None).returncode:
                    self.skipTest(f"objcopy lacks {kind}")
                self.assert_whole(self.record(program))


class Languages(TestCase):
    def test_cxx_members_in_a_lambda(self):
        source = SOURCE.with_suffix(".cc")
        for compiler in "g++", "clang++":
            with self.subTest(compiler):
                path = self.record(self.build(compiler=compiler, source=source))
                member, function = callers(samples(path), "landmark")
                self.assertRegex(member[0], r"^shapes::box<int>::open(\(int\))?$")
                self.assertEqual(member[1:], at("open", source=source)[1:])
                self.assertEqual(function[1:], at("lambda", source=source)[1:])

    def test_rust(self):
        source = SOURCE.with_suffix(".rs")
        expected = [at(f"nested_inlines::{name}", name, source) for name in ("inner", "outer")]
        version = re.findall(r"\d+", run(require("rustc"), "--version").stdout)
        for flags in [], ["-Csplit-debuginfo=packed"]:
            with self.subTest(flags):
                if flags and [*map(int, version[:2])] < [1, 65]:
                    self.skipTest("rustc splits debug information from 1.65 on")
                program = support.build(source.name, "-g", *flags)
                self.assertEqual(callers(samples(self.record(program)), "landmark"), expected)

    def test_go(self):
        source = SOURCE.with_suffix(".go")
        build_id = "-ldflags=-B 0x0123456789abcdef"  # older versions give a program none
        run(require("go"), "build", build_id, "-o", self.scratch / "program", source)
        self.assertEqual(
            callers(samples(self.record(self.scratch / "program")), "main.landmark"),
            [at(f"main.{name}", name, source) for name in ("inner", "main")],
        )


class OtherFiles(TestCase):
    def build_split(self, compiler, version, *flags):
        """Its unit comes second, so that none of its tables starts where a section does."""
        flags = "-gsplit-dwarf", f"-gdwarf-{version}", "-c", *flags
        renames = "main", "outer", "landmark", "rare_landmark", "never_called", "sink"
        first = [f"-D{name}=first_{name}" for name in renames]
        self.build(*flags, *first, compiler=compiler, name="first.o")
        self.build(*flags, compiler=compiler, name="second.o")
        return self.build("first.o", compiler=compiler, source="second.o")

    def test_split_dwarf_and_its_package(self):
        kinds = ("gcc", 4, "dwp"), ("gcc", 5, None), ("clang", 4, "dwp"), ("clang", 5, "llvm-dwp")
        for compiler, version, packer in kinds:
            with self.subTest(compiler=compiler, version=version):
                path = self.record(self.build_split(compiler, version))
                self.assert_whole(path)
                if packer:
                    parts = sorted(self.scratch.glob("*.dwo"))
                    run(require(packer), *parts, "-o", self.scratch / "program.dwp")
                    for part in parts:
                        part.unlink()
                    self.assert_whole(path)

    def test_a_stale_or_blocking_dwo_file_gives_no_inlines(self):
        path = self.record(self.build_split("gcc", 5))
        dwo = self.scratch / "second.dwo"
        self.build("-gsplit-dwarf", "-c", "-Dinner=renamed", name="second.o")
        self.assert_no_inlines(path)
        dwo.unlink()
        os.mkfifo(dwo)
        self.assert_no_inlines(path)

    def test_dwz(self):
        for options in [], ["--dwarf-5"]:
            with self.subTest(options):
                program, common = self.build(), self.scratch / "common"
                twin = shutil.copy(program, self.scratch / "twin")
                run(require("dwz"), *options, "-m", common, program, twin)
                path = self.record(program)
                self.assert_whole(path)

                others = [self.build("-Dinner=renamed", name=name) for name in "ab"]
                run("dwz", *options, "-m", common, *others)
                self.assert_no_inlines(path)

    def test_a_separate_debug_file(self):
        program, debug = self.build(), self.scratch / "program.debug"
        run(require("objcopy"), "--only-keep-debug", program, debug)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
        self.assert_whole(self.record(program))

    def test_a_rebuilt_program_keeps_only_its_recorded_names(self):
        path = self.record(self.build())
        self.build("-Dinner=renamed")
        self.assertEqual(callers(samples(path), "landmark"), [("outer", "", None)])
