"""For the tests of values: one line to run a program and see what its calls held."""

from typing import Any

from .commands import ptracer
from .traces import Call, calls


def traced(program: object, *options: object, **how: Any) -> list[Call]:
    """The calls of one run; `how` is as for `run`."""
    ptracer("run", "-q", *options, program, **how)
    return calls()


def refusal(program: object, *options: object) -> str:
    """What ptracer says of a spec that it must refuse before the program runs."""
    result = ptracer("run", "-q", *options, program, status=2)
    assert not result.out
    return result.err


def line_of(source: Any, mark: str) -> int:
    """The number of the one line that holds `mark`."""
    [number] = [i for i, line in enumerate(source.read_text().splitlines(), 1) if mark in line]
    return number
