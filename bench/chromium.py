"""Drives a headless Chromium over the DevTools protocol, for the page's tests and benchmark."""

import base64
import fcntl
import json
import os
import select
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Any

TIMEOUT = 60
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--no-first-run",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
KEY_CODES = {
    "Backspace": 8,
    "Tab": 9,
    "Enter": 13,
    "Escape": 27,
    "End": 35,
    "Home": 36,
    "ArrowLeft": 37,
    "ArrowUp": 38,
    "ArrowRight": 39,
    "ArrowDown": 40,
}
SHIFT = 8

Message = dict[str, Any]
Point = tuple[float, float]


def find() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser")


class Chromium:
    """One browser with one tab. `errors` and `requests` are those since the last `open`."""

    def __init__(self, program: str) -> None:
        self.errors: list[str] = []
        self.requests: list[str] = []
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._unread = b""
        self._last_id = 0
        self._loaded = False
        self._session: Message = {}
        self._start(program)
        try:
            target = self.call("Target.createTarget", url="about:blank")
            self._session = self.call("Target.attachToTarget", **target, flatten=True)
            for domain in "Page", "Runtime", "Network", "Log":
                self.call(f"{domain}.enable")
            self.call("Emulation.setFocusEmulationEnabled", enabled=True)
            self.resize(1280, 800)
        except BaseException:
            self.close()
            raise

    def _start(self, program: str) -> None:
        commands, self._commands = os.pipe()
        self._replies, replies = os.pipe()
        # Chromium wants them as 3 and 4, which is what they may be now, the wrong way round.
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5) for end in (commands, replies)]
        # As root it does not start with its sandbox.
        flags = FLAGS + ["--no-sandbox"] * (os.geteuid() == 0)
        self._pid = os.posix_spawn(
            program,
            [program, *flags, f"--user-data-dir={self._folder.name}"],
            {**os.environ, "HOME": self._folder.name},
            file_actions=[
                *((os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)),
                *((os.POSIX_SPAWN_DUP2, end, fd) for fd, end in enumerate(ends, 3)),
            ],
            setsid=True,
        )
        for end in commands, replies, *ends:
            os.close(end)

    def close(self) -> None:
        os.killpg(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        os.close(self._commands)
        os.close(self._replies)
        self._folder.cleanup()

    def __enter__(self) -> "Chromium":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _receive(self) -> Message:
        while b"\0" not in self._unread:
            if not select.select([self._replies], [], [], TIMEOUT)[0]:
                raise TimeoutError(f"Chromium has said nothing for {TIMEOUT} s")
            more = os.read(self._replies, 1 << 20)
            if not more:
                raise EOFError("Chromium has ended")
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message: Message = json.loads(text)
        self._note(message.get("method", ""), message.get("params", {}))
        return message

    def _note(self, event: str, details: Message) -> None:
        if event == "Page.loadEventFired":
            self._loaded = True
        elif event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled"):
            self.errors.append(json.dumps(details))
        elif event == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.errors.append(details["entry"]["text"])

    def call(self, method: str, **params: Any) -> Message:
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params, **self._session}
        with open(self._commands, "wb", closefd=False) as pipe:
            pipe.write(json.dumps(command).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._last_id:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        result: Message = reply["result"]
        return result

    def _navigate(self, url: str) -> None:
        self._loaded = False
        self.call("Page.navigate", url=url)
        while not self._loaded:
            self._receive()

    def open(self, page: Path, fragment: str = "") -> None:
        """Loads a page of `sonde view` anew, and waits until it has been drawn."""
        self._navigate("about:blank")
        self.errors.clear()
        self.requests.clear()
        self._navigate(f"{page.resolve().as_uri()}#{fragment}")
        self.evaluate("ready.then(() => null)")

    def evaluate(self, expression: str) -> Any:
        """The value of some JavaScript, or what it resolves to."""
        reply = self.call(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height}
        self.call("Emulation.setDeviceMetricsOverride", **size, deviceScaleFactor=1, mobile=False)

    def mouse(self, action: str, at: Point, button: str = "left") -> None:
        """The actions are Pressed, Moved and Released."""
        where = {"x": at[0], "y": at[1], "button": button, "clickCount": int(action != "Moved")}
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", **where)

    def click(self, at: Point) -> None:
        self.mouse("Pressed", at)
        self.mouse("Released", at)

    def drag(self, start: Point, end: Point) -> None:
        self.mouse("Pressed", start)
        self.mouse("Moved", end)
        self.mouse("Released", end)

    def press(self, *keys: str, modifiers: int = 0) -> None:
        """Each key is a character, or a name in KEY_CODES."""
        for key in keys:
            text = key if len(key) == 1 else "\r" * (key == "Enter")
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call(
                "Input.dispatchKeyEvent", type="keyDown", text=text, modifiers=modifiers, **event
            )
            self.call("Input.dispatchKeyEvent", type="keyUp", modifiers=modifiers, **event)

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
