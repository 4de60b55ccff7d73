"""`ptracer -p`: taking hold of a running process, and letting go."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import (PTRACER, Target, Tracer, attach, build_text, calls, descriptors, footprint,
                     info, ordinary_user, patched_text, ptracer, run, start_ptracer, tracer_of,
                     wait_until)
from harness.commands import PATIENCE
from harness.orders import IDS, Orders, ids, outline, sessions


def attach_in_front(target, *args, **options):
    tracer = start_ptracer("-p", target.pid, *args, stderr=subprocess.PIPE, **options)
    wait_until(lambda: tracer_of(target.pid), "the tracer to take hold")
    target.status()
    return tracer


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_detaches(number, level):
    with Orders(level) as target:
        target.ask(2)
        before = footprint(target.pid)
        tracer = attach_in_front(target, *IDS)
        target.ask(2)
        target.ask("hold")
        tracer.send_signal(number)
        said = tracer.communicate(timeout=PATIENCE)[1].decode()
        assert (tracer.returncode, footprint(target.pid)) == (0, before)
        target.ask()
    assert [(call.args["arg1"], call.how) for call in calls()] == \
        [(2, "return"), (3, "return"), (4, "cut")]
    assert "handle(arg1=3)" in said and said.endswith("6 events in ptracer.data.1\n")


def test_nohup():
    with Orders() as target:
        tracer = attach_in_front(target, *IDS,
                                 prepare=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
        tracer.send_signal(signal.SIGHUP)
        target.status()
        target.ask(1)
    assert (tracer.wait(PATIENCE), ids()) == (0, [0])


def test_an_ordinary_user():
    with Orders(user=ordinary_user()) as target, attach(target, *IDS, user=ordinary_user()):
        target.ask(2)
    assert ids() == [0, 1]


def test_a_call_that_began_earlier_leaves_no_event():
    with Orders() as target:
        target.ask("hold")
        with attach(target, "-P", "handle;parse"):
            target.ask()
    assert outline() == "parse"


def test_duration():
    with Orders() as target:
        ptracer("-p", target.pid, *IDS, "--duration", "100ms")
        assert (tracer_of(target.pid), patched_text(target.pid)) == (0, {})
    summary = info()
    assert summary["complete"] and summary["end_ts"] - summary["start_ts"] >= 100e6


@pytest.mark.parametrize("count, expected", [(1, "handle"), (4, "handle .parse ..scan handle")])
def test_count_records_that_many_calls_with_their_returns(count, expected):
    with Orders() as target:
        tracer = attach(target, "-P", "handle;parse;scan", "--count", count)
        target.ask(9)
        tracer.wait()
        assert patched_text(target.pid) == {}
    assert outline() == expected and {call.how for call in calls()} == {"return"}


def test_count_counts_only_what_the_filters_keep():
    with Orders() as target:
        tracer = attach(target, *IDS, "-T", "handle@if:retval < 0", "--count", 2)
        target.ask(20)
        tracer.wait()
    assert ids() == [4, 9]


def test_the_background_holds_no_terminal_and_no_pipe():
    reading, writing = os.pipe()
    with Orders() as target:
        with attach(target, *IDS, pass_fds=[writing]) as tracer:
            os.close(writing)
            assert os.read(reading, 1) == b""
            assert os.getsid(tracer.pid) == tracer.pid
            assert {descriptors(tracer.pid)[fd] for fd in range(3)} == {"/dev/null"}
    os.close(reading)


def test_two_first_attaches_at_once_make_one_tracer():
    with Orders() as target, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: target.tell("-P", name, "--background"),
                      ["handle", "parse", "scan"]))
        with Tracer(tracer_of(target.pid)):
            target.ask(1)
    assert (sessions(), outline()) == (["ptracer.data.1"], "handle .parse ..scan")


def test_several_processes_share_a_session():
    with Orders() as first, Orders() as second, Orders() as third:
        ptracer("-p", f"{second.pid},{first.pid},{first.pid}", *IDS, "--background")
        with Tracer(tracer_of(first.pid)):
            second.tell("-R", "handle")
            mixed = ptracer("-p", f"{first.pid},{third.pid}", "-P", "scan", status=1)
            assert f"does not trace {third.pid}" in mixed.err
            first.ask(1)
            first.finish()
            second.ask(2)
    assert [(call.enter["pid"], call.ret) for call in calls()] == \
        [(first.pid, 0), (second.pid, 0), (second.pid, 1)]


def test_children_spares_a_ptracer_that_is_one_of_them():
    script = '"$0" -p $$ --children -P chdir --background; cd .; "$0" -p $$ --status --json; true'
    assert '"processes":2,' in run("bash", "-c", script, PTRACER).out  # the shell and the client


def test_children_that_are_left_out_are_mentioned():
    with Orders() as target:
        with attach(target, *IDS) as tracer:
            assert tracer.messages == ""
        target.ask("fork")
        with attach(target, *IDS) as tracer:
            assert "1 descendant" in tracer.messages and "--children" in tracer.messages


def test_what_the_background_could_not_say_stays_with_the_session():
    source = ".globl _start\n_start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n"  # exit(0)
    old = build_text("old.S", source, "-m32", "-nostdlib", "-static")
    script = f"echo ready $$; read line; {old} || echo unable; echo ok; read line; true"
    with Target("sh", "-c", script) as target, attach(target, "-P", "chdir"):
        if target.ask():
            pytest.skip("this kernel runs no 32-bit programs")
        assert "32-bit" in ptracer("-p", target.pid, "--status").out
        ptracer("-p", target.pid, "--session=rotate")
    for session in "ptracer.data.1", "ptracer.data.2":
        assert "32-bit" in str(info(session)["warnings"])
        assert "32-bit" in ptracer("replay", session).err
