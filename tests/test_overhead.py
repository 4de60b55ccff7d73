"""--max-overhead, and the warning that stands in for it."""

import os
import signal

from harness import (Target, attach, build, events, info, only, ptracer, status_of, strict_json,
                     wait_until)


def spin(target, milliseconds):
    """Returns how many calls of `proceed` and of `rarely` there have been."""
    return [int(word) for word in target.ask(f"spin {milliseconds}")[0].split()]


def probe_of(target, function):
    status = strict_json(ptracer("-p", target.pid, "--status", "--json").out)
    return next(probe for probe in status["probes"] if probe["fn"] == function)


def hits_of(target, function):
    return probe_of(target, function)["hits"]


def test_a_hot_probe_is_sampled_and_a_cold_one_is_whole(engine):
    with Target(build("situations/logged.c")) as target:
        with attach(target, engine, "--max-overhead", 0.5, "-A", "proceed@arg1", "-P", "rarely"):
            spin(target, 200)
            first = hits_of(target, "proceed")
            wait_until(lambda: spin(target, 200) and hits_of(target, "proceed") > first, "a sample")
            made, slices = spin(target, 50)
    trace = events()
    numbers = [event["args"]["arg1"] for event in only(trace, "enter", "proceed")]
    assert 0 < len(numbers) < made / 20
    assert {event["how"] for event in only(trace, "exit")} == {"return"}
    assert any(b - a > 1000 for a, b in zip(numbers, numbers[1:]))
    assert len(only(trace, "enter", "rarely")) == slices
    rests = only(trace, "throttled")
    assert {event["fn"] for event in rests} == {"proceed"}
    assert sum(event["dur"] for event in rests) > 0.2e9 and sum(event["count"] for event in rests)
    assert all(event["estimated"] for event in rests) and info()["throttled_estimated"]
    for reader in "info", "report", "replay":
        assert "throttled" in ptracer(reader).out.lower(), reader
    for reader in "report --format=csv", "graph", "export --format=folded":
        assert "is a guess" in ptracer(*reader.split()).err, reader


def test_calls_that_a_stub_rejects_are_charged():
    with Target(build("situations/logged.c")) as target:
        with attach(target, "--engine=jump", "--max-overhead", 0.5, "-P", "rarely",
                    "-T", "proceed@if:arg1 == 7"):
            spin(target, 300)
            assert hits_of(target, "proceed") == 1
    assert {event["fn"] for event in only(events(), "throttled")} == {"proceed"}


def test_a_wait_for_room_is_charged():
    """The records cost a tenth of the credit that the budget starts with."""
    with Target(build("situations/logged.c")) as target:
        with attach(target, "--engine=jump", "--max-overhead", 1, "-b", "4K",
                    "-P", "proceed") as tracer:
            os.kill(tracer.pid, signal.SIGSTOP)
            wait_until(lambda: status_of(tracer.pid)["State"].startswith("T"), "the stop")
            target.ask("calls 500")
            os.kill(tracer.pid, signal.SIGCONT)
            wait_until(lambda: probe_of(target, "proceed")["throttled_ns"], "a rest")


def test_a_client_sets_and_lifts_the_limit(engine):
    with Target(build("situations/logged.c")) as target:
        with attach(target, engine, "--session=stop", "-A", "proceed@arg1"):
            ptracer("-p", target.pid, "--max-overhead", 0.1, "--session=start")
            made, _ = spin(target, 200)
            ptracer("-p", target.pid, "--max-overhead", 0)
            target.ask("calls 500")
    trace = events()
    assert only(trace, "throttled")
    assert [event["args"]["arg1"] for event in only(trace, "enter")[-500:]] == \
        list(range(made, made + 500))


def test_a_bad_slowdown_is_pointed_out_once():
    with Target(build("situations/logged.c"), under=["-q", "-P", "proceed;rarely"]) as target:
        spin(target, 100)
        assert "slowing" not in target.errors
        wait_until(lambda: spin(target, 500) and "slowing" in target.errors, "the warning")
        spin(target, 1100)
    warnings = [line for line in target.errors.splitlines() if "slowing" in line]
    assert len(warnings) == 1
    assert all(part in warnings[0] for part in ("proceed", "--engine=jump", "--max-overhead"))
