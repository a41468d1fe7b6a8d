"""What all commands share: exit statuses, help, hints, and the order of options and operands."""

import os
import re
import shlex
import signal

import perfdata
import support

READERS = ["report", "script", "annotate", "view --no-open", "export -o out.folded", "evlist"]
READERS += ["buildid-list", "mem report", "exceptions"]
RUNNERS = ["record", "stat", "view --no-open", "top --stdio", "mem record"]

# A command line, its exit status, and some of what it says.
ENDINGS = [
    ("", 2, "Usage"),
    ("reprot", 2, "did you mean 'report'"),
    ("rec", 2, "did you mean 'record'"),
    ("kvm", 2, "--help lists"),
    ("flamegraph", 2, "sonde view"),
    ("script report flamegraph", 2, "sonde view"),
    ("/bin/sh", 2, "sonde record -- /bin/sh"),
    ("help help", 0, ""),
    ("--no-pager --buildid-dir . evlist good.data", 0, ""),
    ("c2c", 2, "sonde mem report"),
    ("-i good.data report", 2, "a command must come before -i"),
    ("--buildid-dir", 2, "needs a value"),
    ("mem reprot", 2, "'record' or 'report'"),
    ("report --stdoi", 2, "did you mean --stdio"),
    ("report -stdio", 2, "two dashes: --stdio"),
    ("report \N{EN DASH}stdio", 2, "typographic dash"),
    ("record -output out true", 2, "two dashes: --output"),
    ("record \N{EN DASH}g true", 2, "typographic dash"),
    ("report good.data -ns dso", 0, ""),
    ("report -i good.data befor", 0, "'befor' names no recording"),
    ("record -N -T true", 0, ""),
    ("stat 'true | true'", 127, "sh -c"),
    ("stat A=1 true", 127, "sh -c"),
    ("view --recording - -- true", 2, "each need a file"),
    ("view --switch-output -- true", 2, "many files"),
    ("export --format svg", 2, "these are: perf, folded"),
    ("export -o flame.svg", 2, "sonde view"),
    ("report -s symbl", 2, "did you mean 'symbol'"),
    ("report -i", 2, "needs a value"),
    ("report --tui --json", 2, "does not take"),
    ("script -F comn", 2, "did you mean 'comm'"),
    ("export good.data", 2, "needs -o"),
    ("export --format prof -o out", 2, "did you mean 'pprof'"),
    ("export good.data -o none/out.folded", 1, "none/out.folded"),
    ("view make", 2, "sonde view -- make"),
    ("record -e cpu-clok true", 2, "did you mean 'cpu-clock'"),
    ("record -o none/out.data true", 1, "none/out.data"),
    ("doctor perf_evnt", 2, "did you mean 'perf_event'"),
    ("workload one two", 2, "too many"),
    ("diff good.data good.data", 0, ""),
    ("diff good.data none.data", 2, "cannot read none.data"),
    ("diff good.data text.data", 2, "text.data"),
    ("script -- --none.data", 1, "cannot read --none.data"),
    *((f"{reader} -i none", 1, "cannot read none") for reader in READERS),
    *((f"{reader} none.data", 1, "cannot read none.data") for reader in READERS),
    *((f"{reader} text.data", 1, "text.data") for reader in READERS),
    *((f"{runner} -- sh -c 'exit 7'", 7, "") for runner in RUNNERS),
    *((f"{runner} -- ./none", 127, "cannot run ./none") for runner in RUNNERS),
    *((f"{runner} -- ./text.data", 126, "cannot run ./text.data") for runner in RUNNERS),
]


class CommandLine(support.TestCase):
    def setUp(self):
        super().setUp()
        recording = perfdata.file([perfdata.sample(1, [0x1000], 0x1000)], [perfdata.attr()])
        (self.scratch / "good.data").write_bytes(recording)
        (self.scratch / "text.data").write_text("This is no recording.\n" * 20)

    def sonde(self, line, status=0):
        return support.sonde(*shlex.split(line), status=status, cwd=self.scratch)

    def test_exit_statuses_and_hints(self):
        for line, status, words in ENDINGS:
            with self.subTest(line):
                self.assertIn(words, self.sonde(line, status).stderr)

    def test_each_command_has_examples_and_refuses_an_unknown_option(self):
        commands = re.findall(r"^  (?!sonde)([a-z-]+)  ", self.sonde("--help").stdout, re.MULTILINE)
        commands.remove("mem")
        for command in [*commands, "mem record", "mem report"]:
            with self.subTest(command):
                text = self.sonde(f"help {command}").stdout
                self.assertRegex(text, f"(?s)^Usage: sonde {command} .*\nExamples:\n")
                self.assertIn("--bogus", self.sonde(f"{command} --bogus", 2).stderr)

    def test_options_may_follow_operands(self):
        for command, options, operand in [
            ("report", "--stdio -g none", "good.data"),
            ("script", "-F ip", "good.data"),
            ("export", "--format folded -o -", "good.data"),
            ("evlist", "-v", "good.data"),
            ("diff", "--json", "good.data good.data"),
            ("list", "--raw-dump", "sw"),
            ("doctor", "--json", "perf_event"),
        ]:
            with self.subTest(command):
                text = self.sonde(f"{command} {operand} {options}").stdout
                self.assertEqual(text, self.sonde(f"{command} {options} {operand}").stdout)
                self.assertTrue(text)

    def test_a_program_in_this_folder_gets_a_hint(self):
        (self.scratch / "mine").touch(0o755)
        self.assertIn("did you mean ./mine?", self.sonde("stat mine", 127).stderr)

    def test_a_tilde_that_the_shell_has_left_means_home(self):
        environment = {**os.environ, "HOME": str(self.scratch)}
        support.sonde("export", "--input=~/good.data", "-o~/out.folded", env=environment)
        self.assertTrue((self.scratch / "out.folded").read_text())

    def test_the_status_survives_an_ignored_sigchld(self):
        def ignore():
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)

        for runner in RUNNERS:
            with self.subTest(runner):
                words = [*runner.split(), "--", "sh", "-c", "exit 7"]
                support.sonde(*words, status=7, cwd=self.scratch, preexec_fn=ignore)

    def test_options_after_a_program_are_its_own(self):
        self.assertEqual(self.sonde("stat echo x --help").stdout, "x --help\n")
