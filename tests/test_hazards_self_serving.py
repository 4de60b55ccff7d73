"""Programs that do some of the kernel's work: filling their pages, or handling their calls."""

import os
import re

import pytest

from harness import Target, attach, build, calls, footprint, info
from harness.commands import libc

SYS_USERFAULTFD, USER_MODE_ONLY = 323, 1


def texts_seen(what, when, engine, reason):
    with Target(build("situations/self_serving.c"), what, when) as target:
        before = footprint(target.pid)["text"]
        with attach(target, engine, "-A", "traced_text@arg1/s"):
            target.ask()
        assert footprint(target.pid)["text"] == before
        target.ask()
    if engine == "--engine=jump":
        assert reason in info()["probes"][0]["reason"]
    return [call.args["arg1"] for call in calls()]


@pytest.mark.parametrize("when", ["early", "late"])
def test_a_page_that_is_yet_to_be_filled_is_left_alone(when, engine):
    probe = libc.syscall(SYS_USERFAULTFD, USER_MODE_ONLY)
    if probe < 0:
        pytest.skip("this system has no userfaultfd")
    os.close(probe)
    assert texts_seen("pages", when, engine, "fills its own pages") == \
        ["first", None, None, "filled"]


@pytest.mark.parametrize("when", ["early", "late"])
def test_no_system_call_is_made_where_the_program_would_handle_it(when, engine):
    version = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if version < ((6, 4) if when == "early" else (5, 11)):
        pytest.skip("this kernel does not show the dispatch of system calls")
    assert texts_seen("calls", when, engine, "handles its own system calls") == ["first", "filled"]
