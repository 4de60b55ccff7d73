"""Attaching to programs that are execing, ending, inside vfork, or wanted by another ptracer."""

import os
import fcntl
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import (Target, Tracer, attach, build, calls, footprint, ordinary_user, patched_text,
                     ptracer, start_ptracer, status_of, tracer_of, wait_until)
from harness.commands import PATIENCE
from harness.examining import TRACED, check_trace
from harness.procfs import states_of
from harness.sabotage import sabotaged


def elusive(*arguments, **options):
    return Target(build("situations/elusive.c"), *arguments, **options)


def test_it_is_always_execing(engine, scale):
    with elusive("always_execing") as target:
        for _ in range(scale(10, 200)):
            with attach(target, engine, "--pending", *TRACED):
                target.ask()
            calls()
            target.ask()


def test_it_ends_during_attach(engine, rng, scale):
    began = time.monotonic()
    with Target(build("situations/successor.c")) as target:
        ptracer("-p", target.pid, "-q", engine, *TRACED, "--duration=1ms")
    span = int((time.monotonic() - began) * 1e6)
    for _ in range(scale(15, 300)):
        with elusive("about_to_end", rng.randrange(min(span, 100_000))) as target:
            result = ptracer("-p", target.pid, "-q", engine, *TRACED, status=None)
            assert result.status == 0 or (result.status == 1 and str(target.pid) in result.err)


def test_its_first_thread_ends_while_its_executable_is_read():
    gate = Path("gate")
    gate.touch()
    with elusive("handing_over") as target:
        client = start_ptracer("-p", target.pid, "--background", *TRACED,
                               env=sabotaged(STALL_EXE_WHILE=gate.resolve()))
        wait_until(lambda: gate.stat().st_size, "the survey")
        target.send()
        assert target.read_line().startswith("ready")
        wait_until(lambda: status_of(target.pid)["State"].startswith("Z"), "the thread's end")
        gate.unlink()
        assert client.wait(PATIENCE) == 0
        with Tracer(tracer_of(target.pid)):
            target.ask()
    assert [call.fn for call in calls()] == ["traced_leaf"]


def test_it_shares_its_memory_with_another_process():
    with elusive("shares_its_memory") as target:
        before = footprint(target.pid)
        refusal = ptracer("-p", target.pid, *TRACED, status=1).err
        assert f"shares its memory with process {before['children'][0]}" in refusal
        assert footprint(target.pid) == before
        target.ask()


def test_it_is_inside_vfork(engine):
    with elusive("inside_vfork") as target:
        client = start_ptracer("-p", target.pid, "--background", engine, *TRACED)
        try:
            client.wait(0.3)  # it may well wait for the parent, which cannot be stopped yet
        except subprocess.TimeoutExpired:
            pass
        target.ask()
        assert client.wait(PATIENCE) == 0
        with Tracer(tracer_of(target.pid)):
            lines = target.ask()
        assert patched_text(target.pid) == {}
    check_trace(lines, calls()[-2:])


def test_it_turns_undumpable_and_forks(engine):
    with elusive("turning_undumpable", under=["-q", engine, *TRACED],
                 user=ordinary_user()) as target:
        lines = target.ask() + target.ask()
    assert len(calls()) == len(lines) or "dumpable" in target.errors, "calls were missed in silence"


def test_several_tracers_at_once(engine):
    with Target(build("situations/successor.c")) as target:
        before = footprint(target.pid)
        rivals = [start_ptracer("-p", target.pid, "--background", engine, *TRACED,
                                stderr=subprocess.DEVNULL) for _ in range(4)]
        statuses = {rival.wait(PATIENCE) for rival in rivals}
        assert 0 in statuses and statuses <= {0, 1}
        with Tracer(tracer_of(target.pid)):
            lines = target.ask()
        assert footprint(target.pid) == before
    check_trace(lines, calls())


def test_it_execs_while_its_threads_are_seized(engine):
    with elusive("execs_once_seized") as target:
        with attach(target, engine, *TRACED):
            target.ask()
        target.ask()


def test_it_forks_while_it_is_armed(engine, scale):
    with elusive("forks_between_waits") as target:
        for _ in range(scale(15, 300)):
            ptracer("-p", target.pid, "-q", engine, *TRACED, "--duration=5ms")
        target.ask()


def test_it_exits_while_it_forks():
    with elusive("exits_while_it_forks", under=["-q", "--no-inject", *TRACED]) as target:
        target.ask()


def test_it_is_killed_while_its_fork_is_served():
    def sleeps():
        return status_of(child)["voluntary_ctxt_switches"]

    gate = Path("gate").resolve()
    with elusive("killed_as_it_forks") as target:
        with attach(target, "--no-inject", *TRACED, env=sabotaged(STALL_EVENT_WHILE=gate)):
            target.send()
            child = int(target.read_line())
            gate.touch()
            target.send()
            wait_until(lambda: gate.stat().st_size, "the stop for the fork")
            before = sleeps()
            os.kill(child, signal.SIGKILL)
            wait_until(lambda: sleeps() != before, "the stop for the exit")
            gate.unlink()
            target.answer()
    assert [call.fn for call in calls()] == ["traced_leaf"]


def test_an_unfollowed_child_still_ignores_sigtrap(engine):
    script = "import os, signal; signal.signal(signal.SIGTRAP, signal.SIG_IGN); " \
        "os.waitpid(os.posix_spawnp('grep', ['grep', 'SigIgn', '/proc/self/status'], {}), 0)"
    said = ptracer("run", "-q", engine, "--no-follow", "-P", "waitpid", sys.executable, "-c",
                   script).out
    assert int(said.split()[1], 16) >> (signal.SIGTRAP - 1) & 1


def test_it_ignores_sigtrap_and_is_left_at_its_exec():
    """A lease holds the exec back until the guard has replaced the action that was to last."""
    def has(pid, field):
        return int(status_of(pid)[field], 16) >> signal.SIGTRAP - 1 & 1

    shutil.copy("/bin/cat", "leased")
    with open("leased") as lease, Target(
            "sh", "-c", "trap '' TRAP; echo ready $$; read line; exec ./leased") as target:
        fcntl.fcntl(lease, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        with attach(target, "-P", "getpid@libc") as tracer:
            target.send()
            wait_until(lambda: fcntl.fcntl(lease, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the exec")
            wait_until(lambda: has(target.pid, "SigCgt") and states_of(target.pid) == {"S"}
                       and states_of(tracer.pid) == {"S"}, "the guard")
            tracer.send_signal(signal.SIGSTOP)
            wait_until(lambda: states_of(tracer.pid) == {"T"}, "the tracer's stop")
            fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            wait_until(lambda: states_of(target.pid) == {"t"}, "the target's stop")
            tracer.send_signal(signal.SIGTERM)
            tracer.send_signal(signal.SIGCONT)
            tracer.wait()
        assert target.ask("ok") == [] and has(target.pid, "SigIgn")


def test_a_thread_that_a_detach_cannot_stop_gets_its_mask_from_the_next():
    with elusive("cannot_be_stopped") as target:
        before = footprint(target.pid)
        tracer = attach(target, *TRACED)
        target.send()
        assert target.read_line() == "stuck"
        tracer.send_signal(signal.SIGTERM)
        tracer.wait(status=1)
        assert patched_text(target.pid) == {}
        target.ask()
        attach(target, *TRACED).detach()
        assert footprint(target.pid) == before
