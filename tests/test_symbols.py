"""Which functions a name means, and what `ptracer list` says of them."""

import re
import shutil
from pathlib import Path

from harness import TARGETS, Target, build, build_text, ptracer, run
from harness.values import line_of, traced

TYPES = TARGETS / "values/types.c"
ALIASES = """
#include <stdio.h>
__attribute__((noipa)) int __inner(int n) { return n; }
int outer(int) __attribute__((alias("__inner")));
static int chosen(int n) { return n + 1; }
static int (*resolve(void))(int) { return chosen; }
int picked(int) __attribute__((ifunc("resolve")));
int main(void) { return outer(1) + picked(-2) + !fopen("/dev/null", "r"); }
"""


def listed(*arguments):
    return ptracer("list", *arguments).out


def test_prototypes_and_positions():
    text = listed(build(TYPES))
    line = line_of(TYPES, "reply walk")
    assert f"struct reply walk(struct node *node, void *hidden)  {TYPES}:{line}" in text
    assert "void callback(int (*how)(const void *, const void *), void (*none)(void))" in text
    assert "void large(int (*numbers)[100])" in text and "double variadic(int count, ...)" in text
    assert re.search(r"plt +int munmap\(void \*address, size_t length\)", text)


def test_patterns_sizes_and_files_choose():
    program = build(TYPES)
    assert sorted(listed("--names", program, "^re[ac]").split()) == ["reals", "receive"]
    assert listed("--names", "--match=glob", program, "wal?").split() == ["walk"]
    assert listed("--names", "-L", "types.c", "-Z", 300, program).split() == ["main"]
    assert "main" not in listed("--names", "-L", "types.c@hide", program).split()
    assert "did you mean 'receive'?" in ptracer("list", program, "recieve", status=2).err
    assert "'.*eive' finds a part" in ptracer("list", program, "eive", status=2).err
    assert listed("--names", program, ".*eive").split() == ["receive"]
    [call] = traced(program, "-L", "types.c", "-Z", 300, "--no-libcall")
    assert call.fn == "main"


def test_a_word_that_is_part_of_names_gets_the_pattern_that_finds_them():
    program = build_text("verbs.c", """
        void comma(void) {}
        void getCommand(void) {}
        int main(void) { return __builtin_puts(""); }""", "-O0")
    for word, pattern in ("Command", ".*Command"), ("put@plt", ".*put@plt"):
        assert f"'{pattern}' finds a part" in ptracer("list", program, word, status=2).err
        assert listed("--names", program, pattern)
    with Target(build("counter.c")) as target:
        said = ptracer("list", "-p", target.pid, "etaddrinf", status=2).err
        assert "'.*etaddrinf@libc.so.6' finds a part" in said
        assert "getaddrinfo" in listed("--names", "-p", target.pid, ".*etaddrinf@libc.so.6")


def test_a_process_and_its_libraries():
    with Target(build("counter.c")) as target:
        text = listed("-p", target.pid, "step;strlen")
    assert " step(" in text and "libc.so.6:" in text and "[ifunc]" in text


def test_bad_input():
    Path("notes").write_text("no program\n")
    assert "not an ELF file" in ptracer("list", "notes", status=1).err
    assert "cannot open absent" in ptracer("list", "absent", status=1).err
    assert "no process" in ptracer("list", "-p", 2**22 - 1, status=1).err
    assert "needs a FILE" in ptracer("list", status=2).err


def test_an_alias_is_shown_as_it_was_asked_for():
    program = build_text("aliases.c", ALIASES)
    for name in "outer", "__inner":
        assert [(call.fn, call.args) for call in traced(program, "-A", name)] == [(name, {"n": 1})]
    assert [call.fn for call in traced(program, "-P", "er$")] == ["outer"]
    assert [call.fn for call in traced(program, "-P", "fopen64@libc")] == ["fopen64"]


def test_an_ifunc_has_the_prototype_of_what_it_chooses():
    [call] = traced(build_text("aliases.c", ALIASES), "-a", "-P", "picked")
    assert (list(call.args.values()), call.ret) == ([-2], -1)


def test_a_stripped_function_goes_by_its_address():
    program = build(TYPES)
    address = int(listed(program, "enums").split()[1], 16)
    stripped = Path(shutil.copy(program, "bare")).resolve()
    run("strip", stripped)
    [call] = traced(stripped, "-A", f"{address:#x}@bare@arg1/i32")
    assert (call.fn, call.args) == (f"{address:#x}", {"arg1": -4})
    inside = ptracer("list", stripped, f"{address + 1:#x}@bare", status=2)
    assert f"starts at {address:#x}" in inside.err


def test_a_file_with_no_section_headers():
    library = build_text("tiny.c", "int one(void) { return 1; } int two(void) { return 2; }",
                         "-shared", "-Wl,--hash-style=gnu")
    contents = bytearray(library.read_bytes())
    contents[0x28:0x30] = bytes(8)
    Path("headless").write_bytes(contents)
    assert {"one", "two"} <= set(listed("--names", "headless").split())
