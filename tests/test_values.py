"""C values, with DWARF and by the calling convention alone."""

from unittest.mock import ANY

import pytest

from harness import build, build_text, calls, ptracer
from harness.values import refusal, traced

BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")]
NODE = {"name": "first", "corner": {"x": 1, "y": 2}, "sides": [3, -4, 5], "tag": "abcd", "ready": 1,
        "tilt": -9, "whole": 0x1234, "first": 0x34, "grid": [[1, 2], [3, 4]]}


def typed():
    return build("values/types.c", "-O2")


def untyped():
    return build("values/types.c", "-g0")


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_every_type(compiler, level):
    program = build("values/types.c", level, compiler=compiler)
    trace = traced(program, "-a", "-P", "integers;enums;reals;callback;foreign", "-A", "walk@*node")
    integers, enums, reals, callback, walk, _, _, foreign = trace
    assert list(integers.args.items()) == list({
        "a": -8, "b": 65535, "c": -70000, "d": 2**64 - 1, "e": -2**100, "f": 2**128 - 1, "g": True,
        "h": 65}.items())
    assert "ret" not in integers.exit
    assert enums.args == {"state": "GONE", "mode": "O_FAST|O_LOUD", "both": "O_BOTH", "nameless": 9}
    assert enums.ret == "GONE"
    assert reals.args == {"a": 0.5, "between": 1, "b": -2.25, "c": 1024.125,
                          "d": {"real": 3, "imag": 4}, "e": "NaN"}
    assert reals.ret == 1026.375
    assert callback.enter["symbols"] == {"how": "compare"}
    assert walk.args["*node"] == {**NODE, "next": walk.args["node"]}
    assert walk.ret == {"status": 1, "size": 1, "age": 10}
    assert foreign.args == ({"a": 5, "b": 3} if level == "-O2" else {"a": None, "b": None})
    assert foreign.ret == 2
    assert "callback(how=&compare, none=NULL)" in ptracer("replay").out


def test_operators_and_bad_pointers():
    items = {"node->next->next->next->name": "first", "node->corner.y": 2, "node->sides[1]": -4,
             "node[0].tilt": -9, "*node->name": ord("f"), "node->grid[1]": [3, 4],
             "node->whole": 0x1234, "((struct point *)hidden)->y": 8, "*(int *)arg2": 7}
    good, null, wild = traced(typed(), "-A", f"walk@{','.join(items)},*node")
    assert {key: good.args[key] for key in items} == items
    for call, reason in (null, "null pointer"), (wild, "unreadable memory"):
        assert set(call.args.values()) == {None}
        assert call.enter["unavailable"]["*node"] == reason
        assert call.enter["unavailable"]["node->next->next->next->name"] == reason


def test_globals():
    call = traced(typed(), "-A", "walk@verbosity,origin,visits,mine,optind")[1]
    assert call.args == {"verbosity": 3, "origin": {"x": 7, "y": 8}, "visits": 11, "mine": 41,
                         "optind": 1}


def test_a_library_uses_the_executables_copy_of_its_global():
    library = build_text("lib.c", "int level = 1; int peek(void) { return level; }", "-shared",
                         "-fPIC", name="liblevel.so")
    program = build_text("user.c", "extern int level; int peek(void);\n"
                         "int main(void) { level = 5; return peek() != 5; }", library)
    assert traced(program, "-A", "peek@liblevel@level")[0].args == {"level": 5}


@pytest.mark.parametrize("compiler, flags", [("gcc", []), ("gcc", ["-static"]), ("musl-gcc", [])])
def test_output_parameters_and_errno(compiler, flags):
    program = build("values/types.c", *flags, compiler=compiler)
    [call] = traced(program, "-A", "receive@packet->text,*name,data/b:len,errno",
                    "-R", "receive@*name,*size,data/b:retval,len,errno")
    assert call.args == {"packet->text": "hello", "*name": None, "data": "010203", "errno": 4}
    assert "unavailable" not in call.enter
    assert call.exit["args"] == {"*name": "found", "*size": 5, "data": "abab", "len": 3, "errno": 2}


def test_errno_has_names():
    for name, count in ("ENOENT", 1), ("EINTR", 0):  # a condition sees what the call leaves
        trigger = f'receive@if:errno == "{name}"'
        assert len(traced(typed(), "-A", "receive@errno", "-T", trigger)) == count
    assert "receive(errno=EINTR)" in ptracer("replay", "ptracer.data.1").out


def test_text_at_an_offset():
    [call] = traced(untyped(), "-A", "receive@arg1+4/s,((char *)arg1+5),arg1+6/b:2")
    assert call.args == {"arg1+4": "hello", "arg1+6": "6c6c", "((char *)arg1+5)": "ello"}


def test_strings():
    trace = traced(typed(), "-A", "text", "--string-size", 8)
    assert [(call.args["s"], "truncated" in call.enter) for call in trace[:6]] == [
        ("12345678", False), ("12345678", True), (None, False), (None, False), (None, False),
        ("xxx", True)]
    assert ["unavailable" in call.enter for call in trace[2:5]] == [False, True, True]
    assert r'"\e[2J\xff\n"' in ptracer("replay").out.replace(r"\x1b", r"\e")
    assert traced(typed(), "-A", "text", "--string-size", 9000)[-1].args == {"s": "x" * 3096}


def test_a_long_array_is_cut():
    [call] = traced(typed(), "-A", "large@*numbers")
    assert call.args["*numbers"] == [9] + [0] * 63 and "*numbers" in call.enter["truncated"]


def test_variadic_arguments():
    [call] = traced(typed(), "-A", "variadic@arg1,fparg1,arg2,arg3/s")
    assert call.args == {"arg1": 2, "fparg1": 1.5, "arg2": 77, "arg3": "more"}


def test_formats_change_a_declared_type():
    [call] = traced(typed(), "-A", "integers@a/u,b/i16,c/i64,d/x8,g/d,arg8/c")
    assert call.args == {"a": 248, "b": -1, "c": -70000, "d": 255, "g": 1, "arg8": 65}


def test_by_the_calling_convention():
    integers, reals, walk, *_ = traced(
        untyped(), "-A", "integers@arg1/i8,arg2/u16,arg3/i32,arg4/x,arg5%r9,arg9%stack+3/u8",
        "-A", "reals@fparg1/32,fparg2,arg1/i32,fparg3/80,fparg4%xmm3", "-R", "reals@retval/f80",
        "-A", "walk@*(arg2+0)/s,*(*(arg2+8)+20)/i32,arg2/b:2,*(arg3+4)/i32,verbosity")
    assert integers.args == {"arg1": -8, "arg2": 65535, "arg3": -70000, "arg4": 2**64 - 1,
                             "arg5": -2**36, "arg9": 1}
    assert reals.args == {"fparg1": 0.5, "fparg2": -2.25, "arg1": 1, "fparg3": 1024.125,
                          "fparg4": 4}
    assert reals.ret == 1026.375
    assert len(walk.args["arg2"]) == 4
    assert walk.args == {"arg2": ANY, "*(arg2+0)": "first", "*(*(arg2+8)+20)": 2,
                         "*(arg3+4)": 8, "verbosity": 3}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_types_from_an_object_file(compiler):
    types = build_text("types.c", "typedef struct { int left, top; } corner; corner unused;", "-c",
                       compiler=compiler)
    trace = traced(untyped(), "--types", types, "-A", "walk@*(corner *)arg3")
    assert trace[0].args == {"*(corner *)arg3": {"left": 7, "top": 8}}


@pytest.mark.parametrize("spec, says", [
    ("walk@nod", "its parameters are node and hidden"),
    ("walk@node->nmae", "has name, next, corner, sides, tag, ready, tilt, whole, first and grid"),
    ("walk@node->tilt->x", "int, which has no members"),
    ("walk@hidden->x", "points to void; cast it"),
    ("walk@arg9", "it has 2 integer, pointer or struct parameters"),
    ("walk@fparg1", "it has 0 floating-point parameters"),
    ("walk@node->sides[3]", "outside an array of 3"),
    ("walk@node->corner/s", "/s does not apply to struct point"),
    ("walk@((struct absent *)hidden)->x", "no type 'struct absent'"),
    ("walk@arg1%rzz", "no register 'rzz'"),
    ("reals@between/f", "floating-point arguments are fpargN"),
])
def test_a_spec_that_cannot_apply(spec, says):
    assert says in refusal(typed(), "-A", spec)


def test_a_string_with_no_quotes_is_explained():
    for program in typed(), untyped():
        said = refusal(program, "-T", "walk@if:arg1 == hi")
        assert "walk: hi in the condition: " in said and "a string goes in double quotes" in said
    assert "quotes" not in refusal(typed(), "-A", "walk@hi")


def test_with_no_types_a_member_is_refused_and_the_lack_is_explained():
    assert "cast it" in refusal(untyped(), "-A", "walk@arg2->name")
    assert "build it with -g" in ptracer("run", "-q", "-A", "walk", untyped()).err
    assert [call.args for call in calls()] == [{}] * 3


def test_line_tables_alone_are_not_a_prototype():
    trace = traced(build("values/types.c", "-g1"), "-A", "enums@arg2/i32", "-R", "enums@retval/i32")
    assert (trace[0].args, trace[0].ret) == ({"arg2": 9}, -4)


def test_an_old_style_definition_gets_a_double():
    program = build_text("old.c", "__attribute__((noipa)) int half(x) float x; { return x / 2; }\n"
                         "int main(void) { return half(1.5); }", "-w")
    assert traced(program, "-A", "half")[0].args == {"x": 1.5}


def test_libc_has_built_in_prototypes():
    program = build_text("opens.c", "#include <fcntl.h>\n#include <signal.h>\nint main(void) {"
                         'openat(AT_FDCWD, "absent", O_WRONLY | O_CLOEXEC);'
                         'return raise(SIGCHLD); }',
                         "-g0", "-s")
    opened, raised = traced(program, "-a", "-P", "openat@plt;raise@plt")
    assert opened.args == {"dirfd": "AT_FDCWD", "path": "absent", "flags": "O_WRONLY|O_CLOEXEC"}
    assert (opened.ret, raised.args) == (-1, {"signal": "SIGCHLD"})


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_unions_that_go_in_registers(level):
    program = build_text("unions.c", """
        #include <sys/socket.h>
        union mixed { long double real; union { float f; long n; } words[2]; };
        __attribute__((noipa))
        int take(__CONST_SOCKADDR_ARG to, union mixed m, int last) { return 0; }
        int main(void) { return take(&(struct sockaddr){AF_UNIX}, (union mixed){1.5}, 7); }""",
                         level, "-Wno-psabi")
    [call] = traced(program, "-A", "take@m.real,last,*(short *)to")
    assert call.args == {"m.real": 1.5, "last": 7, "*(short *)to": 1}
