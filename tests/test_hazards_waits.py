"""Threads that wait in the kernel see no EINTR, short count or changed timeout."""

import signal
import time
from itertools import cycle

import pytest

from harness import Target, attach, build, calls, ptracer, threads_of, wait_until
from harness.commands import PATIENCE, libc
from harness.procfs import states_of

ENDLESS = ["epoll_wait", "epoll_pwait", "poll", "pselect", "sigtimedwait", "semtimedop", "read",
           "timed_recv"]
HALF_DONE = ["bulk_write", "recv_all"]
TIMED = ["epoll_wait", "epoll_pwait", "poll", "pselect", "sigtimedwait", "semtimedop", "nanosleep",
         "futex", "io_getevents", "timed_recv"]
SPEC = ["-P", "traced_after_wait"]


def waiting(milliseconds, kinds, **options):
    target = Target(build("situations/waits.c"), milliseconds, *kinds, **options)
    wait_until(lambda: states_of(target.pid) == {"S"}, "every thread to wait")
    return target


def check_outcomes(lines, kinds):
    """Returns the milliseconds that each wait took."""
    outcomes = [line.split() for line in lines]
    assert {kind: outcome for kind, outcome, _ in outcomes} == dict.fromkeys(kinds, "good")
    return {kind: int(took) for kind, _, took in outcomes}


def send_ignored_signals(pid, to_process=False):
    """Another thread can take one for the process. The manual says which waits outlast that."""
    for tid in threads_of(pid):
        libc.tgkill(pid, tid, signal.SIGWINCH)
    if to_process:
        libc.kill(pid, signal.SIGCHLD)


@pytest.fixture(params=["injecting", "no-inject"])
def options(request, engine):
    return [engine if request.param == "injecting" else "--no-inject", *SPEC]


@pytest.mark.parametrize("kinds", [ENDLESS[:-1], ENDLESS[::-1], HALF_DONE],
                         ids=["forwards", "backwards", "half-done"])
def test_waits_outlast_the_tracer(kinds, options):
    with waiting(0, kinds) as target:
        with attach(target, *options):
            ptracer("-p", target.pid, "-A", "traced_after_wait@arg1", "-P", "malloc")
            if kinds != HALF_DONE:  # the manual says that a signal cuts these short
                send_ignored_signals(target.pid, to_process="timed_recv" not in kinds)
            ptracer("-p", target.pid, "--trace=off")
        check_outcomes(target.ask(), kinds)


def test_waits_end_under_the_tracer(way):
    options = [*way.options, *SPEC]
    with waiting(0, ENDLESS, under=None if way.attached else ["-q", *options]) as target:
        tracer = way.attached and attach(target, *options)
        send_ignored_signals(target.pid)
        check_outcomes(target.ask(), ENDLESS)
    if tracer:
        tracer.wait()
    assert len(calls()) == len(ENDLESS)


def test_waits_outlast_a_killed_tracer(engine):
    with waiting(0, ENDLESS) as target:
        attach(target, engine, *SPEC).kill()
        check_outcomes(target.ask(), ENDLESS)


def disturb_until_all_time_out(target, kinds, disturb):
    """A timeout that starts afresh at each disturbance never comes, however slow the machine."""
    def all_ended():
        disturb()
        return target.has_answered()

    deadline = time.monotonic() + PATIENCE / 4
    wait_until(lambda: all_ended() or time.monotonic() > deadline, "the waits to time out")
    ended = target.has_answered()
    lines = target.answer()
    assert ended, f"these ended only when left alone: {lines}"
    assert min(check_outcomes(lines, kinds).values()) >= 495


@pytest.mark.parametrize("kinds", [TIMED, ["epoll_wait"], ["sigtimedwait"], ["nanosleep"]],
                         ids=lambda kinds: "all" if kinds[1:] else kinds[0])
def test_timeouts_hold_through_attach_and_detach(kinds, options):
    with waiting(500, kinds) as target:
        disturb_until_all_time_out(target, kinds, lambda: attach(target, *options).detach())


def test_timeouts_hold_through_ignored_signals(way):
    options = [*way.options, *SPEC]
    with waiting(500, TIMED, under=None if way.attached else ["-q", *options]) as target:
        if way.attached:
            attach(target, *options)
        disturb_until_all_time_out(target, TIMED, lambda: send_ignored_signals(target.pid))


def test_timeouts_hold_through_spec_changes(options):
    changes = cycle(["-P", "-U"])
    with waiting(500, TIMED) as target, attach(target, *options):
        disturb_until_all_time_out(target, TIMED,
                                   lambda: ptracer("-p", target.pid, next(changes), "malloc"))
