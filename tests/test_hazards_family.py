"""Which processes are traced: new children, existing ones, and lists."""

import signal
import subprocess

import pytest

from harness import (Target, Tracer, attach, build, calls, children_of, footprint, patched_text,
                     ptracer, start_ptracer, tracer_of, wait_until)
from harness.commands import in_namespaces
from harness.examining import TRACED, Examination, check_trace, scenarios


def server(workers):
    return build("situations/workers.c"), "server", workers


def made_by(pids, lines):
    return [line for line in lines if line.startswith("call ") and int(line.split()[1]) in pids]


def code_of(pid):
    """What a child has of its parent's footprint."""
    whole = footprint(pid)
    return {key: whole[key] for key in ("tracer", "text", "mappings", "handled", "ignored")}


def test_no_follow_leaves_children_clean(way):
    examination = Examination(way, *server(1), spec=["--no-follow", *TRACED])
    born = [int(examination.ask("fork")[0]) for _ in range(3)]
    examination.ask()
    for child in born:
        assert (tracer_of(child), patched_text(child)) == (0, {})
        assert not int(footprint(child)["handled"], 16) & 1 << signal.SIGTRAP - 1
    if way.attached:
        assert code_of(born[0]) == code_of(min(set(children_of(examination.pid)) - set(born)))
    found = [call for call in examination.finish() if call.args["arg1"] != 1000]
    check_trace(made_by({examination.pid}, examination.lines), found)


@pytest.mark.parametrize("source, scenario", [
    pytest.param(source, scenario, id=scenario) for source, scenario in scenarios()
    if scenario in ("both_sides_return", "from_several_threads", "raw_system_calls",
                    "process_that_shares_memory", "vfork_child_calls", "posix_spawn")])
def test_no_follow_harms_no_child(source, scenario, way):
    examination = Examination(way, build(source), scenario, spec=["--no-follow", *TRACED],
                              rehearsals=1)
    examination.ask()
    found = examination.detach_and_finish()
    assert {call.enter["pid"] for call in found} == {examination.pid}
    check_trace(made_by({call.enter["tid"] for call in found}, examination.lines), found)


def test_existing_children_are_left_alone(engine):
    with Target(*server(2)) as target:
        with attach(target, engine, *TRACED):
            assert [tracer_of(child) for child in children_of(target.pid)] == [0, 0]
            lines = target.ask()
    check_trace(made_by({target.pid}, lines), calls())


def test_children_takes_in_the_whole_tree(engine):
    with Target("sh", "-c", '"$@"; exit $?', "sh", *server(3)) as target:
        workers = children_of(target.pid)
        before = [footprint(pid) for pid in workers]
        with attach(target.process.pid, engine, "--children", *TRACED):
            lines = target.ask() + target.ask("fork") + target.ask()
        assert [footprint(pid) for pid in workers] == before
        target.ask()
    check_trace(lines, calls())


def test_a_list_of_processes(engine):
    with Target(*server(3)) as target, Target(build("situations/successor.c")) as other:
        first, second, spared = children_of(target.pid)
        ptracer("-p", f"{first},{second},{other.pid}", "--background", engine, *TRACED)
        with Tracer(tracer_of(first)) as tracer:
            assert [tracer_of(pid) for pid in (second, other.pid, spared, target.pid)] == \
                [tracer.pid, tracer.pid, 0, 0]
            lines = target.ask() + other.ask()
            other.finish()
            lines += target.ask()
    check_trace(made_by({first, second, other.pid}, lines), calls())


def test_a_list_with_a_bad_member_changes_nothing(engine):
    with Target(*server(0)) as good, Target(build("situations/successor.c", "-m32")) as bad:
        before = footprint(good.pid)
        result = ptracer("-p", f"{good.pid},{bad.pid}", engine, *TRACED, status=1)
        assert str(bad.pid) in result.err and "32-bit" in result.err
        assert footprint(good.pid) == before
        good.ask()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=str)
def test_detach_does_not_wait_for_idle_workers(number, engine):
    with Target(*server(0)) as target:
        before = code_of(target.pid)
        tracer = start_ptracer("-p", target.pid, engine, *TRACED, stderr=subprocess.DEVNULL)
        wait_until(lambda: patched_text(target.pid), "the probes")
        ptracer("-p", target.pid, "--status")
        lines = [line for _ in range(8) for line in target.ask("fork")] + target.ask()
        tracer.send_signal(number)
        assert tracer.wait(20) == 0
        for pid in target.pid, *children_of(target.pid):
            assert code_of(pid) == before
        target.ask()
    check_trace(lines, calls())


def test_a_child_that_is_stuck_in_its_exit_is_given_up_and_its_parent_traced():
    with Target(*in_namespaces("--pid"), build("situations/dying_child.c")) as target:
        with attach(target, "--children", "-P", "serve") as tracer:
            assert "is exiting" in tracer.messages or "has exited" in tracer.messages
            target.ask(1)
    assert len(calls()) == 1
