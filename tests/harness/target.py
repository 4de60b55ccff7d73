"""A running program that a test drives through pipes, and the tracer that holds it."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from typing import Any

from .commands import (PATIENCE, ends_within, is_readable, ptracer, read_back, start,
                       start_ptracer, wait_until)
from .procfs import status_of, threads_of, tracer_of


class Target:
    """A program that prints "ready PID", answers lines of input, and ends when its input does.

    targets/target.h has the program's side. With `under`, a list of options, `ptracer run` launches
    it; `pid` is the program's either way. With `greets=False`, for a stock program, no first line
    is awaited. As a context manager it checks at the end that the program exits with status 0.
    """

    def __init__(self, *argv: object, under: list[Any] | None = None, greets: bool = True,
                 **options: Any) -> None:
        self._errors = tempfile.TemporaryFile()
        self._unread = b""
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors,
                   "bufsize": 0, **options}
        self.process = (start(*argv, **options) if under is None
                        else start_ptracer("run", *under, "--", *argv, **options))
        self.pid = self.process.pid
        if greets:
            greeting = self.read_line()
            assert greeting.startswith("ready "), f"the target's first line is {greeting!r}"
            self.pid = int(greeting.split()[1])

    @property
    def errors(self) -> str:
        """Its standard error so far, with ptracer's if that launched it."""
        return read_back(self._errors)

    def _read_more(self) -> bool:
        assert self.process.stdout
        fd = self.process.stdout.fileno()
        assert is_readable(fd, PATIENCE / 2), f"the target hangs: {self._states()}\n{self.errors}"
        more = os.read(fd, 1 << 16)
        self._unread += more
        return bool(more)

    def _states(self) -> dict[int, str]:
        return {tid: status_of(tid).get("State", "gone") for tid in threads_of(self.pid)}

    def _death(self) -> str:
        ends_within(self.process, 5)
        return f"the target ended early, with status {self.process.poll()}\n{self.errors}"

    def read_line(self) -> str:
        while b"\n" not in self._unread:
            assert self._read_more(), self._death()
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace")

    def send(self, line: object = "") -> None:
        assert self.process.stdin
        try:
            self.process.stdin.write(f"{line}\n".encode())
        except BrokenPipeError:
            raise AssertionError(self._death()) from None

    def answer(self) -> list[str]:
        """The lines that it prints before its next "ok"."""
        return list(iter(self.read_line, "ok"))

    def has_answered(self) -> bool:
        """Whether `answer` would return at once."""
        assert self.process.stdout
        while is_readable(self.process.stdout.fileno(), 0):
            assert self._read_more(), self._death()
        return b"ok" in self._unread.split(b"\n")

    def ask(self, line: object = "") -> list[str]:
        self.send(line)
        return self.answer()

    def finish(self, status: int | None = 0) -> list[str]:
        """Ends its input, checks its status (-N for signal N) and returns its last lines."""
        assert self.process.stdin
        self.process.stdin.close()
        while self._read_more():
            pass
        assert ends_within(self.process, PATIENCE), f"the target does not end: {self._states()}"
        assert status in (None, self.process.wait()), \
            f"the target ended with status {self.process.returncode}, not {status}\n{self.errors}"
        self.process.wait()
        return self._unread.decode(errors="replace").splitlines()

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.process.kill()
            self.process.wait()
        elif self.process.returncode is None:
            self.finish()


class Tracer:
    """A ptracer in the background. As a context manager it detaches at the end."""

    def __init__(self, pid: int, messages: str = "") -> None:
        assert pid, f"nothing traces the target\n{messages}"
        self.pid = pid
        self.messages = messages  # what it said while attaching
        self._handle = os.pidfd_open(pid)
        self._ended = False

    def send_signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._handle, number)

    def wait(self, status: int | None = 0) -> None:
        """Waits for its end and checks its status (-N for signal N)."""
        if self._ended:
            return
        assert is_readable(self._handle, PATIENCE / 2), "the tracer does not end"
        self._ended = True
        os.close(self._handle)
        # The sandbox adopts orphans, so the status is ours unless a watchdog stands in between.
        with suppress(ChildProcessError):
            got = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            assert status in (None, got), f"the tracer ended with status {got}, not {status}"

    def detach(self, number: int = signal.SIGTERM) -> None:
        if not self._ended:
            self.send_signal(number)
            self.wait()

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.wait(status=None)

    def __enter__(self) -> "Tracer":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            self.detach()
        elif not self._ended:
            self.send_signal(signal.SIGKILL)  # if it is stopped or stalled, its target cannot end


def attach(target: Target | int, *args: object, **options: Any) -> Tracer:
    """Runs `ptracer -p PID --background ARGS`, which returns once the probes are armed."""
    pid = target if isinstance(target, int) else target.pid
    result = ptracer("-p", pid, "--background", *args, **options)
    # In an exec from another thread, the first has no tracer for a moment.
    return Tracer(wait_until(lambda: tracer_of(pid), f"a tracer\n{result.err}"), result.err)
