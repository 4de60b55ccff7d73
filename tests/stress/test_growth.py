"""The tracer's memory, mappings and descriptors do not grow with the threads it has seen."""

import json

import pytest

from harness import Target, attach, build, descriptors, info, ptracer, resident_bytes
from harness.places import is_sanitized
from harness.procfs import mappings


@pytest.mark.parametrize("kind, short, full", [("threads", 3000, 100_000), ("forks", 500, 10_000)])
def test_flat(kind, short, full, engine, scale, tally):
    total = scale(short, full)
    with Target(build("situations/churn.c"), kind) as target:
        with attach(target, engine, "-R", "visit") as tracer:
            samples = []
            for share in total // 5, total - total // 5:
                for _ in range(share // 100):
                    target.ask(100)
                ptracer("-p", target.pid, "--status")
                size = sum(resident_bytes(tracer.pid, field) for field in ("RssAnon", "RssShmem"))
                maps = len(mappings(tracer.pid)) + len(mappings(target.pid))
                samples.append((size, len(descriptors(tracer.pid)), maps))
    (early_bytes, early_fds, early_maps), (late_bytes, late_fds, late_maps) = samples
    assert [f"--engine={probe['engine']}" for probe in info()["probes"]] == [engine]
    tally(f"{engine}: from {total // 5} to {total} {kind}, the tracer went from "
          f"{early_bytes >> 10} to {late_bytes >> 10} KiB "
          f"and from {early_fds} to {late_fds} descriptors")
    assert [row["calls"] for row in json.loads(ptracer("report", "--format=json").out)] == [total]
    assert late_fds <= early_fds + 2  # the last client's, and the last child's
    assert is_sanitized() or late_bytes <= early_bytes + (2 << 20)
    assert is_sanitized() or late_maps <= early_maps + 16
