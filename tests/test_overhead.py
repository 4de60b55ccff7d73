"""--max-overhead, and the warning that stands in for it."""

from harness import Target, attach, build, events, only, ptracer, strict_json, wait_until


def spin(target, milliseconds):
    """Returns how many calls of `proceed` and of `rarely` there have been."""
    return [int(word) for word in target.ask(f"spin {milliseconds}")[0].split()]


def hits_of(target, function):
    status = strict_json(ptracer("-p", target.pid, "--status", "--json").out)
    return sum(probe["hits"] for probe in status["probes"] if probe["fn"] == function)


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
    for reader in "info", "report", "replay":
        result = ptracer(reader)
        assert "throttled" in result.out + result.err, reader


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
