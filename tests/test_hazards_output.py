"""A slow or closed terminal or pipe does not hold the target, and loses nothing recorded."""

import os
import pty

import pytest

from harness import (Target, build, calls, patched_text, ptracer, start_ptracer, wait_until)
from harness.commands import PATIENCE, is_readable
from harness.procfs import states_of

CALLS = 4000  # whose lines are several times what a pipe or a terminal holds
SPEC = ["-A", "step@arg1,arg2/s", "-R", "step"]


def watch(target, engine, view):
    tracer = start_ptracer("-p", target.pid, engine, *SPEC, stderr=view)
    os.close(view)
    wait_until(lambda: patched_text(target.pid), "the probes")
    ptracer("-p", target.pid, "--status")
    return tracer


def check_recorded(count):
    assert [call.args["arg1"] for call in calls()] == list(range(count))


@pytest.mark.parametrize("channel", [os.pipe, pty.openpty], ids=["pipe", "terminal"])
def test_a_live_view_that_nobody_reads(channel, engine):
    screen, view = channel()
    with Target(build("counter.c")) as target:
        tracer = watch(target, engine, view)
        target.ask(CALLS)
        assert is_readable(screen, PATIENCE)
        target.ask(CALLS)
        ptracer("-p", target.pid, "--status")
        tracer.terminate()
        wait_until(lambda: not patched_text(target.pid), "the tracer to let go")
        target.ask(1)
    os.close(screen)
    assert tracer.wait(PATIENCE) == 0
    check_recorded(2 * CALLS)


def test_a_closed_pipe_ends_the_view_and_not_the_trace(engine):
    screen, view = os.pipe()
    with Target(build("counter.c")) as target:
        tracer = watch(target, engine, view)
        target.ask(10)
        assert is_readable(screen, PATIENCE)
        os.close(screen)
        target.ask(CALLS)
        ptracer("-p", target.pid, "--status")
        target.ask(10)
    assert tracer.wait(PATIENCE) == 0
    check_recorded(CALLS + 20)


def test_a_signal_ends_a_tracer_whose_view_nobody_reads():
    screen, view = os.pipe()
    with Target(build("counter.c")) as target:
        tracer = watch(target, "--engine=trap", view)
        target.ask(CALLS)
        tracer.terminate()
        assert tracer.wait(PATIENCE) == 0
    os.close(screen)
    check_recorded(CALLS)


def test_a_reader_waits_for_a_stream_that_another_program_made_non_blocking():
    with Target(build("counter.c"), under=["-q", *SPEC]) as target:
        target.ask(3)
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    filled = os.write(writing, bytes(1 << 20))
    replay = start_ptracer("replay", stdout=writing)
    os.close(writing)
    wait_until(lambda: states_of(replay.pid) <= {"S", "Z"}, "the full pipe to matter")
    with open(reading, "rb") as shown:
        assert shown.read()[filled:].count(b"step(") == 3
    assert replay.wait(PATIENCE) == 0
