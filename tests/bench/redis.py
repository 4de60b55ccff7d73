"""What the jump engine and --max-overhead cost a redis that serves one client flat out."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from harness import attach, info, ptracer
from harness.measure import ROUNDS, have

from ._serving import Setup, compare_in_turns

SERVERS = 4  # the two below, and two that are untraced


@contextmanager
def recording(pid, *options):
    with attach(pid, "--engine=jump", "-o", pid, *options) as tracer:
        yield tracer
    session = Path(f"{pid}.1")
    about = info(session)
    assert about["calls"] and not about["lost"]
    shutil.rmtree(session)


def one_function(pid):
    return recording(pid, "-a", "-P", "processCommand")


def every_function(pid):
    """The limit is a share of all time, and the server is busy only in its turns."""
    return recording(pid, "-P", ".", "--max-overhead", 2.5 / SERVERS)


def has_types():
    return "client" in ptracer("list", shutil.which("redis-server"), "processCommand$").out


def measure():
    if not (have("redis-server") and have("redis-benchmark")):
        return
    typed = Setup("processCommand with -a", one_function, at_most=2.5)
    bare = Setup("processCommand, NO VALUES: redis lacks DWARF", one_function)
    every = Setup("every function, --max-overhead 2.5", every_function, at_most=5)
    compare_in_turns([typed if has_types() else bare, every], 3 * ROUNDS, 3)
