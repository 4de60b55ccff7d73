"""Awkward programs behave as they do untraced, and their traces are exact.

Every scenario in targets/hazards is found and run here, so a new one needs no line in this file.
"""

import pytest

from harness import Target, build, calls, footprint, ordinary_user, ptracer
from harness.examining import (TRACED, Examination, Way, check_trace, examine, scenarios,
                               spec_for)


def each(cases):
    return pytest.mark.parametrize("source, scenario", [
        pytest.param(source, scenario, id=f"{source.stem}.{scenario}")
        for source, scenario in cases])


@each(scenarios())
def test_scenario(source, scenario, way):
    examine(way, build(source), scenario, spec=spec_for(source))


# A breakpoint makes the kernel forget that SIGTRAP is ignored, which only injected code can mend.
NEED_INJECTION = [case for case in scenarios() if case[1] in ("ignored", "ignoring_survives_exec")]


# It also delivers one that was blocked.
HOLD_A_TRAP = [case for case in scenarios()
               if case[1] in ("blocked_with_one_pending", "blocked_and_waited_for",
                              "second_signal_at_the_same_moment")]


@each(case for case in scenarios() if case not in NEED_INJECTION + HOLD_A_TRAP)
def test_scenario_without_injection(source, scenario):
    examine(Way(attached=True, engine="no-inject"), build(source), scenario, spec=spec_for(source))


@each(HOLD_A_TRAP)
def test_let_go_without_injection(source, scenario):
    with Target(build(source), scenario, under=["-q", "--no-inject", *TRACED]) as target:
        target.ask()
        target.ask()
        target.finish()
        assert "has a blocked SIGTRAP pending" in target.errors


@each(NEED_INJECTION)
def test_refused_without_injection(source, scenario):
    with Target(build(source), scenario) as target:
        before = footprint(target.pid)
        assert "SIGTRAP" in ptracer("-p", target.pid, "--no-inject", *TRACED, status=1).err
        assert footprint(target.pid) == before
        target.ask()


BUILDS = {
    "unoptimised": ("gcc", "-O0"),
    "fixed-address": ("gcc", "-no-pie", "-fno-pie"),
    "static": ("gcc", "-static"),
    "static-pie": ("gcc", "-static-pie"),
    "musl": ("musl-gcc",),
    "musl-static": ("musl-gcc", "-static"),
    "clang-lld": ("clang", "-fuse-ld=lld"),
    "gold": ("gcc", "-fuse-ld=gold"),
    "no-plt": ("gcc", "-fno-plt"),
    "bind-now": ("gcc", "-Wl,-z,now,-z,relro", "-D_FORTIFY_SOURCE=2"),
    "cf-protection": ("gcc", "-fcf-protection=full", "-Wl,-z,ibtplt"),
    "stripped": ("gcc", "-s", "-rdynamic"),
    "packed": ("gcc", "-Os", "-fno-asynchronous-unwind-tables", "-Wl,-z,noseparate-code"),
}


def sampler(name):
    compiler, *flags = BUILDS[name]
    return build("situations/sampler.c", *flags, compiler=compiler)


@pytest.mark.parametrize("name", BUILDS)
def test_every_build_gives_the_same_trace(name, way):
    examine(way, sampler(name), "everything")


@pytest.mark.parametrize("name", [name for name in BUILDS if "static" not in name])
def test_library_calls_of_every_build(name, way):
    examination = Examination(way, sampler(name), "everything", spec=[*TRACED, "-P", ".@plt"],
                              rehearsals=1)
    examination.ask()
    examination.ask()
    found = examination.detach_and_finish()
    check_trace(examination.lines, [call for call in found if "traced_" in call.fn], depths=False)
    assert [call.how for call in found if call.fn == "getpgid"] == ["return"] * 2
    assert [call.how for call in found if "longjmp" in call.fn] == ["unwind"] * 4


@pytest.mark.parametrize("name", ["unoptimised", "static", "musl"])
def test_every_function_of_every_module(name, way):
    examination = Examination(way, sampler(name), "everything", spec=["-P", ".@*", *TRACED],
                              rehearsals=1)
    examination.ask()
    found = examination.detach_and_finish()
    check_trace(examination.lines, [call for call in found if "traced_" in call.fn], depths=False)
    assert sum("getpgid" in call.fn for call in found) == 1


@pytest.mark.parametrize("method", ["trap", "no-inject"])
@pytest.mark.parametrize("attached", [False, True], ids=["launched", "attached"])
def test_as_an_ordinary_user(attached, method):
    examine(Way(attached, method), sampler("unoptimised"), "everything", user=ordinary_user())


@pytest.mark.parametrize("flags", [["-static"], ["-static-libgcc", "-static-libstdc++", "-O0"]],
                         ids=["static", "own-unwinder"])
def test_exceptions_with_a_linked_in_unwinder(flags, way):
    program = build("hazards/exceptions.cc", *flags)
    examine(way, program, "handler_rejoins_at_the_return_address")


@pytest.mark.parametrize("rehearsals", [0, 1], ids=["unresolved", "resolved"])
@pytest.mark.parametrize("flags", [[], ["-Wl,-z,now"], ["-static"]], ids=["lazy", "now", "static"])
def test_memcmp_is_its_implementation(flags, rehearsals, way):
    program = build("situations/comparer.c", "-fno-builtin", *flags)
    examination = Examination(way, program, spec=["-A", "memcmp@arg3", "-R", "memcmp@retval/i32"],
                              rehearsals=rehearsals)
    examination.ask(3)
    found = [call for call in examination.detach_and_finish() if call.args["arg3"] >= 1000]
    assert [(call.fn, call.args["arg3"], call.ret) for call in found] == \
        [("memcmp", length, -1) for length in (1000, 1001, 1002)]


def test_a_program_started_through_the_loader(way):
    program = sampler("unoptimised")
    examine(way, "/lib64/ld-linux-x86-64.so.2", program, "everything",
            spec=["-A", "traced_.*@sampler@arg1", "-R", "traced_.*@sampler@retval"])


def test_the_entry_point_has_no_return(engine):
    ptracer("run", "-q", engine, "-P", "_start;main", build("counter.c"), input="1\n")
    assert [(call.fn, call.how) for call in calls()] == [("_start", "unwind"), ("main", "return")]
