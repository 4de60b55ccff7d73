"""What the SIGTRAP guard costs a traced call, and an untraced change of the signal mask.

On a hit the guard asks one thing of ptracer: to leave the stop uncollected, so that its trap would
outlive the tracer. A preloaded library takes that away and gives it back, in one running tracer.
"""

import mmap
from collections import defaultdict
from pathlib import Path

from harness import Target, attach, build, ptracer, run
from harness.measure import ROUNDS, alternate, nanoseconds_in, show
from harness.paired import show_slowdown, take_turns

CALLS_A_TURN = 200
MASK_CHANGES = 20_000
COLLECTS, COLLECTED = range(2)  # the words of collecting.c's file


def time_round(words):
    """The seconds that the same number of calls took in each way."""
    def make_calls(collects):
        words[COLLECTS], words[COLLECTED] = collects, 0
        target.ask(f"calls {CALLS_A_TURN}")
        words[COLLECTS] = False
        # A wait that began before the switch goes by the old setting.
        assert abs(words[COLLECTED] - collects * 2 * CALLS_A_TURN) < CALLS_A_TURN / 10

    library = build("situations/collecting.c", "-shared", "-fPIC")
    with Target(build("situations/logged.c")) as target:
        with attach(target, "-A", "proceed@arg1,arg2/p", "-R", "proceed@retval", "--keep", 1,
                    env={"LD_PRELOAD": str(library)}):
            return take_turns({"guarded": lambda: make_calls(False),
                               "unguarded": lambda: make_calls(True),
                               "unguarded again": lambda: make_calls(True)}, seconds=1.5)


def measure_call():
    costs = defaultdict(list)
    Path("collecting").write_bytes(bytes(16))
    with open("collecting", "r+b") as file:
        words = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
    for _ in range(4 * ROUNDS):
        for name, took in time_round(words).items():
            costs[name].append(took)
    show_slowdown("unguarded again, as a control", costs["unguarded again"], costs["unguarded"])
    show_slowdown("a traced call, guarded", costs["guarded"], costs["unguarded"], at_most=5)


def measure_mask():
    command = [build("situations/timed_calls.c"), MASK_CHANGES, "mask"]
    samples = alternate({
        "sigprocmask, traced": lambda: nanoseconds_in(ptracer("run", "-q", "-P", "main", *command)),
        "sigprocmask, untraced": lambda: nanoseconds_in(run(*command)),
    })
    for name, times in samples.items():
        show(name, times, "ns")


def measure():
    measure_call()
    measure_mask()
