"""Names in the kernel, and processes over time. All but the last class use simulated recordings."""

import lzma
import os
import shutil
import struct
from pathlib import Path

import recording
import support
from support import KERNEL

IN_KERNEL, IN_USER, IN_HYPERVISOR, IN_GUEST_KERNEL = 1, 2, 3, 4
LINKED, LOADED, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFF9A200000, 0xFFFFFFFFC0123000
KERNEL_ID, MODULE_ID, OTHER_ID = (bytes([byte]) * 20 for byte in b"kmo")
KO = "/lib/modules/9.9/kernel/small-one.ko"


def record(kind, misc, body, name=None):
    if name is not None:
        body += name.encode() + bytes(8 - len(name) % 8)
    return struct.pack("IHH", kind, misc, 8 + len(body)) + body


def mmap(path, start, size, offset=0, build_id=b"", pid=-1, mode=IN_KERNEL, is_data=False):
    fields = (pid, max(pid, 0), start, size, offset, len(build_id), build_id, 0, 2)
    misc = mode | is_data << 13 | bool(build_id) << 14
    return record(10, misc, struct.pack("iiQQQI20sII", *fields), path)


def image(start=LOADED, build_id=KERNEL_ID, symbol="_text", size=0x10000):
    return mmap(KERNEL + symbol, start, size, start, build_id)


def ksymbol(name, start, size, gone=False):
    return record(17, 0, struct.pack("QIHH", start, size, 1, gone), name)


def sample(address, mode=IN_KERNEL, pid=7, tid=7):
    return record(9, mode, struct.pack("Qii", address, pid, tid))


def small_kernel(*flags):
    return support.build("small_kernel.c", "-g", "-fno-toplevel-reorder", "-nostdlib", *flags)


def vmlinux():
    flags = f"-static -Wl,-e0,-Ttext={LINKED:#x},--build-id=0x{KERNEL_ID.hex()}"
    return small_kernel(*flags.split())


def ko_file():
    return small_kernel("-r", f"-Wl,--build-id=0x{MODULE_ID.hex()}")


def offset_of(symbol):
    addresses = support.addresses(vmlinux())
    return addresses[symbol] - addresses["_text"]


class Case(support.TestCase):
    def put(self, path, data):
        path = self.scratch / path.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return path

    def replay(self, records, *args, fields="ip,sym,dso", sample_type=3):
        attr = struct.pack("IIQQQ", 1, 128, 0, 1, sample_type).ljust(128, b"\0")
        head = b"PERFILE2" + struct.pack("Q", 16) + record(64, 0, attr + bytes(8))
        path = self.put("perf.data", head + b"".join(records))
        home = {**os.environ, "HOME": str(self.scratch)}
        return support.sonde("script", "-i", path, "-F", fields, *args, env=home)

    def places(self, records, *args):
        """The function, or None, and the module of each sample."""
        lines = map(str.split, self.replay(records, *args).stdout.splitlines())
        return [(None if sym == "[unknown]" else sym, dso[1:-1]) for _, sym, dso in lines]

    def names(self, records, *args):
        return [name for name, _ in self.places(records, *args)]


class Kallsyms(Case):
    LINES = [
        f"{LINKED:x} T _text",
        f"{LINKED + 0x40:x} T _stext",
        f"{LINKED + 0x100:x} t one",
        f"{LINKED + 0x200:x} T two",
        f"{LINKED + 0x300:x} T _etext",
        f"{MODULE + 0x80:x} t in_module\t[small_one]",
        f"{MODULE:x} t starts_module\t[small_one]",
    ]
    SAMPLES = [sample(LOADED + offset) for offset in (0x1FF, 0x200, 0x300)]

    def given(self, text=None):
        return "--kallsyms", self.put("kallsyms", text or "\n".join(self.LINES) + "\n")

    def test_follows_kaslr_from_either_landmark(self):
        for kernel in image(), image(LOADED + 0x40, symbol="_stext"):
            found = self.names([kernel, *self.SAMPLES], *self.given())
            self.assertEqual(found, ["one", "two", None])

    def test_an_interrupted_start_is_no_return_from_the_function_before(self):
        chain = struct.pack("Qii3Q", LOADED + 0x100, 7, 7, 2, LOADED + 0x100, LOADED + 0x200)
        records = [image(), record(9, IN_KERNEL, chain)]
        for second, expected in [("two", "two"), ("__pfx_two", "one")]:
            given = self.given("\n".join(self.LINES).replace("two", second))
            shown = self.replay(records, *given, fields="ip,sym", sample_type=0x23).stdout
            self.assertEqual(shown.split()[1::2], ["one", expected])

    def test_takes_any_order_and_line_ends(self):
        for text in "\r\n".join(self.LINES), "\n".join(reversed(self.LINES)):
            found = self.names([image(), *self.SAMPLES], *self.given(text))
            self.assertEqual(found, ["one", "two", None])

    def test_follows_a_module_to_where_it_was_loaded(self):
        for start in MODULE, MODULE + 0x7000:
            records = [image(), mmap(KO + ".zst", start, 0x1000), sample(start + 0x90)]
            self.assertEqual(self.places(records, *self.given()), [("in_module", "[small_one]")])

    def test_another_module_at_that_address_gets_no_name(self):
        records = [image(LINKED), mmap("[other]", MODULE, 0x1000), sample(MODULE + 0x90)]
        self.assertEqual(self.places(records, *self.given()), [(None, "[other]")])

    def test_perfs_cache_serves_only_the_same_build(self):
        self.put(f".debug/{KERNEL}/{KERNEL_ID.hex()}/kallsyms", "\n".join(self.LINES))
        self.assertEqual(self.names([image(), self.SAMPLES[0]]), ["one"])
        self.assertEqual(self.names([image(build_id=OTHER_ID), self.SAMPLES[0]]), [None])

    def test_hidden_addresses_are_not_guessed(self):
        self.put(f".debug/{KERNEL}/{KERNEL_ID.hex()}/kallsyms", "\n".join(self.LINES))
        records = [image(0, size=0), sample(LINKED + 0x100)]
        self.assertEqual(self.places(records), [(None, KERNEL)])

    def test_another_kernel_at_this_ones_address_gets_no_name(self):
        with Path("/proc/kallsyms").open() as lines:
            start = next((int(line.split()[0], 16) for line in lines if " _stext" in line), 0)
        if not start:
            self.skipTest("this kernel hides its addresses")
        for build_id in OTHER_ID, b"":
            records = [image(start, build_id, "_stext"), sample(start + 0x5000)]
            self.assertEqual(self.places(records), [(None, KERNEL)])


class Files(Case):
    def calls(self):
        return [sample(LOADED + offset_of(name)) for name in ("first_call", "second_call")]

    def test_vmlinux_is_moved_to_where_it_was_loaded(self):
        for kernel in image(), image(LOADED + 64, symbol="_stext"), image(build_id=b""):
            found = self.names([kernel, *self.calls()], "-k", vmlinux())
            self.assertEqual(found, ["first_call", "second_call"])

    def test_vmlinux_gives_source_lines(self):
        lines = (support.PROGRAMS / "small_kernel.c").read_text().splitlines()
        done = self.replay([image(), self.calls()[1]], "-k", vmlinux(), fields="ip,srcline")
        self.assertIn(f"small_kernel.c:{lines.index(chr(9) + 'state = 2;') + 1}", done.stdout)

    def test_vmlinux_of_another_build_is_refused(self):
        result = self.replay([image(build_id=OTHER_ID), *self.calls()], "-k", vmlinux())
        self.assertNotIn("_call", result.stdout)
        self.assertIn("is not used", result.stderr)

    def test_vmlinux_is_found_where_distributions_put_it(self):
        by_id = f"usr/lib/debug/.build-id/{KERNEL_ID[:1].hex()}/{KERNEL_ID[1:].hex()}.debug"
        for place in "boot/vmlinux-9.9", "usr/lib/debug/boot/vmlinux-9.9", by_id:
            file = self.put(place, vmlinux().read_bytes())
            for build_id, name in (KERNEL_ID, "first_call"), (OTHER_ID, None):
                records = [image(build_id=build_id), self.calls()[0]]
                self.assertEqual(self.names(records, "--symfs", self.scratch), [name])
            file.unlink()

    def test_module_files_plain_and_compressed(self):
        plain = ko_file().read_bytes()
        forms = {KO: plain, KO + ".xz": lzma.compress(plain)}
        if shutil.which("zstd"):
            forms[KO + ".zst"] = support.run("zstd", "-c", ko_file(), text=False).stdout
        calls = [sample(MODULE + 128), sample(MODULE + 192)]
        for path, data in forms.items():
            self.put(path, data)
            for build_id in MODULE_ID, OTHER_ID, b"":
                records = [image(), mmap(path, MODULE, 0x1000, 0, build_id), *calls]
                expected = ["first_call", "rare_call"] if build_id == MODULE_ID else [None, None]
                self.assertEqual(self.names(records, "--symfs", self.scratch), expected)


class Layout(Case):
    def test_bpf_programs_come_and_go_at_one_address(self):
        hit = sample(MODULE + 8)
        records = [image(), hit]
        for name in "bpf_prog_1_a", "bpf_prog_2_b":
            records += [ksymbol(name, MODULE, 64), hit, ksymbol(name, MODULE, 64, gone=True), hit]
        nothing = (None, "[unknown]")
        self.assertEqual(
            self.places(records),
            [nothing, ("bpf_prog_1_a",) * 2, nothing, ("bpf_prog_2_b",) * 2, nothing],
        )

    def test_a_module_with_a_listed_build_id_is_shown_by_its_path(self):
        listed = record(67, IN_KERNEL, struct.pack("i24s", -1, MODULE_ID), KO)
        records = [listed, image(), mmap(KO, MODULE, 0x1000), sample(MODULE)]
        self.assertEqual(self.places(records), [(None, KO)])

    def test_a_module_ends_where_the_next_starts(self):
        both = [mmap("[low]", MODULE, 0x9000), mmap("[high]", MODULE + 0x2000, 0x1000)]
        for modules in both, both[::-1]:
            found = self.places([image(), *modules, sample(MODULE), sample(MODULE + 0x2000)])
            self.assertEqual(found, [(None, "[low]"), (None, "[high]")])

    def test_guests_and_hypervisors_get_no_names_of_the_host(self):
        hits = [sample(LOADED + 128, mode) for mode in (IN_GUEST_KERNEL, IN_HYPERVISOR, IN_KERNEL)]
        self.assertEqual(self.names([image(), *hits], "-k", vmlinux()), [None, None, "first_call"])

    def test_a_dying_thread_keeps_its_name(self):
        records = [record(3, 0, struct.pack("ii", 7, 8), "worker"), sample(1, pid=-1, tid=8)]
        records += [sample(1, pid=0, tid=0), sample(1, pid=-1, tid=-1), sample(1, tid=9)]
        found = self.replay(records, fields="comm").stdout.split()
        self.assertEqual(found, ["worker", "swapper", ":-1", ":9"])

    def test_many_mappings_with_samples_between(self):
        records, expected = [], []
        for index in range(50_000):
            start, path = (1 << 40) - index * 0x1000, f"/no/file{index % 7}"
            records.append(mmap(path, start, 0x1000, pid=7, mode=IN_USER, is_data=index % 3 == 0))
            records.append(sample((1 << 40) - index // 2 * 0x1000, IN_USER))
            expected.append(f"/no/file{index // 2 % 7}" if index // 2 % 3 else "[unknown]")
        self.assertTrue([module for _, module in self.places(records)] == expected)


class ThisKernel(recording.TestCase):
    def setUp(self):
        super().setUp()
        recording.require_root("load a BPF program and see the kernel's addresses")
        listing = Path("/proc/sys/net/core/bpf_jit_kallsyms")
        if listing.exists() and listing.read_text() == "0\n":
            self.skipTest("this kernel does not list BPF programs")
        self.home = {**os.environ, "HOME": str(self.scratch)}
        self.perf = support.newest_perf()
        self.program = support.build("bpf_filter.c")

    def compare(self, path):
        """perf may take /proc/kcore for one module that holds all, so only names are compared."""
        args = ("script", "-i", path, "-G", "-F", "ip,sym")
        ours, perfs = (
            [line.split() for line in run.stdout.splitlines() if len(line.split()[0]) == 16]
            for run in (
                support.sonde(*args, env=self.home),
                support.run(self.perf, *args, env=self.home),
            )
        )
        self.assertTrue(any(name.endswith("_busy") for _, name in perfs))
        self.assertEqual(ours, perfs)

    def test_perfs_recordings_with_and_without_its_cache(self):
        path = self.scratch / "perf.data"
        command = (self.perf, "record", "-e", "cpu-clock", "-o", path, self.program)
        if support.run(*command, env=self.home, status=None).returncode:
            self.skipTest("perf cannot record a BPF program here")
        self.compare(path)
        shutil.rmtree(self.scratch / ".debug", ignore_errors=True)
        self.compare(path)

    def test_perf_names_bpf_programs_in_our_recordings(self):
        program = self.start(self.program)
        if not program.stdout.readline():
            self.skipTest("this kernel refuses the BPF program")
        recorder = self.start_recording("-e", "cpu-clock", "-p", program.pid)
        program.finish()
        recorder.finish()
        self.compare(recorder.path)
