"""What the SIGTRAP guard costs a traced call, and an untraced change of the signal mask."""

from harness import build, ptracer, run
from harness.measure import ROUNDS, alternate, nanoseconds_in, show, show_ratio


def measure():
    program = build("situations/timed_calls.c")

    def call(*options):
        return nanoseconds_in(ptracer("run", "-q", *options, "-A", "jumpy@arg1,arg2",
                                      "-R", "jumpy@retval", program, 20_000, "jumpy"))

    samples = alternate({
        "call, guarded": call,
        "call, unguarded": lambda: call("--no-inject"),
        "sigprocmask, guarded":
            lambda: nanoseconds_in(ptracer("run", "-q", "-P", "main", program, 200_000, "mask")),
        "sigprocmask, no tracer": lambda: nanoseconds_in(run(program, 200_000, "mask")),
    }, 3 * ROUNDS)
    for name, times in samples.items():
        show(name, times, "ns")
    show_ratio(samples, "call, guarded", "call, unguarded", at_most=1.05)
    show_ratio(samples, "sigprocmask, guarded", "sigprocmask, no tracer")
