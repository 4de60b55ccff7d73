"""What the tests, the stress runs and the benchmarks share. See tests/README.md."""

from .building import build, build_text
from .commands import Result, ordinary_user, ptracer, run, start, start_ptracer, wait_until
from .places import BUILD, PTRACER, ROOT, TARGETS, TESTS
from .procfs import (children_of, descriptors, footprint, has_ended, patched_text, resident_bytes,
                     status_of, threads_of, tracer_of)
from .target import Target, Tracer, attach
from .traces import Call, calls, check_well_formed, events, info, only, strict_json

__all__ = [
    "BUILD", "PTRACER", "ROOT", "TARGETS", "TESTS", "Call", "Result", "Target", "Tracer", "attach",
    "build", "build_text", "calls", "check_well_formed", "children_of", "descriptors", "events",
    "footprint", "has_ended", "info", "only", "ordinary_user", "patched_text", "ptracer",
    "resident_bytes", "run", "start", "start_ptracer", "status_of", "strict_json", "threads_of",
    "tracer_of", "wait_until",
]
