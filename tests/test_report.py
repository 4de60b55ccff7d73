"""report, graph and info, held to figures that are worked out here from the events."""

import csv
import io
import math
from collections import defaultdict

import pytest

from harness import calls, info, ptracer, strict_json
from harness.authoring import START, Script
from harness.stories import AWKWARD, awkward, random_calls, shop


def report(*options):
    return strict_json(ptracer("report", "--format=json", *options).out)


def rank(times, share):
    return sorted(times)[math.ceil(len(times) * share) - 1]


def track_of(call):
    return call.enter.get("track", call.enter["tid"])


def covered(group):
    """The time in which any of the calls is open, summed over the tracks."""
    total, reached = 0, defaultdict(int)
    for call in group:
        total += max(0, call.exit["ts"] - max(call.enter["ts"], reached[track_of(call)]))
        reached[track_of(call)] = max(reached[track_of(call)], call.exit["ts"])
    return total


def self_times(every):
    own, latest = {}, {}
    for call in every:
        own[id(call)] = call.exit["dur"]
        latest[track_of(call), call.enter["depth"]] = call
        if call.enter["depth"]:
            own[id(latest[track_of(call), call.enter["depth"] - 1])] -= call.exit["dur"]
    return own


def test_the_table():
    shop().store()
    assert ptracer("report", "-n", 3).out == """\
CALLS      TOTAL       SELF        MIN        P50        P99        MAX  FUNCTION
    1  76.800 us   1.000 us  76.800 us  76.800 us  76.800 us  76.800 us  main
    3  75.800 us   6.500 us  15.600 us  25.100 us  35.100 us  35.100 us  handle
    3  60.300 us  60.000 us  10.100 us  20.100 us  30.100 us  30.100 us  lookup
"""


@pytest.mark.parametrize("options, key_of", [
    ([], lambda call: (None, None)),
    (["--by", "n"], lambda call: (None, call.args["n"])),
    (["--by", "n/i32"], lambda call: (None, call.args["n"])),
    (["--by", "retval"], lambda call: (None, call.ret)),
    (["--by-thread"], lambda call: (call.enter["tid"], None)),
    (["--by-thread", "--by", "n"], lambda call: (call.enter["tid"], call.args["n"])),
])
def test_figures_of_random_recursive_calls(rng, options, key_of):
    random_calls(rng, 1200).store(chunk=100)
    every = calls()
    own = self_times(every)
    groups = defaultdict(list)
    for call in every:
        groups[call.fn, *key_of(call)].append(call)
    rows = {(row["fn"], row.get("tid"), row.get("value")): row for row in report(*options)}
    assert rows.keys() == groups.keys()
    for key, group in groups.items():
        times = [call.exit["dur"] for call in group if call.how == "return"]
        wanted = {"calls": len(group), "total_ns": covered(group),
                  "self_ns": sum(own[id(call)] for call in group),
                  "unwound": sum(call.how == "unwind" for call in group),
                  "cut": sum(call.how == "cut" for call in group),
                  "min_ns": min(times, default=None), "max_ns": max(times, default=None),
                  "mean_ns": sum(times) // len(times) if times else None,
                  "p50_ns": rank(times, 0.5) if times else None,
                  "p99_ns": rank(times, 0.99) if times else None}
        assert {name: rows[key][name] for name in wanted} == wanted, key


def test_percentiles_of_many_calls_are_within_a_percent(rng):
    script = Script()
    times = [int(rng.lognormvariate(9, 3)) for _ in range(3000)]
    for time in times:
        script.call("f", own=time)
    script.store()
    (row,) = report()
    assert (row["min_ns"], row["max_ns"]) == (min(times), max(times))
    for name, share in ("p50_ns", 0.5), ("p90_ns", 0.9), ("p99_ns", 0.99):
        assert row[name] == pytest.approx(rank(times, share), rel=0.008)
    buckets = report("--histogram")
    assert sum(bucket["calls"] for bucket in buckets) == len(times)
    for bucket in buckets:
        assert bucket["calls"] == sum(bucket["from_ns"] <= t < bucket["to_ns"] for t in times)


@pytest.mark.parametrize("keys, order", [
    ("self", "lookup parse handle main flush malloc"),
    ("calls,name", "handle lookup malloc parse flush main"),
    ("min", "main handle lookup parse flush malloc"),
    ("func", "flush handle lookup main malloc parse"),
])
def test_sorting(keys, order):
    shop().store()
    assert [row["fn"] for row in report("-s", keys)] == order.split()


def test_irregular_calls_are_shown_as_such():
    script = Script()
    with script.inside("main", own=1000, how="cut"):
        script.call("f", own=10)
        script.call("f", own=5000, how="unwind")
        script.event("lost", count=4)
        script.event("throttled", **script.define("f"), count=90, dur=100)
        script.event("inline", **script.define("g"), depth=1)
    script.store()
    assert [line.split() for line in ptracer("report").out.replace(" us", "").splitlines()] == [
        "CALLS TOTAL SELF MIN P50 P99 MAX UNWOUND CUT INLINED LOST THROTTLED FUNCTION".split(),
        "1 6.010 1.000 - - - - 0 1 0 4 0.000 main".split(),
        "2 5.010 5.010 0.010 0.010 0.010 0.010 1 0 0 0 0.100 f".split(),
        "0 0.000 0.000 - - - - 0 0 1 0 0.000 g".split()]
    assert "f: 1 returned; 1 unwound, not shown; throttled for 0.100 us" in \
        ptracer("report", "--histogram").out
    note = "inlined copies have no duration and are left out (hits: 1)"
    assert note in ptracer("graph").out and note in ptracer("graph", "--callers", "g").out
    assert note in ptracer("export", "--format=folded").err
    assert note in ptracer("export", "--format=graphviz").err
    assert "inlined" not in ptracer("graph", "--callers", "f").out


def test_a_range_within_a_rest_shows_its_part_of_it():
    script = Script()
    with script.inside("f", own=10_000):
        for _ in range(3):
            script.call("h")
        script.event("throttled", **script.define("g"), count=90, dur=9000)
    script.store(chunk=1)
    row = report("-r", "4us~5us")[0]
    assert (row["fn"], row["throttled_ns"], row["throttled"]) == ("g", 1000, 10)


def test_a_function_is_one_row_across_specs_and_two_across_modules():
    script = Script()
    script.call("f")
    script.call("f", {"n": 1})
    script.call("f", about={"module": "libx.so"})
    script.store()
    assert [(row["module"], row["calls"]) for row in report()] == [("prog", 2), ("libx.so", 1)]
    assert [line.split()[-1] for line in ptracer("report").out.splitlines()[1:]] == \
        ["f@prog", "f@libx.so"]


def test_too_many_values_share_a_row_and_say_so():
    script = Script()
    for number in range(20_010):
        script.call("f", {"n": number})
    script.write("t")
    result = ptracer("report", "--by", "n", "-s", "calls", "-n", 1, "t").out.splitlines()
    assert "10 calls share one row" in result[0]
    assert result[2].split()[0] == "10" and result[2].endswith("<other values>")


def test_the_histogram():
    shop().store()
    assert ptracer("report", "--histogram", "--function", "lookup").out == """\
lookup: 3 returned
    8.192 us to  16.384 us  1 |####################
   16.384 us to  32.768 us  2 |########################################
"""


def test_the_slowest_calls(rng):
    shop().store()
    assert ptracer("report", "--slowest", 2, "--function", "handle|parse").out == """\
 DURATION    ELAPSED  TID  CALLED FROM  CALL
35.100 us  41.700 us  100  main         handle(path="/a") = 200
25.100 us  16.600 us  100  main         handle(path="/b") = 404
"""
    random_calls(rng, 1000).store()
    wanted = sorted(calls(), key=lambda call: (-call.exit["dur"], call.enter["ts"]))[:20]
    assert [(row["ts"], row["dur_ns"], row["args"], row.get("ret"), row["how"])
            for row in report("--slowest", 20)] == \
        [(call.enter["ts"], call.exit["dur"], call.args, call.ret, call.how) for call in wanted]


def test_the_difference_between_sessions():
    for times in {"same": [500], "faster": [9000, 9000], "gone": [100]}, \
                 {"same": [500], "faster": [4500], "new": [2000]}:
        script = Script()
        for name, durations in times.items():
            for own in durations:
                script.call(name, own=own)
        script.store("t")
    assert ptracer("report", "--diff", "t.1", "t.2").out == """\
before: t.1
after:  t.2
CALLS  CHANGE     TOTAL      CHANGE        %      SELF      CHANGE       P50       %  ONLY    FUNCTION
    1      -1  4.500 us  -13.500 us   -75.0%  4.500 us  -13.500 us  4.500 us  -50.0%  -       faster
    1      +1  2.000 us   +2.000 us        -  2.000 us   +2.000 us  2.000 us       -  after   new
    0      -1  0.000 us   -0.100 us  -100.0%  0.000 us   -0.100 us         -       -  before  gone
    1       0  0.500 us    0.000 us     0.0%  0.500 us    0.000 us  0.500 us    0.0%  -       same
"""  # noqa: E501
    row = report("--diff", "t.1", "t.2")[0]
    assert (row["calls_before"], row["total_ns_change"], row["total_percent"]) == (2, -13500, -75.0)


def test_a_difference_takes_a_filter_that_only_one_session_matches():
    for name in "old", "new":
        script = Script()
        script.call(name, {name: 1})
        script.store("t")
    for options in ["-P", "new"], ["--function", "new"], ["--by", "new"]:
        assert [row["fn"] for row in report("--diff", "t.1", "t.2", *options)] == ["new"]
    assert "no function 'neither'" in \
        ptracer("report", "--diff", "t.1", "t.2", "-P", "neither", status=2).err


def test_csv_holds_the_figures_of_json():
    shop().store()
    rows = list(csv.DictReader(io.StringIO(ptracer("report", "--format=csv", "--by", "path").out)))
    assert rows == [{key: str(value) for key, value in row.items()}
                    for row in report("--by", "path")]


@pytest.mark.parametrize("options", [[], ["--by", "text"], ["--slowest", "99"], ["--by-thread"]])
def test_awkward_text_is_no_formula_and_breaks_no_row(options):
    awkward().store()
    text = ptracer("report", "--format=csv", *options).out
    rows = list(csv.reader(io.StringIO(text), strict=True))
    assert len(rows) == text.count("\n") == len(report(*options)) + 1
    assert {len(row) for row in rows} == {len(rows[0])}
    cells = {cell for row in rows for cell in row}
    assert {"'=1+1", "a,b"} <= cells and not any(cell.startswith("=") for cell in cells)


def test_awkward_text_survives_json():
    awkward().store()
    assert {row["fn"] for row in report()} == {"outer", *AWKWARD}
    assert {row["value"] for row in report("--by", "text")} == {"bad\ufffd", *AWKWARD}


def test_the_graph():
    shop().store()
    assert ptracer("graph").out == """\
CALLS       TOTAL        SELF  FUNCTION
    1   76.800 us    1.000 us  main
    3   75.800 us    6.500 us  `- handle
    3   60.300 us   60.000 us     |- lookup
    3    0.300 us    0.300 us     |  `- malloc
    3    9.000 us    9.000 us     `- parse
    1    0.500 us    0.500 us  flush
"""


def test_callers_come_from_backtraces_or_from_the_open_calls():
    script = Script()
    with script.inside("main"):
        with script.inside("f", own=100):
            script.call("f", own=1000)
        script.call("f", own=50, how="unwind",
                    backtrace=[{"fn": "untraced", "file": "u.c", "line": 7}])
    script.store()
    assert ptracer("graph", "--callers", "f").out == """\
CALLS       TOTAL  FUNCTION, THEN ITS CALLERS
    3    1.150 us  f  (1 unwound)
    1    1.100 us  |- main
    1    0.050 us  |- untraced (u.c:7)  (1 unwound)
    1    0.000 us  `- f
    1    0.000 us     `- main
"""


def test_deep_recursion_is_counted_once_and_drawn_to_a_limit():
    script = Script()
    stack = []
    for _ in range(3000):
        stack.append(script.enter("f"))
        script.now += 10
    while stack:
        script.exit(stack.pop())
    script.store()
    assert [(row["calls"], row["total_ns"], row["self_ns"]) for row in report()] == \
        [(3000, 30_000, 30_000)]
    assert "1976 calls are cut short" in ptracer("graph").out.splitlines()[0]
    folded = ptracer("export", "--format=folded").out.splitlines()
    assert sum(int(line.split()[1]) for line in folded) == 30_000


@pytest.mark.parametrize("form", ["binary", "json"])
def test_info(form):
    script = shop()
    script.note("module", path="/usr/bin/shop", build_id="00ab")
    script.note("option", text="-A handle@path")
    script.note("probe", fn="idle", module="prog", engine="trap", reason="too short for a jump")
    script.note("missed", fn="odd", module="prog", reason="cannot be decoded")
    script.note("thread", pid=100, tid=102, name="silent")
    script.event("lost", count=5)
    script.event("spec", tid=0, text="-R parse")
    script.store(form=form)
    about = info()
    assert {key: about[key] for key in ("complete", "start_ts", "end_ts", "events", "lost")} == \
        {"complete": True, "start_ts": START, "end_ts": START + 76_800, "events": 30, "lost": 5}
    assert [(thread["tid"], thread["name"]) for thread in about["threads"]] == \
        [(100, "shop"), (101, "worker")]
    assert {"fn": "malloc", "module": "libc.so.6", "engine": "trap"} in about["probes"]
    text = " ".join(ptracer("info").out.split())
    for part in ("command ./shop --port 80", f"format {form}, version 1", "events 30, 5 lost",
                 "specs -A handle@path later -R parse", "101 (worker) of process 100: 2 events",
                 "/usr/bin/shop build ID 00ab", "idle@prog (trap): too short for a jump",
                 "missed odd@prog: cannot be decoded", f"host {about['host']}"):
        assert part in text


def test_the_list_of_a_base():
    shop().store()
    Script().store(form="json")
    assert [(row["path"], row["events"], row["state"])
            for row in strict_json(ptracer("info", "--list", "--json").out)] == \
        [("ptracer.data.1", 28, "complete"), ("ptracer.data.2", 0, "complete")]
    assert "ptracer.data.1  (./shop --port 80)" in ptracer("info", "--list").out


@pytest.mark.parametrize("command", ["replay", "report", "report --slowest 1", "graph", "info",
                                     "report --histogram", "report --diff ptracer.data"])
def test_a_session_with_no_event(command):
    Script().store()
    said = ptracer(*command.split()).err
    assert said == "" if command == "info" else "ptracer.data.1 holds no events" in said
    assert report() == []


def test_grouping_by_a_result_keeps_apart_the_calls_that_had_none():
    script = Script()
    for how in "return", "unwind", "return":
        script.call("parse", ret=5, how=how)
    script.store()
    rows = strict_json(ptracer("report", "--by", "retval", "--format=json").out)
    assert [(row["calls"], row["value"], row.get("unavailable")) for row in rows] == \
        [(2, 5, None), (1, None, {"value": "the call did not return"})]
