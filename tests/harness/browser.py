"""Headless Chromium, driven through a pair of pipes, with no access to any network."""

import base64
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from .commands import PATIENCE, is_readable, start


class Browser:
    def __init__(self, width: int = 1200, height: int = 700) -> None:
        their_input, self._requests = os.pipe()
        self._replies, their_output = os.pipe()
        self._process = start(
            "bash", "-c", f'exec "$@" 3<&{their_input} 4>&{their_output}', "bash", "chromium",
            "--headless", "--disable-gpu", "--remote-debugging-pipe",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),  # root cannot have one
            "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
            "--disable-background-networking", "--disable-crash-reporter",
            f"--user-data-dir={Path('profile').resolve()}", f"--window-size={width},{height}",
            env={"HOME": os.getcwd()}, pass_fds=[their_input, their_output],
            stderr=subprocess.DEVNULL)
        os.close(their_input)
        os.close(their_output)
        self._unread, self._count = b"", 0
        self._page: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._requests)
        self._process.wait(PATIENCE)
        os.close(self._replies)

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self._unread:
            assert is_readable(self._replies, PATIENCE), "Chromium does not answer"
            more = os.read(self._replies, 1 << 20)
            assert more, "Chromium has gone"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method: str, **params: Any) -> Any:
        self._count += 1
        request = {"id": self._count, "method": method, "params": params, **self._page}
        with open(self._requests, "wb", closefd=False) as pipe:
            pipe.write(json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._count:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, url: str) -> None:
        self._page = {}
        target = self.send("Target.createTarget", url="about:blank")
        self._page = self.send("Target.attachToTarget", flatten=True, **target)
        self.send("Page.enable")
        self.send("Runtime.enable")
        self.send("Page.navigate", url=url)
        self.evaluate("new Promise(done => document.readyState == 'complete'"
                      " ? done() : addEventListener('load', () => done()))")

    def evaluate(self, expression: str) -> Any:
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def click(self, x: float, y: float) -> None:
        for kind in "mouseMoved", "mousePressed", "mouseReleased":
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key: str) -> None:
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key)

    def photograph(self, path: str) -> None:
        Path(path).write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
