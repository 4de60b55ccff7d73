"""Programs that manage their own pages."""

import pytest

from harness import (Target, attach, build, calls, footprint, patched_text, ptracer, status_of,
                     wait_until)

SPEC = ["-P", "traced_step"]
LOSS = "some calls may be missing"


def test_our_mappings_take_none_of_its_locked_memory(engine):
    with Target(build("situations/paging.c"), "locks") as target:
        target.ask()
        before = status_of(target.pid)["VmLck"]
        with attach(target, engine, *SPEC):
            target.ask()
            assert status_of(target.pid)["VmLck"] == before
    assert len(calls()) == 1


def test_a_program_with_no_vdso_gets_the_guard(engine):
    with Target(build("situations/paging.c"), "bare") as target:
        before = footprint(target.pid)
        with attach(target, engine, *SPEC) as tracer:
            target.ask()
            assert "no-inject" not in tracer.messages
            assert footprint(target.pid)["handled"] != before["handled"]
        assert footprint(target.pid) == before
    assert len(calls()) == 1


def test_discarded_breakpoints_come_back():
    program = build("situations/paging.c")
    with Target(program, "discards") as target, attach(target, *SPEC):
        target.ask(1)
        wait_until(lambda: str(program) in patched_text(target.pid), "the breakpoint's return")
        target.ask(0)
    assert len(calls()) >= 1
    assert LOSS in ptracer("info").out


@pytest.mark.parametrize("ending", ["detach", "exit"])
def test_a_loss_at_the_end_is_told(ending):
    with Target(build("situations/paging.c"), "discards") as target:
        with attach(target, *SPEC):
            target.ask(1)
            if ending == "exit":
                target.finish()
    assert LOSS in ptracer("info").out
