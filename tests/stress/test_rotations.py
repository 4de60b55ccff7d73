"""Rotations and live changes under load lose and double no call, and the tracer does not grow."""

import shutil
from pathlib import Path

from harness import attach, build, calls, descriptors, info, ptracer, resident_bytes
from harness.lanes import Busy
from harness.places import is_sanitized

SPEC = ["-A", "traced_step@arg1", "-R", "traced_step"]


class Lanes:
    """Checks, session by session, that each lane goes on from where it was."""

    def __init__(self):
        self.latest = {}
        self.calls = 0

    def follow(self, session):
        for call in calls(session):
            lane, number = divmod(call.args["arg1"], 1 << 48)
            assert number == self.latest.get(lane, number - 1) + 1, f"{session}: lane {lane}"
            self.latest[lane] = number
            self.calls += 1
        shutil.rmtree(session)


def size_of(tracer):
    return resident_bytes(tracer.pid, "RssAnon"), len(descriptors(tracer.pid))


def test_rotations(engine, scale, tally):
    total = scale(10, 1000)
    with Busy("napping") as target, attach(target, engine, *SPEC) as tracer:
        for number in range(total):
            change = ["-R", "traced_step@clear", "-R", "traced_step"] if number % 3 == 0 else []
            ptracer("-p", target.pid, "--session=rotate", *change)
            if number == total // 5:
                early_bytes, early_fds = size_of(tracer)
        late_bytes, late_fds = size_of(tracer)
        reached = target.advance()

    lanes = Lanes()
    for number in range(total + 1):
        lanes.follow(f"ptracer.data.{number + 1}")
    tally(f"{engine}: {lanes.calls} calls in {total} rotations, none lost or doubled; the tracer "
          f"went from {early_bytes >> 10} to {late_bytes >> 10} KiB and from {early_fds} to "
          f"{late_fds} descriptors")
    assert all(lanes.latest[lane] >= end - 1 for lane, end in enumerate(reached))
    assert not list(Path().iterdir())
    assert late_fds <= early_fds + 1  # the last client's
    assert is_sanitized() or late_bytes <= early_bytes + (2 << 20)


def test_rotations_by_size_at_full_speed(engine, scale, tally):
    """Too many calls to read one by one, so the program says how many it made."""
    each, size = (200_000, "64K") if "jump" in engine else (1000, "4K")
    each *= scale(1, 20)
    ptracer("run", "-q", engine, "-A", "step@arg1", "--rotate-size", size,
            build("sessions/mill.c"), each)
    summaries = [info(path) for path in Path().iterdir()]
    recorded = sum(summary["events"] for summary in summaries)
    tally(f"{engine}: {recorded // 2} calls of four threads in {len(summaries)} sessions")
    assert len(summaries) > 1 and all(summary["complete"] for summary in summaries)
    assert recorded == 2 * 4 * each
