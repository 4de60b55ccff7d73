"""The jump engine: a call beside its floor and its peers, a rejected call, disk and memory."""

import json
import shutil
from pathlib import Path

from harness import Target, attach, build, info, ptracer, run, status_of
from harness.measure import alternate, have, nanoseconds_in, show, show_ratio

from .call import SPEC, under_bpftrace

COUNT = 3_000_000
JUMP = "--engine=jump"


def recorded():
    return sum(row["calls"] for row in json.loads(ptracer("report", "--format=json").out))


def under_ptracer(program, sizes):
    took = nanoseconds_in(ptracer("run", "-q", JUMP, *SPEC, program, COUNT))
    assert (recorded(), info()["lost"]) == (COUNT, 0)
    session = next(Path().glob("ptracer.data.*"))
    sizes.append(sum(file.stat().st_size for file in session.iterdir()) / COUNT)
    shutil.rmtree(session)
    return took


def under_uftrace(program):
    return nanoseconds_in(run("uftrace", "record", "--no-libcall", "-P", "work", *SPEC, program,
                              COUNT))


def measure_calls(program):
    sizes = []
    floor = build("situations/two_records.c")
    contenders = {"jump": lambda: under_ptracer(program, sizes),
                  "floor": lambda: nanoseconds_in(run(floor, COUNT))}
    if have("uftrace"):
        contenders["uftrace -P"] = lambda: under_uftrace(program)
    if have("bpftrace") and under_bpftrace(program, status=None):
        contenders["bpftrace"] = lambda: under_bpftrace(program)
    samples = alternate(contenders)
    for name, times in samples.items():
        show(name, times, "ns")
    show_ratio(samples, "uftrace -P", "jump", at_least=3)
    show_ratio(samples, "bpftrace", "jump")
    show_ratio(samples, "jump", "floor", at_most=2)
    show("on disk, for each call", sizes, "B", at_most=14)


def measure_rejection(program):
    samples = alternate({
        "untraced": lambda: nanoseconds_in(run(program, 10 * COUNT)),
        "rejected": lambda: nanoseconds_in(
            ptracer("run", "-q", JUMP, *SPEC, "-T", "work@if:arg1 == 77", program, 10 * COUNT)),
    })
    assert recorded() == 1
    show("a call that a condition rejects",
         [b - a for a, b in zip(samples["untraced"], samples["rejected"])], "ns", at_most=10)


def measure_memory():
    def own_megabytes():
        return int(status_of(tracer.pid)["RssAnon"].split()[0]) / 1e3

    with Target(build("situations/logged.c")) as target:
        with attach(target, JUMP, "-A", "proceed@arg1", "-R", "proceed@retval") as tracer:
            target.ask("calls 10000000")
            show("the tracer's memory, less the rings: 10 million calls", [own_megabytes()], "MB")
            for _ in range(9):
                target.ask("calls 10000000")
            show("100 million calls", [own_megabytes()], "MB", at_most=50)
            target.ask("crowd 1000")
            show("and then 1,000 threads", [own_megabytes()], "MB", at_most=50)


def measure():
    program = build("situations/timed_calls.c")
    measure_calls(program)
    measure_rejection(program)
    measure_memory()
