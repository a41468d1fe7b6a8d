"""sonde, cross-built, on Linux 6.1 for arm64. The cycles are those of QEMU's emulated PMU."""

import dataclasses
import functools
import json
import os
import re
import unittest
from pathlib import Path

import guest
import support
from guest import ARM64, as_user
from support import CUT, KERNEL, PROGRAMS, names, report, require, run, samples

COMPILER = "aarch64-linux-gnu-gcc"
PACKAGES = """
    libzstd1 libzstd-dev libelf1 libelf-dev zlib1g zlib1g-dev libdw-dev
    liblzma5 liblzma-dev libdeflate0 libdeflate-dev libtraceevent1 libtraceevent-dev libiberty-dev
    libpfm4-dev libdebuginfod-dev libcapstone-dev libopencsd-dev libncurses-dev
"""
# QEMU's own algorithm signs pointers much faster than Arm's.
WITH_POINTER_AUTHENTICATION = dataclasses.replace(
    ARM64, machine=("-M", "virt", "-cpu", "max,pauth-impdef=on")
)
BREAKPOINTS = 6

NO_FP = ("-fomit-frame-pointer",)
FP = ("-fno-omit-frame-pointer",)
NO_CFI = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
PROTECTED = ("-mbranch-protection=standard",)
LIBRARY = ("-shared", "-fPIC", "-Wl,-soname,libcalls.so")

STATIC_LIBC = re.compile(r"_*(libc_start_\w+|start_thread|thread_start|clone3?)")
MAIN = ["main", "libc", "libc", "_start"]
CALLS = ["leaf", "repeat", "inner", "middle", "outer"]
SCENES = {
    "plain": [*CALLS, "plain", *MAIN],
    "aligned": [*CALLS, "realigned", "aligned", *MAIN],
    "threaded": [*CALLS, "in_thread", "libc", "libc"],
    "signalled": [*CALLS, "handler", "vdso", "interrupted", "signalled", *MAIN],
    "recursive": ["leaf", "repeat", *["recurse"] * 1000, "recursive", *MAIN],
}
ALL_SCENES = " ".join([*SCENES] * 2)  # a busy host can make the guest lose one round
ONCE = ["inner", "middle", "outer", "once", *MAIN]


def build(source, *flags):
    return support.build(source, *flags, compiler=COMPILER)


def spin(*flags, calls=None):
    """Builds spin.c. `calls` gives calls.c flags of its own."""
    callees = PROGRAMS / "calls.c" if calls is None else build("calls.c", "-c", *calls)
    return build("spin.c", callees, *flags)


@functools.cache
def system_files():
    """Builds sonde and its examples. Returns them and their libraries, by path in the guest."""
    libc = Path(run(require(COMPILER), "-print-file-name=libc.so.6").stdout.strip())
    root = guest.unpacked(ARM64, "libraries", *PACKAGES.split())
    source, tree = support.TESTS.parent, root.with_name(f"build-with-{root.name}")
    toolchain = source / "cmake/aarch64-linux-gnu.cmake"
    options = [f"-DCMAKE_TOOLCHAIN_FILE={toolchain}", f"-DARM64_ROOT={root}", "-DSONDE_WERROR=ON"]
    run("cmake", "-S", source, "-B", tree, "-DCMAKE_BUILD_TYPE=MinSizeRel", *options)
    run("cmake", "--build", tree, "--parallel", len(os.sched_getaffinity(0)), timeout=240)
    libraries = [
        *(libc.with_name(name) for name in ["libc.so.6", "libm.so.6", "ld-linux-aarch64.so.1"]),
        *root.rglob("lib*.so.[0-9]"),
        *tree.glob("libsonde.so.?"),
    ]
    return {
        **{f"/lib/{path.name}": path.read_bytes() for path in libraries},
        **{f"/bin/{p.name}": p.read_bytes() for p in [tree / "sonde", *tree.glob("examples/*")]},
    }


def instructions(program, *selection):
    """The addresses of the instructions that objdump's options select, without padding."""
    listing = run(require("aarch64-linux-gnu-objdump"), "-d", *selection, program).stdout
    return [int(at, 16) for at in re.findall(r"^ +(\w+):\t\w{8} \t(?!nop)", listing, re.MULTILINE)]


def at_each(name, addresses, command):
    """Jobs that take a sample whenever one of these instructions runs."""
    return {
        f"{name}.{i}": f"sonde record -o {name}.{i} -c 1 -e "
        + ",".join(f"mem:{address:#x}:x" for address in addresses[i : i + BREAKPOINTS])
        + f" {command}"
        for i in range(0, len(addresses), BREAKPOINTS)
    }


def at_level(paranoid, command):
    return f"sysctl -qw kernel.perf_event_paranoid={paranoid}; {as_user(command)}"


def role(frame):
    module, name = Path(frame["dso"]).name, frame["sym"]
    if module == "libc.so.6" or STATIC_LIBC.fullmatch(name or ""):
        return "libc"
    return {"[vdso]": "vdso", "ld-linux-aarch64.so.1": "loader"}.get(module, name)


def roles(sample):
    return tuple(role(frame) for frame in sample["stack"] if frame["dso"] != KERNEL)


class GuestCase(support.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        if support.SANITIZED:
            raise unittest.SkipTest("the sanitizers are too slow under emulation")
        require(ARM64.qemu)

    @classmethod
    def boot(cls, architecture, jobs, programs):
        """Each job that records does so into the file of its own name."""
        files = {path: program.read_bytes() for path, program in programs.items()}
        boot = guest.run(
            jobs.values(),
            files={**system_files(), **files},
            fetch=[f"/tmp/{name}" for name in jobs],
            timeout=240,
            architecture=architecture,
        )
        cls.results, cls.files = dict(zip(jobs, boot.results)), boot.files

    def succeeded(self, name):
        result = self.results[name]
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result

    def recorded(self, name):
        self.succeeded(name)
        path = self.scratch / name
        path.write_bytes(self.files[f"/tmp/{name}"])
        return path

    def stacks(self, name, leaf):
        """The different user stacks that were sampled in a function."""
        return {s for s in map(roles, samples(self.recorded(name))) if s[:1] == (leaf,)}

    def assert_scenes(self, name, scenes=SCENES):
        self.assertEqual(self.stacks(name, "leaf"), {tuple(SCENES[scene]) for scene in scenes})


class CortexA72(GuestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        library = build("calls.c", *LIBRARY, *NO_FP)
        programs = {
            "/lib/libcalls.so": library,
            "/bin/shared": build("spin.c", library, "-no-pie", "-Wl,-z,lazy", *NO_FP),
            "/bin/guarded": build("spin.c", library, "-no-pie", "-Wl,-z,force-bti,-z,pac-plt"),
            "/bin/static": spin("-static", *NO_FP),
            "/bin/no_cfi": spin("-no-pie", *FP, calls=FP + NO_CFI),
            "/bin/no_sp": spin(*NO_FP, calls=FP + NO_CFI),
            "/bin/neither": spin(*FP, calls=NO_FP + NO_CFI),
        }
        cls.watched = {
            "cfi": instructions(programs["/bin/static"], "--disassemble=middle"),
            "code": instructions(programs["/bin/no_cfi"], "--disassemble=middle"),
            "stubs": [
                *instructions(programs["/bin/shared"], "-j.plt")[:5],
                *instructions(programs["/bin/shared"], "--disassemble=outer@plt")[:4],
            ],
            "long_stub": instructions(programs["/bin/guarded"], "--disassemble=outer@plt")[:6],
        }
        relocations = run("aarch64-linux-gnu-objdump", "-R", programs["/bin/shared"]).stdout
        slot = re.search(r"(\w+) R_AARCH64_JUMP_SLOT +outer", relocations)[1]
        jobs = {
            "default": f"sonde record -o default shared {ALL_SCENES} in_vdso",
            "script": "sonde script -i default",
            "static": f"sonde record -o static -e cycles:u static {ALL_SCENES}",
            "no_cfi": "sonde record -o no_cfi -e cycles:u no_cfi plain aligned threaded signalled",
            "no_sp": "sonde record -o no_sp -e cycles:u no_sp plain",
            "neither": "sonde record -o neither -e cycles:u neither plain",
            "faults": "sonde record -o faults -e page-faults:u -c 1 shared threaded",
            "switches": "sonde record -o switches -e cs -c 1 shared threaded threaded",
            "binding": f"sonde record -o binding -e mem:0x{slot}/8:w -c 1 shared once",
            **at_each("cfi", cls.watched["cfi"], "static once"),
            **at_each("code", cls.watched["code"], "no_cfi once"),
            **at_each("stubs", cls.watched["stubs"], "shared once"),
            **at_each("long_stub", cls.watched["long_stub"], "guarded once"),
            "denied": at_level(3, "sonde record -o denied -e cycles shared"),
            "ptrace": at_level(3, "sonde record -o ptrace shared" + " plain threaded" * 3),
            "user": at_level(2, "sonde record -o user shared plain"),
            "all_denied": at_level(1, "sonde record -o all_denied -a shared"),
            "all": at_level(0, "sonde record -o all -a -e cycles:u shared plain"),
            "doctor": "sonde doctor --json",
            "watermark": "watermark_signal",
            "stat": "sonde stat -x, -e cycles shared plain",
        }
        cls.boot(ARM64, jobs, programs)

    def test_default_event_is_cycles(self):
        self.assertEqual({s["event"] for s in samples(self.recorded("default"))}, {"cycles"})

    def test_stacks_without_frame_pointers(self):
        for name in "default", "static":
            with self.subTest(name):
                self.assert_scenes(name)

    def test_vdso(self):
        callers = {stack[stack.count("vdso") :] for stack in self.stacks("default", "vdso")}
        self.assertIn(("libc", "in_vdso", *MAIN), callers)

    def test_kernel_frames_lead_into_the_user_stack(self):
        found = [s for s in samples(self.recorded("switches")) if "threaded" in names(s)]
        self.assertEqual({roles(s)[-5:] for s in found}, {("threaded", *MAIN)})
        self.assertIn("el0t_64_sync", {frame["sym"] for s in found for frame in s["stack"]})

    def test_stacks_end_at_each_kind_of_entry(self):
        found = list(map(roles, samples(self.recorded("faults"))))
        self.assertEqual({stack[-1] for stack in found} - {CUT}, {"loader", "_start", "libc"})
        causes = report(self.recorded("faults"))["trust"]["cut_by_cause"]
        self.assertLessEqual(causes.keys(), {"copy_stopped"})

    def test_lazy_binding_in_the_loader(self):
        last = samples(self.recorded("binding"))[-1]
        self.assertEqual(roles(last), ("loader", "loader", *ONCE[3:]))

    def test_frame_pointers_between_frames_with_cfi(self):
        self.assert_scenes("no_cfi", ["plain", "aligned", "threaded", "signalled"])

    def test_lost_stack_pointer_is_not_guessed(self):
        self.assertEqual(self.stacks("no_sp", "leaf"), {(*CALLS, "plain", CUT)})

    def test_neither_cfi_nor_frame_pointers(self):
        self.assertEqual(self.stacks("neither", "leaf"), {("leaf", "repeat", "inner", CUT)})
        self.assertIn("no_cfi", report(self.recorded("neither"))["trust"]["cut_by_cause"])

    def samples_at_each(self, name):
        jobs = [job for job in self.results if job.startswith(f"{name}.")]
        found = [sample for job in jobs for sample in samples(self.recorded(job))]
        self.assertEqual({int(s["stack"][0]["ip"], 16) for s in found}, set(self.watched[name]))
        return found

    def test_every_instruction_of_a_function(self):
        for name in "cfi", "code":
            with self.subTest(name):
                self.assertEqual(set(map(roles, self.samples_at_each(name))), {tuple(ONCE[1:])})

    def test_every_instruction_of_the_plt(self):
        found = set(map(roles, self.samples_at_each("stubs")))
        self.assertEqual({s for s in found if s[0] == "outer@plt"}, {("outer@plt", *ONCE[3:])})
        self.assertLessEqual(
            {stack[1:] for stack in found},
            {("once", *MAIN), tuple(MAIN), ("_start",)},
        )

    def test_plt_with_branch_protection(self):
        found = set(map(roles, self.samples_at_each("long_stub")))
        self.assertEqual(found, {("outer@plt", *ONCE[3:])})

    def test_host_reads_the_same(self):
        here = support.sonde("script", "-f", "-i", self.recorded("default")).stdout
        self.assertIn("recurse", here)
        self.assertTrue(here == self.succeeded("script").stdout)

    def test_paranoid_levels(self):
        for name, cure in ("denied", 2), ("all_denied", 0):
            with self.subTest(name):
                self.assertNotEqual(self.results[name].returncode, 0)
                self.assertIn(f"kernel.perf_event_paranoid={cure}", self.results[name].stderr)
        for name in "user", "all":
            with self.subTest(name):
                self.assert_scenes(name, ["plain"])

    def test_ptrace_stands_in_at_level_3(self):
        self.assertIn("by ptrace", self.succeeded("ptrace").stderr)
        self.assert_scenes("ptrace", ["plain", "threaded"])

    def test_watermark_signal_works_though_the_kernel_has_none(self):
        checks = json.loads(self.results["doctor"].stdout)["checks"]
        self.assertEqual({c["name"]: c["status"] for c in checks}["watermark_signal"], "failed")
        self.assertRegex(self.succeeded("watermark").stdout, r"signals=[1-9]\d* records=[1-9]")

    def test_stat_counts_cycles(self):
        # The emulated PMU runs at 1 GHz, and the scene takes 60 ms of CPU time.
        count = re.search(r"^(\d+),,cycles,", self.succeeded("stat").stderr, re.MULTILINE)[1]
        self.assertGreater(int(count), 30e6)


class PointerAuthentication(GuestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        library = build("calls.c", *LIBRARY, *PROTECTED, *NO_FP)
        programs = {
            "/lib/libcalls.so": library,
            "/bin/shared": build("spin.c", library, *PROTECTED, *NO_FP),
            "/bin/no_cfi": spin(*PROTECTED, *FP, calls=PROTECTED + FP + NO_CFI),
        }
        jobs = {
            "features": "cat /proc/cpuinfo",
            "signed": f"sonde record -o signed -e cycles:u shared {ALL_SCENES}",
            "no_cfi": "sonde record -o no_cfi -e cycles:u no_cfi plain",
        }
        cls.boot(WITH_POINTER_AUTHENTICATION, jobs, programs)

    def test_signed_return_addresses(self):
        self.assertIn("paca", self.succeeded("features").stdout.split())
        self.assert_scenes("signed")
        self.assert_scenes("no_cfi", ["plain"])
