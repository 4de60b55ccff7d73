"""Commands to a running tracer, and what a paused one costs."""

import os
import time
from contextlib import contextmanager

from harness import attach, ptracer
from harness.lanes import Busy
from harness.measure import ROUNDS, alternate, have, seconds_for, show
from harness.places import PTRACER

from ._serving import compare_servers

COMMANDS = 20  # in each round


def milliseconds_for(*args):
    """A whole client, from before its exec until it has been reaped."""
    argv = [str(word) for word in (PTRACER, *args)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    began = time.perf_counter()
    status = os.waitpid(os.posix_spawn(PTRACER, argv, os.environ, file_actions=quiet), 0)[1]
    assert status == 0, argv
    return (time.perf_counter() - began) * 1000


def milliseconds_a_line(pid, *lines):
    """From a prompt that is connected already."""
    script = "".join(f"{line}\n" for line in lines) * COMMANDS * 5
    return seconds_for(PTRACER, "-p", pid, "-q", "-i", input=script) * 1000 / script.count("\n")


def commands():
    with Busy(lanes=2) as target, attach(target, "-A", "traced_step@arg1", "--keep", 2):
        changes = iter([["-R", "traced_step"], ["-R", "traced_step@clear"]] * ROUNDS * COMMANDS)
        samples = alternate({
            "change": lambda: milliseconds_for("-p", target.pid, *next(changes)),
            "rotation": lambda: milliseconds_for("-p", target.pid, "--session=rotate"),
            "nothing": lambda: milliseconds_for("--version"),
        }, ROUNDS * COMMANDS)
        prompted = alternate({
            "change": lambda: milliseconds_a_line(target.pid, "retval traced_step",
                                                  "retval traced_step@clear"),
            "rotation": lambda: milliseconds_a_line(target.pid, "rotate"),
        })
    show("a live change of spec, on a busy target", samples["change"], "ms", at_most=10)
    show("a rotation, on a busy target", samples["rotation"], "ms", at_most=10)
    show("of each, starting the client", samples["nothing"], "ms")
    show("a live change from the prompt", prompted["change"], "ms", at_most=2)
    show("a rotation from the prompt", prompted["rotation"], "ms", at_most=2)


@contextmanager
def paused(pid):
    with attach(pid, "-P", ".", "-A", "processCommand@arg1/p", "--keep", 1) as tracer:
        ptracer("-p", pid, "--trace=off")
        yield tracer


def measure():
    commands()
    if have("redis-server") and have("redis-benchmark"):
        compare_servers("redis-benchmark, paused", paused, 6 * ROUNDS, 1, at_most=1)
