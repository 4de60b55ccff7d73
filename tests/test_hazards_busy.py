"""Attaching to and leaving programs that never rest: no call is missed, and nothing is left."""

import json
import signal

import pytest

from harness import Target, attach, build, calls, footprint, patched_text, ptracer, wait_until
from harness.examining import TRACED
from harness.lanes import BUSY_KINDS, Busy, check_lanes
from harness.procfs import states_of


@pytest.mark.parametrize("kind, injecting", [
    pytest.param(kind, injecting, id=kind + ("" if injecting else "-no-inject"))
    for kind in BUSY_KINDS for injecting in (True, False) if injecting or kind != "ignoring"])
def test_every_call_between_attach_and_detach(kind, injecting, engine):
    with Busy(kind) as target:
        for _ in range(2):
            with attach(target, engine if injecting else "--no-inject", *TRACED):
                since = target.advance()
                until = target.advance(20)
            assert patched_text(target.pid) == {}
            target.advance()
            check_lanes(calls(), since, until)


def test_a_hundred_busy_threads_and_the_control_socket_are_all_served():
    with Busy("plain", 100) as target:
        with attach(target, *TRACED):
            since = target.advance()
            [probe] = [probe for probe in json.loads(
                ptracer("-p", target.pid, "--status", "--json").out)["probes"] if probe["hits"]]
            assert probe["fn"] == "traced_step"
            until = target.advance(20)
    check_lanes(calls(), since, until)


@pytest.mark.parametrize("kind", ["plain", "blocking", "ignoring"])
def test_nothing_is_left(kind, engine):
    with Busy(kind, 8, flat_out=True) as target:
        target.advance()
        before = footprint(target.pid)
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            tracer = attach(target, engine, *TRACED, "-P", "malloc")
            target.advance()
            assert footprint(target.pid) != before
            tracer.detach(number)
            assert footprint(target.pid) == before


def test_no_inject_changes_only_breakpoint_bytes():
    with Target(build("situations/sampler.c"), "everything") as target:
        target.ask()
        before = footprint(target.pid)
        with attach(target, "--no-inject", *TRACED) as tracer:
            target.ask()
            wait_until(lambda: states_of(target.pid) == {"S"}, "the target to rest")
            during = footprint(target.pid)
    assert {byte for patches in during["text"].values() for byte in patches.values()} == {0xcc}
    assert during == {**before, "tracer": tracer.pid, "text": during["text"]}
