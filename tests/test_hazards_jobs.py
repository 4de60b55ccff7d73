"""Job control works under the tracer, and what was stopped stays stopped."""

import os
import pty
import re
import signal
import subprocess
import time

import pytest

from harness import (PTRACER, Target, attach, build, calls, footprint, patched_text, ptracer, start,
                     start_ptracer, wait_until)
from harness.commands import PATIENCE, is_readable
from harness.examining import TRACED
from harness.lanes import Busy, check_lanes
from harness.procfs import states_of


def wait_for_change(pid, flags):
    """What a shell would learn of its child."""
    return wait_until(lambda: os.waitid(os.P_PID, pid, flags | os.WNOHANG), "news of the job")


def stop(target, number=signal.SIGSTOP):
    os.kill(target.pid, number)
    assert wait_for_change(target.pid, os.WSTOPPED).si_status == number


def resume(target):
    os.kill(target.pid, signal.SIGCONT)
    wait_for_change(target.pid, os.WCONTINUED)


def check_stopped(target):
    """A request that a running target would have answered is left alone."""
    wait_until(lambda: states_of(target.pid) <= {"T", "t"}, "every thread to be stopped")
    time.sleep(0.05)
    assert not target.has_answered()


@pytest.fixture(params=["injecting", "no-inject"])
def options(request, engine):
    return [engine if request.param == "injecting" else "--no-inject", *TRACED]


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN], ids=str)
def test_stop_and_continue(number, options):
    with Busy("napping", process_group=0) as target, attach(target, *options):
        since = target.advance()
        for _ in range(3):
            stop(target, number)
            target.send()
            check_stopped(target)
            resume(target)
            target.answer()
        until = target.advance()
        ptracer("-p", target.pid, "--detach")
    check_lanes(calls(), since, until)


def test_attach_while_stopped(options):
    with Busy("napping") as target:
        stop(target)
        target.send()
        with attach(target, *options):
            check_stopped(target)
            ptracer("-p", target.pid, "-P", "malloc")
            check_stopped(target)
            resume(target)
            since = [int(line) for line in target.answer()]
            until = target.advance()
    check_lanes(calls(), since, until)


@pytest.mark.parametrize("stopped_first", [True, False], ids=["before", "during"])
def test_detach_while_stopped(stopped_first, options):
    with Busy("napping") as target:
        target.advance()
        before = footprint(target.pid)
        if stopped_first:
            stop(target)
        with attach(target, *options):
            if not stopped_first:
                stop(target)
            target.send()
        check_stopped(target)
        assert footprint(target.pid) == before
        resume(target)
        target.answer()


def test_the_tracer_is_killed_while_it_is_stopped(engine):
    with Busy("napping") as target:
        tracer = attach(target, engine, *TRACED)
        stop(target)
        target.send()
        tracer.kill()
        check_stopped(target)
        resume(target)
        target.answer()


def test_killed_while_stopped(options):
    target = Busy("napping")
    tracer = attach(target, *options)
    target.advance()
    stop(target)
    os.kill(target.pid, signal.SIGKILL)
    target.finish(-signal.SIGKILL)
    tracer.wait()
    assert calls()


def test_a_storm_of_stops_and_continues(options):
    with Busy("napping") as target:
        with attach(target, *options):
            since = target.advance()
            for _ in range(300):
                os.kill(target.pid, signal.SIGSTOP)
                os.kill(target.pid, signal.SIGCONT)
                os.sched_yield()
            until = target.advance()
    check_lanes(calls(), since, until)


def test_suspending_the_tracer_does_not_freeze_a_daemon(engine):
    with Target(build("counter.c")) as target:
        tracer = start_ptracer("-p", target.pid, "-q", engine, "-P", "step", process_group=0)
        wait_until(lambda: patched_text(target.pid), "the probes")
        ptracer("-p", target.pid, "--status")
        tracer.send_signal(signal.SIGTSTP)
        for _ in range(20):
            target.ask(10)
        tracer.send_signal(signal.SIGCONT)
        tracer.terminate()
        assert tracer.wait(PATIENCE) == 0


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self):
        self.terminal, inner = pty.openpty()
        self.screen = ""
        start("setsid", "--ctty", "bash", "--norc", "--noediting", "+o", "history", "-i",
              env={"PS1": "prompt> "}, stdin=inner, stdout=inner, stderr=subprocess.STDOUT)
        os.close(inner)
        self.type("", "prompt> ")

    def type(self, keys, awaited):
        os.write(self.terminal, keys.encode())
        while not (found := re.search(awaited, self.screen, re.S)):
            assert is_readable(self.terminal, PATIENCE / 2), f"no {awaited!r} in {self.screen!r}"
            self.screen += os.read(self.terminal, 4096).decode()
        self.screen = self.screen[found.end():]
        return found


def test_control_z_fg_and_control_c_in_a_shell(engine):
    shell = Shell()
    command = f"{PTRACER} run -q {engine} -A step@arg1 {build('counter.c')}\n"
    pid = int(shell.type(command, r"ready (\d+)\r")[1])
    for _ in range(2):
        shell.type("2\n", "ok")
        shell.type("\x1a", "Stopped.*prompt> ")
        wait_until(lambda: states_of(pid) <= {"T", "t"}, "the program to be stopped")
        shell.type("fg\n", "counter\r")
    shell.type("1\n", "ok")
    shell.type("\x03", "prompt> ")
    assert shell.type("echo status $?\n", r"status (\d+)\r")[1] == "130"
    os.close(shell.terminal)
    assert [call.args["arg1"] for call in calls()] == [0, 1, 2, 3, 4]
