"""Comparing speeds on a noisy machine: paired, alternating runs, and ratios with their spread."""

import os
import re
import shutil
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

from .commands import Result, run

ROUNDS = int(os.environ.get("BENCH_ROUNDS", 5))


def have(peer: str) -> bool:
    """Whether a peer is installed. Says so if it is not."""
    if not shutil.which(peer):
        print(f"  {peer}: skipped, not installed")
        return False
    return True


def seconds_for(*argv: object, **options: Any) -> float:
    """The wall time of a command; the options are those of `run`."""
    began = time.perf_counter()
    run(*argv, **options)
    return time.perf_counter() - began


def alternate(contenders: Mapping[str, Callable[[], float]],
              rounds: int = ROUNDS) -> dict[str, list[float]]:
    """Samples each contender once a round, in an order that is reversed every round."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[::-1 if number % 2 else 1]:
            samples[name].append(contenders[name]())
    return samples


def show(label: str, samples: list[float], unit: str, *, at_least: float | None = None,
         at_most: float | None = None) -> float:
    """Prints and returns the median, with the range and whether it meets the given goal."""
    def digits(number: float) -> str:
        return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"

    middle = statistics.median(samples)
    line = f"  {label:<52} {digits(middle):>9} {unit}"
    if len(samples) > 1:
        line += f"  ({digits(min(samples))} to {digits(max(samples))})"
    if at_least is not None:
        line += f"  goal {at_least:g} or more: {'met' if middle >= at_least else 'MISSED'}"
    if at_most is not None:
        line += f"  goal {at_most:g} or less: {'met' if middle <= at_most else 'MISSED'}"
    print(line, flush=True)
    return middle


def show_ratio(samples: Mapping[str, list[float]], over: str, under: str, **goal: float) -> float:
    """Shows one contender's samples over another's, round by round, if both took part."""
    if over not in samples or under not in samples:
        return float("nan")
    ratios = [a / b for a, b in zip(samples[over], samples[under])]
    return show(f"{over} / {under}", ratios, "x", **goal)


def nanoseconds_in(result: Result) -> float:
    """What a target that times its own loop printed, as "took NANOSECONDS"."""
    found = re.search(r"^took (\S+)$", result.out, re.M)
    assert found, f"the target printed no time\n{result.out[-500:]}{result.err[-500:]}"
    return float(found[1])
