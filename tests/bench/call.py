"""One call with two arguments and its return value, under the trap engine and under each peer."""

import json
import os
from pathlib import Path

from harness import build, ptracer, run
from harness.measure import alternate, have, nanoseconds_in, show, show_ratio

COUNT = 20_000
SPEC = ["-A", "work@arg1,arg2", "-R", "work@retval"]
FLOORS = ["sleeping", "polling", "one_core"]


def under_ptracer(program, *options):
    took = nanoseconds_in(ptracer("run", "-q", *options, *SPEC, program, COUNT))
    assert json.loads(ptracer("report", "--format=json").out)[0]["calls"] == COUNT
    return took


def under_ltrace(program):
    Path("prototypes").write_text("long work(long, long);\n")
    result = run("ltrace", "-F", "prototypes", "-L", "-x", "work", "-o", "lines", program, COUNT)
    assert Path("lines").read_text().count("work(") == COUNT
    return nanoseconds_in(result)


def under_gdb(program):
    result = run("gdb", "-nx", "-batch", "-ex", r'dprintf work, "work %ld %ld\n", a, b',
                 "-ex", "run", "--args", program, COUNT // 10)
    assert result.out.count("\nwork ") == COUNT // 10
    return nanoseconds_in(result)


def under_uftrace(program):
    result = run("uftrace", "record", "--no-libcall", "-P", "work", *SPEC, program, COUNT * 10)
    assert str(COUNT * 10) in run("uftrace", "report", "--no-pager").out
    return nanoseconds_in(result)


def under_bpftrace(program, status=0):
    script = (f"uprobe:{program}:work {{ @a = arg0; @b = arg1; }} "
              f"uretprobe:{program}:work {{ @result = retval; @calls = count(); }}")
    result = run("bpftrace", "-e", script, "-c", f"{program} {COUNT}", status=status)
    if result.status != 0 or f"@calls: {COUNT}" not in result.out:
        print(f"  bpftrace: skipped, it cannot trace here: {result.err.strip()[:80]}")
        return None
    return nanoseconds_in(result)


def measure():
    program = build("situations/timed_calls.c")
    floor = build("situations/two_stops.c")
    contenders = {
        "ptracer": lambda: under_ptracer(program),
        "ptracer --no-inject": lambda: under_ptracer(program, "--no-inject"),
        **{f"two stops, {how}": lambda how=how: nanoseconds_in(run(floor, COUNT, how))
           for how in FLOORS if how != "polling" or len(os.sched_getaffinity(0)) > 1},
    }
    for peer, name, under in [("ltrace", "ltrace -x", under_ltrace),
                              ("gdb", "gdb dprintf, entry only", under_gdb),
                              ("uftrace", "uftrace -P", under_uftrace)]:
        if have(peer):
            contenders[name] = lambda under=under: under(program)
    if have("bpftrace") and under_bpftrace(program, status=None):
        contenders["bpftrace"] = lambda: under_bpftrace(program)

    samples = alternate(contenders)
    for name, times in samples.items():
        show(name, times, "ns")
    show_ratio(samples, "ltrace -x", "ptracer", at_least=3)
    show_ratio(samples, "gdb dprintf, entry only", "ptracer")
    show_ratio(samples, "ptracer", "bpftrace")
    show_ratio(samples, "ptracer", "uftrace -P")
    samples["the fastest two stops"] = [
        min(round_) for round_ in zip(*(samples[name] for name in samples if "stops" in name))]
    show_ratio(samples, "ptracer", "the fastest two stops", at_most=1.25)
