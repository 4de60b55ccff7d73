"""Jumps come and go under threads that spend nearly all of their time in stubs."""

import itertools
import shutil

import pytest

from harness import attach, calls, footprint, ptracer
from harness.lanes import Busy

EVERY = 1 << 14


def sparse(*more):
    """Every call goes through the stubs, and few enough come out for a test to read."""
    return ["-A", "traced_step@arg1", "-R", "traced_step@retval", *more,
            "-T", f"traced_step@if:(arg1 & {EVERY - 1}) == 0"]


def check_sparse(found):
    lanes = {}
    for call in found:
        x = call.args["arg1"]
        assert call.how == "cut" or call.ret == (x * 31 + 7) ^ (x >> 3), call
        lanes.setdefault(x >> 48, []).append(x)
    for numbers in lanes.values():
        assert numbers == list(range(numbers[0], numbers[-1] + 1, EVERY))
    return sum(map(len, lanes.values()))


@pytest.mark.parametrize("kind", ["plain", "ticking"])
def test_attach_and_detach(kind, scale, tally):
    cycles, seen = scale(10, 2000), 0
    with Busy(kind, flat_out=True) as target:
        target.advance()
        before = footprint(target.pid)
        for _ in range(cycles):
            with attach(target, "--engine=jump", *sparse()):
                # Under traps, as when a handler will return into the entry, that would take long.
                falls_back = "signal handler" in ptracer("-p", target.pid, "--status").out
                target.advance(100 if falls_back else 2 * EVERY)
            seen += check_sparse(calls())
            shutil.rmtree("ptracer.data.1")
        assert footprint(target.pid) == before
    assert seen >= 4 * cycles
    tally(f"jump: {cycles} cycles on the {kind} target at full speed, with no call missed")


def test_specs_change_between_jumps_and_traps(scale, tally):
    changes = itertools.cycle([
        ["-A", "traced_step@errno"], ["-P", "sched_yield;traced_leaf"],
        ["-o", "other", "-T", "traced_step@if:arg1 == 1,backtrace"], ["-o", "other", "-U", "."],
        ["-U", "sched_yield;traced_leaf"], ["-R", "traced_step@errno"]])
    rounds = scale(12, 1200)
    with Busy("ticking", flat_out=True) as target:
        with attach(target, "--engine=jump", *sparse()):
            target.advance(EVERY)
            for _ in range(rounds):
                ptracer("-p", target.pid, "--pending", *next(changes))
                target.advance(100)
        target.advance()
    assert check_sparse(calls(fn="traced_step"))
    tally(f"jump: {rounds} changes of spec at full speed, with no call missed or doubled")
