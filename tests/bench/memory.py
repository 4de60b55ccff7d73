"""The tracer's peak memory from 1 to 10 million calls."""

import json

from harness import Target, attach, build, ptracer, resident_bytes
from harness.measure import show

BATCH = 100_000


def measure():
    peaks, made = [], 0
    with Target(build("counter.c")) as target:
        with attach(target, "-A", "step@arg1,arg2/s", "-R", "step@retval") as tracer:
            for goal in 1_000_000, 10_000_000:
                while made < goal:
                    target.ask(BATCH)
                    made += BATCH
                peak = resident_bytes(tracer.pid, "VmHWM") / 1e6
                peaks.append(show(f"after {goal:,} calls", [peak], "MB", at_most=50))
    assert json.loads(ptracer("report", "--format=json").out)[0]["calls"] == made
    show("growth", [peaks[1] / peaks[0]], "x", at_most=1.1)
