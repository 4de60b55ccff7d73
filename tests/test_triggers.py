"""What steers a recording by itself: triggers, signals, libptracer-ctl, rotation and the ring."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import (BUILD, ROOT, Target, attach, build, calls, events, info, only, patched_text,
                     ptracer, tracer_of, wait_until)
from harness.orders import IDS, Orders, ids, outline, program, sessions, trace_orders

ROTATE_AT_SAVE = ["-T", "save@session_stop,session_start"]


def all_ids(base="ptracer.data"):
    return [ids(path) for path in sessions(base)]


def test_a_condition_records_nothing_that_was_not_asked_for(engine):
    trace_orders(engine, "-A", "handle@arg2/i32", "-T", "handle@if:id > 2 && retval < 0",
                 requests="10")
    assert [(call.args, call.exit.get("args"), call.ret) for call in calls()] == \
        [({"arg2": 0}, None, None)] * 2


def test_a_guarded_backtrace(engine):
    trace_orders(engine, "-T", "scan@if:retval == 1,backtrace")
    assert [[frame["fn"] for frame in call.enter.get("backtrace", [])][:3] for call in calls()] == \
        [["parse", "handle", "main"], [], []]


@pytest.mark.parametrize("options, expected", [
    (["--no-trace-from-start", "-T", "handle@if:arg1 == 3,trace_on"], [[3, 4, 5, 6, 7]]),
    (["--no-trace-from-start", "-T", "handle@if:retval < 0,trace_on"], [[5, 6, 7]]),
    (["-T", "handle@if:arg1 == 2,trace_off", "-T", "handle@if:arg1 == 6,trace_on"], [[0, 1, 6, 7]]),
    (["-T", "handle@if:retval < 0,session_stop"], [[0, 1, 2, 3, 4]]),
    (["--session=stop", "-T", "handle@if:arg1 & 2,session_start", "-T", "save@session_stop"],
     [[2, 3], [6, 7]]),
    (["-T", "handle@if:arg1 == 5,session_stop,session_start"], [[0, 1, 2, 3, 4], [5, 6, 7]]),
    (["-T", "handle@if:retval == 2,finish"], [[0, 1, 2]]),
], ids=str)
def test_triggers_steer(options, expected, engine):
    trace_orders(engine, *IDS, *options, requests="8")
    assert all_ids() == expected


def test_a_trigger_arms_the_callees_before_the_call_goes_on(engine):
    trace_orders(engine, "-P", "handle;scan", "--no-trace-from-start", "-T", "save@trace_on")
    assert outline() == "save .scan"


def test_finish_detaches_but_on_a_clients_base_it_ends_that_alone():
    with Orders() as target:
        tracer = attach(target, *IDS, "-T", "handle@if:retval == 3,finish")
        target.tell("-o", "short", *IDS, "-T", "handle@if:retval == 1,finish")
        target.ask(6)
        tracer.wait()
        assert patched_text(target.pid) == {}
    assert (ids(), ids("short")) == ([0, 1, 2, 3], [0, 1])


def test_signals_steer_and_do_not_reach_the_target(engine):
    with Orders() as target, attach(target, engine, *IDS, "--signal", "USR1@trace_off",
                                    "--signal", "SIGUSR2@trace_on"):
        target.tell("--signal", "HUP@session_stop,session_start")
        for number in signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP:
            target.ask(1)
            os.kill(target.pid, number)
        target.ask(1)
        target.tell("--signal", "HUP@clear")
        os.kill(target.pid, signal.SIGHUP)
        target.finish(-signal.SIGHUP)
    assert all_ids() == [[0, 2], [3]]


def steering():
    library = BUILD / ".libs"
    if not (library / "libptracer-ctl.so").exists():
        pytest.skip("libptracer-ctl is not built")
    return build("sessions/steering.c", f"-I{ROOT}/src/ctl", f"-L{library}",
                 f"-Wl,-rpath,{library}", "-lptracer-ctl")


def story(session):
    return [event["text"] if event["ev"] == "mark" else event["args"]["arg1"]
            for event in events(session) if event["ev"] in ("mark", "enter")]


def test_a_program_steers_its_own_trace(engine):
    with Target(steering(), under=["-q", engine, "-A", "step@arg1", "--trace=off"]) as target:
        target.ask("1 #unheard start 2 #warm 3 stop 4 start start 5 open close")
        assert story("ptracer.data.1") == [2, "warm", 3, 5]
        target.ask("6 close open 7")
    assert story("ptracer.data.2") == [7]


def test_its_calls_work_after_a_late_attach_and_marks_reach_every_base(engine):
    with Target(steering()) as target:
        target.ask("stop #early 1")
        with attach(target, engine, "-A", "step@arg1"):
            ptracer("-p", target.pid, "-o", "second", "--session=start")
            target.ask("2 #both stop 3")
        target.ask("start 4")
    assert (story("ptracer.data"), story("second")) == ([2, "both"], [2, "both", 3])


@pytest.mark.parametrize("form", ["binary", "json"])
def test_rotation_by_size_loses_and_doubles_nothing(form, engine):
    limit = {"binary": 4 << 10, "json": 100 << 10}[form]
    trace_orders(engine, *IDS, f"--format={form}", "--rotate-size", limit, requests="2000")
    assert sum(all_ids(), []) == list(range(2000))
    sizes = [max(file.stat().st_size for file in Path(path).iterdir()) for path in sessions()]
    assert len(sizes) > 1 and max(sizes) < 2 * limit


def test_a_long_list_of_probes_does_not_make_a_session_of_every_call():
    trace_orders(*IDS, "-P", "^[a-h]@libc", "-F", "handle", "--rotate-size", "1K", requests="200")
    assert len(sessions()) < 20


def test_rotation_that_would_leave_the_target_no_time_is_refused():
    refused = ptracer("run", "--rotate-time", "50us", program(), status=2)
    assert "the least is 10ms" in refused.err and not sessions()


def test_rotation_by_time_leaves_no_gap(engine):
    with Orders() as target, attach(target, engine, *IDS, "--rotate-time", "20ms"):
        wait_until(lambda: target.ask(1) or len(sessions()) > 3, "three rotations")
    found = sum(all_ids(), [])
    assert found == list(range(len(found)))
    spans = [info(path) for path in sessions()]
    assert all(a["end_ts"] >= b["start_ts"] for a, b in zip(spans, spans[1:]))


def test_keep_deletes_only_what_this_tracer_wrote():
    trace_orders(*IDS)
    with Orders() as target, attach(target, *IDS, "--keep", 3):
        target.tell("--session=rotate")
        shutil.rmtree("ptracer.data.2")
        shutil.copytree("ptracer.data.1", "stand-in")
        Path("stand-in").rename("ptracer.data.2")
        for _ in range(4):
            target.tell("--session=rotate")
        assert sessions() == [f"ptracer.data.{n}" for n in (1, 2, 5, 6, 7)]
        target.tell("--keep", 1)
    assert sessions() == [f"ptracer.data.{n}" for n in (1, 2, 7)]


def test_a_session_that_keep_cannot_delete_is_told_of():
    with Orders() as target, attach(target, *IDS, "--keep", 1, *ROTATE_AT_SAVE):
        Path("ptracer.data.1/notes").touch()
        assert "--keep: cannot delete" in target.tell("--session=rotate").err
        Path("ptracer.data.2/notes").touch()
        target.ask(2)
        wait_until(lambda: "2: Directory not empty" in target.tell("--status").err, "a message")
    assert sessions() == [f"ptracer.data.{n}" for n in (1, 2, 3)]


def test_a_session_that_ends_by_itself_has_the_threads_last_names():
    with Orders() as target, attach(target, *IDS, *ROTATE_AT_SAVE):
        target.ask(1)
        target.ask("name renamed")
        target.ask(1)
    assert [thread["name"] for thread in info("ptracer.data.1")["threads"]] == ["renamed"]


def test_the_ring_leaves_just_what_led_up_to_each_slow_call(engine):
    trace_orders(engine, *IDS, "-P", "main", "--ring", "16K",
                 "-T", "handle@if:dur > 25ms && arg2 != 0,snapshot",
                 requests="500;slow;3;slow;9")
    first, second = all_ids()
    assert 50 < len(first) < 400 and first == list(range(501 - len(first), 501))
    assert second == [501, 502, 503, 504]
    for path in sessions():
        outer, *inner = calls(path)
        assert (outer.fn, outer.how) == ("main", "cut")
        assert {(call.enter["depth"], call.how) for call in inner} == {(1, "return")}


def test_snapshots_on_command_keep_old_specs_backtraces_and_names(engine):
    with Orders() as target, attach(target, engine, *IDS, "--ring", "1M", "--keep", 2):
        target.ask("fork")
        target.ask("child")
        target.tell("-A", "handle@clear", "-T", "handle@backtrace")
        target.ask("hold")
        assert not sessions() and target.status()["sessions"][0]["ring"] == 1 << 20
        target.tell("--snapshot")
        assert [(call.args, call.how, "backtrace" in call.enter) for call in calls()] == \
            [({"arg1": 0}, "return", False), ({}, "cut", True)]
        assert [thread["name"] for thread in info()["threads"]] == ["orders"] * 2
        assert len(only(events(), "spec")) == 1
        target.ask()
        target.tell("--snapshot")
        assert [(call.how, call.enter["backtrace"][0]["fn"]) for call in calls()] == \
            [("return", "main")]
        target.tell("--snapshot")
    assert sessions() == ["ptracer.data.2", "ptracer.data.3"]


def test_from_the_disk_to_the_ring_and_back():
    with Orders() as target, attach(target, *IDS):
        for options in ["--ring", "1M"], ["--snapshot", "--ring", 0], ["--ring", "1M"]:
            target.ask(1)
            target.tell(*options)
        target.ask(1)
        assert tracer_of(target.pid) and str(program()) in patched_text(target.pid)
    assert all_ids() == [[0], [1], [2]]


def test_a_comparison_that_cannot_apply_to_one_function_of_many_does_not_hold_there(engine):
    assert trace_orders(engine, "-T", "^(handle|save)$@if:retval < 0", requests="5").err == ""
    assert outline() == "handle"
    trace_orders(engine, "-T", '^(handle|save)$@if:manner == "SLOW" || arg1 == 3', requests="5")
    assert outline() == "handle .save"
