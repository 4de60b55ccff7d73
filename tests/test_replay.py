"""replay, and the filters, ranges and merging that every reader shares."""

import re
import resource
import shutil

import pytest

from harness import calls, events, info, only, ptracer, strict_json
from harness.authoring import COROUTINE, LONG, START, Script
from harness.stories import awkward, drained_in_turns, random_calls, shop

FORMS = ["binary", "json"]


def outline(*options):
    """The calls that are kept, as "name" with a dot for each level of depth."""
    lines = ptracer("replay", "-f", "none", "--no-args", *options).out.splitlines()[1:]
    found = (re.match(r"( *)(\w+)\(", line) for line in lines)
    return " ".join("." * (len(match[1]) // 2) + match[2] for match in found if match)


def exported(*options):
    return [strict_json(line) for line in ptracer("export", *options).out.splitlines()]


@pytest.mark.parametrize("form", FORMS)
def test_the_tree_shows_durations_and_values(form):
    shop().store(form=form)
    assert ptracer("replay", "-r", "~17us").out == """\
  DURATION     TID | FUNCTION
               100 | main(argc=1) {
               100 |   handle(path="/a") {
  3.000 us     100 |     parse(n=0) = true;
  0.500 us     101 | flush();
               100 |     lookup() {
  0.100 us     100 |       malloc(size=64);
 10.100 us     100 |     } /* lookup */
 15.600 us     100 |   } = 200 /* handle */
  0.400 us     100 |   handle(path="/b"); /* cut */
 17.000 us     100 | } /* main */ /* cut */
"""


@pytest.mark.parametrize("form", FORMS)
def test_calls_that_share_a_time_stamp_keep_their_own_results(form):
    script = Script()
    for number, length in enumerate([0, 0, 400]):
        script.call("step", {"n": number}, 10 + number, own=length)
    script.store(form=form)
    assert [(call.args["n"], call.ret) for call in calls()] == [(0, 10), (1, 11), (2, 12)]
    assert re.findall(r"n=(\d)\) = (\d+)", ptracer("replay").out) == \
        [("0", "10"), ("1", "11"), ("2", "12")]


def test_columns_and_source_positions():
    shop().store()
    lines = ptracer("replay", "-f", "time,elapsed,delta,pid,module", "--srcline", "-P", "parse")
    assert [line.split() for line in lines.out.splitlines()[:3]] == [
        "TIME ELAPSED DELTA PID MODULE | FUNCTION".split(),
        "1.000003000 3.000 us 0.000 us 100 prog | parse(n=0) = true; /* src/http.c:40 */".split(),
        "1.000018600 18.600 us 15.600 us 100 prog | parse(n=1) = true; /* src/http.c:40 */".split()]
    assert ptracer("replay", "-f", "+pid").out.split()[:3] == ["DURATION", "PID", "TID"]


def test_threads_apart():
    shop().store()
    assert ptracer("replay", "--by-thread", "-D", 1, "-f", "duration").out == """\
thread 100 (shop) of process 100
  DURATION | FUNCTION
 76.800 us | main(argc=1) = 0;

thread 101 (worker) of process 100
  DURATION | FUNCTION
  0.500 us | flush();
"""


def test_threads_apart_in_more_text_than_memory_holds():
    script = Script()
    for script.tid in 100, 101:
        script.call("f", {"text": str(script.tid) * 30_000})
    script.store(times=120)
    lines = ptracer("replay", "--by-thread", "-f", "none").out.splitlines()
    assert [line[:11] for line in lines if line.startswith("f(")] == \
        ['f(text="100'] * 120 + ['f(text="101'] * 120
    assert "set TMPDIR" in ptracer("replay", "--by-thread", env={"TMPDIR": "absent"}, status=1).err


@pytest.mark.parametrize("options, kept", [
    ("-D 1", "main flush"),
    ("-F lookup", "lookup .malloc lookup .malloc lookup .malloc"),
    ("-F handle -D 1", "handle handle handle"),
    ("-N handle", "main flush"),
    ("-H handle -N lookup --tid 100", "main .parse .parse .parse"),
    ("-C flush", "flush"),
    ("-C parse", "main .handle ..parse .handle ..parse .handle ..parse"),
    ("-t 25us", "main .handle .handle ..lookup"),
    ("-P main;^p", "main .parse .parse .parse"),
    ("-P .*@libc", "malloc malloc malloc"),
    ("--match=glob -U *l*", "main .parse .parse .parse"),
    ("-L http.c -Z 100", "handle handle handle"),
    ("--tid 101", "flush"),
    ("--pid 7", ""),
    ("-T handle@if:retval==404,filter", "handle .parse .lookup ..malloc"),
    ('-P handle -T handle@if:path=="/a"&&dur>20us', "handle"),
    ("-T handle@depth=1 --tid 100", "main .handle .handle .handle"),
    ("-T parse@if:n==1,trace_on -T lookup@trace_off --no-trace-from-start", "parse lookup"),
    ("-T parse@finish", "main .handle ..parse"),
    ("-r 16.6us~41.7us", "handle .parse .lookup ..malloc handle"),
    ("-r 1.000043~", "parse lookup .malloc"),
])
def test_filters(options, kept):
    shop().store(chunk=4)
    assert outline(*options.split()) == kept


def test_filters_from_a_file_of_options(tmp_path):
    shop().store()
    (tmp_path / "options").write_text("-A handle@path\n-t 20us  # the slow ones\n")
    assert outline("--opt-file", "options") == "handle handle"


def test_a_condition_skips_calls_from_before_its_item_was_recorded():
    script = Script()
    script.call("f")
    script.call("f", {"n": 1})
    script.call("f", {"n": 2})
    script.store()
    assert [event["args"] for event in only(exported("-T", "f@if:n > 1"), "enter")] == [{"n": 2}]


def test_an_exact_name_is_no_wildcard():
    script = Script()
    script.call("main.run")
    script.call("main_runner")
    script.store()
    assert [event["fn"] for event in only(exported("-P", "main.run"), "enter")] == ["main.run"]


@pytest.mark.parametrize("arguments, status, message", [
    ("replay -F handel", 2, "did you mean 'handle'"),
    ("replay -T handle@if:size>1", 2, "size"),
    ("replay -T handle@snapshot", 2, "only while recording"),
    ("replay -P .@plt", 2, "name the library"),
    ("replay -t 5", 2, "unit"),
    ("replay -r 5ms", 2, "'~'"),
    ("replay -r 2s~1s", 2, "ends before it starts"),
    ("replay -f colour", 2, "not one of time|"),
    ("replay --folow", 2, "did you mean --follow"),
    ("replay --follow=1", 2, "takes no value"),
    ("replay -x", 2, "no option -x"),
    ("replay --tid", 2, "needs a value"),
    ("replay --tid 0", 2, "no process or thread ID"),
    ("replay absent", 1, "no session absent"),
    ("replay .", 1, "is not a session"),
    ("report -s speed", 2, "choose from total"),
    ("report --by colour", 2, "there are: argc, retval, path"),
    ("report --histogram --slowest 3", 2, "choose one"),
    ("graph --callers mallok", 2, "did you mean 'malloc'"),
    ("export --format=pdf", 2, "not one of json|"),
    ("export --chrome", 2, "write --format=chrome"),
    ("export --format=ctf", 2, "name it with -o"),
    ("export -o absent/out", 1, "cannot create absent/out"),
    ("export -o /dev/full", 1, "No space left"),
    ("export -o ptracer.data.1/events.bin", 2, "never overwritten"),
])
def test_bad_requests_get_one_message(arguments, status, message):
    shop().store()
    result = ptracer(*arguments.split(), status=status)
    assert result.out == "" and message in result.err and result.err.startswith("ptracer: ")
    assert info()["complete"]


@pytest.mark.parametrize("command", ["replay", "report", "graph", "export"])
def test_an_empty_session_is_called_empty(command):
    ptracer("run", "-q", "-P", "abort", "true")
    assert "ptracer.data.1 holds no events" in ptracer(command).err
    ptracer("run", "-q", "-P", "exit", "true")
    assert ptracer(command).err == ""


@pytest.mark.parametrize("option", ["--tid=7", "--pid=7", "--time-range=99s~"])
def test_a_selection_that_holds_no_call_says_so(option):
    shop().store()
    assert "no call began in that" in ptracer("report", option).err
    assert ptracer("report", "--tid=101", "--pid=100", "--time-range=~99s").err == ""


def test_notices_backtraces_and_coroutines():
    script = Script()
    with script.inside("f", backtrace=[{"fn": "main", "file": "a.c", "line": 9},
                                       {"module": "libc.so.6", "address": "0x2a"}]):
        script.event("inline", **script.define("g"), depth=1)
        script.event("mark", text="warm")
        script.event("lost", count=7)
        script.event("throttled", **script.define("g"), count=50, dur=2000)
        script.track = COROUTINE
        script.call("h", how="unwind")
        script.track = None
    script.store()
    result = ptracer("replay", "-f", "none")
    assert result.out == """\
FUNCTION
f() {
  /* from main (a.c:9) */
  /* from 0x2a (libc.so.6) */
  g(); /* inlined */
  /* mark: warm */
  /* 7 events lost */
  /* g was throttled: no calls recorded in the last 2.000 us */
[co 1] h(); /* unwound */
} /* f */
"""
    assert "7 events were lost" in result.err and "were throttled" in result.err


@pytest.mark.parametrize("command", ["replay --srcline -f +module", "replay --by-thread", "info",
                                     "info --list", "graph", "graph --callers .", "export",
                                     "report --by-thread", "report --by text --histogram",
                                     "report --slowest 99", "report --format=csv"])
def test_nothing_from_a_target_reaches_the_terminal(command):
    awkward().store()
    text = ptracer(*command.split()).out
    assert "caf\u00e9" in text
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e\ufffd]", text)
    assert not re.search("^break", text, re.M)


@pytest.mark.parametrize("form, chunk", [("binary", 0), ("binary", 37), ("json", 0)])
def test_threads_are_merged_by_time_however_they_were_written(rng, form, chunk):
    script = drained_in_turns(random_calls(rng, 1500, coroutines=0), 200)
    script.store(form=form, chunk=chunk)
    assert events() == sorted(script.events(), key=lambda event: event["ts"])
    times = [event["ts"] for event in exported("-t", "5us")]
    assert times == sorted(times) and 100 < len(times) < 1500


def test_a_merge_past_the_limit_of_memory_loses_nothing():
    script = Script()
    for script.tid in range(100, 164):
        script.now = 164 - script.tid
        script.call("f", {"text": "x" * 900_000})
    script.store()
    shutil.rmtree("script-ptracer.data-0")
    lines = ptracer("export").out.splitlines()
    assert sorted(int(re.search(r'"tid":(\d+)', line)[1]) for line in lines) == \
        sorted([*range(100, 164)] * 2)


def test_a_range_holds_the_calls_that_begin_in_it(rng):
    script = random_calls(rng, 2000)
    script.store(chunk=50)
    for _ in range(5):
        low, high = sorted(rng.randrange(script.now) for _ in range(2))
        got = exported("-r", f"{low}ns~{high}ns")
        wanted = {event["ts"] - event["dur"]: min(event["ts"], START + high)
                  for event in only(script.events(), "exit")
                  if low <= event["ts"] - event["dur"] - START <= high}
        assert {event["ts"] - event["dur"]: event["ts"] for event in only(got, "exit")} == wanted
        assert len(got) == 2 * len(wanted)


def test_sessions_merge_into_one_timeline(rng):
    scripts = [random_calls(rng, 300) for _ in range(3)]
    for number, script in enumerate(scripts):
        for event in script.records:
            if "ts" in event:
                event.update(pid=100 + 10 * number, tid=event["tid"] + 10 * number)
        script.store("t", FORMS[number % 2], chunk=40)
    merged = exported("t.3", "t.1", "t.2", "t")
    assert len(merged) == len(exported("--all", "t"))
    assert [event["ts"] for event in merged] == \
        sorted(event["ts"] for script in scripts for event in script.events())
    assert len({event["track"] for event in merged if "track" in event}) == 6


def test_a_base_means_its_newest_session_unless_all_are_asked_for():
    for number in range(11):
        script = Script(start=START + 1000 * number)
        script.call(f"f{number}")
        script.write(f"t.{number + 1}")
    assert outline("t") == outline("-d", "absent", "-d", "t") == outline("-d", "t.1", "t") == "f10"
    assert outline("t.2/") == "f1"
    assert outline("--all", "t") == " ".join(f"f{number}" for number in range(11))


@pytest.mark.parametrize("command", ["export", "report --format=json"])
def test_a_series_can_have_more_sessions_than_a_reader_has_descriptors(command):
    for number in range(40):
        script = Script(start=START + 1000 * number)
        script.call("f")
        script.write(f"t.{number + 1}")
    result = ptracer(*command.split(), "--all", "t",
                     prepare=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20)))
    assert result.err == ""
    assert result.out.count('"enter"') == 40 or '"calls":40' in result.out


def test_sessions_of_different_boots_draw_a_warning():
    shop().write("elsewhere")
    shop().store()
    assert "do not line up" in ptracer("report", "elsewhere", "ptracer.data").err


def body(*options):
    return ptracer("replay", "-f", "none", *options).out.splitlines()[1:]


def test_what_was_read_at_the_return_follows_the_result():
    script = Script()
    fields = [{"name": "errno", **LONG}, {"name": "retval", "result": True, **LONG},
              {"name": "*count", **LONG}]
    call = script.enter("read", ret=-1, about={"exit": fields})
    script.exit(call, args={"errno": 4, "*count": 7})
    script.store()
    assert body() == ["read() = -1 then (errno=4, *count=7);"]


def test_a_very_deep_call_shows_its_depth_as_a_number():
    script = Script()
    for call in reversed([script.enter("down") for _ in range(67)]):
        script.exit(call)
    script.store()
    assert [line[128:] for line in body()[64:67]] == ["down() {", "[65] down() {", "[66] down();"]


def test_sessions_are_merged_by_time_in_whatever_order_they_are_named():
    for name, start in ("early", START), ("late", START + 1000):
        script = Script(start)
        script.call(name)
        script.store(name)
    assert outline("late", "early") == "early late"


def test_by_thread_gives_each_coroutine_a_section():
    script = Script()
    script.call("plain")
    script.track = COROUTINE
    script.call("woven")
    script.store()
    sections = ptracer("replay", "--by-thread", "-f", "none").out.split("\n\n")
    assert [(lines[0], lines[-1]) for lines in map(str.splitlines, sections)] == [
        ("thread 100 of process 100", "plain();"),
        ("coroutine 1 of process 100", "[co 1] woven();")]


def test_output_that_cannot_be_written_is_a_failure():
    shop().store()
    assert "No space left" in ptracer("export", "-o", "/dev/full", status=1).err
