"""Sessions with chosen times and values, written as ptracer-format(5) specifies the JSON form."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .commands import run
from .places import BUILD

Record = dict[str, Any]
START = 1_000_000_000
COROUTINE = 1 << 32  # the first such track

LONG: Record = {"kind": "signed", "size": 8}
DOUBLE: Record = {"kind": "float", "size": 8}
STRING: Record = {"kind": "string"}


def type_of(value: Any) -> Record:
    if isinstance(value, bool):
        return {"kind": "bool", "size": 1}
    if isinstance(value, dict):
        return {"kind": "struct", "members": [{"name": name, **type_of(member)}
                                              for name, member in value.items()]}
    if isinstance(value, list):
        return {"kind": "array", "element": type_of(value[0])}
    return dict(LONG if isinstance(value, int) else DOUBLE if isinstance(value, float) else STRING)


class Script:
    """Events are added at `now`, in nanoseconds from the start, on the thread `pid`, `tid`."""

    def __init__(self, start: int = START, pid: int = 100, command: str = "./prog") -> None:
        self.start, self.now, self.command = start, 0, command
        self.pid = self.tid = pid
        self.track: int | None = None
        self.records: list[Record] = []
        self._ids: dict[str, int] = {}
        self._depths: dict[int, int] = {}

    def note(self, kind: str, **members: Any) -> None:
        self.records.append({"ev": kind, **members})

    def event(self, kind: str, **members: Any) -> Record:
        record = {"ev": kind, "ts": self.start + self.now, "pid": self.pid, "tid": self.tid,
                  **({"track": self.track} if self.track else {}), **members}
        self.records.append(record)
        return record

    def define(self, fn: str, **members: Any) -> Record:
        """The members that name this definition in an event."""
        definition = {"fn": fn, "module": "prog", "engine": "trap", **members}
        text = json.dumps(definition)
        if text not in self._ids:
            self._ids[text] = len(self._ids)
            self.note("def", **{"def": self._ids[text], "is": definition})
        return {"fn": fn, "module": definition["module"], "def": self._ids[text]}

    def enter(self, fn: str, args: Record | None = None, ret: Any = None,
              about: Record | None = None, **members: Any) -> Record:
        """Returns what `exit` takes. Types follow from the values unless `about` gives them."""
        fields = {"entry": [{"name": key, **type_of(value)} for key, value in (args or {}).items()],
                  "exit": [] if ret is None else [{"name": "retval", "result": True,
                                                   **type_of(ret)}]}
        named = self.define(fn, **{**fields, **(about or {})})
        track = self.track or self.tid
        named["depth"] = self._depths.get(track, 0)
        self._depths[track] = named["depth"] + 1
        self.event("enter", **named, **({"args": args} if args else {}), **members)
        return {"named": named, "began": self.now, "ret": ret}

    def exit(self, call: Record, how: str = "return", **members: Any) -> None:
        self._depths[self.track or self.tid] -= 1
        if how == "return" and call["ret"] is not None:
            members["ret"] = call["ret"]
        self.event("exit", **call["named"], dur=self.now - call["began"], how=how, **members)

    @contextmanager
    def inside(self, fn: str, args: Record | None = None, ret: Any = None, *, own: int = 10,
               how: str = "return", **members: Any) -> Iterator[None]:
        """A call around the block, with `own` nanoseconds of self time before its callees."""
        call = self.enter(fn, args, ret, **members)
        self.now += own
        yield
        self.exit(call, how)

    def call(self, fn: str, args: Record | None = None, ret: Any = None, **members: Any) -> None:
        with self.inside(fn, args, ret, **members):
            pass

    def events(self) -> list[Record]:
        """What the JSON export should give, in the order of writing."""
        return [{key: value for key, value in record.items() if key != "def"}
                for record in self.records if "ts" in record]

    def write(self, path: str) -> Path:
        """As a closed session in the JSON form."""
        events = self.events()
        opening = {"ev": "session", "magic": "ptracer", "version": 1, "format": "json",
                   "command": self.command, "host": "example", "start_ts": self.start,
                   "start_time": 1_700_000_000 * 10**9 + self.start, "complete": False}
        closing = {**opening, "complete": True, "events": len(events),
                   "end_ts": max([self.start + self.now] + [event["ts"] for event in events]),
                   "lost": sum(event["count"] for event in events if event["ev"] == "lost")}
        directory = Path(path)
        directory.mkdir()
        (directory / "session.json").write_text(json.dumps(closing) + "\n")
        (directory / "events.jsonl").write_text("".join(
            json.dumps(record, separators=(",", ":")) + "\n"
            for record in [opening, *self.records, closing]))
        return directory

    def store(self, base: str = "ptracer.data", form: str = "binary", chunk: int = 0,
              times: int = 1) -> Path:
        """Through ptracer's own writer, with at most `chunk` events in a chunk."""
        before = set(Path().glob(f"{base}.*"))
        script = self.write(f"script-{base}-{len(before)}")
        run(BUILD / "tools" / "restore", script, base, form, chunk, times)
        (made,) = set(Path().glob(f"{base}.*")) - before
        return made
