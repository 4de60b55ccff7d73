"""Rust's enums that hold data, as arguments, referents, members and results."""

import re

import pytest

from harness import build, build_text, events, ptracer, run
from harness.values import refusal, traced

WAYS = ("direct", "indirect", "foreign", "referred", "glancing", "glanced_at")
CALL = re.compile(r"enums::(\w+)::(\w+)\(value=(.*), after=(.*?)\)(?: = (.*))?;$", re.M)
UNAVAILABLE = re.compile(r"<[a-z ]+>")


def everyday_cases():
    """These must be there, and not just never wrong."""
    version = int(run("rustc", "--version").out.split(".")[1])
    cases = {"byte", "word", "long", "flag", "letter", "text", "owned", "nested", "same", "unit",
             "message", "token"}
    if version <= 97:
        cases |= {"small", "shape"}
    if 76 <= version <= 97:  # the unoptimised code of an older one could be extern "C"
        cases |= {"large", "record"}
    return cases


def agrees(shown, expected):
    """Parts of it may be unavailable."""
    return re.fullmatch(".+".join(map(re.escape, UNAVAILABLE.split(shown))), expected)


@pytest.mark.parametrize("flags", [[], ["-O"]], ids=["O0", "O"])
def test_values_are_those_that_the_program_prints(flags, engine):
    program = build("values/enums.rs", *flags)
    printed = ptracer("run", "-q", engine, "-a", "-P",
                      f"^enums::\\w+::({'|'.join(WAYS)})$", program).out
    expected = [(*line.split(" ", 1), way) for line in printed.splitlines() for way in WAYS]
    everyday = everyday_cases()
    shown = CALL.findall(ptracer("replay").out)
    assert [(case, way) for case, way, *_ in shown] == [(case, way) for case, _, way in expected]
    for (case, way, value, after, result), (_, text, _) in zip(shown, expected):
        values = [value] if way in ("referred", "glancing") else [value, result]
        assert all(agrees(each, text) for each in values) and agrees(after, "7"), (case, way)
        if way == "referred" or (way == "direct" and case in everyday):
            assert (set(values), after) == ({text}, "7"), (case, way)


@pytest.mark.parametrize("form", ["binary", "json"])
def test_json_has_the_variant_in_use(form):
    trace = traced(build("values/enums.rs"), f"--format={form}", "-R", "enums::parse")
    assert [call.ret for call in trace] == [
        {"Ok": {"__0": {"Some": {"__0": 1}}}}, {"Ok": {"__0": {"None": {}}}},
        {"Err": {"__0": "not a number: x"}}, {"Ok": {"__0": {"Some": {"__0": 4}}}}]
    assert not any("unavailable" in event for event in events())


def test_an_item_has_a_value_only_while_its_variant_is_in_use(engine):
    trace = traced(build("values/enums.rs"), engine,
                   "-R", "enums::parse@retval.Ok.0.Some.0,retval.Err.__0")
    assert [list(call.exit["args"].values()) for call in trace] == [
        [1, None], [None, None], [None, "not a number: x"], [4, None]]
    assert {why for call in trace for why in call.exit["unavailable"].values()} == {
        "the item does not apply to this call"}


def test_a_condition_names_a_variant(engine):
    program = build("values/enums.rs")
    failures = 'enums::parse@if:retval == "Err"'
    [call] = traced(program, engine, "-A", "enums::parse", "-T", failures)
    assert call.args == {"text": "x"}
    traced(program, engine, "-a", "-P", "enums::parse")
    [_, line] = ptracer("replay", "-T", failures).out.splitlines()
    assert line.endswith('enums::parse(text="x") = Err("not a number: x");')


@pytest.mark.parametrize("condition", ['retval == "Error"', "retval == 1", "retval"])
def test_other_conditions_are_refused(condition):
    assert "compare it with the name of a variant" in refusal(
        build("values/enums.rs"), "-T", f"enums::parse@if:{condition}")


@pytest.mark.parametrize("flags", [[], ["-O", "-Crelocation-model=static"]])
def test_a_result_from_another_crate(flags):
    """Only its callers show that it is not extern "C", and they go through the GOT."""
    library = build_text("half.rs", """
        #[inline(never)]
        pub fn of(n: u32) -> Option<u32> { if n % 2 == 0 { Some(n / 2) } else { None } }""",
                         "--crate-type=rlib", *flags, name="libhalf.rlib")
    program = build_text("halves.rs", """
        fn main() {
            for n in 5..6 + std::env::args().count() as u32 { println!("{:?}", half::of(n)); }
        }""", f"--extern=half={library}", *flags)
    printed = ptracer("run", "-q", "-R", "half::of", program).out.split()
    assert re.findall(r" = (.*);", ptracer("replay").out) == printed == ["None", "Some(3)"]


@pytest.mark.parametrize("form", ["binary", "json"])
def test_enumerators_of_128_bits(form):
    """Those that need more than 64 are shown as numbers."""
    program = build_text("wide.cc", """
        using u128 = unsigned __int128;
        enum class Plain : u128 { HUGE = u128(1) << 64, ZERO = 0, FIVE = 5, MORE = HUGE + 7 };
        enum class Signed : __int128 { LESS = -1, THREE = 3, ZERO = 0 };
        __attribute__((noipa)) void take(Plain plain, Signed with_sign) {}
        int main() {
            take(Plain::ZERO, Signed::ZERO);
            take(Plain::HUGE, Signed::LESS);
            take(Plain(7), Signed(~0ul));
        }""")
    traced(program, f"--format={form}", "-A", "take")
    assert re.findall(r"plain=(.*), with_sign=(.*)\)", ptracer("replay").out) == [
        ("ZERO", "ZERO"), (str(2**64), "LESS"), ("7", str(2**64 - 1))]
