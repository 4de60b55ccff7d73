"""Which functions the patterns choose."""

import re
import shutil
from pathlib import Path

import pytest

from harness import Target, attach, build, build_text, calls, events, info, ptracer, run
from harness.orders import Orders, outline, plugin, program, trace_orders


def chosen():
    return {call.fn for call in calls()}


def places():
    return {(call.fn, call.enter["module"]) for call in calls()}


@pytest.mark.parametrize("options, expected", [
    ("-P scan;save", "scan save"),
    ("-P ^(sc|sa)", "scan save"),
    ("-P ars.", "parse"),
    ("--match=glob -P s?[av]*", "scan save"),
    ("-P s?[av]* --match=glob", "scan save"),
    ("-P ^s -U scan", "save"),
    ("-U scan -P ^s", "scan save"),
    ("-P ^s -U ^s -P save", "save"),
    ("-P scan@ord", "scan"),
    ("-P getppid", "getppid"),
    ("-P ^getpp.d$@libc", "getppid"),
    ("-P ^(getppid|save)$@*", "getppid save"),
    ("-P ^(getppid|save)$", "save"),
    ("-P ^getpp@plt", "getppid"),
    ("-A scan -R save -T parse@backtrace", "scan save parse"),
    ("-A scan@arg1 -U scan -P save", "save"),
    ("-P scan;handle -Z 30", "handle"),
    ("-P scan;getppid -L orders.c", "scan"),
    ("-P scan;getppid -L orders.c@hide", "getppid"),
])
def test_patterns(options, expected):
    assert trace_orders(*options.split()).err == ""
    assert chosen() == set(expected.split())


def test_what_selects_nothing_works_on_the_default():
    trace_orders("-U", "scan", "-U", "^(read|write)$", "-H", "getppid")
    assert {"main", "handle", "strtol"} <= chosen()
    assert not {"scan", "read", "write", "getppid"} & chosen()


def test_a_library_call_and_its_function_are_one_call_with_the_functions_spec():
    trace_orders("-P", ".@plt", "-R", "getppid@retval/i32")
    assert [call.ret > 0 for call in calls(fn="getppid")] == [True]


def test_a_name_is_looked_up_in_every_module_and_in_later_ones():
    trace_orders("-P", "scan", requests=f"1;load {plugin()};plugin")
    assert places() == {("scan", "orders"), ("scan", "libdiscount.so")}
    trace_orders("-P", "scan@libdisc", requests=f"1;load {plugin()};plugin")
    assert places() == {("scan", "libdiscount.so")}


def test_a_program_is_a_module_under_the_name_of_its_link_too():
    Path("till").symlink_to(program())
    ptracer("run", "-q", "-P", "scan@till", "./till", input="1\n")
    with Target("./till") as target, attach(target, "-P", "^parse@till"):
        target.ask(1)
    assert (outline("ptracer.data.1"), places()) == ("scan", {("parse", "orders")})


def test_a_name_waits_for_a_later_exec():
    ptracer("run", "-q", "-P", "^pars", "sh", "-c", f"exec {program()}", input="1\n")
    assert ("parse", "orders") in places()


@pytest.mark.parametrize("options, expected", [
    ("-P __rebate", ("__rebate", {})),
    ("-P discount -A __rebate@arg1", ("__rebate", {"arg1": 100})),
    ("-P ^(__r|d).*[et]$@libdisc -U ^__@libdisc -U .*clones@libdisc", ("discount", {})),
])
def test_aliases_are_one_function_under_the_name_asked_for(options, expected):
    trace_orders(*options.split(), requests=f"load {plugin()};plugin")
    assert [(call.fn, call.args) for call in calls()] == [expected]


def test_the_loaders_own_copies_need_its_name():
    trace_orders("-P", "strlen", requests=f"load {plugin()}")
    assert {module for _, module in places()} == {"libc.so.6"}


def test_a_stripped_program_by_address():
    address = int(re.search(r"(\w+) T parse\n", run("nm", program()).out)[1], 16)
    run("strip", "-o", "bare", program())
    ptracer("run", "-q", "-A", f"{address:#x}@bare@arg1", "./bare", input="2\n")
    assert [(call.fn, call.args["arg1"]) for call in calls()] == [(hex(address), n) for n in (0, 1)]
    refused = ptracer("run", "-P", hex(address + 1), program(), status=2)
    assert "parse" in refused.err and refused.out == ""


@pytest.mark.parametrize("options, expected", [
    (["-P", "geometry::Square::area"], "geometry::Square::area"),
    (["-P", "geometry::scale"], "geometry::scale geometry::scale"),
    (["-P", "::half$"], "geometry::half"),
    (["-P", "geometry::scale(int)", "--demangle=full"], "geometry::scale(int)"),
    (["-P", "_ZN8geometry5scaleEd", "--demangle=no"], "_ZN8geometry5scaleEd"),
])
def test_cxx_names(options, expected):
    ptracer("run", "-q", *options, build("sessions/shapes.cc"))
    assert outline() == expected


def test_a_name_that_lacks_its_namespace_is_offered_with_it():
    said = ptracer("run", "-q", "-P", "Square::area", build("sessions/shapes.cc")).err
    assert "did you mean 'geometry::Square::area'" in said


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
def test_rust_names():
    source = "mod shop { pub fn total(n: i64) -> i64 { n + 1 } } fn main() { shop::total(41); }"
    ptracer("run", "-q", "-A", "till::shop::total", build_text("till.rs", source))
    assert [(call.fn, call.args) for call in calls()] == [("till::shop::total", {"n": 41})]


def test_run_says_at_the_end_what_never_matched():
    said = trace_orders("-P", "scan", "-P", "hendle", "--match=simple", "-U", "^s",
                        "-P", "f@libnone")
    lines = said.err.splitlines()
    assert len(lines) == 3 and all("never matched" in line for line in lines)
    assert "did you mean 'handle'" in lines[0] and "libnone" in lines[2]
    assert chosen() == {"scan"}


@pytest.mark.parametrize("options", [["-P", "discount", "--pending"], ["-P", "discount@libdisc"]])
def test_an_attached_tracer_waits_if_it_is_told_to(options):
    with Orders() as target, attach(target, *options):
        assert target.status()["pending"] == [options[1]]
        target.ask(f"load {plugin()}")
        target.ask("plugin")
        assert target.status()["pending"] == []
    assert outline() == "discount"
    assert [(probe["fn"], probe["module"]) for probe in info()["probes"]] == \
        [("discount", "libdiscount.so")]


def test_a_pending_name_can_be_withdrawn():
    with Orders() as target, attach(target, "-P", "discount", "--pending"):
        target.tell("-U", "discount")
        assert target.status()["pending"] == []
        target.ask(f"load {plugin()}")
        target.ask("plugin")
    assert outline() == ""


def test_a_filter_on_a_library_that_is_not_loaded_yet_keeps_nothing_until_then():
    trace_orders("-P", "scan", "-F", "discount", requests=f"2;load {plugin()};plugin;1")
    assert places() == {("scan", "libdiscount.so")}


def test_a_function_that_cannot_be_armed_is_reported():
    source = r"""
    __asm__(".text; .globl odd; .type odd, @function; odd: .byte 0x06; ret; .size odd, 2");
    int main(void) {}"""
    said = ptracer("run", "-q", "-P", "odd;main", build_text("odd.c", source)).err
    assert re.fullmatch(r"ptracer: cannot trace odd in odd: .+\n", said)
    assert chosen() == {"main"} and "odd" in str(info()["missed"])


SPLIT = r"""
#include <stdio.h>
static inline __attribute__((always_inline)) int tiny(int n) { return printf("%d\n", n); }
int split(int n)
{
    if (__builtin_expect(n < 2, 1))
        return 0;
    for (int i = 0; i < n; i++)
        printf("%d %d\n", i, n), printf("%x %d\n", i, n), printf("%o %d\n", i, n), puts("");
    return printf("%d\n", n) + printf("%x\n", n);
}
__attribute__((noipa)) int one(int n) { return split(n) + 1; }
__attribute__((noipa)) int two(int n) { return split(n + 1) + tiny(n); }
int main(void) { one(1), one(2), two(2); }
"""


@pytest.mark.parametrize("options, count", [("-P split", 3), ("-P . -A split", 3),
                                            ("-P . -U split", 0), ("-P split -U ^spl", 0)])
def test_a_function_in_parts_is_one_event_a_call(options, count):
    split = build_text("split.c", SPLIT)
    assert "split.part" in run("nm", split).out
    ptracer("run", "-q", *options.split(), split)
    assert sum(event["ev"] != "exit" and event["fn"] == "split" for event in events()) == count


def test_it_says_when_a_filter_has_only_inlined_copies_to_work_on():
    said = ptracer("run", "-q", "-F", "tiny", build_text("split.c", SPLIT)).err
    assert "-F tiny: the function exists only inlined" in said
