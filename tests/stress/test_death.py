"""Kills the tracer at random moments, and at each of its steps in turn."""

import os
import signal
import subprocess
import time
from itertools import count

import pytest

from harness import (Target, attach, build, footprint, patched_text, ptracer, start_ptracer,
                     status_of, tracer_of, wait_until)
from harness.examining import TRACED, failure_of, scenarios
from harness.lanes import BUSY_KINDS, Busy
from harness.sabotage import sabotaged

BRIEFLY = ["-q", *TRACED, "--duration=10ms"]


def start_holding(target, engine):
    """Returns at the moment that a new tracer has seized the target, or has been and gone."""
    tracer = start_ptracer("-p", target.pid, engine, *BRIEFLY, stderr=subprocess.DEVNULL)
    while status_of(target.pid)["TracerPid"] == "0" and tracer.poll() is None:
        os.sched_yield()
    return tracer


def test_killed_at_a_random_moment(engine, rng, scale, tally):
    """The moments span the whole hold: attaching, injecting, at work and detaching."""
    spans = {}

    def trial(kind):
        with Busy(kind, flat_out=True) as target:
            if kind not in spans:
                tracer, began = start_holding(target, engine), time.monotonic()
                wait_until(lambda: not tracer_of(target.pid), "the tracer to let go")
                spans[kind] = time.monotonic() - began
                tracer.wait()
            tracer = start_holding(target, engine)
            time.sleep(rng.uniform(0, spans[kind]))
            holding.append(bool(tracer_of(target.pid)))
            tracer.kill()
            tracer.wait()
            target.advance(20)

    holding, failures, trials = [], [], scale(30, 1000)
    while sum(holding) < trials and len(holding) < 10 * trials:
        kind = BUSY_KINDS[len(holding) % len(BUSY_KINDS)]
        if failure := failure_of(lambda: trial(kind)):
            failures.append(f"{kind}: {failure}")
        assert len(failures) < trials, failures
    tally(f"{engine}: {len(holding) - len(failures)} of {len(holding)} targets survived a tracer "
          f"killed at a random moment; {sum(holding)} were in its hold")
    assert not failures, "\n".join(failures)
    assert sum(holding) == trials


@pytest.mark.parametrize("source, arguments", [
    ("hazards/registers.c", ["waiting_across_attach"]),
    ("hazards/registers.c", ["running_across_attach"]),
    ("situations/busy.c", ["blocking", 2]),
    ("situations/busy.c", ["trapping", 2])], ids=["waiting", "running", "blocking", "trapping"])
def test_killed_before_each_step(source, arguments, engine, rng, scale, tally):
    """A step is a ptrace request or a write to the target. The last run is the first to finish."""
    def trial(step):
        with Target(build(source), *arguments) as target:
            before = footprint(target.pid)
            status = ptracer("-p", target.pid, engine, *BRIEFLY, "--count=3", status=None,
                             env=sabotaged(KILL_AT=step)).status
            statuses.append(status)
            assert status in (0, -signal.SIGKILL)
            target.ask()
            attach(target, engine, *TRACED).detach()
            assert patched_text(target.pid) == {}
            assert footprint(target.pid)["handled"][-2:] == before["handled"][-2:]
            target.ask()

    statuses, failures, stride = [], [], scale(29, 1)
    for step in count(rng.randint(1, stride), stride):
        if failure := failure_of(lambda: trial(step)):
            failures.append(f"step {step}: {failure}")
        if statuses[-1] != -signal.SIGKILL:
            break
    tally(f"{engine}: {len(statuses) - len(failures)} of {len(statuses)} {arguments[0]} targets "
          "survived a tracer killed before one of its steps")
    assert not failures, "\n".join(failures)
    assert len(statuses) > 1


# What the manual excepts: with no tracer to translate, a program that looks at its own action or
# mask for SIGTRAP, or at an interrupted address, can see the guard. And code that has no scratch
# page within reach is stepped in place, as without injection.
EXCEPTED = {
    "handled", "handled_for_a_while", "handled_once", "handler_makes_calls", "ignored", "blocked",
    "blocked_with_one_pending", "blocked_and_waited_for", "block_and_handler_are_inherited",
    "ignoring_survives_exec", "fault_and_retry", "fault_and_skip",
    "handler_looks_at_the_interrupted_address", "handler_steps_over_a_fault",
    "handler_blocks_every_signal", "second_signal_at_the_same_moment", "crowded_address_space",
}


def test_killed_in_the_middle_of_each_scenario(engine, rng, scale, tally):
    def trial(source, scenario):
        with Target(build(source), scenario) as target:
            tracer = attach(target, engine, *TRACED)
            began = time.monotonic()
            target.ask()
            target.send()
            time.sleep(rng.uniform(0, (time.monotonic() - began) / 2))
            tracer.kill()
            wait_until(lambda: not tracer_of(target.pid), "the target to be free")
            target.answer()
            target.ask()

    cases = [case for case in scenarios() if case[1] not in EXCEPTED]
    cases = scale(rng.sample(cases, 10), cases * 3)
    failures = [f"{source.stem}.{scenario}: {failure}" for source, scenario in cases
                if (failure := failure_of(lambda: trial(source, scenario)))]
    tally(f"{engine}: {len(cases) - len(failures)} of {len(cases)} awkward programs survived a "
          "tracer killed in mid-scenario")
    assert not failures, "\n".join(failures)
