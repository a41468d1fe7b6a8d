"""libsonde as another program meets it: installed, moved, linked, and its files read by perf."""

import functools
import itertools
import os
import re
import shlex
from pathlib import Path

import support
from support import PROGRAMS, SANITIZED, SONDE, TESTS, new_folder, perfs, require, run

BUILD = Path(os.environ.get("SONDE_BUILD", SONDE.parent)).resolve()
EXAMPLES = sorted((TESTS.parent / "examples").glob("*.c"))
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]

# It is C and C++, and takes for itself the names of two functions that sonde_events_add calls.
CONSUMER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <sonde/sonde.h>

void vec_grow(void) { abort(); }
void put_format(void) { abort(); }

int main(void)
{
    struct sonde_events *events;

    if (sonde_events_new(&events) || sonde_events_add(events, "page-faults:u"))
        return 1;
    printf("%s %s %d.%d.%d\n", sonde_events_name(events, 0), sonde_version(),
           SONDE_VERSION_MAJOR, SONDE_VERSION_MINOR, SONDE_VERSION_PATCH);
    sonde_events_free(events);
    return 0;
}
"""

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(consumer C)
find_package(sonde 0.1 REQUIRED)
add_executable(shared consumer.c)
add_executable(static consumer.c)
target_link_libraries(shared sonde::sonde)
target_link_libraries(static sonde::sonde_static)
"""


@functools.cache
def prefix():
    """An installation that is no longer where it was installed."""
    folder = new_folder()
    own_manifest = ["--component", "Unspecified"]
    run(require("cmake"), "--install", BUILD, "--prefix", folder / "in stalled", *own_manifest)
    return (folder / "in stalled").rename(folder / "moved away")


def installed(name):
    (path,) = prefix().rglob(name)
    return path


def pkg_config(*options, folder=None):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(folder or installed("sonde.pc").parent)}
    return shlex.split(run(require("pkg-config"), *options, "sonde", env=environment).stdout)


def link(source, *flags, compiler="cc", folder=None):
    """Builds a program with pkg-config's flags and `flags`."""
    program = new_folder() / source.stem
    static = ["--static"] if "-static" in flags else []
    found = pkg_config("--cflags", "--libs", *static, folder=folder)
    run(require(compiler), *flags, source, *found, "-o", program)
    return program


def run_linked(*command, **options):
    library_path = str(installed("libsonde.so").parent)
    return run(*command, env={**os.environ, "LD_LIBRARY_PATH": library_path}, **options)


def needed(binary):
    return set(re.findall(r"\(NEEDED\).*\[(.+?)\.so", run("readelf", "-d", binary).stdout))


def defined(library, *options):
    lines = run("nm", "--defined-only", *options, library).stdout.splitlines()
    return {words[2] for words in map(str.split, lines) if len(words) == 3 and words[1] != "A"}


class Package(support.TestCase):
    def setUp(self):
        super().setUp()
        self.headers = sorted((prefix() / "include/sonde").iterdir())
        self.consumer = self.scratch / "consumer.c"
        self.consumer.write_text(CONSUMER)

    def declared(self):
        text = "".join(header.read_text() for header in self.headers)
        return set(re.findall(r"^SONDE_API\s[^(;]*?(\w+)\(", text, re.MULTILINE))

    def check_consumer(self, result):
        (version,) = pkg_config("--modversion")
        self.assertEqual(result.stdout, f"page-faults:u {version} {version}\n")

    def skip_if_sanitized(self):
        if SANITIZED:
            self.skipTest("a sanitizer needs its shared runtime")

    def test_shared_library_exports_what_the_headers_declare(self):
        expected = {f"{name}@@SONDE_0.1" for name in self.declared()}
        self.assertEqual(defined(installed("libsonde.so"), "--dynamic"), expected)

    def test_static_library_defines_what_the_headers_declare(self):
        self.assertEqual(defined(installed("libsonde.a"), "--extern-only"), self.declared())

    def test_shared_library_needs_only_libc_and_libzstd(self):
        self.skip_if_sanitized()
        names = needed(installed("libsonde.so"))
        glibc_parts = {name for name in names if name.startswith(("ld-linux", "libpthread"))}
        self.assertEqual(names - glibc_parts, {"libc", "libzstd"})

    def test_command_stands_alone(self):
        command = prefix() / "bin/sonde"
        self.assertNotIn("libsonde", needed(command))
        self.assertEqual(run(command, "--version").stdout.split()[1:], pkg_config("--modversion"))

    def test_each_header_compiles_alone(self):
        languages = [("cc", "-xc", "-std=c11"), ("c++", "-xc++", "-std=c++11")]
        flags = [*STRICT, *pkg_config("--cflags"), "-fsyntax-only", "-"]
        for header, (compiler, *language) in itertools.product(self.headers, languages):
            with self.subTest(header=header.name, compiler=compiler):
                source = f"#include <sonde/{header.name}>\n" * 2
                run(require(compiler), *language, *flags, input=source)

    def test_umbrella_header_includes_the_others(self):
        included = re.findall(r"#include <sonde/(.+)>", installed("sonde.h").read_text())
        self.assertCountEqual([*included, "sonde.h"], [header.name for header in self.headers])

    def test_shared_linking(self):
        self.check_consumer(run_linked(link(self.consumer)))
        for example in EXAMPLES:
            with self.subTest(example.name):
                self.assertIn("libsonde", needed(link(example)))

    def test_static_linking(self):
        self.skip_if_sanitized()
        self.check_consumer(run(link(self.consumer, "-static")))
        for example in EXAMPLES:
            with self.subTest(example.name):
                self.assertEqual(needed(link(example, "-static")), set())

    def test_cxx_program(self):
        program = link(self.consumer, "-xc++", "-std=c++11", *STRICT, compiler="c++")
        self.check_consumer(run_linked(program))

    def test_pkg_config_from_the_build_tree(self):
        self.check_consumer(run(link(self.consumer, folder=BUILD)))

    def test_cmake_project(self):
        (self.scratch / "CMakeLists.txt").write_text(CMAKE_PROJECT)
        tree = self.scratch / "build"
        run("cmake", "-S", self.scratch, "-B", tree, f"-DCMAKE_PREFIX_PATH={prefix()}")
        run("cmake", "--build", tree)
        for name in "shared", "static":
            self.check_consumer(run(tree / name))
            self.assertEqual("libsonde" in needed(tree / name), name == "shared")


class Files(support.TestCase):
    """What the library writes, read by perf and by sonde."""

    @classmethod
    def setUpClass(cls):
        cls.program = link(PROGRAMS / "library_file.c", folder=BUILD)

    def each_form(self, *arguments):
        """Writes a recording as a file and as a stream, with and without compression."""
        for level, is_stream in itertools.product([0, 3], [False, True]):
            path = self.scratch / f"level-{level}-{'stream' if is_stream else 'file'}.data"
            result = run(self.program, "-" if is_stream else path, level, *arguments, text=False)
            if is_stream:
                path.write_bytes(result.stdout)
            yield path

    def script(self, perf, path, fields):
        return run(perf, "script", "-i", path, "-F", fields).stdout.splitlines()

    def test_sampler_is_recorded(self):
        for path in self.each_form("record", "page-faults:u,minor-faults:u"):
            with self.subTest(path.name, reader="sonde"):
                leaves = [support.names(sample)[0] for sample in support.samples(path)]
                self.assertEqual(leaves.count("touch_pages"), 1000)
            for version, perf in perfs().items():
                with self.subTest(path.name, perf=version):
                    lines = map(str.split, self.script(perf, path, "comm,event,ip,sym"))
                    hits = [words[:2] for words in lines if words[-1] == "touch_pages"]
                    for event in "page-faults:u:", "minor-faults:u:":
                        self.assertEqual(hits.count(["library_file", event]), 500)

    def test_perf_shows_the_host(self):
        path = self.scratch / "perf.data"
        run(self.program, path, 0, "record", "page-faults:u")
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        for perf in perfs().values():
            header = run(perf, "report", "--header-only", "-i", path).stdout
            self.assertIn(f"hostname : {os.uname().nodename}\n", header)
            self.assertIn(f"{path} 0 record page-faults:u", header)

    def test_copy_of_a_recording_by_perf_reads_the_same(self):
        fields = "comm,tid,time,event,ip,dso"  # no symbols: perfs differ on PLT stubs
        original = self.scratch / "perf.data"
        for writer in perfs().values():
            options = ["-N", "-e", "page-faults:u", "-c", 1, "-o", original]
            run(writer, "record", *options, self.program)
            expected = self.script(writer, original, fields)
            self.assertGreater(len(expected), 500)
            for path in self.each_form("copy", original):
                for reader in perfs().values():
                    with self.subTest(path.name, writer=writer, reader=reader):
                        lines = self.script(reader, path, fields)
                        self.assertEqual([*map(str.split, lines)], [*map(str.split, expected)])
