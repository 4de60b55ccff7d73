"""What the filter costs an event. At 20 million events a second, each has 50 ns."""

from functools import partial

from harness import BUILD, ROOT, TESTS, build, run
from harness.measure import alternate, show, show_ratio

CASES = {
    "no filter": (0, 0),
    "-D 1": (1, 0),
    "-F": (0, 0, "f@filter"),
    "-C": (0, 0, "f@caller"),
    "-t": (0, 100),
    "if:arg1 == 3": (0, 0, "f@if:arg1 == 3"),
    "if:retval < 0 || dur > 10ms": (0, 0, "f@if:retval < 0 || dur > 10ms"),
}


def measure() -> None:
    program = build(TESTS / "bench/filter.c", f"-I{ROOT}/src", BUILD / "libptracer.a", "-lm")

    def cost(*args: object) -> float:
        return float(run(program, *args).out)

    samples = alternate({name: partial(cost, *args) for name, args in CASES.items()})
    for name in CASES:
        show(name, samples[name], "ns", at_most=50)
    for name in list(CASES)[1:]:
        show_ratio(samples, name, "no filter")
