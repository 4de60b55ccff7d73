"""Whether --max-overhead 2.5 holds, for a target that is always busy and has no core to spare.

A traced and an untraced target run at once, on a core each. The tracer shares its target's, so all
of its work counts.
"""

import signal
from contextlib import ExitStack

from harness import Target, attach, build
from harness.measure import ROUNDS, have
from harness.paired import run_abreast, show_slowdown

from ._serving import requests_served, server_and_client

SECONDS = 3
LIMIT = 2.5
JUMP = "--engine=jump"


def race_loops(stack, trace):
    targets = [stack.enter_context(Target(build("situations/logged.c"))) for _ in range(2)]
    teams = [trace(targets[0].pid), [targets[1].pid]]
    for target in targets:
        target.send(f"spin {SECONDS * 1000}")
    run_abreast(teams, SECONDS)
    return [int(target.answer()[0].split()[0]) for target in targets]


def race_servers(stack, trace):
    servers, clients = zip(*(stack.enter_context(server_and_client(f"{number}.sock"))
                             for number in range(2)))
    teams = [[*trace(servers[0].pid), clients[0].pid], [servers[1].pid, clients[1].pid]]
    for client in clients:
        client.send_signal(signal.SIGCONT)
    run_abreast(teams, SECONDS)
    for client in clients:
        client.send_signal(signal.SIGSTOP)
    return [requests_served(server) for server in servers]


def compare(label, race, *options):
    """A race returns the work that the traced target has done, and the untraced one."""
    def trace(pid):
        if not options:
            return [pid]
        tracer = attach(pid, "--max-overhead", LIMIT, "--keep", 1, *options)
        return [pid, stack.enter_context(tracer).pid]

    results = []
    for _ in range(ROUNDS):
        with ExitStack() as stack:
            results.append(race(stack, trace))
    traced, untraced = zip(*results)
    show_slowdown(label, untraced, traced, at_most=LIMIT if options else None)


def measure():
    compare("a tight loop, untraced, as a control", race_loops)
    compare("under breakpoints", race_loops, "-A", "proceed@arg1")
    compare("with backtraces", race_loops, "-T", "proceed@backtrace")
    compare("with --no-inject", race_loops, "--no-inject", "-A", "proceed@arg1")
    compare("under jumps", race_loops, JUMP, "-A", "proceed@arg1")
    compare("with a string", race_loops, JUMP, "-A", "proceed@arg2/s")
    compare("with every call rejected", race_loops, JUMP, "-T", "proceed@if:arg1 < 0")
    if have("redis-server") and have("redis-benchmark"):
        compare("redis-benchmark, untraced, as a control", race_servers)
        compare("every function, under breakpoints", race_servers, "-P", ".")
        compare("every function, under jumps", race_servers, JUMP, "-P", ".")
