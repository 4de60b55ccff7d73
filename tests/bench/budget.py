"""Whether --max-overhead 2.5 holds, for a target that is always busy and has no core to spare.

A traced and an untraced target run at once, on a core each. The tracer shares its target's, so all
of its work counts.
"""

from contextlib import ExitStack

from harness import Target, attach, build
from harness.measure import ROUNDS, have
from harness.paired import run_abreast, show_slowdown

from ._serving import compare_servers

SECONDS = 3
LIMIT = 2.5
JUMP = "--engine=jump"


def limited(pid, *options):
    return attach(pid, "--max-overhead", LIMIT, "--keep", 1, *options)


def race(options):
    """The calls that a traced and an untraced loop make."""
    with ExitStack() as stack:
        targets = [stack.enter_context(Target(build("situations/logged.c"))) for _ in range(2)]
        teams = [[target.pid] for target in targets]
        if options:
            teams[0].append(stack.enter_context(limited(targets[0].pid, *options)).pid)
        for target in targets:
            target.send(f"spin {SECONDS * 1000}")
        run_abreast(teams, SECONDS)
        return [int(target.answer()[0].split()[0]) for target in targets]


def compare(label, *options):
    traced, untraced = zip(*(race(options) for _ in range(ROUNDS)))
    show_slowdown(label, untraced, traced, at_most=LIMIT if options else None)


def measure():
    compare("a tight loop, untraced, as a control")
    compare("under breakpoints", "-A", "proceed@arg1")
    compare("with backtraces", "-T", "proceed@backtrace")
    compare("with --no-inject", "--no-inject", "-A", "proceed@arg1")
    compare("under jumps", JUMP, "-A", "proceed@arg1")
    compare("with a string", JUMP, "-A", "proceed@arg2/s")
    compare("with every call rejected", JUMP, "-T", "proceed@if:arg1 < 0")
    if have("redis-server") and have("redis-benchmark"):
        compare_servers("every function of redis, under breakpoints",
                        lambda pid: limited(pid, "-P", "."), 2 * ROUNDS, SECONDS, at_most=LIMIT)
