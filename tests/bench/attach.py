"""Attaching to python3.11d and arming one function, and arming 10,000 functions."""

import time

from harness import Target, attach, build_text, info, patched_text
from harness.measure import alternate, have, seconds_for, show, show_ratio

FUNCTION = "builtin_divmod"

# Answers each request with the longest time, in milliseconds, for which it has not run.
WATCHMAN = """
import os, select, time
os.write(1, b"ready %d\\n" % os.getpid())
longest, last = 0, time.monotonic()
while True:
    now = time.monotonic()
    longest, last = max(longest, now - last), now
    if select.select([0], [], [], 0)[0]:
        if not os.read(0, 100):
            break
        os.write(1, b"%f\\nok\\n" % (longest * 1000))
        longest, last = 0, time.monotonic()
"""


def timed_attach(target, *spec):
    began = time.perf_counter()
    tracer = attach(target, *spec)
    return tracer, (time.perf_counter() - began) * 1000


def one_function():
    pauses = {"ptracer": [], "gdb": [], "nothing": []}
    with Target("python3.11d", "-c", WATCHMAN) as target:
        def with_ptracer():
            target.ask()
            tracer, took = timed_attach(target, "-P", FUNCTION)
            with tracer:
                pauses["ptracer"].append(float(target.ask()[0]))
                assert patched_text(target.pid)
            target.ask()
            time.sleep(took / 1000)
            pauses["nothing"].append(float(target.ask()[0]))
            return took

        def with_gdb():
            target.ask()
            took = seconds_for("gdb", "-nx", "-batch", "-p", target.pid, "-ex", f"break {FUNCTION}")
            pauses["gdb"].append(float(target.ask()[0]))
            return took * 1000

        samples = alternate({"ptracer": with_ptracer, **({"gdb": with_gdb} if have("gdb") else {})})
    for name, times in samples.items():
        show(f"attach and arm, {name}", times, "ms")
    show_ratio(samples, "gdb", "ptracer", at_least=4)
    for name, times in pauses.items():
        if times:
            show(f"the target's longest pause, under {name}", times, "ms",
                 at_most=1 if name == "ptracer" else None)


def many_functions(count=10_000):
    functions = "".join(f"TRACED long generated_{i}(long x) {{ return x * {i} + 1; }}\n"
                        for i in range(count))
    program = build_text("many.c", f'#include "target.h"\n{functions}'
                         "int main(void) { while (next_request()) continue; }\n", "-O0")
    with Target(program) as target:
        def arm(*options):
            tracer, took = timed_attach(target, "-P", "^generated_", *options)
            tracer.detach()
            assert len(info()["probes"]) == count
            return took

        samples = alternate({"": arm, ", with typed arguments": lambda: arm("-a")})
    for name, times in samples.items():
        show(f"arm {count:,} functions{name}", times, "ms", at_most=1000)


def measure():
    if have("python3.11d"):
        one_function()
    many_functions()
