"""Threads that wait in the kernel see no EINTR, short count or changed timeout."""

import os
import signal
import socket
import struct
import time
from itertools import cycle

import pytest

from harness import Target, attach, build, calls, ptracer, status_of, threads_of, wait_until
from harness.commands import PATIENCE, libc
from harness.procfs import mappings, states_of

ENDLESS = ["epoll_wait", "epoll_pwait", "poll", "pselect", "sigtimedwait", "semtimedop", "read",
           "raw_epoll", "timed_recv"]
HALF_DONE = ["alarmed_write", "bulk_write", "bulk_pipe", "bulk_terminal", "bulk_sendmsg",
             "broken_write", "recv_all", "reset_recv"]
TIMED = ["epoll_wait", "epoll_pwait", "poll", "pselect", "sigtimedwait", "semtimedop", "nanosleep",
         "futex", "io_getevents", "timed_recv"]
SPEC = ["-P", "traced_after_wait"]


def waiting(milliseconds, kinds, **options):
    target = Target(build("situations/waits.c"), milliseconds, *kinds, **options)
    wait_until(lambda: states_of(target.pid) == {"S"}, "every thread to wait")
    return target


def waiting_beside_a_busy_thread(kind):
    """A thread that is still starting would set its mask under the tracer, and that is a hit."""
    def has_settled():
        masks = {status_of(tid)["SigBlk"] for tid in threads_of(target.pid)}
        return len(masks) == 1 and status_of(target.pid)["State"][0] == "S"

    target = Target(build("situations/waits.c"), 0, kind, "busy")
    wait_until(has_settled, "the wait")
    return target


def check_outcomes(lines, kinds):
    """Returns the milliseconds that each wait took."""
    outcomes = [line.split() for line in lines]
    assert {kind: outcome for kind, outcome, _ in outcomes} == dict.fromkeys(kinds, "good")
    return {kind: int(took) for kind, _, took in outcomes}


def send_ignored_signals(pid):
    for tid in threads_of(pid):
        libc.tgkill(pid, tid, signal.SIGWINCH)


def interrupt_waits(pid):
    """Returns when every thread has been stopped and is asleep again."""
    def are_asleep():
        return states_of(pid) == {"S"}

    def signals_are_taken():
        return not any(int(status_of(tid).get("SigPnd", "0"), 16) for tid in threads_of(pid))

    wait_until(are_asleep, "the wait")
    send_ignored_signals(pid)
    wait_until(lambda: signals_are_taken() and are_asleep(), "the wait to go on")


@pytest.fixture(params=["injecting", "no-inject"])
def options(request, engine):
    return [engine if request.param == "injecting" else "--no-inject", *SPEC]


@pytest.mark.parametrize("kinds", [ENDLESS, ENDLESS[::-1]], ids=["forwards", "backwards"])
def test_waits_outlast_the_tracer(kinds, options):
    with waiting(0, kinds) as target:
        with attach(target, *options):
            ptracer("-p", target.pid, "-A", "traced_after_wait@arg1", "-P", "malloc")
            send_ignored_signals(target.pid)
            libc.kill(target.pid, signal.SIGCHLD)
            ptracer("-p", target.pid, "--trace=off")
        check_outcomes(target.ask(), kinds)


@pytest.mark.parametrize("ending", ["stays", "detaches", "is-killed", "comes-again"])
@pytest.mark.parametrize("kinds", [HALF_DONE, ["bulk_pipe"], ["timed_recv"]],
                         ids=lambda kinds: "all" if kinds[1:] else kinds[0])
def test_transfers_are_finished(kinds, ending, engine):
    with waiting(0, kinds) as target:
        tracer = attach(target, engine, *SPEC)
        send_ignored_signals(target.pid)
        ptracer("-p", target.pid, "-P", "malloc")
        wait_until(lambda: states_of(target.pid) == {"S"}, "every thread to wait again")
        if ending == "detaches":
            tracer.detach()
        elif ending != "stays":
            tracer.kill()
        if ending == "comes-again":
            attach(target, engine, *SPEC).detach()
        check_outcomes(target.ask(), kinds)


def test_a_signal_that_is_pending_at_the_detach_ends_a_transfer():
    with waiting(0, ["alarmed_write"]) as target:
        libc.kill(target.pid, signal.SIGSTOP)
        wait_until(lambda: states_of(target.pid) == {"T"}, "the stop")
        attach(target, *SPEC).detach()
        libc.kill(target.pid, signal.SIGUSR1)
        libc.kill(target.pid, signal.SIGCONT)
        check_outcomes([target.read_line()], ["alarmed_write"])
        target.ask()


def test_a_write_that_has_moved_nothing_is_not_taken_for_half_done():
    """A stop can find it moved back to start again, with its number where a count would be."""
    with waiting(0, ["bulk_late"]) as target, attach(target, *SPEC):
        for _ in range(3000):
            libc.kill(target.pid, signal.SIGWINCH)
            os.sched_yield()
        check_outcomes(target.ask(), ["bulk_late"])


def test_transfers_are_spared_without_injection():
    with waiting(0, [*HALF_DONE, "poll"]) as target:
        attach(target, "--no-inject", *SPEC).detach()
        check_outcomes(target.ask(), [*HALF_DONE, "poll"])


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_a_thread_that_is_cancelled_after_the_detach_unwinds(flags):
    with Target(build("situations/cancelling.cc", *flags)) as target:
        wait_until(lambda: states_of(target.pid) == {"S"}, "the wait")
        with attach(target, *SPEC):
            interrupt_waits(target.pid)
        assert target.ask() == ["unwound"]


def test_the_relay_goes_with_the_tracer(engine):
    def vdso():
        start, end = next(entry[:2] for entry in mappings(target.pid) if entry[4] == "[vdso]")
        with open(f"/proc/{target.pid}/mem", "rb") as memory:
            memory.seek(start)
            return memory.read(end - start)

    with waiting(0, ["bulk_pipe"]) as target:
        before = vdso()
        with attach(target, engine, *SPEC):
            check_outcomes(target.ask(), ["bulk_pipe"])
        assert vdso() == before


@pytest.mark.parametrize("kind", ["timed_recv", "raw_epoll", "epoll_wait", "bulk_pipe", "recv_all"])
def test_a_signal_that_another_thread_takes_ends_no_wait(kind):
    def is_asleep():
        return status_of(target.pid)["State"][0] == "S"

    def sleeps():
        return status_of(target.pid)["voluntary_ctxt_switches"]

    with waiting_beside_a_busy_thread(kind) as target:
        with attach(target, *SPEC):
            wait_until(is_asleep, "the wait to go on")
            before = sleeps()
            ptracer("-p", target.pid, "-P", "traced_meanwhile")
            if kind != "epoll_wait":  # which has a breakpoint on its way out
                wait_until(lambda: sleeps() != before, "the tracer to notice the wait")
            for _ in range(300):
                libc.kill(target.pid, signal.SIGWINCH)
                wait_until(lambda: not int(status_of(target.pid)["ShdPnd"], 16), "its delivery")
            check_outcomes(target.ask(), [kind, "busy"])


def test_the_threads_of_one_process_do_not_hide_the_waits_of_another():
    def sleeps():
        return status_of(target.pid)["voluntary_ctxt_switches"]

    with waiting(0, ["poll"] * 16) as crowd, waiting_beside_a_busy_thread("raw_epoll") as target:
        with attach(crowd, "-p", target.pid, *SPEC):
            wait_until(lambda: status_of(target.pid)["State"][0] == "S", "the wait")
            before = sleeps()
            ptracer("-p", target.pid, "-P", "traced_meanwhile")
            wait_until(lambda: sleeps() != before, "the tracer to notice the wait")
            check_outcomes(target.ask(), ["raw_epoll", "busy"])
            check_outcomes(crowd.ask(), ["poll"])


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


@pytest.mark.parametrize("kind", ["timed_recv", "timed_connect"])
def test_a_socket_timeout_holds_with_no_other_thread_to_stop(kind, engine):
    with waiting(500, [kind]) as target:
        disturb_until_all_time_out(target, [kind], lambda: attach(target, engine, *SPEC).detach())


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


@pytest.mark.parametrize("call, options", [("epoll_wait", []), ("recv", ["--no-inject"])])
def test_a_wait_does_not_inherit_the_deadline_of_the_last(call, options):
    """The first is restarted and ends without a sleep, so the count of sleeps fits the second."""
    def disturb():
        wait_until(lambda: states_of(target.pid) == {"S"}, "the wait")
        libc.kill(target.pid, signal.SIGWINCH)

    ours, theirs = socket.socketpair()
    with ours, theirs, Target(build("situations/two_waits.c"), call, theirs.fileno(),
                              pass_fds=[theirs.fileno()]) as target:
        with attach(target, *options, *SPEC) as tracer:
            tracer.send_signal(signal.SIGSTOP)
            wait_until(lambda: states_of(tracer.pid) == {"T"}, "the tracer to stop")
            target.send()
            assert target.read_line() == "first"
            disturb()
            wait_until(lambda: states_of(target.pid) == {"t"}, "the signal")
            ours.send(b"x")
            tracer.send_signal(signal.SIGCONT)
            assert target.read_line() == "second"
            disturb()
            assert int(target.answer()[0]) >= 495


@pytest.mark.parametrize("kind", ["replaced_pipe", "replaced_socket", "replaced_and_timed_out",
                                  "shut_and_closed"])
def test_a_call_keeps_to_its_file_when_another_thread_takes_the_descriptor(kind, options):
    with Target(build("situations/sharing.c"), kind) as target, attach(target, *options):
        target.ask()
        interrupt_waits(target.pid)
        target.ask()


def test_a_wait_that_is_woken_for_nothing_keeps_its_deadline():
    """If it started again, it would be with the timeout that is set here."""
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    with ours, theirs, Target(build("situations/sharing.c"), "contested", theirs.fileno(),
                              pass_fds=[theirs.fileno()]) as target:
        with attach(target, *SPEC) as tracer:
            target.send()
            assert target.read_line() == "waiting"
            interrupt_waits(target.pid)
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 1000, 0))
            tracer.send_signal(signal.SIGSTOP)
            wait_until(lambda: states_of(tracer.pid) == {"T"}, "the tracer to stop")
            ours.send(b"x")
            wait_until(lambda: states_of(target.pid) == {"t"} or target.has_answered(), "the poll")
            theirs.recv(1, socket.MSG_DONTWAIT)
            tracer.send_signal(signal.SIGCONT)
            target.answer()
