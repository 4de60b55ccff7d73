"""Runs a target of targets/hazard.h under ptracer, and holds the trace to what it expects."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .places import TARGETS
from .procfs import footprint
from .target import Target, Tracer, attach
from .traces import Call, calls

ANY = -2**63
ENGINES = os.environ.get("PTRACER_TEST_ENGINES", "trap jump").split()
NAMES = "(^|[.:])traced_[a-z0-9_]+$"
TRACED = ("-A", f"{NAMES}@arg1", "-R", f"{NAMES}@retval")

Row = tuple[Any, ...]  # thread, function, argument, how it ended, result, depth


@dataclass(frozen=True)
class Way:
    """How a target comes to be traced. `engine` is trap, jump or no-inject."""
    attached: bool
    engine: str

    def __str__(self) -> str:
        return f"{'attached' if self.attached else 'launched'}-{self.engine}"

    @property
    def options(self) -> list[str]:
        return engine_options(self.engine)


def engine_options(engine: str) -> list[str]:
    return ["--no-inject" if engine == "no-inject" else f"--engine={engine}"]


WAYS = [Way(attached, engine) for engine in ENGINES for attached in (False, True)]


def scenarios() -> list[tuple[Path, str]]:
    """Each source file in targets/hazards with each scenario that it has."""
    return [(path, name) for path in sorted(TARGETS.glob("hazards/*"))
            for name in re.findall(r"\bSCENARIO\((\w+)\)", path.read_text())]


def spec_for(source: Path) -> Sequence[str]:
    """Go has a calling convention of its own, so the places are spelled out."""
    suffix = "%rax" if source.suffix == ".go" else ""
    return [word + suffix if "@" in word else word for word in TRACED]


def _expected_rows(lines: Iterable[str]) -> list[Row]:
    rows: list[Row] = []
    for line in lines:
        if line.startswith("call "):
            _, tid, function, argument, how, result, depth = line.split()
            rows.append((int(tid), function, int(argument), how, int(result), int(depth)))
    return rows


def _row_of(call: Call) -> Row:
    function = re.sub(r".*(?=traced_)", "", call.fn)  # without Go's package or Rust's crate
    return (call.enter["tid"], function, call.args.get("arg1"), call.how, call.ret,
            call.enter["depth"])


def check_trace(lines: Iterable[str], found: Iterable[Call], *, threads: bool = True,
                depths: bool = True) -> None:
    """The calls must be those that the target's lines describe, no more and no fewer."""
    expected = [(row[0] if threads else ANY, *row[1:5], row[5] if depths else ANY)
                for row in _expected_rows(lines)]
    assert expected, "the target expects no call"
    unmatched: dict[Row, list[Row]] = defaultdict(list)
    for row in map(_row_of, found):
        unmatched[row[1:3]].append(row)
    missing = []
    for wanted in expected:
        candidates = unmatched[wanted[1:3]]
        for row in candidates:
            if all(want in (ANY, got) for want, got in zip(wanted, row)):
                candidates.remove(row)
                break
        else:
            missing.append(tuple("any" if field == ANY else field for field in wanted))
    extra = [row for rows in unmatched.values() for row in rows]
    if missing or extra:
        raise AssertionError(
            f"of {len(expected)} calls (thread, function, argument, how, result, depth)\n"
            f"{len(missing)} are missing: {missing[:4]}\n{len(extra)} are unexpected: {extra[:4]}")


def _remains(pid: int) -> dict[str, Any]:
    """The part of the footprint that a target which starts threads and allocates keeps steady."""
    whole = footprint(pid)
    code = sorted((permissions, end - start, name)
                  for start, end, permissions, _, name in whole["mappings"]
                  if "x" in permissions or name.startswith("/"))
    return {**whole, "mappings": code, "children": None, "masks": None}


class Examination:
    """A target that is traced in some way. `ask` runs a round, and notes what the target expects.

    A target that is attached to first runs `rehearsals` untraced rounds.
    """

    def __init__(self, way: Way, *argv: object, spec: Sequence[object] = TRACED,
                 rehearsals: int = 0, **options: Any) -> None:
        self.lines: list[str] = []
        self.tracer: Tracer | None = None
        spec = [*way.options, *spec]
        self.target = Target(*argv, under=None if way.attached else ["-q", *spec], **options)
        self.pid = self.target.pid
        if way.attached:
            for _ in range(rehearsals):
                self.target.ask()
            self._before = _remains(self.pid)
            self.tracer = attach(self.target, *spec, user=options.get("user"))

    @property
    def messages(self) -> str:
        return self.tracer.messages if self.tracer else self.target.errors

    def ask(self, request: object = "") -> list[str]:
        answer = self.target.ask(request)
        self.lines += answer
        return answer

    def finish(self, status: int = 0) -> list[Call]:
        """Lets the target end while it is traced, and returns the recorded calls."""
        self.lines += self.target.finish(128 - status if status < 0 and not self.tracer else status)
        if self.tracer:
            self.tracer.wait()
        return calls()

    def detach_and_finish(self) -> list[Call]:
        """If the tracer attached, it must leave nothing behind, and a target that still works."""
        if not self.tracer:
            return self.finish()
        self.tracer.detach()
        assert _remains(self.pid) == self._before
        self.target.ask()
        self.target.finish()
        return calls()

    def check(self) -> None:
        found = self.detach_and_finish()
        check_trace(self.lines, found)


def examine(way: Way, *argv: object, **options: Any) -> None:
    """The whole examination of a scenario that needs nothing but rounds."""
    examination = Examination(way, *argv, rehearsals=1, **options)
    examination.ask()
    examination.check()


def failure_of(trial: Callable[[], object]) -> str | None:
    """Why a trial failed, if it did, for a test that counts failures and goes on."""
    try:
        trial()
    except AssertionError as error:
        return " ".join(str(error).split("\nassert ")[0].split())[:300]
    return None
