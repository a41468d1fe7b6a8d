"""Names and CFI for stripped programs: debug files, MiniDebugInfo, debuginfod and Go's table."""

import collections
import functools
import json
import lzma
import os
import random
import shutil
import socket
import subprocess
import sys
import urllib.request

import naming
import recording
import support
from naming import AT_PROBE, NO_ID, RIGHT, by_build_id, impostor, objcopy, perf_record, place, work
from support import require, run


def split_off(program, path, *flags):
    return objcopy(program, path, "--only-keep-debug", *flags)


class DebugFiles(naming.TestCase):
    def test_debug_link_in_each_place(self):
        for flags in (), (NO_ID,):
            debug = split_off(work(*flags), self.scratch / "linked.debug")
            objcopy(work(*flags), self.program, "-S", f"--add-gnu-debuglink={debug}")
            path = perf_record(self.program)
            folder = self.program.parent.relative_to("/")
            for within in folder, folder / ".debug", f"usr/lib/debug/{folder}":
                with self.subTest(flags=flags, within=within):
                    root = support.new_folder()
                    place(self.program, root / folder / "program")
                    split_off(impostor(*flags), root / within / debug.name)
                    self.assert_unnamed(path, "--symfs", root)
                    place(debug, root / within / debug.name)
                    self.assert_named(path, "--symfs", root)

    def test_by_build_id_for_what_sonde_could_not_name(self):
        path = support.record(*AT_PROBE, objcopy(work(), self.program, "-S")).path
        self.assertEqual(self.stack(path), [None] * 3)
        split_off(impostor(), self.scratch / by_build_id(work()) / "debug")
        self.assertEqual(self.stack(path), [None] * 3)
        split_off(work(), self.scratch / by_build_id(work()) / "debug")
        self.assertEqual(self.stack(path), RIGHT)

    def test_a_debug_file_alone(self):
        for flags in (), ("-no-pie",), ("-fuse-ld=lld",), ("-fuse-ld=mold",):
            with self.subTest(flags=flags):
                program = work("-Wl,--build-id", *flags)
                path = perf_record(place(program, self.program))
                self.program.unlink()
                split_off(program, self.scratch / f"usr/lib/debug/{by_build_id(program)}.debug")
                self.assert_named(path, "--symfs", self.scratch)

    def test_cfi_from_a_compressed_debug_frame(self):
        program = support.build("named_work.c", "-g", "-fno-asynchronous-unwind-tables")
        for packing in "zlib", "zlib-gnu", "zstd":
            with self.subTest(packing=packing):
                if packing not in run(require("objcopy"), "--help").stdout:
                    self.skipTest("objcopy is too old")
                debug = self.program.with_suffix(".debug")
                split_off(program, debug, f"--compress-debug-sections={packing}")
                objcopy(program, self.program, "-S", f"--add-gnu-debuglink={debug}")
                self.assertEqual(self.stack(support.record(*AT_PROBE, self.program).path), RIGHT)

    def test_mini_debug_info_whole_and_damaged(self):
        mini = objcopy(split_off(work(), self.scratch / "all"), self.scratch / "mini", "-g")
        packed = lzma.compress(mini.read_bytes())
        for contents, expected in (packed, RIGHT), (packed[:-40], [None] * 3):
            mini.write_bytes(contents)
            objcopy(work(), self.program, "-S", f"--add-section=.gnu_debugdata={mini}")
            self.assertEqual(self.stack(support.record(*AT_PROBE, self.program).path), expected)


@functools.cache
def go_program(*flags):
    folder = support.new_folder()
    source = place(support.PROGRAMS / "named_work.go", folder / "main.go")
    run(require("go"), "build", *flags, "-o", folder / "program", source)
    return folder / "program"


class Go(naming.TestCase):
    STACK = ("main.leaf", "main.(*job).middle", "main.main", "runtime.main", "runtime.goexit")

    def test_whole_stacks_with_and_without_symbols(self):
        for flags in (), ("-ldflags=-s -w",), ("-ldflags=-s -w", "-buildmode=pie"):
            with self.subTest(flags=flags):
                found = support.samples(support.record(go_program(*flags)).path)
                stacks = collections.Counter(
                    tuple(str(name).removesuffix(".abi0") for name in support.names(sample))
                    for sample in found
                )
                self.assertEqual(stacks.most_common(1)[0][0], self.STACK)

    def test_a_damaged_table_does_no_harm(self):
        program = go_program("-ldflags=-s -w")
        path = perf_record(place(program, self.program), flags=["-ecpu-clock"])
        image = program.read_bytes()
        table = objcopy(program, self.scratch / "table", "-Obinary", "-j.gopclntab").read_bytes()
        start, chance = image.index(table), random.Random(1)
        for reach in [72, len(table)] * 4:
            damaged = bytearray(image)
            for _ in range(1 + reach // 200):
                damaged[start + chance.randrange(reach)] = chance.randrange(256)
            (self.scratch / "program").write_bytes(damaged)
            self.assertTrue(support.samples(path, "--symfs", self.scratch))


def serve_and_run(server, folder, *command):
    """Runs in a network namespace of its own. Prints what the command did with that server."""
    run("ip", "link", "set", "lo", "up")
    listener = socket.create_server(("127.0.0.1", 0))  # it never answers
    port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    if server != "silent":
        listener.close()
    if server == "real":
        options = ["-F", "-d", ":memory:", "-p", str(port), "-c1", "-C2", folder]
        daemon = subprocess.Popen(["debuginfod", *options], stderr=subprocess.DEVNULL)
    try:
        for file in os.scandir(folder) if server == "real" else []:
            address = f"{url}/buildid/{naming.build_id(file.path)}/{file.name}"
            recording.wait_until(lambda: answers(address), "debuginfod has scanned its files")
        done = run(*command, env={**os.environ, "DEBUGINFOD_URLS": url})
    finally:
        if server == "real":
            daemon.kill()
    print(json.dumps([done.stdout, done.stderr]))


def answers(address):
    try:
        return urllib.request.urlopen(address).read()
    except OSError:
        return False


class Debuginfod(naming.TestCase):
    def setUp(self):
        super().setUp()
        require("ip")
        if run(require("unshare"), "-n", "true", status=None).returncode:
            self.skipTest("network namespaces are not allowed here")
        self.served = support.new_folder()
        self.cache = self.scratch / "cache"
        self.path = perf_record(objcopy(work(), self.program, "-S"))

    def with_server(self, server, *args, limit=support.TIMEOUT):
        """What sonde prints on its two streams."""
        settings = {"DEBUGINFOD_CACHE_PATH": str(self.cache), "DEBUGINFOD_MAXTIME": str(limit)}
        inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        command = [sys.executable, "-B", __file__, server, self.served, support.SONDE, *args]
        return json.loads(run("unshare", "-n", *command, env={**inherited, **settings}).stdout)

    def leaf_and_warnings(self, server, **options):
        out, err = self.with_server(server, "script", "--json", "-i", self.path, **options)
        return support.names(json.loads(out.splitlines()[-1]))[0], err.splitlines()

    def test_a_real_server_and_then_its_cache(self):
        require("debuginfod")
        shutil.move(self.program, self.served / "executable")
        split_off(work(), self.served / "debuginfo")
        self.assertEqual(self.leaf_and_warnings("real"), ("right", []))
        kept = {file.name for file in (self.cache / naming.build_id(work())).iterdir()}
        self.assertLessEqual({"executable", "debuginfo"}, kept)
        self.assertEqual(self.leaf_and_warnings("dead")[0], "right")
        self.assert_unnamed(self.path)

    def test_a_dead_or_silent_server_gets_one_warning(self):
        self.program.unlink()
        for server in "dead", "silent":
            with self.subTest(server=server):
                leaf, warnings = self.leaf_and_warnings(server, limit=1)
                self.assertIsNone(leaf)
                self.assertEqual(len(warnings), 1, warnings)
                self.assertIn("debuginfod", warnings[0])
                self.assertEqual(list(self.cache.glob("*/*")), [], "it would count as a miss")

    def test_the_recorder_never_asks(self):
        self.with_server("dead", "record", "-o", self.scratch / "new", *AT_PROBE, self.program)
        self.assertFalse(self.cache.exists())


if __name__ == "__main__":
    serve_and_run(*sys.argv[1:])
