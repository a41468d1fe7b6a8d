"""The Debian package, unpacked elsewhere: the command, its man pages and the shells' completion."""

import functools
import os
import re
import shlex
from pathlib import Path

import support
from support import SONDE, TESTS, new_folder, require, run
from terminal import Terminal, quoted

BUILD = Path(os.environ.get("SONDE_BUILD", SONDE.parent)).resolve()
COMPLETIONS = {
    "sonde buil": "sonde buildid-list",
    "sonde help anno": "sonde help annotate",
    "sonde mem rep": "sonde mem report",
    "sonde mem report --js": "sonde mem report --json",
    "sonde record --off": "sonde record --off-cpu",
    "sonde record -e cpu-clock,minor-f": "sonde record -e cpu-clock,minor-faults",
    "sonde record -F 99 -- sonde-unusu": "sonde record -F 99 -- sonde-unusual-program",
    "sonde stat -e cs sonde-unusu": "sonde stat -e cs sonde-unusual-program",
    "sonde report -i only": "sonde report -i only\\ one.data",
    "sonde report --input=only": "sonde report --input=only\\ one.data",
    "sonde view only": "sonde view only\\ one.data",
    "sonde view -F 99 -- sonde-unusu": "sonde view -F 99 -- sonde-unusual-program",
    "sonde record -- sonde-unusu": "sonde record -- sonde-unusual-program",
    "sonde diff only": "sonde diff only\\ one.data",
}


@functools.cache
def package():
    require("dpkg-shlibdeps")
    manifest = BUILD / "install_manifest.txt"
    before = manifest.exists() and manifest.read_text()
    run(TESTS.parent / "packaging/make-deb", BUILD)
    assert before == (manifest.exists() and manifest.read_text()), "the manifest has changed"
    return max(BUILD.glob("sonde_*.deb"), key=os.path.getmtime)


@functools.cache
def prefix():
    folder = new_folder()
    run("dpkg-deb", "--extract", package(), folder)
    return folder / "usr"


class Package(support.TestCase):
    def test_it_records_and_reports(self):
        sonde, program = prefix() / "bin/sonde", support.build("two_touchers.cc")
        run(sonde, "record", "-e", "page-faults:u", program, 3000, 3000, cwd=self.scratch)
        self.assertIn("first", run(sonde, "report", cwd=self.scratch).stdout)

    def test_it_depends_on_the_libraries(self):
        self.assertIn("libzstd1", run("dpkg-deb", "--field", package(), "Depends").stdout)
        self.assertIn("libopencsd", run("dpkg-deb", "--field", package(), "Recommends").stdout)

    def test_the_links_of_the_readme_lead_to_installed_files(self):
        folder = prefix() / "share/doc/sonde"
        targets = re.findall(r"\]\(([\w./-]+)[#)]", (folder / "README.md").read_text())
        self.assertIn("LICENSE", targets)
        self.assertEqual([name for name in targets if not (folder / name).exists()], [])

    def test_make_expands_a_tilde_in_the_prefix(self):
        environment = {**os.environ, "HOME": "/my home", "MAKEFLAGS": ""}
        plan = run("make", "-nC", TESTS.parent, "install", "PREFIX=~/a b", env=environment).stdout
        self.assertIn('--prefix "/my home/a b"', plan)

    def test_each_command_has_a_man_page_with_its_options(self):
        require("help2man")
        commands = re.findall(r"^  ([a-z-]+)  ", run(SONDE, "--help").stdout, re.MULTILINE)
        self.assertIn("buildid-list", commands)
        for words in [[name] for name in commands] + [["mem", "record"], ["mem", "report"]]:
            with self.subTest(words):
                path = prefix() / "share/man/man1" / "-".join(["sonde", *words])
                page = re.sub(r"\\f[BIR]|\\", "", run("zcat", f"{path}.1.gz").stdout)
                for option in re.findall(r"--[a-z-]+", run(SONDE, *words, "--help").stdout):
                    self.assertIn(option, page)

    def check_completion(self, shell, setup):
        (self.scratch / "only one.data").touch()
        (self.scratch / "sonde-unusual-program").touch(0o755)
        path = f"PATH={prefix()}/bin:{self.scratch}:/usr/bin:/bin"
        start = quoted("env", "-C", self.scratch, path, f"HOME={self.scratch}", *shell)
        terminal = Terminal(self, start)
        terminal.press(f"{setup}; echo $((6 * 7))", "Enter")
        terminal.wait("42\n")
        for typed, completed in COMPLETIONS.items():
            terminal.press("C-u", typed, "Tab")
            terminal.wait(completed)

    def test_bash_completes(self):
        helpers = Path("/usr/share/bash-completion/bash_completion")
        if not helpers.exists():
            self.skipTest("bash-completion is not installed")
        ours = prefix() / "share/bash-completion/completions/sonde"
        self.check_completion(["bash", "--norc"], f". {helpers}; . {ours}")

    def test_zsh_completes(self):
        ours = prefix() / "share/zsh/vendor-completions"
        setup = f"fpath+=({ours}); bindkey -e; autoload compinit; compinit -u -D"
        self.check_completion([require("zsh"), "-f"], setup)


class Help(support.TestCase):
    def test_a_mistyped_option_gets_a_suggestion(self):
        for words, message in [
            (["report", "--stdoi"], "did you mean --stdio?"),
            (["record", "--call_graph=fp", "true"], "did you mean --call-graph?"),
            (["script", "--hlep"], "did you mean --help?"),
            (["report", "--sym", "x"], "could be any of --symfs, --symbols"),
            (["report", "--quite-unlike-any"], "--help lists"),
        ]:
            self.assertIn(message, support.sonde(*words, status=2).stderr)

    def test_the_examples_are_understood(self):
        commands = re.findall(r"^  ([a-z-]+)  ", run(SONDE, "--help").stdout, re.MULTILINE)
        for command in {*commands, "mem record", "mem report"} - {"mem", "workload"}:
            text = run(SONDE, *command.split(), "--help").stdout
            examples = re.findall(r"^  sonde (.*?) +#", text, re.MULTILINE)
            self.assertTrue(examples, command)
            for words in map(shlex.split, examples):
                # --help ends the command once the options before it are read, so nothing runs.
                options = words[: words.index("--")] if "--" in words else words
                while options[-1:] and not any(word[0] == "-" for word in options[-2:]):
                    options = options[:-1]
                with self.subTest(words):
                    self.assertEqual(
                        support.sonde(*options or command.split(), "--help").stdout, text
                    )
