"""What the jump engine and --max-overhead cost a redis that serves one client flat out."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from harness import attach, info, ptracer
from harness.measure import ROUNDS, have

from ._serving import compare_servers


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
    return recording(pid, "-P", ".", "--max-overhead", 2.5)


def has_types():
    return "client" in ptracer("list", shutil.which("redis-server"), "processCommand$").out


def measure():
    if not (have("redis-server") and have("redis-benchmark")):
        return
    compare_servers("a second untraced server, as a control", None, 6 * ROUNDS, 1)
    if has_types():
        compare_servers("processCommand with -a", one_function, 10 * ROUNDS, 1, at_most=2.5)
    else:
        print("  processCommand with -a is left out: the redis-server on the PATH lacks DWARF")
    compare_servers("every function, --max-overhead 2.5", every_function, 3 * ROUNDS, 3, at_most=5)
