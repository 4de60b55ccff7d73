"""Clones, parts, inlined copies and merged functions."""

import pytest

from harness import TARGETS, build, build_text, calls, events, only, ptracer, run
from harness.values import line_of, traced

SOURCE = TARGETS / "values/clones.c"


def test_clones_keep_their_name_and_parameters():
    program = build(SOURCE)
    symbols = run("nm", program).out
    assert all(name in symbols for name in ("scaled.constprop", "second.isra", "ignored.isra"))
    first, again, second, ignored = traced(program, "-a", "-P", "scaled;second;ignored")
    assert [(call.fn, call.args["factor"], call.args["n"], call.ret)
            for call in (first, again)] == [("scaled", 3, 2, 6), ("scaled", 3, 5, 15)]
    assert first.enter["unavailable"] == {"unused": "optimised out"}
    assert (second.args, second.ret) == ({"pair": None, "extra": 10}, 12)
    assert (ignored.args, ignored.ret) == ({"n": 1}, None)
    assert "dropped" in ignored.exit["unavailable"]["ret"]


def test_clang_drops_parameters_with_no_sign():
    first, _, ignored = traced(build(SOURCE, compiler="clang"), "-a", "-P", "scaled;ignored")
    assert (first.args["unused"], first.args["n"], first.ret) == (None, 2, 6)
    assert (ignored.args, ignored.ret) == ({"n": 1}, None)


def test_one_call_is_one_event_across_a_part():
    program = build(SOURCE)
    assert "split.part" in run("nm", program).out
    ptracer("run", "-q", "-A", "split", program)
    assert [(event["ev"], event["args"]["n"]) for event in events() if event["ev"] != "exit"] == [
        ("enter", 1), ("enter", 11), ("inline", 2), ("inline", 12)]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_an_inlined_copy(compiler, level):
    program = build(SOURCE, level, compiler=compiler)
    ptracer("run", "-q", "-A", "tiny", "-T", "tiny@backtrace", program)
    [event] = only(events(), "inline", "tiny")
    assert event["args"] == {"step": 5}
    assert [(frame["fn"], frame["line"]) for frame in event["backtrace"][:2]] == [
        ("middle", line_of(SOURCE, "in middle")), ("host", line_of(SOURCE, "in host"))]
    assert event["backtrace"][2]["fn"] == "main"
    assert "[only inlined, in host]" in ptracer("list", program, "tiny").out


@pytest.mark.parametrize("compiler, flags", [("gcc", ["-fno-ipa-icf"]), ("clang", [])])
def test_a_parameter_that_is_assigned_at_once_is_not_mistaken(compiler, flags):
    program = build("values/reassigned.c", *flags, compiler=compiler)
    trace = traced(program, "-A", "copied;swapped;moved;reset;exported")
    assert len(trace) == 5
    assert all(call.args["a"] in (1, None) and call.args["b"] in (2, None) for call in trace)
    assert (trace[2].args, trace[4].args["b"]) == ({"a": 1, "b": 2}, 2)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_copies_that_may_have_been_unrolled_are_announced(compiler, level):
    program = build_text("unrolled.c", """
        volatile long sink;
        static inline __attribute__((always_inline)) void store(long n) { sink = n; }
        int main(void) { for (int i = 0; i < 4; i++) store(i); store(9); }""", level,
                         compiler=compiler)
    said = ptracer("run", "-q", "-P", "store", program).err
    assert said.count("not a count of calls") == (level == "-O3")
    assert len(only(events(), "inline", "store")) == 5 or level == "-O3"


MERGED = """
    volatile long sink;
    static __attribute__((noinline)) long first(long a) { sink = a; return a + sink; }
    static __attribute__((noinline)) long second(long b) { sink = b; return b + sink; }
    __attribute__((noinline)) long alone(long c) { return c * sink; }
    long alias(long c) __attribute__((alias("alone")));
    int main(void) { sink = first(sink + 1); sink = second(sink + 1); alias(sink); }"""


@pytest.mark.parametrize("compiler, linker", [("gcc", ""), ("gcc", "gold"), ("clang", "lld")])
def test_merged_functions_are_announced(compiler, linker):
    folding = ["-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"] if linker else []
    program = build_text("merged.c", MERGED, *folding, *["-fno-ipa-icf"] * (linker == "gold"),
                         compiler=compiler)
    said = ptracer("run", "-q", "-A", "first;alias", program).err
    assert "first was merged with second" in said and said.count("merged") == 1
    assert [call.args for call in calls()][:2] == [{"a": 1}, {"a": 3}]
    if linker != "gold":  # which keeps one symbol
        assert "second was merged with first" in ptracer("run", "-A", "second", program).err
        assert calls()[1].args == ({"b": 3} if compiler == "gcc" else {})


def test_functions_that_rustc_merged_are_announced():
    program = build_text("merged.rs", """
        #[no_mangle] #[inline(never)] pub fn signed(a: i64) -> i64 { a.wrapping_mul(77) }
        #[no_mangle] #[inline(never)] pub fn unsigned(b: u64) -> u64 { b.wrapping_mul(77) }
        fn main() {
            let n = std::env::args().count();
            println!("{} {}", signed(n as i64), unsigned(n as u64));
        }""", "-O", "-Clink-dead-code")
    assert "signed was merged with unsigned" in ptracer("run", "-a", "-P", "signed$", program).err


def test_the_aliases_of_libc_are_not_taken_for_merged_functions():
    assert "merged" not in ptracer("run", "-q", "-a", "-P", "memcpy;fopen;finitel", "true").err
