"""Sessions that several of the readers' tests share."""

import random

from .authoring import COROUTINE, Script

# Text that each format would take for something else, if it let it.
AWKWARD = ['say "hi"', "back\\slash\\", "<b>&amp;</b>]]>", "line\nbreak\r", "\x1b[31mred\x07",
           "=1+1", "semi;colon", "a,b", "\u202eleft", "caf\u00e9 \U0001f600", "\uffff", "%s%n"]


def shop() -> Script:
    """Three requests on one thread, and a second thread that works during the first."""
    script = Script(command="./shop --port 80")
    script.note("thread", pid=100, tid=100, name="shop")
    script.note("thread", pid=100, tid=101, name="worker")
    with script.inside("main", {"argc": 1}, 0, own=1000, about={"file": "main.c", "line": 3}):
        for number, (path, status) in enumerate([("/a", 200), ("/b", 404), ("/a", 200)]):
            with script.inside("handle", {"path": path}, status, own=2000,
                               about={"file": "src/http.c", "line": 10, "size": 400}):
                script.call("parse", {"n": number}, True, own=3000,
                            about={"file": "src/http.c", "line": 40, "size": 20})
                if number == 0:
                    script.tid = 101
                    script.call("flush", own=500)
                    script.tid = 100
                with script.inside("lookup", own=10_000 * (number + 1)):
                    script.call("malloc", {"size": 64}, own=100, about={"module": "libc.so.6"})
    return script


def awkward() -> Script:
    """Every awkward text as a function's name, an item's key, a value, a mark and a thread."""
    script = Script(command=" ".join(AWKWARD))
    for number, text in enumerate(AWKWARD):
        script.tid = 100 + number
        script.note("thread", pid=100, tid=script.tid, name=text)
        with script.inside("outer", {"text": text}, own=1000):
            script.call(text, {text: 1}, text, own=1000, about={"module": text, "file": text},
                        backtrace=[{"fn": text, "module": text, "file": text, "line": 1,
                                    "address": "0x10"}])
            script.event("mark", text=text)
    script.call("outer", {"text": "bad\ufffd"}, raw="000862616480", own=1000)
    return script


def random_calls(rng: random.Random, steps: int, threads: int = 3, coroutines: int = 2) -> Script:
    """Recursion, threads, migrating coroutines, and calls that are unwound or cut."""
    script = Script()
    tracks = [None] * threads + [COROUTINE + number for number in range(coroutines)]
    stacks: list[list[dict[str, object]]] = [[] for _ in tracks]

    def visit(index: int) -> None:
        script.track = tracks[index]
        script.tid = 100 + (index if index < threads else rng.randrange(threads))
        script.now += rng.randrange(1, 10 ** rng.randrange(1, 5))

    for _ in range(steps):
        visit(index := rng.randrange(len(tracks)))
        if stacks[index] and rng.random() < 0.5:
            script.exit(stacks[index].pop(), "unwind" if rng.random() < 0.05 else "return")
        else:
            stacks[index].append(script.enter(rng.choice("fghk"), {"n": rng.randrange(3)},
                                              rng.randrange(3)))
    for index, stack in enumerate(stacks):
        while stack:
            visit(index)
            script.exit(stack.pop(), "cut")
    return script


def drained_in_turns(script: Script, batch: int) -> Script:
    """Reorders the events as rings would be drained: thread by thread, `batch` at a time."""
    notes = [record for record in script.records if "ts" not in record]
    timed = list(enumerate(record for record in script.records if "ts" in record))
    timed.sort(key=lambda pair: (pair[0] // batch, -pair[1]["tid"]))
    script.records = notes + [record for _, record in timed]
    return script
