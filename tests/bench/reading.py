"""Reading traces: beside uftrace on 3 million calls, and at 10 and 100 million."""

import os
import time
from contextlib import suppress
from functools import partial
from subprocess import DEVNULL

from harness import BUILD, PTRACER, build_text, info, ptracer, resident_bytes, run, start_ptracer
from harness.commands import ends_within
from harness.measure import ROUNDS, alternate, have, seconds_for, show, show_ratio

PROGRAM = """
#include <stdlib.h>
__attribute__((noipa)) long work(long a, long b) { return (a * 31 + b) ^ (a >> 7); }
int main(int argc, char **argv)
{
    long count = atol(argv[1]), sum = 0;
    for (long i = 0; i < count; i++)
        sum += work(i, sum & 255);
    return !sum;
}
"""
SPEC = ["-A", "work@arg1,arg2", "-R", "work@retval"]
MILLION = 1_000_000
COMMANDS = {  # ours, uftrace's, and how many times as fast ours must be
    "report": (["report"], ["report"], 4),
    "chrome": (["export", "--format=chrome"], ["dump", "--chrome"], 3),
    "replay": (["replay"], ["replay"], 3),
}


def usage_of(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak memory in MB, of a reader whose output is thrown away."""
    began, peak = time.perf_counter(), 0
    reader = start_ptracer(*arguments, stdout=DEVNULL)
    # The peak in its rusage would be that of this process, which it was forked from.
    while not ends_within(reader, 0.01):
        with suppress(KeyError):  # it has just ended
            peak = resident_bytes(reader.pid, "VmHWM")
    assert reader.wait() == 0
    return time.perf_counter() - began, peak / 1e6


def to_file(*argv: object) -> float:
    with open("output", "wb") as output:
        seconds = seconds_for(*argv, stdout=output)
    os.unlink("output")
    return seconds


def beside_uftrace() -> None:
    program = build_text("work.c", PROGRAM, "-O2", "-fpatchable-function-entry=5")
    run("uftrace", "record", "--no-libcall", "--no-event", "-P", "work", *SPEC,
        program, 3 * MILLION)
    for name, (ours, theirs, goal) in COMMANDS.items():
        samples = alternate({f"uftrace {name}": partial(to_file, "uftrace", *theirs),
                             name: partial(to_file, PTRACER, *ours, "3")}, min(ROUNDS, 3))
        show(f"{name}, 3 million calls", samples[name], "s")
        show_ratio(samples, f"uftrace {name}", name, at_least=goal)


def at_scale() -> None:
    for name, (ours, _, _) in COMMANDS.items():
        (short, little), (long, much) = usage_of(*ours, "10"), usage_of(*ours, "100")
        show(f"{name}, 100 million calls", [long], "s")
        show("  time a call, over that at 10 million", [long / short / 10], "x", at_most=1.5)
        show("  memory at 10 million", [little], "MB", at_most=100)
        show("  memory at 100 million", [much], "MB", at_most=100)


def short_range() -> None:
    about = info("seed")
    length = about["end_ts"] - about["start_ts"]
    window = f"{length * 1001 // 2}ns~{length * 1001 // 2 + length // 20}ns"
    assert ptracer("replay", "-r", window, "100").out.count("work(") > 10
    show("replay of one 20,000th of 100 million calls",
         [seconds_for(PTRACER, "replay", "-r", window, "100") for _ in range(ROUNDS)],
         "s", at_most=1)


def measure() -> None:
    # One real recording, played over and over, so that no engine's speed matters here.
    ptracer("run", "-q", "-o", "seed", *SPEC, build_text("work.c", PROGRAM, "-O2"), 100_000)
    for millions in 3, 10, 100:
        run(BUILD / "tools" / "restore", "seed.1", millions, "binary", 0, 10 * millions,
            timeout=600)
    if have("uftrace"):
        beside_uftrace()
    at_scale()
    short_range()
