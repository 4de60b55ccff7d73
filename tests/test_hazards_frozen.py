"""A process in a frozen cgroup, as in a paused container, can make no system call for a tracer."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import Target, attach, build, footprint, patched_text, ptracer, tracer_of, wait_until
from harness.examining import TRACED


def own_cgroup():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [fields[1] for fields in mounts if fields[2] == "cgroup2"]
    own = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    if not roots or not os.access(Path(roots[0], own), os.W_OK):
        pytest.skip("no cgroup can be made here")
    return Path(roots[0], own)


@contextmanager
def frozen(pid):
    home = own_cgroup()
    group = home / f"ptracer-test-{pid}"
    group.mkdir()
    try:
        (group / "cgroup.procs").write_text(str(pid))
        (group / "cgroup.freeze").write_text("1")
        wait_until(lambda: "frozen 1" in (group / "cgroup.events").read_text(), "the freeze")
        yield
    finally:
        for member in (group / "cgroup.procs").read_text().split():
            (home / "cgroup.procs").write_text(member)
        group.rmdir()


def test_an_attach_is_refused_and_leaves_nothing():
    with Target(build("situations/busy.c"), "blocking", 2) as target:
        before = footprint(target.pid)
        with frozen(target.pid):
            assert "is it frozen" in ptracer("-p", target.pid, *TRACED, status=1).err
            assert not tracer_of(target.pid)
        target.ask()
        assert footprint(target.pid) == before


def test_a_detach_takes_out_every_breakpoint(engine):
    with Target(build("situations/busy.c"), "blocking", 2) as target:
        before = footprint(target.pid)
        tracer = attach(target, engine, *TRACED)
        with frozen(target.pid):
            tracer.send_signal(signal.SIGTERM)
            tracer.wait(status=None)
            assert patched_text(target.pid) == {}
        target.ask()
        attach(target, engine, *TRACED).detach()
        assert footprint(target.pid) == before
