"""Damaged files: ptracer may know less of them, but it neither crashes nor hangs."""

import re
from pathlib import Path

import pytest

from harness import build, ptracer, run

PROGRAMS = [("values/classes.cc", "g++", ["-std=c++17"]), ("values/types.c", "clang", [])]


def damage(contents, spans, rng):
    for _ in range(rng.choice([3, 30, 300])):
        start, size = rng.choice(spans)
        contents[start + rng.randrange(size)] = rng.choice([0, 1, 0xff, rng.randrange(256)])
    Path("damaged").write_bytes(contents)
    Path("damaged").chmod(0o755)


@pytest.mark.parametrize("source, compiler, flags", PROGRAMS)
def test_damaged_dwarf(source, compiler, flags, rng, scale):
    program = build(source, *flags, compiler=compiler)
    spans = [(int(start, 16), int(size, 16)) for start, size in
             re.findall(r"\.debug_\w+ +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", program).out)]
    for _ in range(scale(3, 100)):
        damage(bytearray(program.read_bytes()), spans, rng)
        ptracer("list", "damaged")
        ptracer("run", "-q", "-a", "-A", "^.@*arg1", "-T", "^.@backtrace", "./damaged")


def test_damaged_elf(rng, scale):
    whole = build("values/types.c", "-s").read_bytes()
    for _ in range(scale(10, 300)):
        part = whole[:rng.choice([len(whole), rng.randrange(1, len(whole))])]
        damage(bytearray(part), [(0, len(part)), (0, min(len(part), 2000))], rng)
        assert ptracer("list", "damaged", status=None).status in (0, 1)
