"""Clones, parts and inlined copies."""

import pytest

from harness import TARGETS, build, events, only, ptracer, run
from harness.values import line_of, traced

SOURCE = TARGETS / "values/clones.c"


def test_clones_keep_their_name_and_parameters():
    program = build(SOURCE)
    symbols = run("nm", program).out
    assert all(name in symbols for name in ("scaled.constprop", "second.isra", "ignored.isra"))
    first, again, second, ignored = traced(program, "-a", "-P", "scaled;second;ignored")
    assert [(call.fn, call.args["factor"], call.args["n"], call.ret)
            for call in (first, again)] == [("scaled", 3, 2, 6), ("scaled", 3, 5, 15)]
    assert first.enter["unavailable"] == {"unused": "optimised out"}
    assert (second.args, second.ret) == ({"pair": None, "extra": 10}, 12)
    assert (ignored.args, ignored.ret) == ({"n": 1}, None)
    assert "dropped" in ignored.exit["unavailable"]["ret"]


def test_clang_drops_parameters_with_no_sign():
    first, _, ignored = traced(build(SOURCE, compiler="clang"), "-a", "-P", "scaled;ignored")
    assert (first.args["unused"], first.args["n"], first.ret) == (None, 2, 6)
    assert (ignored.args, ignored.ret) == ({"n": 1}, None)


def test_one_call_is_one_event_across_a_part():
    program = build(SOURCE)
    assert "split.part" in run("nm", program).out
    ptracer("run", "-q", "-A", "split", program)
    assert [(event["ev"], event["args"]["n"]) for event in events() if event["ev"] != "exit"] == [
        ("enter", 1), ("enter", 11), ("inline", 2), ("inline", 12)]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_an_inlined_copy(compiler, level):
    program = build(SOURCE, level, compiler=compiler)
    ptracer("run", "-q", "-A", "tiny", "-T", "tiny@backtrace", program)
    [event] = only(events(), "inline", "tiny")
    assert event["args"] == {"step": 5}
    assert [(frame["fn"], frame["line"]) for frame in event["backtrace"][:2]] == [
        ("middle", line_of(SOURCE, "in middle")), ("host", line_of(SOURCE, "in host"))]
    assert event["backtrace"][2]["fn"] == "main"
    assert "[only inlined, in host]" in ptracer("list", program, "tiny").out


@pytest.mark.parametrize("compiler, flags", [("gcc", ["-fno-ipa-icf"]), ("clang", [])])
def test_a_parameter_that_is_assigned_at_once_is_not_mistaken(compiler, flags):
    program = build("values/reassigned.c", *flags, compiler=compiler)
    trace = traced(program, "-A", "copied;swapped;moved;reset;exported")
    assert len(trace) == 5
    assert all(call.args["a"] in (1, None) and call.args["b"] in (2, None) for call in trace)
    assert (trace[2].args, trace[4].args["b"]) == ({"a": 1, "b": 2}, 2)
