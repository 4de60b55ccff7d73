"""What the SIGTRAP guard costs a traced call, and an untraced change of the signal mask.

ptracer has no mode that lacks only the guard: --no-inject steps in place as well. On a hit the
guard asks one thing of it, to leave the stop uncollected, so that is measured on bare stops.
"""

from harness import build, ptracer, run
from harness.measure import ROUNDS, alternate, nanoseconds_in, show, show_ratio

COUNT = 20_000


def measure():
    program = build("situations/timed_calls.c")
    floor = build("situations/two_stops.c")
    samples = alternate({
        "two stops, guarded": lambda: nanoseconds_in(run(floor, COUNT, "one_core", "guarded")),
        "two stops, unguarded": lambda: nanoseconds_in(run(floor, COUNT, "one_core")),
        "sigprocmask, guarded":
            lambda: nanoseconds_in(ptracer("run", "-q", "-P", "main", program, COUNT, "mask")),
        "sigprocmask, no tracer": lambda: nanoseconds_in(run(program, COUNT, "mask")),
    }, 3 * ROUNDS)
    for name, times in samples.items():
        show(name, times, "ns")
    show_ratio(samples, "two stops, guarded", "two stops, unguarded", at_most=1.05)
    show_ratio(samples, "sigprocmask, guarded", "sigprocmask, no tracer")
