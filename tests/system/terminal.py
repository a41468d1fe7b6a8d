"""A terminal to type into and to read from: tmux, with a server and a socket of its own."""

import shlex
import time

from support import TIMEOUT, new_folder, require, run

# The shell outlives the command, to tell how that ended and whether it left the modes as they were.
SCRIPT = """trap : INT; modes=$(stty -g); echo before; {}; status=$?
[ "$(stty -g)" = "$modes" ] && echo "ended with $status, modes kept"; exec sleep {}"""


def quoted(*words):
    return shlex.join(map(str, words))


class Terminal:
    def __init__(self, test, line, columns=100, rows=30):
        """Runs a line of shell until the test ends."""
        self.tmux = [require("tmux"), "-u", "-f", "/dev/null", "-S", new_folder() / "socket"]
        script = SCRIPT.format(line, TIMEOUT)
        self.ask("new-session", "-d", "-x", columns, "-y", rows, "sh", "-c", script)
        test.addCleanup(run, *self.tmux, "kill-server", status=None)

    def ask(self, *words):
        return run(*self.tmux, *words).stdout

    def property(self, name):
        return self.ask("display-message", "-p", "#{" + name + "}").strip()

    def press(self, *keys):
        self.ask("send-keys", *keys)

    def resize(self, columns, rows):
        self.ask("resize-window", "-x", columns, "-y", rows)

    def wait(self, wanted, *capture_options):
        """The screen, once it has a text in it or satisfies a function."""
        deadline = time.monotonic() + TIMEOUT / 3
        screen = None
        while True:
            last, screen = screen, self.ask("capture-pane", "-p", *capture_options)
            is_drawn = screen == last  # and not caught halfway
            if is_drawn and (wanted(screen) if callable(wanted) else wanted in screen):
                return screen
            if time.monotonic() > deadline:
                raise AssertionError(f"the screen never had {wanted!r}:\n{screen}")
            time.sleep(0.005)

    def wait_for_end(self, status):
        """Also checks that the screen, the cursor and the modes are back."""
        self.wait(lambda screen: f"with {status}, modes kept" in screen and "before" in screen)
        assert (self.property("alternate_on"), self.property("cursor_flag")) == ("0", "1")
