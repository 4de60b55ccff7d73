"""Attaches and detaches, over and over."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Target, attach, build, calls, footprint, info, patched_text
from harness.examining import TRACED, failure_of, scenarios
from harness.lanes import BUSY_KINDS, Busy, check_lanes


def cycle(target, engine, check):
    with attach(target, engine, *TRACED):
        if check:
            since, until = target.advance(), target.advance()
    if check:
        check_lanes(calls(), since, until)
        probe, = (probe for probe in info()["probes"] if probe["fn"] == "traced_step")
        assert f"--engine={probe['engine']}" == engine or "signal handler" in probe["reason"]
    shutil.rmtree("ptracer.data.1")


def test_eight_hammering_threads(engine, scale, tally):
    cycles = scale(50, 10_000)
    with Busy("plain", 8, flat_out="trap" in engine) as target:
        target.advance()
        before = footprint(target.pid)
        for number in range(cycles):
            cycle(target, engine, check=number % 50 == 0)
            assert number % 25 or footprint(target.pid) == before, f"cycle {number}"
        target.advance()
        assert footprint(target.pid) == before
    tally(f"{engine}: {cycles} cycles of attach and detach on eight busy threads, with no fault")


@pytest.mark.parametrize("kind", BUSY_KINDS[1:])
def test_other_busy_programs(kind, engine, scale, tally):
    cycles = scale(5, 500)
    with Busy(kind, flat_out="trap" in engine) as target:
        for number in range(cycles):
            cycle(target, engine, check=number % 5 == 0)
        target.advance()
        assert patched_text(target.pid) == {}
    tally(f"{engine}: {cycles} cycles on the {kind} target, with no fault")


def disturb(source, scenario, cycles, engine, rng):
    """The rounds never stop, so attach and detach fall wherever the program happens to be."""
    with Target(build(source), scenario) as target, ThreadPoolExecutor(1) as driver:
        enough = threading.Event()
        rounds = driver.submit(run_rounds, target, enough)
        try:
            for _ in range(cycles):
                with attach(target, engine, *TRACED):
                    time.sleep(rng.uniform(0, 0.005))
                calls()
                shutil.rmtree("ptracer.data.1")
        finally:
            enough.set()
            rounds.result()


def test_in_the_middle_of_each_scenario(engine, rng, scale, tally):
    cases = scale(rng.sample(scenarios(), 8), scenarios())
    failures = [f"{source.stem}.{scenario}: {failure}" for source, scenario in cases
                if (failure := failure_of(
                    lambda: disturb(source, scenario, scale(2, 20), engine, rng)))]
    tally(f"{engine}: {len(cases) - len(failures)} of {len(cases)} awkward programs were attached "
          "to and left in mid-scenario, with no fault")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("scenario", ["handled_once", "ignoring_survives_exec"])
def test_while_the_action_for_sigtrap_changes(scenario, rng):
    disturb("hazards/own_traps.c", scenario, 8, "--engine=trap", rng)


def run_rounds(target, enough):
    while not enough.is_set():
        target.ask()
