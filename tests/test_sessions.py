"""Commanding a running tracer: live specs, sessions, several bases, and pauses."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import (Target, attach, calls, children_of, events, footprint, info, only,
                     patched_text, ptracer, tracer_of, wait_until)
from harness.lanes import Busy, check_lanes
from harness.orders import IDS, Orders, ids, outline, plugin, program, sessions


@pytest.fixture(params=["attached", "launched"])
def either_way(request, engine):
    if request.param == "launched":
        with Orders(under=["-q", engine, *IDS]) as target:
            yield target
    else:
        with Orders() as target, attach(target, engine, *IDS):
            yield target


@pytest.fixture
def target(engine):
    with Orders() as target, attach(target, engine, *IDS):
        yield target


def test_specs_add_up_take_new_formats_and_clear(either_way):
    target = either_way
    for options in [], ["-A", "handle@arg2/i32", "-R", "handle"], ["-A", "handle@arg1/p"], \
            ["-A", "handle@clear"], ["-R", "handle@clear", "-a"]:
        if options:
            target.tell(*options)
        target.ask(1)
    target.tell("--session=stop")
    found = calls()
    assert [(call.args, call.ret) for call in found[:2]] == \
        [({"arg1": 0}, None), ({"arg1": 1, "arg2": 0}, 1)]
    assert list(found[2].args.items()) == [("arg1", "0x2"), ("arg2", 0)]
    assert [(call.args, call.ret) for call in found[3:]] == \
        [({}, 3), ({"id": 4, "manner": "PLAIN"}, -1)]
    assert [event["text"] for event in only(events(), "spec")][1] == "-A handle@arg1/p"


@pytest.mark.parametrize("options, expected", [
    ("-U parse", "handle .scan .save ..scan"),
    ("-F save", "save .scan"),
    ("-N parse", "handle .save ..scan"),
    ("-H handle", "parse .scan save .scan"),
    ("-C save", "handle .save"),
    ("-D 2", "handle .parse .save"),
    ("-t 10s", ""),
    ("-T parse@depth=1", "handle .parse .save ..scan"),
    ("-U save -F save", "scan"),
    ("-N parse -T parse@clear", "handle .parse ..scan .save ..scan"),
])
def test_filters_work_live(options, expected, target):
    target.tell("--trace=off", "-P", "parse;scan;save")
    target.ask(1)
    target.tell("--trace=on")
    target.tell(*options.split())
    target.ask(1)
    target.tell("--session=stop")
    assert outline() == expected


def test_a_call_in_flight_keeps_its_spec(target):
    target.tell("-R", "handle")
    target.ask("hold")
    target.tell("-A", "handle@clear", "-R", "handle@clear", "-R", "handle@retval/p")
    target.ask()
    target.ask("hold")
    target.tell("-U", "handle")
    target.ask()
    target.ask(1)
    target.tell("--session=stop")
    assert [(call.args, call.ret) for call in calls()] == [({"arg1": 0}, 0), ({}, "0x1")]


@pytest.mark.parametrize("bad, status", [
    (["-P", "hendle"], 2), (["-A", "parse@nothing"], 2), (["-T", "scan@snapshot"], 2),
    (["--types", "absent"], 2), (["--no-follow"], 2), (["--session=start"], 1), (["--snapshot"], 1),
    (["-o", "absent/t"], 1), (["-o", "new", "-P", "hendle"], 2),
], ids=str)
def test_a_command_with_a_bad_part_changes_nothing(bad, status, target):
    before = target.status(), footprint(target.pid)
    target.tell("-P", "scan", "-R", "handle", "-a", "-t", "1s", "--trace=off", "--count", 1,
                "--signal", "USR1@finish", *bad, status=status)
    assert (target.status(), footprint(target.pid)) == before
    target.tell("-P", "parse")
    target.ask(2)
    target.tell("--session=stop")
    assert [(call.fn, call.args, call.ret) for call in calls()] == \
        [each for n in (0, 1) for each in (("handle", {"arg1": n}, None), ("parse", {}, None))]
    assert [path.name for path in Path().iterdir()] == ["ptracer.data.1"]


def test_stop_start_and_rotate(either_way):
    target = either_way
    target.ask(1)
    target.tell("--session=end")
    assert ids("ptracer.data.1") == [0]
    target.ask(1)
    assert "start" in target.tell("--session=rotate", status=1).err
    target.tell("--session=start")
    target.ask(1)
    target.ask("hold")
    target.tell("--session=rotate", "--format=json", "-P", "scan")
    assert [call.how for call in calls("ptracer.data.2")] == ["return", "cut"]
    target.ask()
    target.ask(1)
    assert [(Path(row["path"]).name, row["recording"], row["events"])
            for row in target.status()["sessions"]] == \
        [("ptracer.data.1", False, 2), ("ptracer.data.2", False, 4), ("ptracer.data.3", True, 8)]
    target.tell("--detach")
    assert (tracer_of(target.pid), patched_text(target.pid)) == (0, {})
    assert outline("ptracer.data.3") == "scan scan handle .scan"


def test_each_session_lists_its_own_probes_and_every_change_in_order(target):
    target.tell("--session=rotate", "-U", "handle", "-P", "parse")
    target.tell("--session=stop")
    target.tell("--session=start", "-U", "parse", "-P", "save")
    changes = ["-P scan", "-U scan", "-P scan"]
    for change in changes:
        target.tell(*change.split())
    target.tell("--session=rotate")
    target.ask(2)
    target.tell("--session=stop")
    found = [info(path) for path in sessions()]
    assert [sorted(probe["fn"] for probe in about["probes"]) for about in found] == \
        [["handle"], ["parse"], ["save", "scan"], ["save", "scan"]]
    assert found[2]["later_specs"] == found[3]["specs"][-3:] == changes
    assert outline() == "scan scan save .scan"


def test_a_session_stands_alone():
    shutil.copy(program(), "orders")
    with Target("./orders") as target, attach(target, "-a", "-P", "handle"):
        target.ask(1)
        ptracer("-p", target.pid, "--session=rotate")
        target.ask(1)
    Path("orders").unlink()
    shutil.rmtree("ptracer.data.1")
    Path("ptracer.data.2").rename("moved")
    assert [call.args for call in calls("moved")] == [{"id": 1, "manner": "PLAIN"}]
    assert [thread["name"] for thread in info("moved")["threads"]] == ["orders"]


def test_bases_record_at_once_each_with_its_own_specs(target):
    Path("elsewhere").mkdir()
    target.tell("-o", "failed", *IDS, "-T", "handle@if:retval < 0", cwd="elsewhere")
    target.tell("-o", "inner", "-P", "scan;save", "-D", 1)
    target.tell("-o", "copy", "--session=start")
    target.ask(2)
    target.tell("-o", "inner", "--session=stop")
    target.tell("--trace=off")
    target.ask(3)
    target.tell("-o", "elsewhere/../elsewhere/failed", "--session=rotate")
    target.tell("-o", "inner", "--session=start")
    target.ask(1)
    assert "--status" in target.tell("-o", "unheard", "--session=stop", status=1).err
    target.tell("--detach")
    assert (ids(), ids("copy"), ids("elsewhere/failed.1")) == ([0, 1], list(range(6)), [4])
    assert (outline("inner.1"), outline("inner.2")) == ("scan scan save", "scan save")


@pytest.mark.parametrize("base", ["ptracer.data", "other"])
def test_a_clients_limits_end_its_session_alone(base, target):
    def is_closed():
        return not target.status("-o", base)["open"]

    target.tell("-o", base, *IDS, "--count", 2)
    target.ask(5)
    wait_until(is_closed, "the count to end it")
    target.tell("-o", base, "--session=start", "--duration", "20ms")
    wait_until(is_closed, "the time to end it")
    target.tell("-o", base, "--session=start")
    target.ask(3)
    target.tell("--detach")
    assert [ids(path) for path in sessions(base)] == [[0, 1], [], [5, 6, 7]]


def test_many_clients_at_once(target):
    def client(number):
        target.tell("-o", f"base{number}", "-A", "scan@arg1", "--session=stop")
        target.tell("--session=rotate")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(client, range(8)))
    assert len(sessions()) == 9


@pytest.mark.parametrize("idle, wake", [("--no-trace-from-start", "--trace=on"),
                                        ("--session=stop", "--session=start")])
def test_bookkeeping_goes_on_while_nothing_is_recorded(idle, wake, engine):
    with Orders(under=["-q", engine, *IDS, "-P", "discount", idle]) as target:
        for request in 2, "thread", "fork", f"load {plugin()}", "helper", "child", "plugin":
            target.ask(request)
        assert not {str(program()), str(plugin())} & set(patched_text(target.pid))
        target.tell(wake)
        for request in "helper", "child", "plugin":
            target.ask(request)
    assert (sessions(), outline(), ids()) == (["ptracer.data.1"], "handle handle discount", [4, 5])
    assert sorted((each["pid"] == target.pid, each["name"]) for each in info()["threads"]) == \
        [(False, "orders"), (True, "helper"), (True, "orders")]


def test_a_pause_cuts_open_calls_and_leaves_no_patch_in_the_program(target):
    target.ask("hold")
    target.tell("--trace=off")
    assert str(program()) not in patched_text(target.pid)
    assert target.status()["paused"] and not target.status()["sessions"][0]["recording"]
    target.tell("--trace=on")
    target.ask()
    target.ask(1)
    target.tell("--session=stop")
    assert [(call.how, call.enter["depth"]) for call in calls()] == [("cut", 0), ("return", 0)]


def test_a_filter_holds_through_pauses_and_rotations(engine):
    with Orders(under=["-q", engine, *IDS, "-F", "main"]) as target:
        for options in ["--trace=off"], ["--trace=on"], ["--session=rotate"]:
            target.ask(1)
            target.tell(*options)
        target.ask(1)
    assert [ids(path) for path in sessions()] == [[0, 2], [3]]


def test_a_call_in_doubt_is_judged_whole_after_a_rotation(target):
    target.tell("-T", "handle@if:retval == 0")
    target.ask("hold")
    target.tell("--session=rotate")
    target.ask()
    target.tell("--session=stop")
    assert [ids(path) for path in sessions()] == [[], [0]]


def test_ends_are_aligned_on_a_busy_target(engine):
    spec = ["-A", "traced_step@arg1", "-R", "traced_step"]
    with Busy("napping") as target, attach(target, engine, *spec, "--session=stop"):
        for _ in range(3):
            ptracer("-p", target.pid, "--session=start")
            since, until = target.advance(), target.advance(20)
            ptracer("-p", target.pid, "--session=stop")
            check_lanes(calls(), since, until)
            assert target.pid not in [thread["tid"] for thread in info()["threads"]]


def test_status(target):
    target.tell("-P", "save", "-P", "later", "--pending")
    target.ask(4)
    target.tell("-R", "handle")
    status = target.status()
    assert status["tracer"] == tracer_of(target.pid)
    assert [(probe["fn"], probe["module"], probe["hits"]) for probe in status["probes"]] == \
        [("handle", "orders", 4), ("save", "orders", 2)]
    shown = target.tell("--status").out
    assert all(word in shown for word in ("recording", "ptracer.data.1", "handle@orders", "later"))
    last = target.tell("--detach", "--status")
    assert "never matched" in last.err and "finished" in last.out and "recording" not in last.out


def test_a_duration_given_while_stopped_is_for_the_next_session():
    with Orders() as target, attach(target, *IDS, "--session=stop"):
        target.tell("--duration", "20ms")
        target.tell("--session=start")
        wait_until(lambda: not target.status()["open"], "the time to end it")
        assert info()["end_ts"] - info()["start_ts"] >= 20_000_000
        target.tell("--session=start")
        target.ask("slow")
        assert target.status()["open"]


def test_a_new_format_and_a_new_period_apply_from_the_next_session():
    with Orders() as target, attach(target, *IDS):
        assert "from the next session" in target.tell("--format=json").err
        target.ask(1)
        target.tell("--rotate-time", "10ms")
        wait_until(lambda: len(sessions()) > 1, "a rotation")
        target.tell("--rotate-time", 0)
    assert [info(path)["format"] for path in sessions()[:2]] == ["binary", "json"]
    assert ids("ptracer.data.1") == [0]


def test_a_count_turns_away_the_calls_that_a_filter_held_back():
    with Orders() as target, attach(target, *IDS, "-P", "parse;scan", "-t", "25ms", "-T",
                                    "parse@time=0") as tracer:
        target.tell("--count", 1)
        target.ask("slow")
        wait_until(lambda: not target.status()["open"], "the count to end it")
        tracer.detach()
    assert outline() == "handle"


def test_a_rotation_names_the_new_session_in_its_own_status():
    with Orders() as target, attach(target, *IDS):
        listed = target.status("--session=rotate")["sessions"]
    assert [(Path(each["path"]).name, each["open"]) for each in listed] == \
        [("ptracer.data.1", False), ("ptracer.data.2", True)]


def test_status_shortens_a_long_list_of_idle_probes():
    with Orders() as target, attach(target, *IDS, "-P", "^wcs@libc"):
        target.ask(2)
        count = len(target.status()["probes"])
        lines = target.tell("--status").out.splitlines()
    assert lines[-11].split() == ["trap", "2", "handle@orders"]
    assert lines[-1].strip() == f"and {count - 10} more with no hits; --json lists them"


def test_a_module_that_is_not_loaded_yet_is_waited_for():
    with Orders() as target, attach(target, *IDS):
        assert "'discount' is pending" in target.tell("-P", "discount@libdiscount").err
        target.ask(f"load {plugin()}")
        target.ask("plugin")
    assert outline() == "discount"


def test_a_snapshot_names_the_threads_that_have_ended():
    with Orders() as target, attach(target, *IDS, "--ring", "1M"):
        target.ask("fork")
        target.ask("child")
        [child] = children_of(target.pid)
        os.kill(child, signal.SIGKILL)
        wait_until(lambda: target.status()["processes"] == 1, "the child to end")
        target.tell("--snapshot")
    assert [(each["tid"], each["name"]) for each in info()["threads"]] == [(child, "orders")]
