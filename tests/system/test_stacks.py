"""The exact chain of calls, from the leaf to the thread's entry, where the program fixes it."""

import itertools
import re
import shutil
from pathlib import Path

from probe import LARGEST_COPY, chain, record_probe
from support import CUT, KERNEL, TestCase, build, names, record, report, require, run, samples

# The C library's own names depend on its version and on debug symbols, so each frame is "libc".
STATIC_LIBC = re.compile(r"_*(libc_start_\w+|start_thread|clone3?|restore_rt)")
MAIN = ["main", "libc", "libc", "_start"]
CALLS = ["leaf", "inner", "middle", "outer"]
PLAIN = [*CALLS, "plain", *MAIN]

# What each scene of chain.c gives, in any build with CFI.
HANDLER = [*CALLS, "handler", "libc"]
SCENES = {
    "plain": [PLAIN],
    "aligned": [[*CALLS, "realigned", "aligned", *MAIN]],
    "threads": [[*CALLS, "in_thread", "libc", "libc"]] * 3,
    "forked": [[*CALLS, "forked", *MAIN]] * 2,
    "signalled": [[*HANDLER, "send_signal", "signalled", *MAIN]],
    "nested": [[*HANDLER, "send_signal", "first_handler", "libc", "send_signal", "nested", *MAIN]],
    "trapped": [[*HANDLER, "starts_with_trap", "trapped", *MAIN]],
    "coroutine": [[*CALLS, "in_coroutine", "libc"]],
    "no_return": [["never_returns", "ends_in_call", "no_return", *MAIN]],
}

NO_FP = ("-fomit-frame-pointer",)
FP = ("-fno-omit-frame-pointer",)
NO_CFI = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
LINKERS = ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=mold"]
LIBRARY = ("-shared", "-fPIC", *NO_FP)


def role(frame):
    module, name = Path(frame["dso"]).name, frame["sym"]
    if module == "libc.so.6" or STATIC_LIBC.fullmatch(name or ""):
        return "libc"
    return {"[vdso]": "vdso", "ld-linux-x86-64.so.2": "loader"}.get(module, name)


def roles(sample):
    return [role(frame) for frame in sample["stack"] if frame["dso"] != KERNEL]


def stacks(*command, **options):
    return [roles(sample) for sample in samples(record_probe(*command, **options))]


def instructions(program, *selection):
    """The address and text of the instructions that objdump's options select, without padding."""
    listing = run(require("objdump"), "-d", "--no-show-raw-insn", *selection, program).stdout
    found = re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.MULTILINE)
    return {int(at, 16): text for at, text in found if not re.search("nop|int3|xchg +%ax", text)}


def samples_at(addresses, *command):
    """A sample for each time that one of these instructions runs. The CPU watches four at once."""
    addresses, found = list(addresses), []
    for i in range(0, len(addresses), 4):
        events = ",".join(f"mem:{address:#x}:x" for address in addresses[i : i + 4])
        found += samples(record("-e", events, "-c", "1", *LARGEST_COPY, "--", *command).path)
    return found


def leaf_address(sample):
    return int(sample["stack"][0]["ip"], 16)


class StackCase(TestCase):
    maxDiff = None

    def assert_whole_or_cut(self, stack, truth):
        """Allows a stack to end early if it says so, but never to skip or invent a frame."""
        self.assertEqual(stack, [*truth[: len(stack) - 1], CUT] if CUT in stack else truth)
        self.assertEqual(stack[0], truth[0])


class Builds(StackCase):
    def assert_scenes(self, program, scenes=SCENES):
        for scene in scenes:
            with self.subTest(scene=scene):
                self.assertEqual(stacks(program, scene), SCENES[scene])

    def test_compilers(self):
        for compiler, level in itertools.product(["gcc", "clang"], ["-O0", "-O2"]):
            with self.subTest(compiler=compiler, level=level):
                self.assert_scenes(chain(level, *NO_FP, compiler=compiler))

    def test_linkers(self):
        objects = build("chain.c", "-c", "-fPIE", *NO_FP), build("calls.c", "-c", "-fPIE", *NO_FP)
        program = self.scratch / "chain"
        for linker, tool in zip(LINKERS, ["ld.bfd", "ld.lld", "ld.mold"]):
            for kind in ["-pie", "-no-pie", "-static", "-static-pie"]:
                with self.subTest(linker=linker, kind=kind):
                    require(tool)
                    run("gcc", *objects, linker, kind, "-o", program)
                    if run(program, "plain", status=None).returncode:
                        self.skipTest("this linker's program crashes by itself")
                    self.assert_scenes(program, ["plain", "threads", "nested"])

    def test_debug_frame_alone(self):
        for compiler, flag in [("gcc", "-g"), ("clang", "-g"), ("gcc", "-gz")]:
            with self.subTest(compiler=compiler, flag=flag):
                program = chain("-g", flag, *NO_FP, *NO_CFI, "-fno-exceptions", compiler=compiler)
                sections = run(require("objdump"), "-h", program).stdout
                self.assertIn(".debug_frame", sections)
                self.assert_scenes(program, ["plain", "aligned", "threads", "signalled"])

    def test_frame_pointers_between_frames_with_cfi(self):
        self.assert_scenes(chain(*NO_FP, calls=FP + NO_CFI), ["plain", "threads", "nested"])

    def test_neither_cfi_nor_frame_pointers(self):
        # Under callers with frame pointers, following %rbp would skip frames and look whole.
        for callers in [FP, NO_FP]:
            with self.subTest(callers=callers):
                path = record_probe(chain(*callers, calls=NO_FP + NO_CFI), "plain")
                self.assertEqual(list(map(roles, samples(path))), [["leaf", "inner", CUT]])
                self.assertEqual(report(path)["trust"]["cut_by_cause"], {"no_cfi": 1})


class Modules(StackCase):
    def test_shared_library(self):
        for linker in LINKERS:
            with self.subTest(linker=linker):
                library = build("calls.c", *LIBRARY, linker)
                [sample] = samples(record_probe(build("chain.c", library, *NO_FP), "plain"))
                self.assertEqual(roles(sample), PLAIN)
                self.assertEqual({frame["dso"] for frame in sample["stack"][1:4]}, {str(library)})

    def test_libraries_loaded_in_turn_at_one_address(self):
        first = build("calls.c", *LIBRARY)
        second = build("calls.c", *LIBRARY, "-O0", "-Dmiddle=second")
        self.assertEqual(
            stacks(chain(*NO_FP), "loaded", first, second, first),
            [
                ["leaf", "inner", name, "outer", "loaded", *MAIN]
                for name in ["middle", "second", "middle"]
            ],
        )

    def test_exec_of_another_program_at_the_same_address(self):
        second = shutil.copy(chain("-no-pie", "-O0", "-Dmiddle=second"), self.scratch / "other")
        before, after = samples(record_probe(chain("-no-pie"), "execs", second, "plain"))
        self.assertEqual((before["comm"], roles(before)), ("chain", [*CALLS, "execs", *MAIN]))
        self.assertEqual(after["comm"], "other")
        self.assertEqual(roles(after), ["leaf", "inner", "second", "outer", "plain", *MAIN])

    def test_vdso(self):
        [stack] = stacks(chain(*NO_FP), "in_vdso")
        self.assertEqual(stack[0], "vdso")
        self.assertEqual(stack[stack.count("vdso") :], ["libc", "in_vdso", *MAIN])

    def test_kernel_frames_lead_into_the_user_stack(self):
        path = record_probe(chain(*NO_FP), "in_kernel")
        if report(path)["trust"]["kernel_denied"]:
            self.skipTest("this user may not sample the kernel")
        [sample] = samples(path)
        kernel = [frame["sym"] for frame in sample["stack"][: -len(roles(sample))]]
        self.assertEqual(roles(sample), ["libc", "in_kernel", *MAIN])
        if not int(Path("/proc/kallsyms").read_text().split(maxsplit=1)[0], 16) and not any(kernel):
            self.skipTest("this user may not see the kernel's symbols")
        self.assertRegex(" ".join(kernel), r"sys_getresuid .*entry_SYSCALL_64\w*$")


class EveryInstruction(StackCase):
    """Prologues, epilogues and stubs, where each instruction may need a rule of its own."""

    def walk(self, program, function, scene="plain"):
        """The stack at each instruction of a function without branches, and the true one."""
        code = instructions(program, f"--disassemble={function}")
        found = samples_at(code, program, scene)
        self.assertEqual(sorted(map(leaf_address, found)), list(code))
        [truth] = SCENES[scene]
        for sample in found:
            yield code[leaf_address(sample)], roles(sample), truth[truth.index(function) :]

    def test_whole(self):
        bare = ("-fno-stack-protector", "-fno-stack-clash-protection")
        for compiler, flags, function, scene in [
            ("gcc", NO_FP, "middle", "plain"),
            ("gcc", NO_FP, "realigned", "aligned"),
            ("clang", NO_FP, "middle", "plain"),
            ("clang", NO_FP, "realigned", "aligned"),
            ("gcc", FP + NO_CFI, "middle", "plain"),
            ("gcc", FP + NO_CFI, "inner", "plain"),
            ("gcc", (*FP, *NO_CFI, "-O0", "-fcf-protection"), "middle", "plain"),
            ("clang", FP + NO_CFI, "middle", "plain"),
        ]:
            with self.subTest(compiler=compiler, flags=flags, function=function):
                callees = build("calls.c", "-c", *bare, *flags, compiler=compiler)
                program = build("chain.c", callees, "-no-pie", *FP)
                for instruction, stack, truth in self.walk(program, function, scene):
                    self.assertEqual(stack, truth, instruction)

    def test_never_wrong_without_cfi_or_frame_pointers(self):
        program = chain("-no-pie", *FP, calls=(*NO_FP, *NO_CFI, "-fno-stack-protector"))
        for function in ["outer", "middle", "inner"]:
            for instruction, stack, truth in self.walk(program, function):
                with self.subTest(function=function, instruction=instruction):
                    self.assert_whole_or_cut(stack, truth)

    def test_signal_trampoline(self):
        program = chain("-static", *NO_FP)
        code = list(instructions(program, "--disassemble=__restore_rt"))[:2]
        self.assertEqual(
            list(map(roles, samples_at(code, program, "signalled"))),
            [["libc", "send_signal", "signalled", *MAIN]] * 2,
        )

    def test_init_and_fini(self):
        program = build("init_section.c", "-no-pie", *NO_FP)
        stripped = build("init_section.c", "-no-pie", *NO_FP, "-s")
        callee = min(instructions(program, "--disassemble=from_section"))
        for command, section in itertools.product([program, stripped], [".init", ".fini"]):
            with self.subTest(command=command, section=section):
                code = instructions(program, "-j", section)
                callers = set()
                for sample in samples_at([*code, callee], command):
                    self.assertNotIn(CUT, names(sample))
                    stack = [int(frame["ip"], 16) for frame in sample["stack"]]
                    places = [(f["dso"], f["sym"]) for f in sample["stack"]]
                    for i, address in enumerate(stack):
                        if min(code) <= address <= max(code):
                            callers.add(tuple(places[i + 1 :]))
                self.assertEqual(len(callers), 1, callers)

    def test_plt_stubs(self):
        lazy, now = "-Wl,-z,lazy", "-Wl,-z,now"
        ibt = [(LINKERS[0], lazy, "-Wl,-z,ibtplt"), (LINKERS[1], lazy, "-Wl,-z,force-ibt")]
        for flags in [*itertools.product(LINKERS, [lazy, now]), *ibt]:
            with self.subTest(flags=flags):
                program = build("stubs.c", "-no-pie", "-fno-builtin", *NO_FP, *flags)
                code = instructions(program, "-j.plt", "-j.plt.sec", "-j.plt.got")
                found = samples_at(code, program)
                self.assertIn("strlen@plt", [names(sample)[0] for sample in found])
                self.assertGreaterEqual(len(found), 5 if lazy in flags else 2)
                for sample in found:
                    instruction = code[leaf_address(sample)]
                    self.assertEqual(roles(sample)[1:], ["caller", *MAIN], instruction)

    def test_plt_stubs_of_static_programs(self):
        for linker in LINKERS:
            with self.subTest(linker=linker):
                program = build("stubs.c", "-static", "-fno-builtin", *NO_FP, linker)
                code = "\n".join(instructions(program, "--disassemble=caller").values())
                stub = int(re.search(r"call +([0-9a-f]+)", code)[1], 16)
                last = samples_at([stub], program)[-1]  # the C library uses it too, as it starts
                self.assertEqual(roles(last)[1:], ["caller", *MAIN])
                self.assertRegex(names(last)[0], "strlen")

    def test_lazy_binding_in_the_loader(self):
        for linker in LINKERS:
            with self.subTest(linker=linker):
                program = build("stubs.c", "-no-pie", "-fno-builtin", *NO_FP, linker, "-Wl,-z,lazy")
                relocations = run(require("objdump"), "-R", program).stdout
                slot = re.search(r"(\w+) R_X86_64_JUMP_SLOT +strlen", relocations)[1]
                last = samples(
                    record("-e", f"mem:0x{slot}:w", "-c", "1", *LARGEST_COPY, program).path
                )[-1]
                self.assertEqual(roles(last), ["loader", "loader", "caller", *MAIN])


class Limits(StackCase):
    def test_recursion_keeps_every_frame(self):
        for levels in [1000, 3000]:
            with self.subTest(levels=levels):
                self.assertEqual(
                    stacks(chain(*NO_FP), "recursive", levels),
                    [["leaf", *["recurse"] * levels, "recursive", *MAIN]],
                )

    def test_stack_that_just_fits_is_whole(self):
        found = stacks(chain(*NO_FP), "large", 64000)
        self.assertEqual(found, [[*CALLS, "large", *MAIN]])

    def test_frame_beyond_the_copy(self):
        for size, copy in [(65536, 65528), (8192, 8192)]:
            with self.subTest(size=size):
                flags = ["--call-graph", f"dwarf,{copy}"]
                path = record_probe(chain(*NO_FP), "large", size, flags=flags)
                self.assertEqual(list(map(roles, samples(path))), [[*CALLS, "large", CUT]])
                self.assertEqual(report(path)["trust"]["cut_by_cause"], {"too_deep": 1})

    def test_recursion_beyond_the_copy(self):
        [stack] = stacks(chain(*NO_FP), "recursive", 10000)
        self.assertEqual(stack, ["leaf", *["recurse"] * (len(stack) - 2), CUT])
        self.assertGreater(len(stack), 64000 // 16)

    def test_handler_on_another_stack(self):
        path = record_probe(chain(*NO_FP), "other_stack")
        self.assertEqual(list(map(roles, samples(path))), [[*HANDLER, "send_signal", CUT]])
        self.assertEqual(report(path)["trust"]["cut_by_cause"], {"other_stack": 1})


class Modes(StackCase):
    def test_g_and_dwarf_are_the_default(self):
        for flags in [[], ["-g"], ["--call-graph", "dwarf"]]:
            with self.subTest(flags=flags):
                self.assertEqual(stacks(chain(*NO_FP), "plain", flags=flags), [PLAIN])

    def test_fp(self):
        [stack] = stacks(chain("-O0", *FP), "plain", flags=["--call-graph", "fp"])
        # The C library may have no frame pointers, and then the chain ends in main's caller.
        self.assertIn([name for name in stack if name != CUT], [PLAIN, PLAIN[:7]])

    def test_fp_is_cut_in_code_without_frame_pointers(self):
        [stack] = stacks(chain(*NO_FP), "plain", flags=["--call-graph", "fp"])
        self.assertEqual([stack[0], stack[-1]], ["leaf", CUT])

    def test_fp_beyond_the_kernels_limit(self):
        limit = int(Path("/proc/sys/kernel/perf_event_max_stack").read_text())
        found = stacks(chain("-O0", *FP), "recursive", limit, flags=["--call-graph", "fp"])
        self.assertEqual(found, [["leaf", *["recurse"] * (limit - 1), CUT]])

    def test_none(self):
        self.assertEqual(stacks(chain(*NO_FP), "plain", flags=["--call-graph", "none"]), [["leaf"]])

    def test_timer(self):
        found = samples(record("-F", "2000", build("split.c", *NO_FP)).path)
        spinning = [stack for stack in map(roles, found) if stack[:1] in (["heavy"], ["light"])]
        self.assertGreater(len(spinning), len(found) / 2)
        self.assertEqual({tuple(stack[1:]) for stack in spinning}, {tuple(MAIN)})


class Names(StackCase):
    def test_cpp(self):
        expected = [
            "shapes::Box<int>::operator()(int) const",
            "shapes::Shelf::Shelf(char const*)",
            "shapes::fill(long)",
            *MAIN,
        ]
        for compiler in ["g++", "clang++"]:
            with self.subTest(compiler=compiler):
                self.assertEqual(stacks(build("mangled.cc", "-O0", compiler=compiler)), [expected])

    def test_rust(self):
        expected = [
            "<mangled::shapes::Circle as mangled::shapes::Draw>::draw",
            "mangled::shapes::fill",
            "mangled::main",
        ]
        for flags in [(), ("-Csymbol-mangling-version=v0",)]:
            with self.subTest(flags=flags):
                [stack] = stacks(build("mangled.rs", "-Copt-level=0", *flags))
                self.assertEqual((stack[:3], stack[-4:]), (expected, MAIN))

    def test_stripped_program_has_whole_stacks_without_names(self):
        path = record_probe(chain("-s", *NO_FP), "plain")
        self.assertEqual(list(map(roles, samples(path))), [[None] * 6 + ["libc", "libc", None]])
        self.assertEqual(report(path)["trust"]["unnamed"], 1)
