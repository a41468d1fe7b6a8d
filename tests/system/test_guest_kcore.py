"""record's --kcore, --filter and --per-thread on a real kernel, whose memory we may read."""

import functools
import struct

import guest
import support

RECORD = "sonde record -q -e syscalls:sys_enter_write"
WRITES = "-- sh -c 'echo a; echo bbb; echo ccccc; echo ddddddd'"


@functools.cache
def boot():
    brd, brd_path = guest.kernel_module("brd")
    commands = {
        "file": f"insmod {brd_path} && {RECORD} {WRITES}",
        "folder": f"{RECORD} --kcore {WRITES} && {RECORD} --kcore {WRITES}",
        "both": "find perf.data* .sonde* -type f | sort",
        "file again": f"cp -r perf.data kept && {RECORD} --per-thread --filter 'count > 2'"
        f" --filter 'count < 8' {WRITES} > /dev/null && sonde script -G -F trace",
        "bad filter": f"{RECORD} --filter 'nothing == 1' true",
        "user": guest.as_user("sonde record --kcore -o /tmp/user.data true"),
    }
    names = ["data", "kcore_dir/kcore", "kcore_dir/kallsyms", "kcore_dir/modules"]
    done = guest.run(
        list(commands.values()),
        programs=[support.SONDE],
        files={brd_path: brd.read_bytes()},
        fetch=[f"/tmp/kept/{name}" for name in names],
    )
    folder = support.new_folder()
    (folder / "kcore_dir").mkdir()
    for name in names:
        (folder / name).write_bytes(done.files[f"/tmp/kept/{name}"])
    return dict(zip(commands, done.results)), folder


def code_at(core, address, size):
    (count,) = struct.unpack_from("<H", core, 56)
    for offset, start, length in struct.iter_unpack("<8xQQ8xQ16x", core[64 : 64 + 56 * count]):
        if start <= address < start + length:
            return core[offset + address - start :][:size]


class Kcore(support.TestCase):
    def setUp(self):
        super().setUp()
        self.results, self.folder = boot()

    def test_the_copy_has_the_code_of_the_kernel_and_its_modules(self):
        core = (self.folder / "kcore_dir/kcore").read_bytes()
        lines = (self.folder / "kcore_dir/kallsyms").read_text().splitlines()
        addresses = {line.split()[2]: int(line.split()[0], 16) for line in lines}
        patched_fentry = bytes.fromhex("0f1f440000")  # a call on disk, and a NOP once booted
        for function in ("vfs_write", "brd_submit_bio"):
            self.assertEqual(code_at(core, addresses[function], 5), patched_fentry, function)
        self.assertLess(len(core), 32 << 20)
        self.assertIn("brd ", (self.folder / "kcore_dir/modules").read_text())

    def test_sonde_and_perf_read_the_folder(self):
        self.assertEqual(len(support.samples(self.folder)), 4)
        for version, perf in support.perfs().items():
            with self.subTest(perf=version):
                command = (perf, "script", "-f", "-i", self.folder, "-G", "-F", "event")
                shown = support.run(*command, env={"HOME": str(self.scratch)}).stdout
                self.assertEqual(shown.count("sys_enter_write"), 4)

    def test_a_folder_takes_the_place_of_an_earlier_recording(self):
        files = self.results["both"].stdout.split()
        self.assertEqual(len(files), 8, files)
        self.assertIn("perf.data.old/kcore_dir/kcore", files)

    def test_filters_of_a_tracepoint_must_all_hold(self):
        lines = self.results["file again"].stdout.splitlines()
        self.assertEqual([int(line.split()[-1], 16) for line in lines], [4, 6])
        self.assertIn("rejects the filter 'nothing == 1'", self.results["bad filter"].stderr)

    def test_an_ordinary_user_is_told_why_not(self):
        self.assertRegex(self.results["user"].stderr, "--kcore: /proc/kcore is closed")
