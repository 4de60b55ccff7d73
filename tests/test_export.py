"""Each export, read by the program that it is for."""

import gzip
import re
import shutil
import stat
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import TESTS, calls, events, only, ptracer, run, strict_json
from harness.authoring import COROUTINE, START, Script
from harness.browser import Browser
from harness.stories import AWKWARD, awkward, drained_in_turns, random_calls, shop

SVG = "{http://www.w3.org/2000/svg}"


def export(form, *options):
    return ptracer("export", f"--format={form}", *options).out


def chrome(*options):
    return strict_json(export("chrome", *options))["traceEvents"]


def slices_of(trace):
    """(name, start, length, args) in nanoseconds, by start. Holds each track to nesting."""
    assert {event["ph"] for event in trace} <= set("XIM")
    found, open_ends = [], defaultdict(list)
    for event in sorted((e for e in trace if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"])):
        begins, length = round(event["ts"] * 1000), round(event["dur"] * 1000)
        ends = open_ends[event["pid"], event["tid"]]
        while ends and ends[-1] <= begins:
            ends.pop()
        assert not ends or begins + length <= ends[-1], f"{event} overlaps its caller's end"
        assert len(ends) < 512
        ends.append(begins + length)
        found.append((event["name"], begins, length, event["args"]))
    return found


def babeltrace(*options):
    ptracer("export", "--format=ctf", "-o", "ctf", *options)
    result = run("babeltrace2", "--clock-cycles", "--no-delta", "ctf")
    assert result.err == ""
    return result.out.splitlines()


@pytest.mark.parametrize("form", ["binary", "json"])
def test_json_gives_back_what_was_written(rng, form):
    script = random_calls(rng, 500)
    script.store(form=form, chunk=64)
    assert events() == script.events()


def test_json_keeps_awkward_text_and_the_bytes_of_bad_utf8():
    script = awkward()
    script.store()
    trace = events()
    assert trace[:-2] == script.events()[:-2]
    assert (trace[-2]["args"], trace[-2]["bytes"]) == ({"text": "bad\ufffd"}, {"text": "62616480"})


def test_chrome_has_every_call_with_its_values(rng):
    random_calls(rng, 8000).store()
    assert slices_of(chrome()) == [
        (call.fn, call.enter["ts"] - START, call.exit["dur"],
         {**call.args, **({"ret": call.ret} if call.how == "return" else {"how": call.how})})
        for call in calls()]
    times = [event["ts"] for event in chrome("-r", "~1ms") if event["ph"] == "X"]
    assert times == sorted(times) and len(times) > 100


def test_chrome_keeps_values_that_a_double_or_a_key_would_spoil():
    script = Script()
    script.call("f", {"ret": 1, "big": 2**53 + 1, "low": -2**53, "odd": "NaN"}, -2**63,
                about={"entry": [{"name": name, "kind": kind, "size": 8} for name, kind in [
                    ("ret", "signed"), ("big", "unsigned"), ("low", "signed"), ("odd", "float")]]})
    script.store()
    assert slices_of(chrome())[0][3] == {"entry ret": 1, "entry big": str(2**53 + 1),
                                         "entry low": -2**53, "entry odd": "NaN",
                                         "ret": str(-2**63)}


def test_chrome_nests_deep_recursion_and_unseen_switches_of_stack():
    script = Script()
    stack = []
    for _ in range(1200):
        stack.append(script.enter("deep"))
        script.now += 1
    while stack:
        script.now += 1
        script.exit(stack.pop())
    outer = script.enter("outer")
    script.now += 10
    inner = script.enter("inner", ret=7)
    for call in outer, inner:
        script.now += 10
        script.exit(call)
    script.store()
    trace = chrome()
    assert Counter(name for name, *_ in slices_of(trace)) == {"deep": 1200, "outer": 1, "inner": 1}
    assert slices_of(trace)[-1][3] == {"how": "suspended"}
    assert (trace[-1]["ph"], trace[-1]["args"]) == ("I", {"ret": 7, "how": "return"})


@pytest.mark.skipif(not (TESTS / "node_modules").is_dir(),
                    reason="the parser is not installed; ./bootstrap check does that")
def test_devtools_shows_the_trees(rng):
    script = shop()
    script.event("mark", text="done")
    script.event("spec", tid=0, text="-A f")
    script.track = COROUTINE + 4
    script.call("resume", backtrace=[{"fn": "spawn", "file": "co.c", "line": 5}])
    script.store("shop")
    awkward().store("awkward")
    script = random_calls(rng, 8000)
    script.tid, script.track = 100, None
    for _ in range(1500):  # edges that coincide, as those of tail calls do
        with script.inside("outer", own=rng.randrange(1, 10**6)):
            with script.inside("middle", own=rng.randrange(1, 10**4)):
                script.call("inner", own=rng.randrange(1, 10**4))
    script.store("long")
    names = "shop", "awkward", "long"
    for name in names:
        ptracer("export", "--format=chrome", "-o", f"{name}.json.gz", name)
    assert gzip.decompress(Path("shop.json.gz").read_bytes()).decode() == export("chrome", "shop")
    assert stat.S_IMODE(Path("shop.json.gz").stat().st_mode) == 0o600
    parsed = run("node", TESTS / "harness" / "devtools.mjs", *(f"{n}.json.gz" for n in names)).out
    plain, odd, long = ({thread["name"] if name != "long" else thread["tid"]: thread["slices"]
                         for thread in strict_json(line)}
                        for name, line in zip(names, parsed.split("\n")))

    def shape(slices):
        return " ".join(each["name"] + (f"({shape(each['children'])})" if each["children"] else "")
                        for each in slices)

    def depths(slices, depth=0):
        for each in slices:
            yield round(each["ts"] * 1000), depth
            yield from depths(each["children"], depth + 1)

    request = "handle(parse lookup(malloc))"
    assert shape(plain["shop"]) == f"main({request} {request} {request}) done"
    assert shape(plain["worker"]) == "flush"
    second = plain["shop"][0]["children"][1]
    assert (second["ts"], second["dur"]) == pytest.approx((16.6, 25.1))
    assert second["args"] == {"path": "/b", "ret": 404}
    assert plain["coroutine 5"][0]["args"] == {"backtrace": ["spawn (co.c:5)"]}
    assert [odd[text][0]["children"][0]["name"] for text in AWKWARD] == AWKWARD
    assert sorted(pair for slices in long.values() for pair in depths(slices)) == \
        [(call.enter["ts"] - START, call.enter["depth"]) for call in calls("long")]


def test_babeltrace_shows_every_event_in_order(rng):
    script = drained_in_turns(random_calls(rng, 6000, coroutines=0), 500)
    script.store(chunk=300)
    pattern = re.compile(r'\[(\d+)\] \S+ (\w+):(\w+): .*vtid = (\d+).* (?:n|ret|how) = "?(\w+)')
    shown = [pattern.match(line).groups() for line in babeltrace()]
    assert [(int(ts), *rest) for ts, *rest in shown] == [
        (event["ts"], event["ev"], event["fn"], str(event["tid"]),
         str(event["args"]["n"] if "args" in event else event.get("ret", event["how"])))
        for event in events()]


def test_ctf_puts_events_that_go_back_in_time_in_another_stream():
    script = Script()
    for script.now in 300, 200, 100:
        script.event("mark", text=str(script.now))
    script.store()
    assert [line.split('"')[-2] for line in babeltrace()] == ["100", "200", "300"]
    assert len(list(Path("ctf").glob("stream_*"))) == 3


def test_babeltrace_shows_each_kind_of_value_and_event():
    script = Script()
    script.note("thread", pid=100, tid=100, name="prog")
    values = {"struct": 1.5, "depth": -1, "a->b": "x", "a.b": {"c": [1, 2]}, "*": True}
    script.call("f", values, 3)
    script.call("g", {"n": 1})
    script.call("g", {"n": 1}, raw="02")
    script.event("mark", text="warm")
    script.event("lost", count=2)
    script.track = COROUTINE
    script.event("inline", **script.define("h"), depth=0, backtrace=[{"fn": "a"}, {"fn": "b"}])
    script.store()
    context = ' { vpid = 100, vtid = 100, procname = "prog" },'
    assert [line.split(" ", 2)[2].replace(context, "") for line in babeltrace()] == [
        'enter:f: { depth = 0, struct = 1.5, depth_7 = -1, a_b = "x", a_b_9 = "{c=[1, 2]}", '
        'item10 = 1 }',
        'exit:f: { depth = 0, dur = 10, how = "return", ret = 3 }',
        "enter:g: { depth = 0, n = 1 }", 'exit:g: { depth = 0, dur = 10, how = "return" }',
        'enter:g: { depth = 0, n = "<unreadable memory>" }',
        'exit:g: { depth = 0, dur = 10, how = "return" }',
        'mark: { text = "warm" }', "lost: { count = 2 }",
        'inline:h: { depth = 0, coroutine = 1, backtrace = "a < b" }']


def test_ctf_takes_awkward_text_and_replaces_only_its_own_files():
    script = awkward()
    script.store()
    lines = babeltrace()
    assert len(lines) == len(script.events())
    assert any('enter:say "hi":' in line for line in lines)
    assert len(babeltrace("--tid", 101)) == 5
    Path("ctf/notes").write_text("mine")
    assert "holds notes" in ptracer("export", "--format=ctf", "-o", "ctf", status=1).err
    assert Path("ctf/metadata").exists()


def test_folded_stacks():
    shop().store()
    assert export("folded") == """\
flush 500
main 1000
main;handle 6500
main;handle;lookup 60000
main;handle;lookup;malloc 300
main;handle;parse 9000
"""
    assert export("folded", "-F", "lookup") == "lookup 60000\nlookup;malloc 300\n"
    awkward().store()
    assert Counter(line.count(";") for line in export("folded").splitlines()) == \
        {0: 1, 1: len(AWKWARD)}


def test_dot_draws_who_calls_whom():
    def drawn():
        result = run("dot", "-Tsvg", input=export("graphviz"))
        assert result.err == ""
        return {group.find(f"{SVG}title").text: [text.text for text in group.iter(f"{SVG}text")]
                for group in ElementTree.fromstring(result.out).iter(f"{SVG}g")
                if group.get("class") != "graph"}

    shop().store()
    parts = drawn()
    assert ["handle", "3 calls", "total 75.800 us, self 6.500 us"] in parts.values()
    assert {tuple(parts[end][0] for end in title.split("->")): texts
            for title, texts in parts.items() if "->" in title} == {
        ("main", "handle"): ["3"], ("handle", "parse"): ["3"], ("handle", "lookup"): ["3"],
        ("lookup", "malloc"): ["3"]}
    script = awkward()
    script.call("long" * 10_000)
    script.store()
    assert {'say "hi"', "back\\slash\\", "<b>&amp;</b>]]>", "line\\nbreak\\r"} <= \
        {texts[0] for texts in drawn().values()}


def frames_of(svg):
    return [(frame.find(f"{SVG}text").text, frame.get("x"), frame.get("width"))
            for frame in ElementTree.fromstring(svg).iter(f"{SVG}svg") if frame.get("class")]


def test_the_flame_graph_is_one_file_of_text():
    shop().store()
    assert frames_of(export("flamegraph", "-F", "handle", "-N", "malloc")) == [
        ("all", "0.0000%", "100.0000%"), ("handle", "0.0000%", "100.0000%"),
        ("lookup", "0.0000%", "79.5515%"), ("parse", "79.5515%", "11.8734%")]
    awkward().store()
    svg = export("flamegraph")
    assert {'say "hi"', "<b>&amp;</b>]]>", "\\x1b[31mred\\x07"} <= {f[0] for f in frames_of(svg)}
    assert not re.search(r"href|src=|url\(", svg)


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_flame_graph_zooms_and_searches_in_chromium():
    shop().store()
    ptracer("export", "--format=flamegraph", "-o", "flames.svg")
    with Browser() as browser:
        def boxes(selector=".frame"):
            return dict(browser.evaluate(f"""
                [...document.querySelectorAll('{selector}:not(.gone)')].map(frame => [
                  frame.querySelector('text').textContent,
                  frame.querySelector('rect').getBoundingClientRect().toJSON()])"""))

        browser.open(Path("flames.svg").resolve().as_uri())
        whole = boxes()
        browser.click(whole["parse"]["x"] + 5, whole["parse"]["y"] + 5)
        assert {name: box["width"] for name, box in boxes().items()} == \
            dict.fromkeys(["all", "main", "handle", "parse"], whole["all"]["width"])
        assert browser.evaluate("byId('status').textContent") == \
            "parse: 9.000 us (11.64%), self 9.000 us, 3 calls"
        browser.press("/")
        browser.send("Input.insertText", text="^(handle|parse)")
        assert boxes(".found").keys() == {"handle", "parse"}
        assert browser.evaluate("byId('matched').textContent") == "matched 98.1%"
        browser.press("Escape")
        assert boxes(".found") == {}
        assert {name: round(box["width"]) for name, box in boxes().items()} == \
            {name: round(box["width"]) for name, box in whole.items()}
        assert not [event for event in browser.events if "exception" in event.get("method", "")]


def test_a_rotated_series_is_one_chrome_timeline():
    for number in range(3):
        script = Script(start=START + 1000 * number)
        script.call("f", {"n": number})
        script.store()
    assert slices_of(chrome("--all")) == [("f", 1000 * n, 10, {"n": n}) for n in range(3)]
    assert len(only(events(), "enter")) == 1


def test_exports_of_a_session_with_no_event():
    Script().store()
    assert export("json") == export("folded") == ""
    assert slices_of(chrome()) == babeltrace() == []
    assert frames_of(export("flamegraph")) == [("all", "0.0000%", "100.0000%")]
    run("dot", "-Tsvg", input=export("graphviz"))


@pytest.mark.parametrize("names", [["metadata", "stream_0"], ["stream_1"], ["stream_parser.c"]])
def test_ctf_deletes_no_file_that_only_looks_like_its_own(names):
    shop().store()
    if names == ["stream_parser.c"]:
        ptracer("export", "--format=ctf", "-o", "out")
    Path("out").mkdir(exist_ok=True)
    for name in names:
        Path("out", name).write_text("/* CTF 1.8 */")
    assert "new directory" in ptracer("export", "--format=ctf", "-o", "out", status=1).err
    assert all(Path("out", name).read_text() == "/* CTF 1.8 */" for name in names)
