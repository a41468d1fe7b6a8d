"""`report --tui` and `top`, as a user sees them in tmux."""

import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import perfdata
import support
from support import SONDE, build, record, sonde
from terminal import Terminal, quoted

ROW = re.compile(r"^ +([\d.]+)% +([\d.]+)% ( *)[-+ ] (\S+)", re.M)
TEXT, IN_KERNEL, KERNEL_CONTEXT = 0xFFFFFFFF81000000, 1, 2**64 - 128


def rows(screen):
    """Each row's depth, function, self and total cost."""
    found = ROW.findall(screen)
    return [(len(gap) // 2, name, float(own), float(total)) for own, total, gap, name in found]


def function_names(screen):
    return [row[1] for row in rows(screen)]


def self_cost(screen, function):
    return sum(own for depth, name, own, _ in rows(screen) if (depth, name) == (0, function))


def made_up(*events):
    """Options that read a recording of these stacks of names, outermost first, for each event."""
    folder = support.new_folder()
    names = sorted({name for stacks in events for stack in stacks for name in stack})
    starts = {name: TEXT + 16 * i for i, name in enumerate(["_text", *names, "_etext"])}
    symbols = "".join(f"{start:x} T {name}\n" for name, start in starts.items())
    (folder / "kallsyms").write_bytes(os.fsencode(symbols))
    records = [perfdata.mmap("[kernel.kallsyms]_text", TEXT, 1 << 24, TEXT, IN_KERNEL)]
    for id, stacks in enumerate(events, 1):
        for stack in stacks:
            chain = [starts[name] + 8 for name in reversed(stack)]
            records.append(
                perfdata.sample(1, [KERNEL_CONTEXT, *chain], chain[0], id=id, misc=IN_KERNEL)
            )
    attrs = [perfdata.attr(config=config) for config in range(len(events))]
    (folder / "perf.data").write_bytes(perfdata.stream(records, attrs))
    return ["--kallsyms", folder / "kallsyms", "-i", folder / "perf.data"]


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


class Browser(support.TestCase):
    def browse(self, *options, **size):
        terminal = Terminal(self, quoted(SONDE, "report", "--tui", *options), **size)
        terminal.wait("Function")
        return terminal

    def test_known_split_with_callers_and_source(self):
        terminal = self.browse("-i", record("-e", "cpu-clock:u", build("split.c", "-g")).path)
        screen = terminal.wait("light")
        self.assertAlmostEqual(self_cost(screen, "heavy"), 75, delta=10)
        self.assertIn("spin (inlined)", screen)
        terminal.press("Enter")
        self.assertEqual(rows(terminal.wait("- heavy"))[1][:2], (1, "main"))
        terminal.press("a")
        terminal.wait(lambda screen: "Percent : heavy" in screen and "i < 200000" in screen)
        terminal.press("s")
        terminal.wait(lambda screen: "Percent : heavy" in screen and "200000;" not in screen)
        terminal.press("q", "i")
        terminal.wait("can be trusted")
        terminal.press("?")
        terminal.wait("this help")
        terminal.press("q", "q")
        terminal.wait_for_end(0)

    def test_trees_of_random_recursive_stacks_count_each_once(self):
        choose = random.Random(7)
        stacks = [choose.choices(["fa", "fb", "fc"], k=choose.randint(1, 6)) for _ in range(100)]
        terminal = self.browse(*made_up(stacks), "fa", rows=100)
        for keys, title, order in [("e", "callers", -1), ("v", "callees", 1)]:
            expected = {}
            for stack in [stack[::order] for stack in stacks if "fa" in stack]:
                path = ()
                for name in stack[stack.index("fa") :]:
                    if path[-1:] != (name,):
                        path += (name,)
                        expected[path] = expected.get(path, 0) + 1
            terminal.press(keys)
            screen = terminal.wait(lambda screen: title in screen and "- fa" in screen)
            shown, path = {}, ()
            for depth, name, _, total in rows(screen):
                path = (*path[:depth], name)
                shown[path] = total
            self.assertEqual(shown, expected)

    def test_order_search_and_events(self):
        terminal = self.browse(*made_up([["outer", "inner"], ["outer", "other"]], [["second"]]))
        self.assertEqual(function_names(terminal.wait("event 1 of 2"))[-1], "outer")
        terminal.press("o")
        self.assertEqual(function_names(terminal.wait("[Total]"))[0], "outer")
        terminal.press("/", "INNx", "BSpace", "Enter")
        self.assertEqual(function_names(terminal.wait("Esc shows all")), ["inner"])
        terminal.press("/", "Enter", "Tab")
        self.assertEqual(function_names(terminal.wait("event 2 of 2")), ["second"])

    def test_hostile_names_on_screens_of_any_size(self):
        names = ["a\x1b]2;owned\x07", "b\udcff\x9b2J", "漢字" * 90, "long" * 100 + "_end"]
        terminal = self.browse(*made_up([[name] for name in names]))
        screen = terminal.wait("_end")
        for text in [r"a\x1b]2;owned\x07", r"b\xff\xc2\x9b2J", "漢字漢字"]:
            self.assertIn(text, screen)
        self.assertEqual(screen.count("[kernel.kallsyms]"), len(names))
        self.assertNotEqual(terminal.property("pane_title"), "owned")
        for size in [(2, 2), (20, 4), (500, 200)]:
            terminal.resize(*size)
            terminal.press("a", "q", "E", "End", "NPage")
        terminal.wait("long" * 30 + "_end")

    def test_recording_on_standard_input_without_colours(self):
        *options, _, path = made_up([["first"], ["second"]])
        command = quoted(SONDE, "report", "--tui", *options, "-i", "-")
        terminal = Terminal(self, f"cat {quoted(path)} | TERM=vt100 {command}")
        self.assertNotIn("\x1b[31m", terminal.wait("second", "-e"))
        terminal.press("q")
        terminal.wait("ended with 0, modes kept")

    def test_signals_give_the_terminal_back(self):
        command = quoted(SONDE, "report", "--tui", *made_up([["only"]]))
        for number in [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]:
            script = f"echo $$ > {self.scratch}/pid; exec {command}"
            terminal = Terminal(self, quoted("sh", "-c", script))
            terminal.wait("q quit")
            os.kill(int((self.scratch / "pid").read_text()), number)
            terminal.wait_for_end(128 + number)

    def test_suspend_and_resume(self):
        command = quoted(SONDE, "report", "--tui", *made_up([["only"]]))
        terminal = Terminal(self, quoted("sh", "-mc", f"{command}; echo paused; read _; fg"))
        terminal.wait("q quit")
        terminal.press("C-z")
        terminal.wait("paused")
        terminal.press("Enter")
        terminal.wait("q quit")
        terminal.press("q")
        terminal.wait_for_end(0)

    def test_refusals_name_their_cause(self):
        options = ["report", "--tui", *made_up([["only"]])]
        self.assertIn("needs a terminal", sonde(*options, status=1).stderr)
        self.assertIn("needs a terminal", sonde("top", "true", status=1).stderr)
        self.assertIn("--sort", sonde(*options, "-s", "dso", status=2).stderr)
        for name, cause in [("nonesuch", "'nonesuch' is unknown"), ("dumb", "cannot move")]:
            terminal = Terminal(self, f"TERM={name} {quoted(SONDE, *options)}")
            terminal.wait(cause)
            terminal.wait_for_end(1)


class Top(support.TestCase):
    def assert_ends(self, pid):
        deadline = time.monotonic() + support.TIMEOUT / 3
        while is_running(pid):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def test_tables_end_with_the_command(self):
        result = sonde("top", "--stdio", "-e", "cpu-clock:u", build("split.c"), cwd=self.scratch)
        last = result.stdout.split("cpu-clock")[-1]
        self.assertAlmostEqual(self_cost(last, "heavy"), 75, delta=10)
        self.assertEqual(os.listdir(self.scratch), [])

    def test_jit_code_is_named_while_it_runs(self):
        script = f"exec {build('jit.c')} map run 0 first run 1 second nap >log"
        options = "--stdio", "-e", "page-faults:u", "-c", 1, "-E", 500
        result = sonde("top", *options, "sh", "-c", script, cwd=self.scratch)
        pid = (self.scratch / "log").read_text().split()[1]
        Path(f"/tmp/perf-{pid}.map").unlink()
        names = function_names(result.stdout.split("page-faults")[-1])
        self.assertLessEqual({"first", "second"}, set(names))

    def test_zero_forgets_what_fading_keeps(self):
        script = f"timeout 0.3 {build('turns.c')} >/dev/null; sleep 1"
        options = ["--stdio", "-e", "cpu-clock:u", "-d", "0.1", "sh", "-c", script]
        tops = [
            subprocess.Popen([SONDE, "top", *zero, *options], stdout=subprocess.PIPE, text=True)
            for zero in ([], ["-z"])
        ]
        faded, zeroed = [top.communicate(timeout=support.TIMEOUT)[0] for top in tops]
        self.assertIn("early", faded.split("cpu-clock")[-1])
        self.assertIn("early", zeroed)
        self.assertLess(zeroed.count("early"), faded.count("early"))

    def test_iterations_end_the_command_and_its_children(self):
        script = "sleep 60 & echo $! >&2; wait"
        result = sonde("top", "--stdio", "-d", "0.1", "--iterations", 2, "sh", "-c", script)
        self.assertEqual(result.stdout.count("Function"), 2)
        self.assert_ends(int(result.stderr.split()[-1]))

    def test_recorder_says_why_it_cannot_start(self):
        terminal = Terminal(self, quoted(SONDE, "top", "no-such-program"))
        terminal.wait("command not found")
        terminal.wait_for_end(127)

    def test_old_samples_fade_and_the_selection_stays(self):
        with subprocess.Popen([build("turns.c")], stdout=subprocess.PIPE) as program:
            try:
                pid = int(program.stdout.readline())
                options = ["-e", "cpu-clock:u", "-d", "0.2", "-p", pid]
                terminal = Terminal(self, quoted(SONDE, "top", *options))
                terminal.wait("+ early")
                terminal.press("Enter")
                terminal.wait("- early")
                program.send_signal(signal.SIGUSR1)
                screen = terminal.wait(lambda screen: self_cost(screen, "late") > 60)
                self.assertIn("- early", screen)
                terminal.press("a")
                terminal.wait("Percent : early")
            finally:
                program.kill()
        terminal.wait_for_end(0)

    def test_quitting_ends_the_command(self):
        for key, status in [("q", 0), ("C-c", 130)]:
            script = f"echo noise; sleep 60 & echo $! > {self.scratch}/{key}; wait"
            terminal = Terminal(self, quoted(SONDE, "top", "sh", "-c", script))
            pid = self.scratch / key
            terminal.wait(lambda screen: "q quit" in screen and pid.exists() and pid.read_text())
            terminal.press(key)
            terminal.wait_for_end(status)
            self.assertNotIn("noise", terminal.wait("before"))
            self.assert_ends(int(pid.read_text()))
