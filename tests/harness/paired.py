"""Resolving differences of a percent, on a machine whose speed drifts by tens of them.

Contenders are alive together and share out short slices of time, so that drift hits all alike.
Each round has new processes, because one process can be faster than its twin for as long as it
lives. The rounds are therefore the independent samples, and the interval comes from them.
"""

import math
import os
import random
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from .procfs import threads_of

T = TypeVar("T")

SLICE = 0.02  # seconds


def take_turns(contenders: Mapping[T, Callable[[], object]], seconds: float) -> dict[T, float]:
    """Gives all the same number of turns, in shuffled order. Returns the time that each took."""
    took = dict.fromkeys(contenders, 0.0)
    while sum(took.values()) < seconds:
        for name in random.sample(list(contenders), len(contenders)):
            began = time.perf_counter()
            contenders[name]()
            took[name] += time.perf_counter() - began
    return took


def two_cores() -> list[int]:
    """The same one twice, on a machine that has no more."""
    cores = sorted(os.sched_getaffinity(0))
    return [cores[0], cores[-1]]


def pin(pids: Iterable[int], core: int) -> None:
    for tid in [tid for pid in pids for tid in threads_of(pid)]:
        with suppress(ProcessLookupError):
            os.sched_setaffinity(tid, {core})


def run_abreast(teams: Sequence[Sequence[int]], seconds: float) -> None:
    """Keeps each of two teams of processes on one core, and swaps the cores every slice."""
    cores = random.sample(two_cores(), 2)
    for _ in range(2 * round(seconds / SLICE / 2)):
        for team, core in zip(teams, cores):
            pin(team, core)
        time.sleep(SLICE)
        cores.reverse()


def _student(freedom: int) -> float:
    """The 97.5th percentile of Student's t, to 1% from four degrees of freedom on."""
    normal = statistics.NormalDist().inv_cdf(0.975)
    return (normal + (normal ** 3 + normal) / (4 * freedom)
            + (5 * normal ** 5 + 16 * normal ** 3 + 3 * normal) / (96 * freedom ** 2))


def show_slowdown(label: str, costs: Sequence[float], base: Sequence[float], *,
                  at_most: float | None = None) -> None:
    """Prints the geometric mean of the rounds' ratios as a percentage, with its 95% interval.

    A goal is met or missed only if the whole interval is on one side of it.
    """
    logs = [math.log(cost / other) for cost, other in zip(costs, base, strict=True)]
    margin = _student(len(logs) - 1) * statistics.stdev(logs) / math.sqrt(len(logs))
    low, middle, high = (100 * math.expm1(statistics.fmean(logs) + step)
                         for step in (-margin, 0, margin))
    line = f"  {label:<52} {middle:>9.2f} %  ({low:.2f} to {high:.2f}, {len(logs)} rounds)"
    if at_most is not None:
        verdict = "met" if high <= at_most else "MISSED" if low > at_most else "UNDECIDED"
        line += f"  goal {at_most:g} or less: {verdict}"
    print(line, flush=True)
