"""Every place where debug information is kept, and what happens when it is wrong."""

import lzma
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import Target, attach, build, build_text, calls, ptracer, run
from harness.values import refusal, traced

BOX = {"*box": {"width": 3, "height": 4}}


def program(*flags, name="area", compiler="gcc"):
    return Path(shutil.copy(build("values/area.c", *flags, compiler=compiler), name)).resolve()


def split(binary, debug):
    Path(debug).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", binary, debug)
    run("strip", binary)


def build_id(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).out)[1]


def has_types(binary, *options, **how):
    [call] = traced(binary, "-A", "area@*box", *options, **how)
    return call.args == BOX


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-gdwarf-2"]), ("gcc", ["-gsplit-dwarf"]), ("gcc", ["-gsplit-dwarf", "-gdwarf-4"]),
    ("gcc", ["-gdwarf64"]), ("gcc", ["-flto"]), ("clang", ["-w", "-gsplit-dwarf"])])
def test_in_the_file_or_beside_its_objects(compiler, flags):
    assert has_types(program(*flags, compiler=compiler))


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed(method):
    binary = program()
    run("objcopy", f"--compress-debug-sections={method}", binary)
    assert has_types(binary)


def test_by_build_id_in_a_debug_dir():
    binary = program()
    identity = build_id(binary)
    split(binary, f"symbols/.build-id/{identity[:2]}/{identity[2:]}.debug")
    assert has_types(binary, "--debug-dir", "symbols")
    assert ptracer("list", binary, "area", status=2).out == ""


@pytest.mark.parametrize("place", ["other.dbg", ".debug/other.dbg"])
def test_by_debug_link_and_checksum(place):
    binary = program("-Wl,--build-id=none")
    split(binary, place)
    run("objcopy", f"--add-gnu-debuglink={place}", binary)
    assert has_types(binary)
    with open(place, "ab") as debug:
        debug.write(b"changed")
    ptracer("list", binary, "area", status=2)


def test_a_file_from_another_build_is_not_used():
    binary = program()
    run("strip", "--strip-debug", binary)
    split(program("-O1", name="other"), "area.debug")
    assert "area.debug is from another build" in refusal(binary, "-A", "area@*box")


def test_dwz():
    binary, other = program(), program("-O1", name="other")
    run("dwz", "-m", "shared.debug", binary, other)
    assert has_types(binary)
    shutil.copy(other, "shared.debug")
    result = ptracer("run", "-q", "-A", "area@arg1/p", binary)
    assert "shared.debug, which is missing or from another build" in result.err
    assert len(calls()) == 1


def test_mini_debug_info_has_the_symbols():
    binary = program("-g0")
    split(binary, "mini")
    Path("mini.xz").write_bytes(lzma.compress(Path("mini").read_bytes()))
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", binary)
    assert traced(binary, "-R", "area@retval/i32")[0].ret == 12


@pytest.mark.parametrize("packed", [False, True])
def test_a_missing_dwo_is_reported(packed):
    run("gcc", "-gdwarf-4" if packed else "-g", "-gsplit-dwarf", "-x", "c", "-", "-o", "lost",
        input="int main(int n) { return !n; }")
    [dwo] = Path().glob("*.dwo")
    if packed:
        run("dwp", "-o", "lost.dwp", dwo)
    dwo.unlink()
    said = ptracer("run", "-q", "-A", "main@arg1/i32", "./lost").err
    assert f"{dwo} is missing or from another build, and .dwp files are not read" in said
    assert calls()[0].args == {"arg1": 1}


def test_a_broken_unit_costs_only_its_own_types():
    first = build_text("first.c", "int first(int a) { return a; }", "-c", "-O0")
    binary = program(first)
    dump = run("readelf", "--debug-dump=info", binary).out
    entry = int(re.findall(r"<1><(\w+)>: Abbrev Number: \d+ \(DW_TAG_subprogram", dump)[-1], 16)
    sections = run("readelf", "-SW", binary).out
    section = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", sections)[1], 16)
    with open(binary, "r+b") as file:
        file.seek(section + entry)
        file.write(b"\x7f")
    result = ptracer("run", "-q", "-A", "area@*box;first@arg1", binary)
    assert "first.c is damaged" in result.err
    assert calls()[0].args == BOX


def test_a_packaged_program_names_its_debug_package():
    assert "install coreutils-dbgsym" in ptracer("run", "-q", "-a", "ls").err


@pytest.fixture
def server():
    """The settings for a debuginfod server of the files in ./served, on the loopback interface."""
    handler = partial(SimpleHTTPRequestHandler, directory=Path("served").resolve())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield {"DEBUGINFOD_URLS": f"http://127.0.0.1:{http.server_port}", "no_proxy": "*",
               "DEBUGINFOD_CACHE_PATH": str(Path("cache").resolve())}
        http.shutdown()


def test_debuginfod(server):
    binary = program()
    split(binary, f"served/buildid/{build_id(binary)}/debuginfo")
    result = ptracer("run", "-q", "-A", "area@*box", binary, env=server)
    assert "downloaded debug information for area" in result.err
    assert calls()[0].args == BOX
    assert has_types(binary, env={**server, "DEBUGINFOD_URLS": ""})


def test_debuginfod_on_attach(server):
    binary = Path(shutil.copy(build("counter.c"), "counter")).resolve()
    split(binary, f"served/buildid/{build_id(binary)}/debuginfo")
    with Target(binary) as target, attach(target, "-A", "step", env=server):
        target.ask(1)
    assert list(calls()[0].args.values()) == [0, "even"]
