"""A disk that does not answer holds no thread of the target, and loses nothing recorded."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import (Target, attach, build, build_text, calls, patched_text, start_ptracer,
                     status_of, threads_of, wait_until)
from harness.commands import PATIENCE
from harness.orders import IDS, Orders, ids, sessions
from harness.sabotage import sabotaged

GATE = Path("gate")


def stallable(setting="STALL_WHILE"):
    return sabotaged(**{setting: GATE.resolve()})


@contextmanager
def stalled():
    """Yields a function that waits until the tracer has run into the stall."""
    GATE.touch()
    try:
        yield lambda: wait_until(lambda: GATE.stat().st_size, "a call to be held up")
    finally:
        GATE.unlink()


def all_ids():
    return [ids(path) for path in sessions()]


def test_while_events_are_written(engine):
    with Target(build("counter.c")) as target:
        with attach(target, engine, "-A", "step@arg1,arg2/s", env=stallable()), stalled() as met:
            target.ask(10)
            met()
            target.ask(4000)
    assert [call.args["arg1"] for call in calls()] == list(range(4010))


def test_while_a_trigger_rotates(engine):
    rotate = ["-T", "handle@session_stop,session_start"]
    with Orders() as target, attach(target, engine, *IDS, *rotate, "--keep", 30, env=stallable()):
        with stalled() as met:
            target.ask(1)
            met()
            target.ask(19)
            assert sessions() == ["ptracer.data.1"]
    assert all_ids() == [[]] + [[number] for number in range(20)]


def test_while_a_snapshot_is_taken():
    with Orders() as target, attach(target, *IDS, "--ring", "1M", "-T", "save@snapshot",
                                    env=stallable()), stalled() as met:
        target.ask(2)
        met()
        target.ask(2)
    assert [found[-1] for found in all_ids()] == [1, 3]


def test_while_a_client_rotates_others_are_answered():
    with Orders() as target, attach(target, *IDS, env=stallable()):
        with stalled() as met:
            client = start_ptracer("-p", target.pid, "--session=rotate")
            met()
            target.ask(2)
            assert [probe["hits"] for probe in target.status()["probes"]][0] == 2
            assert client.poll() is None
        assert client.wait(PATIENCE) == 0
        target.ask(1)
    assert all_ids() == [[0, 1], [2]]


SLEEPER = r"""
#include "target.h"
#include <pthread.h>
#include <sys/epoll.h>
TRACED void step(void) { __asm__ volatile(""); }
static void *sleep_on(void *unused)
{
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    abort();
    return unused;
}
int main(void)
{
    pthread_create(&(pthread_t){0}, NULL, sleep_on, NULL);
    while (next_request())
        step();
}
"""


def test_a_detach_lets_go_of_every_thread(engine):
    """One that sleeps in epoll_wait is not stopped, and so is let go last."""
    with Target(build_text("sleeper.c", SLEEPER)) as target:
        tracer = attach(target, engine, "-P", "step", env=stallable())
        with stalled():
            target.ask()
            tracer.send_signal(signal.SIGTERM)
            wait_until(lambda: {status_of(tid)["TracerPid"] for tid in threads_of(target.pid)}
                       == {"0"}, "every thread to be let go")
            assert not patched_text(target.pid)
        tracer.wait()
    assert len(calls()) == 1


@pytest.mark.skipif(not os.path.isdir("/usr/lib/debug/.build-id"), reason="libc6-dbg is missing")
def test_while_a_change_unpacks_debug_information():
    with Orders() as target, attach(target, *IDS, env=stallable("STALL_INFLATE_WHILE")):
        with stalled() as met:
            client = start_ptracer("-p", target.pid, "-R", "getppid")
            met()
            target.ask(3)
        assert client.wait(PATIENCE) == 0
        target.ask(1)
    assert ids() == [0, 1, 2, 3]
    assert [call.ret for call in calls(fn="getppid")] == [os.getpid()]
