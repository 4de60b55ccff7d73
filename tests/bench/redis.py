"""What the jump engine and --max-overhead cost a redis that serves one client flat out."""

import csv
import subprocess

from harness import attach, info, run, start, wait_until
from harness.measure import ROUNDS, alternate, have, show

REQUESTS = 60_000
SETUPS = {
    "processCommand, typed": (2.5, ["-a", "-P", "processCommand"]),
    "every function, --max-overhead 2.5": (5, ["-P", ".", "--max-overhead", 2.5]),
}


def seconds_a_request():
    result = run("redis-benchmark", "-s", "redis.sock", "-n", REQUESTS, "-c", 1, "-t", "set",
                 "--csv")
    return 1 / float(list(csv.reader(result.out.splitlines()))[-1][1])


def traced(server, options):
    with attach(server.pid, "--engine=jump", *options):
        took = seconds_a_request()
    assert info()["events"] and not info()["lost"]
    return took


def measure():
    if not (have("redis-server") and have("redis-benchmark")):
        return
    server = start("redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", "",
                   stdout=subprocess.DEVNULL)
    wait_until(lambda: run("redis-cli", "-s", "redis.sock", "ping", status=None).out == "PONG\n",
               "redis to start")
    contenders = {name: lambda options=options: traced(server, options)
                  for name, (_, options) in SETUPS.items()}
    samples = alternate({"again": seconds_a_request, "untraced": seconds_a_request, **contenders},
                        rounds=2 * ROUNDS)
    server.terminate()
    server.wait()

    def slowdown(name):
        return [100 * (ours / base - 1) for ours, base in zip(samples[name], samples["untraced"])]

    show("untraced", [1 / took for took in samples["untraced"]], "requests/s")
    show("untraced again, which is the noise", slowdown("again"), "%")
    for name, (goal, _) in SETUPS.items():
        show(name, slowdown(name), "%", at_most=goal)
