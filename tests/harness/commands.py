"""Running ptracer and other programs, as ourselves or as an ordinary user."""

import ctypes
import os
import select
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pytest

from .building import cached
from .places import PTRACER

T = TypeVar("T")

PATIENCE = float(os.environ.get("PTRACER_TEST_PATIENCE", 60))  # seconds until anything is hung
PR_SET_PTRACER = 0x59616D61
HAS_YAMA = os.path.exists("/proc/sys/kernel/yama")  # without it, children start by a quick vfork
NOBODY = 65534
libc = ctypes.CDLL(None, use_errno=True)


@dataclass
class Result:
    status: int
    out: str
    err: str


def ordinary_user() -> int | None:
    """A value for `user=`: an unprivileged one if we are root, and otherwise ourselves."""
    return NOBODY if os.geteuid() == 0 else None


def start(*argv: object, user: int | None = None, env: Mapping[str, str] | None = None,
          prepare: Callable[[], object] | None = None, **options: Any) -> "subprocess.Popen[bytes]":
    """Starts a process that a sibling may trace, even under Yama.

    `env` adds to the environment, `prepare` runs in the child, and the rest goes to Popen.
    """
    def in_child() -> None:
        libc.prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)
        if prepare:
            prepare()

    if user is not None:
        options.update(user=user, group=user, extra_groups=[])
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen([str(word) for word in argv], env={**os.environ, **(env or {})},
                            preexec_fn=in_child if prepare or HAS_YAMA else None, **options)


def run(*argv: object, status: int | None = 0, input: str | bytes = b"",
        timeout: float = PATIENCE, **options: Any) -> Result:
    """Runs a command to its end and checks its status, unless that is None."""
    # Files, since a process left in the background would keep a pipe from ending.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, \
            tempfile.TemporaryFile() as err:
        given.write(input.encode() if isinstance(input, str) else input)
        given.seek(0)
        options = {"stdin": given, "stdout": out, "stderr": err, **options}
        process = start(*argv, **options)
        hung = not ends_within(process, timeout)
        if hung:
            process.kill()
        result = Result(process.wait(), read_back(out), read_back(err))
    command = shlex.join(str(word) for word in argv)
    assert not hung, f"{command}: still running after {timeout} s\n{result.err[-2000:]}"
    assert status in (None, result.status), \
        f"{command}: status {result.status}, not {status}\n{result.err[-2000:]}"
    return result


def read_back(file: Any) -> str:
    """All that has been written to an open file, whose position stays where it is."""
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


def ends_within(process: "subprocess.Popen[bytes]", seconds: float) -> bool:
    """Popen.wait polls when it has a timeout, which would blur every timing."""
    if process.returncode is not None:
        return True
    handle = os.pidfd_open(process.pid)
    try:
        return is_readable(handle, seconds)
    finally:
        os.close(handle)


def is_readable(fd: int, seconds: float) -> bool:
    poller = select.poll()
    poller.register(fd, select.POLLIN)
    return bool(poller.poll(seconds * 1000))


def _program_for(user: int | None) -> Path:
    """The build directory may be closed to another user, who therefore gets a copy."""
    if user is None:
        return PTRACER
    key = f"{PTRACER} {PTRACER.stat().st_mtime_ns}".encode()
    return cached(key, "ptracer", lambda path: shutil.copy(PTRACER, path))


def ptracer(*args: object, **options: Any) -> Result:
    """Runs the ptracer under test; the options are those of `run`."""
    return run(_program_for(options.get("user")), *args, **options)


def start_ptracer(*args: object, **options: Any) -> "subprocess.Popen[bytes]":
    """Starts the ptracer under test; the options are those of `start`."""
    return start(_program_for(options.get("user")), *args, **options)


def wait_until(condition: Callable[[], T], what: str, timeout: float = PATIENCE / 2) -> T:
    """Polls for something that no pipe announces, and returns the condition's value."""
    deadline = time.monotonic() + timeout
    pause = 0.0005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.02)
    return value


def in_namespaces(*flags: str) -> list[str]:
    """The start of a command that runs in new namespaces. Skips the test where it cannot."""
    command = ["unshare", *(["--map-root-user"] if os.geteuid() else []), *flags]
    if run(*command, "true", status=None).status != 0:
        pytest.skip("namespaces are not allowed here")
    return command
