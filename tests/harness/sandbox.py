"""The surroundings of one test: a directory, its processes, and what the sanitizers report."""

import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from .commands import libc, wait_until
from .places import KEEP_SCRATCH, SCRATCH
from .procfs import descendants_of

PR_SET_CHILD_SUBREAPER = 36
SANITIZER_STATUS = 99
UNWANTED_SETTINGS = ("DEBUGINFOD_URLS", "NO_COLOR", "PAGER", "PTRACER_CTL_LOG")


def _end_processes(spared: set[int]) -> None:
    """Kills and reaps every descendant but those spared. Orphans are ours too, by adoption."""
    def none_left() -> bool:
        left = set(descendants_of(os.getpid())) - spared
        left -= {each for pid in spared for each in descendants_of(pid)}
        for pid in left:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, os.WNOHANG)
        return not left

    wait_until(none_left, "the test's processes to end")


@contextmanager
def sandbox(name: str) -> Iterator[Path]:
    """Runs the body in a new directory that any user can write to, and leaves no process behind.

    Sanitizers write to files, since a tracer in the background has no standard error.
    """
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:  # as in a background job, or under nohup
            signal.signal(number, lambda *_: None)  # which children do not inherit
    home = Path(tempfile.mkdtemp(prefix=f"{name[:30]}.", dir=SCRATCH))
    work = home / "work"
    work.mkdir()
    for folder in home, work:
        folder.chmod(0o777)
    for setting in UNWANTED_SETTINGS:
        os.environ.pop(setting, None)
    reporting = f"log_path={home}/sanitizer:exitcode={SANITIZER_STATUS}"
    os.environ["ASAN_OPTIONS"] = reporting
    os.environ["UBSAN_OPTIONS"] = f"{reporting}:print_stacktrace=1"
    earlier = set(descendants_of(os.getpid()))
    try:
        with chdir(work):
            yield work
    finally:
        _end_processes(earlier)
        reports = [path.read_text(errors="replace") for path in home.glob("sanitizer.*")]
        if not KEEP_SCRATCH:
            shutil.rmtree(home, ignore_errors=True)
        # A tracer that is killed during its leak check leaves remarks that are not findings.
        findings = [text for text in reports if "ERROR: " in text or "runtime error" in text]
        assert not findings, "\n".join(findings)
