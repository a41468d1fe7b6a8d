"""A real kernel module, and the recordings of a kernel that is not the host's."""

import functools
import lzma
import os

import guest
import support

# Each page that is written to a RAM disk is allocated by its driver.
WORK = "-e kmem:mm_page_alloc -g -- dd if=/dev/zero of=/dev/ram{} bs=4k count=20 oflag=direct"
SHOW = "script -F ip,sym,dso -i"


@functools.cache
def boot():
    perf = support.perfs()[min(support.perfs())]
    (brd, brd_path), (loop, _) = guest.kernel_module("brd"), guest.kernel_module("loop")
    commands = {
        "load": f"insmod {brd_path} && cp /proc/kallsyms . && grep brd /proc/modules",
        "perf records": f"{perf} record -N --buildid-all --no-bpf-event {WORK.format(0)}",
        "we record": f"sonde record -o sonde.data {WORK.format(1)}",
        "move": f"rmmod brd && insmod /loop.ko && insmod {brd_path} && rm {brd_path}"
        " && grep brd /proc/modules",
        "we of perf": f"sonde {SHOW} perf.data",
    }
    done = guest.run(
        list(commands.values()),
        programs=[support.SONDE, perf],
        files={brd_path: brd.read_bytes(), "/loop.ko": loop.read_bytes()},
        fetch=["/tmp/perf.data", "/tmp/sonde.data", "/tmp/kallsyms"],
    )
    for result in done.results:
        if result.returncode:
            raise AssertionError(f"{result.args}:\n{result.stderr}")
    return dict(zip(commands, (result.stdout for result in done.results))), done.files


def kernel_frames(text):
    """The address, function and module of each."""
    frames = (line.split() for line in text.splitlines() if line.split()[:1])
    return [tuple(frame) for frame in frames if frame[0].startswith("ffff")]


def in_driver(frames):
    return [frame for frame in frames if "brd" in frame[2]]


class Modules(support.TestCase):
    def setUp(self):
        super().setUp()
        self.output, files = boot()
        for path, data in files.items():
            (self.scratch / os.path.basename(path)).write_bytes(data)
        self.where = {"cwd": self.scratch, "env": {**os.environ, "HOME": str(self.scratch)}}
        self.truth = self.by_perf("perf.data")
        self.assertIn("brd_submit_bio", [name for _, name, _ in in_driver(self.truth)])

    def on_host(self, file, *args):
        return kernel_frames(support.sonde(*SHOW.split(), file, *args, **self.where).stdout)

    def by_perf(self, file):
        perf = support.newest_perf()
        command = (perf, *SHOW.split(), file, "--kallsyms", "kallsyms")
        return kernel_frames(support.run(*command, **self.where).stdout)

    def test_a_module_that_has_moved_is_followed(self):
        self.assertNotEqual(self.output["load"].split()[-1], self.output["move"].split()[-1])
        self.assertEqual(kernel_frames(self.output["we of perf"]), self.truth)

    def test_the_hosts_kernel_lends_no_names(self):
        expected = [(address, "[unknown]", module) for address, _, module in self.truth]
        self.assertEqual(self.on_host("perf.data"), expected)

    def test_a_copy_of_kallsyms_gives_all_names(self):
        self.assertEqual(self.on_host("perf.data", "--kallsyms", "kallsyms"), self.truth)

    def test_the_modules_file_gives_its_names(self):
        file, path = guest.kernel_module("brd")
        copy = self.scratch / path[1:]
        copy.parent.mkdir(parents=True)
        for data in file.read_bytes(), lzma.compress(file.read_bytes()):
            copy.write_bytes(data)
            found = self.on_host("perf.data", "--symfs", self.scratch)
            self.assertEqual(in_driver(found), in_driver(self.truth))

    def test_our_recording_carries_its_names_and_perf_agrees(self):
        ours, perfs = self.on_host("sonde.data"), self.by_perf("sonde.data")
        self.assertIn(("brd_submit_bio", "([brd])"), [frame[1:] for frame in ours])
        self.assertEqual(ours, perfs)
