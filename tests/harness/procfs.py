"""What /proc shows of a process."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO


def status_of(pid: int) -> dict[str, str]:
    """The fields of a process's or a thread's status; none if it is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def threads_of(pid: int) -> list[int]:
    try:
        return sorted(int(name) for name in os.listdir(f"/proc/{pid}/task"))
    except (FileNotFoundError, ProcessLookupError):
        return []


def states_of(pid: int) -> set[str]:
    """The state letters of a process's threads: R runs, S sleeps, T and t are stopped."""
    return {status_of(tid).get("State", "X")[0] for tid in threads_of(pid)} - {"X", "Z"}


def live_threads_of(pid: int) -> list[int]:
    """The main thread can end first, and its files in /proc then say nothing."""
    return [tid for tid in threads_of(pid) if status_of(tid).get("State", "X")[0] not in "ZX"]


def _live_thread(pid: int) -> int:
    """All that were listed can end before they are looked at, having made others."""
    while not (threads := live_threads_of(pid)):
        assert int(status_of(pid).get("Threads", 0)) > 1, f"process {pid} has ended"
    return threads[0]


def has_ended(pid: int) -> bool:
    return not live_threads_of(pid)


def children_of(pid: int) -> list[int]:
    found = []
    for tid in threads_of(pid):
        with suppress(FileNotFoundError, ProcessLookupError):
            found += Path(f"/proc/{pid}/task/{tid}/children").read_text().split()
    return sorted(int(child) for child in found)


def descendants_of(pid: int) -> list[int]:
    return [each for child in children_of(pid) for each in (child, *descendants_of(child))]


def tracer_of(pid: int) -> int:
    """The process that traces any thread of `pid`, or 0."""
    for tid in threads_of(pid):
        if tracing_thread := int(status_of(tid).get("TracerPid", 0)):
            return int(status_of(tracing_thread).get("Tgid", 0))
    return 0


def resident_bytes(pid: int, field: str = "VmRSS") -> int:
    return int(status_of(pid)[field].split()[0]) * 1024


def descriptors(pid: int) -> dict[int, str]:
    found = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found[int(link.name)] = os.readlink(link)
    return found


def mappings(pid: int) -> list[tuple[int, int, str, int, str]]:
    """The start, end, permissions, file offset and name of each."""
    found = []
    for line in Path(f"/proc/{pid}/maps").read_text(errors="surrogateescape").splitlines():
        span, permissions, offset, _, _, *name = line.split(maxsplit=5)
        start, end = span.split("-")
        found.append((int(start, 16), int(end, 16), permissions, int(offset, 16), "".join(name)))
    return found


def _open_memory(pid: int) -> tuple[BinaryIO, list[tuple[int, int, str, int, str]]]:
    """With the mappings, both by way of a thread that outlives the reading."""
    while True:
        tid = _live_thread(pid)
        with suppress(FileNotFoundError, ProcessLookupError), ExitStack() as stack:
            memory = stack.enter_context(open(f"/proc/{tid}/mem", "rb", buffering=0))
            found = mappings(tid)
            if "VmSize" in status_of(tid):
                stack.pop_all()
                return memory, found


def patched_text(pid: int) -> dict[str, dict[int, int]]:
    """For each mapped file whose code differs in memory: file offsets, and the bytes now there."""
    memory, found = _open_memory(pid)
    patches: dict[str, dict[int, int]] = {}
    with memory:
        for start, end, permissions, offset, name in found:
            if "x" not in permissions or not name.startswith("/") or not os.path.isfile(name):
                continue
            with open(name, "rb") as file:
                stored = os.pread(file.fileno(), end - start, offset)
            loaded = os.pread(memory.fileno(), len(stored), start)
            assert len(loaded) == len(stored), f"process {pid} has ended"
            for block in range(0, len(stored) if stored != loaded else 0, 256):
                if stored[block:block + 256] != loaded[block:block + 256]:
                    patches.setdefault(name, {}).update(
                        (offset + at, loaded[at])
                        for at in range(block, min(block + 256, len(stored)))
                        if stored[at] != loaded[at])
    return patches


def footprint(pid: int) -> dict[str, Any]:
    """All that a tracer could leave behind. It compares equal while the target itself is steady."""
    first = _live_thread(pid)
    status = status_of(first)
    return {
        "tracer": tracer_of(pid),
        "text": patched_text(pid),
        "mappings": [entry for entry in mappings(first) if entry[4] != "[stack]"],
        "descriptors": descriptors(first),
        "masks": {tid: status_of(tid).get("SigBlk") for tid in live_threads_of(pid)},
        "handled": status["SigCgt"],
        "ignored": status["SigIgn"],
        "cpus": status["Cpus_allowed"],
        "children": children_of(pid),
    }
