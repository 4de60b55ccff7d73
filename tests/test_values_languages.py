"""Values and names in C++, Rust and Go."""

from unittest.mock import ANY

import pytest

from harness import build, build_text, ptracer
from harness.values import traced

TITLE = "a title too long to be kept inside the string"


@pytest.mark.parametrize("compiler, flags", [
    ("g++", ["-O0"]), ("g++", ["-O2", "-gdwarf-4", "-fdebug-types-section"]), ("clang++", ["-O2"])])
def test_cxx(compiler, flags):
    program = build("values/classes.cc", "-std=c++17", *flags, compiler=compiler)
    names = ["Book::sell", "pay", "find", "twice", "count", "label", "keep", "pack", "operator<"]
    trace = traced(program, "-a", "-P", ";".join(f"shop::{name}" for name in names),
                   "-R", "shop::label@uses",
                   "-A", "shop::Book::sell@this->id,this->count,this->title,*this,shop::opened")
    sell, pay, by_id, by_name, whole, real, count, label, keep, pack, less = trace
    assert sell.args == {
        "this": ANY, "copies": 3, "this->id": 1, "this->count": 6, "this->title": TITLE,
        "shop::opened": 9,
        "*this": {"Item": {"id": 1}, "Priced": {"price": 2.5}, "Stocked": {"count": 6},
                  "title": TITLE}}
    assert pay.args == {"before": {"total": 10}, "arg2": {}, "amount": 5, "size": "large"}
    assert pay.ret == {"total": 15}
    assert (by_id.args, by_name.args) == ({"id": 4}, {"name": "tea"})
    assert (whole.fn, whole.ret, real.args, real.ret) == ("shop::twice", 42, {"value": 1.25}, 2.5)
    assert list(count.args.values()) == [1, 2.0, 3]
    assert label.args == {"name": "short", "copy": "a\0b", "view": "view", "uses": 1}
    assert (label.ret, label.exit["args"]) == ("shorta\0bview", {"uses": 2})
    assert (keep.args["after"], keep.ret) == (8, 9)
    assert pack.args == {"names": ["tea", TITLE], "none": [], "boxes": [
        {"width": 1, "height": 2, "depth": 3}, {"width": 4, "height": 5, "depth": 6}]}
    assert (less.args, less.ret) == ({"a": {"id": 1}, "b": {"id": 0}}, False)


def test_text_leaves_out_the_wrappers_of_the_cxx_library():
    program = build_text("level.cc", """
        #include <optional>
        std::optional<int> level(int n) { return n; }
        int main() { return *level(3) - 3; }""", "-std=c++17", "-O0")
    [call] = traced(program, "-R", "level")
    assert list(call.ret) == ["_Optional_base"]
    assert " = {_M_payload={_M_empty={}, _M_value=3}, _M_engaged=true};" in ptracer("replay").out


def test_cxx_names_and_strings_with_no_dwarf():
    program = build("values/classes.cc", "-std=c++17", "-g0")
    trace = traced(program, "--demangle=full", "-P", "shop::find(int);shop::twice<double>",
                   "-A", "shop::label@arg2/S")
    assert [call.fn for call in trace[:2]] == [
        "shop::find(int)", "double shop::twice<double>(double)"]
    assert trace[2].args == {"arg2": "short"}
    assert traced(program, "--demangle=no", "-P", "_ZN4shop4findEi")[0].fn == "_ZN4shop4findEi"


@pytest.mark.parametrize("flags", [[], ["-O", "-Csymbol-mangling-version=v0"]])
def test_rust(flags):
    program = build("values/slices.rs", *flags)
    pairs, add, scalars, words, first = traced(
        program, "-a", "-P", "slices::pairs;slices::scalars;slices::first",
        "-A", "Counter.*add$@self.total", "-A", "slices::words@*list")
    assert pairs.args == {"maybe": {"None": {}}, "corner": {"__0": 5, "__1": 0.5}, "last": -3}
    assert (add.args["step"], add.args["self.total"], add.ret) == (2, 40, 42)
    assert (scalars.args, scalars.ret) == ({"a": -1, "b": 2.5, "c": True, "d": 65, "e": 7}, 74.5)
    assert words.args == {"list": [-1, -2], "name": "héllo", "numbers": [1, 2, 3], "owned": "mine",
                          "*list": [-1, -2]}
    assert (first.args, first.ret) == ({"line": "one two"}, "one")
    assert "fn slices::first(line: &str) -> &str" in ptracer("list", program, "slices::first").out


def test_go_is_unavailable_unless_a_place_is_given():
    [call] = traced(build("values/add.go"), "-A", "main.add", "-A", "main.add@arg1%rbx",
                    "-R", "main.add")
    assert (call.args, call.ret) == ({"a": None, "b": None, "arg1": 2}, None)
    assert "Go" in call.enter["unavailable"]["a"] and "Go" in call.exit["unavailable"]["ret"]
