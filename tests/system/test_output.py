"""What `report` and `script` print."""

import fcntl
import functools
import os
import pty
import re
import shutil
import signal
import struct
import termios
import unicodedata

from probe import chain, record_probe, run_perf
from support import TestCase, build, names, perfs, record, report, require, run, samples, sonde

RECORD_SAMPLE = 9
COMMANDS = [["report"], ["report", "--json"], ["script"], ["script", "--json"]]


@functools.cache
def split_recording():
    return record("-e", "cpu-clock", "-F", "2000", "--no-compress", build("split.c")).path


def printed_shares(path):
    """Maps each function in the report to its self and total share."""
    text = sonde("report", "-i", path).stdout
    rows = re.findall(r"^ *([\d.]+)% +([\d.]+)% +(\S+)", text, re.MULTILINE)
    return {name: (float(own), float(total)) for own, total, name in rows}


def with_periods(data, old, periods):
    """An uncompressed recording whose samples, all of period `old`, have these instead."""
    data, periods = bytearray(data), iter(periods)
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind == RECORD_SAMPLE:
            field = data.index(struct.pack("<Q", old), at, at + size)
            struct.pack_into("<Q", data, field, next(periods))
        at += size
    return data


def on_terminal(*args, rows, columns):
    """What sonde prints on a terminal of this size, if that is less than a pty can hold."""
    master, slave = pty.openpty()
    with open(master, "rb", buffering=0) as screen:
        with open(slave, "wb") as terminal:
            fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
            sonde(*args, stdout=terminal)
            terminal.write(b"\0")
            terminal.flush()
            text = b""
            while not text.endswith(b"\0"):
                text += screen.read(4096)
    return text[:-1].decode()


class Shares(TestCase):
    def test_known_split(self):
        shares = printed_shares(split_recording())
        self.assertAlmostEqual(shares["heavy"][0], 75, delta=10)
        self.assertAlmostEqual(shares["light"][0], 25, delta=10)
        self.assertEqual(list(shares)[:2], ["heavy", "light"])
        self.assertLess(shares["main"][0], 2)
        self.assertGreater(shares["main"][1], 90)

    def test_hottest_paths(self):
        [event] = report(split_recording())["events"]
        paths = [path["functions"] for path in event["paths"][:2]]
        self.assertEqual(
            [(path[0], *path[-2:]) for path in paths],
            [("_start", "main", "heavy"), ("_start", "main", "light")],
        )
        text = sonde("report", "-i", split_recording()).stdout
        self.assertRegex(text, r"% +_start > .*main > heavy\n.*% +_start > .*main > light\n")

    def test_periods_count_and_not_samples(self):
        found = samples(split_recording())
        leaves = [sample["stack"][0]["sym"] for sample in found]
        periods = [9000 if leaf == "light" else 1000 for leaf in leaves]
        path = self.scratch / "weighted.data"
        path.write_bytes(with_periods(split_recording().read_bytes(), found[0]["period"], periods))

        [event] = report(path)["events"]
        self.assertEqual((event["samples"], event["period"]), (len(found), sum(periods)))
        first, light = event["functions"][0], 9000 * leaves.count("light")
        self.assertEqual((first["name"], first["self"]), ("light", light))
        self.assertEqual(event["paths"][0]["functions"][-1], "light")
        share = 100 * light / sum(periods)
        self.assertAlmostEqual(printed_shares(path)["light"][0], share, delta=0.051)

    def test_recursion_counts_once_in_a_total(self):
        [event] = report(record_probe(chain(), "recursive", 50))["events"]
        costs = {cost["name"]: (cost["self"], cost["total"]) for cost in event["functions"]}
        self.assertEqual((costs["leaf"], costs["recurse"]), ((1, 1), (0, 1)))


class Screen(TestCase):
    def record_compiler(self, events):
        """Many functions, long names, and several trust lines."""
        compiler = [require("g++"), "-fsyntax-only", "-xc++", "-include", "regex", os.devnull]
        return record("-e", events, "-F", "2000", *compiler).path

    def assert_fits(self, text, rows, columns):
        lines = text.splitlines()
        self.assertLessEqual(max(map(len, lines)), columns, text)
        self.assertLess(len(lines), rows, text)  # the prompt needs one
        self.assertRegex(text, r"(?ms)Self +Total.*^samples .*^lost .*^cut .*^unnamed ")

    def test_report_fits(self):
        for name, path in [
            ("compiler", self.record_compiler("cpu-clock")),
            ("deep and cut", record_probe(chain(), "recursive", 10000)),
        ]:
            with self.subTest(name, screen="none"):
                self.assert_fits(sonde("report", "-i", path).stdout, 48, 120)
            with self.subTest(name, screen="80x24"):
                self.assert_fits(on_terminal("report", "-i", path, rows=24, columns=80), 24, 80)

    def test_two_events_share_the_screen(self):
        text = sonde("report", "-i", self.record_compiler("cpu-clock,page-faults")).stdout
        self.assert_fits(text, 48, 120)
        self.assertRegex(text, r"(?ms)^cpu-clock.*^page-faults")


class ScriptText(TestCase):
    maxDiff = None
    OPTIONS = [
        [],
        ["-G"],
        ["--ns"],
        ["--max-stack", "1"],
        ["--max-stack", "3"],
        ["-F", "comm,pid,tid,time,event"],
        ["-F", "pid,period,ip"],
        ["-F", "ip,sym"],
        ["-F", "tid,ip,sym,symoff,dso"],
        ["-F", "comm,ip,dso", "-G"],
        ["-F", "+pid"],
        ["-F", "-period,-dso"],
        ["-F", "+pid,-time"],
    ]

    def assert_equals_perfs(self, path, *options):
        if max(perfs()) < (7, 3):
            self.skipTest("needs perf 7.3 in SONDE_PEER_PERFS: older ones print other addresses")
        args = ["script", "--no-inline", "-i", path, *options]
        ours = sonde(*args).stdout
        self.assertGreaterEqual(ours.count("\n"), 3)
        self.assertEqual(ours, run_perf(perfs()[max(perfs())], *args).stdout)

    def test_equals_perfs(self):
        for flags, choices in [
            ([], self.OPTIONS),
            (["--call-graph", "none"], [[], ["-F", "+pid"]]),
            (["--sample-cpu"], [[], ["-F", "cpu,time"], ["-F", "-cpu"]]),
        ]:
            path = record_probe(chain(), "threads", flags=flags)
            for options in choices:
                with self.subTest(record=flags, script=options):
                    self.assert_equals_perfs(path, *options)

    def test_demangled_names_equal_perfs(self):
        for source, level in [("mangled.cc", "-O0"), ("mangled.rs", "-Copt-level=0")]:
            with self.subTest(source=source):
                self.assert_equals_perfs(record_probe(build(source, level)), "--max-stack", "3")

    def test_layout(self):
        path, module = record_probe(chain(), "plain"), re.escape(str(chain()))
        heading = r"chain +\d+ +\d+\.\d{6}: +1 mem:\w+:w\S*: "
        leaf, inner = (rf" *[0-9a-f]+ {name}\+0x\w+ \({module}\)\n" for name in ["leaf", "inner"])
        for options, pattern in [
            (["--max-stack", "2"], rf"{heading}\n\t{leaf}\t{inner}\n"),
            (["-G"], rf" +{heading}{leaf}"),
            (["-G", "-F", "comm"], r" +chain \n"),
        ]:
            with self.subTest(options=options):
                self.assertRegex(sonde("script", "-i", path, *options).stdout, rf"\A{pattern}\Z")


class HostileNames(TestCase):
    # Each is short enough for a comm. The second of a pair is how it must be shown.
    NAMES = [
        (b"a\x1b[2J\x07b", r"a\x1b[2J\x07b"),
        (b"a\nb\r\tc\x7f", r"a\x0ab\x0d\x09c\x7f"),
        (b"a\xff\xc0\x80b\xe2\x82", r"a\xff\xc0\x80b\xe2\x82"),
        (b"a\xc2\x9b2Jb\xed\xa0\x80", r"a\xc2\x9b2Jb\xed\xa0\x80"),
        (b'a"b\\c%s%n', 'a"b\\c%s%n'),
        ("größe関数".encode(), "größe関数"),
    ]

    def assert_is_text(self, output):
        controls = {c for c in output.decode() if unicodedata.category(c) == "Cc"}
        self.assertLessEqual(controls, {"\n", "\t"})

    def test_in_comm_symbol_and_path(self):
        for name, shown in self.NAMES:
            with self.subTest(shown):
                program = self.scratch / os.fsdecode(name)
                run(require("objcopy"), "--redefine-sym", b"leaf=" + name, chain(), program)
                path = record_probe(program, "plain")
                [sample] = samples(path)
                self.assertEqual((sample["comm"], names(sample)[0]), (shown, shown))
                self.assertEqual(sample["stack"][0]["dso"], f"{self.scratch}/{shown}")
                self.assertEqual(report(path)["events"][0]["functions"][0]["name"], shown)
                for command in ["report", "script"]:
                    output = sonde(command, "-i", path, text=False).stdout
                    self.assert_is_text(output)
                    self.assertIn(shown, output.decode())

    def test_in_the_trust_lines(self):
        name, shown = self.NAMES[0]
        program = shutil.copy(build("split.c", "-s"), self.scratch / os.fsdecode(name))
        result = record(program, text=False)
        for output in [result.stderr, sonde("report", "-i", result.path, text=False).stdout]:
            self.assert_is_text(output)
            self.assertIn(shown, output.decode().partition("\nunnamed ")[2])


class Errors(TestCase):
    def assert_refused(self, args, status, message):
        result = sonde(*args, status=status, cwd=self.scratch)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, rf"\Asonde: .*{message}.*\n\Z")

    def test_closed_pipe_ends_quietly(self):
        for command in COMMANDS:
            with self.subTest(command=command):
                reader, writer = os.pipe()
                os.close(reader)
                with open(writer, "wb") as pipe:
                    result = sonde(*command, "-i", split_recording(), stdout=pipe, status=None)
                self.assertEqual(result.stderr, "")
                self.assertIn(result.returncode, [0, -signal.SIGPIPE])

    def test_full_disk_is_an_error(self):
        for command in COMMANDS:
            with self.subTest(command=command), open("/dev/full", "wb") as full:
                result = sonde(*command, "-i", split_recording(), stdout=full, status=1)
                self.assertIn("No space left on device", result.stderr)

    def test_bad_input(self):
        (self.scratch / "empty").touch()
        (self.scratch / "text").write_text("This is no recording.\n" * 20)
        (self.scratch / "folder").mkdir()
        for command in ["report", "script"]:
            for args, message in [
                ([], "no perf.data here.*sonde record"),
                (["-i", "missing"], "missing: No such file"),
                (["-i", "empty"], "empty: it is empty"),
                (["-i", "text"], "text: it is not a perf.data"),
                (["-i", "folder"], "folder: it is a directory"),
            ]:
                with self.subTest(command=command, args=args):
                    self.assert_refused([command, *args], 1, message)

    def test_bad_options(self):
        for args, status, message in [
            (["report", "--nonsense"], 2, "--nonsense"),
            (["script", "--nonsense"], 2, "--nonsense"),
            (["script", "-Z"], 2, "-Z"),
            (["script", "stray"], 1, "stray: No such file"),
            (["script", "--max-stack"], 2, "--max-stack"),
            (["script", "--max-stack", "-1"], 2, "--max-stack.*'-1'"),
            (["script", "-F", "ip,nonsense"], 2, "'nonsense'.*comm, pid"),
            (["script", "-F", "+addr"], 1, "'addr'.*record with -d"),
        ]:
            with self.subTest(args=args):
                self.assert_refused([args[0], "-i", split_recording(), *args[1:]], status, message)

    def test_another_users_file_needs_force(self):
        if os.geteuid():
            self.skipTest("only root can give a file away")
        path = record_probe(chain(), "plain")
        os.chown(path, 65534, 65534)
        for command in ["report", "script"]:
            with self.subTest(command=command):
                self.assert_refused([command, "-i", path], 1, "-f")
                self.assertIn("leaf", sonde(command, "-f", "-i", path).stdout)
