"""Reading sessions, through ptracer's own JSON export, and holding them to the format's rules."""

import json
from dataclasses import dataclass
from typing import Any

from .commands import ptracer

Event = dict[str, Any]
DEFAULT = "ptracer.data"


def strict_json(text: str) -> Any:
    """Parses JSON, refusing the bare NaN and the repeated keys that Python would let pass."""
    return _DECODER.decode(text)


def _refuse_constant(name: str) -> None:
    raise AssertionError(f"{name} is not JSON")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    made = dict(pairs)
    assert len(made) == len(pairs), f"a key is repeated in {pairs}"
    return made


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant, object_pairs_hook=_unique_keys)


@dataclass
class Call:
    """An enter event and its exit, which only an incomplete session can lack."""
    enter: Event
    exit: Event

    @property
    def fn(self) -> str:
        return str(self.enter["fn"])

    @property
    def args(self) -> dict[str, Any]:
        return dict(self.enter.get("args", {}))

    @property
    def ret(self) -> Any:
        return self.exit.get("ret")

    @property
    def how(self) -> str | None:
        return self.exit.get("how")


def info(session: object = DEFAULT) -> Event:
    return dict(strict_json(ptracer("info", "--json", session).out))


def events(session: object = DEFAULT, *, complete: bool | None = True) -> list[Event]:
    """A session's events, checked. It must be `complete` or not, as given; None takes either."""
    lines = ptracer("export", "--format=json", session).out.split("\n")
    assert lines.pop() == "", "the last line is not ended"
    trace = [strict_json(line) for line in lines]
    summary = info(session)
    assert complete in (None, summary["complete"]), f"complete is {summary['complete']}"
    check_well_formed(trace, summary)
    return trace


def calls(session: object = DEFAULT, fn: str | None = None, *,
          complete: bool | None = True) -> list[Call]:
    """A session's calls, or those of one function, checked, in the order of their entries."""
    return [call for call in _pair(events(session, complete=complete)) if fn in (None, call.fn)]


def only(trace: list[Event], kind: str, fn: str | None = None) -> list[Event]:
    return [event for event in trace if event["ev"] == kind and fn in (None, event.get("fn"))]


def _pair(trace: list[Event]) -> list[Call]:
    """
    An exit names its entry by its duration, since a coroutine can return on another thread.
    Calls can share a time stamp, so only those that are open at the exit come into question.
    """
    def key(event: Event) -> tuple[Any, ...]:
        return event["pid"], event["fn"], event["module"], event["ts"] - event.get("dur", 0)

    found = []
    waiting: dict[tuple[Any, ...], list[Call]] = {}
    for event in trace:
        if event["ev"] == "enter":
            found.append(Call(event, {}))
            waiting.setdefault(key(event), []).append(found[-1])
        if event["ev"] != "exit":
            continue
        entries = waiting.get(key(event))
        assert entries, f"no entry matches {event}"
        best = max(reversed(entries), key=lambda call: (call.enter["tid"] == event["tid"],
                                                        call.enter["depth"] == event["depth"]))
        entries[:] = [call for call in entries if call is not best]
        best.exit = event
    return sorted(found, key=lambda call: int(call.enter["ts"]))


def _check_event(event: Event) -> None:
    assert all(isinstance(event[key], int) for key in ("ts", "pid", "tid")), event
    if event["ev"] not in ("enter", "exit", "inline"):
        return
    assert event["fn"] and event["module"] and event["depth"] >= 0, event
    if event["ev"] == "exit":
        assert event["dur"] >= 0 and event["how"] in ("return", "unwind", "cut"), event
        assert event["how"] == "return" or event.get("ret") is None, f"an invented result: {event}"
    values = event.get("args", {})
    assert all(values.get(key) is None and reason
               for key, reason in event.get("unavailable", {}).items()), event


def check_well_formed(trace: list[Event], summary: Event | None = None) -> None:
    """Shapes, time order on each thread, pairing, and agreement with `info --json`."""
    latest: dict[tuple[int, int], int] = {}
    for event in trace:
        if event["ev"] not in ("enter", "exit", "inline", "mark", "lost"):
            continue
        _check_event(event)
        thread = event["pid"], event["tid"]
        assert event["ts"] >= latest.get(thread, 0), f"time goes back at {event}"
        latest[thread] = event["ts"]
    paired = _pair(trace)
    if summary and not summary["complete"]:
        return
    for call in paired:
        assert call.exit, f"no exit for {call.enter}"
    if summary:
        for event in trace:
            assert summary["start_ts"] <= event.get("ts", summary["start_ts"]) \
                <= summary["end_ts"], f"outside the session: {event}"
        assert {(t["pid"], t["tid"]) for t in summary["threads"]} == set(latest), \
            f"info lists {summary['threads']}, but the events are from {sorted(latest)}"
        assert summary["lost"] == sum(event["count"] for event in only(trace, "lost"))
