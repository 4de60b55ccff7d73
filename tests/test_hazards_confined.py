"""Under seccomp and memory policies the tracer falls back; it never gets the target killed."""

import pytest

from harness import (Target, attach, build, calls, footprint, ordinary_user, patched_text,
                     ptracer, tracer_of)
from harness.examining import TRACED, check_trace

FILTERS = ["mmap_kills", "mmap_traps", "mmap_fails", "munmap_kills", "sigaction_kills",
           "allow_list"]
LIMITS = ["no_new_code", "no_memory", "no_descriptors"]

# Root can read a filter, or suspend it; an ordinary user can only see that there is one.
users = pytest.mark.parametrize("user", [None, ordinary_user()], ids=["self", "ordinary"])


def confined(policy, thread, when, **options):
    return Target(build("situations/confined.c"), policy, thread, when, **options)


@users
@pytest.mark.parametrize("policy, thread", [
    *((policy, "both") for policy in FILTERS + LIMITS),
    ("allow_list", "main"), ("allow_list", "worker")])
def test_confined_before_attach(policy, thread, user, engine):
    with confined(policy, thread, "early", user=user) as target:
        before = footprint(target.pid)
        with attach(target, engine, *TRACED, user=user) as tracer:
            lines = target.ask() + target.ask()
            injected = footprint(target.pid)["mappings"] != before["mappings"]
            assert injected or "no-inject" in tracer.messages, "the fallback is not announced"
        assert footprint(target.pid) == before
        target.ask()
    check_trace(lines, calls())


@users
@pytest.mark.parametrize("policy", ["mmap_kills", "munmap_kills", "allow_list", "no_memory"])
def test_confined_after_attach(policy, user, engine):
    with confined(policy, "both", "late", user=user) as target:
        before = footprint(target.pid)
        attach(target, engine, *TRACED, user=user)
        lines = target.ask() + target.ask()
        # The filter may keep the tracer from removing its pages, which it must then admit.
        result = ptracer("-p", target.pid, "--detach", user=user, status=None)
        assert footprint(target.pid)["mappings"] == before["mappings"] or result.err
        assert (tracer_of(target.pid), patched_text(target.pid)) == (0, {})
        target.ask()
    check_trace(lines, calls())


@pytest.mark.parametrize("policy", FILTERS + LIMITS)
def test_a_launched_program_confines_itself(policy, engine):
    with confined(policy, "both", "early", under=["-q", engine, *TRACED],
                  user=ordinary_user()) as target:
        lines = target.ask() + target.ask()
    check_trace(lines, calls())
