"""Redis under redis-benchmark, for the topics that time it."""

import random
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager

from harness import start, wait_until
from harness.measure import show
from harness.paired import run_abreast, show_slowdown
from harness.redis import Redis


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


def race(trace, seconds):
    """The requests that a traced and an untraced server answer, from the first after attaching."""
    with ExitStack() as stack:
        pairs = [stack.enter_context(server_and_client(f"{number}.sock")) for number in range(2)]
        servers, clients = zip(*random.sample(pairs, 2))
        teams = [[server.pid, client.pid] for server, client in zip(servers, clients)]
        if trace:
            teams[0].append(stack.enter_context(trace(servers[0].pid)).pid)
        for client in random.sample(clients, 2):
            client.send_signal(signal.SIGCONT)
        run_abreast(teams, seconds)
        for client in random.sample(clients, 2):
            client.send_signal(signal.SIGSTOP)
        return [requests_served(server) for server in servers]


def compare_servers(label, trace, rounds, seconds, at_most=None):
    """`trace` goes from a pid to a context manager that gives a Tracer. With none, a control."""
    traced, untraced = zip(*(race(trace, seconds) for _ in range(rounds)))
    if not trace:
        show("redis-benchmark, untraced", [count / seconds for count in untraced], "requests/s")
    show_slowdown(label, untraced, traced, at_most=at_most)
