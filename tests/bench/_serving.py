"""Redis under redis-benchmark, for the topics that time it."""

import random
import re
import signal
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from harness import start, wait_until
from harness.measure import show
from harness.paired import pin, show_slowdown, take_turns, two_cores
from harness.procfs import processor_seconds, states_of
from harness.redis import Redis


# Stopping and continuing a tracer wakes all its threads, which shorter turns would charge to it.
TURN = 0.1


@dataclass(frozen=True)
class Setup:
    label: str
    trace: Callable | None = None  # from a pid to a context manager that gives a Tracer
    at_most: float | None = None  # percent


UNTRACED, CONTROL = Setup("untraced"), Setup("a second untraced server, as a control")


def requests_served(redis):
    found = re.search(r"cmdstat_set:calls=(\d+)", redis.ask("INFO commandstats")[0])
    return int(found[1]) if found else 0


@contextmanager
def server_and_client(socket):
    """The client has one connection and never ends. It is stopped, and no request counts yet."""
    with Redis(socket=socket) as redis:
        client = start("redis-benchmark", "-s", socket, "-t", "set", "-c", 1, "-n", 2**31 - 1, "-q",
                       stdout=subprocess.DEVNULL)
        try:
            wait_until(lambda: requests_served(redis), "the first request")
            client.send_signal(signal.SIGSTOP)
            redis.ask("CONFIG RESETSTAT")
            yield redis, client
        finally:
            client.kill()
            client.wait()


def take_turn(client, tracer):
    """A tracer runs only in its own server's turns. What it does after the client stops counts."""
    if tracer:
        tracer.send_signal(signal.SIGCONT)
    began = time.perf_counter()
    client.send_signal(signal.SIGCONT)
    time.sleep(TURN)
    client.send_signal(signal.SIGSTOP)
    took = time.perf_counter() - began
    if tracer:
        took -= processor_seconds(tracer.pid)
        wait_until(lambda: not states_of(tracer.pid) & {"R", "D"}, "an idle tracer")
        took += processor_seconds(tracer.pid)
        tracer.send_signal(signal.SIGSTOP)
    return took


def time_round(setups, seconds_each):
    """The seconds that a request takes under each setup, from the first after attaching."""
    servers, turns, tracers = {}, {}, []
    with ExitStack() as stack:
        for number, setup in enumerate(setups):
            redis, client = stack.enter_context(server_and_client(f"{number}.sock"))
            for pid, core in zip([redis.pid, client.pid], two_cores()):
                pin([pid], core)
            tracer = setup.trace and stack.enter_context(setup.trace(redis.pid))
            if tracer:
                tracers.append(tracer)
                tracer.send_signal(signal.SIGSTOP)
                stack.callback(tracer.send_signal, signal.SIGCONT)
            servers[setup], turns[setup] = redis, partial(take_turn, client, tracer)
        took = take_turns(turns, seconds_each * len(setups))
        for tracer in tracers:
            tracer.send_signal(signal.SIGCONT)
        return {setup: took[setup] / requests_served(servers[setup]) for setup in setups}


def compare_in_turns(traced, rounds, seconds_each):
    """Shows each setup's slowdown. UNTRACED and CONTROL take turns with them."""
    setups = [UNTRACED, CONTROL, *traced]
    costs = defaultdict(list)
    for _ in range(rounds):
        for setup, cost in time_round(random.sample(setups, len(setups)), seconds_each).items():
            costs[setup].append(cost)
    show("redis-benchmark, untraced", [1 / cost for cost in costs[UNTRACED]], "requests/s")
    for setup in setups[1:]:
        show_slowdown(setup.label, costs[setup], costs[UNTRACED], at_most=setup.at_most)
