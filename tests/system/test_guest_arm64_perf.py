"""Debian's perf records an arm64 program in an emulated machine, and sonde unwinds it here."""

import struct
import unittest

import guest
import support
from guest import ARM64
from test_guest_arm64 import NO_FP, SCENES, roles, spin

PERF = """
    linux-perf libbabeltrace1 libbz2-1.0 libc6 libcap2 libcrypt1 libdw1 libelf1 libexpat1 libgcc-s1
    libglib2.0-0 liblzma5 libnuma1 libopencsd1 libpcre2-8-0 libperl5.36 libpython3.11 libslang2
    libstdc++6 libunwind8 libuuid1 libzstd1 zlib1g
"""


class Arm64Recording(support.TestCase):
    def test_stacks_unwind_on_this_host(self):
        if support.SANITIZED:
            raise unittest.SkipTest("the sanitizers' run leaves out the guests")
        support.require(ARM64.qemu)
        root = guest.unpacked(ARM64, "perf", *PERF.split())
        libraries = [path for path in root.rglob("l*.so.*") if path.parent.name.endswith("-gnu")]
        files = {
            **{f"/lib/{path.name}": path.read_bytes() for path in libraries if path.is_file()},
            "/bin/perf": (root / "usr/bin/perf").read_bytes(),
            "/bin/spin": spin(*NO_FP).read_bytes(),
        }
        scenes = ["plain", "aligned", "threaded"]
        record = "perf record -N --no-bpf-event -e cpu-clock:u --call-graph dwarf -o /tmp/p"
        boot = guest.run(
            [f"{record} spin {' '.join(scenes * 2)}"],
            files=files,
            fetch=["/tmp/p"],
            timeout=240,
            architecture=ARM64,
        )
        self.assertEqual(boot.results[0].returncode, 0, boot.results[0].stderr)
        for name in ["/bin/spin", "/lib/libc.so.6", "/lib/ld-linux-aarch64.so.1"]:
            (self.scratch / name[1:]).parent.mkdir(exist_ok=True)
            (self.scratch / name[1:]).write_bytes(files[name])

        whole = boot.files["/tmp/p"]
        end = sum(struct.unpack_from("<2Q", whole, 40))
        unfinished = whole[:48] + bytes(8) + whole[56:end]  # which names no architecture
        for data in (whole, unfinished):
            (self.scratch / "perf.data").write_bytes(data)
            samples = support.samples(self.scratch / "perf.data", "--symfs", self.scratch)
            stacks = {stack for stack in map(roles, samples) if stack[:1] == ("leaf",)}
            self.assertEqual(stacks, {tuple(SCENES[scene]) for scene in scenes})
