"""The target outlives its tracer. stress/test_death.py tries the same at every moment."""

import os
import signal
import subprocess

import pytest

from harness import (Target, attach, build, calls, footprint, has_ended, info, patched_text,
                     ptracer, start_ptracer, tracer_of, wait_until)
from harness.examining import TRACED, check_trace
from harness.lanes import BUSY_KINDS, Busy, check_lanes


def wait_for_healing(target):
    def healed():
        target.advance()
        return str(target.program) not in patched_text(target.pid)

    wait_until(healed, "the traced functions to heal", timeout=10)


@pytest.mark.parametrize("kind", BUSY_KINDS)
def test_it_runs_on_and_can_be_traced_again(kind, engine):
    with Busy(kind) as target:
        tracer = attach(target, engine, *TRACED)
        target.advance(20)
        tracer.kill()
        target.advance(1000 if kind == "plain" else 20)
        with attach(target, engine, *TRACED):
            since = target.advance()
            until = target.advance(20)
        assert patched_text(target.pid) == {}
        target.advance()
    check_lanes(calls("ptracer.data.2"), since, until)


@pytest.mark.parametrize("kind", ["plain", "blocking"])
def test_traced_functions_heal(kind):
    with Busy(kind) as target:
        tracer = attach(target, "-R", "traced_step")
        target.advance(20)
        tracer.kill()
        wait_for_healing(target)


@pytest.mark.parametrize("kind", ["plain", "blocking", "ignoring"])
def test_the_next_tracer_clears_away_what_was_left(kind, engine):
    with Busy(kind) as target:
        target.advance()
        before = footprint(target.pid)
        for _ in range(3):
            tracer = attach(target, engine, *TRACED, "-P", "qsort")
            target.advance()
            tracer.kill()
        attach(target, "-P", "main").detach()
        assert footprint(target.pid) == before


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGABRT, signal.SIGQUIT], ids=str)
def test_a_crash_of_the_tracer(number, engine):
    quiet = {"ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":handle_segv=0"}
    with Busy("blocking") as target:
        tracer = attach(target, engine, *TRACED, env=quiet)
        target.advance(20)
        tracer.send_signal(number)
        tracer.wait(status=None)
        target.advance(1000)


def test_the_session_reads_up_to_its_last_chunk(engine):
    with Target(build("counter.c")) as target:
        tracer = attach(target, engine, "-A", "step@arg1")
        target.ask(100)
        wait_until(lambda: len(calls(complete=False)) == 100, "the calls to reach the disk")
        target.ask(100)
        tracer.kill()
        target.ask(100)
    recorded = [call.args["arg1"] for call in calls(complete=False)]
    assert 100 <= len(recorded) <= 200 and recorded == list(range(len(recorded)))
    assert not info()["complete"]
    replay = ptracer("replay")
    assert "incomplete" in replay.out + replay.err


def test_a_launched_program_outlives_it(engine):
    target = Busy("blocking", under=["-q", engine, *TRACED])
    target.advance(20)
    target.process.kill()
    target.process.wait()
    target.advance(1000)
    target.finish(status=None)
    wait_until(lambda: has_ended(target.pid), "the program to end")
    assert os.waitpid(target.pid, 0)[1] == 0


def test_its_whole_process_group_is_killed(engine):
    with Busy("blocking") as target:
        tracer = start_ptracer("-p", target.pid, engine, *TRACED, stderr=subprocess.DEVNULL,
                               process_group=0)
        wait_until(lambda: patched_text(target.pid), "the probes")
        target.advance(20)
        os.killpg(tracer.pid, signal.SIGKILL)
        tracer.wait()
        target.advance(1000)


def test_forked_workers_outlive_it(engine):
    with Target(build("situations/workers.c"), "server", 2) as target:
        tracer = attach(target, engine, "--children", *TRACED)
        target.ask("fork")
        tracer.kill()
        assert tracer_of(target.pid) == 0
        target.ask("fork")
        target.ask()
        with attach(target, engine, "--children", *TRACED):
            lines = target.ask()
        target.ask()
    check_trace(lines, calls("ptracer.data.2"))
