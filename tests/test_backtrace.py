"""Backtraces, with the frames that libunwind can find and with those that only libdw can."""

import os
import shutil

import pytest

from harness import TARGETS, Target, attach, build, calls
from harness.values import line_of

SOURCE = TARGETS / "values/stack.c"


def backtraces(program, depth=0, delete=False, spec="leaf@backtrace"):
    with Target(program) as target:
        if delete:
            os.unlink(program)
        with attach(target, "-T", spec):
            target.ask(depth)
    return [call.enter["backtrace"] for call in calls()]


def names(frames):
    return [frame["fn"] for frame in frames]


def check(traces):
    plain, sorting, signalled, _ = traces
    assert [(frame["fn"], frame["file"], frame["line"]) for frame in plain[:3]] == [
        (name, str(SOURCE), line_of(SOURCE, f"in {name}")) for name in ("folded", "outer", "main")]
    assert names(sorting)[0] == "compare" and "main" in names(sorting)
    assert names(signalled)[0] == "handler" and names(signalled)[-1] == "_start"
    assert "raise" in names(signalled) and "main" in names(signalled)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("gcc", ["-O0"]), ("gcc", ["-static"]), ("clang", ["-fuse-ld=lld"]),
    ("gcc", ["-fno-asynchronous-unwind-tables"]), ("gcc", ["-gsplit-dwarf"])])
def test_frames(compiler, flags):
    check(backtraces(build(SOURCE, *flags, compiler=compiler)))


def test_a_deleted_executable():
    check(backtraces(os.path.abspath(shutil.copy(build(SOURCE), "gone")), delete=True))


def test_a_library_call_starts_at_its_caller():
    [frames] = backtraces(build(SOURCE, "-fno-plt"), spec="qsort@plt@backtrace")
    assert names(frames)[0] == "main" and names(frames)[-1] == "_start"


def test_depth_is_limited():
    assert names(backtraces(build(SOURCE), depth=1000)[-1]) == ["recurse"] * 128
