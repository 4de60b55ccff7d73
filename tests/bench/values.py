"""What types cost: at attach, for members of a struct, and for a backtrace."""

import time

from harness import Target, attach, build, calls, ptracer, run, status_of
from harness.measure import alternate, have, nanoseconds_in, show, show_ratio

COUNT = 10_000
FUNCTION = "builtin_divmod"
PYTHON = "import os; print('ready', os.getpid(), flush=True); os.read(0, 1)"


def megabytes(field):
    return int(field.split()[0]) / 1024


def typed_attach():
    memory = {"ptracer": [], "gdb": []}
    with Target("python3.11d", "-c", PYTHON) as target:
        def with_ptracer():
            began = time.perf_counter()
            with attach(target, "-a", "-P", FUNCTION) as tracer:
                took = time.perf_counter() - began
                memory["ptracer"].append(megabytes(status_of(tracer.pid)["VmHWM"]))
            return took * 1000

        def with_gdb():
            began = time.perf_counter()
            result = run("gdb", "-nx", "-batch", "-p", target.pid, "-ex", f"break {FUNCTION}",
                         "-ex", "shell grep VmHWM /proc/$PPID/status")
            memory["gdb"].append(megabytes(result.out.split("VmHWM:")[1]))
            return (time.perf_counter() - began) * 1000

        samples = alternate({"ptracer": with_ptracer, **({"gdb": with_gdb} if have("gdb") else {})})
    for name, times in samples.items():
        show(f"attach with typed arguments, {name}", times, "ms")
        show(f"peak memory, {name}", memory[name], "MB")
    show_ratio(samples, "gdb", "ptracer", at_least=4)
    show_ratio({f"{name}'s memory": memory[name] for name in samples}, "ptracer's memory",
               "gdb's memory", at_most=0.5)


def per_call():
    def timed(*spec, flags=(), frames=0):
        program = build("values/timed_values.c", *flags)
        took = nanoseconds_in(ptracer("run", "-q", "-P", "serve", *spec, program, COUNT))
        assert not frames or len(calls()[-1].enter["backtrace"]) == frames
        return took / 1000

    samples = alternate({
        "no values": timed,
        "three members": lambda: timed("-A", "serve@req->id,req->flags,req->weight"),
        "three members, one a string": lambda: timed("-A", "serve@req->id,req->flags,req->path"),
        "libunwind": lambda: timed("-T", "serve@backtrace", frames=7),
        "libdw": lambda: timed("-T", "serve@backtrace", frames=7,
                               flags=["-fno-asynchronous-unwind-tables"]),
    })
    show("a call with no values", samples["no values"], "us")
    show_ratio(samples, "three members", "no values", at_most=1.15)
    show_ratio(samples, "three members, one a string", "no values")
    for way in "libunwind", "libdw":
        show(f"a backtrace of seven frames, by {way}",
             [a - b for a, b in zip(samples[way], samples["no values"])], "us", at_most=30)


def measure():
    if have("python3.11d"):
        typed_attach()
    per_call()
