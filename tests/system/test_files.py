"""Many recordings as one profile. The truth is the sum of what each gives alone."""

import collections
import json
import random
import re
import resource
import shutil
import struct
import subprocess
from subprocess import PIPE

import perfdata
import support
from perfdata import CONTEXT_KERNEL, IN_KERNEL
from recording import EACH_FAULT, limit

TRACING_DATA, HOSTNAME, OSRELEASE, CLOCK_DATA = 1, 3, 4, 29
SECOND = 10**9
CLOCK, FAULTS = perfdata.attr(), perfdata.attr(config=2)
KERNEL_START = 0xFFFFFFFF81000000

PROGRAM = """
#include <sys/mman.h>
#define TOUCHER(name, pages) __attribute__((noipa)) void name(void) { \\
    volatile char *start = mmap(0, pages << 16, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); \\
    madvise((void *)start, pages << 16, MADV_NOHUGEPAGE); \\
    for (int i = 0; i < pages; i++) start[i << 16] = 1; }
TOUCHER(OWN, PAGES)
TOUCHER(shared, 30)
int main(void) { OWN(); shared(); return 0; }
"""


def folded(*args, **options):
    """The samples of each stack."""
    command = ["export", "--format", "folded", "--weight", "samples", "-o", "-", *args]
    stacks = collections.Counter()
    for line in support.sonde(*command, **options).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[stack] += int(count)
    return stacks


def sum_of_each(paths, *args):
    return sum((folded(path, *args) for path in paths), collections.Counter())


def summary(*args, **options):
    return json.loads(support.sonde("report", "--json", *args, **options).stdout)


def rows_of(function, paths):
    """The own cost of each row that has this name."""
    rows = summary(*paths)["events"][0]["functions"]
    return [row["self"] for row in rows if row["name"] == function]


def times(*args):
    lines = support.sonde("script", "-F", "time", "-G", *args).stdout.split()
    return [round(float(line.rstrip(":"))) for line in lines]


def comm(name):
    return perfdata.with_trailer(perfdata.COMM, struct.pack("<2I", 7, 7) + name.encode() + b"\0")


def host(name):
    return {HOSTNAME: struct.pack("<I", 64) + name.encode().ljust(64, b"\0")}


def booted_at(second):
    return {CLOCK_DATA: struct.pack("<2I2Q", 1, 1, second * SECOND, 0)}


def at_seconds(*seconds):
    return [perfdata.sample(second * SECOND) for second in seconds]


def named(*events):
    """EVENT_DESC, for pairs of an attr and a name."""
    body = struct.pack("<2I", len(events), len(CLOCK))
    for id, (attr, name) in enumerate(events, 1):
        body += attr + struct.pack("<2I64sQ", 1, 64, name.encode(), id)
    return {12: body}


def tracepoint(id, print_format):
    """TRACING_DATA, for one whose only field is n."""
    text = f"name: t\nID: {id}\nformat:\n"
    text += "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
    text += f"\tfield:long n;\toffset:4;\tsize:8;\tsigned:1;\n\nprint fmt: {print_format}, REC->n\n"
    head = b"\x17\x08\x44tracing0.6\0\0\x08" + struct.pack("<I", 4096)
    head += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8) + struct.pack("<2I", 0, 1)
    return {
        TRACING_DATA: head + b"s\0" + struct.pack("<IQ", 1, len(text)) + text.encode() + bytes(8)
    }


class Files(support.TestCase):
    def write(self, name, records, *args, **options):
        path = self.scratch / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(perfdata.file(records, *args, **options))
        return path

    def series(self, folder, count):
        """The nth has n samples of a thread of its own name."""
        return [
            self.write(f"{folder}/perf.data.{n}", [comm(f"run{n}"), *at_seconds(*[n] * n)])
            for n in range(1, count + 1)
        ]


class Naming(Files):
    def test_each_way_to_name_them(self):
        a, b, c = self.series("day", 3)
        (a.parent / "notes.txt").write_text("no recording")
        for args in (
            [a, b, c],
            ["-i", c, a, b],
            ["-i", b, "-i", c, "--input", a],
            [a, "-f", b, c, "-f"],
            [a.parent / "perf.data.*"],
            ["-i", a.parent],
            [a.parent, b, a.parent / "../day" / c.name],
        ):
            with self.subTest(args):
                self.assertEqual(summary(*args)["trust"]["samples"], 6)
                self.assertEqual(times(*args), [1, 2, 2, 3, 3, 3])

    def test_an_operand_may_still_be_a_symbol(self):
        (path,) = self.series(".", 1)
        shutil.copy("/bin/true", self.scratch / "main")
        support.sonde("report", "--stdio", "-i", path, "main", cwd=self.scratch)

    def test_errors_name_the_file(self):
        (good,) = self.series(".", 1)
        (self.scratch / "notes.txt").write_text("no recording")
        for args, message in (
            (["report", good, "gone.data"], "gone.data: No such file"),
            (["report", good, "perf.data.2*"], "no file matches 'perf.data.2*'"),
            (["report", good, "notes.txt"], "notes.txt: it is no recording"),
            (["script", good, "-"], "a pipe can only be read alone"),
            (["report", "-D", *self.series("day", 2)], "one recording at a time"),
            (["report", "--cpu", "0", "day"], "day/perf.data.1: --cpu needs"),
        ):
            with self.subTest(args):
                self.assertIn(message, support.sonde(*args, status=1, cwd=self.scratch).stderr)

    def test_no_output_replaces_an_input(self):
        paths = self.series("day", 3)
        before = [path.read_bytes() for path in paths]
        for command in (["export", "--format", "perf"], ["view"]):
            result = support.sonde(*command, "-o", paths[2], paths[0].parent, status=1)
            self.assertIn("overwrite its input", result.stderr)
        self.assertEqual([path.read_bytes() for path in paths], before)

    def test_empty_and_damaged_pieces_are_told_of(self):
        whole, cut, headless, empty = self.series("day", 4)
        cut.write_bytes(cut.read_bytes()[:-8])
        headless.write_bytes(headless.read_bytes()[:40])
        empty.write_bytes(b"")
        idle = self.write("idle.data", [comm("idle")])
        trust = summary(empty, idle, headless, cut, whole)["trust"]
        self.assertEqual(trust["samples"], 2)
        self.assertRegex(trust["partial"], r"perf\.data\.[34]: .*3 files are not whole")

    def test_a_damaged_piece_s_name_stays_text(self):
        whole, cut = self.series("day", 2)
        cut = cut.rename(cut.with_name("a\x1b[2J\n.data"))
        cut.write_bytes(cut.read_bytes()[:-8])
        self.assertIn(r"a\x1b[2J\x0a.data", summary(whole, cut)["trust"]["partial"])
        self.assertNotIn("\x1b", support.sonde("report", "-i", whole, "-i", cut).stdout)

    def test_a_file_that_goes_meanwhile(self):
        """The text of the first is more than a pipe holds, so sonde waits there."""
        first = self.write("first", at_seconds(1) * 100_000)
        gone, last = self.write("gone", at_seconds(2)), self.write("last", at_seconds(3))
        command = [support.SONDE, "script", first, gone, last]
        with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as script:
            script.stdout.readline()
            gone.unlink()
            self.assertIn(" 3.000000:", script.stdout.read()[-200:])
            self.assertIn(f"{gone}: No such file", script.stderr.read())
        self.assertEqual(script.returncode, 0)

    def test_descriptors_do_not_grow_with_the_files(self):
        paths = [self.write(f"day/{n}", at_seconds(n)) for n in range(1, 200)]
        found = summary(paths[0].parent, **limit(resource.RLIMIT_NOFILE, 64, 64))
        self.assertEqual(found["trust"]["samples"], len(paths))


class Merging(Files):
    def test_random_recordings_add_up(self):
        """They have the same pid and addresses, and their events in any order."""
        chance = random.Random(8)
        paths, lost = [], 0
        for n in range(12):
            attrs = chance.sample([CLOCK, FAULTS], chance.randint(1, 2))
            records = [comm(f"run{n}")] * chance.randint(0, 1)
            records += [perfdata.mmap(f"/gone/lib{n % 3}.so", 0x1000, 0x1000)] * (n % 4 > 0)
            for _ in range(30):
                time, id = chance.randint(1, 99) * SECOND, chance.randint(1, len(attrs))
                records.append(perfdata.sample(time, [0x1000 + chance.randrange(0x2000)], id=id))
            records.append(perfdata.lost(n))
            lost += n
            paths.append(self.write(f"{n}.data", records, attrs, host(f"host{n % 2}")))
        for event in ("cpu-clock", "page-faults"):
            own = [path for path in paths if event in support.sonde("evlist", "-i", path).stdout]
            self.assertEqual(folded(*paths, "-e", event), sum_of_each(own, "-e", event))
        found = summary(*paths)
        self.assertEqual(len(found["events"]), 2)
        self.assertEqual((found["trust"]["samples"], found["trust"]["lost"]), (360, lost))

    def test_an_event_of_the_same_name_is_matched_before_a_like_one(self):
        plain, precise = (CLOCK, "cpu-clock"), (CLOCK, "cpu-clock:ppp")
        hits = [perfdata.sample(2 * SECOND, id=id) for id in (1, 2, 2)]
        first = self.write("first", at_seconds(1), features=named(plain))
        second = self.write("second", hits, [CLOCK, CLOCK], named(precise, plain))
        names = support.sonde("script", "-F", "event", first, second).stdout.split()
        self.assertEqual(names, ["cpu-clock:", "cpu-clock:ppp:", "cpu-clock:", "cpu-clock:"])

    def traced(self, second, name, print_format, value, features={}):
        attr = perfdata.attr(kind=2, config=7, sample_type=perfdata.SAMPLE_TYPE | 1 << 10)
        body = perfdata.sample(second * SECOND)[8:] + struct.pack("<2IQ", 12, 7, value)
        hit = perfdata.record(perfdata.SAMPLE, body, perfdata.IN_USER)
        features = {**tracepoint(7, print_format), **named((attr, name)), **features}
        return self.write(f"{second}.data", [hit], [attr], features)

    def test_each_file_has_its_own_tracepoints(self):
        release = {OSRELEASE: host("6.1")[HOSTNAME]}
        paths = [
            self.traced(1, "s:a", '"a=%ld"', 5),
            self.traced(2, "s:b", '"b=%ld"', 6),
            self.traced(3, "s:a", '"newer=%ld"', 7, release),
        ]
        text = support.sonde("script", "-F", "trace:trace", *paths).stdout
        self.assertEqual(text.split(), ["a=5", "b=6", "newer=7"])
        rows = support.sonde("report", "--stdio", "--sort", "trace", *paths).stdout
        self.assertEqual(re.findall(r"\w+=\d", rows), ["a=5"])

    def test_script_forgets_threads_between_files(self):
        leaving = perfdata.with_trailer(
            perfdata.EXIT, struct.pack("<4IQ", 7, 1, 7, 1, 0), 3 * SECOND
        )
        first = self.write("first", [comm("earlier"), *at_seconds(1)])
        second = self.write("second", [*at_seconds(2), leaving])
        text = support.sonde("script", "--show-task-events", first, second).stdout
        self.assertEqual(text.splitlines()[-1].split()[0], ":7")

    def test_script_ends_rounds_where_each_file_does(self):
        end = perfdata.record(perfdata.FINISHED_ROUND)
        records = [*at_seconds(1), end, *at_seconds(2), end]
        paths = [self.write(f"{n}", records, features=booted_at(100 * n)) for n in (1, 2)]
        lines = support.sonde("script", "--show-round-events", "-F", "tid", *paths).stdout.split()
        self.assertEqual(lines, ["7", "PERF_RECORD_FINISHED_ROUND"] * 4)

    def test_script_leaves_out_a_field_that_one_file_lacks(self):
        first = self.write("first", at_seconds(1))
        hit = perfdata.record(perfdata.SAMPLE, struct.pack("<2Q2IQ", 1, 0x1000, 7, 7, 0))
        second = self.write("second", [hit], [perfdata.attr(sample_type=perfdata.SAMPLE_TYPE - 4)])
        text = support.sonde("script", "-F", "tid,time", first, second).stdout
        self.assertEqual(text.split(), ["7", "1.000000:", "7"])

    def test_a_kernel_that_has_moved(self):
        symbols = self.scratch / "kallsyms"
        names = {0: "_text", 0x1000: "first", 0x2000: "second", 0x3000: "_etext"}
        symbols.write_text("".join(f"{KERNEL_START + at:x} T {names[at]}\n" for at in names))
        paths = []
        for boot, slide in enumerate((0, 0x1000, 0)):
            start = KERNEL_START + slide
            mapping = perfdata.mmap("[kernel.kallsyms]_text", start, 0x3000, start, IN_KERNEL)
            hits = [
                perfdata.sample(SECOND, [CONTEXT_KERNEL, ip], ip, misc=IN_KERNEL)
                for ip in (KERNEL_START + 0x2010, start + 0x1010)
            ]
            features = booted_at(1000 * (boot + 1))
            paths.append(self.write(f"{boot}.data", [mapping, *hits], features=features))
        args = [*paths, "--kallsyms", symbols]
        self.assertEqual((rows_of("first", args), rows_of("second", args)), ([4], [2]))

    def test_times_of_one_boot_stay_and_others_go_by_the_wall_clock(self):
        paths = [
            self.write("rebooted", at_seconds(5, 6), features=booted_at(1095)),
            self.write("later", at_seconds(30, 40), features=booted_at(1000)),
            self.write("first", at_seconds(10, 20), features=booted_at(1000)),
        ]
        self.assertEqual(times(*paths), [10, 20, 30, 40, 100, 101])
        self.assertEqual(times(*paths, "--time", "25,100.5"), [30, 40, 100])
        self.assertEqual(times(*paths, "--time", "50%/1"), [10, 20, 30, 40])
        self.assertEqual(times(*paths, "--time", "50%/2"), [100, 101])

    def test_one_file_is_refused_where_it_would_mislead(self):
        first = self.write("first", at_seconds(1, 5), features=host("a"))
        output = self.scratch / "all.data"
        for other, why in (
            (self.write("b", at_seconds(9), features=host("b")), "another machine"),
            (self.write("c", at_seconds(9), [FAULTS], host("a")), "other events"),
            (self.write("d", at_seconds(2), features=host("a")), "the same time"),
        ):
            self.assertIn(
                why,
                support.sonde("export", "-o", output, first, other, status=1).stderr,
            )
            self.assertFalse(output.exists())


class Filtering(Files):
    def test_an_address_among_the_symbols(self):
        paths = [self.write(f"{n}", [perfdata.sample(n * SECOND, ip=n << 12)]) for n in (1, 2, 3)]
        self.assertEqual(times(*paths, "-S", "0x1000,main,3000"), [1, 3])


class Comparing(Files):
    def test_sides_are_summed(self):
        a, b, c = self.series("day", 3)
        for args in ([a, b, "--vs", b, c], [a.parent / "*[12]", a.parent / "*[23]"]):
            found = json.loads(support.sonde("diff", "--json", *args).stdout)
            self.assertEqual(
                [found[side]["trust"]["samples"] for side in ("before", "after")], [3, 5]
            )
        self.assertIn("--vs", support.sonde("diff", a, b, c, status=2).stderr)

    def test_more_files_are_no_regression(self):
        paths = [self.write(f"{n}.data", at_seconds(*[n] * 3000)) for n in (1, 2, 3)]
        result = support.sonde("diff", "--fail-above", 5, paths[0], "--vs", *paths[1:])
        self.assertIn("1 and 2 recordings, so only shares", result.stderr)


class RealRecordings(support.TestCase):
    def record_builds(self, record, *flags):
        """Two runs each of two builds under one path, where each has a function of its own."""
        source, program = self.scratch / "work.c", self.scratch / "work"
        source.write_text(PROGRAM)
        paths = []
        for own in (["-DOWN=older", "-DPAGES=10"], ["-DOWN=newer", "-DPAGES=20"]):
            support.run(
                support.require("gcc"),
                "-O1",
                *own,
                *flags,
                source,
                "-o",
                program,
            )
            for _ in range(2):
                paths.append(self.scratch / f"perf.data.{len(paths)}")
                record(*EACH_FAULT, "-o", paths[-1], "--", program)
        return paths

    def test_builds_under_one_path(self):
        for flags in ([], ["-Wl,--build-id=none"]):
            with self.subTest(flags):
                paths = self.record_builds(lambda *args: support.sonde("record", *args), *flags)
                self.assertEqual(folded(*reversed(paths)), sum_of_each(paths))
                rows = [rows_of(name, paths) for name in ("older", "newer", "shared")]
                self.assertEqual(rows, [[20], [40], [120]])

    def test_a_newer_build_lends_no_names_to_perfs_recordings(self):
        perf, home = max(support.perfs().items())[1], perfdata.own_home()

        def record(*args):
            support.run(perf, "record", "-N", "-g", *args, **home)

        for flags in ([], ["-Wl,--build-id=none"]):
            with self.subTest(flags):
                paths = self.record_builds(record, *flags)
                self.assertEqual(folded(*paths), sum_of_each(paths))
                self.assertEqual((rows_of("older", paths), rows_of("newer", paths)), ([], [40]))

    def test_one_file_that_perf_reads(self):
        paths = self.record_builds(lambda *args: support.sonde("record", *args))
        joined = self.scratch / "joined.data"
        support.sonde("export", "-o", joined, *paths)
        self.assertEqual(folded(joined), sum_of_each(paths))
        self.assertEqual(summary(joined)["trust"], summary(*paths)["trust"])
        expected = [line for path in paths for line in perfdata.sample_lines(support.SONDE, path)]
        for perf in support.perfs().values():
            perfdata.assert_same(perfdata.sample_lines(perf, joined), expected)
