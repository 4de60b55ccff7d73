"""The target that never rests, targets/situations/busy.c, and the check of its traces."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from .building import build
from .target import Target
from .traces import Call

BUSY_KINDS = ["plain", "blocking", "blocking_at_times", "trapping", "ignoring", "ticking", "relay",
              "forking", "leaping", "napping"]


class Busy(Target):
    """Unless it is `flat_out`, its calls come no faster than a test can read their trace."""

    def __init__(self, kind: str = "plain", lanes: int = 4, *, flat_out: bool = False,
                 **options: Any) -> None:
        self.program = build("situations/busy.c")
        super().__init__(self.program, kind, lanes, 0 if flat_out else 10, **options)

    def advance(self, calls: int = 0) -> list[int]:
        """Waits until each lane has made more than so many calls, and returns where each is."""
        return [int(line) for line in self.ask(calls)]


def check_lanes(found: Iterable[Call], since: list[int], until: list[int]) -> None:
    """Each lane's calls are consecutive and right, and span what lies between two `advance`s."""
    numbers: dict[int, list[int]] = defaultdict(list)
    for call in found:
        if call.fn == "traced_step":
            x = call.args["arg1"]
            numbers[x >> 48].append(x % 2**48)
            assert call.how in ("cut", None) or call.ret == (x * 31 + 7) ^ (x >> 3), call
    for lane, (first, end) in enumerate(zip(since, until)):
        seen = numbers[lane]
        gaps = [(a, b) for a, b in zip(seen, seen[1:]) if b != a + 1]
        assert seen and not gaps, f"lane {lane} has {len(seen)} calls, and goes {gaps[:5]}"
        assert seen[0] <= first and seen[-1] >= end - 1, f"lane {lane} lacks calls at an end"
